//! How pixels and grid points are numbered.

use bytemuck::{Pod, Zeroable};
use cumirror::Mirror;
use glam::{IVec3, Vec2};

/// The x, y and z of an index, in rows of `width` and sections of `height` rows.
#[inline(always)]
pub fn coordinates(index: usize, width: usize, height: usize) -> [usize; 3] {
    let row = index / width;
    [index % width, row % height, row / height]
}

/// The frequency at an index of a transform of `side` points. Nyquist is positive.
#[inline(always)]
pub fn frequency_at(index: usize, side: usize) -> i32 {
    if index > side / 2 {
        index as i32 - side as i32
    } else {
        index as i32
    }
}

/// A pixel of an image's full spectrum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pixel {
    /// Its frequency along x.
    pub kx: i32,
    /// Its frequency along y.
    pub ky: i32,
}

impl Pixel {
    /// From its frequencies.
    #[inline(always)]
    pub fn new(kx: i32, ky: i32) -> Self {
        Self { kx, ky }
    }

    /// Whether it is in the half of the spectrum that is stored only as its conjugate mate.
    #[inline(always)]
    pub fn is_mirrored(self) -> bool {
        (self.kx < 0) | ((self.kx == 0) & (self.ky < 0))
    }

    /// It or its mate: whichever is stored.
    #[inline(always)]
    pub fn stored(self) -> Self {
        Self::new(
            self.kx.abs(),
            if self.is_mirrored() {
                -self.ky
            } else {
                self.ky
            },
        )
    }

    /// Both frequencies.
    #[inline(always)]
    pub fn frequency(self) -> Vec2 {
        Vec2::new(self.kx as f32, self.ky as f32)
    }
}

/// A pixel in one word, which goes up by one along a row. No plane reaches beyond 2¹⁴.
#[derive(Clone, Copy, Debug)]
pub struct PackedPixel(pub(crate) i32);

impl PackedPixel {
    /// Frequency zero.
    pub const ORIGIN: Self = Self(0);

    /// The same pixel.
    #[inline(always)]
    pub fn new(pixel: Pixel) -> Self {
        Self(pixel.kx.wrapping_add(pixel.ky << 16))
    }

    /// A later one in its row.
    #[inline(always)]
    pub fn further(self, steps: u32) -> Self {
        Self(self.0.wrapping_add_unsigned(steps))
    }

    /// Its two frequencies.
    #[inline(always)]
    pub fn unpack(self) -> Pixel {
        Pixel::new((self.0 as i16).into(), self.0.wrapping_add(1 << 15) >> 16)
    }
}

/// The shape of the stored half of the Fourier grid: x from 0, y and z from `-radius - 1`, and
/// each up to `radius + 1`. x is the fastest axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Grid {
    /// No pixel is inserted farther from the origin.
    pub radius: i32,
}

impl Grid {
    /// Points along x.
    pub fn width(self) -> usize {
        self.radius as usize + 2
    }

    /// Points along y, and along z.
    pub fn side(self) -> usize {
        2 * self.radius as usize + 3
    }

    /// Points in all.
    pub fn points(self) -> usize {
        self.width() * self.side() * self.side()
    }

    /// The largest squared radius in use.
    pub fn radius_squared(self) -> usize {
        (self.radius as usize).pow(2)
    }

    /// Whether a point lies in the sphere.
    #[inline(always)]
    pub fn contains(self, point: IVec3) -> bool {
        point.length_squared() <= self.radius * self.radius
    }

    /// Where a point is stored.
    #[inline(always)]
    pub fn index(self, x: i32, y: i32, z: i32) -> usize {
        let [y, z] = [y, z].map(|at| (at + self.radius + 1) as usize);
        (z * self.side() + y) * self.width() + x as usize
    }
}

/// The shape of one image's half spectrum as [`Cell`](super::Cell)s: `kx` from `-margin`, `ky` from
/// `-side / 2 - margin`, and each up to `side / 2 + margin`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Plane {
    /// The side of the image, after padding.
    pub side: i32,
    /// A border wide enough for a blob's window: mirrored pixels on the left, zeros elsewhere.
    pub margin: i32,
}

// The sizes of one image fit 32 bits, in which a GPU works faster.
impl Plane {
    /// The highest frequency.
    #[inline(always)]
    pub fn nyquist(self) -> i32 {
        self.side >> 1
    }

    /// Cells along `kx`.
    #[inline(always)]
    pub fn width(self) -> usize {
        (self.nyquist() + 1 + 2 * self.margin) as u32 as usize
    }

    /// Rows of the full spectrum, without the margin.
    #[inline(always)]
    pub fn rows(self) -> usize {
        (self.side | 1) as u32 as usize
    }

    /// Cells along `ky`.
    #[inline(always)]
    pub fn height(self) -> usize {
        ((self.side | 1) + 2 * self.margin) as u32 as usize
    }

    /// Cells in all.
    pub fn cells(self) -> usize {
        self.width() * self.height()
    }

    /// The width, raised to three more than a multiple of eight. A few pixels of neighbouring rows then
    /// fall in different banks of a GPU's cache.
    #[inline(always)]
    pub fn skewed_width(self) -> usize {
        ((self.width() as u32 + 4) / 8 * 8 + 3) as usize
    }

    /// Cells in all, in rows of that width.
    pub fn skewed_cells(self) -> usize {
        self.skewed_width() * self.height()
    }

    /// Values in the half spectrum that a real FFT gives.
    #[inline(always)]
    pub fn spectrum_len(self) -> usize {
        ((self.nyquist() + 1) * self.side) as u32 as usize
    }

    /// Where a pixel's cell is stored.
    #[inline(always)]
    pub fn index(self, kx: i32, ky: i32) -> usize {
        (ky + self.nyquist() + self.margin) as usize * self.width() + (kx + self.margin) as usize
    }

    /// Where a real FFT puts a pixel with `kx ≥ 0`.
    #[inline(always)]
    pub fn spectrum_index(self, Pixel { kx, ky }: Pixel) -> usize {
        let row = if ky < 0 { ky + self.side } else { ky };
        (row * (self.nyquist() + 1) + kx) as u32 as usize
    }

    /// Where it puts the row `ky`.
    #[inline(always)]
    pub fn spectrum_row(self, ky: i32) -> usize {
        self.spectrum_index(Pixel::new(0, ky))
    }
}
