//! The plain data that kernels read. The CPU engine reads the same types.
//!
//! Angles are in half turns, so that their range reduces exactly. A quadratic form `[a, b, c]`
//! stands for `a·kx² + b·kx·ky + c·ky²`, with `k` in pixels of an image's spectrum.

use bytemuck::{Pod, Zeroable};
use cumirror::Mirror;

/// A complex number, as cuFFT lays it out.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Mirror)]
#[repr(C, align(8))]
pub struct Complex {
    /// The real part.
    pub re: f32,
    /// The imaginary part.
    pub im: f32,
}

/// One pixel's weighted datum and its weight, as one vector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Mirror)]
#[repr(C, align(16))]
pub struct Cell {
    /// The real part of the data.
    pub re: f32,
    /// The imaginary part of the data.
    pub im: f32,
    /// The weight.
    pub weight: f32,
    /// Zero.
    pub unused: f32,
}

/// The [`Cell`]s that fell on one grid point, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Sum {
    /// The real part of the data.
    pub re: f32,
    /// The imaginary part of the data.
    pub im: f32,
    /// The weight.
    pub weight: f32,
}

/// Where one image's spectrum lies in the Fourier grid.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Mirror)]
#[repr(C, align(16))]
pub struct View {
    /// The grid position of pixel (1, 0).
    pub x_step: [f32; 3],
    /// The image's place in its batch.
    pub image: u32,
    /// The grid position of pixel (0, 1).
    pub y_step: [f32; 3],
    /// A pixel at distance `r` from the origin leaves the plane by `curvature·r²` along `normal`.
    pub curvature: f32,
    /// The unit normal of the plane.
    pub normal: [f32; 3],
    /// The number of the sums that the image goes to: its half, within its group.
    pub target: u32,
    /// Its dot product with a grid position is the `kx` there.
    pub x_dual: [f32; 3],
    /// Where the [`Span`]s of the image's optics group start.
    pub first_span: u32,
    /// Its dot product with a grid position is the `ky` there.
    pub y_dual: [f32; 3],
    /// Which of the Ewald sphere's two sidebands this is; otherwise 0.
    pub sideband: u32,
}

/// What turns one image's raw spectrum into data and weights.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Mirror)]
#[repr(C, align(16))]
pub struct Treatment {
    /// The phase per pixel, in x and y, that centres the particle.
    pub shift: [f32; 2],
    /// Multiplies the data.
    pub data_scale: f32,
    /// Multiplies the weights.
    pub weight_scale: f32,
    /// The quadratic form of the defocus term of the CTF's phase.
    pub defocus: [f32; 3],
    /// The constant term of the CTF's phase.
    pub phase: f32,
    /// The quadratic form of the squared frequency, in 1/Å².
    pub frequency: [f32; 3],
    /// The CTF's phase per fourth power of the frequency.
    pub spherical: f32,
    /// The base-2 logarithm of the CTF's envelope, per squared frequency.
    pub envelope: f32,
    /// Multiplies the CTF.
    pub ctf_scale: f32,
    /// Not 0 when the image has been multiplied by its CTF already.
    pub premultiplied: u32,
    /// Which of the aberration tables applies, from 1; 0 for none.
    pub aberrations: u32,
    /// A quadratic form which, over `|k|`, is the sidebands' separation in particle diameters.
    pub separation: [f32; 3],
    /// Multiplies the squared frequency in the sidebands' phase.
    pub sideband_frequency_scale: f32,
    /// Over the critical exposure at a frequency, the base-2 logarithm of the dose's envelope.
    pub dose: f32,
    /// Fills the struct to its alignment.
    pub unused: [u32; 3],
}

/// How the CTF is undone, for every image alike. A flag is on when it is not 0.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Correction {
    /// There is a CTF at all.
    pub enabled: u32,
    /// The CTF is 1 up to its first peak.
    pub intact_first_peak: u32,
    /// The CTF loses its sign.
    pub amplitude_only: u32,
    /// The CTF is its sign alone.
    pub sign_only: u32,
    /// Divide by the CTF where it reaches `min_ctf`, rather than weight by it.
    pub inverted: u32,
    /// See `inverted`.
    pub min_ctf: f32,
    /// Weight the Ewald sphere's sidebands by their overlap.
    pub overlap_weighting: u32,
    /// Multiplies the datum at frequency zero.
    pub origin_scale: f32,
}

