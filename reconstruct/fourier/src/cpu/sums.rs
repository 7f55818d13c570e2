//! The sums, and what is done to them between insertion and division.

use std::ops::Range;
use std::sync::Arc;

use cumirror_kernels::maths::angles::unit;
use cumirror_kernels::maths::interpolation::shares;
use cumirror_kernels::{Cell, Complex, Operator, Shell, Sum, Tap};
use glam::{Vec3, Vec3A};
use rayon::prelude::*;

use super::pages::Pages;
use super::simd::{Vectors, split};
use crate::Result;
use crate::model::{Layout, Row};

/// Data and weights over a part of the grid.
pub struct Sums {
    pub layout: Arc<Layout>,
    pub cells: Pages<Sum>,
}

/// The sums at one z.
pub struct Plane<'a> {
    pub z: i32,
    layout: &'a Layout,
    /// Where `cells` start among all.
    start: usize,
    cells: &'a mut [Sum],
}

impl Plane<'_> {
    /// Those of `columns` that it holds at `y`, and their sums.
    #[inline(always)]
    pub fn row(&mut self, y: i32, columns: Range<i32>) -> (Range<i32>, &mut [Sum]) {
        let (columns, places) = self.layout.row(y, self.z).clip(columns);
        let first = places.start.saturating_sub(self.start);
        (columns, &mut self.cells[first..][..places.len()])
    }
}

/// Every x.
pub const ALL: Range<i32> = 0..i32::MAX;

/// The points of a grid's sphere in the row at `y`, `z`, from x = 0.
#[inline(always)]
pub fn in_sphere(radius: i32, y: i32, z: i32) -> Range<i32> {
    match radius * radius - y * y - z * z {
        ..0 => 0..0,
        room => 0..f64::from(room).sqrt() as i32 + 1,
    }
}

/// Adds `share` of each of `more` to `sums`.
#[inline(always)]
pub fn add_run(sums: &mut [Sum], share: f32, more: &[Sum]) {
    let sums: &mut [f32] = bytemuck::cast_slice_mut(sums);
    for (sum, value) in sums.iter_mut().zip(bytemuck::cast_slice::<_, f32>(more)) {
        *sum += share * value;
    }
}

impl Sums {
    pub fn zeros(layout: &Arc<Layout>) -> Result<Self> {
        Ok(Self {
            layout: layout.clone(),
            cells: Pages::zeroed(layout.part.sums().len)?,
        })
    }

    /// Those of `columns` that it holds at `y`, `z`, and their sums.
    #[inline(always)]
    pub fn row(&self, y: i32, z: i32, columns: Range<i32>) -> (Range<i32>, &[Sum]) {
        let (columns, places) = self.layout.row(y, z).clip(columns);
        (columns, &self.cells[places])
    }

