//! Launchers for the kernels that run on each batch.

use cumirror::{Argument, LaunchShape, Mirrored, Result, Stream};

use super::{Kernels, Scratch, per_image};
use crate::*;

/// How a pixel is shared among the grid points around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Footprint {
    /// Among eight.
    Trilinear,
    /// Among eight, on the Ewald sphere; the spectra are sidebands.
    Sidebands,
    /// All to the nearest.
    Nearest,
}

/// A batch, as the kernels that read its spectra need it.
///
/// It is *consistent* when:
/// - `batch` has `count` treatments, and the same number of views for each, image by image;
/// - each view and treatment names an image below `count`, and spans and aberrations that `tables`
///   has, and no span reaches past the plane's Nyquist frequency;
/// - `images` has `count` flags, and `spectra` as many half spectra of the plane (twice as many,
///   if they are sidebands).
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    /// The images in the batch.
    pub count: usize,
    /// A copy of the plane in `tables`.
    pub plane: Plane,
    /// What all of the images share.
    pub tables: &'a Mirrored<Tables>,
    /// Their views and treatments.
    pub batch: &'a Mirrored<Batch>,
    /// Which of them are bad.
    pub images: &'a Mirrored<Images>,
    /// Their spectra.
    pub spectra: &'a Scratch<Complex>,
}

impl Sources<'_> {
    fn per_pixel(&self) -> LaunchShape {
        per_image(self.plane.spectrum_len(), self.count)
    }

    /// Whether every image is weighted by a CTF that is a sine and no more.
    fn is_plain(&self) -> Result<bool> {
        let by = self.tables.host()?.correction;
        let options = by.intact_first_peak | by.amplitude_only | by.sign_only | by.inverted;
        let is_sine = |one: &Treatment| {
            (one.envelope, one.dose, one.ctf_scale) == (0.0, 0.0, 1.0)
                && (one.premultiplied, one.aberrations) == (0, 0)
        };
        Ok(by.enabled != 0 && options == 0 && self.batch.host()?.treatments.iter().all(is_sine))
    }
}

impl Kernels {
    /// Copies uploaded images of `side` pixels to the places `range` of a batch.
    ///
    /// # Safety
    /// `upload` is a mirrored `Vec<f32>`, or the address and length of device memory as two `u64`,
    /// and holds that many images. `images` has pixels and flags up to the end of the range,
    /// and its side is at least `side`.
    pub unsafe fn unpack(
        &self,
        stream: &Stream,
        upload: impl Argument,
        half_floats: bool,
        side: usize,
        images: &mut Mirrored<Images>,
        range: std::ops::Range<usize>,
    ) -> Result<()> {
        let kernel = if half_floats {
            &self.unpack_f16
        } else {
            &self.unpack_f32
        };
        let shape = per_image(
            (side * side).div_ceil(UNPACK_PIXELS_PER_THREAD as usize),
            range.len(),
        );
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe {
            kernel.launch(
                shape,
                stream,
                (upload, side as i32, images, range.start as u32),
            )
        }
    }

    /// Turns each spectrum into its two sidebands, unmasked.
    ///
    /// # Safety
    /// `from` is consistent, and `sidebands` has room for two spectra an image.
    pub unsafe fn split_sidebands(
        &self,
        stream: &Stream,
        sidebands: &mut Scratch<Complex>,
        from: Sources<'_>,
    ) -> Result<()> {
        let arguments = (sidebands, from.tables, from.batch, from.spectra);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe {
            self.split_sidebands
                .launch(from.per_pixel(), stream, arguments)
        }
    }

    /// Gives each spectrum the sideband `beyond` past a dividing line, and the other before it.
    ///
    /// # Safety
    /// `from` is consistent, its tables have sectors, and `mixed` has room for a spectrum an image.
    pub unsafe fn mix_sidebands(
        &self,
        stream: &Stream,
        mixed: &mut Scratch<Complex>,
        from: Sources<'_>,
        (line, beyond): (u32, u32),
    ) -> Result<()> {
        let arguments = (mixed, from.tables, from.batch, from.spectra, line, beyond);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe {
            self.mix_sidebands
                .launch(from.per_pixel(), stream, arguments)
        }
    }

