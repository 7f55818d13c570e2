//! The ways of mirroring a type. A marker with a parameter takes that of the types inside.

/// By the type's own implementation: a derived type, a number, a buffer of `Pod` elements, and so on.
pub enum Own {}
/// As one plain value, byte for byte.
pub enum AsPod {}
/// An array, element by element.
pub struct Each<How>(How);
/// A tuple, whose members' markers are the tuple `Hows`.
pub struct Members<Hows>(Hows);
/// A `Box` or an `Arc`, as what it holds.
pub struct Boxed<How>(How);

/// A buffer, in whichever of the ways below suits the class of its elements.
pub struct Sequence<How>(How);
/// A [`Sequence`] of a generic [`Element`](super::choice::Element).
pub enum ByElement {}
/// A buffer of `Pod` elements.
pub enum Slice {}
/// A buffer whose elements are converted one by one, because they have padding or invalid values.
pub struct Encoded<How>(How);
/// A buffer whose elements hold buffers.
pub struct Nested<How>(How);

/// An `Option`, in whichever of the next ways suits the class of what it holds.
pub struct Maybe<How>(How);
/// An `Option` of a buffer, as a pointer that may be null.
pub struct Nullable<How>(How);
/// An `Option`, as a tag and what it holds.
pub struct Tagged<How>(How);
/// An enum, as a tag and the fields of its variants.
pub enum Variants {}
/// A tag and what follows it, as one value, because there are no buffers among them.
pub struct Whole<How>(How);

/// A map, as a buffer of keys and a buffer of values.
pub struct Keyed<How>(How);
/// `#[mirror(with = A)]`: as the stand-in of this adapter.
pub struct With<A>(A);

/// `#[mirror(device_only)]`: as a buffer without a pinned twin.
pub enum Unpinned {}
/// `#[mirror(soa)]`: as a column for each field of the elements.
pub enum Soa {}
/// `#[mirror(input)]`.
pub struct Input<How>(How);
/// `#[mirror(output)]`.
pub struct Output<How>(How);
/// `#[mirror(resident)]`.
pub struct Resident<How>(How);

/// The marker of a field that cannot be mirrored. It stands in as an empty field, so that the
/// derive's assertion gives the only error.
pub enum Refused {}
/// The marker of a part of a field's type that cannot be mirrored. No type is a `Field` by it.
pub enum Unfit {}

/// Every marker that a field can have, but [`Refused`].
pub trait Accepted {}

macro_rules! accepted {
    ($($marker:ident $(<$how:ident>)?),*) => {$(
        impl$(<$how>)? Accepted for $marker$(<$how>)? {}
    )*};
}

accepted!(
    Own,
    AsPod,
    Each<H>,
    Members<H>,
    Boxed<H>,
    Sequence<H>,
    Maybe<H>
);
accepted!(
    Keyed<H>,
    With<A>,
    Unpinned,
    Soa,
    Input<H>,
    Output<H>,
    Resident<H>
);
