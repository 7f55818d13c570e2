//! From half maps to a sharpened map, by the rules of `relion_postprocess`.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cumirror_formats::{MapHeader, read_mtf};
use cumirror_fourier::fsc::{Comparison, Randomise};
use cumirror_fourier::locres::Windowing;
use cumirror_fourier::sharpen::{BFactor, LowPass, Sharpened, Sharpening};
use cumirror_fourier::{Error, Map, Mtf};

use crate::assessment::Assessment;
use crate::grids::{self, MapSource, Mask};
use crate::local::{self, Local};
use crate::options::{OptionSet, PostprocessOptions, notice_ignored};
use crate::pair::Pair;
use crate::product::Record;
use crate::refusal::{exclude, require, unusable};
use crate::report::{Findings, Report};
use crate::run::Run;
use crate::saving::{
    CURVES, DIRECTIONS, Deposit, Destination, LocalFiles, REPORT, Sources, Written, with_infix,
    with_suffix, write_curves, write_deposit, write_directions,
};

const COMMAND: &str = "postprocess";
/// What is added to the name of the sharpened map, for its halves and for a masked copy.
const HALVES: [&str; 2] = ["half1", "half2"];
const MASKED: &str = "masked";

/// Options that have been checked against each other.
#[derive(Clone, Debug)]
pub struct Postprocessing {
    options: PostprocessOptions,
    /// How the halves are compared.
    pub comparison: Comparison,
    /// The MTF is added later, since it needs the maps' pixel size.
    sharpening: Sharpening,
    windowing: Option<Windowing>,
}

impl PostprocessOptions {
    /// Checks all that can be checked without the maps.
    pub fn check(&self, run: &Run) -> Result<Postprocessing> {
        self.check_ranges()?;
        Ok(Postprocessing {
            options: self.clone(),
            comparison: self.comparison(run),
            sharpening: self.sharpening(run)?,
            windowing: self.windowing(run),
        })
    }

    fn comparison(&self, run: &Run) -> Comparison {
        let of_the_mask = ["randomize_at_fsc", "randomize_at_A", "force_mask"];
        notice_ignored(
            self,
            &of_the_mask,
            (self.mask.is_none(), "without `mask`"),
            run,
        );
        let is_given = self.randomize_at_A.is_some();
        notice_ignored(
            self,
            &["randomize_at_fsc"],
            (is_given, "with `randomize_at_A`"),
            run,
        );
        let mut comparison = Comparison::default();
        comparison.randomise = (self.randomize_at_A).map_or(
            Randomise::BelowCorrelation(self.randomize_at_fsc),
            Randomise::FromAngstrom,
        );
        let seed = self.random_seed.try_into();
        comparison.seed = seed.unwrap_or_else(|_| RandomState::new().hash_one(0));
        comparison
    }

    fn sharpening(&self, run: &Run) -> Result<Sharpening> {
        let (both, reason) = (["auto_bfac", "adhoc_bfac"], "give either");
        exclude(self.auto_bfac && self.adhoc_bfac != 0.0, both, reason)?;
        let is_ordered =
            !self.auto_bfac || self.autob_highres.is_none_or(|to| to < self.autob_lowres);
        require(
            is_ordered,
            "autob_highres",
            "to be finer than `autob_lowres`",
        )?;
        let range = ["autob_lowres", "autob_highres"];
        notice_ignored(
            self,
            &range,
            (!self.auto_bfac, "where the B factor is not fitted"),
            run,
        );
        notice_ignored(
            self,
            &["mtf_angpix"],
            (self.mtf.is_none(), "without `mtf`"),
            run,
        );

        let mut sharpening = Sharpening::default();
        (sharpening.fsc_weighting, sharpening.force_mask) =
            (!self.skip_fsc_weighting, self.force_mask);
        sharpening.b_factor = match self.auto_bfac {
            true => BFactor::Fitted {
                from_angstrom: self.autob_lowres,
                to_angstrom: self.autob_highres,
            },
            false => BFactor::Given(self.adhoc_bfac),
        };
        sharpening.low_pass = match self.low_pass {
            0.0 => LowPass::None,
            ..0.0 => LowPass::AtResolution,
            angstrom => LowPass::Angstrom(angstrom),
        };
        sharpening.low_pass_edge_shells = self.filter_edge_width;
        Ok(sharpening)
    }
}

