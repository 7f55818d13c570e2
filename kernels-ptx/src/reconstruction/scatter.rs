//! Trilinear and nearest-neighbour insertion: each lane takes a pixel, and adds it to the points around it.

use cumirror::gpu::{Thread, floor_to_int, kernel, read_unchecked};
use glam::{IVec3, Vec3, Vec3A};

use super::queue::{PixelQueue, QueuedPixel, QueuedRows};
use super::sweep::{Method, Sweep, WarpMemory};
use super::tile::{self, Deposit, NOWHERE, Tile};
use crate::batch::Rows;
use crate::maths::bounds::Bounds;
use crate::maths::ctf::{self, Aberration};
use crate::maths::ewald;
use crate::maths::interpolation::{on_sphere, position, snapped};
use crate::types::{
    BRICK_SIDE, Batch, BatchRef, Brick, Cell, Complex, PackedPixel, Pixel, Sum, SumsLayout, Tables,
    TablesRef, Treatment, View,
};
use crate::warp::Warp;

/// The warps of a block on cards with much shared memory.
pub const LARGE_BLOCK: usize = 4;
/// The warps of a block on the others, where more warps fit in smaller blocks.
pub const SMALL_BLOCK: usize = 2;
/// The shared memory that [`scatter`] takes for each warp.
pub const BYTES_PER_WARP: usize = size_of::<WarpMemory<QueuedRows>>();

/// The lanes that share the rows of one view. More lanes work the view out more often; fewer mix more
/// views in each 32 pixels, whose loads then fall in more cache lines.
const LANES_PER_VIEW: u32 = 4;

/// How a pixel is weighted, and shared among the grid points around it.
pub trait Footprint {
    /// The CTF [is plain](ctf::is_plain). That halves the loads of treatments, which bound insertion.
    const IS_PLAIN: bool = false;
    /// The views are curved, and each image has two spectra that are centred and corrected already.
    const HAS_SIDEBANDS: bool = false;
    /// All of a pixel goes to the nearest point.
    const IS_NEAREST: bool = false;
}

/// Among eight points.
pub enum Trilinear {}
/// The same, with a plain CTF.
pub enum Plain {}
/// Among eight points, on the Ewald sphere.
pub enum Sidebands {}
/// All to the nearest point.
pub enum Nearest {}

impl Footprint for Trilinear {}

impl Footprint for Plain {
    const IS_PLAIN: bool = true;
}

impl Footprint for Sidebands {
    const HAS_SIDEBANDS: bool = true;
}

impl Footprint for Nearest {
    const IS_NEAREST: bool = true;
}

/// Inserts the views that name `target` into the sums, and leaves out the images that are `bad`.
///
/// Six large blocks fit Hopper's shared memory, but would spill registers. Five small ones fit any
/// card's registers with room to spare.
///
/// # Safety
/// The batch is [consistent](super#a-consistent-batch) with a flag in `bad` and a half spectrum in
/// `spectra` for each image, or two if they are sidebands. The bricks and the shape are as for any
/// [sweep](super::sweep), and `cells` are laid out as `layout` says.
#[kernel(
    block = 32 * WARPS,
    min_blocks = 5,
    instances(
        <Plain, LARGE_BLOCK>, <Trilinear, LARGE_BLOCK>, <Sidebands, LARGE_BLOCK>, <Nearest, LARGE_BLOCK>,
        <Plain, SMALL_BLOCK>, <Trilinear, SMALL_BLOCK>, <Sidebands, SMALL_BLOCK>, <Nearest, SMALL_BLOCK>,
    )
)]
pub unsafe fn scatter<F: Footprint, const WARPS: usize>(
    thread: Thread,
    cells: *mut [Sum],
    layout: &SumsLayout,
    bricks: &[Brick],
    tables: &Tables,
    batch: &Batch,
    spectra: &[Complex],
    bad: &[u32],
    target: u32,
    #[shared] memory: *mut [WarpMemory<QueuedRows>; WARPS],
) {
    // SAFETY: the caller's promise.
    unsafe {
        let sweep = Sweep::new(thread, bricks, memory);
        let method = Scatter::<F> {
            warp: sweep.warp,
            tables,
            batch,
            spectra,
            bad,
            tile: sweep.tile(),
            queue: PixelQueue::new(sweep.warp, sweep.extra()),
            origin: sweep.origin(),
            waits: false,
            held: QueuedPixel::default(),
            deposit: Deposit {
                cell: Cell::default(),
                below: IVec3::new(NOWHERE, 0, 0),
                past: Vec3::ZERO,
            },
            footprint: std::marker::PhantomData,
        };
        sweep.run(method, (layout, cells), batch.views, target);
    }
}

