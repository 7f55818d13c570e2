//! How a kernel sees each type of field.
//!
//! This is all that the GPU's build knows of a type. Each view states the layout that it expects, and a
//! launch refuses an argument whose schema differs from that anywhere.

mod adapted;
pub(crate) mod append;
#[allow(missing_docs, reason = "reached only by generated code")]
pub(crate) mod class;
pub(crate) mod columns;
pub(crate) mod image;
pub(crate) mod layout;
pub(crate) mod list;
pub(crate) mod map;
#[allow(missing_docs, reason = "reached only by generated code")]
pub(crate) mod marker;
mod option;
#[allow(missing_docs, reason = "reached only by generated code")]
pub(crate) mod record;
pub(crate) mod text;
pub(crate) mod tuple;
pub(crate) mod value;

use std::mem::{ManuallyDrop, transmute_copy};

use class::Class;
use layout::ViewLayout;
#[doc(hidden)]
pub use layout::layout;
use marker::Own;
use value::ValueMut;

/// A type that kernels can take: a number, a buffer, a type that derives `Mirror`, and so on.
///
/// `How` is a marker that the macros choose, since no one impl can cover both `Vec<T>` and every
/// `Pod` type.
///
/// # Safety
///
/// - Any bytes are a valid `Stored`, and `VIEW_LAYOUT` says where the methods read and write in one.
/// - `Class` is true to its description.
/// - A value has `load` and `store`, and any other type `borrow` and `borrow_mut`.
/// - Neither `Ref` nor `Stored` lets safe code write, or keep a pointer beyond `'a`. `Mut` changes no
///   pointer and no length.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}`",
    note = "derive `cumirror::Mirror` or `bytemuck::Pod` for it"
)]
#[allow(
    clippy::missing_safety_doc,
    reason = "`view` and `edit` state it for all"
)]
pub unsafe trait Viewed<How = Own>: Sized + 'static {
    #[doc(hidden)]
    type Class: Class;
    /// The type as it lies on the device, which is what indexing a [`List`](list::List) gives.
    type Stored: 'static;
    #[doc(hidden)]
    type Ref<'a>;
    #[doc(hidden)]
    type Mut<'a>;
    /// The descriptor of each column, if a buffer of this type can lie in columns.
    #[doc(hidden)]
    type Columns: 'static;

    #[doc(hidden)]
    const VIEW_LAYOUT: &'static ViewLayout;
    /// A hash of that, or 0 if some part of the type has no view.
    #[doc(hidden)]
    const LAYOUT: u64 = Self::VIEW_LAYOUT.hash;

    #[doc(hidden)]
    unsafe fn load(_at: *const Self::Stored) -> Self {
        unreachable!()
    }

    #[doc(hidden)]
    unsafe fn store(&self, _at: *mut Self::Stored) {
        unreachable!()
    }

    #[doc(hidden)]
    unsafe fn load_fields(_from: &mut record::Cursor) -> Self {
        unreachable!()
    }

    #[doc(hidden)]
    unsafe fn store_fields(&self, _to: &mut record::Cursor) {
        unreachable!()
    }

    #[doc(hidden)]
    unsafe fn borrow<'a>(_at: *const Self::Stored) -> Self::Ref<'a> {
        unreachable!()
    }

    #[doc(hidden)]
    unsafe fn borrow_mut<'a>(_at: *mut Self::Stored) -> Self::Mut<'a> {
        unreachable!()
    }
}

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
