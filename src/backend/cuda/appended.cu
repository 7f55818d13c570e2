// Fetches an Append: its count, and the elements that the count covers. Only the device knows how
// many those are, so a kernel writes them into the pinned twin, which it can address.

using u64 = unsigned long long;

extern "C" __global__ void fetch_appended(char* to, const char* from, u64 offset, u64 element_bytes, u64 capacity) {
    const u64 thread = blockIdx.x * blockDim.x + threadIdx.x;
    const u64 count = *reinterpret_cast<const u64*>(from);
    if (thread == 0) *reinterpret_cast<u64*>(to) = count;

    const u64 bytes = min(count, capacity) * element_bytes;
    to += offset, from += offset;
    for (u64 i = thread; i < bytes / 16; i += gridDim.x * blockDim.x) {
        reinterpret_cast<uint4*>(to)[i] = reinterpret_cast<const uint4*>(from)[i];
    }
    const u64 last = bytes / 16 * 16 + thread;
    if (last < bytes) to[last] = from[last];
}
