//! Runs a plan, and keeps the accumulator sound whatever stops it.

use std::sync::PoisonError;
use std::thread;
use std::time::{Duration, Instant};

use super::pipeline::{Feed, Tally};
use super::plan::{Fit, Input, Plan};
use super::schedule::Batches;
use super::store::{Held, Store, with_store};
use crate::backend::Backend;
use crate::model::{Finishing, Imaging};
use crate::threads::{self, join, spawn};
use crate::{Engine, Notice, Observer, Result};

/// What an insertion did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Inserted {
    /// How many views went into the sums.
    pub views: usize,
    /// The views that `skip_bad` left out for a NaN or infinite pixel, in ascending order.
    pub skipped: Vec<usize>,
    /// All that the plan listed, and all that the observer was told.
    pub notices: Vec<Notice>,
    /// Spent on allocating and planning, until the first image could be taken.
    pub set_up: Duration,
    /// From then until the last was in the sums.
    pub streaming: Duration,
}

impl Plan<'_> {
    /// Reads and inserts the images. After an error, see [`Accumulator::missed`](crate::Accumulator::missed).
    ///
    /// Under [`Devices::Auto`](crate::Devices::Auto), a first insertion that the GPU fails at
    /// starts again on the CPU, with a notice.
    pub fn run(mut self, observer: &dyn Observer) -> Result<Inserted> {
        let inserted = self.attempt(observer).or_else(|error| {
            let notice = self.accumulator.fall_back(error, &self.input)?;
            observer.notice(&notice);
            self.notices.push(notice);
            self.fit = self.accumulator.fit(&self.input)?;
            self.attempt(observer)
        })?;
        Ok(Inserted {
            notices: self.notices,
            ..inserted
        })
    }

    fn attempt(&mut self, observer: &dyn Observer) -> Result<Inserted> {
        let (input, accumulator) = (&self.input, &mut *self.accumulator);
        let keeps_sums = !accumulator.is_empty();
        let tally = Tally::new(observer, accumulator.settings.skip_bad, input.order.len());
        let run = Run {
            engine: &accumulator.engine,
            finishing: Finishing::new(&accumulator.settings),
            input,
            fit: &self.fit,
            tally: &tally,
            keeps_sums,
            makes_maps: self.makes_maps,
        };
        // A panic of the caller's source or observer leaves the store like this too.
        let mut store = std::mem::replace(&mut accumulator.store, Store::Lost);
        let timed = with_store!(run.engine, &mut store, |backends, held| {
            let timed = run.on(backends, held);
            if !keeps_sums && (timed.is_err() || tally.stop.get().is_some()) {
                *held = Held::default();
            }
            timed
        });
        let Tally {
            taken, bad, stop, ..
        } = tally;
        let (stop, is_sound) = (stop.into_inner(), timed.is_ok());
        if is_sound || !keeps_sums {
            accumulator.store = store;
        }

        let mut is_in = vec![false; input.particles.views.len()];
        if is_sound && (keeps_sums || stop.is_none()) {
            let taken = taken.into_inner().unwrap_or_else(PoisonError::into_inner);
            taken
                .into_iter()
                .flatten()
                .for_each(|&view| is_in[view as usize] = true);
            let bad = bad.into_inner().unwrap_or_else(PoisonError::into_inner);
            bad.into_iter()
                .for_each(|view| is_in[view as usize] = false);
        }
        for (view, _) in input
            .particles
            .views
            .iter()
            .zip(&is_in)
            .filter(|(_, is_in)| **is_in)
        {
            accumulator.counts[accumulator.settings.sums_of(view)] += 1;
        }
        let own = input.order.iter().map(|&view| view as usize);
        accumulator.missed = own.filter(|&view| !is_in[view]).collect();
        accumulator.missed.sort_unstable();

        let timed = timed?;
        stop.map_or(Ok(()), Err)?;
        Ok(Inserted {
            views: input.order.len() - accumulator.missed.len(),
            skipped: accumulator.missed.clone(),
            ..timed
        })
    }
}

/// One attempt at an insertion.
struct Run<'a, 't> {
    engine: &'a Engine,
    finishing: Finishing<'a>,
    input: &'t Input<'t>,
    fit: &'a Fit,
    tally: &'a Tally<'t>,
    keeps_sums: bool,
    makes_maps: bool,
}

impl Run<'_, '_> {
    /// Gives the times alone. An error leaves the sums unsound; all else is a stop in the tally.
    fn on<B: Backend>(&self, backends: &[B], held: &mut Held<B>) -> Result<Inserted> {
        let (first, geometry) = (&backends[0], &self.finishing.geometry);
        thread::scope(|scope| {
            let prepare = || self.tally.or_stop(first.inverter(geometry));
            let wanted = self.makes_maps && held.inverter.is_none();
            let preparing = wanted
                .then(|| self.tally.or_stop(spawn(scope, prepare)))
                .flatten();
            let timed = self.insert(backends, held);
            if let Some(preparing) = preparing {
                held.inverter = join(preparing);
            }
            timed
        })
    }

    fn insert<B: Backend>(&self, backends: &[B], held: &mut Held<B>) -> Result<Inserted> {
        let (mut timed, mut last) = (Inserted::default(), Instant::now());
        let backends = self.input.takers(backends)?;
        let mut others = Vec::from_iter(backends[1..].iter().map(|_| Held::default()));
        let mut all = Vec::from_iter(
            backends
                .iter()
                .zip([&mut *held].into_iter().chain(&mut others)),
        );
        let allocated = (all.iter_mut())
            .try_for_each(|(backend, held)| held.allocate(backend, &self.finishing));
        self.tally.or_stop(allocated);

        for ((shape, part), &batching) in self.input.sizes.iter().zip(&self.fit.batchings) {
            if !self.tally.goes_on() {
                break;
            }
            let (particles, catalogue) = (self.input.particles, self.input.catalogue());
            let feed = Feed {
                catalogue,
                images: self.input.images,
                resident: self.input.resident,
                imaging: &self
                    .engine
                    .install(|| Imaging::new(particles, self.finishing.settings, shape)),
                batches: Batches::new(catalogue, &self.input.order[part.clone()], batching),
                batching,
                feeding: self.fit.feeding,
                tally: self.tally,
                keeps_sums: self.keeps_sums,
            };
            let spans = threads::each(&mut all, |(backend, held)| {
                feed.run(*backend, &mut held.sums)
            })?;
            let span = spans
                .into_iter()
                .reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
            let [ready, done] = span.unwrap_or([last; 2]);
            timed.set_up += ready - last;
            timed.streaming += done - ready;
            last = done;
        }
        for other in others {
            for (total, more) in held.sums.iter_mut().zip(other.sums) {
                self.engine.install(|| backends[0].add(total, &more))?;
            }
        }
        Ok(timed)
    }
}
