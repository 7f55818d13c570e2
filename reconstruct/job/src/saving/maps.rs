//! The files of a reconstruction. Each map is written as it comes, and the report last.

use std::cmp::Reverse;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cumirror_formats::{MapFormat, Outputs, write_map};
use cumirror_fourier::Map;
use indicatif::HumanCount;
use rayon::prelude::*;

use super::destination::{Destination, Written};
use super::names::{Files, Layout, REPORT, with_suffix};
use super::tables::{Sources, write_curves, write_deposit, write_directions, write_reslog};
use crate::assessment::{Assessment, Reliability};
use crate::grids::{self, Mask};
use crate::product::{Product, Record, label_prefix};
use crate::report::{Entry, Findings, Report};
use crate::run::Run;
use crate::tally::Tally;

/// Of more maps than this, the report pictures those with the most particles.
const MAX_PICTURED: usize = 60;
/// The command that a made mask is signed with.
const COMMAND: &str = "--postprocess";

/// All that a reconstruction has made, in memory.
#[derive(Debug)]
pub struct Outcome {
    /// A map for each label that has a good image, or the only one.
    pub products: Vec<Product>,
    /// What the products' groups stand for.
    pub labels: Option<Vec<String>>,
    /// The mask that was given.
    pub mask: Option<Mask>,
    /// Which files each product has.
    pub layout: Layout,
    /// What the report says of the run.
    pub record: Record,
    /// Its counts and times.
    pub tally: Tally,
}

impl Outcome {
    /// Writes the map under this name, and beside it all the rest: every file, or none.
    pub fn save(self, output: &Path, run: &Run) -> Result<Written> {
        let (labels, mask) = (self.labels.as_deref(), self.mask.as_ref());
        let mut saving = Saving::prepare(output, &self.layout, labels, &self.record.inputs, run)?;
        saving.picture_largest(self.products.iter().map(|one| (one.group, one.particles)));
        let write = |product| Ok(saving.write(product, mask)?.0);
        let saved = run.compute(|| self.products.into_iter().map(write).collect::<Result<_>>())?;
        Ok(saving.finish(saved, mask, &self.record)?.0)
    }
}

/// The outputs of a reconstruction, none of which is in place before [`Self::finish`].
pub struct Saving<'a> {
    run: &'a Run<'a>,
    destination: Destination,
    output: &'a Path,
    labels: Option<&'a [String]>,
    /// For each group.
    files: Vec<Files>,
    report: Option<PathBuf>,
    pictured: Vec<usize>,
}

/// What is left of a product once its files are written.
pub struct Saved {
    group: usize,
    lines: Vec<String>,
    kept: ForReport,
}

/// What the report needs of a product.
enum ForReport {
    Nothing,
    /// The only map, its curves, and the mask that was made for it.
    Alone(Box<(Map, Assessment, Option<Map>)>),
    AmongMany(Box<Entry>),
}

impl<'a> Saving<'a> {
    /// Checks that the files of these maps can be written. With `labels` there is a map for each.
    pub fn prepare(
        output: &'a Path,
        layout: &Layout,
        labels: Option<&'a [String]>,
        inputs: &[PathBuf],
        run: &'a Run<'a>,
    ) -> Result<Self> {
        MapFormat::of(output)?;
        let files = match labels {
            Some(labels) => Files::for_labels(layout, output, labels),
            None => vec![Files::named(layout, output)],
        };
        let has_report = layout.is_assessed() || labels.is_some();
        let report = has_report.then(|| with_suffix(&output.with_extension(""), REPORT));
        let targets = files.iter().flat_map(Files::paths).chain(report.as_deref());
        Ok(Self {
            destination: Destination::prepare((COMMAND, Some(output)), targets, inputs, run)?,
            run,
            output,
            labels,
            files,
            report,
            pictured: Vec::new(),
        })
    }

    pub(crate) fn outputs(&self) -> &Outputs {
        &self.destination
    }

