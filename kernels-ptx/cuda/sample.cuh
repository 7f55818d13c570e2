// Shift and CTF: from a pixel of a raw spectrum to its datum and weight.
// The CPU engine's `sample.rs` has the same functions under the same names.
#pragma once
#include "common.cuh"

struct Aberration {
  float even, odd, gain;
};

HELPER Aberration aberration_at(const TablesDevice& tables, const Treatment& treatment, int index) {
  if (!treatment.aberrations) return {0, 0, 1};
  int len = spectrum_len(tables.plane);
  const float* even = &tables.aberrations[size_t(treatment.aberrations - 1) * 3 * len + index];
  return {__ldg(even), __ldg(even + len), __ldg(even + 2 * len)};
}

// For the hardware's sine and cosine, which are right to 10⁻⁶ between -π and π. That is finer than
// float32 holds a phase of several turns.
HELPER float radians_within_turn(float half_turns) {
  return 3.14159265f * fmaf(-2, rintf(0.5f * half_turns), half_turns);
}

HELPER float quadratic(const float (&form)[3], float kx, float ky) {
  return (form[0] * kx + form[1] * ky) * kx + form[2] * ky * ky;
}

HELPER float ctf_phase(const Treatment& treatment, float kx, float ky, float frequency_scale,
                       Aberration aberration) {
  float frequency = frequency_scale * quadratic(treatment.frequency, kx, ky);
  return frequency_scale * quadratic(treatment.defocus, kx, ky) +
         treatment.spherical * frequency * frequency + (treatment.phase - aberration.even);
}

// The B factor and the dose. The critical exposure is Grant and Grigorieff's.
HELPER float envelope(const Treatment& treatment, float kx, float ky) {
  float frequency = quadratic(treatment.frequency, kx, ky), exponent = treatment.envelope * frequency;
  if (treatment.dose != 0) {
    exponent += __fdividef(treatment.dose, 0.245f * __powf(frequency, -0.8325f) + 2.81f);
  }
  return exp2f(exponent);
}

HELPER float off_zero(float ctf) { return ctf < 0 ? fminf(ctf, -LEAST_CTF) : fmaxf(ctf, LEAST_CTF); }

HELPER float ctf_value(const Correction& correction, const Treatment& treatment, float kx, float ky,
                       Aberration aberration) {
  float phase = ctf_phase(treatment, kx, ky, 1, aberration);
  float ctf = correction.intact_first_peak && fabsf(phase) < 0.5f ? 1 : __sinf(radians_within_turn(phase));
  ctf *= envelope(treatment, kx, ky);
  if (correction.amplitude_only) ctf = fabsf(ctf);
  if (correction.sign_only) ctf = ctf < 0 ? -1 : 1;
  return off_zero(ctf * treatment.ctf_scale);
}

HELPER Complex centred(Complex raw, const Treatment& treatment, float kx, float ky,
                       Aberration aberration) {
  float turn = radians_within_turn(treatment.shift[0] * kx + treatment.shift[1] * ky - aberration.odd);
  Complex value = times(raw, {__cosf(turn), __sinf(turn)});
  float scale = treatment.data_scale * aberration.gain;
  return {scale * value.re, scale * value.im};
}

HELPER Cell corrected(Complex value, float ctf, const Correction& correction,
                      const Treatment& treatment) {
  float factor = treatment.premultiplied ? 1 : ctf, weight = ctf * ctf;
  if (correction.inverted) {
    bool strong = fabsf(ctf) >= correction.min_ctf;
    factor = strong ? 1 / ctf : ctf;
    weight = strong ? 1 : fabsf(ctf);
  }
  return {factor * value.re, factor * value.im, treatment.weight_scale * weight, 0};
}

// RELION leaves the even Zernike terms out of the CTF from which it weights the sidebands' overlap.
HELPER Aberration in_sideband_weight(Aberration aberration, const Correction& correction) {
  if (correction.overlap_weighting) aberration.even = 0;
  return aberration;
}

