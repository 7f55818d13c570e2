//! A thread's place in its launch.

use std::marker::PhantomData;

use super::hardware::Link;
use super::warp::{Scratch, WARP};

/// One thread of a kernel: its place, and the way to its warp and its block.
///
/// Over a buffer, a block takes consecutive elements, and a warp 32 of them. Over an image or a
/// volume, a block takes a tile that is 32 wide, and a warp one row of that.
#[derive(Clone, Copy)]
pub struct Thread<'a> {
    pub(super) position: [usize; 3],
    /// Counts the rows of all layers.
    pub(super) row: usize,
    pub(super) index: usize,
    pub(super) extent: [usize; 3],
    pub(super) in_block: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) block_size: [u32; 3],
    /// All `#[each]` arguments are plain buffers. It is true only where that is a constant.
    pub(super) is_linear: bool,
    /// `None` in a kernel that was seen to ask for nothing but its place.
    pub(super) team: Option<Team<'a>>,
}

/// The way to the other threads of a block.
#[derive(Clone, Copy)]
pub(super) struct Team<'a> {
    pub link: Link,
    pub scratch: *mut Scratch,
    pub block: PhantomData<&'a ()>,
}

impl<'a> Thread<'a> {
    /// The thread at `in_block` in `block`.
    #[inline(always)]
    pub(super) fn new(
        extent: [usize; 3],
        block_size: [u32; 3],
        block: [u32; 3],
        in_block: [u32; 3],
    ) -> Self {
        let along = |axis: usize| {
            block[axis] as usize * block_size[axis] as usize + in_block[axis] as usize
        };
        Self::at(
            [along(0), along(1), along(2)],
            extent,
            block_size,
            block,
            in_block,
        )
    }

    /// The same, for a caller that knows its position.
    #[inline(always)]
    pub(super) fn at(
        position: [usize; 3],
        extent: [usize; 3],
        block_size: [u32; 3],
        block: [u32; 3],
        in_block: [u32; 3],
    ) -> Self {
        let row = position[2] * extent[1] + position[1];
        Self {
            position,
            row,
            index: row * extent[0] + position[0],
            extent,
            in_block,
            block,
            block_size,
            is_linear: false,
            team: None,
        }
    }

    /// Whether it has an element. The last blocks of a launch have threads that do not.
    #[inline(always)]
    pub(super) fn is_present(self) -> bool {
        (self.x() < self.width()) & (self.y() < self.height()) & (self.z() < self.depth())
    }

    #[inline(always)]
    pub(super) fn team(self) -> Team<'a> {
        self.team
            .expect("a kernel reached its `Thread` by way of a macro: name it in the body")
    }

    /// The number of its element, with `x` running fastest.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.index
    }

    /// The number of threads in the launch.
    #[inline(always)]
    pub fn count(self) -> usize {
        self.width() * self.height() * self.depth()
    }

    /// Its column in an image or a volume. Over a buffer this is the index.
    #[inline(always)]
    pub fn x(self) -> usize {
        self.position[0]
    }

    /// Its row.
    #[inline(always)]
    pub fn y(self) -> usize {
        self.position[1]
    }

    /// Its layer.
    #[inline(always)]
    pub fn z(self) -> usize {
        self.position[2]
    }

    /// The size of the launch along `x`.
    #[inline(always)]
    pub fn width(self) -> usize {
        self.extent[0]
    }

    /// The size of the launch along `y`.
    #[inline(always)]
    pub fn height(self) -> usize {
        self.extent[1]
    }

    /// The size of the launch along `z`.
    #[inline(always)]
    pub fn depth(self) -> usize {
        self.extent[2]
    }

    /// Its number within its block.
    #[inline(always)]
    pub fn rank(self) -> usize {
        let ([x, y, z], [width, height, _]) = (self.in_block, self.block_size);
        ((z * height + y) * width + x) as usize
    }

    /// Its number within its warp, from 0 to 31.
    #[inline(always)]
    pub fn lane(self) -> u32 {
        self.rank() as u32 % WARP
    }

    /// CUDA's `threadIdx`.
    #[inline(always)]
    pub fn thread_idx(self) -> [u32; 3] {
        self.in_block
    }

    /// CUDA's `blockIdx`.
    #[inline(always)]
    pub fn block_idx(self) -> [u32; 3] {
        self.block
    }

    /// CUDA's `blockDim`.
    #[inline(always)]
    pub fn block_dim(self) -> [u32; 3] {
        self.block_size
    }

    /// CUDA's `gridDim`.
    #[inline(always)]
    pub fn grid_dim(self) -> [u32; 3] {
        let along =
            |axis: usize| self.extent[axis].div_ceil(self.block_size[axis].max(1) as usize) as u32;
        [along(0), along(1), along(2)]
    }

    /// The number of warps in its block.
    #[inline(always)]
    pub(super) fn warps(self) -> usize {
        let [width, height, depth] = self.block_size;
        (width * height * depth).div_ceil(WARP) as usize
    }
}
