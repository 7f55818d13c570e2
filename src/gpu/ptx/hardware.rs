//! The instructions that kernels need and Rust lacks.
//!
//! Barriers and shuffles are those that lanes may reach at different places in the code, since
//! rustc may duplicate them. Atomics are written out, since rustc gives them the system's scope.
//!
//! A line may end in `// cumirror from 80: OTHER`. On a card of that compute capability or later, the
//! launcher puts `OTHER` in its place.

use std::arch::asm;

use crate::gpu::warp::Route;
use crate::gpu::word::{Arithmetic, Kind, Update};

// LLVM knows of these that a warp's lanes must reach them together, and so does not copy them into
// both sides of a branch, as it would inline PTX.
unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    fn shuffle_lane(lanes: u32, value: u32, lane: u32, last: u32) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.bfly.i32"]
    fn shuffle_xor(lanes: u32, value: u32, bits: u32, last: u32) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.up.i32"]
    fn shuffle_up(lanes: u32, value: u32, step: u32, first: u32) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.down.i32"]
    fn shuffle_down(lanes: u32, value: u32, step: u32, last: u32) -> u32;
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    fn ballot(lanes: u32, vote: bool) -> u32;
    #[link_name = "llvm.nvvm.bar.warp.sync"]
    fn warp_barrier(lanes: u32);
}

// Rust's pointers name no address space. LLVM finds one where it may assume that one of these holds.
unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.isspacep.global"]
    safe fn is_global(pointer: *const u8) -> bool;
    #[link_name = "llvm.nvvm.isspacep.shared"]
    safe fn is_shared(pointer: *const u8) -> bool;
}

/// Tells the compiler that a pointer into a buffer needs no generic loads. The address stays the same.
///
/// LLVM uses that only for addresses that are computed from the result, and only if it cannot see where
/// the result came from.
#[inline(always)]
pub fn in_global_memory<T>(pointer: *mut T) -> *mut T {
    let same: *mut T;
    // SAFETY: the instruction only computes, and its result is a global address.
    unsafe {
        asm!("cvta.global.u64 {}, {};", out(reg64) same, in(reg64) pointer, options(pure, nomem, nostack));
        std::hint::assert_unchecked(is_global(same.cast()));
    }
    same
}

/// Marks the place where a launcher may have the kernel wait for the one before it.
#[inline(always)]
pub fn start() {
    // SAFETY: it is a comment, or else only waits.
    unsafe { asm!("// cumirror start", options(nostack)) }
}

/// Keeps the compiler from moving the code before this, its loads included, out of its branch.
#[inline(always)]
pub fn keep_branch() {
    // SAFETY: it does nothing.
    unsafe { asm!("", options(nostack)) }
}

std::arch::global_asm!(".extern .shared .align 16 .b8 cumirror_shared[];");

/// The start of the block's dynamic shared memory.
#[inline(always)]
pub fn shared_memory() -> *mut u8 {
    let start: *mut u8;
    // SAFETY: the instruction only computes.
    unsafe {
        asm!("cvta.shared.u64 {}, cumirror_shared;", out(reg64) start, options(pure, nomem, nostack));
        std::hint::assert_unchecked(is_shared(start));
    }
    start
}

/// The way to the other threads of a block. Each method waits for the threads that it names, unless
/// they have ended, and is safe if those all call it.
#[derive(Clone, Copy)]
pub struct Link;

#[allow(clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]
impl Link {
    #[inline(always)]
    pub unsafe fn shuffle(self, route: Route, lanes: u32, value: u32, operand: u32) -> u32 {
        unsafe {
            match route {
                Route::Lane => shuffle_lane(lanes, value, operand, 31),
                Route::Xor => shuffle_xor(lanes, value, operand, 31),
                Route::Up => shuffle_up(lanes, value, operand, 0),
                Route::Down => shuffle_down(lanes, value, operand, 31),
            }
        }
    }

