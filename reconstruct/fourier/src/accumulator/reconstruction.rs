//! Maps from images that can all be read again, which lets a grid of any size be made in parts.

use std::fmt;
use std::ops::Deref;

use super::budget::Placement;
use super::finish::PartialMaps;
use super::pass_runner::PassRunner;
use super::plan::Planned;
use super::store::with_store;
use super::{Accumulator, GroupMaps, Inserted, PlanSummary, Ranks};
use crate::model::{Finishing, Geometry};
use crate::{Engine, ImageSource, Observer, Particles, Result, Settings};

/// A whole job that is ready to [`run`](Self::run). No memory has been taken for it, and no image
/// read.
///
/// Where the sums do not fit, the grid is cut into concentric shells. Each takes a pass over the
/// images, and is turned into voxels before the next.
#[must_use]
pub struct Reconstruction<'a> {
    accumulator: Accumulator,
    planned: Planned<'a>,
    summary: PlanSummary,
    ranks: &'a dyn Ranks,
    /// The groups whose maps get their memory during the insertion.
    preallocated_groups: usize,
}

impl Engine {
    /// Checks the views against the images and the settings, and fits the work to the memory.
    ///
    /// Every one of the `ranks` is given all the particles, and takes its share. `&()` is a process
    /// that works alone.
    pub fn reconstruction<'a>(
        &self,
        settings: &Settings,
        particles: Particles<'a>,
        images: &'a dyn ImageSource,
        ranks: &'a dyn Ranks,
    ) -> Result<Reconstruction<'a>> {
        let mut accumulator = self.accumulator(settings)?;
        let mut planned = accumulator.plan_as(particles, images, ranks, true)?;
        // Ranks add up their sums part by part, so all take as many parts as the most crowded one.
        let own = match planned.fit.placement {
            Placement::Passes(parts) => parts as u32,
            _ => 1,
        };
        let most = ranks.gather(vec![own]).into_iter().fold(own, u32::max);
        if most > own {
            planned.fit = accumulator.fit(&planned.input, &[Placement::Passes(most as usize)])?;
        }
        Ok(Reconstruction {
            summary: accumulator.summarise(&planned),
            accumulator,
            planned,
            ranks,
            preallocated_groups: 0,
        })
    }
}

impl Reconstruction<'_> {
    /// Has the host prepare the memory for the maps of this many groups while a GPU inserts, so that
    /// they are made sooner afterwards. That memory comes on top of [`needs`](PlanSummary::needs).
    ///
    /// It does nothing on the CPU, whose cores are all busy, or where there are several passes.
    pub fn preallocate_maps(&mut self, groups: usize) {
        if self.planned.is_first_rank && !self.accumulator.gpus().is_empty() {
            self.preallocated_groups = groups.min(self.accumulator.settings.groups as usize);
        }
    }

    /// Inserts this rank's images. The first rank gets the maps, and the others `None`.
    pub fn run(self, observer: &dyn Observer) -> Result<(Inserted, Option<GroupMaps>)> {
        let Self {
            mut accumulator,
            planned,
            ranks,
            preallocated_groups,
            ..
        } = self;
        if planned.fit.placement == Placement::Whole {
            let (engine, settings) = (accumulator.engine.clone(), &accumulator.settings);
            let count = preallocated_groups * settings.maps_per_group();
            let voxels = Geometry::new(settings).voxels();
            let mut spare_voxels = Vec::new();
            let inserted = engine.cpu().pool.in_place_scope(|scope| {
                if count > 0 {
                    // Whatever cannot be had now is asked for again when it is needed.
                    let buffers = (0..count).map_while(|_| voxels.prefaulted().ok());
                    scope.spawn(|_| spare_voxels.extend(buffers));
                }
                accumulator.run(planned, observer)
            })?;
            let mut maps = accumulator.sum_over(ranks)?.map(Accumulator::into_maps);
            if let Some(maps) = &mut maps {
                maps.spare_voxels = spare_voxels;
            }
            return Ok((inserted, maps));
        }
        let Accumulator {
            engine,
            settings,
            store,
            tables,
            ..
        } = &mut accumulator;
        let mut partial_maps = Vec::from_iter((0..settings.groups).map(|_| PartialMaps::default()));
        let mut runner = PassRunner::new(
            engine,
            Finishing::with_tables(settings, tables),
            &planned,
            observer,
            false,
        );
        with_store!(engine, store, |backends, held| {
            planned.fit.parts.iter().try_for_each(|&part| {
                runner.pass(backends, held, part)?;
                runner.stop.take().map_or(Ok(()), Err)?;
                held.sum_over(&backends[0], ranks)?;
                let (finishing, bands) = (&runner.finishing, planned.fit.bands);
                if planned.is_first_rank {
                    engine.install(|| {
                        let (sums, mut finisher) = held.finisher(&backends[0], finishing, bands)?;
                        partial_maps.iter_mut().try_for_each(|partial_maps| {
                            let own = sums.drain(..settings.sums_per_group());
                            finisher.add_group(own.collect(), partial_maps)
                        })
                    })?;
                }
                held.sums.clear();
                Ok(())
            })
        })?;
        let PassRunner {
            is_inserted, times, ..
        } = runner;
        accumulator.count(&planned, &is_inserted);
        accumulator.count_over(ranks);
        let inserted = accumulator.inserted(&planned, times);
        let maps = planned
            .is_first_rank
            .then(|| GroupMaps::new(accumulator, partial_maps));
        Ok((
            Inserted {
                notices: planned.notices,
                ..inserted
            },
            maps,
        ))
    }
}

impl Deref for Reconstruction<'_> {
    type Target = PlanSummary;

    fn deref(&self) -> &PlanSummary {
        &self.summary
    }
}

impl fmt::Debug for Reconstruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reconstruction")
            .field("passes", &self.passes())
            .field("needs", &self.needs())
            .finish_non_exhaustive()
    }
}
