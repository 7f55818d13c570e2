//! Pointing a nest's descriptors at its rows, after these have moved on the device.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::{DESCRIPTOR_BYTES, Level};
use crate::backend::{Direction, Transfer};
use crate::twin::placement::submit_transfer;
use crate::twin::{Buffer, Twin};
use crate::{Result, Stream};

impl Level {
    /// The rows whose descriptors are wrong for this buffer.
    fn unlinked(&self, buffer: &Buffer) -> Range<usize> {
        if self.linked_address.load(Relaxed) != buffer.device_address() {
            self.linked_rows.store(0, Relaxed);
            self.linked_address.store(buffer.device_address(), Relaxed);
        }
        self.linked_rows.load(Relaxed)..self.shape.rows()
    }
}

impl Twin {
    /// Brings the descriptors of all rows up to date, and sends those that the unsent bytes do not
    /// take along. It blocks only if some are out of date while a transfer is in flight.
    ///
    /// # Safety
    ///
    /// The caller has ordered `stream` to write the device twin, which is placed, and will record
    /// that. It has queued nothing that reads a nest's pinned bytes.
    pub(in crate::twin) unsafe fn link_nests(
        &mut self,
        stream: &Stream,
        reads_pinned: &mut bool,
    ) -> Result<()> {
        for top in 1..self.buffers.len() {
            if self.buffers[top].nest.span() == 0 {
                continue;
            }
            let (run, levels) = (&self.buffers[top..], &self.buffers[top].nest.levels);
            let stale = || {
                let all = levels
                    .iter()
                    .zip(&run[1..])
                    .map(|(level, buffer)| (level, level.unlinked(buffer)));
                all.filter(|(_, rows)| !rows.is_empty())
            };
            for (level, rows) in stale() {
                self.hazards.wait_for_transfers()?;
                let parent = &run[level.parent];
                for row in rows {
                    let start = row * parent.layout.element_bytes + level.descriptor;
                    // SAFETY: no transfer is in flight, and no view refers to a descriptor.
                    unsafe {
                        (*parent.host_bytes(start..start + DESCRIPTOR_BYTES))
                            .copy_from_slice(&level.describe(row))
                    };
                }
            }
            for (level, rows) in stale() {
                if let Some(transfer) = upload(&run[level.parent], level, rows.clone()) {
                    *reads_pinned = true;
                    // SAFETY: the caller has ordered the stream to write the device twin and will
                    // record that. Both sides hold the parent's elements.
                    unsafe { submit_transfer(stream, transfer) }?;
                }
                level.linked_rows.store(rows.end, Relaxed);
            }
            self.buffers[top].nest.reshaped = false;
        }
        Ok(())
    }
}

/// What sends the descriptors of some rows, unless they are unsent anyway.
fn upload(parent: &Buffer, level: &Level, rows: Range<usize>) -> Option<Transfer> {
    let bytes = parent.bytes_of(rows.clone());
    let mut unsent = parent.unsent.iter();
    if unsent.any(|unsent| unsent.start <= bytes.start && bytes.end <= unsent.end) {
        return None;
    }
    let whole = parent.transfer(Direction::Upload, bytes.clone());
    if !parent.unfetched.overlaps(&bytes) {
        return Some(whole);
    }
    // The values between the descriptors are newer on the device.
    Some(Transfer {
        to: whole.to + level.descriptor,
        from: whole.from + level.descriptor,
        bytes: DESCRIPTOR_BYTES,
        rows: rows.len(),
        to_pitch: parent.layout.element_bytes,
        from_pitch: parent.layout.element_bytes,
        ..whole
    })
}
