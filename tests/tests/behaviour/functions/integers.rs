use super::{combinations, uploaded};
use tensor_fn::prelude::*;

/// A result before it wraps into the dtype.
type Reference = fn(i128, i128, i128) -> i128;

macro_rules! cases {
    (|$x:ident, $y:ident, $z:ident| $($name:ident: [$($formula:tt)*] $reference:expr;)*) => {
        #[allow(unused_variables)]
        pub const CASES: &[(&str, Reference)] =
            &[$((stringify!($($formula)*), |$x, $y, $z| i128::from($reference))),*];

        fn evaluate<T: Integer>(columns: &[Vec<T>; 3]) -> Vec<Vec<T>> {
            let [$x, $y, $z] = columns.each_ref().map(|column| uploaded(column));
            let ($($name),*) = tensor_fn!(($(($($formula)*) as T),*));
            vec![$($name.to_vec()),*]
        }
    };
}

/// The element types in the family of `i32`.
trait Integer: Element<Family = <i32 as Element>::Family> + Into<i128> + TryFrom<i128> {}
impl<T: Element<Family = <i32 as Element>::Family> + Into<i128> + TryFrom<i128>> Integer for T {}

cases! { |x, y, z|
    add: [x + y] x + y;
    sub: [x - y] x - y;
    mul: [x * y] x.wrapping_mul(y);
    div: [x / y] x.checked_div(y).unwrap_or(0);
    rem: [x % y] x.checked_rem(y).unwrap_or(0);
    by_literal: [x / 7 + x % 4] x / 7 + x % 4;
    rem_euclid: [rem_euclid(x, y)] x.checked_rem_euclid(y).unwrap_or(0);
    div_euclid: [div_euclid(x, y)] x.checked_div_euclid(y).unwrap_or(0);
    bits: [x & y | !z ^ x] x & y | !z ^ x;
    left: [x << y] if (0..64).contains(&y) { x << y } else { 0 };
    right: [x >> y] x >> if (0..64).contains(&y) { y } else { 64 };
    by_literals: [x >> 7 ^ x << 3 + 1 ^ x >> 200] (x >> 7) ^ (x << 4) ^ (x >> 127);
    neg: [-x] -x;
    eq: [x == y] x == y;
    ne: [x != y] x != y;
    lt: [x < y] x < y;
    le: [x <= y] x <= y;
    gt: [x > y] x > y;
    ge: [x >= y] x >= y;
    select: [if x < y { z } else { x }] if x < y { z } else { x };
    abs: [abs(x)] x.abs();
    sign: [sign(x)] x.signum();
    floor: [floor(x)] x;
    ceil: [ceil(x)] x;
    round: [round(x)] x;
    trunc: [trunc(x)] x;
    min: [min(x, y)] x.min(y);
    max: [max(x, y)] x.max(y);
    clamp: [clamp(x, y, z)] x.max(y).min(z);
    fma: [fma(x, y, z)] x.wrapping_mul(y).wrapping_add(z);
    safe_div: [safe_div(x, y)] x.checked_div(y).unwrap_or(0);
    is_nan: [is_nan(x)] false;
    is_finite: [is_finite(x)] true;
    detach: [detach(x)] x;
    relu: [relu(x)] x.max(0);
}

fn check<T: Integer>(least: T, greatest: T) {
    let (least, greatest) = (least.into(), greatest.into());
    let values =
        [least, least + 1, -7, -1, 0, 1, 2, 3, 100, greatest / 2 + 1, greatest - 1, greatest];
    let values: Vec<T> = values.into_iter().filter_map(|value| value.try_into().ok()).collect();
    let columns = combinations(&values);
    for ((formula, reference), results) in CASES.iter().zip(evaluate(&columns)) {
        for (row, actual) in results.into_iter().enumerate() {
            let [x, y, z] = columns.each_ref().map(|column| column[row].into());
            let wrapped =
                reference(x, y, z).wrapping_sub(least).rem_euclid(greatest - least + 1) + least;
            assert_eq!(actual.into(), wrapped, "{formula} at ({x}, {y}, {z}) in {}", T::DTYPE);
        }
    }
}

#[test]
fn integers_wrap_and_never_trap() {
    check(i8::MIN, i8::MAX);
    check(i16::MIN, i16::MAX);
    check(i32::MIN, i32::MAX);
    check(i64::MIN, i64::MAX);
    check(0, u8::MAX);
    check(0, u16::MAX);
    check(0, u32::MAX);
    check(0, u64::MAX);
}

#[test]
fn booleans_follow_their_truth_tables() {
    let (x, y) = (uploaded(&[false, false, true, true]), uploaded(&[false, true, false, true]));
    let bitwise = <[_; 4]>::from(tensor_fn!((x & y, x | y, x ^ y, !(x ^ (y < x)))));
    let results =
        tensor_fn!((x && y, x || y, !x, x == y, x != y, x < y, x >= y, min(x, y), max(x, y)));
    let table = |result: Tensor<bool>| {
        result.to_vec().into_iter().fold(0, |bits, bit| 2 * bits + u8::from(bit))
    };
    assert_eq!(bitwise.map(table), [0b0001, 0b0111, 0b0110, 0b1110]);
    let tables = <[_; 9]>::from(results).map(table);
    assert_eq!(tables, [0b0001, 0b0111, 0b1100, 0b1001, 0b0110, 0b0100, 0b1011, 0b0001, 0b0111]);
}

#[test]
fn a_shift_count_has_a_type_of_its_own() {
    let (packed, far) = (uploaded(&[0x98u8, 0x7a]), 256u32);
    let mut flags = uploaded(&[0b0110i8, -1]);
    tensor_fn! {
        digits[k in 0..4] = packed[k >> 1] >> 4 * (k & 1) & 15;
        gone = packed << far;
        ones[i] = sum(|b in 0..8| packed[i] >> b & 1 | 0);
        flags ^= 1;
        flags <<= 2;
        flags |= 2;
        flags &= !8;
        flags >>= 1;
    }
    assert_eq!((digits.to_vec(), gone.to_vec()), (vec![8, 9, 10, 7], vec![0, 0]));
    assert_eq!((ones.to_vec(), flags.to_vec()), (vec![3, 5], vec![0b1011, -7]));
}
