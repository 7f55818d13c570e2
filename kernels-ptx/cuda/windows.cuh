// Cuts windows out of a frame and into a batch, as float32.
#pragma once
#include "unpack.cuh"

// One window. Beyond the frame it repeats the frame's edge.
struct Window {
  const FrameDevice& frame;
  Cut cut;
  Corner corner;

  HELPER float operator()(int x, int y) const {
    const unsigned* row = frame.words.row(min(max(corner.y + y, 0), int(frame.words.height) - 1));
    x = min(max(corner.x + x, 0), cut.frame_width - 1);
    return cut.half_floats ? widen(__ldg(reinterpret_cast<const unsigned short*>(row) + x))
                           : __uint_as_float(__ldg(row + x));
  }

  // Calls `visit(x, y, squared distance from the centre)` for this thread's share of the pixels.
  template <class Visit>
  HELPER void for_each_pixel(Visit visit) const {
    for (int y = threadIdx.x / 32; y < cut.side; y += THREADS / 32) {
#pragma unroll 4
      for (int x = threadIdx.x % 32; x < cut.side; x += 32) {
        visit(x, y, float(radius_squared(make_int3(x - cut.side / 2, y - cut.side / 2, 0))));
      }
    }
  }
};

// The mean outside the inscribed circle. Every thread of the block calls this.
HELPER float background(const Window& window) {
  __shared__ float sums[THREADS / 32], counts[THREADS / 32];
  // Pixels may be counts in the thousands, so they are added as differences from one of them.
  float radius = 0.5f * window.cut.side, usual = window(0, 0), sum = 0, count = 0;
  window.for_each_pixel([&](int x, int y, float squared) {
    if (squared > radius * radius) sum += window(x, y) - usual, count += 1;
  });
  sum = warp_sum(sum), count = warp_sum(count);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum, counts[threadIdx.x / 32] = count;
  __syncthreads();
  sum = count = 0;
  for (int warp = 0; warp < THREADS / 32; warp++) sum += sums[warp], count += counts[warp];
  return count > 0 ? usual + sum / count : 0;
}

// A block for each window. As in unpacking, a pixel that is not finite marks its image.
KERNEL(THREADS)
cut_window(FrameDevice frame, Cut cut, unsigned first_corner, ImagesDevice images, unsigned first) {
  Window window{frame, cut, frame.corners[first_corner + blockIdx.x]};
  unsigned image = first + blockIdx.x;
  float* target = &images.pixels[size_t(image) * images.side * images.side];
  float mean = cut.masked ? background(window) : 0;
  window.for_each_pixel([&](int x, int y, float squared) {
    float depth = cut.masked ? __saturatef((0.5f * cut.side - sqrtf(squared)) / WINDOW_EDGE_PIXELS) : 1;
    float pixel = (window(x, y) - mean) * (0.5f - 0.5f * cospif(depth)) * cut.gain;
    if (!isfinite(pixel)) {
      images.bad[image] = 1;
      pixel = 0;
    }
    target[y * images.side + x] = pixel;
  });
}
