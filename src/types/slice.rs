//! Pinned bytes as slices of elements.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};
use std::slice::SliceIndex;

use bytemuck::Pod;

use super::Elements;
use crate::Result;
use crate::field::bytes::{elements, elements_mut};
use crate::field::{AsPod, Plain, encode};
use crate::twin::{ExclusiveRow, TrackedBytes, resolve};

/// Elements of the pinned twin whose number is fixed: a row inside another buffer, a column, or a map's values.
///
/// If they are `Pod` it is a mutable slice. Indexing marks only what it names as changed, and any
/// other mutable borrow marks all the elements.
pub struct SliceMut<'a, T, How = AsPod> {
    /// Holds `len` valid elements.
    place: TrackedBytes<'a>,
    len: usize,
    element: PhantomData<fn(T) -> (T, How)>,
}

impl<'a, T, How> SliceMut<'a, T, How> {
    #[inline]
    pub(super) fn new(place: TrackedBytes<'a>, len: usize) -> Self {
        Self {
            place,
            len,
            element: PhantomData,
        }
    }

    #[inline]
    pub(super) fn of_row(row: ExclusiveRow<'a>) -> Self {
        let len = row.len();
        Self::new(row.into_bytes(), len)
    }
}

impl<T: Plain<How>, How> SliceMut<'_, T, How> {
    /// The elements as they are now.
    pub fn elements(&self) -> Elements<'_, T, How> {
        Elements::new(self.place.bytes, self.len)
    }

    /// Replaces one element.
    pub fn set(&mut self, index: usize, value: &T) -> Result<()> {
        let step = size_of::<T::Device>();
        let start = resolve(index..=index, self.len)?.start * step;
        encode(
            std::slice::from_ref(value),
            self.place.pick_mut(|bytes| &mut bytes[start..][..step]),
        );
        Ok(())
    }
}

impl<T: Pod> Deref for SliceMut<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        elements(self.place.bytes, self.len)
    }
}

impl<T: Pod> DerefMut for SliceMut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        elements_mut(self.place.all_mut(), self.len)
    }
}

impl<T: Pod, I: SliceIndex<[T]>> Index<I> for SliceMut<'_, T> {
    type Output = I::Output;

    #[inline]
    fn index(&self, index: I) -> &I::Output {
        &(**self)[index]
    }
}

impl<T: Pod, I: SliceIndex<[T]>> IndexMut<I> for SliceMut<'_, T> {
    #[inline]
    fn index_mut(&mut self, index: I) -> &mut I::Output {
        self.place
            .pick_mut(|bytes| &mut elements_mut(bytes, self.len)[index])
    }
}

impl<T: Plain<How> + fmt::Debug, How> fmt::Debug for SliceMut<'_, T, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.elements().fmt(f)
    }
}
