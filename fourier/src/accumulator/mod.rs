//! Sums that grow with each insertion, and the maps made from them.

mod budget;
mod finish;
mod pipeline;
mod plan;
mod ranks;
mod run;
mod schedule;
mod store;

use std::fmt;
use std::ops::Range;

pub use self::plan::Plan;
pub use self::ranks::Ranks;
pub use self::run::Inserted;
use self::store::{Held, Store, with_store};
use crate::backend::Backend;
use crate::error::{among, require};
use crate::model::Finishing;
use crate::settings::Settings;
use crate::{Engine, Error, ImageSource, Map, Particles, Result};

/// The maps of one group.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Maps {
    /// Of all its views.
    pub full: Map,
    /// Of each half set, if the settings keep them apart.
    pub halves: Option<[Map; 2]>,
}

/// The sums of data and weights in Fourier space, for each group and half of its [`Settings`].
///
/// It takes any number of insertions, and gives a map at any time. The sums are allocated by the
/// first insertion, and stay on the device.
pub struct Accumulator {
    engine: Engine,
    settings: Settings,
    store: Store,
    /// The views in each of the sums.
    counts: Vec<u64>,
    missed: Vec<usize>,
}

impl Engine {
    /// An empty accumulator, if the settings are valid.
    pub fn accumulator(&self, settings: &Settings) -> Result<Accumulator> {
        settings.validate()?;
        Ok(Accumulator {
            engine: self.clone(),
            settings: settings.clone(),
            store: match self.gpus() {
                [] => Store::Cpu(Held::default()),
                _ => Store::Gpus(Held::default()),
            },
            counts: vec![0; settings.sums()],
            missed: Vec::new(),
        })
    }
}

impl Accumulator {
    /// The settings that it was made with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Adds the views to their sums. It is [`plan`](Self::plan) and [`Plan::run`] in one, and says
    /// nothing until it ends.
    pub fn insert(
        &mut self,
        particles: Particles<'_>,
        images: &dyn ImageSource,
    ) -> Result<Inserted> {
        self.plan(particles, images)?.run(&())
    }

    /// How many views a group holds, in both halves.
    pub fn views(&self, group: u32) -> u64 {
        self.counts
            .get(self.sums_of(group))
            .map_or(0, |counts| counts.iter().sum())
    }

    /// The views of the latest run that are not in the sums, in ascending order.
    ///
    /// A run that is cancelled, or stopped by its source or by a bad image, loses nothing: the sums
    /// hold all earlier insertions and the other views of this one, and these can be inserted again.
    pub fn missed(&self) -> &[usize] {
        &self.missed
    }

    /// The map of every view so far. It takes the memory of one more sums while it runs.
    pub fn to_map(&mut self) -> Result<Map> {
        self.to_map_of(&Vec::from_iter(0..self.settings.groups), None)
    }

    /// As [`to_map`](Self::to_map), for these groups together and, if one is given, for half 0 or 1.
    pub fn to_map_of(&mut self, groups: &[u32], half: Option<u8>) -> Result<Map> {
        let mut chosen = vec![false; self.counts.len()];
        if let Some(half) = half {
            require(self.settings.halves, "half", "needs the setting `halves`")?;
            among("half", half.into(), 2)?;
        }
        for &group in groups {
            among("group", group, self.settings.groups as usize)?;
            for (at, of_half) in self.sums_of(group).zip(0..) {
                chosen[at] = half.is_none_or(|half| half == of_half);
            }
        }
        let parts = Vec::from_iter((0..chosen.len()).filter(|&at| chosen[at]));
        let finishing = Finishing::new(&self.settings);
        with_store!(self.engine, &mut self.store, |backends, held| {
            if parts.iter().all(|&at| self.counts[at] == 0) {
                return Err(Error::Empty);
            }
            let copy = backends[0].sums_needs(finishing.geometry.grid);
            self.engine
                .require(copy + finish::needs(&backends[0], &finishing, 1))?;
            self.engine.install(|| {
                let (sums, mut finisher) = held.finisher(&backends[0], finishing)?;
                finisher.map_of(parts.iter().map(|&at| &sums[at]), half.is_none())
            })
        })
    }

    /// Adds the views of one group to another, half by half. The first keeps them too, so nested
    /// subsets can be inserted once and then added up.
    pub fn add_group(&mut self, from: u32, to: u32) -> Result<()> {
        among("from", from, self.settings.groups as usize)?;
        among("to", to, self.settings.groups as usize)?;
        require(from != to, "to", "is the same group as `from`")?;
        for (from, to) in self.sums_of(from).zip(self.sums_of(to)) {
            with_store!(self.engine, &mut self.store, |backends, held| {
                match held.sums.get_disjoint_mut([from, to]) {
                    Ok([from, to]) => self.engine.install(|| backends[0].add(to, from)),
                    // Nothing has been inserted.
                    Err(_) => Ok(()),
                }
            })
            .inspect_err(|_| self.store = Store::Lost)?;
            self.counts[to] += self.counts[from];
        }
        Ok(())
    }

    /// The maps of each group in turn, made from the sums in place, which frees them. A group
    /// without views gives [`Error::Empty`], and the next still follows.
    pub fn into_maps(mut self) -> impl ExactSizeIterator<Item = Result<Maps>> {
        (0..self.settings.groups).map(move |group| {
            let is_empty = self.views(group) == 0;
            with_store!(self.engine, &mut self.store, |backends, held| {
                let taken = self.settings.sums_per_group().min(held.sums.len());
                let sums = Vec::from_iter(held.sums.drain(..taken));
                if is_empty {
                    return Err(Error::Empty);
                }
                let finishing = Finishing::new(&self.settings);
                self.engine
                    .install(|| held.finisher(&backends[0], finishing)?.1.maps(sums))
            })
        })
    }

    /// The numbers of a group's sums.
    fn sums_of(&self, group: u32) -> Range<usize> {
        let halves = self.settings.sums_per_group();
        group as usize * halves..(group as usize + 1) * halves
    }

    fn is_empty(&self) -> bool {
        self.counts.iter().all(|&count| count == 0)
    }
}

impl fmt::Debug for Accumulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Accumulator")
            .field("engine", &self.engine)
            .field("views", &self.counts.iter().sum::<u64>())
            .finish_non_exhaustive()
    }
}
