//! A `Box`, which is mirrored as what it holds: a kernel follows no pointer.

use super::marker::{Boxed, Known};
use super::{Census, Class, Field, Item, Own};
use crate::header::CType;
use crate::twin::{Editor, PartCursor, Plan, Reader, Sink, Spot};
use crate::{__forward, Result};

// SAFETY: each walk is that of `T`.
unsafe impl<T: Field<How>, How> Field<Boxed<How>> for Box<T> {
    type Device = T::Device;
    type View<'a> = T::View<'a>;
    type ViewMut<'a> = T::ViewMut<'a>;
    type Parts = T::Parts;
    type Element = T::Element;
    type Class = <T::Class as Class>::Wrapped;

    fn plan(plan: &mut Plan, offset: usize) {
        T::plan(plan, offset);
    }

    #[inline]
    fn visit(&self, offset: usize, sink: &mut impl Sink) {
        T::visit(self, offset, sink);
    }

    fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<T::View<'a>> {
        T::view(reader, offset)
    }

    fn edit<'a>(editor: &mut Editor<'a>) -> Result<T::ViewMut<'a>> {
        T::edit(editor)
    }

    fn load(&mut self, view: Self::View<'_>) {
        T::load(self, view);
    }

    fn parts(cursor: &mut PartCursor) -> T::Parts {
        T::parts(cursor)
    }

    fn describe(element: CType) -> CType {
        T::describe(element)
    }
}

// SAFETY: each walk is that of `T`.
unsafe impl<T: Item<How>, How> Item<Boxed<How>> for Box<T> {
    type Mut<'a> = T::Mut<'a>;

    const CENSUS: Census = T::CENSUS;

    fn blank() -> Self {
        Box::new(T::blank())
    }

    fn lend<'a>(spot: &mut Spot<'a>, offset: usize) -> T::Mut<'a> {
        T::lend(spot, offset)
    }
}

__forward!(unsafe Field[T] Box<T>: Own => Boxed<Own> where);

impl<T: Known> Known for Box<T> {
    type How = Boxed<T::How>;
}
