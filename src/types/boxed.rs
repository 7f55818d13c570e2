//! A `Box` or an `Arc`, which is mirrored as what it holds: a kernel follows no pointer.

use std::sync::Arc;

use crate::field::choice::Known;
use crate::field::item::owned;
use crate::field::marker::Boxed;
use crate::field::{Blank, Class, Field, Item, Own, PartFamily};
use crate::schema::Schema;
use crate::twin::{Editor, ElementEditor, Reader, Sink};
use crate::{__forward, Error, Result};

/// Loads in place, unless others share the value. They keep the old one.
fn load_shared<T: Field<How> + Blank<How>, How>(
    shared: &mut Arc<T>,
    reader: &mut Reader<'_, '_>,
    offset: usize,
) -> Result<()> {
    match Arc::get_mut(shared) {
        Some(own) => own.load(reader, offset),
        None if T::SCHEMA.counts.has_skipped => Err(Error::invalid_argument(format!(
            "cannot copy into a shared `Arc<{:?}>`, since a new one would lack its skipped fields: use `Arc::make_mut` first",
            T::SCHEMA,
        ))),
        None => reader
            .load_all(|reader| owned::<T, How>(reader, offset))
            .map(|value| *shared = Arc::new(value)),
    }
}

macro_rules! pointers {
    ($($pointer:ident<T $(: $bound:ident)?>, $load:expr;)*) => {$(
        // SAFETY: each walk is that of `T`.
        unsafe impl<T: Field<How> $(+ $bound<How>)?, How> Field<Boxed<How>> for $pointer<T> {
            type Device = T::Device;
            type View<'a> = T::View<'a>;
            type ViewMut<'a> = T::ViewMut<'a>;
            type Parts<K: PartFamily> = T::Parts<K>;
            type Element = T::Element;
            type Class = <T::Class as Class>::Wrapped;

            const SCHEMA: &'static Schema = T::SCHEMA;

            #[inline]
            fn visit(&self, offset: usize, sink: &mut impl Sink) {
                T::visit(self, offset, sink);
            }

            fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<T::View<'a>> {
                T::view(reader, offset)
            }

            fn edit<'a>(editor: &mut Editor<'a>, offset: usize) -> T::ViewMut<'a> {
                T::edit(editor, offset)
            }

            fn load(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
                $load(self, reader, offset)
            }

            fn parts<K: PartFamily>(family: K, slot: &mut usize) -> T::Parts<K> {
                T::parts(family, slot)
            }
        }

        impl<T: Blank<How>, How> Blank<Boxed<How>> for $pointer<T> {
            fn blank() -> Self {
                Self::new(T::blank())
            }
        }

        impl<T: Blank<Own>> Blank<Own> for $pointer<T> {
            fn blank() -> Self {
                Self::new(T::blank())
            }
        }

        // SAFETY: each walk is that of `T`.
        unsafe impl<T: Item<How>, How> Item<Boxed<How>> for $pointer<T> {
            type Mut<'a> = T::Mut<'a>;

            fn edit_in_element<'a>(element: &mut ElementEditor<'a>, offset: usize) -> T::Mut<'a> {
                T::edit_in_element(element, offset)
            }
        }

        __forward!(unsafe Field[T] $pointer<T>: Own => Boxed<Own> where);

        impl<T: Known> Known for $pointer<T> {
            type How = Boxed<T::How>;
        }
    )*};
}

pointers! {
    Box<T>, T::load;
    Arc<T: Blank>, load_shared::<T, How>;
}
