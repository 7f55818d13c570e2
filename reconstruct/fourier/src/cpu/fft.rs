//! Two-dimensional transforms, built from one-dimensional ones. None is normalised.

use std::sync::Arc;

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};

/// Columns that are transformed together: they fill a cache line or two.
const STRIP: usize = 8;
/// The gap between a strip's columns, which keeps them out of each other's cache sets.
const STAGGER: usize = 8;

fn zeros<T: FftNum>(len: usize) -> Vec<Complex<T>> {
    vec![Complex::new(T::zero(), T::zero()); len]
}

/// Transforms the columns of a matrix. A clone shares the plan, and has its own scratch.
#[derive(Clone)]
pub struct Columns<T> {
    fft: Arc<dyn Fft<T>>,
    strip: Vec<Complex<T>>,
    scratch: Vec<Complex<T>>,
}

impl<T: FftNum> Columns<T> {
    pub fn new(height: usize, direction: FftDirection) -> Self {
        let fft = FftPlanner::new().plan_fft(height, direction);
        Self {
            strip: zeros(STRIP * (height + STAGGER)),
            scratch: zeros(fft.get_inplace_scratch_len()),
            fft,
        }
    }

    /// Transforms the first `width` columns of the matrix with these `rows`.
    pub fn transform(&mut self, rows: &mut [&mut [Complex<T>]], width: usize) {
        let whole = width - width % STRIP;
        for first in (0..whole).step_by(STRIP) {
            self.transform_strip::<STRIP>(rows, first);
        }
        for first in whole..width {
            self.transform_strip::<1>(rows, first);
        }
    }

    fn transform_strip<const N: usize>(&mut self, rows: &mut [&mut [Complex<T>]], first: usize) {
        let height = rows.len();
        let mut strip = self.strip.chunks_exact_mut(height + STAGGER);
        let mut columns: [_; N] =
            std::array::from_fn(|_| &mut strip.next().expect("a strip has room")[..height]);
        for (y, row) in rows.iter().enumerate() {
            for (column, value) in columns.iter_mut().zip(&row[first..][..N]) {
                column[y] = *value;
            }
        }
        for column in &mut columns {
            self.fft.process_with_scratch(column, &mut self.scratch);
        }
        for (y, row) in rows.iter_mut().enumerate() {
            for (column, value) in columns.iter().zip(&mut row[first..][..N]) {
                *value = column[y];
            }
        }
    }

    /// Transforms every column of a matrix that is stored by rows.
    pub fn transform_matrix(&mut self, matrix: &mut [Complex<T>]) {
        let width = matrix.len() / self.fft.len();
        self.transform(
            &mut matrix.chunks_exact_mut(width).collect::<Vec<_>>(),
            width,
        );
    }
}

/// Transforms real rows. A clone shares the plans, and has its own scratch.
#[derive(Clone)]
pub struct Rows<T> {
    forward: Arc<dyn RealToComplex<T>>,
    inverse: Arc<dyn ComplexToReal<T>>,
    scratch: Vec<Complex<T>>,
}

impl<T: FftNum> Rows<T> {
    pub fn new(len: usize) -> Self {
        let mut planner = RealFftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(len), planner.plan_fft_inverse(len));
        Self {
            scratch: zeros(forward.get_scratch_len().max(inverse.get_scratch_len())),
            forward,
            inverse,
        }
    }

    /// Uses `row` as scratch.
    pub fn forward(&mut self, row: &mut [T], spectrum: &mut [Complex<T>]) {
        (self
            .forward
            .process_with_scratch(row, spectrum, &mut self.scratch))
        .expect("the buffers have the planned lengths");
    }

    /// Ignores the imaginary parts that a real row cannot have. Uses `spectrum` as scratch.
    pub fn inverse(&mut self, spectrum: &mut [Complex<T>], row: &mut [T]) {
        spectrum[0].im = T::zero();
        if row.len().is_multiple_of(2) {
            spectrum[row.len() / 2].im = T::zero();
        }
        (self
            .inverse
            .process_with_scratch(spectrum, row, &mut self.scratch))
        .expect("the buffers have the planned lengths");
    }
}

/// Transforms between a real square and its half spectrum.
#[derive(Clone)]
pub struct Square<T> {
    side: usize,
    rows: Rows<T>,
    forward: Columns<T>,
    inverse: Columns<T>,
}

impl<T: FftNum> Square<T> {
    pub fn new(side: usize) -> Self {
        Self {
            side,
            rows: Rows::new(side),
            forward: Columns::new(side, FftDirection::Forward),
            inverse: Columns::new(side, FftDirection::Inverse),
        }
    }

    /// `image` may lack its last rows, which then count as zeros. It is used as scratch.
    #[inline(always)]
    pub fn forward(&mut self, image: &mut [T], spectrum: &mut [Complex<T>]) {
        let (side, width) = (self.side, self.side / 2 + 1);
        let (filled, empty) = spectrum.split_at_mut(image.len() / side * width);
        for (rows, spectra) in image.chunks_mut(2 * side).zip(filled.chunks_mut(2 * width)) {
            if rows.len() == side {
                self.rows.forward(rows, spectra);
            } else {
                self.forward_pair(rows.split_at(side), spectra.split_at_mut(width));
            }
        }
        empty.fill(Complex::new(T::zero(), T::zero()));
        self.forward.transform_matrix(spectrum);
    }

    /// Transforms two real rows as the parts of one complex row, which is quicker than each alone.
    #[inline(always)]
    fn forward_pair(
        &mut self,
        rows: (&[T], &[T]),
        spectra: (&mut [Complex<T>], &mut [Complex<T>]),
    ) {
        let Columns {
            fft,
            strip,
            scratch,
        } = &mut self.forward;
        let both = &mut strip[..=self.side];
        let half = T::one() / (T::one() + T::one());
        for (both, (&re, &im)) in both.iter_mut().zip(rows.0.iter().zip(rows.1)) {
            *both = Complex::new(half * re, half * im);
        }
        fft.process_with_scratch(&mut both[..self.side], scratch);
        both[self.side] = both[0];
        let mates = both.iter().zip(both.iter().rev());
        for ((first, second), (at, mate)) in spectra.0.iter_mut().zip(spectra.1).zip(mates) {
            *first = Complex::new(at.re + mate.re, at.im - mate.im);
            *second = Complex::new(at.im + mate.im, mate.re - at.re);
        }
    }

    /// Only the Hermitian part of `spectrum` counts. It is used as scratch.
    pub fn inverse(&mut self, spectrum: &mut [Complex<T>], image: &mut [T]) {
        self.inverse.transform_matrix(spectrum);
        let spectra = spectrum.chunks_exact_mut(self.side / 2 + 1);
        for (spectrum, row) in spectra.zip(image.chunks_exact_mut(self.side)) {
            self.rows.inverse(spectrum, row);
        }
    }
}

/// The rows of a cube that is stored by planes, regrouped: for each y, the rows of every z.
pub fn rows_by_y<T>(cube: &mut [T], width: usize, height: usize) -> Vec<Vec<&mut [T]>> {
    let mut by_y: Vec<_> = (0..height).map(|_| Vec::new()).collect();
    for (index, row) in cube.chunks_exact_mut(width).enumerate() {
        by_y[index % height].push(row);
    }
    by_y
}
