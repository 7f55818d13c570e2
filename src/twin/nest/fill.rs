//! Measuring the rows of an ordinary value, and writing them into a nest.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use super::{DESCRIPTOR_BYTES, Level, Nest, Tally};
use crate::backend::Direction;
use crate::staging::{self, PARALLEL_BYTES};
use crate::sync::{exclusive, lock};
use crate::twin::placement::submit_transfer;
use crate::twin::{Buffer, Contents, ElementWalk, Sink, Size, Source};
use crate::{Error, Result, Stream};

/// The elements of an ordinary buffer, which hold buffers.
pub trait Nested: Sync {
    fn len(&self) -> usize;

    /// Adds their rows to the tallies of the levels below them.
    fn tally(&self, levels: &[Level], tallies: &mut [Tally]);

    /// Writes some of them, where the first of all has the index `first` in the target.
    ///
    /// # Safety
    ///
    /// The target was planned for their type, its shapes hold their tallies there, and nothing else
    /// uses those pinned bytes.
    unsafe fn write(&self, some: Range<usize>, first: usize, target: Target<'_>);
}

/// A buffer of a nest, and all that lies below it.
#[derive(Clone, Copy)]
pub struct Target<'t> {
    pub(super) holder: &'t Buffer,
    pub(super) below: &'t [Buffer],
    pub(super) levels: &'t [Level],
}

/// A slice, with the walk of its elements.
pub(crate) struct Items<'a, W: ElementWalk>(pub &'a [W::Value]);

// SAFETY: all that is done with the elements is `visit`, which `ElementWalk` allows on any thread.
unsafe impl<W: ElementWalk> Sync for Items<'_, W> {}

impl<W: ElementWalk> Nested for Items<'_, W> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn tally(&self, levels: &[Level], tallies: &mut [Tally]) {
        for item in self.0 {
            W::visit(
                item,
                0,
                &mut Counter {
                    levels,
                    tallies,
                    next: 0,
                },
            );
        }
    }

    unsafe fn write(&self, some: Range<usize>, first: usize, target: Target<'_>) {
        let (indices, step) = (first + some.start..first + some.end, W::DEVICE_BYTES);
        // SAFETY: the caller keeps all others from these elements' bytes.
        let bytes = unsafe {
            &mut *target
                .holder
                .host_bytes(indices.start * step..indices.end * step)
        };
        for (place, (index, item)) in indices.zip(&self.0[some]).enumerate() {
            let element = &mut bytes[place * step..][..step];
            W::visit(
                item,
                0,
                &mut Writer {
                    element,
                    index,
                    target,
                    next: 0,
                },
            );
        }
    }
}

/// Adds one element's rows to the tallies.
struct Counter<'c> {
    levels: &'c [Level],
    tallies: &'c mut [Tally],
    next: usize,
}

impl Sink for Counter<'_> {
    fn value(&mut self, _offset: usize, _bytes: &[u8]) {}

    fn zero(&mut self, _offset: usize, _bytes: usize) {}

    #[inline(always)]
    fn buffer(&mut self, source: Option<Source<'_>>) {
        let below = self.next + 1..self.next + 1 + self.levels[self.next].span;
        let tally = &mut self.tallies[self.next];
        self.next = below.end;
        let Some(source) = source else {
            return tally.shape.0.push(tally.len << 1);
        };
        tally.len = tally.len.saturating_add(source.size.width);
        tally.capacity = tally.capacity.saturating_add(source.capacity);
        tally.shape.0.push(tally.len << 1 | 1);
        if let Contents::Nest(items) = source.contents {
            items.tally(&self.levels[below.clone()], &mut self.tallies[below]);
        }
    }
}

/// Writes one element and its rows, under the promise made to [`Nested::write`].
struct Writer<'w> {
    element: &'w mut [u8],
    index: usize,
    target: Target<'w>,
    next: usize,
}

impl Sink for Writer<'_> {
    #[inline]
    fn value(&mut self, offset: usize, bytes: &[u8]) {
        self.element[offset..offset + bytes.len()].copy_from_slice(bytes);
    }

    #[inline]
    fn zero(&mut self, offset: usize, bytes: usize) {
        self.element[offset..offset + bytes].fill(0);
    }

    #[inline(always)]
    fn buffer(&mut self, source: Option<Source<'_>>) {
        let (level, holder) = (
            &self.target.levels[self.next],
            &self.target.below[self.next],
        );
        let below = self.next + 1..self.next + 1 + level.span;
        self.next = below.end;
        self.element[level.descriptor..][..DESCRIPTOR_BYTES]
            .copy_from_slice(&level.describe(self.index));
        let Some(source) = source.filter(|_| holder.takes_contents()) else {
            return;
        };
        let elements = level.shape.elements(self.index..self.index + 1);
        let bytes = holder.bytes_of(elements.clone());
        // SAFETY: this row belongs to this element alone, so the promise made to `write` covers it.
        unsafe {
            match source.contents {
                Contents::Rows(from, _) if bytes.len() >= PARALLEL_BYTES => {
                    copy_long(holder, bytes.start, from)
                }
                Contents::Rows(from, _) => (*holder.host_bytes(bytes)).copy_from_slice(from),
                Contents::Encode(encode) => encode(&mut *holder.host_bytes(bytes)),
                Contents::Nest(items) => {
                    let (levels, below) = (
                        &self.target.levels[below.clone()],
                        &self.target.below[below],
                    );
                    items.write(
                        0..elements.len(),
                        elements.start,
                        Target {
                            holder,
                            below,
                            levels,
                        },
                    );
                }
                _ => unreachable!("an item's buffers are linear, and lie on both sides"),
            }
        }
    }
}

