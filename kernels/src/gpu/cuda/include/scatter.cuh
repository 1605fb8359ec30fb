namespace tf {
// Adds to a total that is at least as wide as the value.
template <class T, class Value> TF_INLINE void scatter(T* total, Value value) {
    if constexpr (is_float<T>) atomicAdd(total, T(value));
    else if constexpr (sizeof(T) == 8) atomicAdd(reinterpret_cast<u64*>(total), u64(value));
    else atomicAdd(reinterpret_cast<u32*>(total), u32(value));
}

// Adds a total to its target, rounding once. An element that nothing reached keeps its bits.
template <class T, class Wide> TF_INLINE void fold(T* place, Wide total) {
    if (total != 0) *place = cast<T>(add(Wide(widen(*place)), total));
}


// Keeps the best rank: an integer that rises with the value, or falls for a minimum. NaN beats all.
template <bool IS_MAX, class Value> TF_INLINE void scatter_rank(u64* total, Value value) {
    u64 rank = is_signed<Value> ? u64(i64(value)) ^ (1ull << 63) : u64(value);
    if constexpr (is_float<Value>) {
        const u64 bits = __double_as_longlong(value);
        rank = bits & (1ull << 63) ? ~bits : bits | (1ull << 63);
    }
    atomicMax(total, value != value ? ~0ull : IS_MAX ? rank : ~rank);
}

// Merges the value of the best rank into its target.
template <bool IS_MAX, class T> TF_INLINE void fold_rank(T* place, u64 total) {
    if (total == 0) return;
    const auto old = widen(*place);
    using Value = decltype(widen(*place));
    const u64 rank = IS_MAX ? total : ~total;
    Value best = Value(is_signed<Value> ? rank ^ (1ull << 63) : rank);
    if constexpr (is_float<Value>) best = __longlong_as_double(rank & (1ull << 63) ? rank ^ (1ull << 63) : ~rank);
    *place = narrow<T>(IS_MAX ? max(old, best) : min(old, best));
}

// Gives a total to one of the threads that ask for it, and 0 to the others.
template <class Wide> TF_INLINE Wide take(const Wide* total) {
    const u64 bits = atomicExch(reinterpret_cast<u64*>(const_cast<Wide*>(total)), 0ull);
    if constexpr (is_float<Wide>) return __longlong_as_double(bits);
    else return bits;
}
}  // namespace tf
