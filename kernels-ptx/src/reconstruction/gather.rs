//! Blob insertion. For each view in turn, a warp lists the points of its brick that are near the
//! plane. Each lane then takes one, and gathers the pixels within the blob's reach.

use cumirror::gpu::{
    Thread, ceil_to_int, element, fast, floor_to_int, kernel, read_unchecked, trunc_to_uint, unroll,
};
use glam::{IVec2, IVec3, Vec2, Vec3A};

use super::sweep::{Method, Sweep, WarpMemory};
use super::tile::{self, POINTS, Tile};
use crate::maths::blob::{BLOB_SAMPLES, BlobDistances, USUAL_BLOB_WINDOW};
use crate::maths::bounds::Bounds;
use crate::maths::ctf;
use crate::types::{
    BRICK_SIDE, Batch, Brick, Cell, Complex, Pixel, Plane, Sum, SumsLayout, Tables, View,
    coordinates,
};
use crate::warp::Warp;

/// The warps of a block. They share the blob's table, so smaller blocks would fit no more of them.
pub const GATHER_WARPS: usize = 4;
/// The `WINDOW` of the instance of [`gather`] that serves every blob.
pub const ANY_WINDOW: usize = 0;
/// That of the one for the default blob.
pub const USUAL_WINDOW: usize = USUAL_BLOB_WINDOW as usize;

/// A brick is listed in groups of 4 × 4 × 2 points, one for each lane. The gather is bound by the
/// cache lines that a warp's loads touch, so neighbours in the list are neighbours in the grid.
const GROUPS: usize = POINTS as usize / 32;

/// The blob's table, and a zero for all that is out of reach.
type Table = [f32; BLOB_SAMPLES + 1];
/// The points near a plane, and one more place, which takes the others and is never read.
type List = [u16; POINTS as usize + 1];

/// Works out every pixel's datum and weight, since each is read for dozens of grid points. The cells
/// are the plane's [skewed cells](Plane::skewed_cells) for each image of the batch.
#[kernel]
pub fn sample_planes(
    thread: Thread,
    #[each] cell: &mut Cell,
    tables: &Tables,
    batch: &Batch,
    spectra: &[Complex],
    bad: &[u32],
    views_per_image: usize,
) {
    let plane = tables.plane;
    let [column, row, image] = coordinates(thread.index(), plane.skewed_width(), plane.height());
    let pixel = Pixel::new(
        column as i32 - plane.margin,
        row as i32 - plane.nyquist() - plane.margin,
    );
    let is_used = pixel.ky.abs() <= plane.nyquist() && bad[image] == 0 && {
        let first_span = batch.views[image * views_per_image].first_span as usize;
        let span = tables.spans[first_span + row - plane.margin as usize];
        (span.first..=span.last).contains(&pixel.kx)
    };
    if !is_used {
        *cell = Cell::default();
        return;
    }
    let (treatment, index) = (
        &batch.treatments[image],
        plane.spectrum_index(pixel.stored()),
    );
    let (raw, k) = (
        spectra[image * plane.spectrum_len() + index],
        pixel.stored().frequency(),
    );
    let mut sampled = ctf::sample(
        raw,
        &tables.correction,
        treatment,
        k,
        tables.aberration(treatment, index),
    );
    if index == 0 {
        sampled = ctf::at_origin(sampled, &tables.correction);
    }
    *cell = sampled.conjugate_if(pixel.is_mirrored());
}

/// Inserts the views that name `target` into the sums. Four blocks fit Hopper's shared memory.
///
/// # Safety
/// The batch is [consistent](super#a-consistent-batch) with the `planes` that [`sample_planes`] made.
/// The tables have a blob, and `WINDOW` is their plane's margin or [`ANY_WINDOW`]. The bricks and the
/// shape are as for any [sweep](super::sweep), and `cells` are laid out as `layout` says.
#[kernel(block = 32 * GATHER_WARPS, min_blocks = 4, instances(USUAL_WINDOW, ANY_WINDOW))]
pub unsafe fn gather<const WINDOW: usize>(
    thread: Thread,
    cells: *mut [Sum],
    layout: &SumsLayout,
    bricks: &[Brick],
    tables: &Tables,
    views: &[View],
    planes: &[Cell],
    target: u32,
    #[shared] table: *mut Table,
    #[shared] memory: *mut [WarpMemory<List>; GATHER_WARPS],
) {
    // SAFETY: each thread writes its own entries of the table, and the sweep has the block meet before
    // it gives out a view. The caller vouches for the rest.
    unsafe {
        let first = thread.thread_idx()[0] as usize;
        unroll::<{ BLOB_SAMPLES / (32 * GATHER_WARPS) }>(|round| {
            let at = first + round * 32 * GATHER_WARPS;
            *element(table, at) = read_unchecked(tables.blob, at);
        });
        if first == 0 {
            (*table)[BLOB_SAMPLES] = 0.0;
        }
        let sweep = Sweep::new(thread, bricks, memory);
        let mut wanted = 0;
        unroll::<GROUPS>(|group| {
            let point = sweep.origin() + group_start(group) + within_group(sweep.warp);
            wanted |= u32::from(layout.grid.contains(point) & layout.shell.holds(point)) << group;
        });
        let method = Gather::<WINDOW> {
            warp: sweep.warp,
            plane: tables.plane,
            radius: tables.blob_radius,
            samples_per_square: BlobDistances::samples_per_square(tables.blob_radius),
            views,
            planes,
            table,
            list: sweep.extra(),
            tile: sweep.tile(),
            origin: sweep.origin(),
            wanted,
        };
        sweep.run(method, (layout, cells), views, target);
    }
}

