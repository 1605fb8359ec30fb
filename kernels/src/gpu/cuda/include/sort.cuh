namespace tf {
// The value is repeated to fill eight bytes, so that an entry can be moved whole.
template <class T> struct alignas(16) Entry { T value[8 / sizeof(T)]; i64 position; };

// The order of a stable sort, in which NaN is the greatest.
template <bool Falling, class T> TF_INLINE bool is_before(Entry<T> a, Entry<T> b) {
    const T x = a.value[0], y = b.value[0];
    const bool less = x < y || (y != y && x == x), greater = y < x || (x != x && y == y);
    return less || greater ? greater == Falling : a.position < b.position;
}

// Sorts a value into a run that has been offered `count` others, and has room for `room`.
template <bool Falling, class T> TF_INLINE void insert(T* place, T value, u64 position, u64 count, u64 room) {
    Entry<T>* run = reinterpret_cast<Entry<T>*>(place);
    Entry<T> entry = {{}, i64(position)};
    TF_LANES(int(8 / sizeof(T))) entry.value[l] = value;
    u64 at = min(count, room);
    for (; at > 0 && is_before<Falling>(entry, run[at - 1]); at--) {
        if (at < room) run[at] = run[at - 1];
    }
    if (at < room) run[at] = entry;
}

// Each run covers `span` of a row's `len` values, and holds the first `kept` of those.
template <bool Falling, class T> TF_INLINE void merge_runs(const T* from, T* to, u64 rows, u64 len, u64 span, u64 kept) {
    const u64 runs = (len + span - 1) / span, room = min(kept, span);
    const auto filled = [&](u64 run) { return run < runs ? min(room, len - run * span) : u64(0); };
    for (u64 at = u64(blockIdx.x) * blockDim.x + threadIdx.x; at < rows * runs * room; at += u64(gridDim.x) * blockDim.x) {
        const u64 row = at / room / runs, run = at / room % runs;
        if (at % room >= filled(run)) continue;
        const Entry<T> entry = reinterpret_cast<const Entry<T>*>(from)[at];
        const Entry<T>* other = reinterpret_cast<const Entry<T>*>(from) + (row * runs + (run ^ 1)) * room;
        u64 low = 0, high = filled(run ^ 1);
        while (low < high) {
            const u64 middle = (low + high) / 2;
            if (is_before<Falling>(other[middle], entry)) low = middle + 1;
            else high = middle;
        }
        const u64 rank = at % room + low, merged = row * ((runs + 1) / 2) + run / 2;
        if (rank < kept) reinterpret_cast<Entry<T>*>(to)[merged * min(kept, 2 * span) + rank] = entry;
    }
}
}  // namespace tf
