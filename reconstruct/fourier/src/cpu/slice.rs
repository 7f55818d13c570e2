//! Central slices of a padded map's spectrum, and the adjoint of taking them.

use std::ops::Range;

use cumirror_kernels::maths::bounds::{BRICK_SLACK, divisible};
use cumirror_kernels::maths::interpolation::{position, shares};
use cumirror_kernels::{Grid, Plane, Span, Tables, View};
use glam::{Vec2, Vec4};
use rustfft::num_complex::Complex32;

use super::cube::Cube;
use super::simd::{prefetch, split};

/// About this many pixels are placed before their points are read.
const QUEUE: usize = 1024;
/// How many pixels ahead of the interpolation their points are fetched.
const LOOK_AHEAD: usize = 16;

/// For each row of a view's half spectrum, `ky` and the `kx` in use. A pixel with `kx = 0` and a
/// negative `ky` is left to its mate.
#[inline(always)]
pub fn stored_rows<'a>(
    tables: &'a Tables,
    view: &View,
) -> impl Iterator<Item = (i32, Range<usize>)> + 'a {
    let spans = &tables.spans[view.first_span as usize..][..tables.plane.rows()];
    let columns = |(ky, span): (i32, &Span)| {
        let first = span.first.max(i32::from(ky < 0));
        (first <= span.last).then(|| (ky, first as usize..span.last as usize + 1))
    };
    (-(tables.plane.side / 2)..).zip(spans).filter_map(columns)
}

/// Where a pixel, or else its mate, lies in the stored half of the grid.
#[derive(Clone, Copy)]
pub struct Place {
    /// The grid point below it.
    pub corner: [i32; 3],
    pub past: [f32; 3],
    /// -1 if that is the mate's place, or else 1.
    pub sign: f32,
}

impl Place {
    #[inline(always)]
    pub fn of(view: &View, kx: f32, ky: f32) -> Self {
        let place = position(view, Vec2::new(kx, ky));
        let sign = if place.x < 0.0 { -1.0 } else { 1.0 };
        let (x, y, z) = (
            split(sign * place.x),
            split(sign * place.y),
            split(sign * place.z),
        );
        Self {
            corner: [x.0, y.0, z.0],
            past: [x.1, y.1, z.1],
            sign,
        }
    }
}

/// Placed pixels, whose points are on their way from memory.
#[derive(Clone)]
pub struct Gather {
    /// Which of the grid's rows holds the first corner, and where.
    rows: Vec<u32>,
    columns: Vec<u32>,
    past: [Vec<f32>; 3],
    signs: Vec<f32>,
    /// The runs of the spectrum that the pixels belong to.
    runs: Vec<Range<usize>>,
    len: usize,
}

impl Gather {
    pub fn new(plane: Plane) -> Self {
        let room = QUEUE + plane.side as usize + LOOK_AHEAD;
        Self {
            rows: vec![0; room],
            columns: vec![0; room],
            past: [(); 3].map(|()| vec![0.0; room]),
            signs: vec![0.0; room],
            runs: Vec::new(),
            len: 0,
        }
    }

    /// Writes the pixels of [`stored_rows`] in `spectrum`.
    #[inline(always)]
    pub fn slice(&mut self, cube: &Cube, tables: &Tables, view: &View, spectrum: &mut [Complex32]) {
        for (ky, columns) in stored_rows(tables, view) {
            let first = tables.plane.spectrum_row(ky);
            self.runs.push(first + columns.start..first + columns.end);
            self.place(cube.grid(), *view, ky as f32, columns);
            if self.len >= QUEUE {
                self.drain(cube, spectrum);
            }
        }
        self.drain(cube, spectrum);
    }

    #[inline(always)]
    fn place(&mut self, grid: Grid, view: View, ky: f32, kx: Range<usize>) {
        let (from, len) = (self.len, kx.len());
        let [x, y, z] = &mut self.past;
        let (x, y, z) = (
            &mut x[from..][..len],
            &mut y[from..][..len],
            &mut z[from..][..len],
        );
        let (rows, columns) = (
            &mut self.rows[from..][..len],
            &mut self.columns[from..][..len],
        );
        let signs = &mut self.signs[from..][..len];
        let side = grid.side() as i32;
        let origin = (grid.radius + 1) * (side + 1);
        for at in 0..len {
            let place = Place::of(&view, (kx.start as i32).wrapping_add(at as i32) as f32, ky);
            let [column, row, plane] = place.corner;
            rows[at] = (plane.wrapping_mul(side).wrapping_add(row)).wrapping_add(origin) as u32;
            columns[at] = column as u32;
            [x[at], y[at], z[at]] = place.past;
            signs[at] = place.sign;
        }
        self.len += len;
    }

