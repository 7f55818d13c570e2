//! From the sums of each group to its files, and from all groups to the report.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use cumirror_formats::{Outputs, ParticleSet, SplitOrigin};
use cumirror_fourier::fsc::{Comparison, Fsc};
use cumirror_fourier::sharpen::{Sharpened, Sharpening};
use cumirror_fourier::{Error, Growth, Map, Maps, Settings, mask};
use indicatif::HumanCount;
use rayon::prelude::*;

use super::assessment::{Assessment, Sources, Subject};
use super::insertion::{Insertion, Tally};
use super::{Console, Files, Job, grids, summary, tilts};
use crate::engine::{explain_for, require_memory};
use crate::report::{Entry, Report, TiltUse};

/// Where memory allows, this many groups are written together while the next are inverted.
const AT_ONCE: usize = 4;
/// glibc's allocator returns freed memory to the system only beyond as much as this.
const KEPT_BYTES: u64 = 64 << 20;
/// Of more maps than this, the report pictures those with the most particles.
const MOST_PICTURED: usize = 60;

/// All that is needed to finish a job's maps.
pub struct Workshop<'a> {
    job: &'a Job,
    pub set: &'a ParticleSet,
    settings: &'a Settings,
    /// For each group.
    files: &'a [Files],
    counts: Vec<usize>,
    outputs: &'a Outputs,
    mask: Option<Map>,
    pub comparison: Comparison,
}

/// What is left of a group once its files are written.
pub struct Product {
    group: usize,
    notices: Vec<String>,
    lines: Vec<String>,
    kept: Kept,
}

/// What the report needs of a group.
enum Kept {
    Nothing,
    /// The only map, its curves, and the mask that was made for it.
    Alone(Box<(Map, Assessment, Option<Map>)>),
    AmongMany(Box<Entry>),
}

/// The particles of each group.
fn counts(set: &ParticleSet, skipped: &[usize]) -> Vec<usize> {
    let census = set.census(skipped).into_iter();
    census.map(|[first, second]| first + second).collect()
}

impl<'a> Workshop<'a> {
    /// Reads the mask, if there is one.
    pub fn new(
        job: &'a Job,
        set: &'a ParticleSet,
        settings: &'a Settings,
        files: &'a [Files],
        outputs: &'a Outputs,
        console: &mut Console,
    ) -> Result<Self> {
        let shapes_a_map = files[0].deposit.is_some();
        let side = job.finish.crop.unwrap_or(settings.side);
        let read = |path| {
            grids::read_mask(
                path,
                side,
                settings.pixel_size_angstrom,
                shapes_a_map,
                console,
            )
        };
        let mut comparison = Comparison::of_halves(settings, &set.optics);
        comparison.last_shell = (comparison.last_shell).map(|last| last * side / settings.side);
        Ok(Self {
            job,
            set,
            settings,
            files,
            counts: counts(set, &[]),
            outputs,
            mask: job.mask().map(read).transpose()?,
            comparison,
        })
    }

    /// The host memory that one group takes once it has left the engine.
    pub fn bytes(&self) -> u64 {
        let (files, side) = (&self.files[0], self.settings.side);
        let maps = 1
            + 2 * usize::from(files.halves.is_some())
            + usize::from(files.mask.is_some() || self.wants_reslog());
        let work = files
            .curves
            .as_ref()
            .map_or(0, |_| Fsc::bytes(side).max(Sharpened::bytes(side)));
        (maps * side.pow(3) * size_of::<f32>()) as u64 + work
    }

    /// Fails unless that is free, with room for the engine's blocks that the allocator will keep.
    pub fn require_memory(&self) -> Result<()> {
        require_memory(self.bytes() + (self.bytes() / 2).min(KEPT_BYTES))
    }

    pub fn wants_reslog(&self) -> bool {
        self.files[0].reslog.is_some()
    }

