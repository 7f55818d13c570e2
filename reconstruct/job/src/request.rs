//! From options to a request: the rules on which options go together.
//!
//! One of RELION's options that changes nothing gets a notice, since other programs build such
//! lines. It is refused only where it shows that the map would be wrong.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cumirror_formats::{
    Fault, Label, ParticleSet, ReadOptions, Setting, Symmetry, Weights, WholeSeries,
};
use cumirror_fourier::locres::Windowing;
use cumirror_fourier::settings::{Blob, CtfCorrection, Division, Ewald, Helix, Method, Phases};

use crate::grids::MapSource;
use crate::options::{Class, MethodName, OptionSet, Options, notice_ignored};
use crate::recipe::{Cutoff, MapEdits, Recipe, as_relion_reads};
use crate::refusal::{Refusal, exclude, require};
use crate::run::Run;
use crate::saving::Naming;

/// Options that have been checked against each other.
#[derive(Clone, Debug)]
pub struct Request {
    /// What to take from the table.
    pub read: ReadOptions,
    /// How the maps are made.
    pub recipe: Recipe,
    /// What is done to each map once it is made.
    pub finish: MapEdits,
    /// Present exactly when `read.halves` is set.
    pub halves: Option<Halves>,
    /// Stop if ordinary single particles have a CTF and no option says what to do with it. For the
    /// callers of `relion_reconstruct`, that has meant no correction.
    pub asks_about_ctf: bool,
    /// Which of RELION's names the files get.
    pub naming: Naming,
}

/// What becomes of the half maps.
#[derive(Clone, Debug)]
pub enum Halves {
    /// They are written to these files, and not compared.
    Unassessed([PathBuf; 2]),
    /// They are written beside the map, with their FSC and a report.
    Assessed {
        /// The mask for the FSC.
        mask: Option<MapSource>,
        /// Sharpen too, with a mask that is made if there is none.
        postprocess: bool,
        /// Find the resolution of nested subsets too.
        reslog: bool,
        /// Find the resolution in each place too.
        locres: Option<Windowing>,
    },
}

impl Options {
    /// Checks all that can be checked without the particles.
    pub fn check(&self, run: &Run) -> Result<Request> {
        self.check_ranges()?;
        let halves = self.halves(run)?;
        let recipe = self.recipe(run)?;
        let mut read = self.read_options()?;
        (read.rows_file, read.label) = (self.ind.clone(), self.label()?);
        read.halves = halves.is_some();
        Ok(Request {
            read,
            recipe,
            finish: MapEdits {
                negate: self.invert,
                flip_hand: self.flip_hand,
                crop: self.crop(run)?,
            },
            halves,
            asks_about_ctf: false,
            naming: Naming::AfterMap,
        })
    }

    /// How a table is read, apart from its lists and half sets.
    pub fn read_options(&self) -> Result<ReadOptions> {
        let mut read = ReadOptions::default();
        (read.datadir, read.passthrough) = (self.datadir.clone(), self.passthrough.clone());
        (read.cs_tilt, read.trust_table) = (self.cs_tilt, self.trust_table);
        (read.first, read.skip_bad) = (self.first, self.skip_bad);
        (read.max_tilts, read.max_dose) = (self.max_tilts, self.max_dose);
        (read.tomograms, read.whole_series) = (self.t.clone(), self.whole_series()?);
        for (option, is_set) in [("ctf", self.ctf), ("ewald", self.ewald)] {
            let reason = "one corrects the CTF, and the other leaves it";
            exclude(is_set && self.no_ctf, [option, "no_ctf"], reason)?;
        }
        (read.ctf, read.ctf_if_present) = (self.ctf || self.ewald, !self.no_ctf);
        read.phase_flipped = self.ctf_phase_flipped;
        read.subset = matches!(self.subset, 1 | 2).then_some(self.subset as u8);
        if let Class::Only(class) = self.class {
            read.class = Some(class);
        }
        if self.fom_weighting {
            read.weights = Weights::FigureOfMerit;
        }
        read.fallback_pixel_size_angstrom = self.angpix.filter(|_| self.b.is_none());
        Ok(read)
    }

