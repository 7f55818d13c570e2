//! The values and buffers of one field, which an editor has handed out to be replaced as a whole.

use super::store::{Measure, Store};
use super::{Buffer, Editor, Reader, Value};
use crate::field::Item;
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

    /// Reads the field, which is a `T`.
    pub fn view<T: Item<How>, How>(&mut self) -> Result<T::View<'_>> {
        let offset = self.offset();
        // SAFETY: the type's invariant, and whatever changes the field needs `&mut self`.
        T::view(
            &mut unsafe { Reader::new(self.header, self.values, self.buffers) },
            offset,
        )
    }

    pub fn editor(&mut self) -> Editor<'_> {
        // SAFETY: the type's invariant.
        unsafe { Editor::new(self.context, self.header, self.values, self.buffers) }
    }

    /// Replaces the field, unless there is no room.
    ///
    /// # Safety
    ///
    /// The field is a `T`.
    pub unsafe fn store<T: Item<How>, How>(&mut self, value: &T) -> Result<()> {
        let offset = self.offset();
        let mut measure = Measure::new(self.buffers, false);
        value.visit(offset, &mut measure);
        measure.finish()?;
        for buffer in &mut *self.buffers {
            // SAFETY: the type's invariant.
            unsafe { buffer.reserve(self.context, buffer.capacity_for(buffer.incoming_bytes)) }?;
        }
        self.buffers.iter_mut().for_each(Buffer::take_incoming);
        self.values
            .iter_mut()
            .for_each(|value| value.touched = true);
        // SAFETY: the type's invariant, and the buffers have the value's extents.
        let mut store = unsafe { Store::new(self.header, self.buffers, None) };
        value.visit(offset, &mut store);
        let result = store.finish();
        // Kernels may use the old rows until the next upload, and a download may bring back their descriptors.
        self.buffers
            .iter_mut()
            .for_each(|buffer| buffer.nest.unlink());
        result
    }
}
