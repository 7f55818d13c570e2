//! Buffers whose elements hold buffers.
//!
//! Such a field is a *nest*: its *top* buffer, and right after it in the mirror's list one *level*
//! for each buffer that its elements' type holds, at any depth, in the order of the plan. A level
//! holds the *rows* of all its parent's elements, end to end, and is otherwise an ordinary buffer.
//!
//! Where each row starts is recorded in ordinary memory, which no kernel can reach, and the host goes
//! by that alone. The descriptors in the parent's elements are written from it, for kernels.
//!
//! An element of the top that changes its shape gets new rows at the levels' ends. Its old ones stay
//! as garbage until the nest is packed.

mod edit;
mod fill;
mod link;
mod row;
mod tally;

use std::ops::Range;
use std::slice::IterMut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(crate) use edit::NestEdit;
pub(super) use fill::fill;
pub(crate) use fill::{Nested, Target};
pub use row::ElementEditor;
pub(crate) use row::{ExclusiveRow, Row};
pub(crate) use tally::Counter;

use super::Buffer;
use crate::schema::Layout;

/// The size of a row's descriptor, which is a `DeviceSlice`.
const DESCRIPTOR_BYTES: usize = 16;

/// Where the rows of one level end, in elements.
#[derive(Clone)]
struct Shape(
    /// 0, then for each row twice its end, plus 1 if it is present.
    Vec<usize>,
);

impl Default for Shape {
    fn default() -> Self {
        Self(vec![0])
    }
}

impl Shape {
    fn rows(&self) -> usize {
        self.0.len() - 1
    }

    /// The elements in all the rows.
    fn len(&self) -> usize {
        self.0[self.rows()] >> 1
    }

    #[inline]
    fn elements(&self, rows: Range<usize>) -> Range<usize> {
        self.0[rows.start] >> 1..self.0[rows.end] >> 1
    }

    /// The entries for some rows, if the first of them began at the element `start`.
    fn moved(&self, rows: Range<usize>, start: usize) -> impl Iterator<Item = usize> {
        let old = self.0[rows.start] & !1;
        self.0[rows.start + 1..=rows.end]
            .iter()
            .map(move |entry| entry - old + (start << 1))
    }

    /// Adds some rows of another shape.
    fn extend(&mut self, other: &Self, rows: Range<usize>) {
        self.0.extend(other.moved(rows, self.len()));
    }
}

/// One level of a nest.
///
/// Views borrow the levels while other threads may upload the mirror, so what an upload changes is
/// atomic. The mirror's lock orders those changes.
pub struct Level {
    /// The position of the buffer whose elements hold its descriptors: 0 for the top, 1 for the first level.
    parent: usize,
    /// Where the descriptor lies in such an element.
    descriptor: usize,
    element_bytes: usize,
    /// How many of the next levels lie below this one.
    span: usize,
    /// Has a row for each element of a parent that is a level, and ends at its buffer's length.
    shape: Shape,
    /// The address of its pinned bytes when they were last viewed or written.
    host: AtomicUsize,
    /// The address on the device for which its descriptors are written.
    address: AtomicUsize,
}

impl Level {
    #[inline]
    pub(in crate::twin) fn is_present(&self, row: usize) -> bool {
        self.shape.0[row + 1] & 1 == 1
    }

    #[inline(always)]
    fn places(&self) -> RowPlaces<'_> {
        RowPlaces {
            shape: &self.shape.0,
            address: self.address.load(Relaxed),
            element_bytes: self.element_bytes,
        }
    }
}

/// Where the rows of a level lie on the device.
#[derive(Clone, Copy)]
struct RowPlaces<'a> {
    /// The entries of its [`Shape`].
    shape: &'a [usize],
    address: usize,
    element_bytes: usize,
}

impl RowPlaces<'_> {
    /// The elements of a row, and the descriptor that a kernel finds for it in the parent's element.
    #[inline(always)]
    fn locate(self, row: usize) -> (Range<usize>, [u8; DESCRIPTOR_BYTES]) {
        let (before, own) = (self.shape[row], self.shape[row + 1]);
        let (start, end, is_present) = (before >> 1, own >> 1, own & 1 == 1);
        let address = if is_present {
            self.address + start * self.element_bytes
        } else {
            0
        };
        (
            start..end,
            bytemuck::cast([address as u64, (end - start) as u64]),
        )
    }
}

/// The row lengths that an incoming value has in one level, while room is found for it.
///
/// Each thread counts in a tally of its own, and the alignment keeps two of them off one cache line.
#[derive(Default)]
#[repr(align(128))]
pub struct Tally {
    shape: Shape,
    /// The elements in all the rows, and their capacities, unless they saturated.
    pub(super) len: usize,
    pub(super) capacity: usize,
}

