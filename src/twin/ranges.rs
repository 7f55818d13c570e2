//! Sets of bytes, for recording what has changed.

use std::ops::Range;

use smallvec::SmallVec;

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

    pub fn first(&self) -> Option<Range<usize>> {
        self.0.first().cloned()
    }

    pub fn last(&self) -> Option<Range<usize>> {
        self.0.last().cloned()
    }

    /// From the first byte to the last.
    pub fn hull(&self) -> Option<Range<usize>> {
        Some(self.0.first()?.start..self.0.last()?.end)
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
    pub fn intersects(&self, other: &Self) -> bool {
        other.0.iter().any(|range| self.overlaps(range))
    }

    #[inline]
    pub fn add(&mut self, range: Range<usize>) {
        match self.0.last() {
            _ if range.is_empty() => {}
            Some(last) if last.end >= range.start => self.merge(range),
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

    pub fn remove_all(&mut self, other: &Self) {
        other.iter().for_each(|range| self.remove(range));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_bit_mask() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut set, mut mask) = (Ranges::default(), 0u64);
        let bits = |range: &Range<usize>| range.clone().fold(0u64, |bits, bit| bits | 1 << bit);
        for _ in 0..20_000 {
            let start = random.usize(0..50);
            let range = start..start + random.usize(0..10);
            assert_eq!(set.overlaps(&range), mask & bits(&range) != 0);
            if random.u8(..40) == 0 {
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
