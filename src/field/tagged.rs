//! Types with a tag: enums with data, and `Option`s that no null pointer can stand for.
//!
//! Such a type is walked as its tag, then the fields of all its variants. Without buffers the
//! variants overlap and the whole is one value. With buffers they lie side by side, so that every
//! descriptor has a place of its own, whatever a kernel does to the tag.

use std::fmt;
use std::marker::PhantomData;
use std::mem::offset_of;

use super::class::Flat;
use super::encoded::encode;
use super::item::owned;
use super::marker::{Tagged, Variants, Whole};
use super::{As, Census, Class, Field, FieldMut, Item, Plain, invalid_variant};
use crate::header::CType;
use crate::twin::{Editor, PartCursor, Plan, Reader, Section, Sink, Spot, invalid_value};
use crate::{Part, Result};

/// An enum with data or an `Option` in the pinned twin, which is read and written by value.
pub struct TaggedMut<'a, T, How> {
    /// Holds a valid value.
    bytes: &'a mut [u8],
    touched: &'a mut bool,
    value: PhantomData<fn(T) -> (T, How)>,
}

impl<T: Plain<How>, How> TaggedMut<'_, T, How> {
    /// The value.
    pub fn get(&self) -> T {
        T::decode(self.bytes).expect("the value was checked when the view was made")
    }

    /// Replaces the value.
    pub fn set(&mut self, value: &T) {
        *self.touched = true;
        encode(std::slice::from_ref(value), self.bytes);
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
            type Parts = Part;
            type Element = <Self as Field<$how>>::Element;
            type Class = Flat;

            fn plan(plan: &mut Plan, offset: usize) {
                plan.value(offset, size_of::<<Self as Field<$how>>::Device>());
            }

            #[inline]
            fn visit(&self, offset: usize, sink: &mut impl Sink) {
                <Self as Field<$how>>::visit(self, offset, sink);
            }

            #[inline]
            fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<<Self as Field<Whole<$how>>>::View<'a>> {
                <Self as Field<$how>>::view(reader, offset).map(owned::<Self, $how>)
            }

            fn edit<'a>(editor: &mut Editor<'a>) -> Result<TaggedMut<'a, Self, $how>> {
                let (name, bytes, touched) = editor.value();
                <Self as Plain<$how>>::decode(bytes).map_err(|cause| invalid_value(name, cause))?;
                Ok(TaggedMut {
                    bytes,
                    touched,
                    value: PhantomData,
                })
            }

            #[inline]
            fn load(&mut self, view: <Self as Field<Whole<$how>>>::View<'_>) {
                *self = view;
            }

            fn parts(cursor: &mut PartCursor) -> Part {
                cursor.value()
            }

            fn describe(element: CType) -> CType {
                <Self as Field<$how>>::describe(element)
            }
        }

        // SAFETY: it is one value.
        unsafe impl<$($generics)*> Item<Whole<$how>> for $type where Self: Plain<$how> {
            type Mut<'a> = FieldMut<'a, Self, Whole<$how>>;

            const CENSUS: Census = Census::value(true);

            #[inline]
            fn blank() -> Self {
                <Self as Item<$how>>::blank()
            }

            fn lend<'a>(spot: &mut Spot<'a>, offset: usize) -> <Self as Item<Whole<$how>>>::Mut<'a> {
                spot.field(offset)
            }
        }
    };
}

whole!([T] T, Variants);
whole!([T, How] Option<T>, Tagged<How>);

/// An enum or an `Option` that holds buffers, in the pinned twin. It is replaced as a whole.
pub struct WholeMut<'a, T, How>(Section<'a>, PhantomData<fn(T) -> (T, How)>);

impl<'a, T: Item<How>, How> WholeMut<'a, T, How> {
    /// Takes a `T` from an editor, after making sure that it is valid.
    ///
    /// # Safety
    ///
    /// A `T` comes next in the editor, and begins with its tag.
    #[doc(hidden)]
    pub unsafe fn take(editor: &mut Editor<'a>) -> Result<Self> {
        let mut section = editor.section(T::CENSUS);
        let (mut reader, offset) = section.reader();
        T::view(&mut reader, offset)?;
        Ok(Self(section, PhantomData))
    }

