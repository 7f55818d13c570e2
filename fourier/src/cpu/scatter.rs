//! Trilinear and nearest-neighbour insertion, as in `scatter.cuh`: the pixels of a whole batch
//! that fall in one brick are summed in a tile that fits the cache, and added to the sums once.

use std::array::from_fn;

use cumirror_kernels::{BRICK_SLACK, Cell, LEAST_STEP, Span, View};
use glam::{IVec3, Vec3A};

use super::inserter::Spectra;
use super::sample::is_mirrored;
use super::simd::{LANES, accumulate, conjugate, prefetch, split};
use super::tiles::{Target, Tiling};
use crate::model::Insertion;

/// A brick's edges. With its tile at half a megabyte, it stays in a core's second-level cache.
const BRICK: [i32; 3] = [32, 32, 32];
pub const TILING: Tiling = Tiling {
    edges: BRICK,
    has_rims: true,
};
/// A pixel inside the brick reaches one point past its far faces.
const TILE: [usize; 3] = [
    BRICK[0] as usize + 1,
    BRICK[1] as usize + 1,
    BRICK[2] as usize + 1,
];
const ROW: usize = TILE[0];
const SLAB: usize = TILE[0] * TILE[1];
/// Pixels that turn out to lie in another brick are added here, past the tile, and forgotten.
const DISCARD: usize = SLAB * TILE[2];
/// The cells from a pixel's first corner to its last.
const FOOTPRINT: usize = SLAB + ROW + 2;

/// How many placed pixels are collected before they are added.
const QUEUE: usize = 1024;
/// How many pixels ahead of the addition their data are fetched.
const LOOK_AHEAD: usize = 48;
/// The same for their corners, which are nearer.
const TILE_LOOK_AHEAD: usize = 6;
/// Whole vectors, and the look ahead, reach past the last pixel.
const ROOM: usize = QUEUE + LOOK_AHEAD;
/// Pixels of a row are listed this many at a time.
const RUN: usize = 3 * LANES;

/// A box that holds the brick, moved so that a view's pixels can be taken as flat within it.
#[derive(Clone, Copy)]
struct Bounds {
    centre: Vec3A,
    reach: Vec3A,
}

/// How far a sphere of this curvature lies from its tangent plane at `distance` from the origin.
fn height_at(curvature: f32, distance: f32) -> f32 {
    let flat = curvature * distance * distance;
    2.0 * flat / (1.0 + (1.0 + 4.0 * curvature * flat).sqrt())
}

impl Bounds {
    fn of_brick(origin: IVec3) -> Self {
        let half = IVec3::from(BRICK).as_vec3a() / 2.0;
        Self {
            centre: origin.as_vec3a() + half,
            reach: half + BRICK_SLACK,
        }
    }

    #[inline(always)]
    fn for_view(self, view: &View) -> Self {
        if view.curvature == 0.0 {
            return self;
        }
        let (distance, corner) = (self.centre.length(), self.reach.length());
        let near = height_at(view.curvature, (distance - corner).max(0.0));
        let far = height_at(view.curvature, distance + corner);
        let normal = Vec3A::from(view.normal);
        Self {
            centre: self.centre - 0.5 * (near + far) * normal,
            reach: self.reach + 0.5 * (far - near).abs() * normal.abs(),
        }
    }

    /// The least and the greatest dot product of a point of the box with `direction`.
    #[inline(always)]
    fn extent(self, direction: [f32; 3]) -> (f32, f32) {
        let direction = Vec3A::from(direction);
        let (middle, reach) = (direction.dot(self.centre), direction.abs().dot(self.reach));
        (middle - reach, middle + reach)
    }
}

/// Finds the part of each of a view's rows that lies in a box.
struct Clipper {
    /// Per axis, where row 0 enters and leaves the box's slab, and how that moves with the row.
    enters: Vec3A,
    leaves: Vec3A,
    per_row: Vec3A,
}

impl Clipper {
    #[inline(always)]
    fn new(view: &View, bounds: Bounds) -> Self {
        let step = Vec3A::from(view.x_step);
        let least = Vec3A::splat(LEAST_STEP);
        let pixels_per_point = Vec3A::select(step.abs().cmplt(least), least, step).recip();
        let (middle, reach) = (
            bounds.centre * pixels_per_point,
            bounds.reach * pixels_per_point.abs(),
        );
        Self {
            enters: middle - reach,
            leaves: middle + reach,
            per_row: Vec3A::from(view.y_step) * pixels_per_point,
        }
    }

