//! What the views of derived structs and enums are made from.
//!
//! The derive declares one struct with the input's field names, and a [`Family`] gives those their
//! types. So the same declaration is the device layout, the view, the mutable view and the columns.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use super::buffer::Buffer;
use super::cursor::Cursor;
use super::{View, ViewMut, Viewed, edit, view};

/// A struct that derives `Mirror`.
///
/// # Safety
///
/// `Fields` is `repr(C)`, with a member for each mirrored field, and `fields` makes them in order.
pub unsafe trait Record: Viewed {
    type Fields<F: Family>;

    /// # Safety
    ///
    /// As for [`Family::make`], for each field.
    unsafe fn fields<F: Family>(cursor: &mut Cursor) -> Self::Fields<F>;
}

/// A type for each type of field.
pub trait Family {
    type Of<T: Viewed<How>, How>;

    /// # Safety
    ///
    /// A `T` comes next in the cursor, and may be used as the family's type allows.
    unsafe fn make<T: Viewed<How>, How>(cursor: &mut Cursor) -> Self::Of<T, How>;
}

/// The family of fields as they lie on the device.
pub enum InPlace {}

impl Family for InPlace {
    type Of<T: Viewed<How>, How> = T::Stored;

    unsafe fn make<T: Viewed<How>, How>(_: &mut Cursor) -> T::Stored {
        unreachable!()
    }
}

/// The family of [`View`].
pub struct Views<'a>(PhantomData<&'a ()>);

impl<'a> Family for Views<'a> {
    type Of<T: Viewed<How>, How> = View<'a, T, How>;

    #[inline(always)]
    unsafe fn make<T: Viewed<How>, How>(cursor: &mut Cursor) -> View<'a, T, How> {
        // SAFETY: the caller lets the next field be read.
        unsafe { view::<T, How>(cursor.next()) }
    }
}

/// The family of [`ViewMut`].
pub struct ViewsMut<'a>(PhantomData<&'a ()>);

impl<'a> Family for ViewsMut<'a> {
    type Of<T: Viewed<How>, How> = ViewMut<'a, T, How>;

    #[inline(always)]
    unsafe fn make<T: Viewed<How>, How>(cursor: &mut Cursor) -> ViewMut<'a, T, How> {
        // SAFETY: the caller lets the next field be written.
        unsafe { edit::<T, How>(cursor.next()) }
    }
}

impl Cursor {
    /// # Safety
    ///
    /// A `T` comes next, which is a value and may be read.
    #[inline(always)]
    pub unsafe fn load<T: Viewed<How>, How>(&mut self) -> T {
        // SAFETY: the caller's promise.
        unsafe { T::load(self.next()) }
    }

    /// # Safety
    ///
    /// A `T` comes next, which is a value and may be written.
    #[inline(always)]
    pub unsafe fn store<T: Viewed<How>, How>(&mut self, value: &T) {
        // SAFETY: the caller's promise.
        unsafe { value.store(self.next()) }
    }
}

/// Two variants in one place.
#[repr(C)]
pub union Overlaid<A, B> {
    first: ManuallyDrop<A>,
    second: ManuallyDrop<B>,
}

/// The descriptors of `N` columns.
pub type Descriptors<const N: usize> = [Buffer<u8>; N];
