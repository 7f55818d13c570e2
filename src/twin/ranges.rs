//! Sets of bytes, for recording what has changed.

use std::ops::Range;

use smallvec::SmallVec;

use crate::staging::{self, DisjointSlice};

/// A thread copies this much in the time that it takes to sort one range, or to pack it.
pub(super) const WORK_BYTES: usize = 128;

/// Sorted ranges that are not empty and do not touch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ranges(SmallVec<[Range<usize>; 2]>);

impl Ranges {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().cloned()
    }

    pub fn as_slice(&self) -> &[Range<usize>] {
        &self.0
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The parts of the ranges that lie within `range`.
    #[inline]
    pub fn within(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = Range<usize>> {
        let hit = if range.is_empty() {
            0..0
        } else {
            self.overlapping(&range)
        };
        (self.0[hit].iter()).map(move |own| own.start.max(range.start)..own.end.min(range.end))
    }

    pub fn last_within(&self, range: Range<usize>) -> Option<Range<usize>> {
        self.within(range).next_back()
    }

    /// The parts of `range` that lie in none of the ranges.
    pub fn gaps(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let taken = self
            .within(range.clone())
            .chain(std::iter::once(range.end..range.end));
        let gaps = taken.scan(range.start, |start, taken| {
            Some(std::mem::replace(start, taken.end)..taken.start)
        });
        gaps.filter(|gap| !gap.is_empty())
    }

    /// From the first byte within `range` to the last.
    #[inline]
    pub fn hull(&self, range: Range<usize>) -> Option<Range<usize>> {
        let mut within = self.within(range);
        let first = within.next()?;
        Some(first.start..within.next_back().map_or(first.end, |last| last.end))
    }

    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Replaces all the ranges by this one.
    #[inline]
    pub fn set(&mut self, range: Range<usize>) {
        if self.0.spilled() || range.is_empty() {
            self.clear();
            self.add(range);
        } else {
            self.0 = SmallVec::from_buf_and_len([range, 0..0], 1);
        }
    }

    /// The positions of the ranges that share a byte with `range`.
    fn overlapping(&self, range: &Range<usize>) -> Range<usize> {
        let first = self.0.partition_point(|own| own.end <= range.start);
        first
            ..self
                .0
                .partition_point(|own| own.start < range.end)
                .max(first)
    }

    pub fn overlaps(&self, range: &Range<usize>) -> bool {
        !range.is_empty() && !self.overlapping(range).is_empty()
    }

    #[inline]
    pub fn add(&mut self, range: Range<usize>) {
        match self.0.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if range.start < last.start => self.merge(range),
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => self.0.push(range),
        }
    }

    fn merge(&mut self, mut range: Range<usize>) {
        let touching =
            self.overlapping(&(range.start.saturating_sub(1)..range.end.saturating_add(1)));
        for own in self.0.drain(touching.clone()) {
            range = range.start.min(own.start)..range.end.max(own.end);
        }
        self.0.insert(touching.start, range);
    }

    #[inline]
    pub fn remove(&mut self, range: Range<usize>) {
        if !self.is_empty() && self.overlaps(&range) {
            self.cut(range);
        }
    }

    fn cut(&mut self, range: Range<usize>) {
        let hit = self.overlapping(&range);
        let remains = [
            range.end..self.0[hit.end - 1].end,
            self.0[hit.start].start..range.start,
        ];
        self.0.drain(hit.clone());
        for rest in remains.into_iter().filter(|rest| !rest.is_empty()) {
            self.0.insert(hit.start, rest);
        }
    }

    #[inline]
    pub fn add_all(&mut self, other: &Self) {
        other.iter().for_each(|range| self.add(range));
    }

    pub fn retain(&mut self, keep: impl Fn(&Range<usize>) -> bool) {
        self.0.retain(|range| keep(range));
    }

    /// Adds many ranges, in any order, in the time that it takes to sort them. It empties the list.
    pub fn add_unsorted(&mut self, ranges: &mut Vec<Range<usize>>) {
        if ranges.len() <= 2 {
            ranges.iter().for_each(|range| self.add(range.clone()));
        } else {
            ranges.extend(self.0.drain(..));
            let mut rest = sorted(ranges)
                .iter()
                .filter(|range| !range.is_empty())
                .cloned()
                .peekable();
            self.0.extend(std::iter::from_fn(|| {
                let mut joined = rest.next()?;
                while let Some(next) = rest.next_if(|next| next.start <= joined.end) {
                    joined.end = joined.end.max(next.end);
                }
                Some(joined)
            }));
        }
        ranges.clear();
    }
}

