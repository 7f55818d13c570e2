//! Replacing elements of a nest, which may change its shapes.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::fill::fill;
use super::{ExclusiveRow, Nest, Row, Shape, Target};
use crate::Result;
use crate::schema::{Extent, Holds, Size};
use crate::twin::{Buffer, Edit, Nested, Twin};

/// A nest whose pinned bytes are current, and which nothing else uses. Only an editor makes one.
pub(crate) struct NestEdit<'a> {
    pub top: Edit<'a>,
    pub below: &'a mut [Buffer],
    pub(in crate::twin) adapter_panicked: &'a AtomicBool,
}

impl NestEdit<'_> {
    pub fn row(&self) -> Row<'_> {
        // SAFETY: this value has the nest to itself, with no transfer in flight, and whatever
        // changes it needs `&mut self`.
        unsafe { Row::of(self.top.buffer, self.below, self.top.buffer.units()) }.checked()
    }

    pub fn exclusive_row(&mut self) -> ExclusiveRow<'_> {
        // SAFETY: this value has the nest to itself, with no transfer in flight, and the result
        // borrows it mutably.
        unsafe { ExclusiveRow::of(self.top.buffer, self.below) }
    }

    /// Makes room in each level for its tally, after `kept` of its elements.
    fn make_room(&mut self, len: usize, kept: impl Fn(&Buffer) -> usize) -> Result<()> {
        self.top.room_for(Size::row(len))?;
        for (buffer, tally) in self.below.iter_mut().zip(&self.top.buffer.nest.tallies) {
            let len = kept(buffer)
                .checked_add(tally.len)
                .filter(|&len| len <= isize::MAX as usize);
            Edit {
                context: self.top.context,
                buffer,
            }
            .room_for(Size::row(len.ok_or_else(crate::Error::too_large)?))?;
        }
        Ok(())
    }

    /// Replaces all the elements. If it fails, it changes nothing.
    ///
    /// # Safety
    ///
    /// The nest was planned for the type of `items`.
    pub unsafe fn assign(&mut self, items: &dyn Nested) -> Result<()> {
        self.top.buffer.nest.tally(Some(items))?;
        self.make_room(items.len(), |_| 0)?;
        self.top.replace(Size::row(items.len()))?;
        for (buffer, tally) in self.below.iter_mut().zip(&self.top.buffer.nest.tallies) {
            buffer.replace(Extent::row(
                tally.len,
                tally.len * buffer.layout.element_bytes,
            ));
        }
        self.top.buffer.nest.adopt();
        let mut this = scopeguard::guard_on_unwind(self, Self::discard_after_panic);
        let Self { top, below, .. } = &mut **this;
        // SAFETY: the caller passes items of the nest's type, whose shapes it now has, and this value
        // has the nest to itself.
        unsafe { fill(top.buffer, below, items, None) }
    }

    /// Replaces the element at `index` by the one in `items`, or adds that if `index` is the length. If
    /// it fails, it changes nothing.
    ///
    /// # Safety
    ///
    /// As for [`assign`](Self::assign).
    pub unsafe fn set(&mut self, index: usize, items: &dyn Nested) -> Result<()> {
        let len = self.top.len();
        assert!(items.len() == 1 && index <= len);
        self.top.buffer.nest.tally(Some(items))?;
        let nest = &self.top.buffer.nest;
        let row = if index < len && nest.has_shape_of_tallies(nest.row_of(index)) {
            let row = nest.row_of(index);
            for (position, buffer) in (1..).zip(&mut *self.below) {
                buffer.mark_values(nest.elements(position, row..row + 1));
            }
            self.top.buffer.mark_values(index..index + 1);
            row
        } else {
            self.make_room(len.max(index + 1), |buffer| buffer.extent.width)?;
            self.add_rows(index)
        };
        let this = scopeguard::guard_on_unwind(&mut *self, Self::discard_after_panic);
        let target = Target::new(this.top.buffer, this.below, index..index + 1, row);
        // SAFETY: the caller passes an item of the nest's type, this value has the nest to itself, and
        // the shapes hold the tallies in that row.
        unsafe { items.write(0..1, target) };
        drop(this);
        self.top.buffer.unchecked.remove(index..index + 1);
        self.pack_if_wasteful();
        Ok(())
    }

    /// Gives up the elements, since an adapter panicked while some were being written.
    fn discard_after_panic(&mut self) {
        self.adapter_panicked.store(true, Relaxed);
        self.truncate(0);
    }

    /// Gives the element at `index` new rows at the levels' ends, where there is room for the tallies.
    fn add_rows(&mut self, index: usize) -> usize {
        let (len, top) = (self.top.len(), &mut *self.top.buffer);
        let row = top
            .nest
            .levels
            .first()
            .map_or(index, |level| level.shape.rows());
        if index < len {
            top.nest.discard(index..index + 1);
        }
        if row != index || !top.nest.order.is_empty() {
            let order = &mut top.nest.order;
            order.extend(order.len()..len.max(index + 1));
            order[index] = row;
        }
        for ((level, tally), buffer) in top
            .nest
            .levels
            .iter_mut()
            .zip(&top.nest.tallies)
            .zip(&mut *self.below)
        {
            level.shape.extend(&tally.shape, 0..tally.shape.rows());
            buffer.set_len(level.shape.len());
        }
        top.set_len(len.max(index + 1));
        top.edits
            .add(top.layout.bytes_of(index..index + 1), top.extent.bytes());
        row
    }

    /// Keeps at most `len` elements.
    pub fn truncate(&mut self, len: usize) {
        let (old, nest) = (self.top.len(), &mut self.top.buffer.nest);
        if len >= old {
            return;
        } else if nest.order.is_empty() || len == 0 {
            // From the last, because a level's rows are found through the old shapes above it.
            for (index, buffer) in self.below.iter_mut().enumerate().rev() {
                let rows = nest.elements(nest.levels[index].parent, 0..len).end;
                nest.levels[index].shape.0.truncate(rows + 1);
                buffer.set_len(nest.levels[index].shape.len());
            }
            nest.garbage = 0;
        } else {
            nest.discard(len..old);
        }
        nest.order.truncate(len);
        self.top.truncate(len);
        self.pack_if_wasteful();
    }

    fn pack_if_wasteful(&mut self) {
        let used = self.top.buffer.extent.bytes()
            + self
                .below
                .iter()
                .map(|buffer| buffer.extent.bytes())
                .sum::<usize>();
        if self.top.buffer.nest.garbage > used / 2 {
            // SAFETY: this value has the nest to itself, with no transfer in flight, and it is current.
            unsafe { pack(self.top.buffer, self.below) };
        }
    }
}

