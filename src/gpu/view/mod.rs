//! How a kernel sees each type of field.
//!
//! This is all that the GPU's build knows of a type. Each view states the layout that it expects, and a
//! launch refuses an argument whose schema differs from that anywhere.

mod adapted;
pub(crate) mod append;
pub(crate) mod buffer;
#[allow(missing_docs, reason = "reached only by generated code")]
pub(crate) mod class;
pub(crate) mod columns;
#[allow(missing_docs, reason = "reached only by generated code")]
pub(crate) mod cursor;
pub(crate) mod image;
pub(crate) mod layout;
pub(crate) mod list;
pub(crate) mod map;
#[allow(missing_docs, reason = "reached only by generated code")]
pub(crate) mod marker;
mod option;
#[allow(missing_docs, reason = "reached only by generated code")]
pub(crate) mod probe;
#[allow(missing_docs, reason = "reached only by generated code")]
pub(crate) mod record;
pub(crate) mod text;
pub(crate) mod tuple;
pub(crate) mod value;
pub(crate) mod value_mut;
mod viewed;

use std::mem::{ManuallyDrop, transmute_copy};

use class::Class;
#[doc(hidden)]
pub use layout::layout;
use marker::Own;
use value_mut::ValueMut;
pub use viewed::Viewed;

/// What a kernel reads for a `T`: the value itself if it holds no buffers, or else a slice, a
/// [`List`](list::List), the derive's `…Ref` and so on.
pub type View<'a, T, How = Own> =
    <<T as Viewed<How>>::Class as Class>::IfValue<T, <T as Viewed<How>>::Ref<'a>>;

/// What a thread writes for a `T` within its own element: `&mut T` for plain bytes, a [`ValueMut`]
/// for any other value, or else a mutable slice, a struct of these and so on.
pub type ViewMut<'a, T, How = Own> = <<T as Viewed<How>>::Class as Class>::IfBytes<
    &'a mut T,
    <<T as Viewed<How>>::Class as Class>::IfValue<
        ValueMut<'a, T, How>,
        <T as Viewed<How>>::Mut<'a>,
    >,
>;

/// # Safety
///
/// `at` leads to a `T` that a mirror laid out. Nothing writes it or its buffers during `'a`.
#[inline(always)]
pub(crate) unsafe fn view<'a, T: Viewed<How>, How>(at: *const T::Stored) -> View<'a, T, How> {
    // SAFETY: the caller vouches for `at`, and each branch makes the type that the class selects.
    unsafe {
        if T::Class::IS_VALUE {
            same(T::load(at))
        } else {
            same(T::borrow(at))
        }
    }
}

/// # Safety
///
/// `at` leads to a `T` that a mirror laid out. Nothing else uses it or its buffers during `'a`.
#[inline(always)]
pub(crate) unsafe fn edit<'a, T: Viewed<How>, How>(at: *mut T::Stored) -> ViewMut<'a, T, How> {
    // SAFETY: the caller vouches for `at`, and each branch makes the type that the class selects.
    unsafe {
        if T::Class::IS_BYTES {
            same(&mut *at.cast::<T>())
        } else if T::Class::IS_VALUE {
            same(ValueMut::<T, How>::new(at))
        } else {
            same(T::borrow_mut(at))
        }
    }
}

/// Gives a value the name by which a [`Class`] selects its type.
///
/// # Safety
///
/// `A` and `B` are one type.
#[inline(always)]
pub(crate) unsafe fn same<A, B>(value: A) -> B {
    // SAFETY: the types are the same, and the original is not dropped.
    unsafe { transmute_copy(&ManuallyDrop::new(value)) }
}
