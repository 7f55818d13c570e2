//! The engine that runs on a CUDA device.

mod inserter;
mod stages;

use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result};
use bytemuck::Pod;
use cumirror::{Context, DeviceOnly, Mirror, Mirrored, Stream};
use cumirror_kernels::{
    Cell, Complex, Divisor, FftKind, FftPlan, Grid, Kernels, Operator, Scratch, Sums, Tap, Variant,
};
use rayon::prelude::*;

use crate::engine::backend::{Batching, EDIT_CELLS, Engine, Inserter, Inversion, OnBad};
use crate::model::{Geometry, Imaging};

/// Set to 1, this variable picks the kernels for older cards on any card.
const PORTABLE_VARIABLE: &str = "CUMIRROR_PORTABLE_PTX";

/// One context, with the kernels loaded.
pub struct Gpu {
    kernels: Kernels,
    /// Everything but uploads and unpacking runs here.
    stream: Stream,
    /// What the last map's inversion left for the next.
    inverse: Mutex<Option<Inverse>>,
}

/// The plan of the final transform, and the pinned map that it ends in.
struct Inverse {
    sides: (usize, usize),
    plan: FftPlan,
    map: Mirrored<Vec<f32>>,
}

/// `len` zeros on the device.
fn scratch<T: Pod + Mirror>(context: &Context, len: usize) -> cumirror::Result<Scratch<T>> {
    Mirrored::new(context, &DeviceOnly::new(len))
}

impl Gpu {
    pub fn open(index: usize) -> Result<Self> {
        let context = Context::cuda(index)?;
        let device = context.device();
        let (major, minor) = device.compute_capability;
        let mut variant = Variant::best_for((major, minor)).with_context(|| {
            format!(
                "{} has compute capability {major}.{minor}, and 7.0 is needed",
                device.name
            )
        })?;
        if std::env::var_os(PORTABLE_VARIABLE).is_some_and(|value| value == "1") {
            variant = Variant::Portable;
        }
        Ok(Self {
            kernels: Kernels::load(&context, variant)?,
            stream: context.stream()?,
            inverse: Mutex::new(None),
        })
    }

    fn upload<T: Mirror>(&self, value: &T) -> cumirror::Result<Mirrored<T>> {
        Mirrored::new(self.context(), value)
    }

    fn with_inverse<R>(
        &self,
        geometry: &Geometry,
        run: impl FnOnce(&mut Inverse) -> Result<R>,
    ) -> Result<R> {
        let sides = (geometry.side, geometry.cube_side);
        let mut kept = self.inverse.lock().unwrap_or_else(PoisonError::into_inner);
        let inverse = match kept.take().filter(|inverse| inverse.sides == sides) {
            Some(inverse) => inverse,
            None => {
                let mut map = self.upload(&Vec::new())?;
                map.host_mut()?.set_len(geometry.side.pow(3))?;
                let plan = FftPlan::new(&self.stream, FftKind::Inverse, 3, geometry.cube_side, 1)?;
                Inverse { sides, plan, map }
            }
        };
        run(kept.insert(inverse))
    }

    /// Transforms `buffer` in place.
    ///
    /// # Safety
    /// It has the size that `plan`, which is on this engine's stream, was made for.
    unsafe fn transform<T: Pod + Mirror>(
        &self,
        plan: &mut FftPlan,
        buffer: &mut Scratch<T>,
    ) -> Result<()> {
        // SAFETY: the address is valid in the stream's order, and the caller vouches for the size.
        let run = |(buffer,): (cumirror::DeviceSlice<T>,)| unsafe {
            plan.execute(buffer.address(), buffer.address())
        };
        Ok(self.stream.with_device((buffer,), run)??)
    }
}

// All sums are made by `zeros`, so each holds a cell for every point of its grid, and all those
// of one run have the same grid. The tables come from `Finishing`, which sizes them by that grid.
impl Engine for Gpu {
    type Sums = Mirrored<Sums>;

    fn context(&self) -> &Context {
        self.stream.context()
    }

    fn prepare_inverse(&self, geometry: &Geometry) -> Result<()> {
        self.with_inverse(geometry, |_| Ok(()))
    }

    fn zeros(&self, grid: Grid) -> Result<Self::Sums> {
        let cells = DeviceOnly::new(grid.points());
        Ok(self.upload(&Sums { grid, cells })?)
    }

