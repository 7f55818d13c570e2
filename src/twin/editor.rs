//! Handing out the fields of the pinned twin, to edit.

use std::slice::IterMut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::measure::Measure;
use super::nest::next_field;
use super::store::Store;
use super::{
    Buffer, Edit, ExclusiveRow, HEADER, NestEdit, Reader, Scope, TrackedBytes, Twin, Walk,
};
use crate::schema::Counts;
use crate::{Context, Result};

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
