//! How much memory an insertion and its maps need, and how large its batches can be.

use super::{finish, pipeline};
use crate::backend::{Backend, Batching, Feeding};
use crate::engine::Free;
use crate::memory::{Needs, Shortage};
use crate::model::{Finishing, Shape};

/// Below this, smaller batches save little and cost much.
const SMALLEST_BATCH: usize = 16;

/// An insertion, as far as memory goes.
pub struct Budget<'a, B> {
    /// All of one kind.
    pub backends: &'a [B],
    pub finishing: Finishing<'a>,
    /// For each back end. `None` for images that are on the device.
    pub feeding: Option<Feeding>,
    /// Whether the first back end has its sums and its inverter already.
    pub is_allocated: bool,
}

impl<B: Backend> Budget<'_, B> {
    /// The batching for `images` of this shape, as large as fits, and what the work then needs.
    pub fn fit(
        &self,
        shape: &Shape,
        images: usize,
        free: Free,
    ) -> Result<(Batching, Needs), Shortage> {
        let mut batching = self.usual_batching(shape, images);
        loop {
            let needs = self.needs(shape, batching, self.finishing.settings.groups);
            match free.require(needs) {
                Ok(()) => return Ok((batching, needs)),
                Err(shortage) if batching.batch <= SMALLEST_BATCH => return Err(shortage),
                Err(_) => batching = batching.at_most(batching.batch / 2),
            }
        }
    }

    /// Leaves a batch for every back end.
    pub fn usual_batching(&self, shape: &Shape, images: usize) -> Batching {
        self.backends[0]
            .batching(shape)
            .at_most(images.div_ceil(self.backends.len()))
    }

    /// The peak of inserting into this many groups, and of turning them into maps one by one.
    pub fn needs(&self, shape: &Shape, batching: Batching, groups: u32) -> Needs {
        let (first, geometry) = (&self.backends[0], &self.finishing.geometry);
        let (settings, several) = (self.finishing.settings, self.backends.len() > 1);
        let grid = first.sums_needs(geometry.grid);
        let kept =
            grid * (groups as usize * settings.sums_per_group()) + first.inverter_needs(geometry);

        let slot = pipeline::slot(shape, batching);
        let slot = if first.context().is_cuda() {
            slot.mirrored()
        } else {
            slot.on_host()
        };
        let ring = slot * self.feeding.map_or(0, |feeding| feeding.slots);
        let mut inserting = ring + first.inserter_needs(shape, batching);
        inserting.host_bytes = (inserting * self.backends.len()).host_bytes;
        let inserting = inserting + shape.aberration_tables().on_host();

        // Another GPU's sums are copied over before they are added.
        let gathering = grid * several.into();
        let maps = finish::needs(first, &self.finishing, if settings.halves { 3 } else { 1 });
        kept * (several || !self.is_allocated).into() + inserting.then(gathering).then(maps)
    }
}