    /// Chooses the maps that the report pictures, given each group and its number of particles.
    pub fn picture_largest(&mut self, counts: impl IntoIterator<Item = (usize, usize)>) {
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|&(group, count)| (Reverse(count), group));
        self.pictured = Vec::from_iter(counts.iter().take(MAX_PICTURED).map(|(group, _)| *group));
    }

    /// Writes the files of one map, in the caller's rayon pool. `mask` is the one that was given.
    ///
    /// It also returns the maps that the report does not need.
    pub fn write(&self, product: Product, mask: Option<&Mask>) -> Result<(Saved, Vec<Map>)> {
        self.run.check_cancelled()?;
        let (files, outputs) = (&self.files[product.group], self.outputs());
        // The map of all particles makes no claim about half sets.
        let whole = Reliability {
            is_gold_standard: true,
            ..product.reliability
        };
        let headers = [whole, product.reliability, product.reliability].map(Reliability::header);
        let halves = (product.halves.iter().flatten()).zip(files.halves.iter().flatten());
        let mut maps = Vec::from_iter(
            [(&product.map, &files.map)]
                .into_iter()
                .chain(halves)
                .zip(&headers),
        );
        maps.extend(product.uncropped.iter().zip(&files.uncropped).zip(&headers));
        (maps.into_par_iter())
            .try_for_each(|((map, path), header)| grids::write(map, header, path, outputs))?;
        if let Some((mask, path)) = product.made_mask.as_ref().zip(files.mask.as_ref()) {
            (self.destination)
                .write_signed_mrc(path, |out| write_map(mask, MapFormat::Mrc, out))?;
        }

        let made_mask = (product.made_mask.as_ref()).map(|made| (made, files.mask.as_deref()));
        let mask = made_mask.or(mask.map(|given| (&given.map, given.file.as_deref())));
        if let Some((assessment, curves)) = product.assessment.as_ref().zip(files.curves.as_ref()) {
            write_curves(assessment, curves, outputs)?;
            (files.reslog.iter()).try_for_each(|path| write_reslog(assessment, path, outputs))?;
            (files.directions.iter())
                .try_for_each(|path| write_directions(assessment, path, outputs))?;
            (files.local.iter()).try_for_each(|local| local.write(assessment, outputs))?;
            let sources = Sources {
                halves: (files.halves.as_ref()).map(|both| both.each_ref().map(PathBuf::as_path)),
                mask,
                kilodaltons: None,
            };
            (files.deposit.iter())
                .try_for_each(|deposit| write_deposit(assessment, deposit, &sources, outputs))?;
        }

        let (group, file) = (product.group, files.map.display().to_string());
        let mut lines = Vec::from_iter(product.assessment.iter().flat_map(Assessment::lines));
        let mut unneeded = Vec::from_iter(product.halves.into_iter().flatten());
        let kept = match (self.labels, product.assessment) {
            (None, None) => ForReport::Nothing,
            (None, Some(one)) => ForReport::Alone(Box::new((product.map, one, product.made_mask))),
            (Some(labels), assessment) => {
                let count = HumanCount(product.particles as u64);
                lines.insert(0, format!("{count} particles in {file}"));
                let mut entry = Entry::new(&labels[group], file, product.particles, assessment);
                if self.pictured.contains(&group) {
                    entry.picture(&product.map, mask.map(|(mask, _)| mask))?;
                }
                unneeded.push(product.map);
                ForReport::AmongMany(Box::new(entry))
            }
        };
        Ok((Saved { group, lines, kept }, unneeded))
    }

    /// Writes the report and puts everything in place. It also returns the files of each map.
    pub fn finish(
        self,
        saved: Vec<Saved>,
        mask: Option<&Mask>,
        record: &Record,
    ) -> Result<(Written, Vec<Files>)> {
        let (mut lines, mut files) = (Vec::new(), Vec::new());
        let (mut entries, mut alone) = (Vec::new(), None);
        for one in saved {
            let prefix = label_prefix(&record.label_kind, self.labels, one.group);
            lines.extend(one.lines.iter().map(|line| format!("{prefix}{line}")));
            files.push(self.files[one.group].clone());
            match one.kept {
                ForReport::Nothing => {}
                ForReport::Alone(kept) => alone = Some(*kept),
                ForReport::AmongMany(entry) => entries.push(*entry),
            }
        }
        if let Some(path) = &self.report {
            let report = |title| Report::new(title, record, self.run);
            let page = match &alone {
                Some((map, assessment, made_mask)) => {
                    let findings = Findings {
                        assessment,
                        mask: made_mask.as_ref().or(mask.map(|given| &given.map)),
                        maps: &[("Map", map)],
                    };
                    let report = report(self.output.display().to_string());
                    self.run.compute(|| report.on_one(&findings))?
                }
                None => report(format!("{}, by {}", record.subject, record.label_kind))
                    .on_many(&entries),
            };
            (self.destination).write(path, |out| out.write_all(page.as_bytes()))?;
        }
        self.destination.finish(self.run)?;
        let paths = files
            .iter()
            .flat_map(Files::paths)
            .chain(self.report.as_deref());
        let written = Written {
            lines,
            files: paths.map(Path::to_owned).collect(),
        };
        Ok((written, files))
    }
}
