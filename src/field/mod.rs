//! What each type of field looks like on each side.
//!
//! Rust will not let one trait cover both "every `Pod` type" and `Vec<T>`, so [`Field`] takes a
//! [`marker`] that says *how* a type is mirrored. The derive finds each field's marker in [`probe`].

mod append;
mod array;
mod boxed;
mod buffer;
pub mod class;
mod columns;
mod container;
mod device;
#[cfg(feature = "cuda")]
mod device_copy;
mod device_only;
mod encoded;
mod image;
mod item;
mod lent;
pub mod marker;
pub mod members;
mod optional;
#[allow(missing_docs, reason = "reached only by generated code")]
pub mod probe;
mod role;
mod rows;
mod tagged;
mod text;
mod tuple;
mod value;
mod volume;
mod walk;

pub use append::{Append, AppendMut, AppendView};
pub use buffer::BufferMut;
pub(crate) use class::{Class, Composite, Single};
pub use columns::{ColumnMut, ColumnParts, Columns, ColumnsMut, DeviceColumns};
pub use device::{DeviceAppend, DeviceImage, DevicePointer, DeviceSlice, DeviceVolume};
pub use device_only::{DeviceOnly, DeviceOnlyMut};
pub(crate) use encoded::encode;
pub use encoded::{Elements, ElementsMut};
pub use image::{Image, ImageView, ImageViewMut};
pub use item::{Family, Item, Maker, Member, Plain, Record};
pub use lent::{FieldMut, ItemsMut, RowMut};
pub(crate) use marker::{AsPod, Own, Scratch};
pub use optional::OptionMut;
pub use role::{BufferSize, OutputMut};
pub use rows::{Rows, RowsMut};
pub use tagged::{DeviceOption, TaggedMut, WholeMut};
pub use text::StringMut;
pub use value::{ValueMut, edit_checked, invalid_variant};
pub use volume::{Volume, VolumeView, VolumeViewMut};
pub(crate) use walk::As;

use crate::Result;
use crate::header::CType;
pub use crate::twin::Census;
use crate::twin::{Edit, resolve};
use crate::twin::{Editor, PartCursor, Plan, Reader, Sink};

/// A type that can be a field of a mirrored struct.
///
/// # Safety
///
/// - Every bit pattern is a valid `Device`.
/// - `plan` places values and descriptors where `Device` has them, without overlap.
/// - `plan`, `visit`, `view`, `edit` and `parts` meet the same values and buffers in the same order.
/// - `visit` reports the same lengths each time.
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
    /// What names it in a partial copy.
    type Parts;
    /// The innermost type, whose C++ name only the derive can look up.
    type Element: 'static;
    /// What it is made of.
    type Class: Class;

    /// Declares its values and buffers, given its offset in the header or in an element.
    fn plan(plan: &mut Plan, offset: usize);
    /// Reports their contents.
    fn visit(&self, offset: usize, sink: &mut impl Sink);
    /// Takes them from a reader.
    fn view<'a>(reader: &mut Reader<'_, 'a>, offset: usize) -> Result<Self::View<'a>>;
    /// Takes them from an editor.
    fn edit<'a>(editor: &mut Editor<'a>) -> Result<Self::ViewMut<'a>>;
    /// Becomes what the view shows.
    fn load(&mut self, view: Self::View<'_>);
    /// Numbers them.
    fn parts(cursor: &mut PartCursor) -> Self::Parts;
    /// The C++ type of `Device`, given that of `Element`.
    fn describe(element: CType) -> CType;
}
