//! Iterative density compensation, on a periodic cube with the grid's own side, which is odd.
//!
//! The cube is transformed in place, so it is stored as pairs: the values of its half spectrum, or two
//! voxels each. They are float64, since the weights span many orders of magnitude.

use cumirror::gpu::{AtomicF32, Thread, kernel};
use glam::IVec3;

use crate::maths::weights::{first_balance, next_balance, squared_coordinate};
use crate::types::{Divisor, Grid, Sums, coordinates, frequency_at};

/// Divides each balanced weight by its blurred self in the cube's spectrum or, at the start, sets it to
/// the weight. It leaves the result in the spectrum too, for the next round. The sums hold their whole
/// grid, and `balanced` has a number for each of their cells.
#[kernel]
pub fn rebalance(
    thread: Thread,
    #[each] value: &mut [f64; 2],
    balanced: &[AtomicF32],
    sums: &Sums,
    divisors: &[Divisor],
    is_start: bool,
) {
    let grid = sums.layout.grid;
    let [x, y, z] = coordinates(thread.index(), grid.width(), grid.side());
    let point = IVec3::new(
        x as i32,
        frequency_at(y, grid.side()),
        frequency_at(z, grid.side()),
    );
    let (squared, mut weight) = (point.length_squared() as usize, 0.0);
    if squared < grid.radius_squared() {
        let index = sums.layout.index(point);
        weight = match is_start {
            true => first_balance(sums.cells[index], divisors[squared]),
            false => next_balance(balanced[index].load(), *value),
        };
        balanced[index].store(weight);
    }
    *value = [weight.into(), 0.0];
}

/// Multiplies the cube, in real space, by `window` at each squared radius.
#[kernel]
pub fn apply_window(thread: Thread, #[each] voxels: &mut [f64; 2], window: &[f64], grid: Grid) {
    let [pair, y, z] = coordinates(thread.index(), grid.width(), grid.side());
    let squared = |index| squared_coordinate(index, grid.side());
    for (x, voxel) in (2 * pair..grid.side()).zip(voxels) {
        *voxel *= window[squared(x) + squared(y) + squared(z)];
    }
}
