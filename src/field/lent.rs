//! Editing one element of a buffer that holds buffers. Values change here, and shapes do not.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use super::buffer::{elements, elements_mut};
use super::encoded::encode;
use super::{AsPod, Item, Plain};
use crate::twin::{LentBytes, LentRow, Spot};

/// A plain field of an element. Writing it marks it alone as changed.
///
/// A `Pod` field also derefs to its value: `*mesh.scale = 2.0`.
pub struct FieldMut<'a, T, How>(LentBytes<'a>, PhantomData<fn(T) -> (T, How)>);

impl<'a> Spot<'a> {
    /// The plain field at this offset.
    pub fn field<T: Plain<How>, How>(&mut self, offset: usize) -> FieldMut<'a, T, How> {
        FieldMut(self.value(offset, size_of::<T::Device>()), PhantomData)
    }
}

impl<T: Plain<How>, How> FieldMut<'_, T, How> {
    /// The value.
    pub fn get(&self) -> T {
        T::decode(self.0.bytes()).expect("the value was checked when the view was made")
    }

    /// Replaces the value.
    pub fn set(&mut self, value: &T) {
        encode(std::slice::from_ref(value), self.0.bytes_mut());
    }
}

impl<T: Pod> Deref for FieldMut<'_, T, AsPod> {
    type Target = T;

    fn deref(&self) -> &T {
        &elements(self.0.bytes(), 1)[0]
    }
}

impl<T: Pod> DerefMut for FieldMut<'_, T, AsPod> {
    fn deref_mut(&mut self) -> &mut T {
        &mut elements_mut(self.0.bytes_mut(), 1)[0]
    }
}

impl<T: Plain<How> + fmt::Debug, How> fmt::Debug for FieldMut<'_, T, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

/// A buffer of `Pod` elements inside another buffer: a mutable slice. Writing through it marks this
/// row alone as changed.
pub struct RowMut<'a, T> {
    bytes: LentBytes<'a>,
    len: usize,
    element: PhantomData<&'a mut [T]>,
}

impl<'a, T> RowMut<'a, T> {
    pub(super) fn new(row: LentRow<'a>) -> Self {
        Self {
            len: row.len(),
            bytes: row.into_bytes(),
            element: PhantomData,
        }
    }
}

impl<T: Pod> Deref for RowMut<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        elements(self.bytes.bytes(), self.len)
    }
}

impl<T: Pod> DerefMut for RowMut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        elements_mut(self.bytes.bytes_mut(), self.len)
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for RowMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// A buffer inside another buffer, whose elements are not `Pod`. They are edited one at a time.
pub struct ItemsMut<'a, T, How>(LentRow<'a>, PhantomData<fn(T) -> (T, How)>);

impl<'a, T: Item<How>, How> ItemsMut<'a, T, How> {
    pub(super) fn new(row: LentRow<'a>) -> Self {
        Self(row, PhantomData)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The element at `index`, if there is one; see [`RowsMut::get_mut`](crate::RowsMut::get_mut).
    pub fn get_mut(&mut self, index: usize) -> Option<T::Mut<'_>> {
        Some(T::lend(&mut self.0.reborrow().into_element(index)?, 0))
    }
}

impl<T, How> fmt::Debug for ItemsMut<'_, T, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ItemsMut")
            .field("len", &self.0.len())
            .finish()
    }
}
