//! Finding the bytes of a part.

use smallvec::SmallVec;

use std::ops::Range;

use super::{Buffer, HEADER, Part, Place, Scope, Twin, Window, resolve};
use crate::schema::{Extent, Holds, Size};
use crate::{Error, Result};

/// Buffers, each with some of its bytes.
pub(super) type Pieces = SmallVec<[(usize, Range<usize>); 8]>;

impl Twin {
    #[inline]
    pub(super) fn locate(&self, part: Part) -> Result<Place> {
        if part.scope.is_whole() {
            return Ok(Place {
                scope: part.scope,
                window: None,
            });
        }
        if part.scope.end > self.plan.slots.len() {
            return Err(of_another_type());
        }
        let window = part.is_partial().then(|| self.window(part)).transpose()?;
        Ok(Place {
            scope: part.scope,
            window,
        })
    }

    /// The buffer of a part that is one slot, unless that is a value.
    pub(super) fn buffer_of(&self, scope: Scope) -> Option<usize> {
        let slots = &self.plan.slots[scope.start..scope.end.min(self.plan.slots.len())];
        match slots {
            [only] if !only.is_value => Some(only.buffer),
            _ => None,
        }
    }

    /// The units that a part of one buffer names, which may be all.
    pub(super) fn window(&self, part: Part) -> Result<Window> {
        let name = self.plan.name_of(part.scope);
        let refuse = |reason: &str| Error::invalid_argument(format!("{name} {reason}"));
        let index = (self.buffer_of(part.scope))
            .ok_or_else(|| refuse("is not a buffer, so it has no ranges"))?;
        let Buffer { layout, extent, .. } = self.buffers[index];
        if part
            .column
            .is_some_and(|column| column >= layout.columns.len())
        {
            return Err(of_another_type());
        } else if part.has_range() && part.column.is_none() && layout.kind.template().is_none() {
            return Err(refuse("is in columns: take a range of one"));
        } else if part.has_range() && layout.kind.is_counted_on_device() {
            return Err(refuse(&format!(
                "is {}, so it has no ranges",
                layout.kind.noun()
            )));
        }
        let in_layers = part.in_layers && layout.kind.axes() > 1;
        let (len, step) = if in_layers {
            (extent.depth, extent.height)
        } else {
            (layout.units(extent), 1)
        };
        let len = len.min(part.limit);
        let range = resolve(part.start..part.end.unwrap_or(len), len)
            .map_err(|error| error.during(name))?;
        let units = range.start * step..range.end * step;
        let (mut bytes, mut run) = (0..0, 0);
        layout.runs(extent, units.clone(), |own| {
            if run == part.column.unwrap_or(0) {
                bytes = own;
            }
            run += 1;
        });
        let extent = match layout.kind.axes() {
            _ if !part.is_partial() => extent,
            1 => Extent::row(units.len(), bytes.len()),
            _ if in_layers => Extent {
                depth: range.len(),
                ..extent
            },
            _ => Extent {
                height: range.len(),
                depth: 1,
                ..extent
            },
        };
        Ok(Window {
            index,
            units,
            column: part.column,
            extent,
            bytes,
        })
    }

    /// The size of a part that is one buffer. Any other counts as one element.
    pub fn size(&self, part: Part) -> Result<Size> {
        match self.buffer_of(self.locate(part)?.scope) {
            Some(_) => Ok(self.window(part)?.extent.size()),
            None => Ok(Size::row(1)),
        }
    }

    /// The bytes that hold a place's values: in the header, in its buffers, and in their rows.
    pub(super) fn pieces(&self, place: &Place) -> Pieces {
        let mut pieces = Pieces::new();
        match &place.window {
            Some(window) if self.buffers[window.index].nest.span() > 0 => {
                let run = &self.buffers[window.index..];
                run[0]
                    .nest
                    .elements_of(window.units.clone(), |position, elements| {
                        pieces.push((
                            window.index + position,
                            run[position].layout.bytes_of(elements),
                        ));
                    });
            }
            Some(window) => pieces.push((window.index, window.bytes.clone())),
            None => {
                let values = self
                    .plan
                    .value_bytes
                    .within(self.plan.header_of(place.scope));
                pieces.extend(values.map(|bytes| (HEADER, bytes)));
                for index in self.plan.buffers_of(place.scope) {
                    let buffer = &self.buffers[index];
                    (buffer.layout).runs(buffer.extent, buffer.units(), |bytes| {
                        pieces.push((index, bytes))
                    });
                }
            }
        }
        pieces.retain(|(index, _)| self.buffers[*index].layout.holds != Holds::Descriptors);
        pieces
    }

    /// Has a place's units checked before a view next shows them.
    pub(super) fn mark_unchecked(&mut self, place: &Place) {
        match &place.window {
            Some(window) => self.buffers[window.index].mark_unchecked(window.units.clone()),
            None => (self.split(place.scope).1.iter_mut())
                .for_each(|buffer| buffer.mark_unchecked(buffer.units())),
        }
    }

    /// Whether a struct of this type begins at a slot.
    pub fn has_struct(&self, id: std::any::TypeId, slot: usize) -> bool {
        self.plan.structs.contains(&(id, slot))
    }
}

fn of_another_type() -> Error {
    Error::invalid_argument("the part was taken from a mirror of another type")
}
