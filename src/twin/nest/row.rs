//! Finding the pinned bytes of a row or an element, to read or to edit.
//!
//! An element that holds descriptors is never borrowed whole, since an upload may rewrite them
//! while a view reads its values.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::Level;
use crate::schema::Counts;
use crate::twin::{Buffer, TrackedBytes};

/// Some elements in pinned memory, whose values nothing else changes during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    start: *const u8,
    len: usize,
    element_bytes: usize,
    /// The index of the first in its buffer.
    first: usize,
    /// The rows that the elements of a top have in the levels. If it is empty, those are their indices.
    order: &'a [usize],
    /// All that lie below its buffer, each with the address of its pinned bytes.
    levels: &'a [Level],
    /// Its elements are known to be valid.
    checked: bool,
}

// SAFETY: it is a shared borrow of plain bytes.
unsafe impl Send for Row<'_> {}
// SAFETY: it is a shared borrow of plain bytes.
unsafe impl Sync for Row<'_> {}

impl<'a> Row<'a> {
    /// Elements that hold no buffers.
    #[inline]
    pub fn over(bytes: &'a [u8], len: usize, element_bytes: usize) -> Self {
        assert!(
            len.checked_mul(element_bytes)
                .is_some_and(|used| used <= bytes.len())
        );
        Self {
            start: bytes.as_ptr(),
            len,
            element_bytes,
            first: 0,
            order: &[],
            levels: &[],
            checked: false,
        }
    }

    /// Some elements of a field's buffer, with the levels `below` it. Every row is checked against its memory.
    ///
    /// # Safety
    ///
    /// During `'a` the pinned bytes and the shapes stay where they are, and only the views made from
    /// this row change a value.
    #[inline]
    pub(in crate::twin) unsafe fn of(
        top: &Buffer,
        below: &[Buffer],
        elements: Range<usize>,
    ) -> Self {
        top.nest.locate_levels(below);
        // SAFETY: the caller keeps these in place during `'a`. They lie on the heap, apart from the buffer.
        let (order, levels) = unsafe {
            (
                &*ptr::from_ref(top.nest.order.as_slice()),
                &*ptr::from_ref(top.nest.levels.as_slice()),
            )
        };
        Self {
            start: top.host_bytes(top.layout.bytes_of(elements.clone())).cast(),
            len: elements.len(),
            element_bytes: top.layout.element_bytes,
            first: elements.start,
            order,
            levels,
            checked: false,
        }
    }

    /// A row of the first of some levels, which is taken from them along with those below it.
    #[inline]
    pub(in crate::twin) fn take(levels: &mut &'a [Level], row: usize) -> Self {
        let (level, below) = (&levels[0], &levels[1..]);
        let elements = level.shape.elements(row..row + 1);
        *levels = &below[level.span..];
        Self {
            start: ptr::with_exposed_provenance(
                level.host.load(Relaxed) + elements.start * level.element_bytes,
            ),
            len: elements.len(),
            element_bytes: level.element_bytes,
            first: elements.start,
            order: &[],
            levels: &below[..level.span],
            checked: false,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// About how many bytes an element takes, with its rows.
    pub fn unit_bytes(&self) -> usize {
        let rows = self.levels.first().map_or(0, |level| level.shape.rows());
        let below: usize = self
            .levels
            .iter()
            .map(|level| level.shape.len() * level.element_bytes)
            .sum();
        self.element_bytes + below.checked_div(rows).unwrap_or(0)
    }

    /// The same row, whose elements have been found valid.
    #[inline]
    pub fn checked(self) -> Self {
        Self {
            checked: true,
            ..self
        }
    }

    /// The bytes of elements that hold no buffers.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        assert!(self.levels.is_empty(), "only values are borrowed");
        // SAFETY: the bytes stay in place and unchanged during `'a`, and were checked against their memory.
        unsafe { std::slice::from_raw_parts(self.start, self.len * self.element_bytes) }
    }

    /// The row that the element at `index` has in the levels.
    #[inline]
    fn row_of(&self, index: usize) -> usize {
        let len = self.len;
        assert!(
            index < len,
            "index out of bounds: the len is {len} but the index is {index}"
        );
        self.order
            .get(self.first + index)
            .copied()
            .unwrap_or(self.first + index)
    }

    /// Where the element at `index` lies.
    #[inline]
    pub(in crate::twin) fn locate(&self, index: usize) -> ElementPlace<'a> {
        let row = self.row_of(index);
        let record = ptr::slice_from_raw_parts(
            self.start.wrapping_add(index * self.element_bytes),
            self.element_bytes,
        );
        ElementPlace {
            record,
            levels: self.levels,
            row,
            checked: self.checked,
        }
    }
}

