//! Hints to the processor's caches. They change no byte, and any address will do.

/// Moves bytes that this core has just written to the shared cache. The GPU reads them from a core's
/// own cache at a quarter of the bus's rate.
#[inline]
pub(crate) fn move_to_shared_cache(_bytes: *const [u8]) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0.._bytes.len()).step_by(64) {
        let line = _bytes.cast::<u8>().wrapping_add(offset);
        // SAFETY: it never faults, and processors that lack it take it for a no-op.
        unsafe {
            std::arch::asm!("cldemote [{}]", in(reg) line, options(nostack, preserves_flags, readonly))
        };
    }
}

/// Starts to load a byte that will soon be used, so that several misses overlap.
#[inline]
pub(crate) fn prefetch(_byte: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it never faults, and all these processors have SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_byte.cast());
    }
}