    fn whole_series(&self) -> Result<Option<WholeSeries>> {
        let Some(side) = self.b else {
            let others = ["bin", "crop", "no_circle_crop", "p", "mot"].into_iter();
            let mut set = others.filter(|option| self.is_set(option));
            let when = "without `b`";
            return set.next().map_or(Ok(None), |option| {
                Err(Refusal::NoEffect { option, when }.into())
            });
        };
        require_even("b", side)?;
        let mut series = WholeSeries::new(side);
        (series.binning, series.is_masked) = (self.bin, !self.no_circle_crop);
        (series.particles, series.trajectories) = (self.p.clone(), self.mot.clone());
        Ok(Some(series))
    }

    fn crop(&self, run: &Run) -> Result<Option<usize>> {
        let Some((crop, side)) = self.crop.zip(self.b) else {
            return Ok(None);
        };
        require_even("crop", crop)?;
        notice_ignored(self, &["crop"], (crop > side, "above `b`"), run);
        exclude(
            self.reslog && crop < side,
            ["reslog", "crop"],
            "it compares whole maps",
        )?;
        Ok((crop < side).then_some(crop))
    }

    fn halves(&self, run: &Run) -> Result<Option<Halves>> {
        let locres = self.windowing(run);
        let mut asking = ["halves", "postprocess", "reslog", "locres"].into_iter();
        let Some(option) = asking.find(|option| self.is_set(option)) else {
            require(self.mask.is_none(), "mask", "`halves`")?;
            return Ok(None);
        };
        let reason = "the FSC needs both half sets";
        exclude(matches!(self.subset, 1 | 2), [option, "subset"], reason)?;
        Ok(Some(Halves::Assessed {
            mask: self.mask.clone(),
            postprocess: self.postprocess,
            reslog: self.reslog,
            locres,
        }))
    }

    fn label(&self) -> Result<Option<Label>> {
        let is_each = self.class == Class::Each;
        let reason = "give either `class` all or `by`";
        exclude(is_each && self.by.is_some(), ["class", "by"], reason)?;
        for (option, is_set) in [("class", is_each), ("by", self.by.is_some())] {
            let reason = "`reslog` is for one map";
            exclude(self.reslog && is_set, ["reslog", option], reason)?;
        }
        Ok(match &self.by {
            Some(file) if is_file(file) => Some(Label::File(file.clone())),
            Some(column) => Some(Label::Column(column.to_string_lossy().into_owned())),
            None => is_each.then_some(Label::Class),
        })
    }

    fn recipe(&self, run: &Run) -> Result<Recipe> {
        let is_trilinear = self.method == MethodName::Trilinear;
        for option in ["ewald", "subtract", "dont_skip_gridding"] {
            require(
                is_trilinear || !self.is_set(option),
                option,
                "`method` trilinear",
            )?;
        }
        let subtracts = self.subtract.is_some();
        exclude(
            subtracts && self.ewald,
            ["subtract", "ewald"],
            "its slices are curved",
        )?;
        let reason = "what is left is inserted with no weights";
        exclude(
            subtracts && self.fom_weighting,
            ["subtract", "fom_weighting"],
            reason,
        )?;
        Ok(Recipe {
            side: self.newbox.or(self.b),
            pixel_size_angstrom: self.angpix,
            cutoff: Cutoff::of_maxres(self.maxres),
            padding: as_relion_reads(self.pad),
            method: self.method(run)?,
            ctf: self.ctf_correction(run)?,
            ewald: self.ewald(run)?,
            symmetry: Symmetry::resolve(&self.sym)?,
            dihedral_axis: self.dn_axis,
            helix: self.helix(run),
            fsc: self.fsc.clone(),
            subtract: self.subtract.clone(),
        })
    }

