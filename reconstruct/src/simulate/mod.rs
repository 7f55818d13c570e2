//! Particles whose true map is known. They are computed in `f64`, on the true grey scale.

mod lens;
mod microscope;
mod phantom;
mod series;
mod slicer;
mod spectrum;
mod views;

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::engine::require_memory;
use crate::formats::{Encoding, MapFormat, StackWriter, map_side, read_map, write_map};
use crate::map::Map;
use crate::symmetry::PointGroup;
use microscope::{Microscope, Specimen, canvas_side};
use phantom::Phantom;
pub use series::SET_NAME;
use slicer::Slicer;
pub use views::Defoci;

pub const TABLE_NAME: &str = "particles.star";
const TRUTH_NAME: &str = "truth.mrc";
pub const PHANTOM_SIDES: RangeInclusive<usize> = 8..=1024;
/// What a map's padded spectrum takes for each voxel, while it is made.
const SPECTRUM_BYTES: usize = 136;
/// For the buffers of the files.
const BUFFER_BYTES: usize = 8 << 20;
/// That spectrum takes 17 GiB at this size.
const MAX_MAP_SIDE: usize = 512;
const PHANTOM_PIXEL_SIZE_ANGSTROM: f64 = 1.5;
/// Images are made and written this many pixels at a time.
const CHUNK_PIXELS: usize = 16 << 20;
/// The signal's variance is measured on this many images.
const CALIBRATION_IMAGES: usize = 32;

/// What is imaged.
pub enum Source {
    Phantom { side: usize, group: PointGroup },
    Map(PathBuf),
}

impl Source {
    fn file(&self) -> Option<&Path> {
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
    /// With `ctf`. By default, a range that the box can hold.
    pub defoci: Option<Defoci>,
    pub max_shift_pixels: f64,
    /// The ratio of variances; `None` for no noise.
    pub signal_to_noise: Option<f64>,
    pub encoding: Encoding,
    pub stacks: usize,
    pub shuffle: bool,
    pub seed: u64,
}

impl Simulation {
    /// Writes the table, the stacks and the true map into `directory`, and returns that map.
    pub fn write(&self, directory: &Path) -> Result<Map> {
        ensure!(
            self.stacks <= self.count,
            "--stacks must not exceed --count"
        );
        require_memory(self.bytes()?)?;
        let (truth, specimen) = self.specimen()?;
        let (side, pixel_size_angstrom) = (truth.side, truth.pixel_size_angstrom);
        ensure!(
            self.max_shift_pixels <= side as f64 / 4.0,
            "--shift must not exceed a quarter of the box of {side} pixels"
        );

        fs::create_dir_all(directory)
            .with_context(|| format!("cannot make the directory {}", directory.display()))?;
        if let Some(tilts) = self.tilts {
            self.write_series(tilts, (&truth, specimen), directory)?;
            return Ok(truth);
        }
        let [table, truth_path] = [TABLE_NAME, TRUTH_NAME].map(|name| directory.join(name));
        let stacks: Vec<_> = (0..self.stacks)
            .map(|stack| directory.join(views::stack_name(stack)))
            .collect();
        let input = self.source.file();
        let outputs = crate::outputs::prepare(stacks.iter().chain([&table, &truth_path]), input)?;

        let defoci = self.defoci(side, pixel_size_angstrom);
        let spread = if self.ctf {
            defoci.reach_pixels(pixel_size_angstrom)
        } else {
            0.0
        };
        let canvas = canvas_side(side, spread + self.max_shift_pixels);
        let microscope = Microscope::new(specimen, side, canvas, pixel_size_angstrom);
        let noise_sigma = self.noise_sigma(&microscope, defoci);
        let write_stack = |stack: usize| {
            outputs.write(&stacks[stack], |out| {
                let mut writer =
                    StackWriter::new(out.get_ref(), side, pixel_size_angstrom, self.encoding)?;
                let particles = self.particles_of(stack);
                let chunk = CHUNK_PIXELS.div_ceil(side * side);
                let images_from = |first: usize| -> Vec<Vec<f32>> {
                    let indices = (first..particles.end.min(first + chunk)).into_par_iter();
                    indices
                        .map(|index| {
                            self.view(index, defoci)
                                .noisy_image(&microscope, noise_sigma)
                        })
                        .collect()
                };
                let mut ready = images_from(particles.start);
                for first in particles.clone().step_by(chunk) {
                    let write = || ready.iter().try_for_each(|image| writer.push(image));
                    let (written, next) = rayon::join(write, || images_from(first + chunk));
                    written?;
                    ready = next;
                }
                writer.finish()
            })
        };
        // In groups, to bound the open files and the images held at once.
        for group in Vec::from_iter(0..self.stacks).chunks(rayon::current_num_threads()) {
            group.par_iter().copied().try_for_each(write_stack)?;
        }
        outputs.write(&table, |out| self.write_table(&truth, defoci, out))?;
        outputs.write(&truth_path, |out| write_map(&truth, MapFormat::Mrc, out))?;
        outputs.commit()?;
        Ok(truth)
    }

