//! The shape of a launch, from its `#[each]` arguments or from what the caller states.

use bytemuck::Zeroable;

use super::given::Given;
use crate::gpu::launch::Header;
use crate::reports::MAX_BLOCKS;
use crate::{Error, LaunchShape, Result};

/// What gives a launch its size.
pub enum Size {
    /// Its `#[each]` arguments.
    Elements,
    /// A number of threads.
    Threads(usize),
    /// A grid and a block.
    Shape(LaunchShape),
}

pub(super) struct Geometry {
    pub shape: LaunchShape,
    /// Without what the stream adds.
    pub header: Header,
    pub reduces: bool,
}

impl Geometry {
    /// `block` is the kernel's own, or 0, and `shared_bytes` what it always needs.
    pub fn new(
        size: Size,
        given: &[Given<'_>],
        block: u32,
        reduces: bool,
        streams: bool,
        shared_bytes: usize,
    ) -> Result<Self> {
        let (extent, is_linear, mut shape) = match size {
            Size::Threads(threads) => ([threads, 1, 1], true, cover([threads, 1, 1], block)?),
            Size::Elements => {
                let (extent, is_linear) = common_extent(given)?;
                (extent, is_linear, cover(extent, block)?)
            }
            Size::Shape(shape) => {
                shape.check()?;
                let threads: u32 = shape.block.iter().product();
                if block != 0 && threads != block {
                    let message = format!("its blocks have {block} threads, not {:?}", shape.block);
                    return Err(Error::invalid_argument(message));
                }
                let along = |axis: usize| shape.grid[axis] as usize * shape.block[axis] as usize;
                let extent = [0, 1, 2].map(along);
                (extent[0].checked_mul(extent[1] * extent[2])).ok_or_else(|| too_many(extent))?;
                (extent, false, shape)
            }
        };
        let mut header = Header {
            extent,
            tiles: shape.grid,
            is_linear: is_linear.into(),
            spare_shared_bytes: shape.shared_bytes,
            ..Header::zeroed()
        };
        if reduces {
            // Even a launch without threads has its results to write.
            let tiles = shape
                .grid
                .iter()
                .map(|&along| along as usize)
                .product::<usize>()
                .max(1);
            let rounds = tiles.div_ceil(MAX_BLOCKS);
            (header.rounds, shape.grid) = (rounds as u32, [tiles.div_ceil(rounds) as u32, 1, 1]);
        }
        if streams && is_linear {
            header.rounds = (shape.grid[0] / PLENTY_OF_BLOCKS).clamp(1, 4);
            shape.grid[0] = shape.grid[0].div_ceil(header.rounds);
        }
        let shared_bytes = shared_bytes.saturating_add(shape.shared_bytes as usize);
        if shared_bytes > MOST_SHARED_BYTES {
            let message = format!("no GPU gives a block {shared_bytes} bytes of shared memory");
            return Err(Error::invalid_argument(message));
        }
        shape.shared_bytes = shared_bytes as u32;
        shape.check().map_err(|_| too_many(extent))?;
        Ok(Self {
            shape,
            header,
            reduces,
        })
    }
}

/// Several times what the largest GPUs hold at once.
const PLENTY_OF_BLOCKS: u32 = 4096;

/// It lets the host back end refuse what a GPU would.
const MOST_SHARED_BYTES: usize = 227 << 10;

/// Blocks of `block` threads for these elements: runs of one row, or tiles that are a warp wide.
fn cover(extent: [usize; 3], block: u32) -> Result<LaunchShape> {
    let block = if extent[1..] == [1, 1] {
        [block, 1, 1]
    } else {
        [32, block / 32, 1]
    };
    let tiles = [0, 1, 2].map(|axis| extent[axis].div_ceil(block[axis] as usize));
    let all = tiles
        .iter()
        .fold(1usize, |all, &along| all.saturating_mul(along));
    if all.max(tiles.into_iter().max().unwrap_or(0)) > i32::MAX as usize {
        return Err(too_many(extent));
    }
    Ok(LaunchShape::new(tiles.map(|along| along as u32), block))
}

fn too_many([width, height, depth]: [usize; 3]) -> Error {
    Error::invalid_argument(format!(
        "{width} x {height} x {depth} threads are too many: a launch has fewer than 2^31 blocks, \
         and fewer than 2^16 of them down and in depth"
    ))
}

/// The size that all `#[each]` arguments share, and whether all are plain buffers. A buffer goes
/// with an image or a volume of as many elements.
fn common_extent(given: &[Given<'_>]) -> Result<([usize; 3], bool)> {
    let sized = || {
        given
            .iter()
            .filter_map(|argument| Some((argument, argument.extent?)))
    };
    let mut pitched = sized().filter(|(argument, _)| argument.is_pitched());
    let (leader, extent) =
        (pitched.next().or(sized().next())).expect("a kernel has an `#[each]` parameter");
    for (argument, own) in sized() {
        let is_as_long = !argument.is_pitched() && own[0] == extent.iter().product();
        if own != extent && !is_as_long {
            let show = |argument: &Given, [width, height, depth]: [usize; 3]| match (
                argument.is_pitched(),
                depth,
            ) {
                (false, _) => format!("`{}` has {width} elements", argument.name),
                (true, 1) => format!("`{}` has {width} x {height} elements", argument.name),
                (true, _) => format!(
                    "`{}` has {width} x {height} x {depth} elements",
                    argument.name
                ),
            };
            let message = format!("{}, but {}", show(leader, extent), show(argument, own));
            return Err(Error::invalid_argument(message));
        }
    }
    Ok((extent, sized().all(|(argument, _)| argument.is_linear())))
}
