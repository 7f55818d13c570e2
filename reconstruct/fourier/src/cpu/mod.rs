//! The back end that runs on the host's cores.

mod blob;
mod clip;
pub mod cube;
mod divide;
mod ewald;
pub mod fft;
pub mod gradient;
mod gridding;
mod inserter;
mod pages;
pub mod project;
mod sample;
mod scatter;
pub mod simd;
mod slice;
mod spectra;
mod sums;
#[cfg(test)]
mod tests;
mod tiles;

use std::ops::Range;
use std::sync::Arc;

use cumirror::Context;
use cumirror_kernels::{Cell, Operator, Shell, Sum, Tap};
use rayon::ThreadPool;

use self::inserter::CpuInserter;
use self::simd::Vectors;
use self::sums::Sums;
use crate::Result;
use crate::backend::{Backend, Batching, Feeding, Inserter, OnBad, batch_of};
use crate::memory::{MIB, Needs, Room};
use crate::model::{Geometry, Imaging, Inversion, Layout, Part, Pruning, Shape};

/// A batch holds half as many cells as the box around the grid has points, and at least this much.
const MIN_BATCH_BYTES: u64 = 160 * MIB;
/// A thread reads about this much at a time, which stays in its cache until it is transformed.
const READ_BYTES: usize = 256 << 10;

/// An engine's threads.
pub struct Cpu {
    context: Context,
    pub vectors: Vectors,
    pub pool: ThreadPool,
}

impl Cpu {
    pub fn new(pool: ThreadPool) -> Self {
        Self {
            context: Context::host(),
            vectors: Vectors::detect(),
            pool,
        }
    }
}

impl Backend for Cpu {
    type Sums = Sums;
    type Inverter = ();

    const READS_IMAGES: bool = true;
    const SWEEPS_PER_BATCH: usize = 4;

    fn context(&self) -> &Context {
        &self.context
    }

    fn feeding(&self, batching: Batching) -> Feeding {
        // These read whole frames. Single images need no reader threads and no uploads.
        Feeding {
            readers: batching.threads.div_ceil(4),
            slots: 0,
        }
    }

    fn usual_batch(&self, shape: &Shape) -> usize {
        let bytes = Room::<Cell>::new(shape.geometry.grid.points() / 2).bytes();
        batch_of(
            bytes.max(MIN_BATCH_BYTES),
            CpuInserter::cells(shape, 1).bytes(),
        )
    }

    fn batching(&self, shape: &Shape, batch: usize, threads: usize) -> Batching {
        Batching::new(shape, (READ_BYTES, 1), batch, threads)
    }

    fn sums_needs(&self, part: &Part) -> Needs {
        part.sums().on_host()
    }

    fn inserter_needs(&self, shape: &Shape, shell: Shell, batching: Batching) -> Needs {
        CpuInserter::needs(shape, shell, batching)
    }

    fn inverter_needs(&self, _geometry: &Geometry) -> Needs {
        Needs::default()
    }

    fn inversion_needs(&self, pruning: &Pruning, part: &Part, gridding: bool) -> Needs {
        let transforming = divide::needs(pruning);
        match gridding {
            true => {
                gridding::balanced(part).on_host()
                    + gridding::cube(part).on_host().then(transforming)
            }
            false => transforming,
        }
    }

    /// The inserter shares its work among the threads of the pool that it runs in.
    fn drive<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        self.pool.install(work)
    }

    fn zeros(&self, layout: &Arc<Layout>) -> Result<Sums> {
        Sums::zeros(layout)
    }

    fn inserter<'a>(
        &'a self,
        imaging: &'a Imaging<'a>,
        shell: Shell,
        batching: Batching,
        on_bad: OnBad<'a>,
    ) -> Result<impl Inserter<Sums> + 'a> {
        CpuInserter::new(self.vectors, imaging, shell, batching, on_bad)
    }

    fn add(&self, sums: &mut Sums, more: &Sums) -> Result<()> {
        sums.add(more);
        Ok(())
    }

    fn edit(
        &self,
        sums: &mut Sums,
        runs: &[Range<usize>],
        edit: &mut dyn FnMut(usize, &mut [Sum]),
    ) -> Result<()> {
        for (number, run) in runs.iter().enumerate() {
            edit(number, &mut sums.cells[run.clone()]);
        }
        Ok(())
    }

    fn fold_plane(&self, sums: &mut Sums) -> Result<()> {
        sums.fold_plane();
        Ok(())
    }

    fn convolve(&self, target: &mut Sums, source: &Sums, taps: Vec<Tap>) -> Result<()> {
        target.convolve(self.vectors, source, &taps);
        Ok(())
    }

    fn symmetrise(&self, target: &mut Sums, source: &Sums, terms: Vec<Operator>) -> Result<()> {
        target.symmetrise(self.vectors, source, &terms);
        Ok(())
    }

    fn total_weights(&self, sums: &Sums) -> Result<Vec<f64>> {
        sums.total_weights()
    }

    fn inverter(&self, _geometry: &Geometry) -> Result<()> {
        Ok(())
    }

    fn invert(
        &self,
        (): &mut (),
        sums: &Sums,
        inversion: &Inversion<'_>,
        voxels: &mut [f32],
    ) -> Result<()> {
        divide::invert(sums, inversion, voxels)
    }
}
