// What each dtype computes in, and how it is stored. `library.rs` tells how these files are read.

alias Index = u32;
alias Bool = bool;

// for T in F16 BF16 F32
alias T = f32;

// for T in I8 I16 I32
alias T = i32;

// for T in U8 U16 U32
alias T = u32;

// for T in I64 U64 F64
// The low word and the high one.
alias T = vec2<u32>;

// It is always 0, which the driver's compiler cannot know.
var<private> zero: u32;

// Hides where a value comes from, so that the driver neither regroups, fuses nor simplifies the
// operations around it. It adds, as two exclusive ors would cancel.
fn opaque(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) + zero); }

fn from_bits_Bool(bits: U64) -> bool { return (bits.x & 0xffu) != 0u; }
fn to_bits_Bool(x: bool) -> U64 { return U64(u32(x), 0u); }

fn from_bits_F32(bits: U64) -> f32 { return bitcast<f32>(bits.x); }
fn to_bits_F32(x: f32) -> U64 { return U64(bitcast<u32>(x), 0u); }

fn from_bits_BF16(bits: U64) -> f32 { return bitcast<f32>(bits.x << 16u); }

fn to_bits_BF16(x: f32) -> U64 {
    let bits = bitcast<u32>(x);
    let nearest = (bits + 0x7fffu + ((bits >> 16u) & 1u)) >> 16u;
    return U64(select(nearest, (bits >> 16u) | 0x40u, is_nan_F32(x)), 0u);
}

// WGSL's own conversions may flush an f16's subnormals, and round either way.
fn from_bits_F16(bits: U64) -> f32 {
    let magnitude = bits.x & 0x7fffu;
    let normal = (magnitude << 13u) + select(0x38000000u, 0x70000000u, magnitude >= 0x7c00u);
    let subnormal = bitcast<u32>(f32(magnitude) * 0x1p-24f);
    return bitcast<f32>(select(subnormal, normal, magnitude >= 0x400u) | ((bits.x & 0x8000u) << 16u));
}

fn to_bits_F16(x: f32) -> U64 {
    let magnitude = bitcast<u32>(x) & 0x7fffffffu;
    let normal = min((magnitude - 0x38000000u + 0xfffu + ((magnitude >> 13u) & 1u)) >> 13u, 0x7c00u);
    let subnormal = u32(round(bitcast<f32>(min(magnitude, 0x38800000u)) * 0x1p24f));
    let nearest = select(select(subnormal, normal, magnitude >= 0x38800000u), 0x7e00u, is_nan_F32(x));
    return U64(nearest | ((bitcast<u32>(x) >> 16u) & 0x8000u), 0u);
}

// for T in I8 I16 I32 U8 U16 U32
fn from_bits_T(bits: U64) -> T { return wrap_T(T(bits.x)); }
fn to_bits_T(x: T) -> U64 { return U64(u32(x) & MASK_T, 0u); }

// for T in I64 U64 F64
fn from_bits_T(bits: U64) -> T { return bits; }
fn to_bits_T(x: T) -> U64 { return x; }

// for T in Bool I8 I16 I32 I64 U8 U16 U32 U64 F32 F64
fn select_T(condition: bool, a: T, b: T) -> T { return select(b, a, condition); }
fn ne_T(a: T, b: T) -> bool { return !eq_T(a, b); }
fn gt_T(a: T, b: T) -> bool { return lt_T(b, a); }
fn ge_T(a: T, b: T) -> bool { return le_T(b, a); }
fn min_T(a: T, b: T) -> T { return select_T(lt_T(a, b) | is_nan_T(a), a, b); }
fn max_T(a: T, b: T) -> T { return select_T(lt_T(b, a) | is_nan_T(a), a, b); }
fn masked_mul_T(a: T, b: T) -> T { return select_T(eq_T(a, T(0)), T(0), mul_T(a, b)); }
