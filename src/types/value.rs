//! Plain values, which live in the header itself.

use std::fmt;
use std::num::NonZero;
use std::ops::{Deref, DerefMut, Range};

use bytemuck::{Pod, Zeroable};

use super::TaggedMut;
use super::invalid::{CHECKED, invalid};
use crate::Result;
use crate::field::choice::Known;
use crate::field::class::{Bytes, Flat, Niche};
use crate::field::members::Declared;
use crate::field::{AsPod, Container, Own, Plain};
use crate::schema::{Member, Schema};
use crate::twin::{Editor, ElementEditor, Reader, TrackedBytes, WriteTracker};

/// A plain field of the pinned twin, or of an element. Writing through it marks it alone as changed:
/// `*view.side = 64`.
pub struct ValueMut<'a, T> {
    /// It has no padding, and needs no drop.
    value: &'a mut T,
    mark: WriteTracker<'a>,
}

impl<'a, T> ValueMut<'a, T> {
    /// # Safety
    ///
    /// `T` has no padding and needs no drop.
    #[inline]
    unsafe fn new<How>(TrackedBytes { bytes, mark }: TrackedBytes<'a>) -> Self
    where
        T: Plain<How>,
    {
        let place = bytes.as_mut_ptr().cast::<T>();
        assert!(bytes.len() == size_of::<T>() && place.is_aligned());
        // SAFETY: the place fits a `T`. Any bytes are one if it is `Pod`, and otherwise it holds one
        // after the write, which turns any true `bool` into 1. Without padding, no later write leaves a
        // byte uninitialised.
        unsafe {
            if T::bytes_of(&[]).is_none() {
                place.write(
                    T::decode(&*std::ptr::slice_from_raw_parts(
                        place.cast(),
                        size_of::<T>(),
                    ))
                    .expect(CHECKED),
                );
            }
            Self {
                value: &mut *place,
                mark,
            }
        }
    }

    /// # Safety
    ///
    /// `T` has no padding and needs no drop, and lies at this offset.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn of_header<How>(editor: &mut Editor<'a>, offset: usize) -> Self
    where
        T: Plain<How>,
    {
        // SAFETY: the caller's promise is passed on.
        unsafe { Self::new(editor.value(offset, size_of::<T>())) }
    }

    /// # Safety
    ///
    /// As for `of_header`.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn of_element<How>(element: &mut ElementEditor<'a>, offset: usize) -> Self
    where
        T: Plain<How>,
    {
        // SAFETY: the caller's promise is passed on.
        unsafe { Self::new(element.value(offset, size_of::<T>())) }
    }

    /// The value.
    pub fn get(&self) -> T {
        // SAFETY: a plain value owns nothing, so a copy of its bytes is another.
        unsafe { std::ptr::read(self.value) }
    }

    /// Replaces the value.
    pub fn set(&mut self, value: &T) {
        // SAFETY: as in `get`.
        **self = unsafe { std::ptr::read(value) };
    }
}

impl<T> Deref for ValueMut<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for ValueMut<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.mark.all();
        self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for ValueMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// Implements `Field`, `Item` and `Blank` for a type that is one value. The caller's `unsafe` says that
/// the schema is that of one value of the device type, and that the type suits `$edited`.
#[macro_export]
#[doc(hidden)]
macro_rules! __value {
    (
        $unsafe:ident impl[$($generics:tt)*] $how:ty => $type:ty as $device:ty;
        class: $class:ty, element: $element:ty, edited: $edited:ty, schema: $schema:expr, blank: $blank:expr;
        |$value:ident| $encode:expr; |$bytes:ident| $decode:expr; $($items:tt)*
    ) => {
        // SAFETY: it is one value, whose device type is `Pod`.
        $unsafe impl<$($generics)*> $crate::__private::Field<$how> for $type {
            type Device = $device;
            type View<'a> = Self;
            type ViewMut<'a> = $edited;
            type Element = $element;
            type Class = $class;

            const SCHEMA: &'static $crate::__private::Schema = &$schema;

            $crate::__one_part!($how, $crate::Part, $crate::FieldPart<'static, Self, $how>, |part| part);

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

            #[inline]
            fn edit<'a>(editor: &mut $crate::__private::Editor<'a>, offset: usize) -> Self::ViewMut<'a> {
                // SAFETY: whoever called the macro said that the type suits this, and it lies there.
                unsafe { <$edited>::of_header::<$how>(editor, offset) }
            }

            #[inline]
            fn load(&mut self, reader: &mut $crate::__private::Reader<'_, '_>, offset: usize) -> $crate::Result<()> {
                <Self as $crate::__private::Field<$how>>::view(reader, offset).map(|value| *self = value)
            }
        }

        impl<$($generics)*> $crate::__private::Blank<$how> for $type {
            #[inline]
            fn blank() -> Self {
                $blank
            }
        }

        // SAFETY: it is one value.
        $unsafe impl<$($generics)*> $crate::__private::Item<$how> for $type {
            type Mut<'a> = $edited;

            #[inline]
            fn edit_in_element<'a>(element: &mut $crate::__private::ElementEditor<'a>, offset: usize) -> Self::Mut<'a> {
                // SAFETY: as in `edit`.
                unsafe { <$edited>::of_element::<$how>(element, offset) }
            }

