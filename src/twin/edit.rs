//! Handing out the fields of the pinned twin, to edit.

use std::ops::{Bound, Range, RangeBounds};
use std::ptr;
use std::slice::{self, IterMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;

use super::measure::Measure;
use super::nest::next_field;
use super::store::Store;
use super::{
    Buffer, Contents, ExclusiveRow, HEADER, NestEdit, Reader, Scope, TrackedBytes, Twin, Walk,
};
use crate::schema::{Counts, Extent, Size};
use crate::{Context, Error, Result};

impl Twin {
    /// # Safety
    ///
    /// No view of the pinned twin exists, and all of it is current for [`Need::Edit`](super::Need::Edit), and valid.
    pub unsafe fn editor(&mut self) -> Result<Editor<'_>> {
        self.refresh_shadow(Scope::WHOLE)?;
        self.drain_edit_logs();
        (self.has_logged_edits, self.needs_upload) = (true, true);
        self.resend_exposed_descriptors();
        let (header, buffers) = self.buffers.split_at_mut(HEADER + 1);
        Ok(Editor {
            context: &self.context,
            adapter_panicked: &self.adapter_panicked,
            header: &header[HEADER],
            buffers: buffers.iter_mut(),
        })
    }
}

/// Hands out the fields of a view that has them to itself during `'a`, with no transfer in flight.
/// They hold valid values, and a `Field` takes each once.
pub struct Editor<'a> {
    context: &'a Context,
    adapter_panicked: &'a AtomicBool,
    header: &'a Buffer,
    buffers: IterMut<'a, Buffer>,
}

impl<'a> Editor<'a> {
    /// The plain value at this offset.
    #[inline]
    pub(crate) fn value(&mut self, offset: usize, bytes: usize) -> TrackedBytes<'a> {
        // SAFETY: values do not overlap, each is handed out once, and no transfer is in flight.
        unsafe { TrackedBytes::new(self.header, offset..offset + bytes) }
    }

    /// The next buffer, without the levels below it.
    #[inline]
    pub(crate) fn buffer(&mut self) -> Edit<'a> {
        self.nest().top
    }

    /// The same, for a pinned, linear buffer that [`holds`](Edit::holds) such elements.
    #[inline]
    pub(crate) fn buffer_of<T>(&mut self) -> Edit<'a> {
        let edit = self.buffer();
        assert!(edit.holds::<T>());
        edit
    }

    #[inline]
    pub(crate) fn nest(&mut self) -> NestEdit<'a> {
        let (buffer, below) = next_field(&mut self.buffers);
        NestEdit {
            top: Edit {
                context: self.context,
                buffer,
            },
            below,
            adapter_panicked: self.adapter_panicked,
        }
    }

    /// The next linear buffer, whose shape stays as it is.
    pub(crate) fn row(&mut self) -> ExclusiveRow<'a> {
        let (top, below) = next_field(&mut self.buffers);
        // SAFETY: the editor has the nest to itself with no transfer in flight, and hands it out once.
        unsafe { ExclusiveRow::of(top, below) }
    }

    /// All the values and buffers of the next field, which lies at this offset.
    pub(crate) fn section(&mut self, offset: usize, counts: Counts) -> Section<'a> {
        let (buffers, rest) = std::mem::take(&mut self.buffers)
            .into_slice()
            .split_at_mut(counts.levels);
        self.buffers = rest.iter_mut();
        Section {
            context: self.context,
            adapter_panicked: self.adapter_panicked,
            header: self.header,
            offset,
            buffers,
        }
    }
}

/// The values and buffers of one field, which an editor has handed out together.
pub(crate) struct Section<'a> {
    context: &'a Context,
    adapter_panicked: &'a AtomicBool,
    header: &'a Buffer,
    pub offset: usize,
    buffers: &'a mut [Buffer],
}

impl<'a> Section<'a> {
    pub fn reader(&mut self) -> Reader<'_, '_> {
        // SAFETY: the editor gave these bytes to this section alone, and whatever changes them needs
        // `&mut self`, which the reader's views borrow.
        unsafe { Reader::of_section(self.header, self.buffers) }
    }

    pub fn editor(&mut self) -> Editor<'_> {
        Editor {
            context: self.context,
            adapter_panicked: self.adapter_panicked,
            header: self.header,
            buffers: self.buffers.iter_mut(),
        }
    }

    pub fn into_editor(self) -> Editor<'a> {
        Editor {
            context: self.context,
            adapter_panicked: self.adapter_panicked,
            header: self.header,
            buffers: self.buffers.iter_mut(),
        }
    }

    /// Replaces the field, which takes `bytes` of the header, unless there is no room.
    ///
    /// # Safety
    ///
    /// The field was planned for what `value` reports, and all its buffers are pinned.
    pub unsafe fn store(&mut self, value: &impl Walk, bytes: usize) -> Result<()> {
        let mut measure = Measure::new(self.buffers, false);
        value.report(self.offset, &mut measure);
        measure.finish()?;
        for buffer in &mut *self.buffers {
            // SAFETY: this section has the buffers to itself, with no transfer in flight, and `&mut
            // self` rules out its views.
            unsafe { buffer.reserve(self.context, buffer.capacity_for(buffer.incoming.bytes)) }?;
        }
        self.buffers.iter_mut().for_each(Buffer::take_incoming);
        (self.header.edits)
            .add_shared(self.offset..self.offset + bytes, self.header.extent.bytes());
        // An adapter's panic would leave old bytes where a view expects text.
        let mut buffers = scopeguard::guard_on_unwind(&mut *self.buffers, |buffers| {
            self.adapter_panicked.store(true, Relaxed);
            buffers
                .iter_mut()
                .for_each(|buffer| buffer.mark_unchecked(buffer.units()));
        });
        // SAFETY: this section has the bytes to itself, and `take_incoming` gave the buffers the
        // value's extents.
        value.report(self.offset, &mut unsafe {
            Store::new(self.header, &mut buffers, None)
        });
        Ok(())
    }
}

/// A buffer whose pinned bytes nothing else uses. Only an [`Editor`] makes one.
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
    fn holds<T>(&self) -> bool {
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
        let (picked, bytes) = super::edit_log::located(elements, pick);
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

/// Checks a range against a length.
#[inline]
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
