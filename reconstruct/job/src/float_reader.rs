//! Reads a table's images one at a time as `f32`, whatever their stacks hold.

use anyhow::{Error, Result};
use cumirror_formats::ParticleSet;
use cumirror_fourier::{Encoding, ImageReader, ImageSource, StackShape, View};
use half::f16;
use half::slice::HalfFloatSliceExt;

/// One thread's reader of a set's images.
pub struct FloatReader<'a> {
    reader: Box<dyn ImageReader + 'a>,
    stacks: &'a [StackShape],
    half_floats: Vec<f16>,
}

impl<'a> FloatReader<'a> {
    /// `stacks` is what the set's [`ImageSource::stacks`] gives.
    pub fn new(set: &'a ParticleSet, stacks: &'a [StackShape]) -> Self {
        Self {
            reader: set.reader(),
            stacks,
            half_floats: Vec::new(),
        }
    }

    /// Fills `pixels`, which has room for one image of the view's stack.
    pub fn read(&mut self, view: &View, pixels: &mut [f32]) -> Result<()> {
        let mut read = |bytes: &mut [u8]| {
            (self.reader.read(view.stack, view.image, bytes)).map_err(Error::from_boxed)
        };
        match self.stacks[view.stack as usize].encoding {
            Encoding::F32 => read(bytemuck::cast_slice_mut(pixels))?,
            Encoding::F16 => {
                self.half_floats.resize(pixels.len(), f16::ZERO);
                read(bytemuck::cast_slice_mut(&mut self.half_floats))?;
                self.half_floats.convert_to_f32_slice(pixels);
            }
        }
        Ok(())
    }
}
