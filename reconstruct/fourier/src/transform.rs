//! A finished map in Fourier space, for comparing and filtering.
//!
//! Every filter here is radial, so it is a table by the squared frequency in cycles across the box.

use std::f64::consts::{PI, TAU};

use cumirror_kernels::frequency_at;
use num_complex::Complex32;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use rustfft::FftDirection;

use crate::cpu::fft::{Columns, Square, rows_by_y};
use crate::memory::Room;
use crate::{Map, Result};

/// Random phases are drawn from this many, evenly spaced.
const PHASES: usize = 1024;

/// The shell of a squared frequency.
pub fn shell_of(squared: usize) -> usize {
    ((squared as f64).sqrt() + 0.5) as usize
}

/// The squared frequencies that a box has, up to those of its corners.
pub fn squared_frequencies(side: usize) -> std::ops::Range<usize> {
    0..3 * (side / 2).pow(2) + 1
}

/// A low-pass filter at `angstrom`, whose raised-cosine edge is `edge_shells` wide.
pub fn low_pass(box_angstrom: f64, angstrom: f64, edge_shells: u32) -> impl Fn(usize) -> f64 {
    let (middle, reach) = (
        (box_angstrom / angstrom).round(),
        f64::from(edge_shells / 2),
    );
    let (low, high) = ((middle - reach).max(0.0), middle + reach);
    move |squared| match (squared as f64).sqrt() {
        radius if radius <= low => 1.0,
        radius if radius >= high => 0.0,
        radius => 0.5 + 0.5 * (PI * (radius - low) / (high - low)).cos(),
    }
}

/// The half spectrum, not normalised, with kx fastest.
#[derive(Clone)]
pub struct Transform {
    side: usize,
    values: Vec<Complex32>,
}

impl Transform {
    /// The transform of a map, times the mask if there is one.
    pub fn of(map: &Map, mask: Option<&Map>) -> Result<Self> {
        let side = map.side;
        let values = Room::new(side * side * (side / 2 + 1)).zeros()?;
        let mut transform = Self { side, values };
        transform.refill(map, mask);
        Ok(transform)
    }

    /// The memory that a transform takes, with its list of rows.
    pub fn bytes(side: usize) -> u64 {
        (side * side * ((side / 2 + 1) * size_of::<Complex32>() + size_of::<&[u8]>())) as u64
    }

    /// Like [`Self::of`], in the memory that this has already.
    pub fn refill(&mut self, map: &Map, mask: Option<&Map>) {
        self.each_section(|z, square, pixels, spectrum| {
            pixels.copy_from_slice(&map.voxels[z * pixels.len()..][..pixels.len()]);
            if let Some(mask) = mask {
                multiply(pixels, mask, z, 1.0);
            }
            square.forward(pixels, spectrum);
        });
        self.along_z(FftDirection::Forward);
    }

    /// Multiplies the map that this is the transform of by a mask.
    pub fn apply_mask(&mut self, mask: &Map) {
        let scale = 1.0 / self.side.pow(3) as f32;
        self.along_z(FftDirection::Inverse);
        self.each_section(|z, square, pixels, spectrum| {
            square.inverse(spectrum, pixels);
            multiply(pixels, mask, z, scale);
            square.forward(pixels, spectrum);
        });
        self.along_z(FftDirection::Forward);
    }

    /// Multiplies by a filter, and writes the voxels of the map that results.
    pub fn invert_filtered(mut self, filter: &[f64], voxels: &mut [f32]) {
        let (side, scale) = (self.side, 1.0 / voxels.len() as f64);
        let filter = Vec::from_iter(filter.iter().map(|gain| (gain * scale) as f32));
        let sections = self.values.par_chunks_mut(side * (side / 2 + 1));
        sections.enumerate().for_each(|(z, section)| {
            for (row, squared) in section.chunks_mut(side / 2 + 1).zip(row_squares(side, z)) {
                for (kx, value) in row.iter_mut().enumerate() {
                    *value *= filter[squared + kx * kx];
                }
            }
        });
        self.along_z(FftDirection::Inverse);
        let square = Square::new(side);
        (self.values.par_chunks_mut(side * (side / 2 + 1)))
            .zip(voxels.par_chunks_mut(side * side))
            .for_each_with(square, |square, (spectrum, pixels)| {
                square.inverse(spectrum, pixels)
            });
    }

    /// Gives each value from `radius` outwards a random phase, the same on any number of threads.
    pub fn randomise(&mut self, radius: usize, random: &mut impl Rng) {
        let turn = |step| Complex32::cis((TAU * step as f64 / PHASES as f64) as f32);
        let turns: [Complex32; PHASES] = std::array::from_fn(turn);
        let side = self.side;
        let sources = Vec::from_iter((0..side).map(|_| Xoshiro256PlusPlus::from_rng(random)));
        let sections = self.values.par_chunks_mut(side * (side / 2 + 1));
        sections
            .zip(sources)
            .enumerate()
            .for_each(|(z, (section, mut random))| {
                for (row, squared) in section.chunks_mut(side / 2 + 1).zip(row_squares(side, z)) {
                    let kept = (0..row.len())
                        .take_while(|kx| squared + kx * kx < radius * radius)
                        .count();
                    for value in &mut row[kept..] {
                        *value *= turns[random.next_u32() as usize % PHASES];
                    }
                }
            });
    }

    /// The rows of one section, each with the squared frequency of its first value.
    pub fn rows(&self, z: usize) -> impl Iterator<Item = (&[Complex32], usize)> {
        let width = self.side / 2 + 1;
        let rows = self.values[z * self.side * width..].chunks(width);
        rows.zip(row_squares(self.side, z))
    }

    fn each_section(
        &mut self,
        work: impl Fn(usize, &mut Square<f32>, &mut [f32], &mut [Complex32]) + Sync,
    ) {
        let side = self.side;
        let scratch = (Square::new(side), vec![0.0; side * side]);
        let sections = self.values.par_chunks_mut(side * (side / 2 + 1));
        (sections.enumerate()).for_each_with(scratch, |(square, pixels), (z, spectrum)| {
            work(z, square, pixels, spectrum);
        });
    }

    fn along_z(&mut self, direction: FftDirection) {
        let (side, width) = (self.side, self.side / 2 + 1);
        rows_by_y(&mut self.values, width, side)
            .into_par_iter()
            .for_each_with(Columns::new(side, direction), |columns, mut rows| {
                columns.transform(&mut rows, width);
            });
    }
}

fn row_squares(side: usize, z: usize) -> impl Iterator<Item = usize> {
    let square = move |index| frequency_at(index, side).pow(2) as usize;
    (0..side).map(move |y| square(y) + square(z))
}

fn multiply(pixels: &mut [f32], mask: &Map, z: usize, scale: f32) {
    let weights = &mask.voxels[z * pixels.len()..];
    for (pixel, weight) in pixels.iter_mut().zip(weights) {
        *pixel *= weight * scale;
    }
}
