//! From the sums to the map.
//!
//! All three axes go through one transform of lines of the cube's side, and each is cropped as soon as
//! it has been, so the padded cube is never held. These kernels lay the lines out in between, and each
//! says how many values it writes.

use cumirror::gpu::{Thread, kernel};
use glam::IVec3;

use crate::maths::weights::quotient;
use crate::types::{Complex, Divisor, Shell, Slab, Sums, coordinates, frequency_at};

/// The columns, or the sections, that the transform takes at a time.
pub const SLAB: usize = 8;

impl Slab {
    /// Where one of the map's coordinates lies in the cube, whose centre is 0.
    #[inline]
    fn in_cube(self, at: usize) -> usize {
        match at.checked_sub(self.side / 2) {
            Some(from_centre) => from_centre,
            None => at + self.cube_side - self.side / 2,
        }
    }
}

/// Writes `SLAB · cube_side` lines along y, by z and column: data over weights within `core`, and
/// zeros elsewhere. `balanced` is empty, or has a factor for each cell of the sums.
///
/// The map is the real part of the transform of these columns, so those that stand for their mates
/// count twice.
#[kernel]
pub fn divide(
    thread: Thread,
    #[each] value: &mut Complex,
    sums: &Sums,
    divisors: &[Divisor],
    balanced: &[f32],
    core: Shell,
    slab: Slab,
) {
    let side = slab.cube_side;
    let [y, column, z] = coordinates(thread.index(), side, SLAB);
    let x = slab.first + column;
    let point = IVec3::new(x as i32, frequency_at(y, side), frequency_at(z, side));
    *value = if core.holds(point) && sums.layout.grid.contains(point) {
        let index = sums.layout.index(point);
        let count = if x == 0 || 2 * x == side { 1.0 } else { 2.0 };
        let scale = count * balanced.get(index).copied().unwrap_or(1.0);
        quotient(sums.cells[index], divisors[point.length_squared() as usize]) * scale
    } else {
        Complex::default()
    };
}

/// Crops y, and writes `SLAB · side` lines along z, by column and the map's y.
#[kernel]
pub fn turn_to_z(thread: Thread, #[each] value: &mut Complex, along_y: &[Complex], slab: Slab) {
    let [z, y, column] = coordinates(thread.index(), slab.cube_side, slab.side);
    *value = along_y[(z * SLAB + column) * slab.cube_side + slab.in_cube(y)];
}

/// Crops z to the band, and writes its sections for `side` rows of each of the slab's columns.
#[kernel]
pub fn keep_band(thread: Thread, #[each] value: &mut Complex, along_z: &[Complex], slab: Slab) {
    let (line, section) = (
        thread.index() / slab.sections,
        thread.index() % slab.sections,
    );
    *value = along_z[line * slab.cube_side + slab.in_cube(slab.first_section + section)];
}

/// Writes `SLAB · side` lines along x, by section and the map's y.
#[kernel]
pub fn turn_to_x(thread: Thread, #[each] value: &mut Complex, band: &[Complex], slab: Slab) {
    let [x, y, nth] = coordinates(thread.index(), slab.cube_side, slab.side);
    let section = slab.first + nth;
    *value = match x < slab.columns && section < slab.sections {
        true => band[(x * slab.side + y) * slab.sections + section],
        false => Complex::default(),
    };
}

/// Crops x, and keeps the real parts: `SLAB` sections of the map.
#[kernel]
pub fn crop_rows(thread: Thread, #[each] voxel: &mut f32, along_x: &[Complex], slab: Slab) {
    let (line, x) = (thread.index() / slab.side, thread.index() % slab.side);
    *voxel = along_x[line * slab.cube_side + slab.in_cube(x)].re;
}
