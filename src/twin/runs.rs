//! Joining the changed ranges of small buffers into few transfers.

use std::ops::Range;

use super::placement::{SMALL_BYTES, submit_transfer};
use super::{Buffer, Twin};
use crate::backend::{Direction, Transfer};
use crate::{Result, Stream};

impl Twin {
    /// The buffer's offset in the arenas, if it lies in both.
    #[inline]
    pub(super) fn arena_offset(&self, buffer: &Buffer) -> Option<usize> {
        let (host, device) = (buffer.host.as_ref()?, buffer.device.as_ref()?);
        (host.is_in(self.host_arena.as_ref()) && device.is_in(self.device_arena.as_ref()))
            .then_some(host.offset)
    }

    fn touches_an_arena(&self, buffer: &Buffer) -> bool {
        [
            (&buffer.host, &self.host_arena),
            (&buffer.device, &self.device_arena),
        ]
        .iter()
        .any(|(own, arena)| own.as_ref().is_some_and(|own| own.is_in(arena.as_ref())))
    }

    /// Queues the upload of all that is unsent, or the download of all that is unfetched.
    ///
    /// A transfer may span a gap in the arena, but only where both sides hold the same bytes or
    /// unused ones: never a buffer that has changes on the receiving side or does not travel this
    /// way, nor one that has left one arena and is still in the other.
    ///
    /// # Safety
    ///
    /// The caller has ordered `stream` for this transfer, and will record it.
    pub(super) unsafe fn transfer_changes(
        &self,
        stream: &Stream,
        direction: Direction,
    ) -> Result<()> {
        // SAFETY: the caller has ordered the stream and will record this. Every run lies within the
        // two arenas.
        let submit = |transfer| unsafe { submit_transfer(stream, transfer) };
        let finish = |run: Option<Range<usize>>| {
            let (Some(run), Some(host), Some(device)) = (run, &self.host_arena, &self.device_arena)
            else {
                return Ok(());
            };
            let _range = self.trace_run(&run);
            let (host, device) = (host.address() + run.start, device.address() + run.start);
            let (to, from) = if direction == Direction::Upload {
                (device, host)
            } else {
                (host, device)
            };
            submit(Transfer::linear(direction, to, from, run.len()))
        };

        let mut run: Option<Range<usize>> = None;
        for buffer in self.arena_order.iter().map(|&index| &self.buffers[index]) {
            let (wanted, protected) = match direction {
                Direction::Upload => (&buffer.unsent, &buffer.unfetched),
                _ => (&buffer.unfetched, &buffer.unsent),
            };
            let may_span = protected.is_empty() && buffer.layout.role.travels(direction);
            let Some(offset) = self.arena_offset(buffer).filter(|_| may_span) else {
                if self.touches_an_arena(buffer) {
                    finish(run.take())?;
                }
                // SAFETY: the caller has ordered the stream and will record this. Changes lie within
                // both extents.
                let carry = |range| unsafe { buffer.carry(stream, direction, range) };
                wanted.iter().try_for_each(carry)?;
                continue;
            };
            for range in wanted.iter() {
                let (start, end) = (offset + range.start, offset + range.end);
                match &mut run {
                    Some(run) if start - run.end <= SMALL_BYTES => run.end = end,
                    _ => finish(run.replace(start..end))?,
                }
            }
        }
        finish(run)
    }
}
