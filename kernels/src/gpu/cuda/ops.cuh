// tensor-fn's primitives. Compile with --fmad=false, so that each rounds as it is written.
namespace tf {
#define TF __device__ __forceinline__

using i8 = signed char;   using i16 = short;          using i32 = int;      using i64 = long long;
using u8 = unsigned char; using u16 = unsigned short; using u32 = unsigned; using u64 = unsigned long long;
using f32 = float;        using f64 = double;
struct f16 { u16 bits; };
struct bf16 { u16 bits; };

template <class T> constexpr bool is_float = T(0.5) != T(0) && T(0.5) != T(1);
template <class T> constexpr bool is_signed = T(-1) < T(0);
template <class T, class U> constexpr bool is_same = false;
template <class T> constexpr bool is_same<T, T> = true;

// Integers wrap, which C++ promises only of unsigned ones.
template <class T> TF auto wrapping(T x) {
    if constexpr (is_float<T>) return x;
    else if constexpr (sizeof(T) == 8) return u64(x);
    else return u32(x);
}
template <class T> TF T add(T a, T b) { return T(wrapping(a) + wrapping(b)); }
template <class T> TF T sub(T a, T b) { return T(wrapping(a) - wrapping(b)); }
template <class T> TF T mul(T a, T b) { return T(wrapping(a) * wrapping(b)); }
template <class T> TF T neg(T x) { return T(-wrapping(x)); }
template <class T> TF T div(T a, T b) { return b == T(0) ? T(0) : is_signed<T> && b == T(-1) ? neg(a) : T(a / b); }
template <class T> TF T rem(T a, T b) { return b == T(0) || (is_signed<T> && b == T(-1)) ? T(0) : T(a % b); }
template <class T> TF T abs(T x) { return x > T(0) ? x : is_signed<T> ? neg(x) : x; }
template <class T> TF T sign(T x) { return x > T(0) ? T(1) : x == T(0) ? T(0) : x == x ? T(-1) : x; }
template <class T> TF T min(T a, T b) { return a < b || a != a ? a : b; }
template <class T> TF T max(T a, T b) { return a > b || a != a ? a : b; }
template <class T> TF T fma(T a, T b, T c) { return add(mul(a, b), c); }
template <class T> TF T masked_mul(T a, T b) { return a == T(0) ? T(0) : mul(a, b); }
template <class T> TF T floor(T x) { return x; }
template <class T> TF T ceil(T x) { return x; }
template <class T> TF T round(T x) { return x; }
template <class T> TF T trunc(T x) { return x; }
template <class T> TF T bit_and(T a, T b) { return T(a & b); }
template <class T> TF T bit_or(T a, T b) { return T(a | b); }
template <class T> TF T bit_xor(T a, T b) { return T(a ^ b); }
template <class T> TF T bit_not(T x) { return is_same<T, bool> ? T(!x) : T(~wrapping(x)); }
template <class T> TF T shift_left(T x, T n) { return u32(n) < 8 * sizeof(T) ? T(wrapping(x) << u32(n)) : T(0); }
template <class T> TF T shift_right(T x, T n) { return u32(n) < 8 * sizeof(T) ? T(x >> u32(n)) : T(x >> (8 * sizeof(T) - 1) >> 1); }

template <class T> TF bool eq(T a, T b) { return a == b; }
template <class T> TF bool ne(T a, T b) { return a != b; }
template <class T> TF bool lt(T a, T b) { return a < b; }
template <class T> TF bool le(T a, T b) { return a <= b; }
template <class T> TF bool gt(T a, T b) { return a > b; }
template <class T> TF bool ge(T a, T b) { return a >= b; }
template <class T> TF bool is_nan(T x) { return x != x; }
template <class T> TF bool is_finite(T x) { return sub(x, x) == T(0); }
TF bool both(bool a, bool b) { return a && b; }
TF bool either(bool a, bool b) { return a || b; }
TF bool negate(bool x) { return !x; }
template <class T> TF T select(bool condition, T a, T b) { return condition ? a : b; }

// CUDA documents each of these as within 4 ULP, but for 5 in an f64's erfc.
#define TF_1(name, c) TF f32 name(f32 x) { return ::c##f(x); } TF f64 name(f64 x) { return ::c(x); }
#define TF_2(name, c) TF f32 name(f32 a, f32 b) { return ::c##f(a, b); } TF f64 name(f64 a, f64 b) { return ::c(a, b); }
TF_1(abs, fabs) TF_1(sqrt, sqrt) TF_1(floor, floor) TF_1(ceil, ceil) TF_1(round, rint) TF_1(trunc, trunc)
TF_1(exp, exp) TF_1(exp2, exp2) TF_1(expm1, expm1) TF_1(ln, log) TF_1(log2, log2) TF_1(log10, log10)
TF_1(ln_1p, log1p) TF_1(sin, sin) TF_1(cos, cos) TF_1(tan, tan) TF_1(asin, asin) TF_1(acos, acos)
TF_1(atan, atan) TF_1(sinh, sinh) TF_1(cosh, cosh) TF_1(tanh, tanh) TF_1(erf, erf) TF_1(erfc, erfc)
TF_2(rem, fmod) TF_2(pow, pow) TF_2(atan2, atan2) TF_2(copysign, copysign)
template <class T> TF T lgamma(T x) { return T(::lgamma(f64(x))); }
TF f32 div(f32 a, f32 b) { return a / b; }
TF f64 div(f64 a, f64 b) { return a / b; }
TF f32 fma(f32 a, f32 b, f32 c) { return ::fmaf(a, b, c); }
TF f64 fma(f64 a, f64 b, f64 c) { return ::fma(a, b, c); }
template <class T> TF T sigmoid(T x) { return T(1) / (T(1) + exp(-x)); }
template <class T> TF T normal_cdf(T x) { return fma(erf(x * T(0.7071067811865476)), T(0.5), T(0.5)); }
template <class T> TF T tanh_slope(T x) {
    T decay = exp(T(-2) * abs(x)), mean = fma(decay, T(0.5), T(0.5));
    return decay / (mean * mean);
}
template <class T> TF T gelu_slope(T x) {
    T density = exp(T(-0.5) * (x * x)) * T(0.3989422804014327);
    return fma(erfc(x * T(-0.7071067811865476)), T(0.5), masked_mul(density, x));
}

// Squaring in f64 keeps an f32's accuracy for any exponent with a finite result.
TF f32 powi(f32 x, i64 n) {
    f64 power = 1, square = x;
    for (u64 bits = abs(n); bits; bits >>= 1, square *= square) if (bits & 1) power *= square;
    return f32(n < 0 ? 1 / power : power);
}
// An exponent that no f64 holds is split into two that do.
TF f64 powi(f64 x, i64 n) {
    i64 rest = u64(abs(n)) >> 53 ? n % 2048 : 0;
    return rest ? pow(x, f64(n - rest)) * pow(x, f64(rest)) : pow(x, f64(n));
}

// Philox4x32-10.
TF u64 random_bits(u64 key, u64 counter) {
    u32 a = u32(counter), b = u32(counter >> 32), c = 0, d = 0;
    for (u32 step = 0; step < 10; step++) {
        u64 first = u64(a) * 0xd2511f53u, second = u64(c) * 0xcd9e8d57u;
        a = u32(second >> 32) ^ b ^ (u32(key) + step * 0x9e3779b9u), b = u32(second);
        c = u32(first >> 32) ^ d ^ (u32(key >> 32) + step * 0xbb67ae85u), d = u32(first);
    }
    return a | u64(b) << 32;
}

// From a stored type to its compute type, and back.
template <class T> TF T widen(T x) { return x; }
TF f32 widen(f16 x) { f32 wide; asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits)); return wide; }
TF f32 widen(bf16 x) { return __uint_as_float(u32(x.bits) << 16); }
template <class To, class From> TF To narrow(From x) { return x; }
template <> TF f16 narrow<f16>(f32 x) { f16 half; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(x)); return half; }
template <> TF bf16 narrow<bf16>(f32 x) {
#if __CUDA_ARCH__ >= 800
    bf16 half; asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(half.bits) : "f"(x)); return half;
#else
    u32 bits = __float_as_uint(x);
    return {u16(x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
#endif
}

// Rounds towards zero and marks an inexact result in its last bit, so that a half rounds only once.
template <class T> TF f32 round_to_odd(T x) {
    f32 cut = is_float<T> ? __double2float_rz(x) : is_signed<T> ? __ll2float_rz(x) : __ull2float_rz(x);
    return __uint_as_float(__float_as_uint(cut) | (T(cut) != x));
}
TF f32 round_to_odd(f32 x) { return x; }

// Rust's `as`: a float saturates into an integer, and NaN gives 0.
template <class To, class From> TF To cast(From x) {
    if constexpr (is_same<To, f16> || is_same<To, bf16>) return narrow<To>(round_to_odd(x));
    else if constexpr (is_float<To> || is_same<To, bool> || !is_float<From>) return To(x);
    else {
        constexpr To most = To(~0ull >> (64 - 8 * sizeof(To) + is_signed<To>)), least = To(~most);
        return x != x ? To(0) : x <= From(least) ? least : x >= From(most) ? most : To(x);
    }
}
#undef TF_1
#undef TF_2
#undef TF
}  // namespace tf
