//! What two maps say of each other, as lines, notices, tables and a report.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use cumirror_formats::{Outputs, PostprocessTable, StarWriter, write_fsc_xml};
use cumirror_fourier::fsc::{Fsc, ResLog, Resolution};
use cumirror_fourier::sharpen::Sharpened;
use cumirror_fourier::{Map, View};
use indicatif::HumanCount;

use super::names::Deposit;
use super::{Console, grids};
use crate::report::{Findings, MADE_SPLIT, Report, THRESHOLDS, TiltUse, named_curves};

/// The curves of two maps, and what was made of them.
pub struct Assessment {
    pub fsc: Fsc,
    pub sharpened: Option<Sharpened>,
    pub reslog: Option<ResLog>,
    /// The half sets are not the table's.
    pub made_split: bool,
}

/// What a report shows beside the curves.
pub struct Subject<'a> {
    pub title: &'a str,
    pub mask: Option<&'a Map>,
    pub pictured: &'a [(&'a str, &'a Map)],
    pub particles: &'a [View],
    pub tilts: Option<&'a TiltUse<'a>>,
}

/// What a sharpened map's table says of its inputs.
pub struct Sources<'a> {
    pub halves: [&'a Path; 2],
    pub mask: Option<(&'a Map, &'a Path)>,
    pub kilodaltons: Option<f64>,
}

impl Assessment {
    /// Of maps whose particles are not known.
    pub fn of(fsc: Fsc) -> Self {
        Self {
            fsc,
            sharpened: None,
            reslog: None,
            made_split: false,
        }
    }

    /// Every reason not to take the results at their word.
    pub fn notices(&self) -> Vec<String> {
        let mut notices = Vec::from_iter(self.fsc.doubts().iter().map(ToString::to_string));
        let remarks = self
            .sharpened
            .iter()
            .flat_map(|sharpened| &sharpened.remarks);
        notices.extend(remarks.map(ToString::to_string));
        if self
            .reslog
            .as_ref()
            .is_some_and(|reslog| reslog.fit.is_none())
        {
            notices.push("the ResLog plot gives no B factor: it needs two subsets whose FSC crosses 0.143, and a resolution that improves".into());
        }
        notices
    }

    /// The results, for standard output.
    pub fn lines(&self) -> Vec<String> {
        let (mut lines, mark) = (Vec::new(), self.mark());
        for (name, curve) in named_curves(&self.fsc) {
            let line = |level| {
                format!(
                    "Resolution at FSC {level}, {name}: {}{mark}",
                    curve.resolution(level)
                )
            };
            lines.extend(THRESHOLDS.map(line));
        }
        if let Some(sharpened) = &self.sharpened {
            let resolution = sharpened
                .resolution_angstrom
                .map_or(Resolution::None, Resolution::Angstrom);
            lines.push(format!("Final resolution: {resolution}{mark}"));
            lines.push(format!(
                "B factor: {:.1} Å²",
                sharpened.b_factor_square_angstrom
            ));
        }
        if let Some(reslog) = &self.reslog {
            for &(count, resolution) in &reslog.points {
                lines.push(format!(
                    "ResLog, {} particles: {resolution}{mark}",
                    HumanCount(count as u64)
                ));
            }
            lines.extend(
                reslog
                    .b_factor_square_angstrom()
                    .map(|value| format!("ResLog B factor: {value:.1} Å²")),
            );
        }
        lines
    }

    pub fn write_curves(&self, path: &Path, outputs: &Outputs) -> Result<()> {
        self.write_table(path, outputs, |star| star.fsc(&self.fsc))
    }

    /// Writes the subsets' resolutions, if there are any.
    pub fn write_reslog(&self, path: &Path, outputs: &Outputs) -> Result<()> {
        (self.reslog.iter())
            .try_for_each(|reslog| self.write_table(path, outputs, |star| star.reslog(reslog)))
    }

    /// Writes the sharpened map with its table and its curve, if there is one.
    pub fn write_deposit(
        &self,
        files: &Deposit,
        sources: &Sources,
        outputs: &Outputs,
    ) -> Result<()> {
        let Some(sharpened) = &self.sharpened else {
            return Ok(());
        };
        let mut table = PostprocessTable::new(&self.fsc, sharpened, sources.halves);
        (table.mask, table.kilodaltons) = (sources.mask, sources.kilodaltons);
        self.write_table(&files.table, outputs, |star| table.write(star))?;
        let kind = if sharpened.is_corrected {
            "masked-corrected"
        } else {
            "unmasked"
        };
        let title = format!("{} {kind} FSC{}", env!("CARGO_PKG_NAME"), self.mark());
        outputs.write(&files.xml, |out| {
            write_fsc_xml(&sharpened.curve, &title, out)
        })?;
        grids::write(&sharpened.map, &files.map, outputs)
    }

    pub fn write_report(
        &self,
        path: &Path,
        subject: &Subject,
        console: &Console,
        outputs: &Outputs,
    ) -> Result<()> {
        let report = Report {
            title: subject.title,
            settings: console.settings(),
            notices: console.notices(),
            made_split: self.made_split,
            tilts: subject.tilts,
        };
        let page = report.on_one(&Findings {
            fsc: &self.fsc,
            mask: subject.mask,
            maps: subject.pictured,
            sharpened: self.sharpened.as_ref(),
            reslog: self.reslog.as_ref(),
            particles: subject.particles,
        })?;
        Ok(outputs.write(path, |out| out.write_all(page.as_bytes()))?)
    }

    /// What follows each resolution.
    fn mark(&self) -> String {
        String::from_iter(self.made_split.then(|| format!(" ({MADE_SPLIT})")))
    }

    fn write_table(
        &self,
        path: &Path,
        outputs: &Outputs,
        fill: impl FnOnce(&mut StarWriter<&mut BufWriter<File>>) -> cumirror_formats::Result<()>,
    ) -> Result<()> {
        Ok(outputs.write(path, |out| {
            let mut star = StarWriter::new(out);
            if self.made_split {
                star.comment(format_args!("This FSC is {MADE_SPLIT}."))?;
            }
            fill(&mut star)
        })?)
    }
}
