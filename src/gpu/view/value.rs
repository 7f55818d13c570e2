//! Numbers and other small values, and the types that only wrap one thing.

use std::marker::PhantomData;
use std::num::NonZero;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::class::{Bytes, Class, Value};
use super::layout::ViewLayout;
use super::marker::{AsNonZero, AsPod, By, Markers};
use super::{View, ViewMut, Viewed, edit, view};

/// The items that a value has no use for.
#[macro_export]
#[doc(hidden)]
macro_rules! __no_borrows {
    () => {
        type Ref<'__a> = ();
        type Mut<'__a> = ();
        type Columns = ();
    };
}

macro_rules! bytes {
    ($([$($generics:tt)*] $type:ty: $how:ty;)*) => {$(
        // SAFETY: it is `Pod`, and so stored as itself.
        unsafe impl<$($generics)*> Viewed<$how> for $type {
            type Class = Bytes;
            type Stored = Self;
            __no_borrows!();

            const VIEW_LAYOUT: &'static ViewLayout = &ViewLayout::bytes::<Self>();

            #[inline(always)]
            unsafe fn load(at: *const Self) -> Self {
                // SAFETY: the caller lets it be read.
                unsafe { *at }
            }

            #[inline(always)]
            unsafe fn store(&self, at: *mut Self) {
                // SAFETY: the caller lets it be written.
                unsafe { *at = *self }
            }
        }
    )*};
    ($($number:ty),*) => { bytes!($([M] $number: By<M>;)*); };
}

bytes!([T: Pod] T: AsPod; [T: 'static, M] PhantomData<T>: By<M>;);
bytes!(
    (),
    u8,
    u16,
    u32,
    u64,
    u128,
    usize,
    i8,
    i16,
    i32,
    i64,
    i128,
    isize,
    f32,
    f64
);

/// An enum, an `Option`, a `bool` or the like, as it lies on the device.
#[repr(transparent)]
pub struct Encoded<T, How, Bits>(Bits, PhantomData<fn() -> (T, How)>);

impl<T: Viewed<How, Stored = Self>, How, Bits> Encoded<T, How, Bits> {
    /// The value, or its view, to `match` on.
    #[inline(always)]
    pub fn get(&self) -> View<'_, T, How> {
        // SAFETY: a kernel gets a reference to one only within something that it may read.
        unsafe { view::<T, How>(self) }
    }
}

/// Implements [`Viewed`] for a value that is stored as one number. Any number must give a value.
#[macro_export]
#[doc(hidden)]
macro_rules! __viewed_as_number {
    ($unsafe:ident $type:ident as $number:ty, |$bits:ident| $load:expr, |$value:ident| $store:expr) => {
        $crate::__viewed_as_number!(
            $unsafe impl[__M: 'static] $crate::gpu::__private::By<__M> => $type as $number,
            |$bits| $load, |$value| $store
        );
    };
    (
        $unsafe:ident impl[$($generics:tt)*] $how:ty => $type:ty as $number:ty,
        |$bits:ident| $load:expr, |$value:ident| $store:expr
    ) => {
        // SAFETY: it is stored as the number, and the conversions are safe code.
        $unsafe impl<$($generics)*> $crate::gpu::view::Viewed<$how> for $type {
            type Class = $crate::gpu::__private::Value;
            type Stored = $crate::gpu::Encoded<Self, $how, $number>;
            $crate::__no_borrows!();

            const VIEW_LAYOUT: &'static $crate::gpu::__private::ViewLayout =
                &$crate::gpu::__private::ViewLayout::number::<$number>();

            #[inline(always)]
            $unsafe fn load(at: *const <Self as $crate::gpu::view::Viewed<$how>>::Stored) -> Self {
                // SAFETY: the caller lets it be read.
                let $bits = $unsafe { *at.cast::<$number>() };
                $load
            }

            #[inline(always)]
            $unsafe fn store(&self, at: *mut <Self as $crate::gpu::view::Viewed<$how>>::Stored) {
                let $value = self;
                let bits = $store;
                // SAFETY: the caller lets it be written.
                $unsafe { *at.cast::<$number>() = bits }
            }
        }
    };
}

crate::__viewed_as_number!(unsafe bool as u8, |bits| bits != 0, |value| u8::from(*value));
crate::__viewed_as_number!(
    unsafe char as u32,
    |bits| char::from_u32(bits).unwrap_or(char::REPLACEMENT_CHARACTER),
    |value| u32::from(*value)
);

macro_rules! non_zero {
    ($($number:ty),*) => {$(
        crate::__viewed_as_number!(
            unsafe impl[] AsNonZero => NonZero<$number> as $number,
            |bits| NonZero::new(bits).unwrap_or(NonZero::<$number>::MAX),
            |value| value.get()
        );
    )*};
}

non_zero!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

// SAFETY: it is stored as its start and its end.
unsafe impl<T: Pod, M: 'static> Viewed<By<M>> for Range<T> {
    type Class = Value;
    type Stored = Encoded<Self, By<M>, [T; 2]>;
    __no_borrows!();

    const VIEW_LAYOUT: &'static ViewLayout =
        &ViewLayout::of_struct::<[T; 2]>(&[&ViewLayout::bytes::<T>(), &ViewLayout::bytes::<T>()]);

    #[inline(always)]
    unsafe fn load(at: *const Self::Stored) -> Self {
        // SAFETY: the caller lets it be read.
        let [start, end] = unsafe { (*at).0 };
        start..end
    }

    #[inline(always)]
    unsafe fn store(&self, at: *mut Self::Stored) {
        // SAFETY: the caller lets it be written.
        unsafe { (*at).0 = [self.start, self.end] }
    }
}

macro_rules! boxes {
    ($($box:ident)*) => {$(
        // SAFETY: it is stored as what it holds.
        unsafe impl<T: Viewed<M::First>, M: Markers> Viewed<By<M>> for $box<T> {
            type Class = <T::Class as Class>::InBox;
            type Stored = T::Stored;
            type Ref<'a> = View<'a, T, M::First>;
            type Mut<'a> = ViewMut<'a, T, M::First>;
            type Columns = ();

            const VIEW_LAYOUT: &'static ViewLayout = T::VIEW_LAYOUT;

            #[inline(always)]
            unsafe fn borrow<'a>(at: *const T::Stored) -> Self::Ref<'a> {
                // SAFETY: the caller lets it be read.
                unsafe { view::<T, M::First>(at) }
            }

            #[inline(always)]
            unsafe fn borrow_mut<'a>(at: *mut T::Stored) -> Self::Mut<'a> {
                // SAFETY: the caller lets it be written.
                unsafe { edit::<T, M::First>(at) }
            }
        }
    )*};
}

boxes!(Box Arc);
