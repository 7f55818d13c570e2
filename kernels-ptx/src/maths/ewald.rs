//! The two sidebands of the Ewald sphere. Sideband 0 is the one that the CTF's `sin χ + i·cos χ`
//! belongs to.

use cumirror::gpu::fast;
use glam::Vec2;

use super::angles::unit;
use super::ctf::{self, Aberration, quadratic};
use crate::types::{Complex, Correction, Pixel, Sector, Treatment};

/// A raw pixel, centred and corrected for each sideband.
#[inline(always)]
pub fn sidebands(
    raw: Complex,
    treatment: &Treatment,
    k: Vec2,
    aberration: Aberration,
) -> [Complex; 2] {
    let scale = treatment.sideband_frequency_scale;
    let turn = unit(ctf::phase(treatment, k, scale, aberration));
    let (first, value) = (
        Complex::new(turn.im, turn.re),
        ctf::centred(raw, treatment, k, aberration),
    );
    [first * value, first.conjugate() * value]
}

/// The weight of a pixel of either sideband.
#[inline(always)]
pub fn weight(
    correction: &Correction,
    treatment: &Treatment,
    k: Vec2,
    mut aberration: Aberration,
) -> f32 {
    // RELION leaves the even Zernike terms out of the CTF from which it weights the overlap.
    if correction.overlap_weighting != 0 {
        aberration.even = 0.0;
    }
    let mut ctf = ctf::value(correction, treatment, k, aberration);
    if correction.overlap_weighting != 0 {
        let distance = fast::sqrt(k.length_squared().max(1.0));
        let apart = fast::divide(quadratic(treatment.separation, k).abs(), distance).min(1.0);
        ctf = 0.5 * (1.0 + overlap(apart) * (2.0 * ctf.abs() - 1.0));
    }
    treatment.weight_scale * ctf * ctf
}

/// The share of a disc that another covers, whose centre lies `apart` diameters away, at most 1.
#[inline(always)]
fn overlap(apart: f32) -> f32 {
    /// With the highest power first, the polynomial for `acos(x) / √(1 - x)` that Abramowitz and Stegun
    /// give as 4.4.46.
    const TERMS: [f32; 8] = [
        -0.001_262_491_1,
        0.006_670_09,
        -0.017_088_126,
        0.030_891_88,
        -0.050_174_303,
        0.088_978_99,
        -0.214_598_8,
        std::f32::consts::FRAC_PI_2,
    ];
    let angle = TERMS.iter().fold(0.0, |sum, term| sum * apart + term);
    std::f32::consts::FRAC_2_PI
        * fast::sqrt(1.0 - apart)
        * (angle - apart * fast::sqrt(1.0 + apart))
}

/// Pixels on or past dividing line `line` take sideband `beyond`, which is 0 or 1, and the rest the other.
#[inline(always)]
pub fn sideband_at(sector: Sector, pixel: Pixel, line: u32, beyond: u32) -> usize {
    let has_passed = match line {
        0 => !pixel.is_mirrored(),
        _ => line < sector.lines_passed,
    };
    usize::from(has_passed == (beyond != 0))
}

/// A pixel of an image of `len` pixels, whose outside fades to its `mean`. It is also divided by the
/// factor that the transforms before and after the masking bring.
#[inline(always)]
pub fn masked(pixel: f32, mask: f32, mean: f32, len: usize) -> f32 {
    (pixel + mask * (mean - pixel)) / len as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_overlap_is_that_of_two_discs() {
        for apart in (0..=1024).map(|step| f64::from(step) / 1024.0) {
            let area = apart.acos() - apart * (1.0 - apart * apart).sqrt();
            assert!(
                (f64::from(overlap(apart as f32)) - std::f64::consts::FRAC_2_PI * area).abs()
                    < 3e-7
            );
        }
    }
}
