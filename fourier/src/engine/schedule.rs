//! The order in which images are read: stack by stack, and in file order within each.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use rayon::prelude::*;

use super::ParticleSet;
use super::backend::Batching;
use crate::images::{Encoding, ImageReader, StackShape};

/// The most that a reader claims at once.
const UPLOADS_PER_STRETCH: usize = 8;

/// The indices of all particles in reading order, with stacks of one size and encoding together.
pub fn reading_order(set: &ParticleSet) -> Vec<u32> {
    let mut stacks: Vec<_> = (0..set.stacks.len()).collect();
    stacks.sort_by_key(|&stack| (set.stacks[stack].side, set.stacks[stack].encoding));
    let mut ranks = vec![0; stacks.len()];
    for (rank, stack) in (0_u32..).zip(stacks) {
        ranks[stack] = rank;
    }
    let mut keys: Vec<_> = (set.particles.iter().zip(0..))
        .map(|(particle, index)| (ranks[particle.stack as usize], particle.image, index))
        .collect();
    keys.par_sort_unstable();
    keys.iter().map(|&(_, _, index)| index).collect()
}

fn stack_of(set: &ParticleSet, particle: u32) -> StackShape {
    set.stacks[set.particles[particle as usize].stack as usize]
}

/// The runs of `order` whose images have one side, each with that side.
pub fn by_side<'a>(set: &ParticleSet, mut order: &'a [u32]) -> Vec<(usize, &'a [u32])> {
    let mut runs = Vec::new();
    while let Some(&first) = order.first() {
        let side = stack_of(set, first).side;
        let (run, rest) =
            order.split_at(order.partition_point(|&at| stack_of(set, at).side == side));
        runs.push((side, run));
        order = rest;
    }
    runs
}

/// The part of `order` that one of `ranks` reads. Ranks take whole stacks, except that a stack
/// larger than one rank's share is cut.
pub fn share_of_rank(set: &ParticleSet, order: &[u32], rank: usize, ranks: usize) -> Range<usize> {
    let stack_at = |at: usize| set.particles[order[at] as usize].stack;
    let start_of = |rank: usize| {
        let even = order.len() * rank / ranks;
        if rank == 0 || even == order.len() {
            return even;
        }
        let same = |&at: &usize| stack_at(at) == stack_at(even);
        let before = (0..even).rev().take_while(same).count();
        let after = (even..order.len()).take_while(same).count();
        match before + after > order.len().div_ceil(ranks) {
            true => even,
            false if before <= after => even - before,
            false => even + after,
        }
    };
    start_of(rank)..start_of(rank + 1)
}

/// Particles whose images share one upload.
pub struct Chunk<'a> {
    pub particles: &'a [u32],
    pub side: usize,
    pub encoding: Encoding,
}

impl Chunk<'_> {
    pub fn image_bytes(&self) -> usize {
        self.side * self.side * self.encoding.bytes_per_pixel()
    }

    pub fn bytes(&self) -> usize {
        self.particles.len() * self.image_bytes()
    }

    /// Reads the images into `out`, each run of consecutive ones in one call.
    pub fn read(
        &self,
        set: &ParticleSet,
        reader: &mut dyn ImageReader,
        mut out: &mut [u8],
    ) -> Result<()> {
        let place = |&index: &u32| {
            let particle = &set.particles[index as usize];
            (particle.stack, u64::from(particle.image))
        };
        for run in self
            .particles
            .chunk_by(|a, b| place(b) == (place(a).0, place(a).1 + 1))
        {
            let images;
            (images, out) = out.split_at_mut(run.len() * self.image_bytes());
            reader
                .read(
                    set.particles[run[0] as usize].stack,
                    set.particles[run[0] as usize].image,
                    images,
                )
                .map_err(anyhow::Error::from_boxed)?;
        }
        Ok(())
    }
}

/// Hands out the particles of one image size to whichever reader is free.
pub struct Queue<'a> {
    set: &'a ParticleSet<'a>,
    /// Of all engines together.
    readers: usize,
    left: Mutex<&'a [u32]>,
}

impl<'a> Queue<'a> {
    pub fn new(set: &'a ParticleSet<'a>, particles: &'a [u32], readers: usize) -> Self {
        Self {
            set,
            readers,
            left: Mutex::new(particles),
        }
    }

    /// The chunks that fall to one reader. It claims a stretch of them at a time, so that it
    /// mostly has a file to itself and reads it in order.
    pub fn chunks(&self, batching: Batching) -> impl Iterator<Item = Chunk<'a>> {
        let mut stretch: &[u32] = &[];
        std::iter::from_fn(move || {
            if stretch.is_empty() {
                stretch = self.claim(batching);
            }
            let first = stack_of(self.set, *stretch.first()?);
            let encoding = first.encoding;
            let room = batching.upload * size_of::<f32>() / encoding.bytes_per_pixel();
            let candidates = &stretch[..room.min(batching.batch).min(stretch.len())];
            let alike = |&at: &u32| stack_of(self.set, at).encoding == encoding;
            Some(Chunk {
                particles: stretch.split_off(..candidates.partition_point(alike))?,
                side: first.side,
                encoding,
            })
        })
    }

    /// Stretches shrink towards the end, so that the readers finish together.
    fn claim(&self, batching: Batching) -> &'a [u32] {
        let mut left = self.left.lock().unwrap_or_else(PoisonError::into_inner);
        let uploads =
            (left.len() / (2 * self.readers * batching.upload)).clamp(1, UPLOADS_PER_STRETCH);
        let stretch;
        (stretch, *left) = left.split_at((uploads * batching.upload).min(left.len()));
        stretch
    }

    /// Leaves nothing to hand out, so that every device stops soon.
    pub fn cancel(&self) {
        *self.left.lock().unwrap_or_else(PoisonError::into_inner) = &[];
    }
}
