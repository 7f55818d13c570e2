//! What only an `unsafe fn` kernel needs: barriers and shuffles as CUDA has them.

use super::warp::{ALL_LANES, Route, WARP};
use super::{Number, Thread};

/// For tuned kernels. Where threads break these contracts a GPU may hang; the host back end reports
/// an error.
impl Thread<'_> {
    /// Waits for the whole block, whose earlier writes this thread then sees: `__syncthreads`.
    ///
    /// # Safety
    ///
    /// Every thread of the block that has an element calls it as often, in the same order among
    /// its collectives. In a kernel with a reduction, all threads of the block have an element.
    #[inline(always)]
    pub unsafe fn barrier(self) {
        // SAFETY: the caller's promise.
        unsafe { self.team().link.barrier() }
    }

    /// The same for a warp: `__syncwarp`.
    ///
    /// # Safety
    ///
    /// As for [`shuffle`](Self::shuffle).
    #[inline(always)]
    pub unsafe fn warp_barrier(self) {
        // SAFETY: the caller's promise.
        unsafe { self.team().link.warp_barrier(ALL_LANES) }
    }

    /// The value that another lane passes: `__shfl_sync`.
    ///
    /// # Safety
    ///
    /// Every lane of the warp that has not returned makes the same call. In a kernel with a
    /// reduction, all 32 do.
    #[inline(always)]
    pub unsafe fn shuffle<T: Number>(self, value: T, lane: u32) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.value_of(ALL_LANES, value, lane) }
    }

    /// The value of the lane whose number differs in these bits.
    ///
    /// # Safety
    ///
    /// As for [`shuffle`](Self::shuffle).
    #[inline(always)]
    pub unsafe fn shuffle_xor<T: Number>(self, value: T, bits: u32) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.exchange(Route::Xor, ALL_LANES, value, bits) }
    }

    /// The value of the lane that is `step` earlier, or this lane's own if there is none.
    ///
    /// # Safety
    ///
    /// As for [`shuffle`](Self::shuffle).
    #[inline(always)]
    pub unsafe fn shuffle_up<T: Number>(self, value: T, step: u32) -> T {
        // SAFETY: the caller's promise.
        unsafe {
            self.exchange(
                Route::Up,
                ALL_LANES,
                value,
                if step < WARP { step } else { 0 },
            )
        }
    }

    /// The value of the lane that is `step` later, or this lane's own if there is none.
    ///
    /// # Safety
    ///
    /// As for [`shuffle`](Self::shuffle).
    #[inline(always)]
    pub unsafe fn shuffle_down<T: Number>(self, value: T, step: u32) -> T {
        // SAFETY: the caller's promise.
        unsafe {
            self.exchange(
                Route::Down,
                ALL_LANES,
                value,
                if step < WARP { step } else { 0 },
            )
        }
    }

    /// A bit for each of `lanes` that votes true: `__ballot_sync`.
    ///
    /// # Safety
    ///
    /// This lane is among `lanes`, and all of those that have not returned make the same call.
    #[inline(always)]
    pub unsafe fn ballot(self, lanes: u32, vote: bool) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { self.team().link.ballot(lanes, vote) }
    }

    /// The bits that any lane passes: `__reduce_or_sync`, on every card.
    ///
    /// # Safety
    ///
    /// All 32 lanes of the warp make the same call.
    #[inline(always)]
    pub unsafe fn reduce_or(self, bits: u32) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { self.team().link.reduce_or(bits) }
    }

    /// A bit for each of `lanes` that passes the same value: `__match_any_sync`.
    ///
    /// # Safety
    ///
    /// As for [`ballot`](Self::ballot).
    #[inline(always)]
    pub unsafe fn match_any(self, lanes: u32, value: u32) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { self.team().link.match_any(lanes, value) }
    }
}