    #[inline(always)]
    fn clip(&self, span: Span, ky: i32) -> Span {
        let moved = self.per_row * ky as f32;
        let low = (self.enters - moved)
            .max(Vec3A::splat(span.first as f32))
            .max_element();
        let high = (self.leaves - moved)
            .min(Vec3A::splat(span.last as f32))
            .min_element();
        if low > high {
            return Span { first: 0, last: -1 };
        }
        Span {
            first: -split(-low).0,
            last: split(high).0,
        }
    }
}

/// Pixels on their way into the tile.
#[derive(Clone)]
struct Queue {
    len: usize,
    /// The pixels before this one have the fields from `source` on.
    placed: usize,
    kx: [i32; ROOM],
    ky: [i32; ROOM],
    /// The index of the pixel's cell among the batch's.
    source: [u32; ROOM],
    /// The index of its first corner in the tile.
    target: [u32; ROOM],
    /// 1 if its cell is to be conjugated, or else 0.
    mirrored: [u32; ROOM],
    /// Per axis, how far past that corner it lies.
    past: [[f32; ROOM]; 3],
}

/// One thread's tile.
#[derive(Clone)]
pub struct Scatter {
    tile: Vec<Cell>,
    queue: Box<Queue>,
}

impl Scatter {
    pub fn new() -> Self {
        Self {
            tile: vec![Cell::default(); DISCARD + FOOTPRINT],
            queue: Box::new(Queue {
                len: 0,
                placed: 0,
                kx: [0; _],
                ky: [0; _],
                source: [0; _],
                target: [0; _],
                mirrored: [0; _],
                past: [[0.0; _]; _],
            }),
        }
    }

    /// Gives a brick what `views` put in it.
    #[inline(always)]
    pub fn insert(&mut self, views: &[View], spectra: &Spectra<'_>, target: Target<'_, '_>) {
        let origin = target.origin;
        let brick = Bounds::of_brick(origin);
        let nyquist = spectra.tables.plane.side / 2;
        let mut touched = false;
        for view in views {
            let bounds = brick.for_view(view);
            let (below, above) = bounds.extent(view.normal);
            if below > 0.0 || above < 0.0 {
                continue;
            }
            touched = true;
            let clipper = Clipper::new(view, bounds);
            let (top, bottom) = brick.extent(view.y_dual);
            for ky in (top.ceil() as i32).max(-nyquist)..(bottom.floor() as i32).min(nyquist) + 1 {
                let span = spectra.tables.spans[view.first_span as usize + (ky + nyquist) as usize];
                let Span { mut first, last } = clipper.clip(span, ky);
                // Nearly always one round, even for an empty row: a branch that is predicted.
                loop {
                    if self.queue.len + RUN > QUEUE {
                        self.queue.place(view, spectra, origin);
                        self.drain(spectra);
                    }
                    self.queue.list(first, last, ky);
                    first += RUN as i32;
                    if first > last {
                        break;
                    }
                }
            }
            self.queue.place(view, spectra, origin);
        }
        if touched {
            self.drain(spectra);
            target.take(&mut self.tile[..DISCARD]);
        }
    }

    /// Adds the queued pixels to the tile.
    #[inline(always)]
    fn drain(&mut self, spectra: &Spectra<'_>) {
        let len = std::mem::take(&mut self.queue.len).min(QUEUE);
        self.queue.placed = 0;
        let (queue, tile) = (&*self.queue, &mut self.tile[..DISCARD + FOOTPRINT]);
        // A compiler that sees the numbers builds each vector from them with a dozen shuffles.
        let shares = std::hint::black_box(&SHARES);
        let nearest = spectra.insertion == Insertion::Nearest;
        for &source in &queue.source[..LOOK_AHEAD] {
            prefetch(spectra.cells, source as usize);
        }
        for at in 0..len {
            prefetch(spectra.cells, queue.source[at + LOOK_AHEAD] as usize);
            let cell = spectra.cells[queue.source[at] as usize];
            let mirrored = queue.mirrored[at] != 0;
            let [x, y, z] = [queue.past[0][at], queue.past[1][at], queue.past[2][at]];
            let target = queue.target[at] as usize;
            if nearest {
                let [x, y, z] = [x, y, z].map(|past| usize::from(past >= 0.5));
                let cell = if mirrored { conjugate(cell) } else { cell };
                accumulate(&mut tile[target + z * SLAB + y * ROW + x], 1.0, cell);
                continue;
            }
            let ahead = queue.target[at + TILE_LOOK_AHEAD] as usize;
            for row in [0, ROW, SLAB, SLAB + ROW] {
                prefetch(tile, ahead + row);
            }
            let cell: Pair = bytemuck::cast([cell; 2]);
            let [near, slope] = &shares[usize::from(mirrored)];
            let pair = from_fn(|lane| cell[lane] * (near[lane] + slope[lane] * x));
            let corners = &mut tile[target..][..FOOTPRINT];
            for (slab, pair) in shared(pair, z, SLAB) {
                for (row, pair) in shared(pair, y, ROW) {
                    let sums: &mut [f32] =
                        bytemuck::cast_slice_mut(&mut corners[slab + row..][..2]);
                    let sum: Pair = from_fn(|lane| sums[lane] + pair[lane]);
                    sums.copy_from_slice(&sum);
                }
            }
        }
    }
}

