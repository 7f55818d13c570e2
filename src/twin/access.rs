//! Lending the device twin to a kernel.
//!
//! A use has two steps, [`Twin::begin`] before the kernel is queued and [`Twin::end`] after it.
//! No lock is held in between: only readers can come there, since writing needs `&mut`.

use std::ops::Range;

use super::{Access, HEADER, Part, Twin};
use crate::{Error, ErrorKind, Result, Stream};

impl Twin {
    /// Makes the device twin whole and orders `stream` to use it.
    pub fn begin(&mut self, stream: &Stream, access: Access) -> Result<()> {
        self.context.admit(stream, "mirror")?;
        self.complete(stream)?;
        self.check_sent(None)?;
        self.hazards.order(stream, access)
    }

    pub fn end(&mut self, stream: &Stream, tick: u64, access: Access) {
        self.hazards.record(stream, tick, access);
    }

    /// The device twin, to pass by value.
    pub fn header_bytes(&mut self) -> Result<&[u8]> {
        if !self.shadow.unknown.is_empty() {
            let message = format!(
                "a kernel may have changed {} through a pointer, so the mirror cannot be passed by value: \
                 pass it by pointer, or call `copy_to_host` first",
                self.name(HEADER, |value| self.shadow.unknown.overlaps(value)),
            );
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        self.absorb_values()?;
        Ok(&self.shadow.bytes)
    }

    pub(super) fn header_address(&self) -> usize {
        self.buffers[HEADER].device_address()
    }

    pub fn note_buffers_written(&mut self) {
        (1..self.buffers.len()).for_each(|index| self.note_device_write(index, 0..usize::MAX));
    }

    /// The header's address, for a kernel on `stream`, which has been ordered to use the device twin.
    pub fn header_pointer(&mut self, stream: &Stream) -> Result<usize> {
        self.send_swaps(stream).map(|()| self.header_address())
    }

    pub fn note_values_written(&mut self) {
        self.buffers[HEADER].unfetched.add_all(&self.value_bytes);
        self.shadow.unknown.add_all(&self.value_bytes);
        self.shadow.arriving.clear();
    }

    /// Notes that a kernel had a pointer through which it could write the header.
    pub fn note_header_exposed(&mut self) {
        self.shadow.device_suspect = true;
    }

    /// Refuses a part that a kernel cannot write. It can write values only through a pointer.
    pub fn check_writable(&self, part: Part, by_pointer: bool) -> Result<()> {
        match self.locate(part)? {
            (HEADER, bytes) if !by_pointer => Err(Error::invalid_argument(format!(
                "{} is passed by value, so a kernel cannot change it: use `by_pointer_mut`",
                self.name(HEADER, |value| *value == bytes),
            ))),
            (index, bytes) => (self.pieces(index, bytes).iter())
                .try_for_each(|&(index, _)| self.buffers[index].check_writable()),
        }
    }

    pub fn note_part_written(&mut self, part: Part) {
        let Ok((top, bytes)) = self.locate(part) else {
            return;
        };
        // The host does not know where the rows lay that it has moved.
        let unknown = self.buffers[top].nest.is_reshaped();
        for (index, bytes) in self.pieces(top, bytes) {
            self.note_device_write(index, if unknown { 0..usize::MAX } else { bytes });
        }
    }

    pub(super) fn note_device_write(&mut self, index: usize, bytes: Range<usize>) {
        let buffer = &mut self.buffers[index];
        if buffer.layout.role.is_read_only() {
            return;
        }
        buffer.textures.outdate();
        // Where the sides do not correspond, the host has replaced the contents anyway.
        if buffer.is_hosted() && buffer.sides_correspond() {
            let end = bytes.end.min(buffer.tracked().end);
            buffer
                .unfetched
                .add(bytes.start..end.min(buffer.device_extent.bytes()));
        }
        if index == HEADER {
            self.shadow.arriving.remove(bytes.clone());
            self.shadow.unknown.add(bytes);
        }
    }
}
