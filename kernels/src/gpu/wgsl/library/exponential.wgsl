// Exponentials, logarithms and what follows from them, by the methods of `cpu/maths`. WGSL's own are
// far less accurate. Nothing here relies on `fma` rounding once.

const LN_2_HIGH_F32 = F32(0.693145751953125);
const LN_2_LOW_F32 = F32(1.4286068203094173e-6);
const LN_2_HIGH_F64 = F64(0.6931471803691238);
const LN_2_LOW_F64 = F64(1.9082149292705877e-10);

// Far past where `exp2` overflows, but within what `scaled` takes.
const FARTHEST_POWER_F32 = F32(170.0);
const FARTHEST_POWER_F64 = F64(1400.0);

// Of a small whole number. For NaN it is any.
fn whole_F32(x: f32) -> i32 { return i32(x); }
fn whole_F64(x: F64) -> i32 { return i32(add_F64(x, F64(6755399441055744)).x); }

// for T in F32 F64
// Keeps NaN.
fn clamped_T(x: T, limit: T) -> T { return select_T(gt_T(abs_T(x), limit), copysign_T(limit, x), x); }

// `x * 2^n`. Two factors reach subnormals and infinity.
fn scaled_T(x: T, n: i32) -> T { return mul_T(mul_T(x, power_of_two_T(n >> 1u)), power_of_two_T(n - (n >> 1u))); }

// `n ln(2) + rest + rest_low`, where the rest is at most `ln(2) / 2`.
struct Reduced_T { n: i32, rest: T, rest_low: T }

fn reduced_T(x: T) -> Reduced_T {
    let within = clamped_T(x, FARTHEST_POWER_T);
    let n = round_T(mul_T(within, T(1.4426950408889634)));
    return Reduced_T(whole_T(n), fma_T(n, neg_T(LN_2_HIGH_T), within), mul_T(n, neg_T(LN_2_LOW_T)));
}

fn expm1_near_zero_T(r: T) -> T { return fma_T(mul_T(r, r), polynomial_EXPM1_T(r), r); }

// `exp(x) * 2^n`.
fn exp_scaled_T(x: T, n: i32) -> T {
    let own = reduced_T(x);
    return scaled_T(add_T(T(1), expm1_near_zero_T(add_T(own.rest, own.rest_low))), own.n + n);
}

fn exp_T(x: T) -> T { return exp_scaled_T(x, 0); }

fn exp2_T(x: T) -> T {
    let within = clamped_T(x, FARTHEST_POWER_T);
    let n = round_T(within);
    let r = sub_T(within, n);
    return scaled_T(fma_T(r, polynomial_EXP2_T(r), T(1)), whole_T(n));
}

// Half the result is computed, since 2^n can overflow where the result does not.
fn expm1_T(x: T) -> T {
    let own = reduced_T(max_T(x, T(-40)));
    let power = power_of_two_T(min(own.n - 1, BIAS_T));
    let half = fma_T(power, expm1_near_zero_T(add_T(own.rest, own.rest_low)), sub_T(power, T(0.5)));
    let whole = select_T(own.n > BIAS_T + 1, infinity_T(), add_T(half, half));
    return select_T(lt_T(abs_T(x), T(1e-18)), x, whole);
}

fn sinh_T(x: T) -> T {
    let is_far = gt_T(abs_T(x), T(20));
    let t = expm1_T(abs_T(x));
    let moderate = mul_T(T(0.5), add_T(t, div_T(t, add_T(t, T(1)))));
    return copysign_T(select_T(is_far, exp_scaled_T(abs_T(x), -1), moderate), x);
}

fn cosh_T(x: T) -> T {
    let half = exp_scaled_T(abs_T(x), -1);
    return add_T(half, div_T(T(0.25), half));
}

fn tanh_T(x: T) -> T {
    let magnitude = min_T(abs_T(x), T(20));
    let t = expm1_T(add_T(magnitude, magnitude));
    return copysign_T(div_T(t, add_T(t, T(2))), x);
}

fn tanh_slope_T(x: T) -> T {
    let decay = exp_T(mul_T(T(-2), abs_T(x)));
    let mean = fma_T(decay, T(0.5), T(0.5));
    return div_T(decay, mul_T(mean, mean));
}

