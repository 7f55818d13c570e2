//! Writes a simulation: its stacks, its table and its true map.

use std::path::Path;

use anyhow::{Result, ensure};
use cumirror_formats::{MapFormat, StackWriter, map_side, read_map, write_map};
use cumirror_fourier::Map;
use cumirror_job::{Destination, Run};
use rayon::prelude::*;

use super::microscope::{Microscope, Specimen, canvas_side};
use super::phantom::Phantom;
use super::simulation::{Simulation, Source, TABLE_NAME, TRUTH_NAME};
use super::slicer::Slicer;
use super::views;

/// What a map's padded spectrum takes for each voxel, while it is made.
const SPECTRUM_BYTES: usize = 136;
/// The memory set aside for the buffers of the files.
const BUFFER_BYTES: usize = 8 << 20;
/// The largest map that is imaged. Its padded spectrum takes 17 GiB.
const MAX_MAP_SIDE: usize = 512;
const PHANTOM_PIXEL_SIZE_ANGSTROM: f64 = 1.5;
/// Images are made and written this many pixels at a time.
const CHUNK_PIXELS: usize = 16 << 20;

impl Simulation {
    /// Writes the table, the stacks and the true map into `directory`, and returns that map.
    pub fn write(&self, directory: &Path, run: &Run) -> Result<Map> {
        ensure!(
            self.stacks <= self.count,
            "--stacks must not exceed --count"
        );
        run.require_memory(self.bytes()?)?;
        let (truth, specimen) = self.specimen()?;
        let (side, pixel_size_angstrom) = (truth.side, truth.pixel_size_angstrom);
        ensure!(
            self.max_shift_pixels <= side as f64 / 4.0,
            "--shift must not exceed a quarter of the box of {side} pixels"
        );

        if let Some(tilts) = self.tilts {
            self.write_series(tilts, (&truth, specimen), directory, run)?;
            return Ok(truth);
        }
        let [table, truth_path] = [TABLE_NAME, TRUTH_NAME].map(|name| directory.join(name));
        let stacks: Vec<_> = (0..self.stacks)
            .map(|stack| directory.join(views::stack_name(stack)))
            .collect();
        let input = self.source.file();
        let outputs = Destination::prepare(
            (self.command, None),
            stacks.iter().chain([&table, &truth_path]),
            input,
            run,
        )?;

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
            outputs.write_signed_mrc(&stacks[stack], |out| {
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
        outputs.write_signed_table(&table, |out| self.write_table(&truth, defoci, out))?;
        outputs.write(&truth_path, |out| write_map(&truth, MapFormat::Mrc, out))?;
        outputs.finish(run)?;
        Ok(truth)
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
}
