//! Collects uploads into large batches on the device. One batch fills while the other is
//! transformed and inserted.

use anyhow::Result;
use cumirror::{DeviceOnly, Mirrored, Stream};
use cumirror_kernels::{Batch, Images, Sums};

use super::Gpu;
use super::stages::Stages;
use crate::engine::backend::{Batching, Inserter, OnBad, Upload};
use crate::engine::schedule::Chunk;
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
                on_bad(particle)?;
            }
        }
        if any_bad {
            self.images.host_mut()?.bad.fill(0);
            self.images.copy_to_device(stream)?;
        }
        let mut batch = self.batch.host_mut()?;
        batch.transfers.clear();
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
    lanes: [Lane; 2],
    stages: Stages<'a>,
}

impl<'a> GpuInserter<'a> {
    pub fn new(
        gpu: &'a Gpu,
        imaging: &'a Imaging<'a>,
        batching: Batching,
        on_bad: OnBad<'a>,
    ) -> Result<Self> {
        let (context, shape, capacity) = (gpu.stream.context(), imaging.shape, batching.batch);
        let unpacking = context.priority_stream()?;
        let lane = || -> Result<_> {
            let images = Images {
                side: shape.plane.side,
                pixels: DeviceOnly::new(capacity * (shape.plane.side as usize).pow(2)),
                bad: vec![0; capacity],
            };
            let batch = Batch {
                transfers: Vec::with_capacity(capacity),
                views: Vec::with_capacity(capacity * shape.views_per_image()),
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
            stages: Stages::new(gpu, imaging, capacity)?,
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
            batch.copy_to_device(&self.gpu.stream)?;
            // SAFETY: the lane has the stages' capacity, and `push` filled it from their imaging.
            unsafe { self.stages.insert(images, batch, particles.len(), sums) }?;
        }
        self.lanes.swap(0, 1);
        self.lanes[0].reopen(&self.unpacking, self.on_bad)
    }
}

impl Inserter<Mirrored<Sums>> for GpuInserter<'_> {
    fn push(
        &mut self,
        chunk: &Chunk<'_>,
        upload: &Upload,
        sums: &mut [Mirrored<Sums>],
    ) -> Result<()> {
        let count = chunk.particles.len();
        if self.lanes[0].particles.len() + count > self.capacity {
            self.switch_lanes(sums)?;
        }
        let lane = &mut self.lanes[0];
        let range = lane.particles.len()..lane.particles.len() + count;
        assert!(range.end <= self.capacity && chunk.side == self.imaging.shape.image_side);
        let half_floats = chunk.encoding == Encoding::F16;
        // SAFETY: the upload holds the chunk's images, and the assertion covers the rest.
        unsafe {
            let kernels = &self.gpu.kernels;
            kernels.unpack(
                &self.unpacking,
                upload,
                half_floats,
                chunk.side,
                &mut lane.images,
                range.clone(),
            )
        }?;
        let mut batch = lane.batch.host_mut()?;
        for (image, &particle) in range.zip(chunk.particles) {
            batch.transfers.push(self.imaging.transfer(particle))?;
            for view in self.imaging.views(particle, image) {
                batch.views.push(view)?;
            }
        }
        lane.particles.extend(chunk.particles);
        Ok(())
    }

    fn finish(&mut self, sums: &mut [Mirrored<Sums>]) -> Result<()> {
        self.switch_lanes(sums)?;
        self.switch_lanes(sums)?;
        Ok(self.gpu.stream.synchronize()?)
    }
}
