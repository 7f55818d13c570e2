//! Maps from particles that are all there, in as few passes as the memory allows.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use cumirror_formats::MapFormat;
use cumirror_fourier::memory::free_host_bytes;
use cumirror_fourier::{Accumulator, Error, GroupMaps, Growth, Maps, Pass};

use super::estimate::Estimate;
use super::overlap::{Made, finish_each};
use super::plan::Plan;
use super::summary;
use crate::input::{Input, is_uneven};
use crate::notice::Notice;
use crate::product::{Product, Record, label_prefix};
use crate::refusal::{exclude, unusable};
use crate::report::{Directions, TiltUse};
use crate::request::Request;
use crate::run::{Progress, Run};
use crate::saving::{Files, Outcome, Saving, Written};
use crate::tally::Tally;

/// Where memory allows, the maps of this many groups are finished and written at once.
const MAX_AT_ONCE: usize = 4;

/// A job that has passed every check. No image has been read, and nothing written.
pub struct Reconstruction<'a> {
    request: &'a Request,
    input: Input<'a>,
    run: &'a Run<'a>,
    plan: Plan,
}

/// A job whose files are in place.
#[derive(Clone, Debug)]
pub struct Finished {
    /// Its results and all its files.
    pub written: Written,
    /// The files of each map.
    pub maps: Vec<Files>,
    /// Its counts and times.
    pub tally: Tally,
}

/// What one pass gives.
struct Insertion {
    maps: GroupMaps,
    /// Present if a ResLog plot is wanted.
    growth: Option<Growth>,
}

/// What is known from the passes so far.
#[derive(Default)]
struct Totals {
    tally: Tally,
    /// The views that have a NaN or infinite pixel, in ascending order.
    skipped: Vec<usize>,
}

impl Request {
    /// Fails if a map cannot be written under this name, as far as that shows without the table.
    pub fn check_output(&self, output: &Path, run: &Run) -> Result<()> {
        MapFormat::of(output)?;
        if self.read.label.is_none() && !self.read.only_own_halves {
            Saving::prepare(output, &self.layout(), None, &self.files(), run)?;
        }
        Ok(())
    }
}

impl<'a> Reconstruction<'a> {
    /// Checks the request against the particles, and states what will be done.
    pub fn plan(request: &'a Request, input: Input<'a>, run: &'a Run<'a>) -> Result<Self> {
        ensure!(
            !input.particles().views.is_empty(),
            "there are no particles"
        );
        let plan = Plan::new(request, input, run)?;
        let is_many = input.labels().is_some();
        exclude(
            is_many && plan.layout.has_reslog,
            ["reslog", "by"],
            "`reslog` is for one map",
        )?;
        summary::state(request, input, &plan.settings, run);
        let job = Self {
            request,
            input,
            run,
            plan,
        };
        if job.plan.settings.halves {
            for (group, sizes) in input.census(&[]).into_iter().enumerate() {
                if !is_many {
                    require_both_halves(sizes)?;
                }
                if is_uneven(sizes) {
                    run.notice(job.of_group(group, Notice::UnevenHalves(sizes)));
                }
            }
        }
        Ok(job)
    }

    /// How its sums are made and finished.
    pub fn details(&self) -> &Plan {
        &self.plan
    }

    /// What the job will take, if it wrote to `output`. It fails as the job would at its start.
    pub fn estimate(&self, output: &Path) -> Result<Estimate> {
        self.prepare_saving(output)?;
        let mut passes = self.passes()?.map(|pass| self.estimate_of(&pass));
        let first = passes.next().expect("a job has a group")?;
        let all = passes.try_fold(first, |all, next| next.map(|next| all.then(next)))?;
        all.give_notices(self.run);
        Ok(all)
    }

