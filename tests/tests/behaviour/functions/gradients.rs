use super::floats::{CASES, Case};
use super::uploaded;

/// The operands stretch along different axes, and keep clear of each function's kinks.
const X: [f64; 6] = [-2.3, -0.71, -0.12, 0.37, 0.83, 1.9];
const Y: [f64; 3] = [-1.45, 0.6, 2.2];
const Z: [f64; 2] = [1.3, -0.4];

/// The loss of [`Case::loss`], by the reference.
fn loss(case: &Case, [x, y, z]: &[Vec<f64>; 3], held: &[f64], weight: &[f64]) -> f64 {
    let mut terms = Vec::new();
    for (&x, &held) in x.iter().zip(held) {
        let argument = if case.formula.starts_with("detach") { held } else { x };
        for &y in y {
            terms.extend(z.iter().map(|&z| (case.reference)(argument, y, z) + x));
        }
    }
    terms.iter().zip(weight).map(|(term, weight)| term * weight).sum()
}

fn check(case: &Case) -> Vec<String> {
    // A point outside the domain gives way to one inside, so that all cases have one shape.
    let inside = |&x: &f64| Y.iter().all(|&y| (case.reference)(x, y, Z[0]).is_finite());
    let x = X.into_iter().filter(inside).cycle().take(X.len()).collect();
    let values: [Vec<f64>; 3] = [x, Y.into(), Z.into()];
    let weight: Vec<_> = (0..36).map(|place| f64::from(place).cos() + 0.5).collect();

    let shapes: [&[isize]; 3] = [&[6, 1, 1], &[3, 1], &[2]];
    let leaves = [0, 1, 2].map(|which| uploaded(&values[which]).reshape(shapes[which]).with_grad());
    let [x, y, z] = &leaves;
    (case.loss)([x, y, z, &uploaded(&weight).reshape([6, 3, 2])]).backward();

    let mut failures = Vec::new();
    for (which, leaf) in leaves.iter().enumerate() {
        let gradient = leaf.grad().map_or(vec![0.0; leaf.len()], |gradient| gradient.to_vec());
        for (place, actual) in gradient.into_iter().enumerate() {
            let moved = |step: f64| {
                let mut moved = values.clone();
                moved[which][place] += step;
                loss(case, &moved, &values[0], &weight)
            };
            const STEP: f64 = 1e-4;
            let central = |step: f64| (moved(step) - moved(-step)) / (2.0 * step);
            // Richardson's extrapolation cancels the error of second order.
            let expected = (4.0 * central(STEP) - central(2.0 * STEP)) / 3.0;
            let rounding = 20.0 * f64::EPSILON * moved(0.0).abs() / STEP;
            let is_close = (actual - expected).abs() < 1e-8 * expected.abs().max(1.0) + rounding;
            if !is_close {
                let (formula, operand) = (case.formula, ["x", "y", "z"][which]);
                failures
                    .push(format!("{formula} by {operand}[{place}] is {actual}, not {expected}"));
            }
        }
    }
    failures
}

#[test]
fn each_gradient_matches_finite_differences_under_broadcasting() {
    let failures: Vec<_> = CASES.iter().flat_map(check).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}
