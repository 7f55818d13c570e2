// The plain way to insert, which the product's kernel is measured against: particle by particle,
// a thread for each pixel, and three scalar atomics for each corner on three separate grids.
#include "../../../kernels-ptx/cuda/sample.cuh"
#include "../../../kernels-ptx/cuda/shell.cuh"

KERNEL(THREADS) fill_spectra(Buffer<Complex> spectra) {
  size_t at = thread_index();
  if (at < spectra.len) spectra[at] = unit(at % 100003 * 0.7548777f);
}

KERNEL(THREADS) insert_plainly(Buffer<float> grids, Grid grid, TablesDevice tables,
                               BatchDevice batch, Buffer<Complex> spectra) {
  int side = tables.plane.side, at = blockIdx.x * THREADS + threadIdx.x;
  if (at >= spectrum_len(tables.plane)) return;
  int kx = at % (side / 2 + 1), ky = frequency_at(at / (side / 2 + 1), side);
  if (is_mirrored(kx, ky) || kx > tables.spans[ky + side / 2].last) return;
  const View view = load(batch.views[blockIdx.y]);
  Cell cell = sample<false>(tables, batch, spectra, view.image, 0, kx, ky);
  float3 q = add_scaled(add_scaled({}, ky, xyz(view.y_step)), kx, xyz(view.x_step));
  if (q.x < 0) q = {-q.x, -q.y, -q.z}, cell = conjugate(cell);
  float3 below = {floorf(q.x), floorf(q.y), floorf(q.z)}, past = add_scaled(q, -1, below);
  int reach = grid.radius + 1;
  size_t points = grids.len / 3;
  for_each_corner(past, [&](int x, int y, int z, float share) {
    size_t row = (int(below.z) + z + reach) * (2 * reach + 1) + int(below.y) + y + reach;
    float* sum = &grids[row * (reach + 1) + int(below.x) + x];
    atomicAdd(sum, share * cell.re);
    atomicAdd(sum + points, share * cell.im);
    atomicAdd(sum + 2 * points, share * cell.weight);
  });
}

// Adds up the squared difference between the two results, and the square of the plain one: for
// the data in `totals[0]` and `totals[1]`, and for the weights in `totals[2]` and `totals[3]`.
KERNEL(THREADS) compare(Buffer<double> totals, Buffer<float> grids, SumsDevice sums) {
  size_t points = grids.len / 3, width = sums.shell.outer, side = 2 * width - 1;
  double parts[4] = {};
  for (size_t at = thread_index(); at < points; at += size_t(gridDim.x) * THREADS) {
    int reach = width - 1;
    Cell cell = read(sums, {int(at % width), int(at / width % side) - reach, int(at / width / side) - reach});
    double re = grids[at], im = grids[points + at], weight = grids[2 * points + at];
    parts[0] += (cell.re - re) * (cell.re - re) + (cell.im - im) * (cell.im - im);
    parts[1] += re * re + im * im;
    parts[2] += (cell.weight - weight) * (cell.weight - weight);
    parts[3] += weight * weight;
  }
  for (int i = 0; i < 4; i++) atomicAdd(&totals[i], parts[i]);
}
