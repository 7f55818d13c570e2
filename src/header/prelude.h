#ifndef CUMIRROR_PRELUDE
#define CUMIRROR_PRELUDE

#ifndef __CUDACC_RTC__
#include <stddef.h>
#elif !defined(offsetof)
// NVRTC has no standard headers.
#define offsetof(type, member) (static_cast<size_t>(__INTADDR__(&static_cast<type*>(nullptr)->member)))
#endif

#ifdef __CUDACC__
#define CUMIRROR_FN __host__ __device__ __forceinline__
#else
#define CUMIRROR_FN inline
#endif

namespace cumirror {

// A Vec, Box<[T]> or DeviceOnly. It starts on a multiple of 256 bytes; an absent one is null.
template <class T> struct Buffer {
    T* data;
    unsigned long long len;

    CUMIRROR_FN T& operator[](unsigned long long index) const { return data[index]; }
    CUMIRROR_FN explicit operator bool() const { return data != nullptr; }
    // The elements as a type of the same layout, such as float2 for float[2].
    template <class U> CUMIRROR_FN U* as() const { return reinterpret_cast<U*>(data); }
};

// An Image. Its rows start pitch_bytes apart; an absent one is null.
template <class T> struct Image {
    T* data;
    unsigned long long width;
    unsigned long long height;
    unsigned long long pitch_bytes;

    CUMIRROR_FN T* row(unsigned long long y) const {
        return reinterpret_cast<T*>(reinterpret_cast<char*>(data) + y * pitch_bytes);
    }
    CUMIRROR_FN T& operator()(unsigned long long x, unsigned long long y) const { return row(y)[x]; }
    CUMIRROR_FN explicit operator bool() const { return data != nullptr; }
};

// A Pod type of another crate, of which only the size and alignment are known.
template <size_t Size, size_t Align> struct alignas(Align) Opaque {
    unsigned char bytes[Size];

    // The bytes as a type of the same size, which must not need more alignment.
    template <class U> CUMIRROR_FN U& as() {
        static_assert(sizeof(U) == Size && alignof(U) <= Align, "the type does not fit");
        return *reinterpret_cast<U*>(bytes);
    }
    template <class U> CUMIRROR_FN const U& as() const { return const_cast<Opaque*>(this)->template as<U>(); }
};

}  // namespace cumirror

#endif
