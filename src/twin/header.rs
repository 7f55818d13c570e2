//! Keeping the header on the device, and its shadow, up to date.

use std::ops::Range;

use super::outbox::Outbox;
use super::{HEADER, Need, Part, Scope, Twin, outbox};
use crate::{Result, Stream};

impl Twin {
    /// Brings a scope's values in the shadow up to date. It blocks if a kernel may have changed one.
    #[inline]
    pub(super) fn refresh_shadow(&mut self, scope: Scope) -> Result<()> {
        if self.shadow.stale.is_empty() || !self.shadow.stale.overlaps(&self.plan.header_of(scope))
        {
            return Ok(());
        }
        while let Some(pending) = self.fetch_step(Part::new(scope), Need::Values)? {
            pending.wait()?;
        }
        let (header, bytes) = (&self.buffers[HEADER], self.plan.header_of(scope));
        // SAFETY: the downloads are over, and a view for writing cannot exist while the scope is used.
        unsafe {
            self.shadow
                .take_values(header, &self.plan.value_bytes, bytes)
        };
        Ok(())
    }

    /// Gives the shadow a scope's lengths and addresses, and marks the descriptors that this changes as unsent.
    pub(super) fn describe_buffers(&mut self, scope: Scope) {
        self.buffers[HEADER].device_bytes = self.shadow.bytes.len();
        self.buffers[HEADER].described = true;
        for index in self.plan.buffers_of(scope) {
            let buffer = &mut self.buffers[index];
            if std::mem::replace(&mut buffer.described, true) {
                continue;
            }
            buffer.device_bytes = buffer.extent.bytes();
            let (layout, extent, address) = (buffer.layout, buffer.extent, buffer.device_address());
            let place = layout.descriptor.clone();
            if layout.parent.is_none()
                && layout.describe(extent, address, &mut self.shadow.bytes[place.clone()])
            {
                self.shadow.pinned_differs = true;
                self.buffers[HEADER].unsent.add(place);
            }
        }
    }

    /// Allocates now what the first small upload would.
    pub fn reserve_outbox(&mut self) -> Result<()> {
        Outbox::new(&self.context).map(|outbox| self.outbox = Some(outbox))
    }

    /// Has the descriptors sent again, if a kernel could have written over them.
    #[inline]
    pub(super) fn resend_exposed_descriptors(&mut self) {
        if std::mem::take(&mut self.shadow.descriptors_exposed) {
            self.buffers[HEADER]
                .unsent
                .add_all(&self.plan.descriptor_bytes);
        }
    }

    /// Sends a scope's unsent bytes of the header from the shadow, through the outbox.
    ///
    /// # Safety
    ///
    /// The caller has ordered `stream` to write the scope, which is placed, and will record that.
    pub(super) unsafe fn send_shadow(&mut self, scope: Scope, stream: &Stream) -> Result<()> {
        let (header, shadow) = (&mut self.buffers[HEADER], &self.shadow);
        let Some(hull) = header.unsent.hull(self.plan.header_of(scope)) else {
            return Ok(());
        };
        let outbox = match &mut self.outbox {
            Some(outbox) => outbox,
            none => none.insert(Outbox::new(&self.context)?),
        };
        let address = header.device_address();
        let mut send = |range: Range<usize>| {
            let mut pieces = (shadow.bytes[range.clone()].chunks(outbox::MAX_BYTES))
                .zip(range.step_by(outbox::MAX_BYTES));
            // SAFETY: the caller has ordered the stream to write the scope and will record that. The
            // range lies within it.
            pieces.try_for_each(|(bytes, offset)| unsafe {
                outbox.send(stream, address + offset, bytes)
            })
        };
        if hull.len() <= outbox::MAX_BYTES && !shadow.stale.overlaps(&hull) {
            send(hull.clone())?;
        } else {
            header.unsent.within(hull.clone()).try_for_each(send)?;
        }
        header.unsent.remove(hull);
        Ok(())
    }

    /// Brings a scope's descriptors in the pinned header up to date, so that they can be sent from there.
    pub(super) fn pin_descriptors(&mut self, scope: Scope) -> Result<()> {
        let (header, bytes) = (&self.buffers[HEADER], self.plan.header_of(scope));
        if !self.shadow.pinned_differs {
            return Ok(());
        }
        // Only the whole mirror's transfers span descriptors that are not unsent.
        let is_sent = |range: &Range<usize>| scope.is_whole() || header.unsent.overlaps(range);
        for range in self.plan.descriptor_bytes.within(bytes).filter(is_sent) {
            self.hazards.wait_for_transfers(scope)?;
            // SAFETY: no transfer of the scope is in flight, and no view refers to a descriptor.
            unsafe {
                (*header.host_bytes(range.clone())).copy_from_slice(&self.shadow.bytes[range])
            };
        }
        self.shadow.pinned_differs = !scope.is_whole();
        Ok(())
    }
}
