//! Plain values, which live in the header itself.

use std::fmt;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use super::class::{Bytes, Flat};
use super::marker::Known;
use super::{AsPod, Own, Plain};
use crate::header::{CType, Describe};
use crate::twin::{Editor, invalid_value};
use crate::{Error, ErrorKind, Result};

/// A plain field of the pinned twin. Writing through it marks it as changed: `*view.side = 64`.
pub struct ValueMut<'a, T> {
    value: &'a mut T,
    touched: &'a mut bool,
}

impl<T> Deref for ValueMut<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for ValueMut<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        *self.touched = true;
        self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for ValueMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// Implements `Field` and `Item` for a type that is one value. The caller's `unsafe` says that the
/// type has no padding, needs no drop, and is the bytes that `$encode` gives.
#[macro_export]
#[doc(hidden)]
macro_rules! __value {
    (
        $unsafe:ident impl[$($generics:tt)*] $how:ty => $type:ty as $device:ty;
        class: $class:ty, checked: $checked:literal, blank: $blank:expr;
        |$value:ident| $encode:expr; |$bytes:ident| $decode:expr; |$element:pat_param| $describe:expr
    ) => {
        // SAFETY: it is one value, whose device type is `Pod`.
        $unsafe impl<$($generics)*> $crate::__private::Field<$how> for $type {
            type Device = $device;
            type View<'a> = Self;
            type ViewMut<'a> = $crate::ValueMut<'a, Self>;
            type Parts = $crate::Part;
            type Element = Self;
            type Class = $class;

            fn plan(plan: &mut $crate::__private::Plan, offset: usize) {
                plan.value(offset, ::core::mem::size_of::<$device>());
            }

            #[inline]
            fn visit(&self, offset: usize, sink: &mut impl $crate::__private::Sink) {
                let $value = self;
                sink.value(offset, $crate::__private::bytemuck::bytes_of::<$device>($encode));
            }

            #[inline]
            fn view<'a>(reader: &mut $crate::__private::Reader<'_, 'a>, offset: usize) -> $crate::Result<Self::View<'a>> {
                let $bytes: $device = reader.value(offset);
                let decoded: $crate::Result<Self> = $decode;
                decoded.map_err(|cause| reader.invalid(offset, cause))
            }

            fn edit<'a>(editor: &mut $crate::__private::Editor<'a>) -> $crate::Result<Self::ViewMut<'a>> {
                // SAFETY: whoever called the macro said that the type has no padding and needs no drop.
                unsafe { $crate::__private::edit_checked::<Self, $how>(editor) }
            }

            #[inline]
            fn load(&mut self, view: Self::View<'_>) {
                *self = view;
            }

            fn parts(cursor: &mut $crate::__private::PartCursor) -> $crate::Part {
                cursor.value()
            }

            fn describe($element: $crate::__private::CType) -> $crate::__private::CType {
                $describe
            }
        }

        // SAFETY: it is one value.
        $unsafe impl<$($generics)*> $crate::__private::Item<$how> for $type {
            type Mut<'a> = $crate::FieldMut<'a, Self, $how>;

            const CENSUS: $crate::__private::Census = $crate::__private::Census::value($checked);

            #[inline]
            fn blank() -> Self {
                $blank
            }

            fn lend<'a>(spot: &mut $crate::__private::Spot<'a>, offset: usize) -> Self::Mut<'a> {
                spot.field(offset)
            }
        }
    };
}

/// Lends the next value as a `T`, after making sure that it is one.
///
/// # Safety
///
/// `T` has no padding and needs no drop.
pub unsafe fn edit_checked<'a, T: Plain<How>, How>(
    editor: &mut Editor<'a>,
) -> Result<ValueMut<'a, T>> {
    let (name, bytes, touched) = editor.value();
    let valid = T::decode(bytes).map_err(|cause| invalid_value(name, cause))?;
    let place = bytes.as_mut_ptr().cast::<T>();
    assert!(bytes.len() == size_of::<T>() && place.is_aligned());
    // SAFETY: the place fits a `T`, and holds one after the write, which turns any true `bool`
    // into 1. Without padding, no later write leaves a byte uninitialised.
    let value = unsafe {
        place.write(valid);
        &mut *place
    };
    Ok(ValueMut { value, touched })
}

/// The error for a number that names no variant of the enum `T`.
#[cold]
pub fn invalid_variant<T>(number: impl fmt::Display) -> Error {
    Error::new(
        ErrorKind::InvalidValue,
        format!(
            "{number}, which is no variant of `{}`",
            std::any::type_name::<T>()
        ),
    )
}

macro_rules! pod {
    ([$($generics:tt)*] $how:ty => $type:ty, $class:ty, $describe:expr) => {
        __value! {
            unsafe impl[$($generics)*] $how => $type as $type;
            class: $class, checked: false, blank: bytemuck::Zeroable::zeroed();
            |value| value; |raw| Ok(raw); |element| $describe(element)
        }
    };
}

pod!([T: Pod] AsPod => T, Bytes, std::convert::identity);
pod!([T: Pod, const N: usize] Own => [T; N], Flat, std::convert::identity);

__value! {
    unsafe impl[] Own => bool as u8;
    class: Flat, checked: false, blank: false;
    |value| &u8::from(*value); |raw| Ok(raw != 0); |_| Self::c_type()
}

macro_rules! primitives {
    ($how:ty: $($type:ty)*) => {$(
        impl Known for $type {
            type How = $how;
        }

        impl Describe for $type {
            fn c_type() -> CType {
                CType::foreign::<Self>()
            }
        }
    )*};
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        pod!([] Own => $type, Flat, |_| Self::c_type());
        primitives!(AsPod: $type);
    )*};
}

numbers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);
primitives!(AsPod: ());
primitives!(Own: bool);
