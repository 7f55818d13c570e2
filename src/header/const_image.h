// An Image that is an input.
template <class T> struct Image<const T> {
    const T* data;
    unsigned long long width;
    unsigned long long height;
    unsigned long long pitch_bytes;

    CUMIRROR_FN const T* row(unsigned long long y) const {
        return reinterpret_cast<const T*>(reinterpret_cast<const char*>(data) + y * pitch_bytes);
    }
    CUMIRROR_FN const T& operator()(unsigned long long x, unsigned long long y) const { return row(y)[x]; }
    CUMIRROR_FN explicit operator bool() const { return data != nullptr; }
};
