// From the sums to the map. All three axes go through one transform of lines of the cube's side,
// and each is cropped as soon as it has been, so the padded cube is never held. These kernels lay
// the lines out in between. A thread's x runs along what it writes, and its y along what it reads.
#pragma once
#include "shell.cuh"

// Where one of the map's coordinates lies in the cube, whose centre is 0.
HELPER int in_cube(const Slab& slab, int at) {
  return at - slab.side / 2 + (at < slab.side / 2 ? slab.cube_side : 0);
}

// Lines along y, by z and column: data over weights within `core`, and zeros elsewhere. The map is
// the real part of the transform of these columns, so those that stand for their mates count twice.
KERNEL(THREADS) divide(Buffer<Complex> lines, SumsDevice sums, Buffer<Divisor> divisors,
                       Buffer<float> balanced, Shell core, Slab slab) {
  int3 at = thread_position();
  int side = slab.cube_side;
  if (at.x >= side || at.y >= SLAB || at.z >= side) return;
  int3 q = {slab.first + at.y, frequency_at(at.x, side), frequency_at(at.z, side)};
  int squared = radius_squared(q);
  Complex value = {0, 0};
  if (squared >= core.inner * core.inner && squared < core.outer * core.outer && in_sphere(sums.grid, q)) {
    size_t index = index_of(sums, q);
    Sum sum = sums.cells[index];
    Divisor divisor = divisors[squared];
    float weight = fmaxf(sum.weight + divisor.damping, divisor.floor);
    float scale = (q.x == 0 || 2 * q.x == side ? 1 : 2) * (balanced.len ? balanced[index] : 1);
    if (weight > 0) value = {scale * (sum.re / weight), scale * (sum.im / weight)};
  }
  lines[size_t(at.z * SLAB + at.y) * side + at.x] = value;
}

// Lines along z, by column and the map's y.
KERNEL(THREADS) turn_to_z(Buffer<Complex> lines, Buffer<Complex> along_y, Slab slab) {
  int3 at = thread_position();
  if (at.x >= slab.cube_side || at.y >= slab.side || at.z >= SLAB) return;
  lines[size_t(at.z * slab.side + at.y) * slab.cube_side + at.x] =
      along_y[size_t(at.x * SLAB + at.z) * slab.cube_side + in_cube(slab, at.y)];
}

// The band's sections, by column and the map's y.
KERNEL(THREADS) keep_band(Buffer<Complex> band, Buffer<Complex> along_z, Slab slab) {
  int3 at = thread_position();
  if (at.x >= slab.sections || at.y >= slab.side || at.z >= min(SLAB, slab.columns - slab.first)) return;
  band[size_t((slab.first + at.z) * slab.side + at.y) * slab.sections + at.x] =
      along_z[size_t(at.z * slab.side + at.y) * slab.cube_side + in_cube(slab, slab.first_section + at.x)];
}

// Lines along x, by section and the map's y.
KERNEL(THREADS) turn_to_x(Buffer<Complex> lines, Buffer<Complex> band, Slab slab) {
  int3 at = thread_position();
  if (at.x >= slab.cube_side || at.y >= SLAB || at.z >= slab.side) return;
  int section = slab.first + at.y;
  Complex value = {0, 0};
  if (at.x < slab.columns && section < slab.sections) {
    value = band[size_t(at.x * slab.side + at.z) * slab.sections + section];
  }
  lines[size_t(at.y * slab.side + at.z) * slab.cube_side + at.x] = value;
}

KERNEL(THREADS) crop_rows(Buffer<float> voxels, Buffer<Complex> along_x, Slab slab) {
  int3 at = thread_position();
  if (at.x >= slab.side || at.y >= slab.side || at.z >= SLAB) return;
  size_t row = at.z * slab.side + at.y;
  voxels[row * slab.side + at.x] = along_x[row * slab.cube_side + in_cube(slab, at.x)].re;
}
