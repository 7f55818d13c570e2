// Iterative density compensation, on a periodic cube with the grid's own side. The transforms
// are in place and in float64, since the weights span many orders of magnitude.
#pragma once
#include "shell.cuh"

// This thread's grid point, and its value in the half spectrum of the cube.
struct CubePoint {
  int3 q;
  int side;

  HELPER explicit CubePoint(Shell whole) : q(thread_point(whole)), side(2 * whole.outer - 1) {}

  HELPER double2& in(const Buffer<double>& cube) const {
    size_t row = (q.z < 0 ? q.z + side : q.z) * side + (q.y < 0 ? q.y + side : q.y);
    return reinterpret_cast<double2*>(&cube[0])[row * (side / 2 + 1) + q.x];
  }
};

// Divides the balanced weights by their blurred selves in `cube` (or, at the start, sets them to
// the weights), and leaves them in `cube` for the next round.
KERNEL(THREADS) rebalance(Buffer<float> balanced, Buffer<double> cube, SumsDevice sums,
                          Buffer<Divisor> divisors, unsigned start) {
  CubePoint point(sums.shell);
  if (max(point.q.x, max(point.q.y, point.q.z)) >= sums.shell.outer) return;
  double2& value = point.in(cube);
  int squared = radius_squared(point.q);
  float weight = 0;
  if (squared < sums.grid.radius * sums.grid.radius) {
    size_t at = index_of(sums, point.q);
    weight = start ? sums.cells[at].weight + divisors[squared].damping
                   : balanced[at] / fmax(hypot(value.x, value.y), double(LEAST_BLURRED_WEIGHT));
    balanced[at] = weight;
  }
  value = {weight, 0};
}

// Multiplies the cube, in real space, by `window` at each squared radius.
KERNEL(THREADS) apply_window(Buffer<double> cube, Buffer<double> window, int side) {
  int3 at = thread_position();
  if (max(at.x, max(at.y, at.z)) >= side) return;
  auto coordinate = [&](int i) { return i < side / 2 ? i : i - side; };
  int squared = radius_squared({coordinate(at.x), coordinate(at.y), coordinate(at.z)});
  cube[size_t(at.z * side + at.y) * (side + 1) + at.x] *= window[squared];
}
