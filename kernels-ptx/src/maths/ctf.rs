//! Shift and CTF: from a pixel of a raw spectrum to its datum and weight, and the way back.
//!
//! `k` is a pixel's frequency, in pixels of the spectrum.

use cumirror::gpu::fast;
use glam::Vec2;

use super::angles::quick_unit;
use crate::types::{Cell, Complex, Correction, Plane, Treatment};

/// The magnitude below which no CTF falls.
const LEAST_CTF: f32 = 1e-8;

/// What an optics group's aberrations and its detector do to one pixel.
#[derive(Clone, Copy)]
pub struct Aberration {
    /// The phase that is taken from the CTF's.
    pub even: f32,
    /// The phase that is taken from the datum's.
    pub odd: f32,
    /// Multiplies the datum.
    pub gain: f32,
}

impl Aberration {
    /// That of perfect optics.
    pub const NONE: Self = Self {
        even: 0.0,
        odd: 0.0,
        gain: 1.0,
    };

    /// Where an image's three half spectra start in [`Tables::aberrations`](crate::Tables), if it has any.
    #[inline(always)]
    pub fn starts(treatment: &Treatment, plane: Plane) -> Option<[usize; 3]> {
        let len = plane.spectrum_len();
        let first = treatment.aberrations.checked_sub(1)? as usize * 3 * len;
        Some([first, first + len, first + 2 * len])
    }

    /// That of the pixel at `index` of a half spectrum. `table` reads one of the tables' aberrations.
    #[inline(always)]
    pub fn at(
        treatment: &Treatment,
        plane: Plane,
        index: usize,
        table: impl Fn(usize) -> f32,
    ) -> Self {
        match Self::starts(treatment, plane) {
            None => Self::NONE,
            Some([even, odd, gain]) => Self {
                even: table(even + index),
                odd: table(odd + index),
                gain: table(gain + index),
            },
        }
    }
}

/// The value of a quadratic form.
#[inline(always)]
pub fn quadratic(form: [f32; 3], k: Vec2) -> f32 {
    (form[0] * k.x + form[1] * k.y) * k.x + form[2] * k.y * k.y
}

/// The angle whose sine is the CTF, with each squared frequency multiplied by `frequency_scale`.
#[inline(always)]
pub fn phase(treatment: &Treatment, k: Vec2, frequency_scale: f32, aberration: Aberration) -> f32 {
    let frequency = frequency_scale * quadratic(treatment.frequency, k);
    frequency_scale * quadratic(treatment.defocus, k)
        + treatment.spherical * frequency * frequency
        + (treatment.phase - aberration.even)
}

/// Whether [`envelope`] is anything but 1.
#[inline(always)]
pub fn has_envelope(treatment: &Treatment) -> bool {
    treatment.envelope != 0.0 || treatment.dose != 0.0
}

/// The fading by the B factor and the dose. The critical exposure is Grant and Grigorieff's.
#[inline]
pub fn envelope(treatment: &Treatment, k: Vec2) -> f32 {
    let frequency = quadratic(treatment.frequency, k);
    let mut exponent = treatment.envelope * frequency;
    if treatment.dose != 0.0 {
        let critical_exposure = 0.245 * fast::powf(frequency, -0.8325) + 2.81;
        exponent += fast::divide(treatment.dose, critical_exposure);
    }
    exponent.exp2()
}

/// The CTF of one pixel, or 1 if there is none.
#[inline(always)]
pub fn value(
    correction: &Correction,
    treatment: &Treatment,
    k: Vec2,
    aberration: Aberration,
) -> f32 {
    if correction.enabled == 0 {
        return 1.0;
    }
    let (phase, envelope) = (phase(treatment, k, 1.0, aberration), envelope(treatment, k));
    from_parts(correction, treatment, phase, quick_unit(phase).im, envelope)
}

/// The CTF, from its [`phase`], the sine of that, and its [`envelope`].
#[inline(always)]
pub fn from_parts(
    correction: &Correction,
    treatment: &Treatment,
    phase: f32,
    sine: f32,
    envelope: f32,
) -> f32 {
    let is_intact = (correction.intact_first_peak != 0) & (phase.abs() < 0.5);
    let mut ctf = envelope * if is_intact { 1.0 } else { sine };
    if correction.amplitude_only != 0 {
        ctf = ctf.abs();
    }
    if correction.sign_only != 0 {
        ctf = sign(ctf);
    }
    away_from_zero(treatment.ctf_scale * ctf)
}

