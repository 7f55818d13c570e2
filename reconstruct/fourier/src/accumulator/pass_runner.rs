//! Takes a plan's images through the back ends, once for each part of the grid.

use std::borrow::Cow;
use std::thread;
use std::time::{Duration, Instant};

use super::budget::Placement;
use super::feed::Feed;
use super::plan::Planned;
use super::schedule::Batches;
use super::store::StoredSums;
use super::tracker::Tracker;
use crate::backend::Backend;
use crate::model::{Finishing, Imaging, Part};
use crate::observer::StepObserver;
use crate::threads::{self, join, spawn};
use crate::{Engine, Error, Notice, Observer, Result};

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

/// One attempt at an insertion. The first pass settles which views are in, and the others follow it.
pub struct PassRunner<'a> {
    pub engine: &'a Engine,
    pub finishing: Finishing<'a>,
    pub planned: &'a Planned<'a>,
    observer: &'a dyn Observer,
    /// Whether the sums hold earlier insertions, and so are wanted even after a stop.
    pub keeps_sums: bool,
    passes_made: usize,
    /// Whether each view is in the sums.
    pub is_inserted: Vec<bool>,
    /// Why the first pass ended early. The sums are still valid.
    pub stop: Option<Error>,
    /// The times of the passes so far. Its other fields are empty.
    pub times: Inserted,
}

impl<'a> PassRunner<'a> {
    pub fn new(
        engine: &'a Engine,
        finishing: Finishing<'a>,
        planned: &'a Planned<'a>,
        observer: &'a dyn Observer,
        keeps_sums: bool,
    ) -> Self {
        Self {
            engine,
            finishing,
            planned,
            observer,
            keeps_sums,
            passes_made: 0,
            is_inserted: vec![false; planned.input.particles.views.len()],
            stop: None,
            times: Inserted::default(),
        }
    }

    /// Inserts into `held`, which is empty or holds sums of `part`. An error leaves the sums invalid.
    pub fn pass<B: Backend>(
        &mut self,
        backends: &[B],
        held: &mut StoredSums<B>,
        part: Part,
    ) -> Result<()> {
        let (planned, is_first) = (self.planned, self.passes_made == 0);
        let (order, fit) = (&planned.input.order, &planned.fit);
        let orders = Vec::from_iter(planned.input.sizes.iter().map(|(_, places)| {
            let views = &order[places.clone()];
            match is_first {
                true => Cow::from(views),
                false => views
                    .iter()
                    .copied()
                    .filter(|&view| self.is_inserted[view as usize])
                    .collect(),
            }
        }));
        let progress = StepObserver {
            observer: self.observer,
            before: self.passes_made * order.len(),
            views: order.len(),
            total: fit.parts.len() * order.len(),
            can_stop: is_first || !self.keeps_sums,
        };
        let tracker = Tracker::new(
            &progress,
            is_first && self.finishing.settings.skip_bad,
            order.len(),
        );
        // What the final transform needs is made while the images are inserted.
        let makes_maps = planned.is_first_rank && !matches!(fit.placement, Placement::OnHost(_));
        let prepares = makes_maps && held.inverter.is_none();
        let mut insert = || {
            thread::scope(|scope| {
                let prepare = || tracker.or_stop(backends[0].inverter(&self.finishing.geometry));
                let preparing = prepares.then(|| tracker.or_stop(spawn(scope, prepare)));
                let times = self.insert(backends, held, part, &orders, &tracker);
                if let Some(preparing) = preparing.flatten() {
                    held.inverter = join(preparing);
                }
                times
            })
        };
        let times = self.engine.cpu().pool.in_place_scope(|scope| {
            if prepares {
                scope.spawn(|_| self.finishing.fill_tables());
            }
            insert()
        })?;
        self.times.set_up += times.set_up;
        self.times.streaming += times.streaming;
        self.passes_made += 1;
        if !is_first {
            return tracker.into_stop_reason().map_or(Ok(()), Err);
        }
        tracker.mark_inserted(&mut self.is_inserted);
        self.stop = tracker.into_stop_reason();
        Ok(())
    }

    /// Returns the times of the pass. Whatever leaves the sums valid is a stop in the tracker, not an error.
    fn insert<'t, B: Backend>(
        &self,
        backends: &[B],
        held: &mut StoredSums<B>,
        part: Part,
        orders: &'t [Cow<'_, [u32]>],
        tracker: &Tracker<'t>,
    ) -> Result<Inserted>
    where
        'a: 't,
    {
        let (mut times, mut last) = (Inserted::default(), Instant::now());
        let (input, settings) = (&self.planned.input, self.finishing.settings);
        let backends = input.usable_backends(backends)?;
        let mut others = Vec::from_iter(backends[1..].iter().map(|_| StoredSums::default()));
        // The other back ends are fed from threads that must not wait for the pool: the caller may be
        // its only thread. So their sums are allocated here.
        for (backend, other) in backends[1..].iter().zip(&mut others) {
            let allocate = || other.allocate(backend, part, settings.sums());
            tracker.or_stop(self.engine.install(allocate));
        }
        let mut all = Vec::from_iter(
            backends
                .iter()
                .zip([&mut *held].into_iter().chain(&mut others)),
        );
        let sizes = input
            .sizes
            .iter()
            .zip(orders)
            .zip(&self.planned.fit.batchings);
        for (((shape, _), order), &batching) in sizes {
            if !tracker.should_continue() {
                break;
            }
            let (particles, catalogue) = (input.particles, input.catalogue());
            let feed = Feed {
                catalogue,
                images: input.images,
                resident: input.resident,
                windows: input.windows,
                imaging: &self
                    .engine
                    .install(|| Imaging::new(particles, settings, shape)),
                part,
                pool: &self.engine.cpu().pool,
                batches: Batches::new(catalogue, order, batching.batch),
                batching,
                tracker,
                keeps_sums: self.keeps_sums,
            };
            let spans = threads::each(&mut all, |(backend, held)| feed.run(*backend, held))?;
            let span = spans
                .into_iter()
                .reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
            let [ready, done] = span.unwrap_or([last; 2]);
            times.set_up += ready - last;
            times.streaming += done - ready;
            last = done;
        }
        // A rank that has no images still adds its sums to those of the others.
        if held.sums.is_empty() && !tracker.is_stopped() {
            let allocate = || held.allocate(&backends[0], part, settings.sums());
            tracker.or_stop(self.engine.install(allocate));
        }
        for other in others {
            for (total, more) in held.sums.iter_mut().zip(other.sums) {
                self.engine.install(|| backends[0].add(total, &more))?;
            }
        }
        Ok(times)
    }
}
