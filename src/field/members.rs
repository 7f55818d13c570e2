//! What a derived struct's schema knows of its fields.

use super::{Field, Own, Record};
use crate::schema::{Member, Schema};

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
