//! A block's walk over the pixels of a batch that fall in one brick of the grid.
//!
//! The brick's points are held in a tile in shared memory, whether pixels are added to them or
//! interpolated from them.

use cumirror::gpu::{AtomicU32, Thread, element, floor_to_int, read_unchecked};
use glam::{IVec3, Vec3};

use crate::batch::{Rows, Run};
use crate::maths::bounds::Bounds;
use crate::maths::interpolation::position;
use crate::types::{Brick, Complex, Pixel, TablesRef, View};
use crate::warp::Warp;

/// The edge of a brick: four of its tiles fit Hopper's shared memory.
pub const SLICE_BRICK_SIDE: i32 = 16;
/// The threads of a block.
pub const SLICE_THREADS: u32 = 384;
/// A pixel inside the brick reaches one point past its far faces.
pub const EDGE: u32 = SLICE_BRICK_SIDE as u32 + 1;
/// Few of a batch's views pass through any one brick. A block lists those among this many at a time.
const VIEWS_PER_ROUND: u32 = 2 * 32 * 32;

/// A brick's points, x fastest.
pub type Tile = [Complex; EDGE.pow(3) as usize];

/// Where a tile keeps a point.
#[inline]
pub fn tile_index([x, y, z]: [u32; 3]) -> u32 {
    (z * EDGE + y) * EDGE + x
}

/// The [`EDGE`] points of a tile that share an x and a y. A thread that takes them all works those out once.
#[derive(Clone, Copy)]
pub struct Column {
    first_index: u32,
    first_point: IVec3,
}

const _: () = assert!(EDGE * EDGE <= SLICE_THREADS, "each column has a thread");

impl Column {
    /// The column of this thread of a block, if it has one.
    #[inline]
    pub fn of(brick: &Brick, in_block: u32) -> Option<Self> {
        let within = IVec3::new((in_block % EDGE) as i32, (in_block / EDGE) as i32, 0);
        (in_block < EDGE * EDGE).then_some(Self {
            first_index: in_block,
            first_point: IVec3::from(brick.origin) + within,
        })
    }

    /// Where the tile keeps one of its points.
    #[inline]
    pub fn index(self, z: usize) -> usize {
        self.first_index as usize + tile_index([0, 0, z as u32]) as usize
    }

    /// Where that lies in the grid.
    #[inline]
    pub fn point(self, z: usize) -> IVec3 {
        self.first_point + IVec3::new(0, 0, z as i32)
    }
}

/// What a block keeps in shared memory for its walk.
#[repr(C)]
pub struct Worklist {
    /// The round's views that cross the brick, in the batch's order and counted from the round's first.
    views: [u16; VIEWS_PER_ROUND as usize],
    /// A bit for each view of the round.
    marks: [u32; VIEWS_PER_ROUND as usize / 32],
    count: u32,
    /// The first row of the listed views that no warp has taken.
    next_row: u32,
}

/// A pixel that lies in the brick.
pub struct Visit {
    pub image: u32,
    pub pixel: Pixel,
    /// The index in the tile of its lowest corner, and how far past that it lies.
    pub below: u32,
    pub past: Vec3,
}

pub struct Walk<'a> {
    thread: Thread<'a>,
    brick: Brick,
    tables: TablesRef<'a>,
    views: &'a [View],
    /// The most rows of one view that can touch a brick.
    rows_per_view: u32,
    list: *mut Worklist,
}

impl<'a> Walk<'a> {
    #[inline]
    pub fn new(
        thread: Thread<'a>,
        brick: Brick,
        tables: TablesRef<'a>,
        views: &'a [View],
        rows_per_view: u32,
        list: *mut Worklist,
    ) -> Self {
        Self {
            thread,
            brick,
            tables,
            views,
            rows_per_view,
            list,
        }
    }

    /// Calls `visit` for each pixel in the brick, of the brick's share of the views. Over all bricks,
    /// exactly one of each pixel and its mate is visited. The block meets before the first visit and
    /// after the last.
    ///
    /// # Safety
    /// The whole block of [`SLICE_THREADS`] calls this, and `list` is in its shared memory. The views'
    /// spans are among the tables'.
    #[inline]
    pub unsafe fn run(&self, mut visit: impl FnMut(Visit)) {
        let origin = IVec3::from(self.brick.origin);
        let bounds = Bounds::new(origin, origin + SLICE_BRICK_SIDE);
        // SAFETY: every thread passes the same barriers. Each warp's lanes stay together, except
        // within a visit.
        unsafe {
            let share = |nth: u32| self.views.len() as u32 * nth / self.brick.shares.max(1);
            let (warp, mut first, end) = (
                Warp::new(self.thread),
                share(self.brick.share),
                share(self.brick.share + 1),
            );
            while first < end {
                self.list_views(warp, bounds, first, (end - first).min(VIEWS_PER_ROUND));
                self.visit_listed(warp, bounds, first, &mut visit);
                self.thread.barrier();
                first += VIEWS_PER_ROUND;
            }
        }
    }