    /// The range of the particles' defoci, in a box of this size.
    pub fn defoci(&self, side: usize, pixel_size_angstrom: f64) -> Defoci {
        (self.defoci).unwrap_or_else(|| Defoci::fitting(side, pixel_size_angstrom))
    }

    /// The most memory that [`Self::write`] takes.
    fn bytes(&self) -> Result<u64> {
        let (side, voxel_bytes) = match &self.source {
            Source::Phantom { side, .. } => (*side, size_of::<f32>()),
            Source::Map(path) => {
                let side = map_side(path)?;
                ensure!(
                    side <= MAX_MAP_SIDE,
                    "{}: the map is {side} voxels wide, and the limit for simulating is {MAX_MAP_SIDE}",
                    path.display()
                );
                (side, size_of::<f32>() + SPECTRUM_BYTES)
            }
        };
        let threads = rayon::current_num_threads();
        // Each stack in progress has one chunk being written and one being made.
        let images =
            (2 * CHUNK_PIXELS.div_ceil(side * side) * self.stacks.min(threads)).min(self.count);
        let images = images * (side * side * size_of::<f32>() + 2 * size_of::<Vec<f32>>());
        // The widest canvas, its spectrum, and what is cut from it.
        let canvases = threads * canvas_side(side, side as f64).pow(2) * 4 * size_of::<f64>();
        let rows = self.count * 2 * size_of::<(usize, usize)>();
        Ok((side.pow(3) * voxel_bytes + (images + canvases).max(rows) + BUFFER_BYTES) as u64)
    }

    fn specimen(&self) -> Result<(Map, Specimen)> {
        let (mut truth, specimen) = match &self.source {
            Source::Phantom { side, group } => {
                let phantom = Phantom::new(*side, group.operators());
                let truth = Map {
                    side: *side,
                    pixel_size_angstrom: PHANTOM_PIXEL_SIZE_ANGSTROM,
                    voxels: phantom.voxels(),
                };
                (truth, Specimen::Phantom(phantom))
            }
            Source::Map(path) => {
                let map = read_map(path)?;
                let slicer = Slicer::new(&map);
                (map, Specimen::Map(slicer))
            }
        };
        truth.pixel_size_angstrom = self
            .pixel_size_angstrom
            .unwrap_or(truth.pixel_size_angstrom);
        Ok((truth, specimen))
    }

    fn noise_sigma(&self, microscope: &Microscope, defoci: Defoci) -> f64 {
        let Some(ratio) = self.signal_to_noise else {
            return 0.0;
        };
        let variance = |index| {
            let image = self.view(index, defoci).image(microscope);
            let mean = image.iter().sum::<f64>() / image.len() as f64;
            image
                .iter()
                .map(|pixel| (pixel - mean).powi(2))
                .sum::<f64>()
                / image.len() as f64
        };
        let variances: Vec<f64> = (0..CALIBRATION_IMAGES)
            .into_par_iter()
            .map(variance)
            .collect();
        (variances.iter().sum::<f64>() / CALIBRATION_IMAGES as f64 / ratio).sqrt()
    }
}