/// One element of a [`Row`].
pub(in crate::twin) struct ElementPlace<'a> {
    pub record: *const [u8],
    pub levels: &'a [Level],
    /// Its row in each of the levels.
    pub row: usize,
    pub checked: bool,
}

/// A row of valid elements that nothing else uses during `'a`, nor the rows below it.
pub(crate) struct ExclusiveRow<'a> {
    row: Row<'a>,
    holder: &'a Buffer,
    below: &'a [Buffer],
}

impl<'a> ExclusiveRow<'a> {
    /// # Safety
    ///
    /// The buffers are a valid nest, of which no transfer is in flight and no other view exists.
    pub(in crate::twin) unsafe fn of(top: &'a Buffer, below: &'a [Buffer]) -> Self {
        Self {
            // SAFETY: the caller keeps views and transfers away, and the buffers are borrowed for `'a`.
            row: unsafe { Row::of(top, below, top.units()) }.checked(),
            holder: top,
            below,
        }
    }

    pub fn len(&self) -> usize {
        self.row.len
    }

    pub fn reborrow(&mut self) -> ExclusiveRow<'_> {
        ExclusiveRow { ..*self }
    }

    pub fn into_row(self) -> Row<'a> {
        self.row
    }

    /// The bytes of elements that hold no buffers.
    #[inline]
    pub fn into_bytes(self) -> TrackedBytes<'a> {
        assert!(self.below.is_empty(), "only values are borrowed");
        // SAFETY: this value has the row to itself.
        unsafe {
            TrackedBytes::new(
                self.holder,
                self.holder
                    .layout
                    .bytes_of(self.row.first..self.row.first + self.row.len),
            )
        }
    }

    #[inline]
    pub fn into_element(self, index: usize) -> Option<ElementEditor<'a>> {
        (index < self.len()).then(|| ElementEditor {
            holder: self.holder,
            bytes: self
                .holder
                .layout
                .bytes_of(self.row.first + index..self.row.first + index + 1),
            row: self.row.row_of(index),
            levels: self.row.levels,
            below: self.below,
        })
    }
}

/// Hands out the values and rows of one element. An `Item` takes each once.
pub struct ElementEditor<'a> {
    holder: &'a Buffer,
    bytes: Range<usize>,
    row: usize,
    /// The levels that have not been met yet, and their buffers.
    levels: &'a [Level],
    below: &'a [Buffer],
}

impl<'a> ElementEditor<'a> {
    #[inline]
    pub(crate) fn value(&mut self, offset: usize, bytes: usize) -> TrackedBytes<'a> {
        assert!(offset + bytes <= self.bytes.len());
        let start = self.bytes.start + offset;
        // SAFETY: this value has the element to itself, and hands out each of its values once.
        unsafe { TrackedBytes::new(self.holder, start..start + bytes) }
    }

    /// Whether the next buffer is present.
    pub(crate) fn is_present(&self) -> bool {
        self.levels[0].is_present(self.row)
    }

    /// The next buffer's row.
    #[inline]
    pub(crate) fn row(&mut self) -> ExclusiveRow<'a> {
        let (row, holder, below) = (
            Row::take(&mut self.levels, self.row).checked(),
            &self.below[0],
            &self.below[1..],
        );
        self.below = &below[row.levels.len()..];
        ExclusiveRow {
            row,
            holder,
            below: &below[..row.levels.len()],
        }
    }

    /// Passes over the buffers of an item.
    pub fn skip(&mut self, counts: Counts) {
        (self.levels, self.below) = (&self.levels[counts.levels..], &self.below[counts.levels..]);
    }
}
