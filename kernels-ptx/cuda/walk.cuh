// A block's walk over the pixels of a batch that fall in one brick of the grid.
//
// The brick's points are held in a tile in shared memory, whether pixels are added to them or
// interpolated from them.
#pragma once
#include "clip.cuh"
#include "crossing.cuh"
#include "deal.cuh"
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

  // Each lane brings one row.
  HELPER void visit_rows(Row row, unsigned view) const {
    Deal pixels(row.len);
    for (int pixel = lane_index(); pixel - lane_index() < pixels.total; pixel += 32) {
      int owner = pixels.owner(pixel);
      int kx = from_lane(owner, row.first_kx - pixels.start) + pixel, ky = from_lane(owner, row.ky);
      unsigned index = from_lane(owner, view);
      if (pixel < pixels.total) visit_pixel(load(batch.views[index]), kx, ky);
    }
  }

  // Warps take 32 rows of the crossing views at a time, until none are left.
  HELPER void visit_crossing(Bounds box, unsigned first_view, int rows_per_view) const {
    int rows = work.crossing.count * rows_per_view;
    while (true) {
      int taken = from_lane(0, lane_index() == 0 ? atomicAdd(&work.next_row, 32) : 0);
      if (taken >= rows) return;
      int at = taken + lane_index();
      unsigned index = 0;
      Row row = {};
      if (at < rows) {
        index = first_view + work.crossing.views[at / rows_per_view];
        row = Rows::of<CURVED>(load(batch.views[index]), box, tables)[at % rows_per_view];
      }
      visit_rows(row, index);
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
  Bounds box = bounds_of(origin, {origin.x + SIDE, origin.y + SIDE, origin.z + SIDE});
  unsigned begin = batch.views.len * brick.share / brick.shares;
  unsigned end = batch.views.len * (brick.share + 1) / brick.shares;
  for (unsigned first = begin; first < end; first += VIEWS_PER_ROUND) {
    if (threadIdx.x == 0) work.next_row = 0;
    work.crossing.find(batch, first, end, [&](const View& view) {
      return crosses<CURVED>(view, box) && wanted(view);
    });
    Walk<SIDE, CURVED, Visit>{tables, batch, work, origin, visit}.visit_crossing(box, first, rows_per_view);
    __syncthreads();
  }
}
