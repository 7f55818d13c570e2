//! Finding the marker by which a type is [`Viewed`].

use std::marker::PhantomData;

use super::Viewed;
use super::class::Composite;
use super::layout::ViewLayout;
use super::marker::{AsNonZero, AsPod, By, Own, Unsupported};

// SAFETY: its unsupported layout keeps it from every kernel.
unsafe impl<T: 'static> Viewed<Unsupported> for T {
    type Class = Composite;
    type Stored = ();
    type Ref<'a> = ();
    type Mut<'a> = ();
    type Columns = ();

    const VIEW_LAYOUT: &'static ViewLayout = ViewLayout::UNSUPPORTED;
}

/// The first marker that suits a concrete type, of `Own`, `AsPod`, the one that its spelling
/// suggests, and those for what an alias may hide; or `only` a given one. Else it is `Unsupported`.
#[macro_export]
#[doc(hidden)]
macro_rules! __view_marker {
    (only $how:ty => $type:ty) => {
        <$crate::gpu::__private::Choice<
            {
                #[allow(unused_imports)]
                use $crate::gpu::__private::Fails as _;
                let works = <$crate::gpu::__private::Probe<$type, $how>>::WORKS;
                $crate::gpu::__private::first_true([false, false, works, false, false, false])
            },
        > as $crate::gpu::__private::Choose<$how>>::How
    };
    ($type:ty, $spelt:ty) => {
        <$crate::gpu::__private::Choice<
            {
                #[allow(unused_imports)]
                use $crate::gpu::__private::{self as private, Fails as _};
                private::first_true([
                    <private::Probe<$type, private::AsPod>>::WORKS
                        && !<private::Probe<$type>>::IS_BYTES,
                    <private::Probe<$type>>::WORKS,
                    <private::Probe<$type, $spelt>>::WORKS,
                    <private::Probe<$type, private::OfPod>>::WORKS,
                    <private::Probe<$type, private::By<(private::OfPod, ())>>>::WORKS,
                    <private::Probe<$type, private::AsNonZero>>::WORKS,
                ])
            },
        > as $crate::gpu::__private::Choose<$spelt>>::How
    };
}

/// The type itself, or if `IS_REFUSED` one that no marker suits.
pub trait Unless<const IS_REFUSED: bool> {
    type Type;
}

impl<T> Unless<false> for T {
    type Type = T;
}

impl<T> Unless<true> for T {
    type Type = Unsupported;
}

/// One layer around another crate's `Pod` type.
pub type OfPod = By<(AsPod, ())>;

/// An inherent constant hides a trait's of the same name, but only if its bounds hold.
pub struct Probe<T, How = Own>(PhantomData<(T, How)>);

impl<T: Viewed<How>, How> Probe<T, How> {
    pub const WORKS: bool = true;
    pub const IS_BYTES: bool = <T::Class as super::Class>::IS_BYTES;
}

pub trait Fails {
    const WORKS: bool = false;
    const IS_BYTES: bool = false;
}

impl<T, How> Fails for Probe<T, How> {}

pub const fn first_true(answers: [bool; 6]) -> usize {
    let mut index = 0;
    while index < answers.len() && !answers[index] {
        index += 1;
    }
    index
}

pub struct Choice<const INDEX: usize>;

pub trait Choose<Spelt> {
    type How;
}

macro_rules! choices {
    ($($index:literal => $how:ty),*) => {$(
        impl<Spelt> Choose<Spelt> for Choice<$index> {
            type How = $how;
        }
    )*};
}

choices!(0 => AsPod, 1 => Own, 2 => Spelt, 3 => OfPod, 4 => By<(OfPod, ())>, 5 => AsNonZero, 6 => Unsupported);
