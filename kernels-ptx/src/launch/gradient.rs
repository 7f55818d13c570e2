//! The launcher for the gradients of poses.

use cumirror::{LaunchShape, Mirrored, Result, Stream};

use super::{Kernels, Scratch, Slicing};
use crate::*;

impl Plane {
    /// In how many bands [`Kernels::sum_gradients`] sums a view.
    pub fn gradient_bands(self) -> usize {
        self.rows().div_ceil(GRADIENT_BAND_ROWS as usize)
    }
}

impl Kernels {
    /// Writes [`GRADIENT_TERMS`] sums for each band of each view.
    ///
    /// # Safety
    /// `slicing` is consistent with `spectra`, and `bands` has room for that many sums.
    pub unsafe fn sum_gradients(
        &self,
        stream: &Stream,
        bands: &mut Mirrored<Vec<f32>>,
        cube: &Mirrored<Cube>,
        spectra: &Scratch<Complex>,
        Slicing { tables, batch, .. }: Slicing<'_>,
    ) -> Result<()> {
        let blocks = (
            tables.host()?.plane.gradient_bands() as u32,
            batch.host()?.views.len() as u32,
        );
        let arguments = (bands, cube, spectra, tables, batch);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { (self.sum_gradients).launch(LaunchShape::new(blocks, THREADS), stream, arguments) }
    }
}
