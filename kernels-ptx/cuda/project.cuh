// Central slices of a map's padded spectrum, and the adjoint of taking them.
//
// Both turn the loops inside out as insertion does: a block holds one brick of the spectrum in
// shared memory, and serves every view of the batch that crosses it. So the spectrum is swept once
// a batch, and no list of work has to be sorted.
#pragma once
#include "walk.cuh"

// Left alone, the compiler takes so many registers that only two blocks fit a multiprocessor.
#define SLICE_KERNEL KERNEL(SLICE_THREADS, 4)

struct SliceTile : TileShape<SLICE_BRICK_SIDE> {
  Complex points[POINTS];
};

// Whether slices read a point of the spectrum. Any other counts as zero.
HELPER bool is_sliced(const CubeDevice& cube, int3 q) {
  return in_sphere(cube.grid, q) && 2 * min(q.y, q.z) > -cube.side;
}

HELPER Complex& point_at(const CubeDevice& cube, int3 q) {
  auto wrap = [&](int i) { return i < 0 ? i + cube.side : i; };
  return cube.points[size_t(wrap(q.z) * cube.side + wrap(q.y)) * (cube.side / 2 + 1) + q.x];
}

HELPER Complex conjugate_if(bool condition, Complex value) {
  return {value.re, condition ? -value.im : value.im};
}

// A pixel of a view's full spectrum, or its mate: whichever is stored.
struct StoredPixel {
  bool mirrored;
  int kx, ky;
  // Where the image's half spectrum starts.
  size_t first;
  int index;
  // What the microscope multiplies the slice by: all that `centred` and `corrected` undo.
  Complex factor;

  HELPER StoredPixel(const TablesDevice& tables, const BatchDevice& batch, unsigned image, int x, int y)
      : mirrored(is_mirrored(x, y)), kx(mirrored ? -x : x), ky(mirrored ? -y : y),
        first(size_t(image) * spectrum_len(tables.plane)), index(spectrum_index(tables.plane, kx, ky)) {
    const Treatment treatment = load(batch.treatments[image]);
    Aberration aberration = aberration_at(tables, treatment, index);
    float size = tables.correction.enabled ? ctf_value(tables.correction, treatment, kx, ky, aberration) : 1;
    if (treatment.premultiplied) size *= size;
    if (treatment.aberrations) size /= aberration.gain;
    Complex turn = unit(aberration.odd - (treatment.shift[0] * kx + treatment.shift[1] * ky));
    factor = {size * turn.re, size * turn.im};
  }
};

// Calls `put(pixel of spectra, value)` for each pixel within the spans.
template <class Put>
HELPER void slice(const Buffer<Complex>& spectra, const CubeDevice& cube, const Brick brick,
                  const TablesDevice& tables, const BatchDevice& batch, int rows_per_view, Put put) {
  __shared__ SliceTile tile;
#pragma unroll 5
  for (int at = threadIdx.x; at < SliceTile::POINTS; at += SLICE_THREADS) {
    int3 q = SliceTile::point(brick, at);
    float2 point = {0, 0};
    if (is_sliced(cube, q)) point = __ldg(reinterpret_cast<const float2*>(&point_at(cube, q)));
    tile.points[at] = {point.x, point.y};
  }
  auto take = [&](const View& view, int kx, int ky, int at, float3 past) {
    Complex sum = {0, 0};
    for_each_corner(past, [&](int x, int y, int z, float share) {
      Complex point = tile.points[at + SliceTile::index(x, y, z)];
      sum = {fmaf(share, point.re, sum.re), fmaf(share, point.im, sum.im)};
    });
    StoredPixel pixel(tables, batch, view.image, kx, ky);
    Complex value = times(conjugate_if(pixel.mirrored, sum), pixel.factor);
    // cuFFT needs the column kx = 0 to be Hermitian.
    if (pixel.index == 0) value.im = 0;
    put(spectra[pixel.first + pixel.index], value);
    if (pixel.kx == 0 && pixel.ky > 0 && 2 * pixel.ky < tables.plane.side) {
      put(spectra[pixel.first + spectrum_index(tables.plane, 0, -pixel.ky)], conjugate_if(true, value));
    }
  };
  walk<SLICE_BRICK_SIDE, false>(brick, tables, batch, rows_per_view, [](const View&) { return true; }, take);
}

