//! A reconstruction from table to files: check, say what will be done, run, write.

mod assessment;
mod compare;
mod console;
mod demo;
pub mod forward;
mod grids;
mod insertion;
mod masking;
mod names;
mod outline;
mod products;
mod progress;
mod recipe;
mod sharpening;
mod split;
mod summary;
mod tilts;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use cumirror_formats::{Fault, MapFormat, Outputs, ParticleSet, ReadOptions, Setting};
use cumirror_fourier::Map;
use indicatif::HumanCount;

pub use compare::compare;
pub use console::{Console, to_stderr, to_stdout};
pub use demo::demo;
pub use grids::Pair;
pub use masking::{Masking, Start};
pub use names::{Files, MERGED_NAME, with_suffix};
pub use recipe::{Cutoff, Recipe};
pub use sharpening::Postprocessing;

use crate::engine::{Cluster, Engines, explain_for};
use crate::files::{flag, read_particles};
use insertion::{Tally, insert, outline};
use outline::Outline;
use products::Workshop;

/// What both forms of the command line ask for.
pub struct Job {
    pub table: PathBuf,
    pub read: ReadOptions,
    pub lists: Lists,
    pub recipe: Recipe,
    pub finish: Finish,
    pub output: PathBuf,
    /// Present exactly when `read.halves` is set.
    pub halves: Option<Halves>,
    /// Stop once the plan is made, and print it.
    pub dry_run: bool,
}

/// The files that the rows and labels of [`Job::read`] came from.
#[derive(Default)]
pub struct Lists {
    pub rows: Option<PathBuf>,
    pub labels: Option<PathBuf>,
}

/// What is done to each finished map.
#[derive(Clone, Copy, Default)]
pub struct Finish {
    pub negate: bool,
    pub flip_hand: bool,
    /// The box that is kept. The whole map is written beside it, and has no further part.
    pub crop: Option<usize>,
}

/// What becomes of the half maps.
pub enum Halves {
    /// They are written to these files, and not compared.
    Bare([PathBuf; 2]),
    /// They are written beside the map, with their FSC and a report.
    Assessed(Wishes),
}

/// What is wanted beside the plain FSC.
#[derive(Default)]
pub struct Wishes {
    pub mask: Option<PathBuf>,
    pub postprocess: bool,
    pub reslog: bool,
}

impl Finish {
    pub fn apply(self, map: &mut Map) {
        if self.negate {
            map.invert_contrast();
        }
        if self.flip_hand {
            map.flip_hand();
        }
    }
}

impl Job {
    /// Writes every output or none, and returns the files of each map. Under MPI the first rank
    /// alone does.
    pub fn run(mut self, engines: &Engines, console: &mut Console) -> Result<Vec<Files>> {
        let started = Instant::now();
        MapFormat::of(&self.output)?;
        // Labels, and whether there are half sets, are known only once the table has been read.
        let mut files = Vec::from_iter(
            self.read
                .label
                .is_none()
                .then(|| Files::named(&self, &self.output)),
        );
        let mut outputs = self.prepare_outputs(&files)?;
        let set = self.read_table()?;
        let lacks_halves = self.read.halves && set.split.is_none();
        if lacks_halves {
            (self.halves, self.read.halves) = (None, false);
            console.notice(
                "the table has no half sets, so there are no half maps; --halves makes a split",
            );
        }
        if set.labels.is_some() || lacks_halves {
            files = match &set.labels {
                Some(labels) => Files::for_labels(&self, labels),
                None => vec![Files::named(&self, &self.output)],
            };
            outputs = self.prepare_outputs(&files)?;
        }
        outputs.spare(&set)?;
        let mut tally = Tally::after_table(started.elapsed());

        let mut settings = self
            .recipe
            .settings(set.views(), set.program, &self.read, console)?;
        settings.groups = files.len() as u32;
        let workshop = Workshop::new(&self, &set, &settings, &files, &outputs, console)?;
        summary::state(&self, &set, &settings, console);
        set.notices
            .iter()
            .for_each(|notice| console.notice(notice.worded(flag)));
        split::state(&self, &set, console);

        let engine = engines.get()?;
        let passes = engine.passes(&settings, set.views(), &set, Cluster::get());
        let passes = passes.map_err(|error| explain_for(error, &set, &settings))?;
        summary::state_passes(&self, &set, passes.len(), console);
        if self.dry_run {
            let outlines = passes.map(|pass| outline(engine, &workshop, &pass));
            let outlines = outlines.collect::<Result<Vec<_>>>()?.into_iter();
            if let Some(all) = outlines
                .reduce(Outline::then)
                .filter(|_| Cluster::is_first())
            {
                all.give_notices(console);
                all.print(workshop.bytes())?;
            }
            return Ok(Vec::new());
        }
        let mut products = Vec::new();
        for pass in passes {
            if let Some(sums) = insert(engine, &workshop, &pass, &mut tally, console)? {
                products.extend(workshop.make(pass.groups, sums, &mut tally)?);
            }
        }
        if !Cluster::is_first() {
            return Ok(Vec::new());
        }

        let concluding = Instant::now();
        let used = summary::state_skipped(&set, &mut tally.skipped, console);
        let (lines, written) = workshop.conclude(products, &tally.skipped, console)?;
        outputs.commit()?;
        tally.outputs += concluding.elapsed();
        tally.state(console);
        lines.into_iter().try_for_each(to_stdout)?;
        console.wrote(
            written
                .iter()
                .flat_map(Files::paths)
                .chain(self.report().as_deref()),
        );
        console.say(format_args!(
            "{} particles in {:.2} s, streamed at {} {}/s",
            HumanCount(used as u64),
            started.elapsed().as_secs_f64(),
            HumanCount((set.particles.len() as f64 / tally.streaming.as_secs_f64()) as u64),
            tilts::views_noun(&set),
        ));
        Ok(written)
    }

    fn wishes(&self) -> Option<&Wishes> {
        match &self.halves {
            Some(Halves::Assessed(wishes)) => Some(wishes),
            _ => None,
        }
    }

    fn mask(&self) -> Option<&Path> {
        self.wishes()?.mask.as_deref()
    }

    fn report(&self) -> Option<PathBuf> {
        let is_wanted = self.wishes().is_some() || self.read.label.is_some();
        is_wanted.then(|| with_suffix(&self.output.with_extension(""), names::REPORT))
    }

    fn prepare_outputs(&self, files: &[Files]) -> Result<Outputs> {
        let inputs = [
            self.recipe.group.file(),
            self.recipe.fsc.as_deref(),
            self.recipe.subtract.as_deref(),
            self.lists.rows.as_deref(),
            self.lists.labels.as_deref(),
            self.mask(),
        ];
        let report = self.report();
        let targets = files.iter().flat_map(Files::paths).chain(report.as_deref());
        crate::outputs::prepare(targets, inputs.into_iter().flatten())
    }

    /// A list or a column that does not fit the table is named.
    fn read_table(&self) -> Result<ParticleSet> {
        read_particles(&self.table, &self.read).map_err(|error| {
            let name = |path: &PathBuf| path.display().to_string();
            let culprit = match error.fault() {
                Fault::Setting {
                    setting: Setting::Rows,
                    ..
                } => self.lists.rows.as_ref().map(name),
                Fault::Setting {
                    setting: Setting::Label,
                    ..
                } => Some(
                    (self.lists.labels.as_ref())
                        .map_or_else(|| summary::label_kind(self).to_owned(), name),
                ),
                _ => None,
            };
            culprit
                .into_iter()
                .fold(error.into(), anyhow::Error::context)
        })
    }
}
