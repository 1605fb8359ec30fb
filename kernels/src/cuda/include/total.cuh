namespace tf {
// A float sum of short runs, with Kahan's compensation, so that its error does not grow with its
// length.
template <class T> struct Total {
    T value = 0, excess = 0;

    TF_INLINE void take(T& run) {
        const T term = run - excess, next = value + term;
        excess = (next - value) - term;
        // An infinite sum must not turn into NaN.
        if (!is_finite(excess)) excess = 0;
        value = next;
        run = 0;
    }
};
}  // namespace tf
