//! Where the columns lie: one after another, each aligned like a buffer of its own.

use std::ops::Range;

use crate::schema::{Extent, Kind, Layout};

/// Finds each column's bytes in turn, in a buffer whose extent has been checked.
pub(super) struct Cursor {
    len: usize,
    align: usize,
    end: usize,
}

impl Cursor {
    pub fn new(len: usize, align: usize) -> Self {
        Self { len, align, end: 0 }
    }

    #[inline]
    pub fn next(&mut self, element_bytes: usize) -> Range<usize> {
        let start = self.end.next_multiple_of(self.align);
        self.end = start + self.len * element_bytes;
        start..self.end
    }
}

pub(super) struct InColumns;

impl Kind for InColumns {
    fn noun(&self) -> &'static str {
        "in columns"
    }

    fn template(&self) -> Option<&'static str> {
        None
    }

    fn row_bytes(&self, layout: &Layout, width: usize) -> Option<usize> {
        (layout.columns.iter()).try_fold(0usize, |end, (bytes, _)| {
            end.checked_next_multiple_of(layout.align)?
                .checked_add(width.checked_mul(*bytes)?)
        })
    }

    fn runs(
        &self,
        layout: &Layout,
        extent: Extent,
        units: Range<usize>,
        each: &mut dyn FnMut(Range<usize>),
    ) {
        let mut cursor = Cursor::new(extent.width, layout.align);
        for &(step, _) in &layout.columns {
            let start = cursor.next(step).start;
            each(start + units.start * step..start + units.end * step);
        }
    }

    fn describe(
        &self,
        layout: &Layout,
        extent: Extent,
        address: usize,
        put: &mut dyn FnMut(&[usize]),
    ) {
        self.runs(layout, extent, 0..extent.width, &mut |column| {
            put(&[address + column.start, extent.width])
        });
        put(&[extent.width]);
    }
}