    fn inserter<'a>(
        &'a self,
        imaging: &'a Imaging<'a>,
        batching: Batching,
        on_bad: OnBad<'a>,
    ) -> Result<impl Inserter<Self::Sums> + 'a> {
        inserter::GpuInserter::new(self, imaging, batching, on_bad)
    }

    fn add(&self, sums: &mut Self::Sums, more: &Self::Sums) -> Result<()> {
        let grid = sums.host()?.grid;
        assert_eq!(grid, more.host()?.grid);
        let mut nearby = None;
        if more.context() != self.context() {
            nearby
                .insert(self.zeros(grid)?)
                .copy_from_mirror(more, &self.stream)?;
        }
        // SAFETY: the grids are the same.
        Ok(unsafe {
            self.kernels
                .add_sums(&self.stream, sums, nearby.as_ref().unwrap_or(more))
        }?)
    }

    fn edit(&self, sums: &mut Self::Sums, edit: &mut dyn FnMut(&mut [Cell])) -> Result<()> {
        let points = sums.host()?.grid.points();
        let mut window = self.upload(&vec![Cell::default(); EDIT_CELLS.min(points)])?;
        for first in (0..points).step_by(EDIT_CELLS) {
            let range = first..points.min(first + EDIT_CELLS);
            // SAFETY: the sums are whole.
            unsafe {
                self.kernels
                    .swap_cells(&self.stream, sums, &mut window, range.clone())
            }?;
            window.copy_to_host(&self.stream)?;
            edit(&mut window.host_mut()?[..range.len()]);
            window.copy_to_device(&self.stream)?;
            // SAFETY: the sums are whole.
            unsafe {
                self.kernels
                    .swap_cells(&self.stream, sums, &mut window, range)
            }?;
        }
        Ok(())
    }

    fn fold_plane(&self, sums: &mut Self::Sums) -> Result<()> {
        // SAFETY: the sums are whole.
        Ok(unsafe { self.kernels.fold_plane(&self.stream, sums) }?)
    }

    fn convolve(&self, sums: &Self::Sums, taps: Vec<Tap>) -> Result<Self::Sums> {
        let mut target = self.zeros(sums.host()?.grid)?;
        // SAFETY: the grids are the same.
        unsafe {
            self.kernels
                .convolve(&self.stream, &mut target, sums, &self.upload(&taps)?)
        }?;
        Ok(target)
    }

    fn symmetrise(&self, sums: &Self::Sums, terms: Vec<Operator>) -> Result<Self::Sums> {
        let mut target = self.zeros(sums.host()?.grid)?;
        // SAFETY: the grids are the same, and symmetry operators are orthogonal.
        unsafe {
            self.kernels
                .symmetrise(&self.stream, &mut target, sums, &self.upload(&terms)?)
        }?;
        Ok(target)
    }

    fn total_weights(&self, sums: &Self::Sums) -> Result<Vec<f64>> {
        let mut totals = self.upload(&vec![0.0; sums.host()?.grid.radius_squared() + 1])?;
        // SAFETY: there is a total for each squared radius.
        unsafe { self.kernels.total_weights(&self.stream, &mut totals, sums) }?;
        totals.copy_to_host(&self.stream)?;
        Ok(totals.host()?.to_vec())
    }

    fn balance(
        &self,
        sums: &mut Self::Sums,
        divisors: &[Divisor],
        window: &[f64],
        rounds: u32,
    ) -> Result<()> {
        let (grid, stream) = (sums.host()?.grid, &self.stream);
        assert!(divisors.len() > grid.radius_squared() && window.len() > 3 * grid.width().pow(2));
        let (divisors, window) = (
            self.upload(&divisors.to_vec())?,
            self.upload(&window.to_vec())?,
        );
        let mut cube = scratch(self.context(), 2 * grid.points())?;
        let plan = |kind| FftPlan::new(stream, kind, 3, grid.side(), 1);
        let (mut inverse, mut forward) =
            (plan(FftKind::InverseDouble)?, plan(FftKind::ForwardDouble)?);
        // SAFETY: the tables' lengths are asserted, and the cube is the grid's half spectrum.
        unsafe {
            self.kernels
                .rebalance(stream, sums, &mut cube, &divisors, true)?;
            for _ in 0..rounds {
                self.transform(&mut inverse, &mut cube)?;
                inverse.release_work_area();
                self.kernels
                    .apply_window(stream, &mut cube, &window, grid)?;
                self.transform(&mut forward, &mut cube)?;
                forward.release_work_area();
                self.kernels
                    .rebalance(stream, sums, &mut cube, &divisors, false)?;
            }
        }
        Ok(())
    }

    fn invert(&self, sums: &Self::Sums, inversion: &Inversion<'_>) -> Result<Vec<f32>> {
        let Inversion {
            geometry,
            divisors,
            balanced,
            finishes,
        } = *inversion;
        let Geometry {
            side, cube_side, ..
        } = geometry;
        assert!(
            divisors.len() > sums.host()?.grid.radius_squared()
                && finishes.len() > 3 * (side / 2).pow(2)
        );
        assert!(side <= cube_side && cube_side.is_multiple_of(2));
        let (divisors, finishes) = (
            self.upload(&divisors.to_vec())?,
            self.upload(&finishes.to_vec())?,
        );
        let mut cube = scratch::<Complex>(self.context(), geometry.spectrum_len())?;
        self.with_inverse(&geometry, |Inverse { plan, map, .. }| {
            let stream = &self.stream;
            // SAFETY: the sizes are asserted, and the cube, the plan and the map were made for them.
            unsafe {
                self.kernels
                    .divide(stream, (&mut cube, cube_side), sums, &divisors, balanced)?;
                self.transform(plan, &mut cube)?;
                plan.release_work_area();
                map.copy_to_device(stream)?;
                self.kernels
                    .finish_map(stream, (map, side), (&cube, cube_side), &finishes)?;
            }
            map.copy_to_host(stream)?;
            Ok(map.host()?.par_iter().copied().collect())
        })
    }
}
