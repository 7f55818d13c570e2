//! Recording which bytes a view writes, in constant time for each write.

use std::ops::Range;
use std::sync::Mutex;

use super::Ranges;
use crate::staging::prefetch;
use crate::sync::{exclusive, lock};

/// The bus moves this much in the time that it takes to log, sort and pack one range.
const RANGE_COST_BYTES: usize = 2048;

/// So many ranges are always kept apart, however small the buffer.
const MIN_RANGES: usize = 64;

/// The ranges that views have written, in that order. They may overlap, and reach past the buffer's end.
///
/// When sending them one by one would take longer than sending the buffer, all of it counts as
/// written. That is right, since a buffer is edited only while none of it is unfetched.
#[derive(Default)]
pub(crate) struct EditLog {
    /// For a view that has the whole buffer to itself.
    exclusive: Log,
    /// For the views of its values, rows or columns, which may be on several threads.
    shared: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    /// The range that the next write may extend. It lies outside the list, so that a write right after
    /// it costs one comparison and one store.
    latest: Range<usize>,
    earlier: Vec<Range<usize>>,
}

impl Log {
    /// Calls `on_jump` unless the bytes come right after the latest.
    #[inline(always)]
    fn add(&mut self, bytes: Range<usize>, buffer_bytes: usize, on_jump: impl FnOnce()) {
        if bytes.start == self.latest.end {
            return self.latest.end = bytes.end;
        }
        on_jump();
        // A needless store would queue behind the caller's, which may miss the cache.
        if self.latest.start <= bytes.start && bytes.end <= self.latest.end {
            return;
        }
        if self.earlier.len() < MIN_RANGES.max(buffer_bytes / RANGE_COST_BYTES) {
            self.earlier
                .push(std::mem::replace(&mut self.latest, bytes));
        } else {
            self.earlier.clear();
            self.latest = 0..usize::MAX;
        }
    }

    #[inline]
    fn drain_into(&mut self, unsent: &mut Ranges, buffer_bytes: usize) {
        if self.latest.end > 0 || !self.earlier.is_empty() {
            unsent.add_unsorted(&mut self.earlier);
            unsent.add(std::mem::take(&mut self.latest));
            unsent.remove(buffer_bytes..usize::MAX);
        }
    }
}

impl EditLog {
    #[inline]
    pub fn add(&mut self, bytes: Range<usize>, buffer_bytes: usize) {
        self.exclusive.add(bytes, buffer_bytes, || {});
    }

    /// The same for a write that follows at once, to `first` and on. Unless it is sequential, its
    /// cache line starts to load now.
    #[inline(always)]
    pub fn add_ahead_of_write(
        &mut self,
        bytes: Range<usize>,
        buffer_bytes: usize,
        first: *const u8,
    ) {
        self.exclusive.add(bytes, buffer_bytes, || prefetch(first));
    }

    pub fn add_shared(&self, bytes: Range<usize>, buffer_bytes: usize) {
        lock(&self.shared).add(bytes, buffer_bytes, || {});
    }

    /// How many ranges [`exclusive_ranges`](Self::exclusive_ranges) would give, but for the latest.
    #[inline]
    pub(super) fn exclusive_len(&self) -> usize {
        self.exclusive.earlier.len()
    }

    /// All the ranges that were not added as shared. Some may be empty.
    pub(super) fn exclusive_ranges(&mut self) -> &mut Vec<Range<usize>> {
        let Log { latest, earlier } = &mut self.exclusive;
        earlier.extend(Some(std::mem::take(latest)).filter(|latest| !latest.is_empty()));
        earlier
    }

    /// Moves the ranges to `unsent`, as far as the buffer still has them.
    #[inline]
    pub(super) fn drain_into(&mut self, unsent: &mut Ranges, buffer_bytes: usize) {
        self.exclusive.drain_into(unsent, buffer_bytes);
        exclusive(&mut self.shared).drain_into(unsent, buffer_bytes);
    }
}
