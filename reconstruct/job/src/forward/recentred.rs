//! A map or a mask about another centre, in another box.

use std::f64::consts::PI;

use cumirror_fourier::Map;
use glam::DVec3;
use rayon::prelude::*;

/// How values between voxels are found.
#[derive(Clone, Copy)]
pub enum Interpolation {
    /// Linear interpolation, which keeps a mask between 0 and 1.
    Linear,
    /// A windowed sinc, which keeps a map's fine detail.
    Lanczos,
}

impl Interpolation {
    const REACH: isize = 4;

    /// The weights of the voxels around a place that lies `past` the one at 0.
    fn taps(self, past: f64) -> Vec<(isize, f32)> {
        let sinc = |x: f64| {
            if x == 0.0 {
                1.0
            } else {
                (PI * x).sin() / (PI * x)
            }
        };
        let weight = |distance: f64| match self {
            Self::Lanczos if past != 0.0 => sinc(distance) * sinc(distance / Self::REACH as f64),
            _ => (1.0 - distance.abs()).max(0.0),
        };
        let taps = (1 - Self::REACH..=Self::REACH).map(|at| (at, weight(at as f64 - past)));
        let total: f64 = taps.clone().map(|(_, weight)| weight).sum();
        let taps = taps.filter(|&(_, weight)| weight != 0.0);
        Vec::from_iter(taps.map(|(at, weight)| (at, (weight / total) as f32)))
    }
}

/// The cube of `side` voxels about a point that is given from the map's centre. It is 0 beyond the map.
pub fn recentred(
    map: &Map,
    centre_voxels: DVec3,
    side: usize,
    interpolation: Interpolation,
) -> Map {
    let mut voxels = Vec::new();
    // Each round resamples the fastest axis and makes it the slowest, so three restore their order.
    for (round, centre) in centre_voxels.to_array().into_iter().enumerate() {
        let lines = if round == 0 { &map.voxels } else { &voxels };
        let first = (map.side / 2) as isize - (side / 2) as isize + centre.floor() as isize;
        let (taps, count) = (
            interpolation.taps(centre - centre.floor()),
            lines.len() / map.side,
        );
        let mut turned = vec![0.0; count * side];
        turned
            .par_chunks_mut(count)
            .enumerate()
            .for_each(|(index, values)| {
                for (value, line) in values.iter_mut().zip(lines.chunks(map.side)) {
                    let voxel =
                        |at: isize| line.get(usize::try_from(first + index as isize + at).ok()?);
                    *value = taps
                        .iter()
                        .filter_map(|&(at, weight)| Some(weight * voxel(at)?))
                        .sum();
                }
            });
        voxels = turned;
    }
    Map {
        side,
        pixel_size_angstrom: map.pixel_size_angstrom,
        voxels,
    }
}