HELPER float sideband_weight(float ctf, const Correction& correction, const Treatment& treatment,
                             float kx, float ky) {
  if (correction.overlap_weighting) {
    float distance = sqrtf(fmaxf(kx * kx + ky * ky, 1));
    float apart = fminf(1, fabsf(quadratic(treatment.separation, kx, ky)) / distance);
    float overlap = 0.63661977f * (acosf(apart) - apart * sqrtf(1 - apart * apart));
    ctf = 0.5f * (1 + overlap * (2 * fabsf(ctf) - 1));
  }
  return treatment.weight_scale * ctf * ctf;
}

// Whether a pixel is in the half of the spectrum that is stored only as its conjugate mate.
HELPER bool is_mirrored(int kx, int ky) { return kx < 0 || (kx == 0 && ky < 0); }

// One pixel of a view's full spectrum, as it is read from memory.
struct Reading {
  Treatment treatment;
  Complex raw;
  // Those of the pixel that is stored.
  int kx, ky, index;
  bool mirrored;
};

// `spectra` holds a half spectrum for each image or, with SIDEBANDS, two that are already centred
// and corrected. The mate of a pixel on one side of the Ewald sphere lies on the other.
template <bool SIDEBANDS>
HELPER Reading read_pixel(const TablesDevice& tables, const BatchDevice& batch,
                          const Buffer<Complex>& spectra, unsigned image, unsigned sideband, int kx,
                          int ky) {
  bool mirrored = is_mirrored(kx, ky);
  if (mirrored) kx = -kx, ky = -ky;
  int index = spectrum_index(tables.plane, kx, ky);
  unsigned spectrum = SIDEBANDS ? 2 * image + (sideband ^ mirrored) : image;
  Complex raw = spectra[size_t(spectrum) * unsigned(spectrum_len(tables.plane)) + unsigned(index)];
  return {load(batch.treatments[image]), raw, kx, ky, index, mirrored};
}

// PLAIN is for a batch of which `Sources::is_plain` holds. It reads half of each treatment, and
// insertion is bound by its loads.
template <bool SIDEBANDS, bool PLAIN = false>
HELPER Cell weigh(const TablesDevice& tables, const Reading& pixel) {
  const auto& [treatment, raw, kx, ky, index, mirrored] = pixel;
  const Correction& correction = tables.correction;
  Cell cell;
  if (PLAIN) {
    constexpr Aberration NONE = {0, 0, 1};
    float ctf = off_zero(__sinf(radians_within_turn(ctf_phase(treatment, kx, ky, 1, NONE))));
    Complex value = centred(raw, treatment, kx, ky, NONE);
    cell = {ctf * value.re, ctf * value.im, treatment.weight_scale * (ctf * ctf), 0};
  } else {
    Aberration aberration = aberration_at(tables, treatment, index);
    if (SIDEBANDS) aberration = in_sideband_weight(aberration, correction);
    float ctf = correction.enabled ? ctf_value(correction, treatment, kx, ky, aberration) : 1;
    cell = SIDEBANDS ? Cell{raw.re, raw.im, sideband_weight(ctf, correction, treatment, kx, ky), 0}
                     : corrected(centred(raw, treatment, kx, ky, aberration), ctf, correction, treatment);
  }
  if (index == 0) cell.re *= correction.origin_scale, cell.im *= correction.origin_scale;
  return mirrored ? conjugate(cell) : cell;
}

template <bool SIDEBANDS>
HELPER Cell sample(const TablesDevice& tables, const BatchDevice& batch,
                   const Buffer<Complex>& spectra, unsigned image, unsigned sideband, int kx,
                   int ky) {
  return weigh<SIDEBANDS>(tables, read_pixel<SIDEBANDS>(tables, batch, spectra, image, sideband, kx, ky));
}
