//! One sweep of a batch over the grid, for any method of insertion.
//!
//! A warp owns the points of one brick. It sums what reaches them in a tile, for a whole batch, and
//! adds the tile to the sums once. Nothing is atomic and the order follows from the batch alone, so
//! every run gives the same bits. The sum has two levels, so float32 stays accurate over millions of
//! images.
//!
//! Each kernel that sweeps needs its `bricks` to be some of the
//! [`scatter_bricks`](crate::scatter_bricks) for its number of warps, in their order and with all the
//! shares of each. It needs a warp for each, as [`per_brick`](crate::per_brick) gives.

use cumirror::gpu::{Thread, element, prefetch, read_unchecked, unroll, write_streaming};
use glam::IVec3;

use super::tile::{self, POINTS, Tile, TileCells};
use crate::maths::bounds::Bounds;
use crate::types::{BRICK_SIDE, Brick, Sum, SumsLayoutRef, View};
use crate::warp::Warp;

/// A block sorts out this many views at a time, with a bit for each. Its warps then wait for each
/// other before the next round, so a usual batch has only one.
const VIEWS_PER_ROUND: u32 = 4096;

/// What one warp keeps in shared memory. `Extra` is its method's.
#[repr(C)]
pub(super) struct WarpMemory<Extra> {
    tile: TileCells,
    /// A bit for each view of the round that reaches the warp's brick.
    marks: [u64; VIEWS_PER_ROUND as usize / 64],
    extra: Extra,
}

/// A warp's work on its tile. The whole warp makes each call.
pub(super) trait Method {
    /// The box through which a view must pass to reach the brick at `origin`.
    fn catchment(origin: IVec3) -> Bounds;

    fn reaches(&self, view: &View, catchment: Bounds) -> bool;

    /// Adds a view from each of the first `count` lanes.
    ///
    /// # Safety
    /// Those lanes' `view` is the number of one of the batch's.
    unsafe fn take(&mut self, count: u32, view: u32);

    /// Adds whatever has been held back.
    fn finish(&mut self) {}
}

/// One warp's part in a sweep, in a block of `WARPS`.
pub(super) struct Sweep<'a, Extra, const WARPS: usize> {
    pub warp: Warp<'a>,
    number: usize,
    memory: *mut [WarpMemory<Extra>; WARPS],
    bricks: &'a [Brick],
    brick: Brick,
}

impl<'a, Extra, const WARPS: usize> Sweep<'a, Extra, WARPS> {
    /// # Safety
    /// The whole block calls this and then [`run`](Self::run). It is one row of `WARPS` warps, and
    /// `memory` is its shared memory.
    #[inline]
    pub unsafe fn new(
        thread: Thread<'a>,
        bricks: &'a [Brick],
        memory: *mut [WarpMemory<Extra>; WARPS],
    ) -> Self {
        // SAFETY: the caller's promise. No lane of a sweep leaves its warp's path.
        let warp = unsafe { Warp::new(thread) };
        let number = warp.number() as usize;
        Self {
            warp,
            number,
            memory,
            bricks,
            brick: brick_of::<WARPS>(thread, bricks, number),
        }
    }

    /// The lowest corner of this warp's brick.
    #[inline]
    pub fn origin(&self) -> IVec3 {
        self.brick.origin.into()
    }

