//! Functions that are one to three instructions on a GPU, and good to about 22 bits there.
//!
//! They take numbers too small to be normal as zero. The host back end uses `f32`'s own methods.

macro_rules! approximations {
    ($($(#[$doc:meta])* $name:ident $instruction:literal $exact:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(x: f32) -> f32 {
            #[cfg(not(target_os = "cuda"))]
            return $exact(x);
            #[cfg(target_os = "cuda")]
            // SAFETY: the instruction only computes.
            unsafe {
                let y;
                std::arch::asm!(
                    concat!($instruction, ".approx.ftz.f32 {}, {};"),
                    out(reg32) y, in(reg32) x, options(pure, nomem, nostack)
                );
                y
            }
        }
    )*};
}

approximations! {
    /// One over the square root.
    rsqrt "rsqrt" |x: f32| x.sqrt().recip();
    /// The square root.
    sqrt "sqrt" f32::sqrt;
    /// One over `x`.
    recip "rcp" f32::recip;
    /// Two to the power of `x`.
    exp2 "ex2" f32::exp2;
    /// The logarithm to base two.
    log2 "lg2" f32::log2;
    /// The sine, whose absolute error grows beyond ±π.
    sin "sin" f32::sin;
    /// The cosine, whose absolute error grows beyond ±π.
    cos "cos" f32::cos;
}

/// `x` over `y`.
#[inline(always)]
pub fn divide(x: f32, y: f32) -> f32 {
    if cfg!(target_os = "cuda") {
        x * recip(y)
    } else {
        x / y
    }
}

/// `x`, which is not negative, to a power. The error grows with the result's exponent.
#[inline(always)]
pub fn powf(x: f32, power: f32) -> f32 {
    if cfg!(target_os = "cuda") {
        exp2(power * log2(x))
    } else {
        x.powf(power)
    }
}
