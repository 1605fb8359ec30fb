use super::{Layout, Matrix, assert_elements, gpu, small, using};
use half::{bf16, f16};
use tensor_fn::prelude::*;

#[test]
#[ignore = "needs a CUDA driver"]
fn a_flat_map_ends_anywhere_in_a_pack_and_has_one_source() {
    let mut sources = Vec::new();
    for len in [2, 3, 4, 5, 127, 1024, 1025, 2047, 2048, 5003] {
        let (a, b) = (Matrix::<f32>::new([1, len], 1), Matrix::<f32>::new([1, len], 2));
        let scale = len as f32;
        let (out, report) = explain(|| tensor_fn!(a.gpu * scale - b.gpu));
        assert_elements(&out, [1, len], |i, j| a[[i, j]] * len as f64 - b[[i, j]]);
        sources.push(report.kernels()[0].cuda_source());
    }
    sources.dedup();
    assert_eq!(sources.len(), 1);
}

#[test]
#[ignore = "needs a CUDA driver"]
fn packs_have_the_width_of_each_dtype() {
    macro_rules! check {
        ($($dtype:ty: $pack:literal),*) => {$(
            let shape = [3, 1367];
            let (a, b) = (Matrix::<$dtype>::new(shape, 1), Matrix::<$dtype>::new(shape, 2));
            let out = using(&[$pack], || tensor_fn!(a.gpu * b.gpu));
            assert_elements(&out, shape, |i, j| a[[i, j]] * b[[i, j]]);
        )*};
    }
    check!(u8: "read_pack<16>", f16: "read_pack<8>", bf16: "read_pack<8>", i64: "read_pack<2>");
}

#[test]
#[ignore = "needs a CUDA driver"]
fn rows_and_columns_broadcast_at_any_row_length() {
    let whole_packs = [[37, 4], [5, 768]].map(|shape| (shape, "write_pack<4>"));
    let wrapping = [[701, 2], [700, 3], [33, 129]].map(|shape| (shape, "tf::advance("));
    for (shape, class) in whole_packs.into_iter().chain(wrapping) {
        let x = Matrix::<f32>::new(shape, 1);
        let (row, column) =
            (Matrix::<f32>::new([1, shape[1]], 2), Matrix::<f32>::new([shape[0], 1], 3));
        let out = using(&[class], || tensor_fn!(x.gpu * row.gpu + column.gpu));
        assert_elements(&out, shape, |i, j| x[[i, j]] * row[[0, j]] + column[[i, 0]]);
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_pack_carries_through_several_short_axes() {
    let x = Matrix::<u8>::new([101, 30], 1);
    let (cube, gain) = (x.gpu.reshape([101, 5, 2, 3]), Matrix::<u8>::new([5, 3], 2));
    let gains = gain.gpu.reshape([5, 1, 3]);
    let out = using(&["tf::advance("], || tensor_fn!(cube * gains));
    assert_elements(&out, [101, 30], |i, j| x[[i, j]] * gain[[j / 6, j % 3]]);
}

#[test]
#[ignore = "needs a CUDA driver"]
fn operands_may_be_unaligned_reversed_or_transposed() {
    for layout in [Layout::Shifted, Layout::Reversed, Layout::Transposed] {
        for shape in [[9, 64], [7, 301]] {
            let (a, b) = (Matrix::<f32>::new(shape, 1), Matrix::<f32>::laid_out(shape, 2, layout));
            assert_elements(&tensor_fn!(a.gpu - b.gpu), shape, |i, j| a[[i, j]] - b[[i, j]]);
        }
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_pack_that_is_cut_short_leaves_its_neighbours_alone() {
    let x = Matrix::<f32>::new([6, 16], 1);
    let mut target = x.gpu.clone();
    let mut part = target.slice_mut((.., 4..10));
    using(&["write_pack<4>"], || tensor_fn!(*part = -part));
    assert_elements(
        &target,
        [6, 16],
        |i, j| if (4..10).contains(&j) { -x[[i, j]] } else { x[[i, j]] },
    );
}

#[test]
#[ignore = "needs a CUDA driver"]
fn all_targets_are_read_before_any_is_written() {
    let shape = [3, 999];
    let (a, b) = (Matrix::<f32>::new(shape, 1), Matrix::<f32>::new(shape, 2));
    let (mut p, mut q) = (Matrix::<f32>::new(shape, 1).gpu, Matrix::<f32>::new(shape, 2).gpu);
    tensor_fn!(let old = p; *p = p + q; *q = old - q);
    assert_elements(&p, shape, |i, j| a[[i, j]] + b[[i, j]]);
    assert_elements(&q, shape, |i, j| a[[i, j]] - b[[i, j]]);
}

#[test]
#[ignore = "needs a CUDA driver"]
fn names_that_mean_something_in_cpp_still_compile() {
    let values = Tensor::from_fn([50], |at| small(at, 1) as f32).to(&gpu()).unwrap();
    let (float, new, l, live, tf) = (&values, &values * 2.0, &values * 3.0, &values * 4.0, 5.0f32);
    #[allow(non_snake_case)]
    let (NULL, threadIdx, größe) = (&values * 6.0, &values * 7.0, &values * 8.0);
    tensor_fn!(
        template = float + new + l + live + tf + NULL + threadIdx + größe + { &values * 9.0 }
    );
    assert_elements(&template, [1, 50], |_, j| 40.0 * small(j, 1) + 5.0);
}
