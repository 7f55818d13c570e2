// The kernels that typed.rs declares, and two that know nothing of the header.
#include "typed.h"

extern "C" __global__ void take_values(cumirror::Buffer<double> out, bool flag, Mode mode, Padded padded,
                                       cumirror::Array<float[3]> corner, Pose pose, unsigned char class_) {
    const double seen[] = {double(flag),        double(mode),        double(padded.flag), double(padded.wide),
                           double(padded.mode), double(corner[2]),   double(pose.weight), double(class_)};
    for (int i = 0; i < 8; ++i) out[i] = seen[i];
}

// Without `extern "C"` of its own, a definition takes the prototype's.
__global__ void __launch_bounds__(32) take_mirrors(Batch read, Batch written, const Batch* __restrict__ behind,
                                                   Batch* changed) {
    written.small[0] = read.count;
    changed->count = behind->count;
}

extern "C" __global__ void take_texture(cudaTextureObject_t image, cumirror::Buffer<float> out) {
    out[0] = tex2D<float>(image, 1.5f, 0.5f);
}

struct Offset {
    unsigned char negate;
    const unsigned* from;
    unsigned* to;
    int n;
};

extern "C" __global__ void offset(Offset job, unsigned* total, short amount) {
    for (int i = 0; i < job.n; ++i) *total += job.to[i] = job.from[i] + (job.negate ? -amount : amount);
}

struct Stamp {
    unsigned char small;
    unsigned long long wide;
};

extern "C" __global__ void take_stamp(Stamp stamp, cumirror::Buffer<double> out) {
    out[0] = stamp.small + stamp.wide;
}
