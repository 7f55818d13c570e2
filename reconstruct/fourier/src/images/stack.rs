//! A stack of images: its shape, and what reads it.

use serde::{Deserialize, Serialize};

use crate::error::{Invalid, SourceError, require, within};
use crate::settings::SIDES;

/// How pixels are delivered, always in this machine's byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Encoding {
    /// `f32`.
    F32,
    /// IEEE half floats, which cross the bus as they are.
    F16,
}

impl Encoding {
    /// 4 for `f32`, and 2 for half floats.
    pub fn bytes_per_pixel(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 => 2,
        }
    }
}

/// What the square images of one stack share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackShape {
    /// The width of an image, in pixels.
    pub side: usize,
    /// How many images there are.
    pub images: u32,
    /// How their pixels are delivered.
    pub encoding: Encoding,
}

impl StackShape {
    /// The shape of a stack that is `len` pixels in all.
    pub(super) fn of_pixels(len: usize, side: usize, encoding: Encoding) -> Result<Self, Invalid> {
        within("side", side, SIDES)?;
        let images = len / (side * side);
        require(
            images * side * side == len,
            "pixels",
            format_args!("has {len} values, which is no whole number of {side} x {side} images"),
        )?;
        require(
            images <= u32::MAX as usize,
            "pixels",
            "has 2^32 images or more",
        )?;
        Ok(Self {
            side,
            images: images as u32,
            encoding,
        })
    }

    /// The size of one image as it is delivered.
    pub fn image_bytes(&self) -> usize {
        self.side * self.side * self.encoding.bytes_per_pixel()
    }
}

/// One thread's access to the pixels of an [`ImageSource`](crate::ImageSource).
pub trait ImageReader {
    /// Fills `out` with consecutive images of `stack`, from image `first`, row by row.
    ///
    /// `out` holds a whole number of images and is aligned for their pixels. For a GPU it is
    /// the pinned memory that is uploaded, so filling it in place saves a copy.
    fn read(&mut self, stack: u32, first: u32, out: &mut [u8]) -> Result<(), SourceError>;
}
