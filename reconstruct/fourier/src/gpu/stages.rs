//! The kernels that one batch goes through, with the buffers between them.

use cumirror::{BufferPart, LaunchShape, Mirrored, Stream};
use cumirror_kernels::maths::blob::USUAL_BLOB_WINDOW;
use cumirror_kernels::maths::ctf;
use cumirror_kernels::reconstruction::gather::{
    ANY_WINDOW, GATHER_WARPS, USUAL_WINDOW, gather, sample_planes,
};
use cumirror_kernels::reconstruction::scatter::{
    self, Footprint, LARGE_BLOCK, SMALL_BLOCK, scatter,
};
use cumirror_kernels::reconstruction::sidebands::{
    keep_sectors, mask_images, mix_sidebands, split_sidebands,
};
use cumirror_kernels::{
    BRICK_SIDE, Batch, Brick, Cell, Complex, FftKind, Images, Shell, Sums, THREADS, Tables,
    per_brick, scatter_bricks,
};

use super::buffers::StageBuffers;
use super::card::{Gpu, Scratch, scratch};
use super::fft::Fft;
use super::project::Subtrahend;
use crate::Result;
use crate::model::{Imaging, Insertion};

/// What only some methods need.
enum Extra {
    None,
    Sidebands(Scratch<Complex>, Option<Box<Masking>>),
    Planes(Scratch<Cell>),
}

/// The Ewald correction's round trip through real space.
struct Masking {
    lines: u32,
    inverse: Fft,
    mixed: Scratch<Complex>,
    images: Scratch<f32>,
}

pub struct Stages<'a> {
    gpu: &'a Gpu,
    imaging: &'a Imaging<'a>,
    subtrahend: Option<Subtrahend>,
    tables: Mirrored<Tables>,
    bricks: Mirrored<Vec<Brick>>,
    /// Those of a block that sweeps over the bricks.
    warps: usize,
    forward: Fft,
    spectra: Scratch<Complex>,
    extra: Extra,
}

impl<'a> Stages<'a> {
    /// For batches of up to `capacity` images, and sums that hold `shell`.
    pub fn new(
        gpu: &'a Gpu,
        imaging: &'a Imaging<'a>,
        shell: Shell,
        capacity: usize,
    ) -> Result<Self> {
        let (context, shape) = (gpu.stream.context(), imaging.shape);
        let (plane, grid) = (shape.plane, shape.geometry.grid);
        let plan = |kind| gpu.fft(kind, 2, plane.side as usize, capacity);
        let buffers = StageBuffers::new(shape, capacity);
        let sidebands = || scratch(context, buffers.sidebands.len);
        // Only blobs have a margin. The wider they are, the longer a view keeps a brick busy.
        let work = capacity * shape.views_per_image() * plane.margin.max(1) as usize;
        let warps = match shape.insertion {
            Insertion::Blob => GATHER_WARPS,
            _ => gpu.scatter_warps,
        };
        let mut bricks = scatter_bricks(grid, work, warps);
        bricks.retain(|brick| shell.touches(brick.origin, BRICK_SIDE));
        let extra = match shape.insertion {
            Insertion::Trilinear | Insertion::Nearest => Extra::None,
            Insertion::Blob => Extra::Planes(scratch(context, buffers.planes.len)?),
            Insertion::Sidebands { lines: 0 } => Extra::Sidebands(sidebands()?, None),
            Insertion::Sidebands { lines } => {
                let masking = Masking {
                    lines,
                    inverse: plan(FftKind::Inverse)?,
                    mixed: scratch(context, buffers.mixed.len)?,
                    images: scratch(context, buffers.masked.len)?,
                };
                Extra::Sidebands(sidebands()?, Some(Box::new(masking)))
            }
        };
        let subtrahend = imaging
            .subtraction
            .as_ref()
            .map(|subtraction| Subtrahend::new(gpu, subtraction))
            .transpose()?;
        Ok(Self {
            gpu,
            imaging,
            subtrahend,
            tables: gpu.upload(&imaging.tables)?,
            warps,
            bricks: gpu.upload(&bricks)?,
            forward: plan(FftKind::Forward)?,
            spectra: scratch(context, buffers.spectra.len)?,
            extra,
        })
    }