            $($items)*
        }
    };
}

macro_rules! pod {
    ([$($generics:tt)*] $how:ty => $type:ty, $class:ty) => {
        __value! {
            unsafe impl[$($generics)*] $how => $type as $type;
            class: $class, element: Self, edited: ValueMut<'a, Self>, schema: Schema::pod::<Self>(), blank: Zeroable::zeroed();
            |value| value; |raw| Ok(raw);

            #[inline]
            fn bytes_of(items: &[Self]) -> Option<&[u8]> {
                Some(crate::field::bytes::bytes_of(items))
            }

            #[inline]
            fn load_all(container: &mut impl Container<Item = Self>, reader: &mut Reader<'_, '_>) -> Result<()> {
                crate::field::list::load_bytes(container, reader)
            }
        }
    };
}

pod!([T: Pod] AsPod => T, Bytes);
pod!([T: Pod, const N: usize] Own => [T; N], Flat);

/// A type that is stored as a number, of which not all need stand for a value.
macro_rules! stored_as {
    ($type:ty as $repr:ty, $class:ty, $schema:expr, blank: $blank:expr; |$value:ident| $encode:expr; |$raw:ident| $decode:expr) => {
        __value! {
            unsafe impl[] Own => $type as $repr;
            class: $class, element: (), edited: ValueMut<'a, Self>, schema: $schema, blank: $blank;
            |$value| &$encode; |$raw| $decode;
        }

        impl Known for $type {
            type How = Own;
        }
    };
}

stored_as!(bool as u8, Flat, Schema::pod::<Self>(), blank: false; |value| u8::from(*value); |raw| Ok(raw != 0));
stored_as! {
    char as u32, Flat, Schema::of_enum::<Self>(u32::DECLARED, &[]), blank: '\0';
    |value| u32::from(*value);
    |raw| Self::from_u32(raw).ok_or_else(|| invalid(format!("{raw:#x}, which is no `char`")))
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        pod!([] Own => $type, Flat);

        impl Known for $type {
            type How = AsPod;
        }

        impl Declared for $type {
            const DECLARED: &'static Schema = &Schema::pod::<Self>();
        }
    )*};
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        numbers!($type);
        stored_as! {
            NonZero<$type> as $type, Niche, Schema::of_enum::<Self>(<$type>::DECLARED, &[]), blank: Self::MAX;
            |value| value.get();
            |raw| Self::new(raw).ok_or_else(|| invalid("0, which is no `NonZero`".into()))
        }
    )*};
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
numbers!(f32 f64);

impl Known for () {
    type How = AsPod;
}

impl Declared for () {
    const DECLARED: &'static Schema = &Schema::pod::<Self>();
}

__value! {
    unsafe impl[T: Pod] Own => Range<T> as [T; 2];
    class: Flat, element: T, edited: TaggedMut<'a, Self, Own>,
    schema: Schema::of_struct::<Self, [T; 2]>(&[Member::new("start", &Schema::pod::<T>(), None), Member::new("end", &Schema::pod::<T>(), None)]).as_value(),
    blank: T::zeroed()..T::zeroed();
    |range| &[range.start, range.end]; |ends| Ok(ends[0]..ends[1]);
}

impl<T> Known for Range<T> {
    type How = Own;
}
