//! Replacing some elements of a nest in place, which may change its shapes.

use std::ops::Range;

use super::fill::Target;
use super::{Holds, LentRow, Level, Nest, Nested, Row, Shape};
use crate::twin::{Buffer, Edit, Extent, Size};
use crate::{Context, Error, ErrorKind, Result};

/// A nest whose pinned bytes nothing else uses.
pub(crate) struct NestEdit<'a> {
    context: &'a Context,
    pub top: Edit<'a>,
    below: &'a mut [Buffer],
}

impl<'a> NestEdit<'a> {
    /// # Safety
    ///
    /// The buffers are a nest. During `'a` no other view of it exists, and no transfer is in flight.
    pub(in crate::twin) unsafe fn new(
        context: &'a Context,
        top: &'a mut Buffer,
        below: &'a mut [Buffer],
    ) -> Self {
        // SAFETY: the caller keeps other views and transfers from the whole nest, and so from its
        // top.
        let top = unsafe { Edit::new(context, top) };
        Self {
            context,
            top,
            below,
        }
    }

    pub fn row(&self) -> Row<'_> {
        // SAFETY: this value has the nest to itself, with no transfer in flight, and whatever
        // changes it needs `&mut self`.
        unsafe { Row::of(self.top.buffer, self.below) }
    }

    pub fn lend(&mut self) -> LentRow<'_> {
        // SAFETY: this value has the nest to itself, with no transfer in flight, and the result
        // borrows it mutably.
        unsafe { LentRow::of(self.top.buffer, self.below) }
    }

    /// The top, and then the levels.
    pub fn buffers(&mut self) -> impl Iterator<Item = &mut Buffer> {
        std::iter::once(&mut *self.top.buffer).chain(&mut *self.below)
    }

    /// The buffer at a position, its elements that belong to `range`, and how many replace them.
    fn change(
        &mut self,
        position: usize,
        range: &Range<usize>,
        len: usize,
    ) -> (&mut Buffer, Range<usize>, usize) {
        let nest = &self.top.buffer.nest;
        let old = nest.elements(position, range.clone());
        match position.checked_sub(1) {
            Some(level) => (&mut self.below[level], old, nest.tallies[level].len),
            None => (self.top.buffer, old, len),
        }
    }

    /// Replaces the elements in `range`, which lies within the top. If it fails, it changes nothing.
    ///
    /// # Safety
    ///
    /// The nest was planned for the type of `items`.
    pub unsafe fn splice(&mut self, range: Range<usize>, items: &dyn Nested) -> Result<()> {
        self.top.buffer.nest.tally(Some(items))?;
        let (context, positions) = (self.context, 0..=self.below.len());
        for position in positions.clone() {
            let (buffer, old, new) = self.change(position, &range, items.len());
            // SAFETY: this value has the nest to itself, with no transfer in flight.
            unsafe { buffer.make_room(context, old, new) }?;
        }
        // From the last, because a level's range is found through the old shapes above it.
        for position in positions.rev() {
            let (buffer, old, new) = self.change(position, &range, items.len());
            // SAFETY: this value has the nest to itself, with no transfer in flight, and the room
            // was made above.
            unsafe { buffer.open_gap(old, new) };
            if position > 0 {
                self.top
                    .buffer
                    .nest
                    .splice_shape(position - 1, range.clone());
            }
        }
        let top = &*self.top.buffer;
        let target = Target {
            holder: top,
            below: self.below,
            levels: &top.nest.levels,
        };
        // SAFETY: the caller passes items of the nest's type, this value has the nest to itself, and
        // the shapes now hold the tallies.
        unsafe { items.write(0..items.len(), range.start, target) };
        Ok(())
    }
}

impl Buffer {
    /// Sees to it that `new` elements can take the place of the `old` ones.
    ///
    /// # Safety
    ///
    /// As for [`Buffer::reserve`].
    unsafe fn make_room(&mut self, context: &Context, old: Range<usize>, new: usize) -> Result<()> {
        let tail = self.bytes_of(old.end..self.extent.width);
        if new != old.len() && self.unfetched.overlaps(&tail) {
            let message = format!(
                "rows of {} would move that a kernel may have changed: call `copy_to_host` first",
                self.layout.name
            );
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let len = (self.extent.width - old.len()).checked_add(new);
        let len = len.filter(|&len| new <= old.len() || len <= isize::MAX as usize);
        let extent = self
            .layout
            .extent_of(Size::row(len.ok_or_else(Error::too_large)?))?;
        // SAFETY: the caller keeps views and transfers away from the bytes, which may move.
        unsafe { self.reserve(context, self.capacity_for(extent.bytes())) }
    }

    /// Moves the elements after the `old` ones, so that `new` fit there, and marks what changes.
    ///
    /// # Safety
    ///
    /// There is room, and nothing else uses the pinned bytes.
    unsafe fn open_gap(&mut self, old: Range<usize>, new: usize) {
        if new == old.len() {
            if self.holds != Holds::Descriptors {
                self.unsent.add(self.bytes_of(old));
            }
            return;
        }
        let len = self.extent.width - old.len() + new;
        let (tail, changed) = (
            self.bytes_of(old.end..self.extent.width),
            self.bytes_of(old.start..len),
        );
        // SAFETY: the caller has made room for the longer of the two extents, and keeps others from
        // the bytes.
        let bytes = unsafe { &mut *self.host_bytes(0..tail.end.max(changed.end)) };
        bytes.copy_within(tail.clone(), changed.end - tail.len());
        self.set_extent(Extent::row(len, changed.end));
        self.unfetched.remove(changed.clone());
        self.unsent.add(changed);
    }
}

impl Nest {
    /// Puts a level's tally in place of its rows that belong to these elements of the top.
    fn splice_shape(&mut self, index: usize, top: Range<usize>) {
        let rows = self.elements(self.levels[index].parent, top);
        let (
            Level {
                shape, linked_rows, ..
            },
            Shape(tally),
        ) = (&mut self.levels[index], &self.tallies[index].shape);
        let old = shape.elements(rows.clone());
        let (entries, new) = (
            rows.start + 1..rows.end + 1,
            tally[1..].iter().map(|entry| entry + (old.start << 1)),
        );
        if new.clone().eq(shape.0[entries.clone()].iter().copied()) {
            return;
        }
        let end = old.start + self.tallies[index].len;
        for entry in &mut shape.0[entries.end..] {
            *entry = *entry - (old.end << 1) + (end << 1);
        }
        shape.0.splice(entries, new);
        *linked_rows.get_mut() = rows.start.min(*linked_rows.get_mut());
        self.reshaped = true;
    }
}
