// Trigonometric functions and their inverses.

// Two words of zeros, and then the digits of 2 / pi.
const QUARTER_TURNS = array<u32, 41>(
    0, 0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab,
    0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e, 0xe88235f5,
    0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b, 0x1ff897ff,
    0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7,
    0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046, 0xfc7b6bab, 0xf0cfbc20,
);

// The fraction of a whole turn, in 128 bits, for a magnitude above 1/2 (Payne and Hanek, 1983).
fn turns(x: F64) -> vec4<u32> {
    let own = parts(x);
    // Earlier digits add only whole turns.
    let first = u32(clamp(own.exponent, -62, 971) + 62);
    var top = vec4(0u);
    var carry = U64(0);
    for (var word = first / 32u + 6u; word > first / 32u; word--) {
        let digits = up(U64(QUARTER_TURNS[word], QUARTER_TURNS[word - 1u]), first % 32u).y;
        let sum = add_128(longer_product(own.digits, U64(digits, 0u)), vec4(carry, 0u, 0u));
        top = vec4(top.yzw, sum.x);
        carry = sum.yz;
    }
    return top;
}

fn angle_F64(x: F64) -> Angle_F64 {
    if le_F64(x, F64(0.785)) { return Angle_F64(0u, Pair_F64(x, F64(0))); }
    return far_angle_F64(x);
}

// The first three parts of pi / 2 are so short that their multiples are exact.
fn angle_F32(x: f32) -> Angle_F32 {
    if !le_F32(x, 512.0) { return far_angle_F32(x); }
    let n = round_F32(mul_F32(x, 0.6366197723675814));
    let near = exact_sum_F32(fma_F32(n, -1.57080078125, x), mul_F32(n, 4.454515874385834e-6));
    let low = fma_F32(n, 1.7151244994428829e-15, fma_F32(n, -6.077272018956137e-11, near.low));
    return Angle_F32(u32(n), exact_sum_F32(near.high, low));
}

// for T in F32 F64
// A number of quarter turns, and what is left.
struct Angle_T { quarters: u32, rest: Pair_T }

fn far_angle_T(x: T) -> Angle_T {
    let fraction = turns(cast_F64_T(x));
    let quarters = (fraction.w + 0x20000000u) >> 30u;
    let left = vec4(fraction.xyz, fraction.w - (quarters << 30u));
    let is_negative = is_negative_F64(left.zw);
    let own = leading_parts(negated_128(left, is_negative), -128);
    // These are the digits of 2 pi.
    let digits = longer_product(own.digits, U64(0x2168c235u, 0xc90fdaa2u)).zw;
    let high = digits & up(MOST_U64, 63u - FRACTION_T);
    let rest = Pair_T(rounded_T(is_negative, high, own.exponent + 3), rounded_T(is_negative, digits ^ high, own.exponent + 3));
    let nearest = exact_sum_T(rest.high, rest.low);
    return Angle_T(quarters, Pair_T(select_T(is_finite_T(x), nearest.high, nan_T()), nearest.low));
}

// The sine of an angle that is so many quarter turns further on.
fn sine_T(angle: Angle_T, more: u32) -> T {
    let r = angle.rest.high;
    let square = mul_T(r, r);
    let sine = add_T(r, fma_T(mul_T(r, square), polynomial_SIN_T(square), angle.rest.low));
    let cosine = add_T(T(1), fma_T(square, polynomial_COS_T(square), neg_T(mul_T(r, angle.rest.low))));
    let value = select_T(((angle.quarters + more) & 1u) == 1u, cosine, sine);
    return select_T(((angle.quarters + more) & 2u) == 2u, neg_T(value), value);
}

// An odd function's value at `x`, given that at `|x|`.
fn odd_T(x: T, value: T) -> T { return select_T(is_negative_T(x), neg_T(value), value); }

fn sin_T(x: T) -> T { return odd_T(x, sine_T(angle_T(abs_T(x)), 0u)); }
fn cos_T(x: T) -> T { return sine_T(angle_T(abs_T(x)), 1u); }

fn tan_T(x: T) -> T {
    let angle = angle_T(abs_T(x));
    return odd_T(x, div_T(sine_T(angle, 0u), sine_T(angle, 1u)));
}

// If `|x| > 1 / 2`, it is `acos|x| / 2`, which is `asin(sqrt((1 - |x|) / 2))`; else `asin|x|`.
fn folded_asin_T(x: T) -> T {
    let is_folded = gt_T(abs_T(x), T(0.5));
    let square = select_T(is_folded, fma_T(T(-0.5), abs_T(x), T(0.5)), mul_T(x, x));
    let root = select_T(is_folded, sqrt_T(square), abs_T(x));
    return fma_T(mul_T(root, square), polynomial_ASIN_T(square), root);
}

fn asin_T(x: T) -> T {
    let angle = folded_asin_T(x);
    return copysign_T(select_T(gt_T(abs_T(x), T(0.5)), fma_T(T(-2), angle, T(1.5707963267948966)), angle), x);
}

fn acos_T(x: T) -> T {
    let angle = folded_asin_T(x);
    let outer = select_T(is_negative_T(x), fma_T(T(-2), angle, T(3.141592653589793)), add_T(angle, angle));
    return select_T(gt_T(abs_T(x), T(0.5)), outer, sub_T(T(1.5707963267948966), copysign_T(angle, x)));
}

fn atan_T(x: T) -> T { return atan2_T(x, T(1)); }

fn atan2_T(y: T, x: T) -> T {
    let rise = abs_T(y);
    let run = abs_T(x);
    let is_steep = gt_T(rise, run);
    let slope = div_T(select_T(is_steep, run, rise), select_T(is_steep, rise, run));
    let square = mul_T(slope, slope);
    // Two zeros count as level, and two infinities as diagonal.
    let tie = select_T(eq_T(rise, T(0)), T(0), T(0.7853981633974483));
    let flat = select_T(eq_T(rise, run), tie, fma_T(mul_T(slope, square), polynomial_ATAN_T(square), slope));
    let angle = select_T(is_steep, sub_T(T(1.5707963267948966), flat), flat);
    return copysign_T(select_T(is_negative_T(x), sub_T(T(3.141592653589793), angle), angle), y);
}
