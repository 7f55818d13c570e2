//! Giving up spare capacity.

use super::placement::Fit;
use super::{Access, Scope, Twin};
use crate::Result;

impl Twin {
    /// Queues the moves, on a stream of its own. The old memory is retired.
    ///
    /// # Safety
    ///
    /// No view of the pinned twin exists.
    pub unsafe fn shrink_to_fit(&mut self) -> Result<()> {
        self.context.failure().check()?;
        self.check_complete(Scope::WHOLE)?;
        self.check_loans(Scope::WHOLE, Access::Write)?;
        self.drain_edit_logs();
        self.needs_upload = true;
        // SAFETY: the caller rules out views.
        unsafe { self.pack_nests() }?;
        for buffer in &mut self.buffers {
            if !buffer.textures.is_empty() || buffer.patches.is_some() {
                (self.hazards)
                    .retire((std::mem::take(&mut buffer.textures), buffer.patches.take()));
            }
        }
        // SAFETY: the caller rules out views.
        unsafe { self.arrange_host(Fit::Tight, |_, buffer| buffer.extent.bytes()) }?;
        if self.buffers.iter().all(|buffer| buffer.device.is_none()) {
            return Ok(());
        }
        let stream = self.context.stream()?;
        // SAFETY: `write_device` orders and records.
        self.write_device(&stream, Scope::WHOLE, |twin, _| unsafe {
            twin.arrange_device(&stream, Fit::Tight)
        })?;
        self.send(Scope::WHOLE, &stream)?;
        if let Some(outbox) = self.outbox.take() {
            self.hazards.retire(outbox);
        }
        Ok(())
    }
}
