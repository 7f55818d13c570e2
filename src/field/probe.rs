//! Finds, at compile time, how a concrete type is mirrored.
//!
//! An inherent constant hides a trait's constant of the same name, but only if its bounds hold.
//! That turns "does `T` implement this?" into a `bool`, and the answers select a marker type.
//! Each use costs the compiler a constant to check and run, so the derive names each result once.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::marker::PhantomData;
use std::sync::Arc;

use super::choice::Known;
use super::marker::{AsPod, Boxed, Each, Keyed, Maybe, Own, Refused, Sequence};
use super::members::Declared;
use super::recursion::{HeldTypes, Holder, HolderOfArguments};
use super::{Field, Item, Plain};
use crate::schema::Schema;

/// The choice of a marker for a concrete type: the first way that works. `$spelt` is the marker
/// that its spelling suggests.
#[macro_export]
#[doc(hidden)]
macro_rules! __choose {
    ($type:ty $(, $spelt:ty)?) => {
        $crate::__private::Answer<
            {
                #[allow(unused_imports)]
                use $crate::__private::ProbeDefaults as _;
                $crate::__private::first(&[
                    <$crate::__private::Probe<$type, $crate::__private::AsPod>>::FIELD,
                    $(<$crate::__private::Probe<$type, $spelt>>::FIELD ||)? false,
                    <$crate::__private::Probe<$type>>::KNOWN,
                    <$crate::__private::Probe<$type>>::FIELD,
                    <$crate::__private::Probe<$type>>::LAYER,
                ])
            },
        >
    };
}

/// The marker of a concrete type, whatever its spelling.
#[macro_export]
#[doc(hidden)]
macro_rules! __how {
    ($type:ty) => {
        <$crate::__choose!($type) as $crate::__private::Select<$type, ()>>::How
    };
}

/// The marker `$yes` if a concrete type is a `FIELD`, an `ITEM` or `PLAIN` by it, or else `$no`.
#[macro_export]
#[doc(hidden)]
macro_rules! __either {
    ($type:ty, $question:ident, $yes:ty, $no:ty) => {
        <$crate::__private::Answer<
            {
                #[allow(unused_imports)]
                use $crate::__private::ProbeDefaults as _;
                if <$crate::__private::Probe<$type, $yes>>::$question {
                    1
                } else {
                    5
                }
            },
        > as $crate::__private::Select<$type, $yes, $no>>::How
    };
}

/// What an alias may hide, beside `Known` types: one more layer around another crate's `Pod` type.
pub trait Layer {
    type How;
}

macro_rules! layers {
    ($($how:ty: $([$($generics:tt)*] $type:ty),*;)*) => {$($(
        impl<$($generics)*> Layer for $type {
            type How = $how;
        }
    )*)*};
}

layers! {
    Each<Own>: [T, const N: usize] [T; N];
    Sequence<Own>: [T] Vec<T>, [T] VecDeque<T>, [T] Box<[T]>, [T] Arc<[T]>;
    Maybe<AsPod>: [T] Option<T>;
    Boxed<AsPod>: [T] Box<T>, [T] Arc<T>;
    Keyed<AsPod>: [K, V] BTreeMap<K, V>, [K, V, S] HashMap<K, V, S>;
}

/// Has an inherent item for each thing that `T` can do.
pub struct Probe<T, How = Own>(PhantomData<(T, How)>);

/// The answers for a type that lacks the bounds of an inherent item.
pub trait ProbeDefaults {
    const FIELD: bool = false;
    const ITEM: bool = false;
    const KNOWN: bool = false;
    const PLAIN: bool = false;
    const LAYER: bool = false;
    const HOLDS: HeldTypes = HeldTypes::Nothing;
    const HELD_ARGUMENTS: HeldTypes = HeldTypes::Nothing;
    const DECLARED: Option<&'static Schema> = None;
}

impl<T, How> ProbeDefaults for Probe<T, How> {}

impl<T: Field<How>, How> Probe<T, How> {
    pub const FIELD: bool = true;
}

impl<T: Item<How>, How> Probe<T, How> {
    pub const ITEM: bool = true;
}

impl<T: Plain<How>, How> Probe<T, How> {
    pub const PLAIN: bool = true;
}

impl<T: Known + Field<T::How>> Probe<T> {
    pub const KNOWN: bool = true;
}

impl<T: Layer + Field<T::How>> Probe<T> {
    pub const LAYER: bool = true;
}

impl<T: Holder> Probe<T> {
    pub const HOLDS: HeldTypes = T::HOLDS;
}

impl<T: HolderOfArguments> Probe<T> {
    pub const HELD_ARGUMENTS: HeldTypes = T::HELD_ARGUMENTS;
}

impl<T: Declared> Probe<T> {
    pub const DECLARED: Option<&'static Schema> = Some(T::DECLARED);
}

/// The position of the first `true`, or 5.
pub const fn first(answers: &[bool; 5]) -> u8 {
    match answers {
        [true, ..] => 0,
        [_, true, ..] => 1,
        [_, _, true, ..] => 2,
        [.., true, _] => 3,
        [.., true] => 4,
        _ => 5,
    }
}

pub struct Answer<const CHOICE: u8>;

/// Turns a choice for `T` into a marker, which is `Otherwise` if no way works.
pub trait Select<T, Spelt, Otherwise = Refused> {
    type How;
    /// The marker of an array that holds only `T`, at any depth, given the marker of its element.
    type InArray<Element>;
}

macro_rules! choices {
    ($($choice:literal $(if T: $bound:path)? => $how:ty, $array:ty;)*) => {$(
        impl<T $(: $bound)?, Spelt, Otherwise> Select<T, Spelt, Otherwise> for Answer<$choice> {
            type How = $how;
            type InArray<Element> = $array;
        }
    )*};
}

choices! {
    0 => AsPod, AsPod;
    1 => Spelt, Each<Element>;
    2 if T: Known => T::How, Each<Element>;
    3 => Own, Each<Element>;
    4 if T: Layer => T::How, Each<Element>;
    5 => Otherwise, Otherwise;
}
