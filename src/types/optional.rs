//! Buffers that may be absent, which a kernel sees as a null pointer.

use std::fmt;

use crate::field::choice::{ClassOf, Known};
use crate::field::item::blank_by_default;
use crate::field::marker::{Maybe, Nullable, Unpinned};
use crate::field::{Class, Composite, Field, Item, Own, Selectors};
use crate::schema::{Extent, Schema};
use crate::twin::{Edit, Editor, ElementEditor, Reader, Sink};
use crate::{__forward, __one_part, FieldPart, Result};

/// A field that is exactly one buffer.
pub trait Optional<How>: Field<How> + Default {
    /// The buffer behind its editable view.
    fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a>;

    /// Makes it absent.
    fn remove(view: &mut Self::ViewMut<'_>) {
        Self::buffer(view).buffer.replace(Extent::default());
    }
}

/// An optional buffer of the pinned twin. `V` is the view of the buffer itself.
pub struct OptionMut<'a, V> {
    view: V,
    buffer: for<'v> fn(&'v mut V) -> &'v mut Edit<'a>,
    remove: fn(&mut V),
}

impl<V> OptionMut<'_, V> {
    /// The buffer, if it is present.
    pub fn as_mut(&mut self) -> Option<&mut V> {
        (self.buffer)(&mut self.view)
            .buffer
            .extent
            .present
            .then_some(&mut self.view)
    }

    /// The buffer, made present and empty if it was absent.
    pub fn get_or_insert(&mut self) -> &mut V {
        let edit = (self.buffer)(&mut self.view);
        if !edit.buffer.extent.present {
            edit.buffer.replace(Extent {
                present: true,
                ..Extent::default()
            });
        }
        &mut self.view
    }

    /// Makes the buffer absent. Its capacity stays.
    pub fn set_none(&mut self) {
        (self.remove)(&mut self.view);
    }
}

impl<V: fmt::Debug> fmt::Debug for OptionMut<'_, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OptionMut").field(&self.view).finish()
    }
}

// SAFETY: each walk meets the one buffer of `B`, present or not.
unsafe impl<B: Optional<How>, How> Field<Nullable<How>> for Option<B> {
    type Device = B::Device;
    type View<'a> = Option<B::View<'a>>;
    type ViewMut<'a> = OptionMut<'a, B::ViewMut<'a>>;
    type Element = B::Element;
    type Class = Composite;

    const SCHEMA: &'static Schema = &B::SCHEMA.renamed::<Self>();

    __one_part!(
        Nullable<How>,
        B::Parts<Selectors>,
        FieldPart<'static, Self, Nullable<How>>,
        |part| B::parts(Selectors, &mut { part.scope.start })
    );

    #[inline]
    fn visit(&self, offset: usize, sink: &mut impl Sink) {
        match self {
            Some(buffer) => buffer.visit(offset, sink),
            None => sink.buffer(None),
        }
    }

    #[inline]
    fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<Self::View<'a>> {
        if reader.peek().present {
            return B::view(reader, offset).map(Some);
        }
        reader.skip(B::SCHEMA.counts);
        Ok(None)
    }

    fn edit<'a>(editor: &mut Editor<'a>, offset: usize) -> Self::ViewMut<'a> {
        OptionMut {
            view: B::edit(editor, offset),
            buffer: |view| B::buffer(view),
            remove: |view| B::remove(view),
        }
    }

    fn load(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
        if reader.peek().present {
            return self.get_or_insert_default().load(reader, offset);
        }
        reader.skip(B::SCHEMA.counts);
        *self = None;
        Ok(())
    }
}

// SAFETY: it is the one buffer of `B`, present or not.
unsafe impl<B: Optional<How> + Item<How>, How> Item<Nullable<How>> for Option<B> {
    type Mut<'a> = Option<B::Mut<'a>>;

    fn edit_in_element<'a>(element: &mut ElementEditor<'a>, offset: usize) -> Self::Mut<'a> {
        let present = element.is_present();
        Some(B::edit_in_element(element, offset)).filter(|_| present)
    }
}

type InOption<T, How> = <ClassOf<T, How> as Class>::InOption<How>;

__forward!(unsafe impl[T, How] Option<T>: Maybe<How> => InOption<T, How> where T: Field<How>);
__forward!(unsafe impl[T] Option<T>: Own => InOption<T, Own> where T: Field<Own>);
__forward!(unsafe Field[B] Option<B>: Unpinned => Nullable<Unpinned> where);
blank_by_default!([T] Option<T>: Own;);

impl<T: Known> Known for Option<T> {
    type How = Maybe<T::How>;
}
