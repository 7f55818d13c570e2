//! Arrays whose elements are not `Pod`, and so are mirrored one by one.

use crate::Result;
use crate::field::marker::Each;
use crate::field::{Blank, Class, Field, Item, PartFamily};
use crate::schema::Schema;
use crate::twin::{Editor, ElementEditor, Reader, Sink};

fn try_array<T, const N: usize>(make: impl FnMut(usize) -> Result<T>) -> Result<[T; N]> {
    let results: [Result<T>; N] = std::array::from_fn(make);
    if let Some(error) = results.iter().find_map(|result| result.as_ref().err()) {
        return Err(error.clone());
    }
    Ok(results.map(|result| result.unwrap_or_else(|_| unreachable!("errors were returned above"))))
}

// SAFETY: each walk takes the elements in order, at the offsets that an array gives them.
unsafe impl<T: Field<How>, How, const N: usize> Field<Each<How>> for [T; N] {
    type Device = [T::Device; N];
    type View<'a> = [T::View<'a>; N];
    type ViewMut<'a> = [T::ViewMut<'a>; N];
    type Parts<K: PartFamily> = [T::Parts<K>; N];
    type Element = T::Element;
    type Class = <T::Class as Class>::Wrapped;

    const SCHEMA: &'static Schema = &Schema::array::<Self, [T::Device; N]>(T::SCHEMA, N);

    #[inline]
    fn visit(&self, offset: usize, sink: &mut impl Sink) {
        for (index, element) in self.iter().enumerate() {
            element.visit(offset + index * size_of::<T::Device>(), sink);
        }
    }

    fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<Self::View<'a>> {
        try_array(|index| T::view(reader, offset + index * size_of::<T::Device>()))
    }

    fn edit<'a>(editor: &mut Editor<'a>, offset: usize) -> Self::ViewMut<'a> {
        std::array::from_fn(|index| T::edit(editor, offset + index * size_of::<T::Device>()))
    }

    #[inline]
    fn load(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
        (self.iter_mut().enumerate()).try_for_each(|(index, element)| {
            element.load(reader, offset + index * size_of::<T::Device>())
        })
    }

    fn parts<K: PartFamily>(family: K, slot: &mut usize) -> Self::Parts<K> {
        std::array::from_fn(|_| T::parts(family, slot))
    }
}

impl<T: Blank<How>, How, const N: usize> Blank<Each<How>> for [T; N] {
    fn blank() -> Self {
        std::array::from_fn(|_| T::blank())
    }
}

// SAFETY: its elements are items, which it meets in order.
unsafe impl<T: Item<How>, How, const N: usize> Item<Each<How>> for [T; N] {
    type Mut<'a> = [T::Mut<'a>; N];

    fn edit_in_element<'a>(element: &mut ElementEditor<'a>, offset: usize) -> Self::Mut<'a> {
        std::array::from_fn(|index| {
            T::edit_in_element(element, offset + index * size_of::<T::Device>())
        })
    }
}
