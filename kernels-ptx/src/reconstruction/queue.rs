//! The rows of a view within a brick are short and unequal. So a warp queues them, and then takes
//! their pixels, one for each lane.

use cumirror::gpu::element;

use crate::batch::Run;
use crate::types::{PackedPixel, Pixel};
use crate::warp::Warp;

/// Fewer than 32 rows are waiting when up to 32 more come.
const CAPACITY: u32 = 64;

#[derive(Clone, Copy, Default)]
pub struct QueuedPixel {
    pub view: u32,
    pub image: u32,
    pub pixel: Pixel,
}

#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct QueuedRow {
    view: u32,
    first_pixel: PackedPixel,
}

/// A ring in shared memory.
#[repr(C)]
pub struct QueuedRows {
    /// Pixels are numbered through, modulo 2¹⁶. This has that of a row's first, and above it the image.
    starts: [u32; CAPACITY as usize],
    rows: [QueuedRow; CAPACITY as usize],
}

pub struct PixelQueue<'a> {
    warp: Warp<'a>,
    ring: *mut QueuedRows,
    rows_in: u32,
    rows_out: u32,
    pixels_in: u32,
    pixels_out: u32,
}

impl<'a> PixelQueue<'a> {
    /// # Safety
    /// `ring` is in shared memory, and this warp's alone.
    #[inline]
    pub unsafe fn new(warp: Warp<'a>, ring: *mut QueuedRows) -> Self {
        Self {
            warp,
            ring,
            rows_in: 0,
            rows_out: 0,
            pixels_in: 0,
            pixels_out: 0,
        }
    }

    /// The pixels that are waiting.
    #[inline]
    pub fn len(&self) -> u32 {
        self.pixels_in - self.pixels_out
    }

    /// Where the ring keeps the row with this number.
    #[inline]
    fn place(&self, row: u32) -> (*mut u32, *mut QueuedRow) {
        let (ring, at) = (self.ring, (row % CAPACITY) as usize);
        // SAFETY: both arrays have that many places.
        unsafe {
            (
                element(&raw mut (*ring).starts, at),
                element(&raw mut (*ring).rows, at),
            )
        }
    }

    /// Each lane brings one run. Fewer than 32 pixels are waiting.
    #[inline]
    pub fn push(&mut self, run: Run, view: u32, image: u32) {
        let (pixels, bringing) = (self.warp.scan(run.len), self.warp.ballot(run.len > 0));
        if run.len > 0 {
            let (start, row) = self.place(self.rows_in + self.warp.rank_in(bringing));
            let first_pixel = PackedPixel::new(run.first);
            // SAFETY: each lane writes a free place of its own.
            unsafe {
                *start = (self.pixels_in + pixels.start) & 0xffff | image << 16;
                *row = QueuedRow { view, first_pixel };
            }
        }
        self.rows_in += bringing.count_ones();
        self.pixels_in += pixels.total;
        self.warp.barrier();
    }

    /// Gives a pixel to each lane that `wants` one, while there are any. Returns whether this got one.
    #[inline]
    pub fn pop(&mut self, wants: bool, taken: &mut QueuedPixel) -> bool {
        let (warp, wanting) = (self.warp, self.warp.ballot(wants));
        let (nth, count) = (warp.rank_in(wanting), wanting.count_ones().min(self.len()));
        let next = self.rows_out + 1 + warp.lane;
        // SAFETY: nothing writes the ring now. What is read past the last row is not used.
        let next_start = unsafe { *self.place(next).0 };
        // Bit `n` of `ends` is set if a new row starts after the `n`th of the pixels that are waiting.
        let bit = next_start.wrapping_sub(self.pixels_out + 1) & 0xffff;
        let is_soon = (next < self.rows_in) & (bit < 32);
        let ends = warp.union(if is_soon { 1 << bit } else { 0 });
        let rows_before = |pixels: u32| (ends & !u32::MAX.unbounded_shl(pixels)).count_ones();
        let gets = wants & (nth < count);
        if gets {
            let (start, row) = self.place(self.rows_out + rows_before(nth));
            // SAFETY: nothing writes the ring now.
            let (start, row) = unsafe { (*start, *row) };
            let steps = (self.pixels_out + nth).wrapping_sub(start) & 0xffff;
            *taken = QueuedPixel {
                view: row.view,
                image: start >> 16,
                pixel: row.first_pixel.further(steps).unpack(),
            };
        }
        self.pixels_out += count;
        self.rows_out = match self.len() {
            0 => self.rows_in,
            _ => self.rows_out + rows_before(count),
        };
        warp.barrier();
        gets
    }
}
