//! The traits by which a type is mirrored. `types` implements them for each type of the library's.
//!
//! Rust will not let one trait cover both "every `Pod` type" and `Vec<T>`, so [`Field`] takes a
//! [`marker`] that says *how* a type is mirrored. The derive finds each field's marker in [`probe`].

#[allow(missing_docs, reason = "reached only by generated code")]
pub mod advice;
pub(crate) mod bytes;
pub mod class;
mod container;
mod device;
mod family;
mod forward;
mod handle;
pub(crate) mod item;
pub(crate) mod list;
pub mod marker;
pub mod members;
mod mirror;
#[allow(missing_docs, reason = "reached only by generated code")]
pub mod probe;
pub mod recursion;
mod walks;

pub(crate) use bytes::{elements_mut, encode};
pub(crate) use class::{Class, Composite, Single};
pub use container::{Container, HasElements};
pub use device::{DeviceAppend, DeviceImage, DevicePointer, DeviceSlice, DeviceVolume};
pub use family::{PartFamily, Selectors, TypedPart};
pub use handle::{Handle, Typed};
pub use item::{Blank, Family, Item, Maker, Plain, Record, RecordField};
pub(crate) use list::Items;
pub(crate) use marker::{AsPod, Own};
pub use mirror::{DeviceTwin, Mirror, Parts, ToValue, TypedParts, View, ViewMut};
pub use walks::Walker;

use std::marker::PhantomData;

use crate::Result;
use crate::schema::Schema;
use crate::twin::{Editor, Reader, Sink, Walk};

/// A type that can be a field of a mirrored struct.
///
/// Each method is given the field's offset, in the header or in an element. A derived struct implements
/// only `walk`, which compiles much faster, and any other type all the methods but that.
///
/// # Safety
///
/// - Every bit pattern is a valid `Device`, and `SCHEMA` has its layout.
/// - Each method meets the values and buffers of `SCHEMA`, in that order, and each once.
/// - `walk` names each mirrored field once, in order. The views and the parts are then `repr(C)`, and hold
///   those of the fields, in that order, and otherwise only `()` or a `PhantomData`.
/// - `Parts<Typed>` is made of handles alone.
/// - `Class` is `Bytes` or `Flat` only if there are no buffers.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be mirrored",
    note = "derive `cumirror::Mirror` for it; a generic type may instead be bounded by `bytemuck::Pod`"
)]
pub unsafe trait Field<How>: Sized + 'static {
    /// What a kernel sees.
    type Device: Copy + 'static;
    /// What the host reads.
    type View<'a>;
    /// What the host edits.
    type ViewMut<'a>;
    /// Its selectors, or its typed parts.
    type Parts<K: PartFamily>;
    /// The innermost `Pod` type, whose own schema only the derive can look up.
    type Element: 'static;
    /// What it is made of.
    type Class: Class;

    /// Its one description.
    const SCHEMA: &'static Schema;

    /// Reports its values and buffers.
    #[inline]
    fn visit(&self, offset: usize, sink: &mut impl Sink) {
        walks::visit::<Self, How>(self, offset, sink);
    }
    /// Takes them from a reader, and makes sure that they are valid.
    #[inline]
    fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<Self::View<'a>> {
        walks::view::<Self, How>(reader, offset)
    }
    /// Takes them from an editor, after a `view` has found them valid.
    #[inline]
    fn edit<'a>(editor: &mut Editor<'a>, offset: usize) -> Self::ViewMut<'a> {
        walks::edit::<Self, How>(editor, offset)
    }
    /// Becomes what the reader has, keeping its own memory where it can.
    #[inline]
    fn load(&mut self, reader: &mut Reader<'_, '_>, offset: usize) -> Result<()> {
        walks::load::<Self, How>(self, reader, offset)
    }
    /// Names the slots from `slot` on, and steps over them.
    #[inline]
    fn parts<K: PartFamily>(family: K, slot: &mut usize) -> Self::Parts<K> {
        walks::parts::<Self, How, K>(family, slot)
    }

    /// Shows each field of a struct to a walker.
    ///
    /// # Safety
    ///
    /// The walker was made for this type, and `whole` points to room for one, which it may use as it does.
    unsafe fn walk<W: Walker>(_whole: *mut Self, _walker: &mut W) {
        const { panic!("a field that is no struct implements all its other methods") }
    }
}

/// A value with the marker by which it is mirrored, so that a mirror can store it.
pub(crate) struct WithMarker<'a, T, How>(&'a T, PhantomData<How>);

impl<'a, T, How> WithMarker<'a, T, How> {
    pub fn new(value: &'a T) -> Self {
        Self(value, PhantomData)
    }
}

impl<T: Field<How>, How> Walk for WithMarker<'_, T, How> {
    #[inline]
    fn report(&self, offset: usize, sink: &mut impl Sink) {
        self.0.visit(offset, sink);
    }
}
