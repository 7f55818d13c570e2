//! Splits an image into the two sidebands of the Ewald sphere.

use cumirror_kernels::maths::ctf::Aberration;
use cumirror_kernels::maths::ewald::{self, sideband_at};
use cumirror_kernels::{Cell, Pixel, Tables, Treatment, frequency_at};
use rustfft::num_complex::Complex32;

use super::fft::Square;
use super::simd::{aligned, unaligned};

/// Fills `cells`, two planes, with the sidebands of `spectrum`, masked along `lines` dividing
/// lines. `image` is scratch.
pub fn split_sidebands(
    tables: &Tables,
    treatment: &Treatment,
    lines: u32,
    (fft, image): (&mut Square<f32>, &mut [f32]),
    spectrum: &[Complex32],
    cells: &mut [Cell],
) {
    let plane = tables.plane;
    let side = plane.side as usize;
    let pixels = || {
        let rows = (0..side).map(|row| frequency_at(row, side));
        rows.flat_map(|ky| (0..=plane.side / 2).map(move |kx| Pixel::new(kx, ky)))
            .enumerate()
    };
    let at =
        |sideband: usize, pixel: Pixel| sideband * plane.cells() + plane.index(pixel.kx, pixel.ky);

    let mut unmasked = Vec::with_capacity(spectrum.len());
    for (index, pixel) in pixels() {
        let aberration = Aberration::at(treatment, plane, index, |at| tables.aberrations[at]);
        let weight = ewald::weight(&tables.correction, treatment, pixel.frequency(), aberration);
        let values = ewald::sidebands(
            aligned(spectrum[index]),
            treatment,
            pixel.frequency(),
            aberration,
        );
        for (sideband, value) in values.into_iter().enumerate() {
            cells[at(sideband, pixel)] = Cell::new(value, weight);
        }
        unmasked.push(values.map(unaligned));
    }

    let mut mixed = spectrum.to_vec();
    for (line, beyond) in (0..lines).flat_map(|line| [(line, 0), (line, 1)]) {
        let sideband =
            |index: usize, pixel| sideband_at(tables.sectors[index], pixel, line, beyond);
        for (index, pixel) in pixels() {
            mixed[index] = unmasked[index][sideband(index, pixel)];
        }
        fft.inverse(&mut mixed, image);
        mask_image(image, &tables.mask);
        fft.forward(image, &mut mixed);
        for (index, pixel) in pixels().filter(|&(index, _)| tables.sectors[index].owner == line) {
            let cell = &mut cells[at(sideband(index, pixel), pixel)];
            (cell.re, cell.im) = (mixed[index].re, mixed[index].im);
        }
    }
}

fn mask_image(image: &mut [f32], mask: &[f32]) {
    let outside: f64 = image
        .iter()
        .zip(mask)
        .map(|(pixel, mask)| f64::from(pixel * mask))
        .sum();
    let area: f64 = mask.iter().copied().map(f64::from).sum();
    let mean = if area > 0.0 {
        (outside / area) as f32
    } else {
        0.0
    };
    let len = image.len();
    for (pixel, &mask) in image.iter_mut().zip(mask) {
        *pixel = ewald::masked(*pixel, mask, mean, len);
    }
}
