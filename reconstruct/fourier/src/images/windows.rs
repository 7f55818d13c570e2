//! Images that are cut out of larger ones, as particles are out of a tilt series.

use cumirror_kernels::{Corner, Cut};
use half::f16;
use half::slice::HalfFloatSliceExt;
use serde::{Deserialize, Serialize};

use super::stack::{Encoding, ImageReader};
use crate::error::{Invalid, SourceError, require, within};
use crate::settings::SIDES;

/// The most pixels along an edge of a frame.
const LARGEST_EDGE: usize = 1 << 16;

/// A large image, and the places where windows are cut out of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// The width in pixels, up to 65,536.
    pub width: usize,
    /// The height in pixels, up to 65,536.
    pub height: usize,
    /// How its pixels are delivered.
    pub encoding: Encoding,
    /// For each window, the x and y of the pixel that lands at its index `side / 2`. Where a window
    /// reaches past the frame, the frame's edge is repeated.
    pub centres: Vec<[i32; 2]>,
}

impl Frame {
    /// The size of one row as it is delivered.
    pub fn row_bytes(&self) -> usize {
        self.width * self.encoding.bytes_per_pixel()
    }
}

/// What is done to every window.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cutting {
    /// The width of a window, in the frames' pixels.
    pub side: usize,
    /// Take off the mean of the pixels outside the inscribed circle, and fade to 0 at that circle
    /// with a raised cosine five pixels wide.
    pub is_masked: bool,
    /// Multiplies the pixels. It is negative where the particles are dark.
    pub gain: f32,
}

impl Cutting {
    /// Windows of this side that are plain copies of the pixels.
    pub fn new(side: usize) -> Self {
        Self {
            side,
            is_masked: false,
            gain: 1.0,
        }
    }

    /// The first pixel of a window. A centre far outside the frame is moved nearer, which gives the same
    /// pixels and cannot overflow.
    pub(crate) fn corner(self, centre: [i32; 2]) -> Corner {
        let reach = 2 * LARGEST_EDGE as i32;
        let [x, y] = centre.map(|at| at.clamp(-reach, reach) - self.side as i32 / 2);
        Corner { x, y }
    }

    pub(crate) fn of(self, frame: &Frame) -> Cut {
        Cut {
            frame_width: frame.width as i32,
            side: self.side as i32,
            gain: self.gain,
            masked: self.is_masked.into(),
            half_floats: (frame.encoding == Encoding::F16).into(),
        }
    }
}

/// The pixels of numbered frames.
pub trait FrameSource: Sync {
    /// Fills `rows` with consecutive rows of `frame`, from `first_row`. Each has the frame's
    /// [`row_bytes`](Frame::row_bytes). Several threads read one frame at once.
    fn read_rows(
        &self,
        frame: u32,
        first_row: usize,
        rows: &mut [&mut [u8]],
    ) -> Result<(), SourceError>;
}

/// An [`ImageSource`](crate::ImageSource) whose stacks are frames, and whose images are their windows.
///
/// An engine reads each frame once for all its windows. A GPU gets the frame as a pitched image,
/// and cuts them itself.
#[derive(Clone, Copy)]
pub struct Windows<'a> {
    pub(super) cutting: Cutting,
    pub(super) frames: &'a [Frame],
    pixels: &'a dyn FrameSource,
}

impl<'a> Windows<'a> {
    /// The values are checked when they are used.
    pub fn new(cutting: Cutting, frames: &'a [Frame], pixels: &'a dyn FrameSource) -> Self {
        Self {
            cutting,
            frames,
            pixels,
        }
    }

    /// A reader that outlives `self`. It reads the frame's rows anew for each window.
    pub fn into_reader(self) -> Box<dyn ImageReader + 'a> {
        Box::new(self)
    }

    pub(crate) fn cutting(&self) -> Cutting {
        self.cutting
    }

    pub(crate) fn frames(&self) -> &'a [Frame] {
        self.frames
    }

    pub(crate) fn pixels(&self) -> &'a dyn FrameSource {
        self.pixels
    }

    pub(crate) fn check(&self) -> Result<(), Invalid> {
        self.frames
            .iter()
            .try_for_each(|frame| self.check_with(frame))
    }

    fn check_with(&self, frame: &Frame) -> Result<(), Invalid> {
        within("cutting.side", self.cutting.side, SIDES)?;
        let gain = self.cutting.gain;
        require(gain.is_finite(), "cutting.gain", "must be finite")?;
        within("frame.width", frame.width, 1..=LARGEST_EDGE)?;
        within("frame.height", frame.height, 1..=LARGEST_EDGE)?;
        within("frame.centres", frame.centres.len(), 0..=u32::MAX as usize)
    }
}

