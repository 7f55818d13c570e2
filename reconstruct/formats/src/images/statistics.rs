//! The summary of pixel values that headers carry.

use rayon::prelude::*;

use crate::error::Result;
use crate::threads::in_pool;

/// Values summed apart from the rest.
const PART: usize = 1 << 16;

/// Running sums over pixel values.
#[derive(Clone, Copy, Debug)]
pub struct Statistics {
    pub min: f32,
    pub max: f32,
    count: u64,
    sum: f64,
    sum_of_squares: f64,
}

impl Statistics {
    pub const EMPTY: Self = Self {
        min: f32::INFINITY,
        max: f32::NEG_INFINITY,
        count: 0,
        sum: 0.0,
        sum_of_squares: 0.0,
    };

    /// Summarises the values on the calling thread.
    pub fn of(values: &[f32]) -> Self {
        values
            .chunks(PART)
            .map(Self::of_part)
            .fold(Self::EMPTY, Self::merged)
    }

    /// The same as [`Self::of`], on any number of threads.
    pub fn of_many(values: &[f32]) -> Result<Self> {
        if values.len() < 64 * PART {
            return Ok(Self::of(values));
        }
        let parts: Vec<_> = in_pool(|| Ok(values.par_chunks(PART).map(Self::of_part).collect()))?;
        Ok(parts.into_iter().fold(Self::EMPTY, Self::merged))
    }

    /// Independent lanes let the compiler use vector instructions.
    fn of_part(values: &[f32]) -> Self {
        const LANES: usize = 8;
        let (mut min, mut max) = ([Self::EMPTY.min; LANES], [Self::EMPTY.max; LANES]);
        let (mut sum, mut squares) = ([0.0; LANES], [0.0; LANES]);
        let mut add = |lane: usize, value: f32| {
            min[lane] = if value < min[lane] { value } else { min[lane] };
            max[lane] = if value > max[lane] { value } else { max[lane] };
            sum[lane] += f64::from(value);
            squares[lane] += f64::from(value) * f64::from(value);
        };
        let (groups, rest) = values.as_chunks::<LANES>();
        for group in groups {
            (0..LANES).for_each(|lane| add(lane, group[lane]));
        }
        rest.iter().for_each(|&value| add(0, value));
        Self {
            min: min.into_iter().fold(Self::EMPTY.min, f32::min),
            max: max.into_iter().fold(Self::EMPTY.max, f32::max),
            count: values.len() as u64,
            sum: sum.iter().sum(),
            sum_of_squares: squares.iter().sum(),
        }
    }

    pub fn merged(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            count: self.count + other.count,
            sum: self.sum + other.sum,
            sum_of_squares: self.sum_of_squares + other.sum_of_squares,
        }
    }

    /// Whether every value was finite.
    pub fn is_finite(&self) -> bool {
        self.sum_of_squares.is_finite()
    }

    pub fn mean(&self) -> f64 {
        self.sum / self.count.max(1) as f64
    }

    pub fn standard_deviation(&self) -> f64 {
        let mean_square = self.sum_of_squares / self.count.max(1) as f64;
        (mean_square - self.mean().powi(2)).max(0.0).sqrt()
    }
}
