// Which pixels of a view lie in a box of the grid.
#pragma once
#include "common.cuh"

struct Bounds {
  float3 centre, reach;
};

// The box from `low` to `high`, with room for rounding.
HELPER Bounds bounds_of(int3 low, int3 high) {
  return {{0.5f * (low.x + high.x), 0.5f * (low.y + high.y), 0.5f * (low.z + high.z)},
          {0.5f * (high.x - low.x) + BRICK_SLACK, 0.5f * (high.y - low.y) + BRICK_SLACK,
           0.5f * (high.z - low.z) + BRICK_SLACK}};
}

// How far a sphere of this curvature lies from its tangent plane at `distance` from the origin.
HELPER float height_at(float curvature, float distance) {
  float flat = curvature * distance * distance;
  return 2 * flat / (1 + sqrtf(1 + 4 * curvature * flat));
}

// Moves and widens a box, so that a view's pixels can be taken as flat within it.
template <bool CURVED>
HELPER Bounds flattened(Bounds box, const View& view) {
  if (!CURVED) return box;
  float distance = sqrtf(dot(box.centre, box.centre)), corner = sqrtf(dot(box.reach, box.reach));
  float near = height_at(view.curvature, fmaxf(distance - corner, 0));
  float far = height_at(view.curvature, distance + corner);
  return {add_scaled(box.centre, -0.5f * (near + far), xyz(view.normal)),
          add_scaled(box.reach, 0.5f * fabsf(far - near), magnitudes(xyz(view.normal)))};
}

template <bool CURVED>
HELPER bool crosses(const View& view, Bounds box) {
  Bounds bounds = flattened<CURVED>(box, view);
  float3 normal = xyz(view.normal);
  return fabsf(dot(normal, bounds.centre)) <= dot(magnitudes(normal), bounds.reach);
}

// The pixels of one row of a view that may lie in a box.
struct Row {
  int ky, first_kx, len;
};

// The rows of a view that may touch a box, whatever its curvature.
struct Rows {
  int first_ky, count;
  // Between each pair of the box's faces, row `nth` runs `half` either way from `middle + nth·slope`.
  float middle[3], slope[3], half[3];
  const Span* spans;

  template <bool CURVED>
  static HELPER Rows of(const View& view, Bounds box, const TablesDevice& tables) {
    float3 dual = xyz(view.y_dual);
    float centre = dot(dual, box.centre), reach = dot(magnitudes(dual), box.reach);
    int nyquist = tables.plane.side / 2;
    Rows rows;
    rows.first_ky = max(__float2int_ru(centre - reach), -nyquist);
    rows.count = min(__float2int_rd(centre + reach), nyquist) - rows.first_ky + 1;
    rows.spans = &tables.spans[0] + int(view.first_span + rows.first_ky + nyquist);
    Bounds flat = flattened<CURVED>(box, view);
    auto between_faces = [&](int axis, float centre, float reach) {
      float step = view.x_step[axis];
      float pixels_per_point = __fdividef(1, fabsf(step) < LEAST_STEP ? LEAST_STEP : step);
      rows.middle[axis] = fmaf(-rows.first_ky, view.y_step[axis], centre) * pixels_per_point;
      rows.slope[axis] = -view.y_step[axis] * pixels_per_point;
      rows.half[axis] = reach * fabsf(pixels_per_point);
    };
    between_faces(0, flat.centre.x, flat.reach.x);
    between_faces(1, flat.centre.y, flat.reach.y);
    between_faces(2, flat.centre.z, flat.reach.z);
    return rows;
  }

  // Rows from `count` on are empty.
  HELPER Row operator[](int nth) const {
    int2 span = nth < count ? __ldg(reinterpret_cast<const int2*>(spans + nth)) : int2{0, -1};
    float low = -INFINITY, high = INFINITY;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
      float kx = fmaf(nth, slope[axis], middle[axis]);
      low = fmaxf(low, kx - half[axis]);
      high = fminf(high, kx + half[axis]);
    }
    int first = max(span.x, __float2int_ru(low)), last = min(span.y, __float2int_rd(high));
    return {first_ky + nth, first, first <= last ? last - first + 1 : 0};
  }
};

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
