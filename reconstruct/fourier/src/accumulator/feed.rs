//! The images of one size on their way to a back end, and the inserter that takes them.

use std::time::Instant;

use rayon::ThreadPool;

use super::schedule::{Batches, Catalogue};
use super::store::StoredSums;
use super::tracker::Tracker;
use crate::Result;
use crate::backend::{Backend, Batching, Chunk, Inserter, Pixels};
use crate::images::{DeviceImages, ImageSource, Windows};
use crate::model::{Imaging, Part};

/// The images of one size on their way to every back end.
pub struct Feed<'a, 't> {
    pub catalogue: Catalogue<'t>,
    pub images: &'a dyn ImageSource,
    /// The images, if they are on the GPU already.
    pub resident: Option<&'a DeviceImages<'a>>,
    /// The images, if they are cut out of frames.
    pub windows: Option<Windows<'a>>,
    pub imaging: &'a Imaging<'a>,
    /// The part of the grid that the sums hold.
    pub part: Part,
    pub pool: &'a ThreadPool,
    pub batches: Batches<'t>,
    pub batching: Batching,
    pub tracker: &'a Tracker<'t>,
    /// Whether the sums are wanted even after a stop.
    pub keeps_sums: bool,
}

/// Hands one chunk to the inserter, and says whether more are wanted.
pub type Push<'a, 't> = &'a mut dyn FnMut(Chunk<'t>, Pixels<'_>) -> Result<bool>;

impl<'t> Feed<'_, 't> {
    /// Makes an inserter, lets `supply` push chunks into it, and finishes it. The sums are allocated
    /// if they are not there yet.
    pub(super) fn insert<B: Backend>(
        &self,
        backend: &B,
        sums: &mut StoredSums<B>,
        supply: impl FnOnce(Push<'_, 't>) -> Result<()> + Send,
    ) -> Result<[Instant; 2]> {
        backend.drive(|| {
            let on_bad = |view| self.tracker.record_bad(view);
            let allocate = |sums: &mut StoredSums<B>| {
                (self.tracker).or_stop(sums.allocate(backend, self.part, self.imaging.sums()))
            };
            // Each of the two takes milliseconds, so they overlap.
            let inserter = self.pool.in_place_scope(|scope| {
                if sums.sums.is_empty() {
                    scope.spawn(|_| _ = allocate(sums));
                }
                backend.inserter(self.imaging, self.part.held, self.batching, &on_bad)
            });
            let (ready, sums) = (Instant::now(), &mut sums.sums);
            let Some(mut inserter) = self.tracker.or_stop(inserter).filter(|_| !sums.is_empty())
            else {
                return Ok([ready; 2]);
            };
            supply(&mut |chunk, pixels| {
                inserter.push(chunk, pixels, sums)?;
                // Unread images were recorded as they were read.
                if !matches!(pixels, Pixels::Unread(_)) {
                    self.tracker.record_taken(chunk.views);
                }
                Ok(self.tracker.should_continue())
            })?;
            if self.keeps_sums || !self.tracker.is_stopped() {
                inserter.finish(sums)?;
            }
            Ok([ready, Instant::now()])
        })
    }
}