    /// The mask as it lies on maps that are not yet flipped.
    pub fn mask_before_finish(&self) -> Option<Cow<'_, Map>> {
        let mut mask = Cow::Borrowed(self.mask.as_ref()?);
        if self.job.finish.flip_hand {
            mask.to_mut().flip_hand();
        }
        Some(mask)
    }

    /// Makes and writes the maps of one pass. A group of many whose images are all bad has none.
    pub fn make(
        &self,
        groups: Range<u32>,
        insertion: Insertion,
        tally: &mut Tally,
    ) -> Result<Vec<Product>> {
        let (started, mut inversion) = (Instant::now(), Duration::ZERO);
        let is_roomy =
            groups.len() > 1 && require_memory(2 * AT_ONCE as u64 * self.bytes()).is_ok();
        let mut maps = groups.zip(insertion.maps);
        let mut take = |count| {
            let started = Instant::now();
            let taken = Vec::from_iter(maps.by_ref().take(count));
            inversion += started.elapsed();
            taken
        };
        let finish = |(group, maps): (u32, cumirror_fourier::Result<Maps>)| match maps {
            Err(Error::Empty) if self.set.labels.is_some() => None,
            Err(error) => Some(Err(explain_for(error, self.set, self.settings))),
            Ok(maps) => Some(self.finish(group as usize, maps, insertion.growth.as_ref())),
        };
        let (mut products, mut ready) = (Vec::new(), take(1));
        while !ready.is_empty() {
            let write = || {
                ready
                    .into_par_iter()
                    .filter_map(finish)
                    .collect::<Result<Vec<_>>>()
            };
            let written;
            (ready, written) = if is_roomy {
                rayon::join(|| take(AT_ONCE), write)
            } else {
                let written = write()?;
                (take(1), Ok(written))
            };
            products.extend(written?);
        }
        tally.inversion += inversion;
        tally.outputs += started.elapsed().saturating_sub(inversion);
        Ok(products)
    }

    fn finish(&self, group: usize, mut maps: Maps, growth: Option<&Growth>) -> Result<Product> {
        let files = &self.files[group];
        let all = [&mut maps.full]
            .into_iter()
            .chain(maps.halves.iter_mut().flatten());
        Vec::from_iter(all.zip(files.paths()))
            .into_par_iter()
            .enumerate()
            .try_for_each(|(index, (map, path))| {
                self.job.finish.apply(map);
                if let Some(side) = self.job.finish.crop {
                    grids::write(map, &files.uncropped[index], self.outputs)?;
                    *map = map.cropped(side);
                }
                grids::write(map, path, self.outputs)
            })?;

        let (mut notices, mut own_mask) = (Vec::new(), None);
        if let Some(path) = &files.mask {
            let (made, threshold) = mask::automatic(&maps.full)?;
            if threshold.is_none() {
                notices.push(format!("{}, so the mask is a ball", Error::NoParticle));
            }
            grids::write(&made, path, self.outputs)?;
            own_mask = Some(made);
        }
        let mask = own_mask.as_ref().or(self.mask.as_ref());
        let assessment = match (maps.halves, &files.halves, &files.curves) {
            (Some(halves), Some(names), Some(curves)) => {
                let assessment = self.assess(files, &halves, names, mask, growth)?;
                assessment.write_curves(curves, self.outputs)?;
                Some(assessment)
            }
            _ => None,
        };
        notices.extend(assessment.iter().flat_map(Assessment::notices));
        let lines = assessment.iter().flat_map(Assessment::lines).collect();
        let kept = match (&self.set.labels, assessment) {
            (None, None) => Kept::Nothing,
            (None, Some(assessment)) => Kept::Alone(Box::new((maps.full, assessment, own_mask))),
            (Some(labels), assessment) => {
                let sharpened = assessment
                    .as_ref()
                    .and_then(|assessment| assessment.sharpened.as_ref());
                Kept::AmongMany(Box::new(Entry {
                    label: labels[group].clone(),
                    file: files.map.display().to_string(),
                    particles: self.counts[group],
                    slices: self
                        .is_pictured(group)
                        .then(|| Entry::slices_of(&maps.full, mask))
                        .transpose()?,
                    b_factor_square_angstrom: sharpened
                        .map(|sharpened| sharpened.b_factor_square_angstrom),
                    fsc: assessment.map(|assessment| assessment.fsc),
                }))
            }
        };
        Ok(Product {
            group,
            notices,
            lines,
            kept,
        })
    }

    /// Compares the halves, and writes what is wanted beside their curves.
    fn assess(
        &self,
        files: &Files,
        halves: &[Map; 2],
        names: &[PathBuf; 2],
        mask: Option<&Map>,
        growth: Option<&Growth>,
    ) -> Result<Assessment> {
        let mut assessment = Assessment::of(Fsc::new(halves.each_ref(), mask, &self.comparison)?);
        assessment.made_split = self.is_split_made();
        if let Some((path, growth)) = files.reslog.as_ref().zip(growth) {
            // The smaller subsets were compared before there was a mask of the program's own.
            let mut fsc = assessment.fsc.clone();
            fsc.correction.take_if(|_| self.mask.is_none());
            assessment.reslog = Some(growth.reslog(&fsc));
            assessment.write_reslog(path, self.outputs)?;
        }
        if let Some(deposit) = &files.deposit {
            assessment.sharpened = Some(Sharpened::new(
                halves.each_ref(),
                &assessment.fsc,
                &Sharpening::default(),
            )?);
            let sources = Sources {
                halves: names.each_ref().map(PathBuf::as_path),
                mask: mask.zip(files.mask.as_deref().or(self.job.mask())),
                kilodaltons: None,
            };
            assessment.write_deposit(deposit, &sources, self.outputs)?;
        }
        Ok(assessment)
    }

    fn is_split_made(&self) -> bool {
        self.set
            .split
            .is_some_and(|split| split.origin != SplitOrigin::Table)
    }

    fn is_pictured(&self, group: usize) -> bool {
        let rank = |group: usize| (Reverse(self.counts[group]), group);
        (0..self.counts.len())
            .filter(|&other| rank(other) < rank(group))
            .count()
            < MOST_PICTURED
    }

    /// Gives the groups' notices and writes the report. Returns the lines for standard output, and
    /// the files of the groups that have a map.
    pub fn conclude(
        &self,
        products: Vec<Product>,
        skipped: &[usize],
        console: &mut Console,
    ) -> Result<(Vec<String>, Vec<Files>)> {
        if products.is_empty() {
            return Err(explain_for(Error::Empty, self.set, self.settings));
        }
        let prefix = |group| summary::label_prefix(self.job, self.set, group);
        let used = counts(self.set, skipped);
        for group in (0..used.len()).filter(|&group| used[group] == 0) {
            console.notice(format_args!(
                "{}every image is bad, so there is no map",
                prefix(group)
            ));
        }
        let (mut lines, mut written, mut entries, mut alone) =
            (Vec::new(), Vec::new(), Vec::new(), None);
        for product in products {
            let (group, prefix) = (product.group, prefix(product.group));
            match product.kept {
                Kept::Nothing => {}
                Kept::Alone(kept) => alone = Some(kept),
                Kept::AmongMany(entry) => {
                    lines.push(format!(
                        "{prefix}{} particles in {}",
                        HumanCount(used[group] as u64),
                        entry.file
                    ));
                    entries.push(Entry {
                        particles: used[group],
                        ..*entry
                    });
                }
            }
            product
                .notices
                .iter()
                .for_each(|notice| console.notice(format_args!("{prefix}{notice}")));
            lines.extend(product.lines.iter().map(|line| format!("{prefix}{line}")));
            written.push(self.files[group].clone());
        }
        console.print_notices();
        let tilts = || tilts::in_report(self.set, self.settings, skipped);
        match (self.job.report(), alone) {
            (Some(path), Some(alone)) => self.report_on_one(&path, &alone, tilts(), console)?,
            (Some(path), None) => self.report_on_many(&path, &entries, tilts(), console)?,
            (None, _) => {}
        }
        Ok((lines, written))
    }

    fn report_on_one(
        &self,
        path: &Path,
        (map, assessment, own_mask): &(Map, Assessment, Option<Map>),
        tilts: Option<TiltUse>,
        console: &Console,
    ) -> Result<()> {
        let subject = Subject {
            title: &self.job.output.display().to_string(),
            mask: own_mask.as_ref().or(self.mask.as_ref()),
            pictured: &[("Map", map)],
            particles: &self.set.particles,
            tilts: tilts.as_ref(),
        };
        assessment.write_report(path, &subject, console, self.outputs)
    }

    fn report_on_many(
        &self,
        path: &Path,
        entries: &[Entry],
        tilts: Option<TiltUse>,
        console: &Console,
    ) -> Result<()> {
        let kind = summary::label_kind(self.job);
        let report = Report {
            title: &format!("{}, by {kind}", self.job.table.display()),
            settings: console.settings(),
            notices: console.notices(),
            made_split: self.is_split_made(),
            tilts: tilts.as_ref(),
        };
        Ok(self.outputs.write(path, |out| {
            out.write_all(report.on_many(kind, entries).as_bytes())
        })?)
    }
}
