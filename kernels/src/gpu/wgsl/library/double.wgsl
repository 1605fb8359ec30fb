// `f64` in integer arithmetic, correctly rounded. Many adapters lack the type.

fn head_F64(x: F64) -> u32 { return x.y; }
fn with_head_F64(x: F64, head: u32) -> F64 { return F64(x.x, head); }

const HEAD_FRACTION_F64 = 20u;

fn is_zero(x: F64) -> bool { return (x.x | (x.y << 1u)) == 0u; }
fn is_nan_F64(x: F64) -> bool { return ((x.y & 0x7fffffffu) | min(x.x, 1u)) > 0x7ff00000u; }

// An integer that rises with a number, and is the same for both zeros.
fn ordinal(x: F64) -> I64 { return sub_I64(abs_F64(x) ^ sign_bits(x), sign_bits(x)); }

fn eq_F64(a: F64, b: F64) -> bool { return (all(a == b) | is_zero(a | b)) & !is_nan_F64(a); }
fn lt_F64(a: F64, b: F64) -> bool { return lt_I64(ordinal(a), ordinal(b)) & are_ordered_F64(a, b); }
fn le_F64(a: F64, b: F64) -> bool { return le_I64(ordinal(a), ordinal(b)) & are_ordered_F64(a, b); }

// The magnitude `digits * 2^exponent`.
struct Parts { digits: U64, exponent: i32 }

// With up to 53 digits.
fn parts(x: F64) -> Parts {
    let biased = (x.y >> 20u) & 0x7ffu;
    return Parts(U64(x.x, (x.y & 0xfffffu) | (min(biased, 1u) << 20u)), i32(max(biased, 1u)) - 1075);
}

// With 64 digits. The exponent of 0 is below any other, also in a product.
fn full_parts(x: F64) -> Parts {
    let own = parts(x);
    let zeros = leading_zeros(own.digits);
    return Parts(up(own.digits, zeros), select(own.exponent - i32(zeros), -9999, zeros == 64u));
}

// Sets the last bit if any digits were lost, which is all that rounding needs to know of them.
fn marked(digits: U64, lost: U64) -> U64 { return digits | U64(min(lost.x | lost.y, 1u), 0u); }

fn down_marked(x: U64, bits: u32) -> U64 { return marked(down(x, bits), up(x, 64u - min(bits, 64u))); }

// for T in F16 BF16 F32 F64
// The nearest number to `digits * 2^exponent`, with ties to even.
fn rounded_T(is_negative: bool, digits: U64, exponent: i32) -> T {
    let zeros = leading_zeros(digits);
    let biased = exponent - i32(zeros) + 63 + BIAS_T;
    let kept = down_marked(up(digits, zeros), u32(max(1 - biased, 0)) + 61u - FRACTION_T);
    let nearest = down(add_U64(kept, U64(1u + ((kept.x >> 2u) & 1u), 0u)), 2u);
    let scale = up(U64(u32(clamp(biased - 1, 0, 2 * BIAS_T + 1)), 0u), FRACTION_T);
    let infinity = up(U64(u32(2 * BIAS_T + 1), 0u), FRACTION_T);
    let magnitude = select(select(add_U64(nearest, scale), infinity, biased > 2 * BIAS_T), U64(0), zeros == 64u);
    return from_bits_T(magnitude | up(U64(u32(is_negative), 0u), BITS_T - 1u));
}

fn add_F64(a: F64, b: F64) -> F64 {
    let swaps = lt_U64(abs_F64(a), abs_F64(b));
    let large = select(a, b, swaps);
    let small = select(b, a, swaps);
    let first = parts(large);
    let second = parts(small);
    let flip = sign_bits(a ^ b);
    let aligned = down_marked(up(second.digits, 10u), u32(first.exponent - second.exponent));
    let digits = add_U64(up(first.digits, 10u), sub_U64(aligned ^ flip, flip));
    let sign_source = select(large, a & b, all(digits == U64(0)));
    let finite = rounded_F64(is_negative_F64(sign_source), digits, first.exponent - 10);
    return select(select(large, nan_F64(), all(a == neg_F64(b))), finite, is_finite_F64(large));
}

fn sub_F64(a: F64, b: F64) -> F64 { return add_F64(a, neg_F64(b)); }

// The product, if a factor is not finite.
fn special_product(a: F64, b: F64) -> F64 {
    let is_nan = !are_ordered_F64(a, b) | is_zero(a) | is_zero(b);
    return select(copysign_F64(infinity_F64(), a ^ b), nan_F64(), is_nan);
}

fn mul_F64(a: F64, b: F64) -> F64 {
    let first = full_parts(a);
    let second = full_parts(b);
    let digits = longer_product(first.digits, second.digits);
    let exponent = first.exponent + second.exponent + 64;
    let finite = rounded_F64(is_negative_F64(a ^ b), marked(digits.zw, digits.xy), exponent);
    return select(special_product(a, b), finite, is_finite_F64(a) & is_finite_F64(b));
}

fn down_marked_128(x: vec4<u32>, bits: u32) -> vec4<u32> {
    let near = select(x, vec4(marked(x.zw, x.xy), 0u, 0u), bits >= 64u);
    let n = min(select(bits, bits - 64u, bits >= 64u), 64u);
    return vec4(down_marked(near.xy, n) | up(near.zw, 64u - n), down(near.zw, n));
}

