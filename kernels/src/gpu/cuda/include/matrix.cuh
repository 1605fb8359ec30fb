// Matrix products by warps. Four neighbouring threads, a quad, share each row. A thread holds
// `values[r][l]` for row `row(r)` and column `column(l)`, which is how `mma` lays out its results.
// Without tensor cores, the same registers are filled by shuffles and fused multiply-adds.
#define TF_EACH(counter, count) _Pragma("unroll") for (int counter = 0; counter < count; counter++)
// Each loop declares all its coordinates, whichever its nodes use.
#pragma nv_diag_suppress set_but_not_used

namespace tf {
constexpr bool has_tensor_cores = __CUDA_ARCH__ >= 800;

template <int Rows> TF_INLINE u32 first_row() { return threadIdx.x / 32 * 8 * Rows; }
template <int Rows> TF_INLINE u32 row(int r) { return first_row<Rows>() + 8 * r + threadIdx.x % 32 / 4; }
TF_INLINE u32 column(int l) { return l / 2 * 8 + threadIdx.x % 4 * 2 + l % 2; }

// A loop's next count, of which the compiler knows nothing. NVRTC 13.5 may crash as it rewrites the
// addresses of neighbouring loops over one tile in terms of their counters.
TF_INLINE u32 next(u32 count, u32 step = 1) { asm("" : "+r"(count)); return count + step; }

struct Quad {
    template <class T, class Join> TF_INLINE T merge(T value, Join join) const {
        TF_EACH(bit, 2) value = join(value, T(__shfl_xor_sync(0xffffffff, +value, 1 << bit)));
        return value;
    }
};

// Starts to copy 16 bytes, or zeros, into shared memory.
template <class T> TF_INLINE void start_copy(T* to, const T* from, bool live) {
    if constexpr (has_tensor_cores) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
            :: "r"(u32(__cvta_generic_to_shared(to))), "l"(__cvta_generic_to_global(from)), "r"(live ? 16 : 0) : "memory");
    } else {
        *reinterpret_cast<Pack<u32, 4>*>(to) = live ? *reinterpret_cast<const Pack<u32, 4>*>(from) : Pack<u32, 4>{};
    }
}

TF_INLINE void await_copies() {
    if constexpr (has_tensor_cores) asm volatile("cp.async.wait_all;" ::: "memory");
}

// Waits until the block's tiles are filled, and those before them are no longer read.
TF_INLINE void await_tiles() {
    await_copies();
    __syncthreads();
}

template <class T, class Value, int N> TF_INLINE void put(T* to, const Value (&values)[N]) {
    Pack<T, N> pack;
    TF_LANES(N) pack.items[l] = narrow<T>(values[l]);
    *reinterpret_cast<Pack<T, N>*>(to) = pack;
}

// Part of a factor in shared memory: `Len` places of its own side by `Depth` terms.
template <class T, int Len, int Depth, bool Turned> struct Tile {
    static constexpr int pitch = (Turned ? Len : Depth) + 16 / sizeof(T);
    T* data;

    // Two lie at `start`, and the sweep's steps use them in turn.
    TF_INLINE Tile(u8* start, u32 step) : data(reinterpret_cast<T*>(start) + step % 2 * pitch * (Turned ? Depth : Len)) {}
    TF_INLINE T* stored(u32 outer, u32 inner) const { return data + outer * pitch + inner; }
    TF_INLINE T at(u32 place, u32 term) const { return Turned ? *stored(term, place) : *stored(place, term); }

    // Whether this thread's share is finite. A warp's shares cover the tile.
    TF_INLINE bool seems_finite() const {
        constexpr u32 width = 16 / sizeof(T), across = (Turned ? Len : Depth) / width;
        // Adding 1 to an exponent of all ones carries into the sign's place.
        constexpr u32 exponents = is_same<T, bf16> ? 0x7f807f80 : is_same<T, f16> ? 0x7c007c00 : is_same<T, f32> ? 0x7f800000 : 0x7ff00000;
        constexpr u32 ones = exponents & ~(exponents << 1), signs = exponents + ones;
        u32 carries = 0;
        #pragma unroll 1
        for (u32 at = threadIdx.x % 32; at < Len * Depth / width; at = next(at, 32)) {
            const auto words = *reinterpret_cast<const Pack<u32, 4>*>(stored(at / across, at % across * width));
            TF_LANES(4) if (sizeof(T) < 8 || l % 2 == 1) carries |= (words.items[l] & exponents) + ones;
        }
        return (carries & signs) == 0;
    }

    // A warp reads 16 by 16 halves: two words of the first 8 terms, each for 8 places, and then of the last 8.
    TF_INLINE void square(u32 (&words)[4], u32 place, u32 term) const {
        const u32 lane = threadIdx.x % 32;
        if constexpr (Turned) {
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                : "r"(u32(__cvta_generic_to_shared(stored(term + lane / 16 * 8 + lane % 8, place + (lane & 8))))) : "memory");
        } else {
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                : "r"(u32(__cvta_generic_to_shared(stored(place + lane % 16, term + lane / 16 * 8)))) : "memory");
        }
    }
};

// Two neighbouring terms of a left factor.
template <class T, bool IsHalf = sizeof(T) == 2> struct Pair {
    T items[2];
    TF_INLINE void set(T first, T second) { items[0] = first, items[1] = second; }
    TF_INLINE T get(int at) const { return items[at]; }
};
template <class T> struct Pair<T, true> {
    u32 word;
    TF_INLINE void set(f32 first, f32 second) {
        if constexpr (!has_tensor_cores) word = narrow<T>(first).bits | u32(narrow<T>(second).bits) << 16;
        else if constexpr (is_same<T, f16>) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
        else asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
    }
    TF_INLINE f32 get(int at) const { return widen(T{u16(word >> 16 * at)}); }
};

