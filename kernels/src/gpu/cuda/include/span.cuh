namespace tf {
// The positions along an axis that some points need. It starts empty.
template <class Index> struct Span {
    Index size, start, end = 0;

    TF_INLINE Span(Index size) : size(size), start(size) {}

    // Takes in an index's values from `low` up to `high`. It has the value `first` at position 0.
    TF_INLINE void include(bool falling, i64 first, i64 low, i64 high) {
        const i64 least = falling ? first + 1 - i64(size) : first, most = least + i64(size);
        low = min(max(low, least), most);
        high = min(max(high, least), most);
        if (low >= high) return;
        start = min(start, Index(falling ? most - high : low - least));
        end = max(end, Index(falling ? most - low : high - least));
    }
};
}  // namespace tf
