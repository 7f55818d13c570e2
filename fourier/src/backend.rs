//! What accumulation asks of a GPU, or of the host's cores.

use cumirror::{Context, Mirrored};
use cumirror_kernels::{Cell, Divisor, Finish, Grid, Operator, Tap};

use crate::Result;
use crate::images::{DeviceImages, Encoding};
use crate::memory::Needs;
use crate::model::{Finishing, Geometry, Imaging, Shape};

/// The images of one chunk, as their bytes, in pinned memory.
pub type Upload = Mirrored<Vec<f32>>;

/// Told the index of each view whose image has a NaN or infinite pixel, and so adds nothing.
pub type OnBad<'a> = &'a (dyn Fn(u32) + Sync);

/// Small slots that are reused often feed the bus best.
const UPLOAD_BYTES: usize = 4 << 20;
/// Each batch sweeps the whole grid once, so larger ones are faster, up to about this many images.
const LARGEST_BATCH: usize = 4096;

/// How many images move together.
#[derive(Clone, Copy, Debug)]
pub struct Batching {
    /// Float32 images that one upload can hold.
    pub upload: usize,
    /// Images inserted in one sweep over the grid.
    pub batch: usize,
}

impl Batching {
    /// Uploads of at least `least_upload` images, and batches of about `batch`.
    pub fn new(shape: &Shape, least_upload: usize, batch: u64) -> Self {
        let upload = UPLOAD_BYTES / size_of::<f32>() / shape.image_side.pow(2);
        let usual = Self {
            upload: upload.max(least_upload),
            batch: LARGEST_BATCH,
        };
        usual.at_most(batch as usize)
    }

    /// The same, with no batch larger than `images`.
    pub fn at_most(self, images: usize) -> Self {
        let batch = self.batch.min(images).max(1);
        Self {
            upload: self.upload.min(batch),
            batch,
        }
    }
}

/// The reader threads that feed one back end, and the uploads that they fill in turn.
#[derive(Clone, Copy, Debug)]
pub struct Feeding {
    pub readers: usize,
    pub slots: usize,
}

/// Views whose images are alike and arrive together. They belong to one batch.
#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub views: &'a [u32],
    pub side: usize,
    pub encoding: Encoding,
}

impl Chunk<'_> {
    pub fn image_bytes(&self) -> usize {
        self.side * self.side * self.encoding.bytes_per_pixel()
    }

    pub fn bytes(&self) -> usize {
        self.views.len() * self.image_bytes()
    }
}

/// Where the images of a chunk are, one after the other.
#[derive(Clone, Copy)]
pub enum Pixels<'a> {
    Uploaded(&'a Upload),
    /// From image `first`.
    Resident {
        images: &'a DeviceImages<'a>,
        first: u32,
    },
}

/// Turns images of one size into sums.
pub trait Inserter<Sums> {
    /// Takes the images of `chunk` into the current batch, inserting that first if it is full.
    /// An upload may be refilled afterwards.
    fn push(&mut self, chunk: Chunk<'_>, pixels: Pixels<'_>, sums: &mut [Sums]) -> Result<()>;

    /// Inserts what is left, and waits for it.
    fn finish(&mut self, sums: &mut [Sums]) -> Result<()>;
}

/// A GPU, or the host's cores. Only [`drive`](Self::drive), [`edit`](Self::edit),
/// [`zeros`](Self::zeros) and [`inverter`](Self::inverter) may be called outside the engine's pool.
pub trait Backend: Sync {
    /// Data and weights over a [`Grid`].
    type Sums: Send + Sync;
    /// What [`invert`](Self::invert) keeps from one map to the next.
    type Inverter: Send + Sync;

    /// Where uploads are pinned. They are sent to its device only if that is a GPU.
    fn context(&self) -> &Context;

    /// For its share of the engine's threads.
    fn feeding(&self, threads: usize) -> Feeding;

    /// The fastest batching, where memory is no object.
    fn batching(&self, shape: &Shape) -> Batching;

    /// What [`zeros`](Self::zeros) takes.
    fn sums_needs(&self, grid: Grid) -> Needs;

    /// What an [`inserter`](Self::inserter) takes.
    fn inserter_needs(&self, shape: &Shape, batching: Batching) -> Needs;

    /// What an [`inverter`](Self::inverter) keeps.
    fn inverter_needs(&self, geometry: &Geometry) -> Needs;

    /// What [`balance`](Self::balance) and [`invert`](Self::invert) take while they run, besides
    /// the voxels that are returned.
    fn inversion_needs(&self, finishing: &Finishing<'_>) -> Needs;

    /// Runs `work`, which makes and feeds an inserter, on the thread that suits this back end.
    fn drive<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R;

    fn zeros(&self, grid: Grid) -> Result<Self::Sums>;

    fn inserter<'a>(
        &'a self,
        imaging: &'a Imaging<'a>,
        batching: Batching,
        on_bad: OnBad<'a>,
    ) -> Result<impl Inserter<Self::Sums> + 'a>;

    /// Adds `more`, which may belong to another back end of this kind, to `sums`.
    fn add(&self, sums: &mut Self::Sums, more: &Self::Sums) -> Result<()>;

    /// Lets the host read and change the sums, in runs of [`EDIT_CELLS`] cells.
    fn edit(&self, sums: &mut Self::Sums, edit: &mut dyn FnMut(&mut [Cell])) -> Result<()>;

    /// Adds each point of the plane x = 0 and the conjugate of its mate together.
    fn fold_plane(&self, sums: &mut Self::Sums) -> Result<()>;

    fn convolve(&self, sums: &Self::Sums, taps: Vec<Tap>) -> Result<Self::Sums>;

    fn symmetrise(&self, sums: &Self::Sums, terms: Vec<Operator>) -> Result<Self::Sums>;

    /// The total weight at each squared radius of the grid's sphere.
    fn total_weights(&self, sums: &Self::Sums) -> Result<Vec<f64>>;

    /// Sets each cell's balanced weight by iterative gridding.
    fn balance(
        &self,
        sums: &mut Self::Sums,
        divisors: &[Divisor],
        window: &[f64],
        rounds: u32,
    ) -> Result<()>;

    /// Slow on a GPU, so it is made while images are inserted.
    fn inverter(&self, geometry: &Geometry) -> Result<Self::Inverter>;

    /// Divides, transforms, crops and corrects: the voxels of the map.
    fn invert(
        &self,
        inverter: &mut Self::Inverter,
        sums: &Self::Sums,
        inversion: &Inversion<'_>,
    ) -> Result<Vec<f32>>;
}

/// The same on every back end, so that ranks with different ones agree.
pub const EDIT_CELLS: usize = 1 << 20;

/// The tables of the last step.
pub struct Inversion<'a> {
    pub geometry: Geometry,
    pub divisors: &'a [Divisor],
    /// Whether to multiply by the balanced weights.
    pub balanced: bool,
    pub finishes: &'a [Finish],
}
