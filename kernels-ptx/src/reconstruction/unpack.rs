//! Moves uploaded images into a batch, as float32.

use cumirror::gpu::{AtomicU32, Thread, element, kernel, read_unchecked, unroll};

use crate::types::{Address, THREADS, Unpacking};

/// The loads of this many pixels overlap in each thread.
pub const PIXELS_PER_THREAD: usize = 8;

/// The float32 with the value of a half float.
#[inline]
pub(super) fn widen(bits: u16) -> f32 {
    #[cfg(not(target_os = "cuda"))]
    return half::f16::from_bits(bits).into();
    #[cfg(target_os = "cuda")]
    // SAFETY: the instruction only computes.
    unsafe {
        let pixel;
        std::arch::asm!("cvt.f32.f16 {}, {};", out(reg32) pixel, in(reg16) bits, options(pure, nomem, nostack));
        pixel
    }
}

/// A pixel that is not finite marks its image and becomes zero, since a batched FFT may transform
/// neighbouring images together.
#[inline]
pub(super) fn finite(pixel: f32, bad: &AtomicU32) -> f32 {
    if pixel.is_finite() {
        return pixel;
    }
    bad.store(1);
    0.0
}

/// Copies images to their places in a batch. `upload` holds float32 pixels, or pairs of half floats.
///
/// # Safety
/// The launch has a row of blocks for each image, with a thread for each [`PIXELS_PER_THREAD`].
/// `upload` holds those images, and `pixels` has their places.
#[kernel(block = THREADS)]
pub unsafe fn unpack(
    thread: Thread,
    pixels: *mut [f32],
    bad: &[AtomicU32],
    upload: &[f32],
    how: Unpacking,
) {
    let places = [
        thread.block_idx()[0],
        thread.block_idx()[1],
        thread.thread_idx()[0],
    ];
    // SAFETY: the caller's promise.
    unsafe { copy(places, pixels, bad, upload, how) }
}

/// The same, from memory that need not be a mirror's.
///
/// # Safety
/// As for [`unpack`], and nothing writes or frees the images until the kernel has run.
#[kernel(block = THREADS)]
pub unsafe fn unpack_from(
    thread: Thread,
    pixels: *mut [f32],
    bad: &[AtomicU32],
    images: Address,
    how: Unpacking,
) {
    let places = [
        thread.block_idx()[0],
        thread.block_idx()[1],
        thread.thread_idx()[0],
    ];
    // SAFETY: the caller's promise.
    unsafe {
        match how.half_floats {
            0 => copy_as(
                places,
                pixels,
                bad,
                &*images.elements::<f32>(),
                how,
                |pixel| pixel,
            ),
            _ => copy_as(places, pixels, bad, &*images.elements(), how, widen),
        }
    }
}

/// # Safety
/// As for [`unpack`].
#[inline]
unsafe fn copy(
    places: [u32; 3],
    pixels: *mut [f32],
    bad: &[AtomicU32],
    upload: &[f32],
    how: Unpacking,
) {
    // SAFETY: the caller's promise.
    unsafe {
        match how.half_floats {
            0 => copy_as(places, pixels, bad, upload, how, |pixel| pixel),
            _ => copy_as(
                places,
                pixels,
                bad,
                bytemuck::cast_slice(upload),
                how,
                widen,
            ),
        }
    }
}

/// # Safety
/// As for [`unpack`].
#[inline]
unsafe fn copy_as<T: bytemuck::Pod>(
    [block, nth, in_block]: [u32; 3],
    pixels: *mut [f32],
    bad: &[AtomicU32],
    source: &[T],
    how: Unpacking,
    to_float: impl Fn(T) -> f32,
) {
    let (len, image) = (how.side * how.side, (how.first + nth) as usize);
    let place =
        |round: usize| (block * PIXELS_PER_THREAD as u32 + round as u32) * THREADS + in_block;
    let (bad, mut own) = (&bad[image], [T::zeroed(); PIXELS_PER_THREAD]);
    unroll::<PIXELS_PER_THREAD>(|round| {
        if place(round) < len {
            // SAFETY: the pixel is one of the source's.
            own[round] = unsafe {
                read_unchecked(source, nth as usize * len as usize + place(round) as usize)
            };
        }
    });
    let first = image * (how.padded_side * how.padded_side) as usize;
    unroll::<PIXELS_PER_THREAD>(|round| {
        let mut at = place(round);
        if at < len {
            if how.padded_side != how.side {
                at = at / how.side * how.padded_side + at % how.side;
            }
            // SAFETY: the image has a place, and this pixel of it is the thread's own.
            unsafe { *element(pixels, first + at as usize) = finite(to_float(own[round]), bad) };
        }
    });
}
