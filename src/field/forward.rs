//! Implementations that are another's, or that stand in for a refused one.

use super::marker::Refused;
use super::{Blank, Field, Item};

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
            type Parts<__K: $crate::__private::PartFamily> = <Self as $crate::__private::Field<$to>>::Parts<__K>;
            type Element = <Self as $crate::__private::Field<$to>>::Element;
            type Class = <Self as $crate::__private::Field<$to>>::Class;

            const SCHEMA: &'static $crate::__private::Schema = <Self as $crate::__private::Field<$to>>::SCHEMA;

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
                offset: usize,
            ) -> <Self as $crate::__private::Field<$to>>::ViewMut<'__view> {
                <Self as $crate::__private::Field<$to>>::edit(editor, offset)
            }

            #[inline]
            fn load(&mut self, reader: &mut $crate::__private::Reader<'_, '_>, offset: usize) -> $crate::Result<()> {
                <Self as $crate::__private::Field<$to>>::load(self, reader, offset)
            }

            #[inline]
            fn parts<__K: $crate::__private::PartFamily>(
                family: __K,
                slot: &mut usize,
            ) -> <Self as $crate::__private::Field<$to>>::Parts<__K> {
                <Self as $crate::__private::Field<$to>>::parts(family, slot)
            }
        }
    };
    ($unsafe:ident impl[$($generics:tt)*] $type:ty: $from:ty => $to:ty where $($bounds:tt)*) => {
        $crate::__forward!($unsafe Field[$($generics)*] $type: $from => $to where $($bounds)*);

        // SAFETY: as for `Field`.
        $unsafe impl<$($generics)*> $crate::__private::Item<$from> for $type
        where
            $type: $crate::__private::Item<$to> + $crate::__private::Blank<$from>,
            $($bounds)*
        {
            type Mut<'__view> = <Self as $crate::__private::Item<$to>>::Mut<'__view>;

            #[inline]
            fn edit_in_element<'__view>(
                element: &mut $crate::__private::ElementEditor<'__view>,
                offset: usize,
            ) -> <Self as $crate::__private::Item<$to>>::Mut<'__view> {
                <Self as $crate::__private::Item<$to>>::edit_in_element(element, offset)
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
        type Parts<__K: $crate::__private::PartFamily> = ();
        type Element = ();
        type Class = $crate::__private::Composite;

        const SCHEMA: &'static $crate::__private::Schema =
            &$crate::__private::Schema::of_struct::<(), ()>(&[]);

        fn visit(&self, _offset: usize, _sink: &mut impl $crate::__private::Sink) {}

        fn view<'__view>(
            _reader: &mut $crate::__private::Reader<'_, '__view>,
            _offset: usize,
        ) -> $crate::Result<Self::View<'__view>> {
            ::core::result::Result::Ok(())
        }

        fn edit<'__view>(
            _editor: &mut $crate::__private::Editor<'__view>,
            _offset: usize,
        ) -> Self::ViewMut<'__view> {
        }

        fn load(
            &mut self,
            _reader: &mut $crate::__private::Reader<'_, '_>,
            _offset: usize,
        ) -> $crate::Result<()> {
            ::core::result::Result::Ok(())
        }

        fn parts<__K: $crate::__private::PartFamily>(_family: __K, _slot: &mut usize) {}
    };
}

// SAFETY: it has no values and no buffers.
unsafe impl<T: 'static> Field<Refused> for T {
    __no_fields!();
}

impl<T> Blank<Refused> for T {
    fn blank() -> Self {
        unreachable!("a program with a refused field does not compile")
    }
}

// SAFETY: it has no values and no buffers.
unsafe impl<T: 'static> Item<Refused> for T {
    type Mut<'a> = ();

    fn edit_in_element(_element: &mut crate::twin::ElementEditor<'_>, _offset: usize) {}
}
