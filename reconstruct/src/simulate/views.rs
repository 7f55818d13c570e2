//! Each particle's random pose, defocus and noise, and the table that lists them.

use std::fmt::{self, Display};
use std::io::Write;
use std::ops::Range;

use anyhow::Result;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{Rng, RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::Simulation;
use super::lens::{self, Defocus};
use super::microscope::Microscope;
use crate::formats::StarWriter;
use crate::map::Map;
use crate::particles::euler_rotation;

/// The most that a particle's defoci lie from their mean, as a share of the least mean.
const ASTIGMATISM: f64 = 0.08;

/// The least and the most underfocus, in Å, as means over the directions.
#[derive(Clone, Copy, PartialEq)]
pub struct Defoci(pub [f64; 2]);

impl Defoci {
    pub const USUAL: Self = Self([5_000.0, 25_000.0]);

    /// The usual range, scaled down if it would move detail at Nyquist by more than half the box.
    /// The images would then lack that detail, and no program could recover the true map.
    pub fn fitting(side: usize, pixel_size_angstrom: f64) -> Self {
        let half_box_angstrom = side as f64 * pixel_size_angstrom / 2.0;
        let most = lens::defocus_that_moves(0.5 / pixel_size_angstrom, half_box_angstrom);
        let scale = (most / Self::USUAL.0[1]).min(1.0);
        Self(Self::USUAL.0.map(|defocus| scale * defocus))
    }

    /// One in the range. `around_zero` gives a random number within a reach of 0.
    pub fn draw(self, mut around_zero: impl FnMut(f64) -> f64) -> Defocus {
        let [least, most] = self.0;
        let mean = (most + least) / 2.0 + around_zero((most - least) / 2.0);
        let astigmatism = around_zero(ASTIGMATISM * least);
        Defocus {
            u_angstrom: mean + astigmatism,
            v_angstrom: mean - astigmatism,
            angle_degrees: around_zero(90.0),
            exposure: 0.0,
        }
    }

    /// The farthest that the CTF moves any detail of an image along x or y.
    pub fn reach_pixels(self, pixel_size_angstrom: f64) -> f64 {
        let [least, most] = self.0;
        let defocus_angstrom = most + ASTIGMATISM * least;
        lens::reach_angstrom(0.5 / pixel_size_angstrom, defocus_angstrom) / pixel_size_angstrom
    }
}

impl Display for Defoci {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [least, most] = self.0.map(|angstrom| angstrom / 1e4);
        write!(f, "{least:.2} to {most:.2} µm")
    }
}

/// How one particle is imaged.
pub struct View {
    /// Rot, tilt and psi.
    pub euler_degrees: [f64; 3],
    shift_pixels: [f64; 2],
    defocus: Option<Defocus>,
    noise: Xoshiro256PlusPlus,
}

impl View {
    /// The image without noise.
    pub fn image(&self, microscope: &Microscope) -> Vec<f64> {
        let [rot, tilt, psi] = self.euler_degrees;
        microscope.image(
            euler_rotation(rot, tilt, psi),
            self.shift_pixels,
            self.defocus,
        )
    }

    /// The image as it is stored.
    pub fn noisy_image(mut self, microscope: &Microscope, noise_sigma: f64) -> Vec<f32> {
        let mut image = self.image(microscope);
        if noise_sigma > 0.0 {
            for pixel in &mut image {
                *pixel += noise_sigma * self.noise.sample::<f64, _>(StandardNormal);
            }
        }
        image.into_iter().map(|pixel| pixel as f32).collect()
    }
}

/// The file name of a stack, counted from 0.
pub fn stack_name(stack: usize) -> String {
    format!("particles_{:04}.mrcs", stack + 1)
}

impl Simulation {
    /// The particles in one stack.
    pub(super) fn particles_of(&self, stack: usize) -> Range<usize> {
        stack * self.count / self.stacks..(stack + 1) * self.count / self.stacks
    }

    /// Random numbers that follow from the seed and the key.
    pub(super) fn random(&self, key: u64) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(
            Xoshiro256PlusPlus::seed_from_u64(self.seed).next_u64() ^ key,
        )
    }

    /// Depends on the seed and the index alone, so threads and stacks change no particle.
    pub(super) fn view(&self, index: usize, defoci: Defoci) -> View {
        let mut random = self.random(index as u64);
        let mut around_zero = |reach: f64| reach * random.random_range(-1.0..1.0);
        let tilt_degrees = around_zero(1.0).acos().to_degrees();
        let euler_degrees = [around_zero(180.0), tilt_degrees, around_zero(180.0)];
        let shift_pixels = [(); 2].map(|()| around_zero(self.max_shift_pixels) + 0.0);
        let defocus = defoci.draw(around_zero);
        View {
            euler_degrees,
            shift_pixels,
            defocus: self.ctf.then_some(defocus),
            noise: random,
        }
    }

    /// Writes the STAR file.
    pub(super) fn write_table(&self, truth: &Map, defoci: Defoci, out: impl Write) -> Result<()> {
        let mut star = StarWriter::new(out);
        let optics: [(&str, &dyn Display); 8] = [
            ("rlnOpticsGroup", &1),
            ("rlnOpticsGroupName", &"opticsGroup1"),
            ("rlnVoltage", &lens::VOLTAGE_KILOVOLTS),
            ("rlnSphericalAberration", &lens::SPHERICAL_ABERRATION_MM),
            ("rlnAmplitudeContrast", &lens::AMPLITUDE_CONTRAST),
            ("rlnImagePixelSize", &truth.pixel_size_angstrom),
            ("rlnImageSize", &truth.side),
            ("rlnImageDimensionality", &2),
        ];
        star.table("optics", &optics.map(|(label, _)| label))?;
        star.row(&optics.map(|(_, value)| value))?;

        let mut labels = vec!["rlnImageName", "rlnOpticsGroup", "rlnRandomSubset"];
        labels.extend(["rlnAngleRot", "rlnAngleTilt", "rlnAnglePsi"]);
        labels.extend(["rlnOriginXAngst", "rlnOriginYAngst"]);
        if self.ctf {
            labels.extend(["rlnDefocusU", "rlnDefocusV", "rlnDefocusAngle"]);
        }
        star.table("particles", &labels)?;

        let in_stack = |stack| self.particles_of(stack).map(move |index| (stack, index));
        let mut rows: Vec<_> = (0..self.stacks).flat_map(in_stack).collect();
        if self.shuffle {
            rows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(self.seed));
        }
        for (stack, index) in rows {
            let view = self.view(index, defoci);
            let image = index - self.particles_of(stack).start + 1;
            let name = format!("{image:06}@{}", stack_name(stack));
            let shift_angstrom = view
                .shift_pixels
                .map(|shift| shift * truth.pixel_size_angstrom);
            let defocus = view
                .defocus
                .iter()
                .flat_map(|d| [d.u_angstrom, d.v_angstrom, d.angle_degrees]);
            let numbers = view
                .euler_degrees
                .into_iter()
                .chain(shift_angstrom)
                .chain(defocus);
            let mut texts = vec![name, 1.to_string(), (1 + index % 2).to_string()];
            texts.extend(numbers.map(|number| format!("{number:.6}")));
            star.row(&Vec::from_iter(
                texts.iter().map(|text| text as &dyn Display),
            ))?;
        }
        Ok(())
    }
}
