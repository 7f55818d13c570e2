//! Values as the bytes that the device has, and such bytes as slices.

use bytemuck::Pod;

use super::Item;
use crate::twin::{Sink, Source};

/// The first `len` elements in some bytes. Unlike a cast, it also serves zero-sized elements.
#[inline]
pub(crate) fn elements<T: Pod>(bytes: &[u8], len: usize) -> &[T] {
    let start = bytes[..len * size_of::<T>()].as_ptr().cast::<T>();
    assert!(start.is_aligned());
    // SAFETY: size and alignment were checked, and any bytes make a `Pod`.
    unsafe { std::slice::from_raw_parts(start, len) }
}

#[inline]
pub(crate) fn elements_mut<T: Pod>(bytes: &mut [u8], len: usize) -> &mut [T] {
    let start = bytes[..len * size_of::<T>()].as_mut_ptr().cast::<T>();
    assert!(start.is_aligned());
    // SAFETY: size and alignment were checked, any bytes make a `Pod`, and one has no padding to
    // leave uninitialised.
    unsafe { std::slice::from_raw_parts_mut(start, len) }
}

#[inline]
pub(crate) fn bytes_of<T: Pod>(elements: &[T]) -> &[u8] {
    if size_of::<T>() == 0 {
        &[]
    } else {
        bytemuck::cast_slice(elements)
    }
}

#[inline]
pub(crate) fn bytes_of_mut<T: Pod>(elements: &mut [T]) -> &mut [u8] {
    if size_of::<T>() == 0 {
        &mut []
    } else {
        bytemuck::cast_slice_mut(elements)
    }
}

/// Writes the values of a type without buffers, over zeros.
struct Encoder<'a>(&'a mut [u8]);

impl Sink for Encoder<'_> {
    #[inline]
    fn value(&mut self, offset: usize, bytes: &[u8]) {
        self.0[offset..offset + bytes.len()].copy_from_slice(bytes);
    }

    #[inline]
    fn zero(&mut self, _offset: usize, _bytes: usize) {}

    fn buffer(&mut self, _source: Option<Source<'_>>) {
        unreachable!("a plain type has no buffers");
    }
}

/// Writes the device twins of some values without buffers, end to end, and zeros for their padding.
#[inline]
pub(crate) fn encode<T: Item<How>, How>(values: &[T], bytes: &mut [u8]) {
    if let Some(own) = T::bytes_of(values) {
        return bytes.copy_from_slice(own);
    }
    for (value, twin) in values
        .iter()
        .zip(bytes.chunks_exact_mut(size_of::<T::Device>().max(1)))
    {
        twin.fill(0);
        value.visit(0, &mut Encoder(twin));
    }
}
