//! Tuples of up to eight members, which a kernel sees as structs with the fields `_0`, `_1` and so on.

use std::marker::PhantomData;
use std::mem::offset_of;

use super::class::{Flat, Joined};
use super::marker::{Known, Members};
use super::{Census, Field, Item, Own};
use crate::header::{CField, CType, Describe};
use crate::twin::{Editor, PartCursor, Plan, Reader, Sink, Spot};
use crate::{__forward, Result};

/// Names a tuple in the header: `Tuple_f32_u8`.
struct Tuple<T>(PhantomData<T>);

/// The description of one member's `Element`, out of that of all of them.
fn element_of<E>(all: &CType, index: usize) -> CType {
    match all {
        CType::Struct { fields, .. } => fields[index].c_type.clone(),
        _ => CType::foreign::<E>(),
    }
}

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
            type Parts = ($($type::Parts,)*);
            type Element = ($($type::Element,)*);
            type Class = joined!($($type)*);

            fn plan(plan: &mut Plan, offset: usize) {
                $(plan.field::<$type, $how>(stringify!($index), offset + offset_of!(Self::Device, $index));)*
            }

            #[inline]
            fn visit(&self, offset: usize, sink: &mut impl Sink) {
                $(self.$index.visit(offset + offset_of!(Self::Device, $index), sink);)*
            }

            #[inline]
            fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<Self::View<'a>> {
                Ok(($($type::view(reader, offset + offset_of!(Self::Device, $index))?,)*))
            }

            fn edit<'a>(editor: &mut Editor<'a>) -> Result<Self::ViewMut<'a>> {
                Ok(($($type::edit(editor)?,)*))
            }

            #[inline]
            fn load(&mut self, view: Self::View<'_>) {
                $(self.$index.load(view.$index);)*
            }

            fn parts(cursor: &mut PartCursor) -> Self::Parts {
                ($($type::parts(cursor),)*)
            }

            fn describe(element: CType) -> CType {
                CType::of_struct::<Tuple<Self>, Self::Device>([$(CField {
                    name: stringify!($index),
                    offset: offset_of!(Self::Device, $index),
                    c_type: $type::describe(element_of::<$type::Element>(&element, $index)),
                }),*])
            }
        }

        // SAFETY: its members are items, which it counts and meets in order.
        unsafe impl<$($type: Item<$how>, $how),*> Item<Members<($($how,)*)>> for ($($type,)*) {
            type Mut<'a> = ($($type::Mut<'a>,)*);

            const CENSUS: Census = Census::sum(&[$($type::CENSUS),*]);

            #[inline]
            fn blank() -> Self {
                ($($type::blank(),)*)
            }

            fn lend<'a>(spot: &mut Spot<'a>, offset: usize) -> Self::Mut<'a> {
                ($($type::lend(spot, offset + offset_of!(Self::Device, $index)),)*)
            }
        }

        __forward!(unsafe impl[$($type),*] ($($type,)*): Own => Members<($(own!($type),)*)> where);

        impl<$($type: Known),*> Known for ($($type,)*) {
            type How = Members<($($type::How,)*)>;
        }

        /// Only carries the members' descriptions to `element_of`.
        impl<$($type: Describe),*> Describe for ($($type,)*) {
            fn c_type() -> CType {
                CType::of_struct::<Self, ()>([$(CField { name: "", offset: 0, c_type: $type::c_type() }),*])
            }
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
