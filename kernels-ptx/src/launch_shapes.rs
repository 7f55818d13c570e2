//! The grids and blocks of the kernels that take a shape.

use cumirror::{DeviceInfo, LaunchShape};

use crate::THREADS;
use crate::reconstruction::scatter::{BYTES_PER_WARP, LARGE_BLOCK, SMALL_BLOCK};

/// A row of blocks for each of `images`, with a thread for each of `items`.
pub fn per_image(items: usize, images: usize) -> LaunchShape {
    LaunchShape::new(
        (items.div_ceil(THREADS as usize) as u32, images as u32),
        THREADS,
    )
}

/// A thread for each point of a box, in blocks of [`THREADS`] with these edges.
pub fn per_point(edges: [usize; 3], block: [u32; 3]) -> LaunchShape {
    let grid: [u32; 3] = std::array::from_fn(|axis| (edges[axis] as u32).div_ceil(block[axis]));
    LaunchShape::new(grid, block)
}

/// A warp for each of `bricks`, in blocks of `warps`.
pub fn per_brick(bricks: usize, warps: usize) -> LaunchShape {
    LaunchShape::new(bricks.div_ceil(warps) as u32, 32 * warps as u32)
}

/// The warps of a block with which [`scatter`](crate::reconstruction::scatter::scatter) is fastest on a card.
///
/// Where four large blocks fit a multiprocessor, registers limit its warps. Elsewhere shared memory does,
/// and small blocks leave less of it unused: 6 warps fit in place of 4 on Turing, and 10 in place of 8
/// on later GeForce cards.
pub fn scatter_warps(card: &DeviceInfo) -> usize {
    match card.shared_bytes_per_multiprocessor as usize / (LARGE_BLOCK * BYTES_PER_WARP) {
        4.. => LARGE_BLOCK,
        _ => SMALL_BLOCK,
    }
}
