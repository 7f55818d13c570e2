//! Sines and cosines of angles in half turns, whose range reduces exactly.

use crate::types::Complex;

/// Adding this pushes a small number's fraction out of a float32.
const ROUNDER: f32 = 12_582_912.0;

/// The nearest integer to `value`, in both types; `|value|` is below 2²².
#[inline(always)]
pub fn round(value: f32) -> (f32, i32) {
    let shifted = value + ROUNDER;
    (
        shifted - ROUNDER,
        shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32,
    )
}

/// The cosine and the sine, within 2e-7.
#[inline(always)]
pub fn unit(half_turns: f32) -> Complex {
    let (nearest, integer) = round(half_turns);
    let rest = half_turns - nearest;
    let signed = |value: f32| f32::from_bits(value.to_bits() ^ ((integer as u32) << 31));
    Complex {
        re: signed(series(const { taylor::<7>(0) }, rest * rest)),
        im: signed(rest * series(const { taylor::<6>(1) }, rest * rest)),
    }
}

/// The same within 1e-6, which is finer than float32 holds a phase of several turns. A GPU has an
/// instruction for each part.
#[inline(always)]
pub fn quick_unit(half_turns: f32) -> Complex {
    if cfg!(not(target_os = "cuda")) {
        return unit(half_turns);
    }
    let within_turn = half_turns - 2.0 * (0.5 * half_turns).round_ties_even();
    let radians = std::f32::consts::PI * within_turn;
    Complex {
        re: cumirror::gpu::fast::cos(radians),
        im: cumirror::gpu::fast::sin(radians),
    }
}

/// The coefficients of cos(πx), from the power 0, or of sin(πx), from the power 1.
const fn taylor<const N: usize>(mut power: u32) -> [f32; N] {
    use std::f64::consts::PI;
    let (mut terms, mut term, mut at) = ([0.0; N], if power == 0 { 1.0 } else { PI }, 0);
    while at < N {
        terms[at] = term as f32;
        term *= -PI * PI / ((power + 1) * (power + 2)) as f64;
        (power, at) = (power + 2, at + 1);
    }
    terms
}

/// A polynomial, summed in two halves that do not wait for each other.
#[inline(always)]
fn series<const N: usize>(terms: [f32; N], x: f32) -> f32 {
    let (mut halves, square) = ([0.0; 2], x * x);
    for at in (0..N).rev() {
        let half = &mut halves[at % 2];
        *half = if at + 2 < N {
            *half * square + terms[at]
        } else {
            terms[at]
        };
    }
    halves[0] + x * halves[1]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unit_agrees_with_the_standard_library() {
        for value in (-40_000..40_000).map(|step| step as f32 / 128.0 + (step % 3) as f32 * 1e-3) {
            let (sine, cosine) = (f64::from(value) * std::f64::consts::PI).sin_cos();
            assert!((f64::from(unit(value).re) - cosine).abs() <= 2e-7);
            assert!((f64::from(unit(value).im) - sine).abs() <= 2e-7);
        }
    }
}
