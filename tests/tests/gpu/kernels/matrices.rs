use super::{Layout, Matrix, assert_elements, max, sum, using};
use tensor_fn::prelude::*;
use tensor_fn_tests::sim;

const ON_TENSOR_CORES: &str = "tf::multiply(";
const COPIED: &str = "tf::start_copy(tf::Tile";

/// The sum stays in the kernel, since a mask keeps it from cuBLAS.
fn lower_product<T: Float>(
    [rows, depth, columns]: [usize; 3],
    layouts: [Layout; 2],
    parts: &[&str],
) {
    let a = Matrix::<T>::laid_out([rows, depth], 1, layouts[0]);
    let b = Matrix::<T>::laid_out([depth, columns], 2, layouts[1]);
    // The kernel's own counter of rows has this name too.
    let (r, y) = (&a.gpu, &b.gpu);
    let out = using(parts, || {
        tensor_fn!(out[i, j] = sum(|k| if k <= 9 * i { r[i, k] * y[k, j] } else { 0.0 }) as f64 - j as f64);
        out
    });
    assert_elements(&out, [rows, columns], |i, j| {
        sum(depth.min(9 * i + 1), |k| a[[i, k]] * b[[k, j]]) - j as f64
    });
}

#[test]
#[ignore = "needs a CUDA driver"]
fn halves_multiply_in_any_layout() {
    use Layout::*;
    lower_product::<bf16>([72, 104, 136], [Plain, Plain], &[ON_TENSOR_CORES, COPIED]);
    lower_product::<bf16>([24, 72, 40], [Transposed, Transposed], &[ON_TENSOR_CORES, COPIED]);
    lower_product::<f16>([70, 37, 19], [Reversed, Shifted], &[ON_TENSOR_CORES]);
}

