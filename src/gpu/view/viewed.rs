//! The trait by which a kernel sees a type.

use super::class::Class;
use super::cursor::Cursor;
use super::layout::ViewLayout;
use super::marker::Own;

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
    /// The type as it lies on the device, which is what indexing a [`List`](super::list::List) gives.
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
    unsafe fn load_fields(_from: &mut Cursor) -> Self {
        unreachable!()
    }

    #[doc(hidden)]
    unsafe fn store_fields(&self, _to: &mut Cursor) {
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
