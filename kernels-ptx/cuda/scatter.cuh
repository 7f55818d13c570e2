// Trilinear and nearest-neighbour insertion.
//
// A warp owns the points of one brick. It sums the pixels that reach them in a tile, for a whole
// batch, and adds the tile to the sums once. Nothing is atomic and the order follows from the batch
// alone, so every run gives the same bits. The sum has two levels, so float32 stays accurate over
// millions of images.
#pragma once
#include "queue.cuh"
#include "sample.cuh"
#include "shell.cuh"
#include "tile.cuh"

// PLAIN is TRILINEAR with the simplest CTF: see `weigh`.
enum class Footprint { TRILINEAR, PLAIN, NEAREST };

// A block sorts out this many views at a time, with a bit for each. Its warps then wait for each
// other before the next round, so a usual batch has only one.
constexpr unsigned MARKS_PER_ROUND = 4096;
// The lanes that share the rows of one view. More lanes work the view out more often; fewer mix more
// views in each 32 pixels, whose loads then fall in more cache lines.
constexpr int LANES_PER_VIEW = 4;

union Marks {
  unsigned words[MARKS_PER_ROUND / 32];
  uint2 pairs[MARKS_PER_ROUND / 64];
};

HELPER int3 origin_of(const Brick& brick) { return {brick.origin[0], brick.origin[1], brick.origin[2]}; }

// Where the pixels lie that reach a brick's points. Those at a negative x are left to their mates.
HELPER Bounds catchment(int3 origin) {
  return bounds_of({max(origin.x - 1, 0), origin.y - 1, origin.z - 1},
                   {origin.x + BRICK_SIDE, origin.y + BRICK_SIDE, origin.z + BRICK_SIDE});
}

// Where the `nth` of the set bits is.
HELPER int nth_bit(uint2 bits, int nth) {
  bool high = nth >= __popc(bits.x);
  unsigned word = high ? bits.y : bits.x;
  if (high) nth -= __popc(bits.x);
  int at = 0;
#pragma unroll
  for (int step = 16; step > 0; step /= 2) {
    if (__popc(word << (32 - step - at)) <= nth) at += step;
  }
  return 32 * high + at;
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
  bool is_used = false;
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
    Rows rows = Rows::of<CURVED>(view, catchment(origin), tables);
    if (!has_view) rows.count = 0;
    bool is_bad = __ldg(&bad[view.image]);
    for (int nth = lane_index() % LANES_PER_VIEW; __any_sync(ALL_LANES, nth < rows.count); nth += LANES_PER_VIEW) {
      Row row = rows[nth];
      if (is_bad) row.len = 0;
      queue.push(row, index, view.image);
      while (queue.len() >= 32) step();
    }
  }

  // Each lane brings the marks of 64 consecutive views. Those of lane 0 start at `first`.
  HELPER void take_marked(uint2 marks, unsigned first) {
    Deal views(__popc(marks.x) + __popc(marks.y));
    if (views.total > 0 && !is_used) tile.clear(), is_used = true;
    for (int listed = 0; listed < views.total; listed += 32) {
      int nth = listed + lane_index(), owner = views.owner(nth);
      uint2 bits = {from_lane(owner, marks.x), from_lane(owner, marks.y)};
      unsigned index = first + 64 * owner + nth_bit(bits, nth - from_lane(owner, views.start));
      for (int taken = 0; taken < min(32, views.total - listed); taken += 32 / LANES_PER_VIEW) {
        int mine = taken + lane_index() / LANES_PER_VIEW;
        take_views(listed + mine < views.total, from_lane(mine, index));
      }
    }
  }

  HELPER void finish() {
    while (queue.len() > 0 || __any_sync(ALL_LANES, waits)) step();
    tile.spread(deposit);
  }
};

// The brick of one of this block's warps. Past the end of the list, it is one that gets no view.
HELPER Brick brick_of(const Buffer<Brick>& bricks, int warp) {
  unsigned at = blockIdx.x * SCATTER_WARPS + warp;
  return at < bricks.len ? bricks[at] : Brick{{}, 1, 1};
}

// Marks, for each of the block's bricks, the views from `first` that cross it. Each view is read once.
template <bool CURVED>
HELPER void mark_crossing(Marks* marks, const Buffer<Brick>& bricks, const BatchDevice& batch,
                          unsigned first, unsigned words, unsigned target) {
  Bounds boxes[SCATTER_WARPS];
#pragma unroll
  for (int i = 0; i < SCATTER_WARPS; i++) boxes[i] = catchment(origin_of(brick_of(bricks, i)));
#pragma unroll 4
  for (unsigned word = from_lane(0, threadIdx.x / 32); word < words; word += SCATTER_WARPS) {
    unsigned index = first + 32 * word + lane_index(), last = batch.views.len - 1;
    const View view = load(batch.views[min(index, last)]);
    bool wanted = index <= last && view.target == target;
#pragma unroll
    for (int i = 0; i < SCATTER_WARPS; i++) {
      unsigned found = __ballot_sync(ALL_LANES, wanted & crosses<CURVED>(view, boxes[i]));
      if (lane_index() == 0) marks[i].words[word] = found;
    }
  }
}

