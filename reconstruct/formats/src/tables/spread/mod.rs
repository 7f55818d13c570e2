//! Turns each tomographic particle into a view for each of its tilts.

mod stacks;
mod view_collector;
mod whole;

use super::options::ReadOptions;
use super::set::ParticleSet;
use super::tilts::{Pick, Tomography};
use crate::error::Result;

/// Replaces each of the set's particles by the views of its tilts.
pub fn spread(
    set: &mut ParticleSet,
    tomography: Tomography,
    picks: &[Pick],
    options: &ReadOptions,
) -> Result<()> {
    match &options.whole_series {
        Some(series) => whole::spread(set, tomography, picks, options, series),
        None => stacks::spread(set, tomography, picks, options),
    }
}
