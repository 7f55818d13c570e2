//! Finding the pinned bytes of a row or an element, to read or to edit.
//!
//! An element that holds descriptors is never borrowed whole, since an upload may rewrite them
//! while a view reads its values.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::Level;
use crate::twin::{Buffer, Census, Reader};

/// Some elements in pinned memory, whose values nothing else changes during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    start: *mut u8,
    len: usize,
    element_bytes: usize,
    /// The index of the first in its buffer, which is also its row in the levels.
    first: usize,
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
    /// All the elements of a field's buffer, with the levels `below` it.
    ///
    /// # Safety
    ///
    /// During `'a` the pinned bytes and the shapes stay where they are, and only what is lent from
    /// this row changes a value.
    #[inline]
    pub(in crate::twin) unsafe fn of(top: &Buffer, below: &[Buffer]) -> Self {
        for (level, buffer) in top.nest.levels.iter().zip(below) {
            let rows = level.shape.elements(0..level.shape.rows());
            level.host.store(
                buffer.host_bytes(buffer.bytes_of(rows)).expose_provenance(),
                Relaxed,
            );
        }
        Self {
            start: top.host_bytes(0..top.extent.bytes()).cast(),
            len: top.extent.width,
            element_bytes: top.layout.element_bytes,
            first: 0,
            // SAFETY: the caller keeps the shapes in place during `'a`. The levels lie on the heap,
            // apart from the buffer.
            levels: unsafe { &*ptr::from_ref(top.nest.levels.as_slice()) },
            checked: top.validated && below.iter().all(|buffer| buffer.validated),
        }
    }

    /// A row of the first of some levels, which is taken from them along with those below it.
    #[inline]
    pub(in crate::twin) fn take(levels: &mut &'a [Level], row: usize, checked: bool) -> Self {
        let (level, below) = (&levels[0], &levels[1..]);
        let elements = level.shape.elements(row..row + 1);
        *levels = &below[level.span..];
        Self {
            start: ptr::with_exposed_provenance_mut(
                level.host.load(Relaxed) + elements.start * level.element_bytes,
            ),
            len: elements.len(),
            element_bytes: level.element_bytes,
            first: elements.start,
            levels: &below[..level.span],
            checked,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_checked(&self) -> bool {
        self.checked
    }

    /// The same row, whose elements have been found valid.
    pub fn checked(self) -> Self {
        Self {
            checked: true,
            ..self
        }
    }

    #[inline]
    fn all_bytes(&self) -> *mut [u8] {
        assert!(self.levels.is_empty(), "only values are borrowed");
        ptr::slice_from_raw_parts_mut(self.start, self.len * self.element_bytes)
    }

    /// The bytes of elements that hold no buffers.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        // SAFETY: the caller of `of` keeps the bytes in place and unchanged during `'a`, and `of`
        // checked each level's shape against its memory.
        unsafe { &*self.all_bytes() }
    }

    #[inline]
    fn element_bytes(&self, index: usize) -> *mut [u8] {
        let len = self.len;
        assert!(
            index < len,
            "index out of bounds: the len is {len} but the index is {index}"
        );
        ptr::slice_from_raw_parts_mut(
            self.start.wrapping_add(index * self.element_bytes),
            self.element_bytes,
        )
    }

    /// A reader of the element at `index`.
    #[inline]
    pub fn element(&self, index: usize) -> Reader<'static, 'a> {
        // SAFETY: the caller of `of` keeps the element in place and unchanged during `'a`, and `of`
        // told the levels where their bytes are.
        unsafe {
            Reader::of_element(
                self.element_bytes(index),
                self.levels,
                self.first + index,
                self.checked,
            )
        }
    }
}

impl Level {
    pub(in crate::twin) fn is_present(&self, row: usize) -> bool {
        self.shape.is_present(row)
    }
}

