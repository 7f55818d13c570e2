//! The particles' own images, which their projections are compared with or taken from.

use anyhow::{Result, ensure};
use cumirror_formats::ParticleSet;
use cumirror_fourier::{ImageSource, StackShape};
use rayon::prelude::*;

use crate::float_reader::FloatReader;

pub struct Originals<'a> {
    pub set: &'a ParticleSet,
    shapes: Vec<StackShape>,
}

impl<'a> Originals<'a> {
    pub fn new(set: &'a ParticleSet) -> Self {
        let shapes = set.stacks();
        Self { set, shapes }
    }

    /// Calls `visit` with each of the `particles`' projection and its own image, which have this `side`.
    pub fn visit<T: Send>(
        &self,
        particles: &[usize],
        side: usize,
        projections: &mut [f32],
        visit: impl Fn(&mut [f32], &[f32]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let start = || {
            (
                FloatReader::new(self.set, &self.shapes),
                vec![0.0; side * side],
            )
        };
        (particles, projections.par_chunks_mut(side * side))
            .into_par_iter()
            .with_min_len(particles.len() / rayon::current_num_threads())
            .map_init(start, |(reader, pixels), (&particle, projection)| {
                reader.read(&self.set.particles[particle], pixels)?;
                let are_finite = (pixels.iter()).fold(true, |all, pixel| all & pixel.is_finite());
                ensure!(
                    are_finite,
                    "{} has a NaN or infinite pixel",
                    self.set.describe(particle)
                );
                Ok(visit(projection, pixels))
            })
            .collect()
    }
}
