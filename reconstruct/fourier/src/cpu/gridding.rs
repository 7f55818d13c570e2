//! Iterative density compensation.

use crate::Result;
use crate::memory::Room;
use crate::model::Part;
use cumirror_kernels::Divisor;
use cumirror_kernels::maths::weights::{first_balance, next_balance, squared_coordinate};
use rayon::prelude::*;
use rustfft::FftDirection;
use rustfft::num_complex::Complex64;

use super::fft::{Columns, Square, rows_by_y};
use super::pages::Pages;
use super::sums::Sums;

/// The grid's half spectrum, in float64.
pub fn cube(part: &Part) -> Room<Complex64> {
    Room::new(part.grid.points())
}

/// A factor for each cell of the sums.
pub fn balanced(part: &Part) -> Room<f32> {
    Room::new(part.sums().len)
}

/// The sums hold their whole grid.
pub fn balance(
    sums: &Sums,
    divisors: &[Divisor],
    window: &[f64],
    rounds: u32,
) -> Result<Pages<f32>> {
    let part = &sums.layout.part;
    let (side, width) = (part.grid.side(), part.grid.width());
    let mut cube = Pages::<Complex64>::zeroed(cube(part).len)?;
    let mut balanced = Pages::zeroed(balanced(part).len)?;
    let along_z = |cube: &mut [Complex64], direction| {
        let columns = Columns::new(side, direction);
        (rows_by_y(cube, width, side).into_par_iter())
            .for_each_with(columns, |columns, mut rows| {
                columns.transform(&mut rows, width)
            });
    };
    let squares = Vec::from_iter((0..side).map(|at| squared_coordinate(at, side)));

    rebalance(sums, &mut balanced, &mut cube, divisors, true);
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
        rebalance(sums, &mut balanced, &mut cube, divisors, false);
    }
    Ok(balanced)
}

/// Divides the balanced weights by their blurred selves in `cube` (or, at the start, sets them to
/// the weights), and leaves them in `cube` for the next round.
fn rebalance(
    sums: &Sums,
    mut balanced: &mut [f32],
    cube: &mut [Complex64],
    divisors: &[Divisor],
    start: bool,
) {
    let (layout, grid) = (&sums.layout, sums.layout.part.grid);
    let (side, width) = (grid.side(), grid.width());
    let mut planes: Vec<_> = cube.chunks_exact_mut(side * width).collect();
    planes.rotate_right(side / 2);
    let own = |z| {
        balanced
            .split_off_mut(..layout.plane(z).len())
            .unwrap_or_default()
    };
    let balanced = Vec::from_iter(layout.axis().map(own));
    (layout.axis(), balanced, planes)
        .into_par_iter()
        .for_each(|(z, balanced, values)| {
            for y in layout.axis() {
                let first = layout.row(y, z).start;
                let (cells, balanced) = (
                    &sums.cells[first..],
                    &mut balanced[first - layout.plane(z).start..],
                );
                let values = &mut values[y.rem_euclid(side as i32) as usize * width..][..width];
                for (x, value) in values.iter_mut().enumerate() {
                    let squared = x * x + (y * y + z * z) as usize;
                    if squared >= grid.radius_squared() {
                        *value = Complex64::ZERO;
                        continue;
                    }
                    balanced[x] = if start {
                        first_balance(cells[x], divisors[squared])
                    } else {
                        next_balance(balanced[x], [value.re, value.im])
                    };
                    *value = f64::from(balanced[x]).into();
                }
            }
        });
}
