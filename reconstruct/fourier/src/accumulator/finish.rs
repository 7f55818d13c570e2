//! From sums to maps, on either back end. All of it runs in the engine's pool.
//!
//! The transform is linear, so the voxels of a grid's parts add up to those of the whole.

use std::sync::Arc;

use cumirror_kernels::Sum;

use crate::backend::Backend;
use crate::memory::Needs;
use crate::model::{Centre, Finishing, Inversion, Layout, Part, Pruning, finish_map};
use crate::{Error, Map, Result};

/// The maps of one group.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Maps {
    /// Of all its views.
    pub full: Map,
    /// Of each half set, if the settings keep them apart.
    pub halves: Option<[Map; 2]>,
}

/// The numbers of bands that the final transform may be cut into, from the fastest to the leanest.
pub const BANDS: [usize; 4] = [1, 2, 4, 8];

/// A map's voxels, as far as the parts so far have given them.
#[derive(Default)]
pub struct PartialMap {
    voxels: Vec<f32>,
    overflowed: bool,
}

impl PartialMap {
    pub fn into_map(mut self, finishing: &Finishing<'_>) -> Result<Map> {
        let side = finishing.geometry.side;
        if self.overflowed || !finish_map(&mut self.voxels, side, finishing.corrections()) {
            return Err(Error::Overflow);
        }
        Ok(Map {
            side,
            pixel_size_angstrom: finishing.settings.pixel_size_angstrom,
            voxels: self.voxels,
        })
    }
}

/// The voxels of one group's maps.
#[derive(Default)]
pub struct PartialMaps {
    full: PartialMap,
    halves: [PartialMap; 2],
}

impl PartialMaps {
    /// Empty maps that will overwrite these buffers of a map's size, as far as there are any.
    pub fn reusing(buffers: &mut Vec<Vec<f32>>, has_halves: bool) -> Self {
        let mut partial_map = |is_used: bool| PartialMap {
            voxels: buffers.pop_if(|_| is_used).unwrap_or_default(),
            overflowed: false,
        };
        Self {
            full: partial_map(true),
            halves: [partial_map(has_halves), partial_map(has_halves)],
        }
    }

    pub fn into_maps(self, finishing: &Finishing<'_>) -> Result<Maps> {
        let [first, second] = self.halves;
        let halves = match finishing.settings.halves {
            true => Some([first.into_map(finishing)?, second.into_map(finishing)?]),
            false => None,
        };
        Ok(Maps {
            full: self.full.into_map(finishing)?,
            halves,
        })
    }
}

/// Turns the sums of one part into voxels.
pub struct Finisher<'a, B: Backend> {
    pub backend: &'a B,
    pub inverter: &'a mut B::Inverter,
    pub finishing: &'a Finishing<'a>,
    pub layout: &'a Arc<Layout>,
    pub bands: usize,
}

/// The most that a [`Finisher`] takes besides the sums, its inverter and the voxels.
pub fn needs(
    backend: &impl Backend,
    finishing: &Finishing<'_>,
    part: &Part,
    bands: usize,
) -> Needs {
    let copy = backend.sums_needs(part) * finishing.copies_sums().into();
    let pruning = Pruning::new(finishing.geometry, part, bands);
    copy.then(backend.inversion_needs(&pruning, part, finishing.gridding_rounds().is_some()))
}

impl<B: Backend> Finisher<'_, B> {
    /// Adds a group's `sums` to its full map and, if there are two, to the map of each half.
    pub fn add_group(&mut self, sums: Vec<B::Sums>, partial_maps: &mut PartialMaps) -> Result<()> {
        let sums = sums.into_iter().map(|sums| self.complete(sums));
        let mut sums = sums.collect::<Result<Vec<_>>>()?;
        if let [first, second] = &mut sums[..] {
            self.invert(first, false, &mut partial_maps.halves[0])?;
            self.invert(second, false, &mut partial_maps.halves[1])?;
            self.backend.add(first, second)?;
            sums.truncate(1);
        }
        self.invert(&mut sums[0], true, &mut partial_maps.full)
    }

    /// The map of all these sums of the whole grid together, which stay as they are.
    pub fn map_of<'s>(
        &mut self,
        all: impl Iterator<Item = &'s B::Sums>,
        damped: bool,
    ) -> Result<Map>
    where
        B::Sums: 's,
    {
        let (mut total, mut partial_map) =
            (self.backend.zeros(self.layout)?, PartialMap::default());
        for sums in all {
            self.backend.add(&mut total, sums)?;
        }
        let mut total = self.complete(total)?;
        self.invert(&mut total, damped, &mut partial_map)?;
        partial_map.into_map(self.finishing)
    }

    /// The steps that are linear, so that the halves' results add up to the whole's.
    fn complete(&self, mut sums: B::Sums) -> Result<B::Sums> {
        let (backend, finishing) = (self.backend, self.finishing);
        if finishing.needs_fold() {
            backend.fold_plane(&mut sums)?;
        }
        if finishing.copies_sums() {
            let mut other = backend.zeros(self.layout)?;
            if let Some(taps) = finishing.taps() {
                backend.convolve(&mut other, &sums, taps)?;
                std::mem::swap(&mut sums, &mut other);
            }
            for terms in finishing.symmetry_passes() {
                backend.symmetrise(&mut other, &sums, terms)?;
                std::mem::swap(&mut sums, &mut other);
            }
        }
        Ok(sums)
    }

    /// Only a `damped` map is weighted by the settings' FSC.
    fn invert(
        &mut self,
        sums: &mut B::Sums,
        damped: bool,
        partial_map: &mut PartialMap,
    ) -> Result<()> {
        let (backend, finishing, part) = (self.backend, self.finishing, self.layout.part);
        let totals = backend.total_weights(sums)?;
        partial_map.overflowed |= !totals.iter().all(|total| total.is_finite());
        let fsc = finishing.settings.fsc.as_deref().filter(|_| damped);
        let window = finishing.gridding_window();
        let inversion = Inversion {
            pruning: Pruning::new(finishing.geometry, &part, self.bands),
            part,
            divisors: &finishing.divisors(&totals, fsc),
            gridding: finishing
                .gridding_rounds()
                .map(|rounds| (&window[..], rounds)),
        };
        if partial_map.voxels.is_empty() {
            partial_map.voxels = finishing.geometry.voxels().zeros()?;
        }
        let Some((variance, centre)) = finishing.blob_variance().zip(Centre::of(self.layout))
        else {
            return backend.invert(self.inverter, sums, &inversion, &mut partial_map.voxels);
        };
        // The correction is not linear, so it is taken back afterwards, for the halves to be added.
        let exchange = |sums: &mut B::Sums, cells: &mut [Sum]| {
            backend.edit(sums, &centre.planes(), &mut |number, plane| {
                centre.exchange(cells, number, plane)
            })
        };
        let mut plain = centre.zeros();
        exchange(sums, &mut plain)?;
        exchange(sums, &mut centre.corrected(&plain, variance))?;
        backend.invert(self.inverter, sums, &inversion, &mut partial_map.voxels)?;
        exchange(sums, &mut plain)
    }
}
