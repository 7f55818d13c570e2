//! Trilinear and nearest-neighbour insertion: the pixels of a whole batch
//! that fall in one brick are summed in a tile that fits the cache, and added to the sums once.

use std::array::from_fn;

use cumirror_kernels::maths::bounds::Bounds;
use cumirror_kernels::maths::interpolation::{on_sphere, position, snapped};
use cumirror_kernels::{Cell, PackedPixel, Pixel, View};
use glam::IVec3;

use super::clip::{Clipper, Runs};
use super::simd::{LANES, accumulate, prefetch, split};
use super::spectra::Spectra;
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
/// Whole vectors, and the look ahead, reach past the last pixel.
const ROOM: usize = QUEUE + LOOK_AHEAD;
/// Pixels of a row are listed this many at a time.
const RUN: usize = 3 * LANES;

/// Pixels on their way into the tile.
#[derive(Clone)]
#[repr(align(64))]
struct Queue {
    pixels: [PackedPixel; ROOM],
    /// The index of the pixel's cell among the batch's.
    source: [u32; ROOM],
    /// The index of its first corner in the tile.
    target: [u32; ROOM],
    /// Per axis, how far past that corner it lies. For x, the sign says to conjugate the cell.
    past: [[f32; ROOM]; 3],
    /// How many have been placed, and so have the fields from `source` on.
    len: usize,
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
                pixels: [PackedPixel::ORIGIN; _],
                source: [0; _],
                target: [0; _],
                past: [[0.0; _]; _],
            }),
        }
    }

    /// Gives a brick what `views` put in it.
    #[inline(always)]
    pub fn insert(&mut self, views: &[View], spectra: &Spectra<'_>, target: Target<'_, '_>) {
        let origin = target.origin;
        let brick = Bounds::new(origin, origin + IVec3::from(BRICK));
        let (mut touched, mut runs) = (false, Runs::EMPTY);
        for view in views {
            let Some(mut clipper) = Clipper::new(view, brick, spectra.tables) else {
                continue;
            };
            touched = true;
            let mut len = self.queue.len;
            while let Some(rows) = clipper.next(&mut runs) {
                for row in 0..rows {
                    let (mut first, mut left) = (runs.firsts[row], runs.lens[row] as usize);
                    // Nearly always one round, even for an empty row: a branch that is predicted.
                    loop {
                        if len > QUEUE - RUN {
                            self.queue.place(len, view, spectra, origin);
                            self.drain(spectra);
                            len = 0;
                        }
                        let run: [_; RUN] = from_fn(|steps| first.further(steps as u32));
                        self.queue.pixels[len..][..RUN].copy_from_slice(&run);
                        if left <= RUN {
                            len += left;
                            break;
                        }
                        (first, left, len) = (first.further(RUN as u32), left - RUN, len + RUN);
                    }
                }
            }
            self.queue.place(len, view, spectra, origin);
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
        let (queue, tile) = (&*self.queue, &mut self.tile[..DISCARD + FOOTPRINT]);
        // A compiler that sees the numbers builds each vector from them with a dozen shuffles.
        let [near, slope, imaginary] = *std::hint::black_box(&SHARES);
        for &source in &queue.source[..LOOK_AHEAD] {
            prefetch(spectra.cells, source as usize);
        }
        let pixel = |at: usize| {
            prefetch(spectra.cells, queue.source[at + LOOK_AHEAD] as usize);
            let cell = spectra.cells[queue.source[at] as usize];
            (
                cell,
                queue.target[at] as usize,
                [queue.past[0][at], queue.past[1][at], queue.past[2][at]],
            )
        };
        if spectra.insertion == Insertion::Nearest {
            for (cell, target, past) in (0..len).map(pixel) {
                let cell = cell.conjugate_if(past[0].is_sign_negative());
                let [x, y, z] = past.map(|past| usize::from(snapped(past.abs()) != 0.0));
                accumulate(&mut tile[target + z * SLAB + y * ROW + x], 1.0, cell);
            }
            return;
        }
        for (cell, target, [x, y, z]) in (0..len).map(pixel) {
            let cell: Pair = bytemuck::cast([cell; 2]);
            let x: Pair = [x; _];
            let pair = from_fn(|lane| {
                let signed = cell[lane].to_bits() ^ (x[lane].to_bits() & imaginary[lane].to_bits());
                f32::from_bits(signed) * (near[lane] + slope[lane] * x[lane].abs())
            });
            let corners = &mut tile[target..target + FOOTPRINT];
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

/// What a pair gets of a cell that lies on its first point, how that changes along x, and the
/// signs of its imaginary parts.
#[rustfmt::skip]
static SHARES: [Pair; 3] = [
    [ 1.0,  1.0,  1.0, 0.0, 0.0,  0.0, 0.0, 0.0],
    [-1.0, -1.0, -1.0, 0.0, 1.0,  1.0, 1.0, 0.0],
    [ 0.0, -0.0,  0.0, 0.0, 0.0, -0.0, 0.0, 0.0],
];

/// Shares `pair` between the row that it lies `past` and the one `stride` cells further on.
#[inline(always)]
fn shared(pair: Pair, past: f32, stride: usize) -> [(usize, Pair); 2] {
    let far: Pair = from_fn(|lane| pair[lane] * past);
    [(0, from_fn(|lane| pair[lane] - far[lane])), (stride, far)]
}

impl Queue {
    /// Places the pixels from its length up to `len`, which are those of `view`.
    #[inline(always)]
    fn place(&mut self, len: usize, view: &View, spectra: &Spectra<'_>, origin: IVec3) {
        match view.curvature {
            0.0 => self.place_as::<false>(len, view, spectra, origin),
            _ => self.place_as::<true>(len, view, spectra, origin),
        }
    }

    #[inline(always)]
    fn place_as<const CURVED: bool>(
        &mut self,
        len: usize,
        view: &View,
        spectra: &Spectra<'_>,
        origin: IVec3,
    ) {
        let [own, mate] = spectra.origins(view).map(|index| index as u32);
        let width = spectra.tables.plane.width() as i32;
        let view = *view;
        // What lies past the end of the list is placed too, and never used.
        let end = self.len + (len - self.len).next_multiple_of(LANES);
        let Self {
            source,
            target,
            past: [past_x, past_y, past_z],
            ..
        } = self;
        for lane in self.len..end.min(ROOM) {
            let pixel @ Pixel { kx, ky } = self.pixels[lane].unpack();
            let flat = position(&view, pixel.frequency());
            let [x, y, z] = if CURVED { on_sphere(&view, flat) } else { flat }.into();
            let mirrored = pixel.is_mirrored();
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
            past_x[lane] = f32::from_bits(past_x[lane].to_bits() | u32::from(mirrored) << 31);
        }
        self.len = len;
    }
}
