//! What each type of field looks like on each side.
//!
//! Rust will not let one trait cover both "every `Pod` type" and `Vec<T>`, so [`Field`] takes a
//! marker that says *how* a type is mirrored. The derive finds each field's marker in [`probe`].

mod append;
mod array;
mod buffer;
mod device;
mod device_only;
mod edit;
mod encoded;
mod image;
mod optional;
#[allow(missing_docs, reason = "reached only by generated code")]
pub mod probe;
mod value;
mod volume;

pub use append::{Append, AppendMut, AppendView};
pub use buffer::BufferMut;
pub use device::{DeviceAppend, DeviceImage, DevicePointer, DeviceSlice, DeviceVolume};
pub use device_only::{DeviceOnly, DeviceOnlyMut};
pub(crate) use edit::{Edit, resolve};
pub use encoded::{Elements, ElementsMut};
pub use image::{Image, ImageView, ImageViewMut};
pub use optional::OptionMut;
pub use value::{ValueMut, edit_checked, invalid_variant};
pub use volume::{Volume, VolumeView, VolumeViewMut};

use crate::Result;
use crate::header::CType;
use crate::twin::{Editor, PartCursor, Plan, Reader, Sink};

/// By the type's own implementation: a derived type, a number, or a buffer of `Pod` elements.
pub enum Own {}
/// As one plain value, byte for byte.
pub enum AsPod {}
/// As a buffer whose elements are converted one by one, because they have padding or invalid values.
pub enum Encoded {}
/// As a device-only buffer with the length of this one.
pub enum Scratch {}
/// As an array whose elements are each mirrored in this way.
pub struct Each<How>(How);

/// A type that can be a field of a mirrored struct.
///
/// # Safety
///
/// - Every bit pattern is a valid `Device`.
/// - `plan` places values and descriptors where `Device` has them, without overlap.
/// - `plan`, `visit`, `view`, `edit` and `parts` meet the same values and buffers in the same order.
/// - `visit` reports the same lengths each time.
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

    /// Declares its values and buffers, given its offset in the header.
    fn plan(plan: &mut Plan, offset: usize);
    /// Reports their contents.
    fn visit(&self, offset: usize, sink: &mut impl Sink);
    /// Takes them from a reader.
    fn view<'a>(reader: &mut Reader<'_, 'a>) -> Result<Self::View<'a>>;
    /// Takes them from an editor.
    fn edit<'a>(editor: &mut Editor<'a>) -> Result<Self::ViewMut<'a>>;
    /// Becomes what the view shows.
    fn load(&mut self, view: Self::View<'_>);
    /// Numbers them.
    fn parts(cursor: &mut PartCursor) -> Self::Parts;
    /// The C++ type of `Device`, given that of `Element`.
    fn describe(element: CType) -> CType;
}

/// A field without buffers, which can therefore be the element of one.
pub trait Plain<How>: Field<How> {
    /// Makes a value from bytes that begin with a `Device`, or says what they hold instead.
    fn decode(bytes: &[u8]) -> Result<Self>;
}