// A thread's part of a left factor.
template <class T, int Rows, int Depth> struct Left {
    Pair<T> pairs[Rows][Depth / 8];

    template <class Value> TF_INLINE void set(int r, const Value (&values)[Depth / 4]) {
        TF_EACH(p, Depth / 8) pairs[r][p].set(values[2 * p], values[2 * p + 1]);
    }

    template <class From> TF_INLINE void read(From tile) {
        if constexpr (has_tensor_cores && sizeof(T) == 2) {
            TF_EACH(band, Rows / 2) TF_EACH(step, Depth / 16) {
                u32 words[4];
                tile.square(words, first_row<Rows>() + 16 * band, 16 * step);
                TF_EACH(at, 4) pairs[2 * band + at % 2][2 * step + at / 2].word = words[at];
            }
        } else {
            TF_EACH(r, Rows) TF_EACH(p, Depth / 8) {
                pairs[r][p].set(widen(tile.at(row<Rows>(r), column(2 * p))), widen(tile.at(row<Rows>(r), column(2 * p + 1))));
            }
        }
    }
};

// Which zeros of a factor give 0 even against an infinity or a NaN.
enum class Zeros { None, Negative, All };
template <Zeros Which, class T> TF_INLINE bool is_left_out(T x) {
    return Which != Zeros::None && x == T(0) && (Which == Zeros::All || copysign(T(1), x) < T(0));
}

// Adds each term in its turn, by a fused multiply-add.
template <Zeros OfLeft = Zeros::None, Zeros OfRight = Zeros::None, class Sum, int Rows, int Lanes, class T, int Depth, class Right>
TF_INLINE void multiply_in_order(Sum (&sums)[Rows][Lanes], const Left<T, Rows, Depth>& left, Right right) {
    #pragma unroll 1
    for (u32 p = 0; p < Depth / 8; p = next(p)) {
        // A register has no address, so it is picked by comparisons.
        Pair<T> mine[Rows];
        TF_EACH(r, Rows) TF_EACH(other, Depth / 8) if (other == 0 || other == p) mine[r] = left.pairs[r][other];
        #pragma unroll 1
        for (u32 owner = 0; owner < 4; owner = next(owner)) TF_EACH(at, 2) {
            Sum a[Rows];
            TF_EACH(r, Rows) a[r] = __shfl_sync(0xffffffff, mine[r].get(at), owner, 4);
            TF_LANES(Lanes) {
                const Sum b = widen(right.at(column(l), 8 * p + 2 * owner + at));
                TF_EACH(r, Rows) if (!is_left_out<OfLeft>(a[r]) && !is_left_out<OfRight>(b)) sums[r][l] = fma(a[r], b, sums[r][l]);
            }
        }
    }
}

#define TF_MMA(shape_and_types) asm("mma.sync.aligned." shape_and_types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
    : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
// 16 rows by 8 columns.
template <class T> TF_INLINE void mma(f32* upper, f32* lower, const u32 (&a)[4], u32 b0, u32 b1) {
    if constexpr (is_same<T, bf16>) TF_MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
    else if constexpr (is_same<T, f16>) TF_MMA("m16n8k16.row.col.f32.f16.f16.f32");
    else TF_MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
}
#undef TF_MMA

template <class T> TF_INLINE u32 to_tf32(T x) { u32 bits; asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x)); return bits; }

// Adds the terms on tensor cores.
template <int Rows, int Lanes, class T, int Depth, class Right>
TF_INLINE void multiply(f32 (&sums)[Rows][Lanes], const Left<T, Rows, Depth>& left, Right right) {
    if constexpr (!has_tensor_cores) {
        multiply_in_order(sums, left, right);
    } else if constexpr (sizeof(T) == 2) {
        TF_EACH(step, Depth / 16) TF_PACKS(Lanes, 4) {
            u32 a[4], b[4];
            right.square(b, 4 * l, 16 * step);
            TF_EACH(band, Rows / 2) {
                TF_EACH(at, 4) a[at] = left.pairs[2 * band + at % 2][2 * step + at / 2].word;
                TF_EACH(half, 2) mma<T>(sums[2 * band] + l + 2 * half, sums[2 * band + 1] + l + 2 * half, a, b[half], b[half + 2]);
            }
        }
    } else {
        // The instruction's terms t and t + 4 are our 2t and 2t + 1, on both sides.
        TF_EACH(p, Depth / 8) TF_PACKS(Lanes, 2) {
            u32 a[4], b[2];
            TF_EACH(at, 2) b[at] = to_tf32(right.at(4 * l + threadIdx.x % 32 / 4, column(2 * p + at)));
            TF_EACH(band, Rows / 2) {
                TF_EACH(at, 4) a[at] = to_tf32(left.pairs[2 * band + at % 2][p].get(at / 2));
                mma<T>(sums[2 * band] + l, sums[2 * band + 1] + l, a, b[0], b[1]);
            }
        }
    }
}

template <class Sum, int Rows, int Lanes> TF_INLINE void clear(Sum (&sums)[Rows][Lanes]) {
    TF_EACH(r, Rows) TF_LANES(Lanes) sums[r][l] = 0;
}

template <class Sum, int Rows, int Lanes> TF_INLINE bool has_nan(const Sum (&sums)[Rows][Lanes]) {
    bool found = false;
    TF_EACH(r, Rows) TF_LANES(Lanes) found |= is_nan(sums[r][l]);
    return found;
}
}  // namespace tf
