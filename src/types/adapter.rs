//! Mirroring a type of one's own, or of another crate, as a type that the library knows.

use bytemuck::Pod;

use crate::field::marker::With;
use crate::field::{AsPod, Composite, Field, Item, Items, Own, Selectors};
use crate::schema::Schema;
use crate::twin::{Editor, ElementEditor, Reader, Sink, Walk};
use crate::{
    __one_part, DeviceTwin, Error, ErrorKind, FieldPart, Parts, ReadOnly, Result, TypedParts, View,
    ViewMut,
};

/// Mirrors a `T` as another type, its *stand-in*, in a field with `#[mirror(with = Adapter)]`.
///
/// Kernels and the host's views see the stand-in. No value of it is ever made: the adapter shows a
/// `T` as the stand-in's view, which borrows, so a large buffer is not copied on the way.
///
/// ```
/// use cumirror::{Adapter, Context, Mirror, Mirrored};
///
/// // Another crate's type.
/// #[derive(Default)]
/// struct Table { columns: usize, cells: Vec<f32> }
///
/// struct AsCells;
///
/// impl Adapter<Table> for AsCells {
///     type As = (Vec<f32>, u32);
///
///     fn store<R>(table: &Table, put: impl FnOnce((&[f32], u32)) -> R) -> R {
///         put((&table.cells, table.columns as u32))
///     }
///
///     fn load(table: &mut Table, (cells, columns): (&[f32], u32)) -> Result<(), String> {
///         cells.clone_into(&mut table.cells);
///         table.columns = columns as usize;
///         Ok(())
///     }
/// }
///
/// #[derive(Mirror)]
/// struct Model { #[mirror(with = AsCells)] weights: Table }
///
/// let model = Model { weights: Table { columns: 2, cells: vec![0.5; 6] } };
/// let twin = Mirrored::new(&Context::host(), &model)?;
/// assert_eq!(twin.to_value()?.weights.cells, [0.5; 6]);
/// # Ok::<(), cumirror::Error>(())
/// ```
///
/// To lie in a buffer's elements, a `T` needs `Default`, `Send` and `Sync`.
pub trait Adapter<T>: 'static {
    /// The stand-in.
    type As: StandIn;

    /// Shows `value` to `put`, once. A store calls this twice, and panics if the sizes differ.
    fn store<R>(value: &T, put: impl FnOnce(View<'_, Self::As>) -> R) -> R;

    /// Makes `value` what the view shows. A kernel may have left anything there, so this may refuse it
    /// with a description of what it holds, which becomes an [`InvalidValue`](ErrorKind::InvalidValue).
    fn load(value: &mut T, view: View<'_, Self::As>) -> Result<(), String>;
}

/// What an [`Adapter`] can mirror a type as: a number, a `bool`, an array or a `Vec` of `Pod` elements,
/// a `String`, an [`Image`](crate::Image), a [`Volume`](crate::Volume), an [`NdArray`](crate::NdArray),
/// a [`DynArray`](crate::DynArray), or a tuple of those.
///
/// # Safety
///
/// Only the library implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an adapter's stand-in",
    note = "use a number, a `bool`, an array or a `Vec` of `Pod` elements, a `String`, an `Image`, a `Volume`, an `NdArray`, a `DynArray`, or a tuple of those"
)]
pub unsafe trait StandIn: Field<Own> {
    /// [`Field::visit`], for the value that a view shows.
    #[doc(hidden)]
    fn visit_view(view: Self::View<'_>, offset: usize, sink: &mut impl Sink);
}

macro_rules! values {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        // SAFETY: its view is the value itself.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> StandIn for $type {
            fn visit_view(view: Self::View<'_>, offset: usize, sink: &mut impl Sink) {
                <Self as Field<Own>>::visit(&view, offset, sink);
            }
        }
    )*};
}

values!([] u8, [] u16, [] u32, [] u64, [] u128, [] usize, [] i8, [] i16, [] i32, [] i64, [] i128, [] isize);
values!([] f32, [] f64, [] bool, [T: Pod, const N: usize] [T; N]);

// SAFETY: the view is reported as a `Vec` is.
#[diagnostic::do_not_recommend]
unsafe impl<T: Pod> StandIn for Vec<T> {
    fn visit_view(view: Self::View<'_>, offset: usize, sink: &mut impl Sink) {
        Items::<T, AsPod>::of_slice(view).report(offset, sink);
    }
}

// SAFETY: each walk is that of the stand-in. `store` can return its `R` only by calling `put`, once.
unsafe impl<T: 'static, A: Adapter<T>> Field<With<A>> for T {
    type Device = DeviceTwin<A::As>;
    type View<'a> = View<'a, A::As>;
    type ViewMut<'a> = ViewMut<'a, A::As>;
    type Element = <A::As as Field<Own>>::Element;
    type Class = Composite;

    const SCHEMA: &'static Schema = <A::As as Field<Own>>::SCHEMA;

    __one_part!(
        With<A>,
        Parts<A::As>,
        FieldPart<'static, Self, With<A>>,
        |part| A::As::parts(Selectors, &mut { part.scope.start })
    );

    fn visit(&self, offset: usize, sink: &mut impl Sink) {
        A::store(self, |view| A::As::visit_view(view, offset, sink));
    }

    fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<Self::View<'a>> {
        A::As::view(reader, offset)
    }

    fn edit<'a>(editor: &mut Editor<'a>, offset: usize) -> Self::ViewMut<'a> {
        A::As::edit(editor, offset)
    }

    fn load(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
        let view = A::As::view(reader, offset)?;
        A::load(self, view)
            .map_err(|cause| reader.invalid(offset, Error::new(ErrorKind::InvalidValue, cause)))
    }
}

// SAFETY: each walk is that of the stand-in, and the adapter may have the value on any thread.
unsafe impl<T: Default + Send + Sync + 'static, A: Adapter<T, As: Item<Own>>> Item<With<A>> for T {
    type Mut<'a> = <A::As as Item<Own>>::Mut<'a>;

    fn edit_in_element<'a>(element: &mut ElementEditor<'a>, offset: usize) -> Self::Mut<'a> {
        A::As::edit_in_element(element, offset)
    }
}

impl<T, A: Adapter<T>> FieldPart<'_, T, With<A>> {
    /// The parts of the adapter's stand-in: `f.weights.parts().data` is the elements of an ndarray.
    pub fn parts(&mut self) -> TypedParts<'_, A::As> {
        // SAFETY: the field has the stand-in's schema, and is borrowed mutably.
        unsafe { self.handle.parts::<A::As>() }
    }

    /// The same, to read.
    pub fn shared_parts(&self) -> ReadOnly<TypedParts<'_, A::As>> {
        // SAFETY: the field has the stand-in's schema, and the parts only read.
        ReadOnly::new(unsafe { self.handle.parts::<A::As>() })
    }
}
