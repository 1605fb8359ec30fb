use super::{Layout, Matrix, assert_elements, max, sum, using};
use half::bf16;
use tensor_fn::prelude::*;

#[test]
#[ignore = "needs a CUDA driver"]
fn transposed_operands_turn_in_tiles() {
    macro_rules! check {
        ($dtype:ty, $shape:expr) => {
            let a = Matrix::<$dtype>::new($shape, 1);
            let b = Matrix::<$dtype>::laid_out($shape, 2, Layout::Transposed);
            let (x, y) = (&a.gpu, &b.gpu.t());
            let out = using(&[" transpose_"], || {
                tensor_fn!(out[i, j] = x[i, j] * 2 as $dtype + y[j, i]);
                out
            });
            assert_elements(&out, $shape, |i, j| a[[i, j]] * 2.0 + b[[i, j]]);
        };
    }
    for shape in [[64, 96], [16, 20], [33, 70]] {
        check!(f32, shape);
    }
    check!(f64, [40, 36]);
    check!(u8, [36, 40]);
}

#[test]
#[ignore = "needs a CUDA driver"]
fn operands_beyond_shared_memory_are_read_directly() {
    let shape = [40, 40];
    let turned = [1, 2, 3, 4, 5].map(|salt| Matrix::<f64>::new(shape, salt));
    let [a, b, c, d, e] = turned.each_ref().map(|matrix| &matrix.gpu);
    let out = using(&[" transpose_"], || {
        tensor_fn!(out[i, j] = a[j, i] + b[j, i] + c[j, i] + d[j, i] + e[j, i] + a[i, j]);
        out
    });
    assert_elements(&out, shape, |i, j| sum(5, |at| turned[at][[j, i]]) + turned[0][[i, j]]);
}

#[test]
#[ignore = "needs a CUDA driver"]
fn products_are_tiled_in_any_layout() {
    let cases = [
        ([64, 32, 64], Layout::Plain, Layout::Plain),
        ([70, 21, 17], Layout::Plain, Layout::Plain),
        ([20, 36, 68], Layout::Transposed, Layout::Transposed),
        ([16, 9, 16], Layout::Reversed, Layout::Shifted),
        ([16, 1030, 16], Layout::Plain, Layout::Transposed),
    ];
    for ([rows, depth, columns], left, right) in cases {
        let a = Matrix::<i32>::laid_out([rows, depth], 1, left);
        let b = Matrix::<i32>::laid_out([depth, columns], 2, right);
        let (x, y) = (&a.gpu, &b.gpu);
        let out = using(&[" product_"], || {
            tensor_fn!(out[i, j] = x[i, k] * y[k, j]);
            out
        });
        assert_elements(&out, [rows, columns], |i, j| sum(depth, |k| a[[i, k]] * b[[k, j]]));
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_batched_product_of_halves_adds_in_f32() {
    let (a, b) = (Matrix::<bf16>::new([3 * 20, 24], 1), Matrix::<bf16>::new([3 * 24, 18], 2));
    let (x, y) = (a.gpu.reshape([3, 20, 24]), b.gpu.reshape([3, 24, 18]));
    tensor_fn!(out[n, i, j] = sum(|k| x[n, i, k] * y[n, k, j]) as f32);
    assert_elements(&out, [3 * 20, 18], |i, j| sum(24, |k| a[[i, k]] * b[[i / 20 * 24 + k, j]]));
}

#[test]
#[ignore = "needs a CUDA driver"]
fn any_reduction_over_pairs_of_rows_is_tiled() {
    let (a, b) = (Matrix::<f32>::new([30, 19], 1), Matrix::<f32>::new([66, 19], 2));
    let (x, y) = (&a.gpu, &b.gpu);
    let out = using(&[" product_"], || {
        tensor_fn!(out[i, j] = max(|k| x[i, k] - y[j, k] - k as f32));
        out
    });
    assert_elements(&out, [30, 66], |i, j| max(19, |k| a[[i, k]] - b[[j, k]] - k as f64));
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_sum_over_all_pairs_of_points_goes_strip_by_strip() {
    for [targets, sources, dimensions] in [[513, 300, 3], [1030, 70, 5], [512, 600, 2]] {
        let (a, b) = (
            Matrix::<f32>::new([targets, dimensions], 1),
            Matrix::<f32>::new([sources, dimensions], 2),
        );
        let weights = Matrix::<f32>::new([1, sources], 3);
        let (x, y, w) = (&a.gpu, &b.gpu, &weights.gpu);
        let out = using(&[" pairs_", "w_tile"], || {
            tensor_fn!(out[i] = sum(|j| min(sum(|k| (x[i, k] - y[j, k]).powi(2)), 50.0) * w[0, j]));
            out
        });
        let distance = |i, j| sum(dimensions, |k| (a[[i, k]] - b[[j, k]]).powi(2));
        assert_elements(&out, [targets, 1], |i, _| {
            sum(sources, |j| distance(i, j).min(50.0) * weights[[0, j]])
        });
    }
}
