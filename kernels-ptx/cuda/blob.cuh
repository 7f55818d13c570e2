// Blob insertion. A thread owns one grid point and gathers the pixels within the blob's reach
// from every view of the batch, in registers, so there are no atomics.
#pragma once
#include "crossing.cuh"
#include "sample.cuh"
#include "shell.cuh"

HELPER int plane_width(Plane plane) { return plane.side / 2 + 1 + 2 * plane.margin; }
HELPER int plane_height(Plane plane) { return 2 * (plane.side / 2 + plane.margin) + 1; }

// Each pixel is read for dozens of grid points, so its datum and weight are worked out once.
// blockIdx.y is the image; every image has the same number of views.
KERNEL(THREADS) sample_planes(Buffer<Cell> planes, TablesDevice tables, BatchDevice batch,
                              Buffer<Complex> spectra, ImagesDevice images) {
  Plane plane = tables.plane;
  int width = plane_width(plane), cells = width * plane_height(plane), nyquist = plane.side / 2;
  int at = blockIdx.x * THREADS + threadIdx.x;
  if (at >= cells) return;
  unsigned image = blockIdx.y, views_per_image = unsigned(batch.views.len) / gridDim.y;
  int kx = at % width - plane.margin, ky = at / width - nyquist - plane.margin;
  Cell cell = {};
  if (abs(ky) <= nyquist && !images.bad[image]) {
    Span span = tables.spans[batch.views[image * views_per_image].first_span + ky + nyquist];
    if (span.first <= kx && kx <= span.last) {
      cell = sample<false>(tables, batch, spectra, image, 0, kx, ky);
    }
  }
  planes[size_t(image) * cells + at] = cell;
}

// Adds one view's pixels around `q` to `sum`. The window's side is the plane's margin; WINDOW is
// that number where it is known at compile time, and otherwise 0.
template <int WINDOW>
HELPER void gather(Cell& sum, float3 q, const View& view, const Buffer<Cell>& planes, Plane plane,
                   const float* blob, float samples_per_square) {
  float height = dot(q, xyz(view.normal)), kx = dot(q, xyz(view.x_dual)), ky = dot(q, xyz(view.y_dual));
  float above = samples_per_square * height * height;
  bool mirrored = kx < 0;
  if (mirrored) kx = -kx, ky = -ky;
  int window = WINDOW ? WINDOW : plane.margin, nyquist = plane.side / 2;
  float left = ceilf(kx - 0.5f * window), top = ceilf(ky - 0.5f * window);
  if (!(above < BLOB_SAMPLES && left <= nyquist && top <= nyquist && top > -nyquist - window)) return;
  float3 x_step = xyz(view.x_step), y_step = xyz(view.y_step);
  float xx = samples_per_square * dot(x_step, x_step), yy = samples_per_square * dot(y_step, y_step);
  float xy = 2 * samples_per_square * dot(x_step, y_step);
  int width = plane_width(plane);
  const Cell* first = &planes[size_t(view.image) * (width * plane_height(plane)) +
                              ((int(top) + nyquist + window) * width + int(left) + window)];
  Cell gathered = {};
#pragma unroll
  for (int y = 0; y < window; y++) {
    const Cell* row = first + y * width;
    float dy = top - ky + y, constant = fmaf(yy * dy, dy, above), linear = xy * dy;
#pragma unroll
    for (int x = 0; x < window; x++) {
      float dx = left - kx + x, distance = fmaf(fmaf(xx, dx, linear), dx, constant);
      // The middle pixels are nearly always within reach. Without a test, their loads overlap.
      if (WINDOW == 4 && (x == 1 || x == 2) && (y == 1 || y == 2)) {
        accumulate(gathered, blob[unsigned(fminf(distance, BLOB_SAMPLES))], load(row[x]));
      } else if (distance < BLOB_SAMPLES) {
        accumulate(gathered, blob[unsigned(distance)], load(row[x]));
      }
    }
  }
  accumulate(sum, 1, mirrored ? conjugate(gathered) : gathered);
}

