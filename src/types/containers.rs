//! The choice of how each container is mirrored, by the class of its elements.

use bytemuck::Pod;

use std::collections::VecDeque;
use std::sync::Arc;

use super::optional::Optional;
use crate::__forward;
use crate::field::choice::{ClassOf, Element, Known};
use crate::field::item::blank_by_default;
use crate::field::marker::{ByElement, Sequence, Slice};
use crate::field::{Class, Field, HasElements, Own};
use crate::twin::Edit;

type InBuffer<T, How> = <ClassOf<T, How> as Class>::InBuffer<How>;

macro_rules! choose_by_class {
    ([$($generics:tt)*] $type:ty: $from:ty, elements: $how:ty) => {
        forward_buffer!([$($generics)*] $type: $from => InBuffer<T, $how> where T: Field<$how>);
    };
}

macro_rules! forward_buffer {
    ([$($generics:tt)*] $type:ty: $from:ty => $to:ty where $($bounds:tt)*) => {
        __forward!(unsafe impl[$($generics)*] $type: $from => $to where $($bounds)*);

        impl<$($generics)*> Optional<$from> for $type
        where
            $type: Optional<$to>,
            $($bounds)*
        {
            fn buffer<'v, 'a>(view: &'v mut <Self as Field<$from>>::ViewMut<'a>) -> &'v mut Edit<'a> {
                <Self as Optional<$to>>::buffer(view)
            }

            fn remove(view: &mut <Self as Field<$from>>::ViewMut<'_>) {
                <Self as Optional<$to>>::remove(view);
            }
        }
    };
}

macro_rules! containers {
    ($($type:ty),*) => {$(
        choose_by_class!([T, How] $type: Sequence<How>, elements: How);
        choose_by_class!([T: Element] $type: ByElement, elements: <T as Element>::How);
        // Its views do not depend on `T`'s traits, so they can be used before `T` is inferred.
        forward_buffer!([T: Pod] $type: Own => Slice where);
        blank_by_default!([T] $type: Own;);

        impl<T: Known> Known for $type {
            type How = Sequence<T::How>;
        }

        impl<T> HasElements for $type {
            type Item = T;
        }
    )*};
}

containers!(Vec<T>, VecDeque<T>, Box<[T]>, Arc<[T]>, super::Append<T>);

impl<T> crate::field::probe::Layer for super::Append<T> {
    type How = Sequence<Own>;
}
