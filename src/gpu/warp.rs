//! A warp's lanes, and the place where the warps of a block exchange their totals.

/// The threads of a warp.
pub(super) const WARP: u32 = 32;

pub(super) const ALL_LANES: u32 = u32::MAX;

/// What the warps of a block exchange, in its shared memory. Only the entries of its own warps exist.
#[repr(C, align(16))]
pub(crate) struct Scratch {
    /// Whether the block was the last to finish a launch with reductions.
    pub(super) is_last: u32,
    pub(super) warps: [WarpTotal; 32],
}

#[repr(C, align(16))]
pub(super) struct WarpTotal {
    pub(super) total: u64,
    /// Whether the warp has left a total. It is zero between collectives.
    pub(super) is_present: u32,
}

impl Scratch {
    /// Its size for a block of this many threads, or for any block if that is 0.
    pub(super) const fn bytes(threads: u32) -> usize {
        let warps = if threads == 0 { 32 } else { threads / WARP };
        std::mem::offset_of!(Self, warps) + warps as usize * size_of::<WarpTotal>()
    }
}

/// How a shuffle finds the lane that it reads. A lane that would be outside the warp reads itself.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Lane,
    Xor,
    Up,
    Down,
}
