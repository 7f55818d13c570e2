//! The grid and blocks of a launch.

use crate::{Error, Result};

/// A size in one, two or three dimensions: a `u32`, or a tuple or array of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimensions([u32; 3]);

macro_rules! dimensions {
    ($($type:ty: $pattern:pat => $sizes:expr;)*) => {$(
        impl From<$type> for Dimensions {
            fn from($pattern: $type) -> Self {
                Self($sizes)
            }
        }
    )*};
}

dimensions! {
    u32: x => [x, 1, 1];
    (u32, u32): (x, y) => [x, y, 1];
    (u32, u32, u32): (x, y, z) => [x, y, z];
    [u32; 2]: [x, y] => [x, y, 1];
    [u32; 3]: sizes => sizes;
}

/// How many threads a launch has, and their dynamic shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct LaunchShape {
    /// The number of blocks. If one of these is 0, nothing runs.
    pub grid: [u32; 3],
    /// The number of threads in each block.
    pub block: [u32; 3],
    /// The dynamic shared memory of each block.
    pub shared_bytes: u32,
}

impl LaunchShape {
    /// A grid of blocks, without dynamic shared memory.
    pub fn new(grid: impl Into<Dimensions>, block: impl Into<Dimensions>) -> Self {
        Self {
            grid: grid.into().0,
            block: block.into().0,
            shared_bytes: 0,
        }
    }

    /// As many one-dimensional blocks of `block` threads as give each of `items` a thread.
    pub fn cover(items: usize, block: u32) -> Self {
        // A count that is too large stays too large, for the launch to refuse.
        Self::new(
            u32::try_from(items.div_ceil(block.max(1) as usize)).unwrap_or(u32::MAX),
            block,
        )
    }

    /// Gives each block dynamic shared memory. Above 48 KiB, the launch opts the kernel in.
    pub fn shared_bytes(self, shared_bytes: u32) -> Self {
        Self {
            shared_bytes,
            ..self
        }
    }

    /// Refuses, on both back ends, what no GPU can run.
    pub(crate) fn check(&self) -> Result<()> {
        let Self { grid, block, .. } = *self;
        if !(1..=1024).contains(&block.iter().map(|&n| u128::from(n)).product::<u128>())
            || block[2] > 64
        {
            return Err(Error::invalid_argument(format!(
                "a block has 1 to 1024 threads and at most 64 in z, not {block:?}"
            )));
        }
        if grid[0] > i32::MAX as u32 || grid[1].max(grid[2]) > 65_535 {
            return Err(Error::invalid_argument(format!(
                "a grid has fewer than 2^31 blocks in x and 2^16 in y and z, not {grid:?}"
            )));
        }
        Ok(())
    }
}
