//! Buffers: slices where the elements are plain bytes, and lists of views otherwise.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::Index;
use std::slice::{self, SliceIndex};
use std::sync::Arc;

use super::buffer::Buffer;
use super::class::{Class, Single};
use super::layout::{Descriptor, ViewLayout};
use super::marker::{By, Markers, Own};
use super::{View, ViewMut, Viewed, edit, same, view};
use crate::DeviceOnly;

/// The view of a buffer of `T`.
pub type Elements<'a, T, How> =
    <<T as Viewed<How>>::Class as Class>::IfBytes<&'a [T], List<'a, T, How>>;

/// The same, to write.
pub type ElementsMut<'a, T, How> =
    <<T as Viewed<How>>::Class as Class>::IfBytes<&'a mut [T], ListMut<'a, T, How>>;

/// # Safety
///
/// Nothing writes the elements, or their buffers, during `'a`.
#[inline(always)]
pub(super) unsafe fn elements<'a, T: Viewed<How>, How>(
    at: *const [T::Stored],
) -> Elements<'a, T, How> {
    // SAFETY: the caller lets them be read, and each branch makes the type that the class selects.
    unsafe {
        if T::Class::IS_BYTES {
            same(&*(at as *const [T]))
        } else {
            same(List::<T, How>::new(&*at))
        }
    }
}

macro_rules! buffers {
    ($($buffer:ty $(where T: $bound:path)?),*) => {$(
        // SAFETY: it is stored as a pointer and a length.
        unsafe impl<T: Viewed<M::First> $(+ $bound)?, M: Markers> Viewed<By<M>> for $buffer {
            type Class = Single;
            type Stored = Buffer<T::Stored>;
            type Ref<'a> = Elements<'a, T, M::First>;
            type Mut<'a> = ElementsMut<'a, T, M::First>;
            type Columns = ();

            const VIEW_LAYOUT: &'static ViewLayout =
                &ViewLayout::buffer::<Self::Stored>(Descriptor::Slice, T::VIEW_LAYOUT);

            #[inline(always)]
            unsafe fn borrow<'a>(at: *const Self::Stored) -> Self::Ref<'a> {
                // SAFETY: the caller lets it be read.
                unsafe { elements::<T, M::First>((*at).elements()) }
            }

            #[inline(always)]
            unsafe fn borrow_mut<'a>(at: *mut Self::Stored) -> Self::Mut<'a> {
                // SAFETY: the caller lets it be written, and each branch makes the type that the
                // class selects.
                unsafe {
                    if T::Class::IS_BYTES {
                        same(&mut *((*at).elements() as *mut [T]))
                    } else {
                        same(ListMut::<T, M::First>(&mut *(*at).elements(), PhantomData))
                    }
                }
            }
        }
    )*};
}

buffers!(Vec<T>, Box<[T]>, Arc<[T]>, VecDeque<T>, DeviceOnly<T> where T: bytemuck::Pod);

/// A buffer whose elements are not plain bytes: rows, enums, or structs that are not `repr(C)`.
///
/// [`at`](Self::at), [`get`](Self::get) and iteration give each element's [`View`]. `list[i]` gives
/// the element where it lies, which suits `rows[i][j]` and `meshes[i].vertices[j]`.
pub struct List<'a, T: Viewed<How>, How = Own>(&'a [T::Stored], PhantomData<fn() -> How>);

impl<T: Viewed<How>, How> Clone for List<'_, T, How> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Viewed<How>, How> Copy for List<'_, T, How> {}

impl<'a, T: Viewed<How>, How> List<'a, T, How> {
    #[inline(always)]
    pub(super) fn new(elements: &'a [T::Stored]) -> Self {
        Self(elements, PhantomData)
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// An element. It panics if there is none.
    #[inline(always)]
    #[track_caller]
    pub fn at(&self, index: usize) -> View<'a, T, How> {
        // SAFETY: the list may be read for `'a`.
        unsafe { view::<T, How>(&self.0[index]) }
    }

    /// An element, if there is one.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<View<'a, T, How>> {
        (index < self.len()).then(|| self.at(index))
    }

    /// Some of the elements. It panics if the range is not within the list.
    #[inline(always)]
    #[track_caller]
    pub fn range(&self, range: impl SliceIndex<[T::Stored], Output = [T::Stored]>) -> Self {
        Self::new(&self.0[range])
    }

    /// Each element in turn.
    #[inline(always)]
    pub fn iter(&self) -> Iter<'a, T, How> {
        Iter(self.0.iter(), PhantomData)
    }
}

impl<T: Viewed<How>, How> Index<usize> for List<'_, T, How> {
    type Output = T::Stored;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: usize) -> &T::Stored {
        &self.0[index]
    }
}

/// Goes through a [`List`].
pub struct Iter<'a, T: Viewed<How>, How>(slice::Iter<'a, T::Stored>, PhantomData<fn() -> How>);

impl<'a, T: Viewed<How>, How> Iterator for Iter<'a, T, How> {
    type Item = View<'a, T, How>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        // SAFETY: the list may be read for `'a`.
        Some(unsafe { view::<T, How>(self.0.next()?) })
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<T: Viewed<How>, How> DoubleEndedIterator for Iter<'_, T, How> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Self::Item> {
        // SAFETY: the list may be read for `'a`.
        Some(unsafe { view::<T, How>(self.0.next_back()?) })
    }
}

impl<T: Viewed<How>, How> ExactSizeIterator for Iter<'_, T, How> {}

macro_rules! iterable {
    ($($list:ty),*) => {$(
        impl<'a, T: Viewed<How>, How> IntoIterator for $list {
            type Item = View<'a, T, How>;
            type IntoIter = Iter<'a, T, How>;

            #[inline(always)]
            fn into_iter(self) -> Self::IntoIter {
                self.iter()
            }
        }
    )*};
}

iterable!(List<'a, T, How>, &List<'a, T, How>);

/// A [`List`] within a thread's own element.
pub struct ListMut<'a, T: Viewed<How>, How = Own>(&'a mut [T::Stored], PhantomData<fn() -> How>);

impl<T: Viewed<How>, How> ListMut<'_, T, How> {
    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The list, to read.
    #[inline(always)]
    pub fn as_list(&self) -> List<'_, T, How> {
        List::new(self.0)
    }

    /// An element, to write. It panics if there is none.
    #[inline(always)]
    #[track_caller]
    pub fn at_mut(&mut self, index: usize) -> ViewMut<'_, T, How> {
        // SAFETY: the list is this thread's, and stays borrowed.
        unsafe { edit::<T, How>(&mut self.0[index]) }
    }

    /// Each element in turn, to write.
    #[inline(always)]
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = ViewMut<'_, T, How>> {
        // SAFETY: the list is this thread's, and each element is taken once.
        self.0.iter_mut().map(|at| unsafe { edit::<T, How>(at) })
    }
}
