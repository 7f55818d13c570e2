//! Copying large buffers with several threads, since one core moves a fraction of what the bus can.

mod hints;
mod pool;
pub(crate) mod short;
mod uncached;

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Mutex;

pub(crate) use hints::{move_to_shared_cache, prefetch};
pub(crate) use pool::{MAX_THREADS, run_on_all_threads, threads};
use smallvec::SmallVec;
pub(crate) use uncached::copy_uncached;

use crate::sync::lock;

/// Below this, waking helpers costs more than it gains.
pub(crate) const PARALLEL_BYTES: usize = 2 << 20;
/// Small, so that the first transfer starts early and no thread is left with a long last chunk.
const CHUNK_BYTES: usize = 256 << 10;
/// The bus idles between transfers, which costs a tenth of its rate at 1 MiB and 3% at this size.
const STRETCH_BYTES: usize = 4 << 20;

/// Calls `work` on consecutive chunks of `0..bytes`, each a multiple of `unit`, on several threads.
///
/// `send` is called once on each stretch of chunks for which `work` has returned.
pub(crate) fn in_chunks(
    bytes: usize,
    unit: usize,
    work: impl Fn(Range<usize>) + Sync,
    send: impl Fn(Range<usize>) + Sync,
) {
    if bytes < PARALLEL_BYTES {
        work(0..bytes);
        return send(0..bytes);
    }
    let progress = Mutex::new(Progress {
        bytes,
        chunk_bytes: CHUNK_BYTES.next_multiple_of(unit),
        sent: 0,
        claimed: 0,
        in_progress: SmallVec::new(),
    });
    run_on_all_threads(&|| {
        while let Some(chunk) = { lock(&progress).claim() } {
            work(chunk.clone());
            let stretch = lock(&progress).finish(&chunk);
            stretch.map(&send);
        }
    });
}

/// Calls `work` on consecutive ranges of `0..units`, on several threads if those take many bytes.
#[inline]
pub(crate) fn for_units(units: usize, unit_bytes: usize, work: impl Fn(Range<usize>) + Sync) {
    match units.checked_mul(unit_bytes) {
        Some(bytes @ PARALLEL_BYTES..) => in_chunks(
            bytes,
            unit_bytes,
            |chunk| work(chunk.start / unit_bytes..chunk.end / unit_bytes),
            drop,
        ),
        _ => work(0..units),
    }
}

/// `copy_from_slice`, on several threads if there is much.
#[inline]
pub(crate) fn copy(to: &mut [u8], from: &[u8]) {
    if from.len() < PARALLEL_BYTES {
        return to.copy_from_slice(from);
    }
    assert_eq!(to.len(), from.len());
    let to = DisjointSlice::new(to);
    // SAFETY: each chunk is given to one call.
    in_chunks(
        from.len(),
        4096,
        |chunk| copy_uncached(unsafe { to.range(chunk.clone()) }, &from[chunk]),
        drop,
    );
}

/// A slice of which several threads write a range each.
pub(crate) struct DisjointSlice<'a, T>(*mut [T], PhantomData<&'a mut [T]>);

// SAFETY: the caller of `range` vouches for the elements on its thread.
unsafe impl<T> Sync for DisjointSlice<'_, T> {}

impl<'a, T> DisjointSlice<'a, T> {
    pub fn new(slice: &'a mut [T]) -> Self {
        Self(slice, PhantomData)
    }

    /// # Safety
    ///
    /// No other range overlaps this one, and what is done with the elements may be done on this thread.
    #[inline]
    pub unsafe fn range(&self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.0.len());
        // SAFETY: the range lies in the slice, and the caller has it to itself.
        unsafe { std::slice::from_raw_parts_mut(self.0.cast::<T>().add(range.start), range.len()) }
    }
}

struct Progress {
    bytes: usize,
    chunk_bytes: usize,
    sent: usize,
    claimed: usize,
    /// The starts of the chunks that threads are working on, in rising order.
    in_progress: SmallVec<[usize; MAX_THREADS]>,
}

impl Progress {
    fn claim(&mut self) -> Option<Range<usize>> {
        let chunk = self.claimed..self.bytes.min(self.claimed + self.chunk_bytes);
        self.claimed = chunk.end;
        self.in_progress
            .extend((!chunk.is_empty()).then_some(chunk.start));
        Some(chunk).filter(|chunk| !chunk.is_empty())
    }

    /// The stretch to send now, if any. Stretches are short near both ends, where the bus would
    /// otherwise wait for the threads, or the caller for the bus.
    fn finish(&mut self, chunk: &Range<usize>) -> Option<Range<usize>> {
        self.in_progress.retain(|start| *start != chunk.start);
        let ready = self.sent..self.in_progress.first().copied().unwrap_or(self.claimed);
        let enough = STRETCH_BYTES
            .min(self.sent / 8)
            .min((self.bytes - self.sent) / 2);
        (ready.len() > enough).then(|| {
            self.sent = ready.end;
            ready
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

    use super::*;

    #[test]
    fn each_unit_is_worked_on_once_and_then_sent_once() {
        for (unit, units) in [(4096, 1), (4096, 20_001), (300_000, 9), (7_000_000, 1)] {
            let steps: Vec<_> = (0..units).map(|_| AtomicU8::new(0)).collect();
            let advance = |bytes: Range<usize>, from| {
                for step in &steps[bytes.start / unit..bytes.end / unit] {
                    assert_eq!(step.fetch_add(1, Relaxed), from);
                }
            };
            in_chunks(
                unit * units,
                unit,
                |chunk| advance(chunk, 0),
                |all| advance(all, 1),
            );
            assert!(steps.iter().all(|step| step.load(Relaxed) == 2));
        }
    }

    #[test]
    fn stretches_are_short_at_both_ends_and_long_between() {
        let mut progress = Progress {
            bytes: 64 * STRETCH_BYTES,
            chunk_bytes: CHUNK_BYTES,
            sent: 0,
            claimed: 0,
            in_progress: SmallVec::new(),
        };
        let mut lengths = Vec::new();
        while let Some(chunk) = progress.claim() {
            lengths.extend(progress.finish(&chunk).map(|stretch| stretch.len()));
        }
        assert_eq!(lengths.first(), Some(&CHUNK_BYTES));
        assert_eq!(lengths.last(), Some(&CHUNK_BYTES));
        assert_eq!(lengths[lengths.len() / 2], STRETCH_BYTES + CHUNK_BYTES);
    }

    #[test]
    fn a_panic_on_any_thread_reaches_the_caller() {
        for bad in 0..16 {
            let outcome = std::panic::catch_unwind(|| {
                in_chunks(
                    16 * CHUNK_BYTES,
                    1,
                    |chunk| {
                        std::thread::sleep(std::time::Duration::from_micros(300));
                        if chunk.start == bad * CHUNK_BYTES {
                            std::panic::resume_unwind(Box::new(bad));
                        }
                    },
                    drop,
                )
            });
            assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&bad));
        }
    }
}
