//! Derived structs whose fields are all items, and making something for each of those.

use std::marker::PhantomData;

use super::{Blank, Field, FieldOffsets, Item, Own};
use crate::twin::ElementEditor;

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

impl FieldOffsets {
    /// [`Maker::field`] for the next field.
    #[inline]
    pub fn make<T: Item<How>, How, M: Maker>(
        &mut self,
        maker: &mut M,
        host_offset: usize,
    ) -> <M::Family as Family>::Of<T, How> {
        maker.field::<T, How>(RecordField {
            host_offset,
            device_offset: self.next::<T::Device>(),
        })
    }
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
