//! From the sums at one grid point to the map's spectrum there.

use crate::types::{Complex, Divisor, Sum};

/// The least that iterative gridding divides a weight by.
const LEAST_BLURRED_WEIGHT: f64 = 1e-6;

/// The data over the weight, or zero where there is no weight.
#[inline(always)]
pub fn quotient(sum: Sum, divisor: Divisor) -> Complex {
    let weight = (sum.weight + divisor.damping).max(divisor.floor);
    if weight > 0.0 {
        Complex::new(sum.re / weight, sum.im / weight)
    } else {
        Complex::default()
    }
}

/// The balanced weight with which iterative gridding starts.
#[inline(always)]
pub fn first_balance(sum: Sum, divisor: Divisor) -> f32 {
    sum.weight + divisor.damping
}

/// The next one: the last, over the magnitude of its blurred self.
#[inline(always)]
pub fn next_balance(balanced: f32, [re, im]: [f64; 2]) -> f32 {
    let blurred = (re * re + im * im).sqrt().max(LEAST_BLURRED_WEIGHT);
    (f64::from(balanced) / blurred) as f32
}

/// The square of the coordinate at an index of the periodic cube in which gridding blurs.
#[inline(always)]
pub fn squared_coordinate(index: usize, side: usize) -> usize {
    let distance = if index < side / 2 {
        index
    } else {
        side - index
    };
    distance * distance
}
