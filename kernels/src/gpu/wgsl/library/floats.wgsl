// The arithmetic of `f32`, and what `f64` shares with it. WGSL lets a driver assume that no value is
// NaN or infinite, so those are found from their bits.

fn add_F32(a: f32, b: f32) -> f32 { return opaque(a + b); }
fn sub_F32(a: f32, b: f32) -> f32 { return opaque(a - opaque(b)); }
fn mul_F32(a: f32, b: f32) -> f32 { return opaque(a * b); }
fn div_F32(a: f32, b: f32) -> f32 { return opaque(a / opaque(b)); }
fn fma_F32(a: f32, b: f32, c: f32) -> f32 { return opaque(fma(a, b, c)); }
fn multiply_add_F32(a: f32, b: f32, c: f32) -> f32 { return fma(a, b, c); }
fn sqrt_F32(x: f32) -> f32 { return opaque(select(sqrt(x), nan_F32(), lt_F32(x, 0.0))); }
fn rem_F32(a: f32, b: f32) -> f32 { return cast_F32_F64(rem_F64(cast_F64_F32(a), cast_F64_F32(b))); }
fn floor_F32(x: f32) -> f32 { return copysign_F32(floor(x), x); }
fn ceil_F32(x: f32) -> f32 { return copysign_F32(ceil(x), x); }
fn round_F32(x: f32) -> f32 { return copysign_F32(round(x), x); }
fn trunc_F32(x: f32) -> f32 { return copysign_F32(trunc(x), x); }

fn is_nan_F32(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u; }
fn eq_F32(a: f32, b: f32) -> bool { return (a == b) & are_ordered_F32(a, b); }
fn lt_F32(a: f32, b: f32) -> bool { return (a < b) & are_ordered_F32(a, b); }
fn le_F32(a: f32, b: f32) -> bool { return (a <= b) & are_ordered_F32(a, b); }

// The word that has the sign and the exponent.
fn head_F32(x: f32) -> u32 { return bitcast<u32>(x); }
fn with_head_F32(x: f32, head: u32) -> f32 { return bitcast<f32>(head); }

// The bits of the fraction in that word.
const HEAD_FRACTION_F32 = 23u;

// for T in F32 F64
fn are_ordered_T(a: T, b: T) -> bool { return !(is_nan_T(a) | is_nan_T(b)); }
fn is_finite_T(x: T) -> bool { return (head_T(x) & 0x7fffffffu) < (u32(2 * BIAS_T + 1) << HEAD_FRACTION_T); }
fn is_infinite_T(x: T) -> bool { return !(is_finite_T(x) | is_nan_T(x)); }
fn is_negative_T(x: T) -> bool { return head_T(x) >= 0x80000000u; }
fn abs_T(x: T) -> T { return with_head_T(x, head_T(x) & 0x7fffffffu); }
fn neg_T(x: T) -> T { return with_head_T(x, head_T(x) ^ 0x80000000u); }
fn copysign_T(x: T, source: T) -> T { return with_head_T(x, (head_T(x) & 0x7fffffffu) | (head_T(source) & 0x80000000u)); }
fn sign_T(x: T) -> T { return select_T(is_nan_T(x), x, select_T(eq_T(x, T(0)), T(0), copysign_T(T(1), x))); }

// For an exponent of a normal number. One more gives infinity.
fn power_of_two_T(n: i32) -> T { return with_head_T(T(0), u32(n + BIAS_T) << HEAD_FRACTION_T); }

fn infinity_T() -> T { return power_of_two_T(BIAS_T + 1 + i32(zero)); }
fn nan_T() -> T { return with_head_T(T(0), 0x7fffffffu ^ zero); }
