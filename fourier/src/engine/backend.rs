//! What the pipeline and the finishing steps ask of an engine.

use anyhow::Result;
use cumirror::{Context, Mirrored};
use cumirror_kernels::{Cell, Divisor, Finish, Grid, Operator, Tap};

use super::schedule::Chunk;
use crate::model::{Geometry, Imaging};

/// The images of one chunk, as their bytes, in pinned memory.
pub type Upload = Mirrored<Vec<f32>>;

/// Told the index of each particle whose image has a NaN or infinite pixel. An error ends the run.
pub type OnBad<'a> = &'a (dyn Fn(u32) -> Result<()> + Sync);

/// How many images move together.
#[derive(Clone, Copy, Debug)]
pub struct Batching {
    /// Float32 images that one upload can hold.
    pub upload: usize,
    /// Images inserted in one sweep over the grid.
    pub batch: usize,
}

/// Turns uploads of one image size into sums.
pub trait Inserter<Sums> {
    /// Takes the images of `chunk` into the current batch, inserting that first if it is full.
    /// `upload` may be refilled afterwards.
    fn push(&mut self, chunk: &Chunk<'_>, upload: &Upload, sums: &mut [Sums]) -> Result<()>;

    /// Inserts what is left, and waits for it.
    fn finish(&mut self, sums: &mut [Sums]) -> Result<()>;
}

/// A GPU, or the host's cores.
pub trait Engine: Sync {
    /// Data and weights over a [`Grid`].
    type Sums: Send + Sync;

    /// Where uploads are pinned. They are sent to its device only if that is a GPU.
    fn context(&self) -> &Context;

    /// Does ahead of time what [`invert`](Self::invert) will need.
    fn prepare_inverse(&self, _geometry: &Geometry) -> Result<()> {
        Ok(())
    }

    /// Runs `work`, which feeds an inserter, on the thread that suits this engine.
    fn drive<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        work()
    }

    fn zeros(&self, grid: Grid) -> Result<Self::Sums>;

    fn inserter<'a>(
        &'a self,
        imaging: &'a Imaging<'a>,
        batching: Batching,
        on_bad: OnBad<'a>,
    ) -> Result<impl Inserter<Self::Sums> + 'a>;

    /// Adds `more`, which may belong to another engine of this kind, to `sums`.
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

    /// Divides, transforms, crops and corrects: the voxels of the map.
    fn invert(&self, sums: &Self::Sums, inversion: &Inversion<'_>) -> Result<Vec<f32>>;
}

/// The same on every engine, so that ranks with different engines agree.
pub const EDIT_CELLS: usize = 1 << 20;

/// The tables of the last step.
pub struct Inversion<'a> {
    pub geometry: Geometry,
    pub divisors: &'a [Divisor],
    /// Whether to multiply by the balanced weights.
    pub balanced: bool,
    pub finishes: &'a [Finish],
}
