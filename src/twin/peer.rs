//! From one device twin to another, as a whole.

use super::placement::Fit;
use super::transfers::submit_transfer;
use super::{Access, HEADER, Part, Request, Scope, Twin, Writes};
use crate::backend::{Direction, Transfer};
use crate::schema::Holds;
use crate::{Result, Stream};

const WHOLE: Scope = Scope::WHOLE;

impl Twin {
    /// # Safety
    ///
    /// Both mirrors have one plan, and no view of this one's pinned twin exists.
    pub unsafe fn copy_from_twin(&mut self, source: &mut Self, stream: &Stream) -> Result<()> {
        let _range = self.trace("copy");
        self.context.check_stream(stream, "target mirror")?;
        self.check_loans(WHOLE, Access::Write)?;
        let request = Request::new(Part::WHOLE, Writes::Nothing);
        source.begin_as_source(&request, stream)?;
        let source = scopeguard::guard(source, |source| {
            source.end(&request, stream, stream.timeline().mark())
        });
        let source = &**source;
        self.drain_edit_logs();
        self.needs_upload = true;
        // SAFETY: the caller rules out views of this mirror.
        unsafe {
            self.arrange_host(Fit::Roomy, |index, own| {
                own.capacity_for(source.buffers[index].extent.bytes())
            })
        }?;
        self.write_device(stream, WHOLE, |twin, reads_pinned| {
            twin.mark_incomplete(WHOLE);
            for (to, from) in twin.buffers.iter_mut().zip(&source.buffers).skip(1) {
                to.replace(from.extent);
                to.nest.copy_shapes(&from.nest);
            }
            // SAFETY: `write_device` orders and records for the target, and the source is ordered too.
            unsafe {
                twin.arrange_device(stream, Fit::Roomy)?;
                twin.take_buffers(source, stream)?;
                twin.link_nests(WHOLE, stream, reads_pinned)?;
                twin.take_header(source, stream)?;
            }
            twin.mark_complete(WHOLE);
            twin.suspects.clone_from(&source.suspects);
            (twin.needs_upload, twin.found_invalid) = (false, false);
            Ok(())
        })
    }

    /// # Safety
    ///
    /// `stream` is ordered to read `source` and to write `self`, which has its extents on both sides.
    unsafe fn take_buffers(&mut self, source: &Self, stream: &Stream) -> Result<()> {
        let direction = Direction::FromContext(source.context.backend().handle());
        for (to, from) in self.buffers.iter_mut().zip(&source.buffers).skip(1) {
            let (layout, extent) = (to.layout, to.extent);
            to.unsent.clear();
            to.mark_unchecked(to.units());
            // Descriptors point into the source, so `link_nests` writes them anew.
            if layout.holds != Holds::Descriptors {
                layout.runs(extent, to.units(), |bytes| to.note_written(bytes));
                let _range = crate::trace::range(|| layout.name.clone());
                let transfer = Transfer::linear(
                    direction,
                    to.device_address(),
                    from.device_address(),
                    extent.bytes(),
                );
                // SAFETY: the caller has ordered the stream to read the source and write the target, and
                // has made room in that.
                unsafe { submit_transfer(stream, transfer) }?;
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`take_buffers`](Self::take_buffers).
    unsafe fn take_header(&mut self, source: &Self, stream: &Stream) -> Result<()> {
        self.describe_buffers(WHOLE);
        self.resend_exposed_descriptors();
        let (header, shadow, plan) = (&mut self.buffers[HEADER], &mut self.shadow, self.plan);
        for range in plan.value_bytes.iter() {
            shadow.bytes[range.clone()].copy_from_slice(&source.shadow.bytes[range.clone()]);
            header.unfetched.add(range.clone());
            header.unsent.remove(range);
        }
        shadow.stale.clear();
        shadow.stale.add_all(&source.shadow.stale);

        // Only descriptors that changed come from the host. Between two contexts on one GPU, an
        // upload beside the copies costs two context switches.
        let direction = Direction::FromContext(source.context.backend().handle());
        let (to, from) = (
            header.device_address(),
            source.buffers[HEADER].device_address(),
        );
        let between = plan.descriptor_bytes.gaps(0..shadow.bytes.len());
        for bytes in between.filter(|bytes| plan.value_bytes.overlaps(bytes)) {
            let transfer =
                Transfer::linear(direction, to + bytes.start, from + bytes.start, bytes.len());
            // SAFETY: the caller has ordered the stream to read the source and write the target, and
            // both headers hold these bytes.
            unsafe { submit_transfer(stream, transfer) }?;
        }
        // SAFETY: the caller has placed the device twin, and ordered the stream to write it.
        unsafe { self.send_shadow(WHOLE, stream) }
    }
}
