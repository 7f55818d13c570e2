//! Types with a tag: enums with data, and `Option`s that no null pointer can stand for.
//!
//! Such a type is walked as its tag, then the fields of all its variants. Without buffers the
//! variants overlap and the whole is one value. With buffers they lie side by side, so that every
//! descriptor has a place of its own, whatever a kernel does to the tag.

use std::fmt;
use std::marker::PhantomData;
use std::mem::offset_of;

use super::invalid::CHECKED;
use super::invalid_variant;
use crate::field::class::Flat;
use crate::field::encode;
use crate::field::item::owned;
use crate::field::marker::{Tagged, Variants, Whole};
use crate::field::{Class, Field, Item, Plain, Selectors, WithMarker};
use crate::schema::Schema;
use crate::twin::{Editor, ElementEditor, Reader, Section, Sink, TrackedBytes};
use crate::{__one_part, FieldPart, Part, Result};

/// An enum with data, an `Option` or a `Range` in the pinned twin, which is read and written by value.
pub struct TaggedMut<'a, T, How>(
    /// Holds a valid value.
    TrackedBytes<'a>,
    PhantomData<fn(T) -> (T, How)>,
);

impl<'a, T, Inner> TaggedMut<'a, T, Inner> {
    /// # Safety
    ///
    /// A `T` lies at this offset.
    pub(super) unsafe fn of_header<How>(editor: &mut Editor<'a>, offset: usize) -> Self
    where
        T: Field<How>,
    {
        Self(editor.value(offset, size_of::<T::Device>()), PhantomData)
    }

    /// # Safety
    ///
    /// As for `of_header`.
    pub(super) unsafe fn of_element<How>(element: &mut ElementEditor<'a>, offset: usize) -> Self
    where
        T: Field<How>,
    {
        Self(element.value(offset, size_of::<T::Device>()), PhantomData)
    }
}

impl<T: Plain<How>, How> TaggedMut<'_, T, How> {
    /// The value.
    pub fn get(&self) -> T {
        T::decode(self.0.bytes).expect(CHECKED)
    }

    /// Replaces the value.
    pub fn set(&mut self, value: &T) {
        encode(std::slice::from_ref(value), self.0.all_mut());
    }
}

impl<T: Plain<How> + fmt::Debug, How> fmt::Debug for TaggedMut<'_, T, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

// One impl for every `Plain` type would send the compiler round in circles, when it infers a marker.
macro_rules! whole {
    ([$($generics:tt)*] $type:ty, $how:ty) => {
        // SAFETY: it is one value, which covers all that the walks by the inner marker meet.
        unsafe impl<$($generics)*> Field<Whole<$how>> for $type where Self: Plain<$how> {
            type Device = <Self as Field<$how>>::Device;
            type View<'a> = Self;
            type ViewMut<'a> = TaggedMut<'a, Self, $how>;
            type Element = <Self as Field<$how>>::Element;
            type Class = Flat;

            const SCHEMA: &'static Schema = &<Self as Field<$how>>::SCHEMA.as_value();

            __one_part!(Whole<$how>, Part, FieldPart<'static, Self, Whole<$how>>, |part| part);

            #[inline]
            fn visit(&self, offset: usize, sink: &mut impl Sink) {
                <Self as Field<$how>>::visit(self, offset, sink);
            }

            #[inline]
            fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<<Self as Field<Whole<$how>>>::View<'a>> {
                owned::<Self, $how>(reader, offset)
            }

            fn edit<'a>(editor: &mut Editor<'a>, offset: usize) -> TaggedMut<'a, Self, $how> {
                // SAFETY: this walk has come to the value.
                unsafe { TaggedMut::of_header::<$how>(editor, offset) }
            }

            #[inline]
            fn load(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
                if const { <Self as Field<$how>>::SCHEMA.counts.has_skipped } {
                    return <Self as Field<$how>>::load(self, reader, offset);
                }
                // A new value spares the branch on the old one's variant.
                owned::<Self, $how>(reader, offset).map(|value| *self = value)
            }
        }

        // SAFETY: it is one value.
        unsafe impl<$($generics)*> Item<Whole<$how>> for $type where Self: Plain<$how> {
            type Mut<'a> = TaggedMut<'a, Self, $how>;

            fn edit_in_element<'a>(element: &mut ElementEditor<'a>, offset: usize) -> <Self as Item<Whole<$how>>>::Mut<'a> {
                // SAFETY: this walk has come to the value.
                unsafe { TaggedMut::of_element::<$how>(element, offset) }
            }
        }
    };
}

whole!([T] T, Variants);
whole!([T, How] Option<T>, Tagged<How>);

/// An enum or an `Option` that holds buffers, in the pinned twin. It is replaced as a whole.
pub struct WholeMut<'a, T, How>(Section<'a>, PhantomData<fn(T) -> (T, How)>);