impl std::fmt::Debug for Windows<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Windows")
            .field("cutting", &self.cutting)
            .field("frames", &self.frames.len())
            .finish_non_exhaustive()
    }
}

impl ImageReader for Windows<'_> {
    fn read(&mut self, stack: u32, first: u32, out: &mut [u8]) -> Result<(), SourceError> {
        let frame = (self.frames.get(stack as usize)).ok_or("there is no such frame")?;
        self.check_with(frame).map_err(crate::Error::from)?;
        let (side, words) = (self.cutting.side, frame.row_bytes().div_ceil(4));
        let (mut band, mut image) = (Vec::<u32>::new(), vec![0.0; side * side]);
        for (out, window) in (out.chunks_exact_mut(4 * side * side)).zip(first as usize..) {
            let centre = frame.centres.get(window).ok_or("there is no such window")?;
            let corner = self.cutting.corner(*centre);
            let [top, bottom] = [0, side as i32 - 1]
                .map(|down| (corner.y + down).clamp(0, frame.height as i32 - 1) as usize);
            band.resize((bottom + 1 - top) * words, 0);
            let rows = (band.chunks_mut(words))
                .map(|row| &mut bytemuck::cast_slice_mut(row)[..frame.row_bytes()]);
            (self.pixels).read_rows(stack, top, &mut Vec::from_iter(rows))?;
            let row =
                |y: i32| &band[((y.max(0) as usize).clamp(top, bottom) - top) * words..][..words];
            cut_window(self.cutting.of(frame), corner, row, &mut image, side);
            out.copy_from_slice(bytemuck::cast_slice(&image));
        }
        Ok(())
    }
}

/// Fills the start of each `stride` pixels of `image` with a row of one window. `row` gives the
/// frame's row that is nearest to a y.
#[inline(always)]
pub fn cut_window<'f>(
    cut: Cut,
    corner: Corner,
    row: impl Fn(i32) -> &'f [u32],
    image: &mut [f32],
    stride: usize,
) {
    let side = cut.side as usize;
    let (mut sum, mut count) = (0.0, 0_u32);
    for (y, pixels) in image.chunks_exact_mut(stride).enumerate() {
        let pixels = &mut pixels[..side];
        copy_row(cut, row(corner.y + y as i32), corner.x, pixels);
        if cut.masked != 0 {
            for (x, &pixel) in pixels.iter().enumerate() {
                if cut.is_background(x as i32, y as i32) {
                    (sum, count) = (sum + f64::from(pixel), count + 1);
                }
            }
        }
    }
    let mean = (sum / f64::from(count.max(1))) as f32;
    for (y, pixels) in image.chunks_exact_mut(stride).enumerate() {
        for (x, pixel) in pixels[..side].iter_mut().enumerate() {
            *pixel = cut.treat(*pixel, x as i32, y as i32, mean);
        }
    }
}

/// Fills `pixels` from column `first` of a frame's row.
#[inline(always)]
fn copy_row(cut: Cut, words: &[u32], first: i32, pixels: &mut [f32]) {
    let (last, len) = (cut.frame_width - 1, pixels.len());
    let [start, end] = [first, first + len as i32 - 1].map(|x| x.clamp(0, last) as usize);
    let before = ((-first).max(0) as usize).min(len - 1);
    let inside = before..before + end + 1 - start;
    let copied = &mut pixels[inside.clone()];
    match cut.half_floats {
        0 => copied.copy_from_slice(bytemuck::cast_slice(&words[start..=end])),
        _ => bytemuck::cast_slice::<_, f16>(words)[start..=end].convert_to_f32_slice(copied),
    }
    let edges = [pixels[inside.start], pixels[inside.end - 1]];
    pixels[..inside.start].fill(edges[0]);
    pixels[inside.end..].fill(edges[1]);
}
