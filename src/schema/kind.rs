//! What sets one kind of buffer apart from another: how its elements lie in its bytes.
//!
//! A new kind implements [`Kind`] in its own file of `types`. The rest of a mirror knows a buffer only
//! as *units*, which are elements or an image's rows, and as the *runs* of bytes that hold them.

use std::any::TypeId;
use std::ops::Range;

use super::{Numbers, Role};
use crate::backend::{Op, Transfer};
use crate::{Error, Result};

/// Every buffer starts on a multiple of this, as if it came from `cudaMalloc`.
pub(crate) const MIN_ALIGN: usize = 256;

/// The rules of one kind of buffer. The defaults are those of elements in a row.
#[allow(private_interfaces, reason = "only this crate implements or calls it")]
pub trait Kind: Sync {
    /// What such a buffer is, for messages: "an image".
    fn noun(&self) -> &'static str;

    /// Its template in the C++ prelude. `None` is for a struct with a buffer for each column.
    fn template(&self) -> Option<&'static str>;

    /// Whether an element keeps its bytes when the length changes. If not, a new size is a new value.
    fn is_linear(&self) -> bool {
        false
    }

    /// How many sizes it has. With more than one, its rows have the device's pitch.
    fn axes(&self) -> usize {
        1
    }

    /// The bytes from one row of `width` elements to the next, if they can be counted.
    fn row_bytes(&self, layout: &Layout, width: usize) -> Option<usize> {
        width.checked_mul(layout.element_bytes)
    }

    /// Gives `each` the runs of bytes that hold these units, and whose changes are recorded.
    fn runs(
        &self,
        layout: &Layout,
        _: Extent,
        units: Range<usize>,
        each: &mut dyn FnMut(Range<usize>),
    ) {
        each(units.start * layout.element_bytes..units.end * layout.element_bytes);
    }

    /// Gives `put` the words that a kernel finds for a buffer at `address`, which is 0 if it is absent.
    fn describe(&self, _: &Layout, extent: Extent, address: usize, put: &mut dyn FnMut(&[usize])) {
        put(&[address, extent.width]);
    }

    /// Whether only the device knows how much of it is used. Then it starts as zeros, has no ranges,
    /// and a kernel writes its pinned twin.
    fn is_counted_on_device(&self) -> bool {
        false
    }

    /// The operation that makes this transfer of one run.
    fn transfer(&self, _: &Layout, _: Extent, transfer: Transfer) -> Op {
        Op::Transfer(transfer)
    }

    /// The bytes that a download brought beside the runs, given the pinned twin.
    fn further_bytes(&self, _: &Layout, _: Extent, _pinned: &[u8]) -> usize {
        0
    }
}

/// The struct by which a kernel finds a buffer.
#[derive(Clone, Copy)]
pub(crate) enum Descriptor {
    Slice,
    Image,
    Volume,
    Append,
    Columns,
}

/// The device twin of a buffer.
pub(crate) trait IsDescriptor {
    const DESCRIPTOR: Descriptor;
}

/// Elements in a row.
pub(crate) struct Linear;

impl Kind for Linear {
    fn noun(&self) -> &'static str {
        "a linear buffer"
    }

    fn template(&self) -> Option<&'static str> {
        Some("Buffer")
    }

    fn is_linear(&self) -> bool {
        true
    }
}

/// What a buffer's elements are made of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holds {
    Values,
    /// Only descriptors, which are never fetched.
    Descriptors,
    Both,
}

/// What the type of a field fixes about its buffer.
pub struct Layout {
    /// The path of the field, for messages.
    pub(crate) name: String,
    /// The slot of that field.
    pub(crate) slot: usize,
    pub(crate) kind: &'static dyn Kind,
    /// [`Kind::is_linear`], which every small copy asks.
    pub(crate) is_linear: bool,
    pub(crate) role: Role,
    pub(crate) align: usize,
    pub(crate) element_bytes: usize,
    pub(crate) holds: Holds,
    /// Some bit patterns are no valid element.
    pub(crate) checked: bool,
    /// What an element is made of, if it is a number or an array of them.
    pub(crate) numbers: Option<Numbers>,
    /// For a kind with columns, the size of an element of each, and what that is made of.
    pub(crate) columns: Vec<(usize, Option<Numbers>)>,
    /// Where its descriptor lies: in the header, or in an element of `parent`.
    pub(crate) descriptor: Range<usize>,
    /// For a level of a nest, the buffer whose elements hold its descriptors, counted from the top.
    pub(crate) parent: Option<usize>,
    /// How many of the next buffers are levels below this one.
    pub(crate) levels: usize,
    /// The field's own type and its name, if it can be swapped with another field of that type.
    pub(crate) swappable: Option<(TypeId, &'static str)>,
}

/// The number of elements along each axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) depth: usize,
}

