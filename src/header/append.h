// An Append: a list that kernels add to. An absent one is null, and takes nothing.
template <class T> struct Append {
    T* data;
    unsigned long long capacity;
    // The pushes so far, with those that found no room.
    unsigned long long* count;

    CUMIRROR_FN T& operator[](unsigned long long index) const { return data[index]; }
    CUMIRROR_FN explicit operator bool() const { return data != nullptr; }

#ifdef __CUDACC__
    // The number of elements, for a kernel that does not push.
    __device__ __forceinline__ unsigned long long size() const {
        return !count ? 0 : *count < capacity ? *count : capacity;
    }

    // Adds an element, or returns false if there is no room. Any threads may call it; those of a
    // warp that do so together on one list share one atomic.
    __device__ __forceinline__ bool push(const T& value) const {
        if (!count) return false;
        unsigned lane;
        asm("mov.u32 %0, %%laneid;" : "=r"(lane));
        // Lanes may have come here with different lists. Drop whole groups until this one's is first.
        const auto list = reinterpret_cast<unsigned long long>(count);
        unsigned group = __activemask();
        for (bool first = false; !first;) {
            first = __shfl_sync(group, list, __ffs(group) - 1) == list;
            const unsigned firsts = __ballot_sync(group, first);
            group &= first ? firsts : ~firsts;
        }
        const unsigned rank = __popc(group & ((1u << lane) - 1));
        unsigned long long start = 0;
        if (rank == 0) start = atomicAdd(count, static_cast<unsigned long long>(__popc(group)));
        const unsigned long long index = __shfl_sync(group, start, __ffs(group) - 1) + rank;
        if (index >= capacity) return false;
        // In a struct, an array can be assigned too.
        struct Cell { T value; };
        reinterpret_cast<Cell*>(data)[index] = reinterpret_cast<const Cell&>(value);
        return true;
    }
#endif
};
