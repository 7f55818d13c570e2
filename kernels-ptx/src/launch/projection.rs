//! Launchers for projection and its adjoint.

use std::ops::Range;

use cumirror::{Context, LaunchShape, Mirrored, Result, Stream};

use super::{Kernels, Scratch, per_image, per_point};
use crate::*;

/// The tasks of the kernels that slice, for one size of batch.
pub struct SliceTasks {
    bricks: Mirrored<Vec<Brick>>,
    shape: LaunchShape,
}

impl SliceTasks {
    /// They serve batches of any size, and those of about `views` best.
    pub fn new(context: &Context, grid: Grid, views: usize) -> Result<Self> {
        let bricks = slice_bricks(grid, views);
        Ok(Self {
            shape: LaunchShape::new(bricks.len() as u32, SLICE_THREADS),
            bricks: Mirrored::new(context, &bricks)?,
        })
    }
}

/// A batch of flat views, as the kernels that slice need it.
///
/// It is *consistent* with a buffer of spectra when:
/// - view `i` names image `i`, for which `batch` has a treatment and the buffer a half spectrum of the
///   tables' plane;
/// - the views and treatments name spans and aberrations that `tables` has, and no span reaches the
///   plane's Nyquist frequency.
#[derive(Clone, Copy)]
pub struct Slicing<'a> {
    /// What all of the images share.
    pub tables: &'a Mirrored<Tables>,
    /// Their views and treatments.
    pub batch: &'a Mirrored<Batch>,
    /// Made for the cube's grid.
    pub tasks: &'a SliceTasks,
    /// The most rows of one view that can touch a brick of [`SLICE_BRICK_SIDE`].
    pub rows_per_view: i32,
}

impl Slicing<'_> {
    /// The arguments of a kernel that slices, after the one that it writes and the one that it reads.
    #[allow(clippy::type_complexity)]
    fn after<W, R>(
        &self,
        written: W,
        read: R,
    ) -> (
        W,
        R,
        &Mirrored<Vec<Brick>>,
        &Mirrored<Tables>,
        &Mirrored<Batch>,
        i32,
    ) {
        let (bricks, rows) = (&self.tasks.bricks, self.rows_per_view);
        (written, read, bricks, self.tables, self.batch, rows)
    }
}

/// Consecutive sections of a map, on the device.
pub struct Sections {
    /// Where the first starts.
    pub address: u64,
    /// The map's edge.
    pub side: usize,
    /// Which of its sections they are.
    pub range: Range<usize>,
}

impl Sections {
    fn per_voxel(&self) -> LaunchShape {
        per_point([self.side, self.side, self.range.len()], [32, 8, 1])
    }
}

impl Kernels {
    /// Corrects a map's sections, and puts them in their place in `cube`.
    ///
    /// # Safety
    /// They lie at their address until the stream has passed this call, their range is within the
    /// map, and the map is no larger than the cube.
    pub unsafe fn pad_map(
        &self,
        stream: &Stream,
        cube: &mut Mirrored<Cube>,
        from: Sections,
    ) -> Result<()> {
        let arguments = (
            cube,
            from.address,
            from.side as i32,
            from.range.start as i32,
        );
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { self.pad_map.launch(from.per_voxel(), stream, arguments) }
    }

    /// The adjoint of [`pad_map`](Self::pad_map).
    ///
    /// # Safety
    /// The same, and nothing else uses the sections meanwhile.
    pub unsafe fn crop_map(
        &self,
        stream: &Stream,
        to: Sections,
        cube: &Mirrored<Cube>,
    ) -> Result<()> {
        let arguments = (to.address, cube, to.side as i32, to.range.start as i32);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { self.crop_map.launch(to.per_voxel(), stream, arguments) }
    }

    /// Makes the inverse transform of `cube` the adjoint of the forward one, times two.
    ///
    /// # Safety
    /// Only what every launcher needs.
    pub unsafe fn fold_cube(&self, stream: &Stream, cube: &mut Mirrored<Cube>) -> Result<()> {
        let shape = per_image((cube.host()?.side as usize).pow(2), 2);
        // SAFETY: the kernel's parameter, with the size that the caller vouches for.
        unsafe { self.fold_cube.launch(shape, stream, (cube,)) }
    }

    /// Writes the whole half spectrum of each view's projection.
    ///
    /// # Safety
    /// `slicing` is consistent with `spectra`.
    pub unsafe fn write_slices(
        &self,
        stream: &Stream,
        spectra: &mut Scratch<Complex>,
        cube: &Mirrored<Cube>,
        slicing: Slicing<'_>,
    ) -> Result<()> {
        let len = slicing.batch.host()?.views.len() * slicing.tables.host()?.plane.spectrum_len();
        spectra.zero_on_device(|spectra| spectra.range(..len), stream)?;
        let arguments = slicing.after(spectra, cube);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { (self.write_slices).launch(slicing.tasks.shape, stream, arguments) }
    }

    /// Takes each view's projection out of the raw spectrum of its image.
    ///
    /// # Safety
    /// `slicing` is consistent with `spectra`.
    pub unsafe fn subtract_slices(
        &self,
        stream: &Stream,
        spectra: &mut Scratch<Complex>,
        cube: &Mirrored<Cube>,
        slicing: Slicing<'_>,
    ) -> Result<()> {
        let arguments = slicing.after(spectra, cube);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { (self.subtract_slices).launch(slicing.tasks.shape, stream, arguments) }
    }

    /// Adds the adjoint of [`write_slices`](Self::write_slices) to `cube`.
    ///
    /// # Safety
    /// `slicing` is consistent with `spectra`.
    pub unsafe fn spread_slices(
        &self,
        stream: &Stream,
        cube: &mut Mirrored<Cube>,
        spectra: &Scratch<Complex>,
        slicing: Slicing<'_>,
    ) -> Result<()> {
        let arguments = slicing.after(cube, spectra);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { (self.spread_slices).launch(slicing.tasks.shape, stream, arguments) }
    }
}
