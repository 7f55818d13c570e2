// What is done to the sums between insertion and division.
#pragma once
#include "shell.cuh"

// Adds each point of the plane x = 0 and the conjugate of its mate together.
KERNEL(THREADS) fold_plane(SumsDevice sums) {
  int side = 2 * sums.shell.outer - 1, at = thread_index();
  if (at >= side * side / 2) return;
  int3 q = {0, at % side - side / 2, at / side - side / 2};
  if (!holds(sums, q)) return;
  Cell cell = read(sums, q);
  accumulate(cell, 1, conjugate(read(sums, negated(q))));
  write(sums, q, cell);
  write(sums, negated(q), conjugate(cell));
}

HELPER Cell interpolate(const SumsDevice& sums, float3 q) {
  bool mirrored = q.x < 0;
  if (mirrored) q = {-q.x, -q.y, -q.z};
  float3 below = {floorf(q.x), floorf(q.y), floorf(q.z)}, past = add_scaled(q, -1, below);
  int3 first = make_int3(below.x, below.y, below.z);
  Cell sum = {};
  // Operators that map the grid onto itself need no neighbours.
  if (past.x + past.y + past.z == 0) {
    sum = read(sums, first);
  } else {
    for_each_corner(past, [&](int x, int y, int z, float share) {
      accumulate(sum, share, read(sums, {first.x + x, first.y + y, first.z + z}));
    });
  }
  return mirrored ? conjugate(sum) : sum;
}

// Points beyond the sphere keep their values.
KERNEL(THREADS) symmetrise(SumsDevice target, SumsDevice source, Buffer<Operator> operators) {
  int3 point = thread_point(source.shell);
  if (!holds(source, point)) return;
  if (!in_sphere(source.grid, point)) return write(target, point, read(source, point));
  float3 q = make_float3(point.x, point.y, point.z);
  Cell sum = {};
  for (int i = 0; i < operators.len; i++) {
    const Operator& term = operators[i];
    Cell cell = interpolate(source, {dot(xyz(term.matrix[0]), q), dot(xyz(term.matrix[1]), q),
                                     dot(xyz(term.matrix[2]), q)});
    Complex data = times({cell.re, cell.im}, unit(term.phase_per_z * q.z));
    accumulate(sum, 1, {data.re, data.im, cell.weight, 0});
  }
  write(target, point, sum);
}

KERNEL(THREADS) convolve(SumsDevice target, SumsDevice source, Buffer<Tap> taps) {
  int3 point = thread_point(source.shell);
  if (!holds(source, point)) return;
  Cell sum = {};
  for (int i = 0; i < taps.len; i++) {
    const Tap& tap = taps[i];
    int3 q = {point.x + tap.offset[0], point.y + tap.offset[1], point.z + tap.offset[2]};
    Cell cell = read(source, q.x < 0 ? negated(q) : q);
    accumulate(sum, tap.weight, q.x < 0 ? conjugate(cell) : cell);
  }
  write(target, point, sum);
}

KERNEL(THREADS) add_sums(SumsDevice target, SumsDevice source) {
  size_t at = thread_index();
  if (at >= target.cells.len) return;
  Sum sum = target.cells[at], more = source.cells[at];
  target.cells[at] = {sum.re + more.re, sum.im + more.im, sum.weight + more.weight};
}

// Exchanges a run of the sums with a buffer that the host can see.
KERNEL(THREADS) swap_cells(SumsDevice sums, Buffer<Sum> window, unsigned long long first) {
  size_t at = thread_index();
  if (at >= window.len || first + at >= sums.cells.len) return;
  Sum sum = window[at];
  window[at] = sums.cells[first + at];
  sums.cells[first + at] = sum;
}

// The largest weight at each squared radius of the sphere. Magnitudes are ordered as their bits
// are, with NaN last.
KERNEL(THREADS) largest_weights(Buffer<float> largest, SumsDevice sums) {
  int3 q = thread_point(sums.shell);
  float weight = in_sphere(sums.grid, q) ? read(sums, q).weight : 0;
  if (weight == 0) return;
  atomicMax(reinterpret_cast<unsigned*>(&largest[radius_squared(q)]), __float_as_uint(fabsf(weight)));
}

// Adds each weight to the total at its squared radius, in whole numbers, whose order does not matter.
KERNEL(THREADS) total_weights(Buffer<long long> totals, Buffer<float> largest, SumsDevice sums) {
  int3 q = thread_point(sums.shell);
  float weight = in_sphere(sums.grid, q) ? read(sums, q).weight : 0;
  if (weight == 0) return;
  int squared = radius_squared(q);
  unsigned long long units = __float2ll_rn(weight / largest[squared] * WEIGHT_UNITS);
  atomicAdd(reinterpret_cast<unsigned long long*>(&totals[squared]), units);
}
