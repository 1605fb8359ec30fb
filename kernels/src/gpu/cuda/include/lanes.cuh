// A thread holds several points at once, one in each lane. A lane past the end of a loop is not
// live: it computes on zeros, and touches no memory.
#define TF_PACKS(count, width) _Pragma("unroll") for (int l = 0; l < count; l += width)
#define TF_LANES(count) TF_PACKS(count, 1)
#define TF_INLINE __device__ __forceinline__

namespace tf {
// Offsets are unsigned so that they wrap; a negative one comes out right here.
template <class T> TF_INLINE T* at(T* data, u32 offset) { return data + i32(offset); }
template <class T> TF_INLINE T* at(T* data, u64 offset) { return data + i64(offset); }

template <class T> TF_INLINE auto read(const T* place, bool live) { return widen(live ? *place : T{}); }
template <class T, class Value> TF_INLINE void write(T* place, Value value) { *place = narrow<T>(value); }

template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack { T items[N]; };

// The live lanes of a pack come first, so it is whole if its last lane is live.
template <int N, class T, class Value>
TF_INLINE void read_pack(Value* values, const T* place, const bool* live, bool wanted) {
    Pack<T, N> pack = {};
    if (wanted && live[N - 1]) pack = *reinterpret_cast<const Pack<T, N>*>(place);
    else TF_LANES(N - 1) if (wanted && live[l]) pack.items[l] = place[l];
    TF_LANES(N) values[l] = widen(pack.items[l]);
}

// Lanes of halves, which stay as they were loaded. To unpack them at once would be to wait for each
// load before the next is issued.
template <class T, int Count> struct Halves {
    u32 words[Count / 2];
    TF_INLINE f32 operator[](int l) const { return widen(T{u16(words[l / 2] >> l % 2 * 16)}); }

    struct From {
        Halves& all;
        int first;
        TF_INLINE f32 operator[](int l) const { return all[first + l]; }
    };
    TF_INLINE From operator+(int first) { return {*this, first}; }
};

template <int N, class T, class From, class = decltype(From::first)>
TF_INLINE void read_pack(From values, const T* place, const bool* live, bool wanted) {
    Pack<u32, N / 2> pack = {};
    if (wanted && live[N - 1]) pack = *reinterpret_cast<const Pack<u32, N / 2>*>(place);
    else TF_LANES(N - 1) if (wanted && live[l]) pack.items[l / 2] |= u32(place[l].bits) << l % 2 * 16;
    TF_LANES(N / 2) values.all.words[values.first / 2 + l] = pack.items[l];
}

template <int N, class T, class Values>
TF_INLINE void write_pack(T* place, Values values, const bool* live, bool wanted) {
    Pack<T, N> pack;
    TF_LANES(N) pack.items[l] = narrow<T>(values[l]);
    if (wanted && live[N - 1]) *reinterpret_cast<Pack<T, N>*>(place) = pack;
    else TF_LANES(N - 1) if (wanted && live[l]) place[l] = pack.items[l];
}

// Takes the last digit off a number, with a multiplication in place of the division.
TF_INLINE u32 high_product(u32 a, u32 b) { return __umulhi(a, b); }
TF_INLINE u64 high_product(u64 a, u64 b) { return __umul64hi(a, b); }
template <class Index> TF_INLINE Index peel(Index& number, Index base, Index multiplier, Index shift) {
    const Index rest = (high_product(number, multiplier) + number) >> shift;
    const Index digit = number - rest * base;
    number = rest;
    return digit;
}

// Adds a carry to a digit, and leaves the carry for the next.
template <class Index> TF_INLINE Index advance(Index digit, Index base, bool& carry) {
    digit += carry;
    carry = digit == base;
    return carry ? 0 : digit;
}
}  // namespace tf
