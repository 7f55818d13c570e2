//! Sharing work among the lanes of a warp.

use cumirror::gpu::{Number, Thread, unroll};

/// One lane's way to the others.
#[derive(Clone, Copy)]
pub struct Warp<'a> {
    pub thread: Thread<'a>,
    /// From 0 to 31.
    pub lane: u32,
}

impl<'a> Warp<'a> {
    /// # Safety
    /// The block is one row of whole warps. Whenever a lane calls a method of this, or of what is
    /// built on it, all 32 make the same call.
    #[inline]
    pub unsafe fn new(thread: Thread<'a>) -> Self {
        let lane = thread.thread_idx()[0] % 32;
        Self { thread, lane }
    }

    /// Its number within the block. The shuffle tells the compiler that all lanes have the same.
    #[inline]
    pub fn number(self) -> u32 {
        self.value_in(0, self.thread.thread_idx()[0] / 32)
    }

    /// The `value` that another lane passes.
    #[inline]
    pub fn value_in<T: Number>(self, lane: u32, value: T) -> T {
        // SAFETY: all lanes make this call, as `new` was promised.
        unsafe { self.thread.shuffle(value, lane) }
    }

    /// That of the lane `step` before this one, if there is one.
    #[inline]
    pub fn value_before<T: Number>(self, step: u32, value: T) -> T {
        // SAFETY: all lanes make this call, as `new` was promised.
        unsafe { self.thread.shuffle_up(value, step) }
    }

    /// A bit for each lane that votes true.
    #[inline]
    pub fn ballot(self, vote: bool) -> u32 {
        // SAFETY: all lanes make this call, as `new` was promised.
        unsafe { self.thread.ballot(u32::MAX, vote) }
    }

    /// The bits that any lane has.
    #[inline]
    pub fn union(self, bits: u32) -> u32 {
        // SAFETY: all lanes make this call, as `new` was promised.
        unsafe { self.thread.reduce_or(bits) }
    }

    /// The sum over the lanes.
    #[inline]
    pub fn sum(self, mut value: f32) -> f32 {
        // SAFETY: all lanes make this call, as `new` was promised.
        unroll::<5>(|round| value += unsafe { self.thread.shuffle_xor(value, 16 >> round) });
        value
    }

    /// Lets each lane see what the others have written.
    #[inline]
    pub fn barrier(self) {
        // SAFETY: all lanes make this call, as `new` was promised.
        unsafe { self.thread.warp_barrier() }
    }

    /// How many of `lanes` come before this one.
    #[inline]
    pub fn rank_in(self, lanes: u32) -> u32 {
        (lanes & ((1 << self.lane) - 1)).count_ones()
    }

    /// Each lane brings `count` items, few or many. They are numbered through, so that any lane can
    /// take any.
    #[inline]
    pub fn scan(self, count: u32) -> Scan<'a> {
        let mut end = count;
        unroll::<5>(|round| {
            let before = self.value_before(1 << round, end);
            if self.lane >= 1 << round {
                end += before;
            }
        });
        Scan {
            warp: self,
            start: end - count,
            end,
            total: self.value_in(31, end),
        }
    }
}

/// The numbers of the items that the lanes have brought. This lane's are `start..end`.
#[derive(Clone, Copy)]
pub struct Scan<'a> {
    warp: Warp<'a>,
    pub start: u32,
    end: u32,
    pub total: u32,
}

impl Scan<'_> {
    /// The lane that brought an item.
    #[inline]
    pub fn owner(self, item: u32) -> u32 {
        let mut lane = 0;
        unroll::<5>(|round| {
            let step = 16 >> round;
            if self.warp.value_in(lane + step - 1, self.end) <= item {
                lane += step;
            }
        });
        lane
    }
}
