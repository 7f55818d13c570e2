//! What the mathematics needs to know of each image, and of each step that follows insertion.

use bytemuck::{Pod, Zeroable};
use cumirror::Mirror;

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