// The leading 64 digits of `digits * 2^exponent`.
fn leading_parts(digits: vec4<u32>, exponent: i32) -> Parts {
    let is_short = all(digits.zw == U64(0));
    let near = select(digits, vec4(0u, 0u, digits.xy), is_short);
    let zeros = leading_zeros(near.zw);
    let kept = marked(up(near.zw, zeros) | down(near.xy, 64u - zeros), up(near.xy, zeros));
    return Parts(kept, exponent + select(64, 0, is_short) - i32(zeros));
}

fn fma_F64(a: F64, b: F64, c: F64) -> F64 {
    let first = full_parts(a);
    let second = full_parts(b);
    let third = full_parts(c);
    // Both terms have 125 or 126 digits, so that their sum has room for its sign.
    let product = longer_product(down(first.digits, 1u), down(second.digits, 1u));
    let term = vec4(0u, 0u, down(third.digits, 2u));
    let lead = first.exponent + second.exponent + 2 - (third.exponent - 62);
    let aligned = down_marked_128(select(product, term, lead >= 0), u32(abs(lead)));
    let sum = add_128(select(term, product, lead >= 0), negated_128(aligned, is_negative_F64(a ^ b ^ c)));
    let sign_source = select(select(c, a ^ b, lead >= 0) ^ sum.zw, (a ^ b) & c, all(sum == vec4(0u)));
    let is_negative = is_negative_F64(sign_source);
    let kept = leading_parts(negated_128(sum, is_negative_F64(sum.zw)), third.exponent - 62 + max(lead, 0));

    let infinite = special_product(a, b);
    let special = select(infinite, nan_F64(), is_nan_F64(c) | all(infinite == neg_F64(c)));
    let ordinary = select(c, rounded_F64(is_negative, kept.digits, kept.exponent), is_finite_F64(c));
    return select(special, ordinary, is_finite_F64(a) & is_finite_F64(b));
}

fn multiply_add_F64(a: F64, b: F64, c: F64) -> F64 { return fma_F64(a, b, c); }

// Long division of two numbers of 53 digits: the last 64 digits of the quotient, and twice the rest.
fn long_division(a: U64, b: U64, steps: i32) -> vec4<u32> {
    var rest = a;
    var quotient = U64(0);
    for (var done = 0; done < steps; done++) {
        let fits = le_U64(b, rest);
        rest = up(select(rest, sub_U64(rest, b), fits), 1u);
        quotient = up(quotient, 1u) | U64(u32(fits), 0u);
    }
    return vec4(quotient, rest);
}

fn div_F64(a: F64, b: F64) -> F64 {
    let first = full_parts(a);
    let second = full_parts(b);
    let digits = long_division(down(first.digits, 11u), down(second.digits, 11u), 56);
    let exponent = first.exponent - second.exponent - 55;
    let finite = rounded_F64(is_negative_F64(a ^ b), marked(digits.xy, digits.zw), exponent);
    let is_large = !is_finite_F64(a) | is_zero(b);
    let is_small = !is_finite_F64(b) | is_zero(a);
    let special = copysign_F64(select(F64(0), infinity_F64(), is_large), a ^ b);
    return select(select(finite, special, is_large | is_small), nan_F64(), (is_large & is_small) | !are_ordered_F64(a, b));
}

fn rem_F64(a: F64, b: F64) -> F64 {
    if !is_finite_F64(a) | is_nan_F64(b) | is_zero(b) { return nan_F64(); }
    if lt_U64(abs_F64(a), abs_F64(b)) { return a; }
    let first = full_parts(a);
    let second = full_parts(b);
    let digits = long_division(down(first.digits, 11u), down(second.digits, 11u), first.exponent - second.exponent + 1);
    return rounded_F64(is_negative_F64(a), digits.zw, second.exponent + 10);
}

fn sqrt_F64(x: F64) -> F64 {
    let own = full_parts(x);
    // In units of 2^-54, what is left of a square from 1 up to 4, over the digit that is tried.
    var rest = down(own.digits, 8u + u32(own.exponent & 1));
    var root = U64(0);
    for (var digit = U64(0u, 0x400000u); any(digit != U64(0)); digit = down(digit, 1u)) {
        let part = up(root, 1u) | digit;
        let fits = le_U64(part, rest);
        rest = up(select(rest, sub_U64(rest, part), fits), 1u);
        root = select(root, root | digit, fits);
    }
    let finite = rounded_F64(false, marked(root, rest), ((own.exponent + 63) >> 1u) - 54);
    return select(select(select(x, finite, is_finite_F64(x)), nan_F64(), is_negative_F64(x)), x, is_zero(x));
}

// A whole number: the nearest if it `rounds`, and else the next away from 0 if it `widens`.
fn cut(x: F64, rounds: bool, widens: bool) -> F64 {
    let own = parts(x);
    let kept = down_marked(up(own.digits, 2u), u32(max(-own.exponent, 0)));
    let push = select(select(0u, 3u, widens), 1u + ((kept.x >> 2u) & 1u), rounds);
    return select(rounded_F64(is_negative_F64(x), down(add_U64(kept, U64(push, 0u)), 2u), 0), x, own.exponent >= 0);
}

fn trunc_F64(x: F64) -> F64 { return cut(x, false, false); }
fn floor_F64(x: F64) -> F64 { return cut(x, false, is_negative_F64(x)); }
fn ceil_F64(x: F64) -> F64 { return cut(x, false, !is_negative_F64(x)); }
fn round_F64(x: F64) -> F64 { return cut(x, true, false); }