/// A warp's work on its tile. The buffers are consistent, as [`scatter`] needs them.
struct Scatter<'a, F> {
    warp: Warp<'a>,
    tables: TablesRef<'a>,
    batch: BatchRef<'a>,
    spectra: &'a [Complex],
    bad: &'a [u32],
    tile: Tile<'a>,
    queue: PixelQueue<'a>,
    origin: IVec3,
    /// Whether the lane had to wait, and so keeps its pixel for the next step.
    waits: bool,
    /// The last pixel that the lane got. It is always one of the batch.
    held: QueuedPixel,
    /// Each step spreads the last one's deposit, while its own loads are under way.
    deposit: Deposit,
    footprint: std::marker::PhantomData<F>,
}

impl<F: Footprint> Scatter<'_, F> {
    #[inline]
    fn flattened(bounds: Bounds, view: &View) -> Bounds {
        if F::HAS_SIDEBANDS {
            bounds.flattened(view)
        } else {
            bounds
        }
    }

    #[inline]
    fn spread(&self) {
        // SAFETY: `step` sends the deposit of a lane that must wait to nowhere.
        unsafe { self.tile.spread(&self.deposit) }
    }

    /// Takes up to 32 pixels from the queue.
    #[inline]
    fn step(&mut self) {
        let has_pixel = self.queue.pop(!self.waits, &mut self.held) | self.waits;
        let QueuedPixel { view, image, pixel } = self.held;
        let (plane, is_mirrored) = (self.tables.plane, pixel.is_mirrored());
        let index = plane.spectrum_index(pixel.stored());
        // SAFETY: the pixel is one of the batch, and the buffers are consistent.
        let (view, treatment, raw) = unsafe {
            let view = read_unchecked(self.batch.views, view as usize);
            // The mate of a pixel on one side of the Ewald sphere lies on the other.
            let spectrum = match F::HAS_SIDEBANDS {
                true => 2 * image + (view.sideband ^ u32::from(is_mirrored)),
                false => image,
            };
            let raw = read_unchecked(
                self.spectra,
                spectrum as usize * plane.spectrum_len() + index,
            );
            (
                view,
                read_unchecked(self.batch.treatments, image as usize),
                raw,
            )
        };
        // The loads should be under way during the spread, and ptxas needs a hint to leave them so. Each
        // footprint has the one that is faster for it: a branch, which the loads cannot follow, or a shuffle
        // that changes nothing, which their uses cannot precede.
        if !F::IS_PLAIN || self.warp.ballot(self.deposit.below.x != NOWHERE) != 0 {
            self.spread();
        }
        let pixel = match F::IS_PLAIN {
            true => pixel,
            false => PackedPixel(
                self.warp
                    .value_in(self.warp.lane, PackedPixel::new(pixel).0),
            )
            .unpack(),
        };

        let mut place = position(&view, pixel.frequency());
        if F::HAS_SIDEBANDS {
            place = on_sphere(&view, place);
        }
        let mut below = IVec3::from(place.to_array().map(floor_to_int)) - self.origin;
        // On the plane x = 0 both a pixel and its mate qualify; the stored one is taken.
        let is_ours = (place.x > 0.0) | ((place.x == 0.0) & !is_mirrored);
        let adds = has_pixel & tile::is_reached_from(below) & is_ours;
        self.waits = self.tile.must_wait(adds, below);
        if !adds | self.waits {
            below.x = NOWHERE;
        }
        let past = place - place.floor();
        self.deposit = Deposit {
            cell: self
                .weigh(pixel, raw, &treatment, index)
                .conjugate_if(is_mirrored),
            below,
            past: if F::IS_NEAREST {
                past.map(snapped)
            } else {
                past
            },
        };
    }

    /// The datum and the weight of a pixel of the batch, or of its mate: whichever is stored, at `index`.
    #[inline]
    fn weigh(&self, pixel: Pixel, raw: Complex, treatment: &Treatment, index: usize) -> Cell {
        let (correction, k) = (&self.tables.correction, pixel.stored().frequency());
        let cell = if F::IS_PLAIN {
            let value = ctf::centred(raw, treatment, k, Aberration::NONE);
            ctf::weighted(value, ctf::plain_value(treatment, k), treatment)
        } else {
            // SAFETY: the pixel is one of the batch, and the buffers are consistent.
            let aberration = unsafe { self.tables.aberration_unchecked(treatment, index) };
            match F::HAS_SIDEBANDS {
                true => Cell::new(raw, ewald::weight(correction, treatment, k, aberration)),
                false => ctf::sample(raw, correction, treatment, k, aberration),
            }
        };
        if index == 0 {
            ctf::at_origin(cell, correction)
        } else {
            cell
        }
    }

    /// Each [`LANES_PER_VIEW`] lanes bring a view, or none.
    ///
    /// # Safety
    /// A lane that has a view names one of the batch's.
    #[inline]
    unsafe fn take_views(&mut self, has_view: bool, number: u32) {
        let bounds = Self::catchment(self.origin);
        // SAFETY: the view is one of the batch, and the buffers are consistent.
        let (mut rows, image, is_bad) = unsafe {
            let view = read_unchecked(self.batch.views, if has_view { number } else { 0 } as usize);
            let rows = Rows::new(&view, bounds, Self::flattened(bounds, &view), &self.tables);
            (
                rows,
                view.image,
                read_unchecked(self.bad, view.image as usize) != 0,
            )
        };
        if !has_view {
            rows.clear();
        }
        let mut nth = self.warp.lane % LANES_PER_VIEW;
        while self.warp.ballot(rows.has(nth)) != 0 {
            let mut run = rows.run(nth);
            if is_bad {
                run.len = 0;
            }
            self.queue.push(run, number, image);
            while self.queue.len() >= 32 {
                self.step();
            }
            nth += LANES_PER_VIEW;
        }
    }
}

