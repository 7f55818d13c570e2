//! Buffers that may be absent, which a kernel sees as a null pointer.

use std::fmt;

use super::marker::{ClassOf, Known, Maybe, Nullable};
use super::{Census, Class, Composite, Edit, Field, Item, Own, Scratch};
use crate::header::CType;
use crate::twin::{Editor, Extent, PartCursor, Plan, Reader, Sink, Spot};
use crate::{__forward, Result};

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

    /// Makes the buffer absent, discarding both sides' changes to it. Its capacity stays.
    pub fn set_none(&mut self) {
        (self.remove)(&mut self.view);
    }
}

impl<V: fmt::Debug> fmt::Debug for OptionMut<'_, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OptionMut").field(&self.view).finish()
    }
}

macro_rules! optional {
    ([$($generics:tt)*] $marker:ty, $how:ty, loads: $loads:literal) => {
        // SAFETY: each walk meets the one buffer of `B`, present or not.
        unsafe impl<B: Optional<$how>, $($generics)*> Field<$marker> for Option<B> {
            type Device = B::Device;
            type View<'a> = Option<B::View<'a>>;
            type ViewMut<'a> = OptionMut<'a, B::ViewMut<'a>>;
            type Parts = B::Parts;
            type Element = B::Element;
            type Class = Composite;

            fn plan(plan: &mut Plan, offset: usize) {
                B::plan(plan, offset);
                plan.swappable::<Self>();
            }

            fn visit(&self, offset: usize, sink: &mut impl Sink) {
                match self {
                    Some(buffer) => buffer.visit(offset, sink),
                    None => sink.buffer(None),
                }
            }

            fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<Self::View<'a>> {
                if reader.skip_absent() {
                    Ok(None)
                } else {
                    B::view(reader, offset).map(Some)
                }
            }

            fn edit<'a>(editor: &mut Editor<'a>) -> Result<Self::ViewMut<'a>> {
                Ok(OptionMut {
                    view: B::edit(editor)?,
                    buffer: |view| B::buffer(view),
                    remove: |view| B::remove(view),
                })
            }

            fn load(&mut self, view: Self::View<'_>) {
                match view {
                    _ if !$loads => {}
                    Some(view) => self.get_or_insert_default().load(view),
                    None => *self = None,
                }
            }

            fn parts(cursor: &mut PartCursor) -> B::Parts {
                B::parts(cursor)
            }

            fn describe(element: CType) -> CType {
                B::describe(element)
            }
        }
    };
}

optional!([How] Nullable<How>, How, loads: true);
optional!([] Scratch, Scratch, loads: false);

// SAFETY: it is the one buffer of `B`, present or not.
unsafe impl<B: Optional<How> + Item<How>, How> Item<Nullable<How>> for Option<B> {
    type Mut<'a> = Option<B::Mut<'a>>;

    const CENSUS: Census = B::CENSUS;

    fn blank() -> Self {
        None
    }

    fn lend<'a>(spot: &mut Spot<'a>, offset: usize) -> Self::Mut<'a> {
        let present = spot.is_present();
        Some(B::lend(spot, offset)).filter(|_| present)
    }
}

type InOption<T, How> = <ClassOf<T, How> as Class>::InOption<How>;

__forward!(unsafe impl[T, How] Option<T>: Maybe<How> => InOption<T, How> where T: Field<How>);
__forward!(unsafe impl[T] Option<T>: Own => InOption<T, Own> where T: Field<Own>);

impl<T: Known> Known for Option<T> {
    type How = Maybe<T::How>;
}