    /// Makes every map, and keeps them all in memory.
    pub fn run(self) -> Result<Outcome> {
        let (groups, side) = (self.plan.settings.groups, self.plan.settings.side);
        let count = u64::from(groups) * if self.plan.settings.halves { 3 } else { 1 };
        if groups > 1
            && let Err(shortage) = (self.run).require_memory(count * 4 * (side as u64).pow(3))
        {
            let cause = format_args!("{count} maps of box {side}: {shortage}");
            return Err(unusable(cause, "the program writes each map as it is made"));
        }
        let (products, totals) = self.make_each(&|product| Ok((product, Vec::new())))?;
        let mut record = self.record(&totals);
        record.inputs = self.request.files();
        record
            .inputs
            .extend(self.input.table().into_iter().flat_map(|set| set.files()));
        Ok(Outcome {
            products,
            labels: self.input.labels().map(<[_]>::to_vec),
            mask: self.plan.mask,
            layout: self.plan.layout,
            record: record.with_absolute_inputs(),
            tally: totals.tally,
        })
    }

    /// Writes each map as it is made, and in the end puts every file in place, or none. Of several
    /// ranks, only the first writes.
    pub fn write(self, output: &Path) -> Result<Option<Finished>> {
        let (mut saving, mask) = (self.prepare_saving(output)?, self.plan.mask.as_ref());
        let counts = self
            .input
            .census(&[])
            .into_iter()
            .map(|[first, second]| first + second);
        saving.picture_largest(counts.enumerate());
        let (saved, totals) = self.make_each(&|product| saving.write(product, mask))?;
        if !self.run.is_first_rank() {
            return Ok(None);
        }
        let started = Instant::now();
        let (written, maps) = saving.finish(saved, mask, &self.record(&totals))?;
        let mut tally = totals.tally;
        tally.outputs += started.elapsed();
        tally.state(self.run);
        Ok(Some(Finished {
            written,
            maps,
            tally,
        }))
    }

    fn prepare_saving<'b>(&'b self, output: &'b Path) -> Result<Saving<'b>> {
        let (labels, inputs): (_, Vec<PathBuf>) = (self.input.labels(), self.request.files());
        let saving = Saving::prepare(output, &self.plan.layout, labels, &inputs, self.run)?;
        if let Some(set) = self.input.table() {
            saving.outputs().spare(set)?;
        }
        Ok(saving)
    }

    fn explain(&self, error: Error) -> anyhow::Error {
        self.input.explain(error, &self.plan.settings)
    }

    fn of_group(&self, group: usize, notice: Notice) -> Notice {
        match label_prefix(self.request.label_kind(), self.input.labels(), group) {
            prefix if prefix.is_empty() => notice,
            prefix => Notice::OfMap(prefix, Box::new(notice)),
        }
    }

