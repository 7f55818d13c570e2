//! The Fourier transform of a real cube.

use std::sync::Arc;

use rayon::prelude::*;
use realfft::RealFftPlanner;
use rustfft::num_complex::Complex;
use rustfft::num_traits::Zero;
use rustfft::{Fft, FftNum, FftPlanner};

/// The signed frequency at `index` of a transform of `side` points. Nyquist is positive.
pub fn frequency(index: usize, side: usize) -> f64 {
    if index <= side / 2 {
        index as f64
    } else {
        index as f64 - side as f64
    }
}

/// An unnormalised half spectrum, handed out one kx at a time.
///
/// The pass along z happens on request, so a caller that only sums never stores its result.
pub struct Spectrum<T> {
    side: usize,
    /// For each z, the section's 2D transform, with ky faster than kx.
    sections: Vec<Vec<Complex<T>>>,
    fft: Arc<dyn Fft<T>>,
}

impl<T: FftNum> Spectrum<T> {
    /// Transforms the cube whose row at `(y, z)` is written by `fill_row(y, z, row)`.
    pub fn new(side: usize, fill_row: impl Fn(usize, usize, &mut [T]) + Sync) -> Self {
        let real_fft = RealFftPlanner::new().plan_fft_forward(side);
        let fft = FftPlanner::new().plan_fft_forward(side);
        let transform_section = |z| {
            let mut row = real_fft.make_input_vec();
            let mut transformed = real_fft.make_output_vec();
            let mut scratch = real_fft.make_scratch_vec();
            let mut section = vec![Complex::zero(); transformed.len() * side];
            for y in 0..side {
                fill_row(y, z, &mut row);
                real_fft
                    .process_with_scratch(&mut row, &mut transformed, &mut scratch)
                    .expect("the plan made these buffers");
                for (column, &value) in section.chunks_exact_mut(side).zip(&transformed) {
                    column[y] = value;
                }
            }
            fft.process(&mut section);
            section
        };
        let sections = (0..side).into_par_iter().map(transform_section).collect();
        Self {
            side,
            sections,
            fft,
        }
    }

    /// The plane at `kx`, from 0 to `side / 2`, with kz faster than ky.
    pub fn plane(&self, kx: usize) -> Vec<Complex<T>> {
        /// Sections transposed together, so that writes fill whole cache lines.
        const TILE: usize = 8;
        let side = self.side;
        let mut plane = vec![Complex::zero(); side * side];
        for (tile, sections) in self.sections.chunks(TILE).enumerate() {
            for (ky, column) in plane.chunks_exact_mut(side).enumerate() {
                for (value, section) in column[tile * TILE..].iter_mut().zip(sections) {
                    *value = section[kx * side + ky];
                }
            }
        }
        self.fft.process(&mut plane);
        plane
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    #[test]
    fn a_point_transforms_to_a_plane_wave() {
        for side in [9, 12] {
            let spectrum = Spectrum::new(side, |y, z, row: &mut [f64]| {
                row.fill(0.0);
                row[1] = f64::from((y, z) == (2, 5));
            });
            for (index, value) in spectrum.plane(3).into_iter().enumerate() {
                let cycles = (3 + 2 * (index / side) + 5 * (index % side)) as f64 / side as f64;
                assert!((value - Complex::cis(-TAU * cycles)).norm() < 1e-12);
            }
        }
    }
}
