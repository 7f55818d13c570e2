//! The back end that runs on a CUDA device.

mod buffers;
mod inserter;
pub mod project;
mod stages;
mod staging;

use std::path::PathBuf;
use std::thread;

use bytemuck::Pod;
use cumirror::{Context, DeviceOnly, Mirror, Mirrored, Stream};
use cumirror_kernels::{
    Cell, Complex, Cufft, Divisor, FftKind, FftPlan, Grid, Kernels, Operator, Scratch, Sums, Tap,
    Variant,
};
use rayon::prelude::*;

use self::buffers::{LANES, LaneBuffers, StageBuffers};
use self::project::Subtrahend;
use crate::backend::{Backend, Batching, EDIT_CELLS, Feeding, Inserter, Inversion, OnBad};
use crate::memory::{MIB, Needs, Room};
use crate::model::{Finishing, Geometry, Imaging, Shape};
use crate::threads::{join, spawn};
use crate::{Error, Result};

/// More readers than this add nothing to one bus.
const MOST_READERS: usize = 32;
/// The images of one batch take about this much.
const BATCH_IMAGE_BYTES: u64 = 1024 * MIB;
/// cuFFT's work area for a float64 cube was measured at up to this many times the data.
const FLOAT64_WORK_AREA: usize = 4;

/// One context, with the kernels loaded.
pub struct Gpu {
    pub kernels: Kernels,
    /// Everything but uploads and unpacking runs here.
    pub stream: Stream,
    cufft: Cufft,
}

/// The plan of the final transform, and the pinned map that it ends in.
pub struct Inverter {
    sides: (usize, usize),
    plan: FftPlan,
    map: Mirrored<Vec<f32>>,
}

/// `len` zeros on the device.
pub fn scratch<T: Pod + Mirror>(context: &Context, len: usize) -> cumirror::Result<Scratch<T>> {
    Mirrored::new(context, &DeviceOnly::new(len))
}

fn cells(grid: Grid) -> Room<Cell> {
    Room::new(grid.points())
}

/// The grid's half spectrum, in float64.
fn gridding_cube(grid: Grid) -> Room<f64> {
    Room::new(2 * grid.points())
}

impl Gpu {
    /// With `portable`, the kernels for older cards are taken on any card.
    pub fn open(index: usize, portable: bool, cufft_folders: &[PathBuf]) -> Result<Self> {
        thread::scope(|scope| {
            // Loading cuFFT takes a good part of the time that making a context does.
            let loading = spawn(scope, || -> Result<_> {
                let devices = cumirror::devices()?;
                let device = devices.iter().find(|device| device.index == index);
                Ok(device.map(|device| Cufft::load(device, cufft_folders)))
            })?;
            let context = Context::cuda(index)?;
            let device = context.device();
            let best =
                Variant::best_for(device.compute_capability).ok_or_else(|| Error::OldGpu {
                    name: device.name.clone(),
                    capability: device.compute_capability,
                })?;
            Ok(Self {
                kernels: Kernels::load(&context, if portable { Variant::Portable } else { best })?,
                stream: context.stream()?,
                cufft: join(loading)?.expect("a device that has a context is listed")?,
            })
        })
    }

    pub fn upload<T: Mirror>(&self, value: &T) -> cumirror::Result<Mirrored<T>> {
        Mirrored::new(self.context(), value)
    }

    /// Plans `batch` transforms of `rank` dimensions on this back end's stream.
    pub fn fft(&self, kind: FftKind, rank: usize, side: usize, batch: usize) -> Result<FftPlan> {
        Ok(FftPlan::new(
            self.cufft,
            &self.stream,
            kind,
            rank,
            side,
            batch,
        )?)
    }

    /// Transforms `buffer` in place.
    ///
    /// # Safety
    /// It has the size that `plan`, which is on this back end's stream, was made for.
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
impl Backend for Gpu {
    type Sums = Mirrored<Sums>;
    type Inverter = Inverter;

    fn context(&self) -> &Context {
        self.stream.context()
    }

    fn feeding(&self, threads: usize) -> Feeding {
        let readers = threads.min(MOST_READERS);
        Feeding {
            readers,
            slots: 2 * readers,
        }
    }

    fn batching(&self, shape: &Shape) -> Batching {
        Batching::new(
            shape,
            1,
            BATCH_IMAGE_BYTES / LaneBuffers::new(shape, 1).pixels.bytes(),
        )
    }

    fn sums_needs(&self, grid: Grid) -> Needs {
        cells(grid).on_device()
    }

    fn inserter_needs(&self, shape: &Shape, batching: Batching) -> Needs {
        let subtrahend =
            |map| Subtrahend::needs(map, batching.batch) + shape.aberration_tables().mirrored();
        shape
            .subtracted
            .as_ref()
            .map(subtrahend)
            .unwrap_or_default()
            + LaneBuffers::new(shape, batching.batch).needs() * LANES
            + StageBuffers::new(shape, batching.batch).needs()
            + shape.aberration_tables().mirrored()
    }

    fn inverter_needs(&self, geometry: &Geometry) -> Needs {
        geometry.voxels().mirrored()
    }

    /// The float32 transform's work area is at most the size of its data.
    fn inversion_needs(&self, finishing: &Finishing<'_>) -> Needs {
        let balancing =
            gridding_cube(finishing.geometry.grid).on_device() * (1 + FLOAT64_WORK_AREA);
        let balancing = balancing * finishing.gridding_rounds().is_some().into();
        balancing.then(finishing.geometry.cube().on_device() * 2)
    }

    fn drive<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        work()
    }

    fn zeros(&self, grid: Grid) -> Result<Self::Sums> {
        let cells = DeviceOnly::new(cells(grid).len);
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
        let mut cube = scratch(self.context(), gridding_cube(grid).len)?;
        let plan = |kind| self.fft(kind, 3, grid.side(), 1);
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

    fn inverter(&self, geometry: &Geometry) -> Result<Inverter> {
        let mut map = self.upload(&Vec::new())?;
        map.host_mut()?.set_len(geometry.voxels().len)?;
        Ok(Inverter {
            sides: (geometry.side, geometry.cube_side),
            plan: self.fft(FftKind::Inverse, 3, geometry.cube_side, 1)?,
            map,
        })
    }

    fn invert(
        &self,
        Inverter { sides, plan, map }: &mut Inverter,
        sums: &Self::Sums,
        inversion: &Inversion<'_>,
    ) -> Result<Vec<f32>> {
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
        assert!(side <= cube_side && cube_side.is_multiple_of(2) && *sides == (side, cube_side));
        let (divisors, finishes) = (
            self.upload(&divisors.to_vec())?,
            self.upload(&finishes.to_vec())?,
        );
        let mut cube = scratch::<Complex>(self.context(), geometry.cube().len)?;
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
    }
}
