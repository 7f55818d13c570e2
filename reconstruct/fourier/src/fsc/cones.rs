//! The correlation of two transforms within cones about evenly spread axes.
//!
//! Each frequency is added to one small cell of directions, and a cone is the sum of the cells
//! whose centres it holds. So all the cones together cost about as much as one plain curve.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::LazyLock;

use cumirror_kernels::frequency_at;
use glam::DVec3;
use rayon::prelude::*;

use crate::cpu::simd::prefetch_all;
use crate::transform::{Transform, shell_of};

/// The half-angle of each double cone.
pub const CONE_DEGREES: f64 = 20.0;
/// The share of all directions that a double cone holds: 1 − cos 20°.
pub const SPHERE_SHARE: f64 = 0.0603;
/// The number of cone axes besides x, y and z. Neighbours are 8° apart.
const SPIRAL_AXES: usize = 300;
/// The cells along an edge of a cube's face. It is odd, so that x, y and z are centres of cells.
const EDGE_CELLS: usize = 21;
/// The number of cells. Opposite directions share a cell, which leaves three faces of the cube.
const CELLS: usize = 3 * EDGE_CELLS * EDGE_CELLS;
/// One task sums this many shells, so no sum depends on the threads.
const TASK_SHELLS: usize = 8;
/// Those shells are a short run in each row, which the processor does not foresee. So the run of
/// the row this far ahead is asked for.
const PREFETCH_ROWS: usize = 10;

/// The axes of the cones: x, y and z, and then a Fibonacci spiral over the upper hemisphere.
pub static AXES: LazyLock<Vec<DVec3>> = LazyLock::new(|| {
    let spiral = (0..SPIRAL_AXES).map(|index| {
        let z = 1.0 - (index as f64 + 0.5) / SPIRAL_AXES as f64;
        let (sine, cosine) = (index as f64 * PI * (3.0 - 5f64.sqrt())).sin_cos();
        let radius = (1.0 - z * z).sqrt();
        DVec3::new(radius * cosine, radius * sine, z)
    });
    DVec3::AXES.into_iter().chain(spiral).collect()
});

/// The cells of each axis's cone.
static MEMBERS: LazyLock<Vec<Vec<usize>>> = LazyLock::new(|| {
    let centres = Vec::from_iter((0..CELLS).map(centre_of));
    let least_cosine = CONE_DEGREES.to_radians().cos();
    let members = |axis: &DVec3| {
        let is_inside = |&cell: &usize| centres[cell].dot(*axis).abs() >= least_cosine;
        (0..CELLS).filter(is_inside).collect()
    };
    AXES.iter().map(members).collect()
});

/// One shell of one cone.
#[derive(Clone, Copy, Debug, Default)]
pub struct ConeShell {
    pub correlation: f64,
    /// The number of independent values behind the correlation.
    pub samples: f64,
}

/// The cross term, the two powers, the frequencies with their Friedel mates, and the square of the
/// difference's power.
type Sums = [f64; 5];

/// For each of [`AXES`], the shells from 0 to `last_shell`. Of the frequencies, only
/// `independent_share` are independent.
pub fn correlate(
    transforms: &[Transform; 2],
    side: usize,
    last_shell: usize,
    independent_share: f64,
) -> Vec<Vec<ConeShell>> {
    let firsts = (1..last_shell + 1).into_par_iter().step_by(TASK_SHELLS);
    let by_shell: Vec<Vec<ConeShell>> = (firsts.with_max_len(1))
        .flat_map_iter(|first| {
            let shells = first..(first + TASK_SHELLS).min(last_shell + 1);
            let cells = cell_sums(transforms, side, shells).into_iter();
            cells.map(move |cells| cone_shells(&cells, independent_share))
        })
        .collect();
    let origin = ConeShell {
        correlation: 1.0,
        samples: 1.0,
    };
    let cone = |axis: usize| {
        let shells = by_shell.iter().map(|cone_shells| cone_shells[axis]);
        [origin].into_iter().chain(shells).collect()
    };
    (0..AXES.len()).map(cone).collect()
}

/// One shell of every cone, from that shell's cells.
fn cone_shells(cells: &[Sums], independent_share: f64) -> Vec<ConeShell> {
    let cone_shell = |members: &Vec<usize>| {
        let add = |sums: Sums, &cell: &usize| std::array::from_fn(|at| sums[at] + cells[cell][at]);
        let [cross, first, second, points, squares] = members.iter().fold([0.0; 5], add);
        // Where views are missing, a few very noisy frequencies outweigh the rest. With even noise
        // this is the number of points, and with none it is NaN, which `min` passes over.
        let effective_points = 2.0 * (first + second - 2.0 * cross).powi(2) / squares;
        ConeShell {
            correlation: super::correlation([cross, first, second]),
            samples: independent_share * points.min(effective_points),
        }
    };
    MEMBERS.iter().map(cone_shell).collect()
}

