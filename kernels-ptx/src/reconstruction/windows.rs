//! Cuts windows out of a frame and into a batch, as float32.

use cumirror::gpu::{AtomicU32, ImageRef, Thread, element, kernel, read_unchecked, unroll};

use super::unpack::{finite, widen};
use crate::types::{Corner, Cut, Frame, THREADS};

/// Cuts the windows from the frame's corner `first_corner` on, into the images from `first_image` on
/// of a batch. As in unpacking, a pixel that is not finite marks its image.
///
/// # Safety
/// The launch has a block for each window. The frame has at least one row, whose words hold the cut's
/// `frame_width` pixels, at least one. `pixels` has those images, of a `padded_side` of at least the cut's.
#[kernel(block = THREADS)]
pub unsafe fn cut_windows(
    thread: Thread,
    pixels: *mut [f32],
    bad: &[AtomicU32],
    frame: &Frame,
    cut: Cut,
    [first_corner, first_image, padded_side]: [u32; 3],
) {
    let (block, in_block) = (thread.block_idx()[0], thread.thread_idx()[0]);
    let window = Window {
        words: frame.words,
        cut,
        corner: frame.corners[(first_corner + block) as usize],
        in_block: in_block as i32,
    };
    let mut mean = 0.0;
    if cut.masked != 0 {
        // Pixels may be counts in the thousands, so they are added as differences from one of them.
        let (usual, mut sum, mut count) = (window.pixel(0, 0), 0.0, 0.0);
        window.for_each_pixel(
            |x, y| cut.is_background(x, y),
            |_, _, pixel| (sum, count) = (sum + (pixel - usual), count + 1.0),
        );
        let (sum, count): (f32, f32) = (thread.block_sum(sum), thread.block_sum(count));
        mean = if count > 0.0 {
            usual + sum / count
        } else {
            0.0
        };
    }
    let image = (first_image + block) as usize;
    let (first, bad) = (image * (padded_side * padded_side) as usize, &bad[image]);
    window.for_each_pixel(
        |_, _| true,
        |x, y, pixel| {
            let at = first + (y as u32 * padded_side + x as u32) as usize;
            // SAFETY: the image has a place, and this pixel of it is the thread's own.
            unsafe { *element(pixels, at) = finite(cut.treat(pixel, x, y, mean), bad) };
        },
    );
}

/// One window of a frame that is as [`cut_windows`] needs it.
struct Window<'a> {
    words: ImageRef<'a, u32>,
    cut: Cut,
    corner: Corner,
    in_block: i32,
}

impl Window<'_> {
    /// Beyond the frame, it repeats the frame's edge.
    #[inline]
    fn pixel(&self, x: i32, y: i32) -> f32 {
        let y = (self.corner.y + y)
            .min(self.words.height() as i32 - 1)
            .max(0) as usize;
        let x = (self.corner.x + x).min(self.cut.frame_width - 1).max(0) as usize;
        // SAFETY: the frame has that row, and the row that pixel.
        unsafe {
            let row = self.words.row(y).unwrap_unchecked();
            match self.cut.half_floats {
                0 => f32::from_bits(read_unchecked(row, x)),
                _ => widen(read_unchecked(bytemuck::cast_slice(row), x)),
            }
        }
    }

    /// Calls `visit(x, y, pixel)` for this thread's share of the pixels that are wanted.
    #[inline]
    fn for_each_pixel(
        &self,
        is_wanted: impl Fn(i32, i32) -> bool,
        mut visit: impl FnMut(i32, i32, f32),
    ) {
        /// The loads of this many pixels overlap.
        const AT_ONCE: usize = 4;
        let mut y = self.in_block / 32;
        while y < self.cut.side {
            let mut first = self.in_block % 32;
            while first < self.cut.side {
                let column = |nth: usize| first + 32 * nth as i32;
                let is_taken = |nth| column(nth) < self.cut.side && is_wanted(column(nth), y);
                let mut own = [0.0; AT_ONCE];
                unroll::<AT_ONCE>(|nth| {
                    if is_taken(nth) {
                        own[nth] = self.pixel(column(nth), y);
                    }
                });
                unroll::<AT_ONCE>(|nth| {
                    if is_taken(nth) {
                        visit(column(nth), y, own[nth]);
                    }
                });
                first += 32 * AT_ONCE as i32;
            }
            y += THREADS as i32 / 32;
        }
    }
}
