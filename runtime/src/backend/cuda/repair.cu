// In a gradient, a zero on the left gives 0 even against an infinity or a NaN. cuBLAS gives NaN
// there, and agrees everywhere else, so only the NaNs of its result are computed again.

typedef long long i64;
typedef float f32;
typedef double f64;

struct f16 {
    unsigned short bits;
    __device__ f16(f32 x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
    __device__ operator f32() const { f32 x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits)); return x; }
};

struct bf16 {
    unsigned short bits;
    __device__ bf16(f32 x) {
        const unsigned word = __float_as_uint(x);
        bits = x != x ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16;
    }
    __device__ operator f32() const { return __uint_as_float(unsigned(bits) << 16); }
};

template <typename Out, typename T>
__device__ void repair(Out* c, const T* a, const T* b, i64 m, i64 n, i64 k, i64 batch,
                       i64 c_column, i64 c_batch, i64 a_row, i64 a_column, i64 a_batch,
                       i64 b_row, i64 b_column, i64 b_batch, i64 swapped) {
    const i64 threads = (i64)gridDim.x * blockDim.x;
    for (i64 at = (i64)blockIdx.x * blockDim.x + threadIdx.x; at < m * n * batch; at += threads) {
        const i64 row = at % m, column = at / m % n, member = at / m / n;
        Out* out = c + row + column * c_column + member * c_batch;
        if (f64(*out) == f64(*out)) continue;
        f64 sum = 0;
        for (i64 step = 0; step < k; step++) {
            const f64 x = a[row * a_row + step * a_column + member * a_batch];
            const f64 y = b[step * b_row + column * b_column + member * b_batch];
            if ((swapped ? y : x) != 0) sum += x * y;
        }
        *out = Out(sum);
    }
}

#define ENTRY(T, Out)                                                                           \
    extern "C" __global__ void repair_##T##_##Out(                                              \
        Out* c, const T* a, const T* b, i64 m, i64 n, i64 k, i64 batch, i64 c_column,           \
        i64 c_batch, i64 a_row, i64 a_column, i64 a_batch, i64 b_row, i64 b_column,             \
        i64 b_batch, i64 swapped) {                                                             \
        repair(c, a, b, m, n, k, batch, c_column, c_batch, a_row, a_column, a_batch, b_row,     \
               b_column, b_batch, swapped);                                                     \
    }

ENTRY(f32, f32)
ENTRY(f64, f64)
ENTRY(f16, f16)
ENTRY(f16, f32)
ENTRY(bf16, bf16)
ENTRY(bf16, f32)
