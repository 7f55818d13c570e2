// Splits each image into the two sidebands of the Ewald sphere. blockIdx.y is the image.
// Sideband 0 is the one that the CTF's `sin χ + i·cos χ` belongs to.
#pragma once
#include "sample.cuh"

HELPER Complex sideband_value(const TablesDevice& tables, const Treatment& treatment,
                              const Complex* spectrum, int kx, int ky, unsigned sideband) {
  int index = spectrum_index(tables.plane, kx, ky);
  Aberration aberration = aberration_at(tables, treatment, index);
  Complex turn = unit(ctf_phase(treatment, kx, ky, treatment.sideband_frequency_scale, aberration));
  return times({turn.im, sideband ? -turn.re : turn.re},
               centred(spectrum[index], treatment, kx, ky, aberration));
}

// Pixels on or past dividing line `line` take sideband `beyond`, and the rest the other.
HELPER unsigned sideband_at(Sector sector, int kx, int ky, unsigned line, unsigned beyond) {
  bool passed = line == 0 ? !is_mirrored(kx, ky) : line < sector.lines_passed;
  return passed ? beyond : 1 - beyond;
}

// This thread's pixel of a half spectrum.
struct Pixel {
  int index, kx, ky;
  size_t len;

  HELPER explicit Pixel(Plane plane)
      : index(blockIdx.x * THREADS + threadIdx.x),
        kx(index % (plane.side / 2 + 1)),
        ky(frequency_at(index / (plane.side / 2 + 1), plane.side)),
        len(spectrum_len(plane)) {}

  HELPER size_t in(unsigned spectrum) const { return spectrum * len + index; }
};

KERNEL(THREADS) split_sidebands(Buffer<Complex> sidebands, TablesDevice tables, BatchDevice batch,
                                Buffer<Complex> spectra) {
  Pixel pixel(tables.plane);
  if (pixel.index >= pixel.len) return;
  const Treatment treatment = load(batch.treatments[blockIdx.y]);
  for (unsigned sideband = 0; sideband < 2; sideband++) {
    sidebands[pixel.in(2 * blockIdx.y + sideband)] = sideband_value(
        tables, treatment, &spectra[blockIdx.y * pixel.len], pixel.kx, pixel.ky, sideband);
  }
}

// The spectrum of a real image that has one sideband on each side of a dividing line.
KERNEL(THREADS) mix_sidebands(Buffer<Complex> mixed, TablesDevice tables, BatchDevice batch,
                              Buffer<Complex> spectra, unsigned line, unsigned beyond) {
  Pixel pixel(tables.plane);
  if (pixel.index >= pixel.len) return;
  const Treatment treatment = load(batch.treatments[blockIdx.y]);
  auto value_at = [&](int ky) {
    Sector sector = tables.sectors[spectrum_index(tables.plane, pixel.kx, ky)];
    return sideband_value(tables, treatment, &spectra[blockIdx.y * pixel.len], pixel.kx, ky,
                          sideband_at(sector, pixel.kx, ky, line, beyond));
  };
  int side = tables.plane.side;
  Complex value = value_at(pixel.ky);
  if (pixel.kx == 0 || 2 * pixel.kx == side) {
    value = hermitian_part(value, value_at(2 * pixel.ky == side ? pixel.ky : -pixel.ky));
  }
  mixed[pixel.in(blockIdx.y)] = value;
}

// One block for each image. Also divides by the factor that the two transforms bring.
KERNEL(THREADS) mask_images(Buffer<float> images, TablesDevice tables) {
  __shared__ float warp_sums[2][THREADS / 32];
  int len = tables.mask.len;
  float* image = &images[size_t(blockIdx.y) * len];
  float outside = 0, area = 0;
  for (int at = threadIdx.x; at < len; at += THREADS) {
    outside += tables.mask[at] * image[at];
    area += tables.mask[at];
  }
  outside = warp_sum(outside), area = warp_sum(area);
  if (threadIdx.x % 32 == 0) warp_sums[0][threadIdx.x / 32] = outside, warp_sums[1][threadIdx.x / 32] = area;
  __syncthreads();
  outside = area = 0;
  for (int warp = 0; warp < THREADS / 32; warp++) outside += warp_sums[0][warp], area += warp_sums[1][warp];
  float mean = area > 0 ? outside / area : 0;
  for (int at = threadIdx.x; at < len; at += THREADS) {
    image[at] = (image[at] + tables.mask[at] * (mean - image[at])) / len;
  }
}

// Keeps the pixels of a masked spectrum that lie farthest from its dividing line.
KERNEL(THREADS) keep_sectors(Buffer<Complex> sidebands, TablesDevice tables, Buffer<Complex> mixed,
                             unsigned line, unsigned beyond) {
  Pixel pixel(tables.plane);
  if (pixel.index >= pixel.len) return;
  Sector sector = tables.sectors[pixel.index];
  if (sector.owner != line) return;
  unsigned sideband = sideband_at(sector, pixel.kx, pixel.ky, line, beyond);
  sidebands[pixel.in(2 * blockIdx.y + sideband)] = mixed[pixel.in(blockIdx.y)];
}
