//! Types that can be the elements of a buffer, or lie in a variant of an enum, and reading a buffer of them.

use std::sync::OnceLock;

use super::class::WithoutBuffers;
use super::marker::{
    Accepted, ByElement, Encoded, Input, Keyed, Maybe, Nested, Nullable, Output, Resident,
    Sequence, Slice, Soa, Tagged, Unpinned, Whole, With,
};
use super::{Container, Field};
use crate::Result;
use crate::staging;
use crate::staging::DisjointSlice;
use crate::twin::{Check, ElementEditor, Reader, Row};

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
        load_each::<Self, How>(container, reader)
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

/// A reader of an element, whose size the compiler knows if it holds no buffers.
#[inline(always)]
pub(crate) fn element<'a, T: Item<How>, How>(row: &Row<'a>, index: usize) -> Reader<'a, 'a> {
    if const { T::SCHEMA.counts.buffers > 0 } {
        return row.element(index);
    }
    assert!(
        index < row.len(),
        "index out of bounds: the len is {} but the index is {index}",
        row.len()
    );
    Reader::over(&row.bytes()[index * size_of::<T::Device>()..][..size_of::<T::Device>()])
}

/// Makes sure that the elements of a row are valid.
#[inline]
pub(crate) fn check<T: Item<How>, How>(
    row: Row<'_>,
    check: &Check<'_>,
    column: Option<&str>,
) -> Result<()> {
    if const { !T::SCHEMA.counts.checked } {
        return Ok(());
    }
    check.each(column, |index| {
        T::view(&mut element::<T, How>(&row, index), 0).map(drop)
    })
}

/// The reader's next linear buffer, whose elements are valid.
#[inline]
pub(crate) fn valid_row<'a, T: Item<How>, How>(reader: &mut Reader<'_, 'a>) -> Result<Row<'a>> {
    reader.row(|row, unchecked| check::<T, How>(row, &unchecked, None))
}

/// Lets `load` overwrite ranges of some items: on several threads, if they take many bytes and may be sent there.
#[inline]
pub(crate) fn load_ranges<T: Item<How>, How>(
    items: &mut [T],
    unit_bytes: usize,
    load: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    if const { T::SCHEMA.counts.has_skipped }
        || items.len().saturating_mul(unit_bytes) < staging::PARALLEL_BYTES
    {
        return load(0, items);
    }
    let (len, items, failure) = (items.len(), DisjointSlice::new(items), OnceLock::new());
    staging::for_units(len, unit_bytes, |some| {
        // SAFETY: each range is given to one call, and `Item` lets these load on any thread.
        load(some.start, unsafe { items.range(some) })
            .unwrap_or_else(|error| _ = failure.set(error));
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// [`Item::load_all`], element by element.
pub(crate) fn load_each<T: Item<How>, How>(
    container: &mut impl Container<Item = T>,
    reader: &mut Reader<'_, '_>,
) -> Result<()> {
    let name_error = reader.element_error_namer();
    let row = valid_row::<T, How>(reader)?;
    let unit_bytes = if reader.is_of_header() {
        row.unit_bytes()
    } else {
        size_of::<T::Device>()
    };
    load_ranges::<T, How>(
        container.resized(row.len(), T::blank),
        unit_bytes,
        |first, items| {
            (first..).zip(items).try_for_each(|(index, item)| {
                item.load(&mut element::<T, How>(&row, index), 0)
                    .map_err(|cause| name_error(index, cause))
            })
        },
    )
}
