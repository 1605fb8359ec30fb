use super::{Layout, Matrix, assert_elements, gpu, max, sum, using};
use half::f16;
use tensor_fn::prelude::*;

/// Two dependent reductions of each row, then the row again, in place.
fn check_rows(shape: [usize; 2], layout: Layout, parts: &[&str]) {
    let x = Matrix::<f32>::laid_out(shape, 1, layout);
    let mut y = Matrix::<f32>::laid_out(shape, 1, layout).gpu;
    let totals = using(parts, || {
        tensor_fn! {
            let top[i] = max(|j| y[i, j] + (i % 3) as f32);
            totals[i] = sum(|j| top[i] - y[i, j]);
            *y[i, j] = y[i, j] * top[i] - totals[i];
        }
        totals
    });
    let [rows, len] = shape;
    let tops: Vec<f64> = (0..rows).map(|i| max(len, |j| x[[i, j]] + (i % 3) as f64)).collect();
    let sums: Vec<f64> = (0..rows).map(|i| sum(len, |j| tops[i] - x[[i, j]])).collect();
    assert_elements(&totals, [rows, 1], |i, _| sums[i]);
    assert_elements(&y, shape, |i, j| x[[i, j]] * tops[i] - sums[i]);
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_row_stays_in_the_registers_of_a_team_of_any_size() {
    for shape in [
        [300, 3],
        [301, 4],
        [70, 16],
        [19, 68],
        [9, 512],
        [5, 1000],
        [3, 1001],
        [2, 4096],
        [2, 8000],
    ] {
        check_rows(shape, Layout::Plain, &[" rows_"]);
    }
    check_rows([5, 200], Layout::Shifted, &[" rows_"]);
    check_rows([5, 200], Layout::Reversed, &[" rows_"]);
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_longer_row_is_read_once_for_each_pass() {
    for shape in [[3, 9000], [2, 9001]] {
        check_rows(shape, Layout::Plain, &["for (Index next"]);
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn few_long_rows_are_shared_out_in_stages() {
    for shape in [[1, 40_003], [3, 20_000]] {
        check_rows(shape, Layout::Plain, &["rows_partial", " map_"]);
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn rows_that_lie_across_memory_go_to_neighbouring_threads() {
    for shape in [[200, 5], [64, 100], [131, 40], [3, 500], [40, 1200]] {
        check_rows(shape, Layout::Transposed, &[" columns_"]);
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn sums_along_either_axis_match_at_any_shape() {
    for shape in [[2, 2], [1000, 3], [20_000, 2], [77, 129], [600, 132], [3, 17_000]] {
        let (a, b) = (Matrix::<f32>::new(shape, 1), Matrix::<f32>::new(shape, 2));
        let (x, y, [rows, columns]) = (&a.gpu, &b.gpu, shape);
        tensor_fn!(down[j] = x[i, j] * y[i, j]);
        assert_elements(&down, [1, columns], |_, j| sum(rows, |i| a[[i, j]] * b[[i, j]]));
        tensor_fn!(across[i] = x[i, j] * y[i, j]);
        assert_elements(&across, [rows, 1], |i, _| sum(columns, |j| a[[i, j]] * b[[i, j]]));
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_reduction_may_cover_axes_that_do_not_merge() {
    for [outer, kept, inner] in [[7, 5, 12], [300, 2, 101]] {
        let x = Matrix::<i32>::new([outer, kept * inner], 1);
        let cube = x.gpu.reshape([outer, kept, inner]);
        tensor_fn!(total[j] = sum(|i, k| cube[i, j, k]));
        assert_elements(&total, [1, kept], |_, j| {
            sum(outer, |i| sum(inner, |k| x[[i, j * inner + k]]))
        });
        tensor_fn!(top[i, k] = max(|j| cube[i, j, k]));
        assert_elements(&top, [outer, inner], |i, k| max(kept, |j| x[[i, j * inner + k]]));
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn narrow_dtypes_merge_across_warps() {
    let shape = [3, 4000];
    let (bytes, halves) = (Matrix::<i8>::new(shape, 1), Matrix::<f16>::new(shape, 1));
    let (x, y) = (&bytes.gpu, &halves.gpu);
    tensor_fn! {
        least[i] = min(|j| x[i, j] - (j / 40) as i8);
        large[i] = any(|j| j == 3999 && x[i, j] > 4);
    }
    assert_elements(&least, [3, 1], |i, _| -max(4000, |j| (j / 40) as f64 - bytes[[i, j]]));
    assert_elements(&large, [3, 1], |i, _| f64::from(bytes[[i, 3999]] > 4.0));
    tensor_fn!(total[i] = sum(|j| y[i, j]) as f32);
    assert_elements(&total, [3, 1], |i, _| sum(4000, |j| halves[[i, j]]));
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_thread_that_adds_many_values_does_not_lose_them() {
    let len = 3000;
    // Each 1 is lost if it is added alone to the first value.
    let x =
        Tensor::from_fn([len], |at| if at == 0 { 2f32.powi(24) } else { 1.0 }).to(&gpu()).unwrap();
    let floor = Tensor::<f32>::ones_on([600], &gpu()).unwrap();
    tensor_fn!(out[i] = sum(|j| max(x[j], floor[i])));
    let want = 2f64.powi(24) + (len - 1) as f64;
    for got in out.to_vec() {
        assert!((f64::from(got) - want).abs() <= 20.0, "got {got}, want {want}");
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_long_sum_keeps_an_infinity_and_repeats_its_bits() {
    let len = 100_000;
    let x = Tensor::from_fn([len], |at| 0.1 + (at % 7) as f32 / 3.0).to(&gpu()).unwrap();
    let want: f64 = x.to_vec().into_iter().map(f64::from).sum();
    let got = x.sum().item();
    assert!((f64::from(got) - want).abs() <= 2.0 * f64::from(f32::EPSILON) * want);
    assert_eq!(x.sum().item().to_bits(), got.to_bits());
    assert_eq!(tensor_fn!(sum(|i| if i == 5 { x[i] / 0.0 } else { x[i] })).item(), f32::INFINITY);
}
