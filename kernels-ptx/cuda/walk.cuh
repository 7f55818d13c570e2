// A block's walk over the pixels of a batch that fall in one brick of the grid.
//
// The brick's points are held in a tile in shared memory, whether pixels are added to them or
// interpolated from them.
#pragma once
#include "crossing.cuh"
#include "sample.cuh"

// The points of the tile for a brick of `SIDE`, x fastest.
template <int SIDE>
struct TileShape {
  // A pixel inside the brick reaches one point past its far faces.
  static constexpr int EDGE = SIDE + 1, POINTS = EDGE * EDGE * EDGE;

  static HELPER int index(int x, int y, int z) { return (z * EDGE + y) * EDGE + x; }

  static HELPER int3 point(const Brick& brick, int at) {
    return {brick.origin[0] + at % EDGE, brick.origin[1] + at / EDGE % EDGE,
            brick.origin[2] + at / (EDGE * EDGE)};
  }
};

// Lives in shared memory.
struct Worklist {
  Crossing crossing;
  int next_row;
};

// A box that holds the brick, moved so that a view's pixels can be taken as flat within it.
struct Bounds {
  float3 centre, reach;
};

// How far a sphere of this curvature lies from its tangent plane at `distance` from the origin.
HELPER float height_at(float curvature, float distance) {
  float flat = curvature * distance * distance;
  return 2 * flat / (1 + sqrtf(1 + 4 * curvature * flat));
}

template <int SIDE, bool CURVED>
HELPER Bounds bounds_for(const View& view, int3 origin) {
  constexpr float HALF = 0.5f * SIDE, REACH = HALF + BRICK_SLACK;
  Bounds bounds = {{origin.x + HALF, origin.y + HALF, origin.z + HALF}, {REACH, REACH, REACH}};
  if (!CURVED) return bounds;
  float distance = sqrtf(dot(bounds.centre, bounds.centre)), corner = 1.7320509f * REACH;
  float near = height_at(view.curvature, fmaxf(distance - corner, 0));
  float far = height_at(view.curvature, distance + corner);
  return {add_scaled(bounds.centre, -0.5f * (near + far), xyz(view.normal)),
          add_scaled(bounds.reach, 0.5f * fabsf(far - near), magnitudes(xyz(view.normal)))};
}

HELPER bool crosses(const View& view, Bounds bounds) {
  float3 normal = xyz(view.normal);
  return fabsf(dot(normal, bounds.centre)) <= dot(magnitudes(normal), bounds.reach);
}

// The lowest row of the view that can touch the brick, whatever its curvature.
template <int SIDE>
HELPER int first_row(const View& view, int3 origin) {
  Bounds bounds = bounds_for<SIDE, false>(view, origin);
  float3 dual = xyz(view.y_dual);
  return __float2int_ru(dot(dual, bounds.centre) - dot(magnitudes(dual), bounds.reach));
}

// The part of a row's span that lies in the box.
HELPER Span clip(Span span, const View& view, int ky, Bounds bounds) {
  float low = span.first, high = span.last;
  float3 centre = add_scaled(bounds.centre, -ky, xyz(view.y_step));
  auto narrow = [&](float step, float middle, float reach) {
    float pixels_per_point = __frcp_rn(fabsf(step) < LEAST_STEP ? LEAST_STEP : step);
    float a = (middle - reach) * pixels_per_point, b = (middle + reach) * pixels_per_point;
    low = fmaxf(low, fminf(a, b));
    high = fminf(high, fmaxf(a, b));
  };
  narrow(view.x_step[0], centre.x, bounds.reach.x);
  narrow(view.x_step[1], centre.y, bounds.reach.y);
  narrow(view.x_step[2], centre.z, bounds.reach.z);
  return low <= high ? Span{__float2int_ru(low), __float2int_rd(high)} : Span{0, -1};
}

// Spelled with explicit roundings: a pixel and its mate must land on exactly opposite points, and
// both engines must find the same nearest one.
template <bool CURVED>
HELPER float3 position(const View& view, float kx, float ky) {
  auto along = [&](int axis) {
    return __fadd_rn(__fmul_rn(kx, view.x_step[axis]), __fmul_rn(ky, view.y_step[axis]));
  };
  float3 flat = {along(0), along(1), along(2)};
  return CURVED ? add_scaled(flat, view.curvature * dot(flat, flat), xyz(view.normal)) : flat;
}

