//! The tables of the Ewald correction's masking.

use cumirror_kernels::{Pixel, Plane, Sector};

use super::finishing::outside_mask;
use crate::settings::Ewald;

/// Each pixel's place among the `count` dividing lines, which fan out from +y.
pub fn sectors(plane: Plane, count: u32) -> Vec<Sector> {
    let step_degrees = 180.0 / f64::from(count);
    // RELION's boundaries are float32, which decides the pixels that lie exactly on one.
    let boundary = |degrees: f64| f64::from(degrees.to_radians() as f32);
    let mut sectors = vec![Sector::default(); plane.spectrum_len()];
    for ky in -((plane.side - 1) / 2)..=plane.side / 2 {
        for kx in 0..=plane.side / 2 {
            let angle = f64::from(kx).atan2(f64::from(ky));
            let passed = |line: &u32| angle >= boundary(f64::from(*line) * step_degrees);
            let owns = |line: &u32| {
                let middle = f64::from(*line) * step_degrees + 90.0;
                let [from, to] =
                    [-0.5, 0.5].map(|side| boundary((middle + side * step_degrees) % 180.0));
                if from < to {
                    from <= angle && angle < to
                } else {
                    from <= angle || angle < to
                }
            };
            sectors[plane.spectrum_index(Pixel::new(kx, ky))] = Sector {
                lines_passed: (0..count).take_while(passed).count() as u32,
                owner: (0..count).find(owns).unwrap_or(count / 2),
            };
        }
    }
    sectors
}

/// The soft mask around the particle, over an image centred on pixel 0.
pub fn mask(plane: Plane, ewald: &Ewald, pixel_size_angstrom: f64) -> Vec<f32> {
    let radius = (ewald.diameter_angstrom / (2.0 * pixel_size_angstrom)).round();
    let offsets = || (0..plane.side).map(|at| f64::from(at.min(plane.side - at)));
    offsets()
        .flat_map(|y| offsets().map(move |x| x.hypot(y)))
        .map(|distance| outside_mask(distance, radius, ewald.mask_edge_pixels.into()) as f32)
        .collect()
}
