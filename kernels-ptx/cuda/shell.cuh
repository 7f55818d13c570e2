// How the points of the sums are reached.
#pragma once
#include "common.cuh"

// Whether the sums have the point `q`, whose x is not negative.
HELPER bool holds(const SumsDevice& sums, int3 q) {
  int squared = radius_squared(q);
  return squared >= sums.shell.inner * sums.shell.inner && squared < sums.shell.outer * sums.shell.outer;
}

// This and the next two are for a point that the sums hold.
HELPER size_t index_of(const SumsDevice& sums, int3 q) {
  int reach = sums.shell.outer - 1;
  return __ldg(&sums.rows[(q.z + reach) * (2 * reach + 1) + q.y + reach]) + q.x;
}

HELPER Sum& sum_at(const SumsDevice& sums, int3 q) { return sums.cells[index_of(sums, q)]; }

// Zero where the sums hold nothing.
HELPER Cell read(const SumsDevice& sums, int3 q) {
  if (!holds(sums, q)) return {};
  const Sum& sum = sum_at(sums, q);
  return {sum.re, sum.im, sum.weight, 0};
}

HELPER void write(const SumsDevice& sums, int3 q, Cell cell) {
  sum_at(sums, q) = {cell.re, cell.im, cell.weight};
}

// This thread's point in a launch over the box around a shell. It may lie beyond the far faces.
HELPER int3 thread_point(Shell shell) {
  int3 at = thread_position();
  return make_int3(at.x, at.y - shell.outer + 1, at.z - shell.outer + 1);
}
