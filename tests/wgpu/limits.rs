//! Work beyond what one shader or one binding takes, and beyond the memory.

use super::{gpu, uploaded};
use tensor_fn::prelude::*;

/// The `f32`s in a binding: as `TENSOR_FN_WGPU_LIMITS` sets it, or else by WebGPU's default.
fn binding_len() -> usize {
    std::env::var("TENSOR_FN_WGPU_LIMITS").ok().and_then(|it| it.parse().ok()).unwrap_or(128 << 20)
        / 4
}

/// Small whole numbers, so that every sum is exact.
fn value(at: usize) -> f32 {
    (at * 7919 % 13) as f32 - 6.0
}

fn matrix(rows: usize, columns: usize) -> Tensor<f32> {
    Tensor::from_fn([rows, columns], value).to(&gpu()).unwrap()
}

#[track_caller]
fn assert_each<T: Element + PartialEq, S: Shape>(got: &Tensor<T, S>, want: impl Fn(usize) -> T) {
    let wrong = got.to_vec().into_iter().enumerate().find(|&(at, got)| got != want(at));
    assert_eq!(wrong.map(|(at, got)| (at, got, want(at))), None);
}

#[test]
#[ignore = "needs an adapter"]
fn a_tensor_may_be_larger_than_a_binding() {
    let (rows, n) = (binding_len() * 9 / 4 / 1001, 1001);
    let mut x = matrix(rows, n);
    assert_each(&tensor_fn!(x * 2.0 + 1.0), |at| value(at) * 2.0 + 1.0);
    assert_each(&tensor_fn!(let y[j, i] = x[i, j] as i8; y), |at| {
        value(at % rows * n + at / rows) as i8
    });
    assert_each(&tensor_fn!(let y[j] = sum(|i| x[i, j]); y), |j| {
        (0..rows).map(|i| value(i * n + j)).sum()
    });
    assert_eq!(tensor_fn!(sum(x)).item(), (0..rows * n).map(value).sum::<f32>());

    let picks = [rows - 1, 0, rows / 2, rows - 1];
    let at = uploaded(&picks.map(|row| row as i64));
    let picked = tensor_fn!(let y[k, j] = x[at[k], j]; y);
    assert_each(&picked, |at| value(picks[at / n] * n + at % n));
    tensor_fn!(x[at[k], j] += picked[k, j]);
    assert_each(&x, |at| {
        value(at) * (1 + picks.iter().filter(|&&row| row == at / n).count()) as f32
    });
}

#[test]
#[ignore = "needs an adapter"]
fn operands_may_fill_more_bindings_than_a_shader_takes() {
    let rows = binding_len() * 7 / 2 / 1000;
    let (a, mut b) = (matrix(rows, 1000), matrix(rows, 1000));
    let c = tensor_fn!(a * b);
    tensor_fn!(b -= a + c);
    assert_each(&b, |at| -value(at) * value(at));
    let want = (0..rows * 1000).map(|at| value(at) as i64).sum::<i64>();
    assert_eq!(tensor_fn!(sum((a + b + c) as i32)).item(), want);
}

#[test]
#[ignore = "needs an adapter"]
fn a_formula_may_have_more_operands_than_a_shader_takes() {
    let operand = |nth: usize| uploaded(&(0..1003).map(|at| value(at + nth)).collect::<Vec<_>>());
    let [a, b, c, d, e, f, g, h, m, n, p, q] = std::array::from_fn(operand);
    let [mut r, mut s] = [12, 13].map(operand);
    tensor_fn!(let t = a + b + c + d + e + f + g + h + m + n + p + q; r += t; s -= t; u = t as i8; v = t > 0.0);
    let total = |at: usize| (0..12).map(|nth| value(at + nth)).sum::<f32>();
    assert_each(&r, |at| value(at + 12) + total(at));
    assert_each(&s, |at| value(at + 13) - total(at));
    assert_each(&u, |at| total(at) as i8);
    assert_each(&v, |at| total(at) > 0.0);
}

#[test]
#[ignore = "needs an adapter"]
fn a_recurrence_may_be_longer_than_one_launch() {
    let values: Vec<_> = (0..100_003).map(|at| value(at) as i32).collect();
    let x = uploaded(&values);
    let step = |h: i32, x: &i32| h.wrapping_mul(31).wrapping_add(*x);
    let want: Vec<_> = values
        .iter()
        .scan(7, |h, x| {
            *h = step(*h, x);
            Some(*h)
        })
        .collect();
    assert_each(&tensor_fn!(let y[t] = scan(7, |h, t| h * 31 + x[t]); y), |at| want[at]);
    assert_eq!(tensor_fn!(fold(7, |h, t| h * 31 + x[t])).item(), want[100_002]);
}

#[test]
#[ignore = "needs an adapter"]
fn a_range_may_lie_beyond_32_bits() {
    let starts = [-(1 << 35), -3, (1 << 32) - 2, 1 << 35];
    let start = uploaded::<i64>(&starts);
    let sums = tensor_fn!(let y[i] = sum(|k in start[i]..start[i] + 5| k); y);
    assert_each(&sums, |at| 5 * starts[at] + 10);
}

#[test]
#[ignore = "needs an adapter"]
fn what_no_shader_can_count_is_refused() {
    let (x, len) = (uploaded(&[1i64]), 1usize << 33);
    let error = try_tensor_fn!(sum(|i in 0..len| i * x[0])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Device);
    assert!(error.to_string().contains("wgpu:0") && error.to_string().contains("2^31"), "{error}");
}

#[test]
#[ignore = "needs an adapter"]
fn the_device_is_usable_after_memory_has_run_out() {
    let x = uploaded(&vec![1.0f32; 1 << 20]);
    let errors = [
        Tensor::<u8>::zeros_on([1 << 42], &gpu()).unwrap_err(),
        try_tensor_fn!(let y[i, j] = x[i] + x[j]; y).unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.kind()), [ErrorKind::Allocation; 2]);
    assert_eq!(tensor_fn!(sum(x)).item(), (1 << 20) as f32);
}
