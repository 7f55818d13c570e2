//! The maps that sums end in.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;

use super::finish::{Maps, PartialMaps};
use super::store::with_store;
use super::sums::Accumulator;
use crate::model::Finishing;
use crate::{Error, Map, Result};

/// The maps of each group in turn. A group without views gives [`Error::Empty`], and the next
/// still follows.
pub struct GroupMaps {
    accumulator: Accumulator,
    /// The voxels of the next groups, as far as their sums have been transformed already.
    transformed: VecDeque<Result<PartialMaps>>,
    groups: Range<u32>,
    /// Buffers of a map's size, for the next maps to overwrite.
    pub(super) spare_voxels: Vec<Vec<f32>>,
}

impl Accumulator {
    /// The maps of each group, made from the sums in place, which frees them.
    pub fn into_maps(self) -> GroupMaps {
        GroupMaps::new(self, Vec::new())
    }
}

impl GroupMaps {
    pub(super) fn new(accumulator: Accumulator, transformed: Vec<PartialMaps>) -> Self {
        Self {
            groups: 0..accumulator.settings.groups,
            transformed: transformed.into_iter().map(Ok).collect(),
            accumulator,
            spare_voxels: Vec::new(),
        }
    }

    /// Takes back a map that is no longer needed. A later one is made in its memory, which is
    /// faster than in new memory. A map of another size is dropped.
    pub fn recycle(&mut self, map: Map) {
        let fits = map.voxels.len() == self.accumulator.settings.side.pow(3);
        if fits && self.groups.len() > self.transformed.len() {
            self.spare_voxels.push(map.voxels);
        }
    }

    /// How many views a group holds, in both halves.
    pub fn views(&self, group: u32) -> u64 {
        self.accumulator.views(group)
    }

    fn maps_of(&mut self, group: u32) -> Result<Maps> {
        let is_empty = [group, group + 1].map(|group| self.views(group) == 0);
        let Accumulator {
            engine,
            settings,
            store,
            tables,
            bands,
            ..
        } = &mut self.accumulator;
        let finishing = Finishing::with_tables(settings, tables);
        // Frees the first sums that are left, and gives their voxels.
        let mut transform = |is_empty: bool, spare_voxels: &mut Vec<Vec<f32>>| {
            with_store!(engine, store, |backends, held| {
                let taken = settings.sums_per_group().min(held.sums.len());
                let sums = Vec::from_iter(held.sums.drain(..taken));
                if is_empty {
                    return Ok(PartialMaps::default());
                }
                let mut partial_maps = PartialMaps::reusing(spare_voxels, settings.halves);
                let (_, mut finisher) = held.finisher(&backends[0], &finishing, *bands)?;
                finisher
                    .add_group(sums, &mut partial_maps)
                    .map(|()| partial_maps)
            })
        };
        let (transformed, spare) = (&mut self.transformed, &mut self.spare_voxels);
        engine.install(|| {
            let partial_maps =
                (transformed.pop_front()).unwrap_or_else(|| transform(is_empty[0], spare))?;
            if is_empty[0] {
                return Err(Error::Empty);
            }
            if is_empty[1] || !transformed.is_empty() || spare.len() < settings.maps_per_group() {
                return partial_maps.into_maps(&finishing);
            }
            // With memory to spare, the next group is transformed while this one is masked and corrected.
            let (next, maps) = rayon::join(
                || transform(false, spare),
                || partial_maps.into_maps(&finishing),
            );
            transformed.push_back(next);
            maps
        })
    }
}

impl Iterator for GroupMaps {
    type Item = Result<Maps>;

    fn next(&mut self) -> Option<Self::Item> {
        self.groups.next().map(|group| self.maps_of(group))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.groups.size_hint()
    }
}

impl ExactSizeIterator for GroupMaps {}

impl fmt::Debug for GroupMaps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GroupMaps")
            .field("groups", &self.groups)
            .finish_non_exhaustive()
    }
}
