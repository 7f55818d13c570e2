//! Arithmetic that compilers turn into vector instructions.
//!
//! The hot loops are plain Rust, inlined into [`Vectors::run`], which compiles them for AVX-512,
//! AVX2 and the baseline. Nothing fuses a multiplication with an addition, so all three give the
//! same bits.

use cumirror_kernels::maths::angles::round;
use cumirror_kernels::{Cell, Complex};
use glam::Vec4;
use rustfft::num_complex::Complex32;

/// Loops over pixels take this many at a time.
pub const LANES: usize = 8;

/// The widest vector instructions of this processor.
#[derive(Clone, Copy)]
pub struct Vectors(pulp::Arch);

impl Vectors {
    pub fn detect() -> Self {
        Self(pulp::Arch::new())
    }

    /// Every set of instructions that this processor has.
    #[cfg(test)]
    pub fn all() -> Vec<Self> {
        let mut all = vec![pulp::Arch::Scalar, pulp::Arch::new()];
        #[cfg(target_arch = "x86_64")]
        all.extend(pulp::x86::V3::try_new().map(pulp::Arch::V3));
        all.into_iter().map(Self).collect()
    }

    /// Runs `work` with these instructions. They reach only what is inlined, so the closure and
    /// all that it calls need `#[inline(always)]`.
    ///
    /// The `FnOnce` bound matters: a closure handed straight to `pulp` is called through a shim
    /// that is not inlined, and silently gets the baseline's instructions.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        self.0.dispatch(work)
    }
}

/// The integer at or below `value`, and how far past it `value` is.
#[inline(always)]
pub fn split(value: f32) -> (i32, f32) {
    let (nearest, integer) = round(value);
    let above = nearest > value;
    let below = if above { nearest - 1.0 } else { nearest };
    (integer.wrapping_sub(i32::from(above)), value - below)
}

/// The kernels' complex number for rustfft's, which is less aligned.
#[inline(always)]
pub fn aligned(value: Complex32) -> Complex {
    Complex::new(value.re, value.im)
}

/// The way back.
#[inline(always)]
pub fn unaligned(value: Complex) -> Complex32 {
    Complex32::new(value.re, value.im)
}

#[inline(always)]
pub fn vector(cell: Cell) -> Vec4 {
    Vec4::from_array(bytemuck::cast(cell))
}

/// Adds `share` of `cell` to `sum`.
#[inline(always)]
pub fn accumulate(sum: &mut Cell, share: f32, cell: Cell) {
    *sum = bytemuck::cast((vector(*sum) + share * vector(cell)).to_array());
}

/// Starts loading `values[index]`, if there is one, into the cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch accesses no memory, whatever its address, and x86-64 always has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(values.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (values, index);
}

/// Starts loading each cache line of `values`.
#[inline(always)]
pub fn prefetch_all<T>(values: &[T]) {
    let per_line = 64 / size_of::<T>();
    (0..values.len() + per_line - 1)
        .step_by(per_line)
        .for_each(|index| prefetch(values, index));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_agrees_with_the_standard_library() {
        for value in (-40_000..40_000).map(|step| step as f32 / 128.0 + (step % 3) as f32 * 1e-3) {
            assert_eq!(split(value), (value.floor() as i32, value - value.floor()));
        }
    }
}