#[test]
#[ignore = "needs a CUDA driver"]
fn wider_floats_take_the_same_tiles() {
    let parts = [" matrices_", "tf::multiply_in_order("];
    lower_product::<f32>([70, 40, 24], [Layout::Transposed, Layout::Plain], &parts);
    lower_product::<f64>([20, 33, 72], [Layout::Plain, Layout::Transposed], &parts);
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn simulated_card_without_tensor_cores_runs_the_same_source() {
    sim::alone(&[("SIM_GPU_CAPABILITY", "75")], || {
        lower_product::<bf16>([24, 72, 40], [Layout::Transposed, Layout::Plain], &[COPIED]);
        lower_product::<f16>([24, 72, 40], [Layout::Plain, Layout::Transposed], &[COPIED]);
    });
}

#[test]
#[ignore = "needs a CUDA driver"]
fn many_blocks_take_two_bands_of_rows_and_few_share_a_long_sum() {
    for ([rows, depth], part) in [([128 * 130, 16], "tf::row<4>"), ([16, 4400], "share_start")] {
        let a = Matrix::<bf16>::new([rows, depth], 1);
        let b = Matrix::<bf16>::laid_out([depth, 8], 2, Layout::Reversed);
        let (x, y) = (&a.gpu, &b.gpu);
        let out = using(&[ON_TENSOR_CORES, part], || {
            tensor_fn!(out[i, j] = sum(|k| x[i, k] as f32 * y[k, j] as f32));
            out
        });
        assert_elements(&out, [rows, 8], |i, j| sum(depth, |k| a[[i, k]] * b[[k, j]]));
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn padded_windows_are_copied_and_an_epilogue_is_fused() {
    let [side, channels, outputs] = [9, 16, 24];
    let a = Matrix::<bf16>::new([2 * side * side, channels], 1);
    let (b, c) =
        (Matrix::<bf16>::new([outputs, 9 * channels], 2), Matrix::<f32>::new([1, outputs], 3));
    let (x, w) =
        (a.gpu.reshape([2, side, side, channels]), b.gpu.reshape([outputs, 3, 3, channels]));
    let bias = &c.gpu;
    let (out, report) = explain(|| {
        tensor_fn! {
            let at = |n, i, j, c| if i >= 0 && i < 9 && j >= 0 && j < 9 { x[n, i, j, c] } else { 0.0 };
            out[n, i in 0..9, j in 0..9, o] =
                relu(sum(|p, q, c| at(n, i + p - 1, j + q - 1, c) * w[o, p, q, c]) as f32 - 500.0 * bias[0, o]);
        }
        out
    });
    assert!(report.kernels().len() == 1 && report.temporary_bytes() < x.len(), "{report}");
    assert_eq!(report.kernels()[0].cuda_source().matches(COPIED).count(), 2);
    assert_elements(&out, [2 * side * side, outputs], |point, o| {
        let (n, i, j) = (point / side / side, point / side % side, point % side);
        let total = sum(9 * channels, |at| {
            let [i, j] =
                [i + at / channels / 3, j + at / channels % 3].map(|it| it.wrapping_sub(1));
            let pixel =
                (i < side && j < side).then(|| a[[(n * side + i) * side + j, at % channels]]);
            pixel.unwrap_or(0.0) * b[[o, at]]
        });
        (total - 500.0 * c[[0, o]]).max(0.0)
    });
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_masked_term_is_left_out_even_if_it_is_infinite() {
    let a = Matrix::<bf16>::new([40, 40], 1);
    let (x, mut y) = (&a.gpu, a.gpu.ones_like());
    tensor_fn!(*y[k, j] = if k == 30 && j == 2 { 1.0 / 0.0 } else { y[k, j] });
    let out = using(&[ON_TENSOR_CORES], || {
        tensor_fn!(out[i, j] = sum(|k| if k <= i { (x[i, k] + 1.0) * y[k, j] } else { 0.0 }) as f32);
        out
    });
    assert_elements(&out, [40, 40], |i, j| match j == 2 && i >= 30 {
        true => f64::INFINITY,
        false => sum(i + 1, |k| a[[i, k]] + 1.0),
    });
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_reduction_over_a_product_of_any_depth_stores_nothing() {
    for (len, depth) in [(100, 24), (660, 312)] {
        let (a, b) = (Matrix::<bf16>::new([len, depth], 1), Matrix::<bf16>::new([len, depth], 2));
        let (x, y) = (&a.gpu, &b.gpu);
        let (out, report) = explain(|| {
            tensor_fn!(out[i] = max(|j| sum(|k| x[i, k] * y[j, k])) as f32);
            out
        });
        let source = report.kernels()[0].cuda_source();
        assert!(report.temporary_bytes() == 0 && source.contains(ON_TENSOR_CORES), "{report}");
        assert_elements(&out, [len, 1], |i, _| max(len, |j| sum(depth, |k| a[[i, k]] * b[[j, k]])));
    }
}

#[test]
#[ignore = "needs a CUDA driver of sm_80 or later"]
fn tf32_rounds_factors_only_while_it_is_allowed() {
    sim::alone(&[], || {
        let (a, b) = (Matrix::<f32>::new([24, 40], 1), Matrix::<f32>::new([40, 24], 2));
        let (x, y) = (&a.gpu, &b.gpu);
        for (is_allowed, part) in [(true, ON_TENSOR_CORES), (false, "tf::multiply_in_order(")] {
            Cuda::new(0).unwrap().allow_tf32(is_allowed);
            let out = using(&[part], || {
                tensor_fn!(out[i, j] = sum(|k| if k != i { (x[i, k] + 1024.25) * y[k, j] } else { 0.0 }));
                out
            });
            let added = if is_allowed { 1024.0 } else { 1024.25 };
            assert_elements(&out, [24, 24], |i, j| {
                sum(40, |k| if k != i { (a[[i, k]] + added) * b[[k, j]] } else { 0.0 })
            });
        }
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn simulated_causal_mask_spares_work() {
    sim::alone(&[], || {
        let x = Matrix::<bf16>::new([768, 16], 1).gpu;
        let [causal, full] = [0i64, 768].map(|reach| {
            let attend = || tensor_fn! {
                let s[i, j] = if j <= i + reach { sum(|d| x[i, d] * x[j, d]) } else { f32::NEG_INFINITY };
                let out[i, d] = sum(|j| softmax(|j| s[i, j]) * x[j, d]);
                out
            };
            sim::measure(attend).1.instructions as f64
        });
        assert!(causal < 0.8 * full, "{causal} instructions, against {full}");
    });
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_scale_inside_a_sum_takes_no_digits_from_an_f16() {
    let (a, b) = (Matrix::<f16>::new([16, 1024], 1), Matrix::<f16>::new([1024, 16], 2));
    let (small, y) = (&a.gpu * 2f32.powi(-20), &b.gpu);
    tensor_fn!(out[i, j] = sum(|k| small[i, k] * y[k, j] * 1048576.0) as f32);
    assert_elements(&out, [16, 16], |i, j| sum(1024, |k| a[[i, k]] * b[[k, j]]));
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_share_may_start_within_a_pack_of_an_inner_product() {
    let (a, b) = (Matrix::<bf16>::new([64, 16], 1), Matrix::<bf16>::new([16, 2400], 2));
    let (q, k) = (&a.gpu, b.gpu.reshape([16, 6, 400]));
    let out = using(&[ON_TENSOR_CORES, "share_start"], || {
        tensor_fn!(out[i] = max(|n, c| sum(|d| q[i, d] * k[d, n, c]) as f32 + c as f32));
        out
    });
    assert_elements(&out, [64, 1], |i, _| {
        max(2400, |j| sum(16, |d| a[[i, d]] * b[[d, j]]) + (j % 400) as f64)
    });
}