// Adds the other shares' tiles to the first, in order.
HELPER void merge_tiles(Tile* tiles, unsigned shares) {
  for (int at = lane_index(); at < Tile::POINTS; at += 32) {
    float4 sum = tiles[0].cells[at];
    for (unsigned share = 1; share < shares; share++) {
      float4 part = tiles[share].cells[at];
      sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, 0};
    }
    tiles[0].cells[at] = sum;
  }
  __syncwarp();
}

// Starts to fetch the brick's sums, which `add_tile` would otherwise wait for.
HELPER void prefetch_sums(const SumsDevice& sums, int3 origin) {
  for (int row = lane_index(); row < BRICK_SIDE * BRICK_SIDE; row += 32) {
    for (int x = 0; x < BRICK_SIDE; x += BRICK_SIDE - 1) {
      int3 q = {origin.x + x, origin.y + row % BRICK_SIDE, origin.z + row / BRICK_SIDE};
      if (holds(sums, q)) asm volatile("prefetch.global.L2 [%0];" : : "l"(&sum_at(sums, q)));
    }
  }
}

HELPER void add_tile(const SumsDevice& sums, const Tile& tile, int3 origin) {
  static_assert(BRICK_SIDE == 8, "a warp covers four rows");
  for (int y = lane_index() / 8; y < BRICK_SIDE; y += 4) {
    // All the loads of a column come before its stores, so that they overlap.
    Sum *targets[BRICK_SIDE], totals[BRICK_SIDE];
#pragma unroll
    for (int z = 0; z < BRICK_SIDE; z++) {
      int3 at = {lane_index() % 8, y, z}, q = {origin.x + at.x, origin.y + y, origin.z + z};
      targets[z] = holds(sums, q) ? &sum_at(sums, q) : nullptr;
    }
#pragma unroll
    for (int z = 0; z < BRICK_SIDE; z++) {
      if (targets[z]) totals[z] = *targets[z];
    }
#pragma unroll
    for (int z = 0; z < BRICK_SIDE; z++) {
      float4 part = tile.cells[Tile::index({lane_index() % 8, y, z})];
      if (targets[z] && part.z != 0) *targets[z] = {totals[z].re + part.x, totals[z].im + part.y, totals[z].weight + part.z};
    }
  }
}

// Each warp has one of the `bricks`. They are listed by their shares, most first, and the shares of
// a brick follow each other in one block.
template <Footprint FOOTPRINT, bool CURVED>
HELPER void scatter(const SumsDevice& sums, const Buffer<Brick>& bricks, const TablesDevice& tables,
                    const BatchDevice& batch, const Buffer<Complex>& spectra,
                    const Buffer<unsigned>& bad, unsigned target) {
  __shared__ Tile tiles[SCATTER_WARPS];
  __shared__ Marks marks[SCATTER_WARPS];
  __shared__ QueuedRows queues[SCATTER_WARPS];
  // The shuffle tells the compiler that the whole warp has the same value.
  int warp = from_lane(0, threadIdx.x / 32);
  const Brick brick = brick_of(bricks, warp);
  Scatter<FOOTPRINT, CURVED> work = {tables, batch, spectra, bad, tiles[warp], {queues[warp]}, origin_of(brick)};
  if (brick.shares > 1) tiles[warp].clear(), work.is_used = true;
  prefetch_sums(sums, origin_of(brick));
  for (unsigned first = 0; first < batch.views.len; first += MARKS_PER_ROUND) {
    unsigned pairs = (min(MARKS_PER_ROUND, unsigned(batch.views.len) - first) + 63) / 64;
    if (first > 0) __syncthreads();
    mark_crossing<CURVED>(marks, bricks, batch, first, 2 * pairs, target);
    __syncthreads();
#pragma unroll 1
    for (unsigned taken = 0; taken < pairs; taken += 32) {
      unsigned pair = taken + lane_index();
      bool is_mine = pair < pairs && (pair & (brick.shares - 1)) == brick.share;
      work.take_marked(is_mine ? marks[warp].pairs[pair] : uint2{}, first + 64 * taken);
    }
  }
  work.finish();
  if (brick_of(bricks, 0).shares > 1) __syncthreads();
  if (brick.share > 0 || !work.is_used) return;
  if (brick.shares > 1) merge_tiles(&tiles[warp], brick.shares);
  add_tile(sums, tiles[warp], origin_of(brick));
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
