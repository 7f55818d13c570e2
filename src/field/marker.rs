//! The ways of mirroring a type. A marker with a parameter takes that of the types inside.

use super::class::{Class, Group};
use super::{Field, Item};

/// By the type's own implementation: a derived type, a number, a buffer of `Pod` elements, and so on.
pub enum Own {}
/// As one plain value, byte for byte.
pub enum AsPod {}
/// An array, element by element.
pub struct Each<How>(How);
/// A tuple, whose members' markers are the tuple `Hows`.
pub struct Members<Hows>(Hows);
/// A `Box`, as what it holds.
pub struct Boxed<How>(How);

/// A buffer, in whichever of the ways below suits the class of its elements.
pub struct Sequence<How>(How);
/// A [`Sequence`] of a generic [`Element`].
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

/// `#[mirror(device_only)]`: as a device-only buffer with the length of this one.
pub enum Scratch {}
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
accepted!(Scratch, Soa, Input<H>, Output<H>, Resident<H>);

/// The class of a `T` that is mirrored in this way.
pub type ClassOf<T, How> = <T as Field<How>>::Class;

/// The marker that `Own` stands for, for an enum of this class.
pub type OfEnum<C> = <C as Class>::IfFlat<Whole<Variants>, Variants>;

/// The marker of a derived struct.
pub type OfStruct<const IS_POD: bool> = <Group<IS_POD> as Class>::IfFlat<AsPod, Own>;

/// A type whose marker follows from the type alone, however an alias spells it.
///
/// That is every type but those that hold another crate's `Pod` types, for which no trait can
/// speak that also speaks for `Vec`.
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

/// Lets one marker stand for another. The caller's `unsafe` says that the bounds are only bounds.
#[macro_export]
#[doc(hidden)]
macro_rules! __forward {
    ($unsafe:ident Field[$($generics:tt)*] $type:ty: $from:ty => $to:ty where $($bounds:tt)*) => {
        // SAFETY: every item is that of another implementation for the same type.
        $unsafe impl<$($generics)*> $crate::__private::Field<$from> for $type
        where
            $type: $crate::__private::Field<$to>,
            $($bounds)*
        {
            type Device = <Self as $crate::__private::Field<$to>>::Device;
            type View<'__view> = <Self as $crate::__private::Field<$to>>::View<'__view>;
            type ViewMut<'__view> = <Self as $crate::__private::Field<$to>>::ViewMut<'__view>;
            type Parts = <Self as $crate::__private::Field<$to>>::Parts;
            type Element = <Self as $crate::__private::Field<$to>>::Element;
            type Class = <Self as $crate::__private::Field<$to>>::Class;

            #[inline]
            fn plan(plan: &mut $crate::__private::Plan, offset: usize) {
                <Self as $crate::__private::Field<$to>>::plan(plan, offset)
            }

            #[inline]
            fn visit(&self, offset: usize, sink: &mut impl $crate::__private::Sink) {
                <Self as $crate::__private::Field<$to>>::visit(self, offset, sink)
            }

            #[inline]
            fn view<'__view>(
                reader: &mut $crate::__private::Reader<'_, '__view>,
                offset: usize,
            ) -> $crate::Result<<Self as $crate::__private::Field<$to>>::View<'__view>> {
                <Self as $crate::__private::Field<$to>>::view(reader, offset)
            }

            #[inline]
            fn edit<'__view>(
                editor: &mut $crate::__private::Editor<'__view>,
            ) -> $crate::Result<<Self as $crate::__private::Field<$to>>::ViewMut<'__view>> {
                <Self as $crate::__private::Field<$to>>::edit(editor)
            }

            #[inline]
            fn load(&mut self, view: <Self as $crate::__private::Field<$from>>::View<'_>) {
                <Self as $crate::__private::Field<$to>>::load(self, view)
            }

            #[inline]
            fn parts(
                cursor: &mut $crate::__private::PartCursor,
            ) -> <Self as $crate::__private::Field<$to>>::Parts {
                <Self as $crate::__private::Field<$to>>::parts(cursor)
            }

            #[inline]
            fn describe(element: $crate::__private::CType) -> $crate::__private::CType {
                <Self as $crate::__private::Field<$to>>::describe(element)
            }
        }
    };
    ($unsafe:ident impl[$($generics:tt)*] $type:ty: $from:ty => $to:ty where $($bounds:tt)*) => {
        $crate::__forward!($unsafe Field[$($generics)*] $type: $from => $to where $($bounds)*);

        // SAFETY: as for `Field`.
        $unsafe impl<$($generics)*> $crate::__private::Item<$from> for $type
        where
            $type: $crate::__private::Item<$to>,
            $($bounds)*
        {
            type Mut<'__view> = <Self as $crate::__private::Item<$to>>::Mut<'__view>;

            const CENSUS: $crate::__private::Census = <Self as $crate::__private::Item<$to>>::CENSUS;

            #[inline]
            fn blank() -> Self {
                <Self as $crate::__private::Item<$to>>::blank()
            }

            #[inline]
            fn lend<'__view>(
                spot: &mut $crate::__private::Spot<'__view>,
                offset: usize,
            ) -> <Self as $crate::__private::Item<$to>>::Mut<'__view> {
                <Self as $crate::__private::Item<$to>>::lend(spot, offset)
            }
        }
    };
}

/// The items of a `Field` that stands in for a refused type, so that compilation ends with one error.
#[macro_export]
#[doc(hidden)]
macro_rules! __no_fields {
    () => {
        type Device = ();
        type View<'__view> = ();
        type ViewMut<'__view> = ();
        type Parts = ();
        type Element = ();
        type Class = $crate::__private::Composite;

        fn plan(_plan: &mut $crate::__private::Plan, _offset: usize) {}

        fn visit(&self, _offset: usize, _sink: &mut impl $crate::__private::Sink) {}

        fn view<'__view>(
            _reader: &mut $crate::__private::Reader<'_, '__view>,
            _offset: usize,
        ) -> $crate::Result<Self::View<'__view>> {
            ::core::result::Result::Ok(())
        }

        fn edit<'__view>(
            _editor: &mut $crate::__private::Editor<'__view>,
        ) -> $crate::Result<Self::ViewMut<'__view>> {
            ::core::result::Result::Ok(())
        }

        fn load(&mut self, (): Self::View<'_>) {}

        fn parts(_cursor: &mut $crate::__private::PartCursor) {}

        fn describe(element: $crate::__private::CType) -> $crate::__private::CType {
            element
        }
    };
}

// SAFETY: it has no values and no buffers.
unsafe impl<T: 'static> Field<Refused> for T {
    __no_fields!();
}

// SAFETY: it has no values and no buffers.
unsafe impl<T: 'static> Item<Refused> for T {
    type Mut<'a> = ();

    const CENSUS: super::Census = super::Census::sum(&[]);

    fn blank() -> Self {
        unreachable!("a program with a refused field does not compile")
    }

    fn lend(_spot: &mut crate::twin::Spot<'_>, _offset: usize) {}
}
