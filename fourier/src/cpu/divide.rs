//! From the sums to the map, as in `divide.cuh`. Each axis is cropped as soon as it has been
//! transformed, so the padded cube is never held whole.

use crate::Result;
use crate::memory::Room;
use crate::model::Geometry;
use cumirror_kernels::{Cell, Divisor, Finish};
use rayon::prelude::*;
use rustfft::FftDirection;
use rustfft::num_complex::Complex32;

use super::fft::{Columns, Rows, frequency_at, rows_by_y};
use super::pages::Pages;
use super::sums::{Sums, in_sphere};
use crate::backend::Inversion;

#[inline(always)]
fn quotient(cell: Cell, divisor: Divisor, balanced: bool) -> Complex32 {
    let weight = (cell.weight + divisor.damping).max(divisor.floor);
    let scale = if balanced { cell.balanced } else { 1.0 };
    if weight > 0.0 {
        Complex32::new(cell.re, cell.im) / weight * scale
    } else {
        Complex32::ZERO
    }
}

/// The half spectrum once y has been transformed and cropped.
pub fn cropped_cube(geometry: &Geometry) -> Room<Complex32> {
    Room::new(geometry.cube_side * geometry.side * (geometry.cube_side / 2 + 1))
}

pub fn invert(sums: &Sums, inversion: &Inversion<'_>) -> Result<Vec<f32>> {
    let (side, cube_side) = (inversion.geometry.side, inversion.geometry.cube_side);
    let width = cube_side / 2 + 1;
    let columns = Columns::new(cube_side, FftDirection::Inverse);
    // Where each of the map's coordinates lies in the cube.
    let kept = || (0..side).map(|at| (at + cube_side - side / 2) % cube_side);

    let mut partial = Pages::<Complex32>::zeroed(cropped_cube(&inversion.geometry).len)?;
    let scratch = (columns.clone(), vec![Complex32::ZERO; cube_side * width]);
    (partial.par_chunks_mut(side * width).enumerate()).for_each_with(
        scratch,
        |(columns, plane), (z, cropped)| {
            let z = frequency_at(z, cube_side);
            let used = in_sphere(sums.grid, 0, z).min(width);
            let mut rows: Vec<_> = plane
                .chunks_exact_mut(width)
                .map(|row| &mut row[..used])
                .collect();
            for (y, row) in rows.iter_mut().enumerate() {
                let y = frequency_at(y, cube_side);
                let (inside, beyond) = row.split_at_mut(in_sphere(sums.grid, y, z).min(used));
                beyond.fill(Complex32::ZERO);
                if inside.is_empty() {
                    continue;
                }
                let divisors = &inversion.divisors[(y * y + z * z) as usize..];
                for (x, (value, &cell)) in inside.iter_mut().zip(sums.row(y, z)).enumerate() {
                    *value = quotient(cell, divisors[x * x], inversion.balanced);
                }
            }
            columns.transform(&mut rows, used);
            for (cropped, y) in cropped.chunks_exact_mut(width).zip(kept()) {
                cropped[..used].copy_from_slice(rows[y]);
            }
        },
    );

    let mut voxels = vec![0.0; inversion.geometry.voxels().len];
    let used = in_sphere(sums.grid, 0, 0).min(width);
    let scratch = (columns, Rows::new(cube_side), vec![0.0; cube_side]);
    (rows_by_y(&mut partial, width, side).into_par_iter())
        .zip(rows_by_y(&mut voxels, side, side))
        .for_each_with(scratch, |(columns, fft, padded), (mut spectra, rows)| {
            columns.transform(&mut spectra, used);
            for (row, z) in rows.into_iter().zip(kept()) {
                fft.inverse(spectra[z], padded);
                let (negative, rest) = row.split_at_mut(side / 2);
                negative.copy_from_slice(&padded[cube_side - side / 2..]);
                rest.copy_from_slice(&padded[..rest.len()]);
            }
        });
    finish_map(&mut voxels, side, inversion.finishes);
    Ok(voxels)
}

fn finish_map(voxels: &mut [f32], side: usize, finishes: &[Finish]) {
    let squares: Vec<_> = (0..side).map(|at| at.abs_diff(side / 2).pow(2)).collect();
    let finishes_of = |row: usize| {
        let finishes = &finishes[squares[row / side] + squares[row % side]..];
        squares.iter().map(move |&x| finishes[x])
    };
    let (outside, amount) = (voxels.par_chunks(side).enumerate())
        .map(|(index, row)| {
            row.iter().zip(finishes_of(index)).fold(
                (0.0, 0.0),
                |(sum, amount), (&voxel, finish)| {
                    (
                        sum + f64::from(finish.outside * voxel),
                        amount + f64::from(finish.outside),
                    )
                },
            )
        })
        .reduce(|| (0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
    let mean = if amount > 0.0 {
        (outside / amount) as f32
    } else {
        0.0
    };
    voxels
        .par_chunks_mut(side)
        .enumerate()
        .for_each(|(index, row)| {
            for (voxel, finish) in row.iter_mut().zip(finishes_of(index)) {
                *voxel = finish.gain * (*voxel + finish.outside * (mean - *voxel));
            }
        });
}