impl Postprocessing {
    /// Compares and sharpens the half maps in two files, and writes every output or none.
    pub fn write(&self, files: [&Path; 2], root: &Path, run: &Run) -> Result<Written> {
        let [first, second] = files.map(|file| file.canonicalize().ok());
        if first.is_some() && first == second && !self.options.skip_fsc_weighting {
            let cause = "the half maps are the same file, but the FSC needs two independent halves";
            return Err(unusable(
                cause,
                "`skip_fsc_weighting` filters one map alone",
            ));
        }
        let inputs = [&files.map(Path::to_owned)[..], &self.files()].concat();
        let (mask, deposit) = (self.options.mask.as_ref(), Deposit::at(root));
        let targets = self.targets(&deposit, mask.is_some(), self.options.locres);
        let destination = Destination::prepare((COMMAND, None), &targets, &inputs, run)?;
        let pair = Pair::read(files, mask, self.options.angpix, run)?;
        let assessment = self.assess(&pair, run)?;
        let (lines, mask, record) = (assessment.lines(), pair.mask.as_ref(), Record::of(run));
        run.compute(|| {
            if let Some(sharpened) = assessment
                .sharpened
                .as_ref()
                .filter(|_| self.options.half_maps)
            {
                for (mut half, part) in pair.maps.into_iter().zip(HALVES) {
                    sharpened.apply_to(&mut half).map_err(explain)?;
                    let path = with_infix(&deposit.map, part);
                    grids::write(&half, &assessment.header(), &path, &destination)?;
                    write_masked(half, mask, (&path, &assessment.header()), &destination)?;
                }
            }
            self.write_sharpened(
                (&deposit, &destination),
                assessment,
                (Some(files), mask),
                &record,
                run,
            )
        })?;
        destination.finish(run)?;
        Ok(Written {
            lines,
            files: targets,
        })
    }

    /// The files that the options name.
    pub fn files(&self) -> Vec<PathBuf> {
        let mask = self.options.mask.as_ref().and_then(MapSource::file);
        let files = mask.into_iter().chain(self.options.mtf.as_deref());
        files.map(Path::to_owned).collect()
    }

    /// Compares and sharpens.
    pub fn assess(&self, pair: &Pair, run: &Run) -> Result<Assessment> {
        ensure!(
            pair.reliability.has_pixel_size,
            unusable("sharpening needs the pixel size", "give `pixel_size`")
        );
        let mut sharpening = self.sharpening.clone();
        if let Some(path) = &self.options.mtf {
            let size = (self.options.mtf_angpix).unwrap_or(pair.maps[0].pixel_size_angstrom);
            let rows = read_mtf(path)?;
            sharpening.mtf = Some(Mtf {
                frequencies_per_angstrom: rows.iter().map(|row| row.0 / size).collect(),
                values: rows.iter().map(|row| row.1).collect(),
            });
            run.setting(
                "MTF",
                format_args!("{}, for pixels of {} Å", path.display(), size as f32),
            );
        }
        run.show_notices();
        let mut assessment = pair.compare(&self.comparison, run)?;
        run.check_cancelled()?;
        let sharpen = || Sharpened::new(pair.maps.each_ref(), &assessment.fsc, &sharpening);
        assessment.sharpened = Some(run.compute(sharpen).map_err(explain)?);
        self.measure_locally(pair, &mut assessment, &sharpening, run)?;
        (assessment.notices().into_iter()).for_each(|notice| run.notice(notice));
        run.show_notices();
        Ok(assessment)
    }

    /// Compares, and does not sharpen.
    pub fn compare(&self, pair: &Pair, run: &Run) -> Result<Assessment> {
        let mut assessment = pair.compare(&self.comparison, run)?;
        self.measure_locally(pair, &mut assessment, &self.sharpening, run)?;
        Ok(assessment)
    }

    /// Adds the local resolution, if that is asked for.
    fn measure_locally(
        &self,
        pair: &Pair,
        assessment: &mut Assessment,
        sharpening: &Sharpening,
        run: &Run,
    ) -> Result<()> {
        let Some(mut windowing) = self.windowing else {
            return Ok(());
        };
        windowing.seed = self.comparison.seed;
        let plan = local::plan(
            &windowing,
            pair.maps[0].side,
            pair.maps[0].pixel_size_angstrom,
        )?;
        let engine = &run.engine()?;
        run.setting("Device", engine);
        engine
            .notices()
            .iter()
            .for_each(|notice| run.notice(notice));
        run.show_notices();
        let (maps, progress) = (
            (&pair.maps, pair.mask_voxels()),
            run.progress(plan.windows(), "windows"),
        );
        let filter = (&assessment.fsc, assessment.sharpened.as_ref(), sharpening);
        let local = Local::measure(&plan, maps, filter, &progress, run)?;
        assessment.local = Some(local.into());
        Ok(())
    }

