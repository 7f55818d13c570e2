//! What a stream keeps for its Rust kernels to write to: reports of panics, and the totals of reductions.

/// The launches of one stream that can panic between two waits and each be told apart.
pub(crate) const REPORTS: usize = 15;

#[repr(C)]
pub(crate) struct Reports {
    /// 1 once a report is whole.
    pub has_news: u32,
    /// 1 if a launch found no room.
    pub has_overflowed: u32,
    /// The address of the stream's [`Totals`].
    pub totals: usize,
    pub entries: [Report; REPORTS],
}

#[repr(C)]
pub(crate) struct Report {
    /// The [identity](crate::gpu::launch::Header::identity) of the launch, or 0 if the entry is free.
    pub identity: u64,
    /// It is written last, and is 0 until then.
    pub line: u32,
    pub file_len: u32,
    /// The end of the file's path.
    pub file: [u8; 240],
}

/// The most reductions that a kernel can have.
pub(crate) const MAX_REDUCTIONS: usize = 16;
/// The most blocks of a kernel with reductions. Each takes several tiles if there are more.
pub(crate) const MAX_BLOCKS: usize = 2048;

/// Where the blocks of a launch on a GPU leave their shares of its reductions.
#[repr(C)]
pub(crate) struct Totals {
    /// How many have done so. The last one sets it back to 0.
    pub finished: u32,
    pub shares: [[u64; MAX_BLOCKS]; MAX_REDUCTIONS],
}
