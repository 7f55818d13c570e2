//! What one plan of an FFT transforms.

use cumirror_kernels::FftKind;

/// `batch` transforms of lines, squares or cubes: `rank` dimensions of `side` points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transforms {
    pub kind: FftKind,
    pub rank: usize,
    pub side: usize,
    pub batch: usize,
}

impl Transforms {
    /// The rows of all of them.
    pub fn rows(self) -> usize {
        self.batch * self.side.pow(self.rank as u32 - 1)
    }

    /// The sizes of the values and of their spectra.
    pub fn bytes(self) -> [usize; 2] {
        let (reals, half) = (self.side, 2 * (self.side / 2 + 1));
        let floats = match self.kind {
            FftKind::Forward | FftKind::Inverse => [reals, half],
            FftKind::ForwardDouble | FftKind::InverseDouble => [2 * reals, 2 * half],
            FftKind::InverseComplex => [2 * reals; 2],
        };
        floats.map(|per_row| self.rows() * per_row * size_of::<f32>())
    }
}
