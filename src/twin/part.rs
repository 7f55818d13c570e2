//! Naming one field, or a range of it, and finding its bytes.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

use smallvec::SmallVec;

use super::{Buffer, HEADER, Twin, resolve};
use crate::schema::{Extent, Holds, Size};
use crate::{Error, Result};

/// A run of slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scope {
    pub start: usize,
    pub end: usize,
}

impl Scope {
    /// The mirror as a whole. While it is used so, no part of it is borrowed mutably, and a transfer
    /// may span bytes that have not changed.
    pub const WHOLE: Self = Self {
        start: 0,
        end: usize::MAX,
    };

    pub fn slot(slot: usize) -> Self {
        Self {
            start: slot,
            end: slot + 1,
        }
    }

    #[inline]
    pub fn is_whole(self) -> bool {
        self.end == usize::MAX
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    #[inline]
    pub fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// Selects one field of a mirror, or a range of it.
///
/// Methods such as [`copy_part_to_host`](crate::Mirrored::copy_part_to_host) take a closure that
/// picks one by name: `|f| f.images.range(..100)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub(crate) scope: Scope,
    column: Option<usize>,
    start: usize,
    end: Option<usize>,
    /// The end of the range that this one was taken from.
    limit: usize,
    /// The range counts a volume's layers, and not its rows.
    in_layers: bool,
}

impl Part {
    pub(crate) const WHOLE: Self = Self::new(Scope::WHOLE);

    pub(crate) const fn new(scope: Scope) -> Self {
        Self {
            scope,
            column: None,
            start: 0,
            end: None,
            limit: usize::MAX,
            in_layers: false,
        }
    }

    /// The `count` slots from `slot` on, which it steps over.
    #[doc(hidden)]
    #[inline]
    pub fn take(slot: &mut usize, count: usize) -> Self {
        let start = std::mem::replace(slot, slot.saturating_add(count));
        Self::new(Scope { start, end: *slot })
    }

    /// The slot after the tag that it begins with.
    #[doc(hidden)]
    pub fn after_tag(self) -> usize {
        self.scope.start + 1
    }

    /// Only these elements of a buffer, or these rows of an image. They are checked when used.
    #[must_use]
    pub fn range(self, range: impl RangeBounds<usize>) -> Self {
        Self {
            column: self.column,
            ..Self::new(self.scope)
        }
        .narrow(range)
    }

    /// A range within this one.
    pub(crate) fn narrow(self, range: impl RangeBounds<usize>) -> Self {
        let after = |index: usize, extra| self.start.saturating_add(index).saturating_add(extra);
        let start = match range.start_bound() {
            Bound::Included(&start) => after(start, 0),
            Bound::Excluded(&start) => after(start, 1),
            Bound::Unbounded => self.start,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => Some(after(end, 1)),
            Bound::Excluded(&end) => Some(after(end, 0)),
            Bound::Unbounded => self.end,
        };
        Self {
            start,
            end,
            limit: self.end.unwrap_or(usize::MAX).min(self.limit),
            ..self
        }
    }

    /// The same, with a range that counts layers.
    pub(crate) fn in_layers(self) -> Self {
        Self {
            in_layers: true,
            ..self
        }
    }

    /// One column of this buffer.
    pub(crate) fn column(self, column: usize) -> Self {
        Self {
            column: Some(column),
            ..self
        }
    }

    fn has_range(self) -> bool {
        (self.start, self.end) != (0, None)
    }

    /// Whether it is less than its field.
    #[inline]
    pub(crate) fn is_partial(self) -> bool {
        self.has_range() || self.column.is_some()
    }

    pub(super) fn is_range_of_rows(self) -> bool {
        self.has_range() && !self.in_layers
    }
}

/// A [`Part`] that is an image or a volume of `T`.
pub struct ImagePart<T>(Part, PhantomData<fn() -> T>);

impl<T> ImagePart<T> {
    pub(crate) fn new(part: Part) -> Self {
        Self(part, PhantomData)
    }

    /// Only these rows. In a volume, row `y` of layer `z` has the number `z * height + y`.
    #[must_use]
    pub fn rows(self, rows: impl RangeBounds<usize>) -> Part {
        self.0.range(rows)
    }

    /// Only these layers of a volume. An image is one layer.
    #[must_use]
    pub fn layers(self, layers: impl RangeBounds<usize>) -> Part {
        self.0.range(layers).in_layers()
    }
}

impl<T> From<ImagePart<T>> for Part {
    fn from(image: ImagePart<T>) -> Self {
        image.0
    }
}

impl<T> fmt::Debug for ImagePart<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A part that has been checked against a mirror's lengths.
pub(super) struct Place {
    pub scope: Scope,
    /// `None` for all of the scope.
    pub window: Option<Window>,
}

/// Some units of one buffer, or of one of its columns.
#[derive(Clone)]
pub(super) struct Window {
    pub index: usize,
    pub units: Range<usize>,
    pub column: Option<usize>,
    /// As if they were a buffer of their own.
    pub extent: Extent,
    pub bytes: Range<usize>,
}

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
