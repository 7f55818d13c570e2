//! Writing a value that has padding or tags.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::Viewed;
use super::marker::Own;

/// A value within a thread's own element. It acts as a `&mut T`, and writes the value back when it
/// is dropped.
pub struct ValueMut<'a, T: Viewed<How>, How = Own> {
    value: T,
    is_changed: bool,
    at: *mut T::Stored,
    element: PhantomData<&'a mut T>,
}

impl<T: Viewed<How>, How> ValueMut<'_, T, How> {
    /// # Safety
    ///
    /// As for [`edit`](super::edit), and `T` is a value.
    #[inline(always)]
    pub(super) unsafe fn new(at: *mut T::Stored) -> Self {
        Self {
            // SAFETY: the caller lets it be read.
            value: unsafe { T::load(at) },
            is_changed: false,
            at,
            element: PhantomData,
        }
    }
}

impl<T: Viewed<How>, How> Deref for ValueMut<'_, T, How> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Viewed<How>, How> DerefMut for ValueMut<'_, T, How> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.is_changed = true;
        &mut self.value
    }
}

impl<T: Viewed<How>, How> Drop for ValueMut<'_, T, How> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_changed {
            // SAFETY: `new` was given the place for as long as this lives.
            unsafe { self.value.store(self.at) }
        }
    }
}
