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

// Gives a total to one of the threads that ask for it, and 0 to the others.
template <class Wide> TF_INLINE Wide take(const Wide* total) {
    const u64 bits = atomicExch(reinterpret_cast<u64*>(const_cast<Wide*>(total)), 0ull);
    if constexpr (is_float<Wide>) return __longlong_as_double(bits);
    else return bits;
}
}  // namespace tf