    /// This warp's tile.
    #[inline]
    pub fn tile(&self) -> Tile<'a> {
        // SAFETY: the warp is one of the block's, and no other reads its tile before the last barrier.
        unsafe {
            Tile::new(
                self.warp,
                &raw mut (*element(self.memory, self.number)).tile,
            )
        }
    }

    /// The shared memory of this warp's method.
    #[inline]
    pub fn extra(&self) -> *mut Extra {
        // SAFETY: the warp is one of the block's.
        unsafe { &raw mut (*element(self.memory, self.number)).extra }
    }

    /// Adds the views that name `target` to the sums. The block meets before `method` gets the first.
    ///
    /// # Safety
    /// The bricks are as the module says, `cells` are laid out as `layout` says, and `method` is for
    /// this warp's tile and these views.
    #[inline]
    pub unsafe fn run<M: Method>(
        &self,
        mut method: M,
        (layout, cells): (SumsLayoutRef<'_>, *mut [Sum]),
        views: &[View],
        target: u32,
    ) {
        let (warp, brick, len) = (self.warp, self.brick, views.len() as u32);
        let mut is_used = brick.shares > 1;
        if is_used {
            self.tile().clear();
        }
        // SAFETY: every thread passes the same barriers, which part the writing of the marks from their
        // reading. Only views of the batch are marked, and the caller vouches for the sums.
        unsafe {
            self.prefetch_sums(layout, cells);
            let mut first = 0;
            while first < len {
                let words = (len - first).min(VIEWS_PER_ROUND).div_ceil(64);
                if first > 0 {
                    warp.thread.barrier();
                }
                self.mark_views(&method, views, (first, words), target);
                warp.thread.barrier();
                let mut taken = 0;
                while taken < words {
                    // Each lane brings the marks of 64 consecutive views.
                    let word = taken + warp.lane;
                    let is_mine = (word < words) & (word & (brick.shares - 1) == brick.share);
                    let marks = &raw mut (*element(self.memory, self.number)).marks;
                    let own = if is_mine {
                        *element(marks, word as usize)
                    } else {
                        0
                    };
                    let marked = warp.scan(own.count_ones());
                    if marked.total > 0 && !is_used {
                        self.tile().clear();
                        is_used = true;
                    }
                    let mut listed = 0;
                    while listed < marked.total {
                        let (nth, count) = (listed + warp.lane, (marked.total - listed).min(32));
                        let owner = marked.owner(nth);
                        let bits = warp.value_in(owner, own);
                        let within = nth_bit(bits, nth - warp.value_in(owner, marked.start));
                        method.take(count, first + 64 * (taken + owner) + within);
                        listed += 32;
                    }
                    taken += 32;
                }
                first += VIEWS_PER_ROUND;
            }
            method.finish();
            if brick_of::<WARPS>(warp.thread, self.bricks, 0).shares > 1 {
                warp.thread.barrier();
            }
            if brick.share == 0 && is_used {
                self.merge_shares();
                self.add_to_sums(layout, cells);
            }
        }
    }

    /// For each of the block's bricks, marks the views that reach it, in `words` of 64 from view
    /// `first`. Each view is read once.
    ///
    /// # Safety
    /// The whole block calls this, while no warp reads the marks. `first` is one of the views.
    #[inline]
    unsafe fn mark_views<M: Method>(
        &self,
        method: &M,
        views: &[View],
        (first, words): (u32, u32),
        target: u32,
    ) {
        /// The loads of this many views overlap.
        const AT_ONCE: usize = 4;
        let (warp, last) = (self.warp, views.len() as u32 - 1);
        let catchments: [_; WARPS] = std::array::from_fn(|number| {
            M::catchment(
                brick_of::<WARPS>(warp.thread, self.bricks, number)
                    .origin
                    .into(),
            )
        });
        let mut next = (self.number * AT_ONCE) as u32;
        while next < 2 * words {
            let index = |nth: usize| first + 32 * (next + nth as u32) + warp.lane;
            // SAFETY: the index is that of a view.
            let read = |nth| unsafe { read_unchecked(views, index(nth).min(last) as usize) };
            let own: [View; AT_ONCE] = std::array::from_fn(read);
            unroll::<AT_ONCE>(|nth| {
                let is_wanted = (index(nth) <= last) & (own[nth].target == target);
                unroll::<WARPS>(|number| {
                    let found =
                        warp.ballot(is_wanted & method.reaches(&own[nth], catchments[number]));
                    if warp.lane == 0 {
                        // SAFETY: a round has a whole number of these runs of half words, and each
                        // is written by one warp.
                        unsafe {
                            let marks = &raw mut (*element(self.memory, number)).marks;
                            let halves = marks.cast::<[u32; VIEWS_PER_ROUND as usize / 32]>();
                            *element(halves, next as usize + nth) = found;
                        }
                    }
                });
            });
            next += (WARPS * AT_ONCE) as u32;
        }
    }

    /// Adds the tiles of the brick's other shares to this one, in order.
    ///
    /// # Safety
    /// This is the first share, and the others are done.
    #[inline]
    unsafe fn merge_shares(&self) {
        if self.brick.shares == 1 {
            return;
        }
        for at in (self.warp.lane..POINTS).step_by(32) {
            // SAFETY: a brick's shares follow each other in one block, and each lane has its own points.
            unsafe {
                let cell = |share: u32| {
                    let memory = element(self.memory, self.number + share as usize);
                    element(&raw mut (*memory).tile, at as usize)
                };
                let mut sum = *cell(0);
                unroll::<WARPS>(|share| {
                    if (1..self.brick.shares).contains(&(share as u32)) {
                        sum.add_scaled(1.0, *cell(share as u32));
                    }
                });
                *cell(0) = sum;
            }
        }
        self.warp.barrier();
    }

    /// Starts to fetch both ends of each of the brick's rows of sums, which
    /// [`add_to_sums`](Self::add_to_sums) would otherwise wait for.
    ///
    /// # Safety
    /// `cells` are laid out as `layout` says.
    #[inline]
    unsafe fn prefetch_sums(&self, layout: SumsLayoutRef<'_>, cells: *mut [Sum]) {
        unroll::<4>(|round| {
            let row = (self.warp.lane + 32 * (round as u32 / 2)) as i32;
            let x = (round as i32 % 2) * (BRICK_SIDE - 1);
            let point = self.origin() + IVec3::new(x, row % BRICK_SIDE, row / BRICK_SIDE);
            if layout.shell.holds(point) {
                // SAFETY: the sums hold the point.
                unsafe { prefetch(element(cells, layout.index_unchecked(point))) }
            }
        });
    }

    /// # Safety
    /// `cells` are laid out as `layout` says, and no other warp has this brick's first share.
    #[inline]
    unsafe fn add_to_sums(&self, layout: SumsLayoutRef<'_>, cells: *mut [Sum]) {
        const SIDE: usize = BRICK_SIDE as usize;
        // A warp covers four rows.
        let (x, mut y) = (
            self.warp.lane as i32 % BRICK_SIDE,
            self.warp.lane as i32 / BRICK_SIDE,
        );
        while y < BRICK_SIDE {
            let at = |z: usize| IVec3::new(x, y, z as i32);
            // SAFETY: each lane has its own points, of which it uses only those that the sums hold.
            unsafe {
                // All the loads of a column come before its stores, so that they overlap.
                let (mut targets, mut totals) = ([None; SIDE], [Sum::default(); SIDE]);
                unroll::<SIDE>(|z| {
                    let point = self.origin() + at(z);
                    if layout.shell.holds(point) {
                        targets[z] = Some(element(cells, layout.index_unchecked(point)));
                    }
                });
                unroll::<SIDE>(|z| {
                    if let Some(target) = targets[z] {
                        totals[z] = *target;
                    }
                });
                unroll::<SIDE>(|z| {
                    let part = *self.tile().cell(tile::index(at(z)));
                    if let Some(target) = targets[z].filter(|_| part.weight != 0.0) {
                        // This leaves more of the second-level cache to the images.
                        write_streaming(target, totals[z] + part.into());
                    }
                });
            }
            y += 32 / BRICK_SIDE;
        }
    }
}

/// The brick of one of this block's warps. Past the end of the list, it is one that gets no view.
#[inline]
fn brick_of<const WARPS: usize>(thread: Thread<'_>, bricks: &[Brick], warp: usize) -> Brick {
    let none = Brick {
        origin: [0; 3],
        share: 1,
        shares: 1,
    };
    let place = thread.block_idx()[0] as usize * WARPS + warp;
    bricks.get(place).copied().unwrap_or(none)
}

/// Where the `nth` of the set bits is.
#[inline]
fn nth_bit(bits: u64, mut nth: u32) -> u32 {
    let (low, high) = (bits as u32, (bits >> 32) as u32);
    let is_high = nth >= low.count_ones();
    let word = if is_high { high } else { low };
    if is_high {
        nth -= low.count_ones();
    }
    let mut at = 0;
    unroll::<5>(|round| {
        let step = 16 >> round;
        if (word << (32 - step - at)).count_ones() <= nth {
            at += step;
        }
    });
    32 * u32::from(is_high) + at
}
