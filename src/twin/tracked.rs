//! Bytes that a view may write, and that log what it does write.

use std::ops::Range;
use std::ptr;

use super::{Buffer, EditLog};
use crate::staging::prefetch;

/// Bytes that one view has to itself, among others of their buffer: a value, a row or a column.
pub(crate) struct TrackedBytes<'a> {
    pub bytes: &'a mut [u8],
    pub mark: WriteTracker<'a>,
}

/// Logs the writes to some bytes.
pub(crate) struct WriteTracker<'a> {
    log: &'a EditLog,
    place: Range<usize>,
    buffer_bytes: usize,
    /// How many more writes are logged one by one, before all the bytes are. `None` once they are.
    writes_left: Option<usize>,
}

impl<'a> TrackedBytes<'a> {
    /// # Safety
    ///
    /// During `'a` nothing else uses these pinned bytes of the buffer.
    #[inline]
    pub unsafe fn new(buffer: &'a Buffer, place: Range<usize>) -> Self {
        Self {
            // SAFETY: the caller gives the bytes to this value alone, and they are initialised.
            bytes: unsafe { &mut *buffer.host_bytes(place.clone()) },
            mark: WriteTracker {
                log: &buffer.edits,
                // The log's lock costs as much as writing this many bytes.
                writes_left: Some(place.len() / 256),
                place,
                buffer_bytes: buffer.extent.bytes(),
            },
        }
    }
}

impl TrackedBytes<'_> {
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
        prefetch(ptr::from_ref(picked).cast());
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
    let (start, len) = (ptr::from_ref(picked).addr() - first, size_of_val(picked));
    (picked, start..start + len)
}

impl WriteTracker<'_> {
    #[inline]
    pub fn all(&mut self) {
        if self.writes_left.take().is_some() {
            self.log.add_shared(self.place.clone(), self.buffer_bytes);
        }
    }

    /// Logs a write to these of the bytes.
    #[inline]
    fn some(&mut self, bytes: Range<usize>) {
        let Some(writes_left @ 1..) = &mut self.writes_left else {
            return self.all();
        };
        *writes_left -= 1;
        let start = self.place.start;
        (self.log).add_shared(start + bytes.start..start + bytes.end, self.buffer_bytes);
    }
}
