//! The numbers that threads can combine, and the ways to combine them.

use bytemuck::Pod;

use super::view::Viewed;
use super::view::class::Bytes;
use super::word::{Arithmetic, Kind};

/// `f32`, `f64`, or an integer of 32 or 64 bits: what atomics, reductions and collectives take.
///
/// Integers wrap. The least or greatest of floats passes over a NaN.
#[diagnostic::on_unimplemented(
    message = "threads cannot exchange a `{Self}`",
    note = "collectives, reductions and atomics take `f32`, `f64` and integers of 32 or 64 bits"
)]
pub trait Number:
    Arithmetic
    + Pod
    + Viewed<Class = Bytes, Stored = Self, Columns = ()>
    + Default
    + PartialOrd
    + std::ops::Add<Output = Self>
    + std::ops::Sub<Output = Self>
    + std::ops::Mul<Output = Self>
    + std::ops::Div<Output = Self>
    + std::ops::AddAssign
    + std::ops::SubAssign
    + std::ops::MulAssign
    + std::iter::Sum
{
}

macro_rules! numbers {
    ($plus:expr, $negated:expr, $least:ident $greatest:ident: $($kind:ident $number:ident as $bits:ident),*) => {$(
        impl Number for $number {}

        impl Arithmetic for $number {
            const LEAST: Self = Self::$least;
            const GREATEST: Self = Self::$greatest;
            const KIND: Kind = Kind::$kind;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn negated(self) -> Self {
                $negated(self)
            }

            #[inline(always)]
            fn least(self, other: Self) -> Self {
                self.min(other)
            }

            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                self.max(other)
            }

            #[inline(always)]
            fn to_word(self) -> u64 {
                bytemuck::cast::<Self, $bits>(self) as u64
            }

            #[inline(always)]
            fn from_word(word: u64) -> Self {
                bytemuck::cast(word as $bits)
            }
        }
    )*};
}

numbers!(std::ops::Add::add, std::ops::Neg::neg, NEG_INFINITY INFINITY: Float f32 as u32, Float f64 as u64);
numbers!(
    Self::wrapping_add, Self::wrapping_neg, MIN MAX:
    Unsigned u32 as u32, Signed i32 as u32, Unsigned u64 as u64, Signed i64 as u64, Unsigned usize as usize
);

/// A way to combine numbers.
pub trait Operation: 'static {
    const NUMBER: u32;

    fn identity<T: Number>() -> T;
    fn apply<T: Number>(a: T, b: T) -> T;
}

macro_rules! operations {
    ($($name:ident $number:literal: $identity:expr, $method:ident;)*) => {$(
        /// A way to combine numbers.
        pub enum $name {}

        impl Operation for $name {
            const NUMBER: u32 = $number;

            #[inline(always)]
            fn identity<T: Number>() -> T {
                $identity
            }

            #[inline(always)]
            fn apply<T: Number>(a: T, b: T) -> T {
                a.$method(b)
            }
        }
    )*};
}

operations! {
    Add 0: T::default(), plus;
    Least 1: T::GREATEST, least;
    Greatest 2: T::LEAST, greatest;
}
