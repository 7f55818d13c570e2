//! Finding types that hold each other, before the compiler recurses without end to mirror them.

use super::Blank;
use super::class::{Class, Group};
use super::marker::Refused;
use crate::__forward;

/// The derived types that a type holds.
#[derive(Clone, Copy)]
pub enum HeldTypes {
    /// None.
    Nothing,
    /// Those of each of some fields.
    Fields(&'static [HeldTypes]),
    /// Those of a field through which a type could lead back to itself, such as one with a `Vec` or a `Box`.
    /// The number is the field's position in the source, and the pointer is to a static.
    Behind(u64, *const HeldTypes),
}

/// A type that derives `Mirror`, or that is often the argument of a generic one.
pub trait Holder {
    /// What its fields hold, apart from its generic arguments.
    const HOLDS: HeldTypes = HeldTypes::Nothing;
}

/// A generic type whose fields hold some of its arguments.
pub trait HolderOfArguments {
    /// What those hold.
    const HELD_ARGUMENTS: HeldTypes;
}

macro_rules! holders {
    ($($plain:ty)*; $($layer:ident)*) => {
        $(impl Holder for $plain {})*
        $(impl<T: Holder> Holder for $layer<T> {
            const HOLDS: HeldTypes = T::HOLDS;
        })*
    };
}

holders!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64 bool String; Vec Option Box);

// SAFETY: it points only to statics that never change.
unsafe impl Sync for HeldTypes {}

/// A path through so many fields is taken to be a cycle.
const ENDLESS: usize = 96;

impl HeldTypes {
    /// This, or `other` if this is nothing.
    pub const fn or(self, other: Self) -> Self {
        match self {
            Self::Nothing => other,
            _ => self,
        }
    }

    /// Whether this is the field of a cycle that comes first in the source, and so reports it.
    ///
    /// # Safety
    ///
    /// Every pointer that it leads to is to a static.
    pub const unsafe fn starts_cycle(self, position: u64) -> bool {
        // SAFETY: the caller's promise is passed on.
        matches!(unsafe { self.first_in_cycle(0) }, Some(first) if first == position)
    }

    /// The least position in the second half of an endless path, if there is one.
    const unsafe fn first_in_cycle(self, depth: usize) -> Option<u64> {
        match self {
            _ if depth == ENDLESS => Some(u64::MAX),
            Self::Fields([first, rest @ ..]) => {
                let (mut field, mut rest) = (first, rest);
                loop {
                    // SAFETY: the caller's promise covers all that this leads to.
                    match (unsafe { field.first_in_cycle(depth + 1) }, rest) {
                        (None, [next, later @ ..]) => (field, rest) = (next, later),
                        (found, _) => return found,
                    }
                }
            }
            Self::Behind(position, inside) => {
                // SAFETY: the same promise says that the pointer is to a static.
                match unsafe { (*inside).first_in_cycle(depth + 1) } {
                    Some(first) if depth > ENDLESS / 2 && position < first => Some(position),
                    found => found,
                }
            }
            Self::Nothing | Self::Fields([]) => None,
        }
    }
}

/// What a probe is shown in place of a recursive field, which it then refuses.
pub enum Recursive {}

/// `T`, or `Instead` for a recursive field.
pub type Unless<const IS_RECURSIVE: bool, T, Instead> =
    <Group<IS_RECURSIVE> as Class>::IfFlat<Instead, T>;

/// The marker of a generic field that could be recursive: `How`, or else [`Refused`]. A bound cannot
/// use [`Unless`], since the compiler does not resolve that before it resolves the other bounds.
pub struct RefusedIf<const IS_RECURSIVE: bool, How>(How);

/// The marker of a field that is not recursive.
pub trait NotRefused {}

impl<How> NotRefused for RefusedIf<false, How> {}

__forward!(unsafe impl[T, How] T: RefusedIf<false, How> => How where);
__forward!(unsafe impl[T, How] T: RefusedIf<true, How> => Refused where);

impl<T: Blank<How>, How> Blank<RefusedIf<false, How>> for T {
    #[inline]
    fn blank() -> Self {
        <T as Blank<How>>::blank()
    }
}

impl<T, How> Blank<RefusedIf<true, How>> for T {
    fn blank() -> Self {
        <T as Blank<Refused>>::blank()
    }
}
