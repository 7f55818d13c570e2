// An Option of a value. The tag is 1 if there is one, and otherwise 0.
template <class T> struct Option {
    unsigned char tag;
    T value;

    CUMIRROR_FN explicit operator bool() const { return tag != 0; }
    CUMIRROR_FN T& operator*() { return value; }
    CUMIRROR_FN const T& operator*() const { return value; }
    CUMIRROR_FN T* operator->() { return &value; }
    CUMIRROR_FN const T* operator->() const { return &value; }
    CUMIRROR_FN void reset() { tag = 0; }
    template <class U> CUMIRROR_FN void set(const U& from) { tag = 1, value = from; }
};
