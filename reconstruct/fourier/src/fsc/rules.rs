//! The thresholds and formulas that every kind of FSC shares.

use std::f64::consts::PI;

/// The threshold for the resolution of two half maps.
pub const GOLD_STANDARD: f64 = 0.143;
/// A mask spreads the true phases this many shells into the random ones, so those stay uncorrected.
pub(crate) const GUARD_SHELLS: usize = 2;
/// A correlation this many standard deviations above that of noise is no chance.
const NOISE_SIGMAS: f64 = 4.0;

/// The correlation from a cross term and two powers. Where a power is 0, so is the correlation.
pub(crate) fn correlation([cross, first, second]: [f64; 3]) -> f64 {
    match cross / (first.sqrt() * second.sqrt()) {
        correlation if correlation.is_finite() => correlation.clamp(-1.0, 1.0),
        _ => 0.0,
    }
}

/// A masked correlation without the part that the maps with random phases have too.
pub(crate) fn corrected(masked: f64, randomised: f64) -> f64 {
    match randomised {
        1.0 => 0.0,
        own => (masked - own) / (1.0 - own),
    }
}

/// The highest correlation that noise reaches in a shell, which holds about 4πj² numbers.
pub(super) fn noise_limit(shell: usize) -> f64 {
    // On the scale of Fisher's transformation, the correlation of few numbers is normal too.
    (NOISE_SIGMAS / (4.0 * PI * (shell * shell) as f64).sqrt()).tanh()
}
