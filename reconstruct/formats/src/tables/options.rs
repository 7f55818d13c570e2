//! What to take from a table.

use std::borrow::Cow;
use std::path::PathBuf;

use cumirror_fourier::Cutting;
use serde::{Deserialize, Serialize};

use crate::error::{Fault, Need, Result};
use crate::limits::MAX_SIDE;
use crate::lists::{read_labels, read_rows};
use crate::setting::Setting;

/// What to take from a table. Start from the default, which is every row and no CTF.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Where to look first for the files that the table names.
    pub datadir: Option<PathBuf>,
    /// A second cryoSPARC file, with the fields that the first lacks.
    pub passthrough: Option<PathBuf>,
    /// The table of tomograms, for tomographic particles. It overrules the one that
    /// an optimisation set names.
    pub tomograms: Option<PathBuf>,
    /// Cut tomographic particles out of the tilt images, and ignore any stacks of theirs.
    pub whole_series: Option<WholeSeries>,
    /// Of each tilt series, keep only so many tilts: the least exposed, hidden or not.
    pub max_tilts: Option<usize>,
    /// Keep only the tilts that were taken after at most so many electrons per Å².
    pub max_dose: Option<f64>,
    /// Read the CTF and the aberrations.
    pub ctf: bool,
    /// Read them if the table has a CTF. [`ParticleSet::has_ctf`](super::ParticleSet::has_ctf) says
    /// whether it has.
    pub ctf_if_present: bool,
    /// The images are phase-flipped, whether or not the table says so.
    pub phase_flipped: bool,
    /// Take the table's values as they stand, however unlikely, and leave out what cannot be
    /// applied. Each [`Suspicion`](crate::Suspicion) then becomes a notice.
    pub trust_table: bool,
    /// Apply cryoSPARC's beam tilt, with this sign. Which is right has not been checked.
    pub cs_tilt: Option<TiltSign>,
    /// Keep only these rows, counted from 0. The particles stay in the table's order.
    pub rows: Option<Vec<u32>>,
    /// Keep only the rows that this file lists. See [`read_rows`].
    pub rows_file: Option<PathBuf>,
    /// Keep only this half set: 1 or 2.
    pub subset: Option<u8>,
    /// Keep only this class, numbered from 1 for every program.
    pub class: Option<i64>,
    /// Keep only so many of the selected particles.
    pub first: Option<usize>,
    /// Put every particle in a half set.
    pub halves: bool,
    /// With `halves`: make no split where the table has none.
    pub only_own_halves: bool,
    /// With `halves`: the sets are the first and the second half of the list, as in Xmipp.
    pub halves_by_order: bool,
    /// Sort the particles into groups by this. See [`ParticleSet::labels`](super::ParticleSet::labels).
    pub label: Option<Label>,
    /// Where the particles' weights come from.
    pub weights: Weights,
    /// Leave out rows with a NaN or infinite number, where otherwise one stops the run.
    pub skip_bad: bool,
    /// The images' pixel size, where the table gives none.
    pub fallback_pixel_size_angstrom: Option<f64>,
    /// The images' pixel size, whatever the table gives.
    pub override_pixel_size_angstrom: Option<f64>,
    /// Open no stack, and accept rows that name no image. The value is the images' width, where
    /// the table gives none.
    pub without_images: Option<usize>,
    /// Read all that [`TableWriter::copy`](super::TableWriter::copy) can carry over from a table
    /// that is not RELION's: the CTF, the half sets and the classes, where it has them.
    pub for_copy: bool,
    /// The table is being opened for uses that are not known yet.
    pub(crate) is_opening: bool,
}

impl ReadOptions {
    /// The pixel size of images whose table gives none.
    pub(super) fn given_pixel_size_angstrom(&self) -> Option<f64> {
        self.override_pixel_size_angstrom
            .or(self.fallback_pixel_size_angstrom)
    }

    /// The images' pixels along one voxel of the map that is meant: 1, except for whole series.
    pub fn binning(&self) -> f64 {
        (self.whole_series.as_ref()).map_or(1.0, |series| series.binning)
    }

