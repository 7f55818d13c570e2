//! The `postprocess` command: from half maps in files to a sharpened map.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use cumirror_formats::{Outputs, read_mtf};
use cumirror_fourier::fsc::{Comparison, Fsc};
use cumirror_fourier::sharpen::{Sharpened, Sharpening};
use cumirror_fourier::{Error, Map, Mtf};

use super::assessment::{Assessment, Sources, Subject};
use super::grids::{self, Pair};
use super::names::{Deposit, REPORT, with_suffix};
use super::{Console, to_stdout};

/// What `relion_postprocess`'s flags ask for.
pub struct Postprocessing<'a> {
    pub halves: Pair<'a>,
    pub root: &'a Path,
    pub comparison: Comparison,
    /// Without its MTF.
    pub sharpening: Sharpening,
    pub mtf: Option<&'a Path>,
    /// By default, the map's.
    pub detector_pixel_angstrom: Option<f64>,
    pub kilodaltons: Option<f64>,
    pub filters_halves: bool,
}

impl Postprocessing<'_> {
    /// Writes every output or none.
    pub fn run(&self, console: &mut Console) -> Result<()> {
        let (deposit, report) = (Deposit::at(self.root), with_suffix(self.root, REPORT));
        let parts = &["", "_half1", "_half2"][..if self.filters_halves { 3 } else { 1 }];
        let maps = parts.iter().flat_map(|part| self.files_of(part));
        let targets =
            Vec::from_iter(maps.chain([&deposit.table, &deposit.xml, &report].map(PathBuf::clone)));
        let outputs = crate::outputs::prepare(&targets, self.halves.files().chain(self.mtf))?;
        let mtf = self.mtf.map(read_mtf).transpose()?;
        let more_bytes = |side| Fsc::bytes(side).max(Sharpened::bytes(side));
        let (halves, mask) = self.halves.read(more_bytes, true, console)?;

        let mut sharpening = self.sharpening.clone();
        let detector_angstrom = self
            .detector_pixel_angstrom
            .unwrap_or(halves[0].pixel_size_angstrom);
        sharpening.mtf = mtf.map(|rows| Mtf {
            frequencies_per_angstrom: rows.iter().map(|row| row.0 / detector_angstrom).collect(),
            values: rows.iter().map(|row| row.1).collect(),
        });
        if let Some(path) = self.mtf {
            console.setting(
                "MTF",
                format_args!(
                    "{}, for pixels of {} Å",
                    path.display(),
                    detector_angstrom as f32
                ),
            );
        }
        let mut assessment = Assessment::of(Fsc::new(
            halves.each_ref(),
            mask.as_ref(),
            &self.comparison,
        )?);
        assessment.sharpened =
            Some(Sharpened::new(halves.each_ref(), &assessment.fsc, &sharpening).map_err(explain)?);
        assessment
            .notices()
            .iter()
            .for_each(|notice| console.notice(notice));
        console.print_notices();

        let sources = Sources {
            halves: self.halves.paths,
            mask: mask.as_ref().zip(self.halves.mask),
            kilodaltons: self.kilodaltons,
        };
        let subject = Subject {
            title: &deposit.map.display().to_string(),
            mask: mask.as_ref(),
            pictured: &[],
            particles: &[],
            tilts: None,
        };
        assessment.write_deposit(&deposit, &sources, &outputs)?;
        assessment.write_report(&report, &subject, console, &outputs)?;
        let lines = assessment.lines();
        if let Some(sharpened) = assessment.sharpened {
            for (mut half, part) in halves.into_iter().zip(&parts[1..]) {
                sharpened.apply_to(&mut half).map_err(explain)?;
                grids::write(&half, &self.files_of(part)[0], &outputs)?;
                self.write_masked(half, mask.as_ref(), part, &outputs)?;
            }
            self.write_masked(sharpened.map, mask.as_ref(), "", &outputs)?;
        }
        outputs.commit()?;
        lines.into_iter().try_for_each(to_stdout)?;
        console.wrote(&targets);
        Ok(())
    }

    /// A filtered map's file and, with a mask, that of its masked copy.
    fn files_of(&self, part: &str) -> Vec<PathBuf> {
        let kinds = [""].into_iter().chain(self.halves.mask.map(|_| "_masked"));
        kinds
            .map(|kind| with_suffix(self.root, &format!("{part}{kind}.mrc")))
            .collect()
    }

    fn write_masked(
        &self,
        mut map: Map,
        mask: Option<&Map>,
        part: &str,
        outputs: &Outputs,
    ) -> Result<()> {
        let Some(mask) = mask else { return Ok(()) };
        map.apply_mask(mask)?;
        grids::write(&map, &self.files_of(part)[1], outputs)
    }
}

fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Setting(invalid) if invalid.field == "b_factor" => {
            anyhow!(
                "the B factor {}; give a smaller --adhoc_bfac, or a --low_pass",
                invalid.problem
            )
        }
        error => error.into(),
    }
}
