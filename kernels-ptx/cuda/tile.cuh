// A brick's points in shared memory, which one warp adds to without atomics.
//
// The eight corners around a pixel differ in whether x, y and z are odd. Each of those eight
// classes has its own banks, and the lanes of each quarter of the warp go through the classes in
// different orders, so they meet neither in a bank nor at a point. Only lanes eight apart can meet.
#pragma once
#include "deal.cuh"

// A pixel's datum and weight, and where in a tile they go.
struct Deposit {
  Cell cell;
  // The lowest of its corners, and how far past that it lies.
  int3 below;
  float3 past;
};

// A coordinate from which no corner is in the tile.
constexpr int NOWHERE = 64;

struct Tile {
  static constexpr int POINTS = BRICK_SIDE * BRICK_SIDE * BRICK_SIDE;
  // From one cube of eight points, one of each class, to the next.
  static constexpr int X_STEP = 8, Y_STEP = X_STEP * BRICK_SIDE / 2, Z_STEP = Y_STEP * BRICK_SIDE / 2;

  float4 cells[POINTS];
  // Takes the corners that are outside, which is quicker than to skip them. It is never read.
  float4 discarded[8];

  static HELPER int index(int3 at) {
    return (at.x >> 1) * X_STEP + (at.y >> 1) * Y_STEP + (at.z >> 1) * Z_STEP + (at.x & 1) +
           2 * (at.y & 1) + 4 * (at.z & 1);
  }

  static HELPER int3 point(int index) {
    static_assert(BRICK_SIDE == 8, "two bits for the cube along each axis");
    return {index & 1 | index >> 2 & 6, index >> 1 & 1 | index >> 4 & 6, index >> 2 & 1 | index >> 6 & 6};
  }

  static HELPER bool is_reached_from(int3 below) {
    return max(unsigned(below.x + 1), max(unsigned(below.y + 1), unsigned(below.z + 1))) <= BRICK_SIDE;
  }

  HELPER void clear() {
#pragma unroll
    for (int at = 0; at < POINTS; at += 32) cells[at + lane_index()] = {};
    __syncwarp();
  }

  // Whether this lane must wait, since an earlier one that it can meet shares a point with it.
  static HELPER bool must_wait(bool adds, int3 below) {
    // A byte for each axis. A lane with nothing to add is far from every other.
    constexpr unsigned EACH = 0x010101;
    unsigned place = adds ? below.x + 0x100 * below.y + 0x10000 * below.z + EACH : NOWHERE;
    bool waits = false;
#pragma unroll
    for (int apart = 8; apart < 32; apart += 8) {
      unsigned other = __shfl_up_sync(ALL_LANES, place, apart);
      waits |= lane_index() >= apart && (__vabsdiffu4(place, other) & ~EACH) == 0;
    }
    return adds && waits;
  }

  // Shares each lane's deposit among those of its corners that are in the tile.
  HELPER void spread(const Deposit& deposit) {
    const auto& [cell, below, past] = deposit;
    unsigned start = __cvta_generic_to_shared(cells);
    Pair x = pair<1, X_STEP>(below.x, past.x, start), y = pair<2, Y_STEP>(below.y, past.y, 0);
    Pair z = pair<4, Z_STEP>(below.z, past.z, 0);
#pragma unroll
    for (int corner = 0; corner < 8; corner++) {
      int i = corner & 1, j = corner >> 1 & 1, k = corner >> 2;
      unsigned spare = start + sizeof(cells) + sizeof(float4) * (lane_index() % 8 ^ corner);
      add(min(unsigned(x.address[i] + y.address[j] + z.address[k]), spare),
          x.share[i] * (y.share[j] * z.share[k]), cell);
      __syncwarp();
    }
  }

 private:
  // A pixel's two points along one axis, in the order in which this lane takes them. The axes'
  // parts of an address add up, to a negative number if the point is outside the tile.
  struct Pair {
    int address[2];
    float share[2];
  };

  template <int CLASS, int STEP>
  static HELPER Pair pair(int below, float past, int start) {
    int first_is_odd = lane_index() / CLASS & 1;
    auto address = [&](int odd) {
      constexpr int BYTES = sizeof(float4), OUTSIDE = -(1 << 29);
      unsigned cube = (below + 1 - odd) >> 1;
      return cube < BRICK_SIDE / 2 ? int(cube * (STEP * BYTES) + (start + odd * CLASS * BYTES)) : OUTSIDE;
    };
    float first_share = (below & 1) == first_is_odd ? 1 - past : past;
    float second_share = (below & 1) == first_is_odd ? past : 1 - past;
    return {{address(first_is_odd), address(1 - first_is_odd)}, {first_share, second_share}};
  }

  // In PTX, since the compiler would leave the fourth number out, and take two accesses for the rest.
  static HELPER void add(unsigned address, float share, Cell cell) {
    asm volatile(
        "{ .reg .f32 re, im, weight, unused;\n"
        "  ld.shared.v4.f32 {re, im, weight, unused}, [%0];\n"
        "  fma.rn.f32 re, %1, %2, re;\n"
        "  fma.rn.f32 im, %1, %3, im;\n"
        "  fma.rn.f32 weight, %1, %4, weight;\n"
        "  st.shared.v4.f32 [%0], {re, im, weight, unused}; }"
        :
        : "r"(address), "f"(share), "f"(cell.re), "f"(cell.im), "f"(cell.weight)
        : "memory");
  }
};
