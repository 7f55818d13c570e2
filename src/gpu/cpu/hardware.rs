//! A GPU's own operations, as the CPU has them.

use std::sync::atomic::{self, AtomicU32, AtomicU64, Ordering::Relaxed};

use corosensei::Yielder;

use super::block::{Exchange, Wait};
use crate::gpu::atomic::Update;
use crate::gpu::collective::{ALL_LANES, Route};
use crate::gpu::number::sealed::Kind;
use crate::gpu::{Atomic, Number};

#[inline(always)]
pub fn in_global_memory<T>(pointer: *mut T) -> *mut T {
    pointer
}

#[inline(always)]
pub fn keep_branch() {}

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
pub unsafe fn load<T: Number>(at: *mut T) -> T {
    sized!(at, |atomic| atomic.load(Relaxed))
}

#[inline(always)]
pub unsafe fn store<T: Number>(at: *mut T, value: T) {
    sized!(at, |atomic| atomic.swap(value.to_word() as _, Relaxed));
}

#[inline(always)]
pub unsafe fn compare_and_swap<T: Number>(at: *mut T, current: T, new: T) -> T {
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
pub unsafe fn update<T: Number>(at: *mut T, update: Update, value: T) -> Option<T> {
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
        unsafe { Atomic::from_ptr(at.cast::<f32>().add(nth)) }.fetch_add(term);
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
