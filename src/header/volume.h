// A Volume: depth layers of height rows. All the rows start pitch_bytes apart; an absent one is null.
template <class T> struct Volume {
    T* data;
    unsigned long long width;
    unsigned long long height;
    unsigned long long depth;
    unsigned long long pitch_bytes;

    CUMIRROR_FN T* row(unsigned long long y, unsigned long long z) const {
        return (T*)((const char*)data + (z * height + y) * pitch_bytes);
    }
    CUMIRROR_FN T& operator()(unsigned long long x, unsigned long long y, unsigned long long z) const {
        return row(y, z)[x];
    }
    CUMIRROR_FN explicit operator bool() const { return data != nullptr; }
};
