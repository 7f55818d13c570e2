//! The engine that runs on the host's cores.

mod blob;
mod divide;
mod ewald;
mod fft;
mod gridding;
mod inserter;
mod pages;
mod sample;
mod scatter;
mod simd;
mod sums;
#[cfg(test)]
mod tests;

use anyhow::Result;
use cumirror::Context;
use cumirror_kernels::{Cell, Divisor, Grid, Operator, Tap};

use self::simd::Vectors;
use self::sums::Sums;
use crate::engine::backend::{Batching, EDIT_CELLS, Engine, Inserter, Inversion, OnBad};
use crate::model::Imaging;

/// Works on rayon's global pool.
pub struct Cpu {
    context: Context,
    vectors: Vectors,
}

impl Cpu {
    pub fn new() -> Self {
        Self {
            context: Context::host(),
            vectors: Vectors::detect(),
        }
    }
}

impl Engine for Cpu {
    type Sums = Sums;

    fn context(&self) -> &Context {
        &self.context
    }

    /// From outside the pool, every upload would wait for threads to wake, twice.
    fn drive<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        rayon::scope(|_| work())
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
        inserter::CpuInserter::new(self.vectors, imaging, batching, on_bad)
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

    fn invert(&self, sums: &Sums, inversion: &Inversion<'_>) -> Result<Vec<f32>> {
        divide::invert(sums, inversion)
    }
}
