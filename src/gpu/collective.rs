//! Sums, scans and votes across a warp or a block, which cannot hang.
//!
//! Every collective begins with a *meeting* of all the live lanes of a warp, whichever collective
//! each is in. There they split into groups that want the same thing, so the lanes of a group run the
//! same shuffles. If any lane wants the block, all of them pass the block's two barriers. So no lane
//! ever waits for one that is waiting for something else.

use super::Number;
use super::number::{Add, Greatest, Least, Operation};
use super::thread::Thread;
use super::warp::{ALL_LANES, Route, WARP};

/// What a lane has come to a meeting for.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Done,
    Vote,
    Reduce,
    Scan,
}

/// How a meeting ended, for one lane.
struct Meeting {
    /// The lanes that want exactly what this one does.
    group: u32,
    /// The lanes that want the whole block.
    for_block: u32,
    /// The lanes that are not done.
    busy: u32,
}

impl Thread<'_> {
    #[inline(always)]
    fn meet<T, O: Operation>(self, purpose: Purpose, is_for_block: bool) -> Meeting {
        let link = self.team().link;
        let wish = (purpose as u32) << 8 | O::NUMBER << 5 | (size_of::<T>() as u32) << 1;
        // SAFETY: every live lane comes to a meeting, by the module's argument, or else ends.
        let meeting = unsafe {
            // It also orders the writes of one collective's leader before those of the next.
            link.warp_barrier(ALL_LANES);
            Meeting {
                group: link.match_any(ALL_LANES, wish | u32::from(is_for_block)),
                for_block: link.ballot(ALL_LANES, is_for_block),
                busy: link.ballot(ALL_LANES, purpose != Purpose::Done),
            }
        };
        if !is_for_block && meeting.for_block != 0 {
            // SAFETY: every live thread of the block passes these two, by the module's argument.
            unsafe { (link.gather(), link.gather()) };
        }
        meeting
    }

    /// Keeps a thread that is done, but may not end yet, out of the others' way until all are done.
    #[cfg_attr(
        not(target_os = "cuda"),
        expect(dead_code, reason = "there a thread may always end")
    )]
    #[inline(always)]
    pub(super) fn wait_for_block(self) {
        while self.meet::<u32, Add>(Purpose::Done, false).busy != 0 {}
        let (team, mut is_any_busy) = (self.team(), true);
        while is_any_busy {
            // SAFETY: these are the barriers of the other warps' collective, if they are in one, and
            // the scratch is only read between them.
            unsafe {
                team.link.gather();
                is_any_busy = (0..self.warps().min(32))
                    .any(|warp| (*team.scratch).warps[warp].is_present != 0);
                team.link.gather();
            }
        }
    }

    /// The value of another lane.
    ///
    /// # Safety
    ///
    /// All lanes of `group` call this, with types of one size.
    #[inline(always)]
    pub(super) unsafe fn value_of<T: Number>(self, group: u32, value: T, lane: u32) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.exchange(Route::Lane, group, value, lane) }
    }

    /// The value of the lane to which `route` and the low five bits of `operand` lead.
    ///
    /// # Safety
    ///
    /// As for [`value_of`](Self::value_of), and with one route.
    #[inline(always)]
    pub(super) unsafe fn exchange<T: Number>(
        self,
        route: Route,
        group: u32,
        value: T,
        operand: u32,
    ) -> T {
        let (link, word) = (self.team().link, value.to_word());
        // SAFETY: the caller's promise.
        let half =
            |half: u64| u64::from(unsafe { link.shuffle(route, group, half as u32, operand) });
        let low = half(word);
        T::from_word(if size_of::<T>() > 4 {
            low | half(word >> 32) << 32
        } else {
            low
        })
    }

    /// Combines the values of those lanes of `group` that are also among `taken`, in order.
    ///
    /// # Safety
    ///
    /// As for [`value_of`](Self::value_of).
    #[inline(always)]
    unsafe fn lane_by_lane<T: Number, O: Operation>(self, group: u32, taken: u32, value: T) -> T {
        let (mut left, mut total) = (group, O::identity());
        while left != 0 {
            let lane = left.trailing_zeros();
            // SAFETY: the caller's promise.
            let other = unsafe { self.value_of(group, value, lane) };
            if taken >> lane & 1 != 0 {
                total = O::apply(total, other);
            }
            left &= left - 1;
        }
        total
    }

    /// # Safety
    ///
    /// All lanes of `group` call this, with types of one size.
    #[inline(always)]
    pub(super) unsafe fn reduce_group<T: Number, O: Operation>(
        self,
        group: u32,
        mut value: T,
    ) -> T {
        if group != ALL_LANES {
            // SAFETY: the caller's promise.
            return unsafe { self.lane_by_lane::<T, O>(group, group, value) };
        }
        for step in [16, 8, 4, 2, 1] {
            // SAFETY: the caller's promise.
            value = O::apply(value, unsafe {
                self.value_of(ALL_LANES, value, self.lane() ^ step)
            });
        }
        value
    }

    /// The sum over the earlier lanes.
    ///
    /// # Safety
    ///
    /// All lanes of `group` call this, with types of one size.
    #[inline(always)]
    unsafe fn scan_group<T: Number>(self, group: u32, mut value: T) -> T {
        let lane = self.lane();
        if group != ALL_LANES {
            // SAFETY: the caller's promise.
            return unsafe { self.lane_by_lane::<T, Add>(group, (1 << lane) - 1, value) };
        }
        let earlier = |value, step: u32| {
            // SAFETY: the caller's promise.
            let other = unsafe { self.value_of(ALL_LANES, value, lane.wrapping_sub(step) % WARP) };
            if lane >= step { other } else { T::default() }
        };
        for step in [1, 2, 4, 8, 16] {
            value = value.plus(earlier(value, step));
        }
        earlier(value, 1)
    }

    /// Combines the totals of the block's first `warps`, given this one's.
    #[inline(always)]
    fn across_warps<T: Number, O: Operation>(self, meeting: &Meeting, own: T, warps: usize) -> T {
        let (team, warp) = (self.team(), self.rank() / WARP as usize % 32);
        let (scratch, mut total) = (team.scratch, O::identity());
        let is_leader = self.lane() == meeting.for_block.trailing_zeros();
        // SAFETY: every live thread passes both barriers. One lane writes a warp's entries, before
        // the first and after the second, and all read between them.
        unsafe {
            if is_leader {
                (*scratch).warps[warp].total = own.to_word();
                (*scratch).warps[warp].is_present = 1;
            }
            team.link.gather();
            for other in 0..warps.min(32) {
                if (*scratch).warps[other].is_present != 0 {
                    total = O::apply(total, T::from_word((*scratch).warps[other].total));
                }
            }
            team.link.gather();
            if is_leader {
                (*scratch).warps[warp].is_present = 0;
            }
        }
        total
    }

    #[inline(always)]
    fn warp_reduce<T: Number, O: Operation>(self, value: T) -> T {
        let Meeting { group, .. } = self.meet::<T, O>(Purpose::Reduce, false);
        // SAFETY: the group came for this.
        unsafe { self.reduce_group::<T, O>(group, value) }
    }

    #[inline(always)]
    fn block_reduce<T: Number, O: Operation>(self, value: T) -> T {
        let meeting = self.meet::<T, O>(Purpose::Reduce, true);
        // SAFETY: the group came for this.
        let own = unsafe { self.reduce_group::<T, O>(meeting.group, value) };
        self.across_warps::<T, O>(&meeting, own, self.warps())
    }
}

