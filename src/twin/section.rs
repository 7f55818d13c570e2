//! The values and buffers of one field, which an editor has handed out to be replaced as a whole.

use super::store::{Measure, Store};
use super::{Buffer, Editor, Reader, Value, Walk};
use crate::{Context, Result};

/// Nothing else uses their pinned bytes during `'a`. There is at least one value, at the field's start.
pub(crate) struct Section<'a> {
    pub(super) context: &'a Context,
    pub(super) header: &'a Buffer,
    pub(super) values: &'a mut [Value],
    pub(super) buffers: &'a mut [Buffer],
}

impl Section<'_> {
    fn offset(&self) -> usize {
        self.values[0].bytes.start
    }

    /// A reader of the field, and the field's offset.
    pub fn reader(&mut self) -> (Reader<'_, '_>, usize) {
        let offset = self.offset();
        // SAFETY: the editor gave these bytes to this section alone, and whatever changes them needs
        // `&mut self`, which the reader's views borrow.
        let reader = unsafe { Reader::new(self.header, self.values, self.buffers) };
        (reader, offset)
    }

    pub fn editor(&mut self) -> Editor<'_> {
        // SAFETY: the editor gave these bytes to this section alone, with no transfer in flight, and
        // the result borrows it.
        unsafe { Editor::new(self.context, self.header, self.values, self.buffers) }
    }

    /// Replaces the field, unless there is no room.
    ///
    /// # Safety
    ///
    /// The field was planned for the type that `W` walks.
    pub unsafe fn store<W: Walk>(&mut self, value: &W::Value) -> Result<()> {
        let offset = self.offset();
        let mut measure = Measure::new(self.buffers, false);
        W::visit(value, offset, &mut measure);
        measure.finish()?;
        for buffer in &mut *self.buffers {
            // SAFETY: this section has the buffers to itself, with no transfer in flight, and `&mut
            // self` rules out its views.
            unsafe { buffer.reserve(self.context, buffer.capacity_for(buffer.incoming_bytes)) }?;
        }
        self.buffers.iter_mut().for_each(Buffer::take_incoming);
        self.values
            .iter_mut()
            .for_each(|value| value.touched = true);
        // SAFETY: this section has the bytes to itself, and `take_incoming` gave the buffers the
        // value's extents.
        let mut store = unsafe { Store::new(self.header, self.buffers, None) };
        W::visit(value, offset, &mut store);
        let result = store.finish();
        // Kernels may use the old rows until the next upload, and a download may bring back their descriptors.
        self.buffers
            .iter_mut()
            .for_each(|buffer| buffer.nest.unlink());
        result
    }
}
