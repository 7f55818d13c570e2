//! From the sums of all particles to the maps, on either engine.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::backend::{Engine, Inversion};
use super::timeline::Timeline;
use crate::map::Map;
use crate::model::Finishing;

/// The full map and, if `sums` has two halves, the map of each.
pub fn maps<E: Engine>(
    engine: &E,
    sums: Vec<E::Sums>,
    finishing: &Finishing<'_>,
    timeline: &mut Timeline,
) -> Result<(Map, Option<[Map; 2]>)> {
    let mut sums = (sums.into_iter())
        .map(|sums| complete(engine, sums, finishing))
        .collect::<Result<Vec<_>>>()?;
    timeline.mark("symmetry");
    let mut halves = None;
    if let [first, second] = &mut sums[..] {
        halves = Some([
            map(engine, first, finishing)?,
            map(engine, second, finishing)?,
        ]);
        engine.add(first, second)?;
        sums.truncate(1);
    }
    let full = map(engine, &mut sums[0], finishing)?;
    timeline.mark("inversion");
    Ok((full, halves))
}

/// The steps that are linear, so that the halves' results add up to the whole's.
fn complete<E: Engine>(
    engine: &E,
    mut sums: E::Sums,
    finishing: &Finishing<'_>,
) -> Result<E::Sums> {
    if finishing.needs_fold() {
        engine.fold_plane(&mut sums)?;
    }
    if let Some(taps) = finishing.taps() {
        sums = engine.convolve(&sums, taps)?;
    }
    for terms in finishing.symmetry_passes() {
        sums = engine.symmetrise(&sums, terms)?;
    }
    Ok(sums)
}

fn map<E: Engine>(engine: &E, sums: &mut E::Sums, finishing: &Finishing<'_>) -> Result<Map> {
    let totals = engine.total_weights(sums)?;
    let divisors = finishing.divisors(&totals);
    if let Some(rounds) = finishing.gridding_rounds() {
        engine.balance(sums, &divisors, &finishing.gridding_window(), rounds)?;
    }
    let inversion = Inversion {
        geometry: finishing.geometry,
        divisors: &divisors,
        balanced: finishing.gridding_rounds().is_some(),
        finishes: &finishing.finishes(),
    };
    let voxels = engine.invert(sums, &inversion)?;
    let finite = |run: &[f32]| run.iter().fold(true, |all, voxel| all & voxel.is_finite());
    ensure!(
        totals.iter().all(|total| total.is_finite()) && voxels.par_chunks(1 << 16).all(finite),
        "the sums overflowed: some pixel values, weights, CTF scale factors or negative B factors \
         are too large for float32"
    );
    Ok(Map {
        side: finishing.geometry.side,
        pixel_size_angstrom: finishing.settings.pixel_size_angstrom,
        voxels,
    })
}
