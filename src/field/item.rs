//! Types that can be the elements of a buffer, or lie in a variant of an enum.

use std::marker::PhantomData;

use super::class::WithoutBuffers;
use super::{Field, Own};
use crate::Result;
use crate::twin::{Census, Reader, Spot};

/// A field that can be the element of a buffer.
///
/// # Safety
///
/// - All its buffers are linear, and lie on both sides.
/// - `CENSUS` counts what `plan` declares.
/// - `lend` meets the same values and buffers as `plan`, in the same order, each once.
/// - `visit` only reads, and may run on any thread.
pub unsafe trait Item<How>: Field<How> {
    /// What the host edits in one element of a buffer that holds buffers.
    type Mut<'a>;

    /// What its walks meet.
    const CENSUS: Census;

    /// Some value, for `load` to overwrite.
    fn blank() -> Self;
    /// Takes its values and buffers from an element, in which it lies at `offset`.
    fn lend<'a>(spot: &mut Spot<'a>, offset: usize) -> Self::Mut<'a>;
}

/// The value that a view shows.
#[inline]
pub(super) fn owned<T: Item<How>, How>(view: T::View<'_>) -> T {
    let mut value = T::blank();
    value.load(view);
    value
}

/// An item without buffers.
pub trait Plain<How>: Item<How, Class: WithoutBuffers> {
    /// Makes a value from bytes that begin with a `Device`, or says what they hold instead.
    #[inline]
    fn decode(bytes: &[u8]) -> Result<Self> {
        let bytes = &bytes[..size_of::<Self::Device>()];
        Self::view(&mut Reader::over(bytes), 0).map(owned)
    }
}

impl<T: Item<How, Class: WithoutBuffers>, How> Plain<How> for T {}

/// A derived struct whose fields are all items.
///
/// # Safety
///
/// - `fields` asks for each mirrored field once, in order, with its true type and offsets.
/// - `Fields` is `repr(C)`, and holds what the maker gave, in that order.
/// - `CENSUS` is the sum of the fields'.
pub unsafe trait Record: Field<Own> {
    /// A struct with this one's field names, and the types that `F` gives them.
    type Fields<F: Family>;

    /// As [`Item::CENSUS`].
    const CENSUS: Census;

    /// As [`Item::blank`].
    fn blank() -> Self;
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
    fn field<T: Item<How>, How>(&mut self, member: Member) -> <Self::Family as Family>::Of<T, How>;
}

/// A field of a [`Record`].
#[derive(Clone, Copy)]
pub struct Member {
    /// As in the source.
    pub name: &'static str,
    /// In the struct itself.
    pub host_offset: usize,
    /// In its device twin.
    pub device_offset: usize,
}

/// The family of [`Item::Mut`].
pub struct Lent<'a>(PhantomData<&'a ()>);

impl<'a> Family for Lent<'a> {
    type Of<T: Item<How>, How> = T::Mut<'a>;
}

struct Lender<'s, 'a>(&'s mut Spot<'a>, usize);

impl<'a> Maker for Lender<'_, 'a> {
    type Family = Lent<'a>;

    fn field<T: Item<How>, How>(&mut self, member: Member) -> T::Mut<'a> {
        T::lend(self.0, self.1 + member.device_offset)
    }
}

// SAFETY: its fields are items, which `Record` counts and meets in order.
unsafe impl<T: Record> Item<Own> for T {
    type Mut<'a> = T::Fields<Lent<'a>>;

    const CENSUS: Census = <T as Record>::CENSUS;

    #[inline]
    fn blank() -> Self {
        <T as Record>::blank()
    }

    fn lend<'a>(spot: &mut Spot<'a>, offset: usize) -> Self::Mut<'a> {
        T::fields(&mut Lender(spot, offset))
    }
}
