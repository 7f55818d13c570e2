//! A field that is a whole mirror, and the names of the types that go with it.

use super::{Blank, Field, Handle, Own, Selectors, Typed};

/// A type that can have a pinned twin and a device twin.
///
/// [Derive it](derive@crate::Mirror) for your own structs. It is also implemented for numbers,
/// `bool`, `String`, arrays and buffers of any `Pod` type, the library's own buffers such as
/// [`Image`](crate::Image), and `Option`s, `Box`es and tuples of those. Any other buffer, such as a
/// `Vec<Mesh>` or a `Vec<Vec<f32>>`, is mirrored as a field of a struct.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be mirrored",
    note = "if it is a type of yours, add `#[derive(cumirror::Mirror)]` to it, and to the types given for its parameters",
    note = "otherwise make it a field: `#[derive(cumirror::Mirror)] struct Twin({Self});`"
)]
pub trait Mirror: Field<Own> {}

#[diagnostic::do_not_recommend]
impl<T: Field<Own>> Mirror for T {}

/// A [`Mirror`] of which [`Mirrored::to_value`](crate::Mirrored::to_value) can make a new value: its skipped and adapted fields have `Default`.
#[diagnostic::on_unimplemented(
    message = "a mirror cannot make a new `{Self}`",
    label = "some field has no value to start from",
    note = "its skipped fields, and those with an adapter, need `Default`; or use `copy_into` with a value of your own"
)]
pub trait ToValue: Mirror + Blank<Own> {}

#[diagnostic::do_not_recommend]
impl<T: Mirror + Blank<Own>> ToValue for T {}

/// What a kernel receives for a `T`: `BatchDevice` for a struct `Batch`.
pub type DeviceTwin<T> = <T as Field<Own>>::Device;
/// What [`Mirrored::host`](crate::Mirrored::host) gives: `BatchView` for a struct `Batch`.
pub type View<'a, T> = <T as Field<Own>>::View<'a>;
/// What [`Mirrored::host_mut`](crate::Mirrored::host_mut) gives: `BatchViewMut` for a struct `Batch`.
pub type ViewMut<'a, T> = <T as Field<Own>>::ViewMut<'a>;
/// A [`Part`](crate::Part) for each field of a `T`, under the field's name: `BatchParts` for a struct `Batch`.
pub type Parts<T> = <T as Field<Own>>::Parts<Selectors>;

/// A part for each field of a `T`, under the field's name: what [`Mirrored::parts`](crate::Mirrored::parts) gives.
///
/// | For | It is |
/// |---|---|
/// | a `Vec` or another linear buffer | a [`BufferPart`](crate::BufferPart) |
/// | a buffer with `#[mirror(soa)]` | a [`ColumnsPart`](crate::ColumnsPart) |
/// | a struct, a tuple or an array that is not `Pod` | its own parts; a struct's also have `get` and `set` |
/// | anything else | a [`FieldPart`](crate::FieldPart) |
pub type TypedParts<'a, T> = <T as Field<Own>>::Parts<Typed<'a>>;

impl<'a> Handle<'a> {
    /// # Safety
    ///
    /// The handle names a `T`. Unless the result is only read, nothing else uses that during `'a`.
    #[inline]
    pub(crate) unsafe fn parts<T: Mirror>(self) -> TypedParts<'a, T> {
        T::parts(self.mirror, &mut { self.part.scope.start })
    }
}