    /// Lists those of the `len` views from `first` that cross the brick.
    ///
    /// # Safety
    /// The whole block calls this, once it is done with the last list. The batch has those views.
    #[inline]
    unsafe fn list_views(&self, warp: Warp<'_>, bounds: Bounds, first: u32, len: u32) {
        let (list, in_block) = (self.list, self.thread.thread_idx()[0]);
        // SAFETY: each word of the marks and each place of the list has one writer, and barriers come
        // between the writes and the reads.
        unsafe {
            let marks = move |word: u32| element(&raw mut (*list).marks, word as usize);
            let mut nth = in_block;
            while nth - warp.lane < len {
                let crosses = nth < len
                    && bounds.is_crossed_by(&read_unchecked(self.views, (first + nth) as usize));
                let found = warp.ballot(crosses);
                if warp.lane == 0 {
                    *marks(nth / 32) = found;
                }
                nth += SLICE_THREADS;
            }
            self.thread.barrier();
            let marked = |word: u32| {
                if 32 * word < len {
                    (*marks(word)).count_ones()
                } else {
                    0
                }
            };
            let pairs = warp.scan(marked(2 * warp.lane) + marked(2 * warp.lane + 1));
            let mut word = in_block / 32;
            while 32 * word < len {
                let in_pair = if word % 2 == 1 {
                    (*marks(word - 1)).count_ones()
                } else {
                    0
                };
                let (before, found) =
                    (warp.value_in(word / 2, pairs.start) + in_pair, *marks(word));
                if found >> warp.lane & 1 != 0 {
                    let place = (before + warp.rank_in(found)) as usize;
                    *element(&raw mut (*list).views, place) = (32 * word + warp.lane) as u16;
                }
                word += SLICE_THREADS / 32;
            }
            if in_block == 0 {
                ((*list).count, (*list).next_row) = (pairs.total, 0);
            }
            self.thread.barrier();
        }
    }

    /// Warps take 32 rows of the listed views at a time, until none are left.
    ///
    /// # Safety
    /// The list is that of the views from `first`.
    #[inline]
    unsafe fn visit_listed(
        &self,
        warp: Warp<'_>,
        bounds: Bounds,
        first: u32,
        visit: &mut impl FnMut(Visit),
    ) {
        let list = self.list;
        // SAFETY: only `next_row` changes now, and atomically. The list has views of the batch, and a
        // row is only taken if views have any.
        unsafe {
            let (rows, next_row) = (
                (*list).count * self.rows_per_view,
                AtomicU32::from_ptr(&raw mut (*list).next_row),
            );
            loop {
                let taken = warp.value_in(
                    0,
                    if warp.lane == 0 {
                        next_row.fetch_add(32)
                    } else {
                        0
                    },
                );
                if taken >= rows {
                    return;
                }
                let (row, mut view, mut run) = (taken + warp.lane, 0, Run::default());
                if row < rows {
                    let per_view = std::num::NonZero::new_unchecked(self.rows_per_view);
                    view = first
                        + u32::from(*element(&raw mut (*list).views, (row / per_view) as usize));
                    let rows = Rows::new(
                        &read_unchecked(self.views, view as usize),
                        bounds,
                        bounds,
                        &self.tables,
                    );
                    run = rows.run(row % per_view);
                }
                self.visit_runs(warp, run, view, visit);
            }
        }
    }

    /// Each lane brings one run of pixels.
    ///
    /// # Safety
    /// If it has any, `view` is one of the batch's.
    #[inline]
    unsafe fn visit_runs(
        &self,
        warp: Warp<'_>,
        run: Run,
        view: u32,
        visit: &mut impl FnMut(Visit),
    ) {
        let (pixels, mut taken) = (warp.scan(run.len), 0);
        while taken < pixels.total {
            let nth = taken + warp.lane;
            let owner = pixels.owner(nth);
            let kx = warp.value_in(owner, run.first.kx.wrapping_sub_unsigned(pixels.start));
            let pixel = Pixel::new(
                kx.wrapping_add_unsigned(nth),
                warp.value_in(owner, run.first.ky),
            );
            let view = warp.value_in(owner, view);
            if nth < pixels.total {
                // SAFETY: the caller's promise.
                self.visit_pixel(
                    &unsafe { read_unchecked(self.views, view as usize) },
                    pixel,
                    visit,
                );
            }
            taken += 32;
        }
    }

    #[inline]
    fn visit_pixel(&self, view: &View, pixel: Pixel, visit: &mut impl FnMut(Visit)) {
        let place = position(view, pixel.frequency());
        let below = (IVec3::from(place.to_array().map(floor_to_int))
            - IVec3::from(self.brick.origin))
        .as_uvec3();
        // On the plane x = 0 both a pixel and its mate qualify; the stored one is visited.
        if (below.max_element() < SLICE_BRICK_SIDE as u32)
            & !((place.x == 0.0) & pixel.is_mirrored())
        {
            visit(Visit {
                image: view.image,
                pixel,
                below: tile_index(below.into()),
                past: place - place.floor(),
            });
        }
    }
}
