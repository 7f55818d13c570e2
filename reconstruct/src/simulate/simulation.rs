//! What is simulated.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use cumirror_formats::{Encoding, Symmetry};

use super::defoci::Defoci;

pub const TABLE_NAME: &str = "particles.star";
pub const SET_NAME: &str = "optimisation_set.star";
pub const TOMOGRAMS_NAME: &str = "tomograms.star";
pub const TRUTH_NAME: &str = "truth.mrc";
pub const PHANTOM_SIDES: RangeInclusive<usize> = 8..=1024;

/// What is imaged.
pub enum Source {
    Phantom { side: usize, group: Symmetry },
    Map(PathBuf),
}

impl Source {
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Phantom { group, .. } => group.file(),
            Self::Map(path) => Some(path),
        }
    }
}

/// A synthetic data set.
pub struct Simulation {
    pub source: Source,
    /// Replaces the source's own.
    pub pixel_size_angstrom: Option<f64>,
    pub count: usize,
    /// Makes it a tomography project, with a series of so many tilts for each of the `stacks`.
    pub tilts: Option<usize>,
    pub ctf: bool,
    /// The defoci, if there is a `ctf`. By default, a range that the box can hold.
    pub defoci: Option<Defoci>,
    pub max_shift_pixels: f64,
    /// The ratio of variances; `None` for no noise.
    pub signal_to_noise: Option<f64>,
    pub encoding: Encoding,
    pub stacks: usize,
    pub shuffle: bool,
    pub seed: u64,
    /// The command that the files are signed with.
    pub command: &'static str,
}

impl Simulation {
    /// The range of the particles' defoci, in a box of this size.
    pub fn defoci(&self, side: usize, pixel_size_angstrom: f64) -> Defoci {
        (self.defoci).unwrap_or_else(|| Defoci::fitting(side, pixel_size_angstrom))
    }
}
