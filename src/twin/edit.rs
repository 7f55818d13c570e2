//! What all the editable views of a buffer have in common.

use std::ops::{Bound, Range, RangeBounds};

use super::{Buffer, Extent, Size};
use crate::{Context, Error, Result};

/// A buffer whose pinned bytes nothing else uses.
pub struct Edit<'a> {
    context: &'a Context,
    pub(crate) buffer: &'a mut Buffer,
}

impl<'a> Edit<'a> {
    /// # Safety
    ///
    /// During `'a` no other view of the buffer exists, and no transfer of it is in flight.
    pub(crate) unsafe fn new(context: &'a Context, buffer: &'a mut Buffer) -> Self {
        Self { context, buffer }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.buffer.extent.width
    }

    pub(crate) fn capacity(&self) -> usize {
        self.buffer
            .reserved
            .checked_div(self.buffer.layout.element_bytes)
            .unwrap_or(usize::MAX)
    }

    /// The length after adding `additional` elements.
    pub(crate) fn len_plus(&self, additional: usize) -> Result<usize> {
        self.len()
            .checked_add(additional)
            .ok_or_else(Error::too_large)
    }

    pub(crate) fn reserve(&mut self, additional: usize) -> Result<()> {
        let bytes = self
            .buffer
            .extent_of(self.len_plus(additional)?, 1)?
            .bytes();
        self.buffer.frugal = false;
        // SAFETY: the editor gave the buffer to this value alone, with no transfer in flight.
        unsafe { self.buffer.reserve(self.context, bytes) }
    }

    /// Makes room for an extent, without using it yet.
    fn room_for(&mut self, size: Size) -> Result<Extent> {
        let extent = self.buffer.layout.extent_of(size)?;
        // SAFETY: the editor gave the buffer to this value alone, with no transfer in flight.
        unsafe {
            self.buffer
                .reserve(self.context, self.buffer.capacity_for(extent.bytes()))
        }?;
        Ok(extent)
    }

    pub(crate) fn set_len(&mut self, len: usize) -> Result<()> {
        let extent = self.room_for(Size::row(len))?;
        self.buffer.set_extent(extent);
        Ok(())
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        let len = len.min(self.len());
        self.buffer
            .set_extent(Extent::row(len, len * self.buffer.layout.element_bytes));
    }

    pub(crate) fn replace(&mut self, width: usize, rows: usize) -> Result<()> {
        self.replace_with(Size::plane(width, rows))
    }

    /// Gives up the contents on both sides, unless there is no room for the new size.
    pub(crate) fn replace_with(&mut self, size: Size) -> Result<()> {
        let extent = self.room_for(size)?;
        self.buffer.replace(extent);
        Ok(())
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: the editor gave the buffer to this value alone, with no transfer in flight. Pinned
        // bytes are always initialised.
        unsafe { &*self.buffer.host_bytes(0..self.buffer.extent.bytes()) }
    }

    /// All the used bytes, which now count as changed.
    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        self.buffer.touched = true;
        // SAFETY: the editor gave the buffer to this value alone, with no transfer in flight, and it
        // is borrowed mutably.
        unsafe { &mut *self.buffer.host_bytes(0..self.buffer.extent.bytes()) }
    }

    /// All the used bytes, and for each column the flag that says it was written.
    pub(crate) fn columns_mut(&mut self) -> (&mut [u8], &mut [bool]) {
        // SAFETY: as in `bytes_mut`; the flags are not in pinned memory.
        let bytes = unsafe { &mut *self.buffer.host_bytes(0..self.buffer.extent.bytes()) };
        (bytes, &mut self.buffer.touched_columns)
    }

    /// The bytes of some elements, which alone now count as changed.
    pub(crate) fn elements_mut(&mut self, range: impl RangeBounds<usize>) -> Result<&mut [u8]> {
        let range =
            resolve(range, self.len()).map_err(|error| error.during(&self.buffer.layout.name))?;
        let step = self.buffer.layout.element_bytes;
        Ok(self.some_bytes_mut(range.start * step..range.end * step))
    }

    /// Some of the used bytes, which alone now count as changed.
    pub(crate) fn some_bytes_mut(&mut self, bytes: Range<usize>) -> &mut [u8] {
        self.buffer.unsent.add(bytes.clone());
        // SAFETY: the editor gave the buffer to this value alone, with no transfer in flight, and it
        // is borrowed mutably.
        unsafe { &mut *self.buffer.host_bytes(bytes) }
    }
}

/// Checks a range against a length.
pub(crate) fn resolve(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&start) => start as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    if start > end || end > len as u128 {
        return Err(Error::invalid_argument(format!(
            "the range {start}..{end} does not lie within the length {len}"
        )));
    }
    Ok(start as usize..end as usize)
}
