//! One reconstruction shared among several processes.

use super::store::{StoredSums, with_store};
use super::sums::Accumulator;
use crate::Result;
use crate::backend::Backend;
use crate::model::{Geometry, Part};

/// The cells that ranks add up in one message.
const CELLS_AT_ONCE: usize = 1 << 20;

/// This process's place among those that share a job, and the link between them, such as MPI.
///
/// Every rank makes the same calls in the same order, all on the thread that called
/// [`Accumulator::sum_over`]. A link that fails must end the job itself.
pub trait Ranks {
    /// This process's number, from 0.
    fn rank(&self) -> usize;

    /// How many processes there are.
    fn ranks(&self) -> usize;

    /// Adds every rank's `values` to the first rank's.
    fn sum(&self, values: &mut [f32]);

    /// Gives each rank the `values` of all, one after the other.
    fn gather(&self, values: Vec<u32>) -> Vec<u32>;
}

/// A process that works alone.
impl Ranks for () {
    fn rank(&self) -> usize {
        0
    }

    fn ranks(&self) -> usize {
        1
    }

    fn sum(&self, _: &mut [f32]) {}

    fn gather(&self, values: Vec<u32>) -> Vec<u32> {
        values
    }
}

impl Accumulator {
    /// Adds up the accumulators of all ranks, which have the same settings and may have different
    /// devices. The first rank gets the total, and the others `None`.
    pub fn sum_over(mut self, ranks: &dyn Ranks) -> Result<Option<Self>> {
        if ranks.ranks() == 1 {
            return Ok(Some(self));
        }
        let whole = Part::whole(Geometry::new(&self.settings).grid);
        with_store!(self.engine, &mut self.store, |backends, held| {
            (self.engine).install(|| held.allocate(&backends[0], whole, self.counts.len()))?;
            held.sum_over(&backends[0], ranks)
        })?;
        self.count_over(ranks);
        Ok((ranks.rank() == 0).then_some(self))
    }

    pub(super) fn count_over(&mut self, ranks: &dyn Ranks) {
        let all = ranks.gather(bytemuck::cast_slice(&self.counts).to_vec());
        let (sums, all) = (
            self.counts.len(),
            bytemuck::pod_collect_to_vec::<_, u64>(&all),
        );
        self.counts = (0..sums)
            .map(|at| all.iter().skip(at).step_by(sums).sum())
            .collect();
    }
}

impl<B: Backend> StoredSums<B> {
    /// Adds every rank's sums, which are of the same part, to the first rank's.
    pub(super) fn sum_over(&mut self, backend: &B, ranks: &dyn Ranks) -> Result<()> {
        if ranks.ranks() == 1 {
            return Ok(());
        }
        let points = self.layout.points();
        let starts = (0..points).step_by(CELLS_AT_ONCE);
        let runs = Vec::from_iter(starts.map(|start| start..points.min(start + CELLS_AT_ONCE)));
        self.sums.iter_mut().try_for_each(|sums| {
            backend.edit(sums, &runs, &mut |_, cells| {
                ranks.sum(bytemuck::cast_slice_mut(cells))
            })
        })
    }
}
