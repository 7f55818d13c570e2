//! Buffers of `Pod` elements, which the host sees as slices.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, RangeBounds};

use bytemuck::Pod;

use super::container::{Container, source};
use super::marker::Slice;
use super::optional::Optional;
use super::{Census, DeviceSlice, Edit, Field, Item, RowMut, Single};
use crate::header::CType;
use crate::twin::{Contents, Editor, Kind, PartCursor, Plan, Reader, Sink, Spot};
use crate::{Part, Result};

/// A buffer of the pinned twin: a mutable slice that can also change its length.
///
/// Writing through the slice marks the whole buffer as changed; [`range_mut`](Self::range_mut)
/// marks less. A method that fails changes nothing.
pub struct BufferMut<'a, T>(Edit<'a>, PhantomData<&'a mut [T]>);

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

    /// Shortens the buffer to at most `len` elements, discarding both sides' changes to the rest.
    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    /// Empties the buffer, discarding both sides' changes to it. The capacity stays.
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    /// Appends an element.
    pub fn push(&mut self, value: T) -> Result<()> {
        self.extend_from_slice(&[value])
    }

    /// Appends elements.
    pub fn extend_from_slice(&mut self, values: &[T]) -> Result<()> {
        let kept = self.len();
        self.0.set_len(self.0.len_plus(values.len())?)?;
        self.range_mut(kept..)?.copy_from_slice(values);
        Ok(())
    }

    /// Replaces the contents, discarding both sides' changes to them.
    pub fn assign(&mut self, values: &[T]) -> Result<()> {
        self.0.replace(values.len(), 1)?;
        self.copy_from_slice(values);
        Ok(())
    }

    /// Some elements, which alone are marked as changed.
    pub fn range_mut(&mut self, range: impl RangeBounds<usize>) -> Result<&mut [T]> {
        let range = super::resolve(range, self.len())?;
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
        elements(self.0.bytes(), self.0.len())
    }
}

impl<T: Pod> DerefMut for BufferMut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        let len = self.0.len();
        elements_mut(self.0.bytes_mut(), len)
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for BufferMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// The first `len` elements in some bytes. Unlike a cast, it also serves zero-sized elements.
#[inline]
pub(super) fn elements<T: Pod>(bytes: &[u8], len: usize) -> &[T] {
    let start = bytes[..len * size_of::<T>()].as_ptr().cast::<T>();
    assert!(start.is_aligned());
    // SAFETY: size and alignment were checked, and any bytes make a `Pod`.
    unsafe { std::slice::from_raw_parts(start, len) }
}

#[inline]
pub(super) fn elements_mut<T: Pod>(bytes: &mut [u8], len: usize) -> &mut [T] {
    let start = bytes[..len * size_of::<T>()].as_mut_ptr().cast::<T>();
    assert!(start.is_aligned());
    // SAFETY: size and alignment were checked, any bytes make a `Pod`, and one has no padding to
    // leave uninitialised.
    unsafe { std::slice::from_raw_parts_mut(start, len) }
}

// SAFETY: it is one linear buffer, whose descriptor is a `DeviceSlice`.
unsafe impl<C: Container<Item = T>, T: Pod> Field<Slice> for C {
    type Device = DeviceSlice<T>;
    type View<'a> = &'a [T];
    type ViewMut<'a> = BufferMut<'a, T>;
    type Parts = Part;
    type Element = T;
    type Class = Single;

    fn plan(plan: &mut Plan, offset: usize) {
        plan.buffer::<T>(offset, Kind::Linear);
        plan.swappable::<Self>();
    }

    #[inline]
    fn visit(&self, _offset: usize, sink: &mut impl Sink) {
        sink.buffer(source(self, Contents::Rows(bytes_of(self.items()), 0)));
    }

    #[inline]
    fn view<'a>(reader: &mut Reader<'_, 'a>, _offset: usize) -> Result<&'a [T]> {
        reader.row(|row, _| Ok(elements(row.bytes(), row.len())))
    }

    fn edit<'a>(editor: &mut Editor<'a>) -> Result<BufferMut<'a, T>> {
        Ok(BufferMut(editor.buffer(), PhantomData))
    }

    fn load(&mut self, view: &[T]) {
        self.copy_from(view);
    }

    fn parts(cursor: &mut PartCursor) -> Part {
        cursor.buffer()
    }

    fn describe(element: CType) -> CType {
        CType::Buffer(Box::new(element))
    }
}

// SAFETY: it is one linear buffer, which holds no others.
unsafe impl<C: Container<Item = T>, T: Pod> Item<Slice> for C {
    type Mut<'a> = RowMut<'a, T>;

    const CENSUS: Census = Census::value(false).in_buffer();

    fn blank() -> Self {
        Self::default()
    }

    fn lend<'a>(spot: &mut Spot<'a>, _offset: usize) -> RowMut<'a, T> {
        RowMut::new(spot.row())
    }
}

impl<C: Container<Item = T>, T: Pod> Optional<Slice> for C {
    fn buffer<'v, 'a>(view: &'v mut Self::ViewMut<'a>) -> &'v mut Edit<'a> {
        &mut view.0
    }
}

pub(super) fn bytes_of<T: Pod>(elements: &[T]) -> &[u8] {
    if size_of::<T>() == 0 {
        &[]
    } else {
        bytemuck::cast_slice(elements)
    }
}
