//! `#[each]`: a thread's own element of a buffer, an image, a volume or columns.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::others::Borrowed;
use super::{Parameter, SharedMemory};
use crate::gpu::Thread;
use crate::gpu::hardware::in_global_memory;
use crate::gpu::view::class::Class;
use crate::gpu::view::cursor::Cursor;
use crate::gpu::view::{Viewed, layout, same};

/// Where the elements lie.
#[repr(C)]
pub struct Source<Columns> {
    /// Null if they lie in columns.
    pub(crate) data: usize,
    /// From one row of the launch to the next.
    pub(crate) pitch_bytes: usize,
    pub(crate) columns: Columns,
}

/// Whether a `T` may lie in columns, and so is always copied to the thread and back.
const fn is_record<T: Viewed<How>, How>() -> bool {
    size_of::<T::Columns>() > 0 && T::Class::IS_VALUE
}

/// Whether the body gets a reference to the element where it lies, and not to a copy.
///
/// ptxas does not know that arguments are disjoint, so it would start no load before an earlier
/// store. Small elements are therefore all read before the body, and written after it.
const fn is_in_place<T: Viewed<How>, How>() -> bool {
    T::Class::IS_BYTES
        && !is_record::<T, How>()
        && (size_of::<T>() > 16 || !cfg!(target_os = "cuda"))
}

/// A thread's copy of its element, and where that lies unless it is in columns.
pub struct Held<T, Stored>(MaybeUninit<T>, *mut Stored);

impl<Columns> Source<Columns> {
    #[inline(always)]
    fn element<T>(&self, thread: Thread) -> *mut T {
        let start = in_global_memory(std::ptr::with_exposed_provenance_mut::<T>(self.data));
        let row = start.wrapping_byte_add(thread.row * self.pitch_bytes);
        row.wrapping_add(thread.x())
    }

    #[inline(always)]
    fn in_columns<T: Viewed<How>, How>(&self, thread: Thread) -> Option<Cursor> {
        let is_in_columns = is_record::<T, How>() && !thread.is_linear && self.data == 0;
        is_in_columns.then(|| Cursor::in_columns(&self.columns, thread.index()))
    }

    /// # Safety
    ///
    /// The elements are values of type `T`, and the thread has one, which it may read.
    #[inline(always)]
    unsafe fn load<T: Viewed<How>, How>(&self, thread: Thread) -> T {
        // SAFETY: the caller's promise.
        unsafe {
            match self.in_columns::<T, How>(thread) {
                Some(mut columns) => T::load_fields(&mut columns),
                None => T::load(self.element(thread)),
            }
        }
    }
}

/// `#[each] &T`.
pub struct Each<T, How>(PhantomData<(T, How)>);

// SAFETY: it only reads.
unsafe impl<T: Viewed<How>, How: 'static> Parameter for Each<T, How> {
    type Raw = Source<T::Columns>;
    type State = MaybeUninit<T>;
    type Item<'a> = Borrowed<'a, T, How>;

    const LAYOUT: u64 = layout::<Self::Raw>("each", &[T::LAYOUT]);

    #[inline(always)]
    unsafe fn start(_: &Self::Raw, _: &mut SharedMemory) -> Self::State {
        MaybeUninit::uninit()
    }

    #[inline(always)]
    unsafe fn item<'a>(
        raw: &'a Self::Raw,
        state: &'a mut Self::State,
        thread: Thread<'a>,
    ) -> Self::Item<'a> {
        // SAFETY: the launch lends the element for reading, and each branch makes the type that the
        // class selects.
        unsafe {
            if is_in_place::<T, How>() {
                same(&*raw.element::<T>(thread))
            } else if T::Class::IS_VALUE {
                same(&*state.write(raw.load::<T, How>(thread)))
            } else {
                same(T::borrow(raw.element(thread)))
            }
        }
    }
}

/// `#[each] &mut T`.
pub struct EachMut<T, How>(PhantomData<(T, How)>);

/// What `#[each] &mut T` stands for.
pub type BorrowedMut<'a, T, How> =
    <<T as Viewed<How>>::Class as Class>::IfValue<&'a mut T, <T as Viewed<How>>::Mut<'a>>;

// SAFETY: each thread writes only its own element, and the rows of two elements do not overlap.
unsafe impl<T: Viewed<How>, How: 'static> Parameter for EachMut<T, How> {
    type Raw = Source<T::Columns>;
    type State = Held<T, T::Stored>;
    type Item<'a> = BorrowedMut<'a, T, How>;

    const LAYOUT: u64 = layout::<Self::Raw>("each mut", &[T::LAYOUT]);

    #[inline(always)]
    unsafe fn start(_: &Self::Raw, _: &mut SharedMemory) -> Self::State {
        Held(MaybeUninit::uninit(), std::ptr::null_mut())
    }

    #[inline(always)]
    unsafe fn item<'a>(
        raw: &'a Self::Raw,
        state: &'a mut Self::State,
        thread: Thread<'a>,
    ) -> Self::Item<'a> {
        // SAFETY: the launch lends the element to this thread alone, and each branch makes the type
        // that the class selects.
        unsafe {
            if is_in_place::<T, How>() {
                same(&mut *raw.element::<T>(thread))
            } else if T::Class::IS_VALUE {
                state.1 = raw.element(thread);
                same(state.0.write(raw.load::<T, How>(thread)))
            } else {
                same(T::borrow_mut(raw.element(thread)))
            }
        }
    }

    #[inline(always)]
    unsafe fn put_back(raw: &Self::Raw, state: &mut Self::State, thread: Thread<'_>) {
        if T::Class::IS_VALUE && !is_in_place::<T, How>() {
            // SAFETY: `item` left the value there, and the element is still this thread's.
            unsafe {
                let value = state.0.assume_init_ref();
                match raw.in_columns::<T, How>(thread) {
                    Some(mut columns) => value.store_fields(&mut columns),
                    None => value.store(state.1),
                }
            }
        }
    }
}
