//! Exchanging two buffers on both sides.
//!
//! The two trade their memory and their records, and the shadow its descriptors, so a launch by value
//! needs nothing more. The header on the device is put right when a kernel next gets a pointer to it.

use super::{Access, HEADER, Part, Scope, Twin};
use crate::backend::Op;
use crate::schema::Layout;
use crate::{Error, Result, Stream};

const WORD_BYTES: usize = size_of::<u32>();

impl Twin {
    pub fn swap(&mut self, parts: [Part; 2]) -> Result<()> {
        let [a, b] = self
            .check_swap(parts)
            .map_err(|error| error.during("cannot swap"))?;
        for part in parts {
            self.check_complete(part.scope)?;
            self.check_loans(part.scope, Access::Write)?;
        }
        self.hazards
            .swap(parts[0].scope.start, parts[1].scope.start);
        self.swap_suspects(parts[0].scope.start, parts[1].scope.start);
        for level in 0..=self.buffers[a].nest.span() {
            self.swap_buffers(a + level, b + level);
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
        // Where one descriptor was still to be sent, the other now lies.
        let (unsent, places) = (
            &mut self.buffers[HEADER].unsent,
            [a, b].map(|index| &self.plan.layouts[index].descriptor),
        );
        if places.iter().any(|place| unsent.overlaps(place)) {
            places
                .into_iter()
                .for_each(|place| unsent.add(place.clone()));
        }
        self.shadow.pinned_differs = true;
        Ok(())
    }

    /// Lets two buffers trade all but their layouts.
    fn swap_buffers(&mut self, a: usize, b: usize) {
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

    /// The index of a buffer that the part is all of.
    fn whole_buffer(&self, part: Part) -> Result<usize> {
        let place = self.locate(part)?;
        let problem = match (self.buffer_of(place.scope), place.window) {
            (Some(index), None) => return Ok(index),
            (_, Some(window)) if window.column.is_some() => "a column of",
            (_, Some(_)) => "a range of",
            (None, None) => "the plain value in",
        };
        let name = self.plan.name_of(place.scope);
        Err(Error::invalid_argument(format!(
            "{problem} {name} is not a whole buffer"
        )))
    }

    /// The two buffers, if they can be swapped.
    fn check_swap(&self, [a, b]: [Part; 2]) -> Result<[usize; 2]> {
        let indices = [self.whole_buffer(a)?, self.whole_buffer(b)?];
        let [a, b] = indices.map(|index| &self.plan.layouts[index]);
        // One Rust type should have one layout, but the safety of every view rests on it.
        let shape = |it: &Layout| {
            let place = it.parent.map(|parent| (parent, it.descriptor.start));
            (
                it.kind.noun(),
                it.role,
                it.element_bytes,
                it.align,
                it.checked,
                it.levels,
                place,
            )
        };
        let shapes = |top: usize| {
            self.plan.layouts[top..=top + self.plan.layouts[top].levels]
                .iter()
                .map(shape)
        };
        let problem = match (a.swappable, b.swappable) {
            _ if indices[0] == indices[1] => format!("{} is named twice", a.name),
            (Some((a_type, one)), Some((b_type, other))) if a_type != b_type => {
                format!("{} is a `{one}`, and {} a `{other}`", a.name, b.name)
            }
            (Some(_), Some(_)) if shapes(indices[0]).eq(shapes(indices[1])) => return Ok(indices),
            (Some(_), Some(_)) => format!(
                "{} and {} have different `mirror` attributes",
                a.name, b.name
            ),
            (None, _) => format!("{} is not a buffer by itself", a.name),
            (_, None) => format!("{} is not a buffer by itself", b.name),
        };
        Err(Error::invalid_argument(problem))
    }

    /// Makes the descriptors on the device those of the shadow, if the scope has any that differ, in a way that a graph can replay.
    pub(super) fn send_swaps(&mut self, scope: Scope, stream: &Stream) -> Result<()> {
        let own = self.plan.header_of(scope);
        if !self.shadow.swapped.overlaps(&own) {
            return Ok(());
        }
        // A kernel that was queued before the swap may read these words for the other buffer.
        let (header, shadow) = (self.buffers[HEADER].device_address(), &mut self.shadow);
        self.hazards.renew_derived(stream, Scope::WHOLE, || {
            let mut starts = shadow
                .swapped
                .iter()
                .flat_map(|bytes| bytes.step_by(WORD_BYTES));
            starts.try_for_each(|start| {
                let value = bytemuck::pod_read_unaligned(&shadow.bytes[start..start + WORD_BYTES]);
                // SAFETY: `renew_derived` orders and records, and the word lies in the header on the device.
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
