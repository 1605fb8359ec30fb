namespace tf {
// A reduction's value over the runs so far. A float sum adds them with Kahan's compensation, so that
// its error does not grow with its length.
template <class T> struct Total {
    T value, excess = 0;

    TF_INLINE void add(T run) {
        const T term = run - excess, next = value + term;
        excess = (next - value) - term;
        // An infinite sum must not turn into NaN.
        if (!is_finite(excess)) excess = 0;
        value = next;
    }

    TF_INLINE void set(T next) {
        if (next != value) excess = 0;
        value = next;
    }
};
}  // namespace tf