    /// In ascending z.
    pub fn planes(&mut self) -> Vec<Plane<'_>> {
        let (layout, mut rest) = (&*self.layout, &mut *self.cells);
        let plane = |z| {
            let (places, cells);
            places = layout.plane(z);
            (cells, rest) = std::mem::take(&mut rest).split_at_mut(places.len());
            Plane {
                z,
                layout,
                start: places.start,
                cells,
            }
        };
        layout.axis().map(plane).collect()
    }

    pub fn add(&mut self, more: &Self) {
        let runs = self.cells.par_chunks_mut(1 << 16);
        (runs.zip(more.cells.par_chunks(1 << 16)))
            .for_each(|(sums, more)| add_run(sums, 1.0, more));
    }

    /// Adds the plane at `z` of sums that are laid out as `from`, all of whose points these hold.
    pub fn add_plane(&mut self, from: &Layout, z: i32, more: &[Sum]) {
        let start = from.plane(z).start;
        for y in from.axis() {
            let row = from.row(y, z);
            let (_, places) = self.layout.row(y, z).clip(row.first..row.end);
            add_run(&mut self.cells[places], 1.0, &more[row.start - start..]);
        }
    }

    pub fn fold_plane(&mut self) {
        let (rows, cells) = (&self.layout.rows, &mut *self.cells);
        for (row, mate) in rows[..rows.len() / 2].iter().zip(rows.iter().rev()) {
            if row.first == 0 && row.end > 0 {
                let mirrored = cells[mate.start].conjugate();
                add_run(&mut cells[row.start..], 1.0, &[mirrored]);
                cells[mate.start] = cells[row.start].conjugate();
            }
        }
    }

    /// Has `fill` write each row, given its y, its z and its x.
    fn fill(&mut self, fill: impl Fn(i32, i32, Range<i32>, &mut [Sum]) + Sync) {
        self.planes().into_par_iter().for_each(|mut plane| {
            for y in plane.layout.axis() {
                let z = plane.z;
                let (columns, row) = plane.row(y, ALL);
                if !row.is_empty() {
                    fill(y, z, columns, row);
                }
            }
        });
    }

    /// Becomes the convolution of `source`.
    pub fn convolve(&mut self, vectors: Vectors, source: &Self, taps: &[Tap]) {
        self.fill(|y, z, columns, row| {
            row.fill(Sum::default());
            vectors.run(
                #[inline(always)]
                || {
                    for tap in taps {
                        let [dx, dy, dz] = tap.offset;
                        let (y, z) = (y + dy, z + dz);
                        let (from, to) = (columns.start + dx, columns.end + dx);
                        let (read, direct) = source.row(y, z, from..to);
                        if !direct.is_empty() {
                            add_run(&mut row[(read.start - from) as usize..], tap.weight, direct);
                        }
                        if from < 0 {
                            let (read, mates) = source.row(-y, -z, (1 - to).max(1)..1 - from);
                            for (x, &mate) in read.zip(mates) {
                                let sum = &mut row[(-x - from) as usize..];
                                add_run(sum, tap.weight, &[mate.conjugate()]);
                            }
                        }
                    }
                },
            );
        });
    }

    /// Becomes the sum of `source` over `terms`. Points beyond the sphere, or too near the edge of
    /// the part to be interpolated, keep their values.
    pub fn symmetrise(&mut self, vectors: Vectors, source: &Self, terms: &[Operator]) {
        let Shell { inner, outer } = source.layout.part.held;
        let inner = if inner > 0 { inner + 2 } else { 0 };
        self.fill(|y, z, columns, row| {
            row.copy_from_slice(source.row(y, z, ALL).1);
            let wanted = Shell { inner, outer }.row(y, z).start..in_sphere(outer - 2, y, z).end;
            let (first, end) = (columns.start, columns.end);
            let (wanted, places) = Row {
                start: 0,
                first,
                end,
            }
            .clip(wanted);
            let inside = &mut row[places];
            inside.fill(Sum::default());
            vectors.run(
                #[inline(always)]
                || {
                    for term in terms {
                        let [a, b, c] = term.matrix;
                        let column = |axis: usize| Vec3A::new(a[axis], b[axis], c[axis]);
                        let start = column(1) * y as f32 + column(2) * z as f32;
                        let turn = unit(term.phase_per_z * z as f32);
                        for (x, sum) in wanted.clone().zip(&mut *inside) {
                            let value = source.interpolate(start + column(0) * x as f32);
                            *sum = *sum
                                + Cell::new(Complex::new(value.x, value.y) * turn, value.z).into();
                        }
                    }
                },
            );
        });
    }

    /// The real part, the imaginary part and the weight at a point whose corners are all held.
    #[inline(always)]
    fn interpolate(&self, point: Vec3A) -> Vec3A {
        let mirrored = point.x < 0.0;
        let point = if mirrored { -point } else { point };
        let [(x, past_x), (y, past_y), (z, past_z)] =
            [split(point.x), split(point.y), split(point.z)];
        let cells = &*self.cells;
        let place = |y, z| (self.layout.row(y, z).origin() + i64::from(x)) as usize;
        let at = |place: usize| {
            let sum = cells.get(place).copied().unwrap_or_default();
            Vec3A::from(Vec3::from_array(bytemuck::cast(sum)))
        };
        let mut sum = at(place(y, z));
        // Operators that map the grid onto itself need no neighbours.
        if past_x + past_y + past_z > 0.0 {
            sum = Vec3A::ZERO;
            for (z, share_z) in (z..).zip(shares(past_z)) {
                for (y, share_y) in (y..).zip(shares(past_y)) {
                    let (place, [near, far]) = (place(y, z), shares(past_x));
                    sum += share_z * share_y * near * at(place);
                    sum += share_z * share_y * far * at(place.wrapping_add(1));
                }
            }
        }
        if mirrored { sum.with_y(-sum.y) } else { sum }
    }

    /// The total weight at each squared radius of the grid's sphere.
    ///
    /// The planes are dealt out to a fixed number of tasks, so the threads do not decide the rounding.
    pub fn total_weights(&self) -> Result<Vec<f64>> {
        const TASKS: usize = 32;
        let grid = self.layout.part.grid;
        let len = grid.radius_squared() + 1;
        let mut subtotals = Pages::<f64>::zeroed(TASKS * len)?;
        (subtotals.par_chunks_mut(len).enumerate()).for_each(|(task, totals)| {
            for z in self.layout.axis().skip(task).step_by(TASKS) {
                for y in self.layout.axis() {
                    let (columns, sums) = self.row(y, z, in_sphere(grid.radius, y, z));
                    for (x, sum) in columns.zip(sums) {
                        totals[(x * x + y * y + z * z) as usize] += f64::from(sum.weight);
                    }
                }
            }
        });
        let subtotals = &*subtotals;
        let total = |squared: usize| subtotals[squared..].iter().step_by(len).sum();
        Ok((0..len).into_par_iter().map(total).collect())
    }
}
