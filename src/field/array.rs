//! Arrays whose elements are not `Pod`, and so are mirrored one by one.

use super::marker::Each;
use super::{Census, Class, Field, Item};
use crate::Result;
use crate::header::CType;
use crate::twin::{Editor, PartCursor, Plan, Reader, Sink, Spot};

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
    type Parts = [T::Parts; N];
    type Element = T::Element;
    type Class = <T::Class as Class>::Wrapped;

    fn plan(plan: &mut Plan, offset: usize) {
        for index in 0..N {
            plan.field::<T, How>(&index.to_string(), offset + index * size_of::<T::Device>());
        }
    }

    fn visit(&self, offset: usize, sink: &mut impl Sink) {
        for (index, element) in self.iter().enumerate() {
            element.visit(offset + index * size_of::<T::Device>(), sink);
        }
    }

    fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<Self::View<'a>> {
        try_array(|index| T::view(reader, offset + index * size_of::<T::Device>()))
    }

    fn edit<'a>(editor: &mut Editor<'a>) -> Result<Self::ViewMut<'a>> {
        try_array(|_| T::edit(editor))
    }

    fn load(&mut self, view: Self::View<'_>) {
        self.iter_mut()
            .zip(view)
            .for_each(|(element, view)| element.load(view));
    }

    fn parts(cursor: &mut PartCursor) -> Self::Parts {
        std::array::from_fn(|_| T::parts(cursor))
    }

    fn describe(element: CType) -> CType {
        CType::Array(Box::new(T::describe(element)), N)
    }
}

// SAFETY: its elements are items, which it counts and meets in order.
unsafe impl<T: Item<How>, How, const N: usize> Item<Each<How>> for [T; N] {
    type Mut<'a> = [T::Mut<'a>; N];

    const CENSUS: Census = T::CENSUS.times(N);

    fn blank() -> Self {
        std::array::from_fn(|_| T::blank())
    }

    fn lend<'a>(spot: &mut Spot<'a>, offset: usize) -> Self::Mut<'a> {
        std::array::from_fn(|index| T::lend(spot, offset + index * size_of::<T::Device>()))
    }
}
