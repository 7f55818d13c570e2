//! Launchers for projection and its adjoint.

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
/// - each view names an image for which `batch` has a transfer and the buffer a half spectrum of the
///   tables' plane, and no two name the same;
/// - the views and transfers name spans and aberrations that `tables` has;
/// - each group's spans hold the mate of every pixel that they hold, and no Nyquist frequency.
#[derive(Clone, Copy)]
pub struct Slicing<'a> {
    /// What all of the images share.
    pub tables: &'a Mirrored<Tables>,
    /// Their views and transfers.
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

/// A thread for each voxel of a map.
fn per_voxel(side: usize) -> LaunchShape {
    per_point([side; 3], [32, 8, 1])
}

impl Kernels {
    /// Fills `cube` with the map at the address `map`, corrected and padded with zeros.
    ///
    /// # Safety
    /// `side³` voxels lie at `map` until the stream has passed this call, and `side` is at most the
    /// cube's.
    pub unsafe fn pad_map(
        &self,
        stream: &Stream,
        cube: &mut Mirrored<Cube>,
        (map, side): (u64, usize),
    ) -> Result<()> {
        cube.zero_on_device(|cube| cube.points, stream)?;
        let arguments = (cube, map, side as i32);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { self.pad_map.launch(per_voxel(side), stream, arguments) }
    }

    /// The adjoint of [`pad_map`](Self::pad_map).
    ///
    /// # Safety
    /// The same, and nothing else uses the map meanwhile.
    pub unsafe fn crop_map(
        &self,
        stream: &Stream,
        (map, side): (u64, usize),
        cube: &Mirrored<Cube>,
    ) -> Result<()> {
        let arguments = (map, cube, side as i32);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { self.crop_map.launch(per_voxel(side), stream, arguments) }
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
        let Slicing { tables, batch, .. } = slicing;
        let warp_for_each_row = 32 * tables.host()?.plane.side as usize;
        let rows = per_image(warp_for_each_row, batch.host()?.views.len());
        // SAFETY: the kernels' parameters, with the sizes that the caller vouches for.
        unsafe {
            (self.clear_corners).launch(rows, stream, (&mut *spectra, tables, batch))?;
            (self.write_slices).launch(slicing.tasks.shape, stream, slicing.after(spectra, cube))
        }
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
