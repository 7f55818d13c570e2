//! A linear buffer as it lies on the device.

use std::ops::Deref;
use std::ptr;
use std::ptr::NonNull;
use std::slice;

use crate::gpu::hardware::in_global_memory;

/// A buffer as it lies on the device, within an element. It dereferences to a slice.
#[repr(C)]
pub struct Buffer<T> {
    /// Null if the buffer is absent, and perhaps if it is empty.
    pub(crate) data: *mut T,
    pub(crate) len: usize,
}

impl<T> Buffer<T> {
    #[inline(always)]
    pub(crate) fn elements(&self) -> *mut [T] {
        let data = NonNull::new(self.data).unwrap_or(NonNull::dangling());
        ptr::slice_from_raw_parts_mut(in_global_memory(data.as_ptr()), self.len)
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: a kernel gets a reference to one only within something that it may read.
        unsafe { &*self.elements() }
    }
}

impl<'a, T> IntoIterator for &'a Buffer<T> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    #[inline(always)]
    fn into_iter(self) -> slice::Iter<'a, T> {
        self.iter()
    }
}
