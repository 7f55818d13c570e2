//! `#[mirror(with = Adapter)]`: a kernel sees the adapter's stand-in.

use super::class::Composite;
use super::layout::ViewLayout;
use super::marker::{Adapted, Own};
use super::{View, ViewMut, Viewed, edit, view};
use crate::Adapter;

// SAFETY: it is stored as the stand-in.
unsafe impl<T: 'static, A: Adapter<T, As: Viewed>> Viewed<Adapted<A>> for T {
    type Class = Composite;
    type Stored = <A::As as Viewed>::Stored;
    type Ref<'a> = View<'a, A::As>;
    type Mut<'a> = ViewMut<'a, A::As>;
    type Columns = ();

    const VIEW_LAYOUT: &'static ViewLayout = <A::As as Viewed>::VIEW_LAYOUT;

    #[inline(always)]
    unsafe fn borrow<'a>(at: *const Self::Stored) -> Self::Ref<'a> {
        // SAFETY: the caller lets it be read.
        unsafe { view::<A::As, Own>(at) }
    }

    #[inline(always)]
    unsafe fn borrow_mut<'a>(at: *mut Self::Stored) -> Self::Mut<'a> {
        // SAFETY: the caller lets it be written.
        unsafe { edit::<A::As, Own>(at) }
    }
}
