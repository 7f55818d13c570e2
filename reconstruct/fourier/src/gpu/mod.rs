//! The back end that runs on a CUDA device.

mod buffers;
mod card;
mod emulated_fft;
mod fft;
mod inserter;
mod invert;
pub mod project;
mod stages;
mod staging;
mod transforms;
mod work_areas;

use std::ops::Range;
use std::sync::Arc;

use cumirror::{Context, LaunchShape, Mirrored};
use cumirror_kernels::reconstruction::sums::{self as kernels, WEIGHT_UNITS};
use cumirror_kernels::{Operator, Shell, Sum, Sums, Tap, per_image, per_point};

use self::buffers::{LANES, LaneBuffers, StageBuffers, extent};
pub use self::card::Gpu;
use self::invert::Inverter;
use self::project::Subtrahend;
use crate::Result;
use crate::backend::{Backend, Batching, Feeding, Inserter, OnBad, batch_of};
use crate::memory::{MIB, Needs};
use crate::model::{Geometry, Imaging, Inversion, Layout, Part, Pruning, Shape};

/// One launch unpacks this much. It is also the most that crosses the bus in one copy.
const UPLOAD_BYTES: usize = 4 << 20;
/// More readers than this add nothing to one bus.
const MOST_READERS: usize = 32;
/// The images of one batch take about this much.
const BATCH_IMAGE_BYTES: u64 = 1024 * MIB;

/// The launch that makes `target` from the points of `source` around each. A block takes a compact box.
fn over_points(target: &Mirrored<Sums>, source: &Mirrored<Sums>) -> Result<LaunchShape> {
    assert_eq!(extent(target)?, extent(source)?);
    Ok(per_point(extent(source)?.1.edges(), [8, 8, 4]))
}

// All sums come from `zeros`, so their cells are laid out as their layout says.
impl Backend for Gpu {
    type Sums = Mirrored<Sums>;
    type Inverter = Inverter;

    fn context(&self) -> &Context {
        self.stream.context()
    }

    fn feeding(&self, batching: Batching) -> Feeding {
        // Every reader waits for the thread that takes their uploads in order, so that thread must
        // not wait for a core. With few cores the readers are the limit instead.
        let spare = usize::from(batching.threads > 4);
        let readers = (batching.threads - spare).min(MOST_READERS);
        Feeding {
            readers,
            // The spare ones keep the bus busy while one reader is late.
            slots: 3 * readers,
        }
    }

    fn usual_batch(&self, shape: &Shape) -> usize {
        batch_of(BATCH_IMAGE_BYTES, LaneBuffers::new(shape, 1).pixels.bytes())
    }

    fn batching(&self, shape: &Shape, batch: usize, threads: usize) -> Batching {
        Batching::new(shape, (UPLOAD_BYTES, 1), batch, threads)
    }

    fn sums_needs(&self, part: &Part) -> Needs {
        part.sums().on_device() + part.rows::<i64>().mirrored()
    }

    fn inserter_needs(&self, shape: &Shape, _shell: Shell, batching: Batching) -> Needs {
        let subtrahend =
            |map| Subtrahend::needs(map, batching.batch) + shape.aberration_tables().mirrored();
        shape
            .subtracted
            .as_ref()
            .map(subtrahend)
            .unwrap_or_default()
            + LaneBuffers::new(shape, batching.batch).needs() * LANES
            + StageBuffers::new(shape, batching.batch).needs()
            + self.awkward_work_areas(shape, batching.batch)
            + shape.aberration_tables().mirrored()
    }

    fn inverter_needs(&self, geometry: &Geometry) -> Needs {
        Inverter::needs(geometry)
    }

    fn inversion_needs(&self, pruning: &Pruning, part: &Part, gridding: bool) -> Needs {
        Inverter::working_needs(pruning, part, gridding)
    }

