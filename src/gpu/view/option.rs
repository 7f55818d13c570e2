//! `Option`: a null pointer for one absent buffer, and otherwise a tag.

use std::mem::offset_of;

use super::class::Class;
use super::layout::ViewLayout;
use super::marker::{By, Markers};
use super::value::Encoded;
use super::{View, ViewMut, Viewed, edit, view};

#[repr(C)]
pub struct Tagged<T> {
    tag: u8,
    value: T,
}

/// What the `Option` at `at` holds.
///
/// # Safety
///
/// `at` leads to an `Option` of a `T`, which may be read.
#[inline(always)]
unsafe fn content<T: Viewed<How>, How>(at: *const ()) -> Option<*mut T::Stored> {
    let tagged = at.cast_mut().cast::<Tagged<T::Stored>>();
    // SAFETY: a single buffer begins with its pointer, and any other type follows a tag.
    unsafe {
        if T::Class::IS_SINGLE {
            (!(*at.cast::<*const ()>()).is_null()).then_some(at.cast_mut().cast())
        } else {
            ((*tagged).tag != 0).then_some(&raw mut (*tagged).value)
        }
    }
}

// SAFETY: it is stored as `content` reads it.
unsafe impl<T: Viewed<M::First>, M: Markers> Viewed<By<M>> for Option<T> {
    type Class = <T::Class as Class>::InStruct;
    type Stored = Encoded<Self, By<M>, <T::Class as Class>::IfSingle<T::Stored, Tagged<T::Stored>>>;
    type Ref<'a> = Option<View<'a, T, M::First>>;
    type Mut<'a> = Option<ViewMut<'a, T, M::First>>;
    type Columns = ();

    const VIEW_LAYOUT: &'static ViewLayout = if T::Class::IS_SINGLE {
        T::VIEW_LAYOUT
    } else {
        const {
            &ViewLayout::option::<Self::Stored>(
                offset_of!(Tagged<T::Stored>, value),
                T::VIEW_LAYOUT,
            )
        }
    };

    #[inline(always)]
    unsafe fn load(at: *const Self::Stored) -> Self {
        // SAFETY: the caller lets it be read.
        unsafe { content::<T, M::First>(at.cast()).map(|at| T::load(at)) }
    }

    #[inline(always)]
    unsafe fn store(&self, at: *mut Self::Stored) {
        let tagged = at.cast::<Tagged<T::Stored>>();
        // SAFETY: the caller lets it be written, and an `Option` of a value has a tag.
        unsafe {
            (*tagged).tag = self.is_some().into();
            if let Some(value) = self {
                value.store(&raw mut (*tagged).value);
            }
        }
    }

    #[inline(always)]
    unsafe fn borrow<'a>(at: *const Self::Stored) -> Self::Ref<'a> {
        // SAFETY: the caller lets it be read.
        unsafe { content::<T, M::First>(at.cast()).map(|at| view::<T, M::First>(at)) }
    }

    #[inline(always)]
    unsafe fn borrow_mut<'a>(at: *mut Self::Stored) -> Self::Mut<'a> {
        // SAFETY: the caller lets it be written.
        unsafe { content::<T, M::First>(at.cast()).map(|at| edit::<T, M::First>(at)) }
    }
}
