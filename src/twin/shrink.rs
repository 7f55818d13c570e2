//! Giving up spare capacity.

use super::placement::Fit;
use super::{Access, Tear, Twin};
use crate::Result;

impl Twin {
    /// Queues the moves, on a stream of its own. The old memory is retired.
    ///
    /// # Safety
    ///
    /// No view of the pinned twin exists.
    pub unsafe fn shrink_to_fit(&mut self) -> Result<()> {
        self.context.failure().check()?;
        self.check_whole(Tear::Both)?;
        self.hazards.check_loans(Access::Write)?;
        self.settle();
        self.check_no_conflict()?;
        // A device twin can no longer have the lengths that the host has given up.
        for buffer in &mut self.buffers {
            if buffer.device_extent.bytes() > buffer.extent.bytes() {
                (buffer.device_extent, self.incomplete) = (buffer.extent, true);
            }
            if !buffer.textures.is_empty() {
                self.hazards.retire(std::mem::take(&mut buffer.textures));
            }
        }
        // SAFETY: the caller rules out views with `&mut self`.
        unsafe { self.arrange_host(Fit::Tight, |_, buffer| buffer.extent.bytes()) }?;
        if self.buffers.iter().all(|buffer| buffer.device.is_none()) {
            return Ok(());
        }
        let stream = self.context.stream()?;
        self.write_device(&stream, |twin, _| {
            twin.incomplete = true;
            // SAFETY: `write_device` orders and records.
            unsafe { twin.arrange_device(&stream, Fit::Tight, None) }
        })?;
        self.upload(&stream)
    }
}
