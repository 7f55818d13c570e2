//! From the pinned twin to the device.

use super::placement::Fit;
use super::{Access, Buffer, HEADER, Part, Scope, Twin, outbox};
use crate::backend::Direction;
use crate::{Result, Stream};

impl Twin {
    /// Sends all that is unsent.
    ///
    /// # Safety
    ///
    /// No view of the pinned twin exists.
    pub unsafe fn copy_to_device(&mut self, stream: &Stream) -> Result<()> {
        self.context.check_stream(stream, "mirror")?;
        self.check_complete(Scope::WHOLE)?;
        if self.needs_upload {
            // SAFETY: the caller rules out views.
            unsafe { self.arrange_host(Fit::Roomy, |_, buffer| buffer.reserved) }?;
        }
        self.send(Scope::WHOLE, stream).map(drop)
    }

    /// Sends a part, changed or not, but for the bytes that are newer on the device.
    pub fn copy_part_to_device(&mut self, part: Part, stream: &Stream) -> Result<()> {
        let (place, pieces) = self.locate_to_copy(part, Direction::Upload, stream)?;
        self.check_loans(place.scope, Access::Write)?;
        if self.buffer_of(place.scope).is_none() {
            // The value is read on the host, for the shadow.
            (self.hazards.transfers(place.scope, Access::Read))
                .try_for_each(|download| download.wait())?;
        }
        let own = &self.buffers[self.plan.buffers_of(place.scope)];
        let is_described = !own.is_empty()
            && own
                .iter()
                .all(|buffer| buffer.described && buffer.nest.is_linked());
        if !is_described {
            for (index, bytes) in pieces {
                let Buffer {
                    unsent, unfetched, ..
                } = &mut self.buffers[index];
                unfetched.gaps(bytes).for_each(|bytes| unsent.add(bytes));
            }
            self.needs_upload = true;
            return self.send(place.scope, stream).map(drop);
        }
        let _range = self.trace("upload");
        self.write_device(stream, place.scope, |twin, reads_pinned| {
            *reads_pinned = true;
            for (index, bytes) in pieces {
                let buffer = &mut twin.buffers[index];
                buffer.textures.outdate();
                // SAFETY: `write_device` orders and records, and both sides have the same extent.
                let transfer = |bytes| unsafe { buffer.transfer(stream, Direction::Upload, bytes) };
                buffer
                    .unfetched
                    .gaps(bytes.clone())
                    .try_for_each(transfer)?;
                buffer.unsent.remove(bytes);
            }
            Ok(())
        })
    }

    /// As [`send`](Self::send), for a use of the device twin that needs it.
    #[inline]
    pub(super) fn upload_implicitly(&mut self, scope: Scope, stream: &Stream) -> Result<()> {
        if self.needs_upload && self.send(scope, stream)? {
            self.context.counters().implicit_transfers.add(1);
        }
        Ok(())
    }

    /// Makes a scope of the device twin current, in `stream`'s order, and says whether that took a transfer.
    /// Views for reading may exist.
    ///
    /// It finds device memory for the other fields too. So no later argument of the same launch, and no
    /// other thread, moves a buffer whose address has been handed out.
    pub(super) fn send(&mut self, scope: Scope, stream: &Stream) -> Result<bool> {
        if !self.needs_upload {
            return Ok(false);
        }
        let sent = self
            .scatter_long_logs(scope, stream)
            .and_then(|scattered| Ok(self.send_changes(scope, stream)? || scattered))
            .map_err(|error| error.during("cannot upload the mirror"))?;
        self.needs_upload = !scope.is_whole() && self.lacks_upload(Scope::WHOLE);
        Ok(sent)
    }

    fn lacks_upload(&self, scope: Scope) -> bool {
        let own = &self.buffers[self.plan.buffers_of(scope)];
        self.buffers[HEADER]
            .unsent
            .overlaps(&self.plan.header_of(scope))
            || own
                .iter()
                .any(|buffer| buffer.lacks_upload() || !buffer.nest.is_linked())
    }

    fn send_changes(&mut self, scope: Scope, stream: &Stream) -> Result<bool> {
        self.drain_edit_logs();
        let mut moving = self.moving(Fit::Roomy);
        if let Some(others) = moving.take_if(|moving| !scope.covers(*moving)) {
            // SAFETY: `write_device` orders and records.
            self.write_device(stream, others, |twin, _| unsafe {
                twin.arrange_device(stream, Fit::Roomy)
            })?;
        }
        if moving.is_none() && !self.lacks_upload(scope) {
            return Ok(false);
        }
        self.check_loans(scope, Access::Write)?;
        let _range = self.trace("upload");
        let is_unzeroed =
            moving.is_some() && scope.is_whole() && self.place_arena_to_overwrite()?;
        let sent = self.write_device(stream, scope, |twin, reads_pinned| {
            // SAFETY: `write_device` orders and records, and nothing has been sent yet.
            unsafe {
                if moving.is_some() {
                    twin.arrange_device(stream, Fit::Roomy)?;
                }
                twin.link_nests(scope, stream, reads_pinned)?;
                twin.describe_buffers(scope);
                let through_outbox = twin.send_header(scope, stream, moving.is_some())?;
                Ok(twin.send_buffers(scope, stream, reads_pinned)? || through_outbox)
            }
        });
        if is_unzeroed && sent.is_err() {
            self.retire_device_arena();
        }
        sent
    }

