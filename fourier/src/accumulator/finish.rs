//! From sums to maps, on either back end. All of it runs in the engine's pool.

use rayon::prelude::*;

use super::Maps;
use crate::backend::{Backend, Inversion};
use crate::memory::Needs;
use crate::model::Finishing;
use crate::{Error, Map, Result};

/// Turns sums into maps.
pub struct Finisher<'a, B: Backend> {
    pub backend: &'a B,
    pub inverter: &'a mut B::Inverter,
    pub finishing: Finishing<'a>,
}

/// The most that a [`Finisher`] adds to the sums and its inverter while it makes `maps` maps.
pub fn needs(backend: &impl Backend, finishing: &Finishing<'_>, maps: usize) -> Needs {
    let geometry = &finishing.geometry;
    let copy = backend.sums_needs(geometry.grid) * finishing.copies_sums().into();
    copy.then(backend.inversion_needs(finishing) + geometry.voxels().on_host() * maps)
}

impl<B: Backend> Finisher<'_, B> {
    /// The full map and, if `sums` has two halves, the map of each.
    pub fn maps(&mut self, sums: Vec<B::Sums>) -> Result<Maps> {
        let sums = sums.into_iter().map(|sums| self.complete(sums));
        let mut sums = sums.collect::<Result<Vec<_>>>()?;
        let mut halves = None;
        if let [first, second] = &mut sums[..] {
            halves = Some([self.invert(first, false)?, self.invert(second, false)?]);
            self.backend.add(first, second)?;
            sums.truncate(1);
        }
        let full = self.invert(&mut sums[0], true)?;
        Ok(Maps { full, halves })
    }

    /// The map of all `parts` together, which stay as they are.
    pub fn map_of<'s>(
        &mut self,
        parts: impl Iterator<Item = &'s B::Sums>,
        damped: bool,
    ) -> Result<Map>
    where
        B::Sums: 's,
    {
        let mut total = self.backend.zeros(self.finishing.geometry.grid)?;
        for part in parts {
            self.backend.add(&mut total, part)?;
        }
        let mut total = self.complete(total)?;
        self.invert(&mut total, damped)
    }

    /// The steps that are linear, so that the halves' results add up to the whole's.
    fn complete(&self, mut sums: B::Sums) -> Result<B::Sums> {
        if self.finishing.needs_fold() {
            self.backend.fold_plane(&mut sums)?;
        }
        if let Some(taps) = self.finishing.taps() {
            sums = self.backend.convolve(&sums, taps)?;
        }
        for terms in self.finishing.symmetry_passes() {
            sums = self.backend.symmetrise(&sums, terms)?;
        }
        Ok(sums)
    }

    /// Only a `damped` map is weighted by the settings' FSC.
    fn invert(&mut self, sums: &mut B::Sums, damped: bool) -> Result<Map> {
        let (backend, finishing) = (self.backend, &self.finishing);
        let totals = backend.total_weights(sums)?;
        let fsc = finishing.settings.fsc.as_deref().filter(|_| damped);
        let divisors = finishing.divisors(&totals, fsc);
        if let Some(rounds) = finishing.gridding_rounds() {
            backend.balance(sums, &divisors, &finishing.gridding_window(), rounds)?;
        }
        let inversion = Inversion {
            geometry: finishing.geometry,
            divisors: &divisors,
            balanced: finishing.gridding_rounds().is_some(),
            finishes: &finishing.finishes(),
        };
        let voxels = backend.invert(self.inverter, sums, &inversion)?;
        let finite = |run: &[f32]| run.iter().fold(true, |all, voxel| all & voxel.is_finite());
        if !(totals.iter().all(|total| total.is_finite()) && voxels.par_chunks(1 << 16).all(finite))
        {
            return Err(Error::Overflow);
        }
        Ok(Map {
            side: finishing.geometry.side,
            pixel_size_angstrom: finishing.settings.pixel_size_angstrom,
            voxels,
        })
    }
}
