// The functions that need more than their type's precision on the way.

const TWO_THIRDS_LOW_F32 = F32(-1.9868214962137642e-8);
const TWO_THIRDS_LOW_F64 = F64(3.700743415417188e-17);
const INVERSE_LN_10_LOW_F32 = F32(-1.010305006321488e-8);
const INVERSE_LN_10_LOW_F64 = F64(1.098319650216765e-17);

fn product_error_F64(a: F64, b: F64, product: F64) -> F64 { return fma_F64(a, b, neg_F64(product)); }

fn product_error_F32(a: f32, b: f32, product: f32) -> f32 {
    let high = bitcast<vec2<f32>>(bitcast<vec2<u32>>(vec2(a, b)) & vec2(0xfffff000u));
    return error_by_halves_F32(a, high.x, b, high.y, product);
}

// for T in F32 F64
// With no fused multiply-add: the halves of each factor's digits have exact products (Dekker, 1971).
fn error_by_halves_T(a: T, a_high: T, b: T, b_high: T, product: T) -> T {
    let a_low = sub_T(a, a_high);
    let b_low = sub_T(b, b_high);
    return fma_T(a_low, b_low, fma_T(a_low, b_high, fma_T(a_high, b_low, fma_T(a_high, b_high, neg_T(product)))));
}

// `c - a * b`, where that cancels.
fn residue_T(c: T, a: T, b: T) -> T {
    let product = exact_product_T(a, b);
    return sub_T(sub_T(c, product.high), product.low);
}

// A rounded number, and what it lacks.
struct Pair_T { high: T, low: T }

fn exact_product_T(a: T, b: T) -> Pair_T {
    let product = mul_T(a, b);
    return Pair_T(product, product_error_T(a, b, product));
}

fn exact_sum_T(a: T, b: T) -> Pair_T {
    let swaps = lt_T(abs_T(a), abs_T(b));
    let sum = add_T(a, b);
    return Pair_T(sum, add_T(sub_T(select_T(swaps, b, a), sum), select_T(swaps, a, b)));
}

fn pair_product_T(a: Pair_T, b: Pair_T) -> Pair_T {
    let product = exact_product_T(a.high, b.high);
    return Pair_T(product.high, fma_T(a.high, b.low, fma_T(a.low, b.high, product.low)));
}

fn pair_sum_T(a: Pair_T, b: Pair_T) -> Pair_T {
    let sum = exact_sum_T(a.high, b.high);
    return Pair_T(sum.high, add_T(sum.low, add_T(a.low, b.low)));
}

// Of a finite `x` above 0. It is `e ln(2) + 2 atanh(s)`.
fn ln_pair_T(x: T) -> Pair_T {
    let own = split_T(x);
    let e = cast_T_I32(own.exponent);
    let denominator = exact_sum_T(T(2), own.excess);
    let reciprocal = div_T(T(1), denominator.high);
    let s = mul_T(own.excess, reciprocal);
    let back = pair_product_T(Pair_T(s, T(0)), denominator);
    let s_low = mul_T(sub_T(sub_T(own.excess, back.high), back.low), reciprocal);

    let square = exact_product_T(s, s);
    let cube = pair_product_T(square, Pair_T(s, T(0)));
    let cubic = pair_product_T(cube, Pair_T(T(0.6666666666666666), TWO_THIRDS_LOW_T));
    let slope = fma_T(square.high, fma_T(square.high, T(2), T(2)), T(2));
    let tail = mul_T(mul_T(cube.high, square.high), polynomial_LN_TAIL_T(square.high));
    let linear = exact_sum_T(mul_T(e, LN_2_HIGH_T), add_T(s, s));
    let sum = pair_sum_T(linear, cubic);
    return exact_sum_T(sum.high, add_T(sum.low, fma_T(e, LN_2_LOW_T, fma_T(s_low, slope, tail))));
}

fn log10_T(x: T) -> T {
    let product = pair_product_T(ln_pair_T(x), Pair_T(T(0.4342944819032518), INVERSE_LN_10_LOW_T));
    return or_special_T(x, add_T(product.high, product.low));
}

// `|x|^y`, with the sign of `x` if it `is_odd`.
fn power_T(x: T, y: Pair_T, is_odd: bool) -> T {
    let logarithm = ln_pair_T(abs_T(x));
    let product = pair_product_T(y, Pair_T(or_special_T(abs_T(x), logarithm.high), logarithm.low));
    let own = reduced_T(product.high);
    let low = select_T(lt_T(abs_T(product.high), FARTHEST_POWER_T), product.low, T(0));
    let r = exact_sum_T(own.rest, add_T(own.rest_low, low));
    let linear = exact_sum_T(T(1), r.high);
    let rest = fma_T(mul_T(r.high, r.high), polynomial_EXPM1_T(r.high), fma_T(r.low, linear.high, linear.low));
    let is_one = eq_T(y.high, T(0)) | eq_T(x, T(1)) | (eq_T(x, T(-1)) & !is_nan_T(y.high));
    let magnitude = select_T(is_one, T(1), scaled_T(add_T(linear.high, rest), own.n));
    return select_T(is_odd, copysign_T(magnitude, x), magnitude);
}

