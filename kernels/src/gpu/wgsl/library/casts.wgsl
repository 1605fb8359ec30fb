// Rust's `as`, to the first dtype of a name from the second. The first that fits a name counts.

// for T in Bool I8 I16 I32 I64 U8 U16 U32 U64 F32 F64
fn cast_T_T(x: T) -> T { return x; }
fn cast_Bool_T(x: T) -> bool { return ne_T(x, T(0)); }

// for T in I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64
fn cast_T_Bool(x: bool) -> T { return select(T(0), T(1), x); }

// for T in I8 I16 I32 U8 U16 U32; S in I8 I16 I32 U8 U16 U32
fn cast_T_S(x: S) -> T { return wrap_T(T(x)); }

// for T in I64 U64; S in I8 I16 I32 U8 U16 U32
fn cast_T_S(x: S) -> T { return T(u32(x), u32((x >> 31u) >> 1u)); }
fn cast_S_T(x: T) -> S { return from_bits_S(x); }

// for T in I64 U64; S in I64 U64
fn cast_T_S(x: S) -> T { return x; }

// for S in I8 I16 I32 U8 U16 U32
fn cast_F32_S(x: S) -> f32 { return opaque(f32(x)); }

// Most are positions, which are small.
fn cast_F32_I64(x: I64) -> f32 {
    if all(x == cast_I64_I32(i32(x.x))) { return cast_F32_I32(i32(x.x)); }
    return rounded_F32(lt_I64(x, I64(0)), abs_I64(x), 0);
}

// for T in F16 BF16 F32 F64; S in I8 I16 I32 I64 U8 U16 U32 U64
fn cast_T_S(x: S) -> T {
    let is_negative = lt_S(x, S(0));
    return rounded_T(is_negative, select(cast_U64_S(x), neg_U64(cast_U64_S(x)), is_negative), 0);
}

// for S in F16 BF16 F32
fn cast_F64_S(x: f32) -> F64 {
    let magnitude = bitcast<u32>(x) & 0x7fffffffu;
    let zeros = max(countLeadingZeros(magnitude), 8u) - 8u;
    let moved = up(U64(magnitude << zeros, 0u), 29u);
    let offset = select(select(1792u, 896u - zeros, is_finite_F32(x)), 0u, magnitude == 0u);
    return F64(moved.x, (moved.y + (offset << 20u)) | (bitcast<u32>(x) & 0x80000000u));
}

// for T in F16 BF16
fn cast_T_F32(x: f32) -> T { return from_bits_T(to_bits_T(x)); }

// for T in F16 BF16 F32
fn cast_T_F64(x: F64) -> T {
    let own = parts(x);
    return select(rounded_T(is_negative_F64(x), own.digits, own.exponent), nan_F32(), is_nan_F64(x));
}

// for T in I8 I16 I32 U8 U16
fn cast_T_F32(x: f32) -> T {
    let within = T(clamp(select(x, 0.0, is_nan_F32(x)), f32(LEAST_T), min(f32(MOST_T), 2147483520.0)));
    return select(within, MOST_T, ge_F32(x, f32(MOST_T)));
}

// for T in U32 I64 U64
fn cast_T_F32(x: f32) -> T { return cast_T_F64(cast_F64_F32(x)); }

// for T in I8 I16 I32 I64 U8 U16 U32 U64
fn cast_T_F64(x: F64) -> T {
    let own = parts(x);
    let exact = select(down(own.digits, u32(-own.exponent)), up(own.digits, u32(own.exponent)), own.exponent >= 0);
    let magnitude = select(exact, MOST_U64, own.exponent >= 12);
    let below = neg_U64(min_U64(magnitude, neg_U64(cast_U64_T(LEAST_T))));
    let within = select(min_U64(magnitude, cast_U64_T(MOST_T)), below, is_negative_F64(x));
    return cast_T_U64(select(within, U64(0), is_nan_F64(x)));
}