    /// Sends a scope's bytes of the header if the outbox suits them, and says so. Otherwise it readies
    /// them to go from the pinned twin, with the buffers.
    ///
    /// # Safety
    ///
    /// The caller has ordered `stream` to write the scope, which is placed, and will record that.
    unsafe fn send_header(
        &mut self,
        scope: Scope,
        stream: &Stream,
        has_moved: bool,
    ) -> Result<bool> {
        let header = &self.buffers[HEADER];
        let Some(hull) = header.unsent.hull(self.plan.header_of(scope)) else {
            return Ok(false);
        };
        for range in header.unsent.within(hull.clone()) {
            // SAFETY: the values are unsent, and a view for writing cannot exist while the scope is used.
            unsafe {
                self.shadow
                    .take_values(header, &self.plan.value_bytes, range)
            };
        }
        let shares_a_transfer = |buffer: &Buffer| {
            !buffer.unsent.is_empty()
                && buffer.is_transferred(Direction::Upload)
                && self.arena_offset(buffer).is_some()
        };
        let is_alone = !(scope.is_whole() && self.buffers[1..].iter().any(shares_a_transfer));
        // A mirror that is sent only once is spared the outbox's memory. A graph needs the same
        // addresses in every cycle, which the outbox does not give.
        let is_first = has_moved
            && self.outbox.is_none()
            && self
                .hazards
                .transfers(scope, Access::Write)
                .next()
                .is_none();
        if !is_alone
            || is_first
            || hull.len() > outbox::MAX_BYTES
            || stream.timeline().is_deferring()
        {
            return self.pin_descriptors(scope).map(|()| false);
        }
        let _range = self.trace_run(&hull);
        // SAFETY: the caller has ordered the stream to write the scope, and will record that.
        unsafe { self.send_shadow(scope, stream) }.map(|()| true)
    }

    /// Sends the rest of a scope's unsent bytes, and says whether any crossed the bus.
    ///
    /// # Safety
    ///
    /// As for [`send_header`](Self::send_header), which has been called.
    unsafe fn send_buffers(
        &mut self,
        scope: Scope,
        stream: &Stream,
        reads_pinned: &mut bool,
    ) -> Result<bool> {
        let (own, header_bytes) = (self.plan.buffers_of(scope), self.plan.header_of(scope));
        let (mut any, mut uploads) = (false, self.buffers[HEADER].unsent.overlaps(&header_bytes));
        for index in own.clone() {
            if !self.buffers[index].unsent.is_empty() {
                (any, uploads) = (
                    true,
                    uploads || self.buffers[index].is_transferred(Direction::Upload),
                );
                self.retire_surplus_textures(index);
                // SAFETY: the caller has ordered the stream to write the scope, and will record that.
                unsafe { self.scatter(index, scope, stream, reads_pinned) }?;
            }
        }
        if !any && !uploads {
            return Ok(false);
        }
        *reads_pinned |= uploads;
        // SAFETY: the caller has ordered the stream to write the scope, and will record that.
        unsafe { self.transfer_changes(scope, stream, Direction::Upload, |_, _| true) }?;
        self.buffers[HEADER].unsent.remove(header_bytes);
        self.buffers[own].iter_mut().for_each(Buffer::note_all_sent);
        Ok(uploads)
    }

    /// Orders `stream` to write a scope of the device twin, runs `work`, and records whatever that queued,
    /// also if it panics. `work` sets its flag before it queues anything that reads the pinned twin.
    pub(super) fn write_device<R>(
        &mut self,
        stream: &Stream,
        scope: Scope,
        work: impl FnOnce(&mut Self, &mut bool) -> Result<R>,
    ) -> Result<R> {
        self.hazards.order(stream, scope, Access::Write)?;
        let mut state = scopeguard::guard((self, false), |(twin, reads_pinned)| {
            let tick = if reads_pinned {
                stream.timeline().mark()
            } else {
                stream.timeline().mark_later()
            };
            twin.hazards.record(stream, tick, scope, Access::Write);
            if reads_pinned {
                twin.hazards.record_upload(stream, tick, scope);
            }
        });
        let (twin, reads_pinned) = &mut *state;
        work(twin, reads_pinned)
    }
}
