//! How a loss changes with each view's rotation and shift, given the spectra of its gradient with
//! respect to the images.
//!
//! A block takes a band of one view's rows, so no two write to one place and the result repeats exactly.

use cumirror::gpu::{Thread, element, floor_to_int, kernel, read_unchecked, unroll};
use glam::IVec3;

use super::slices::StoredPixel;
use crate::maths::interpolation::{GRADIENT_TERMS, corner, gradient_terms, position};
use crate::types::{Batch, Complex, Cube, Pixel, Plane, Span, THREADS, Tables};
use crate::warp::Warp;

/// The rows of a view that one block takes.
const BAND_ROWS: u32 = 32;
/// A warp covers 8 by 4 pixels at a time, which lie closer together in the cube than 32 in a row.
const BAND_COLUMNS: u32 = THREADS / BAND_ROWS;
const WARPS: usize = THREADS as usize / 32;

impl Plane {
    /// In how many bands [`sum_gradients`] sums a view.
    pub fn gradient_bands(self) -> usize {
        self.rows().div_ceil(BAND_ROWS as usize)
    }
}

/// Writes the sums of each band of each view.
///
/// # Safety
/// The batch is [consistent](super#a-consistent-batch). The launch has a row of blocks for each view,
/// with one for each band, and `bands` has as many.
#[kernel(block = THREADS, min_blocks = 4)]
pub unsafe fn sum_gradients(
    thread: Thread,
    bands: *mut [[f32; GRADIENT_TERMS]],
    cube: &Cube,
    spectra: &[Complex],
    tables: &Tables,
    batch: &Batch,
    #[shared] of_warps: *mut [[f32; GRADIENT_TERMS]; WARPS],
) {
    let ([band, image, _], in_block) = (thread.block_idx(), thread.thread_idx()[0]);
    let row = band * BAND_ROWS + in_block / BAND_COLUMNS;
    let (ky, mut sums) = (row as i32 - tables.plane.nyquist(), [0.0; GRADIENT_TERMS]);
    // SAFETY: the caller vouches for the indices. All threads come to the sums over the warps and to
    // the barrier, which parts the writing of those from their reading.
    unsafe {
        let (view, mut span) = (
            read_unchecked(batch.views, image as usize),
            Span { first: 0, last: -1 },
        );
        if ky <= tables.plane.nyquist() {
            span = read_unchecked(tables.spans, (view.first_span + row) as usize);
        }
        let mut kx = span.first.max(i32::from(ky < 0)) + (in_block % BAND_COLUMNS) as i32;
        while kx <= span.last {
            let pixel = Pixel::new(kx, ky);
            let stored = StoredPixel::new(&tables, &batch, view.image, pixel);
            let loss =
                read_unchecked(spectra, stored.first + stored.index) * stored.factor.conjugate();
            let place = position(&view, pixel.frequency());
            let sign = if place.x < 0.0 { -1.0 } else { 1.0 };
            let place = sign * place;
            let (below, mut corners) = (
                IVec3::from(place.to_array().map(floor_to_int)),
                [Complex::default(); 8],
            );
            unroll::<8>(|number| {
                corners[number] =
                    cube.sliced(below + IVec3::from(corner(number).map(|at| at as i32)));
            });
            let terms = gradient_terms(
                corners,
                (place, place - place.floor()),
                (pixel.frequency(), sign),
                loss,
            );
            unroll::<GRADIENT_TERMS>(|term| sums[term] += terms[term]);
            kx += BAND_COLUMNS as i32;
        }

        let warp = Warp::new(thread);
        let sums = sums.map(|sum| warp.sum(sum));
        if warp.lane == 0 {
            *element(of_warps, in_block as usize / 32) = sums;
        }
        thread.barrier();
        let term = in_block as usize;
        if term < GRADIENT_TERMS {
            let own = image as usize * tables.plane.gradient_bands() + band as usize;
            (*element(bands, own))[term] = (*of_warps).iter().map(|sums| sums[term]).sum();
        }
    }
}