    /// Applies the tables' mask to each image.
    ///
    /// # Safety
    /// `images` holds `from.count` images of the mask's size.
    pub unsafe fn mask_images(
        &self,
        stream: &Stream,
        images: &mut Scratch<f32>,
        from: Sources<'_>,
    ) -> Result<()> {
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe {
            self.mask_images
                .launch(per_image(1, from.count), stream, (images, from.tables))
        }
    }

    /// Copies the pixels that a dividing line owns from `mixed` to their sidebands.
    ///
    /// # Safety
    /// As for [`mix_sidebands`](Self::mix_sidebands) and [`split_sidebands`](Self::split_sidebands);
    /// `beyond` is 0 or 1.
    pub unsafe fn keep_sectors(
        &self,
        stream: &Stream,
        sidebands: &mut Scratch<Complex>,
        mixed: &Scratch<Complex>,
        from: Sources<'_>,
        (line, beyond): (u32, u32),
    ) -> Result<()> {
        let arguments = (sidebands, from.tables, mixed, line, beyond);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe {
            self.keep_sectors
                .launch(from.per_pixel(), stream, arguments)
        }
    }

    /// Inserts the views that name `target` into `sums`, in bricks of [`BRICK_SIDE`].
    ///
    /// # Safety
    /// `from` is consistent, and has at most 65,536 images. `bricks` are `count` of the
    /// [`scatter_bricks`], in their order, with all the shares of each.
    pub unsafe fn scatter(
        &self,
        stream: &Stream,
        (sums, target): (&mut Mirrored<Sums>, u32),
        (bricks, count): (&Mirrored<Vec<Brick>>, usize),
        from: Sources<'_>,
        footprint: Footprint,
    ) -> Result<()> {
        let kernel = match footprint {
            Footprint::Trilinear if from.is_plain()? => &self.insert_plain,
            Footprint::Trilinear => &self.insert_trilinear,
            Footprint::Sidebands => &self.insert_sidebands,
            Footprint::Nearest => &self.insert_nearest,
        };
        let arguments = (
            sums,
            bricks,
            from.tables,
            from.batch,
            from.spectra,
            from.images,
            target,
        );
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { kernel.launch(per_brick(count), stream, arguments) }
    }

    /// Works out every pixel's datum and weight.
    ///
    /// # Safety
    /// `from` is consistent, and `planes` has the plane's skewed cells for each image.
    pub unsafe fn sample_planes(
        &self,
        stream: &Stream,
        planes: &mut Scratch<Cell>,
        from: Sources<'_>,
    ) -> Result<()> {
        let arguments = (planes, from.tables, from.batch, from.spectra, from.images);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe {
            self.sample_planes.launch(
                per_image(from.plane.skewed_cells(), from.count),
                stream,
                arguments,
            )
        }
    }

    /// Inserts the views that name `target` into `sums`, in bricks of [`BRICK_SIDE`].
    ///
    /// # Safety
    /// As for [`sample_planes`](Self::sample_planes), and the tables have a blob. `bricks` are as
    /// for [`scatter`](Self::scatter).
    pub unsafe fn insert_blobs(
        &self,
        stream: &Stream,
        (sums, target): (&mut Mirrored<Sums>, u32),
        (bricks, count): (&Mirrored<Vec<Brick>>, usize),
        from: Sources<'_>,
        planes: &Scratch<Cell>,
    ) -> Result<()> {
        let kernel = match from.plane.margin {
            USUAL_BLOB_WINDOW => &self.insert_blobs_usual,
            _ => &self.insert_blobs_any,
        };
        let arguments = (sums, bricks, from.tables, from.batch, planes, target);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { kernel.launch(per_brick(count), stream, arguments) }
    }
}

/// A warp for each of `count` bricks.
fn per_brick(count: usize) -> LaunchShape {
    LaunchShape::new((count as u32).div_ceil(SCATTER_WARPS), 32 * SCATTER_WARPS)
}