    /// These options for one table: with the CTF asked for outright if it `has_ctf` and that is
    /// enough, and with the lists of rows and labels read.
    pub(super) fn for_table(&self, has_ctf: bool, table_rows: usize) -> Result<Cow<'_, Self>> {
        let mut options = Cow::Borrowed(self);
        if self.ctf_if_present && has_ctf && !self.ctf {
            options.to_mut().ctf = true;
        }
        // A table with no rows is refused for that.
        if let Some(path) = self.rows_file.as_ref().filter(|_| table_rows > 0) {
            let options = options.to_mut();
            (options.rows, options.rows_file) = (Some(read_rows(path, table_rows)?), None);
        }
        if let Some(Label::File(path)) = self.label.as_ref().filter(|_| table_rows > 0) {
            let labels = read_labels(path, table_rows, options.rows.as_deref())?;
            options.to_mut().label = Some(Label::Rows(labels));
        }
        Ok(options)
    }

    /// What needs each row's class, if anything does.
    pub(super) fn class_need(&self) -> Option<Need> {
        let by_class = self.label == Some(Label::Class);
        (self.class.is_some() || by_class).then_some(Need::Setting(Setting::Class))
    }

    /// The settings that leave rows out.
    pub(super) fn selection(&self) -> Vec<Setting> {
        let settings = [
            (
                self.rows.is_some() || self.rows_file.is_some(),
                Setting::Rows,
            ),
            (self.subset.is_some(), Setting::Subset),
            (self.class.is_some(), Setting::Class),
            (self.first.is_some(), Setting::First),
            (self.max_tilts.is_some(), Setting::MaxTilts),
            (self.max_dose.is_some(), Setting::MaxDose),
        ];
        Vec::from_iter(
            settings
                .into_iter()
                .filter_map(|(is_set, setting)| is_set.then_some(setting)),
        )
    }
}

/// Where the particles' weights come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Weights {
    /// Every weight is 1.
    #[default]
    None,
    /// The column `rlnParticleFigureOfMerit`.
    FigureOfMerit,
    /// The column `weight`.
    Weight,
}

/// What sorts particles into groups.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Label {
    /// The class, numbered from 1 for every program.
    Class,
    /// A column of the particles or of their optics groups, or a cryoSPARC field.
    Column(String),
    /// One text for each of the table's rows, selected or not.
    Rows(Vec<String>),
    /// A file of labels. See [`read_labels`].
    File(PathBuf),
}

/// The sign of cryoSPARC's beam tilt, relative to RELION's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TiltSign {
    /// RELION's sign, which converters assume.
    Plus,
    /// The opposite of RELION's sign.
    Minus,
}

/// How particles are cut out of the tilt images.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WholeSeries {
    /// The box, in binned pixels. A tilt is used if the particle lies more than half as many
    /// unbinned ones inside its image.
    pub side: usize,
    /// The images' pixels along one binned pixel; at least 1. Times `side`, it must be even.
    ///
    /// The windows keep the images' pixels. A map of `side` binned ones takes their low frequencies.
    pub binning: f64,
    /// Take the background off each window, and fade it to 0 at its inscribed circle.
    pub is_masked: bool,
    /// The table of particles, in place of the one that an optimisation set names.
    pub particles: Option<PathBuf>,
    /// The table of trajectories, in place of the one that an optimisation set names.
    pub trajectories: Option<PathBuf>,
}

impl WholeSeries {
    /// Masked and not binned.
    pub fn new(side: usize) -> Self {
        Self {
            side,
            binning: 1.0,
            is_masked: true,
            particles: None,
            trajectories: None,
        }
    }

    pub(super) fn cutting(&self) -> Result<Cutting> {
        let (side, binning) = (self.side, self.binning);
        let pixels = side as f64 * binning;
        let is_even = (pixels - 2.0 * (pixels / 2.0).round()).abs() < 1e-3;
        if !(binning >= 1.0 && is_even && (2..=MAX_SIDE).contains(&(pixels.round() as usize))) {
            let problem = format!(
                "is {binning}, so a box of {side} takes {} of the images' pixels; that must be an even number, from the box itself up to {MAX_SIDE}",
                pixels as f32
            );
            let setting = Setting::Binning;
            return Err(Fault::Setting { setting, problem }.into());
        }
        let mut cutting = Cutting::new(pixels.round() as usize);
        // The particles are dark, and the grey scale is that of unbinned voxels.
        (cutting.gain, cutting.is_masked) = (-binning.recip() as f32, self.is_masked);
        Ok(cutting)
    }
}
