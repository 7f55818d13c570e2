//! From the sums to the voxels. Each axis is cropped as soon as it has been
//! transformed, so the padded cube is never held.

use cumirror_kernels::frequency_at;
use cumirror_kernels::maths::weights::quotient;
use rayon::prelude::*;
use rustfft::FftDirection;
use rustfft::num_complex::Complex32;

use super::fft::{Columns, Rows, rows_by_y};
use super::gridding;
use super::pages::Pages;
use super::simd::{prefetch_all, unaligned};
use super::sums::{Sums, in_sphere};
use crate::Result;
use crate::memory::{Needs, Room};
use crate::model::{Geometry, Inversion, Pruning};

/// The columns that go through y and z together.
const SLAB: usize = 16;
/// A slab takes a short piece of each row, a stride that the processor does not foresee.
const ROWS_AHEAD: i32 = 8;

/// A slab once y has been transformed and cropped.
fn slab(geometry: &Geometry) -> Room<Complex32> {
    Room::new(geometry.cube_side * geometry.side * SLAB)
}

pub fn needs(pruning: &Pruning) -> Needs {
    let slab = slab(&pruning.geometry);
    pruning.band().on_host() + slab.on_host() + Room::<&[Complex32]>::new(slab.len / SLAB).on_host()
}

pub fn invert(sums: &Sums, inversion: &Inversion<'_>, voxels: &mut [f32]) -> Result<()> {
    let Pruning {
        geometry, columns, ..
    } = inversion.pruning;
    let Geometry {
        side,
        cube_side,
        grid,
        ..
    } = geometry;
    let balance = |(window, rounds)| gridding::balance(sums, inversion.divisors, window, rounds);
    let balanced = inversion.gridding.map(balance).transpose()?;
    // Where one of the map's coordinates lies in the cube.
    let in_cube = |at: usize| (at + cube_side - side / 2) % cube_side;
    let divide = |first: usize, y: i32, z: i32, values: &mut [Complex32]| {
        let (core, first) = (inversion.part.core.row(y, z), first as i32);
        let (_, ahead) = sums.row(y + ROWS_AHEAD, z, first..first + SLAB as i32);
        prefetch_all(ahead);
        let end = in_sphere(grid.radius, y, z)
            .end
            .min(core.end)
            .min(first + SLAB as i32);
        let (columns, places) = sums.layout.row(y, z).clip(core.start.max(first)..end);
        let cells = &sums.cells[places.clone()];
        for ((x, place), &sum) in columns.zip(places).zip(cells) {
            let divisor = inversion.divisors[(x * x + y * y + z * z) as usize];
            let scale = balanced.as_ref().map_or(1.0, |balanced| balanced[place]);
            values[(x - first) as usize] = unaligned(quotient(sum, divisor) * scale);
        }
    };

    let mut slab = Pages::<Complex32>::zeroed(slab(&geometry).len)?;
    let mut band = Pages::<Complex32>::zeroed(inversion.pruning.band().len)?;
    let (fft, rows_fft) = (
        Columns::new(cube_side, FftDirection::Inverse),
        Rows::new(cube_side),
    );
    for sections in inversion.pruning.bands() {
        // By y, section and column.
        let band = &mut band[..side * sections.len() * columns];
        for first in (0..columns).step_by(SLAB) {
            let width = SLAB.min(columns - first);
            let scratch = (fft.clone(), vec![Complex32::ZERO; cube_side * SLAB]);
            let planes = slab.par_chunks_mut(side * SLAB).enumerate();
            planes.for_each_with(scratch, |(fft, plane), (z, cropped)| {
                let z = frequency_at(z, cube_side);
                let reach = in_sphere(inversion.part.core.outer, first as i32, z).end;
                if reach == 0 {
                    return cropped.fill(Complex32::ZERO);
                }
                plane.fill(Complex32::ZERO);
                let mut rows = Vec::from_iter(plane.chunks_exact_mut(SLAB));
                for (y, row) in rows.iter_mut().enumerate() {
                    let y = frequency_at(y, cube_side);
                    if y.abs() < reach {
                        divide(first, y, z, row);
                    }
                }
                fft.transform(&mut rows, width);
                for (y, cropped) in cropped.chunks_exact_mut(SLAB).enumerate() {
                    cropped.copy_from_slice(rows[in_cube(y)]);
                }
            });
            (rows_by_y(&mut slab, SLAB, side).into_par_iter())
                .zip(band.par_chunks_mut(sections.len() * columns))
                .for_each_with(fft.clone(), |fft, (mut rows, kept)| {
                    fft.transform(&mut rows, width);
                    for (z, kept) in sections.clone().zip(kept.chunks_exact_mut(columns)) {
                        kept[first..][..width].copy_from_slice(&rows[in_cube(z)][..width]);
                    }
                });
        }

        let spectrum = vec![Complex32::ZERO; cube_side / 2 + 1];
        let scratch = (rows_fft.clone(), spectrum, vec![0.0; cube_side]);
        let voxels = &mut voxels[sections.start * side * side..sections.end * side * side];
        let planes = voxels.par_chunks_mut(side * side).enumerate();
        planes.for_each_with(scratch, |(fft, spectrum, padded), (z, plane)| {
            for (y, row) in plane.chunks_exact_mut(side).enumerate() {
                let kept = &band[(y * sections.len() + z) * columns..][..columns];
                spectrum[..columns].copy_from_slice(kept);
                spectrum[columns..].fill(Complex32::ZERO);
                fft.inverse(spectrum, padded);
                let (negative, rest) = row.split_at_mut(side / 2);
                inversion.deposit(negative, &padded[cube_side - side / 2..]);
                inversion.deposit(rest, &padded[..side - side / 2]);
            }
        });
    }
    Ok(())
}
