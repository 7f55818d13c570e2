//! Where a nest's rows lie: the record that the host goes by.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::schema::Layout;

/// The size of a row's descriptor, which is a `DeviceSlice`.
pub(super) const DESCRIPTOR_BYTES: usize = 16;

/// Where the rows of one level end, in elements.
#[derive(Clone)]
pub(super) struct Shape(
    /// 0, then for each row twice its end, plus 1 if it is present.
    pub Vec<usize>,
);

impl Default for Shape {
    fn default() -> Self {
        Self(vec![0])
    }
}

impl Shape {
    pub(super) fn rows(&self) -> usize {
        self.0.len() - 1
    }

    /// The elements in all the rows.
    pub(super) fn len(&self) -> usize {
        self.0[self.rows()] >> 1
    }

    #[inline]
    pub(super) fn elements(&self, rows: Range<usize>) -> Range<usize> {
        self.0[rows.start] >> 1..self.0[rows.end] >> 1
    }

    /// The entries for some rows, if the first of them began at the element `start`.
    pub(super) fn moved(&self, rows: Range<usize>, start: usize) -> impl Iterator<Item = usize> {
        let old = self.0[rows.start] & !1;
        self.0[rows.start + 1..=rows.end]
            .iter()
            .map(move |entry| entry - old + (start << 1))
    }

    /// Adds some rows of another shape.
    pub(super) fn extend(&mut self, other: &Self, rows: Range<usize>) {
        self.0.extend(other.moved(rows, self.len()));
    }
}

/// One level of a nest.
///
/// Views borrow the levels while other threads may upload the mirror, so what an upload changes is
/// atomic. The mirror's lock orders those changes.
pub struct Level {
    /// The position of the buffer whose elements hold its descriptors: 0 for the top, 1 for the first level.
    pub(super) parent: usize,
    /// Where the descriptor lies in such an element.
    pub(super) descriptor: usize,
    pub(super) element_bytes: usize,
    /// How many of the next levels lie below this one.
    pub(super) span: usize,
    /// Has a row for each element of a parent that is a level, and ends at its buffer's length.
    pub(super) shape: Shape,
    /// The address of its pinned bytes when they were last viewed or written.
    pub(super) host: AtomicUsize,
    /// The address on the device for which its descriptors are written.
    pub(super) address: AtomicUsize,
}

impl Level {
    #[inline]
    pub(in crate::twin) fn is_present(&self, row: usize) -> bool {
        self.shape.0[row + 1] & 1 == 1
    }

    #[inline(always)]
    pub(super) fn places(&self) -> RowPlaces<'_> {
        RowPlaces {
            shape: &self.shape.0,
            address: self.address.load(Relaxed),
            element_bytes: self.element_bytes,
        }
    }
}

/// Where the rows of a level lie on the device.
#[derive(Clone, Copy)]
pub(super) struct RowPlaces<'a> {
    /// The entries of its [`Shape`].
    pub(super) shape: &'a [usize],
    pub(super) address: usize,
    pub(super) element_bytes: usize,
}

impl RowPlaces<'_> {
    /// The elements of a row, and the descriptor that a kernel finds for it in the parent's element.
    #[inline(always)]
    pub(super) fn locate(self, row: usize) -> (Range<usize>, [u8; DESCRIPTOR_BYTES]) {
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
    pub(super) shape: Shape,
    /// The elements in all the rows, and their capacities, unless they saturated.
    pub(in crate::twin) len: usize,
    pub(in crate::twin) capacity: usize,
}

/// Adds the rows of elements to the tallies of the levels below them.
pub(crate) struct Counter<'c> {
    pub(super) levels: &'c [Level],
    pub(super) tallies: &'c mut [Tally],
    pub(super) next: usize,
}

/// The levels below a top buffer. Any other buffer has none.
#[derive(Default)]
pub(crate) struct Nest {
    pub(super) levels: Vec<Level>,
    pub(super) tallies: Vec<Tally>,
    /// Those of each share of the elements, where several threads count. They are kept for their capacity.
    pub(super) shares: Vec<Tally>,
    /// The row that each element of the top has in the levels right below it. While that is its own
    /// index for all of them, this is empty.
    pub(super) order: Vec<usize>,
    /// The bytes of the levels that belong to no element, with one for each such row.
    pub(super) garbage: usize,
    /// The descriptors may be wrong for the levels' `address`es. Otherwise they are right on the device,
    /// or in pinned bytes that are unsent.
    pub(super) unlinked: bool,
}

impl Nest {
    /// One whose levels have these layouts.
    pub(in crate::twin) fn new(layouts: &[Layout]) -> Self {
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

    /// The row of an element of the top.
    #[inline]
    pub(super) fn row_of(&self, element: usize) -> usize {
        self.order.get(element).copied().unwrap_or(element)
    }

    /// The elements of the level at `position` that lie in these rows of the top. At position 0, the rows.
    pub(super) fn elements(&self, position: usize, rows: Range<usize>) -> Range<usize> {
        match position.checked_sub(1).map(|index| &self.levels[index]) {
            Some(level) => level.shape.elements(self.elements(level.parent, rows)),
            None => rows,
        }
    }

    /// The rows of some elements of the top, in runs.
    pub(super) fn runs(&self, top: Range<usize>) -> impl Iterator<Item = Range<usize>> {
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
    pub(in crate::twin) fn elements_of(
        &self,
        top: Range<usize>,
        mut each: impl FnMut(usize, Range<usize>),
    ) {
        each(0, top.clone());
        for rows in self.runs(top) {
            (1..=self.span())
                .for_each(|position| each(position, self.elements(position, rows.clone())));
        }
    }

    /// Takes the shapes that were measured last.
    pub(in crate::twin) fn adopt(&mut self) {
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
    pub(in crate::twin) fn copy_shapes(&mut self, source: &Self) {
        for (level, from) in self.levels.iter_mut().zip(&source.levels) {
            level.shape.0.clone_from(&from.shape.0);
        }
        self.order.clone_from(&source.order);
        (self.garbage, self.unlinked) = (source.garbage, self.span() > 0);
    }
}