impl Size {
    pub(crate) const fn new(width: usize, height: usize, depth: usize) -> Self {
        Self {
            width,
            height,
            depth,
        }
    }

    pub(crate) const fn row(width: usize) -> Self {
        Self::new(width, 1, 1)
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self {
                width,
                height: 1,
                depth: 1,
            } => write!(f, "{width}"),
            Self {
                width,
                height,
                depth: 1,
            } => write!(f, "{width} x {height}"),
            Self {
                width,
                height,
                depth,
            } => write!(f, "{width} x {height} x {depth}"),
        }
    }
}

/// The used part of a buffer. The default is an absent one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Extent {
    pub(crate) present: bool,
    /// In elements.
    pub(crate) width: usize,
    /// The rows in a layer.
    pub(crate) height: usize,
    pub(crate) depth: usize,
    pub(crate) pitch_bytes: usize,
}

impl Extent {
    pub(crate) fn new(
        Size {
            width,
            height,
            depth,
        }: Size,
        pitch_bytes: usize,
    ) -> Self {
        Self {
            present: true,
            width,
            height,
            depth,
            pitch_bytes,
        }
    }

    /// One row of `width` elements, which take `bytes` in all.
    pub(crate) fn row(width: usize, bytes: usize) -> Self {
        Self::new(Size::row(width), bytes)
    }

    pub(crate) fn size(&self) -> Size {
        Size::new(self.width, self.height, self.depth)
    }

    /// The rows of all the layers.
    pub(crate) fn rows(&self) -> usize {
        self.height * self.depth
    }

    pub(crate) fn bytes(&self) -> usize {
        self.rows() * self.pitch_bytes
    }
}

impl Layout {
    /// The extent of a buffer of this size, if its bytes can be counted.
    #[inline]
    pub(crate) fn extent_of(&self, size: Size) -> Result<Extent> {
        let fits = |pitch: &usize| {
            let rows = size.height.checked_mul(size.depth);
            rows.and_then(|rows| pitch.checked_mul(rows.max(1)))
                .is_some_and(|bytes| bytes <= isize::MAX as usize)
        };
        let pitch = match self.is_linear {
            true => size.width.checked_mul(self.element_bytes),
            false => self.kind.row_bytes(self, size.width),
        };
        Ok(Extent::new(
            size,
            pitch.filter(fits).ok_or_else(Error::too_large)?,
        ))
    }

    /// How many units a buffer of this extent has.
    #[inline]
    pub(crate) fn units(&self, extent: Extent) -> usize {
        if self.is_linear || self.kind.axes() == 1 {
            extent.width
        } else {
            extent.rows()
        }
    }

    /// [`Kind::runs`], without a call through the table for the usual kind.
    #[inline]
    pub(crate) fn runs(
        &self,
        extent: Extent,
        units: Range<usize>,
        mut each: impl FnMut(Range<usize>),
    ) {
        if self.is_linear {
            each(self.bytes_of(units));
        } else {
            self.kind.runs(self, extent, units, &mut each);
        }
    }

    /// The bytes of some elements of a linear buffer.
    #[inline]
    pub(crate) fn bytes_of(&self, elements: Range<usize>) -> Range<usize> {
        elements.start * self.element_bytes..elements.end * self.element_bytes
    }

    /// Writes the descriptor of a buffer at `address` into `to`, and says whether that changed it.
    pub(crate) fn describe(&self, extent: Extent, address: usize, to: &mut [u8]) -> bool {
        let (mut places, mut changed) = (to.as_chunks_mut().0.iter_mut(), false);
        let address = if extent.present { address } else { 0 };
        self.kind.describe(self, extent, address, &mut |words| {
            for (&word, place) in words.iter().zip(&mut places) {
                let word = (word as u64).to_ne_bytes();
                changed |= std::mem::replace(place, word) != word;
            }
        });
        changed
    }
}
