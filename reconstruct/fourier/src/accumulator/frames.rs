//! Feeds a back end with whole frames. Many threads fill one pitched image, a band of rows each,
//! while the windows of the one before are cut.

use std::iter::Peekable;
use std::thread;
use std::time::Instant;

use cumirror::{Context, Mirrored, Producer};
use cumirror_kernels::{Corner, Frame as PitchedFrame};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::feed::Feed;
use super::store::StoredSums;
use crate::backend::{Backend, Chunk, Pixels};
use crate::images::Windows;
use crate::memory::{Needs, Room};
use crate::threads::{join, spawn};
use crate::{Error, Result};

/// What one thread reads at a time. It is small, so that all threads finish a frame together.
const BAND_BYTES: usize = 1 << 20;
/// No device aligns its rows to more than this.
const PITCH_BYTES: usize = 512;

/// The chunks of one frame that fall to a back end.
type FrameChunks<'t> = Vec<Chunk<'t>>;

/// The number of frames in the ring: one is filled and one is cut. On a GPU, another is on the bus in between.
fn slots(context: &Context) -> usize {
    2 + usize::from(context.is_cuda())
}

/// What the ring of frames takes.
pub fn needs(windows: &Windows<'_>, context: &Context) -> Needs {
    let bytes = windows.frames().iter().map(|frame| {
        frame.row_bytes().next_multiple_of(PITCH_BYTES) * frame.height
            + frame.centres.len() * size_of::<Corner>()
    });
    let slot = Room::<u8>::new(bytes.max().unwrap_or(0));
    let slot = match context.is_cuda() {
        true => slot.mirrored(),
        false => slot.on_host(),
    };
    slot * slots(context)
}

impl<'t> Feed<'_, 't> {
    /// As [`run`](Self::run), for images that are `windows`.
    pub(super) fn run_frames<B: Backend>(
        &self,
        windows: &Windows<'_>,
        backend: &B,
        sums: &mut StoredSums<B>,
    ) -> Result<[Instant; 2]> {
        let (context, pinning) = (backend.context(), backend.context().clone());
        let (producer, consumer) = cumirror::ring(slots(context), move || {
            Mirrored::new(&pinning, &PitchedFrame::default())
        });
        let readers = backend.feeding(self.batching).readers;
        thread::scope(|scope| {
            let read = move || {
                let pool = ThreadPoolBuilder::new().num_threads(readers).build();
                let pool = pool.map_err(|error| Error::Thread(std::io::Error::other(error)));
                let read = |pool| self.read_frames(windows, context, &pool, &producer);
                self.tracker.or_stop(pool.and_then(read));
            };
            let reader = self.tracker.or_stop(spawn(scope, read));
            // Dropping the consumer ends the reader, however this returns.
            let inserted = self.insert(backend, sums, move |push| {
                while let Ok(Some((pitched, of_frame))) = consumer.receive() {
                    let mut first = 0;
                    for chunk in of_frame {
                        let frame = &windows.frames()[self.stack_of(chunk) as usize];
                        let pixels = Pixels::Windows {
                            frame: &pitched,
                            cut: windows.cutting().of(frame),
                            first,
                        };
                        if !push(chunk, pixels)? {
                            return Ok(());
                        }
                        first += chunk.views.len();
                    }
                }
                Ok(())
            });
            reader.map(join);
            inserted
        })
    }

    fn stack_of(&self, chunk: Chunk<'_>) -> u32 {
        self.catalogue.views[chunk.views[0] as usize].stack
    }

    /// The next frame's chunks.
    fn next_frame(
        &self,
        chunks: &mut Peekable<impl Iterator<Item = Chunk<'t>>>,
    ) -> Option<FrameChunks<'t>> {
        let stack = self.stack_of(*chunks.peek()?);
        let same = || chunks.next_if(|&chunk| self.stack_of(chunk) == stack);
        Some(std::iter::from_fn(same).collect())
    }

    fn read_frames(
        &self,
        windows: &Windows<'_>,
        context: &Context,
        pool: &ThreadPool,
        producer: &Producer<PitchedFrame, FrameChunks<'t>>,
    ) -> Result<()> {
        let stream = context.is_cuda().then(|| context.stream()).transpose()?;
        let view = |index: &u32| &self.catalogue.views[*index as usize];
        let chunks = self.batches.chunks(self.batching.batch).flat_map(|chunk| {
            let parts = chunk.views.chunk_by(|a, b| view(a).stack == view(b).stack);
            parts.map(move |views| Chunk { views, ..chunk })
        });
        let mut chunks = chunks.peekable();
        loop {
            let mut slot = match producer.acquire() {
                Err(error) if error.kind() == cumirror::ErrorKind::Closed => return Ok(()),
                slot => slot?,
            };
            let Some(of_frame) = self.next_frame(&mut chunks) else {
                return Ok(());
            };
            let stack = self.stack_of(of_frame[0]);
            let (frame, mut pitched) = (&windows.frames()[stack as usize], slot.host_mut()?);
            pitched.corners.clear();
            for index in of_frame.iter().flat_map(|chunk| chunk.views) {
                let centre = frame.centres[view(index).image as usize];
                pitched.corners.push(windows.cutting().corner(centre))?;
            }
            let row_bytes = frame.row_bytes();
            (pitched.words).set_size(row_bytes.div_ceil(size_of::<u32>()), frame.height)?;
            let rows = pitched.words.rows_mut();
            let mut rows =
                Vec::from_iter(rows.map(|row| &mut bytemuck::cast_slice_mut(row)[..row_bytes]));
            let band = BAND_BYTES.div_ceil(row_bytes);
            let read = |(index, rows)| windows.pixels().read_rows(stack, index * band, rows);
            pool.install(|| rows.par_chunks_mut(band).enumerate().try_for_each(read))
                .map_err(Error::Source)?;
            if let Some(stream) = &stream {
                slot.copy_to_device(stream)?;
            }
            if slot.submit(of_frame).is_err() {
                return Ok(());
            }
        }
    }
}
