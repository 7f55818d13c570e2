//! Measuring the rows of an ordinary value.

use std::ops::Range;

use super::{Counter, Nest, Tally};
use crate::staging::{self, DisjointSlice, PARALLEL_BYTES};
use crate::twin::{Contents, Nested, Sink, Source};
use crate::{Error, Result};

/// From so many elements on, several threads count.
const PARALLEL_ELEMENTS: usize = 32 << 10;

impl Counter<'_> {
    /// The sink for the next element.
    #[inline]
    pub fn element(&mut self) -> &mut Self {
        self.next = 0;
        self
    }

    /// Counts elements that are known to hold one buffer each, with no others inside. It does what
    /// [`element`](Self::element) would, and keeps the sums in registers.
    #[inline(always)]
    pub fn single_rows<T>(&mut self, elements: &[T], visit: impl Fn(&T, &mut RowSize)) {
        let [tally] = self.tallies else {
            unreachable!("the elements have one level")
        };
        let (mut len, mut capacity) = (tally.len, tally.capacity);
        tally.shape.0.extend(elements.iter().map(|element| {
            let mut row = RowSize::default();
            visit(element, &mut row);
            len = len.saturating_add(row.len);
            capacity = capacity.saturating_add(row.capacity);
            len << 1 | usize::from(row.is_present)
        }));
        (tally.len, tally.capacity) = (len, capacity);
    }
}

/// The size of an element's only buffer.
#[derive(Default)]
pub(crate) struct RowSize {
    is_present: bool,
    len: usize,
    capacity: usize,
}

impl Sink for RowSize {
    const IS_MEASURING: bool = true;

    fn value(&mut self, _offset: usize, _bytes: &[u8]) {}

    fn zero(&mut self, _offset: usize, _bytes: usize) {}

    #[inline(always)]
    fn buffer(&mut self, source: Option<Source<'_>>) {
        if let Some(source) = source {
            (self.is_present, self.len, self.capacity) = (true, source.size.width, source.capacity);
        }
    }
}

impl Sink for Counter<'_> {
    const IS_MEASURING: bool = true;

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
            items.tally(
                0..items.len(),
                &mut Counter {
                    levels: &self.levels[below.clone()],
                    tallies: &mut self.tallies[below],
                    next: 0,
                },
            );
        }
    }
}

impl Nest {
    /// Finds the shapes of some elements, or of none.
    pub(in crate::twin) fn tally(&mut self, items: Option<&dyn Nested>) -> Result<&[Tally]> {
        let len = items.map_or(0, Nested::len);
        let count = |tallies: &mut [Tally], some: Range<usize>| {
            for tally in &mut *tallies {
                tally.shape.0.truncate(1);
                (tally.len, tally.capacity) = (0, 0);
            }
            if let Some(items) = items {
                items.tally(
                    some,
                    &mut Counter {
                        levels: &self.levels,
                        tallies,
                        next: 0,
                    },
                );
            }
        };
        let span = self.levels.len();
        if len < PARALLEL_ELEMENTS || span == 0 {
            count(&mut self.tallies, 0..len);
        } else {
            let shares = 2 * staging::threads();
            self.shares.resize_with(shares * span, Tally::default);
            let (tallies, step) = (DisjointSlice::new(&mut self.shares), len.div_ceil(shares));
            staging::for_units(shares, PARALLEL_BYTES, |some| {
                for share in some {
                    // SAFETY: each share is given to one call.
                    let own = unsafe { tallies.range(share * span..(share + 1) * span) };
                    count(own, len.min(share * step)..len.min((share + 1) * step));
                }
            });
            for (level, tally) in self.tallies.iter_mut().enumerate() {
                tally.join(|share| &self.shares[share * span + level], shares)?;
            }
        }
        if self
            .tallies
            .iter()
            .any(|tally| tally.len > isize::MAX as usize)
        {
            return Err(Error::too_large());
        }
        Ok(&self.tallies)
    }
}

impl Tally {
    /// Becomes the tallies of some shares of the elements, end to end.
    fn join<'a>(&mut self, share: impl Fn(usize) -> &'a Self + Sync, shares: usize) -> Result<()> {
        let sum = |end: usize, of: fn(&Self) -> usize| {
            (0..end)
                .map(|index| of(share(index)))
                .fold(0, usize::saturating_add)
        };
        let (rows_before, len_before) = (
            |end| sum(end, |it| it.shape.rows()),
            |end| sum(end, |it| it.len),
        );
        (self.len, self.capacity) = (len_before(shares), sum(shares, |it| it.capacity));
        if self.len > isize::MAX as usize {
            return Err(Error::too_large());
        }
        let (entries, rows) = (&mut self.shape.0, rows_before(shares));
        entries.truncate(1);
        entries.reserve(rows);
        let unwritten = DisjointSlice::new(&mut entries.spare_capacity_mut()[..rows]);
        staging::for_units(shares, 2 * size_of::<usize>() * rows / shares + 1, |some| {
            for index in some {
                // SAFETY: each share is given to one call, and has rows of its own.
                let own = unsafe { unwritten.range(rows_before(index)..rows_before(index + 1)) };
                let moved = share(index).shape.moved(0..own.len(), len_before(index));
                own.iter_mut()
                    .zip(moved)
                    .for_each(|(place, entry)| _ = place.write(entry));
            }
        });
        // SAFETY: the shares' rows follow one another, and each has written all of its own.
        unsafe { entries.set_len(1 + rows) };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::PARALLEL_ELEMENTS;
    use crate::stream::testing::on_both_back_ends;
    use crate::{Context, Mirror, Mirrored};

    on_both_back_ends!(rows_that_several_threads_count_arrive_whole);

    #[derive(Mirror, PartialEq)]
    #[mirror(crate = crate)]
    struct Index {
        pages: Vec<(Option<Vec<u16>>, Vec<String>)>,
    }

    fn rows_that_several_threads_count_arrive_whole(context: &Context) {
        let (stream, mut random) = (context.stream().unwrap(), fastrand::Rng::with_seed(1));
        let mut twin = Mirrored::new(context, &Index { pages: Vec::new() }).unwrap();
        for len in [5 * PARALLEL_ELEMENTS + 3, 7, PARALLEL_ELEMENTS] {
            let page = |number: usize| {
                let numbers = random
                    .bool()
                    .then(|| vec![number as u16; random.usize(..5)]);
                let words =
                    (0..random.usize(..3)).map(|_| number.to_string().repeat(random.usize(..8)));
                (numbers, words.collect())
            };
            let index = Index {
                pages: (0..len).map(page).collect(),
            };
            twin.copy_from(&index, &stream).unwrap();
            stream.with_device((&mut twin,), drop).unwrap();
            assert!(twin.to_value().unwrap() == index);
        }
    }
}