/// The pixels in use in one row of a full spectrum: `first..=last`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable, Mirror)]
#[repr(C, align(8))]
pub struct Span {
    /// The lowest `kx`.
    pub first: i32,
    /// The highest `kx`; below `first` in an empty row.
    pub last: i32,
}

/// Where a pixel of a half spectrum stands among the Ewald correction's sectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Sector {
    /// The pixel lies on or past the dividing lines `0..lines_passed`.
    pub lines_passed: u32,
    /// The dividing line farthest from the pixel, whose masked image gives it its value.
    pub owner: u32,
}

/// A box of the Fourier grid, and the share of a batch's views that one task inserts into it.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Brick {
    /// The corner with the lowest coordinates.
    pub origin: [i32; 3],
    /// Which of the shares this is.
    pub share: u32,
    /// How many equal shares the views are cut into.
    pub shares: u32,
}

/// One term of a sum over symmetry.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Operator {
    /// By rows: takes a grid point to the place that is read for it.
    pub matrix: [[f32; 3]; 3],
    /// The phase of the term, per grid step along z.
    pub phase_per_z: f32,
}

/// One term of a convolution.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Tap {
    /// From the point written to the point read.
    pub offset: [i32; 3],
    /// The term's factor.
    pub weight: f32,
}

/// What the division needs at one squared radius of the Fourier grid.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Mirror)]
#[repr(C, align(8))]
pub struct Divisor {
    /// Added to the weight.
    pub damping: f32,
    /// The least that data are divided by.
    pub floor: f32,
}

/// Where the final transform stands. It takes [`SLAB`](crate::SLAB) columns of the spectrum through
/// y and z at a time, keeps a band of the map's sections, and takes as many of those through x.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Slab {
    /// The edge of the map.
    pub side: i32,
    /// The length of the transform; even, and at least `side`.
    pub cube_side: i32,
    /// The columns that are not all zeros; at most `cube_side / 2 + 1`.
    pub columns: i32,
    /// The band's first section.
    pub first_section: i32,
    /// The sections in the band.
    pub sections: i32,
    /// The slab's first column or, along x, its first section within the band.
    pub first: i32,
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

    /// Where a point is stored.
    #[inline(always)]
    pub fn index(self, x: i32, y: i32, z: i32) -> usize {
        let [y, z] = [y, z].map(|at| (at + self.radius + 1) as usize);
        (z * self.side() + y) * self.width() + x as usize
    }
}

/// The shape of one image's half spectrum as [`Cell`]s: `kx` from `-margin`, `ky` from
/// `-side / 2 - margin`, and each up to `side / 2 + margin`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct Plane {
    /// The side of the image, after padding.
    pub side: i32,
    /// A border wide enough for a blob's window: mirrored pixels on the left, zeros elsewhere.
    pub margin: i32,
}

impl Plane {
    /// Cells along `kx`.
    pub fn width(self) -> usize {
        (self.side / 2 + 1 + 2 * self.margin) as usize
    }

    /// Rows of the full spectrum, without the margin.
    pub fn rows(self) -> usize {
        2 * (self.side as usize / 2) + 1
    }

    /// Cells in all.
    pub fn cells(self) -> usize {
        self.width() * (self.rows() + 2 * self.margin as usize)
    }

    /// Cells in all, with each row widened to three more than a multiple of eight. A few pixels of
    /// neighbouring rows then fall in different banks of a GPU's cache.
    pub fn skewed_cells(self) -> usize {
        ((self.width() + 4) / 8 * 8 + 3) * (self.rows() + 2 * self.margin as usize)
    }

    /// Values in the half spectrum that a real FFT gives.
    pub fn spectrum_len(self) -> usize {
        (self.side / 2 + 1) as usize * self.side as usize
    }

    /// Where a pixel's cell is stored.
    #[inline(always)]
    pub fn index(self, kx: i32, ky: i32) -> usize {
        (ky + self.side / 2 + self.margin) as usize * self.width() + (kx + self.margin) as usize
    }

    /// Where a real FFT puts a pixel with `kx ≥ 0`.
    #[inline(always)]
    pub fn spectrum_index(self, kx: i32, ky: i32) -> usize {
        let row = if ky < 0 { ky + self.side } else { ky };
        row as usize * (self.side / 2 + 1) as usize + kx as usize
    }
}