template <int SIDE, bool CURVED, class Visit>
struct Walk {
  const TablesDevice& tables;
  const BatchDevice& batch;
  Worklist& work;
  int3 origin;
  Visit visit;

  HELPER void visit_pixel(const View& view, int kx, int ky) const {
    float3 q = position<CURVED>(view, kx, ky), below = {floorf(q.x), floorf(q.y), floorf(q.z)};
    unsigned x = int(below.x) - origin.x, y = int(below.y) - origin.y, z = int(below.z) - origin.z;
    // On the plane x = 0 both a pixel and its mate qualify; the stored one is visited.
    if (max(x, max(y, z)) >= SIDE || (q.x == 0 && is_mirrored(kx, ky))) return;
    visit(view, kx, ky, TileShape<SIDE>::index(x, y, z), add_scaled(q, -1, below));
  }

  // Each lane brings one row's span. The warp deals their pixels out evenly, since spans are
  // short and unequal.
  HELPER void visit_spans(Span span, int ky, unsigned view) const {
    int lane = threadIdx.x % 32, len = span.last - span.first + 1, end = len;
    for (int step = 1; step < 32; step *= 2) {
      int before = __shfl_up_sync(ALL_LANES, end, step);
      if (lane >= step) end += before;
    }
    int total = __shfl_sync(ALL_LANES, end, 31), kx_offset = span.first - (end - len);
    for (int pixel = lane; pixel - lane < total; pixel += 32) {
      int owner = 0;
#pragma unroll
      for (int step = 16; step > 0; step /= 2) {
        if (__shfl_sync(ALL_LANES, end, owner + step - 1) <= pixel) owner += step;
      }
      int pixel_kx = __shfl_sync(ALL_LANES, kx_offset, owner) + pixel;
      int pixel_ky = __shfl_sync(ALL_LANES, ky, owner);
      unsigned pixel_view = __shfl_sync(ALL_LANES, view, owner);
      if (pixel < total) visit_pixel(load(batch.views[pixel_view]), pixel_kx, pixel_ky);
    }
  }

  // Warps take 32 rows of the crossing views at a time, until none are left.
  HELPER void visit_crossing(unsigned first_view, int rows_per_view) const {
    int lane = threadIdx.x % 32, rows = work.crossing.count * rows_per_view;
    int nyquist = tables.plane.side / 2;
    while (true) {
      int taken = __shfl_sync(ALL_LANES, lane == 0 ? atomicAdd(&work.next_row, 32) : 0, 0);
      if (taken >= rows) return;
      int row = taken + lane, ky = 0;
      unsigned index = 0;
      Span span = {0, -1};
      if (row < rows) {
        index = first_view + work.crossing.views[row / rows_per_view];
        const View view = load(batch.views[index]);
        Bounds bounds = bounds_for<SIDE, CURVED>(view, origin);
        ky = max(first_row<SIDE>(view, origin), -nyquist) + row % rows_per_view;
        if (ky <= nyquist) span = clip(tables.spans[view.first_span + ky + nyquist], view, ky, bounds);
      }
      visit_spans(span, ky, index);
    }
  }
};

// Calls `visit(view, kx, ky, at, past)` for each pixel in the brick of each view for which `wanted`
// holds. The pixel lies `past` the tile's point `at`. Over all bricks, exactly one of each pixel and
// its mate is visited. The whole block calls this, and meets before the first visit and after the last.
template <int SIDE, bool CURVED, class Wanted, class Visit>
HELPER void walk(const Brick& brick, const TablesDevice& tables, const BatchDevice& batch,
                 int rows_per_view, Wanted wanted, Visit visit) {
  __shared__ Worklist work;
  int3 origin = {brick.origin[0], brick.origin[1], brick.origin[2]};
  unsigned begin = batch.views.len * brick.share / brick.shares;
  unsigned end = batch.views.len * (brick.share + 1) / brick.shares;
  for (unsigned first = begin; first < end; first += VIEWS_PER_ROUND) {
    if (threadIdx.x == 0) work.next_row = 0;
    work.crossing.find(batch, first, end, [&](const View& view) {
      return crosses(view, bounds_for<SIDE, CURVED>(view, origin)) && wanted(view);
    });
    Walk<SIDE, CURVED, Visit>{tables, batch, work, origin, visit}.visit_crossing(first, rows_per_view);
    __syncthreads();
  }
}
