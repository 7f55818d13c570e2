//! Which pixels of a view lie in a box of the grid, for many rows at a time.

use cumirror_kernels::maths::bounds::{Bounds, divisible};
use cumirror_kernels::{PackedPixel, Pixel, Span, Tables, View};
use glam::Vec3A;

use super::simd::{LANES, split};

/// The rows that are clipped at a time: all that cross a brick, unless pixels are closer than points.
const ROWS: usize = 8 * LANES;

/// Consecutive pixels of each of several rows.
pub struct Runs {
    pub firsts: [PackedPixel; ROWS],
    pub lens: [u32; ROWS],
}

impl Runs {
    pub const EMPTY: Self = Self {
        firsts: [PackedPixel::ORIGIN; ROWS],
        lens: [0; ROWS],
    };
}

/// Finds the part of each of a view's rows that may lie in a box.
pub struct Clipper<'a> {
    /// The rows that are left, both included.
    top: i32,
    bottom: i32,
    /// From that of `top` on.
    spans: &'a [Span],
    /// Per axis, where row 0 enters and leaves the box's slab, and how that moves with the row.
    enters: Vec3A,
    leaves: Vec3A,
    per_row: Vec3A,
}

impl<'a> Clipper<'a> {
    /// `None` if the view misses the box.
    #[inline(always)]
    pub fn new(view: &View, bounds: Bounds, tables: &'a Tables) -> Option<Self> {
        let flat = if view.curvature == 0.0 {
            bounds
        } else {
            bounds.flattened(view)
        };
        if !flat.is_crossed_by(view) {
            return None;
        }
        let ((row, rows), nyquist) = (bounds.along(view.y_dual), tables.plane.nyquist());
        let (top, bottom) = (
            ((row - rows).ceil() as i32).clamp(-nyquist, nyquist + 1),
            row + rows,
        );
        let pixels_per_point = Vec3A::from(view.x_step.map(divisible)).recip();
        let middle = flat.centre * pixels_per_point;
        let reach = flat.reach * pixels_per_point.abs();
        Some(Self {
            top,
            bottom: (bottom.floor() as i32).min(nyquist),
            spans: &tables.spans[view.first_span as usize + (top + nyquist) as usize..],
            enters: middle - reach,
            leaves: middle + reach,
            per_row: Vec3A::from(view.y_step) * pixels_per_point,
        })
    }

    /// Puts the next rows in `runs`, and says how many they are, if any are left.
    #[inline(always)]
    pub fn next(&mut self, runs: &mut Runs) -> Option<usize> {
        let rows = (self.top..self.bottom + 1).len().min(ROWS);
        // Whole vectors are quicker than a remainder taken a row at a time.
        let whole = rows.next_multiple_of(LANES).min(self.spans.len());
        let [enters, leaves, per_row] =
            [self.enters, self.leaves, self.per_row].map(<[f32; 3]>::from);
        for row in 0..whole {
            let (span, ky) = (self.spans[row], self.top + row as i32);
            let (mut low, mut high) = (span.first as f32, span.last as f32);
            for axis in 0..3 {
                let moved = per_row[axis] * ky as f32;
                let (enters, leaves) = (enters[axis] - moved, leaves[axis] - moved);
                low = if enters > low { enters } else { low };
                high = if leaves < high { leaves } else { high };
            }
            let (first, last) = (split(-low).0.wrapping_neg(), split(high).0);
            let len = last.wrapping_sub(first).wrapping_add(1) as u32;
            runs.firsts[row] = PackedPixel::new(Pixel::new(first, ky));
            runs.lens[row] = if low <= high { len } else { 0 };
        }
        (self.top, self.spans) = (self.top + rows as i32, &self.spans[rows..]);
        (rows > 0).then_some(rows)
    }
}
