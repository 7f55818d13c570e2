//! A GPU's own operations, as the CPU has them.

use std::sync::atomic::{self, AtomicU32, AtomicU64, Ordering::Relaxed};

use corosensei::Yielder;

use crate::gpu::warp::{ALL_LANES, Route};
use crate::gpu::word::{Arithmetic, Kind, Update};

#[inline(always)]
pub fn in_global_memory<T>(pointer: *mut T) -> *mut T {
    pointer
}

#[inline(always)]
pub fn keep_branch() {}

/// What a thread waits for.
#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    /// For `lanes` to make the same exchange. `operand` leads a shuffle to the lane that it reads.
    Warp {
        exchange: Exchange,
        lanes: u32,
        value: u32,
        operand: u32,
    },
    /// For the block's live threads, in a collective.
    Gather,
    /// For all the block's threads.
    Barrier,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Exchange {
    Shuffle(Route),
    Or,
    Ballot,
    Match,
    Nothing,
}

/// The way to the other threads of a block. Each method suspends the thread until those that it
/// names have come or ended. It is safe within the coroutine that was given the link.
#[derive(Clone, Copy)]
pub struct Link(pub(super) *const Yielder<u32, Wait>);

#[allow(clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]
impl Link {
    unsafe fn wait(self, wait: Wait) -> u32 {
        unsafe { (*self.0).suspend(wait) }
    }

    unsafe fn exchange(self, exchange: Exchange, lanes: u32, value: u32, operand: u32) -> u32 {
        unsafe {
            self.wait(Wait::Warp {
                exchange,
                lanes,
                value,
                operand,
            })
        }
    }

    pub unsafe fn shuffle(self, route: Route, lanes: u32, value: u32, operand: u32) -> u32 {
        unsafe { self.exchange(Exchange::Shuffle(route), lanes, value, operand) }
    }

    pub unsafe fn reduce_or(self, bits: u32) -> u32 {
        unsafe { self.exchange(Exchange::Or, ALL_LANES, bits, 0) }
    }

    pub unsafe fn ballot(self, lanes: u32, vote: bool) -> u32 {
        unsafe { self.exchange(Exchange::Ballot, lanes, vote.into(), 0) }
    }

    pub unsafe fn match_any(self, lanes: u32, value: u32) -> u32 {
        unsafe { self.exchange(Exchange::Match, lanes, value, 0) }
    }

    pub unsafe fn warp_barrier(self, lanes: u32) {
        unsafe { self.exchange(Exchange::Nothing, lanes, 0, 0) };
    }

    pub unsafe fn gather(self) {
        unsafe { self.wait(Wait::Gather) };
    }

    pub unsafe fn barrier(self) {
        unsafe { self.wait(Wait::Barrier) };
    }
}

/// Evaluates an expression with `$atomic` as the standard atomic of the width of `T`.
macro_rules! sized {
    ($at:ident, |$atomic:ident| $result:expr) => {
        T::from_word(if size_of::<T>() == 4 {
            // SAFETY: the caller uses the number only atomically.
            let $atomic = unsafe { AtomicU32::from_ptr($at.cast()) };
            $result.into()
        } else {
            // SAFETY: the caller uses the number only atomically.
            let $atomic = unsafe { AtomicU64::from_ptr($at.cast()) };
            $result
        })
    };
}

/// # Safety
///
/// The number is only used atomically. So it is for the next four.
#[inline(always)]
pub unsafe fn load<T: Arithmetic>(at: *mut T) -> T {
    sized!(at, |atomic| atomic.load(Relaxed))
}

#[inline(always)]
pub unsafe fn store<T: Arithmetic>(at: *mut T, value: T) {
    sized!(at, |atomic| atomic.swap(value.to_word() as _, Relaxed));
}

#[inline(always)]
pub unsafe fn compare_and_swap<T: Arithmetic>(at: *mut T, current: T, new: T) -> T {
    let (current, new) = (current.to_word(), new.to_word());
    sized!(at, |atomic| (atomic.compare_exchange(
        current as _,
        new as _,
        Relaxed,
        Relaxed
    ))
    .unwrap_or_else(|old| old))
}

/// The old value, or `None` if that takes a loop.
#[inline(always)]
pub unsafe fn update<T: Arithmetic>(at: *mut T, update: Update, value: T) -> Option<T> {
    let is_count = matches!(
        (update, T::KIND),
        (Update::Add, Kind::Signed | Kind::Unsigned)
    );
    is_count.then(|| sized!(at, |atomic| atomic.fetch_add(value.to_word() as _, Relaxed)))
}

/// # Safety
///
/// The numbers are only used atomically.
#[inline(always)]
pub unsafe fn add_pair(at: *mut [f32; 2], terms: [f32; 2]) {
    for (nth, term) in terms.into_iter().enumerate() {
        // SAFETY: the caller's promise.
        let bits = unsafe { AtomicU32::from_ptr(at.cast::<u32>().add(nth)) };
        let sum = |old| Some((f32::from_bits(old) + term).to_bits());
        _ = bits.fetch_update(Relaxed, Relaxed, sum);
    }
}

/// Adds 1, and returns the old count.
#[inline(always)]
pub unsafe fn take_ticket(count: *mut u64) -> u64 {
    // SAFETY: the caller uses the number only atomically.
    unsafe { AtomicU64::from_ptr(count) }.fetch_add(1, Relaxed)
}

#[inline(always)]
pub fn fence() {
    atomic::fence(atomic::Ordering::SeqCst);
}
