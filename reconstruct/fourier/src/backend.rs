//! What accumulation asks of a GPU, or of the host's cores.

use std::ops::Range;
use std::sync::Arc;

use cumirror::{Context, DeviceOnly, Mirrored};
use cumirror_kernels::{Cut, Frame, Operator, Shell, Sum, Tap};

use crate::Result;
use crate::images::{DeviceImages, Encoding, ImageReader};
use crate::memory::Needs;
use crate::model::{Geometry, Imaging, Inversion, Layout, Part, Pruning, Shape};

/// Device memory that starts with the bytes of one chunk's images.
pub type Upload = Mirrored<DeviceOnly<f32>>;

/// Told the index of each view whose image has a NaN or infinite pixel, and so adds nothing.
pub type OnBad<'a> = &'a (dyn Fn(u32) + Sync);

/// Each batch sweeps the whole grid once, so larger ones are faster, up to about this many images.
/// The scatter kernels count them in 16 bits.
const LARGEST_BATCH: u64 = 4096;

/// How many images move together. Only `batch` changes how the sums are rounded.
#[derive(Clone, Copy, Debug)]
pub struct Batching {
    /// Float32 images that one upload can hold, or that a CPU thread reads at a time.
    pub upload: usize,
    /// Images inserted in one sweep over the grid.
    pub batch: usize,
    /// The threads that work for one back end.
    pub threads: usize,
}

impl Batching {
    /// Uploads of about `upload_bytes`, but of at least `least_upload` images, within a batch.
    pub fn new(
        shape: &Shape,
        (upload_bytes, least_upload): (usize, usize),
        batch: usize,
        threads: usize,
    ) -> Self {
        let upload = upload_bytes / size_of::<f32>() / shape.image_side.pow(2);
        Self {
            upload: upload.max(least_upload).min(batch),
            batch,
            threads,
        }
    }
}

/// The images in a batch of about `bytes`.
pub fn batch_of(bytes: u64, bytes_per_image: u64) -> usize {
    (bytes / bytes_per_image).clamp(1, LARGEST_BATCH) as usize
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

/// Where the images of a chunk are.
#[derive(Clone, Copy)]
pub enum Pixels<'a> {
    Uploaded(&'a Upload),
    /// From image `first`.
    Resident {
        images: &'a DeviceImages<'a>,
        first: u32,
    },
    /// Still to be cut out of a frame, from its corner `first`.
    Windows {
        frame: &'a Mirrored<Frame>,
        cut: Cut,
        first: usize,
    },
    /// Still in their source. Only for a back end that [reads images](Backend::READS_IMAGES).
    Unread(&'a dyn UnreadImages),
}

/// The images of a chunk, for a back end whose own threads read them.
pub trait UnreadImages: Sync {
    /// A reader for one thread.
    fn reader(&self) -> Box<dyn ImageReader + '_>;

    /// Fills `out` with these images of the chunk, which must then be inserted. `false` means that
    /// the insertion has been stopped, and that they must be left out.
    fn read(&self, reader: &mut dyn ImageReader, images: Range<usize>, out: &mut [u8]) -> bool;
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
    /// Data and weights over a [`Part`].
    type Sums: Send + Sync;
    /// What [`invert`](Self::invert) keeps from one map to the next.
    type Inverter: Send + Sync;

    /// Whether its inserter takes [`Pixels::Unread`] in place of uploads.
    const READS_IMAGES: bool = false;

    /// About how many sweeps over one map's sums take as long as reading and transforming a usual batch.
    const SWEEPS_PER_BATCH: usize = 16;

    /// Where uploads are pinned. They are sent to its device only if that is a GPU.
    fn context(&self) -> &Context;

    fn feeding(&self, batching: Batching) -> Feeding;

    /// The fastest size of batch, where memory is no object. It follows from the shape alone.
    fn usual_batch(&self, shape: &Shape) -> usize;

    fn batching(&self, shape: &Shape, batch: usize, threads: usize) -> Batching;

    /// What [`zeros`](Self::zeros) takes.
    fn sums_needs(&self, part: &Part) -> Needs;

    /// What an [`inserter`](Self::inserter) takes.
    fn inserter_needs(&self, shape: &Shape, shell: Shell, batching: Batching) -> Needs;

    /// What an [`inverter`](Self::inverter) keeps.
    fn inverter_needs(&self, geometry: &Geometry) -> Needs;

    /// What [`invert`](Self::invert) takes while it runs.
    fn inversion_needs(&self, pruning: &Pruning, part: &Part, gridding: bool) -> Needs;

    /// Runs `work`, which makes and feeds an inserter, on the thread that suits this back end.
    fn drive<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R;

    fn zeros(&self, layout: &Arc<Layout>) -> Result<Self::Sums>;

    /// For sums that hold `shell`.
    fn inserter<'a>(
        &'a self,
        imaging: &'a Imaging<'a>,
        shell: Shell,
        batching: Batching,
        on_bad: OnBad<'a>,
    ) -> Result<impl Inserter<Self::Sums> + 'a>;

    /// Adds `more`, which may belong to another back end of this kind, to `sums`.
    fn add(&self, sums: &mut Self::Sums, more: &Self::Sums) -> Result<()>;

    /// Lets the host read and change each of these runs of the sums' cells in turn, by its number.
    fn edit(
        &self,
        sums: &mut Self::Sums,
        runs: &[Range<usize>],
        edit: &mut dyn FnMut(usize, &mut [Sum]),
    ) -> Result<()>;

    /// Adds each point of the plane x = 0 and the conjugate of its mate together.
    fn fold_plane(&self, sums: &mut Self::Sums) -> Result<()>;

    fn convolve(&self, target: &mut Self::Sums, source: &Self::Sums, taps: Vec<Tap>) -> Result<()>;

    fn symmetrise(
        &self,
        target: &mut Self::Sums,
        source: &Self::Sums,
        terms: Vec<Operator>,
    ) -> Result<()>;

    /// The total weight that is held at each squared radius of the grid's sphere.
    fn total_weights(&self, sums: &Self::Sums) -> Result<Vec<f64>>;

    /// Slow on a GPU, so it is made while images are inserted.
    fn inverter(&self, geometry: &Geometry) -> Result<Self::Inverter>;

    /// Divides, transforms and crops the core of the sums, and deposits that in `voxels`.
    fn invert(
        &self,
        inverter: &mut Self::Inverter,
        sums: &Self::Sums,
        inversion: &Inversion<'_>,
        voxels: &mut [f32],
    ) -> Result<()>;
}
