//! Arrays and tuples, member by member.

use std::array;

use super::class::{Class, Joined, Value};
use super::layout::ViewLayout;
use super::marker::{By, Markers};
use super::{View, ViewMut, Viewed, edit, view};

// SAFETY: it is stored as an array of its elements.
unsafe impl<T: Viewed<M::First>, M: Markers, const N: usize> Viewed<By<M>> for [T; N] {
    type Class = <T::Class as Class>::InArray;
    type Stored = [T::Stored; N];
    type Ref<'a> = [View<'a, T, M::First>; N];
    type Mut<'a> = [ViewMut<'a, T, M::First>; N];
    type Columns = ();

    const VIEW_LAYOUT: &'static ViewLayout = &ViewLayout::array::<Self::Stored>(T::VIEW_LAYOUT, N);

    #[inline(always)]
    unsafe fn load(at: *const Self::Stored) -> Self {
        if T::Class::IS_BYTES {
            // SAFETY: the caller lets it be read, and it is stored as itself.
            return unsafe { at.cast::<Self>().read() };
        }
        // SAFETY: the caller lets it be read.
        array::from_fn(|index| unsafe { T::load(&raw const (*at)[index]) })
    }

    #[inline(always)]
    unsafe fn store(&self, at: *mut Self::Stored) {
        for (index, element) in self.iter().enumerate() {
            // SAFETY: the caller lets it be written.
            unsafe { element.store(&raw mut (*at)[index]) }
        }
    }

    #[inline(always)]
    unsafe fn borrow<'a>(at: *const Self::Stored) -> Self::Ref<'a> {
        // SAFETY: the caller lets it be read.
        array::from_fn(|index| unsafe { view::<T, M::First>(&raw const (*at)[index]) })
    }

    #[inline(always)]
    unsafe fn borrow_mut<'a>(at: *mut Self::Stored) -> Self::Mut<'a> {
        // SAFETY: the caller lets it be written, and each element is taken once.
        array::from_fn(|index| unsafe { edit::<T, M::First>(&raw mut (*at)[index]) })
    }
}

/// The marker at some place in a list of them.
macro_rules! marker {
    ($list:ty;) => { <$list as Markers>::First };
    ($list:ty; $skipped:tt $($rest:tt)*) => { marker!(<$list as Markers>::Rest; $($rest)*) };
}

macro_rules! joined {
    () => { Value };
    ($first:ident $($rest:ident)*) => { Joined<$first::Class, joined!($($rest)*)> };
}

macro_rules! tuples {
    ($name:ident $(($index:tt $type:ident $($before:tt)*))*) => {
        /// A tuple as it lies on the device.
        #[repr(C)]
        pub struct $name<$($type),*>($(pub $type),*);

        // SAFETY: it is stored as a C struct of its members.
        unsafe impl<$($type: Viewed<marker!(M; $($before)*)>,)* M: Markers> Viewed<By<M>> for ($($type,)*) {
            type Class = joined!($($type)*);
            type Stored = $name<$($type::Stored),*>;
            type Ref<'a> = ($(View<'a, $type, marker!(M; $($before)*)>,)*);
            type Mut<'a> = ($(ViewMut<'a, $type, marker!(M; $($before)*)>,)*);
            type Columns = ();

            const VIEW_LAYOUT: &'static ViewLayout =
                &ViewLayout::of_struct::<Self::Stored>(&[$($type::VIEW_LAYOUT),*]);

            #[inline(always)]
            unsafe fn load(at: *const Self::Stored) -> Self {
                // SAFETY: the caller lets it be read.
                unsafe { ($($type::load(&raw const (*at).$index),)*) }
            }

            #[inline(always)]
            unsafe fn store(&self, at: *mut Self::Stored) {
                // SAFETY: the caller lets it be written.
                unsafe { $(self.$index.store(&raw mut (*at).$index);)* }
            }

            #[inline(always)]
            unsafe fn borrow<'a>(at: *const Self::Stored) -> Self::Ref<'a> {
                // SAFETY: the caller lets it be read.
                unsafe { ($(view::<$type, _>(&raw const (*at).$index),)*) }
            }

            #[inline(always)]
            unsafe fn borrow_mut<'a>(at: *mut Self::Stored) -> Self::Mut<'a> {
                // SAFETY: the caller lets it be written, and each member is taken once.
                unsafe { ($(edit::<$type, _>(&raw mut (*at).$index),)*) }
            }
        }
    };
    ([$($done:tt)*] [$($before:tt)*]) => {};
    ([$($done:tt)*] [$($before:tt)*] $name:ident $index:tt $type:ident $($rest:tt)*) => {
        tuples!($name $($done)* ($index $type $($before)*));
        tuples!([$($done)* ($index $type $($before)*)] [$($before)* $index] $($rest)*);
    };
}

tuples!([] [] Tuple1 0 A Tuple2 1 B Tuple3 2 C Tuple4 3 D Tuple5 4 E Tuple6 5 F Tuple7 6 G Tuple8 7 H);
