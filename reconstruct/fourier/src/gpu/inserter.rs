//! Collects uploads into large batches on the device. One batch fills while the other is
//! transformed and inserted.

use crate::Result;
use cumirror::{DeviceOnly, LaunchShape, Mirrored, Stream};
use cumirror_kernels::reconstruction::unpack::{PIXELS_PER_THREAD, unpack, unpack_from};
use cumirror_kernels::reconstruction::windows::cut_windows;
use cumirror_kernels::{Address, Batch, Images, Shell, Sums, THREADS, Unpacking, per_image};

use super::buffers::{LANES, LaneBuffers};
use super::card::Gpu;
use super::stages::Stages;
use crate::backend::{Batching, Chunk, Inserter, OnBad, Pixels};
use crate::images::Encoding;
use crate::model::Imaging;

/// One batch.
struct Lane {
    images: Mirrored<Images>,
    batch: Mirrored<Batch>,
    /// The index of each image's particle.
    particles: Vec<u32>,
}

impl Lane {
    /// Reports the bad images of the batch that was last in this lane, and empties it.
    fn reopen(&mut self, stream: &Stream, on_bad: OnBad<'_>) -> Result<()> {
        let mut any_bad = false;
        for (particle, &bad) in self.particles.drain(..).zip(self.images.host()?.bad) {
            if bad != 0 {
                any_bad = true;
                on_bad(particle);
            }
        }
        if any_bad {
            self.images.host_mut()?.bad.fill(0);
            self.images.copy_to_device(stream)?;
        }
        let mut batch = self.batch.host_mut()?;
        batch.treatments.clear();
        batch.views.clear();
        Ok(())
    }
}

pub struct GpuInserter<'a> {
    gpu: &'a Gpu,
    imaging: &'a Imaging<'a>,
    on_bad: OnBad<'a>,
    capacity: usize,
    /// Outranks the insertion, so that uploads are taken, and their slots freed, while that runs.
    unpacking: Stream,
    /// The first is being filled.
    lanes: [Lane; LANES],
    stages: Stages<'a>,
}

impl<'a> GpuInserter<'a> {
    pub fn new(
        gpu: &'a Gpu,
        imaging: &'a Imaging<'a>,
        shell: Shell,
        batching: Batching,
        on_bad: OnBad<'a>,
    ) -> Result<Self> {
        let (context, shape, capacity) = (gpu.stream.context(), imaging.shape, batching.batch);
        let unpacking = context.priority_stream()?;
        let buffers = LaneBuffers::new(shape, capacity);
        let lane = || -> Result<_> {
            let images = Images {
                pixels: DeviceOnly::new(buffers.pixels.len),
                bad: vec![0; buffers.bad.len],
            };
            let batch = Batch {
                treatments: Vec::with_capacity(buffers.treatments.len),
                views: Vec::with_capacity(buffers.slices.len),
            };
            Ok(Lane {
                images: Mirrored::new(context, &images)?,
                batch: Mirrored::with_capacity(context, &batch)?,
                particles: Vec::with_capacity(capacity),
            })
        };
        Ok(Self {
            gpu,
            imaging,
            on_bad,
            capacity,
            lanes: [lane()?, lane()?],
            unpacking,
            stages: Stages::new(gpu, imaging, shell, capacity)?,
        })
    }

    /// Queues the insertion of the batch that was being filled, and turns to the other lane.
    fn switch_lanes(&mut self, sums: &mut [Mirrored<Sums>]) -> Result<()> {
        let Lane {
            images,
            batch,
            particles,
        } = &mut self.lanes[0];
        if !particles.is_empty() {
            images.copy_to_host(&self.unpacking)?;
            let mut is_named = vec![false; sums.len()];
            batch
                .host()?
                .views
                .iter()
                .for_each(|view| is_named[view.target as usize] = true);
            let targets = sums
                .iter_mut()
                .zip(0..)
                .filter(|&(_, at)| is_named[at as usize]);
            batch.copy_to_device(&self.gpu.stream)?;
            // SAFETY: the lane has the stages' capacity, and `push` filled it from their imaging.
            unsafe { self.stages.insert(images, batch, particles, targets) }?;
        }
        self.lanes.swap(0, 1);
        self.lanes[0].reopen(&self.unpacking, self.on_bad)
    }
}

