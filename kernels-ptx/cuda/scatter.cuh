// Trilinear and nearest-neighbour insertion.
//
// A block sums the pixels that fall in one brick of the grid in shared memory, for a whole batch,
// and adds the brick to the sums once. That keeps nearly all atomics on the chip, and makes the
// sum two-level, so float32 stays accurate over millions of images.
#pragma once
#include "walk.cuh"

enum class Footprint { TRILINEAR, NEAREST };

struct Tile : TileShape<BRICK_SIDE> {
  float re[POINTS], im[POINTS], weight[POINTS];
};

HELPER void add_to_tile(Tile& tile, int at, float share, Cell cell) {
  atomicAdd(&tile.re[at], share * cell.re);
  atomicAdd(&tile.im[at], share * cell.im);
  atomicAdd(&tile.weight[at], share * cell.weight);
}

template <Footprint FOOTPRINT>
HELPER void spread(Tile& tile, int at, float3 past, Cell cell) {
  auto add = [&](int x, int y, int z, float share) {
    add_to_tile(tile, at + Tile::index(x, y, z), share, cell);
  };
  if constexpr (FOOTPRINT == Footprint::NEAREST) {
    add(past.x >= 0.5f, past.y >= 0.5f, past.z >= 0.5f, 1);
  } else {
    for_each_corner(past, add);
  }
}

template <Footprint FOOTPRINT, bool CURVED>
HELPER void scatter(const SumsDevice& sums, Brick brick, const TablesDevice& tables,
                    const BatchDevice& batch, const Buffer<Complex>& spectra,
                    const Buffer<unsigned>& bad, unsigned half, int rows_per_view) {
  __shared__ Tile tile;
  for (int at = threadIdx.x; at < Tile::POINTS; at += THREADS) {
    tile.re[at] = tile.im[at] = tile.weight[at] = 0;
  }
  auto wanted = [&](const View& view) { return view.half == half && !bad[view.image]; };
  auto insert = [&](const View& view, int kx, int ky, int at, float3 past) {
    Cell cell = sample<CURVED>(tables, batch, spectra, view.image, view.sideband, kx, ky);
    spread<FOOTPRINT>(tile, at, past, cell);
  };
  walk<BRICK_SIDE, CURVED>(brick, tables, batch, rows_per_view, wanted, insert);
  for (int at = threadIdx.x; at < Tile::POINTS; at += THREADS) {
    int3 q = Tile::point(brick, at);
    if (tile.weight[at] != 0 && in_grid(sums.grid, q)) {
      add_atomically(cell_at(sums, q), {tile.re[at], tile.im[at], tile.weight[at], 0});
    }
  }
}

#define SCATTER_KERNEL(name, footprint, curved)                                                  \
  KERNEL(THREADS) name(SumsDevice sums, Buffer<Brick> bricks, TablesDevice tables,               \
                       BatchDevice batch, Buffer<Complex> spectra, ImagesDevice images,          \
                       unsigned half, int rows_per_view) {                                       \
    scatter<footprint, curved>(sums, bricks[blockIdx.x], tables, batch, spectra, images.bad,     \
                               half, rows_per_view);                                             \
  }

SCATTER_KERNEL(insert_trilinear, Footprint::TRILINEAR, false)
SCATTER_KERNEL(insert_sidebands, Footprint::TRILINEAR, true)
SCATTER_KERNEL(insert_nearest, Footprint::NEAREST, false)