    fn ctf_correction(&self, run: &Run) -> Result<CtfCorrection> {
        let flipped = self.ctf_phase_flipped;
        let reason = "it needs the CTF as it was recorded";
        exclude(
            flipped && self.ewald,
            ["ewald", "ctf_phase_flipped"],
            reason,
        )?;
        let (pair, reason) = (
            ["only_flip_phases", "ctf_phase_flipped"],
            "nothing would be left to do",
        );
        exclude(flipped && self.only_flip_phases, pair, reason)?;
        let partial = ["ctf_intact_first_peak", "only_flip_phases"];
        let when = "with `ewald`, which corrects the whole CTF";
        notice_ignored(self, &partial, (self.ewald, when), run);
        let all = [&partial[..], &["ctf_phase_flipped"]].concat();
        notice_ignored(self, &all, (self.no_ctf, "with `no_ctf`"), run);
        Ok(CtfCorrection::Weighted {
            phases: match (flipped, self.only_flip_phases && !self.ewald) {
                (true, _) => Phases::AlreadyFlipped,
                (_, true) => Phases::FlipOnly,
                _ => Phases::Correct,
            },
            intact_first_peak: self.ctf_intact_first_peak && !self.ewald,
        })
    }

    fn helix(&self, run: &Run) -> Option<Helix> {
        let steps = ["helical_rise", "helical_twist"];
        let (has_units, has_step) = (
            self.nr_helical_asu > 1,
            steps.iter().any(|step| self.is_set(step)),
        );
        notice_ignored(
            self,
            &steps,
            (!has_units, "unless `nr_helical_asu` is 2 or more"),
            run,
        );
        let when = "without `helical_rise` or `helical_twist`";
        notice_ignored(self, &["nr_helical_asu"], (!has_step, when), run);
        (has_units && has_step).then_some(Helix {
            asymmetric_units: self.nr_helical_asu,
            rise_angstrom: self.helical_rise,
            twist_degrees: self.helical_twist,
        })
    }

    fn ewald(&self, run: &Run) -> Result<Option<Ewald>> {
        let of_the_mask = ["width_mask_edge", "sectors"];
        if !self.ewald {
            let others = [
                "mask_diameter",
                "reverse_curvature",
                "skip_mask",
                "skip_weighting",
            ];
            notice_ignored(
                self,
                &[&others[..], &of_the_mask].concat(),
                (true, "without `ewald`"),
                run,
            );
            return Ok(None);
        }
        notice_ignored(
            self,
            &of_the_mask,
            (self.skip_mask, "with `skip_mask`"),
            run,
        );
        let skips_both = self.skip_mask && self.skip_weighting;
        let when = "with `skip_mask` and `skip_weighting`";
        notice_ignored(self, &["mask_diameter"], (skips_both, when), run);
        let what = "`mask_diameter`, the particle's diameter in Å";
        require(skips_both || self.mask_diameter.is_some(), "ewald", what)?;
        Ok(Some(Ewald {
            diameter_angstrom: self.mask_diameter.filter(|_| !skips_both).unwrap_or(0.0),
            mask: !self.skip_mask,
            mask_edge_pixels: self.width_mask_edge,
            sectors: if self.skip_mask {
                Self::default().sectors
            } else {
                self.sectors
            },
            weighting: !self.skip_weighting,
            reverse_curvature: self.reverse_curvature,
        }))
    }