#[inline]
fn group_start(group: usize) -> IVec3 {
    let group = group as i32;
    IVec3::new(
        2 * (group & 2),
        group & 4,
        2 * (group & 1) + (group & 8) / 2,
    )
}

#[inline]
fn within_group(warp: Warp<'_>) -> IVec3 {
    let lane = warp.lane as i32;
    IVec3::new(
        lane & 1 | lane >> 2 & 2,
        lane >> 1 & 1 | lane >> 3 & 2,
        lane >> 2 & 1,
    )
}

/// A warp's work on its tile. The buffers are consistent, as [`gather`] needs them.
struct Gather<'a, const WINDOW: usize> {
    warp: Warp<'a>,
    plane: Plane,
    radius: f32,
    samples_per_square: f32,
    views: &'a [View],
    planes: &'a [Cell],
    table: *mut Table,
    list: *mut List,
    tile: Tile<'a>,
    origin: IVec3,
    /// Bit `n` says whether this lane's point of group `n` is in the sphere and among the sums.
    wanted: u32,
}

/// A square of pixels around a grid point. It lies within a plane and its margin.
#[derive(Clone, Copy)]
struct Window<'a> {
    distances: &'a BlobDistances,
    /// Where the planes keep its first pixel.
    first: usize,
    /// From the place that is nearest to the point, to that pixel.
    offset: Vec2,
    /// The squared distance from the point to that place.
    above: f32,
}