    #[inline(always)]
    fn drain(&mut self, cube: &Cube, spectrum: &mut [Complex32]) {
        let (points, width) = (&cube.points[..], cube.grid().width());
        let plane = width * cube.grid().side();
        let first_corner = |at: usize| self.rows[at] as usize * width + self.columns[at] as usize;
        let fetch = |at: usize| {
            let first = first_corner(at);
            for row in [0, width, plane, plane + width] {
                prefetch(points, first + row);
                prefetch(points, first + row + 1);
            }
        };
        (0..LOOK_AHEAD).for_each(fetch);
        let mut at = 0;
        for run in &self.runs {
            for pixel in &mut spectrum[run.clone()] {
                fetch(at + LOOK_AHEAD);
                let corners = &points[first_corner(at)..][..plane + width + 2];
                let pair =
                    |row: usize| Vec4::from_slice(bytemuck::cast_slice(&corners[row..][..2]));
                let between =
                    |near: Vec4, far: Vec4, axis: usize| near + self.past[axis][at] * (far - near);
                let near = between(pair(0), pair(width), 1);
                let pair = between(near, between(pair(plane), pair(plane + width), 1), 2);
                let value = between(pair, Vec4::new(pair.z, pair.w, pair.z, pair.w), 0);
                *pixel = Complex32::new(value.x, self.signs[at] * value.y);
                at += 1;
            }
        }
        self.runs.clear();
        self.len = 0;
    }
}

/// Whole planes of the grid, which one task adds to.
pub struct Slab<'a> {
    pub grid: Grid,
    /// The z of the first.
    pub first: i32,
    pub points: &'a mut [Complex32],
}

impl Slab<'_> {
    /// Adds this slab's part of the adjoint of [`Gather::slice`].
    #[inline(always)]
    pub fn spread(&mut self, tables: &Tables, view: &View, spectrum: &[Complex32]) {
        let (width, radius) = (self.grid.width(), self.grid.radius);
        let plane = width * self.grid.side();
        let planes = self.points.len() / plane;
        // A pixel reaches one plane past the one below it.
        let heights = [self.first - 1, self.first + planes as i32].map(|z| z as f32);
        let heights = [heights[0] - BRICK_SLACK, heights[1] + BRICK_SLACK];
        let pixels_per_plane = divisible(view.x_step[2]).recip();
        for (ky, columns) in stored_rows(tables, view) {
            let row = &spectrum[tables.plane.spectrum_row(ky)..];
            for sign in [1.0, -1.0] {
                let [a, b] =
                    heights.map(|z| (sign * z - ky as f32 * view.y_step[2]) * pixels_per_plane);
                let first = (a.min(b).ceil() as usize).max(columns.start);
                let end = ((a.max(b) + 1.0) as usize).min(columns.end);
                for (kx, pixel) in (first..end).map(|kx| (kx, row[kx])) {
                    let place = Place::of(view, kx as f32, ky as f32);
                    if place.sign != sign {
                        continue;
                    }
                    let ([x, y, z], [past_x, past_y, past_z]) = (place.corner, place.past);
                    let value = Complex32::new(pixel.re, sign * pixel.im);
                    let pair = shares(past_x).map(|share| value * share);
                    let in_plane = (y + radius + 1) as usize * width + x as usize;
                    for (z, share) in (z..).zip(shares(past_z)) {
                        let Some(z) = usize::try_from(z - self.first).ok().filter(|&z| z < planes)
                        else {
                            continue;
                        };
                        for (row, share) in [0, width]
                            .into_iter()
                            .zip(shares(past_y).map(|along_y| share * along_y))
                        {
                            let sums = &mut self.points[z * plane + in_plane + row..][..2];
                            sums[0] += pair[0] * share;
                            sums[1] += pair[1] * share;
                        }
                    }
                }
            }
        }
    }
}
