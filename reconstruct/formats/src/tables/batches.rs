//! The half sets of particles that come in batches.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::halves::{Families, Split, SplitOrigin};
use super::set::ParticleSet;

/// Gathers the half sets of selections, so that what two of them share is found too.
#[derive(Debug, Default)]
pub struct BatchedHalves {
    /// For each opened table, the rows that the batches so far have taken from it.
    rows: BTreeMap<PathBuf, (SplitOrigin, Vec<(u8, Families)>)>,
    /// Of the batches that were read whole, and so do not know how their rows are related.
    others: Vec<Split>,
}

impl BatchedHalves {
    /// Takes in a batch, if it has half sets.
    pub fn add(&mut self, batch: &ParticleSet) {
        let Some(split) = batch.split else { return };
        let details = &batch.source.details;
        if details.is_empty() {
            return self.others.push(split);
        }
        let (origin, rows) =
            (self.rows.entry(batch.table.clone())).or_insert((split.origin, Vec::new()));
        if split.origin != SplitOrigin::Table {
            *origin = split.origin;
        }
        let views = batch.one_of_each_particle(0..batch.particles.len());
        rows.extend(views.map(|view| (batch.particles[view].half, details[view].families)));
    }

    /// The split of each table, as if all its batches were one.
    pub fn splits(&self) -> impl Iterator<Item = Split> {
        let of_rows =
            (self.rows.values()).map(|(origin, rows)| Split::of(*origin, rows.iter().copied()));
        of_rows.chain(self.others.iter().copied())
    }
}
