//! From the device to the pinned twin.

use super::{HEADER, Tear, Twin};
use crate::backend::Direction;
use crate::{Result, Stream};

impl Twin {
    /// Fetches all that is unfetched. With `force`, it overwrites the host's edits of the same bytes.
    ///
    /// # Safety
    ///
    /// No view of the pinned twin exists.
    pub unsafe fn copy_to_host(&mut self, stream: &Stream, force: bool) -> Result<()> {
        self.context.admit(stream, "mirror")?;
        self.check_whole(Tear::Both)?;
        self.settle();
        if force {
            self.buffers
                .iter_mut()
                .for_each(|buffer| buffer.unsent.remove_all(&buffer.unfetched));
        }
        self.check_no_conflict()?;
        if self
            .buffers
            .iter()
            .any(|buffer| !buffer.unfetched.is_empty())
        {
            self.write_host(stream, |twin| {
                twin.torn = Some(Tear::Host);
                // SAFETY: `write_host` orders and records, and there is no view.
                unsafe { twin.transfer_changes(stream, Direction::Download) }
            })?;
            let header = &self.buffers[HEADER];
            self.shadow.unknown.remove_all(&header.unfetched);
            self.shadow.arriving.add_all(&header.unfetched);
            for buffer in &mut self.buffers {
                while let Some(bytes) = buffer.unfetched.last() {
                    buffer.note_fetched(bytes);
                }
            }
        }
        self.torn = None;
        Ok(())
    }

    /// Orders `stream` for a download, runs `work`, and records whatever that queued, also if it panics.
    pub(super) fn write_host(
        &mut self,
        stream: &Stream,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let _range = self.trace("download");
        self.hazards.order_download(stream)?;
        self.shadow.pinned_differs |= !self.buffers[HEADER].unfetched.is_empty();
        self.buffers
            .iter_mut()
            .for_each(|buffer| buffer.validated = false);
        let mut twin = scopeguard::guard(self, |twin| {
            twin.hazards
                .record_download(stream, stream.timeline().mark());
        });
        work(&mut twin)
    }

    /// Waits for the values that are being downloaded, and takes them into the shadow.
    pub(super) fn absorb_values(&mut self) -> Result<()> {
        while let Some(range) = self.shadow.arriving.first() {
            self.hazards
                .download()
                .into_iter()
                .try_for_each(|download| download.wait())?;
            self.shadow
                .take_values(&self.buffers[HEADER], &self.value_bytes, range);
        }
        Ok(())
    }
}