fn sigmoid_T(x: T) -> T { return div_T(T(1), add_T(T(1), exp_T(neg_T(x)))); }

// `2^exponent (1 + excess)`, where the last factor is within `sqrt(2)` of 1.
struct Split_T { exponent: i32, excess: T }

fn split_T(x: T) -> Split_T {
    let lift = select(0, 60, head_T(x) >> HEAD_FRACTION_T == 0u);
    let normal = mul_T(x, power_of_two_T(lift));
    let least = head_T(T(0.7071067811865476));
    let moved = head_T(normal) + head_T(T(1)) - least;
    let factor = with_head_T(normal, (moved & ((1u << HEAD_FRACTION_T) - 1u)) + least);
    return Split_T(i32(moved >> HEAD_FRACTION_T) - BIAS_T - lift, sub_T(factor, T(1)));
}

fn ln_1p_near_zero_T(f: T) -> T {
    let s = div_T(f, add_T(f, T(2)));
    let square = mul_T(s, s);
    return fma_T(s, fma_T(square, polynomial_LN_T(square), neg_T(f)), f);
}

// `logarithm` if `x` is finite and above 0, else C's result.
fn or_special_T(x: T, logarithm: T) -> T {
    let not_positive = select_T(eq_T(x, T(0)), neg_T(infinity_T()), nan_T());
    return select_T(gt_T(x, T(0)), select_T(is_finite_T(x), logarithm, x), not_positive);
}

fn ln_of_T(exponent: i32, excess: T) -> T {
    return fma_T(cast_T_I32(exponent), T(0.6931471805599453), ln_1p_near_zero_T(excess));
}

fn ln_T(x: T) -> T {
    let own = split_T(x);
    return or_special_T(x, ln_of_T(own.exponent, own.excess));
}

// What the sum rounded away goes back in.
fn ln_1p_T(x: T) -> T {
    let sum = add_T(T(1), x);
    let own = split_T(sum);
    let lost = mul_T(sub_T(x, sub_T(sum, T(1))), power_of_two_T(-min(own.exponent, BIAS_T - 1)));
    return or_special_T(sum, copysign_T(ln_of_T(own.exponent, add_T(own.excess, lost)), x));
}

fn log2_T(x: T) -> T {
    let own = split_T(x);
    return or_special_T(x, fma_T(ln_1p_near_zero_T(own.excess), T(1.4426950408889634), cast_T_I32(own.exponent)));
}

fn erf_T(x: T) -> T {
    let magnitude = min_T(abs_T(x), select_T(BITS_T == 32u, T(4), T(6)));
    return copysign_T(expm1_T(neg_T(fma_T(magnitude, polynomial_ERF_T(magnitude), magnitude))), x);
}

fn gelu_slope_T(x: T) -> T {
    let magnitude = min_T(abs_T(x), T(50));
    let v = div_T(magnitude, add_T(T(4), magnitude));
    let terms = fma_T(magnitude, T(-0.3989422804014327), fma_T(v, polynomial_TAIL_T(v), T(0.5)));
    let below = mul_T(exp_T(mul_T(T(-0.5), mul_T(magnitude, magnitude))), terms);
    return select_T(gt_T(x, T(0)), sub_T(T(1), below), below);
}

fn normal_cdf_F64(x: F64) -> F64 { return fma_F64(erf_F64(mul_F64(x, F64(0.7071067811865476))), F64(0.5), F64(0.5)); }

// Four squarings cost far less than an exponential. Far out they overflow, which gives 0.
fn normal_cdf_F32(x: f32) -> f32 {
    let excess = mul_F32(abs_F32(x), polynomial_NORMAL_F32(abs_F32(x)));
    let second = fma_F32(excess, add_F32(excess, 2.0), 1.0);
    let fourth = mul_F32(second, second);
    let eighth = mul_F32(fourth, fourth);
    let tail = div_F32(0.5, mul_F32(eighth, eighth));
    return select_F32(gt_F32(x, 0.0), sub_F32(1.0, tail), tail);
}