/// Collectives. Every thread gets the result.
///
/// A thread that has no element, or has returned, counts as the identity. If the others are not all
/// in the same call, the numbers are unspecified, but nothing hangs or faults.
impl Thread<'_> {
    /// The sum over the warp.
    #[inline(always)]
    pub fn warp_sum<T: Number>(self, value: T) -> T {
        self.warp_reduce::<T, Add>(value)
    }

    /// The least value in the warp.
    #[inline(always)]
    pub fn warp_min<T: Number>(self, value: T) -> T {
        self.warp_reduce::<T, Least>(value)
    }

    /// The greatest value in the warp.
    #[inline(always)]
    pub fn warp_max<T: Number>(self, value: T) -> T {
        self.warp_reduce::<T, Greatest>(value)
    }

    /// The sum over the earlier lanes of the warp: an exclusive scan.
    #[inline(always)]
    pub fn warp_scan<T: Number>(self, value: T) -> T {
        let Meeting { group, .. } = self.meet::<T, Add>(Purpose::Scan, false);
        // SAFETY: the group came for this.
        unsafe { self.scan_group(group, value) }
    }

    /// A bit for each lane that votes true.
    #[inline(always)]
    pub fn warp_ballot(self, vote: bool) -> u32 {
        let Meeting { group, .. } = self.meet::<u32, Add>(Purpose::Vote, false);
        // SAFETY: the group came for this.
        unsafe { self.team().link.ballot(group, vote) }
    }

    /// Whether any lane votes true.
    #[inline(always)]
    pub fn warp_any(self, vote: bool) -> bool {
        self.warp_ballot(vote) != 0
    }

    /// Whether no lane votes false.
    #[inline(always)]
    pub fn warp_all(self, vote: bool) -> bool {
        !self.warp_any(!vote)
    }

    /// The sum over the block.
    #[inline(always)]
    pub fn block_sum<T: Number>(self, value: T) -> T {
        self.block_reduce::<T, Add>(value)
    }

    /// The least value in the block.
    #[inline(always)]
    pub fn block_min<T: Number>(self, value: T) -> T {
        self.block_reduce::<T, Least>(value)
    }

    /// The greatest value in the block.
    #[inline(always)]
    pub fn block_max<T: Number>(self, value: T) -> T {
        self.block_reduce::<T, Greatest>(value)
    }

    /// The sum over the threads of the block that have a lower [rank](Self::rank): an exclusive scan.
    #[inline(always)]
    pub fn block_scan<T: Number>(self, value: T) -> T {
        let meeting = self.meet::<T, Add>(Purpose::Scan, true);
        let last = WARP - 1 - meeting.group.leading_zeros();
        // SAFETY: the group came for this.
        let (before, own) = unsafe {
            let before = self.scan_group(meeting.group, value);
            (
                before,
                self.value_of(meeting.group, before.plus(value), last),
            )
        };
        let earlier_warps = self.rank() / WARP as usize;
        self.across_warps::<T, Add>(&meeting, own, earlier_warps)
            .plus(before)
    }

    /// How many threads of the block vote true.
    #[inline(always)]
    pub fn block_count(self, vote: bool) -> u32 {
        self.block_sum(u32::from(vote))
    }

    /// Whether any thread of the block votes true.
    #[inline(always)]
    pub fn block_any(self, vote: bool) -> bool {
        self.block_count(vote) != 0
    }

    /// Whether no thread of the block votes false.
    #[inline(always)]
    pub fn block_all(self, vote: bool) -> bool {
        !self.block_any(!vote)
    }
}
