//! Writes a project, and makes its images.

use std::path::Path;

use anyhow::{Result, ensure};
use cumirror_formats::limits::MAX_SIDE;
use cumirror_formats::{MapFormat, StackWriter, write_map};
use cumirror_fourier::Map;
use cumirror_job::{Destination, Run};
use glam::DVec2;
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::scene::{Particle, Project, Tilt, Tomogram};
use super::tables;
use crate::simulate::defoci::Defoci;
use crate::simulate::microscope::{Microscope, Specimen, canvas_side};
use crate::simulate::simulation::{SET_NAME, Simulation, TABLE_NAME, TOMOGRAMS_NAME, TRUTH_NAME};

impl Simulation {
    /// Writes a series of `tilts` for each of the `stacks`.
    pub(in crate::simulate) fn write_series(
        &self,
        tilts: usize,
        (truth, specimen): (&Map, Specimen),
        directory: &Path,
        run: &Run,
    ) -> Result<()> {
        let (side, pixel_size_angstrom) = (truth.side, truth.pixel_size_angstrom);
        let defoci = self.defoci(side, pixel_size_angstrom);
        let most = self.count.div_ceil(self.stacks);
        let crowded = || {
            format!(
                "{most} particles of box {side} do not fit a tilt image of {MAX_SIDE} pixels; \
                 raise --stacks, the number of tomograms, or lower --count"
            )
        };
        ensure!(most * side * side <= MAX_SIDE * MAX_SIDE, crowded());
        run.require_memory((self.count * size_of::<Particle>()) as u64)?;
        let tomogram = |index| Tomogram::new(self, index, tilts, truth, defoci);
        let tomograms = Vec::from_iter((0..self.stacks).map(tomogram));
        let widest = tomograms.iter().map(|one| one.image_side).max();
        let widest = widest.unwrap_or(0);
        ensure!(widest <= MAX_SIDE, crowded());
        // One tilt image with its particles, and a particle's stack on each thread.
        let stacks = rayon::current_num_threads() * tilts * side * side;
        run.require_memory(((widest * widest).max(stacks) * 2 * size_of::<f64>()) as u64)?;

        let depth_angstrom = widest as f64 * pixel_size_angstrom;
        let deepest = Defoci(defoci.0.map(|defocus| defocus + depth_angstrom));
        let reach = deepest.reach_pixels(pixel_size_angstrom) + self.max_shift_pixels + 1.0;
        let canvas = canvas_side(side, reach);
        let microscope = Microscope::new(specimen, side, canvas, pixel_size_angstrom);
        let project = Project {
            simulation: self,
            truth,
            tomograms,
            noise_sigma: self.noise_sigma(&microscope, defoci),
            microscope,
        };
        project.write(directory, run)
    }
}

