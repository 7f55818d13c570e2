//! Launchers for the kernels between the passes of the final transform.
//!
//! Each needs its [`Slab`] to be as the fields say, and the buffers to have these lengths:
//!
//! | Buffer | Length |
//! |---|---|
//! | `along_y` | `SLAB · cube_side²` |
//! | `lines` | `SLAB · side · cube_side` |
//! | `band` | `columns · side · sections` |
//! | `voxels` | `SLAB · side²` |

use cumirror::{LaunchShape, Mirrored, Result, Stream};

use super::{Kernels, Scratch, per_point};
use crate::*;

/// What is transformed: data over weights.
#[derive(Clone, Copy)]
pub struct Quotients<'a> {
    /// The data and the weights.
    pub sums: &'a Mirrored<Sums>,
    /// The points that count; within those that the sums hold.
    pub core: Shell,
    /// Reaches the grid's squared radius.
    pub divisors: &'a Mirrored<Vec<Divisor>>,
    /// Empty, or a factor for each cell of the sums.
    pub balanced: &'a Scratch<f32>,
}

/// For kernels that read and write along the same axis.
fn along(edges: [i32; 3]) -> LaunchShape {
    per_point(edges.map(|edge| edge as usize), [32, 8, 1])
}

/// For those that read across: a warp covers whole sectors of memory on both sides.
fn across(edges: [i32; 3]) -> LaunchShape {
    per_point(edges.map(|edge| edge as usize), [8, 8, 4])
}

impl Kernels {
    /// Lays a slab of columns out along y.
    ///
    /// # Safety
    /// See the module, and the fields of `from`.
    pub unsafe fn divide(
        &self,
        stream: &Stream,
        along_y: &mut Scratch<Complex>,
        from: Quotients<'_>,
        slab: Slab,
    ) -> Result<()> {
        let shape = across([slab.cube_side, SLAB, slab.cube_side]);
        let arguments = (
            along_y,
            from.sums,
            from.divisors,
            from.balanced,
            from.core,
            slab,
        );
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { self.divide.launch(shape, stream, arguments) }
    }

    /// Crops y, and lays the slab out along z.
    ///
    /// # Safety
    /// See the module.
    pub unsafe fn turn_to_z(
        &self,
        stream: &Stream,
        lines: &mut Scratch<Complex>,
        along_y: &Scratch<Complex>,
        slab: Slab,
    ) -> Result<()> {
        let shape = across([slab.cube_side, slab.side, SLAB]);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { self.turn_to_z.launch(shape, stream, (lines, along_y, slab)) }
    }

    /// Crops z to the band.
    ///
    /// # Safety
    /// See the module.
    pub unsafe fn keep_band(
        &self,
        stream: &Stream,
        band: &mut Scratch<Complex>,
        lines: &Scratch<Complex>,
        slab: Slab,
    ) -> Result<()> {
        let shape = along([slab.sections, slab.side, SLAB]);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { self.keep_band.launch(shape, stream, (band, lines, slab)) }
    }

    /// Lays a slab of the band's sections out along x.
    ///
    /// # Safety
    /// See the module.
    pub unsafe fn turn_to_x(
        &self,
        stream: &Stream,
        lines: &mut Scratch<Complex>,
        band: &Scratch<Complex>,
        slab: Slab,
    ) -> Result<()> {
        let shape = across([slab.cube_side, SLAB, slab.side]);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { self.turn_to_x.launch(shape, stream, (lines, band, slab)) }
    }

    /// Crops x, and keeps the real parts.
    ///
    /// # Safety
    /// See the module.
    pub unsafe fn crop_rows(
        &self,
        stream: &Stream,
        voxels: &mut Mirrored<Vec<f32>>,
        lines: &Scratch<Complex>,
        slab: Slab,
    ) -> Result<()> {
        let shape = along([slab.side, slab.side, SLAB]);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { self.crop_rows.launch(shape, stream, (voxels, lines, slab)) }
    }
}
