//! Naming one field, or a range of it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

use super::Scope;
use crate::schema::Extent;
use crate::{Error, Result};

/// Selects one field of a mirror, or a range of it.
///
/// Methods such as [`copy_part_to_host`](crate::Mirrored::copy_part_to_host) take a closure that
/// picks one by name: `|f| f.images.range(..100)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub(crate) scope: Scope,
    pub(super) column: Option<usize>,
    pub(super) start: usize,
    pub(super) end: Option<usize>,
    /// The end of the range that this one was taken from.
    pub(super) limit: usize,
    /// The range counts a volume's layers, and not its rows.
    pub(super) in_layers: bool,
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

    pub(super) fn has_range(self) -> bool {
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

/// Checks a range against a length.
#[inline]
pub(crate) fn resolve(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&start) => start as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    if start > end || end > len as u128 {
        return Err(Error::invalid_argument(format!(
            "the range {start}..{end} does not lie within the length {len}"
        )));
    }
    Ok(start as usize..end as usize)
}
