//! What is done to projections before they are written.

use anyhow::Result;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::frame::{Recentring, reframe};
use super::originals::Originals;

/// White Gaussian noise.
#[derive(Clone, Copy)]
pub struct Noise {
    /// Its standard deviation in each pixel.
    pub deviation: f32,
    pub seed: u64,
}

impl Noise {
    /// Depends on the seed and the particle alone, so threads and engines change no pixel of it.
    fn add(self, particle: usize, image: &mut [f32]) {
        let key = Xoshiro256PlusPlus::seed_from_u64(self.seed).next_u64();
        let mut random = Xoshiro256PlusPlus::seed_from_u64(key ^ particle as u64);
        for pixel in image {
            *pixel += self.deviation * random.sample::<f32, _>(StandardNormal);
        }
    }
}

/// The steps, in the order in which they are taken.
#[derive(Default)]
pub struct ImageEdits<'a> {
    pub noise: Option<Noise>,
    pub originals: Option<&'a Originals<'a>>,
    /// One for each particle.
    pub recentrings: Option<&'a [Recentring]>,
    /// Needs `recentrings`.
    pub new_side: Option<usize>,
}

impl ImageEdits<'_> {
    /// Turns the projections of `particles`, which have this `side`, into the images to write.
    /// `spare` is room to work in.
    pub fn apply(
        &self,
        particles: &[usize],
        side: usize,
        images: &mut Vec<f32>,
        spare: &mut Vec<f32>,
    ) -> Result<()> {
        if let Some(noise) = self.noise {
            (particles, images.par_chunks_mut(side * side))
                .into_par_iter()
                .for_each(|(&particle, image)| noise.add(particle, image));
        }
        if let Some(originals) = &self.originals {
            originals.visit(particles, side, images, |projection, pixels| {
                (projection.iter_mut().zip(pixels))
                    .for_each(|(projected, pixel)| *projected = pixel - *projected);
            })?;
        }
        if let Some(recentrings) = &self.recentrings {
            let new_side = self.new_side.unwrap_or(side);
            spare.resize(particles.len() * new_side * new_side, 0.0);
            (
                particles,
                images.par_chunks(side * side),
                spare.par_chunks_mut(new_side * new_side),
            )
                .into_par_iter()
                .for_each(|(&particle, image, framed)| {
                    reframe(
                        (image, side),
                        recentrings[particle].roll_pixels,
                        (framed, new_side),
                    );
                });
            std::mem::swap(images, spare);
        }
        Ok(())
    }
}