/// Two cells that are neighbours along x, and so in memory: one vector.
type Pair = [f32; 8];

/// What a pair gets of a cell that lies on its first point, and how that changes along x: for a
/// cell as it is, and for one that is to be conjugated.
#[rustfmt::skip]
static SHARES: [[Pair; 2]; 2] = [
    [[1.0,  1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0], [-1.0, -1.0, -1.0, 0.0, 1.0,  1.0, 1.0, 0.0]],
    [[1.0, -1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0], [-1.0,  1.0, -1.0, 0.0, 1.0, -1.0, 1.0, 0.0]],
];

/// Shares `pair` between the row that it lies `past` and the one `stride` cells further on.
#[inline(always)]
fn shared(pair: Pair, past: f32, stride: usize) -> [(usize, Pair); 2] {
    let far: Pair = from_fn(|lane| pair[lane] * past);
    [(0, from_fn(|lane| pair[lane] - far[lane])), (stride, far)]
}

impl Queue {
    /// Lists the pixels of a row from `first` to `last`, or the first [`RUN`] of them.
    #[inline(always)]
    fn list(&mut self, first: i32, last: i32, ky: i32) {
        let run: [_; RUN] = from_fn(|at| first.wrapping_add(at as i32));
        self.kx[self.len..][..RUN].copy_from_slice(&run);
        self.ky[self.len..][..RUN].fill(ky);
        self.len += (last - first + 1).clamp(0, RUN as i32) as usize;
    }

    /// Places the pixels listed since the last call, which are those of `view`.
    #[inline(always)]
    fn place(&mut self, view: &View, spectra: &Spectra<'_>, origin: IVec3) {
        let [own, mate] = spectra.origins(view).map(|index| index as u32);
        let width = spectra.tables.plane.width() as i32;
        let View {
            x_step,
            y_step,
            normal,
            curvature,
            ..
        } = *view;
        // What lies past the end of the list is placed too, and never used.
        let end = self.placed + (self.len - self.placed).next_multiple_of(LANES);
        let Self {
            source,
            target,
            past: [past_x, past_y, past_z],
            ..
        } = self;
        for lane in self.placed..end.min(ROOM) {
            let (kx, ky) = (self.kx[lane], self.ky[lane]);
            let along = |axis: usize| kx as f32 * x_step[axis] + ky as f32 * y_step[axis];
            let (x, y, z) = (along(0), along(1), along(2));
            let height = curvature * (x * x + y * y + z * z);
            let (x, y, z) = (
                x + height * normal[0],
                y + height * normal[1],
                z + height * normal[2],
            );
            let mirrored = is_mirrored(kx, ky);
            // On the plane x = 0 both a pixel and its mate qualify; the stored one is inserted.
            let mut inside = !(mirrored & (x == 0.0));
            let mut place = |position: f32, axis: usize, past: &mut f32| {
                let below;
                (below, *past) = split(position);
                let within = below.wrapping_sub(origin[axis]) as u32;
                inside &= within < BRICK[axis] as u32;
                within
            };
            let corner = place(x, 0, &mut past_x[lane])
                .wrapping_add(place(y, 1, &mut past_y[lane]).wrapping_mul(ROW as u32))
                .wrapping_add(place(z, 2, &mut past_z[lane]).wrapping_mul(SLAB as u32));
            target[lane] = if inside { corner } else { DISCARD as u32 };
            let offset = ky.wrapping_mul(width).wrapping_add(kx) as u32;
            source[lane] = if mirrored {
                mate.wrapping_sub(offset)
            } else {
                own.wrapping_add(offset)
            };
            self.mirrored[lane] = u32::from(mirrored);
        }
        self.placed = self.len;
    }
}
