//! Images that are on a GPU already.

use cumirror::{Context, DeviceOnly, Mirrored, Stream};

use super::stack::{Encoding, ImageReader, StackShape};
use crate::error::{SourceError, require};
use crate::{Error, Result};

#[derive(Clone, Copy)]
enum Pixels<'a> {
    Mirror(&'a Mirrored<Vec<f32>>),
    DeviceOnly(&'a Mirrored<DeviceOnly<f32>>),
    Address(u64),
}

/// One stack of square images in a GPU's memory, laid out like [`Images`](super::Images).
///
/// They are used where they lie, so only an engine on that GPU can take them. Make them in its
/// [`context`](crate::Engine::contexts).
#[derive(Clone)]
pub struct DeviceImages<'a> {
    context: Context,
    pixels: Pixels<'a>,
    pub(super) shape: StackShape,
}

impl<'a> DeviceImages<'a> {
    /// The device's side of a mirror. Insertion is ordered after its copies and kernels.
    pub fn new(pixels: &'a Mirrored<Vec<f32>>, side: usize) -> Result<Self> {
        let (context, len) = (pixels.context(), pixels.shared_parts().len());
        Self::of(context, Pixels::Mirror(pixels), len, side, Encoding::F32)
    }

    /// As [`new`](Self::new), for a buffer that has no copy on the host.
    pub fn from_device_only(all: &'a Mirrored<DeviceOnly<f32>>, side: usize) -> Result<Self> {
        let (len, pixels) = (all.shared_parts().len(), Pixels::DeviceOnly(all));
        Self::of(all.context(), pixels, len, side, Encoding::F32)
    }

    /// Another library's buffer of `len` pixels.
    ///
    /// # Safety
    /// `address` points to that many pixels of this encoding in `context`. All work that writes
    /// them has ended, and they are neither written nor freed while the result lives.
    pub unsafe fn from_raw(
        context: &Context,
        address: u64,
        len: usize,
        side: usize,
        encoding: Encoding,
    ) -> Result<Self> {
        let aligned = address.is_multiple_of(encoding.bytes_per_pixel() as u64);
        require(aligned, "address", "is not aligned for its pixels")?;
        Self::of(context, Pixels::Address(address), len, side, encoding)
    }

    fn of(
        context: &Context,
        pixels: Pixels<'a>,
        len: usize,
        side: usize,
        encoding: Encoding,
    ) -> Result<Self> {
        let shape = StackShape::of_pixels(len, side, encoding)?;
        Ok(Self {
            context: context.clone(),
            pixels,
            shape,
        })
    }

    pub(crate) fn shape(&self) -> StackShape {
        self.shape
    }

    pub(crate) fn is_in(&self, context: &Context) -> bool {
        self.context == *context || (context.is_cuda() && self.context.raw() == context.raw())
    }

    /// Lends the address of the first pixel to `work`, for what that queues on `stream`.
    pub(crate) fn with_address<R>(
        &self,
        stream: &Stream,
        work: impl FnOnce(u64) -> R,
    ) -> Result<R> {
        Ok(match self.pixels {
            Pixels::Mirror(pixels) => {
                stream.with_device((pixels,), |(twin,)| work(twin.address()))?
            }
            Pixels::DeviceOnly(pixels) => {
                stream.with_device((pixels,), |(twin,)| work(twin.address()))?
            }
            Pixels::Address(address) => work(address),
        })
    }
}

impl std::fmt::Debug for DeviceImages<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("DeviceImages").field(&self.shape).finish()
    }
}

impl ImageReader for &DeviceImages<'_> {
    fn read(&mut self, _stack: u32, _first: u32, _out: &mut [u8]) -> Result<(), SourceError> {
        Err(Error::ImagesElsewhere.into())
    }
}
