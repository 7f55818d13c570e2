//! Buffers whose elements hold buffers.
//!
//! Such a field is a *nest*: its *top* buffer, and right after it in the mirror's list one *level*
//! for each buffer that its elements' type holds, at any depth, in the order of the plan. A level
//! holds the *rows* of all its parent's elements, end to end, and is otherwise an ordinary buffer.
//!
//! Where each row starts is recorded in ordinary memory, which no kernel can reach, and the host goes
//! by that alone. The descriptors in the parent's elements are written from it, for kernels.

mod fill;
mod link;
mod row;
mod splice;

use std::ops::Range;
use std::slice::IterMut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(crate) use fill::Items;
pub use fill::Nested;
pub(super) use fill::{fill, measure};
pub use row::Spot;
pub(crate) use row::{LentBytes, LentRow, Row};
use smallvec::{SmallVec, smallvec};
pub(crate) use splice::NestEdit;

use super::{Buffer, Twin};

/// The size of a row's descriptor, which is a `DeviceSlice`.
const DESCRIPTOR_BYTES: usize = 16;

/// What a buffer's elements are made of.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Holds {
    #[default]
    Values,
    /// Only descriptors, which are never fetched.
    Descriptors,
    Both,
}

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

    /// The elements in all the rows before this one.
    #[inline]
    fn start(&self, row: usize) -> usize {
        self.0[row] >> 1
    }

    #[inline]
    fn elements(&self, rows: Range<usize>) -> Range<usize> {
        self.start(rows.start)..self.start(rows.end)
    }

    #[inline]
    fn is_present(&self, row: usize) -> bool {
        self.0[row + 1] & 1 == 1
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
    /// Has a row for each element of the parent, and ends at its buffer's length.
    shape: Shape,
    /// The address of its pinned bytes when the last view was made.
    host: AtomicUsize,
    /// The descriptors of the first `linked_rows` rows are right for a buffer at `linked_address`:
    /// on the device, or else in pinned bytes that are unsent.
    linked_address: AtomicUsize,
    linked_rows: AtomicUsize,
}

impl Level {
    /// What a kernel finds in the parent's element.
    #[inline]
    fn describe(&self, row: usize) -> [u8; DESCRIPTOR_BYTES] {
        let elements = self.shape.elements(row..row + 1);
        let address = self.linked_address.load(Relaxed) + elements.start * self.element_bytes;
        let address = if self.shape.is_present(row) {
            address
        } else {
            0
        };
        bytemuck::cast([address as u64, elements.len() as u64])
    }
}

/// The shape that a value has in one level, while room is found for it.
#[derive(Default)]
pub struct Tally {
    shape: Shape,
    /// The elements in all the rows, and their capacities, unless they saturated.
    len: usize,
    capacity: usize,
}

/// The levels below a top buffer. Any other buffer has none.
#[derive(Default)]
pub(crate) struct Nest {
    levels: Vec<Level>,
    tallies: Vec<Tally>,
    /// The rows on the device are not those that the levels describe.
    reshaped: bool,
}

impl Nest {
    /// How many of the next buffers are its levels.
    #[inline]
    pub fn span(&self) -> usize {
        self.levels.len()
    }

    #[inline]
    pub fn is_reshaped(&self) -> bool {
        self.reshaped
    }

    /// Adds a level, whose descriptor lies at this offset in the elements of the buffer at `parent`.
    pub(super) fn add_level(&mut self, parent: usize, descriptor: usize, element_bytes: usize) {
        let mut above = parent;
        while above > 0 {
            self.levels[above - 1].span += 1;
            above = self.levels[above - 1].parent;
        }
        self.tallies.push(Tally::default());
        self.levels.push(Level {
            parent,
            descriptor,
            element_bytes,
            span: 0,
            shape: Shape::default(),
            host: AtomicUsize::new(0),
            linked_address: AtomicUsize::new(0),
            linked_rows: AtomicUsize::new(0),
        });
    }

    /// The elements of the buffer at `position` that belong to these elements of the top.
    fn elements(&self, position: usize, top: Range<usize>) -> Range<usize> {
        match position.checked_sub(1).map(|index| &self.levels[index]) {
            Some(level) => level.shape.elements(self.elements(level.parent, top)),
            None => top,
        }
    }

    /// Takes the shapes that were measured last.
    pub(super) fn adopt(&mut self) {
        for (level, tally) in self.levels.iter_mut().zip(&mut self.tallies) {
            std::mem::swap(&mut level.shape, &mut tally.shape);
            // The two take turns, and neither may have to grow to a size that has been seen.
            tally.shape.0.truncate(1);
            tally.shape.0.reserve_exact(level.shape.0.capacity() - 1);
            self.reshaped = true;
        }
    }

    /// Takes the shapes of a nest of the same type.
    pub(super) fn copy_shapes(&mut self, source: &Self) {
        for (level, from) in self.levels.iter_mut().zip(&source.levels) {
            level.shape.0.clone_from(&from.shape.0);
        }
        self.unlink();
    }

    /// Has all the descriptors written again before the next upload.
    pub(super) fn unlink(&mut self) {
        for level in &mut self.levels {
            *level.linked_rows.get_mut() = 0;
            self.reshaped = true;
        }
    }
}

/// The next field's buffer, and the levels below it.
#[inline]
pub(super) fn next_field<'b>(
    buffers: &mut IterMut<'b, Buffer>,
) -> (&'b mut Buffer, &'b mut [Buffer]) {
    let top = super::next(buffers);
    if top.nest.span() == 0 {
        return (top, &mut []);
    }
    let (below, rest) = std::mem::take(buffers)
        .into_slice()
        .split_at_mut(top.nest.span());
    *buffers = rest.iter_mut();
    (top, below)
}

/// Buffers, each with some of its bytes.
pub(super) type Pieces = SmallVec<[(usize, Range<usize>); 16]>;

impl Twin {
    /// The values that belong to some bytes of a buffer: those bytes, and their rows in each level.
    pub(super) fn pieces(&self, index: usize, bytes: Range<usize>) -> Pieces {
        let Buffer { nest, layout, .. } = &self.buffers[index];
        if nest.span() == 0 {
            return smallvec![(index, bytes)];
        }
        let top = bytes.start / layout.element_bytes..bytes.end / layout.element_bytes;
        let run = self.buffers[index..=index + nest.span()].iter().enumerate();
        run.filter(|(_, buffer)| buffer.holds != Holds::Descriptors)
            .map(|(position, buffer)| {
                (
                    index + position,
                    buffer.bytes_of(nest.elements(position, top.clone())),
                )
            })
            .collect()
    }
}

impl Buffer {
    /// The bytes of some elements of a linear buffer.
    #[inline]
    fn bytes_of(&self, elements: Range<usize>) -> Range<usize> {
        elements.start * self.layout.element_bytes..elements.end * self.layout.element_bytes
    }
}
