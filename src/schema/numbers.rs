//! Sorts of numbers, and arrays of them.

/// A sort of number, with its size in bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scalar {
    Signed(usize),
    Unsigned(usize),
    Float(usize),
    BrainFloat,
    Complex(usize),
}

/// A number, in arrays of these lengths, outermost first.
#[derive(Clone)]
pub(crate) struct Numbers {
    pub scalar: Scalar,
    pub axes: Vec<usize>,
}

impl Scalar {
    pub fn bytes(self) -> usize {
        match self {
            Self::Signed(bytes)
            | Self::Unsigned(bytes)
            | Self::Float(bytes)
            | Self::Complex(bytes) => bytes,
            Self::BrainFloat => 2,
        }
    }
}
