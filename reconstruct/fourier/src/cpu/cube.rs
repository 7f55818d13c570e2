//! Between a map and the spectrum of its padded cube.
//!
//! The transforms skip the rows that are all padding and the columns that miss the sphere.

use cumirror_kernels::Grid;
use cumirror_kernels::maths::interpolation::voxel_gain;
use rayon::prelude::*;
use rustfft::FftDirection;
use rustfft::num_complex::Complex32;

use super::fft::{Columns, Rows, rows_by_y};
use super::pages::Pages;
use crate::Result;
use crate::memory::{Needs, Room};
use crate::model::Geometry;

/// The sphere of a padded map's half spectrum.
pub struct Cube {
    geometry: Geometry,
    /// Laid out as the [`Grid`] says, with zeros wherever slices do not read. Between the two passes
    /// of a transform, plane z belongs to the map's section z, so there are at least as many planes.
    pub points: Pages<Complex32>,
}

/// What one thread transforms in.
#[derive(Clone)]
struct Workspace {
    rows: Rows<f32>,
    columns: Columns<f32>,
    row: Vec<f32>,
    row_spectrum: Vec<Complex32>,
    matrix: Vec<Complex32>,
}

impl Workspace {
    fn new(cube_side: usize, direction: FftDirection) -> Self {
        Self {
            rows: Rows::new(cube_side),
            columns: Columns::new(cube_side, direction),
            row: vec![0.0; cube_side],
            row_spectrum: vec![Complex32::ZERO; cube_side / 2 + 1],
            matrix: Vec::new(),
        }
    }

    /// Makes the matrix `width` columns of zeros.
    fn clear(&mut self, width: usize) {
        self.matrix.clear();
        self.matrix.resize(self.row.len() * width, Complex32::ZERO);
    }
}

/// How the axes of the map and of the grid lie in the periodic cube.
#[derive(Clone, Copy)]
struct Axes(Geometry);

impl Axes {
    fn wrap(self, coordinate: i32) -> usize {
        (coordinate
            + if coordinate < 0 {
                self.0.cube_side as i32
            } else {
                0
            }) as usize
    }

    /// For each of the map's indices, its distance from the centre and its index in the cube.
    fn voxels(self) -> impl Iterator<Item = (usize, usize)> {
        let first = -(self.0.side as i32 / 2);
        (first..first + self.0.side as i32)
            .map(move |at| (at.unsigned_abs() as usize, self.wrap(at)))
    }

    /// The frequency at one of the grid's indices along y or z.
    fn frequency(self, index: usize) -> i32 {
        index as i32 - self.0.grid.radius - 1
    }

    /// How many points of a row slices read.
    fn sliced(self, y: i32, z: i32) -> usize {
        let room = self.0.grid.radius.pow(2) - y * y - z * z;
        let below_nyquist = 2 * y.min(z) > -(self.0.cube_side as i32);
        (room.checked_isqrt().filter(|_| below_nyquist)).map_or(0, |last| last as usize + 1)
    }

    /// The voxels' gains, by their squared distance from the centre.
    fn gains(self) -> Vec<f32> {
        let (cube_side, side) = (self.0.cube_side as i32, self.0.side as i32);
        Vec::from_iter(
            (0..=3 * (side / 2).pow(2)).map(|squared| voxel_gain(squared, cube_side, side)),
        )
    }
}

impl Cube {
    fn room(geometry: &Geometry) -> Room<Complex32> {
        let grid = geometry.grid;
        Room::new(grid.width() * grid.side() * grid.side().max(geometry.side))
    }

    /// With what its transforms take on this many threads.
    pub fn needs(geometry: &Geometry, threads: usize) -> Needs {
        let (room, width) = (Self::room(geometry), geometry.grid.width());
        let matrix = Room::<Complex32>::new(geometry.cube_side * width);
        room.on_host()
            + Room::<&[Complex32]>::new(room.len / width).on_host()
            + matrix.on_host() * threads
    }

    pub fn zeros(geometry: Geometry) -> Result<Self> {
        let points = Pages::zeroed(Self::room(&geometry).len)?;
        Ok(Self { geometry, points })
    }

    pub fn grid(&self) -> Grid {
        self.geometry.grid
    }