/// Whether [`plain_value`] is the CTF of all these images, and [`weighted`] corrects it.
pub fn is_plain(correction: &Correction, treatments: &[Treatment]) -> bool {
    let by = correction;
    let options = by.intact_first_peak | by.amplitude_only | by.sign_only | by.inverted;
    let is_sine = |one: &Treatment| {
        !has_envelope(one) && one.ctf_scale == 1.0 && (one.premultiplied, one.aberrations) == (0, 0)
    };
    by.enabled != 0 && options == 0 && treatments.iter().all(is_sine)
}

/// A CTF that is a sine and no more. It reads only half of the treatment.
#[inline(always)]
pub fn plain_value(treatment: &Treatment, k: Vec2) -> f32 {
    away_from_zero(quick_unit(phase(treatment, k, 1.0, Aberration::NONE)).im)
}

#[inline(always)]
fn sign(value: f32) -> f32 {
    if value < 0.0 { -1.0 } else { 1.0 }
}

#[inline(always)]
fn away_from_zero(ctf: f32) -> f32 {
    let least = if ctf < 0.0 { -LEAST_CTF } else { LEAST_CTF };
    if ctf.abs() < LEAST_CTF { least } else { ctf }
}

/// The angle that moves the particle to the centre, and undoes the odd aberrations.
#[inline(always)]
fn centring_phase(treatment: &Treatment, k: Vec2, aberration: Aberration) -> f32 {
    treatment.shift[0] * k.x + treatment.shift[1] * k.y - aberration.odd
}

/// A raw pixel of the centred particle, on the common scale.
#[inline(always)]
pub fn centred(raw: Complex, treatment: &Treatment, k: Vec2, aberration: Aberration) -> Complex {
    raw * quick_unit(centring_phase(treatment, k, aberration))
        * (treatment.data_scale * aberration.gain)
}

/// The datum and the weight of a [`centred`] pixel in the usual way: times the CTF, and its square.
#[inline(always)]
pub fn weighted(value: Complex, ctf: f32, treatment: &Treatment) -> Cell {
    Cell::new(value * ctf, treatment.weight_scale * (ctf * ctf))
}

/// The same with every option.
#[inline(always)]
pub fn corrected(value: Complex, ctf: f32, correction: &Correction, treatment: &Treatment) -> Cell {
    let is_premultiplied = treatment.premultiplied != 0;
    let (mut factor, mut weight) = (if is_premultiplied { 1.0 } else { ctf }, ctf * ctf);
    if correction.inverted != 0 {
        let is_strong = ctf.abs() >= correction.min_ctf;
        factor = if is_strong { 1.0 / ctf } else { ctf };
        weight = if is_strong { 1.0 } else { ctf.abs() };
    }
    Cell::new(value * factor, treatment.weight_scale * weight)
}

/// From a raw pixel to its datum and weight.
#[inline(always)]
pub fn sample(
    raw: Complex,
    correction: &Correction,
    treatment: &Treatment,
    k: Vec2,
    aberration: Aberration,
) -> Cell {
    let ctf = value(correction, treatment, k, aberration);
    corrected(
        centred(raw, treatment, k, aberration),
        ctf,
        correction,
        treatment,
    )
}

/// What becomes of the cell at frequency zero.
#[inline(always)]
pub fn at_origin(cell: Cell, correction: &Correction) -> Cell {
    Cell::new(cell.datum() * correction.origin_scale, cell.weight)
}

/// How much of a pixel is left in an image with this CTF.
#[inline(always)]
pub fn transfer(ctf: f32, treatment: &Treatment) -> f32 {
    match treatment.premultiplied {
        0 => ctf,
        _ => ctf * ctf,
    }
}

/// What the microscope multiplies a pixel of a slice by: all that [`sample`] undoes.
#[inline(always)]
pub fn microscope_factor(
    ctf: f32,
    treatment: &Treatment,
    k: Vec2,
    aberration: Aberration,
) -> Complex {
    let size = match treatment.aberrations {
        0 => transfer(ctf, treatment),
        _ => transfer(ctf, treatment) / aberration.gain,
    };
    quick_unit(-centring_phase(treatment, k, aberration)) * size
}
