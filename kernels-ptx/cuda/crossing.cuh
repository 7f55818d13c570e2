// Few of a batch's views pass through any one brick. A block lists those first.
#pragma once
#include "deal.cuh"

constexpr unsigned VIEWS_PER_ROUND = 2048;

// Lives in shared memory.
struct Crossing {
  // In the batch's order, counted from the round's first view.
  unsigned short views[VIEWS_PER_ROUND];
  int count;
  // A bit for each view.
  unsigned marks[VIEWS_PER_ROUND / 32];

  // Lists the views of the round from `first`, short of `end`, for which `crosses` holds. The
  // whole block calls it, once it is done with the last list.
  template <class Test>
  HELPER void find(const BatchDevice& batch, unsigned first, unsigned end, Test crosses) {
    static_assert(VIEWS_PER_ROUND == 2 * 32 * 32, "two words for each lane");
    unsigned len = min(end - first, VIEWS_PER_ROUND);
    for (unsigned i = threadIdx.x; i < VIEWS_PER_ROUND; i += blockDim.x) {
      marks[i / 32] = __ballot_sync(ALL_LANES, i < len && crosses(load(batch.views[first + i])));
    }
    __syncthreads();
    Deal pairs(__popc(marks[2 * lane_index()]) + __popc(marks[2 * lane_index() + 1]));
    for (unsigned word = threadIdx.x / 32; 32 * word < len; word += blockDim.x / 32) {
      int before = from_lane(word / 2, pairs.start) + (word % 2 ? __popc(marks[word - 1]) : 0);
      if (marks[word] >> lane_index() & 1) views[before + rank_in(marks[word])] = 32 * word + lane_index();
    }
    if (threadIdx.x == 0) count = pairs.total;
    __syncthreads();
  }
};
