//! Each thread's arithmetic, against Rust's.

use std::fmt::Debug;

use half::{bf16, f16};

use crate::gpu::{self, Kernel};
use crate::sim;

/// Evaluates C++ expressions in `a`, `b` and `c` for triples of `values`, and checks each result.
fn check<T: Copy + Debug, R: Copy + Debug + Default>(
    (input, output): (&str, &str),
    values: &[T],
    cases: &[Case<T, R>],
    agree: impl Fn(R, R) -> bool,
) {
    let _context = gpu::start();
    let count = values.len();
    let statements: String = cases.iter().map(|(code, _)| format!("*y++ = ({code});\n")).collect();
    let kernel = Kernel::from_source(&format!(
        "typedef long long i64; typedef unsigned long long u64; typedef {input} T;
        #define HALF(op, from, x) [&] {{ unsigned short h; asm(op \" %0, %1;\" : \"=h\"(h) : from(x)); return h; }}()
        #define PTX(code) [&] {{ int r; asm(code : \"=r\"(r) : \"r\"(a), \"r\"(b), \"r\"(c)); return r; }}()
        #define FLOAT(op, x) [&] {{ float f; asm(op \" %0, %1;\" : \"=f\"(f) : \"h\"(x)); return f; }}()
        extern \"C\" __global__ void k(const T* x, {output}* y) {{
            T a = x[threadIdx.x], b = x[blockIdx.x], c = x[(threadIdx.x + blockIdx.x) % {count}];
            y += (blockIdx.x * {count} + threadIdx.x) * {}; {statements} }}",
        cases.len()
    ));
    let total = count * count * cases.len();
    let results = gpu::allocate(total * size_of::<R>()).unwrap();
    kernel.run(count as u32, count as u32, &[gpu::to_device(values), results]).unwrap();
    for (index, results) in gpu::to_host::<R>(results, total).chunks(cases.len()).enumerate() {
        let (row, column) = (index / count, index % count);
        let (a, b, c) = (values[column], values[row], values[(row + column) % count]);
        for (&got, (code, expected)) in results.iter().zip(cases) {
            let expected = expected(a, b, c);
            assert!(agree(got, expected), "{code} of {:?} is {got:?}, not {expected:?}", (a, b, c));
        }
    }
}