/// The levels below a top buffer. Any other buffer has none.
#[derive(Default)]
pub(crate) struct Nest {
    levels: Vec<Level>,
    tallies: Vec<Tally>,
    /// Those of each share of the elements, where several threads count. They are kept for their capacity.
    shares: Vec<Tally>,
    /// The row that each element of the top has in the levels right below it. While that is its own
    /// index for all of them, this is empty.
    order: Vec<usize>,
    /// The bytes of the levels that belong to no element, with one for each such row.
    garbage: usize,
    /// The descriptors may be wrong for the levels' `address`es. Otherwise they are right on the device,
    /// or in pinned bytes that are unsent.
    unlinked: bool,
}

impl Nest {
    /// One whose levels have these layouts.
    pub(super) fn new(layouts: &[Layout]) -> Self {
        let level = |layout: &Layout| Level {
            parent: layout.parent.expect("a level has a parent"),
            descriptor: layout.descriptor.start,
            element_bytes: layout.element_bytes,
            span: layout.levels,
            shape: Shape::default(),
            host: AtomicUsize::new(0),
            address: AtomicUsize::new(0),
        };
        Self {
            levels: layouts.iter().map(level).collect(),
            tallies: layouts.iter().map(|_| Tally::default()).collect(),
            ..Self::default()
        }
    }

    /// How many of the next buffers are its levels.
    #[inline]
    pub fn span(&self) -> usize {
        self.levels.len()
    }

    #[inline]
    pub fn is_linked(&self) -> bool {
        !self.unlinked
    }

    /// Tells each level where its pinned bytes are, and makes sure that they hold all its rows.
    #[inline]
    fn locate_levels(&self, below: &[Buffer]) {
        assert!(self.span() == below.len());
        for (level, buffer) in self.levels.iter().zip(below) {
            let bytes = buffer.host_bytes(0..level.shape.len() * level.element_bytes);
            level.host.store(bytes.expose_provenance(), Relaxed);
        }
    }

    /// The row of an element of the top.
    #[inline]
    fn row_of(&self, element: usize) -> usize {
        self.order.get(element).copied().unwrap_or(element)
    }

    /// The elements of the level at `position` that lie in these rows of the top. At position 0, the rows.
    fn elements(&self, position: usize, rows: Range<usize>) -> Range<usize> {
        match position.checked_sub(1).map(|index| &self.levels[index]) {
            Some(level) => level.shape.elements(self.elements(level.parent, rows)),
            None => rows,
        }
    }

    /// The rows of some elements of the top, in runs.
    fn runs(&self, top: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let apart = self
            .order
            .get(top.clone())
            .filter(|_| !self.order.is_empty());
        let runs = apart
            .unwrap_or_default()
            .chunk_by(|row, next| row + 1 == *next);
        runs.map(|run| run[0]..run[0] + run.len())
            .chain(apart.is_none().then_some(top))
    }

    /// Gives `each` the positions and elements of all that belongs to these elements of the top.
    pub(super) fn elements_of(&self, top: Range<usize>, mut each: impl FnMut(usize, Range<usize>)) {
        each(0, top.clone());
        for rows in self.runs(top) {
            (1..=self.span())
                .for_each(|position| each(position, self.elements(position, rows.clone())));
        }
    }

    /// Takes the shapes that were measured last.
    pub(super) fn adopt(&mut self) {
        for (level, tally) in self.levels.iter_mut().zip(&mut self.tallies) {
            std::mem::swap(&mut level.shape, &mut tally.shape);
            // The two lists take turns. With equal capacities, a store of a size seen before allocates nothing.
            tally.shape.0.truncate(1);
            tally.shape.0.reserve_exact(level.shape.0.capacity() - 1);
        }
        self.order.clear();
        (self.garbage, self.unlinked) = (0, self.span() > 0);
    }

    /// Takes the shapes of a nest of the same type.
    pub(super) fn copy_shapes(&mut self, source: &Self) {
        for (level, from) in self.levels.iter_mut().zip(&source.levels) {
            level.shape.0.clone_from(&from.shape.0);
        }
        self.order.clone_from(&source.order);
        (self.garbage, self.unlinked) = (source.garbage, self.span() > 0);
    }
}

/// The next field's buffer, and the levels below it.
#[inline]
pub(super) fn next_field<'b>(
    buffers: &mut IterMut<'b, Buffer>,
) -> (&'b mut Buffer, &'b mut [Buffer]) {
    let top = buffers
        .next()
        .expect("a walk meets the buffers that were planned");
    if top.nest.span() == 0 {
        return (top, &mut []);
    }
    let (below, rest) = std::mem::take(buffers)
        .into_slice()
        .split_at_mut(top.nest.span());
    *buffers = rest.iter_mut();
    (top, below)
}
