//! A piece of memory, and where it came from.

use std::sync::Arc;

use super::pages::Pages;
use super::slab::Slab;

/// Whoever holds this value is the memory's only user.
#[derive(Default)]
pub(crate) struct Allocation {
    pub address: usize,
    pub bytes: usize,
    /// It may hold an earlier mirror's bytes.
    pub recycled: bool,
    pub(super) source: Source,
}

#[derive(Default)]
pub(super) enum Source {
    #[default]
    Backend,
    Pages {
        _held: Box<Pages>,
    },
    Slab {
        _held: Arc<Slab>,
    },
}

impl Allocation {
    /// What a request must match to reuse it: whether it is registered pages, and its size.
    pub(super) fn fit(&self) -> (bool, usize) {
        (matches!(self.source, Source::Pages { .. }), self.bytes)
    }
}