type Case<T, R> = (&'static str, fn(T, T, T) -> R);

/// Edge cases, then values of all sizes.
fn integers() -> Vec<i64> {
    let edges = [7, 15, 31, 63].into_iter().flat_map(|bit| [-1i64 << bit, !(-1 << bit)]);
    let mixed = (1..30).map(|n: i64| n.wrapping_mul(0x5851_f42d_4c95_7f2d) >> (2 * n));
    [0, 1, -1, 2, 32, 64, (1 << 60) + (1 << 36) + 1].into_iter().chain(edges).chain(mixed).collect()
}

fn floats() -> Vec<f64> {
    let sizes =
        [0.0, 5e-324, 1e-40, 6e-8, 3e-5, 0.1, 0.5, 0.97, 1.0, 1.0 + 1.0 / 2048.0, 2.5, 11.3, 87.0];
    let large = [700.0, 65519.0, 65520.0, 3e9, 1e19, 3.4e38, 1e300, f64::INFINITY];
    sizes.into_iter().chain(large).flat_map(|size| [size, -size]).chain([f64::NAN]).collect()
}

fn singles() -> Vec<f32> {
    floats().into_iter().map(|value| value as f32).collect()
}

fn same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

macro_rules! integer_test {
    ($($name:ident: $type:ty, $c:literal;)*) => {$(
        #[test]
        #[ignore = "needs the simulated driver"]
        fn $name() {
            let values: Vec<_> = integers().into_iter().map(|value| value as $type).collect();
            let cases: &[Case<$type, $type>] = &[
                ("(u64)a * b + c", |a, b, c| a.wrapping_mul(b).wrapping_add(c)),
                ("(u64)a - b", |a, b, _| a.wrapping_sub(b)),
                ("b == 0 || b == (T)-1 ? 0 : a / b", |a, b, _| if b == 0 || b == !0 { 0 } else { a / b }),
                ("b == 0 || b == (T)-1 ? 0 : a % b", |a, b, _| if b == 0 || b == !0 { 0 } else { a % b }),
                ("a / 7", |a, _, _| a / 7),
                ("a < b ? a : b", |a, b, _| a.min(b)),
                ("a >= b ? c : ~c", |a, b, c| if a >= b { c } else { !c }),
                ("a & b | a ^ c", |a, b, c| a & b | a ^ c),
                ("a >> (b & (8 * sizeof a - 1))", |a, b, _| a.wrapping_shr(b as u32)),
                ("(u64)a << (b & (8 * sizeof a - 1))", |a, b, _| a.wrapping_shl(b as u32)),
                ("a >> 2 & 15", |a, _, _| a >> 2 & 15),
                ("__popcll(a) + __clzll(b)", |a, b, _| ((a as i64).count_ones() + (b as i64).leading_zeros()) as $type),
            ];
            check(($c, $c), &values, cases, |a, b| a == b);
        }
    )*};
}

integer_test! {
    arithmetic_in_i8: i8, "signed char";
    arithmetic_in_u16: u16, "unsigned short";
    arithmetic_in_i32: i32, "int";
    arithmetic_in_u32: u32, "unsigned";
    arithmetic_in_i64: i64, "i64";
    arithmetic_in_u64: u64, "u64";
}

#[test]
#[ignore = "needs the simulated driver"]
fn wide_products_bit_tricks_and_conversions_of_integers() {
    let cases: &[Case<i64, i64>] = &[
        ("__mul64hi(a, b)", |a, b, _| ((a as i128 * b as i128) >> 64) as i64),
        ("__umul64hi(a, b)", |a, b, _| ((a as u64 as u128 * b as u64 as u128) >> 64) as i64),
        ("__mulhi(a, b)", |a, b, _| (a as i32 as i64 * b as i32 as i64) >> 32),
        ("__brevll(a)", |a, _, _| a.reverse_bits()),
        ("__ffsll(a)", |a, _, _| if a == 0 { 0 } else { a.trailing_zeros() as i64 + 1 }),
        ("__byte_perm(a, 0, 0x0123)", |a, _, _| (a as u32).swap_bytes().into()),
        ("__funnelshift_l(a, a, b)", |a, b, _| (a as u32).rotate_left(b as u32).into()),
        ("__float_as_int(a)", |a, _, _| ((a as f32).to_bits() as i32).into()),
        ("__float_as_int((u64)a)", |a, _, _| (a as u64 as f32).to_bits().into()),
        ("__double_as_longlong(a)", |a, _, _| (a as f64).to_bits() as i64),
        ("__double_as_longlong((u64)a)", |a, _, _| (a as u64 as f64).to_bits() as i64),
    ];
    check(("i64", "i64"), &integers(), cases, |a, b| a == b);
}

#[test]
#[ignore = "needs the simulated driver"]
fn instructions_that_the_compiler_seldom_chooses() {
    let values: Vec<_> = integers().into_iter().map(|value| value as i32).collect();
    let cases: &[Case<i32, i32>] = &[
        (r#"PTX("bfe.s32 %0, %1, 5, 7;")"#, |a, _, _| a << 20 >> 25),
        (r#"PTX("bfe.u32 %0, %1, 28, 9;")"#, |a, _, _| a >> 28 & 15),
        (r#"PTX("bfi.b32 %0, %1, %2, 8, 4;")"#, |a, b, _| b & !0xf00 | (a & 15) << 8),
        (r#"PTX("bfind.u32 %0, %1;")"#, |a, _, _| 31 - a.leading_zeros() as i32),
        (r#"PTX("lop3.b32 %0, %1, %2, %3, 0xca;")"#, |a, b, c| a & b | !a & c),
        (r#"PTX("shr.s32 %0, %1, %2;")"#, |a, b, _| a >> (b as u32).min(31)),
        (r#"PTX("set.lo.u32.u32 %0, %1, %2;")"#, |a, b, _| -i32::from((a as u32) < b as u32)),
        (r#"PTX("cvt.sat.s8.s32 %0, %1;")"#, |a, _, _| a.clamp(-128, 127)),
        (r#"PTX("{ .reg .b16 l, h; mov.b32 {l, h}, %1; mov.b32 %0, {h, l}; }")"#, |a, _, _| {
            a.rotate_left(16)
        }),
        (r#"PTX("sub.cc.u32 %0, %1, %2; subc.u32 %0, 0, 0;")"#, |a, b, _| {
            -i32::from((a as u32) < b as u32)
        }),
        (
            r#"PTX("{ .reg .b32 i; and.b32 i, %1, 1; t: .branchtargets x, y; brx.idx i, t;"
                "x: mov.b32 %0, %2; bra z; y: mov.b32 %0, %3; z: }")"#,
            |a, b, c| if a & 1 == 0 { b } else { c },
        ),
    ];
    check(("int", "int"), &values, cases, |a, b| a == b);
}

macro_rules! float_test {
    ($($name:ident: $type:ty, $c:literal;)*) => {$(
        #[test]
        #[ignore = "needs the simulated driver"]
        fn $name() {
            let values: Vec<_> = floats().into_iter().map(|value| value as $type).collect();
            let exact: &[Case<$type, $type>] = &[
                ("a * b + c", |a, b, c| a * b + c),
                ("a / b - c", |a, b, c| a / b - c),
                ("fma(a, b, c)", <$type>::mul_add),
                ("sqrt(a)", |a, _, _| a.sqrt()),
                ("fmod(a, b)", |a, b, _| a % b),
                ("rint(a)", |a, _, _| a.round_ties_even()),
                ("floor(a) + ceil(b) + trunc(c)", |a, b, c| a.floor() + b.ceil() + c.trunc()),
                ("copysign(a, b)", |a, b, _| a.copysign(b)),
                ("fmax(fabs(a), -b) + 1", |a, b, _| a.abs().max(-b) + 1.0),
                ("(a < b) + 2 * (a != b) + 4 * !(a >= c)", |a, b, c| {
                    let not_above = a.partial_cmp(&c).is_none_or(|order| order.is_lt());
                    (u8::from(a < b) + 2 * u8::from(a != b) + 4 * u8::from(not_above)).into()
                }),
            ];
            check(($c, $c), &values, exact, |a, b| same(a.into(), b.into()));

            // These cover CUDA's slow paths: tables, local arrays, carries and calls.
            let close: &[Case<$type, f64>] = &[
                ("sin(a)", |a, _, _| f64::sin(a.into())),
                ("cos(a)", |a, _, _| f64::cos(a.into())),
                ("tan(a)", |a, _, _| f64::tan(a.into())),
                ("asin(a)", |a, _, _| f64::asin(a.into())),
                ("acos(a)", |a, _, _| f64::acos(a.into())),
                ("atan2(a, b)", |a, b, _| f64::atan2(a.into(), b.into())),
                ("sinh(a)", |a, _, _| f64::sinh(a.into())),
                ("cosh(a)", |a, _, _| f64::cosh(a.into())),
                ("tanh(a)", |a, _, _| f64::tanh(a.into())),
                ("exp(a)", |a, _, _| f64::exp(a.into())),
                ("exp2(a)", |a, _, _| f64::exp2(a.into())),
                ("expm1(a)", |a, _, _| f64::exp_m1(a.into())),
                ("log(a)", |a, _, _| f64::ln(a.into())),
                ("log2(a)", |a, _, _| f64::log2(a.into())),
                ("log10(a)", |a, _, _| f64::log10(a.into())),
                ("log1p(a)", |a, _, _| f64::ln_1p(a.into())),
                ("pow(a, b)", |a, b, _| f64::powf(a.into(), b.into())),
                ("cbrt(a)", |a, _, _| f64::cbrt(a.into())),
                ("rsqrt(a)", |a, _, _| f64::sqrt(a.into()).recip()),
                ("erf(a) + (double)erfc(a)", |a, _, _| if a.is_nan() { f64::NAN } else { 1.0 }),
            ];
            check(($c, "double"), &values, close, |got, expected| {
                let (got, expected) = (got as $type, expected as $type);
                same(got.into(), expected.into()) || got.to_bits().abs_diff(expected.to_bits()) <= 4
            });
        }
    )*};
}

float_test! {
    arithmetic_and_maths_in_f32: f32, "float";
    arithmetic_and_maths_in_f64: f64, "double";
}

#[test]
#[ignore = "needs the simulated driver"]
fn directed_rounding_brackets_the_exact_result() {
    fn down(exact: f64) -> f32 {
        let nearest = exact as f32;
        if f64::from(nearest) > exact { nearest.next_down() } else { nearest }
    }
    fn product(a: f32, b: f32) -> f64 {
        f64::from(a) * f64::from(b)
    }
    let cases: &[Case<f32, f32>] = &[
        ("__fmul_rd(a, b)", |a, b, _| down(product(a, b))),
        ("__fmul_ru(a, b)", |a, b, _| -down(-product(a, b))),
        ("__fmul_rz(a, b)", |a, b, _| down(product(a, b).abs()).copysign(a * b)),
        ("__fdiv_rd(a, b)", |a, b, _| down(f64::from(a) / f64::from(b))),
        ("__fsqrt_ru(a)", |a, _, _| -down(-f64::from(a).sqrt())),
        ("__double2float_rd((double)a * b)", |a, b, _| down(product(a, b))),
        ("__fadd_rd(a, -a)", |a, _, _| if a.is_finite() { -0.0 } else { f32::NAN }),
        ("__fmaf_ru(1e-30f, 1e-30f, a)", |a, _, _| if a.is_finite() { a.next_up() } else { a }),
    ];
    check(("float", "float"), &singles(), cases, |a, b| same(a.into(), b.into()));
}

#[test]
#[ignore = "needs the simulated driver"]
fn floats_saturate_into_integers_and_nan_follows_the_ptx_manual() {
    let cases: &[Case<f32, i64>] = &[
        ("__float2int_rz(a)", |a, _, _| (a as i32).into()),
        ("__float2uint_ru(a)", |a, _, _| (a.ceil() as u32).into()),
        (
            "__float2ll_rn(a)",
            |a, _, _| if a.is_nan() { i64::MIN } else { a.round_ties_even() as i64 },
        ),
        ("__double2int_rd((double)a * b)", |a, b, _| {
            let product = f64::from(a) * f64::from(b);
            (if product.is_nan() { i32::MIN } else { product.floor() as i32 }).into()
        }),
    ];
    check(("float", "i64"), &singles(), cases, |a, b| a == b);
}

#[test]
#[ignore = "needs the simulated driver"]
fn halves_convert_as_the_half_crate_does() {
    for capability in ["80", "90"] {
        sim::alone(&[("SIM_GPU_CAPABILITY", capability)], || {
            let cases: &[Case<f32, f32>] = &[
                (r#"FLOAT("cvt.f32.f16", HALF("cvt.rn.f16.f32", "f", a * b))"#, |a, b, _| {
                    f16::from_f32(a * b).into()
                }),
                (r#"FLOAT("cvt.f32.f16", HALF("cvt.rn.f16.f64", "d", (double)a))"#, |a, _, _| {
                    f16::from_f32(a).into()
                }),
                (r#"__int_as_float(HALF("cvt.rn.bf16.f32", "f", a * b) << 16)"#, |a, b, _| {
                    bf16::from_f32(a * b).into()
                }),
            ];
            check(("float", "float"), &singles(), cases, |a, b| same(a.into(), b.into()));
        });
    }
}
