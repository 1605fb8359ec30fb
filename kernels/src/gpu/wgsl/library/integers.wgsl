// The primitives of `bool` and the integers. Those of 64 bits are pairs of words.

fn eq_Bool(a: bool, b: bool) -> bool { return a == b; }
fn lt_Bool(a: bool, b: bool) -> bool { return !a & b; }
fn le_Bool(a: bool, b: bool) -> bool { return !a | b; }
fn both_Bool(a: bool, b: bool) -> bool { return a & b; }
fn either_Bool(a: bool, b: bool) -> bool { return a | b; }
fn negate_Bool(x: bool) -> bool { return !x; }
fn bit_xor_Bool(a: bool, b: bool) -> bool { return a != b; }
fn bit_not_Bool(x: bool) -> bool { return !x; }
// A gradient is written before its dtypes are known, so it may compute with a `bool`, as 0 and 1.
fn add_Bool(a: bool, b: bool) -> bool { return a | b; }
fn sub_Bool(a: bool, b: bool) -> bool { return a != b; }
fn mul_Bool(a: bool, b: bool) -> bool { return a & b; }
fn div_Bool(a: bool, b: bool) -> bool { return a & b; }
fn rem_Bool(a: bool, b: bool) -> bool { return false; }
fn neg_Bool(x: bool) -> bool { return x; }
fn abs_Bool(x: bool) -> bool { return x; }
fn sign_Bool(x: bool) -> bool { return x; }
fn fma_Bool(a: bool, b: bool, c: bool) -> bool { return (a & b) | c; }
fn multiply_add_Bool(a: bool, b: bool, c: bool) -> bool { return fma_Bool(a, b, c); }

// for T in Bool I8 I16 I32 I64 U8 U16 U32 U64
fn is_nan_T(x: T) -> bool { return false; }
fn is_finite_T(x: T) -> bool { return true; }
fn bit_and_T(a: T, b: T) -> T { return a & b; }
fn bit_or_T(a: T, b: T) -> T { return a | b; }

// for T in I8 I16 I32 I64 U8 U16 U32 U64
fn bit_xor_T(a: T, b: T) -> T { return a ^ b; }
fn neg_T(x: T) -> T { return sub_T(T(0), x); }
fn abs_T(x: T) -> T { return select_T(lt_T(x, T(0)), neg_T(x), x); }
fn sign_T(x: T) -> T { return select_T(lt_T(x, T(0)), neg_T(T(1)), min_T(x, T(1))); }
fn fma_T(a: T, b: T, c: T) -> T { return add_T(mul_T(a, b), c); }
fn multiply_add_T(a: T, b: T, c: T) -> T { return fma_T(a, b, c); }
fn rem_T(a: T, b: T) -> T { return select_T(eq_T(b, T(0)), T(0), sub_T(a, mul_T(div_T(a, b), b))); }
fn floor_T(x: T) -> T { return x; }
fn ceil_T(x: T) -> T { return x; }
fn round_T(x: T) -> T { return x; }
fn trunc_T(x: T) -> T { return x; }

// for T in I8 I16 I32 U8 U16 U32
fn wrap_T(x: T) -> T { return T(u32(x) << (32u - BITS_T)) >> (32u - BITS_T); }

fn add_T(a: T, b: T) -> T { return wrap_T(T(u32(a) + u32(b))); }
fn sub_T(a: T, b: T) -> T { return wrap_T(T(u32(a) - u32(b))); }
fn mul_T(a: T, b: T) -> T { return wrap_T(T(u32(a) * u32(b))); }
fn eq_T(a: T, b: T) -> bool { return a == b; }
fn lt_T(a: T, b: T) -> bool { return a < b; }
fn le_T(a: T, b: T) -> bool { return a <= b; }
fn bit_not_T(x: T) -> T { return wrap_T(~x); }

// WGSL gives the dividend for a quotient that overflows, as wrapping does.
fn div_T(a: T, b: T) -> T { return select(wrap_T(a / b), T(0), b == T(0)); }

fn shift_left_T(x: T, n: T) -> T { return select(wrap_T(T(u32(x) << (u32(n) & 31u))), T(0), u32(n) >= BITS_T); }
fn shift_right_T(x: T, n: T) -> T { return select(x >> (u32(n) & 31u), (x >> 31u) >> 1u, u32(n) >= BITS_T); }