    /// Writes what [`Self::assess`] has made of maps in memory, with the sharpened map under this name
    /// and also its `_fsc.star`: every file, or none.
    pub fn save(
        &self,
        map: &Path,
        assessment: Assessment,
        mask: Option<&Mask>,
        record: &Record,
        run: &Run,
    ) -> Result<Written> {
        let (root, lines) = (map.with_extension(""), assessment.lines());
        let deposit = Deposit {
            map: map.to_owned(),
            ..Deposit::at(&root)
        };
        let (mut targets, curves) = (
            self.targets(&deposit, mask.is_some(), assessment.local.is_some()),
            with_suffix(&root, CURVES),
        );
        targets.push(curves.clone());
        let destination =
            Destination::prepare((COMMAND, Some(map)), &targets, &record.inputs, run)?;
        write_curves(&assessment, &curves, &destination)?;
        run.compute(|| {
            self.write_sharpened(
                (&deposit, &destination),
                assessment,
                (None, mask),
                record,
                run,
            )
        })?;
        destination.finish(run)?;
        Ok(Written {
            lines,
            files: targets,
        })
    }

    fn targets(&self, deposit: &Deposit, has_mask: bool, has_locres: bool) -> Vec<PathBuf> {
        let halves = HALVES.iter().filter(|_| self.options.half_maps);
        let maps = [deposit.map.clone()]
            .into_iter()
            .chain(halves.map(|part| with_infix(&deposit.map, part)));
        let with_masked = |map: PathBuf| {
            let masked = has_mask.then(|| with_infix(&map, MASKED));
            [map].into_iter().chain(masked)
        };
        let mut targets = Vec::from_iter(maps.flat_map(with_masked));
        targets.extend([&deposit.table, &deposit.xml].map(PathBuf::clone));
        targets.retain(|target| self.writes_deposit() || !deposit.paths().contains(&target));
        let root = deposit.map.with_extension("");
        let local = has_locres.then(|| LocalFiles::at(&root));
        targets.extend(local.iter().flat_map(LocalFiles::paths).cloned());
        targets.extend([with_suffix(&root, DIRECTIONS), report_of(deposit)]);
        targets
    }

    /// RELION's users ask for local resolution in a second run, with the same root and no mask.
    /// That must not replace the first run's map and table with unmasked ones.
    fn writes_deposit(&self) -> bool {
        !self.options.locres || self.options.mask.is_some()
    }

    /// Writes the sharpened map with its masked copy, its table, its curve and the report.
    fn write_sharpened(
        &self,
        (deposit, destination): (&Deposit, &Destination),
        assessment: Assessment,
        (halves, mask): (Option<[&Path; 2]>, Option<&Mask>),
        record: &Record,
        run: &Run,
    ) -> Result<()> {
        let sources = Sources {
            halves,
            mask: mask.map(|mask| (&mask.map, mask.file.as_deref())),
            kilodaltons: self.options.molweight,
        };
        if self.writes_deposit() {
            write_deposit(&assessment, deposit, &sources, destination)?;
        }
        let root = deposit.map.with_extension("");
        write_directions(&assessment, &with_suffix(&root, DIRECTIONS), destination)?;
        LocalFiles::at(&root).write(&assessment, destination)?;
        let page =
            Report::new(deposit.map.display().to_string(), record, run).on_one(&Findings {
                assessment: &assessment,
                mask: mask.map(|mask| &mask.map),
                maps: &[],
            })?;
        destination.write(&report_of(deposit), |out| out.write_all(page.as_bytes()))?;
        let header = assessment.header();
        let write = |sharpened: Sharpened| {
            write_masked(sharpened.map, mask, (&deposit.map, &header), destination)
        };
        assessment.sharpened.map_or(Ok(()), write)
    }
}

fn report_of(deposit: &Deposit) -> PathBuf {
    with_suffix(&deposit.map.with_extension(""), REPORT)
}

/// Writes the masked copy of the map that has this file and header, if there is a mask.
fn write_masked(
    mut map: Map,
    mask: Option<&Mask>,
    (file, header): (&Path, &MapHeader),
    destination: &Destination,
) -> Result<()> {
    let Some(mask) = mask else { return Ok(()) };
    map.apply_mask(&mask.map)?;
    grids::write(&map, header, &with_infix(file, MASKED), destination)
}

fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Setting(invalid) if invalid.field == "b_factor" => unusable(
            format_args!("the B factor {}", invalid.problem),
            "give a smaller `adhoc_bfac`, or a `low_pass`",
        ),
        error => error.into(),
    }
}
