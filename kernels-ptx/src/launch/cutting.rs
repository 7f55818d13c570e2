//! Cutting windows out of a frame: what the kernel takes, and its launcher.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use cumirror::{Image, LaunchShape, Mirror, Mirrored, Result, Stream};

use super::Kernels;
use crate::{Images, THREADS};

/// A large image, and the windows to cut out of it.
#[derive(Mirror, Default)]
pub struct Frame {
    /// Its rows. Each word holds one float32 pixel, or two half floats.
    pub words: Image<u32>,
    /// One for each window.
    pub corners: Vec<Corner>,
}

/// A window's first pixel, which may lie outside its frame.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Corner {
    /// The column.
    pub x: i32,
    /// The row.
    pub y: i32,
}

/// What the windows of one frame share.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Cut {
    /// In pixels.
    pub frame_width: i32,
    /// Not 0 if they are half floats.
    pub half_floats: u32,
    /// The width of a window.
    pub side: i32,
    /// Not 0 to take off the background, and fade to 0 at the inscribed circle.
    pub masked: u32,
    /// Multiplies the pixels.
    pub gain: f32,
}

impl Kernels {
    /// Cuts the frame's windows from number `first` on, into the places `range` of a batch.
    ///
    /// # Safety
    /// `frame` has that many corners and at least one row, whose words hold the cut's
    /// `frame_width` pixels, at least one. `images` has pixels and flags up to the end of the
    /// range, and its side is at least the cut's.
    pub unsafe fn cut_windows(
        &self,
        stream: &Stream,
        frame: &Mirrored<Frame>,
        cut: Cut,
        first: usize,
        images: &mut Mirrored<Images>,
        range: Range<usize>,
    ) -> Result<()> {
        let shape = LaunchShape::new(range.len() as u32, THREADS);
        let arguments = (frame, cut, first as u32, images, range.start as u32);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for. The kernel
        // clamps every place that it reads to the frame.
        unsafe { self.cut_window.launch(shape, stream, arguments) }
    }
}
