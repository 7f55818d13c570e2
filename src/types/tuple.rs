//! Tuples of up to eight members, which a kernel sees as structs with the fields `_0`, `_1` and so on.

use std::marker::PhantomData;
use std::mem::offset_of;

use super::StandIn;
use crate::field::choice::Known;
use crate::field::class::{Flat, Joined};
use crate::field::marker::Members;
use crate::field::members::Declared;
use crate::field::{Blank, Field, FieldOffsets, Item, Own, PartFamily};
use crate::schema::{Member, Schema};
use crate::twin::{Editor, ElementEditor, Reader, Sink};
use crate::{__forward, Result};

/// Names a tuple in the header: `Tuple_f32_u8`.
struct Tuple<T>(PhantomData<T>);

/// Carries the declarations of the `Pod` types in a tuple, and declares nothing itself.
struct Declarations;

macro_rules! joined {
    () => { Flat };
    ($first:ident $($rest:ident)*) => { Joined<$first::Class, joined!($($rest)*)> };
}

macro_rules! own {
    ($type:ident) => {
        Own
    };
}

macro_rules! tuples {
    ($($twin:ident($($index:tt $type:ident $how:ident),*);)*) => {$(
        /// What a kernel receives for a tuple.
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        pub struct $twin<$($type),*>($(pub $type),*);

        // SAFETY: each walk takes the members in order, at their offsets in the twin.
        unsafe impl<$($type: Field<$how>, $how),*> Field<Members<($($how,)*)>> for ($($type,)*) {
            type Device = $twin<$($type::Device),*>;
            type View<'a> = ($($type::View<'a>,)*);
            type ViewMut<'a> = ($($type::ViewMut<'a>,)*);
            type Parts<K: PartFamily> = ($($type::Parts<K>,)*);
            type Element = ($($type::Element,)*);
            type Class = joined!($($type)*);

            const SCHEMA: &'static Schema = &Schema::of_struct::<Tuple<Self>, $twin<$($type::Device),*>>(
                &[$(Member::new(stringify!($index), $type::SCHEMA, None)),*],
            );

            #[inline]
            fn visit(&self, offset: usize, sink: &mut impl Sink) {
                $(self.$index.visit(offset + offset_of!(Self::Device, $index), sink);)*
            }

            #[inline]
            fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<Self::View<'a>> {
                Ok(($($type::view(reader, offset + offset_of!(Self::Device, $index))?,)*))
            }

            fn edit<'a>(editor: &mut Editor<'a>, offset: usize) -> Self::ViewMut<'a> {
                ($($type::edit(editor, offset + offset_of!(Self::Device, $index)),)*)
            }

            #[inline]
            fn load(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
                $(self.$index.load(reader, offset + offset_of!(Self::Device, $index))?;)*
                Ok(())
            }

            fn parts<K: PartFamily>(family: K, slot: &mut usize) -> Self::Parts<K> {
                ($($type::parts(family, slot),)*)
            }
        }

        impl<$($type: Blank<$how>, $how),*> Blank<Members<($($how,)*)>> for ($($type,)*) {
            #[inline]
            fn blank() -> Self {
                ($($type::blank(),)*)
            }
        }

        impl<$($type: Blank<Own>),*> Blank<Own> for ($($type,)*) {
            #[inline]
            fn blank() -> Self {
                ($($type::blank(),)*)
            }
        }

        // SAFETY: its members are items, which it meets in order.
        unsafe impl<$($type: Item<$how>, $how),*> Item<Members<($($how,)*)>> for ($($type,)*) {
            type Mut<'a> = ($($type::Mut<'a>,)*);

            fn edit_in_element<'a>(element: &mut ElementEditor<'a>, offset: usize) -> Self::Mut<'a> {
                ($($type::edit_in_element(element, offset + offset_of!(Self::Device, $index)),)*)
            }
        }

        __forward!(unsafe impl[$($type),*] ($($type,)*): Own => Members<($(own!($type),)*)> where);

        // SAFETY: its members are reported in order, at their offsets in the twin.
        unsafe impl<$($type: StandIn),*> StandIn for ($($type,)*) {
            fn visit_view(view: Self::View<'_>, offset: usize, sink: &mut impl Sink) {
                let mut place = FieldOffsets::at(offset);
                $($type::visit_view(view.$index, place.next::<$type::Device>(), sink);)*
            }
        }

        impl<$($type: Known),*> Known for ($($type,)*) {
            type How = Members<($($type::How,)*)>;
        }

        impl<$($type: Declared),*> Declared for ($($type,)*) {
            const DECLARED: &'static Schema = &Schema::of_struct::<Declarations, ()>(&[$(Member::new("", $type::DECLARED, None)),*]);
        }
    )*};
}

tuples! {
    DeviceTuple1(0 A HA);
    DeviceTuple2(0 A HA, 1 B HB);
    DeviceTuple3(0 A HA, 1 B HB, 2 C HC);
    DeviceTuple4(0 A HA, 1 B HB, 2 C HC, 3 D HD);
    DeviceTuple5(0 A HA, 1 B HB, 2 C HC, 3 D HD, 4 E HE);
    DeviceTuple6(0 A HA, 1 B HB, 2 C HC, 3 D HD, 4 E HE, 5 F HF);
    DeviceTuple7(0 A HA, 1 B HB, 2 C HC, 3 D HD, 4 E HE, 5 F HF, 6 G HG);
    DeviceTuple8(0 A HA, 1 B HB, 2 C HC, 3 D HD, 4 E HE, 5 F HF, 6 G HG, 7 H HH);
}
