//! Maps from particles that come in batches.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use cumirror_formats::BatchedHalves;
use cumirror_fourier::{Accumulator, Error, Inserted};

use super::job::require_both_halves;
use super::plan::Plan;
use super::queue::Queue;
use super::summary;
use crate::input::{Input, is_gold_standard, is_uneven, smaller_job};
use crate::notice::Notice;
use crate::product::Record;
use crate::refusal::{of_engine, require, unusable};
use crate::report::Directions;
use crate::request::Request;
use crate::run::Run;
use crate::saving::Outcome;
use crate::tally::Tally;

/// Sums that take particles in batches. However those are cut, the maps are the ones that a
/// [`Reconstruction`](super::Reconstruction) of them all gives, but for rounding.
pub struct Accumulation {
    request: Request,
    plan: Plan,
    sums: Accumulator,
    queue: Queue,
    /// The settings that were stated at the start.
    settings: Vec<(String, String)>,
    notices: Vec<Notice>,
    inputs: BTreeSet<PathBuf>,
    directions: Directions,
    /// The particles in each half set.
    sizes: [usize; 2],
    halves: BatchedHalves,
    /// The tables and rows of the particles that have several tilts, which may arrive in different batches.
    counted: HashSet<(usize, u32)>,
    tables: Vec<PathBuf>,
    tally: Tally,
    missed: Vec<usize>,
}

impl Accumulation {
    /// Empty sums, for which the `first` batch decides what the request leaves open.
    pub fn new(request: Request, first: Input, run: &Run) -> Result<Self> {
        let plan = Plan::new(&request, first, run)?;
        summary::state_method(&request, &plan.settings, run);
        let sums = run.engine()?.accumulator(&plan.settings);
        Ok(Self {
            sums: sums.map_err(|error| first.explain(error, &plan.settings))?,
            inputs: request.files().into_iter().collect(),
            request,
            plan,
            queue: Queue::default(),
            settings: run.settings(),
            notices: Vec::new(),
            directions: Directions::default(),
            sizes: [0; 2],
            halves: BatchedHalves::default(),
            counted: HashSet::new(),
            tables: Vec::new(),
            tally: Tally::default(),
            missed: Vec::new(),
        })
    }

    /// How many particles it holds.
    pub fn particles(&self) -> usize {
        self.sizes.iter().sum()
    }

    /// The views of the latest batch that it does not hold, in ascending order. After an error they
    /// can be inserted again.
    pub fn missed(&self) -> &[usize] {
        &self.missed
    }

    /// How its sums are made and finished.
    pub fn details(&self) -> &Plan {
        &self.plan
    }

    /// Whether this batch would only be read and queued, which takes a moment.
    pub fn would_queue(&self, batch: Input) -> bool {
        let kind = Queue::kind_of(batch.particles(), batch.images());
        let count = batch.particles().views.len();
        self.sums.views(0) > 0 && kind.is_some_and(|kind| self.queue.has_room(count, kind))
    }

    /// Adds a batch, whose images are not used after the call. Only new notices are shown.
    pub fn insert(&mut self, batch: Input, run: &Run) -> Result<()> {
        self.missed = Vec::from_iter(0..batch.particles().views.len());
        let inserted = self.check(batch, run).and_then(|()| self.add(batch, run));
        self.count(batch);
        run.forget_notices(&self.notices);
        self.notices.extend(run.notices());
        run.show_notices();
        inserted
    }

    /// Fails unless a batch is of the kind that the first was.
    fn check(&mut self, batch: Input, run: &Run) -> Result<()> {
        let (read, reliability) = (&self.request.read, &mut self.plan.reliability);
        if read.ctf_if_present && !read.ctf && batch.has_ctf() != self.plan.settings.ctf.is_some() {
            let cause = "some batches have a CTF, and others have none";
            return Err(unusable(cause, "`no_ctf` leaves them all uncorrected"));
        }
        ensure!(
            batch.has_pixel_size() == reliability.has_pixel_size,
            "some batches have a pixel size, and others have none"
        );
        match batch.table() {
            Some(set) => {
                set.notices.iter().for_each(|notice| run.notice(notice));
                self.inputs.extend(set.files());
                self.halves.add(set);
            }
            None => reliability.is_gold_standard &= !read.halves || batch.is_gold_standard(read)?,
        }
        Ok(())
    }

