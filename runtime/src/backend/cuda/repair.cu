// In a gradient, a zero on the left gives 0 even against an infinity or a NaN. cuBLAS gives NaN
// there, and agrees everywhere else, so only the NaNs of its result are computed again.

typedef long long i64;

template <typename T>
__device__ void repair(T* c, const T* a, const T* b, i64 m, i64 n, i64 k, i64 batch,
                       i64 c_column, i64 c_batch, i64 a_row, i64 a_column, i64 a_batch,
                       i64 b_row, i64 b_column, i64 b_batch, i64 swapped) {
    const i64 threads = (i64)gridDim.x * blockDim.x;
    for (i64 at = (i64)blockIdx.x * blockDim.x + threadIdx.x; at < m * n * batch; at += threads) {
        const i64 row = at % m, column = at / m % n, member = at / m / n;
        T* out = c + row + column * c_column + member * c_batch;
        if (*out == *out) continue;
        double sum = 0;
        for (i64 step = 0; step < k; step++) {
            const T x = a[row * a_row + step * a_column + member * a_batch];
            const T y = b[step * b_row + column * b_column + member * b_batch];
            if ((swapped ? y : x) != 0) sum += (double)x * y;
        }
        *out = (T)sum;
    }
}

#define ENTRY(name, T)                                                                          \
    extern "C" __global__ void name(T* c, const T* a, const T* b, i64 m, i64 n, i64 k,          \
                                    i64 batch, i64 c_column, i64 c_batch, i64 a_row,            \
                                    i64 a_column, i64 a_batch, i64 b_row, i64 b_column,         \
                                    i64 b_batch, i64 swapped) {                                 \
        repair(c, a, b, m, n, k, batch, c_column, c_batch, a_row, a_column, a_batch, b_row,     \
               b_column, b_batch, swapped);                                                     \
    }

ENTRY(repair_f32, float)
ENTRY(repair_f64, double)
