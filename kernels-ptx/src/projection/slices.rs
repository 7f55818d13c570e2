//! Central slices of a map's padded spectrum, and the adjoint of taking them.
//!
//! Both turn the loops inside out as insertion does: a block holds one brick of the spectrum in
//! shared memory, and serves every view of the batch that crosses it. So the spectrum is swept once
//! a batch, and no list of work has to be sorted.
//!
//! Each kernel needs a [consistent](super#a-consistent-batch) batch, and a block for each of the
//! [`slice_bricks`](crate::slice_bricks) of the cube's grid. `rows_per_view` is the most rows of one
//! view that can touch a brick.

use cumirror::gpu::{AtomicF32, AtomicU64, Thread, element, kernel, read_unchecked, unroll};

use super::walk::{Column, EDGE, Tile, Visit, Walk, Worklist, tile_index};
pub use super::walk::{SLICE_BRICK_SIDE, SLICE_THREADS};
use crate::maths::ctf;
use crate::maths::interpolation::{corner, corner_share, shares};
use crate::types::{Batch, BatchRef, Brick, Complex, Cube, CubeShape, Pixel, Tables, TablesRef};

/// A pixel of a view's full spectrum, or its mate: whichever is stored.
pub(super) struct StoredPixel {
    /// Where its image's half spectrum starts, and its own index in that.
    pub first: usize,
    pub index: usize,
    /// What the microscope multiplies the slice by there.
    pub factor: Complex,
}

impl StoredPixel {
    /// # Safety
    /// The batch is consistent, and the pixel lies within the spans of one of its images.
    #[inline]
    pub unsafe fn new(
        tables: &TablesRef<'_>,
        batch: &BatchRef<'_>,
        image: u32,
        pixel: Pixel,
    ) -> Self {
        let (index, k) = (
            tables.plane.spectrum_index(pixel.stored()),
            pixel.stored().frequency(),
        );
        // SAFETY: the caller's promise.
        let (treatment, aberration) = unsafe {
            let treatment = read_unchecked(batch.treatments, image as usize);
            (treatment, tables.aberration_unchecked(&treatment, index))
        };
        let ctf = ctf::value(&tables.correction, &treatment, k, aberration);
        Self {
            first: image as usize * tables.plane.spectrum_len(),
            index,
            factor: ctf::microscope_factor(ctf, &treatment, k, aberration),
        }
    }
}

/// Writes each view's slice to the pixels of its spectrum that lie within its spans. With `SUBTRACTS`,
/// it takes the slice out of the forward transform of an image instead.
///
/// Left alone, the compiler takes so many registers that only two blocks fit a multiprocessor.
///
/// # Safety
/// See the module.
#[kernel(block = SLICE_THREADS, min_blocks = 4, instances(false, true))]
pub unsafe fn take_slices<const SUBTRACTS: bool>(
    thread: Thread,
    spectra: *mut [Complex],
    cube: &Cube,
    bricks: &[Brick],
    tables: &Tables,
    batch: &Batch,
    rows_per_view: u32,
    #[shared] tile: *mut Tile,
    #[shared] list: *mut Worklist,
) {
    /// The loads of this many points overlap.
    const AT_ONCE: usize = 9;
    // SAFETY: each thread fills its own points of the tile, and the walk has the block meet before any
    // is read. Each pixel is visited once, and the caller vouches for the indices.
    unsafe {
        let brick = read_unchecked(bricks, thread.block_idx()[0] as usize);
        if let Some(column) = Column::of(&brick, thread.thread_idx()[0]) {
            unroll::<{ (EDGE as usize).div_ceil(AT_ONCE) }>(|round| {
                let (first, mut points) = (round * AT_ONCE, [Complex::default(); AT_ONCE]);
                let exists = |nth: usize| first + nth < EDGE as usize;
                unroll::<AT_ONCE>(|nth| {
                    if exists(nth) {
                        points[nth] = cube.sliced(column.point(first + nth));
                    }
                });
                unroll::<AT_ONCE>(|nth| {
                    if exists(nth) {
                        *element(tile, column.index(first + nth)) = points[nth];
                    }
                });
            });
        }

        let plane = tables.plane;
        let put = |index: usize, value: Complex| {
            let pixel = element(spectra, index);
            *pixel = if SUBTRACTS {
                *pixel - value * (plane.side * plane.side) as f32
            } else {
                value
            };
        };
        Walk::new(thread, brick, tables, batch.views, rows_per_view, list).run(|visit| {
            let Visit {
                image,
                pixel,
                below,
                past,
            } = visit;
            let mut sum = Complex::default();
            unroll::<8>(|number| {
                let point = *element(
                    tile,
                    below as usize + tile_index(corner(number).map(|at| at as u32)) as usize,
                );
                sum = sum + point * corner_share(past, corner(number));
            });
            let stored = StoredPixel::new(&tables, &batch, image, pixel);
            let mut value = sum.conjugate_if(pixel.is_mirrored()) * stored.factor;
            // cuFFT needs the column kx = 0 to be Hermitian.
            if stored.index == 0 {
                value.im = 0.0;
            }
            put(stored.first + stored.index, value);
            let Pixel { kx, ky } = pixel.stored();
            if (kx == 0) & (ky > 0) & (2 * ky < plane.side) {
                put(
                    stored.first + plane.spectrum_index(Pixel::new(0, -ky)),
                    value.conjugate(),
                );
            }
        });
    }
}

