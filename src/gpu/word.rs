//! What a back end needs of a number: its bits, its sort and its arithmetic.

pub enum Kind {
    Unsigned,
    Signed,
    Float,
}

pub trait Arithmetic: Copy {
    const LEAST: Self;
    const GREATEST: Self;
    const KIND: Kind;

    fn plus(self, other: Self) -> Self;
    fn negated(self) -> Self;
    fn least(self, other: Self) -> Self;
    fn greatest(self, other: Self) -> Self;
    /// Its bits, from the low end.
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

/// An operation that returns the old value.
#[derive(Clone, Copy)]
pub(super) enum Update {
    Swap,
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}
