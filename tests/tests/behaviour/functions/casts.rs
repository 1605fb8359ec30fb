use super::uploaded;
use tensor_fn::prelude::*;
use tensor_fn_tests::may_flush;

#[test]
fn casts_are_those_of_rust() {
    macro_rules! check {
        ($values:expr) => { check!($values => a i8, b i16, c i32, d i64, e u8, f u16, g u32, h u64, i f32, j f64) };
        ($values:expr => $($name:ident $to:ident),*) => {{
            let values = $values;
            let x = uploaded(&values);
            let ($($name),*) = tensor_fn!(($(x as $to),*));
            // As text, so that NaN equals NaN.
            $(assert_eq!(
                format!("{:?}", $name.to_vec()),
                format!("{:?}", values.map(|value| value as $to)),
                "{values:?} as {}", stringify!($to)
            );)*
        }};
    }
    let floats = [
        f64::NAN,
        f64::NEG_INFINITY,
        -1e19,
        -2147483649.0,
        -128.9,
        -0.9,
        -0.0,
        1e-40,
        2.5,
        127.9,
        255.5,
        256.0,
        65535.9,
        2147483648.0,
        4294967295.5,
        9.223372036854776e18,
        1.8e19,
        1e300,
        f64::INFINITY,
    ];
    let integers = [
        i64::MIN,
        -(1 << 31) - 1,
        -129,
        -1,
        0,
        200,
        65537,
        (1 << 24) + 1,
        (1 << 60) + (1 << 36) + 1,
        i64::MAX,
    ];
    check!(floats);
    check!(floats.map(|value| value as f32));
    check!(integers);
    check!(integers.map(|value| value as u64));
    check!(integers.map(|value| value as u32));
    check!(integers.map(|value| value as i8));
}

#[test]
fn a_cast_to_a_half_rounds_once() {
    // Each lies just above a tie, onto which a first rounding to f32 would put it.
    let above = |tie: f64| uploaded(&[tie.next_up()]);
    let (for_f16, for_bf16) = (above(1.0 + 1.0 / 2048.0), above(1.0 + 1.0 / 256.0));
    let integer = uploaded(&[(1i64 << 60) + (1 << 52) + 1]);
    let (a, b, c) = tensor_fn!((for_f16 as f16, for_bf16 as bf16, integer as bf16));
    assert_eq!(a.item(), f16::ONE + f16::EPSILON);
    assert_eq!(b.item(), bf16::ONE + bf16::EPSILON);
    assert_eq!(c.item().to_f64(), ((1i64 << 60) + (1 << 53)) as f64);
}

#[test]
fn every_half_loads_exactly_and_stores_rounded() {
    fn check<T: Float>(from_bits: fn(u16) -> T, round: fn(f32) -> T) {
        let values: Vec<T> = (0..=u16::MAX).map(from_bits).collect();
        let x = uploaded(&values);
        // Many of the products are ties, and the greatest overflow.
        let (wide, scaled) = tensor_fn!((x as f32, x * 1.5));
        let bits = |x: f64| (!x.is_nan()).then_some(x.to_bits());
        for ((x, wide), scaled) in values.into_iter().zip(wide.to_vec()).zip(scaled.to_vec()) {
            assert_eq!(bits(wide.into()), bits(x.to_f64()), "{x}");
            if may_flush(wide.into(), f32::MIN_POSITIVE.into()) && scaled.to_f64() == 0.0 {
                continue;
            }
            assert_eq!(bits(scaled.to_f64()), bits(round(wide * 1.5).to_f64()), "{x} * 1.5");
        }
    }
    check(f16::from_bits, f16::from_f32);
    check(bf16::from_bits, bf16::from_f32);
}

#[test]
fn halves_round_only_at_a_cast_or_an_output() {
    let x = uploaded(&[f16::from_f32(2048.0)]);
    let (kept, rounded) = tensor_fn!(let next = x + 1.0; (next - x, next as f16 - x));
    assert_eq!((kept.item(), rounded.item()), (f16::ONE, f16::ZERO));
}

#[test]
fn a_product_is_rounded_before_it_is_added() {
    let x = uploaded(&[1.0 + f32::EPSILON; 100]);
    let (separate, fused) = tensor_fn!(let square = x * x; (x * x - square, fma(x, x, -square)));
    assert_eq!(separate.to_vec(), [0.0; 100]);
    assert_eq!(fused.to_vec(), [f32::EPSILON * f32::EPSILON; 100]);
}
