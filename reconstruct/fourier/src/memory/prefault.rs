//! Has the system provide a buffer's pages before they are needed.

use rayon::prelude::*;

const PAGE_BYTES: usize = 4096;
const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Touches every page of fresh `zeros`, and asks for huge pages where whole ones fit.
pub fn prefault(zeros: &mut [u8]) {
    let unaligned = zeros.as_ptr().align_offset(HUGE_PAGE_BYTES);
    let (start, aligned) = zeros.split_at_mut(unaligned.min(zeros.len()));
    #[cfg(target_os = "linux")]
    {
        use rustix::mm::{Advice, madvise};
        let whole = aligned.len() - aligned.len() % HUGE_PAGE_BYTES;
        // SAFETY: the pages lie in the slice, and this advice changes no byte of them. If it is
        // refused, small pages serve.
        let _ = unsafe { madvise(aligned.as_mut_ptr().cast(), whole, Advice::LinuxHugepage) };
    }
    // A thread takes whole huge pages: two that met in one would both clear it.
    let pieces = rayon::iter::once(start).chain(aligned.par_chunks_mut(HUGE_PAGE_BYTES));
    pieces.for_each(|piece| {
        let bytes = piece.iter_mut().step_by(PAGE_BYTES);
        bytes.for_each(|byte| *byte = std::hint::black_box(0));
    });
}
