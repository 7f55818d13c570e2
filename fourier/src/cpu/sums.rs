//! The sums, and what is done to them between insertion and division, as in `sums.cuh`.

use std::sync::{Mutex, PoisonError};

use crate::Result;
use crate::memory::Room;
use cumirror_kernels::{Cell, Grid, Operator, Tap};
use glam::{IVec3, Vec3A};
use rayon::prelude::*;

use super::pages::Pages;
use super::simd::{Vectors, accumulate, conjugate, prefetch, split, unit};

/// Data and weights over a grid.
pub struct Sums {
    pub grid: Grid,
    pub cells: Pages<Cell>,
}

/// How many points of the row at `y`, `z` lie in the grid's sphere.
#[inline(always)]
pub fn in_sphere(grid: Grid, y: i32, z: i32) -> usize {
    let room = grid.radius.pow(2) - y * y - z * z;
    if room < 0 {
        0
    } else {
        f64::from(room).sqrt() as usize + 1
    }
}

impl Sums {
    pub fn room(grid: Grid) -> Room<Cell> {
        Room::new(grid.points())
    }

    pub fn zeros(grid: Grid) -> Result<Self> {
        Ok(Self {
            grid,
            cells: Pages::zeroed(Self::room(grid).len)?,
        })
    }

    /// The cells at `y`, `z`.
    #[inline(always)]
    pub fn row(&self, y: i32, z: i32) -> &[Cell] {
        &self.cells[self.grid.index(0, y, z)..][..self.grid.width()]
    }

    /// Each plane, with its z.
    pub fn planes_mut(&mut self) -> impl IndexedParallelIterator<Item = (i32, &mut [Cell])> {
        let reach = self.grid.radius + 1;
        let planes = self
            .cells
            .par_chunks_mut(self.grid.width() * self.grid.side());
        (-reach..reach + 1).into_par_iter().zip(planes)
    }

    /// Lets threads add to the sums together.
    pub fn share(&mut self) -> SharedSums<'_> {
        SharedSums {
            grid: self.grid,
            planes: self
                .planes_mut()
                .map(|(_, plane)| Mutex::new(plane))
                .collect(),
        }
    }

    pub fn add(&mut self, more: &Self) {
        let runs = self
            .cells
            .par_chunks_mut(1 << 16)
            .zip(more.cells.par_chunks(1 << 16));
        runs.for_each(|(sums, more)| {
            for (sum, &cell) in sums.iter_mut().zip(more) {
                accumulate(sum, 1.0, cell);
            }
        });
    }

    pub fn fold_plane(&mut self) {
        let (rows, width) = (self.grid.side().pow(2), self.grid.width());
        let cells = &mut *self.cells;
        for row in 0..rows / 2 {
            let (at, mate) = (row * width, (rows - 1 - row) * width);
            let mirrored = conjugate(cells[mate]);
            accumulate(&mut cells[at], 1.0, mirrored);
            cells[mate] = conjugate(cells[at]);
        }
    }

    /// New sums, each of whose rows `fill` writes, given its y and z.
    fn build(&self, fill: impl Fn(i32, i32, &mut [Cell]) + Sync) -> Result<Self> {
        let grid = self.grid;
        let mut built = Self::zeros(grid)?;
        built.planes_mut().for_each(|(z, plane)| {
            for (y, row) in (-grid.radius - 1..).zip(plane.chunks_exact_mut(grid.width())) {
                fill(y, z, row);
            }
        });
        Ok(built)
    }

    pub fn convolve(&self, vectors: Vectors, taps: &[Tap]) -> Result<Self> {
        let reach = self.grid.radius + 1;
        self.build(|y, z, row| {
            vectors.run(
                #[inline(always)]
                || {
                    for &Tap {
                        offset: [dx, dy, dz],
                        weight,
                    } in taps
                    {
                        let (y, z) = (y + dy, z + dz);
                        if y.abs().max(z.abs()) > reach {
                            continue;
                        }
                        let (mirrored, direct) =
                            row.split_at_mut(((-dx).max(0) as usize).min(row.len()));
                        let mates = self.row(-y, -z);
                        for (x, sum) in (dx..).zip(mirrored) {
                            if let Some(&mate) = mates.get(-x as usize) {
                                accumulate(sum, weight, conjugate(mate));
                            }
                        }
                        for (sum, &cell) in direct
                            .iter_mut()
                            .zip(self.row(y, z).iter().skip(dx.max(0) as usize))
                        {
                            accumulate(sum, weight, cell);
                        }
                    }
                },
            );
        })
    }

    /// Points beyond the sphere keep their values.
    pub fn symmetrise(&self, vectors: Vectors, terms: &[Operator]) -> Result<Self> {
        let cells = &*self.cells;
        self.build(|y, z, row| {
            let (inside, beyond) = row.split_at_mut(in_sphere(self.grid, y, z));
            beyond.copy_from_slice(&self.row(y, z)[inside.len()..]);
            vectors.run(
                #[inline(always)]
                || {
                    for term in terms {
                        let [a, b, c] = term.matrix;
                        let column = |axis: usize| Vec3A::new(a[axis], b[axis], c[axis]);
                        let start = column(1) * y as f32 + column(2) * z as f32;
                        let (cosine, sine) = unit(term.phase_per_z * z as f32);
                        for (x, sum) in inside.iter_mut().enumerate() {
                            let cell = interpolate(self.grid, cells, start + column(0) * x as f32);
                            let (re, im) = (
                                cell.re * cosine - cell.im * sine,
                                cell.re * sine + cell.im * cosine,
                            );
                            accumulate(sum, 1.0, Cell { re, im, ..cell });
                        }
                    }
                },
            );
        })
    }

    pub fn total_weights(&self) -> Vec<f64> {
        let radius = self.grid.radius;
        let zeros = || vec![0.0; self.grid.radius_squared() + 1];
        let planes_per_task = self.grid.side().div_ceil(4 * rayon::current_num_threads());
        (-radius..radius + 1)
            .into_par_iter()
            .with_min_len(planes_per_task)
            .fold(zeros, |mut totals, z| {
                for y in -radius..=radius {
                    for (x, cell) in self.row(y, z)[..in_sphere(self.grid, y, z)]
                        .iter()
                        .enumerate()
                    {
                        totals[x * x + (y * y + z * z) as usize] += f64::from(cell.weight);
                    }
                }
                totals
            })
            .reduce(zeros, |mut totals, more| {
                totals
                    .iter_mut()
                    .zip(more)
                    .for_each(|(total, more)| *total += more);
                totals
            })
    }
}

