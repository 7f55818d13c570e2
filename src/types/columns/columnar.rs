//! The structs that can lie in columns, and what each column is on the device.

use super::kind::Cursor;
use crate::field::{DeviceSlice, Family, Item, Own, Plain, Record};
use crate::schema::MIN_ALIGN;

/// A derived struct without buffers or skipped fields.
pub trait Columnar: Record + Plain<Own> {}

impl<T: Record + Plain<Own>> Columnar for T {}

/// Finds the columns of `len` structs. Unlike the layout's own, its alignment is a constant.
#[inline]
pub(super) fn cursor<T: Record>(len: usize) -> Cursor {
    Cursor::new(len, align_of::<T::Device>().max(MIN_ALIGN))
}

/// The family of makers that only look at the fields.
pub enum Nothing {}

impl Family for Nothing {
    type Of<T: Item<How>, How> = ();
}

/// The family of columns on the device.
pub enum OnDevice {}

impl Family for OnDevice {
    type Of<T: Item<How>, How> = DeviceSlice<T::Device>;
}
