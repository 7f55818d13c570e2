//! The accumulator itself, and what can be done with the sums that it holds.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::budget::{self, first_fit};
use super::finish;
use super::store::{Store, StoredSums, with_store};
use crate::backend::Backend;
use crate::error::{among, require};
use crate::memory::Needs;
use crate::model::{Finishing, RadialTables};
use crate::settings::Settings;
use crate::{Engine, Error, Map, Result};

/// The sums of data and weights in Fourier space, for each group and half of its [`Settings`].
///
/// It takes any number of insertions, and gives a map at any time. The sums are allocated by the
/// first insertion, and stay on the device. If they do not fit a GPU they stay on the host, with a
/// [`Notice::SumsOnHost`](crate::Notice::SumsOnHost).
pub struct Accumulator {
    pub(super) engine: Engine,
    pub(super) settings: Settings,
    pub(super) store: Store,
    /// How many views each of the sums holds.
    pub(super) counts: Vec<u64>,
    pub(super) missed: Vec<usize>,
    pub(super) tables: Arc<RadialTables>,
    /// The number of bands in the final transform, as the latest plan chose it.
    pub(super) bands: usize,
}

impl Engine {
    /// An empty accumulator, if the settings are valid.
    pub fn accumulator(&self, settings: &Settings) -> Result<Accumulator> {
        settings.validate()?;
        Ok(Accumulator {
            engine: self.clone(),
            settings: settings.clone(),
            store: match self.gpus() {
                [] => Store::Cpu(StoredSums::default()),
                _ => Store::Gpus(StoredSums::default()),
            },
            counts: vec![0; settings.sums()],
            missed: Vec::new(),
            tables: Arc::default(),
            bands: 1,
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
    /// Where there are several [`passes`](crate::PlanSummary::passes) that holds for the first. A later one cannot
    /// be cancelled, and if the source fails in it the sums are [lost](Error::Lost).
    pub fn missed(&self) -> &[usize] {
        &self.missed
    }

    /// The map of every view so far. While it runs, it takes as much memory again as the sums of one map.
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
        let chosen = Vec::from_iter((0..chosen.len()).filter(|&at| chosen[at]));
        let finishing = Finishing::with_tables(&self.settings, &self.tables);
        let (held_now, free) = (self.held(), self.engine.free_memory(self.gpus())?);
        with_store!(self.engine, &mut self.store, |backends, held| {
            if chosen.iter().all(|&at| self.counts[at] == 0) {
                return Err(Error::Empty);
            }
            let (first, part) = (&backends[0], held.layout.part);
            let besides =
                held_now + first.sums_needs(&part) + finishing.geometry.voxels().on_host();
            let bands = first_fit(finish::BANDS, |bands| {
                let needs = besides + finish::needs(first, &finishing, &part, bands);
                free.besides(held_now).require(needs).map(|()| bands)
            })?;
            self.engine.install(|| {
                let (sums, mut finisher) = held.finisher(first, &finishing, bands)?;
                finisher.map_of(chosen.iter().map(|&at| &sums[at]), half.is_none())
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

    /// Frees the sums of all groups but the first.
    pub(crate) fn into_first_group(mut self) -> Result<Self> {
        let kept = self.settings.sums_per_group();
        with_store!(self.engine, &mut self.store, |_backends, held| {
            held.sums.truncate(kept);
            Ok(())
        })?;
        self.counts.truncate(kept);
        self.settings.groups = 1;
        Ok(self)
    }

    /// Fails unless that much more fits on the host, beside the sums.
    pub(crate) fn require_host(&self, bytes: u64) -> Result<()> {
        let (held, free) = (self.held(), self.engine.free_memory(self.gpus())?);
        Ok(free.besides(held).require(held + Needs::host(bytes))?)
    }

    /// What the sums take now.
    pub(super) fn held(&self) -> Needs {
        let finishing = Finishing::new(&self.settings);
        let needs: Result<_> = with_store!(self.engine, &self.store, |backends, held| {
            let kept = budget::kept(&backends[0], &finishing, &held.layout.part, held.sums.len());
            Ok(kept * (!held.sums.is_empty()).into())
        });
        needs.unwrap_or_default()
    }

    /// The indices of a group's sums: one, or one for each half.
    pub(super) fn sums_of(&self, group: u32) -> Range<usize> {
        let halves = self.settings.sums_per_group();
        group as usize * halves..(group as usize + 1) * halves
    }

    pub(super) fn is_empty(&self) -> bool {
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
