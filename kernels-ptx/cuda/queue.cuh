// Rows are short and unequal, so a warp queues them, and takes their pixels a lane each.
#pragma once
#include "clip.cuh"
#include "deal.cuh"

struct QueuedPixel {
  unsigned view, image;
  int kx, ky;
};

// Lives in shared memory. Fewer than 32 rows are waiting when up to 32 more come.
struct QueuedRows {
  static constexpr unsigned LEN = 64;

  // Pixels are numbered through, modulo 2¹⁶. This has that of a row's first, and above it the image.
  unsigned starts[LEN];
  // Its view; then its first pixel, as `kx + 2¹⁶·ky`.
  uint2 rows[LEN];
};

// The whole warp calls each of these.
struct PixelQueue {
  QueuedRows& queued;
  unsigned rows_in = 0, rows_out = 0, pixels_in = 0, pixels_out = 0;

  HELPER int len() const { return pixels_in - pixels_out; }

  // Each lane brings one row. Fewer than 32 pixels are waiting.
  HELPER void push(Row row, unsigned view, unsigned image) {
    Deal pixels(row.len);
    unsigned full = __ballot_sync(ALL_LANES, row.len > 0), at = (rows_in + rank_in(full)) % QueuedRows::LEN;
    if (row.len > 0) {
      queued.starts[at] = (pixels_in + pixels.start & 0xffff) | image << 16;
      queued.rows[at] = {view, unsigned(row.first_kx + 0x10000 * row.ky)};
    }
    rows_in += __popc(full);
    pixels_in += pixels.total;
    __syncwarp();
  }

  // Gives a pixel to each lane that `wants` one, while there are any. Returns whether this got one.
  HELPER bool pop(bool wants, QueuedPixel& pixel) {
    unsigned wanting = __ballot_sync(ALL_LANES, wants);
    int nth = rank_in(wanting), count = min(__popc(wanting), len());
    // Bit `n` is set if a new row starts after the `n`th of the pixels that are waiting.
    unsigned next = rows_out + 1 + lane_index();
    unsigned bit = queued.starts[next % QueuedRows::LEN] - pixels_out - 1 & 0xffff;
    unsigned ends = warp_union(next < rows_in && bit < 32 ? 1u << bit : 0);
    auto rows_before = [&](int n) { return __popc(ends & ~__funnelshift_lc(0, ALL_LANES, n)); };
    bool gets = wants && nth < count;
    if (gets) {
      unsigned at = (rows_out + rows_before(nth)) % QueuedRows::LEN, start = queued.starts[at];
      uint2 row = queued.rows[at];
      int place = row.y + (pixels_out + nth - start & 0xffff);
      pixel = {row.x, start >> 16, short(place), (place + 0x8000) >> 16};
    }
    pixels_out += count;
    rows_out = len() > 0 ? rows_out + rows_before(count) : rows_in;
    __syncwarp();
    return gets;
  }
};
