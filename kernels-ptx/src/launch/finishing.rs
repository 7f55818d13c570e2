//! Launchers for the kernels that run on the sums.

use cumirror::{LaunchShape, Mirrored, Result, Stream};

use super::{Kernels, Scratch, per_point};
use crate::*;

/// For kernels that read along rows.
const ROWS: [u32; 3] = [32, 8, 1];
/// For kernels that read around each point, or along turned axes.
const COMPACT: [u32; 3] = [8, 8, 4];

fn over_shell(sums: &Mirrored<Sums>, block: [u32; 3]) -> Result<LaunchShape> {
    let shell = sums.host()?.shell;
    let edges = [shell.outer as usize, shell.side(), shell.side()];
    Ok(per_point(edges, block))
}

impl Kernels {
    /// Adds each point of the plane x = 0 and the conjugate of its mate together.
    ///
    /// # Safety
    /// Only what every launcher needs.
    pub unsafe fn fold_plane(&self, stream: &Stream, sums: &mut Mirrored<Sums>) -> Result<()> {
        let shape = LaunchShape::cover(sums.host()?.shell.side().pow(2) / 2, THREADS);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { self.fold_plane.launch(shape, stream, (sums,)) }
    }

    /// Sums `source` over `terms`.
    ///
    /// # Safety
    /// The shells are the same.
    pub unsafe fn symmetrise(
        &self,
        stream: &Stream,
        target: &mut Mirrored<Sums>,
        source: &Mirrored<Sums>,
        terms: &Mirrored<Vec<Operator>>,
    ) -> Result<()> {
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe {
            self.symmetrise.launch(
                over_shell(source, COMPACT)?,
                stream,
                (target, source, terms),
            )
        }
    }

    /// Convolves `source` with `taps`.
    ///
    /// # Safety
    /// The shells are the same.
    pub unsafe fn convolve(
        &self,
        stream: &Stream,
        target: &mut Mirrored<Sums>,
        source: &Mirrored<Sums>,
        taps: &Mirrored<Vec<Tap>>,
    ) -> Result<()> {
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe {
            self.convolve
                .launch(over_shell(source, COMPACT)?, stream, (target, source, taps))
        }
    }

    /// Adds `source` to `target`.
    ///
    /// # Safety
    /// The shells are the same.
    pub unsafe fn add_sums(
        &self,
        stream: &Stream,
        target: &mut Mirrored<Sums>,
        source: &Mirrored<Sums>,
    ) -> Result<()> {
        let shape = LaunchShape::cover(source.host()?.shell.room(), THREADS);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe { self.add_sums.launch(shape, stream, (target, source)) }
    }

    /// Exchanges the cells `range` of the sums with the start of `window`.
    ///
    /// # Safety
    /// Only what every launcher needs.
    pub unsafe fn swap_cells(
        &self,
        stream: &Stream,
        sums: &mut Mirrored<Sums>,
        window: &mut Mirrored<Vec<Sum>>,
        range: std::ops::Range<usize>,
    ) -> Result<()> {
        let shape = LaunchShape::cover(range.len(), THREADS);
        // SAFETY: the kernel's parameters; it stays within both buffers by itself.
        unsafe {
            self.swap_cells
                .launch(shape, stream, (sums, window, range.start as u64))
        }
    }

    /// The total weight at each squared radius of the grid's sphere, whatever the threads' order.
    ///
    /// # Safety
    /// Only what every launcher needs.
    pub unsafe fn total_weights(&self, stream: &Stream, sums: &Mirrored<Sums>) -> Result<Vec<f64>> {
        let (len, shape) = (
            sums.host()?.grid.radius_squared() + 1,
            over_shell(sums, ROWS)?,
        );
        let mut largest = Mirrored::new(stream.context(), &vec![0.0_f32; len])?;
        let mut totals = Mirrored::new(stream.context(), &vec![0_i64; len])?;
        // SAFETY: the kernels' parameters, with an entry for each squared radius.
        unsafe {
            self.largest_weights
                .launch(shape, stream, (&mut largest, sums))?;
            self.total_weights
                .launch(shape, stream, (&mut totals, &largest, sums))?;
        }
        largest.copy_to_host(stream)?;
        totals.copy_to_host(stream)?;
        let total =
            |(&units, &largest)| units as f64 * f64::from(largest) / f64::from(WEIGHT_UNITS);
        Ok(totals
            .host()?
            .iter()
            .zip(largest.host()?)
            .map(total)
            .collect())
    }

    /// One step of iterative gridding, or its `start`.
    ///
    /// # Safety
    /// The sums hold their whole grid, and `balanced` is as long. `cube` has two values for each
    /// point of the grid, and `divisors` reaches its squared radius.
    pub unsafe fn rebalance(
        &self,
        stream: &Stream,
        (balanced, cube): (&mut Scratch<f32>, &mut Scratch<f64>),
        sums: &Mirrored<Sums>,
        divisors: &Mirrored<Vec<Divisor>>,
        start: bool,
    ) -> Result<()> {
        let arguments = (balanced, cube, sums, divisors, u32::from(start));
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe {
            self.rebalance
                .launch(over_shell(sums, ROWS)?, stream, arguments)
        }
    }

    /// Multiplies a real cube with the grid's side by `window`.
    ///
    /// # Safety
    /// `cube` has two values for each point of the grid, and `window` reaches
    /// `3·(side / 2 + 1)²`.
    pub unsafe fn apply_window(
        &self,
        stream: &Stream,
        cube: &mut Scratch<f64>,
        window: &Mirrored<Vec<f64>>,
        grid: Grid,
    ) -> Result<()> {
        let shape = per_point([grid.side(); 3], ROWS);
        // SAFETY: the kernel's parameters, with the sizes that the caller vouches for.
        unsafe {
            self.apply_window
                .launch(shape, stream, (cube, window, grid.side() as i32))
        }
    }
}
