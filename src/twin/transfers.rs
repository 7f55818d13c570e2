//! Joining the changed ranges of small buffers into few transfers.

use std::ops::Range;

use super::{Buffer, HEADER, Ranges, Scope, Twin};
use crate::backend::{Direction, Op, Transfer};
use crate::{Result, Stream};

/// The largest buffer that lives in the arena. The bus moves this in less time than a call takes.
pub(super) const SMALL_BYTES: usize = 64 << 10;

impl Buffer {
    /// What a transfer in this direction should carry, and what it must not overwrite.
    #[inline]
    fn changes(&self, direction: Direction) -> (&Ranges, &Ranges) {
        match direction {
            Direction::Upload => (&self.unsent, &self.unfetched),
            _ => (&self.unfetched, &self.unsent),
        }
    }
}

impl Twin {
    /// The buffer's offset in the arenas, if it lies in both.
    #[inline]
    pub(super) fn arena_offset(&self, buffer: &Buffer) -> Option<usize> {
        let (host, device) = (buffer.host.as_ref()?, buffer.device.as_ref()?);
        (host.is_in(self.host_arena.as_ref()) && device.is_in(self.device_arena.as_ref()))
            .then(|| host.offset())
    }

    fn touches_an_arena(&self, buffer: &Buffer) -> bool {
        [
            (&buffer.host, &self.host_arena),
            (&buffer.device, &self.device_arena),
        ]
        .iter()
        .any(|(own, arena)| own.as_ref().is_some_and(|own| own.is_in(arena.as_ref())))
    }

    /// Queues the upload of all that is unsent in a scope, or the download of all that is unfetched in
    /// the buffers that are `wanted`.
    ///
    /// For the whole mirror a transfer may span a gap in the arena, but only where both sides hold the
    /// same bytes or unused ones: never a buffer that has changes on the receiving side or does not
    /// travel this way, nor one that has left one arena and is still in the other.
    ///
    /// # Safety
    ///
    /// The caller has ordered `stream` for this transfer, and will record it.
    pub(super) unsafe fn transfer_changes(
        &self,
        scope: Scope,
        stream: &Stream,
        direction: Direction,
        wanted: impl Fn(usize, &Buffer) -> bool,
    ) -> Result<()> {
        let transfer_each = |index: usize, bytes: Range<usize>| {
            let buffer = &self.buffers[index];
            let mut changed = buffer
                .changes(direction)
                .0
                .within(bytes)
                .filter(|_| wanted(index, buffer));
            // SAFETY: the caller has ordered the stream and will record this. Both sides hold changed bytes.
            changed.try_for_each(|range| unsafe { buffer.transfer(stream, direction, range) })
        };
        if !scope.is_whole() {
            transfer_each(HEADER, self.plan.header_of(scope))?;
            return (self.plan.buffers_of(scope))
                .try_for_each(|index| transfer_each(index, 0..usize::MAX));
        }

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
            // SAFETY: the caller has ordered the stream and will record this. Every run lies within the
            // two arenas.
            unsafe { submit_transfer(stream, Transfer::linear(direction, to, from, run.len())) }
        };
        let mut run: Option<Range<usize>> = None;
        for &index in &self.arena_order {
            let buffer = &self.buffers[index];
            let (changed, protected) = buffer.changes(direction);
            let may_span =
                protected.is_empty() && buffer.is_transferred(direction) && wanted(index, buffer);
            let Some(offset) = self.arena_offset(buffer).filter(|_| may_span) else {
                if self.touches_an_arena(buffer) {
                    finish(run.take())?;
                }
                transfer_each(index, 0..usize::MAX)?;
                continue;
            };
            for range in changed.iter() {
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

/// # Safety
///
/// As for [`crate::backend::Queue::submit`].
pub(super) unsafe fn submit_transfer(stream: &Stream, transfer: Transfer) -> Result<()> {
    if transfer.bytes == 0 || transfer.rows == 0 {
        return Ok(());
    }
    // SAFETY: the caller keeps both sides allocated and free of conflicts until the transfer has run.
    unsafe { stream.timeline().submit(Op::Transfer(transfer), &[]) }
}
