//! The offsets of the fields of a `repr(C)` struct.

/// Finds each field of a device twin in turn, by the rule of `repr(C)`.
pub struct FieldOffsets {
    start: usize,
    /// The end of the last field, counted from `start`.
    end: usize,
}

impl FieldOffsets {
    /// Before the first field of a twin that lies at this offset.
    #[inline]
    pub fn at(start: usize) -> Self {
        Self { start, end: 0 }
    }

    /// The offset of the next field, whose twin is a `D`.
    #[inline(always)]
    pub(crate) fn next<D>(&mut self) -> usize {
        let offset = (self.end + align_of::<D>() - 1) & !(align_of::<D>() - 1);
        self.end = offset + size_of::<D>();
        self.start + offset
    }
}
