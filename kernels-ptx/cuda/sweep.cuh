// One sweep of a batch over the grid, for any method of insertion.
//
// A warp owns the points of one brick. It sums what reaches them in a tile, for a whole batch, and
// adds the tile to the sums once. Nothing is atomic and the order follows from the batch alone, so
// every run gives the same bits. The sum has two levels, so float32 stays accurate over millions of
// images.
#pragma once
#include "clip.cuh"
#include "shell.cuh"
#include "tile.cuh"

// A block sorts out this many views at a time, with a bit for each. Its warps then wait for each
// other before the next round, so a usual batch has only one.
constexpr unsigned MARKS_PER_ROUND = 4096;

union Marks {
  unsigned words[MARKS_PER_ROUND / 32];
  uint2 pairs[MARKS_PER_ROUND / 64];
};

HELPER int3 origin_of(const Brick& brick) { return {brick.origin[0], brick.origin[1], brick.origin[2]}; }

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

// The brick of one of this block's warps. Past the end of the list, it is one that gets no view.
HELPER Brick brick_of(const Buffer<Brick>& bricks, int warp) {
  unsigned at = blockIdx.x * SCATTER_WARPS + warp;
  return at < bricks.len ? bricks[at] : Brick{{}, 1, 1};
}

// Marks, for each of the block's bricks, the views from `first` that cross it. Each view is read once.
template <class Catchment, class Reaches>
HELPER void mark_crossing(Marks* marks, const Buffer<Brick>& bricks, const BatchDevice& batch,
                          unsigned first, unsigned words, unsigned target, Catchment catchment,
                          Reaches reaches) {
  Bounds boxes[SCATTER_WARPS];
#pragma unroll
  for (int i = 0; i < SCATTER_WARPS; i++) boxes[i] = catchment(origin_of(brick_of(bricks, i)));
#pragma unroll 4
  for (unsigned word = warp_index(); word < words; word += SCATTER_WARPS) {
    unsigned index = first + 32 * word + lane_index(), last = batch.views.len - 1;
    const View view = load(batch.views[min(index, last)]);
    bool wanted = index <= last && view.target == target;
#pragma unroll
    for (int i = 0; i < SCATTER_WARPS; i++) {
      unsigned found = __ballot_sync(ALL_LANES, wanted & reaches(view, boxes[i]));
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
      if (!targets[z] || part.z == 0) continue;
      // Marked as streaming, the sums leave more of the second-level cache to the images.
      __stcs(&targets[z]->re, totals[z].re + part.x);
      __stcs(&targets[z]->im, totals[z].im + part.y);
      __stcs(&targets[z]->weight, totals[z].weight + part.z);
    }
  }
}

// Each warp has one of the `bricks`. They are listed by their shares, most first, and the shares of
// a brick follow each other in one block.
//
// A brick gets the views for which `reaches(view, catchment(origin))` holds.
// `start(tile, origin)` gives the method's work on one tile. Its `take(count, index)` adds a
// view from each of the first `count` lanes, and its `finish()` whatever it has held back.
template <class Catchment, class Reaches, class Start>
HELPER void sweep(const SumsDevice& sums, const Buffer<Brick>& bricks, const BatchDevice& batch,
                  unsigned target, Catchment catchment, Reaches reaches, Start start) {
  __shared__ Tile tiles[SCATTER_WARPS];
  __shared__ Marks marks[SCATTER_WARPS];
  int warp = warp_index();
  const Brick brick = brick_of(bricks, warp);
  auto work = start(tiles[warp], origin_of(brick));
  bool is_used = brick.shares > 1;
  if (is_used) tiles[warp].clear();
  prefetch_sums(sums, origin_of(brick));
  for (unsigned first = 0; first < batch.views.len; first += MARKS_PER_ROUND) {
    unsigned pairs = (min(MARKS_PER_ROUND, unsigned(batch.views.len) - first) + 63) / 64;
    if (first > 0) __syncthreads();
    mark_crossing(marks, bricks, batch, first, 2 * pairs, target, catchment, reaches);
    __syncthreads();
#pragma unroll 1
    for (unsigned taken = 0; taken < pairs; taken += 32) {
      // Each lane brings the marks of 64 consecutive views.
      unsigned pair = taken + lane_index();
      bool is_mine = pair < pairs && (pair & (brick.shares - 1)) == brick.share;
      uint2 own = is_mine ? marks[warp].pairs[pair] : uint2{};
      Deal views(__popc(own.x) + __popc(own.y));
      if (views.total > 0 && !is_used) tiles[warp].clear(), is_used = true;
      for (int listed = 0; listed < views.total; listed += 32) {
        int nth = listed + lane_index(), owner = views.owner(nth);
        uint2 bits = {from_lane(owner, own.x), from_lane(owner, own.y)};
        int within = nth_bit(bits, nth - from_lane(owner, views.start));
        work.take(min(32, views.total - listed), first + 64 * (taken + owner) + within);
      }
    }
  }
  work.finish();
  if (brick_of(bricks, 0).shares > 1) __syncthreads();
  if (brick.share > 0 || !is_used) return;
  if (brick.shares > 1) merge_tiles(&tiles[warp], brick.shares);
  add_tile(sums, tiles[warp], origin_of(brick));
}
