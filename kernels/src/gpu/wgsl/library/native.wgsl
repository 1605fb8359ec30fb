// What replaces the longest items of `double.wgsl` where an adapter has `f64`. Values stay pairs of
// words between operations, so the rest serves unchanged.

// It is opaque, as an `f32`'s result is.
fn native(x: F64) -> f64 { return bitcast<f64>(u64(x.x) | (u64(x.y + zero) << 32u)); }

fn in_words(x: f64) -> F64 { return F64(u32(bitcast<u64>(x)), u32(bitcast<u64>(x) >> 32u)); }

// A second operand is hidden twice, so that `x - x` and `x / x` are computed.
fn add_F64(a: F64, b: F64) -> F64 { return in_words(native(a) + native(b)); }
fn sub_F64(a: F64, b: F64) -> F64 { return in_words(native(a) - native(F64(b.x + zero, b.y))); }
fn mul_F64(a: F64, b: F64) -> F64 { return in_words(native(a) * native(b)); }
fn div_F64(a: F64, b: F64) -> F64 { return in_words(native(a) / native(F64(b.x + zero, b.y))); }
fn fma_F64(a: F64, b: F64, c: F64) -> F64 { return in_words(fma(native(a), native(b), native(c))); }
fn sqrt_F64(x: F64) -> F64 { return select(in_words(sqrt(native(x))), nan_F64(), lt_F64(x, F64(0))); }
fn round_F64(x: F64) -> F64 { return copysign_F64(in_words(round(native(x))), x); }
fn trunc_F64(x: F64) -> F64 { return copysign_F64(in_words(trunc(native(x))), x); }
fn cast_F64_I32(x: i32) -> F64 { return in_words(f64(x)); }
fn whole_F64(x: F64) -> i32 { return i32(native(x)); }

fn eq_F64(a: F64, b: F64) -> bool { return (native(a) == native(b)) & are_ordered_F64(a, b); }
fn lt_F64(a: F64, b: F64) -> bool { return (native(a) < native(b)) & are_ordered_F64(a, b); }
fn le_F64(a: F64, b: F64) -> bool { return (native(a) <= native(b)) & are_ordered_F64(a, b); }

fn product_error_F64(a: F64, b: F64, product: F64) -> F64 {
    return error_by_halves_F64(a, a & F64(0xf8000000u, 0xffffffffu), b, b & F64(0xf8000000u, 0xffffffffu), product);
}