    /// Queues the transform and the insertion of the images of `particles`, into each of the
    /// `targets`: sums, with the number that views name them by.
    ///
    /// # Safety
    /// `images` has the capacity that the stages were made for, and `batch` holds their imaging's
    /// treatments and views for those images, of which there is at least one. The sums come from
    /// [`Sums::zeros`].
    pub unsafe fn insert<'s>(
        &mut self,
        images: &Mirrored<Images>,
        batch: &Mirrored<Batch>,
        particles: &[u32],
        mut targets: impl Iterator<Item = (&'s mut Mirrored<Sums>, u32)>,
    ) -> Result<()> {
        let (stream, shape, count) = (&self.gpu.stream, self.imaging.shape, particles.len());
        self.forward
            .forward(&images.shared_parts().pixels, &mut self.spectra.parts())?;
        if let Some(subtrahend) = &mut self.subtrahend {
            let views = particles
                .iter()
                .map(|&particle| self.imaging.particle(particle));
            subtrahend.subtract(self.gpu, views, &mut self.spectra)?;
        }
        let sweep = Sweep {
            stream,
            bricks: &self.bricks,
            warps: self.warps,
            tables: &self.tables,
            batch,
            images,
            spectra: &self.spectra,
        };
        let is_plain = || -> Result<_> {
            Ok(ctf::is_plain(
                &self.imaging.tables.correction,
                batch.host()?.treatments,
            ))
        };
        // SAFETY: the batch is consistent by the caller's word, and `new` sized the buffers for the
        // capacity and listed the bricks for the method.
        unsafe {
            match &mut self.extra {
                Extra::Planes(planes) => {
                    let (mut planes, bad) = (planes.parts(), &images.shared_parts().bad);
                    let mut planes = planes.range_mut(..count * shape.plane.skewed_cells());
                    sample_planes(
                        stream,
                        &mut planes,
                        &self.tables,
                        batch,
                        &self.spectra,
                        bad,
                        shape.views_per_image(),
                    )?;
                    targets.try_for_each(|target| sweep.gather(target, &planes, shape.plane.margin))
                }
                Extra::Sidebands(sidebands, masking) => {
                    let mut all = sidebands.parts();
                    let mut used = all.range_mut(..2 * count * shape.plane.spectrum_len());
                    match masking {
                        None => split_sidebands(
                            stream,
                            &mut used,
                            &self.tables,
                            &batch.shared_parts().treatments,
                            &self.spectra,
                        )?,
                        Some(masking) => masking.split(&mut self.forward, &mut used, sweep)?,
                    }
                    let sweep = Sweep {
                        spectra: sidebands,
                        ..sweep
                    };
                    sweep.scatter::<scatter::Sidebands>(targets)
                }
                Extra::None if shape.insertion == Insertion::Nearest => {
                    sweep.scatter::<scatter::Nearest>(targets)
                }
                Extra::None if is_plain()? => sweep.scatter::<scatter::Plain>(targets),
                Extra::None => sweep.scatter::<scatter::Trilinear>(targets),
            }
        }
    }
}

/// What the kernels that insert read.
#[derive(Clone, Copy)]
struct Sweep<'a> {
    stream: &'a Stream,
    bricks: &'a Mirrored<Vec<Brick>>,
    warps: usize,
    tables: &'a Mirrored<Tables>,
    batch: &'a Mirrored<Batch>,
    images: &'a Mirrored<Images>,
    spectra: &'a Scratch<Complex>,
}

impl Sweep<'_> {
    fn shape(self) -> LaunchShape {
        per_brick(self.bricks.shared_parts().len(), self.warps)
    }

    /// # Safety
    /// As for the kernel.
    unsafe fn scatter<'s, F: Footprint + 'static>(
        self,
        targets: impl Iterator<Item = (&'s mut Mirrored<Sums>, u32)>,
    ) -> Result<()> {
        for (sums, target) in targets {
            let (mut sums, bad) = (sums.parts(), &self.images.shared_parts().bad);
            let kernel = match self.warps {
                SMALL_BLOCK => scatter::<F, SMALL_BLOCK>,
                _ => scatter::<F, LARGE_BLOCK>,
            };
            let Self {
                stream,
                bricks,
                tables,
                batch,
                spectra,
                ..
            } = self;
            // SAFETY: the caller's promise.
            unsafe {
                kernel(
                    stream,
                    self.shape(),
                    &mut sums.cells,
                    &sums.layout,
                    bricks,
                    tables,
                    batch,
                    spectra,
                    bad,
                    target,
                )
            }?;
        }
        Ok(())
    }

    /// # Safety
    /// As for the kernel. `margin` is that of the tables' plane.
    unsafe fn gather(
        self,
        (sums, target): (&mut Mirrored<Sums>, u32),
        planes: &BufferPart<Cell>,
        margin: i32,
    ) -> Result<()> {
        let (mut sums, views) = (sums.parts(), &self.batch.shared_parts().views);
        let kernel = match margin {
            USUAL_BLOB_WINDOW => gather::<USUAL_WINDOW>,
            _ => gather::<ANY_WINDOW>,
        };
        let Self {
            stream,
            bricks,
            tables,
            ..
        } = self;
        // SAFETY: the caller's promise.
        Ok(unsafe {
            kernel(
                stream,
                self.shape(),
                &mut sums.cells,
                &sums.layout,
                bricks,
                tables,
                views,
                planes,
                target,
            )
        }?)
    }
}

impl Masking {
    /// Writes the sidebands of the batch's spectra. `forward` is planned for as many images as this is.
    fn split(
        &mut self,
        forward: &mut Fft,
        sidebands: &mut BufferPart<Complex>,
        from: Sweep<'_>,
    ) -> Result<()> {
        let Sweep {
            stream,
            tables,
            spectra,
            ..
        } = from;
        let (treatments, mask) = (
            &from.batch.shared_parts().treatments,
            &tables.shared_parts().mask,
        );
        let (mut mixed, mut images) = (self.mixed.parts(), self.images.parts());
        assert!(treatments.len() * mask.len() <= images.len());
        let per_image = LaunchShape::new(treatments.len() as u32, THREADS);
        for cut in (0..self.lines).flat_map(|line| [[line, 0], [line, 1]]) {
            mix_sidebands(
                stream,
                &mut mixed.range_mut(..sidebands.len() / 2),
                tables,
                treatments,
                spectra,
                cut,
            )?;
            self.inverse.inverse(&mut mixed, &mut images)?;
            // SAFETY: there is an image for each block, as asserted.
            unsafe { mask_images(stream, per_image, &mut images, mask) }?;
            forward.forward(&images, &mut mixed)?;
            keep_sectors(stream, sidebands, tables, &mixed, cut)?;
        }
        Ok(())
    }
}
