//! The structs whose device twins kernels take.

use bytemuck::{Pod, Zeroable};
use cumirror::gpu::read_unchecked;
use cumirror::{DeviceOnly, Image, Mirror};
use glam::IVec3;

use super::{Complex, Corner, Correction, Grid, Plane, Sector, Shell, Span, Sum, Treatment, View};

/// A large image, and the windows to cut out of it.
#[derive(Mirror, Default)]
pub struct Frame {
    /// Its rows. Each word holds one float32 pixel, or two half floats.
    pub words: Image<u32>,
    /// One for each window.
    pub corners: Vec<Corner>,
}

/// A batch of images as float32, padded, ready for the FFT.
#[derive(Mirror)]
pub struct Images {
    /// The images, each in the corner of its padded square.
    pub pixels: DeviceOnly<f32>,
    /// Per image: not 0 when it had a NaN or infinite pixel.
    pub bad: Vec<u32>,
}

/// What is known of a batch's images.
#[derive(Mirror, Default)]
pub struct Batch {
    /// One for each image.
    pub treatments: Vec<Treatment>,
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
    /// The blob at [`BLOB_SAMPLES`](crate::maths::blob::BLOB_SAMPLES) equal steps of the squared distance.
    pub blob: Vec<f32>,
}

/// Where the sums keep each point.
#[derive(Mirror)]
pub struct SumsLayout {
    /// The sphere that pixels are inserted in.
    pub grid: Grid,
    /// The points that are held; within [`Shell::whole`] of the grid.
    pub shell: Shell,
    /// For each of the shell's rows, y fastest: the index that its point at x = 0 would have.
    #[mirror(input)]
    pub rows: Vec<i64>,
}

impl SumsLayoutRef<'_> {
    #[inline]
    fn row_of(&self, point: IVec3) -> usize {
        let reach = self.shell.reach();
        ((point.z + reach) * (2 * reach + 1) + point.y + reach) as u32 as usize
    }

    /// The index of a point that the shell [holds](Shell::holds).
    #[inline]
    pub(crate) fn index(&self, point: IVec3) -> usize {
        (self.rows[self.row_of(point)] + i64::from(point.x)) as usize
    }

    /// The same, without a check.
    ///
    /// # Safety
    /// The shell holds the point, and the rows are the shell's.
    #[inline]
    pub(crate) unsafe fn index_unchecked(&self, point: IVec3) -> usize {
        // SAFETY: the caller's promise.
        (unsafe { read_unchecked(self.rows, self.row_of(point)) } + i64::from(point.x)) as usize
    }
}

/// The sums of data and weights.
#[derive(Mirror)]
pub struct Sums {
    /// Where each point is.
    pub layout: SumsLayout,
    /// One for each of the shell's points.
    pub cells: DeviceOnly<Sum>,
}

#[cfg(not(target_os = "cuda"))]
impl Sums {
    /// With the rows one after the other, in [`Shell::room`] cells.
    pub fn zeros(grid: Grid, shell: Shell) -> Self {
        let mut rows = Vec::with_capacity(shell.side().pow(2));
        rows.extend((shell.rows()).map(|(start, columns)| start as i64 - i64::from(columns.start)));
        Self {
            layout: SumsLayout { grid, shell, rows },
            cells: DeviceOnly::new(shell.room()),
        }
    }
}

/// The size of a padded map.
#[derive(Clone, Copy, Debug, Pod, Zeroable, Mirror)]
#[repr(C)]
pub struct CubeShape {
    /// The edge, in voxels; even.
    pub side: i32,
    /// The sphere that slices read. Its radius is at most half of `side`.
    pub grid: Grid,
}

/// A padded map, or its half spectrum in the same memory.
#[derive(Mirror)]
pub struct Cube {
    /// Its size.
    pub shape: CubeShape,
    /// `side² · (side / 2 + 1)` of them, as cuFFT lays out a transform in place.
    pub points: DeviceOnly<Complex>,
}