/// The sums of every cell, for each of `shells`, which start from 1 or more.
fn cell_sums(
    [first, second]: &[Transform; 2],
    side: usize,
    shells: Range<usize>,
) -> Vec<Vec<Sums>> {
    let mut sums = vec![vec![[0.0; 5]; CELLS]; shells.len()];
    // The squared frequencies that round to these shells.
    let [least, end] = [shells.start, shells.end].map(|shell| shell * shell - shell + 1);
    // The first kx at which a row reaches a squared frequency.
    let reaching = |squared: usize, row_squared: usize| match squared.checked_sub(row_squared) {
        None | Some(0) => 0,
        Some(rest) => ((rest as f64).sqrt().ceil() as usize).min(side / 2 + 1),
    };
    let mut runs = Vec::with_capacity(side);
    for z in (0..side).filter(|&z| (frequency_at(z, side).pow(2) as usize) < end) {
        let rows = first.rows(z).zip(second.rows(z)).enumerate();
        runs.clear();
        runs.extend(rows.filter_map(|(y, ((first, row_squared), (second, _)))| {
            let run = reaching(least, row_squared)..reaching(end, row_squared);
            (!run.is_empty()).then_some((y, row_squared, [first, second], run))
        }));
        for (index, (y, row_squared, [first, second], run)) in runs.iter().enumerate() {
            if let Some((.., rows, run)) = runs.get(index + PREFETCH_ROWS) {
                rows.iter().for_each(|row| prefetch_all(&row[run.clone()]));
            }
            let [ky, kz] = [*y, z].map(|index| frequency_at(index, side) as f32);
            for kx in run.clone() {
                let shell = shell_of(row_squared + kx * kx);
                let sum = &mut sums[shell - shells.start][cell_of(kx as f32, ky, kz)];
                let copies = if kx == 0 || 2 * kx == side { 1.0 } else { 2.0 };
                let (a, b) = (first[kx], second[kx]);
                let [ar, ai, br, bi] = [a.re, a.im, b.re, b.im].map(f64::from);
                sum[0] += copies * (ar * br + ai * bi);
                sum[1] += copies * (ar * ar + ai * ai);
                sum[2] += copies * (br * br + bi * bi);
                sum[3] += copies;
                sum[4] += copies * ((ar - br).powi(2) + (ai - bi).powi(2)).powi(2);
            }
        }
    }
    sums
}

/// The cell in which a direction meets the cube.
#[inline]
fn cell_of(x: f32, y: f32, z: f32) -> usize {
    let (face, depth, across, up) = if x.abs() >= y.abs().max(z.abs()) {
        (0, x, y, z)
    } else if y.abs() >= z.abs() {
        (1, y, z, x)
    } else {
        (2, z, x, y)
    };
    let middle = EDGE_CELLS as f32 / 2.0;
    let scale = middle / depth;
    let index = |offset: f32| ((middle + offset * scale) as u32 as usize).min(EDGE_CELLS - 1);
    (face * EDGE_CELLS + index(up)) * EDGE_CELLS + index(across)
}

fn centre_of(cell: usize) -> DVec3 {
    let offset = |index: usize| (2 * (index % EDGE_CELLS) + 1) as f64 / EDGE_CELLS as f64 - 1.0;
    let mut centre = [1.0, offset(cell), offset(cell / EDGE_CELLS)];
    centre.rotate_right(cell / (EDGE_CELLS * EDGE_CELLS));
    DVec3::from(centre).normalize()
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::Map;

    #[test]
    fn a_cell_holds_its_centre_and_the_opposite_direction() {
        for cell in 0..CELLS {
            let [x, y, z] = centre_of(cell).as_vec3().to_array();
            assert_eq!([cell_of(x, y, z), cell_of(-x, -y, -z)], [cell; 2]);
        }
    }

    #[test]
    fn each_cone_holds_its_share_of_the_sphere() {
        let side = 47usize;
        let map = Map {
            side,
            pixel_size_angstrom: 1.0,
            voxels: vec![0.0; side.pow(3)],
        };
        let transforms = [0, 1].map(|_| Transform::of(&map, None).unwrap());
        for cone in correlate(&transforms, side, 23, 1.0) {
            let points: f64 = cone.iter().map(|cone_shell| cone_shell.samples).sum();
            let ball = 4.0 / 3.0 * PI * 23.5f64.powi(3);
            assert_relative_eq!(points, SPHERE_SHARE * ball, max_relative = 0.12);
        }
    }
}
