//! How an ordinary value shows itself to a mirror that stores it.

use std::ops::Range;

use super::{Counter, Target};
use crate::schema::{Counts, Size};

/// Receives the values and buffers of an ordinary Rust value.
pub trait Sink {
    /// It looks only at the sizes of buffers that hold no others.
    const IS_MEASURING: bool = false;

    /// A plain value, at this offset in the header or in an element.
    fn value(&mut self, offset: usize, bytes: &[u8]);
    /// Bytes that are zero, apart from the values and buffers that will be reported for them.
    fn zero(&mut self, offset: usize, bytes: usize);
    /// The next buffer, or `None` for an absent one.
    fn buffer(&mut self, source: Option<Source<'_>>);

    /// The buffers of an item that is not there.
    #[inline]
    fn absent(&mut self, counts: Counts) {
        (0..counts.buffers).for_each(|_| self.buffer(None));
    }
}

/// A buffer of an ordinary Rust value.
pub struct Source<'a> {
    pub(crate) size: Size,
    /// The width that there is room for.
    pub(crate) capacity: usize,
    pub(crate) contents: Contents<'a>,
}

impl<'a> Source<'a> {
    /// One without spare capacity.
    #[inline]
    pub(crate) fn new(size: Size, contents: Contents<'a>) -> Self {
        Self {
            size,
            capacity: size.width,
            contents,
        }
    }
}

/// Given the number of a run and some of its units, writes every byte of those.
pub(crate) type Encode<'a> = &'a (dyn Fn(usize, Range<usize>, &mut [u8]) + Sync);

/// How to get at a buffer's elements.
#[derive(Clone, Copy)]
pub(crate) enum Contents<'a> {
    /// It has only a size.
    None,
    /// They lie in a row, as the device has them.
    Bytes(&'a [u8]),
    Encode(Encode<'a>),
    /// They hold buffers.
    Nest(&'a dyn Nested),
}

/// The elements of an ordinary buffer, which hold buffers.
pub(crate) trait Nested: Sync {
    fn len(&self) -> usize;

    /// Shows each of some elements to [`Counter::element`].
    fn tally(&self, some: Range<usize>, counter: &mut Counter<'_>);

    /// Shows each of some elements to its sink, of [`Target::writers`].
    ///
    /// # Safety
    ///
    /// The target was planned for their type, its shapes hold their tallies, and nothing else uses
    /// those pinned bytes.
    unsafe fn write(&self, some: Range<usize>, target: Target<'_>);
}

/// A value that can be stored.
pub(crate) trait Walk {
    /// Reports the values and buffers of a field that lies at this offset.
    fn report(&self, offset: usize, sink: &mut impl Sink);
}
