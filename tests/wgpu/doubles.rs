//! `f64` and 64-bit integers, which shaders build from 32-bit words, against the processor's.

use super::{bits, samples, uploaded};
use tensor_fn::prelude::*;

/// Any bits, or few digits near 1, the subnormals or infinity: sums then cancel, and results tie.
fn double(seed: usize) -> f64 {
    let (any, choice) = (bits(2 * seed), bits(2 * seed + 1));
    // An adapter's own `f64` may flush subnormals. With lowered limits, shaders do not use it.
    let is_built = std::env::var_os("TENSOR_FN_WGPU_LIMITS").is_some_and(|it| !it.is_empty());
    let nears = [970, 1020, 1023, 1023, 1070, 0, 2, 512, 2044];
    let near = nears[(choice >> 8) as usize % if is_built { 9 } else { 5 }];
    let (exponent, zeros) = (near + (choice >> 16) % 4, (choice >> 24) % 54);
    let fraction = (any >> 12 >> zeros) << zeros;
    f64::from_bits(if is_built && choice % 4 == 0 {
        any
    } else {
        any << 63 | exponent << 52 | fraction
    })
}

fn column<T>(salt: usize, value: fn(usize) -> T) -> Vec<T> {
    (0..samples()).map(|at| value(3 * at + salt)).collect()
}

/// Checks formulas of three columns against Rust's expressions. All NaNs count as one.
macro_rules! assert_exact {
    ($columns:ident, |$a:ident, $b:ident, $c:ident| $([$($formula:tt)*] $reference:expr;)*) => {$({
        let [$a, $b, $c] = $columns.each_ref().map(|column| uploaded(column));
        let _ = (&$a, &$b, &$c);
        for (at, got) in tensor_fn!($($formula)*).to_vec().into_iter().enumerate() {
            let arguments @ [$a, $b, $c] = $columns.each_ref().map(|column| column[at]);
            let _ = ($a, $b, $c);
            assert_eq!(format!("{got:?}"), format!("{:?}", $reference), "{} of {arguments:?}", stringify!($($formula)*));
        }
    })*};
}

#[test]
#[ignore = "needs an adapter"]
fn f64_arithmetic_is_correctly_rounded() {
    let columns = [0, 1, 2].map(|salt| column(salt, double));
    assert_exact! { columns, |a, b, c|
        [a + b] a + b;
        [a * b] a * b;
        [a / b] a / b;
        [a % b] a % b;
        [fma(a, b, c)] a.mul_add(b, c);
        [fma(a, b, -(a * b))] a.mul_add(b, -(a * b));
        [sqrt(a)] a.sqrt();
        [floor(a)] a.floor();
        [ceil(a)] a.ceil();
        [round(a)] a.round_ties_even();
        [(a < b) as u8 + 2 * (a <= b) as u8 + 4 * (a == b) as u8] u8::from(a < b) + 2 * u8::from(a <= b) + 4 * u8::from(a == b);
        [a as f32] a as f32;
        [(a * 1e-40) as f32 as f64] f64::from((a * 1e-40) as f32);
        [(a * 2048.0) as i64] (a * 2048.0) as i64;
        [(a * 4096.0) as u64] (a * 4096.0) as u64;
    }
}

#[test]
#[ignore = "needs an adapter"]
fn i64_arithmetic_wraps_as_the_processor_s() {
    let columns =
        [0, 1, 2].map(|salt| column(salt, |seed| bits(seed) as i64 >> (bits(!seed >> 1) % 64)));
    assert_exact! { columns, |a, b, c|
        [a * b - c] a.wrapping_mul(b).wrapping_sub(c);
        [a / b] if b == 0 { 0 } else { a.wrapping_div(b) };
        [a as u64 % b as u64] (a as u64).checked_rem(b as u64).unwrap_or(0);
        [(a << (b & 63)) ^ (a >> (c & 63))] (a << (b & 63)) ^ (a >> (c & 63));
        [min(a, b)] a.min(b);
        [a as f32] a as f32;
        [a as u64 as f64] a as u64 as f64;
    }
}
