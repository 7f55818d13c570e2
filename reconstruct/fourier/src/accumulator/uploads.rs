//! Feeds a GPU with images that must be read.
//!
//! A reader thread takes a slot of a ring in device memory, and fills it piece by piece through two
//! pinned buffers of its own. One more thread hands the filled slots to the inserter, in order.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use cumirror::{Context, DeviceOnly, Mirrored, Producer, Stream};

use super::feed::Feed;
use super::schedule::Catalogue;
use super::store::StoredSums;
use crate::Result;
use crate::backend::{Backend, Batching, Chunk, Feeding, Pixels, Upload};
use crate::images::ImageReader;
use crate::memory::{Needs, Room};
use crate::model::Shape;
use crate::threads::{join, spawn};

/// Below this, the calls to the driver cost more than the cache saves.
const MIN_PIECE_BYTES: usize = 2 << 20;
/// How much a reader changes the size of its pieces after each one.
const PIECE_STEP_BYTES: usize = 128 << 10;

/// A chunk, and its place among those of its back end.
type NumberedChunk<'t> = (usize, Chunk<'t>);

/// One slot of the ring. A pinned buffer is as large.
fn slot(shape: &Shape, batching: Batching) -> Room<f32> {
    Room::new(batching.upload * shape.image_side.pow(2))
}

/// The memory of the ring and of its readers.
pub fn needs(shape: &Shape, batching: Batching, feeding: Feeding) -> Needs {
    let slot = slot(shape, batching);
    slot.on_device() * feeding.slots + slot.on_host() * (2 * feeding.readers)
}

impl<'t> Feed<'_, 't> {
    /// As [`run`](Self::run), through a ring of uploads.
    pub(super) fn run_uploads<B: Backend>(
        &self,
        backend: &B,
        sums: &mut StoredSums<B>,
    ) -> Result<[Instant; 2]> {
        let (context, feeding) = (backend.context(), backend.feeding(self.batching));
        let words = slot(self.imaging.shape, self.batching).len;
        let (producer, consumer) = cumirror::ring(feeding.slots, {
            let context = context.clone();
            move || Mirrored::new(&context, &DeviceOnly::new(words))
        });
        let chunks = &Mutex::new(self.batches.chunks(self.batching.upload).enumerate());
        thread::scope(|scope| {
            let start = |producer: Producer<_, _>| {
                let read = move || {
                    let read = self.read_chunks(context, &producer, chunks);
                    if self.tracker.or_stop(read).is_none() {
                        producer.close();
                    }
                };
                self.tracker.or_stop(spawn(scope, read))
            };
            let uploads = self.batches.images.div_ceil(self.batching.upload);
            let readers = std::iter::repeat_n(producer, feeding.readers.min(uploads));
            let readers = Vec::from_iter(readers.filter_map(start));
            // Dropping the consumer ends the readers, however this returns.
            let inserted = self.insert(backend, sums, move |push| {
                let (mut early, mut next) = (HashMap::new(), 0);
                // A reader that closes the ring has given the tracker its reason.
                while let Ok(Some((upload, (number, chunk)))) = consumer.receive() {
                    early.insert(number, (upload, chunk));
                    while let Some((upload, chunk)) = early.remove(&next) {
                        if !push(chunk, Pixels::Uploaded(&upload))? {
                            return Ok(());
                        }
                        next += 1;
                    }
                }
                Ok(())
            });
            readers.into_iter().for_each(join);
            inserted
        })
    }

    /// A reader takes a slot before it claims a chunk, so the chunk whose turn it is always has one.
    fn read_chunks(
        &self,
        context: &Context,
        producer: &Producer<DeviceOnly<f32>, NumberedChunk<'t>>,
        chunks: &Mutex<impl Iterator<Item = NumberedChunk<'t>>>,
    ) -> Result<()> {
        let words = slot(self.imaging.shape, self.batching).len;
        let mut uploader = Uploader::new(context, self.images.reader(), words)?;
        let next_chunk = || (chunks.lock().unwrap_or_else(PoisonError::into_inner)).next();
        loop {
            let mut slot = match producer.acquire() {
                Err(error) if error.kind() == cumirror::ErrorKind::Closed => return Ok(()),
                slot => slot?,
            };
            let Some((number, chunk)) = next_chunk() else {
                return Ok(());
            };
            uploader.upload(self.catalogue, chunk, &mut slot)?;
            if slot.submit((number, chunk)).is_err() {
                return Ok(());
            }
        }
    }
}

/// One reader thread's way from the source to the device.
///
/// Small pieces stay in the core's cache, so they are read faster. Large ones cross the bus faster,
/// since it rests between two copies. So pieces grow while the reader has to wait for the bus, and
/// shrink while it does not. Their size has no effect on the result.
struct Uploader<'a> {
    reader: Box<dyn ImageReader + 'a>,
    stream: Stream,
    /// One is filled while the other is on the bus.
    pinned: [Mirrored<Vec<f32>>; 2],
    /// The capacity of each, which is that of a slot.
    words: usize,
    piece_bytes: usize,
}

impl<'a> Uploader<'a> {
    fn new(context: &Context, reader: Box<dyn ImageReader + 'a>, words: usize) -> Result<Self> {
        let empty = || Mirrored::new(context, &Vec::new());
        Ok(Self {
            reader,
            stream: context.stream()?,
            pinned: [empty()?, empty()?],
            words,
            piece_bytes: MIN_PIECE_BYTES,
        })
    }

    /// Reads the images of `chunk`, and queues their upload to the start of `slot`.
    fn upload(
        &mut self,
        catalogue: Catalogue<'_>,
        chunk: Chunk<'_>,
        slot: &mut Upload,
    ) -> Result<()> {
        const WORD: usize = size_of::<f32>();
        // A piece starts on a word, which an odd number of half floats would not.
        let unit = 1 + usize::from(!chunk.image_bytes().is_multiple_of(WORD));
        let pieces = ((chunk.bytes() + self.piece_bytes / 2) / self.piece_bytes).max(1);
        let images_per_piece = chunk.views.len().div_ceil(pieces).next_multiple_of(unit);
        let mut start = 0;
        for views in chunk.views.chunks(images_per_piece) {
            let piece = Chunk { views, ..chunk };
            let end = start + piece.bytes().div_ceil(WORD);
            self.pinned.swap(0, 1);
            self.adapt_piece_size()?;
            let mut words = self.pinned[0].host_mut()?;
            let spare = self.words - words.len();
            words.reserve(spare)?;
            words.set_len(end - start)?;
            let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..piece.bytes()];
            catalogue.read(piece, &mut *self.reader, bytes)?;
            (slot.parts().range_mut(start..end)).upload_from(&mut self.pinned[0], &self.stream)?;
            start = end;
        }
        Ok(())
    }

    fn adapt_piece_size(&mut self) -> Result<()> {
        let is_bus_free = self.pinned[0].completion().is_done()?;
        self.piece_bytes = match is_bus_free {
            true => self.piece_bytes.saturating_sub(PIECE_STEP_BYTES),
            false => (self.piece_bytes + PIECE_STEP_BYTES).min(self.words * size_of::<f32>()),
        }
        .max(MIN_PIECE_BYTES);
        Ok(())
    }
}