impl Buffer {
    /// Marks the values of some elements as changed.
    fn mark_values(&mut self, elements: Range<usize>) {
        if self.layout.holds != Holds::Descriptors {
            self.edits
                .add(self.layout.bytes_of(elements), self.extent.bytes());
        }
    }
}

impl Nest {
    fn has_shape_of_tallies(&self, row: usize) -> bool {
        self.levels.iter().zip(&self.tallies).all(|(level, tally)| {
            let rows = self.elements(level.parent, row..row + 1);
            level
                .shape
                .moved(rows, 0)
                .eq(tally.shape.0[1..].iter().copied())
        })
    }

    /// Counts the rows of these elements of the top as garbage.
    fn discard(&mut self, top: Range<usize>) {
        let mut bytes = top.len();
        self.elements_of(top, |position, elements| {
            bytes += position
                .checked_sub(1)
                .map_or(0, |level| elements.len() * self.levels[level].element_bytes);
        });
        self.garbage += bytes;
    }
}

/// Puts the rows end to end again, in the order of their elements.
///
/// # Safety
///
/// The pinned twin of the nest is current, and nothing else uses it.
unsafe fn pack(top: &mut Buffer, below: &mut [Buffer]) {
    let nest = &mut top.nest;
    // From the last, because a level's rows are found through the old shapes above it.
    for (index, buffer) in below.iter_mut().enumerate().rev() {
        let (level, mut shape, mut packed) = (&nest.levels[index], Shape::default(), Vec::new());
        for run in nest.runs(0..top.extent.width) {
            let rows = nest.elements(level.parent, run);
            shape.extend(&level.shape, rows.clone());
            // SAFETY: the caller has the bytes to itself.
            packed.extend_from_slice(unsafe {
                &*buffer.host_bytes(buffer.layout.bytes_of(level.shape.elements(rows)))
            });
        }
        buffer.replace(Extent::row(shape.len(), packed.len()));
        // SAFETY: the caller has the bytes to itself.
        unsafe { (*buffer.host_bytes(0..packed.len())).copy_from_slice(&packed) };
        nest.levels[index].shape = shape;
    }
    nest.order.clear();
    (nest.garbage, nest.unlinked) = (0, true);
}

impl Twin {
    /// Packs the nests whose rows lie apart, unless kernels may have changed them.
    ///
    /// # Safety
    ///
    /// No view of the pinned twin exists.
    pub(in crate::twin) unsafe fn pack_nests(&mut self) -> Result<()> {
        let mut rest = self.buffers.iter_mut();
        while rest.len() > 0 {
            let (top, below) = super::next_field(&mut rest);
            if !top.nest.order.is_empty() && below.iter().all(|buffer| buffer.unfetched.is_empty())
            {
                self.hazards
                    .wait_for_transfers(crate::twin::Scope::slot(top.layout.slot))?;
                // SAFETY: there is no view, and now no transfer. Only the levels' bytes move.
                unsafe { pack(top, below) };
            }
        }
        Ok(())
    }
}
