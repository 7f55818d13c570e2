//! Cuts a part of the grid into bricks, and adds them to the sums in an order that does not depend
//! on the threads. A tile is the buffer in which a thread sums one brick.
//!
//! A tile reaches one point past its brick's far faces. A thread adds the brick's own points at
//! once, since no other has them, and sets that rim aside. The rims follow in the bricks' order.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use cumirror_kernels::{Cell, Shell};
use glam::IVec3;
use rayon::prelude::*;

use super::pages::Pages;
use super::simd::prefetch_all;
use super::sums::{Plane, Sums};
use crate::Result;
use crate::memory::{Needs, Room};

/// The size of the bricks.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub edges: [i32; 3],
    pub has_rims: bool,
}

impl Tiling {
    /// The rows of bricks that reach `shell`: their x, counted in bricks, with their y and z.
    fn rows(self, shell: Shell) -> impl Iterator<Item = (Range<i32>, i32, i32)> {
        let [width, height, depth] = self.edges;
        let starts = move |edge: i32| {
            ((-shell.outer).div_euclid(edge)..=shell.reach() / edge).map(move |step| step * edge)
        };
        let row = move |y, z| {
            let columns = shell.columns([y, z], [height, depth]);
            (
                (columns.start - 1) / width..(columns.end + width - 1) / width,
                y,
                z,
            )
        };
        starts(depth).flat_map(move |z| starts(height).map(move |y| row(y, z)))
    }

    /// The cells of a rim in each plane but the last, which is all rim.
    fn rim_per_plane(self) -> usize {
        (self.edges[0] + self.edges[1] + 1) as usize
    }

    fn rim(self) -> usize {
        let [width, height, depth] = self.edges.map(|edge| edge as usize);
        usize::from(self.has_rims) * (depth * self.rim_per_plane() + (width + 1) * (height + 1))
    }

    fn rims(self, shell: Shell) -> Room<Cell> {
        Room::new(
            self.rim()
                * self
                    .rows(shell)
                    .map(|(bricks, ..)| bricks.len())
                    .sum::<usize>(),
        )
    }

    pub fn needs(self, shell: Shell) -> Needs {
        self.rims(shell).on_host()
    }
}

/// The bricks of a part, and room for their rims.
pub struct Bricks {
    tiling: Tiling,
    /// In ascending z.
    origins: Vec<IVec3>,
    rims: Pages<Cell>,
}

/// Where the tile of one brick is to be added.
pub struct Target<'a, 's> {
    pub origin: IVec3,
    pub radius: i32,
    tiling: Tiling,
    planes: &'a [Mutex<Plane<'s>>],
    rim: &'a mut [Cell],
    has_rim: &'a mut bool,
}

/// Adds `cells`, which start at `x`, to those of the plane's points that are held.
#[inline(always)]
fn add_row(plane: &mut Plane<'_>, x: i32, y: i32, cells: &[Cell]) {
    let (columns, sums) = plane.row(y, x..x + cells.len() as i32);
    let cells = cells.get((columns.start - x) as usize..);
    for (sum, cell) in sums.iter_mut().zip(cells.unwrap_or_default()) {
        sum.re += cell.re;
        sum.im += cell.im;
        sum.weight += cell.weight;
    }
}

impl Target<'_, '_> {
    /// Adds the brick's tile to the sums, and clears it.
    #[inline(always)]
    pub fn take(self, tile: &mut [Cell]) {
        const ROWS_AHEAD: i32 = 3;
        let (origin, extra) = (self.origin, usize::from(self.tiling.has_rims));
        let [width, height, depth] = self.tiling.edges.map(|edge| edge as usize);
        let (row, reach) = (width + extra, self.planes.len() as i32 / 2);
        let slabs = tile.chunks_exact_mut(row * (height + extra));
        for (at, slab) in slabs.enumerate() {
            let plane = self.planes.get((origin.z + at as i32 + reach) as usize);
            if let Some(plane) = plane.filter(|_| at < depth) {
                let mut plane = plane.lock().unwrap_or_else(PoisonError::into_inner);
                for (y, cells) in (origin.y..).zip(slab.chunks_exact(row).take(height)) {
                    let (_, ahead) = plane.row(y + ROWS_AHEAD, origin.x..origin.x + width as i32);
                    prefetch_all(ahead);
                    add_row(&mut plane, origin.x, y, &cells[..width]);
                }
            }
            if self.tiling.has_rims {
                let rim = &mut self.rim[at * self.tiling.rim_per_plane()..];
                if at < depth {
                    (0..height).for_each(|y| rim[y] = slab[y * row + width]);
                    rim[height..][..row].copy_from_slice(&slab[height * row..]);
                } else {
                    rim.copy_from_slice(slab);
                }
            }
            slab.fill(Cell::default());
        }
        *self.has_rim = self.tiling.has_rims;
    }
}

