//! NaN, infinity and roundings that a driver's compiler would simplify away.

use super::uploaded;
use tensor_fn::prelude::*;

fn check<T: Float>(epsilon: f64) {
    let x = uploaded(&[f64::INFINITY, 1.0 + epsilon].map(T::from_f64));
    let (a, b, c, d, e) = tensor_fn! {
        let twice = x + x;
        (x + -1.0 / 0.0, x * 0.0, twice - twice, twice / twice, 1.0 + 2.0 * epsilon - x * x)
    };
    let got = [a, b, c, d, e].map(|it| it.to_vec().into_iter().map(T::to_f64).collect::<Vec<_>>());
    assert_eq!(
        format!("{got:?}"),
        "[[NaN, -inf], [NaN, 0.0], [NaN, 0.0], [NaN, 1.0], [-inf, 0.0]]"
    );
}

#[test]
#[ignore = "needs an adapter"]
fn operations_are_computed_as_written() {
    check::<f32>(f32::EPSILON.into());
    check::<f64>(f64::EPSILON);
}
