//! What is done to the sums between insertion and division.

use cumirror::gpu::{AtomicI64, AtomicU32, Thread, element, kernel, unroll};
use glam::{IVec3, Mat3, Vec3};

use crate::maths::angles::unit;
use crate::maths::interpolation::{corner, corner_share};
use crate::types::{
    Cell, Operator, Shell, Sum, Sums, SumsLayout, SumsRef, THREADS, Tap, coordinates,
};

/// Weights are totalled in whole numbers, with the largest at their radius as this.
pub const WEIGHT_UNITS: f32 = (1_u64 << 40) as f32;

/// The point at a position in the box around a shell, whose [`edges`](Shell::edges) it may exceed.
#[inline]
fn point_in(shell: Shell, [x, y, z]: [usize; 3]) -> IVec3 {
    IVec3::new(x as i32, y as i32 - shell.reach(), z as i32 - shell.reach())
}

impl SumsRef<'_> {
    /// The sums at a point, or those of its mate if its x is negative. They are zero where none are held.
    #[inline]
    fn at(&self, point: IVec3) -> Cell {
        let is_mirrored = point.x < 0;
        let point = if is_mirrored { -point } else { point };
        self.stored_at(point).conjugate_if(is_mirrored)
    }

    /// The same, for a point whose x is not negative.
    #[inline]
    fn stored_at(&self, point: IVec3) -> Cell {
        match self.layout.shell.holds(point) {
            true => self.cells[self.layout.index(point)].into(),
            false => Cell::default(),
        }
    }

    #[inline]
    fn interpolate(&self, place: Vec3) -> Cell {
        let is_mirrored = place.x < 0.0;
        let place = if is_mirrored { -place } else { place };
        let (below, past) = (place.floor().as_ivec3(), place - place.floor());
        let mut sum = Cell::default();
        // Operators that map the grid onto itself need no neighbours.
        if past.element_sum() == 0.0 {
            sum = self.stored_at(below);
        } else {
            unroll::<8>(|number| {
                let point = below + IVec3::from(corner(number).map(|at| at as i32));
                sum.add_scaled(corner_share(past, corner(number)), self.stored_at(point));
            });
        }
        sum.conjugate_if(is_mirrored)
    }

    /// The squared radius of the point at an index into the box around the shell, and its weight, if it
    /// is in the grid's sphere and has one.
    #[inline]
    fn weight_at(&self, index: usize) -> Option<(usize, f32)> {
        let [width, height, _] = self.layout.shell.edges();
        let point = point_in(self.layout.shell, coordinates(index, width, height));
        let weight = self
            .layout
            .grid
            .contains(point)
            .then(|| self.stored_at(point).weight)?;
        (weight != 0.0).then_some((point.length_squared() as usize, weight))
    }
}

/// Adds each point of the plane x = 0 and the conjugate of its mate together.
///
/// # Safety
/// `cells` are laid out as `layout` says.
#[kernel(block = THREADS)]
pub unsafe fn fold_plane(thread: Thread, cells: *mut [Sum], layout: &SumsLayout) {
    let side = layout.shell.side();
    let point = point_in(layout.shell, [0, thread.x() % side, thread.x() / side]);
    if thread.x() < side * side / 2 && layout.shell.holds(point) {
        // SAFETY: the sums hold both points, and only the thread of the earlier one is here.
        unsafe {
            let (own, mate) = (
                element(cells, layout.index(point)),
                element(cells, layout.index(-point)),
            );
            let sum = *own + (*mate).conjugate();
            (*own, *mate) = (sum, sum.conjugate());
        }
    }
}

/// Sums `source` over `operators`. Points beyond the sphere keep their values.
///
/// # Safety
/// `target` is laid out as `source` is.
#[kernel(block = THREADS)]
pub unsafe fn symmetrise(
    thread: Thread,
    target: *mut [Sum],
    source: &Sums,
    operators: &[Operator],
) {
    let point = point_in(source.layout.shell, [thread.x(), thread.y(), thread.z()]);
    if !source.layout.shell.holds(point) {
        return;
    }
    let mut sum = Cell::default();
    if source.layout.grid.contains(point) {
        for operator in operators {
            let matrix = Mat3::from_cols_array_2d(&operator.matrix).transpose();
            let cell = source.interpolate(matrix * point.as_vec3());
            let datum = cell.datum() * unit(operator.phase_per_z * point.z as f32);
            sum.add_scaled(1.0, Cell::new(datum, cell.weight));
        }
    } else {
        sum = source.stored_at(point);
    }
    // SAFETY: the target holds the point, which is this thread's alone.
    unsafe { *element(target, source.layout.index(point)) = sum.into() };
}

/// Convolves `source` with `taps`.
///
/// # Safety
/// `target` is laid out as `source` is.
#[kernel(block = THREADS)]
pub unsafe fn convolve(thread: Thread, target: *mut [Sum], source: &Sums, taps: &[Tap]) {
    let point = point_in(source.layout.shell, [thread.x(), thread.y(), thread.z()]);
    if !source.layout.shell.holds(point) {
        return;
    }
    let mut sum = Cell::default();
    for tap in taps {
        sum.add_scaled(tap.weight, source.at(point + IVec3::from(tap.offset)));
    }
    // SAFETY: the target holds the point, which is this thread's alone.
    unsafe { *element(target, source.layout.index(point)) = sum.into() };
}

/// Adds sums of the same layout.
#[kernel]
pub fn add_sums(#[each] sum: &mut Sum, #[each] more: &Sum) {
    *sum = *sum + *more;
}

/// Finds the bits of the largest magnitude of a weight at each squared radius of the grid's sphere.
/// Magnitudes are ordered as their bits are, with NaN last. It takes a thread for each point of the
/// box around the shell.
#[kernel]
pub fn largest_weights(thread: Thread, largest: &[AtomicU32], sums: &Sums) {
    if let Some((squared, weight)) = sums.weight_at(thread.index()) {
        largest[squared].fetch_max(weight.abs().to_bits());
    }
}

/// With the same threads, adds each weight to the total at its squared radius. The totals count
/// [`WEIGHT_UNITS`], so the order of the additions does not matter.
#[kernel]
pub fn total_weights(thread: Thread, totals: &[AtomicI64], largest: &[u32], sums: &Sums) {
    if let Some((squared, weight)) = sums.weight_at(thread.index()) {
        let units = weight / f32::from_bits(largest[squared]) * WEIGHT_UNITS;
        totals[squared].fetch_add(units.round_ties_even() as i64);
    }
}
