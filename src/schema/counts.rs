//! Counting what a schema holds.

/// The values and buffers of a type.
#[derive(Clone, Copy)]
pub struct Counts {
    /// Plain values, not counting those in its buffers.
    pub(crate) values: usize,
    /// Buffers, not counting those in its buffers.
    pub(crate) buffers: usize,
    /// Buffers at all depths.
    pub(crate) levels: usize,
    /// Some bit patterns, at some depth, are no valid value.
    pub(crate) checked: bool,
    /// At some depth it has fields that stay on the host, and so perhaps on their thread.
    pub(crate) has_skipped: bool,
}

impl Counts {
    pub(super) const NOTHING: Self = Self {
        values: 0,
        buffers: 0,
        levels: 0,
        checked: false,
        has_skipped: false,
    };

    pub(super) const TAG: Self = Self {
        values: 1,
        checked: true,
        ..Self::NOTHING
    };

    /// The slots that the type takes in a mirror: one for each value, and one for each buffer.
    pub const fn slots(self) -> usize {
        self.values + self.buffers
    }

    pub(super) const fn plus(self, other: Self) -> Self {
        Self {
            values: self.values + other.values,
            buffers: self.buffers + other.buffers,
            levels: self.levels + other.levels,
            checked: self.checked || other.checked,
            has_skipped: self.has_skipped || other.has_skipped,
        }
    }

    pub(super) const fn times(self, count: usize) -> Self {
        Self {
            values: self.values * count,
            buffers: self.buffers * count,
            levels: self.levels * count,
            ..self
        }
    }

    /// The counts of a buffer of such elements.
    pub(super) const fn in_buffer(self) -> Self {
        Self {
            values: 0,
            buffers: 1,
            levels: self.levels + 1,
            ..self
        }
    }
}
