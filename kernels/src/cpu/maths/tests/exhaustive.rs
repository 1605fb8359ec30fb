//! Every `f32`, through every function of one argument.
//!
//! The reference is our own `f64` function: the sampled test holds it to an independent one with 27
//! bits to spare, and it is ten times as fast.

use super::table::{FUNCTIONS, Function};
use super::{error, run};
use crate::DType;
use crate::Op;
use crate::cpu::library;
use crate::cpu::simd::{Level, at_level};

const BLOCK: u32 = 2048;
/// Angles pass to the system's libm, which takes 100 times as long, from 2^17 on.
const GREATEST_ANGLE: f32 = 262_144.0;

#[test]
#[ignore = "takes minutes, and needs --release"]
fn every_f32_keeps_the_bounds() {
    let unary = FUNCTIONS.iter().filter(|f| !matches!(f.op, Op::Pow | Op::Powi | Op::Atan2));
    let chosen = std::env::var("ULP_FUNCTIONS").ok();
    let is_chosen = |f: &&Function| {
        chosen.as_ref().is_none_or(|names| names.split(',').any(|name| name == f.op.name()))
    };
    let failures: Vec<_> =
        unary.filter(is_chosen).filter(|f| !keeps_bound(f)).map(|f| f.op).collect();
    assert_eq!(failures, []);
}

fn keeps_bound(function: &Function) -> bool {
    // All levels with FMA do the same arithmetic. Without it, the library calls the system's libm.
    let mut worst = vec![(Level::current(), 0.0, 0.0)];
    if library::loops(function.op, DType::F32).is_none() {
        worst.push((Level::Baseline, 0.0, 0.0));
    }
    let is_periodic = matches!(function.op, Op::Sin | Op::Cos | Op::Tan);
    for start in (0..=u32::MAX).step_by(BLOCK as usize) {
        let first = f32::from_bits(start);
        if is_periodic && (first.is_nan() || first.abs() > GREATEST_ANGLE) {
            continue;
        }
        let x: Vec<f32> = (0..BLOCK).map(|i| f32::from_bits(start + i)).collect();
        let wide: Vec<f64> = x.iter().map(|&x| x.into()).collect();
        let expected: Vec<f64> = run(function.loops::<f64>(), Level::current(), &wide, &wide);
        for (level, most, near) in &mut worst {
            let actual = function.run(*level, &x, &x);
            let error = greatest_error(function.op, &wide, &actual, &expected);
            if error > *most {
                (*most, *near) = (error, first);
            }
        }
    }
    for (level, most, near) in &worst {
        println!("{} {}: {most:.3} near {near:e}", function.op.name(), level.name());
    }
    worst.iter().all(|&(_, most, _)| most <= function.bound::<f32>())
}

fn greatest_error(op: Op, x: &[f64], actual: &[f32], expected: &[f64]) -> f64 {
    #[inline(always)]
    fn greatest(op: Op, x: &[f64], actual: &[f32], expected: &[f64]) -> f64 {
        // Errors are ordered as their bits are, and a maximum of integers vectorises.
        let mut most = 0;
        for ((&x, &actual), &expected) in x.iter().zip(actual).zip(expected) {
            most = most.max(error(op, x, actual, expected).to_bits());
        }
        f64::from_bits(most)
    }

    at_level!(
        Avx512,
        unsafe fn vectorised(op: Op, x: &[f64], actual: &[f32], expected: &[f64]) -> f64 {
            match op {
                Op::NormalCdf => greatest(Op::NormalCdf, x, actual, expected),
                Op::Sigmoid => greatest(Op::Sigmoid, x, actual, expected),
                _ => greatest(Op::Exp, x, actual, expected),
            }
        }
    );

    if Level::current() == Level::Avx512 {
        // SAFETY: the processor has this level.
        unsafe { vectorised(op, x, actual, expected) }
    } else {
        greatest(op, x, actual, expected)
    }
}