/// The ranges by their starts, somewhere in the list. Many are dealt into buckets, which several threads sort.
#[inline(never)]
fn sorted(ranges: &mut Vec<Range<usize>>) -> &[Range<usize>] {
    const BUCKETS: usize = 512;
    let count = ranges.len();
    if count < 2 * BUCKETS {
        ranges.sort_unstable_by_key(|range| range.start);
        return ranges;
    }
    let all_bits = ranges.iter().fold(BUCKETS, |all, range| all | range.start);
    let shift = all_bits.ilog2() + 1 - BUCKETS.ilog2();
    // Where each bucket's next range goes: at first its start, and at last its end.
    let (mut next, mut end) = ([0; BUCKETS], 0);
    ranges
        .iter()
        .for_each(|range| next[range.start >> shift] += 1);
    for place in &mut next {
        (*place, end) = (end, end + *place);
    }
    ranges.resize(2 * count, 0..0);
    let (unsorted, dealt) = ranges.split_at_mut(count);
    for range in unsorted {
        let place = &mut next[range.start >> shift];
        dealt[*place] = range.clone();
        *place += 1;
    }
    let shared = DisjointSlice::new(dealt);
    staging::for_units(BUCKETS, count * WORK_BYTES / BUCKETS, |buckets| {
        for bucket in buckets {
            let start = bucket.checked_sub(1).map_or(0, |before| next[before]);
            // SAFETY: each bucket is given to one call, and starts where the one before it ends.
            unsafe { shared.range(start..next[bucket]) }.sort_unstable_by_key(|range| range.start);
        }
    });
    dealt
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_ranges_are_sorted_however_far_they_spread() {
        let mut random = fastrand::Rng::with_seed(1);
        for end in [1, 1000, 1 << 21, 1 << 40, usize::MAX] {
            let starts = (0..20_000).map(|index| random.usize(..end) >> (index % 2 * 15));
            let mut ranges = Vec::from_iter(starts.map(|start| start..start + 1));
            let mut expected = ranges.clone();
            expected.sort_by_key(|range| range.start);
            assert!(sorted(&mut ranges) == expected);
        }
    }

    #[test]
    fn agrees_with_a_bit_mask() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut set, mut mask) = (Ranges::default(), 0u64);
        let bits = |range: &Range<usize>| range.clone().fold(0u64, |bits, bit| bits | 1 << bit);
        for _ in 0..20_000 {
            let start = random.usize(0..50);
            let range = start..start + random.usize(0..10);
            assert_eq!(set.overlaps(&range), mask & bits(&range) != 0);
            assert_eq!(
                set.within(range.clone()).map(|it| bits(&it)).sum::<u64>(),
                mask & bits(&range)
            );
            assert_eq!(
                set.gaps(range.clone()).map(|it| bits(&it)).sum::<u64>(),
                !mask & bits(&range)
            );
            if random.u8(..10) == 0 {
                let other = start / 2..start / 2 + 2;
                mask |= bits(&range) | bits(&other);
                set.add_unsorted(&mut vec![range.clone(), other, range]);
            } else if random.u8(..40) == 0 {
                mask = bits(&range);
                set.set(range);
            } else if random.bool() {
                mask |= bits(&range);
                set.add(range);
            } else {
                mask &= !bits(&range);
                set.remove(range);
            }
            assert_eq!(set.iter().map(|range| bits(&range)).sum::<u64>(), mask);
            assert!(set.0.windows(2).all(|pair| pair[0].end < pair[1].start));
        }
    }
}
