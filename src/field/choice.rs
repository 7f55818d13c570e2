//! How the marker of a type follows from the type, or from its class.

use super::Field;
use super::class::{Class, Group};
use super::marker::{AsPod, Each, Own, Variants, Whole};

/// The class of a `T` that is mirrored in this way.
pub type ClassOf<T, How> = <T as Field<How>>::Class;

/// The marker that `Own` stands for, for an enum of this class.
pub type OfEnum<C> = <C as Class>::IfFlat<Whole<Variants>, Variants>;

/// The marker of a derived struct.
pub type OfStruct<const IS_POD: bool> = <Group<IS_POD> as Class>::IfFlat<AsPod, Own>;

/// A type whose marker follows from the type alone, however an alias spells it.
///
/// That is every type but those that hold another crate's `Pod` types, since Rust allows no impl
/// for all `Pod` types beside one for `Vec`.
pub trait Known {
    /// The marker.
    type How;
}

/// What a generic parameter can stand for in a buffer: a `Pod` type, or one with the derive.
///
/// The derive gives `IS_POD` for a type that is both, to keep its impl apart from the one for `Pod`.
pub trait Element<const IS_POD: bool = false> {
    /// The element's marker.
    type How;
}

impl<T: bytemuck::Pod> Element for T {
    type How = AsPod;
}

impl<T: Known + Field<T::How>, const N: usize> Known for [T; N] {
    type How = <ClassOf<T, T::How> as Class>::IfPod<AsPod, Each<T::How>>;
}
