//! The kinds of parameter: what each puts in the entry's argument, and what a thread gets for it.

mod each;
mod others;

use std::cell::Cell;
use std::mem::offset_of;
use std::ops::Range;

pub use each::{BorrowedMut, Each, EachMut, Source};
pub use others::*;

use super::number::Operation;
use super::view::layout;
use super::{Number, Thread};

/// A kind of parameter, or a list of them.
///
/// # Safety
///
/// Any bytes are a valid `Raw`. The items of all threads can be used at once without a race.
pub unsafe trait Parameter: 'static {
    /// Its part of the entry's argument.
    type Raw;
    /// What a thread keeps for it, over all the elements that it takes.
    type State;
    /// What the body gets.
    type Item<'a>;

    /// As [`Viewed::LAYOUT`](super::view::Viewed).
    const LAYOUT: u64;
    const REDUCTIONS: usize = 0;
    /// Whether threads may read anywhere in it.
    const IS_GATHERED: bool = false;
    /// The shared memory that it takes, a multiple of 16 bytes.
    const SHARED_BYTES: usize = 0;

    /// # Safety
    ///
    /// `raw` is what a launcher made, for a launch that is running.
    unsafe fn start(raw: &Self::Raw, shared: &mut SharedMemory) -> Self::State;

    /// # Safety
    ///
    /// As for `start`. The thread has an element, for which nothing else calls this.
    unsafe fn item<'a>(
        raw: &'a Self::Raw,
        state: &'a mut Self::State,
        thread: Thread<'a>,
    ) -> Self::Item<'a>;

    /// Writes what the body changed in `state`.
    ///
    /// # Safety
    ///
    /// It follows `item`, with the same arguments.
    #[inline(always)]
    unsafe fn put_back(_raw: &Self::Raw, _state: &mut Self::State, _thread: Thread<'_>) {}

    /// Lists the bytes of each parameter, given the offset of `Raw`.
    #[inline(always)]
    fn places(offset: usize, list: &mut impl FnMut(Range<usize>)) {
        list(offset..offset + size_of::<Self::Raw>());
    }

    /// Shows each reduction to `visitor`, in order.
    #[inline(always)]
    fn reductions(_raw: &Self::Raw, _state: &Self::State, _visitor: &mut impl Visitor) {}
}

/// Does something for each reduction of a kernel.
pub trait Visitor {
    /// `so_far` is the thread's own share, and `result` the value that the launch replaces.
    fn visit<T: Number, O: Operation>(&mut self, so_far: &Cell<T>, result: *mut T);
}

/// The shared memory of a block that no parameter has taken yet.
pub struct SharedMemory {
    pub(super) next: *mut u8,
    /// What the caller's shape asks for, which lies after all that has a fixed size.
    pub(super) spare: *mut [u8],
}

/// One parameter, and the rest.
#[repr(C)]
pub struct Pair<A, B>(pub A, pub B);

// SAFETY: it only puts two together.
unsafe impl<A: Parameter, B: Parameter> Parameter for Pair<A, B> {
    type Raw = Pair<A::Raw, B::Raw>;
    type State = (A::State, B::State);
    type Item<'a> = (A::Item<'a>, B::Item<'a>);

    const LAYOUT: u64 = layout::<Self::Raw>("pair", &[A::LAYOUT, B::LAYOUT]);
    const REDUCTIONS: usize = A::REDUCTIONS + B::REDUCTIONS;
    const IS_GATHERED: bool = A::IS_GATHERED || B::IS_GATHERED;
    const SHARED_BYTES: usize = A::SHARED_BYTES + B::SHARED_BYTES;

    #[inline(always)]
    unsafe fn start(raw: &Self::Raw, shared: &mut SharedMemory) -> Self::State {
        // SAFETY: the caller's promise.
        unsafe { (A::start(&raw.0, shared), B::start(&raw.1, shared)) }
    }

    #[inline(always)]
    unsafe fn item<'a>(
        raw: &'a Self::Raw,
        state: &'a mut Self::State,
        thread: Thread<'a>,
    ) -> Self::Item<'a> {
        // SAFETY: the caller's promise.
        unsafe {
            (
                A::item(&raw.0, &mut state.0, thread),
                B::item(&raw.1, &mut state.1, thread),
            )
        }
    }

    #[inline(always)]
    unsafe fn put_back(raw: &Self::Raw, state: &mut Self::State, thread: Thread<'_>) {
        // SAFETY: the caller's promise.
        unsafe {
            A::put_back(&raw.0, &mut state.0, thread);
            B::put_back(&raw.1, &mut state.1, thread);
        }
    }

    #[inline(always)]
    fn places(offset: usize, list: &mut impl FnMut(Range<usize>)) {
        A::places(offset, list);
        B::places(offset + offset_of!(Self::Raw, 1), list);
    }

    #[inline(always)]
    fn reductions(raw: &Self::Raw, state: &Self::State, visitor: &mut impl Visitor) {
        A::reductions(&raw.0, &state.0, visitor);
        B::reductions(&raw.1, &state.1, visitor);
    }
}

// SAFETY: it has nothing.
unsafe impl Parameter for () {
    type Raw = ();
    type State = ();
    type Item<'a> = ();

    const LAYOUT: u64 = 1;

    #[inline(always)]
    unsafe fn start(_: &(), _: &mut SharedMemory) {}

    #[inline(always)]
    unsafe fn item<'a>(_: &'a (), _: &'a mut (), _: Thread<'a>) {}

    #[inline(always)]
    fn places(_: usize, _: &mut impl FnMut(Range<usize>)) {}
}
