//! Recording which bytes a view writes, in constant time for each write.

use std::ops::Range;
use std::sync::Mutex;

use super::Ranges;
use super::scatter::RANGE_COST_BYTES;
use crate::Result;
use crate::sync::{exclusive, lock};

/// So many ranges are always kept apart, however small the buffer.
const MIN_RANGES: usize = 64;

/// The ranges that views have written, in that order. The views of one buffer may be on several threads.
///
/// When sending them one by one would take longer than sending the buffer, all of it counts as
/// written. That is right, since a buffer is edited only while none of it is unfetched.
#[derive(Default)]
pub(crate) struct EditLog(Mutex<Log>);

#[derive(Default)]
struct Log {
    /// The range that the next write may extend. It lies outside the list, so that a write within it or
    /// right after it costs only two comparisons.
    latest: Range<usize>,
    earlier: Vec<Range<usize>>,
}

impl Log {
    #[inline(always)]
    fn add(&mut self, bytes: Range<usize>, buffer_bytes: usize) {
        if self.latest.start <= bytes.start && bytes.start <= self.latest.end {
            // A needless store would queue behind the caller's, which may miss the cache.
            if bytes.end > self.latest.end {
                self.latest.end = bytes.end;
            }
        } else if self.earlier.len() < MIN_RANGES.max(buffer_bytes / RANGE_COST_BYTES) {
            self.earlier
                .push(std::mem::replace(&mut self.latest, bytes));
        } else {
            self.earlier.clear();
            self.latest = 0..usize::MAX;
        }
    }
}

impl EditLog {
    #[inline(always)]
    pub fn add(&mut self, bytes: Range<usize>, buffer_bytes: usize) {
        exclusive(&mut self.0).add(bytes, buffer_bytes);
    }

    pub fn add_shared(&self, bytes: Range<usize>, buffer_bytes: usize) {
        lock(&self.0).add(bytes, buffer_bytes);
    }

    /// All the ranges, which may overlap or be empty, if there are more than `least`.
    #[inline]
    pub(super) fn ranges_if_more_than(&mut self, least: usize) -> Option<&mut Vec<Range<usize>>> {
        let Log { latest, earlier } = exclusive(&mut self.0);
        (earlier.len() > least).then(|| {
            earlier.push(std::mem::take(latest));
            earlier
        })
    }

    /// Shows `send` the list from [`ranges_if_more_than`](Self::ranges_if_more_than), and empties that if the call succeeds.
    pub(super) fn send_with(&self, send: impl FnOnce(&[Range<usize>]) -> Result<()>) -> Result<()> {
        let earlier = &mut lock(&self.0).earlier;
        send(earlier).map(|()| earlier.clear())
    }

    /// Moves the ranges to `unsent`, as far as the buffer still has them.
    #[inline]
    pub(super) fn drain_into(&mut self, unsent: &mut Ranges, buffer_bytes: usize) {
        let Log { latest, earlier } = exclusive(&mut self.0);
        if latest.end > 0 || !earlier.is_empty() {
            unsent.add_unsorted(earlier);
            unsent.add(std::mem::take(latest));
            unsent.remove(buffer_bytes..usize::MAX);
        }
    }
}

/// Bytes that one view has to itself, among others of their buffer: a value, a row or a column.
pub(crate) struct Marked<'a> {
    pub bytes: &'a mut [u8],
    pub mark: Mark<'a>,
}

/// Logs the writes to some bytes.
pub(crate) struct Mark<'a> {
    log: &'a EditLog,
    place: Range<usize>,
    buffer_bytes: usize,
    /// How many more writes are logged one by one, before all the bytes are. `None` once they are.
    patience: Option<usize>,
}

impl<'a> Marked<'a> {
    /// # Safety
    ///
    /// During `'a` nothing else uses these pinned bytes of the buffer.
    #[inline]
    pub unsafe fn new(buffer: &'a super::Buffer, place: Range<usize>) -> Self {
        Self {
            // SAFETY: the caller gives the bytes to this value alone, and they are initialised.
            bytes: unsafe { &mut *buffer.host_bytes(place.clone()) },
            mark: Mark {
                log: &buffer.edits,
                // The log's lock costs as much as writing this many bytes.
                patience: Some(place.len() / 256),
                place,
                buffer_bytes: buffer.extent.bytes(),
            },
        }
    }
}

impl Marked<'_> {
    /// All the bytes, which now count as changed.
    #[inline]
    pub fn all_mut(&mut self) -> &mut [u8] {
        self.mark.all();
        self.bytes
    }

    /// What `pick` takes from the bytes, which alone now counts as changed.
    #[inline]
    pub fn pick_mut<R: ?Sized>(&mut self, pick: impl FnOnce(&mut [u8]) -> &mut R) -> &mut R {
        let (picked, bytes) = located(self.bytes, pick);
        self.mark.some(bytes);
        picked
    }
}

/// What `pick` takes from some elements, and which of their bytes that is.
#[inline(always)]
pub(super) fn located<T, R: ?Sized>(
    elements: &mut [T],
    pick: impl FnOnce(&mut [T]) -> &mut R,
) -> (&mut R, Range<usize>) {
    let first = elements.as_ptr().addr();
    let picked = pick(elements);
    crate::staging::prefetch(std::ptr::from_ref(picked).cast());
    let (start, len) = (
        std::ptr::from_ref(picked).addr() - first,
        size_of_val(picked),
    );
    (picked, start..start + len)
}

impl Mark<'_> {
    #[inline]
    pub fn all(&mut self) {
        if self.patience.take().is_some() {
            self.log.add_shared(self.place.clone(), self.buffer_bytes);
        }
    }

    /// Logs a write to these of the bytes.
    #[inline]
    fn some(&mut self, bytes: Range<usize>) {
        let Some(patience @ 1..) = &mut self.patience else {
            return self.all();
        };
        *patience -= 1;
        let start = self.place.start;
        (self.log).add_shared(start + bytes.start..start + bytes.end, self.buffer_bytes);
    }
}
