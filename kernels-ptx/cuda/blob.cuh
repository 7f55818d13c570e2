// Blob insertion. For each view in turn, a warp lists the points of its brick that are near the
// plane. Each lane then takes one, and gathers the pixels within the blob's reach.
#pragma once
#include "sample.cuh"
#include "sweep.cuh"

// As `Plane::skewed_cells` has it.
HELPER int plane_pitch(Plane plane) { return (plane.side / 2 + 1 + 2 * plane.margin + 4) / 8 * 8 + 3; }
HELPER int plane_height(Plane plane) { return 2 * (plane.side / 2 + plane.margin) + 1; }

// Each pixel is read for dozens of grid points, so its datum and weight are worked out once.
// blockIdx.y is the image; every image has the same number of views.
KERNEL(THREADS) sample_planes(Buffer<Cell> planes, TablesDevice tables, BatchDevice batch,
                              Buffer<Complex> spectra, ImagesDevice images) {
  Plane plane = tables.plane;
  int pitch = plane_pitch(plane), cells = pitch * plane_height(plane), nyquist = plane.side / 2;
  int at = blockIdx.x * THREADS + threadIdx.x;
  if (at >= cells) return;
  unsigned image = blockIdx.y, views_per_image = unsigned(batch.views.len) / gridDim.y;
  int kx = at % pitch - plane.margin, ky = at / pitch - nyquist - plane.margin;
  Cell cell = {};
  if (abs(ky) <= nyquist && !images.bad[image]) {
    Span span = tables.spans[batch.views[image * views_per_image].first_span + ky + nyquist];
    if (span.first <= kx && kx <= span.last) {
      cell = sample<false>(tables, batch, spectra, image, 0, kx, ky);
    }
  }
  planes[size_t(image) * cells + at] = cell;
}

// An address in shared memory that the compiler keeps in a register, and does not work out at each use.
template <class T>
HELPER T* held(T* shared) {
  return static_cast<T*>(__cvta_shared_to_generic(from_lane(0, unsigned(__cvta_generic_to_shared(shared)))));
}

// A brick is listed in groups of 4 × 4 × 2 points, one for each lane. The gather is bound by the
// cache lines that a warp's loads touch, so neighbours in the list are neighbours in the grid.
constexpr int POINT_GROUPS = Tile::POINTS / 32;

HELPER int3 group_start(int group) { return {2 * (group & 2), group & 4, 2 * (group & 1) + (group & 8) / 2}; }
HELPER int3 within_group() {
  int lane = lane_index();
  return {lane & 1 | lane >> 2 & 2, lane >> 1 & 1 | lane >> 3 & 2, lane >> 2 & 1};
}

// What the points near one view share. Squared distances are in steps of the blob's table.
struct Sheet {
  float3 normal, x_dual, y_dual;
  float xx, xy, yy;
  // The pixel at kx = ky = 0.
  const Cell* centre;
};

// A warp's work on its tile. The window's side is the plane's margin; WINDOW is that number where
// it is known at compile time, and otherwise 0.
template <int WINDOW>
struct Gather {
  const TablesDevice& tables;
  const BatchDevice& batch;
  const Buffer<Cell>& planes;
  // Ends with a zero, for all that is out of reach.
  const float* blob;
  // The points near the plane, and one more place, which takes the others.
  unsigned short* listed;
  Tile& tile;
  int3 origin;
  float samples_per_square;
  // Bit `n` says whether this lane's point of group `n` is wanted.
  unsigned wanted;

  HELPER float3 place(int index) const {
    int3 q = plus(origin, Tile::point(index));
    return make_float3(q.x, q.y, q.z);
  }

  HELPER float share_at(float distance) const { return blob[unsigned(fminf(distance, BLOB_SAMPLES))]; }

