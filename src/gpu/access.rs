//! Loads and stores for tuned kernels. A GPU checks no index here. The host back end does, so that
//! tests without a GPU find the mistakes.

#[cfg(target_os = "cuda")]
use std::arch::asm;

use bytemuck::Pod;

/// The address of an element of a whole buffer, or of an array in shared memory.
///
/// # Safety
///
/// There is such an element.
#[inline(always)]
#[track_caller]
pub unsafe fn element<T>(elements: *mut [T], index: usize) -> *mut T {
    #[cfg(not(target_os = "cuda"))]
    assert!(
        index < elements.len(),
        "the index is {index}, but the length is {}",
        elements.len()
    );
    // SAFETY: the caller's promise.
    unsafe { elements.cast::<T>().add(index) }
}

/// Reads an element of a buffer at this place in the code, in the widest loads that its alignment allows.
/// Loads whose bytes all go unused are left out.
///
/// # Safety
///
/// There is such an element, and it lies in a buffer, not in shared memory or a variable. No other
/// thread writes it meanwhile.
#[inline(always)]
#[track_caller]
pub unsafe fn read_unchecked<T: Pod>(elements: *const [T], index: usize) -> T {
    // SAFETY: the caller's promise.
    let source = unsafe { element(elements.cast_mut(), index) };
    #[cfg(not(target_os = "cuda"))]
    // SAFETY: the caller's promise.
    return unsafe { *source };
    #[cfg(target_os = "cuda")]
    // SAFETY: the caller vouches for the element, whose size is a multiple of the piece's.
    unsafe {
        let mut value = T::zeroed();
        let piece = align_of::<T>().min(16);
        for offset in (0..size_of::<T>() / piece).map(|nth| nth * piece) {
            let (from, to) = (source.byte_add(offset), (&raw mut value).byte_add(offset));
            macro_rules! load {
                ($form:literal, $class:ident, $word:ty, $($name:ident)*) => {{
                    $(let $name: $word;)*
                    asm!(concat!("ld.global.", $form, ", [{}];"), $(out($class) $name,)* in(reg64) from, options(readonly, nostack));
                    [$($name),*]
                }};
            }
            match piece {
                16 => *to.cast() = load!("v4.b32 {{{}, {}, {}, {}}}", reg32, u32, a b c d),
                8 => *to.cast() = load!("v2.b32 {{{}, {}}}", reg32, u32, a b),
                4 => *to.cast() = load!("b32 {}", reg32, u32, a),
                2 => *to.cast() = load!("b16 {}", reg16, u16, a),
                _ => *to.cast() = load!("u8 {}", reg16, u16, a)[0] as u8,
            }
        }
        value
    }
}

/// Writes a value that will not be read soon, and so need not stay in the cache: `__stcs`.
///
/// # Safety
///
/// `at` lies in a buffer, and this thread may write it.
#[inline(always)]
pub unsafe fn write_streaming<T: Pod>(at: *mut T, value: T) {
    #[cfg(target_os = "cuda")]
    if align_of::<T>() >= 4 {
        for (nth, &word) in bytemuck::cast_slice::<T, u32>(&[value]).iter().enumerate() {
            // SAFETY: the word is one of those that the caller vouches for.
            unsafe {
                asm!("st.global.cs.b32 [{}], {};", in(reg64) at.cast::<u32>().add(nth), in(reg32) word, options(nostack));
            }
        }
        return;
    }
    // SAFETY: the caller's promise.
    unsafe { *at = value }
}

/// Starts to fetch an element into the second-level cache. It does nothing on the host back end.
///
/// # Safety
///
/// `at` lies in a buffer.
#[inline(always)]
pub unsafe fn prefetch<T>(at: *const T) {
    #[cfg(not(target_os = "cuda"))]
    let _ = at;
    #[cfg(target_os = "cuda")]
    // SAFETY: the instruction changes no value.
    unsafe {
        asm!("prefetch.global.L2 [{}];", in(reg64) at, options(nostack, nomem));
    }
}