    fn drive<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        work()
    }

    fn zeros(&self, layout: &Arc<Layout>) -> Result<Self::Sums> {
        Ok(self.upload(&Sums::zeros(layout.part.grid, layout.part.held))?)
    }

    fn inserter<'a>(
        &'a self,
        imaging: &'a Imaging<'a>,
        shell: Shell,
        batching: Batching,
        on_bad: OnBad<'a>,
    ) -> Result<impl Inserter<Self::Sums> + 'a> {
        inserter::GpuInserter::new(self, imaging, shell, batching, on_bad)
    }

    fn add(&self, sums: &mut Self::Sums, more: &Self::Sums) -> Result<()> {
        let ((grid, shell), mut nearby) = (extent(more)?, None);
        assert_eq!(extent(sums)?, (grid, shell));
        if more.context() != self.context() {
            let copy = nearby.insert(self.upload(&Sums::zeros(grid, shell))?);
            copy.copy_from_mirror(more, &self.stream)?;
        }
        let more = nearby.as_ref().unwrap_or(more).shared_parts();
        Ok(kernels::add_sums(
            &self.stream,
            &mut sums.parts().cells,
            &more.cells,
        )?)
    }

    fn edit(
        &self,
        sums: &mut Self::Sums,
        runs: &[Range<usize>],
        edit: &mut dyn FnMut(usize, &mut [Sum]),
    ) -> Result<()> {
        let longest = runs.iter().map(Range::len).max().unwrap_or(0);
        let (mut cells, mut window) = (
            sums.parts().cells,
            self.upload(&vec![Sum::default(); longest])?,
        );
        for (number, run) in runs.iter().enumerate().filter(|(_, run)| !run.is_empty()) {
            let mut cells = cells.range_mut(run.clone());
            (window.parts().range_mut(..run.len())).copy_from(&cells, &self.stream)?;
            edit(number, &mut window.host_mut()?[..run.len()]);
            cells.copy_from(&window.parts().range(..run.len()), &self.stream)?;
        }
        Ok(())
    }

    fn fold_plane(&self, sums: &mut Self::Sums) -> Result<()> {
        let (shape, mut sums) = (
            per_image(extent(sums)?.1.side().pow(2) / 2, 1),
            sums.parts(),
        );
        // SAFETY: the sums come from `zeros`.
        Ok(unsafe { kernels::fold_plane(&self.stream, shape, &mut sums.cells, &sums.layout) }?)
    }

    fn convolve(&self, target: &mut Self::Sums, source: &Self::Sums, taps: Vec<Tap>) -> Result<()> {
        let (shape, taps) = (over_points(target, source)?, self.upload(&taps)?);
        // SAFETY: both come from `zeros`, for the same shell.
        Ok(unsafe {
            kernels::convolve(
                &self.stream,
                shape,
                &mut target.parts().cells,
                source,
                &taps,
            )
        }?)
    }

    fn symmetrise(
        &self,
        target: &mut Self::Sums,
        source: &Self::Sums,
        terms: Vec<Operator>,
    ) -> Result<()> {
        let (shape, terms) = (over_points(target, source)?, self.upload(&terms)?);
        // SAFETY: both come from `zeros`, for the same shell.
        Ok(unsafe {
            kernels::symmetrise(
                &self.stream,
                shape,
                &mut target.parts().cells,
                source,
                &terms,
            )
        }?)
    }

    fn total_weights(&self, sums: &Self::Sums) -> Result<Vec<f64>> {
        let (grid, shell) = extent(sums)?;
        let (radii, threads) = (grid.radius_squared() + 1, shell.edges().iter().product());
        let (mut largest, mut totals) = (
            self.upload(&vec![0_u32; radii])?,
            self.upload(&vec![0_i64; radii])?,
        );
        kernels::largest_weights(&self.stream, threads, &mut largest, sums)?;
        kernels::total_weights(&self.stream, threads, &mut totals, &largest, sums)?;
        let total = |(&units, &largest)| {
            units as f64 * f64::from(f32::from_bits(largest)) / f64::from(WEIGHT_UNITS)
        };
        Ok((totals.host()?.iter().zip(largest.host()?))
            .map(total)
            .collect())
    }

    fn inverter(&self, geometry: &Geometry) -> Result<Inverter> {
        Inverter::new(self, geometry)
    }

    fn invert(
        &self,
        inverter: &mut Inverter,
        sums: &Self::Sums,
        inversion: &Inversion<'_>,
        voxels: &mut [f32],
    ) -> Result<()> {
        inverter.invert(self, sums, inversion, voxels)
    }
}
