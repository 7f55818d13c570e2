//! Where the fields of a derived struct lie, and what is known of them.

use super::{Family, Field, Item, Maker, Own, Record, RecordField};
use crate::schema::{Member, Schema};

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

    /// [`Maker::field`] for the next field.
    #[inline]
    pub fn make<T: Item<How>, How, M: Maker>(
        &mut self,
        maker: &mut M,
        host_offset: usize,
    ) -> <M::Family as Family>::Of<T, How> {
        maker.field::<T, How>(RecordField {
            host_offset,
            device_offset: self.next::<T::Device>(),
        })
    }
}

/// The schema's member for a field that holds no [`Declared`] type.
pub const fn member<T: Field<How>, How>(name: &'static str) -> Member {
    Member::new(name, T::SCHEMA, None)
}

/// A `Pod` type of which more is known than its size: a number, a derived struct, or an array of those.
pub trait Declared {
    /// What it is made of.
    const DECLARED: &'static Schema;
}

impl<T: Record> Declared for T {
    const DECLARED: &'static Schema = <T as Field<Own>>::SCHEMA;
}

impl<T: Declared + 'static, const N: usize> Declared for [T; N] {
    const DECLARED: &'static Schema = &Schema::array::<Self, Self>(T::DECLARED, N);
}

/// Has two implementations for a generic `Pod` type with a skipped or adapted field, which would have two layouts.
pub trait APodTypeCannotSkipOrAdaptFields {}

impl<T: bytemuck::Pod> APodTypeCannotSkipOrAdaptFields for T {}
