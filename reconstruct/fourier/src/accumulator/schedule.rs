//! The order in which images are read: stack by stack, and in file order within each. Batches are
//! consecutive runs of that order, so they follow from the views and not from timing.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::backend::Chunk;
use crate::images::{ImageReader, StackShape};
use crate::{Error, Result, View};

/// Views, and the stacks that they have been checked against.
#[derive(Clone, Copy)]
pub struct Catalogue<'a> {
    pub views: &'a [View],
    pub stacks: &'a [StackShape],
}

impl Catalogue<'_> {
    fn stack_of(self, view: u32) -> StackShape {
        self.stacks[self.views[view as usize].stack as usize]
    }

    /// The indices of all views in reading order, with stacks of one size and encoding together.
    pub fn reading_order(self) -> Vec<u32> {
        let mut stacks: Vec<_> = (0..self.stacks.len()).collect();
        stacks.sort_by_key(|&stack| (self.stacks[stack].side, self.stacks[stack].encoding));
        let mut places = vec![0; stacks.len()];
        for (place, stack) in (0_u32..).zip(stacks) {
            places[stack] = place;
        }
        let mut keys: Vec<_> = (self.views.iter().zip(0..))
            .map(|(view, index)| (places[view.stack as usize], view.image, index))
            .collect();
        keys.par_sort_unstable();
        keys.iter().map(|&(_, _, index)| index).collect()
    }

    /// The runs of `order` whose images have one side, each with that side.
    pub fn by_side(self, order: &[u32]) -> Vec<(usize, Range<usize>)> {
        let (mut runs, mut start) = (Vec::new(), 0);
        while let Some(&first) = order.get(start) {
            let side = self.stack_of(first).side;
            let end = start + order[start..].partition_point(|&at| self.stack_of(at).side == side);
            runs.push((side, start..end));
            start = end;
        }
        runs
    }

    /// The part of `order` that one of `ranks` reads. Ranks take whole stacks, except that a stack
    /// larger than one rank's share is cut.
    pub fn share_of_rank(self, order: &[u32], rank: usize, ranks: usize) -> Range<usize> {
        let stack_at = |at: usize| self.views[order[at] as usize].stack;
        let start_of = |rank: usize| {
            let even = order.len() * rank / ranks;
            if rank == 0 || even == order.len() {
                return even;
            }
            let same = |&at: &usize| stack_at(at) == stack_at(even);
            let before = (0..even).rev().take_while(same).count();
            let after = (even..order.len()).take_while(same).count();
            match before + after > order.len().div_ceil(ranks) {
                true => even,
                false if before <= after => even - before,
                false => even + after,
            }
        };
        start_of(rank)..start_of(rank + 1)
    }

    /// The parts of a chunk whose images are consecutive, each with its first view.
    pub fn runs<'c>(self, chunk: Chunk<'c>) -> impl Iterator<Item = (View, Chunk<'c>)> {
        let place = move |&index: &u32| {
            let view = &self.views[index as usize];
            (view.stack, u64::from(view.image))
        };
        let runs = chunk
            .views
            .chunk_by(move |a, b| place(b) == (place(a).0, place(a).1 + 1));
        runs.map(move |views| (self.views[views[0] as usize], Chunk { views, ..chunk }))
    }

    /// Reads a chunk's images into `out`, each run of consecutive ones in one call.
    pub fn read(
        self,
        chunk: Chunk<'_>,
        reader: &mut dyn ImageReader,
        mut out: &mut [u8],
    ) -> Result<()> {
        for (first, run) in self.runs(chunk) {
            let images;
            (images, out) = out.split_at_mut(run.bytes());
            reader
                .read(first.stack, first.image, images)
                .map_err(Error::Source)?;
        }
        Ok(())
    }
}

/// The batches of one image size. Each goes whole to whichever back end asks first.
pub struct Batches<'a> {
    catalogue: Catalogue<'a>,
    left: Mutex<std::slice::Chunks<'a, u32>>,
    /// How many images they have in all.
    pub images: usize,
}

impl<'a> Batches<'a> {
    pub fn new(catalogue: Catalogue<'a>, order: &'a [u32], batch: usize) -> Self {
        Self {
            catalogue,
            left: Mutex::new(order.chunks(batch)),
            images: order.len(),
        }
    }

    /// The chunks that fall to one back end. None has more bytes than `most` float32 images.
    pub fn chunks(&self, most: usize) -> impl Iterator<Item = Chunk<'a>> + Send {
        let mut batch: &[u32] = &[];
        std::iter::from_fn(move || {
            if batch.is_empty() {
                batch = self
                    .left
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .next()?;
            }
            let StackShape { side, encoding, .. } = self.catalogue.stack_of(batch[0]);
            let room = most * size_of::<f32>() / encoding.bytes_per_pixel();
            let alike = |&at: &u32| self.catalogue.stack_of(at).encoding == encoding;
            let len = batch[..room.min(batch.len())].partition_point(alike);
            Some(Chunk {
                views: batch.split_off(..len)?,
                side,
                encoding,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use glam::Mat3;

    use super::*;
    use crate::Encoding;

    #[test]
    fn chunks_keep_to_one_encoding_and_one_batch() {
        let stack = |encoding| StackShape {
            side: 4,
            images: 9,
            encoding,
        };
        let stacks = [stack(Encoding::F16), stack(Encoding::F32)];
        let view = |index: u32| View {
            stack: index % 2,
            ..View::new(8 - index / 2, Mat3::IDENTITY)
        };
        let views: Vec<_> = (0..18).map(view).collect();
        let catalogue = Catalogue {
            views: &views,
            stacks: &stacks,
        };
        let order = catalogue.reading_order();
        assert_eq!(order[..3], [17, 15, 13]);
        let batches = Batches::new(catalogue, &order, 7);
        let lens: Vec<_> = batches.chunks(2).map(|chunk| chunk.views.len()).collect();
        assert_eq!(lens, [2, 2, 2, 1, 2, 4, 1, 4]);
    }
}
