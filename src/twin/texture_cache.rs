//! The texture objects that a buffer has, and the array behind a 3D one.

use crate::backend::{Array, TextureObject};
use crate::schema::Size;
use crate::texture::{Channel, TextureRequest};
use crate::{Context, Result};

/// Objects that one buffer keeps. Each new size or way of sampling adds one.
pub(super) const MAX_OBJECTS: usize = 32;

/// Its owner drops it only after the work that uses it.
#[derive(Default)]
pub(crate) struct Textures {
    /// Declared first, so that they go before the array that they read.
    pub(super) objects: Vec<(TextureRequest, Box<dyn TextureObject>)>,
    pub(super) copy: Option<ArrayCopy>,
}

impl Textures {
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.copy.is_none()
    }

    /// Notes that the buffer is changing on the device.
    #[inline]
    pub fn outdate(&mut self) {
        if let Some(copy) = &mut self.copy {
            copy.current = false;
        }
    }
}

/// An array, which the context's statistics count as device memory.
pub(super) struct ArrayCopy {
    pub(super) array: Box<dyn Array>,
    pub(super) size: Size,
    pub(super) format: (Channel, u32),
    pub(super) current: bool,
    context: Context,
}

impl ArrayCopy {
    pub fn new(context: &Context, size: Size, format: (Channel, u32)) -> Result<Self> {
        context.fail_if_simulated(crate::ErrorKind::OutOfMemory)?;
        let copy = Self {
            array: context
                .cache()
                .array([size.width, size.height, size.depth], format)?,
            size,
            format,
            current: false,
            context: context.clone(),
        };
        context.counters().allocations.add(1);
        context.counters().device_bytes.add(copy.bytes());
        Ok(copy)
    }

    pub fn row_bytes(&self) -> usize {
        self.size.width * self.format.0.bytes() * self.format.1 as usize
    }

    fn bytes(&self) -> usize {
        self.row_bytes() * self.size.height * self.size.depth
    }
}

impl Drop for ArrayCopy {
    fn drop(&mut self) {
        self.context.counters().frees.add(1);
        self.context.counters().device_bytes.subtract(self.bytes());
    }
}
