//! A tensor, whoever made it.

use std::fmt;

use super::DataType;
use super::imported::Imported;
use crate::twin::Loan;
use crate::{Error, Result, Stream};

/// An array on the device that keeps its memory alive: part of a mirror, or another library's.
///
/// It is good for the work that is queued on its [`stream`](Self::stream) before it is dropped.
pub struct Tensor {
    pub(super) address: usize,
    pub(super) data_type: DataType,
    /// No length is negative, and there is a stride for each.
    pub(super) shape: Vec<i64>,
    pub(super) strides: Vec<i64>,
    pub(super) read_only: bool,
    pub(super) owner: Owner,
    pub(super) stream: Stream,
}

pub(super) enum Owner {
    Mirror(Loan),
    Foreign(Imported),
}

impl Tensor {
    /// The address of the first number, as the driver's `CUdeviceptr`.
    pub fn address(&self) -> u64 {
        self.address as u64
    }

    /// The type of its numbers.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The length of each axis, outermost first.
    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    /// The step along each axis, in numbers.
    pub fn strides(&self) -> &[i64] {
        &self.strides
    }

    /// Whether its memory must not be written.
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// The stream on which it is ready.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// The same bytes as numbers of another type.
    ///
    /// If the size differs, the last axis takes the difference, and goes if it then has length 1:
    /// `n x 2` of [`F32`](DataType::F32) becomes `n` of [`COMPLEX64`](DataType::COMPLEX64).
    pub fn cast(mut self, data_type: DataType) -> Result<Self> {
        let (old, new) = (self.data_type.bytes() as i64, data_type.bytes() as i64);
        if old != new {
            let scale = |n: i64| n.checked_mul(old).filter(|n| n % new == 0).map(|n| n / new);
            let cast = || {
                let (&len, shape) = self.shape.split_last()?;
                let (&step, strides) = self.strides.split_last()?;
                let mut shape = shape.to_vec();
                let mut strides: Vec<_> =
                    strides.iter().map(|&n| scale(n)).collect::<Option<_>>()?;
                let len = scale(len)
                    .filter(|_| step == 1 && self.address.is_multiple_of(new as usize))?;
                if len != 1 || shape.is_empty() {
                    shape.push(len);
                    strides.push(1);
                }
                Some((shape, strides))
            };
            (self.shape, self.strides) = cast().ok_or_else(|| {
                Error::invalid_argument(format!(
                    "the last axis of {self:?} is no row of {data_type}"
                ))
            })?;
        }
        self.data_type = data_type;
        Ok(self)
    }
}

/// The strides of an array whose last axis is innermost, and which has no gaps.
pub(super) fn packed_strides(shape: &[i64]) -> Vec<i64> {
    let inner = |axis: usize| {
        shape[axis + 1..]
            .iter()
            .fold(1i64, |n, &len| n.saturating_mul(len))
    };
    (0..shape.len()).map(inner).collect()
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            data_type,
            shape,
            strides,
            ..
        } = self;
        write!(
            f,
            "Tensor({data_type}, shape {shape:?}, strides {strides:?})"
        )
    }
}
