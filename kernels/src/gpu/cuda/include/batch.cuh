namespace tf {
// The arguments of several launches of one routine, which share a grid.
struct Batch {
    u32 members;
    // Where each member's first block is in `words`, and after them the grid's size.
    u32 starts;
    // First, for each parameter: where the first member's value is, and above bit 32 the step to the
    // next member's.
    u64 words[511];

    // The one that this block works for.
    TF_INLINE u32 member() const {
        u32 low = 0, high = members;
        while (high - low > 1) {
            const u32 middle = (low + high) / 2;
            if (u32(words[starts + middle]) <= blockIdx.x) low = middle;
            else high = middle;
        }
        return low;
    }

    // What `blockIdx` and `gridDim` would be in a launch of its own.
    struct Grid { struct { u32 x; } block, size; };
    TF_INLINE Grid grid(u32 member) const {
        const u32 first = u32(words[starts + member]);
        return {{blockIdx.x - first}, {u32(words[starts + member + 1]) - first}};
    }

    template <class T> TF_INLINE T get(u32 member, int at) const {
        const u64 word = words[u32(words[at]) + u32(words[at] >> 32) * member];
        T value;
        memcpy(&value, &word, sizeof(T));
        return value;
    }
};
}  // namespace tf