impl<'a, T: Item<How>, How> WholeMut<'a, T, How> {
    /// # Safety
    ///
    /// A `T` comes next in the editor, at this offset.
    #[doc(hidden)]
    pub unsafe fn take(editor: &mut Editor<'a>, offset: usize) -> Self {
        Self(editor.section(offset, T::SCHEMA.counts), PhantomData)
    }

    /// The value as it is now.
    pub fn view(&mut self) -> T::View<'_> {
        let offset = self.0.offset;
        T::view(&mut self.0.reader(), offset).expect(CHECKED)
    }

    /// Replaces the value. If it fails, it changes nothing.
    pub fn set(&mut self, value: &T) -> Result<()> {
        // SAFETY: the section holds a `T`, as `take` was promised, and an item's buffers are pinned.
        unsafe {
            self.0
                .store(&WithMarker::<T, How>::new(value), size_of::<T::Device>())
        }
    }
}

impl<T: Item<How>, How> WholeMut<'_, Option<T>, Tagged<How>> {
    /// What the `Option` holds, to edit in place.
    pub fn as_mut(&mut self) -> Option<T::ViewMut<'_>> {
        self.view()?;
        let offset = self.0.offset + offset_of!(DeviceOption<T::Device>, value);
        Some(T::edit(&mut self.0.editor(), offset))
    }
}

impl<T, How> fmt::Debug for WholeMut<'_, T, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "WholeMut<{}>", std::any::type_name::<T>())
    }
}

/// An `Option` on the device: `cumirror::Option<T>` in the generated header.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DeviceOption<T> {
    /// 0 for `None`, and 1 for `Some`.
    pub tag: u8,
    /// Zeros, if the host sent `None`.
    pub value: T,
}

/// The offset of what the reader's next `Option` holds. If that is nothing, its buffers are passed over.
#[inline]
fn find_value<T: Field<How>, How>(
    reader: &mut Reader<'_, '_>,
    offset: usize,
) -> Result<Option<usize>> {
    match reader.value::<u8>(offset) {
        0 => {
            reader.skip(T::SCHEMA.counts);
            Ok(None)
        }
        1 => Ok(Some(offset + offset_of!(DeviceOption<T::Device>, value))),
        tag => Err(reader.invalid(offset, invalid_variant::<Option<T>>(tag))),
    }
}

// SAFETY: each walk meets the tag, then all of `T`, present or not.
unsafe impl<T: Item<How>, How> Field<Tagged<How>> for Option<T> {
    type Device = DeviceOption<T::Device>;
    type View<'a> = Option<T::View<'a>>;
    type ViewMut<'a> = WholeMut<'a, Self, Tagged<How>>;
    type Element = T::Element;
    type Class = <T::Class as Class>::Wrapped;

    const SCHEMA: &'static Schema = &Schema::option::<Self, DeviceOption<T::Device>>(T::SCHEMA);

    __one_part!(
        Tagged<How>,
        T::Parts<Selectors>,
        FieldPart<'static, Self, Tagged<How>>,
        |part| T::parts(Selectors, &mut part.after_tag())
    );

    #[inline]
    fn visit(&self, offset: usize, sink: &mut impl Sink) {
        sink.zero(offset, size_of::<Self::Device>());
        match self {
            Some(value) => {
                sink.value(offset, &[1]);
                value.visit(offset + offset_of!(Self::Device, value), sink);
            }
            None => sink.absent(T::SCHEMA.counts),
        }
    }

    #[inline]
    fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<Self::View<'a>> {
        find_value::<T, How>(reader, offset)?
            .map(|offset| T::view(reader, offset))
            .transpose()
    }

    fn edit<'a>(editor: &mut Editor<'a>, offset: usize) -> Self::ViewMut<'a> {
        // SAFETY: this walk has come to the `Option`.
        unsafe { WholeMut::take(editor, offset) }
    }

    #[inline]
    fn load(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
        match find_value::<T, How>(reader, offset)? {
            Some(offset) => self.get_or_insert_with(T::blank).load(reader, offset)?,
            None => *self = None,
        }
        Ok(())
    }
}

// SAFETY: it meets the tag, then all of `T`, present or not.
unsafe impl<T: Item<How>, How> Item<Tagged<How>> for Option<T> {
    type Mut<'a> = Option<T::Mut<'a>>;

    fn edit_in_element<'a>(element: &mut ElementEditor<'a>, offset: usize) -> Self::Mut<'a> {
        if element.value(offset, 1).bytes == [1] {
            return Some(T::edit_in_element(
                element,
                offset + offset_of!(Self::Device, value),
            ));
        }
        element.skip(T::SCHEMA.counts);
        None
    }
}
