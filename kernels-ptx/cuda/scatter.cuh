// Trilinear and nearest-neighbour insertion.
#pragma once
#include "queue.cuh"
#include "sample.cuh"
#include "sweep.cuh"

// PLAIN is TRILINEAR with the simplest CTF: see `weigh`.
enum class Footprint { TRILINEAR, PLAIN, NEAREST };

// The lanes that share the rows of one view. More lanes work the view out more often; fewer mix more
// views in each 32 pixels, whose loads then fall in more cache lines.
constexpr int LANES_PER_VIEW = 4;

// Where the pixels lie that reach a brick's points. Those at a negative x are left to their mates.
template <Footprint FOOTPRINT>
HELPER Bounds catchment(int3 origin) {
  Bounds box = bounds_of({max(origin.x - 1, 0), origin.y - 1, origin.z - 1},
                         plus(origin, {BRICK_SIDE, BRICK_SIDE, BRICK_SIDE}));
  // The nearest point is at most half a step away.
  if (FOOTPRINT == Footprint::NEAREST) box.reach = add_scaled(box.reach, -0.5f, {float(origin.x > 0), 1, 1});
  return box;
}

// A warp's work on its tile.
template <Footprint FOOTPRINT, bool CURVED>
struct Scatter {
  const TablesDevice& tables;
  const BatchDevice& batch;
  const Buffer<Complex>& spectra;
  const Buffer<unsigned>& bad;
  Tile& tile;
  PixelQueue queue;
  int3 origin;
  // A lane keeps its pixel for the next step when it had to wait.
  bool waits = false;
  QueuedPixel pixel = {};
  // Each step spreads the last one's deposit, while its own loads are under way.
  Deposit deposit = {{}, {NOWHERE}};

  HELPER void step() {
    bool has_pixel = queue.pop(!waits, pixel) || waits;
    const View view = load(batch.views[pixel.view]);
    Reading reading = read_pixel<CURVED>(tables, batch, spectra, pixel.image, view.sideband, pixel.kx, pixel.ky);
    tile.spread(deposit);

    float3 q = position<CURVED>(view, pixel.kx, pixel.ky), lowest = {floorf(q.x), floorf(q.y), floorf(q.z)};
    int3 below = {int(lowest.x) - origin.x, int(lowest.y) - origin.y, int(lowest.z) - origin.z};
    // On the plane x = 0 both a pixel and its mate qualify; the stored one is taken.
    bool adds = has_pixel & Tile::is_reached_from(below) & (q.x > 0 | (q.x == 0 & !reading.mirrored));
    waits = Tile::must_wait(adds, below);
    if (!adds || waits) below.x = NOWHERE;
    float3 past = add_scaled(q, -1, lowest);
    if (FOOTPRINT == Footprint::NEAREST) past = make_float3(past.x >= 0.5f, past.y >= 0.5f, past.z >= 0.5f);
    deposit = {weigh<CURVED, FOOTPRINT == Footprint::PLAIN>(tables, reading), below, past};
  }

  // Each LANES_PER_VIEW lanes bring a view, or none.
  HELPER void take_views(bool has_view, unsigned index) {
    const View view = load(batch.views[has_view ? index : 0]);
    Rows rows = Rows::of<CURVED>(view, catchment<FOOTPRINT>(origin), tables);
    if (!has_view) rows.count = 0;
    bool is_bad = __ldg(&bad[view.image]);
    for (int nth = lane_index() % LANES_PER_VIEW; __any_sync(ALL_LANES, nth < rows.count); nth += LANES_PER_VIEW) {
      Row row = rows[nth];
      if (is_bad) row.len = 0;
      queue.push(row, index, view.image);
      while (queue.len() >= 32) step();
    }
  }

  HELPER void take(int count, unsigned index) {
    for (int taken = 0; taken < count; taken += 32 / LANES_PER_VIEW) {
      int mine = taken + lane_index() / LANES_PER_VIEW;
      take_views(mine < count, from_lane(mine, index));
    }
  }

  HELPER void finish() {
    while (queue.len() > 0 || __any_sync(ALL_LANES, waits)) step();
    tile.spread(deposit);
  }
};

template <Footprint FOOTPRINT, bool CURVED>
HELPER void scatter(const SumsDevice& sums, const Buffer<Brick>& bricks, const TablesDevice& tables,
                    const BatchDevice& batch, const Buffer<Complex>& spectra,
                    const Buffer<unsigned>& bad, unsigned target) {
  __shared__ QueuedRows queues[SCATTER_WARPS];
  QueuedRows& queue = queues[warp_index()];
  sweep(sums, bricks, batch, target, catchment<FOOTPRINT>, crosses<CURVED>, [&](Tile& tile, int3 origin) {
    return Scatter<FOOTPRINT, CURVED>{tables, batch, spectra, bad, tile, {queue}, origin};
  });
}

#define SCATTER_KERNEL(name, footprint, curved)                                           \
  KERNEL(32 * SCATTER_WARPS, SCATTER_BLOCKS)                                              \
  name(SumsDevice sums, Buffer<Brick> bricks, TablesDevice tables, BatchDevice batch,     \
       Buffer<Complex> spectra, ImagesDevice images, unsigned target) {                   \
    scatter<footprint, curved>(sums, bricks, tables, batch, spectra, images.bad, target); \
  }

SCATTER_KERNEL(insert_trilinear, Footprint::TRILINEAR, false)
SCATTER_KERNEL(insert_plain, Footprint::PLAIN, false)
SCATTER_KERNEL(insert_sidebands, Footprint::TRILINEAR, true)
SCATTER_KERNEL(insert_nearest, Footprint::NEAREST, false)