    fn method(&self, run: &Run) -> Result<Method> {
        let (both, reason) = (
            ["skip_gridding", "dont_skip_gridding"],
            "they are opposites",
        );
        exclude(self.skip_gridding && self.dont_skip_gridding, both, reason)?;
        let blob = Blob {
            radius: self.blob_r,
            order: self.blob_m,
            alpha: self.blob_a,
            image_padding: as_relion_reads(self.pad),
        };
        let grids = self.dont_skip_gridding && self.iter > 0;
        let is_ignored = !self.dont_skip_gridding && self.iter > 0;
        notice_ignored(
            self,
            &["iter"],
            (is_ignored, "without `dont_skip_gridding`"),
            run,
        );
        Ok(match self.method {
            MethodName::Blob => Method::Blob(blob),
            MethodName::Fast => Method::Fast(blob),
            MethodName::Trilinear if grids => {
                let what = "`method` blob or fast; the gridding uses order 0";
                require(blob.order == 0, "blob_m", what)?;
                Method::Trilinear(Division::Gridding {
                    iterations: self.iter,
                    blob_radius: blob.radius,
                    blob_alpha: blob.alpha,
                })
            }
            MethodName::Trilinear => {
                let when = "without `dont_skip_gridding`, or `method` blob or fast";
                notice_ignored(self, &["blob_r", "blob_m", "blob_a"], (true, when), run);
                Method::Trilinear(Division::Direct)
            }
        })
    }
}

fn require_even(option: &'static str, side: usize) -> Result<()> {
    let (given, expected) = (side.to_string(), "even".to_owned());
    ensure!(
        side.is_multiple_of(2),
        Refusal::InvalidValue {
            option,
            given,
            expected
        }
    );
    Ok(())
}

/// No column has a dot in its name, so such a name is that of a file even if that is missing.
fn is_file(by: &Path) -> bool {
    by.extension().is_some() || by.exists() && !by.is_dir()
}

impl Request {
    /// Makes it a job of `relion_tomo_reconstruct_particle`, which has its own names for the half
    /// maps, and makes them wherever the table has half sets.
    pub fn as_in_relion_tomo(mut self) -> Self {
        (self.read.only_own_halves, self.read.halves) = (self.halves.is_none(), true);
        self.halves.get_or_insert(Halves::Assessed {
            mask: None,
            postprocess: false,
            reslog: false,
            locres: None,
        });
        self.naming = Naming::Tomo;
        self
    }

    /// Reads what the request needs of a table. A list or a column that does not fit it is named.
    pub fn read_table(&self, table: &Path, run: &Run) -> Result<ParticleSet> {
        let read = run.compute(|| cumirror_formats::read_particles(table, &self.read));
        read.map_err(|error| {
            let name = |path: &PathBuf| path.display().to_string();
            let culprit = match error.fault() {
                Fault::Setting {
                    setting: Setting::Rows,
                    ..
                } => self.read.rows_file.as_ref().map(name),
                Fault::Setting {
                    setting: Setting::Label,
                    ..
                } => Some((self.labels_file()).map_or(self.label_kind().to_owned(), name)),
                _ => None,
            };
            (culprit.into_iter()).fold(error.into(), anyhow::Error::context)
        })
    }

    fn labels_file(&self) -> Option<&PathBuf> {
        match &self.read.label {
            Some(Label::File(file)) => Some(file),
            _ => None,
        }
    }

    /// What the labels are values of.
    pub(crate) fn label_kind(&self) -> &str {
        match &self.read.label {
            Some(Label::Class) => "class",
            Some(Label::Column(name)) => name,
            _ => "label",
        }
    }

    /// The mask that was given.
    pub(crate) fn mask(&self) -> Option<&MapSource> {
        match &self.halves {
            Some(Halves::Assessed { mask, .. }) => mask.as_ref(),
            _ => None,
        }
    }

    /// The windows of local resolution, if that is asked for.
    pub(crate) fn windowing(&self) -> Option<&Windowing> {
        match &self.halves {
            Some(Halves::Assessed { locres, .. }) => locres.as_ref(),
            _ => None,
        }
    }

    /// The files that it names, apart from the table.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let files = [
            self.recipe.symmetry.file(),
            self.recipe.fsc.as_deref(),
            self.recipe.subtract.as_ref().and_then(MapSource::file),
            self.read.rows_file.as_deref(),
            self.labels_file().map(PathBuf::as_path),
            self.mask().and_then(MapSource::file),
        ];
        Vec::from_iter(files.into_iter().flatten().map(Path::to_owned))
    }
}