  HELPER Sheet sheet_of(const View& view) const {
    Plane plane = tables.plane;
    float3 x_step = xyz(view.x_step), y_step = xyz(view.y_step);
    size_t row = size_t(view.image) * plane_height(plane) + plane.side / 2 + plane.margin;
    return {xyz(view.normal),
            xyz(view.x_dual),
            xyz(view.y_dual),
            samples_per_square * dot(x_step, x_step),
            2 * samples_per_square * dot(x_step, y_step),
            samples_per_square * dot(y_step, y_step),
            &planes[row * plane_pitch(plane) + plane.margin]};
  }

  // Lists the points within the blob's reach of a plane, and returns how many there are.
  HELPER int list_near(float3 normal) const {
    int own = Tile::index(within_group()), count = 0;
    float lowest = dot(normal, place(own));
#pragma unroll
    for (int group = 0; group < POINT_GROUPS; group++) {
      int3 at = group_start(group);
      float height = fmaf(at.x, normal.x, fmaf(at.y, normal.y, fmaf(at.z, normal.z, lowest)));
      bool is_near = fabsf(height) < tables.blob_radius && wanted >> group & 1;
      unsigned near = __ballot_sync(ALL_LANES, is_near);
      listed[is_near ? count + rank_in(near) : Tile::POINTS] = Tile::index(at) + own;
      count += __popc(near);
    }
    __syncwarp();
    return count;
  }

  // Adds a square of pixels from `first`, which lies `offset` from the foot of the point. It reads
  // those for which `is_read(x, y, distance)` holds.
  template <int SIDE, class Test>
  HELPER void add_square(Cell& sum, const Sheet& sheet, const Cell* first, float2 offset, float above,
                         Test is_read) const {
    auto distance = [&](int x, int y) {
      float dx = offset.x + x, dy = offset.y + y;
      return fmaf(fmaf(sheet.xx, dx, sheet.xy * dy), dx, fmaf(sheet.yy * dy, dy, above));
    };
    // All the loads come first, so that they overlap.
    Cell cells[SIDE][SIDE];
#pragma unroll
    for (int y = 0; y < SIDE; y++, first += plane_pitch(tables.plane)) {
#pragma unroll
      for (int x = 0; x < SIDE; x++) cells[y][x] = is_read(x, y, distance(x, y)) ? load(first[x]) : Cell{};
    }
#pragma unroll
    for (int at = 0; at < SIDE * SIDE; at++) {
      int x = at % SIDE, y = at / SIDE;
      accumulate(sum, share_at(distance(x, y)), cells[y][x]);
    }
  }

  // The window starts at the pixel `first`, which lies `offset` from the foot of the point.
  HELPER Cell sum_window(const Sheet& sheet, const Cell* first, float2 offset, float above) const {
    Cell sum = {};
    if constexpr (WINDOW > 0) {
      // Only the corners are worth a test.
      add_square<WINDOW>(sum, sheet, first, offset, above, [](int x, int y, float distance) {
        return x % (WINDOW - 1) != 0 || y % (WINDOW - 1) != 0 || distance < BLOB_SAMPLES;
      });
    } else {
      // The blob cuts the plane in an ellipse, which small squares cover.
      constexpr int SIDE = 3;
      float scale = __fdividef(BLOB_SAMPLES + 1 - above, sheet.xx * sheet.yy - 0.25f * sheet.xy * sheet.xy);
      auto within = [&](float reach, float offset) {
        return int2{max(__float2int_ru(-reach - offset), 0),
                    min(__float2int_rd(reach - offset), tables.plane.margin - 1)};
      };
      int2 columns = within(sqrtf(scale * sheet.yy), offset.x), rows = within(sqrtf(scale * sheet.xx), offset.y);
#pragma unroll 1
      for (int top = rows.x; top <= rows.y; top += SIDE) {
#pragma unroll 1
        for (int left = columns.x; left <= columns.y; left += SIDE) {
          auto is_read = [&](int x, int y, float distance) {
            return (x <= columns.y - left) & (y <= rows.y - top) & (distance < BLOB_SAMPLES);
          };
          add_square<SIDE>(sum, sheet, first + (top * plane_pitch(tables.plane) + left),
                           {offset.x + left, offset.y + top}, above, is_read);
        }
      }
    }
    return sum;
  }