impl Project<'_> {
    fn write(&self, directory: &Path, run: &Run) -> Result<()> {
        let mut names =
            Vec::from([SET_NAME, TOMOGRAMS_NAME, TABLE_NAME, TRUTH_NAME].map(Into::into));
        for tomogram in &self.tomograms {
            names.extend([tomogram.table_name(), tomogram.series_name()]);
            names.extend(
                tomogram
                    .particles
                    .iter()
                    .map(|one| tomogram.stack_name(one)),
            );
        }
        let targets = names.iter().map(|name| directory.join(name));
        let outputs = Destination::prepare(
            (self.simulation.command, None),
            targets,
            self.simulation.source.file(),
            run,
        )?;
        for tomogram in &self.tomograms {
            let tilts = tomogram.tilts.iter();
            let images = tilts.map(|tilt| self.tilt_image(tomogram, tilt));
            let path = directory.join(tomogram.series_name());
            self.write_images(&outputs, &path, tomogram.image_side, images)?;
            tomogram.particles.par_iter().try_for_each(|particle| {
                let path = directory.join(tomogram.stack_name(particle));
                let stack = [self.stack(tomogram, particle)];
                self.write_images(&outputs, &path, self.truth.side, stack)
            })?;
            let path = directory.join(tomogram.table_name());
            outputs.write_signed_table(&path, |out| tables::tilts(self, tomogram, out))?;
        }
        let [set, tomograms, particles, truth] = [0, 1, 2, 3].map(|at| directory.join(&names[at]));
        outputs.write_signed_table(&set, |out| tables::set(out))?;
        outputs.write_signed_table(&tomograms, |out| tables::tomograms(self, out))?;
        outputs.write_signed_table(&particles, |out| tables::particles(self, out))?;
        outputs.write(&truth, |out| write_map(self.truth, MapFormat::Mrc, out))?;
        outputs.finish(run)
    }

    fn write_images(
        &self,
        outputs: &Destination,
        path: &Path,
        side: usize,
        images: impl IntoIterator<Item = Vec<f32>>,
    ) -> Result<()> {
        let (pixel_size, encoding) = (self.truth.pixel_size_angstrom, self.simulation.encoding);
        outputs.write_signed_mrc(path, |out| {
            let mut writer = StackWriter::new(out.get_ref(), side, pixel_size, encoding)?;
            (images.into_iter()).try_for_each(|pixels| writer.push(&pixels))?;
            writer.finish()
        })
    }

    /// The image of one particle alone, at the centre of its box less the shift.
    fn image(
        &self,
        tomogram: &Tomogram,
        tilt: &Tilt,
        particle: &Particle,
        shift: DVec2,
    ) -> Vec<f64> {
        let depth_pixels = (tilt.rotation() * particle.centre_pixels).z;
        let offset_angstrom = tomogram.hand * depth_pixels * self.truth.pixel_size_angstrom;
        let mut defocus = tilt.defocus;
        defocus.u_angstrom += offset_angstrom;
        defocus.v_angstrom += offset_angstrom;
        let rotation = tilt.rotation() * particle.rotation();
        let mut image = self.microscope.image(rotation, shift.into(), Some(defocus));
        image.iter_mut().for_each(|pixel| *pixel *= tilt.scale());
        image
    }

    /// Bright, and centred on the point that was picked.
    fn stack(&self, tomogram: &Tomogram, particle: &Particle) -> Vec<f32> {
        let images = tomogram.tilts.iter().flat_map(|tilt| {
            let shift = (tilt.rotation() * particle.origin_pixels).truncate();
            self.image(tomogram, tilt, particle, shift)
        });
        self.with_noise(images, particle.noise_key)
    }

    /// One tilt image, which shows all of a tomogram's particles in dark.
    fn tilt_image(&self, tomogram: &Tomogram, tilt: &Tilt) -> Vec<f32> {
        let (side, width) = (self.truth.side, tomogram.image_side);
        let place = |particle: &Particle| {
            let position = tilt.position_of(particle) + (width / 2) as f64;
            let image = self.image(tomogram, tilt, particle, position.round() - position);
            (position.round() - (side / 2) as f64, image)
        };
        let boxes: Vec<_> = tomogram.particles.par_iter().map(place).collect();
        let mut pixels = vec![0.0; width * width];
        for (corner, image) in boxes {
            let first = corner.y as usize * width + corner.x as usize;
            for (row, own) in pixels[first..].chunks_mut(width).zip(image.chunks(side)) {
                (row.iter_mut().zip(own)).for_each(|(pixel, own)| *pixel -= own);
            }
        }
        self.with_noise(pixels, tilt.noise_key)
    }

    fn with_noise(&self, pixels: impl IntoIterator<Item = f64>, key: u64) -> Vec<f32> {
        let mut random = self.simulation.random(key);
        let noisy = |pixel| pixel + self.noise_sigma * random.sample::<f64, _>(StandardNormal);
        Vec::from_iter(pixels.into_iter().map(noisy).map(|pixel| pixel as f32))
    }
}
