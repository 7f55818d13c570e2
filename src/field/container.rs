//! The ordinary Rust buffers.

use std::collections::VecDeque;
use std::sync::Arc;

/// A type that is mirrored as elements in a row.
pub trait HasElements {
    /// The type of those.
    type Item;
}

/// A `Vec`, a `VecDeque`, a `Box<[T]>` or an `Arc<[T]>`.
pub trait Container: HasElements + Default + From<Vec<Self::Item>> + 'static {
    /// The elements, in two slices that follow one another. Only a `VecDeque` uses the second.
    fn slices(&self) -> [&[Self::Item]; 2];

    /// The length that there is room for.
    fn room(&self) -> usize {
        self.slices()[0].len()
    }

    /// Whether it has other owners, who keep seeing the old elements when it changes.
    fn is_shared(&mut self) -> bool {
        false
    }

    /// Sets the length, for all the elements to be overwritten. It keeps those that it can.
    fn resized(&mut self, len: usize, blank: impl FnMut() -> Self::Item) -> &mut [Self::Item];
}

impl<T: 'static> Container for Vec<T> {
    #[inline]
    fn slices(&self) -> [&[T]; 2] {
        [self, &[]]
    }

    #[inline]
    fn room(&self) -> usize {
        if size_of::<T>() == 0 {
            self.len()
        } else {
            self.capacity()
        }
    }

    #[inline]
    fn resized(&mut self, len: usize, blank: impl FnMut() -> T) -> &mut [T] {
        self.resize_with(len, blank);
        self
    }
}

impl<T: 'static> Container for VecDeque<T> {
    fn slices(&self) -> [&[T]; 2] {
        self.as_slices().into()
    }

    fn room(&self) -> usize {
        if size_of::<T>() == 0 {
            self.len()
        } else {
            self.capacity()
        }
    }

    fn resized(&mut self, len: usize, blank: impl FnMut() -> T) -> &mut [T] {
        self.resize_with(len, blank);
        self.make_contiguous()
    }
}

impl<T: 'static> Container for Box<[T]> {
    fn slices(&self) -> [&[T]; 2] {
        [self, &[]]
    }

    fn resized(&mut self, len: usize, blank: impl FnMut() -> T) -> &mut [T] {
        let mut items = std::mem::take(self).into_vec();
        items.resize_with(len, blank);
        *self = items.into();
        self
    }
}

impl<T: 'static> Container for Arc<[T]> {
    fn slices(&self) -> [&[T]; 2] {
        [self, &[]]
    }

    fn is_shared(&mut self) -> bool {
        Arc::get_mut(self).is_none()
    }

    fn resized(&mut self, len: usize, blank: impl FnMut() -> T) -> &mut [T] {
        if self.len() != len || self.is_shared() {
            *self = std::iter::repeat_with(blank).take(len).collect();
        }
        Arc::get_mut(self).unwrap_or_default()
    }
}