SLICE_KERNEL write_slices(Buffer<Complex> spectra, CubeDevice cube, Buffer<Brick> bricks,
                          TablesDevice tables, BatchDevice batch, int rows_per_view) {
  slice(spectra, cube, bricks[blockIdx.x], tables, batch, rows_per_view,
        [](Complex& pixel, Complex value) { pixel = value; });
}

// Takes the projections out of images that have been through the forward FFT.
SLICE_KERNEL subtract_slices(Buffer<Complex> spectra, CubeDevice cube, Buffer<Brick> bricks,
                             TablesDevice tables, BatchDevice batch, int rows_per_view) {
  float scale = tables.plane.side * tables.plane.side;
  slice(spectra, cube, bricks[blockIdx.x], tables, batch, rows_per_view, [&](Complex& pixel, Complex value) {
    pixel = {fmaf(-scale, value.re, pixel.re), fmaf(-scale, value.im, pixel.im)};
  });
}

// Shared memory has no atomic for floats but compare-and-swap, so one swap serves both parts.
struct SharedAddition {
  unsigned long long *sum, expected, found;
  Complex term;

  HELPER SharedAddition(Complex& point, float share, Complex value)
      : sum(reinterpret_cast<unsigned long long*>(&point)),
        found(*static_cast<volatile unsigned long long*>(sum)), term{share * value.re, share * value.im} {
    attempt();
  }

  HELPER void attempt() {
    Complex total;
    expected = found;
    memcpy(&total, &expected, sizeof total);
    total = {total.re + term.re, total.im + term.im};
    memcpy(&found, &total, sizeof total);
    found = atomicCAS(sum, expected, found);
  }

  HELPER void complete() {
    while (found != expected) attempt();
  }
};

HELPER void add_atomically(Complex& sum, Complex term) {
#if __CUDA_ARCH__ >= 900
  atomicAdd(reinterpret_cast<float2*>(&sum), make_float2(term.re, term.im));
#else
  atomicAdd(&sum.re, term.re);
  atomicAdd(&sum.im, term.im);
#endif
}

// The adjoint of `write_slices`, added to `cube`. A stored pixel stands for its mate too, and so
// does a point of the cube once `fold_cube` has run. Frequency zero has no mate, and counts half.
SLICE_KERNEL spread_slices(CubeDevice cube, Buffer<Complex> spectra, Buffer<Brick> bricks,
                           TablesDevice tables, BatchDevice batch, int rows_per_view) {
  __shared__ SliceTile tile;
  const Brick brick = bricks[blockIdx.x];
  for (int at = threadIdx.x; at < SliceTile::POINTS; at += SLICE_THREADS) tile.points[at] = {0, 0};
  auto give = [&](const View& view, int kx, int ky, int at, float3 past) {
    StoredPixel pixel(tables, batch, view.image, kx, ky);
    Complex value = times(spectra[pixel.first + pixel.index], conjugate_if(true, pixel.factor));
    value = pixel.index == 0 ? Complex{0.5f * value.re, 0} : conjugate_if(pixel.mirrored, value);
    // Both neighbours along x are tried before either is waited for.
#pragma unroll
    for (int row = 0; row < 4; row++) {
      int y = row & 1, z = row >> 1;
      float share = (y ? past.y : 1 - past.y) * (z ? past.z : 1 - past.z);
      Complex* pair = &tile.points[at + SliceTile::index(0, y, z)];
      SharedAddition near(pair[0], share * (1 - past.x), value), far(pair[1], share * past.x, value);
      near.complete();
      far.complete();
    }
  };
  walk<SLICE_BRICK_SIDE, false>(brick, tables, batch, rows_per_view, [](const View&) { return true; }, give);
  for (int at = threadIdx.x; at < SliceTile::POINTS; at += SLICE_THREADS) {
    int3 q = SliceTile::point(brick, at);
    Complex sum = tile.points[at];
    if ((sum.re != 0 || sum.im != 0) && is_sliced(cube, q)) add_atomically(point_at(cube, q), sum);
  }
}
