//! From the sums to the voxels, slab by slab, as the kernels' module `divide` describes.

use cumirror::Mirrored;
use cumirror_kernels::reconstruction::divide::{
    SLAB, crop_rows, divide, keep_band, turn_to_x, turn_to_z,
};
use cumirror_kernels::reconstruction::gridding::{apply_window, rebalance};
use cumirror_kernels::{Complex, Divisor, FftKind, Slab, Sums};
use rayon::prelude::*;

use super::buffers::extent;
use super::card::{Gpu, Scratch, scratch};
use super::fft::Fft;
use super::work_areas::is_awkward;
use crate::Result;
use crate::memory::{Needs, Room};
use crate::model::{Geometry, Inversion, Part, Pruning};

/// cuFFT's work area for a float64 cube was measured at up to this many times the data.
const FLOAT64_WORK_AREA: usize = 4;
/// The same for lines whose length has a large prime factor: two copies, padded up to four times.
const AWKWARD_WORK_AREA: usize = 8;

/// The plan that every axis goes through, and two slabs of voxels that take turns to come back.
pub struct Inverter {
    sides: (usize, usize),
    plan: Fft,
    voxels: [Mirrored<Vec<f32>>; 2],
}

/// What one transform takes.
fn lines(geometry: &Geometry) -> Room<Complex> {
    Room::new(SLAB * geometry.side * geometry.cube_side)
}

/// The lines along y, which are a whole number of transforms.
fn along_y(geometry: &Geometry) -> Room<Complex> {
    Room::new(lines(geometry).len * geometry.cube_side.div_ceil(geometry.side))
}

fn voxels(geometry: &Geometry) -> Room<f32> {
    Room::new(SLAB * geometry.side.pow(2))
}

/// The grid's half spectrum, in float64.
fn gridding_cube(part: &Part) -> Room<[f64; 2]> {
    Room::new(part.grid.points())
}

impl Inverter {
    pub fn needs(geometry: &Geometry) -> Needs {
        voxels(geometry).mirrored() * 2
    }

    /// What [`invert`](Self::invert) takes while it runs.
    pub fn working_needs(pruning: &Pruning, part: &Part, gridding: bool) -> Needs {
        let geometry = &pruning.geometry;
        let work_area = if is_awkward(geometry.cube_side) {
            AWKWARD_WORK_AREA
        } else {
            1
        };
        let transforming = pruning.band().on_device()
            + along_y(geometry).on_device()
            + lines(geometry).on_device() * (1 + work_area);
        let balancing = gridding_cube(part).on_device() * (1 + FLOAT64_WORK_AREA);
        let balanced = Room::<f32>::new(part.sums().len).on_device();
        match gridding {
            true => balanced + balancing.then(transforming),
            false => transforming,
        }
    }

    pub fn new(gpu: &Gpu, geometry: &Geometry) -> Result<Self> {
        let slab = || gpu.upload(&vec![0.0; voxels(geometry).len]);
        let batch = lines(geometry).len / geometry.cube_side;
        Ok(Self {
            sides: (geometry.side, geometry.cube_side),
            plan: gpu.fft(FftKind::InverseComplex, 1, geometry.cube_side, batch)?,
            voxels: [slab()?, slab()?],
        })
    }

    pub fn invert(
        &mut self,
        gpu: &Gpu,
        sums: &Mirrored<Sums>,
        inversion: &Inversion<'_>,
        map: &mut [f32],
    ) -> Result<()> {
        let Pruning {
            geometry, columns, ..
        } = inversion.pruning;
        let (side, part) = (geometry.side, inversion.part);
        assert!(self.sides == (side, geometry.cube_side) && side <= geometry.cube_side);
        assert_eq!(extent(sums)?, (part.grid, part.held));
        let (stream, context) = (&gpu.stream, gpu.stream.context());
        let divisors = gpu.upload(&inversion.divisors.to_vec())?;
        let balanced = match inversion.gridding {
            Some((window, rounds)) => balance(gpu, (sums, &part), &divisors, window, rounds)?,
            None => scratch(context, 0)?,
        };
        let mut along_y = scratch(context, along_y(&geometry).len)?;
        let mut band = scratch(context, inversion.pruning.band().len)?;
        let mut lines = scratch(context, lines(&geometry).len)?;
        let (mut along_y, mut band, mut lines) = (along_y.parts(), band.parts(), lines.parts());

        for sections in inversion.pruning.bands() {
            let slab = |first: usize| Slab {
                side,
                cube_side: geometry.cube_side,
                columns,
                first_section: sections.start,
                sections: sections.len(),
                first,
            };
            for slab in (0..columns).step_by(SLAB).map(slab) {
                let divided = &mut along_y.range_mut(..SLAB * geometry.cube_side.pow(2));
                divide(stream, divided, sums, &divisors, &balanced, part.core, slab)?;
                self.plan.in_place(&mut along_y)?;
                turn_to_z(stream, &mut lines, &along_y, slab)?;
                self.plan.in_place(&mut lines)?;
                let [start, end] = [slab.first, columns.min(slab.first + SLAB)]
                    .map(|column| column * side * sections.len());
                keep_band(stream, &mut band.range_mut(start..end), &lines, slab)?;
            }

            // The host takes one slab while the device makes the next.
            let map = &mut map[sections.start * side * side..sections.end * side * side];
            let mut arriving = None;
            for (at, target) in map
                .chunks_mut(voxels(&geometry).len)
                .map(Some)
                .chain([None])
                .enumerate()
            {
                if target.is_some() {
                    let slab = slab(at * SLAB);
                    turn_to_x(stream, &mut lines, &band, slab)?;
                    self.plan.in_place(&mut lines)?;
                    crop_rows(stream, &mut self.voxels[0], &lines, slab)?;
                    self.voxels[0].copy_to_host(stream)?;
                }
                self.voxels.swap(0, 1);
                if let Some(target) = std::mem::replace(&mut arriving, target) {
                    const RUN: usize = 1 << 15;
                    (target
                        .par_chunks_mut(RUN)
                        .zip(self.voxels[0].host()?.par_chunks(RUN)))
                    .for_each(|(voxels, values)| {
                        inversion.deposit(voxels, &values[..voxels.len()])
                    });
                }
            }
        }
        self.plan.release_work_area();
        Ok(())
    }
}

/// The factor that iterative gridding gives each cell of the sums, which are those of `part`.
fn balance(
    gpu: &Gpu,
    (sums, part): (&Mirrored<Sums>, &Part),
    divisors: &Mirrored<Vec<Divisor>>,
    window: &[f64],
    rounds: u32,
) -> Result<Scratch<f32>> {
    let (grid, stream) = (part.grid, &gpu.stream);
    assert!(*part == Part::whole(grid));
    let window = gpu.upload(&window.to_vec())?;
    let mut balanced = scratch(stream.context(), part.sums().len)?;
    let mut cube = scratch::<[f64; 2]>(stream.context(), gridding_cube(part).len)?;
    let plan = |kind| gpu.fft(kind, 3, grid.side(), 1);
    let (mut inverse, mut forward) = (plan(FftKind::InverseDouble)?, plan(FftKind::ForwardDouble)?);
    rebalance(stream, &mut cube, &mut balanced, sums, divisors, true)?;
    for _ in 0..rounds {
        inverse.in_place(&mut cube.parts())?;
        inverse.release_work_area();
        apply_window(stream, &mut cube, &window, grid)?;
        forward.in_place(&mut cube.parts())?;
        forward.release_work_area();
        rebalance(stream, &mut cube, &mut balanced, sums, divisors, false)?;
    }
    Ok(balanced)
}
