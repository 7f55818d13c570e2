//! From the pinned twin to the device.

use std::ops::Range;

use super::placement::Fit;
use super::{Access, HEADER, Tear, Twin, outbox};
use crate::backend::Direction;
use crate::{Result, Stream};

impl Twin {
    /// Sends all that is unsent. With `force`, it overwrites the device's changes to the same bytes.
    ///
    /// # Safety
    ///
    /// No view of the pinned twin exists.
    pub unsafe fn copy_to_device(&mut self, stream: &Stream, force: bool) -> Result<()> {
        self.context.admit(stream, "mirror")?;
        self.check_whole(Tear::Both)?;
        self.settle();
        if force {
            self.buffers
                .iter_mut()
                .for_each(|buffer| buffer.unfetched.remove_all(&buffer.unsent));
        }
        // SAFETY: the caller, `Mirrored`, rules out views with `&mut self`.
        unsafe { self.arrange_host(Fit::Roomy, |_, buffer| buffer.reserved) }?;
        self.upload(stream)
    }

    /// Makes the device twin a whole value, if it is not. Views for reading may exist.
    pub(super) fn complete(&mut self, stream: &Stream) -> Result<()> {
        self.check_whole(Tear::Both)?;
        self.settle();
        if self.incomplete {
            self.upload(stream)
        } else {
            Ok(())
        }
    }

    pub(super) fn upload(&mut self, stream: &Stream) -> Result<()> {
        self.check_no_conflict()?;
        if !self.incomplete
            && !self.is_reshaped()
            && self.buffers.iter().all(|buffer| buffer.unsent.is_empty())
        {
            return Ok(());
        }
        let _range = self.trace("upload");
        self.write_device(stream, |twin, reads_pinned| {
            twin.incomplete = true;
            // SAFETY: `write_device` orders and records.
            unsafe { twin.arrange_device(stream, Fit::Roomy, None) }?;
            twin.describe_buffers();
            // SAFETY: `write_device` orders and records, and nothing has been sent yet.
            unsafe { twin.link_nests(stream, reads_pinned) }?;
            let header = &twin.buffers[HEADER];
            for range in header.unsent.iter() {
                twin.shadow.take_values(header, &twin.value_bytes, range);
            }
            let alone = twin.buffers[1..].iter().all(|buffer| {
                buffer.unsent.is_empty()
                    || !buffer.takes_contents()
                    || twin.arena_offset(buffer).is_none()
            });
            match header.unsent.hull() {
                // A graph needs the same addresses in every cycle, which the outbox does not give.
                Some(hull)
                    if alone
                        && hull.len() <= outbox::MAX_BYTES
                        && !stream.timeline().is_deferring() =>
                {
                    let _range = twin.trace_run(&hull);
                    // SAFETY: `write_device` orders and records.
                    unsafe { twin.send_shadow(stream) }?;
                }
                Some(_) => twin.pin_descriptors()?,
                None => {}
            }
            if twin.buffers.iter().any(|buffer| !buffer.unsent.is_empty()) {
                let uploads =
                    |buffer: &super::Buffer| buffer.takes_contents() && !buffer.unsent.is_empty();
                *reads_pinned |= twin.buffers.iter().any(uploads);
                // SAFETY: `write_device` orders and records.
                unsafe { twin.transfer_changes(stream, Direction::Upload) }?;
                twin.buffers
                    .iter_mut()
                    .for_each(super::Buffer::note_all_sent);
            }
            twin.incomplete = false;
            Ok(())
        })
        .map_err(|error| error.during("cannot upload the mirror"))?;
        self.unstage_residents();
        Ok(())
    }

    /// Orders `stream` to write the device twin, runs `work`, and records whatever that queued,
    /// also if it panics. `work` sets its flag before it queues anything that reads the pinned twin.
    pub(super) fn write_device(
        &mut self,
        stream: &Stream,
        work: impl FnOnce(&mut Self, &mut bool) -> Result<()>,
    ) -> Result<()> {
        self.hazards.order(stream, Access::Write)?;
        let mut state = scopeguard::guard((self, false), |(twin, reads_pinned)| {
            let tick = if reads_pinned {
                stream.timeline().mark()
            } else {
                stream.timeline().mark_later()
            };
            twin.hazards.record(stream, tick, Access::Write);
            if reads_pinned {
                twin.hazards.record_upload(stream, tick);
            }
        });
        let (twin, reads_pinned) = &mut *state;
        work(twin, reads_pinned)
    }

    /// Sends the header's unsent bytes from the shadow, through the outbox.
    ///
    /// # Safety
    ///
    /// The caller has ordered `stream` to write the device twin, which is placed, and will record that.
    pub(super) unsafe fn send_shadow(&mut self, stream: &Stream) -> Result<()> {
        let (header, shadow) = (&mut self.buffers[HEADER], &self.shadow);
        let outbox = self
            .outbox
            .as_mut()
            .expect("the outbox comes with the arena");
        let address = header.device_address();
        let mut send = |range: Range<usize>| {
            let pieces = shadow.bytes[range.clone()]
                .chunks(outbox::MAX_BYTES)
                .zip(range.step_by(outbox::MAX_BYTES));
            // SAFETY: the caller has ordered the stream to write the device twin and will record
            // that. The range lies within the header.
            pieces.into_iter().try_for_each(|(bytes, offset)| unsafe {
                outbox.send(stream, address + offset, bytes)
            })
        };
        match header.unsent.hull() {
            Some(hull) if hull.len() <= outbox::MAX_BYTES && shadow.is_current() => send(hull)?,
            _ => header.unsent.iter().try_for_each(send)?,
        }
        header.unsent.clear();
        Ok(())
    }

    /// Brings the descriptors in the pinned header up to date, so that it can be sent as it is.
    pub(super) fn pin_descriptors(&mut self) -> Result<()> {
        if self.shadow.pinned_differs {
            self.hazards.wait_for_transfers()?;
            for range in self.descriptor_bytes.iter() {
                // SAFETY: no transfer is in flight, and no view refers to a descriptor.
                unsafe {
                    (*self.buffers[HEADER].host_bytes(range.clone()))
                        .copy_from_slice(&self.shadow.bytes[range])
                };
            }
            self.shadow.pinned_differs = false;
        }
        Ok(())
    }
}

impl super::Shadow {
    pub(super) fn is_current(&self) -> bool {
        self.unknown.is_empty() && self.arriving.is_empty()
    }

    /// Copies the values within `range` from the pinned header, where no download is writing them.
    pub(super) fn take_values(
        &mut self,
        header: &super::Buffer,
        values: &super::Ranges,
        range: Range<usize>,
    ) {
        for value in values
            .iter()
            .skip_while(|value| value.end <= range.start)
            .take_while(|value| value.start < range.end)
        {
            let both = value.start.max(range.start)..value.end.min(range.end);
            // SAFETY: callers pass bytes that are unsent, which downloads avoid, or have waited.
            // A view for writing cannot exist while the mirror is used.
            self.bytes[both.clone()].copy_from_slice(unsafe { &*header.host_bytes(both) });
        }
        self.unknown.remove(range.clone());
        self.arriving.remove(range);
    }
}
