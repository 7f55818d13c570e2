//! Lending the device twin to a kernel.
//!
//! A use has two steps, [`Twin::begin`] before the kernel is queued and [`Twin::end`] after it.
//! No lock is held in between: only readers can come there, since writing needs `&mut`.

use std::ops::Range;

use super::{Access, HEADER, Kind, Part, Twin};
use crate::texture::{Channel, TextureRequest};
use crate::{Error, ErrorKind, Result, Sampling, Stream};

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

    pub fn header_address(&self) -> usize {
        self.buffers[HEADER].device_address()
    }

    pub fn note_buffers_written(&mut self) {
        (1..self.buffers.len()).for_each(|index| self.note_device_write(index, 0..usize::MAX));
    }

    pub fn note_header_written(&mut self) {
        self.buffers[HEADER].unfetched.add_all(&self.value_bytes);
        self.shadow.unknown.add_all(&self.value_bytes);
        self.shadow.arriving.clear();
        self.shadow.device_suspect = true;
    }

    /// Refuses a part that a kernel cannot write when it has the device twin by value.
    pub fn check_writable(&self, part: Part) -> Result<()> {
        match self.locate(part)? {
            (HEADER, bytes) => Err(Error::invalid_argument(format!(
                "{} is passed by value, so a kernel cannot change it: use `by_pointer_mut`",
                self.name(HEADER, |value| *value == bytes),
            ))),
            _ => Ok(()),
        }
    }

    pub fn note_part_written(&mut self, part: Part) {
        if let Ok((index, bytes)) = self.locate(part) {
            self.note_device_write(index, bytes);
        }
    }

    pub(super) fn note_device_write(&mut self, index: usize, bytes: Range<usize>) {
        let buffer = &mut self.buffers[index];
        // Rows of different pitches do not correspond, and the host has replaced them anyway.
        let corresponds =
            buffer.layout.kind != Kind::Pitched || buffer.extent == buffer.device_extent;
        if buffer.is_hosted() && corresponds {
            buffer.unfetched.add(
                bytes.start
                    ..bytes
                        .end
                        .min(buffer.extent.bytes())
                        .min(buffer.device_extent.bytes()),
            );
        }
        if index == HEADER {
            self.shadow.arriving.remove(bytes.clone());
            self.shadow.unknown.add(bytes);
        }
    }

    /// A texture object over an image as the device has it, or 0 for an empty image.
    pub fn texture(
        &mut self,
        image: Part,
        (channel, channels): (Channel, u32),
        sampling: Sampling,
    ) -> Result<u64> {
        sampling.check(channel)?;
        let index = self.locate(image)?.0;
        let buffer = &mut self.buffers[index];
        let extent = buffer.device_extent;
        if buffer.layout.kind != Kind::Pitched
            || buffer.layout.element_bytes != channel.bytes() * channels as usize
        {
            return Err(Error::invalid_argument(
                "the image was taken from a mirror of another type",
            ));
        }
        if extent.bytes() == 0 {
            return Ok(0);
        }
        let (width, height, pitch_bytes) = (extent.width, extent.rows, extent.pitch_bytes);
        let request = TextureRequest {
            texels: crate::texture::Texels::Rows {
                address: buffer.device_address(),
                pitch_bytes,
            },
            width,
            height,
            channel,
            channels,
            sampling,
        };
        if let Some((_, texture)) = buffer.textures.iter().find(|(known, _)| *known == request) {
            return Ok(texture.handle());
        }
        let texture = self.context.backend().clone().texture(&request)?;
        let handle = texture.handle();
        buffer.textures.push((request, texture));
        Ok(handle)
    }
}