/// Adds the adjoint of [`take_slices`] to the cube's points.
///
/// A stored pixel stands for its mate too, and so does a point of the cube once
/// [`fold_cube`](super::cube::fold_cube) has run. Frequency zero has no mate, and counts half.
///
/// # Safety
/// See the module.
#[kernel(block = SLICE_THREADS, min_blocks = 4)]
pub unsafe fn spread_slices(
    thread: Thread,
    points: *mut [Complex],
    shape: &CubeShape,
    spectra: &[Complex],
    bricks: &[Brick],
    tables: &Tables,
    batch: &Batch,
    rows_per_view: u32,
    #[shared] tile: *mut Tile,
    #[shared] list: *mut Worklist,
) {
    // SAFETY: each thread clears its own points of the tile, and later reads its own column. The block
    // meets after the clearing and at the end of the walk. The additions between those are atomic, as are
    // those to the cube. The caller vouches for the indices.
    unsafe {
        let brick = read_unchecked(bricks, thread.block_idx()[0] as usize);
        // Clearing by columns would have rustc copy the whole walk, for threads with one and without.
        unroll::<{ EDGE.pow(3).div_ceil(SLICE_THREADS) as usize }>(|round| {
            let index = thread.thread_idx()[0] + round as u32 * SLICE_THREADS;
            if index < EDGE.pow(3) {
                *element(tile, index as usize) = Complex::default();
            }
        });
        thread.barrier();
        Walk::new(thread, brick, tables, batch.views, rows_per_view, list).run(|visit| {
            let Visit {
                image,
                pixel,
                below,
                past,
            } = visit;
            let stored = StoredPixel::new(&tables, &batch, image, pixel);
            let value =
                read_unchecked(spectra, stored.first + stored.index) * stored.factor.conjugate();
            let value = match stored.index {
                0 => Complex::new(0.5 * value.re, 0.0),
                _ => value.conjugate_if(pixel.is_mirrored()),
            };
            unroll::<4>(|row| {
                let [_, y, z] = corner(2 * row);
                let share = shares(past.y)[y] * shares(past.z)[z];
                // Both neighbours along x are tried before either is waited for.
                let additions = [0, 1].map(|x| {
                    let point = element(
                        tile,
                        below as usize + tile_index([x, y, z].map(|at| at as u32)) as usize,
                    );
                    Addition::start(
                        AtomicU64::from_ptr(point.cast()),
                        value * (share * shares(past.x)[x]),
                    )
                });
                unroll::<2>(|x| additions[x].complete());
            });
        });
        if let Some(column) = Column::of(&brick, thread.thread_idx()[0]) {
            unroll::<{ EDGE as usize }>(|z| {
                let (point, sum) = (column.point(z), *element(tile, column.index(z)));
                if ((sum.re != 0.0) | (sum.im != 0.0)) & shape.is_sliced(point) {
                    AtomicF32::add_pair(
                        element(points, shape.index(point)).cast(),
                        [sum.re, sum.im],
                    );
                }
            });
        }
    }
}

/// Shared memory has no atomic for floats but compare-and-swap, so one swap serves both parts.
#[derive(Clone, Copy)]
struct Addition<'a> {
    sum: &'a AtomicU64,
    term: Complex,
    /// What the last attempt expected, and what it found.
    expected: u64,
    found: u64,
}

impl<'a> Addition<'a> {
    #[inline]
    fn start(sum: &'a AtomicU64, term: Complex) -> Self {
        let (expected, found) = (0, sum.load());
        Self {
            sum,
            term,
            expected,
            found,
        }
        .attempt()
    }

    #[inline]
    fn attempt(self) -> Self {
        let total = bytemuck::cast(bytemuck::cast::<_, Complex>(self.found) + self.term);
        let (Ok(found) | Err(found)) = self.sum.compare_exchange(self.found, total);
        Self {
            expected: self.found,
            found,
            ..self
        }
    }

    #[inline]
    fn complete(mut self) {
        while self.found != self.expected {
            self = self.attempt();
        }
    }
}
