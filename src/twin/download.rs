//! From the device to the pinned twin.

use super::locate::Pieces;
use super::{Access, Buffer, HEADER, Part, Place, Scope, Twin};
use crate::backend::Direction;
use crate::{Result, Stream};

impl Twin {
    /// Fetches all that is unfetched.
    pub fn copy_to_host(&mut self, stream: &Stream) -> Result<()> {
        self.context.check_stream(stream, "mirror")?;
        self.check_complete(Scope::WHOLE)?;
        if self
            .buffers
            .iter()
            .all(|buffer| buffer.unfetched.is_empty())
        {
            return Ok(());
        }
        self.check_loans(Scope::WHOLE, Access::Read)?;
        self.download(&self.locate(Part::WHOLE)?, stream, |_, _| true)
    }

    /// Fetches a part, changed or not, but for the bytes that are newer on the host.
    ///
    /// # Safety
    ///
    /// No view of the pinned twin exists.
    pub unsafe fn copy_part_to_host(&mut self, part: Part, stream: &Stream) -> Result<()> {
        let (place, pieces) = self.locate_to_copy(part, Direction::Download, stream)?;
        self.check_loans(place.scope, Access::Read)?;
        self.mark_unchecked(&place);
        self.write_host(stream, place.scope, |twin| {
            for (index, bytes) in pieces {
                let buffer = &mut twin.buffers[index];
                let unsent = std::mem::take(&mut buffer.unsent);
                let transferred = unsent.gaps(bytes).try_for_each(|bytes| {
                    // SAFETY: `write_host` orders and records, there is no view, and the device holds
                    // every byte that is not unsent.
                    unsafe { buffer.transfer(stream, Direction::Download, bytes.clone()) }
                        .map(|()| buffer.note_fetched(bytes))
                });
                buffer.unsent = unsent;
                transferred?;
            }
            Ok(())
        })
    }

    /// The place of a part that is to be copied between the twins, and the pieces that this moves.
    pub(super) fn locate_to_copy(
        &mut self,
        part: Part,
        direction: Direction,
        stream: &Stream,
    ) -> Result<(Place, Pieces)> {
        self.context.check_stream(stream, "mirror")?;
        let place = self.locate(part)?;
        self.check_complete(place.scope)?;
        self.drain_edit_logs();
        let mut pieces = self.pieces(&place);
        let first = pieces.first().map(|&(index, _)| index);
        // The elements of a nest may hold buffers that go only the other way, as a map's keys do.
        pieces.retain(|(index, _)| self.buffers[*index].is_transferred(direction));
        if let Some(index) = first.filter(|_| pieces.is_empty()) {
            self.buffers[index].check_transferred(direction)?;
        }
        Ok((place, pieces))
    }

    /// Fetches what is unfetched in a place, in the buffers that are `wanted`.
    ///
    /// No view can show those bytes: each fetches what it shows, and while it lives nothing can write the
    /// device twin there. After a failure they are still unfetched.
    pub(super) fn download(
        &mut self,
        place: &Place,
        stream: &Stream,
        wanted: impl Fn(usize, &Buffer) -> bool,
    ) -> Result<()> {
        self.drain_edit_logs();
        self.write_host(stream, place.scope, |twin| {
            if place.scope.is_whole() {
                twin.shadow.pinned_differs |= !twin.buffers[HEADER].unfetched.is_empty();
                // SAFETY: `write_host` orders and records, and no view shows the bytes.
                unsafe {
                    twin.transfer_changes(place.scope, stream, Direction::Download, &wanted)
                }?;
                for (index, buffer) in twin.buffers.iter_mut().enumerate() {
                    if !buffer.unfetched.is_empty() && wanted(index, buffer) {
                        buffer.note_all_fetched();
                    }
                }
                return Ok(());
            }
            for (index, bytes) in twin.pieces(place) {
                let buffer = &mut twin.buffers[index];
                while wanted(index, buffer)
                    && let Some(range) = buffer.unfetched.last_within(bytes.clone())
                {
                    // SAFETY: `write_host` orders and records, and no view shows the bytes.
                    unsafe { buffer.transfer(stream, Direction::Download, range.clone()) }?;
                    buffer.note_fetched(range);
                }
            }
            Ok(())
        })
    }

    /// Orders `stream` for a download, runs `work`, and records whatever that queued, also if it panics.
    fn write_host(
        &mut self,
        stream: &Stream,
        scope: Scope,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let _range = self.trace("download");
        self.hazards.order_download(stream, scope)?;
        let mut twin = scopeguard::guard(self, |twin| {
            twin.hazards
                .record_download(stream, stream.timeline().mark(), scope);
        });
        work(&mut twin)
    }
}