  HELPER void add_pixels(const Sheet& sheet, int index) const {
    float3 q = place(index);
    float height = dot(q, sheet.normal), kx = dot(q, sheet.x_dual), ky = dot(q, sheet.y_dual);
    float above = samples_per_square * height * height;
    bool mirrored = kx < 0;
    if (mirrored) kx = -kx, ky = -ky;
    int window = WINDOW ? WINDOW : tables.plane.margin, nyquist = tables.plane.side / 2;
    float left = ceilf(kx - 0.5f * window), top = ceilf(ky - 0.5f * window);
    if (!(left <= nyquist && top <= nyquist && top > -nyquist - window)) return;
    const Cell* first = sheet.centre + (int(top) * plane_pitch(tables.plane) + int(left));
    Cell gathered = sum_window(sheet, first, {left - kx, top - ky}, above);
    if (mirrored) gathered = conjugate(gathered);
    float4 sum = tile.cells[index];
    tile.cells[index] = {sum.x + gathered.re, sum.y + gathered.im, sum.z + gathered.weight, sum.w};
  }

  HELPER void take(int count, unsigned index) const {
    for (int lane = 0; lane < count; lane++) {
      const Sheet sheet = sheet_of(load(batch.views[from_lane(lane, index)]));
      int points = list_near(sheet.normal);
#pragma unroll 1
      for (int nth = lane_index(); nth < points; nth += 32) add_pixels(sheet, listed[nth]);
      __syncwarp();
    }
  }

  HELPER void finish() const {}
};

template <int WINDOW>
HELPER void insert_blobs(const SumsDevice& sums, const Buffer<Brick>& bricks, const TablesDevice& tables,
                         const BatchDevice& batch, const Buffer<Cell>& planes, unsigned target) {
  __shared__ float blob[BLOB_SAMPLES + 1];
  __shared__ unsigned short lists[SCATTER_WARPS][Tile::POINTS + 1];
  // The sweep synchronises the block before it gives out a view.
  for (int at = threadIdx.x; at < BLOB_SAMPLES; at += 32 * SCATTER_WARPS) blob[at] = tables.blob[at];
  if (threadIdx.x == 0) blob[BLOB_SAMPLES] = 0;
  unsigned short* listed = lists[warp_index()];
  float radius = tables.blob_radius;
  auto catchment = [](int3 origin) {
    constexpr int LAST = BRICK_SIDE - 1;
    return bounds_of(origin, plus(origin, {LAST, LAST, LAST}));
  };
  auto crosses_near = [&](const View& view, Bounds box) {
    float3 normal = xyz(view.normal);
    return fabsf(dot(normal, box.centre)) <= dot(magnitudes(normal), box.reach) + radius;
  };
  sweep(sums, bricks, batch, target, catchment, crosses_near, [&](Tile& tile, int3 origin) {
    unsigned wanted = 0;
    for (int group = 0; group < POINT_GROUPS; group++) {
      int3 q = plus(origin, plus(group_start(group), within_group()));
      wanted |= unsigned(in_sphere(sums.grid, q) && holds(sums, q)) << group;
    }
    return Gather<WINDOW>{tables, batch, planes, held(blob), held(listed), *held(&tile),
                          origin, BLOB_SAMPLES / (radius * radius), wanted};
  });
}

// Four blocks fit Hopper's shared memory.
#define BLOB_KERNEL(name, window)                                                     \
  KERNEL(32 * SCATTER_WARPS, 4)                                                       \
  name(SumsDevice sums, Buffer<Brick> bricks, TablesDevice tables, BatchDevice batch, \
       Buffer<Cell> planes, unsigned target) {                                        \
    insert_blobs<window>(sums, bricks, tables, batch, planes, target);                \
  }

BLOB_KERNEL(insert_blobs_usual, USUAL_BLOB_WINDOW)
BLOB_KERNEL(insert_blobs_any, 0)
