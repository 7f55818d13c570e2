// How a loss changes with each view's rotation and shift, given the spectra of its gradient with
// respect to the images. The CPU engine's `gradient.rs` has the same sums.
//
// A block takes a band of one view's rows, so no two write to one place and the result repeats exactly.
#pragma once
#include "project.cuh"

// A warp covers 8 by 4 pixels at a time, which lie closer together in the cube than 32 in a row.
constexpr int BAND_COLUMNS = THREADS / GRADIENT_BAND_ROWS;

HELPER Complex between(Complex near, Complex far, float past) {
  return {fmaf(past, far.re - near.re, near.re), fmaf(past, far.im - near.im, near.im)};
}

// The real part of `weight` times the cube, interpolated at `q`: its slope along each axis. And the
// imaginary part itself.
struct Weighted {
  float3 real_slope;
  float imaginary;

  HELPER Weighted(const CubeDevice& cube, float3 q, Complex weight) {
    float3 below = {floorf(q.x), floorf(q.y), floorf(q.z)}, past = add_scaled(q, -1, below);
    Complex rows[4];
    float along_x[4];
#pragma unroll
    for (int row = 0; row < 4; row++) {
      Complex pair[2];
#pragma unroll
      for (int x = 0; x < 2; x++) {
        int3 at = {int(below.x) + x, int(below.y) + (row & 1), int(below.z) + (row >> 1)};
        float2 point = {0, 0};
        if (is_sliced(cube, at)) point = __ldg(reinterpret_cast<const float2*>(&point_at(cube, at)));
        pair[x] = times(weight, {point.x, point.y});
      }
      rows[row] = between(pair[0], pair[1], past.x);
      along_x[row] = pair[1].re - pair[0].re;
    }
    auto mix = [](float near, float far, float past) { return fmaf(past, far - near, near); };
    Complex near = between(rows[0], rows[1], past.y), far = between(rows[2], rows[3], past.y);
    real_slope = {mix(mix(along_x[0], along_x[1], past.y), mix(along_x[2], along_x[3], past.y), past.z),
                  mix(rows[1].re - rows[0].re, rows[3].re - rows[2].re, past.z), far.re - near.re};
    imaginary = mix(near.im, far.im, past.z);
  }
};

// Writes GRADIENT_TERMS sums for each band of each view.
KERNEL(THREADS) sum_gradients(Buffer<float> bands, CubeDevice cube, Buffer<Complex> spectra,
                              TablesDevice tables, BatchDevice batch) {
  const View view = load(batch.views[blockIdx.y]);
  int nyquist = tables.plane.side / 2;
  int row = blockIdx.x * GRADIENT_BAND_ROWS + threadIdx.x / BAND_COLUMNS, ky = row - nyquist;
  Span span = ky <= nyquist ? tables.spans[view.first_span + row] : Span{0, -1};
  float sums[GRADIENT_TERMS] = {};
  for (int kx = max(span.first, int(ky < 0)) + threadIdx.x % BAND_COLUMNS; kx <= span.last; kx += BAND_COLUMNS) {
    StoredPixel pixel(tables, batch, view.image, kx, ky);
    Complex weight = times(conjugate_if(true, spectra[pixel.first + pixel.index]), pixel.factor);
    float3 q = position<false>(view, kx, ky);
    float sign = q.x < 0 ? -1 : 1;
    q = {sign * q.x, sign * q.y, sign * q.z};
    Weighted at(cube, q, conjugate_if(sign < 0, weight));
    sums[0] += q.y * at.real_slope.z - q.z * at.real_slope.y;
    sums[1] += q.z * at.real_slope.x - q.x * at.real_slope.z;
    sums[2] += q.x * at.real_slope.y - q.y * at.real_slope.x;
    sums[3] += kx * sign * at.imaginary;
    sums[4] += ky * sign * at.imaginary;
  }

  __shared__ float of_warps[THREADS / 32][GRADIENT_TERMS];
#pragma unroll
  for (int term = 0; term < GRADIENT_TERMS; term++) {
    float sum = warp_sum(sums[term]);
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32][term] = sum;
  }
  __syncthreads();
  if (threadIdx.x >= GRADIENT_TERMS) return;
  float sum = 0;
  for (int warp = 0; warp < THREADS / 32; warp++) sum += of_warps[warp][threadIdx.x];
  bands[(blockIdx.y * gridDim.x + blockIdx.x) * GRADIENT_TERMS + threadIdx.x] = sum;
}
