//! Buffers of `Pod` elements, which the host sees as slices.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut, RangeBounds};
use std::slice::SliceIndex;

use bytemuck::Pod;

use super::SliceMut;
use super::linear::linear_buffer;
use super::optional::Optional;
use crate::Result;
use crate::field::bytes::{bytes_of, elements, elements_mut};
use crate::field::marker::Slice;
use crate::field::{AsPod, Container, Field, Item};
use crate::schema::Size;
use crate::twin::{Contents, Edit, Editor, ElementEditor, Reader};

/// A buffer of the pinned twin: a mutable slice that can also change its length.
///
/// Indexing marks only what it names as changed, as in `view[5] = 1.0`. Any other mutable borrow of
/// the slice marks all of it. A method that fails changes nothing.
pub struct BufferMut<'a, T>(
    /// It was taken as a buffer of such elements.
    Edit<'a>,
    PhantomData<&'a mut [T]>,
);

impl<T: Pod> BufferMut<'_, T> {
    /// How many elements fit without allocating.
    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }

    /// Makes room for `additional` more elements.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        self.0.reserve(additional)
    }

    /// Sets the length without writing anything, to be filled in place.
    ///
    /// New elements are zero, or whatever the buffer held there before.
    pub fn set_len(&mut self, len: usize) -> Result<()> {
        self.0.set_len(len)
    }

    /// Sets the length, filling new elements with `value`.
    pub fn resize(&mut self, len: usize, value: T) -> Result<()> {
        let kept = self.len().min(len);
        self.0.set_len(len)?;
        self.range_mut(kept..)?.fill(value);
        Ok(())
    }

    /// Shortens the buffer to at most `len` elements.
    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    /// Empties the buffer. The capacity stays.
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    /// Appends an element.
    #[inline(always)]
    pub fn push(&mut self, value: T) -> Result<()> {
        self.extend_from_slice(&[value])
    }

    /// Appends elements.
    #[inline(always)]
    pub fn extend_from_slice(&mut self, values: &[T]) -> Result<()> {
        // SAFETY: the buffer holds such elements.
        let added = unsafe { self.0.extend::<T>(values.len()) }?;
        crate::staging::copy(added, bytes_of(values));
        Ok(())
    }

    /// Replaces the contents.
    pub fn assign(&mut self, values: &[T]) -> Result<()> {
        self.0
            .assign(Size::row(values.len()), Contents::Bytes(bytes_of(values)))
    }

    /// Some elements, which alone are marked as changed.
    pub fn range_mut(&mut self, range: impl RangeBounds<usize>) -> Result<&mut [T]> {
        let range = self.0.resolve(range)?;
        Ok(elements_mut(
            self.0.elements_mut(range.clone())?,
            range.len(),
        ))
    }
}

impl<T: Pod> Deref for BufferMut<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the buffer holds such elements, and only this view can change them.
        unsafe { &*self.0.elements() }
    }
}

impl<T: Pod> DerefMut for BufferMut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self[..]
    }
}

impl<T: Pod, I: SliceIndex<[T]>> Index<I> for BufferMut<'_, T> {
    type Output = I::Output;

    #[inline]
    fn index(&self, index: I) -> &I::Output {
        &(**self)[index]
    }
}

impl<T: Pod, I: SliceIndex<[T]>> IndexMut<I> for BufferMut<'_, T> {
    #[inline(always)]
    fn index_mut(&mut self, index: I) -> &mut I::Output {
        // SAFETY: the buffer holds such elements.
        unsafe { self.0.pick_mut(|elements: &mut [T]| &mut elements[index]) }
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for BufferMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

// SAFETY: it is one linear buffer, whose descriptor is a `DeviceSlice`.
unsafe impl<C: Container<Item = T>, T: Pod> Field<Slice> for C {
    type View<'a> = &'a [T];
    type ViewMut<'a> = BufferMut<'a, T>;

    linear_buffer!(Slice, elements: AsPod);

    #[inline]
    fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<&'a [T]> {
        reader
            .row(|_, _| Ok(()))
            .map(|row| elements(row.bytes(), row.len()))
    }

    #[inline]
    fn edit<'a>(editor: &mut Editor<'a>, _offset: usize) -> BufferMut<'a, T> {
        BufferMut(editor.buffer_of::<T>(), PhantomData)
    }
}

// SAFETY: it is one linear buffer, which holds no others.
unsafe impl<C: Container<Item = T>, T: Pod> Item<Slice> for C {
    type Mut<'a> = SliceMut<'a, T>;

    fn edit_in_element<'a>(element: &mut ElementEditor<'a>, _offset: usize) -> SliceMut<'a, T> {
        SliceMut::of_row(element.row())
    }
}

impl<C: Container<Item = T>, T: Pod> Optional<Slice> for C {
    fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a> {
        &mut view.0
    }
}