    fn passes(&self) -> Result<impl Iterator<Item = Pass<'_>>> {
        let (input, ranks) = (self.input, self.run.front_end().ranks());
        let passes = (self.run.engine()?).passes(
            &self.plan.settings,
            input.particles(),
            input.images(),
            ranks,
        );
        let passes = passes.map_err(|error| self.explain(error))?;
        summary::state_passes(self.request, input, passes.len(), self.run);
        Ok(passes)
    }

    /// Plans one pass. The job is refused at once unless the memory for its products is there too.
    fn estimate_of(&self, pass: &Pass) -> Result<Estimate> {
        let (engine, ranks) = (self.run.engine()?, self.run.front_end().ranks());
        let (images, later) = (self.input.images(), self.plan.bytes_of_product());
        let estimate = match self.plan.layout.has_reslog {
            true => engine.accumulator(&pass.settings).and_then(|mut sums| {
                let plan = sums.plan_share(pass.particles(), images, ranks)?;
                Ok(Estimate::new(&plan, later))
            }),
            false => (engine.reconstruction(&pass.settings, pass.particles(), images, ranks))
                .map(|job| Estimate::new(&job, later)),
        };
        let estimate = estimate.map_err(|error| self.explain(pass.locate(error)))?;
        self.plan.require_memory(self.run)?;
        Ok(estimate)
    }

    /// Gives each product to `take`, in the front end's pool. Other ranks than the first get none.
    fn make_each<T: Send>(
        &self,
        take: &(dyn Fn(Product) -> Result<Made<T>> + Sync),
    ) -> Result<(Vec<T>, Totals)> {
        let (run, views) = (self.run, self.input.particles().views.len());
        let (mut taken, mut notices, mut totals) = (Vec::new(), Vec::new(), Totals::default());
        let (mut progress, mut before) = (None, 0);
        for pass in self.passes()? {
            let insertion = self.insert(&pass, (&mut progress, before), &mut totals)?;
            before += pass.particles().views.len();
            progress.take_if(|_| before == views);
            if let Some(insertion) = insertion {
                let made = self.make(pass.groups, insertion, take, &mut totals)?;
                for (one, own) in made {
                    taken.push(one);
                    notices.extend(own);
                }
            }
        }
        if !run.is_first_rank() {
            return Ok((taken, totals));
        }
        ensure!(!taken.is_empty(), self.explain(Error::Empty));
        let (census, tally) = (self.input.census(&totals.skipped), &mut totals.tally);
        tally.particles = census.iter().flatten().sum();
        (tally.views, tally.views_noun) = (views, self.input.views_noun());
        tally.skip(&totals.skipped, |view| self.input.describe(view), run);
        tally
            .left_out()
            .into_iter()
            .for_each(|notice| run.notice(notice));
        for group in (0..census.len()).filter(|&group| census[group] == [0; 2]) {
            run.notice(self.of_group(
                group,
                Notice::plain("every image is bad, so there is no map"),
            ));
        }
        notices.into_iter().for_each(|notice| run.notice(notice));
        run.show_notices();
        Ok((taken, totals))
    }

    /// Inserts the particles of one pass, which come after `before` others.
    fn insert(
        &self,
        pass: &Pass,
        (progress, before): (&mut Option<Progress<'a>>, usize),
        totals: &mut Totals,
    ) -> Result<Option<Insertion>> {
        let (run, plan, particles) = (self.run, &self.plan, pass.particles());
        let (engine, ranks, images) = (run.engine()?, run.front_end().ranks(), self.input.images());
        let explain = |error| self.explain(pass.locate(error));
        // The subsets of a ResLog plot go into sums that last.
        let job = (!plan.layout.has_reslog)
            .then(|| engine.reconstruction(&pass.settings, particles, images, ranks))
            .transpose()
            .map_err(explain)?;
        let estimate = match &job {
            Some(job) => {
                plan.require_memory(run)?;
                Estimate::new(job, plan.bytes_of_product())
            }
            None => self.estimate_of(pass)?,
        };
        run.front_end().expect_memory(estimate.host_bytes());
        // No rank takes its memory while another on its machine is still asking what is free.
        ranks.gather(Vec::new());
        if before == 0 {
            estimate.state(run);
        }
        estimate.give_notices(run);

        let started = Instant::now();
        let total = self.input.particles().views.len();
        let progress = progress.get_or_insert_with(|| run.progress(total, self.input.views_noun()));
        progress.follow_part(before, particles.views.len());
        let (maps, inserted, growth) = if let Some(mut job) = job {
            // The engine transforms one group ahead of those that are being finished.
            let groups = pass.groups.len().min(MAX_AT_ONCE + 1);
            job.preallocate_maps(self.ample_for(groups, estimate.host_bytes()));
            let (inserted, maps) = job.run(progress).map_err(explain)?;
            (maps, inserted, None)
        } else {
            // The subsets' maps are not finished, so the mask is flipped to lie on them.
            let mut flipped = (plan.mask.as_ref())
                .filter(|_| plan.finish.flip_hand)
                .map(|mask| mask.map.clone());
            run.compute(|| flipped.iter_mut().for_each(|mask| mask.flip_hand()));
            let mask = flipped
                .as_ref()
                .or(plan.mask.as_ref().map(|mask| &mask.map));
            let sums = engine.accumulator(&pass.settings).map_err(explain)?;
            let grown =
                sums.insert_subsets(particles, images, mask, &plan.comparison, ranks, progress);
            let (sums, growth) = grown.map_err(explain)?;
            (
                sums.map(Accumulator::into_maps),
                growth.inserted.clone(),
                Some(growth),
            )
        };
        let skipped = ranks.gather(inserted.skipped.iter().map(|&view| view as u32).collect());
        (totals.skipped).extend(skipped.into_iter().map(|view| pass.place(view as usize)));
        totals.skipped.sort_unstable();
        let tally = &mut totals.tally;
        tally.devices = estimate.devices;
        tally.set_up += inserted.set_up;
        tally.streaming += inserted.streaming;
        tally.summing += (started.elapsed()).saturating_sub(inserted.set_up + inserted.streaming);
        Ok(maps.map(|maps| Insertion { maps, growth }))
    }

    /// Makes the products of one pass. A group of many whose images are all bad has none.
    fn make<T: Send>(
        &self,
        groups: Range<u32>,
        insertion: Insertion,
        take: &(dyn Fn(Product) -> Result<Made<T>> + Sync),
        totals: &mut Totals,
    ) -> Result<Vec<(T, Vec<Notice>)>> {
        let (started, census) = (Instant::now(), self.input.census(&totals.skipped));
        let finish = |group: usize, maps: Maps| {
            let (counted, growth) = (
                (group, census[group].iter().sum()),
                insertion.growth.as_ref(),
            );
            let product =
                (self.plan).product(counted, (maps.full, maps.halves), growth, self.run)?;
            let notices = product.notices.iter().cloned();
            let notices = Vec::from_iter(notices.map(|notice| self.of_group(group, notice)));
            let (taken, unneeded) = take(product)?;
            Ok((Some((taken, notices)), unneeded))
        };
        let threads = self.run.compute(rayon::current_num_threads);
        let at_once = self.ample_for(groups.len().min(threads).min(MAX_AT_ONCE), 0);
        let after_last = || {
            // Local resolution runs on the engine too.
            if groups.end == self.plan.settings.groups && self.plan.local.is_none() {
                self.run.front_end().engine_no_longer_needed();
            }
        };
        let (made, inversion) = finish_each(
            insertion.maps,
            at_once,
            &after_last,
            |index, maps| match maps {
                Err(Error::Empty) if self.input.labels().is_some() => Ok((None, Vec::new())),
                Err(error) => Err(self.explain(error)),
                Ok(maps) => (self.run).compute(|| finish(groups.start as usize + index, maps)),
            },
        )?;
        totals.tally.inversion += inversion;
        totals.tally.outputs += started.elapsed().saturating_sub(inversion);
        Ok(made.into_iter().flatten().collect())
    }

    /// For the products of how many of `groups` the host has ample memory, besides `other_bytes`.
    fn ample_for(&self, groups: usize, other_bytes: u64) -> usize {
        let free = free_host_bytes(self.run.front_end().processes_on_machine());
        let ample = (free / 2).saturating_sub(other_bytes) / self.plan.bytes_of_product();
        groups.min(ample as usize)
    }

    /// What the report says of the run. Its inputs are left out.
    fn record(&self, totals: &Totals) -> Record {
        let (input, settings) = (self.input, &self.plan.settings);
        let mut record = Record::of(self.run);
        record.subject =
            (input.table()).map_or("Particles".into(), |set| set.table.display().to_string());
        record.label_kind = self.request.label_kind().to_owned();
        if self.plan.layout.is_assessed() && input.labels().is_none() {
            let mut directions = Directions::default();
            self.run.compute(|| directions.add(input.particles().views));
            record.directions = directions.plot();
        }
        if let Some(series) = input.table().and_then(|set| set.tilts.as_ref()) {
            let highest =
                settings.max_radius / (settings.side as f64 * settings.pixel_size_angstrom);
            record.tilts =
                TiltUse::new(series, &totals.skipped, settings.ctf.map(|_| highest)).section();
        }
        record
    }
}

/// Fails if one of the half sets, which have these sizes, is empty.
pub(super) fn require_both_halves(sizes: [usize; 2]) -> Result<()> {
    match sizes.iter().position(|&size| size == 0) {
        Some(empty) => Err(unusable(
            format_args!("half set {} has no particle", empty + 1),
            "`halves` needs both",
        )),
        None => Ok(()),
    }
}
