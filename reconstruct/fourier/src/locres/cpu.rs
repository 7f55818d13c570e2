//! Local resolution on the host's cores.

use std::ops::Range;

use cumirror_kernels::frequency_at;
use num_complex::Complex32;
use rayon::prelude::*;
use rustfft::FftDirection;

use super::curve::Sums;
use super::windows::Windows;
use super::worker::{Band, Progress, Worker};
use crate::cpu::fft::{Columns, Rows, Square, rows_by_y};
use crate::memory::{Needs, Room};
use crate::transform::{Transform, shell_of};
use crate::{Map, Result};

pub struct CpuWorker<'a> {
    windows: &'a Windows,
    /// A window's weights along x, for each distance from its centre in z and then in y.
    rows: Vec<f32>,
}

impl<'a> CpuWorker<'a> {
    pub fn new(windows: &'a Windows) -> Self {
        let reach = windows.reach;
        let offsets = (0..=reach).flat_map(|z| (0..=reach).map(move |y| z * z + y * y));
        let squares = offsets
            .flat_map(|squared| (0..=2 * reach).map(move |x| squared + x.abs_diff(reach).pow(2)));
        let weight = |squared: usize| windows.profile.get(squared).copied().unwrap_or(0.0);
        Self {
            windows,
            rows: squares.map(weight).collect(),
        }
    }

    /// What it takes besides what is as large as the box.
    pub fn needs(windows: &Windows, threads: usize) -> Needs {
        let rows = Room::<f32>::new((windows.reach + 1).pow(2) * (2 * windows.reach + 1));
        let cubes = Needs::host(2 * Transform::bytes(windows.cube)) * threads;
        rows.on_host() + cubes
    }

    /// The x that a window covers in one row of the box, and its weights there.
    fn row(&self, centre: [usize; 3], y: usize, z: usize) -> (Range<usize>, &[f32]) {
        let (reach, covered) = (self.windows.reach, self.windows.span(centre[0]));
        let row = z.abs_diff(centre[2]) * (reach + 1) + y.abs_diff(centre[1]);
        let first = row * (2 * reach + 1) + covered.start + reach - centre[0];
        (covered.clone(), &self.rows[first..][..covered.len()])
    }

    /// Adds one section of the blend of `values`. Says whether any window had a part in it.
    fn blend_section(&self, z: usize, values: &[f32], section: &mut [f32]) -> bool {
        let Windows {
            side,
            reach,
            centres,
            ..
        } = self.windows;
        let near = centres.partition_point(|centre| centre[2] + reach < z)
            ..centres.partition_point(|centre| centre[2] <= z + reach);
        let mut is_touched = false;
        for window in near.filter(|&window| values[window] != 0.0) {
            let (centre, value) = (centres[window], values[window]);
            for y in self.windows.span(centre[1]) {
                let (covered, weights) = self.row(centre, y, z);
                for (sum, weight) in section[y * side..][covered].iter_mut().zip(weights) {
                    *sum += value * weight;
                }
            }
            is_touched = true;
        }
        is_touched
    }

    /// Fills `spectrum` with the sections' transforms of the cube of `map` under a window.
    fn cut(
        &self,
        map: &Map,
        centre: [usize; 3],
        plans: &mut CubePlans,
        spectrum: &mut [Complex32],
    ) {
        let Windows { side, cube, .. } = *self.windows;
        let corner = self.windows.corner(centre);
        let sections = spectrum.chunks_mut(cube * (cube / 2 + 1));
        for (z, section) in (corner[2]..).zip(sections) {
            if !self.windows.span(centre[2]).contains(&z) {
                section.fill(Complex32::ZERO);
                continue;
            }
            plans.pixels.fill(0.0);
            for y in self.windows.span(centre[1]) {
                let (covered, weights) = self.row(centre, y, z);
                let first = (y - corner[1]) * cube + covered.start - corner[0];
                let voxels = map.voxels[(z * side + y) * side..][covered].iter();
                for (pixel, (voxel, weight)) in
                    plans.pixels[first..].iter_mut().zip(voxels.zip(weights))
                {
                    *pixel = voxel * weight;
                }
            }
            plans.square.forward(&mut plans.pixels, section);
        }
    }

    /// Finishes the transforms of two cubes along z, and adds them to the sums of their shells.
    fn correlate(
        &self,
        spectra: &mut [Vec<Complex32>; 2],
        along_z: &mut Columns<f32>,
        shells: &[u16],
        sums: &mut [Sums],
    ) {
        let cube = self.windows.cube;
        let square = |index| frequency_at(index, cube).pow(2) as usize;
        let [first, second] =
            (spectra.each_mut()).map(|cells| rows_by_y(cells, cube / 2 + 1, cube));
        for (y, (mut first, mut second)) in first.into_iter().zip(second).enumerate() {
            let width = (shells.len() - 1 - square(y)).isqrt() + 1;
            along_z.transform(&mut first, width);
            along_z.transform(&mut second, width);
            for (z, (first, second)) in first.iter().zip(&second).enumerate() {
                let row_squared = square(y) + square(z);
                for (kx, (a, b)) in first.iter().zip(&**second).enumerate() {
                    let Some(&shell) = shells.get(row_squared + kx * kx) else {
                        break;
                    };
                    let sum = &mut sums[usize::from(shell)];
                    let [ar, ai, br, bi] = [a.re, a.im, b.re, b.im].map(f64::from);
                    sum[0] += ar * br + ai * bi;
                    sum[1] += ar * ar + ai * ai;
                    sum[2] += br * br + bi * bi;
                }
            }
        }
    }

