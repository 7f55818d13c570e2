//! The last step: from sums to voxels, and from those to the map.

use std::ops::Range;

use cumirror_kernels::{Complex, Divisor};
use rayon::prelude::*;

use super::{Geometry, Part};
use crate::memory::Room;

/// The sizes of the transform of one part. Two axes of its spectrum are transformed and cropped to
/// a band of the map's sections, and then the third. Each further band repeats the first two, takes
/// less memory, and changes no bit.
#[derive(Clone, Copy, Debug)]
pub struct Pruning {
    pub geometry: Geometry,
    /// The x up to which the spectrum is not all zeros.
    pub columns: usize,
    /// The most sections in a band.
    pub sections: usize,
}

impl Pruning {
    pub fn new(geometry: Geometry, part: &Part, bands: usize) -> Self {
        let columns = part.core.outer.min(part.grid.radius + 1) as usize;
        Self {
            geometry,
            columns: columns.min(geometry.cube_side / 2 + 1),
            sections: geometry.side.div_ceil(bands),
        }
    }

    /// What lies between the second axis and the third.
    pub fn band(&self) -> Room<Complex> {
        Room::new(self.columns * self.geometry.side * self.sections)
    }

    /// The sections of each band.
    pub fn bands(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (side, sections) = (self.geometry.side, self.sections);
        (0..side)
            .step_by(sections)
            .map(move |first| first..side.min(first + sections))
    }
}

/// What a back end needs to turn sums into voxels.
#[derive(Clone, Copy)]
pub struct Inversion<'a> {
    pub pruning: Pruning,
    pub part: Part,
    pub divisors: &'a [Divisor],
    /// The window and the rounds of iterative gridding, which needs the whole grid.
    pub gridding: Option<(&'a [f64], u32)>,
}

impl Inversion<'_> {
    /// Adds `values` to the voxels of the parts before. The first writes, which spares fresh pages
    /// a second fault.
    #[inline(always)]
    pub fn deposit(&self, voxels: &mut [f32], values: &[f32]) {
        match self.part.core.inner {
            0 => voxels.copy_from_slice(values),
            _ => voxels
                .iter_mut()
                .zip(values)
                .for_each(|(voxel, value)| *voxel += value),
        }
    }
}

/// The final corrections at one squared radius of the map.
#[derive(Clone, Copy, Debug)]
pub struct AtRadius {
    /// The share of a voxel that the mean outside the mask replaces.
    pub outside: f32,
    /// Undoes the fading that interpolation causes.
    pub gain: f32,
}

/// Calls `visit` for each row of section `z`, with its y and its voxels' `outside` and `gain`.
///
/// Looking those up is the slow part, so it is done once for the four quarters of the section.
fn each_row(
    (side, corrections): (usize, &[AtRadius]),
    z: usize,
    mut visit: impl FnMut(usize, &[f32], &[f32]),
) {
    let centre = side / 2;
    let (mut outside, mut gain) = (vec![0.0; 2 * centre + 1], vec![0.0; 2 * centre + 1]);
    for dy in 0..=centre {
        let corrections = &corrections[dy * dy + z.abs_diff(centre).pow(2)..];
        for dx in 0..=centre {
            for x in [centre - dx, centre + dx] {
                (outside[x], gain[x]) = (corrections[dx * dx].outside, corrections[dx * dx].gain);
            }
        }
        visit(centre - dy, &outside[..side], &gain[..side]);
        if dy > 0 && centre + dy < side {
            visit(centre + dy, &outside[..side], &gain[..side]);
        }
    }
}

/// The weighted sum of a row, and the sum of its weights. Independent lanes let it use vectors.
fn weighted_sum(row: &[f32], weights: &[f32]) -> [f64; 2] {
    const LANES: usize = 4;
    let mut lanes = [[0.0; LANES]; 2];
    let mut add = |values: &[f32], weights: &[f32]| {
        for (lane, (&value, &weight)) in values.iter().zip(weights).enumerate() {
            lanes[0][lane] += f64::from(weight * value);
            lanes[1][lane] += f64::from(weight);
        }
    };
    let (row, weights) = (row.as_chunks::<LANES>(), weights.as_chunks::<LANES>());
    (row.0.iter().zip(weights.0)).for_each(|(values, weights)| add(values, weights));
    add(row.1, weights.1);
    lanes.map(|lanes| lanes.iter().sum())
}

/// Masks and corrects a map. False if a voxel is then not finite.
pub fn finish_map(voxels: &mut [f32], side: usize, corrections: &[AtRadius]) -> bool {
    let outside_of = |(z, section): (usize, &[f32])| {
        let mut total = [0.0; 2];
        each_row((side, corrections), z, |y, outside, _| {
            let [sum, amount] = weighted_sum(&section[y * side..][..side], outside);
            total = [total[0] + sum, total[1] + amount];
        });
        total
    };
    let sections = voxels.par_chunks(side * side).enumerate();
    let sections: Vec<_> = sections.map(outside_of).collect();
    let [sum, amount] = [0, 1].map(|at| sections.iter().map(|pair| pair[at]).sum::<f64>());
    let mean = if amount > 0.0 { sum / amount } else { 0.0 } as f32;
    let sections = voxels.par_chunks_mut(side * side).enumerate();
    sections.all(|(z, section)| {
        let mut finite = true;
        each_row((side, corrections), z, |y, outside, gain| {
            let row = section[y * side..][..side]
                .iter_mut()
                .zip(outside)
                .zip(gain);
            finite &= row.fold(true, |finite, ((voxel, outside), gain)| {
                *voxel = gain * (*voxel + outside * (mean - *voxel));
                finite & voxel.is_finite()
            });
        });
        finite
    })
}
