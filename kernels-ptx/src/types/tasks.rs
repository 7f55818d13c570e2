//! Which part of the work a launch, a block or a warp takes.

use bytemuck::{Pod, Zeroable};
use cumirror::Mirror;

/// The threads of a block, unless a kernel says otherwise.
pub const THREADS: u32 = 256;
/// The edge of a brick in insertion.
pub const BRICK_SIDE: i32 = 8;

/// A box of the Fourier grid, and the share of a batch's views that one task inserts into it.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Brick {
    /// The corner with the lowest coordinates.
    pub origin: [i32; 3],
    /// Which of the shares this is.
    pub share: u32,
    /// How many equal shares the views are cut into.
    pub shares: u32,
}

/// Where the final transform stands. It takes [`SLAB`](crate::reconstruction::divide::SLAB) columns of the spectrum through
/// y and z at a time, keeps a band of the map's sections, and takes as many of those through x.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Slab {
    /// The edge of the map.
    pub side: usize,
    /// The length of the transform; even, and at least `side`.
    pub cube_side: usize,
    /// The columns that are not all zeros; at most `cube_side / 2 + 1`.
    pub columns: usize,
    /// The band's first section.
    pub first_section: usize,
    /// The sections in the band.
    pub sections: usize,
    /// The slab's first column or, along x, its first section within the band.
    pub first: usize,
}

/// Which images are unpacked, and where they go.
#[derive(Clone, Copy, Debug, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Unpacking {
    /// Not 0 if their pixels are half floats.
    pub half_floats: u32,
    /// Their width.
    pub side: u32,
    /// The width of a place in the batch; at least `side`.
    pub padded_side: u32,
    /// The place of the first.
    pub first: u32,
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

/// Device memory that need not be a mirror's, such as a tensor's.
#[derive(Clone, Copy, Debug, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Address {
    /// Where it starts.
    pub start: u64,
    /// Its size.
    pub bytes: usize,
}

impl Address {
    /// It, as a buffer.
    #[inline]
    pub(crate) fn elements<T>(self) -> *mut [T] {
        let start = std::ptr::with_exposed_provenance_mut(self.start as usize);
        std::ptr::slice_from_raw_parts_mut(start, self.bytes / size_of::<T>())
    }
}