    #[inline(always)]
    pub unsafe fn ballot(self, lanes: u32, mut vote: bool) -> u32 {
        // A constant vote crashes ptxas 12.1, so such a one is made to depend on the block's width.
        if std::intrinsics::is_val_statically_known(vote) {
            let width: u32;
            unsafe {
                asm!("mov.u32 {}, %ntid.x;", out(reg32) width, options(pure, nomem, nostack))
            };
            vote = width <= if vote { 1024 } else { 0 };
        }
        unsafe { ballot(lanes, vote) }
    }

    /// The whole warp calls it.
    #[inline(always)]
    pub unsafe fn reduce_or(self, mut bits: u32) -> u32 {
        macro_rules! rounds {
            ($($step:literal)*) => {
                concat!("{{ .reg .b32 other;", $(" shfl.sync.bfly.b32 other, {0}, ", $step, ", 31, -1; or.b32 {0}, {0}, other;",)* " }}")
            };
        }
        unsafe {
            asm!(
                concat!(rounds!(16 8 4 2 1), " // cumirror from 80: redux.sync.or.b32 {0}, {0}, -1;"),
                inout(reg32) bits, options(nomem, nostack)
            );
        }
        bits
    }

    #[inline(always)]
    pub unsafe fn match_any(self, lanes: u32, value: u32) -> u32 {
        let alike;
        unsafe {
            asm!(
                "match.any.sync.b32 {}, {}, {};",
                out(reg32) alike, in(reg32) value, in(reg32) lanes, options(nomem, nostack)
            );
        }
        alike
    }

    #[inline(always)]
    pub unsafe fn warp_barrier(self, lanes: u32) {
        unsafe { warp_barrier(lanes) }
    }

    /// The library's own barrier. `barrier.red` would save some code, but crashes ptxas 12.1.
    #[inline(always)]
    pub unsafe fn gather(self) {
        unsafe { asm!("barrier.sync 0;", options(nostack)) }
    }

    /// The kernel's barrier.
    #[inline(always)]
    pub unsafe fn barrier(self) {
        unsafe { asm!("barrier.sync 1;", options(nostack)) }
    }
}

/// Runs an instruction on the number at an address, with registers of the width of `T`. The state space goes
/// after `$name`, and the width after `$kind`. The result is `{0}`.
///
/// ptxas cannot tell that an address is in shared memory, where a generic access is slow. LLVM nearly
/// always can, and then leaves the test out.
macro_rules! sized {
    ($name:literal, $kind:literal, $operands:literal, $at:expr $(, $value:expr)*) => {{
        let (at, old): (*mut T, u64);
        at = $at;
        macro_rules! in_space {
            ($space:literal, $address:expr) => {
                if size_of::<T>() == 4 {
                    let narrow: u32;
                    asm!(
                        concat!($name, $space, $kind, "32 ", $operands),
                        out(reg32) narrow, in(reg64) $address, $(in(reg32) $value.to_word() as u32,)* options(nostack)
                    );
                    old = narrow.into();
                } else {
                    asm!(
                        concat!($name, $space, $kind, "64 ", $operands),
                        out(reg64) old, in(reg64) $address, $(in(reg64) $value.to_word(),)* options(nostack)
                    );
                }
            };
        }
        if is_shared(at.cast()) {
            let address: u64;
            asm!("cvta.to.shared.u64 {}, {};", out(reg64) address, in(reg64) at, options(pure, nomem, nostack));
            in_space!(".shared", address);
        } else {
            in_space!(".global", at);
        }
        T::from_word(old)
    }};
}

/// # Safety
///
/// The number is only used atomically. So it is for the next four.
#[inline(always)]
pub unsafe fn load<T: Arithmetic>(at: *mut T) -> T {
    // SAFETY: the caller's promise.
    unsafe { sized!("ld.relaxed.gpu", ".b", "{0}, [{1}];", at) }
}

#[inline(always)]
pub unsafe fn store<T: Arithmetic>(at: *mut T, value: T) {
    // SAFETY: the caller's promise.
    unsafe { sized!("st.relaxed.gpu", ".b", "[{1}], {2}; // {0}", at, value) };
}