    fn add(&mut self, batch: Input, run: &Run) -> Result<()> {
        let (particles, settings) = (batch.particles(), self.plan.settings.clone());
        let explain = |error| batch.explain(error, &settings);
        // The first batch is inserted at once, so that sums which do not fit are refused then.
        let kind = Queue::kind_of(particles, batch.images()).filter(|_| self.sums.views(0) > 0);
        let kind = kind.filter(|_| {
            !self.queue.particles().views.is_empty()
                || run.require_memory(2 * Queue::bytes()).is_ok()
        });
        let skipped = if let Some(kind) = kind {
            if !self.queue.has_room(particles.views.len(), kind) {
                self.flush(run)?;
            }
            self.sums
                .check(particles, batch.images())
                .map_err(explain)?;
            let how = (kind, settings.skip_bad);
            self.missed = (self
                .queue
                .push(particles, batch.images(), how, &run.engine()?))
            .map_err(explain)?;
            self.missed.clone()
        } else {
            let plan = self.sums.plan(particles, batch.images()).map_err(explain)?;
            self.tally.devices = plan.devices();
            let inserted = plan.run(&run.progress(particles.views.len(), batch.views_noun()));
            self.missed = self.sums.missed().to_vec();
            self.record_insertion(inserted.map_err(explain)?, run)
        };
        self.tally.skip(&skipped, |view| batch.describe(view), run);
        Ok(())
    }

    /// Inserts the queued views. If that is stopped, those that were missed stay in the queue.
    fn flush(&mut self, run: &Run) -> Result<()> {
        let particles = self.queue.particles();
        if particles.views.is_empty() {
            return Ok(());
        }
        let explain = |error| of_engine(error, smaller_job(&self.plan.settings));
        let plan = self.sums.plan(particles, &self.queue).map_err(explain)?;
        let inserted = plan.run(&run.cancellation()).map_err(explain);
        self.queue.keep(self.sums.missed());
        self.record_insertion(inserted?, run);
        Ok(())
    }

    /// Records what an insertion did, and returns the views that it left out.
    fn record_insertion(&mut self, inserted: Inserted, run: &Run) -> Vec<usize> {
        inserted
            .notices
            .iter()
            .for_each(|notice| run.notice(notice));
        self.tally.streaming += inserted.streaming;
        inserted.skipped
    }

    /// Counts the views of a batch that were not missed.
    fn count(&mut self, batch: Input) {
        let tilted = batch.table().filter(|set| set.tilts.is_some());
        let table = tilted.map(|set| {
            let known = self.tables.iter().position(|table| *table == set.table);
            known.unwrap_or_else(|| {
                self.tables.push(set.table.clone());
                self.tables.len() - 1
            })
        });
        for (index, view) in batch.particles().views.iter().enumerate() {
            if self.missed.binary_search(&index).is_err() {
                let row = table
                    .zip(tilted)
                    .map(|(table, set)| (table, set.rows[index]));
                let is_new = row.is_none_or(|row| self.counted.insert(row));
                self.sizes[usize::from(view.half)] += usize::from(is_new);
                self.directions.add_one(view);
            }
        }
    }

    /// The maps of all batches so far, assessed as `request` asks. More batches may follow.
    pub fn outcome(&mut self, request: &Request, run: &Run) -> Result<Outcome> {
        ensure!(self.particles() > 0, "no particle has been inserted");
        let has_halves = self.plan.settings.halves;
        for (option, is_given) in [
            ("mask", request.mask().is_some()),
            ("postprocess", request.layout().is_sharpened),
        ] {
            require(has_halves || !is_given, option, "`halves`")?;
        }
        if has_halves {
            require_both_halves(self.sizes)?;
            for split in self.halves.splits() {
                self.plan.reliability.is_gold_standard &= is_gold_standard(split, &request.read)?;
            }
        }
        self.plan.assess_as(request, run)?;
        self.flush(run)?;
        let mut map_of = |half| match run
            .check_cancelled()
            .map(|()| self.sums.to_map_of(&[0], half))?
        {
            Err(Error::Empty) => bail!("every image has a NaN or infinite pixel"),
            map => map.map_err(|error| of_engine(error, smaller_job(&self.plan.settings))),
        };
        let halves = match has_halves {
            true => Some([map_of(Some(0))?, map_of(Some(1))?]),
            false => None,
        };
        let maps = (map_of(None)?, halves);
        self.tally.particles = self.particles();
        let product =
            run.compute(|| (self.plan).product((0, self.tally.particles), maps, None, run))?;

        let uneven =
            (has_halves && is_uneven(self.sizes)).then_some(Notice::UnevenHalves(self.sizes));
        let latest = self
            .tally
            .left_out()
            .into_iter()
            .chain(uneven)
            .chain(product.notices.clone());
        latest.for_each(|notice| run.notice(notice));
        run.forget_notices(&self.notices);
        run.show_notices();
        let notices = [self.notices.clone(), run.notices()].concat();
        let counted = [
            ("Particles", self.particles().to_string()),
            ("Device", self.tally.devices.clone()),
        ];
        let counted = counted.map(|(name, value)| (name.to_owned(), value));
        let record = Record {
            settings: [&counted[..], &self.settings].concat(),
            notices: Vec::from_iter(notices.iter().map(|notice| run.worded(notice))),
            directions: self.directions.plot(),
            inputs: self.inputs.iter().cloned().chain(request.files()).collect(),
            ..Record::default()
        };
        Ok(Outcome {
            products: vec![product],
            labels: None,
            mask: self.plan.mask.take(),
            layout: self.plan.layout.clone(),
            record: record.with_absolute_inputs(),
            tally: self.tally.clone(),
        })
    }
}
