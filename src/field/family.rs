//! The two things that a struct of parts can hold.
//!
//! One derived struct, `BatchParts<K>`, has a member for each field. With [`Selectors`] those are
//! [`Part`]s, which only name. With [`Typed`] they borrow the mirror, and can read and replace.

use super::{Handle, Typed};
use crate::Part;

/// What the members of a struct of parts are.
pub trait PartFamily: Copy {
    /// The one for a field with this selector and this typed part.
    type Of<S, P: TypedPart>;

    /// Makes it.
    fn make<S, P: TypedPart>(self, part: Part, selector: impl FnOnce() -> S) -> Self::Of<S, P>;
}

/// The family of selectors.
#[derive(Clone, Copy)]
pub struct Selectors;

impl PartFamily for Selectors {
    type Of<S, P: TypedPart> = S;

    #[inline]
    fn make<S, P: TypedPart>(self, _: Part, selector: impl FnOnce() -> S) -> S {
        selector()
    }
}

impl<'a> PartFamily for Typed<'a> {
    type Of<S, P: TypedPart> = P::At<'a>;

    #[inline]
    fn make<S, P: TypedPart>(self, part: Part, _: impl FnOnce() -> S) -> P::At<'a> {
        // SAFETY: only `Handle::parts` gives a field this family, with the slots that it was planned for.
        unsafe { P::at(Handle { mirror: self, part }) }
    }
}

/// A type of part, for any lifetime. It is made of handles alone.
pub trait TypedPart {
    /// The type itself, for this one.
    type At<'a>;

    /// # Safety
    ///
    /// The handle names a field of the part's type, and is used for no other part that may write.
    unsafe fn at(handle: Handle<'_>) -> Self::At<'_>;
}

/// The items of a `Field` that is named as a whole.
#[macro_export]
#[doc(hidden)]
macro_rules! __one_part {
    ($how:ty, $selector:ty, $typed:ty, |$part:ident| $select:expr) => {
        type Parts<__K: $crate::__private::PartFamily> = __K::Of<$selector, $typed>;

        #[inline]
        fn parts<__K: $crate::__private::PartFamily>(
            family: __K,
            slot: &mut usize,
        ) -> __K::Of<$selector, $typed> {
            let $part = $crate::Part::take(
                slot,
                <Self as $crate::__private::Field<$how>>::SCHEMA
                    .counts
                    .slots(),
            );
            family.make::<$selector, $typed>($part, || $select)
        }
    };
}
