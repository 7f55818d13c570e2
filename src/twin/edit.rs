//! Editing one buffer of the pinned twin.

use std::ops::{Range, RangeBounds};
use std::ptr;
use std::slice;

use bytemuck::Pod;

use super::{Buffer, Contents, TrackedBytes, resolve};
use crate::schema::{Extent, Size};
use crate::{Context, Error, Result};

/// A buffer whose pinned bytes nothing else uses. Only an [`Editor`](super::Editor) makes one.
pub struct Edit<'a> {
    pub(super) context: &'a Context,
    pub(crate) buffer: &'a mut Buffer,
}

impl Edit<'_> {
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
    #[inline]
    pub(crate) fn len_plus(&self, additional: usize) -> Result<usize> {
        self.len()
            .checked_add(additional)
            .ok_or_else(Error::too_large)
    }

    pub(crate) fn reserve(&mut self, additional: usize) -> Result<()> {
        let bytes = self
            .buffer
            .layout
            .extent_of(Size::row(self.len_plus(additional)?))?
            .bytes();
        self.buffer.device_lacked_room = false;
        // SAFETY: the editor gave the buffer to this value alone, with no transfer in flight.
        unsafe { self.buffer.reserve(self.context, bytes) }
    }

    /// Makes room for an extent, without using it yet.
    #[inline]
    pub(super) fn room_for(&mut self, size: Size) -> Result<Extent> {
        let extent = self.buffer.layout.extent_of(size)?;
        if extent.bytes() <= self.buffer.reserved {
            return Ok(extent);
        }
        // SAFETY: the editor gave the buffer to this value alone, with no transfer in flight.
        unsafe {
            self.buffer
                .reserve(self.context, self.buffer.capacity_for(extent.bytes()))
        }?;
        Ok(extent)
    }

    /// Adds elements, and gives their bytes, which count as changed.
    ///
    /// # Safety
    ///
    /// The buffer [`holds`](Self::holds) such elements.
    #[inline(always)]
    pub(crate) unsafe fn extend<T>(&mut self, count: usize) -> Result<&mut [u8]> {
        let (old, buffer) = (self.len(), &mut *self.buffer);
        let len = match old.checked_add(count) {
            Some(len) if len <= buffer.append_limit => len,
            _ => Self::begin_appending(self.context, buffer, count)?,
        };
        (buffer.extent.width, buffer.extent.pitch_bytes) = (len, len * size_of::<T>());
        let start = ptr::with_exposed_provenance_mut(buffer.host_address + old * size_of::<T>());
        // SAFETY: the pinned memory holds the elements up to the limit, all initialised. The editor gave the
        // buffer to this value alone, with no transfer in flight, and it is borrowed mutably.
        Ok(unsafe { slice::from_raw_parts_mut(start, count * size_of::<T>()) })
    }

    /// Makes room for `count` more elements, and gives the length with them. All that lies past the present
    /// end is marked as changed, so that later elements need no mark of their own.
    #[cold]
    fn begin_appending(context: &Context, buffer: &mut Buffer, count: usize) -> Result<usize> {
        let mut edit = Edit { context, buffer };
        let (len, used) = (edit.len_plus(count)?, edit.buffer.extent.bytes());
        edit.room_for(Size::row(len))?;
        let limit = edit.capacity();
        buffer.set_extent(Extent::row(buffer.extent.width, used));
        buffer.edits.add(used..usize::MAX, used);
        (buffer.append_limit, buffer.described) = (limit, false);
        Ok(len)
    }

    #[inline]
    pub(crate) fn set_len(&mut self, len: usize) -> Result<()> {
        self.room_for(Size::row(len))?;
        self.buffer.set_len(len);
        Ok(())
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.buffer.set_len(len.min(self.len()));
    }

    /// Gives up the contents on both sides, unless there is no room for the new size.
    pub(crate) fn replace(&mut self, size: Size) -> Result<()> {
        let extent = self.room_for(size)?;
        self.buffer.replace(extent);
        Ok(())
    }

    /// Replaces the size and the contents of a buffer that is no nest.
    pub(crate) fn assign(&mut self, size: Size, contents: Contents<'_>) -> Result<()> {
        self.replace(size)?;
        // SAFETY: the editor gave the buffer to this value alone, and there is no stream.
        unsafe { self.buffer.fill_all(contents, None) }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: the editor gave the buffer to this value alone, with no transfer in flight. Pinned
        // bytes are always initialised.
        unsafe { &*self.buffer.host_bytes(0..self.buffer.extent.bytes()) }
    }

    /// Some of the used bytes, which alone now count as changed.
    #[inline]
    pub(crate) fn bytes_mut(&mut self, bytes: Range<usize>) -> &mut [u8] {
        let used = self.buffer.extent.bytes();
        assert!(bytes.end <= used);
        self.buffer.edits.add(bytes.clone(), used);
        // SAFETY: the editor gave the buffer to this value alone, with no transfer in flight, and it
        // is borrowed mutably.
        unsafe { &mut *self.buffer.host_bytes(bytes) }
    }

    /// Whether this is a pinned, linear buffer of elements that have the size and alignment of a `T`.
    #[inline]
    pub(super) fn holds<T>(&self) -> bool {
        let layout = self.buffer.layout;
        self.buffer.is_pinned()
            && layout.is_linear
            && layout.element_bytes == size_of::<T>()
            && layout.align >= align_of::<T>()
    }

    /// The elements, which can be followed if the buffer [`holds`](Self::holds) such elements.
    #[inline(always)]
    pub(crate) fn elements<T>(&self) -> *mut [T] {
        let start = ptr::with_exposed_provenance_mut(self.buffer.host_address);
        ptr::slice_from_raw_parts_mut(start, self.len())
    }

    /// What `pick` takes from the elements, which alone now counts as changed.
    ///
    /// # Safety
    ///
    /// The buffer [`holds`](Self::holds) such elements.
    #[inline(always)]
    pub(crate) unsafe fn pick_mut<T: Pod, R: ?Sized>(
        &mut self,
        pick: impl FnOnce(&mut [T]) -> &mut R,
    ) -> &mut R {
        // SAFETY: the pinned memory holds the extent, and any bytes make a `Pod`. The editor gave the
        // buffer to this value alone, with no transfer in flight, and it is borrowed mutably.
        let elements = unsafe { &mut *self.elements::<T>() };
        let used = size_of_val(elements);
        let (picked, bytes) = super::tracked::located(elements, pick);
        let first = ptr::from_ref(picked).cast();
        self.buffer.edits.add_ahead_of_write(bytes, used, first);
        picked
    }

    /// Checks a range of the buffer's units.
    #[inline]
    pub(crate) fn resolve(&self, units: impl RangeBounds<usize>) -> Result<Range<usize>> {
        resolve(units, self.buffer.units().end)
            .map_err(|error| error.during(&self.buffer.layout.name))
    }

    /// The bytes of some elements of a linear buffer, which alone now count as changed.
    #[inline]
    pub(crate) fn elements_mut(&mut self, range: impl RangeBounds<usize>) -> Result<&mut [u8]> {
        let bytes = self.buffer.layout.bytes_of(self.resolve(range)?);
        Ok(self.bytes_mut(bytes))
    }

    /// A function that hands out runs of the used bytes. Each must start after the one before it ends.
    pub(crate) fn run_splitter<'s>(&'s mut self) -> impl FnMut(Range<usize>) -> TrackedBytes<'s> {
        let (buffer, mut end) = (&*self.buffer, 0);
        move |run| {
            assert!(
                std::mem::replace(&mut end, run.end) <= run.start
                    && run.end <= buffer.extent.bytes()
            );
            // SAFETY: the buffer is borrowed mutably, and no two runs overlap.
            unsafe { TrackedBytes::new(buffer, run) }
        }
    }
}