/// Bytes of a buffer that nothing else uses during `'a`. They are marked as changed when first written.
pub(crate) struct LentBytes<'a> {
    bytes: *mut [u8],
    /// Shared with the rest of the element, on this thread, and borrowed only while it is marked.
    holder: *mut Buffer,
    marked: bool,
    loan: PhantomData<&'a mut [u8]>,
}

impl LentBytes<'_> {
    fn new(bytes: *mut [u8], holder: *mut Buffer) -> Self {
        Self {
            bytes,
            holder,
            marked: false,
            loan: PhantomData,
        }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: a `Spot` or a row lent these bytes to this value alone.
        unsafe { &*self.bytes }
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        if !std::mem::replace(&mut self.marked, true) {
            // SAFETY: all who share `holder` are on this thread, and none keeps a reference to it
            // past a call.
            let holder = unsafe { &mut *self.holder };
            let start = self.bytes.addr() - holder.host_address();
            holder.unsent.add(start..start + self.bytes.len());
        }
        // SAFETY: a `Spot` or a row lent these bytes to this value alone, which is borrowed mutably.
        unsafe { &mut *self.bytes }
    }
}

/// A row that nothing else uses during `'a`, nor the rows below it.
pub(crate) struct LentRow<'a> {
    row: Row<'a>,
    /// Its buffer, and the first of those below that; see [`LentBytes::holder`].
    holder: *mut Buffer,
    below: *mut Buffer,
}

impl<'a> LentRow<'a> {
    /// # Safety
    ///
    /// The buffers are a nest, of which no transfer is in flight and no other view exists.
    pub(super) unsafe fn of(top: &'a mut Buffer, below: &'a mut [Buffer]) -> Self {
        Self {
            // SAFETY: the caller keeps views and transfers away, and the buffers are borrowed for
            // `'a`.
            row: unsafe { Row::of(top, below) },
            holder: top,
            below: below.as_mut_ptr(),
        }
    }

    pub fn len(&self) -> usize {
        self.row.len
    }

    pub fn reborrow(&mut self) -> LentRow<'_> {
        LentRow { ..*self }
    }

    pub fn into_row(self) -> Row<'a> {
        self.row
    }

    pub fn into_bytes(self) -> LentBytes<'a> {
        LentBytes::new(self.row.all_bytes(), self.holder)
    }

    pub fn into_element(self, index: usize) -> Option<Spot<'a>> {
        (index < self.len()).then(|| Spot {
            element: self.row.element_bytes(index),
            index: self.row.first + index,
            levels: self.row.levels,
            holder: self.holder,
            next: self.below,
        })
    }
}

/// Hands out the values and rows of one element. An `Item` takes each once.
pub struct Spot<'a> {
    element: *mut [u8],
    index: usize,
    /// The levels that have not been met yet, and the buffer of the first of them.
    levels: &'a [Level],
    next: *mut Buffer,
    holder: *mut Buffer,
}

impl<'a> Spot<'a> {
    pub(crate) fn value(&mut self, offset: usize, bytes: usize) -> LentBytes<'a> {
        assert!(offset + bytes <= self.element.len());
        let start = self.element.cast::<u8>().wrapping_add(offset);
        LentBytes::new(ptr::slice_from_raw_parts_mut(start, bytes), self.holder)
    }

    /// Whether the next buffer is present.
    pub(crate) fn is_present(&self) -> bool {
        self.levels[0].is_present(self.index)
    }

    /// The next buffer's row.
    pub(crate) fn row(&mut self) -> LentRow<'a> {
        let (row, holder) = (Row::take(&mut self.levels, self.index, true), self.next);
        let below = holder.wrapping_add(1);
        self.next = below.wrapping_add(row.levels.len());
        LentRow { row, holder, below }
    }

    /// Passes over the buffers of an item.
    pub fn skip(&mut self, census: Census) {
        self.levels = &self.levels[census.levels..];
        self.next = self.next.wrapping_add(census.levels);
    }
}
