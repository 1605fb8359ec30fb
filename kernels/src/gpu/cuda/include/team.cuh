namespace tf {
// A value for each thread of the block. All merges of one type share it.
template <class T> TF_INLINE T* exchange() {
    __shared__ T values[256];
    return values;
}

// The threads of a block that share a row. Their number and the distance between them are powers
// of two. All threads of the block must call `merge` and `sync` together.
struct Team {
    u32 size, spacing;
    u32 member;  // This thread's number within its team.
    u32 slot;    // The team's number within the block.
    u32 slots;

    TF_INLINE Team(u32 size_bits, u32 spacing_bits)
        : size(1 << size_bits), spacing(1 << spacing_bits),
          member(threadIdx.x >> spacing_bits & (size - 1)),
          slot(threadIdx.x >> (size_bits + spacing_bits) << spacing_bits | (threadIdx.x & (spacing - 1))),
          slots(blockDim.x >> size_bits) {}

    TF_INLINE void sync() const {
        if (size * spacing > 32) __syncthreads();
        else __syncwarp();
    }

    // Gives every member all members' values, joined in a fixed order.
    template <class T, class Join> TF_INLINE T merge(T value, Join join) const {
        const u32 span = size * spacing;
        #pragma unroll 1
        for (u32 distance = spacing; distance < span && distance < 32; distance *= 2) {
            value = join(value, T(__shfl_xor_sync(0xffffffff, +value, distance)));
        }
        if (span > 32) {
            T* of_thread = exchange<T>();
            of_thread[threadIdx.x] = value;
            __syncthreads();
            const u32 first = (threadIdx.x & ~(span - 1)) + (threadIdx.x & (spacing - 1));
            value = of_thread[first];
            #pragma unroll 1
            for (u32 warp = 32; warp < span; warp += 32) value = join(value, of_thread[first + warp]);
            __syncthreads();
        }
        return value;
    }
};

struct Sum { template <class T> TF_INLINE T operator()(T a, T b) const { return add(a, b); } };
struct Prod { template <class T> TF_INLINE T operator()(T a, T b) const { return mul(a, b); } };
struct Max { template <class T> TF_INLINE T operator()(T a, T b) const { return max(a, b); } };
struct Min { template <class T> TF_INLINE T operator()(T a, T b) const { return min(a, b); } };
}  // namespace tf
