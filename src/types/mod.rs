//! Each type that the library can mirror, with its schema, its views and its part. One file is one type.

mod adapter;
mod append;
mod array;
mod boxed;
mod buffer;
mod columns;
mod containers;
#[cfg(feature = "cuda")]
mod device_copy;
mod device_only;
mod encoded;
mod image;
mod invalid;
mod linear;
mod map;
mod optional;
mod pitched;
pub(crate) mod role;
mod rows;
mod slice;
mod tagged;
mod text;
mod tuple;
mod value;
mod volume;

pub use adapter::{Adapter, StandIn};
pub use append::{Append, AppendMut, AppendView};
pub use buffer::BufferMut;
pub use columns::{ColumnParts, Columns, ColumnsMut, ColumnsPart, DeviceColumns};
pub use device_only::{DeviceOnly, DeviceOnlyMut};
pub use encoded::{Elements, ElementsMut};
pub use image::{Image, ImageView, ImageViewMut};
pub use invalid::invalid_variant;
pub use map::{DeviceMap, MapView};
pub use optional::OptionMut;
pub use role::{BufferSize, OutputMut};
pub use rows::{ItemsMut, Rows, RowsMut};
pub use slice::SliceMut;
pub use tagged::{DeviceOption, TaggedMut, WholeMut};
pub use text::StringMut;
pub use value::ValueMut;
pub use volume::{Volume, VolumeView, VolumeViewMut};