#[inline(always)]
pub unsafe fn compare_and_swap<T: Arithmetic>(at: *mut T, current: T, new: T) -> T {
    // SAFETY: the caller's promise.
    unsafe { sized!("atom", ".cas.b", "{0}, [{1}], {2}, {3};", at, current, new) }
}

/// The old value, or `None` if no one instruction does this.
#[inline(always)]
pub unsafe fn update<T: Arithmetic>(at: *mut T, update: Update, value: T) -> Option<T> {
    macro_rules! atom {
        ($name:literal) => {
            // SAFETY: the caller's promise.
            unsafe { sized!("atom", $name, "{0}, [{1}], {2};", at, value) }
        };
    }
    Some(match (update, T::KIND) {
        (Update::Swap, _) => atom!(".exch.b"),
        (Update::And, _) => atom!(".and.b"),
        (Update::Or, _) => atom!(".or.b"),
        (Update::Xor, _) => atom!(".xor.b"),
        (Update::Add, Kind::Float) => atom!(".add.f"),
        (Update::Add, _) => atom!(".add.u"),
        (Update::Min, Kind::Unsigned) => atom!(".min.u"),
        (Update::Min, Kind::Signed) => atom!(".min.s"),
        (Update::Max, Kind::Unsigned) => atom!(".max.u"),
        (Update::Max, Kind::Signed) => atom!(".max.s"),
        (Update::Min | Update::Max, Kind::Float) => return None,
    })
}

/// # Safety
///
/// The numbers are in a buffer, aligned to 8 bytes, and only used atomically.
#[inline(always)]
pub unsafe fn add_pair(at: *mut [f32; 2], [first, second]: [f32; 2]) {
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            concat!(
                "red.global.add.f32 [{0}], {1}; red.global.add.f32 [{0}+4], {2};",
                " // cumirror from 90: red.global.add.v2.f32 [{0}], {{{1}, {2}}};"
            ),
            in(reg64) at, in(reg32) first, in(reg32) second, options(nostack)
        );
    }
}

/// Adds 1, and returns the old count. ptxas makes the lanes of a warp share one atomic.
#[inline(always)]
pub unsafe fn take_ticket(count: *mut u64) -> u64 {
    let old;
    // SAFETY: the caller's promise.
    unsafe {
        asm!("atom.global.add.u64 {}, [{}], 1;", out(reg64) old, in(reg64) count, options(nostack))
    };
    old
}

/// Counts a block as finished, and tells whether it is the last, which then sees the others' writes.
///
/// # Safety
///
/// `finished` is the stream's count, and each block calls this once.
#[inline(always)]
pub unsafe fn finish_block(finished: *mut u32) -> bool {
    let earlier: u32;
    // SAFETY: the caller's promise.
    unsafe {
        let last = std::arch::nvptx::_grid_dim_x() as u32 - 1;
        asm!(
            "atom.acq_rel.gpu.global.inc.u32 {}, [{}], {};",
            out(reg32) earlier, in(reg64) finished, in(reg32) last, options(nostack)
        );
        earlier == last
    }
}

#[inline(always)]
pub fn fence() {
    // SAFETY: it only orders.
    unsafe { asm!("fence.acq_rel.gpu;", options(nostack)) }
}

/// `threadIdx`, `blockIdx` and `blockDim`.
#[inline(always)]
pub fn place() -> [[u32; 3]; 3] {
    use std::arch::nvptx::*;
    // SAFETY: they only read registers.
    unsafe {
        [
            [
                _thread_idx_x() as u32,
                _thread_idx_y() as u32,
                _thread_idx_z() as u32,
            ],
            [
                _block_idx_x() as u32,
                _block_idx_y() as u32,
                _block_idx_z() as u32,
            ],
            [
                _block_dim_x() as u32,
                _block_dim_y() as u32,
                _block_dim_z() as u32,
            ],
        ]
    }
}
