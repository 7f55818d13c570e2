//! Pointing a nest's descriptors at its rows, after these have moved on the device.

use std::sync::atomic::Ordering::Relaxed;

use super::{DESCRIPTOR_BYTES, Level};
use crate::backend::{Direction, Transfer};
use crate::twin::transfers::submit_transfer;
use crate::twin::{Buffer, Scope, Twin};
use crate::{Result, Stream};

impl Twin {
    /// Brings the descriptors of a scope's rows up to date, and sends those that the unsent bytes do not
    /// take along. It blocks only if some are out of date while a transfer of their nest is in flight.
    ///
    /// # Safety
    ///
    /// The caller has ordered `stream` to write the scope, which is placed, and will record that. It has
    /// queued nothing that reads a nest's pinned bytes.
    #[inline]
    pub(in crate::twin) unsafe fn link_nests(
        &mut self,
        scope: Scope,
        stream: &Stream,
        reads_pinned: &mut bool,
    ) -> Result<()> {
        if !self.plan.has_nests {
            return Ok(());
        }
        for top in self.plan.buffers_of(scope) {
            if self.buffers[top].nest.span() > 0 {
                // SAFETY: the caller's promises are passed on.
                unsafe { self.link(top, stream, reads_pinned) }?;
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`link_nests`](Self::link_nests).
    unsafe fn link(&mut self, top: usize, stream: &Stream, reads_pinned: &mut bool) -> Result<()> {
        // Whatever fails below, the next call starts again.
        let is_all = std::mem::replace(&mut self.buffers[top].nest.unlinked, true);
        let (run, nest) = (&self.buffers[top..], &self.buffers[top].nest);
        let mut stale = smallvec::SmallVec::<[&Level; 8]>::new();
        for (level, buffer) in nest.levels.iter().zip(&run[1..]) {
            let parent = &run[level.parent];
            let has_moved =
                level.address.swap(buffer.device_address(), Relaxed) != buffer.device_address();
            if !(is_all || has_moved) || parent.extent.width == 0 {
                continue;
            }
            self.hazards
                .wait_for_transfers(Scope::slot(parent.layout.slot))?;
            crate::staging::for_units(
                parent.extent.width,
                parent.layout.element_bytes,
                |elements| {
                    for element in elements {
                        let start = element * parent.layout.element_bytes + level.descriptor;
                        let row = if level.parent == 0 {
                            nest.row_of(element)
                        } else {
                            element
                        };
                        // SAFETY: no transfer is in flight, no view refers to a descriptor, and each is written once.
                        unsafe {
                            (*parent.host_bytes(start..start + DESCRIPTOR_BYTES))
                                .copy_from_slice(&level.places().locate(row).1)
                        };
                    }
                },
            );
            stale.push(level);
        }
        for transfer in stale
            .into_iter()
            .filter_map(|level| upload(&run[level.parent], level))
        {
            *reads_pinned = true;
            // SAFETY: the caller has ordered the stream to write the nest and will record that. Both
            // sides hold the parent's elements.
            unsafe { submit_transfer(stream, transfer) }?;
        }
        self.buffers[top].nest.unlinked = false;
        Ok(())
    }
}

/// What sends the descriptors of a level's rows, unless they are unsent anyway.
fn upload(parent: &Buffer, level: &Level) -> Option<Transfer> {
    let (bytes, step) = (parent.extent.bytes(), parent.layout.element_bytes);
    parent.unsent.gaps(0..bytes).next()?;
    let whole = Transfer::linear(
        Direction::Upload,
        parent.device_address(),
        parent.host_address,
        bytes,
    );
    if parent.unfetched.is_empty() {
        return Some(whole);
    }
    // The values between the descriptors are newer on the device.
    Some(Transfer {
        to: whole.to + level.descriptor,
        from: whole.from + level.descriptor,
        bytes: DESCRIPTOR_BYTES,
        rows: parent.extent.width,
        to_pitch: step,
        from_pitch: step,
        ..whole
    })
}
