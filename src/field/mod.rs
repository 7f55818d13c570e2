//! The traits by which a type is mirrored. `types` implements them for each type of the library's.
//!
//! Rust will not let one trait cover both "every `Pod` type" and `Vec<T>`, so [`Field`] takes a
//! [`marker`] that says *how* a type is mirrored. The derive finds each field's marker in [`probe`].

#[allow(missing_docs, reason = "reached only by generated code")]
pub mod advice;
pub(crate) mod bytes;
pub mod choice;
pub mod class;
mod container;
mod definition;
mod device;
mod family;
mod forward;
mod handle;
pub(crate) mod item;
pub(crate) mod list;
pub mod marker;
pub mod members;
mod mirror;
mod offsets;
#[allow(missing_docs, reason = "reached only by generated code")]
pub mod probe;
mod record;
pub mod recursion;

pub(crate) use bytes::{elements_mut, encode};
pub(crate) use class::{Class, Composite, Single};
pub use container::{Container, HasElements};
pub(crate) use definition::WithMarker;
pub use definition::{Field, Walker};
pub use device::{DeviceAppend, DeviceImage, DevicePointer, DeviceSlice, DeviceVolume};
pub use family::{PartFamily, Selectors, TypedPart};
pub use handle::{Handle, Typed};
pub use item::{Blank, Item, Plain};
pub(crate) use list::Items;
pub(crate) use marker::{AsPod, Own};
pub use mirror::{DeviceTwin, Mirror, Parts, ToValue, TypedParts, View, ViewMut};
pub use offsets::FieldOffsets;
pub use record::{Family, Maker, Record, RecordField};