// A block owns a brick of BLOB_BRICK_SIDE³ points, and each of its warps 4 × 4 × 2 of them. Every
// eight lanes have a cube of 2³, and visit only the views that come near it.
template <int WINDOW>
HELPER void insert_blobs(const SumsDevice& sums, Brick brick, const TablesDevice& tables,
                         const BatchDevice& batch, const Buffer<Cell>& planes, unsigned target) {
  static_assert(BLOB_BRICK_SIDE == 8 && BLOB_THREADS == 512, "the layout below");
  __shared__ float blob[BLOB_SAMPLES + 1];
  __shared__ Crossing crossing;
  for (int at = threadIdx.x; at < BLOB_SAMPLES; at += BLOB_THREADS) blob[at] = tables.blob[at];
  if (threadIdx.x == 0) blob[BLOB_SAMPLES] = 0;
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  int3 origin = {brick.origin[0], brick.origin[1], brick.origin[2]};
  int3 corner = {origin.x + 4 * (warp & 1), origin.y + 2 * (warp & 2), origin.z + 2 * (warp >> 2)};
  int3 point = {corner.x + (lane & 1) + (lane >> 2 & 2), corner.y + (lane >> 1 & 1) + (lane >> 3 & 2),
                corner.z + (lane >> 2 & 1)};
  bool inside = in_sphere(sums.grid, point) && holds(sums, point);
  bool any_inside = __any_sync(ALL_LANES, inside);
  float3 q = make_float3(point.x, point.y, point.z);
  float samples_per_square = BLOB_SAMPLES / (tables.blob_radius * tables.blob_radius);
  // Whether a view comes within the blob's reach of the cube of `side` points from `low`.
  auto touches = [&](const View& view, int3 low, int side) {
    float3 reach = {0.5f * (side - 1), 0.5f * (side - 1), 0.5f * (side - 1)};
    float3 normal = xyz(view.normal), centre = add_scaled(make_float3(low.x, low.y, low.z), 1, reach);
    return fabsf(dot(normal, centre)) <= dot(magnitudes(normal), reach) + tables.blob_radius;
  };
  Cell sum = {};
  for (unsigned first = 0; first < batch.views.len; first += VIEWS_PER_ROUND) {
    if (first > 0) __syncthreads();
    crossing.find(batch, first, batch.views.len, [&](const View& view) {
      return view.target == target && touches(view, origin, BLOB_BRICK_SIDE);
    });
    for (int listed = 0; any_inside && listed < crossing.count; listed += 32) {
      auto view_at = [&](int at) { return load(batch.views[first + crossing.views[listed + at]]); };
      // Each lane tries one view on the warp's four cubes.
      bool has_view = listed + lane < crossing.count;
      View tried = view_at(has_view ? lane : 0);
      unsigned near = 0;
#pragma unroll
      for (int cube = 0; cube < 4; cube++) {
        int3 low = {corner.x + 2 * (cube & 1), corner.y + (cube & 2), corner.z};
        unsigned found = __ballot_sync(ALL_LANES, has_view && touches(tried, low, 2));
        if (lane / 8 == cube) near = found;
      }
      for (; near; near &= near - 1) {
        gather<WINDOW>(sum, q, view_at(__ffs(near) - 1), planes, tables.plane, blob, samples_per_square);
      }
      __syncwarp();
    }
  }
  if (inside && sum.weight != 0) add_to_sums(sums, point, sum);
}

// The gather waits on its loads, so it pays to spend fewer registers on more warps.
#define BLOB_KERNEL(name, window)                                                          \
  KERNEL(BLOB_THREADS, 3) name(SumsDevice sums, Buffer<Brick> bricks, TablesDevice tables, \
                               BatchDevice batch, Buffer<Cell> planes, unsigned target) {  \
    insert_blobs<window>(sums, bricks[blockIdx.x], tables, batch, planes, target);         \
  }

BLOB_KERNEL(insert_blobs_usual, USUAL_BLOB_WINDOW)
BLOB_KERNEL(insert_blobs_any, 0)
