//! The ordinary Rust buffers, and the choice of how each is mirrored.

use std::sync::Arc;

use bytemuck::Pod;

use super::buffer::bytes_of;
use super::marker::{ByElement, ClassOf, Element, Known, Sequence, Slice};
use super::optional::Optional;
use super::{Class, Edit, Field, Own};
use crate::__forward;
use crate::twin::{Contents, Size, Source};

/// A `Vec`, a `Box<[T]>` or an `Arc<[T]>`.
pub trait Container: Default + 'static {
    type Item;

    fn items(&self) -> &[Self::Item];

    /// The length that there is room for.
    fn room(&self) -> usize {
        self.items().len()
    }

    /// Sets the length, for all the elements to be overwritten. It keeps those that it can.
    fn resized(&mut self, len: usize, blank: impl FnMut() -> Self::Item) -> &mut [Self::Item];

    fn copy_from(&mut self, values: &[Self::Item])
    where
        Self::Item: Pod;
}

impl<T: 'static> Container for Vec<T> {
    type Item = T;

    fn items(&self) -> &[T] {
        self
    }

    fn room(&self) -> usize {
        if size_of::<T>() == 0 {
            self.len()
        } else {
            self.capacity()
        }
    }

    fn resized(&mut self, len: usize, blank: impl FnMut() -> T) -> &mut [T] {
        self.resize_with(len, blank);
        self
    }

    fn copy_from(&mut self, values: &[T])
    where
        T: Pod,
    {
        values.clone_into(self);
    }
}

impl<T: 'static> Container for Box<[T]> {
    type Item = T;

    fn items(&self) -> &[T] {
        self
    }

    fn resized(&mut self, len: usize, blank: impl FnMut() -> T) -> &mut [T] {
        let mut items = std::mem::take(self).into_vec();
        items.resize_with(len, blank);
        *self = items.into();
        self
    }

    fn copy_from(&mut self, values: &[T])
    where
        T: Pod,
    {
        if self.len() == values.len() {
            self.copy_from_slice(values);
        } else {
            *self = values.into();
        }
    }
}

/// Other owners of the elements keep seeing the old ones.
impl<T: 'static> Container for Arc<[T]> {
    type Item = T;

    fn items(&self) -> &[T] {
        self
    }

    fn resized(&mut self, len: usize, blank: impl FnMut() -> T) -> &mut [T] {
        if self.len() != len || Arc::get_mut(self).is_none() {
            *self = std::iter::repeat_with(blank).take(len).collect();
        }
        Arc::get_mut(self).unwrap_or_default()
    }

    fn copy_from(&mut self, values: &[T])
    where
        T: Pod,
    {
        let same_len = self.len() == values.len();
        if let Some(own) = Arc::get_mut(self).filter(|_| same_len) {
            own.copy_from_slice(values);
        } else if !same_len || bytes_of(self) != bytes_of(values) {
            *self = values.into();
        }
    }
}

#[inline]
pub(super) fn source<'a>(container: &impl Container, contents: Contents<'a>) -> Option<Source<'a>> {
    Some(Source {
        size: Size::row(container.items().len()),
        capacity: container.room(),
        contents,
    })
}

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

        impl<T: Known> Known for $type {
            type How = Sequence<T::How>;
        }
    )*};
}

containers!(Vec<T>, Box<[T]>, Arc<[T]>, super::Append<T>);