fn pow_T(x: T, y: T) -> T {
    let is_whole = eq_T(trunc_T(y), y);
    let half = mul_T(T(0.5), y);
    let power = power_T(x, Pair_T(y, T(0)), is_whole & ne_T(trunc_T(half), half));
    return select_T(!is_whole & lt_T(x, T(0)) & is_finite_T(x), nan_T(), power);
}

fn powi_T(x: T, n: I64) -> T {
    let high = cast_T_I64(n);
    return power_T(x, Pair_T(high, cast_T_I64(sub_I64(n, cast_I64_T(high)))), (n.x & 1u) == 1u);
}

fn erfc_F32(x: f32) -> f32 { return cast_F32_F64(erfc_F64(cast_F64_F32(x))); }
fn lgamma_F32(x: f32) -> f32 { return cast_F32_F64(lgamma_F64(cast_F64_F32(x))); }

// `(1 + 2 x) exp(x^2) erfc(x)` is near 1 everywhere, and smooth in `(x - 4) / (x + 4)`.
fn erfc_F64(x: F64) -> F64 {
    let magnitude = min_F64(abs_F64(x), F64(28));
    let inverse = div_F64(F64(1), add_F64(magnitude, F64(4)));
    let rough = mul_F64(sub_F64(magnitude, F64(4)), inverse);
    let error = residue_F64(fma_F64(add_F64(rough, F64(1)), F64(-4), magnitude), rough, magnitude);
    let excess = polynomial_ERFC_F64(fma_F64(error, inverse, rough));

    let reciprocal = div_F64(F64(1), fma_F64(magnitude, F64(2), F64(1)));
    let ratio = fma_F64(excess, reciprocal, reciprocal);
    let rest = add_F64(residue_F64(F64(1), ratio, add_F64(magnitude, magnitude)), sub_F64(excess, ratio));
    let square = exact_product_F64(magnitude, magnitude);
    let correction = fma_F64(neg_F64(square.low), ratio, mul_F64(rest, reciprocal));
    let decay = exp_F64(neg_F64(square.high));
    let tail = fma_F64(decay, ratio, mul_F64(decay, correction));
    return select_F64(is_zero(x), F64(1), select_F64(is_negative_F64(x), sub_F64(F64(2), tail), tail));
}

// Stirling's series, for a magnitude that is moved up by 8 if it is below that, and reflected.
fn lgamma_F64(x: F64) -> F64 {
    let magnitude = abs_F64(x);
    let moves = lt_F64(magnitude, F64(8));
    let far = exact_sum_F64(magnitude, select_F64(moves, F64(8), F64(0)));
    let logarithm = ln_pair_F64(far.high);
    let inverse = div_F64(F64(1), far.high);
    let series = fma_F64(inverse, polynomial_STIRLING_F64(mul_F64(inverse, inverse)), F64(0.4189385332046727));
    let slope = fma_F64(inverse, F64(-0.5), logarithm.high);
    let lead = pair_product_F64(exact_sum_F64(far.high, F64(-0.5)), Pair_F64(sub_F64(logarithm.high, F64(1)), logarithm.low));
    let above = Pair_F64(lead.high, add_F64(lead.low, fma_F64(far.low, slope, series)));

    // The factors from `magnitude + 1` to `magnitude + 7`, paired from both ends.
    let last = add_F64(magnitude, F64(7));
    let pair = mul_F64(magnitude, last);
    let later = mul_F64(mul_F64(last, add_F64(pair, F64(6))), mul_F64(add_F64(pair, F64(10)), add_F64(pair, F64(12))));
    let rest = sub_F64(magnitude, round_F64(magnitude));
    let is_near = lt_F64(abs_F64(rest), F64(1e-9));
    let sine = select_F64(is_near, rest, mul_F64(sin_F64(mul_F64(rest, F64(3.141592653589793))), F64(0.3183098861837907)));
    // A factor of 2^64 keeps the least subnormals within range.
    let lift = select_F64(moves, F64(18446744073709551616), F64(1));
    let reflected = div_F64(mul_F64(abs_F64(sine), lift), select_F64(moves, later, div_F64(F64(1), magnitude)));
    let factors = select_F64(is_negative_F64(x), reflected, select_F64(moves, mul_F64(mul_F64(magnitude, lift), later), F64(1)));
    let lifted = ln_pair_F64(factors);
    let drop = select_F64(moves, F64(64), F64(0));
    let below = pair_sum_F64(Pair_F64(mul_F64(drop, LN_2_HIGH_F64), mul_F64(drop, LN_2_LOW_F64)), Pair_F64(neg_F64(lifted.high), neg_F64(lifted.low)));

    let flip = U64(0u, x.y & 0x80000000u);
    let value = pair_sum_F64(Pair_F64(above.high ^ flip, above.low ^ flip), below);
    let is_pole = is_zero(rest) & le_F64(x, F64(0));
    let finite = select_F64(eq_F64(x, F64(1)) | eq_F64(x, F64(2)), F64(0), add_F64(value.high, value.low));
    return select_F64(is_nan_F64(x), x, select_F64(is_pole | !is_finite_F64(lead.high), infinity_F64(), finite));
}