impl Inserter<Mirrored<Sums>> for GpuInserter<'_> {
    fn push(
        &mut self,
        chunk: Chunk<'_>,
        pixels: Pixels<'_>,
        sums: &mut [Mirrored<Sums>],
    ) -> Result<()> {
        let count = chunk.views.len();
        if self.lanes[0].particles.len() + count > self.capacity {
            self.switch_lanes(sums)?;
        }
        let lane = &mut self.lanes[0];
        let range = lane.particles.len()..lane.particles.len() + count;
        assert!(range.end <= self.capacity && chunk.side == self.imaging.shape.image_side);
        let how = Unpacking {
            half_floats: (chunk.encoding == Encoding::F16).into(),
            side: chunk.side as u32,
            padded_side: self.imaging.shape.plane.side as u32,
            first: range.start as u32,
        };
        fill(&self.unpacking, &mut lane.images, chunk, pixels, how)?;
        let mut batch = lane.batch.host_mut()?;
        for (image, &particle) in range.zip(chunk.views) {
            batch.treatments.push(self.imaging.treatment(particle))?;
            for view in self.imaging.views(particle, image) {
                batch.views.push(view)?;
            }
        }
        lane.particles.extend(chunk.views);
        Ok(())
    }

    fn finish(&mut self, sums: &mut [Mirrored<Sums>]) -> Result<()> {
        self.switch_lanes(sums)?;
        self.switch_lanes(sums)?;
        Ok(self.gpu.stream.synchronize()?)
    }
}

/// Queues the copy of a chunk's images to their places in a batch.
fn fill(
    stream: &Stream,
    images: &mut Mirrored<Images>,
    chunk: Chunk<'_>,
    pixels: Pixels<'_>,
    how: Unpacking,
) -> Result<()> {
    let (count, mut batch) = (chunk.views.len(), images.parts());
    let end = (how.first as usize + count) * (how.padded_side as usize).pow(2);
    assert!(how.side <= how.padded_side && end <= batch.pixels.len());
    let shape = per_image(chunk.side.pow(2).div_ceil(PIXELS_PER_THREAD), count);
    match pixels {
        Pixels::Uploaded(upload) => {
            assert!(chunk.bytes() <= upload.shared_parts().len() * size_of::<f32>());
            // SAFETY: the assertions cover the upload and the batch.
            unsafe {
                unpack(
                    stream,
                    shape,
                    &mut batch.pixels,
                    &mut batch.bad,
                    upload,
                    how,
                )
            }?;
        }
        Pixels::Resident { images, first } => images.with_address(stream, |address| {
            let stack = images.shape();
            assert!(
                first as usize + count <= stack.images as usize
                    && stack.image_bytes() == chunk.image_bytes()
            );
            let source = Address {
                start: address + u64::from(first) * chunk.image_bytes() as u64,
                bytes: chunk.bytes(),
            };
            // SAFETY: `DeviceImages` vouches for its stack at that address, and the assertions keep the
            // run within it and within the batch.
            unsafe {
                unpack_from(
                    stream,
                    shape,
                    &mut batch.pixels,
                    &mut batch.bad,
                    source,
                    how,
                )
            }
        })??,
        Pixels::Windows { frame, cut, first } => {
            let words = frame.host()?.words;
            let room = words.width() * if cut.half_floats == 0 { 1 } else { 2 };
            assert!((1..=room).contains(&(cut.frame_width as usize)) && words.height() > 0);
            assert!(cut.side as u32 == how.side);
            let (shape, places) = (
                LaunchShape::new(count as u32, THREADS),
                [first as u32, how.first, how.padded_side],
            );
            // SAFETY: the assertions cover the frame and the batch.
            unsafe {
                cut_windows(
                    stream,
                    shape,
                    &mut batch.pixels,
                    &mut batch.bad,
                    frame,
                    cut,
                    places,
                )
            }?;
        }
        Pixels::Unread(_) => unreachable!("a GPU does not read images itself"),
    }
    Ok(())
}
