// Sharing work among the lanes of a warp. The whole warp calls each of these.
#pragma once
#include "common.cuh"

HELPER int lane_index() { return threadIdx.x % 32; }

template <class T>
HELPER T from_lane(int lane, T value) {
  return __shfl_sync(ALL_LANES, value, lane);
}

// The shuffle tells the compiler that the whole warp has the same value.
HELPER int warp_index() { return from_lane(0, threadIdx.x / 32); }

// How many of the lanes in `mask` come before this one.
HELPER int rank_in(unsigned mask) { return __popc(mask & ((1u << lane_index()) - 1)); }

HELPER unsigned warp_union(unsigned bits) {
#if __CUDA_ARCH__ >= 800
  return __reduce_or_sync(ALL_LANES, bits);
#else
  for (int step = 16; step > 0; step /= 2) bits |= __shfl_xor_sync(ALL_LANES, bits, step);
  return bits;
#endif
}

// Each lane brings some items, few or many. They are numbered through, so that any lane can take any.
struct Deal {
  // This lane's items are `start..end`.
  int start, end, total;

  HELPER explicit Deal(int count) : end(count) {
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
      int before = __shfl_up_sync(ALL_LANES, end, step);
      if (lane_index() >= step) end += before;
    }
    start = end - count;
    total = from_lane(31, end);
  }

  // The lane that brought an item.
  HELPER int owner(int item) const {
    int lane = 0;
#pragma unroll
    for (int step = 16; step > 0; step /= 2) {
      if (from_lane(lane + step - 1, end) <= item) lane += step;
    }
    return lane;
  }
};
