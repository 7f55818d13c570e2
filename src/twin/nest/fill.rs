//! Writing the rows of an ordinary value into a nest.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::{ptr, slice};

use super::{DESCRIPTOR_BYTES, Level, RowPlaces, Target};
use crate::backend::Direction;
use crate::staging::{self, PARALLEL_BYTES};
use crate::twin::{Buffer, Contents, Nested, Sink, Source};
use crate::{Result, Stream};

impl<'t> Target<'t> {
    /// What gives the sink for each element. A loop makes it once, and keeps it in registers.
    #[inline(always)]
    pub fn writers(self) -> Writers<'t> {
        Writers {
            elements: self.elements,
            first_row: self.first_row,
            first_level: LevelWriter::first_of(self.below, self.levels),
        }
    }
}

/// See [`Target::writers`].
#[derive(Clone, Copy)]
pub(crate) struct Writers<'t> {
    elements: *mut [u8],
    first_row: usize,
    first_level: LevelWriter<'t>,
}

impl<'t> Writers<'t> {
    /// The sink for an element of `bytes` bytes.
    ///
    /// # Safety
    ///
    /// The promise made to [`Nested::write`] covers the element, which is taken once.
    #[inline(always)]
    pub unsafe fn element(self, index: usize, bytes: usize) -> impl Sink + 't {
        assert!((index + 1) * bytes <= self.elements.len());
        // SAFETY: the element lies among the target's, and the caller keeps all others from it.
        let element = unsafe {
            slice::from_raw_parts_mut(self.elements.cast::<u8>().add(index * bytes), bytes)
        };
        Writer {
            element,
            row: self.first_row + index,
            level: self.first_level,
            is_level_used: false,
        }
    }
}

/// All that writing a row needs of its level.
#[derive(Clone, Copy)]
struct LevelWriter<'t> {
    buffer: &'t Buffer,
    rows: RowPlaces<'t>,
    /// The address of the pinned bytes.
    host: usize,
    /// Where the descriptor lies in an element of the parent.
    descriptor: usize,
    takes_contents: bool,
    /// The levels below this one, and those after them.
    inside: (&'t [Buffer], &'t [Level]),
    later: (&'t [Buffer], &'t [Level]),
}

impl<'t> LevelWriter<'t> {
    #[inline(always)]
    fn first_of(buffers: &'t [Buffer], levels: &'t [Level]) -> Self {
        let (buffer, level) = (&buffers[0], &levels[0]);
        let (buffers_inside, later_buffers) = buffers[1..].split_at(level.span);
        let (levels_inside, later_levels) = levels[1..].split_at(level.span);
        Self {
            buffer,
            rows: level.places(),
            host: level.host.load(Relaxed),
            descriptor: level.descriptor,
            takes_contents: buffer.layout.role.takes_contents(),
            inside: (buffers_inside, levels_inside),
            later: (later_buffers, later_levels),
        }
    }
}

/// Writes one element and its rows, under the promise made to [`Nested::write`].
struct Writer<'w> {
    element: &'w mut [u8],
    row: usize,
    /// That of the element's last buffer so far, or of its first if none has been met.
    level: LevelWriter<'w>,
    is_level_used: bool,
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
        if std::mem::replace(&mut self.is_level_used, true) {
            self.level = LevelWriter::first_of(self.level.later.0, self.level.later.1);
        }
        let level = self.level;
        let (elements, descriptor) = level.rows.locate(self.row);
        let (len, step) = (elements.end - elements.start, level.rows.element_bytes);
        let start = ptr::with_exposed_provenance_mut(level.host + elements.start * step);
        let row = ptr::slice_from_raw_parts_mut(start, len * step);
        self.element[level.descriptor..][..DESCRIPTOR_BYTES].copy_from_slice(&descriptor);
        assert!(
            len == source.as_ref().map_or(0, |source| source.size.width),
            "a row changed its length while it was being stored"
        );
        let Some(source) = source.filter(|_| level.takes_contents) else {
            return;
        };
        // SAFETY: the row lies in its level's pinned bytes, and belongs to this element alone, so the
        // promise made to `write` covers it.
        unsafe {
            match source.contents {
                Contents::Nest(items) => items.write(
                    0..len,
                    Target {
                        elements: row,
                        below: level.inside.0,
                        levels: level.inside.1,
                        first_row: elements.start,
                    },
                ),
                contents if row.len() >= PARALLEL_BYTES => {
                    let bytes = elements.start * step..elements.end * step;
                    // Without a stream nothing can fail.
                    _ = level.buffer.fill(&[bytes], len, contents, None)
                }
                Contents::Bytes(from) => staging::short::copy(&mut *row, from),
                Contents::Encode(encode) => encode(0, 0..len, &mut *row),
                Contents::None => unreachable!("an item's buffers have elements"),
            }
        }
    }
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
        level.address.store(buffer.device_address(), Relaxed);
    }
    let (holder, levels) = (&*top, &*below);
    let target = Target::new(holder, levels, 0..len, 0);
    let stream_of = |buffer: &Buffer| stream.filter(|_| buffer.is_sent_while_stored());
    let pieces = |elements: Range<usize>| {
        let run = std::iter::once(holder).chain(levels).enumerate();
        run.map(move |(position, buffer)| {
            (
                buffer,
                buffer
                    .layout
                    .bytes_of(nest.elements(position, elements.clone())),
            )
        })
    };
    let bytes_before = |element| {
        pieces(0..element)
            .map(|(_, bytes)| bytes.end)
            .sum::<usize>()
    };

    let failure = OnceLock::new();
    // SAFETY: the caller planned the nest for these items, gave it their shapes, and keeps others
    // from its bytes. Each element is given to one call.
    let write = |elements| unsafe { items.write(elements, target) };
    let send = |elements| {
        for (buffer, bytes) in pieces(elements) {
            let Some(stream) = stream_of(buffer) else {
                continue;
            };
            // SAFETY: the stream is ordered, and these bytes are not written again.
            if let Err(error) = unsafe { buffer.transfer(stream, Direction::Upload, bytes) } {
                _ = failure.set(error);
            }
        }
    };
    let total = bytes_before(len);
    // Very large elements are shared row by row, since there may be fewer of them than threads.
    if total < PARALLEL_BYTES || total / len >= PARALLEL_BYTES {
        write(0..len);
        send(0..len);
    } else {
        let first_from = |bytes| first_where(0..len, |element| bytes_before(element) >= bytes);
        let starting_in = |bytes: Range<usize>| first_from(bytes.start)..first_from(bytes.end);
        staging::in_chunks(
            total,
            1,
            |chunk| {
                let elements = starting_in(chunk);
                write(elements.clone());
                pieces(elements).for_each(|(buffer, bytes)| {
                    staging::move_to_shared_cache(buffer.host_bytes(bytes))
                });
            },
            |stretch| send(starting_in(stretch)),
        );
    }

    top.nest.unlinked = false;
    failure.into_inner().map_or(Ok(()), Err)?;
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
