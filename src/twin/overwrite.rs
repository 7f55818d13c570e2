//! Replacing a range of a buffer, and filling a buffer's pinned bytes in place.

use std::ops::Range;

use super::{Access, Contents, Part, Scope, Sink, Source, Twin, Walk, Window};
use crate::schema::{Role, Size};
use crate::{Error, Result};

/// The index of a buffer, some of its bytes, and where those are pinned.
type BytesToFill = (usize, Range<usize>, *mut [u8]);

/// Gives the one buffer of a value to a function.
struct OneBuffer<F>(Option<F>, Result<()>);

impl<F: FnOnce(Source<'_>) -> Result<()>> Sink for OneBuffer<F> {
    fn value(&mut self, _offset: usize, _bytes: &[u8]) {}

    fn zero(&mut self, _offset: usize, _bytes: usize) {}

    fn buffer(&mut self, source: Option<Source<'_>>) {
        if let Some((take, source)) = self.0.take().zip(source) {
            self.1 = take(source);
        }
    }
}

impl Twin {
    /// Refuses elements for a buffer that would ignore them.
    pub fn check_takes_elements(&self, part: Part) -> Result<()> {
        match self
            .buffer_of(part.scope)
            .map(|index| self.buffers[index].layout)
        {
            Some(layout) if layout.role == Role::Output && !layout.kind.is_counted_on_device() => {
                let message = format!(
                    "{} is an output, so it is never uploaded: give it a size with `host_mut`",
                    layout.name
                );
                Err(Error::invalid_argument(message))
            }
            _ => Ok(()),
        }
    }

    /// The window of a part whose elements are about to be replaced by `size` others.
    fn begin_overwrite(&mut self, part: Part, size: Size) -> Result<Window> {
        let (window, name) = (self.window(part)?, self.plan.name_of(part.scope));
        self.check_complete(part.scope)?;
        if self.buffers[window.index].nest.span() > 0 {
            let message = format!(
                "the elements of {name} hold buffers: replace all of them, or some through `host_mut`"
            );
            return Err(Error::invalid_argument(message));
        } else if size != window.extent.size() {
            let message = format!(
                "a range or a column of {name} keeps its size of {}, and cannot take {size}",
                window.extent.size()
            );
            return Err(Error::invalid_argument(message));
        }
        self.begin_replacing(part.scope)?;
        self.buffers[window.index].is_split = true;
        Ok(window)
    }

    /// Notes that the host has replaced some pinned bytes of a buffer.
    pub fn note_overwritten(&mut self, index: usize, bytes: Range<usize>) {
        self.buffers[index].unfetched.remove(bytes.clone());
        self.buffers[index].unsent.add(bytes);
        self.needs_upload = true;
    }

    /// [`store`](Self::store) for a range or a column.
    ///
    /// # Safety
    ///
    /// The part was planned for what `value` reports, and no view of it exists.
    pub unsafe fn overwrite(&mut self, part: Part, value: &impl Walk) -> Result<()> {
        // SAFETY: the caller rules out views.
        let write =
            |source: Source<'_>| unsafe { self.overwrite_with(part, source.size, source.contents) };
        let mut sink = OneBuffer(Some(write), Ok(()));
        value.report(0, &mut sink);
        sink.1
    }

    /// # Safety
    ///
    /// No view of the part exists.
    unsafe fn overwrite_with(
        &mut self,
        part: Part,
        size: Size,
        contents: Contents<'_>,
    ) -> Result<()> {
        let Window {
            index,
            units,
            bytes,
            ..
        } = self.begin_overwrite(part, size)?;
        if self.buffers[index].is_pinned() {
            self.note_overwritten(index, bytes.clone());
            // SAFETY: there is no view, and now no transfer.
            return unsafe { self.buffers[index].fill(&[bytes], units.len(), contents, None) };
        }
        let stream = self.idle_stream(part.scope)?;
        self.send(part.scope, &stream)?;
        self.write_device(&stream, part.scope, |twin, _| {
            twin.buffers[index].textures.outdate();
            // SAFETY: `write_device` orders and records, and `send` has placed the buffer.
            let filled =
                unsafe { twin.buffers[index].fill(&[bytes], units.len(), contents, Some(&stream)) };
            filled.inspect_err(|_| twin.mark_incomplete(part.scope))
        })
    }

    /// Gives a linear part `len` elements, and returns their pinned bytes, if it has any. The caller
    /// passes the buffer and the range on to [`note_overwritten`](Self::note_overwritten).
    ///
    /// # Safety
    ///
    /// Until that call nothing else uses the part, and any bytes make a valid element of it.
    pub unsafe fn begin_fill(&mut self, part: Part, len: usize) -> Result<Option<BytesToFill>> {
        let (index, scope): (_, Scope) = (self.window(part)?.index, part.scope);
        if !self.buffers[index].is_pinned() {
            self.check_loans(scope, Access::Write)?;
            return self.buffers[index]
                .layout
                .extent_of(Size::row(len))
                .map(|_| None);
        }
        let bytes = if part.is_partial() {
            self.begin_overwrite(part, Size::row(len))?.bytes
        } else {
            self.begin_replacing(scope)?;
            let buffer = &mut self.buffers[index];
            let extent = buffer.layout.extent_of(Size::row(len))?;
            // SAFETY: there is no view, and now no transfer.
            unsafe { buffer.reserve(&self.context, buffer.capacity_for(extent.bytes())) }?;
            buffer.replace(extent);
            self.mark_complete(scope);
            self.needs_upload = true;
            0..extent.bytes()
        };
        // Another range of the buffer may be sent or fetched meanwhile.
        let buffer = &mut self.buffers[index];
        buffer.unsent.remove(bytes.clone());
        buffer.unfetched.remove(bytes.clone());
        Ok(Some((index, bytes.clone(), buffer.host_bytes(bytes))))
    }
}