    /// Adds a band's part to `voxels`. The columns that its filter leaves empty are not transformed.
    fn add_band(
        &self,
        transform: &Transform,
        band: &Band,
        cells: &mut [Complex32],
        voxels: &mut [f32],
    ) {
        let side = self.windows.side;
        let radius = (band.gains.len() - 1).isqrt().min(side / 2);
        let width = radius + 1;
        let is_kept = |y: usize| frequency_at(y, side).unsigned_abs() as usize <= radius;
        let kept = Vec::from_iter((0..side).filter(|&y| is_kept(y)));
        let area = kept.len() * width;
        let cells = &mut cells[..side * area];

        (cells.par_chunks_mut(area).enumerate()).for_each(|(z, section)| {
            let rows = transform.rows(z).enumerate().filter(|&(y, _)| is_kept(y));
            for (cells, (_, (row, squared))) in section.chunks_mut(width).zip(rows) {
                for (kx, (cell, value)) in cells.iter_mut().zip(row).enumerate() {
                    let gain = band.gains.get(squared + kx * kx);
                    *cell = gain.map_or(Complex32::ZERO, |gain| value * gain);
                }
            }
        });
        let columns = Columns::new(side, FftDirection::Inverse);
        (rows_by_y(cells, width, kept.len()).into_par_iter())
            .for_each_with(columns.clone(), |columns, mut rows| {
                columns.transform(&mut rows, width)
            });

        let scratch = (
            (columns, Rows::new(side)),
            [side * width, side / 2 + 1].map(|len| vec![Complex32::ZERO; len]),
            [side * side, side].map(|len| vec![0.0; len]),
        );
        let sections = cells
            .par_chunks(area)
            .zip(voxels.par_chunks_mut(side * side));
        sections
            .enumerate()
            .for_each_with(scratch, |scratch, (z, (cells, section))| {
                let ((columns, rows), [matrix, spectrum], [shares, line]) = scratch;
                shares.fill(0.0);
                if !self.blend_section(z, &band.shares, shares) {
                    return;
                }
                matrix.fill(Complex32::ZERO);
                for (y, cells) in kept.iter().zip(cells.chunks(width)) {
                    matrix[y * width..][..width].copy_from_slice(cells);
                }
                columns.transform_matrix(matrix);
                let lines = section.chunks_mut(side).zip(shares.chunks(side));
                for ((voxels, shares), cells) in lines.zip(matrix.chunks(width)) {
                    if shares.iter().all(|&share| share == 0.0) {
                        continue;
                    }
                    spectrum[..width].copy_from_slice(cells);
                    spectrum[width..].fill(Complex32::ZERO);
                    rows.inverse(spectrum, line);
                    for (voxel, (share, value)) in voxels.iter_mut().zip(shares.iter().zip(&*line))
                    {
                        *voxel += share * value;
                    }
                }
            });
    }
}

/// What one thread needs to transform the sections of a cube.
struct CubePlans {
    square: Square<f32>,
    pixels: Vec<f32>,
}

impl Worker for CpuWorker<'_> {
    fn shell_sums(&self, maps: [&Map; 2], progress: &Progress) -> Result<Vec<Sums>> {
        let Windows { cube, centres, .. } = self.windows;
        let count = self.windows.shells();
        let shells = (0..).map(shell_of).take_while(|&shell| shell < count);
        let shells = Vec::from_iter(shells.map(|shell| shell as u16));
        let mut sums = Room::new(centres.len() * count).zeros()?;
        // One run of windows for each thread, so that each allocates its cubes once.
        let run = centres.len().div_ceil(rayon::current_num_threads());
        let runs = centres
            .par_chunks(run)
            .zip(sums.par_chunks_mut(run * count));
        runs.try_for_each(|(centres, sums)| -> Result<()> {
            let spectrum = || Room::new(cube * cube * count).zeros();
            let mut spectra = [spectrum()?, spectrum()?];
            let mut along_z = Columns::new(*cube, FftDirection::Forward);
            let mut plans = CubePlans {
                square: Square::new(*cube),
                pixels: vec![0.0; cube * cube],
            };
            for (&centre, sums) in centres.iter().zip(sums.chunks_mut(count)) {
                for (map, spectrum) in maps.iter().zip(&mut spectra) {
                    self.cut(map, centre, &mut plans, spectrum);
                }
                self.correlate(&mut spectra, &mut along_z, &shells, sums);
                progress.advance(1)?;
            }
            Ok(())
        })?;
        Ok(sums)
    }

    fn blend(&self, values: &[f32]) -> Result<Vec<f32>> {
        let side = self.windows.side;
        let mut voxels = Room::new(side.pow(3)).zeros()?;
        (voxels.par_chunks_mut(side * side).enumerate()).for_each(|(z, section)| {
            self.blend_section(z, values, section);
        });
        Ok(voxels)
    }

    fn blend_bands(&self, mut map: Map, bands: &[Band], progress: &Progress) -> Result<Vec<f32>> {
        let transform = Transform::of(&map, None)?;
        let mut cells = Room::new(map.side * map.side * (map.side / 2 + 1)).zeros()?;
        map.voxels.fill(0.0);
        for band in bands {
            progress.go_on()?;
            self.add_band(&transform, band, &mut cells, &mut map.voxels);
        }
        Ok(map.voxels)
    }
}
