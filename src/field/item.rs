//! Types that can be the elements of a buffer, or lie in a variant of an enum.

use std::marker::PhantomData;

use super::class::WithoutBuffers;
use super::marker::{
    Accepted, ByElement, Encoded, Input, Keyed, Maybe, Nested, Nullable, Output, Resident,
    Sequence, Slice, Soa, Tagged, Unpinned, Whole, With,
};
use super::{Container, Field, Own};
use crate::Result;
use crate::twin::{ElementEditor, Reader};

/// A field of which a value can be made from nothing, for a load to overwrite.
pub trait Blank<How>: Sized {
    /// Any valid value.
    fn blank() -> Self;
}

/// Implements `Blank` through `Default`.
macro_rules! blank_by_default {
    ($([$($generics:tt)*] $type:ty: $how:ty;)*) => {$(
        impl<$($generics)*> $crate::field::Blank<$how> for $type where Self: Default {
            #[inline]
            fn blank() -> Self {
                Default::default()
            }
        }
    )*};
}
pub(crate) use blank_by_default;

blank_by_default! {
    [T] T: Slice;
    [T] T: ByElement;
    [T] T: Soa;
    [T] T: Unpinned;
    [T, H] T: Sequence<H>;
    [T, H] T: Encoded<H>;
    [T, H] T: Nested<H>;
    [T, H] T: Maybe<H>;
    [T, H] T: Nullable<H>;
    [T, H] T: Tagged<H>;
    [T, H] T: Keyed<H>;
    [T, A] T: With<A>;
}

macro_rules! blank_as_inside {
    ($($marker:ident $(: $bound:ident)?),*) => {$(
        impl<T: Blank<How>, How $(: $bound)?> Blank<$marker<How>> for T {
            #[inline]
            fn blank() -> Self {
                <T as Blank<How>>::blank()
            }
        }
    )*};
}

blank_as_inside!(Whole, Input: Accepted, Output: Accepted, Resident: Accepted);

/// A field that can be the element of a buffer.
///
/// # Safety
///
/// - All its buffers are linear, and lie on both sides.
/// - `edit_in_element` meets the values and buffers of `SCHEMA`, in that order, and each once.
/// - `visit` only reads, and may run on any thread. So may `load`, unless it has skipped fields.
pub unsafe trait Item<How>: Field<How> + Blank<How> {
    /// What the host edits in one element of a buffer that holds buffers.
    type Mut<'a>;

    /// Takes its values and buffers from an element, in which it lies at `offset`.
    fn edit_in_element<'a>(element: &mut ElementEditor<'a>, offset: usize) -> Self::Mut<'a>;

    /// The bytes of some items, if they are those of their device twins.
    #[inline]
    fn bytes_of(_items: &[Self]) -> Option<&[u8]> {
        None
    }

    /// Gives a container the elements of the reader's next buffer.
    #[inline]
    fn load_all(
        container: &mut impl Container<Item = Self>,
        reader: &mut Reader<'_, '_>,
    ) -> Result<()> {
        super::list::load_each::<Self, How>(container, reader)
    }
}

/// The value that a reader has at an offset.
#[inline]
pub(crate) fn owned<T: Field<How> + Blank<How>, How>(
    reader: &mut Reader<'_, '_>,
    offset: usize,
) -> Result<T> {
    let mut value = T::blank();
    value.load(reader, offset).map(|()| value)
}

/// An item without buffers.
pub trait Plain<How>: Item<How, Class: WithoutBuffers> {
    /// Makes a value from bytes that begin with a `Device`, or says what they hold instead.
    #[inline]
    fn decode(bytes: &[u8]) -> Result<Self> {
        owned::<Self, How>(&mut Reader::over(&bytes[..size_of::<Self::Device>()]), 0)
    }
}

impl<T: Item<How, Class: WithoutBuffers>, How> Plain<How> for T {}

/// A derived struct whose fields are all items.
///
/// # Safety
///
/// - `fields` asks for each mirrored field once, in order, with its true type and offsets.
/// - `Fields` is `repr(C)`, and holds what the maker gave, in that order.
pub unsafe trait Record: Field<Own> + Blank<Own> {
    /// A struct with this one's field names, and the types that `F` gives them.
    type Fields<F: Family>;

    /// Builds that struct, field by field.
    fn fields<M: Maker>(maker: &mut M) -> Self::Fields<M::Family>;
}

/// A type for each type of field.
pub trait Family {
    /// The one for a `T`.
    type Of<T: Item<How>, How>;
}

/// Makes something for each field of a [`Record`].
pub trait Maker {
    /// The types of what it makes.
    type Family: Family;

    /// Makes it for the next field.
    fn field<T: Item<How>, How>(
        &mut self,
        field: RecordField,
    ) -> <Self::Family as Family>::Of<T, How>;
}

/// Where a field of a [`Record`] lies.
#[derive(Clone, Copy)]
pub struct RecordField {
    /// In the struct itself, if its class is `Flat`. Only columns need it.
    pub host_offset: usize,
    /// In its device twin.
    pub device_offset: usize,
}

/// The family of [`Item::Mut`].
pub struct EditableFields<'a>(PhantomData<&'a ()>);

impl<'a> Family for EditableFields<'a> {
    type Of<T: Item<How>, How> = T::Mut<'a>;
}

struct FieldEditor<'s, 'a>(&'s mut ElementEditor<'a>, usize);

impl<'a> Maker for FieldEditor<'_, 'a> {
    type Family = EditableFields<'a>;

    fn field<T: Item<How>, How>(&mut self, field: RecordField) -> T::Mut<'a> {
        T::edit_in_element(self.0, self.1 + field.device_offset)
    }
}

// SAFETY: its fields are items, which `Record` meets in order.
unsafe impl<T: Record> Item<Own> for T {
    type Mut<'a> = T::Fields<EditableFields<'a>>;

    fn edit_in_element<'a>(element: &mut ElementEditor<'a>, offset: usize) -> Self::Mut<'a> {
        T::fields(&mut FieldEditor(element, offset))
    }
}
