//! What a field's type fixes about its buffer, and what follows from that and a size.

use std::any::TypeId;
use std::ops::Range;

use super::Role;
use crate::{Error, Result};

/// Every buffer starts on a multiple of this, as if it came from `cudaMalloc`.
pub(crate) const MIN_ALIGN: usize = 256;

/// The size of an `Append`'s count.
pub(super) const COUNT_BYTES: usize = size_of::<u64>();

/// What the type of a field fixes about its buffer.
pub(crate) struct Layout {
    /// The path of the field, for messages.
    pub name: String,
    /// Where the buffer's pointer and size lie in the header.
    pub descriptor: Range<usize>,
    pub element_bytes: usize,
    pub element_name: &'static str,
    pub align: usize,
    pub kind: Kind,
    pub role: Role,
    /// The field's type, if the field can be swapped with another of that type.
    pub rust_type: Option<(TypeId, &'static str)>,
    /// For [`Kind::Columns`], the size of an element of each.
    pub columns: Vec<usize>,
    /// The names of those elements' types.
    pub column_names: Vec<&'static str>,
}

/// The sorts of buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Elements in a row, on both sides.
    Linear,
    /// Rows with the device's pitch, on both sides.
    Pitched,
    /// As `Pitched`, with the rows in layers.
    Layered,
    /// Elements in a row, without a pinned twin.
    DeviceOnly,
    /// One aligned column after another, for each field of the elements.
    Columns,
    /// A count, and from the next aligned byte on the elements. The width is their capacity.
    Append,
}

impl Kind {
    pub(crate) fn is_pitched(self) -> bool {
        matches!(self, Self::Pitched | Self::Layered)
    }

    /// Whether a byte keeps its meaning when the size changes. If not, a new size is a new value.
    pub(crate) fn is_linear(self) -> bool {
        matches!(self, Self::Linear | Self::DeviceOnly)
    }
}

/// The number of elements along each axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Size {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

impl Size {
    pub fn row(width: usize) -> Self {
        Self::plane(width, 1)
    }

    pub fn plane(width: usize, height: usize) -> Self {
        Self {
            width,
            height,
            depth: 1,
        }
    }
}

/// The used part of a buffer. The default is an absent one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Extent {
    pub present: bool,
    /// In elements.
    pub width: usize,
    /// The rows in a layer.
    pub height: usize,
    pub depth: usize,
    pub pitch_bytes: usize,
}

impl Extent {
    /// One row of `width` elements, which take `bytes` in all.
    pub fn row(width: usize, bytes: usize) -> Self {
        Self {
            present: true,
            width,
            height: 1,
            depth: 1,
            pitch_bytes: bytes,
        }
    }

    pub fn size(&self) -> Size {
        Size {
            width: self.width,
            height: self.height,
            depth: self.depth,
        }
    }

    /// The rows of all the layers.
    pub fn rows(&self) -> usize {
        self.height * self.depth
    }

    pub fn bytes(&self) -> usize {
        self.rows() * self.pitch_bytes
    }
}

/// Finds each column's bytes in turn, in a buffer whose extent has been checked.
pub(crate) struct ColumnCursor {
    len: usize,
    align: usize,
    end: usize,
}

impl ColumnCursor {
    pub fn new(len: usize, align: usize) -> Self {
        Self { len, align, end: 0 }
    }

    #[inline]
    pub fn next(&mut self, element_bytes: usize) -> Range<usize> {
        let start = self.end.next_multiple_of(self.align);
        self.end = start + self.len * element_bytes;
        start..self.end
    }
}

impl Layout {
    /// The extent of a buffer of this size, if its bytes can be counted.
    #[inline]
    pub fn extent_of(
        &self,
        Size {
            width,
            height,
            depth,
        }: Size,
    ) -> Result<Extent> {
        let packed = width.checked_mul(self.element_bytes);
        let pitch = match self.kind {
            Kind::Linear | Kind::DeviceOnly => packed,
            Kind::Pitched | Kind::Layered => {
                packed.and_then(|bytes| bytes.checked_next_multiple_of(self.align))
            }
            Kind::Columns => self.columns.iter().try_fold(0usize, |end, &bytes| {
                end.checked_next_multiple_of(self.align)?
                    .checked_add(width.checked_mul(bytes)?)
            }),
            // C++ has no empty types, so a kernel pushes a byte for one.
            Kind::Append => packed.and_then(|bytes| bytes.max(width).checked_add(self.align)),
        };
        let fits = |pitch: &usize| {
            let rows = height.checked_mul(depth);
            rows.and_then(|rows| pitch.checked_mul(rows.max(1)))
                .is_some_and(|bytes| bytes <= isize::MAX as usize)
        };
        Ok(Extent {
            present: true,
            width,
            height,
            depth,
            pitch_bytes: pitch.filter(fits).ok_or_else(Error::too_large)?,
        })
    }

    /// The count in an `Append`'s bytes, which may exceed its capacity, and the bytes of its elements.
    pub fn split_count<'a>(&self, bytes: &'a [u8]) -> (usize, &'a [u8]) {
        match bytes.first_chunk::<COUNT_BYTES>() {
            Some(&count) => (u64::from_ne_bytes(count) as usize, &bytes[self.align..]),
            None => (0, bytes),
        }
    }

    /// The bytes of each column of `len` elements.
    pub fn column_bytes(&self, len: usize) -> impl Iterator<Item = Range<usize>> {
        let mut cursor = ColumnCursor::new(len, self.align);
        self.columns.iter().map(move |&bytes| cursor.next(bytes))
    }

    /// Gives `put` the words that a kernel finds in the header for a buffer at `address`.
    #[inline]
    pub fn describe(&self, extent: Extent, address: usize, mut put: impl FnMut(&[usize])) {
        let Extent {
            width,
            height,
            depth,
            pitch_bytes,
            ..
        } = extent;
        let at = |offset| if extent.present { address + offset } else { 0 };
        match self.kind {
            Kind::Linear | Kind::DeviceOnly => put(&[at(0), width]),
            Kind::Pitched => put(&[at(0), width, height, pitch_bytes]),
            Kind::Layered => put(&[at(0), width, height, depth, pitch_bytes]),
            Kind::Columns => {
                self.column_bytes(width)
                    .for_each(|bytes| put(&[at(bytes.start), width]));
                put(&[width]);
            }
            Kind::Append if extent.bytes() == 0 => put(&[at(0), 0, 0]),
            Kind::Append => put(&[at(self.align), width, address]),
        }
    }
}
