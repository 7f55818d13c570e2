//! Making a texture object over an image or a volume.
//!
//! A 2D texture reads the image where it lies. A 3D one needs a CUDA array, which is a second copy
//! of the volume, and is filled again at the first use after the volume has changed on the device.

use super::texture_cache::{ArrayCopy, MAX_OBJECTS};
use super::{Part, Scope, Twin};
use crate::backend::{Op, ToArray};
use crate::texture::{Channel, Texels, TextureRequest};
use crate::{Error, Result, Sampling, Stream};

impl Twin {
    /// Called before a buffer is uploaded, when no launch can be holding one of its objects.
    #[inline]
    pub(super) fn retire_surplus_textures(&mut self, index: usize) {
        let textures = &mut self.buffers[index].textures;
        if textures.objects.len() > MAX_OBJECTS {
            self.hazards.retire(std::mem::take(textures));
        }
    }

    /// A texture object over an image or a volume as the device has it, or 0 for an empty one.
    /// `stream` has been ordered to read the device twin.
    pub fn texture(
        &mut self,
        image: Part,
        format: (Channel, u32),
        sampling: Sampling,
        stream: &Stream,
    ) -> Result<u64> {
        let (channel, channels) = format;
        sampling.check(channel)?;
        let index = self.window(image)?.index;
        let buffer = &self.buffers[index];
        let extent = buffer.extent;
        if buffer.layout.kind.axes() == 1
            || buffer.layout.element_bytes != channel.bytes() * channels as usize
        {
            return Err(Error::invalid_argument(
                "the image was taken from a mirror of another type",
            ));
        }
        let texels = match buffer.layout.kind.axes() {
            _ if extent.bytes() == 0 => return Ok(0),
            3 => Texels::Array(self.current_array(index, format, stream)?),
            _ => Texels::Rows {
                address: buffer.device_address(),
                pitch_bytes: extent.pitch_bytes,
            },
        };
        let request = TextureRequest {
            texels,
            width: extent.width,
            height: extent.height,
            channel,
            channels,
            sampling,
        };
        let objects = &mut self.buffers[index].textures.objects;
        if let Some((_, texture)) = objects.iter().find(|(known, _)| *known == request) {
            return Ok(texture.handle());
        }
        let texture = self.context.backend().clone().texture(&request)?;
        let handle = texture.handle();
        objects.push((request, texture));
        Ok(handle)
    }

    /// The handle of an array that holds a volume, in `stream`'s order.
    fn current_array(
        &mut self,
        index: usize,
        format: (Channel, u32),
        stream: &Stream,
    ) -> Result<usize> {
        let buffer = &mut self.buffers[index];
        let (extent, from) = (buffer.extent, buffer.device_address());
        let differs = |copy: &ArrayCopy| (copy.size, copy.format) != (extent.size(), format);
        if buffer.textures.copy.as_ref().is_some_and(differs) {
            self.hazards.retire(std::mem::take(&mut buffer.textures));
        }
        let copy = match &mut buffer.textures.copy {
            Some(copy) => copy,
            none => none.insert(ArrayCopy::new(&self.context, extent.size(), format)?),
        };
        if !copy.current {
            let fill = Op::ToArray(ToArray {
                array: copy.array.handle(),
                from,
                pitch: extent.pitch_bytes,
                row_bytes: copy.row_bytes(),
                height: extent.height,
                depth: extent.depth,
            });
            // SAFETY: `renew_derived` orders and records, and the array has the volume's size.
            let submit = || unsafe { stream.timeline().submit(fill, &[]) };
            self.hazards
                .renew_derived(stream, Scope::slot(buffer.layout.slot), submit)?;
            copy.current = true;
        }
        Ok(copy.array.handle())
    }
}
