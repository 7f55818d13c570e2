//! Lists that kernels append to.

use std::marker::PhantomData;

use super::Viewed;
use super::buffer::Buffer;
use super::class::{Class, Single};
use super::layout::{Descriptor, ViewLayout};
use super::list::{Elements, elements};
use super::marker::{By, Markers, Own};
use crate::Append;
use crate::gpu::hardware::{in_global_memory, take_ticket};

#[repr(C)]
pub struct StoredAppend<T> {
    /// Its length is the capacity.
    room: Buffer<T>,
    /// The pushes so far, with those that found no room. Null if there is no memory at all.
    count: *mut u64,
}

// SAFETY: it is stored as a pointer, a capacity and a pointer to its count.
unsafe impl<T: Viewed<M::First>, M: Markers> Viewed<By<M>> for Append<T> {
    type Class = Single;
    type Stored = StoredAppend<T::Stored>;
    type Ref<'a> = Elements<'a, T, M::First>;
    type Mut<'a> = Elements<'a, T, M::First>;
    type Columns = ();

    const VIEW_LAYOUT: &'static ViewLayout =
        &ViewLayout::buffer::<Self::Stored>(Descriptor::Append, T::VIEW_LAYOUT);

    #[inline(always)]
    unsafe fn borrow<'a>(at: *const Self::Stored) -> Self::Ref<'a> {
        // SAFETY: the caller lets it be read, so nothing pushes. The length is within the capacity.
        unsafe {
            let StoredAppend { room, count } = &*at;
            let len = count
                .as_ref()
                .map_or(0, |&count| room.len.min(count as usize));
            elements::<T, M::First>(Buffer { len, ..*room }.elements())
        }
    }

    #[inline(always)]
    unsafe fn borrow_mut<'a>(at: *mut Self::Stored) -> Self::Mut<'a> {
        // SAFETY: the caller lets it be read.
        unsafe { <Self as Viewed<By<M>>>::borrow(at) }
    }
}

/// What a kernel's parameter `Append<T>` stands for.
pub struct Appender<'a, T: Viewed<How>, How = Own>(
    pub(crate) &'a StoredAppend<T::Stored>,
    pub(crate) PhantomData<fn() -> How>,
);

impl<T: Viewed<How>, How> Clone for Appender<'_, T, How> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Viewed<How>, How> Copy for Appender<'_, T, How> {}

impl<T: Viewed<How>, How> Appender<'_, T, How> {
    /// How many elements there is room for.
    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.0.room.len
    }

    /// Adds an element, in no particular order, or returns false if there is no room.
    #[inline(always)]
    pub fn push(&self, value: T) -> bool {
        const {
            assert!(
                T::Class::IS_VALUE,
                "a kernel cannot push a type that holds a `Box`"
            )
        };
        let StoredAppend { room, count } = self.0;
        if count.is_null() {
            return false;
        }
        // SAFETY: during the launch the count is used only by `take_ticket`.
        let index = unsafe { take_ticket(*count) } as usize;
        if index < room.len {
            // SAFETY: the place is within the capacity, and no other push was given its index.
            unsafe { value.store(in_global_memory(room.data).add(index)) };
        }
        index < room.len
    }
}