    /// Becomes the spectrum of `map`.
    pub fn transform(&mut self, map: &[f32]) {
        let (axes, grid, side) = (Axes(self.geometry), self.grid(), self.geometry.side);
        let (gains, widest) = (axes.gains(), axes.sliced(0, 0));
        let workspace = Workspace::new(self.geometry.cube_side, FftDirection::Forward);

        let planes = self.points.par_chunks_mut(grid.width() * grid.side());
        let sections = planes.zip(map.par_chunks(side * side)).enumerate();
        sections.for_each_with(workspace.clone(), |work, (z, (plane, section))| {
            work.clear(widest);
            for ((y, in_cube), voxels) in axes.voxels().zip(section.chunks(side)) {
                let gains = &gains[z.abs_diff(side / 2).pow(2) + y * y..];
                work.row.fill(0.0);
                for ((x, in_cube), voxel) in axes.voxels().zip(voxels) {
                    work.row[in_cube] = gains[x * x] * voxel;
                }
                work.rows.forward(&mut work.row, &mut work.row_spectrum);
                work.matrix[in_cube * widest..][..widest]
                    .copy_from_slice(&work.row_spectrum[..widest]);
            }
            work.columns.transform_matrix(&mut work.matrix);
            for (y, row) in (axes.frequency(0)..).zip(plane.chunks_mut(grid.width())) {
                let len = axes.sliced(y, 0);
                row[..len].copy_from_slice(&work.matrix[axes.wrap(y) * widest..][..len]);
            }
        });

        let by_y = rows_by_y(&mut self.points, grid.width(), grid.side());
        (by_y.into_par_iter().enumerate()).for_each_with(workspace, |work, (y, mut rows)| {
            let y = axes.frequency(y);
            let width = axes.sliced(y, 0);
            if width == 0 {
                return;
            }
            work.clear(width);
            for ((_, in_cube), row) in axes.voxels().zip(&mut rows) {
                work.matrix[in_cube * width..][..width].swap_with_slice(&mut row[..width]);
            }
            work.columns.transform_matrix(&mut work.matrix);
            for (z, row) in (axes.frequency(0)..).zip(&mut rows[..grid.side()]) {
                let len = axes.sliced(y, z);
                row[..len].copy_from_slice(&work.matrix[axes.wrap(z) * width..][..len]);
            }
        });
    }

    /// Writes twice the adjoint of [`transform`](Self::transform) to `map`.
    pub fn transform_back(mut self, map: &mut [f32]) {
        let (axes, grid, side) = (Axes(self.geometry), self.grid(), self.geometry.side);
        let (gains, widest) = (axes.gains(), axes.sliced(0, 0));
        let workspace = Workspace::new(self.geometry.cube_side, FftDirection::Inverse);

        let by_y = rows_by_y(&mut self.points, grid.width(), grid.side());
        (by_y.into_par_iter().enumerate()).for_each_with(
            workspace.clone(),
            |work, (y, mut rows)| {
                let y = axes.frequency(y);
                let width = axes.sliced(y, 0);
                if width == 0 {
                    return;
                }
                work.clear(width);
                for (z, row) in (axes.frequency(0)..).zip(&rows[..grid.side()]) {
                    let len = axes.sliced(y, z);
                    work.matrix[axes.wrap(z) * width..][..len].copy_from_slice(&row[..len]);
                }
                work.columns.transform_matrix(&mut work.matrix);
                for ((_, in_cube), row) in axes.voxels().zip(&mut rows) {
                    row[..width].copy_from_slice(&work.matrix[in_cube * width..][..width]);
                }
            },
        );

        let planes = self.points.par_chunks(grid.width() * grid.side());
        let sections = planes.zip(map.par_chunks_mut(side * side)).enumerate();
        sections.for_each_with(workspace, |work, (z, (plane, section))| {
            work.clear(widest);
            for (y, row) in (axes.frequency(0)..).zip(plane.chunks(grid.width())) {
                let len = axes.sliced(y, 0);
                work.matrix[axes.wrap(y) * widest..][..len].copy_from_slice(&row[..len]);
            }
            work.columns.transform_matrix(&mut work.matrix);
            for ((y, in_cube), voxels) in axes.voxels().zip(section.chunks_mut(side)) {
                let spectrum = &mut work.row_spectrum;
                spectrum[..widest].copy_from_slice(&work.matrix[in_cube * widest..][..widest]);
                spectrum[widest..].fill(Complex32::ZERO);
                // The inverse transform counts every other frequency twice by itself.
                spectrum[0] *= 2.0;
                spectrum[work.row.len() / 2] *= 2.0;
                work.rows.inverse(spectrum, &mut work.row);
                let gains = &gains[z.abs_diff(side / 2).pow(2) + y * y..];
                for ((x, in_cube), voxel) in axes.voxels().zip(voxels) {
                    *voxel = gains[x * x] * work.row[in_cube];
                }
            }
        });
    }
}