impl<F: Footprint> Method for Scatter<'_, F> {
    /// Pixels at a negative x are left to their mates.
    #[inline]
    fn catchment(origin: IVec3) -> Bounds {
        let low = origin - 1;
        let mut bounds = Bounds::new(low.with_x(low.x.max(0)), origin + BRICK_SIDE);
        if F::IS_NEAREST {
            // The nearest point is at most half a step away.
            bounds.reach -= Vec3A::new(if origin.x > 0 { 0.5 } else { 0.0 }, 0.5, 0.5);
        }
        bounds
    }

    #[inline]
    fn reaches(&self, view: &View, catchment: Bounds) -> bool {
        Self::flattened(catchment, view).is_crossed_by(view)
    }

    #[inline]
    unsafe fn take(&mut self, count: u32, view: u32) {
        let mut taken = 0;
        while taken < count {
            let lane = taken + self.warp.lane / LANES_PER_VIEW;
            // SAFETY: the caller vouches for the views of the first `count` lanes.
            unsafe { self.take_views(lane < count, self.warp.value_in(lane, view)) };
            taken += 32 / LANES_PER_VIEW;
        }
    }

    #[inline]
    fn finish(&mut self) {
        while self.queue.len() > 0 || self.warp.ballot(self.waits) != 0 {
            self.step();
        }
        self.spread();
    }
}
