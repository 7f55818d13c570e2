//! Brings images of one size to a back end, in the way that suits the images and the back end.
//!
//! | The images | How they arrive |
//! |---|---|
//! | Are on the GPU already | They are used where they lie |
//! | Are windows of large frames | Frame by frame, in `frames.rs` |
//! | Must be read for a GPU | Through a ring of uploads, in `uploads.rs` |
//! | Must be read for the CPU | Each thread reads the images that it will transform |

use std::ops::Range;
use std::time::Instant;

use super::feed::{Feed, Push};
use super::store::StoredSums;
use crate::backend::{Backend, Chunk, Pixels, UnreadImages};
use crate::images::{DeviceImages, ImageReader};
use crate::{Error, Result};

impl<'t> Feed<'_, 't> {
    /// Runs until no batch is left, or the tracker stops. Returns when the first image could be
    /// taken, and when the last was in the sums. After an error the sums are invalid.
    pub fn run<B: Backend>(&self, backend: &B, sums: &mut StoredSums<B>) -> Result<[Instant; 2]> {
        let result = match (self.resident, &self.windows) {
            (Some(images), _) => {
                self.insert(backend, sums, |push| self.push_resident(images, push))
            }
            (None, Some(windows)) => self.run_frames(windows, backend, sums),
            (None, None) if B::READS_IMAGES => {
                self.insert(backend, sums, |push| self.push_unread(push))
            }
            (None, None) => self.run_uploads(backend, sums),
        };
        // The other back ends need not go on.
        result.inspect_err(|_| self.tracker.stop(Error::Lost))
    }

    fn push_resident(&self, images: &DeviceImages<'_>, push: Push<'_, 't>) -> Result<()> {
        let chunks = self.batches.chunks(self.batching.batch);
        for (first, run) in chunks.flat_map(|chunk| self.catalogue.runs(chunk)) {
            let first = first.image;
            if !push(run, Pixels::Resident { images, first })? {
                break;
            }
        }
        Ok(())
    }

    fn push_unread(&self, push: Push<'_, 't>) -> Result<()> {
        for chunk in self.batches.chunks(self.batching.batch) {
            if !push(chunk, Pixels::Unread(&UnreadChunk { feed: self, chunk }))? {
                break;
            }
        }
        Ok(())
    }
}

struct UnreadChunk<'a, 't> {
    feed: &'a Feed<'a, 't>,
    chunk: Chunk<'t>,
}

impl UnreadImages for UnreadChunk<'_, '_> {
    fn reader(&self) -> Box<dyn ImageReader + '_> {
        self.feed.images.reader()
    }

    fn read(&self, reader: &mut dyn ImageReader, images: Range<usize>, out: &mut [u8]) -> bool {
        let (tracker, catalogue) = (self.feed.tracker, self.feed.catalogue);
        let piece = Chunk {
            views: &self.chunk.views[images],
            ..self.chunk
        };
        let is_read = tracker.should_continue()
            && (tracker.or_stop(catalogue.read(piece, reader, out))).is_some();
        if is_read {
            tracker.record_taken(piece.views);
        }
        is_read
    }
}
