//! How the tuned kernels read a batch: its views, their rows within a box, and their pixels' tables.

use cumirror::gpu::{ceil_to_int, fast, floor_to_int, read_unchecked};
use glam::Vec3;

use crate::maths::bounds::{Bounds, divisible};
use crate::maths::ctf::Aberration;
use crate::types::{Pixel, Span, TablesRef, Treatment, View};

impl TablesRef<'_> {
    /// That of the pixel at `index` of a half spectrum.
    #[inline]
    pub(crate) fn aberration(&self, treatment: &Treatment, index: usize) -> Aberration {
        Aberration::at(treatment, self.plane, index, |at| self.aberrations[at])
    }

    /// The same, without a check.
    ///
    /// # Safety
    /// The treatment's aberrations are among these, and `index` lies within a half spectrum.
    #[inline]
    pub(crate) unsafe fn aberration_unchecked(
        &self,
        treatment: &Treatment,
        index: usize,
    ) -> Aberration {
        // SAFETY: the caller's promise.
        let table = |at| unsafe { read_unchecked(self.aberrations, at) };
        Aberration::at(treatment, self.plane, index, table)
    }
}

/// Consecutive pixels of one row of a view.
#[derive(Clone, Copy, Default)]
pub struct Run {
    pub first: Pixel,
    pub len: u32,
}

/// The rows of a view that may touch a box.
pub struct Rows<'a> {
    count: i32,
    first_ky: i32,
    /// Between each pair of the box's faces, row `nth` runs `half` either way from `middle + nth·slope`.
    middle: Vec3,
    slope: Vec3,
    half: Vec3,
    spans: &'a [Span],
    /// That of the first row. It is meaningless if there is none.
    first_span: u32,
}

impl<'a> Rows<'a> {
    /// `flat` is `bounds`, [flattened](Bounds::flattened) if the view is curved.
    ///
    /// # Safety
    /// The view's spans are among those of `tables`.
    #[inline]
    pub unsafe fn new(view: &View, bounds: Bounds, flat: Bounds, tables: &TablesRef<'a>) -> Self {
        let ((centre, reach), nyquist) = (bounds.along(view.y_dual), tables.plane.nyquist());
        let first_ky = ceil_to_int(centre - reach).max(-nyquist);
        let pixels_per_point = Vec3::from(view.x_step).map(|step| fast::recip(divisible(step)));
        let y_step = Vec3::from(view.y_step);
        Self {
            count: floor_to_int(centre + reach).min(nyquist) - first_ky + 1,
            first_ky,
            middle: (Vec3::from(flat.centre) - first_ky as f32 * y_step) * pixels_per_point,
            slope: -y_step * pixels_per_point,
            half: Vec3::from(flat.reach) * pixels_per_point.abs(),
            spans: tables.spans,
            first_span: view.first_span.wrapping_add_signed(first_ky + nyquist),
        }
    }

    /// Leaves no row.
    #[inline]
    pub fn clear(&mut self) {
        self.count = 0;
    }

    /// Whether there is such a row, counted from the first.
    #[inline]
    pub fn has(&self, nth: u32) -> bool {
        nth < self.count.max(0) as u32
    }

    /// The pixels of a row that may lie in the box. There are none if there is no such row.
    #[inline]
    pub fn run(&self, nth: u32) -> Run {
        let mut span = Span { first: 0, last: -1 };
        if self.has(nth) {
            // SAFETY: the row is within ±Nyquist, and `new` was promised the view's spans.
            span = unsafe { read_unchecked(self.spans, (self.first_span + nth) as usize) };
        }
        let middle = nth as f32 * self.slope + self.middle;
        let (low, high) = (middle - self.half, middle + self.half);
        let first = span.first.max(ceil_to_int(low.x.max(low.y).max(low.z)));
        let last = span.last.min(floor_to_int(high.x.min(high.y).min(high.z)));
        Run {
            first: Pixel::new(first, self.first_ky + nth as i32),
            len: if first <= last {
                (last - first + 1) as u32
            } else {
                0
            },
        }
    }
}
