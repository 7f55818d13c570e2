//! The structs whose device twins kernels take.

use cumirror::{DeviceOnly, Mirror};

use crate::{Cell, Complex, Correction, Grid, Plane, Sector, Span, Transfer, View};

/// A batch of images as float32, padded, ready for the FFT.
#[derive(Mirror)]
pub struct Images {
    /// The side of an image, after padding.
    pub side: i32,
    /// The images, each in the corner of its padded square.
    pub pixels: DeviceOnly<f32>,
    /// Per image: not 0 when it had a NaN or infinite pixel.
    pub bad: Vec<u32>,
}

/// What is known of a batch's images.
#[derive(Mirror, Default)]
pub struct Batch {
    /// One for each image.
    pub transfers: Vec<Transfer>,
    /// One or more for each image.
    pub views: Vec<View>,
}

/// What all images of one size share.
#[derive(Mirror, Clone, Default)]
pub struct Tables {
    /// The shape of a spectrum.
    pub plane: Plane,
    /// How the CTF is undone.
    pub correction: Correction,
    /// Per optics group, the rows from `ky = -side / 2` to `side / 2`.
    pub spans: Vec<Span>,
    /// Per aberrated group, three half spectra: even phase, odd phase and gain.
    pub aberrations: Vec<f32>,
    /// A half spectrum, when the Ewald correction masks.
    pub sectors: Vec<Sector>,
    /// The Ewald correction's soft mask over an image, centred on pixel 0: 1 is outside.
    pub mask: Vec<f32>,
    /// The blob's radius, in grid steps.
    pub blob_radius: f32,
    /// The blob at [`BLOB_SAMPLES`](crate::BLOB_SAMPLES) equal steps of the squared distance.
    pub blob: Vec<f32>,
}

/// The sums of data and weights.
#[derive(Mirror)]
pub struct Sums {
    /// Their shape.
    pub grid: Grid,
    /// One for each of the grid's points.
    pub cells: DeviceOnly<Cell>,
}

/// A padded map, or its half spectrum in the same memory.
#[derive(Mirror)]
pub struct Cube {
    /// The edge, in voxels; even.
    pub side: i32,
    /// The sphere that slices read. Its radius is at most half of `side`.
    pub grid: Grid,
    /// `side² · (side / 2 + 1)` of them, as cuFFT lays out a transform in place.
    pub points: DeviceOnly<Complex>,
}
