//! From one device twin to another.

use super::placement::{Fit, submit_transfer};
use super::{Access, HEADER, Holds, Tear, Twin};
use crate::backend::{Direction, Transfer};
use crate::{Error, ErrorKind, Result, Stream};

impl Twin {
    /// # Safety
    ///
    /// Both mirrors were planned for one type, and no view of this one's pinned twin exists.
    pub unsafe fn copy_from_twin(&mut self, source: &mut Self, stream: &Stream) -> Result<()> {
        let _range = self.trace("copy");
        self.context.admit(stream, "target mirror")?;
        self.hazards.check_loans(Access::Write)?;
        let same_pitch =
            self.context.backend().pitch_alignment() == source.context.backend().pitch_alignment();
        if self.context.is_cuda() != source.context.is_cuda() || !same_pitch {
            let message = "the two mirrors' devices cannot exchange data: go through `copy_into` and `copy_from`";
            return Err(Error::new(ErrorKind::WrongContext, message));
        }
        if source.context == self.context {
            source.complete(stream)?;
        } else {
            self.context.backend().connect(&**source.context.backend());
            source.check_whole(Tear::Both)?;
            source.settle();
            if source.incomplete {
                source.complete(&source.context.stream()?)?;
            }
        }
        source.check_sent(None)?;
        (1..source.buffers.len()).try_for_each(|index| source.check_rows_on_device(index))?;
        self.settle();
        // SAFETY: the caller rules out views of this mirror with `&mut self`.
        unsafe {
            self.arrange_host(Fit::Roomy, |index, own| {
                own.capacity_for(source.buffers[index].device_extent.bytes())
            })
        }?;

        source.hazards.order(stream, Access::Read)?;
        let source = scopeguard::guard(source, |source| {
            source
                .hazards
                .record(stream, stream.timeline().mark(), Access::Read);
        });
        let source = &**source;
        self.write_device(stream, |twin, reads_pinned| {
            twin.incomplete = true;
            // SAFETY: `write_device` orders and records for the target, and the source is ordered too.
            unsafe {
                twin.arrange_device(stream, Fit::Roomy, Some(source))?;
                twin.torn = Some(Tear::Both);
                twin.take_buffers(source, stream)?;
                twin.take_header(source, stream)?;
                twin.link_nests(stream, reads_pinned)?;
            }
            twin.unstage_residents();
            (twin.incomplete, twin.torn) = (false, None);
            Ok(())
        })
    }

    /// # Safety
    ///
    /// `stream` is ordered to read `source` and to write `self`, which has room on both sides.
    unsafe fn take_buffers(&mut self, source: &Self, stream: &Stream) -> Result<()> {
        let direction = Direction::FromContext(source.context.backend().handle());
        for (to, from) in self.buffers.iter_mut().zip(&source.buffers).skip(1) {
            let bytes = from.device_extent.bytes();
            to.replace(from.device_extent);
            to.nest.copy_shapes(&from.nest);
            to.validated = false;
            if to.holds == Holds::Descriptors {
                // They point into the source, so `link_nests` writes them anew.
                to.unsent.clear();
                continue;
            }
            // What `replace` marked as the host's to send is the device's to give.
            std::mem::swap(&mut to.unsent, &mut to.unfetched);
            if !to.is_hosted() {
                to.unfetched.clear();
            }
            to.textures.outdate();
            let _range = crate::trace::range(|| to.layout.name.clone());
            // SAFETY: the caller has ordered the stream to read the source and write the target, and
            // has made room in that.
            unsafe {
                submit_transfer(
                    stream,
                    Transfer::linear(direction, to.device_address(), from.device_address(), bytes),
                )
            }?;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`take_buffers`](Self::take_buffers).
    unsafe fn take_header(&mut self, source: &Self, stream: &Stream) -> Result<()> {
        self.describe_buffers();
        self.distrust_descriptors();
        let (header, shadow) = (&mut self.buffers[HEADER], &mut self.shadow);
        for range in self.value_bytes.iter() {
            shadow.bytes[range.clone()].copy_from_slice(&source.shadow.bytes[range]);
        }
        shadow.arriving.clear();
        shadow.unknown.clear();
        shadow.unknown.add_all(&source.shadow.unknown);
        shadow.unknown.add_all(&source.shadow.arriving);
        header.unfetched.add_all(&self.value_bytes);
        header.unsent.remove_all(&self.value_bytes);

        // Only descriptors that changed come from the host. Between two contexts on one GPU, an
        // upload beside the copies costs two context switches.
        let direction = Direction::FromContext(source.context.backend().handle());
        let (end, mut start) = (shadow.bytes.len(), 0);
        for descriptor in self
            .descriptor_bytes
            .iter()
            .chain(std::iter::once(end..end))
        {
            if self.value_bytes.overlaps(&(start..descriptor.start)) {
                let (to, from) = (
                    header.device_address() + start,
                    source.header_address() + start,
                );
                // SAFETY: the caller has ordered the stream to read the source and write the target,
                // and both headers hold these bytes.
                unsafe {
                    submit_transfer(
                        stream,
                        Transfer::linear(direction, to, from, descriptor.start - start),
                    )
                }?;
            }
            start = descriptor.end;
        }
        // SAFETY: the caller has placed the device twin, and ordered the stream to write it.
        unsafe { self.send_shadow(stream) }
    }
}
