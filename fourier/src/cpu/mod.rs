//! The back end that runs on the host's cores.

mod blob;
pub mod cube;
mod divide;
mod ewald;
pub mod fft;
mod gridding;
mod inserter;
mod pages;
pub mod project;
mod sample;
mod scatter;
mod simd;
mod slice;
mod sums;
#[cfg(test)]
mod tests;

use cumirror::Context;
use cumirror_kernels::{Cell, Divisor, Grid, Operator, Tap};
use rayon::ThreadPool;

use self::inserter::CpuInserter;
use self::simd::Vectors;
use self::sums::Sums;
use crate::Result;
use crate::backend::{Backend, Batching, EDIT_CELLS, Feeding, Inserter, Inversion, OnBad};
use crate::memory::{MIB, Needs};
use crate::model::{Finishing, Geometry, Imaging, Shape};

/// A batch takes half the bytes of the sums, or at least this.
const LEAST_BATCH_BYTES: u64 = 160 * MIB;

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

    fn context(&self) -> &Context {
        &self.context
    }

    fn feeding(&self, threads: usize) -> Feeding {
        let readers = threads.div_ceil(4);
        Feeding {
            readers,
            slots: readers + 1,
        }
    }

    /// Every thread gets several images of each upload.
    fn batching(&self, shape: &Shape) -> Batching {
        let bytes = (Sums::room(shape.geometry.grid).bytes() / 2).max(LEAST_BATCH_BYTES);
        let images = bytes / CpuInserter::cells(shape, 1).bytes();
        Batching::new(shape, 4 * self.pool.current_num_threads(), images)
    }

    fn sums_needs(&self, grid: Grid) -> Needs {
        Sums::room(grid).on_host()
    }

    fn inserter_needs(&self, shape: &Shape, batching: Batching) -> Needs {
        CpuInserter::needs(shape, batching, self.pool.current_num_threads())
    }

    fn inverter_needs(&self, _geometry: &Geometry) -> Needs {
        Needs::default()
    }

    fn inversion_needs(&self, finishing: &Finishing<'_>) -> Needs {
        let balancing = gridding::cube(finishing.geometry.grid).on_host();
        let balancing = balancing * finishing.gridding_rounds().is_some().into();
        balancing.then(divide::cropped_cube(&finishing.geometry).on_host())
    }

    /// From outside the pool, every upload would wait for threads to wake, twice.
    fn drive<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        self.pool.install(work)
    }

    fn zeros(&self, grid: Grid) -> Result<Sums> {
        Sums::zeros(grid)
    }

    fn inserter<'a>(
        &'a self,
        imaging: &'a Imaging<'a>,
        batching: Batching,
        on_bad: OnBad<'a>,
    ) -> Result<impl Inserter<Sums> + 'a> {
        CpuInserter::new(self.vectors, imaging, batching, on_bad)
    }

    fn add(&self, sums: &mut Sums, more: &Sums) -> Result<()> {
        sums.add(more);
        Ok(())
    }

    fn edit(&self, sums: &mut Sums, edit: &mut dyn FnMut(&mut [Cell])) -> Result<()> {
        sums.cells.chunks_mut(EDIT_CELLS).for_each(edit);
        Ok(())
    }

    fn fold_plane(&self, sums: &mut Sums) -> Result<()> {
        sums.fold_plane();
        Ok(())
    }

    fn convolve(&self, sums: &Sums, taps: Vec<Tap>) -> Result<Sums> {
        sums.convolve(self.vectors, &taps)
    }

    fn symmetrise(&self, sums: &Sums, terms: Vec<Operator>) -> Result<Sums> {
        sums.symmetrise(self.vectors, &terms)
    }

    fn total_weights(&self, sums: &Sums) -> Result<Vec<f64>> {
        Ok(sums.total_weights())
    }

    fn balance(
        &self,
        sums: &mut Sums,
        divisors: &[Divisor],
        window: &[f64],
        rounds: u32,
    ) -> Result<()> {
        gridding::balance(sums, divisors, window, rounds)
    }

    fn inverter(&self, _geometry: &Geometry) -> Result<()> {
        Ok(())
    }

    fn invert(&self, (): &mut (), sums: &Sums, inversion: &Inversion<'_>) -> Result<Vec<f32>> {
        divide::invert(sums, inversion)
    }
}