impl<const WINDOW: usize> Gather<'_, WINDOW> {
    #[inline]
    fn place(&self, index: u32) -> Vec3A {
        (self.origin + tile::point(index)).as_vec3a()
    }

    /// Lists the points within the blob's reach of a plane, and returns how many there are.
    #[inline]
    fn list_points_near(&self, normal: Vec3A) -> u32 {
        let (own, mut count) = (tile::index(within_group(self.warp)), 0);
        let lowest = normal.dot(self.place(own));
        unroll::<GROUPS>(|group| {
            let (start, mut height) = (group_start(group), lowest);
            // The compiler may not leave out a product with zero by itself.
            unroll::<3>(|axis| {
                if start[2 - axis] != 0 {
                    height += start[2 - axis] as f32 * normal[2 - axis];
                }
            });
            let is_near = (height.abs() < self.radius) & (self.wanted >> group & 1 != 0);
            let near = self.warp.ballot(is_near);
            let at = if is_near {
                count + self.warp.rank_in(near)
            } else {
                POINTS
            };
            // SAFETY: each point is listed at most once, in a place of its own.
            unsafe { *element(self.list, at as usize) = (tile::index(start) + own) as u16 };
            count += near.count_ones();
        });
        self.warp.barrier();
        count
    }

    /// Adds a square of `SIDE` from the window's first pixel to `sum`. It reads only the pixels for
    /// which `is_read(x, y, squared distance)` holds.
    ///
    /// # Safety
    /// Those pixels lie in the window.
    #[inline]
    unsafe fn add_square<const SIDE: usize>(
        &self,
        sum: &mut Cell,
        window: Window<'_>,
        is_read: impl Fn(usize, usize, f32) -> bool,
    ) {
        let distance = |x: usize, y: usize| {
            let along = |offset: f32, step: usize| {
                if step == 0 {
                    offset
                } else {
                    offset + step as f32
                }
            };
            let offset = Vec2::new(along(window.offset.x, x), along(window.offset.y, y));
            window.distances.squared(offset, window.above)
        };
        // All the loads come first, so that they overlap.
        let (mut cells, mut row) = ([[Cell::default(); SIDE]; SIDE], window.first);
        unroll::<SIDE>(|y| {
            // A row of which nothing is read may lie past the planes.
            let start = self.planes.as_ptr().wrapping_add(row);
            let pixels =
                std::ptr::slice_from_raw_parts(start, self.planes.len().saturating_sub(row));
            unroll::<SIDE>(|x| {
                if is_read(x, y, distance(x, y)) {
                    // SAFETY: the caller's promise.
                    cells[y][x] = unsafe { read_unchecked(pixels, x) };
                }
            });
            row += self.plane.skewed_width();
        });
        unroll::<SIDE>(|y| {
            unroll::<SIDE>(|x| {
                let entry = trunc_to_uint(distance(x, y).min(BLOB_SAMPLES as f32));
                // SAFETY: the table has that entry, and nothing writes it any more.
                sum.add_scaled(unsafe { *element(self.table, entry as usize) }, cells[y][x]);
            });
        });
    }

    #[inline]
    fn sum_window(&self, window: Window<'_>) -> Cell {
        let mut sum = Cell::default();
        let is_in_reach = |distance: f32| distance < BLOB_SAMPLES as f32;
        if WINDOW != ANY_WINDOW {
            // Only the corners are worth a test.
            let is_inner = |at: usize| at != 0 && at + 1 != WINDOW;
            let is_read = |x, y, distance| is_inner(x) || is_inner(y) || is_in_reach(distance);
            // SAFETY: the square is the window.
            unsafe { self.add_square::<WINDOW>(&mut sum, window, is_read) };
            return sum;
        }
        // The blob cuts the plane in an ellipse, which small squares cover.
        const SIDE: i32 = 3;
        let [xx, xy, yy] = window.distances.form;
        let scale = fast::divide(
            (BLOB_SAMPLES + 1) as f32 - window.above,
            xx * yy - 0.25 * xy * xy,
        );
        let reach = Vec2::new(fast::sqrt(scale * yy), fast::sqrt(scale * xx));
        let low =
            IVec2::from((-reach - window.offset).to_array().map(ceil_to_int)).max(IVec2::ZERO);
        let high = IVec2::from((reach - window.offset).to_array().map(floor_to_int))
            .min(IVec2::splat(self.plane.margin - 1));
        let mut top = low.y;
        while top <= high.y {
            let mut left = low.x;
            while left <= high.x {
                let square = Window {
                    first: window.first
                        + (top * self.plane.skewed_width() as i32 + left) as u32 as usize,
                    offset: window.offset + IVec2::new(left, top).as_vec2(),
                    ..window
                };
                let is_read = |x: usize, y: usize, distance| {
                    (x as i32 <= high.x - left) & (y as i32 <= high.y - top) & is_in_reach(distance)
                };
                // SAFETY: the pixels from `low` to `high` lie in the window.
                unsafe { self.add_square::<{ SIDE as usize }>(&mut sum, square, is_read) };
                left += SIDE;
            }
            top += SIDE;
        }
        sum
    }

    /// Gives one of the tile's points its share of a view, whose pixel (0, 0) is cell `centre` of the planes.
    ///
    /// # Safety
    /// `index` is that of a point, which no other lane has.
    #[inline]
    unsafe fn add_pixels(&self, distances: &BlobDistances, centre: usize, index: u32) {
        let nearest = distances.nearest(self.place(index));
        let side = if WINDOW == ANY_WINDOW {
            self.plane.margin
        } else {
            WINDOW as i32
        };
        let (corner, nyquist) = (nearest.k - 0.5 * side as f32, self.plane.nyquist());
        let first = corner.ceil();
        if !((first.x <= nyquist as f32)
            & (first.y <= nyquist as f32)
            & (first.y > (-nyquist - side) as f32))
        {
            return;
        }
        let from_centre =
            ceil_to_int(corner.y) * self.plane.skewed_width() as i32 + ceil_to_int(corner.x);
        let gathered = self.sum_window(Window {
            distances,
            first: centre.wrapping_add_signed(from_centre as isize),
            offset: first - nearest.k,
            above: nearest.above,
        });
        // SAFETY: the caller's promise.
        let sum = unsafe { &mut *self.tile.cell(index) };
        // Writing the whole cell takes one access, and three of its numbers would take two.
        *sum = Cell::new(
            sum.datum() + gathered.datum().conjugate_if(nearest.is_mirrored),
            sum.weight + gathered.weight,
        );
    }
}

impl<const WINDOW: usize> Method for Gather<'_, WINDOW> {
    #[inline]
    fn catchment(origin: IVec3) -> Bounds {
        Bounds::new(origin, origin + (BRICK_SIDE - 1))
    }

    #[inline]
    fn reaches(&self, view: &View, catchment: Bounds) -> bool {
        catchment.is_near(view, self.radius)
    }

    #[inline]
    unsafe fn take(&mut self, count: u32, view: u32) {
        let (warp, plane) = (self.warp, self.plane);
        for lane in 0..count {
            // SAFETY: the caller vouches for the views of the first `count` lanes.
            let view = unsafe { read_unchecked(self.views, warp.value_in(lane, view) as usize) };
            let distances = BlobDistances::new(&view, self.samples_per_square);
            let row = view.image as usize * plane.height()
                + (plane.nyquist() + plane.margin) as u32 as usize;
            let centre = row * plane.skewed_width() + plane.margin as u32 as usize;
            let (points, mut nth) = (self.list_points_near(view.normal.into()), warp.lane);
            while nth < points {
                // SAFETY: the list has that many different points.
                unsafe {
                    self.add_pixels(
                        &distances,
                        centre,
                        (*element(self.list, nth as usize)).into(),
                    )
                };
                nth += 32;
            }
            warp.barrier();
        }
    }
}