/// Copies one long row with several threads.
///
/// # Safety
///
/// Nothing else uses those pinned bytes.
unsafe fn copy_long(to: &Buffer, start: usize, from: &[u8]) {
    let copy = |chunk: Range<usize>| {
        // SAFETY: the caller keeps others from the row, and `in_chunks` gives each chunk to one
        // thread.
        let to = unsafe { &mut *to.host_bytes(start + chunk.start..start + chunk.end) };
        staging::copy_uncached(to, &from[chunk]);
    };
    staging::in_chunks(from.len(), 4096, copy, drop);
}

impl Nest {
    /// Finds the shapes of some elements, or of none.
    pub(super) fn tally(&mut self, items: Option<&dyn Nested>) -> Result<()> {
        for tally in &mut self.tallies {
            tally.shape.0.truncate(1);
            (tally.len, tally.capacity) = (0, 0);
        }
        if let Some(items) = items {
            items.tally(&self.levels, &mut self.tallies);
        }
        if self
            .tallies
            .iter()
            .any(|tally| tally.len > isize::MAX as usize)
        {
            return Err(Error::too_large());
        }
        Ok(())
    }
}

/// Finds the shapes of a nest's new value, and gives `each` level its size and capacity.
pub(in crate::twin) fn measure(
    top: &mut Buffer,
    below: &mut [Buffer],
    items: Option<&dyn Nested>,
    mut each: impl FnMut(&mut Buffer, Size, usize),
) -> Result<()> {
    top.nest
        .tally(items)
        .map_err(|error| error.during(&top.layout.name))?;
    for (buffer, tally) in below.iter_mut().zip(&top.nest.tallies) {
        each(buffer, Size::row(tally.len), tally.capacity);
    }
    Ok(())
}

/// Writes a nest's whole value, with several threads if it is large. With a stream, the large
/// levels upload meanwhile.
///
/// # Safety
///
/// The nest was planned for the elements' type, and has adopted their shapes. Nothing else uses its
/// pinned bytes. The stream is ordered to write the device twin, which is placed.
pub(in crate::twin) unsafe fn fill(
    top: &mut Buffer,
    below: &mut [Buffer],
    items: &dyn Nested,
    stream: Option<&Stream>,
) -> Result<()> {
    let (nest, len) = (&top.nest, items.len());
    for (level, buffer) in nest.levels.iter().zip(&*below) {
        level.linked_address.store(buffer.device_address(), Relaxed);
        level.linked_rows.store(level.shape.rows(), Relaxed);
    }
    let target = Target {
        holder: top,
        below,
        levels: &nest.levels,
    };
    let stream_of = |buffer: &Buffer| {
        stream.filter(|_| buffer.takes_contents() && buffer.extent.bytes() >= PARALLEL_BYTES)
    };
    let pieces = |elements: Range<usize>| {
        let run = std::iter::once(target.holder)
            .chain(target.below)
            .enumerate();
        run.map(move |(position, buffer)| {
            (
                buffer,
                buffer.bytes_of(nest.elements(position, elements.clone())),
            )
        })
    };
    let bytes_before = |element| {
        pieces(0..element)
            .map(|(_, bytes)| bytes.end)
            .sum::<usize>()
    };

    let mut outcome = Mutex::new(Ok(()));
    // SAFETY: the caller planned the nest for these items, gave it their shapes, and keeps others
    // from its bytes. Each element is given to one call.
    let write = |elements| unsafe { items.write(elements, 0, target) };
    let send = |elements| {
        for (buffer, bytes) in pieces(elements) {
            // SAFETY: the stream is ordered, and these bytes are not written again.
            let sent = stream_of(buffer).map(|stream| unsafe {
                submit_transfer(stream, buffer.transfer(Direction::Upload, bytes))
            });
            if let Some(Err(error)) = sent {
                *lock(&outcome) = Err(error);
            }
        }
    };
    let total = bytes_before(len);
    // Very large elements are left to `copy_long`, since there may be fewer of them than threads.
    if total < PARALLEL_BYTES || total / len >= PARALLEL_BYTES {
        write(0..len);
        send(0..len);
    } else {
        let first_from = |bytes| first_where(0..len, |element| bytes_before(element) >= bytes);
        let starting_in = |bytes: Range<usize>| first_from(bytes.start)..first_from(bytes.end);
        staging::in_chunks(
            total,
            1,
            |chunk| write(starting_in(chunk)),
            |stretch| send(starting_in(stretch)),
        );
    }

    exclusive(&mut outcome).clone()?;
    let run = std::iter::once(top).chain(below);
    run.filter(|buffer| stream_of(buffer).is_some())
        .for_each(Buffer::note_all_sent);
    Ok(())
}

/// The first number that passes a test which all later ones pass too, or else the range's end.
fn first_where(mut range: Range<usize>, test: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        range = if test(middle) {
            range.start..middle
        } else {
            middle + 1..range.end
        };
    }
    range.start
}