// for T in I64 U64
fn add_T(a: T, b: T) -> T { return T(a.x + b.x, a.y + b.y + u32(a.x + b.x < a.x)); }
fn sub_T(a: T, b: T) -> T { return T(a.x - b.x, a.y - b.y - u32(a.x < b.x)); }
fn mul_T(a: T, b: T) -> T { return long_product(a.x, b.x) + T(0u, a.x * b.y + a.y * b.x); }
fn eq_T(a: T, b: T) -> bool { return all(a == b); }
fn le_T(a: T, b: T) -> bool { return !lt_T(b, a); }
fn bit_not_T(x: T) -> T { return ~x; }
fn shift_left_T(x: T, n: T) -> T { return up(x, n.x); }

fn lt_U64(a: U64, b: U64) -> bool { return select(a.y < b.y, a.x < b.x, a.y == b.y); }
fn lt_I64(a: I64, b: I64) -> bool { return select(i32(a.y) < i32(b.y), a.x < b.x, a.y == b.y); }
fn shift_right_U64(x: U64, n: U64) -> U64 { return down(x, n.x); }
fn shift_right_I64(x: I64, n: I64) -> I64 { return down(x ^ sign_bits(x), n.x) ^ sign_bits(x); }

// All ones if the top bit is set, else 0.
fn sign_bits(x: U64) -> U64 { return vec2(u32(i32(x.y) >> 31u)); }

fn div_U64(a: U64, b: U64) -> U64 {
    let ones = countOneBits(b.x) + countOneBits(b.y);
    if ones <= 1u { return down(a, 63u - leading_zeros(b)); }
    if (a.y | b.y) == 0u { return U64(a.x / b.x, 0u); }
    var rest = a;
    var quotient = U64(0);
    for (var shift = i32(leading_zeros(b)) - i32(leading_zeros(a)); shift >= 0; shift--) {
        let part = up(b, u32(shift));
        let fits = le_U64(part, rest);
        rest = select(rest, sub_U64(rest, part), fits);
        quotient = up(quotient, 1u) | U64(u32(fits), 0u);
    }
    return quotient;
}

fn div_I64(a: I64, b: I64) -> I64 {
    let flip = sign_bits(a ^ b);
    return sub_I64(div_U64(abs_I64(a), abs_I64(b)) ^ flip, flip);
}

// Shifts by any number of bits.
fn up(x: U64, bits: u32) -> U64 {
    let n = bits & 31u;
    let near = U64(x.x << n, (x.y << n) | ((x.x >> 1u) >> (31u - n)));
    return select(near, select(U64(0u, near.x), U64(0), bits >= 64u), bits >= 32u);
}

fn down(x: U64, bits: u32) -> U64 {
    let n = bits & 31u;
    let near = U64((x.x >> n) | ((x.y << 1u) << (31u - n)), x.y >> n);
    return select(near, select(U64(near.y, 0u), U64(0), bits >= 64u), bits >= 32u);
}

fn leading_zeros(x: U64) -> u32 {
    return countLeadingZeros(select(x.y, x.x, x.y == 0u)) + select(0u, 32u, x.y == 0u);
}

// All 64 bits of a product.
fn long_product(a: u32, b: u32) -> U64 {
    let first = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
    return U64(a * b, (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u));
}

// All 128 bits of a product.
fn longer_product(a: U64, b: U64) -> vec4<u32> {
    let low = long_product(a.x, b.x);
    let first = add_U64(long_product(a.y, b.x), U64(low.y, 0u));
    let second = add_U64(long_product(a.x, b.y), U64(first.x, 0u));
    let high = add_U64(add_U64(long_product(a.y, b.y), U64(first.y, 0u)), U64(second.y, 0u));
    return vec4(low.x, second.x, high);
}

fn add_128(a: vec4<u32>, b: vec4<u32>) -> vec4<u32> {
    let low = add_U64(a.xy, b.xy);
    return vec4(low, add_U64(add_U64(a.zw, b.zw), U64(u32(lt_U64(low, a.xy)), 0u)));
}

fn negated_128(x: vec4<u32>, negates: bool) -> vec4<u32> {
    return select(x, add_128(~x, vec4(1u, 0u, 0u, 0u)), negates);
}

// Philox4x32-10.
fn random_bits_U64(key: U64, counter: U64) -> U64 {
    var state = vec4(counter, 0u, 0u);
    var round_key = key;
    for (var done = 0; done < 10; done++) {
        let first = long_product(state.x, 0xd2511f53u);
        let second = long_product(state.z, 0xcd9e8d57u);
        state = vec4(second.y ^ state.y ^ round_key.x, second.x, first.y ^ state.w ^ round_key.y, first.x);
        round_key += U64(0x9e3779b9u, 0xbb67ae85u);
    }
    return state.xy;
}
