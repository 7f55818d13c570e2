//! Iterative density compensation, as in `gridding.cuh`.

use crate::Result;
use crate::memory::Room;
use cumirror_kernels::{Divisor, Grid, LEAST_BLURRED_WEIGHT};
use rayon::prelude::*;
use rustfft::FftDirection;
use rustfft::num_complex::Complex64;

use super::fft::{Columns, Square, rows_by_y};
use super::pages::Pages;
use super::sums::Sums;

/// The grid's half spectrum, in float64.
pub fn cube(grid: Grid) -> Room<Complex64> {
    Room::new(grid.points())
}

pub fn balance(sums: &mut Sums, divisors: &[Divisor], window: &[f64], rounds: u32) -> Result<()> {
    let (side, width) = (sums.grid.side(), sums.grid.width());
    let mut cube = Pages::<Complex64>::zeroed(cube(sums.grid).len)?;
    let along_z = |cube: &mut [Complex64], direction| {
        let columns = Columns::new(side, direction);
        (rows_by_y(cube, width, side).into_par_iter())
            .for_each_with(columns, |columns, mut rows| {
                columns.transform(&mut rows, width)
            });
    };
    let squares = || {
        (0..side).map(|at| {
            if at < side / 2 {
                at * at
            } else {
                (side - at).pow(2)
            }
        })
    };
    let squares: Vec<_> = squares().collect();

    rebalance(sums, &mut cube, divisors, true);
    for _ in 0..rounds {
        along_z(&mut cube, FftDirection::Inverse);
        let scratch = (Square::new(side), vec![0.0; side * side]);
        (cube.par_chunks_mut(side * width).zip(&squares)).for_each_with(
            scratch,
            |(fft, image), (plane, z)| {
                fft.inverse(plane, image);
                for (row, y) in image.chunks_exact_mut(side).zip(&squares) {
                    row.iter_mut()
                        .zip(&squares)
                        .for_each(|(value, x)| *value *= window[x + y + z]);
                }
                fft.forward(image, plane);
            },
        );
        along_z(&mut cube, FftDirection::Forward);
        rebalance(sums, &mut cube, divisors, false);
    }
    Ok(())
}

/// Divides the balanced weights by their blurred selves in `cube` (or, at the start, sets them to
/// the weights), and leaves them in `cube` for the next round.
fn rebalance(sums: &mut Sums, cube: &mut [Complex64], divisors: &[Divisor], start: bool) {
    let grid = sums.grid;
    let (side, width) = (grid.side(), grid.width());
    let mut planes: Vec<_> = cube.chunks_exact_mut(side * width).collect();
    planes.rotate_right(side / 2);
    sums.planes_mut()
        .zip(planes)
        .for_each(|((z, cells), values)| {
            for (y, cells) in (-grid.radius - 1..).zip(cells.chunks_exact_mut(width)) {
                let values = &mut values[y.rem_euclid(side as i32) as usize * width..];
                for (x, (cell, value)) in cells.iter_mut().zip(values).enumerate() {
                    let squared = x * x + (y * y + z * z) as usize;
                    cell.balanced = if squared >= grid.radius_squared() {
                        0.0
                    } else if start {
                        cell.weight + divisors[squared].damping
                    } else {
                        let blurred = value.norm_sqr().sqrt().max(LEAST_BLURRED_WEIGHT.into());
                        (f64::from(cell.balanced) / blurred) as f32
                    };
                    *value = f64::from(cell.balanced).into();
                }
            }
        });
}
