//! Exchanging two buffers on both sides.
//!
//! The two trade their memory and their records, and the shadow its descriptors, so a launch by value
//! needs nothing more. The header on the device is put right when a kernel next gets a pointer to it.

use super::{Part, Tear, Twin};
use crate::backend::Op;
use crate::twin::Access;
use crate::{Error, Result, Stream};

const WORD_BYTES: usize = size_of::<u32>();

impl Twin {
    pub fn swap(&mut self, parts: [Part; 2]) -> Result<()> {
        let [a, b] = self
            .check_swap(parts)
            .map_err(|error| error.during("cannot swap"))?;
        self.check_whole(Tear::Both)?;
        self.hazards.check_loans(Access::Write)?;
        for level in 0..=self.buffers[a].nest.span() {
            self.trade(a + level, b + level);
        }

        let (first, second) = (&self.buffers[a], &self.buffers[b]);
        let words = |buffer: &super::Buffer| buffer.layout.descriptor.clone().step_by(WORD_BYTES);
        for places in words(first).zip(words(second)) {
            let places = [places.0, places.1].map(|start| start..start + WORD_BYTES);
            let [one, other] = self
                .shadow
                .bytes
                .get_disjoint_mut(places.clone())
                .expect("descriptors do not overlap");
            if one != other {
                one.swap_with_slice(other);
                places
                    .into_iter()
                    .for_each(|place| self.shadow.swapped.add(place));
            }
        }
        self.shadow.pinned_differs = true;
        Ok(())
    }

    /// Lets two buffers trade all but their layouts.
    fn trade(&mut self, a: usize, b: usize) {
        let [first, second] = self
            .buffers
            .get_disjoint_mut([a, b])
            .expect("the two were checked");
        std::mem::swap(first, second);
        std::mem::swap(&mut first.layout, &mut second.layout);
        for index in &mut self.arena_order {
            if *index == a || *index == b {
                *index = a + b - *index;
            }
        }
    }

    /// The two buffers, if they can be swapped.
    fn check_swap(&self, [a, b]: [Part; 2]) -> Result<[usize; 2]> {
        let indices = [self.whole_buffer(a)?, self.whole_buffer(b)?];
        let [a, b] = indices.map(|index| &self.buffers[index].layout);
        let attributes = |top: usize| {
            let run = self.buffers[top..=top + self.buffers[top].nest.span()].iter();
            run.map(|buffer| (buffer.layout.kind, buffer.layout.role))
        };
        let problem = match (a.rust_type, b.rust_type) {
            _ if indices[0] == indices[1] => format!("{} is named twice", a.name),
            (Some(one), Some(other)) if one.0 != other.0 => {
                format!(
                    "{} is a `{}`, and {} a `{}`",
                    a.name, one.1, b.name, other.1
                )
            }
            (Some(_), Some(_)) if attributes(indices[0]).eq(attributes(indices[1])) => {
                return Ok(indices);
            }
            (Some(_), Some(_)) => format!(
                "{} and {} have different `mirror` attributes",
                a.name, b.name
            ),
            (None, _) => format!("{} is not a buffer by itself", a.name),
            (_, None) => format!("{} is not a buffer by itself", b.name),
        };
        Err(Error::invalid_argument(problem))
    }

    /// Makes the descriptors on the device those of the shadow, in a way that a graph can replay.
    pub(super) fn send_swaps(&mut self, stream: &Stream) -> Result<()> {
        if self.shadow.swapped.is_empty() {
            return Ok(());
        }
        let (header, shadow) = (self.header_address(), &mut self.shadow);
        self.hazards.upkeep(stream, || {
            let mut starts = shadow
                .swapped
                .iter()
                .flat_map(|bytes| bytes.step_by(WORD_BYTES));
            starts.try_for_each(|start| {
                let value = bytemuck::pod_read_unaligned(&shadow.bytes[start..start + WORD_BYTES]);
                // SAFETY: `upkeep` orders and records, and the word lies in the header on the device.
                unsafe {
                    stream.timeline().submit(
                        Op::Word {
                            address: header + start,
                            value,
                        },
                        &[],
                    )
                }
            })
        })?;
        shadow.swapped.clear();
        Ok(())
    }
}