impl Bricks {
    pub fn new(tiling: Tiling, shell: Shell) -> Result<Self> {
        let row = |(bricks, y, z): (Range<i32>, _, _)| {
            bricks.map(move |x| IVec3::new(x * tiling.edges[0], y, z))
        };
        Ok(Self {
            tiling,
            origins: tiling.rows(shell).flat_map(row).collect(),
            rims: Pages::zeroed(tiling.rims(shell).len)?,
        })
    }

    /// Calls `fill` for each brick, with one of the `workers`, and adds the tiles to `sums`.
    pub fn insert<W: Send>(
        &mut self,
        sums: &mut Sums,
        workers: &mut [W],
        fill: impl Fn(&mut W, Target<'_, '_>) + Sync,
    ) {
        let (tiling, radius) = (self.tiling, sums.layout.part.grid.radius);
        let planes = Vec::from_iter(sums.planes().into_iter().map(Mutex::new));
        let (mut rims, mut has_rims) = (&mut *self.rims, vec![false; self.origins.len()]);
        let target = |(&origin, has_rim)| {
            let rim;
            (rim, rims) = std::mem::take(&mut rims).split_at_mut(tiling.rim());
            Target {
                origin,
                radius,
                tiling,
                planes: &planes,
                rim,
                has_rim,
            }
        };
        let mut targets = Vec::from_iter(self.origins.iter().zip(&mut has_rims).map(target));
        // Every view crosses the bricks at the centre, so those start first. Bricks that follow each
        // other differ in z, so that threads do not queue for the same planes.
        let edges = IVec3::from(tiling.edges);
        targets.sort_by_key(|&Target { origin, .. }| {
            let remoteness = (origin / edges * 2 + 1).length_squared().min(32);
            (remoteness, origin.y, origin.x)
        });
        share_out(workers, targets.into_iter(), fill);

        planes.into_par_iter().for_each(|plane| {
            let mut plane = plane.into_inner().unwrap_or_else(PoisonError::into_inner);
            let first = self
                .origins
                .partition_point(|origin| origin.z + edges.z < plane.z);
            let end = self.origins.partition_point(|origin| origin.z <= plane.z);
            for brick in (first..end).filter(|&brick| has_rims[brick]) {
                self.add_rim(brick, &mut plane);
            }
        });
    }

    fn add_rim(&self, brick: usize, plane: &mut Plane<'_>) {
        let (origin, [width, height, depth]) = (self.origins[brick], self.tiling.edges);
        let (at, per_plane) = (plane.z - origin.z, self.tiling.rim_per_plane());
        let rim = &self.rims[brick * self.tiling.rim()..][..self.tiling.rim()];
        let rim = &rim[at as usize * per_plane..];
        if at < depth {
            let (column, row) = rim[..per_plane].split_at(height as usize);
            for (y, cell) in (origin.y..).zip(column.chunks(1)) {
                // Each of these lies in a cache line of its own, and a small batch leaves most empty.
                if [cell[0].re, cell[0].im, cell[0].weight] != [0.0; 3] {
                    add_row(plane, origin.x + width, y, cell);
                }
            }
            add_row(plane, origin.x, origin.y + height, row);
        } else {
            for (y, row) in (origin.y..).zip(rim.chunks(width as usize + 1)) {
                add_row(plane, origin.x, y, row);
            }
        }
    }
}

/// Lets each of `workers` take the next of `tasks`, until none is left.
pub fn share_out<W: Send, T>(
    workers: &mut [W],
    tasks: impl Iterator<Item = T> + Send,
    work: impl Fn(&mut W, T) + Sync,
) {
    let tasks = Mutex::new(tasks);
    let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
    (workers.par_iter_mut().with_max_len(1))
        .for_each(|worker| std::iter::from_fn(next).for_each(|task| work(worker, task)));
}
