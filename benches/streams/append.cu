#include "append.h"

extern "C" __global__ void push_numbers(cumirror::Append<unsigned> list, unsigned len) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) list.push(i);
}
