//! Which slots of a mirror an operation uses, and how.

/// A run of slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scope {
    pub start: usize,
    pub end: usize,
}

impl Scope {
    /// The mirror as a whole. While it is used so, no part of it is borrowed mutably, and a transfer
    /// may span bytes that have not changed.
    pub const WHOLE: Self = Self {
        start: 0,
        end: usize::MAX,
    };

    pub fn slot(slot: usize) -> Self {
        Self {
            start: slot,
            end: slot + 1,
        }
    }

    #[inline]
    pub fn is_whole(self) -> bool {
        self.end == usize::MAX
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    #[inline]
    pub fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}