#[inline(always)]
fn interpolate(grid: Grid, cells: &[Cell], point: Vec3A) -> Cell {
    let mirrored = point.x < 0.0;
    let point = if mirrored { -point } else { point };
    let [(x, past_x), (y, past_y), (z, past_z)] = [split(point.x), split(point.y), split(point.z)];
    let mut sum = cells[grid.index(x, y, z)];
    // Operators that map the grid onto itself need no neighbours.
    if past_x + past_y + past_z > 0.0 {
        sum = Cell::default();
        for (z, share_z) in [(z, 1.0 - past_z), (z + 1, past_z)] {
            for (y, share_y) in [(y, 1.0 - past_y), (y + 1, past_y)] {
                let pair = &cells[grid.index(x, y, z)..][..2];
                accumulate(&mut sum, share_z * share_y * (1.0 - past_x), pair[0]);
                accumulate(&mut sum, share_z * share_y * past_x, pair[1]);
            }
        }
    }
    if mirrored { conjugate(sum) } else { sum }
}

/// Sums that threads add tiles to, a plane at a time.
pub struct SharedSums<'a> {
    pub grid: Grid,
    planes: Vec<Mutex<&'a mut [Cell]>>,
}

impl SharedSums<'_> {
    /// Adds the box of cells at `origin` to the sums, and leaves it zero. What lies beyond the grid
    /// is zero already.
    #[inline(always)]
    pub fn take_tile(&self, origin: IVec3, tile: &mut [Cell], [width, height, _]: [usize; 3]) {
        const ROWS_AHEAD: usize = 3;
        let (grid, reach) = (self.grid, self.grid.radius + 1);
        let len = width.min(grid.width() - origin.x as usize);
        for (z, slab) in (origin.z..).zip(tile.chunks_exact_mut(width * height)) {
            let Some(plane) = self.planes.get((z + reach) as usize) else {
                continue;
            };
            let mut plane = plane.lock().unwrap_or_else(PoisonError::into_inner);
            for (y, cells) in (origin.y..).zip(slab.chunks_exact_mut(width)) {
                if y.abs() > reach {
                    continue;
                }
                let first = (y + reach) as usize * grid.width() + origin.x as usize;
                for line in (0..len + 3).step_by(4) {
                    prefetch(&plane, first + ROWS_AHEAD * grid.width() + line);
                }
                for (sum, cell) in plane[first..][..len].iter_mut().zip(cells) {
                    accumulate(sum, 1.0, std::mem::take(cell));
                }
            }
        }
    }
}
