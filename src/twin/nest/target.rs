//! The place in a nest's pinned bytes that some elements are written to.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::{Level, Nest};
use crate::twin::Buffer;

/// Where the elements of an ordinary buffer go: a buffer of a nest, and all that lies below it.
#[derive(Clone, Copy)]
pub(crate) struct Target<'t> {
    /// The pinned bytes of the elements.
    pub(super) elements: *mut [u8],
    pub(super) below: &'t [Buffer],
    /// Each has the address of its pinned bytes, which hold all its rows.
    pub(super) levels: &'t [Level],
    /// The first element's row in the levels.
    pub(super) first_row: usize,
}

// SAFETY: only `Writers::element` writes through it, whose caller has that element to itself.
unsafe impl Sync for Target<'_> {}

impl<'t> Target<'t> {
    /// For these elements of a nest's top, whose rows follow one another.
    pub(super) fn new(
        top: &'t Buffer,
        below: &'t [Buffer],
        elements: Range<usize>,
        first_row: usize,
    ) -> Self {
        top.nest.locate_levels(below);
        Self {
            elements: top.host_bytes(top.layout.bytes_of(elements)),
            below,
            levels: &top.nest.levels,
            first_row,
        }
    }
}

impl Nest {
    /// Tells each level where its pinned bytes are, and makes sure that they hold all its rows.
    #[inline]
    pub(super) fn locate_levels(&self, below: &[Buffer]) {
        assert!(self.span() == below.len());
        for (level, buffer) in self.levels.iter().zip(below) {
            let bytes = buffer.host_bytes(0..level.shape.len() * level.element_bytes);
            level.host.store(bytes.expose_provenance(), Relaxed);
        }
    }
}
