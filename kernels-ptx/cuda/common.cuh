// Arithmetic and indexing that the kernels share.
#pragma once
#include "arguments.cuh"

// The threads of a block and, optionally, how many blocks must fit a multiprocessor.
#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)
#define HELPER __device__ __forceinline__

using cumirror::Buffer;

constexpr unsigned ALL_LANES = 0xffffffffu;

HELPER float3 xyz(const float (&v)[3]) { return make_float3(v[0], v[1], v[2]); }
HELPER float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
HELPER float3 magnitudes(float3 v) { return make_float3(fabsf(v.x), fabsf(v.y), fabsf(v.z)); }
HELPER float3 add_scaled(float3 a, float scale, float3 b) {
  return make_float3(fmaf(scale, b.x, a.x), fmaf(scale, b.y, a.y), fmaf(scale, b.z, a.z));
}

HELPER Complex times(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

HELPER Complex unit(float half_turns) {
  Complex result;
  sincospif(half_turns, &result.im, &result.re);
  return result;
}

// The mean of `value` and the conjugate of `mate`.
HELPER Complex hermitian_part(Complex value, Complex mate) {
  return {0.5f * (value.re + mate.re), 0.5f * (value.im - mate.im)};
}

HELPER Cell conjugate(Cell cell) {
  cell.im = -cell.im;
  return cell;
}

HELPER void accumulate(Cell& sum, float share, Cell cell) {
  sum.re = fmaf(share, cell.re, sum.re);
  sum.im = fmaf(share, cell.im, sum.im);
  sum.weight = fmaf(share, cell.weight, sum.weight);
}

// Calls `visit(x, y, z, share)` for the eight grid points around a place that lies `past` the first.
template <class Visit>
HELPER void for_each_corner(float3 past, Visit visit) {
#pragma unroll
  for (int corner = 0; corner < 8; corner++) {
    int x = corner & 1, y = corner >> 1 & 1, z = corner >> 2;
    visit(x, y, z, (x ? past.x : 1 - past.x) * (y ? past.y : 1 - past.y) * (z ? past.z : 1 - past.z));
  }
}

// Reads a 16-byte-aligned struct that no running kernel writes, in 16-byte loads. The compiler
// drops the loads whose fields go unused.
template <class T>
HELPER T load(const T& source) {
  static_assert(alignof(T) == sizeof(float4), "needs 16-byte alignment");
  float4 parts[sizeof(T) / sizeof(float4)];
#pragma unroll
  for (int i = 0; i < sizeof(T) / sizeof(float4); i++) {
    parts[i] = __ldg(reinterpret_cast<const float4*>(&source) + i);
  }
  T result;
  memcpy(&result, parts, sizeof(T));
  return result;
}

template <class T>
HELPER T warp_sum(T value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
  return value;
}

HELPER size_t thread_index() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

// This thread's place in a launch over a box.
HELPER int3 thread_position() {
  return make_int3(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
                   blockIdx.z * blockDim.z + threadIdx.z);
}

// The frequency at index `at` of a transform of `side` points. Nyquist is positive.
HELPER int frequency_at(int at, int side) { return at > side / 2 ? at - side : at; }

HELPER int3 plus(int3 a, int3 b) { return make_int3(a.x + b.x, a.y + b.y, a.z + b.z); }
HELPER int3 negated(int3 q) { return make_int3(-q.x, -q.y, -q.z); }
HELPER int radius_squared(int3 q) { return q.x * q.x + q.y * q.y + q.z * q.z; }
HELPER bool in_sphere(Grid grid, int3 q) { return radius_squared(q) <= grid.radius * grid.radius; }

HELPER int spectrum_len(Plane plane) { return (plane.side / 2 + 1) * plane.side; }

HELPER int spectrum_index(Plane plane, int kx, int ky) {
  return (ky < 0 ? ky + plane.side : ky) * (plane.side / 2 + 1) + kx;
}
