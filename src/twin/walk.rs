//! All that a twin knows of a Rust type: how to walk a value of it, and what that meets.

use super::Sink;

/// A way to report the values and buffers of an ordinary Rust value.
///
/// # Safety
///
/// `visit` meets what the type's plan declares, in that order, with the same lengths each time.
pub(crate) unsafe trait Walk {
    type Value;

    /// The size of a value on the device.
    const DEVICE_BYTES: usize;

    /// Reports a value that lies at `offset` in the header or in an element.
    fn visit(value: &Self::Value, offset: usize, sink: &mut impl Sink);
}

/// The walk of a type that can be the element of a buffer.
///
/// # Safety
///
/// `visit` only reads, and may run on any thread. All the buffers that it meets are linear.
pub(crate) unsafe trait ElementWalk: Walk {}

/// What the walks of a type meet.
#[derive(Clone, Copy)]
pub struct Census {
    /// Values, not counting those in its buffers.
    pub values: usize,
    /// Buffers, not counting those in its buffers.
    pub buffers: usize,
    /// Buffers at all depths.
    pub levels: usize,
    /// Whether some bytes, at any depth, are no valid value.
    pub checked: bool,
}

impl Census {
    /// That of one value.
    pub const fn value(checked: bool) -> Self {
        Self {
            values: 1,
            buffers: 0,
            levels: 0,
            checked,
        }
    }

    /// That of a buffer of such elements.
    pub const fn in_buffer(self) -> Self {
        Self {
            values: 0,
            buffers: 1,
            levels: self.levels + 1,
            checked: self.checked,
        }
    }

    /// That of an array of such elements.
    pub const fn times(self, count: usize) -> Self {
        Self {
            values: self.values * count,
            buffers: self.buffers * count,
            levels: self.levels * count,
            checked: self.checked,
        }
    }

    /// That of a struct with such fields.
    pub const fn sum(mut fields: &[Self]) -> Self {
        let mut sum = Self::value(false).times(0);
        while let [field, rest @ ..] = fields {
            sum.values += field.values;
            sum.buffers += field.buffers;
            sum.levels += field.levels;
            sum.checked |= field.checked;
            fields = rest;
        }
        sum
    }
}