    /// The value as it is now.
    pub fn view(&mut self) -> T::View<'_> {
        let (mut reader, offset) = self.0.reader();
        T::view(&mut reader, offset).expect("the value was checked when the view was made")
    }

    /// Replaces the value, discarding both sides' changes to its buffers. If it fails, it changes nothing.
    pub fn set(&mut self, value: &T) -> Result<()> {
        // SAFETY: the section holds a `T`, as `take` was promised.
        unsafe { self.0.store::<As<T, How>>(value) }
    }
}

impl<T: Item<How>, How> WholeMut<'_, Option<T>, Tagged<How>> {
    /// What the `Option` holds, to edit in place.
    pub fn as_mut(&mut self) -> Option<T::ViewMut<'_>> {
        let mut editor = self.0.editor();
        let (_, tag, _) = editor.value();
        (tag == [1])
            .then(|| T::edit(&mut editor).expect("the value was checked when the view was made"))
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

// SAFETY: each walk meets the tag, then all of `T`, present or not.
unsafe impl<T: Item<How>, How> Field<Tagged<How>> for Option<T> {
    type Device = DeviceOption<T::Device>;
    type View<'a> = Option<T::View<'a>>;
    type ViewMut<'a> = WholeMut<'a, Self, Tagged<How>>;
    type Parts = T::Parts;
    type Element = T::Element;
    type Class = <T::Class as Class>::Wrapped;

    fn plan(plan: &mut Plan, offset: usize) {
        plan.value(offset, 1);
        T::plan(plan, offset + offset_of!(Self::Device, value));
    }

    #[inline]
    fn visit(&self, offset: usize, sink: &mut impl Sink) {
        sink.zero(offset, size_of::<Self::Device>());
        match self {
            Some(value) => {
                sink.value(offset, &[1]);
                value.visit(offset + offset_of!(Self::Device, value), sink);
            }
            None => sink.absent(T::CENSUS),
        }
    }

    #[inline]
    fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<Self::View<'a>> {
        match reader.value::<u8>(offset) {
            0 => {
                reader.skip(T::CENSUS);
                Ok(None)
            }
            1 => T::view(reader, offset + offset_of!(Self::Device, value)).map(Some),
            tag => Err(reader.invalid(offset, invalid_variant::<Self>(tag))),
        }
    }

    fn edit<'a>(editor: &mut Editor<'a>) -> Result<Self::ViewMut<'a>> {
        // SAFETY: this walk has come to the `Option`, whose plan begins with its tag.
        unsafe { WholeMut::take(editor) }
    }

    #[inline]
    fn load(&mut self, view: Self::View<'_>) {
        match view {
            Some(view) => self.get_or_insert_with(T::blank).load(view),
            None => *self = None,
        }
    }

    fn parts(cursor: &mut PartCursor) -> T::Parts {
        cursor.value();
        T::parts(cursor)
    }

    fn describe(element: CType) -> CType {
        CType::Option(Box::new(T::describe(element)))
    }
}

// SAFETY: it meets the tag, then all of `T`, present or not.
unsafe impl<T: Item<How>, How> Item<Tagged<How>> for Option<T> {
    type Mut<'a> = Option<T::Mut<'a>>;

    const CENSUS: Census = Census::sum(&[Census::value(true), T::CENSUS]);

    #[inline]
    fn blank() -> Self {
        None
    }

    fn lend<'a>(spot: &mut Spot<'a>, offset: usize) -> Self::Mut<'a> {
        if spot.value(offset, 1).bytes() == [1] {
            return Some(T::lend(spot, offset + offset_of!(Self::Device, value)));
        }
        spot.skip(T::CENSUS);
        None
    }
}
