//! What the stored cases of `methods` do not show: types, dtypes, buffers and errors.

use crate::tensors::assert_panics;
use tensor_fn::prelude::*;
use tensor_fn::{ErrorKind, Result};
use tensor_fn_tests::device;

#[test]
fn an_owned_operand_lends_its_buffer_unless_another_sees_it() {
    let row = Tensor::full([300], 4.0f32);
    let x = Tensor::full([2, 300], 1.0f32);
    let address = x.as_slice().unwrap().as_ptr();
    let y = 1.0 - &row / -(x + &row);
    assert_eq!((y.as_slice().unwrap().as_ptr(), y.at([1, 299])), (address, 1.8));

    assert_eq!(((y.clone() * 0.0).at([0, 0]), (-y.clone()).at([0, 0])), (0.0, -1.8));
    assert_eq!((y.slice(0) - &row).at([0]), 1.8 - 4.0);
    assert_eq!(y.at([0, 0]), 1.8);
    assert_eq!((row - &y).shape(), [2, 300], "a buffer that is too small is not used");
    let stretched = Tensor::scalar(1).broadcast_to([2]);
    assert_eq!((stretched + [1, 2]).to_vec(), [2, 3]);
}

#[test]
fn an_owned_leaf_is_not_updated() {
    let y = tensor![3.0f32].with_grad() * 2.0;
    assert!(y.requires_grad());
    assert!(!no_grad(|| tensor![3.0f32].with_grad() * 2.0).requires_grad());
}

#[test]
fn numbers_convert_to_the_type_that_the_tensor_computes_in() -> Result<()> {
    let half = Tensor::full_on(shape![1], f16::from_f32(0.25), &device())?;
    assert_eq!((&half * 100_000.0).item(), f16::from_f32(25_000.0));
    assert_eq!((100_000.0 * &half).item(), f16::from_f32(25_000.0));
    let bytes = tensor![200u8, 7].to(&device())?;
    assert_eq!((&bytes + 100usize).to_vec(), [44, 107]);
    assert_eq!((15 % &bytes).clamp_min(2).to_vec(), [15, 2]);
    assert_panics(|| &bytes + 300, &["300", "u8"]);
    Ok(())
}

#[test]
fn integer_reductions_widen() -> Result<()> {
    let x = tensor![[200u8, 100], [255, 1]].to(&device())?;
    assert_eq!((x.sum().item(), x.mean().item(), x.max().item()), (556u64, 139.0f64, 255u8));
    assert_eq!(x.matmul(&x).to_vec(), [65_500u64, 20_100, 51_255, 25_501]);
    assert_eq!((&x - 1).cast::<bool>().sum_axis(0).to_vec(), [2i64, 1]);
    Ok(())
}

#[test]
fn results_keep_static_shapes_and_devices() -> Result<()> {
    let x = Tensor::<f32>::ones_on(shape![2, dyn 3, 4], &Cpu)?;
    let w = Tensor::<f32>::ones(shape![4, 5]);
    let y: Tensor<f32, shape![2, dyn, 5], Cpu> = x.matmul(&w) + [0.0f32; 5];
    let _: Tensor<f32, shape![2, dyn], Cpu> = y.matmul(&w.slice(0));
    let _: Tensor<f32, shape![5]> = w.slice((.., 0)).matmul(&w);
    let _: Tensor<f32, shape![2, 4, 5]> = w.clamp(&tensor![[[0.0]], [[1.0]]], 2.0);
    let _: Tensor<i64, shape![2, 5], Cpu> = y.softmax(1).argmax(Axis::<1>);
    let _: Tensor<f32, shape![2, dyn, dyn], Cpu> = cat((&x, &y, &x), Axis::<-1>);
    let both: Tensor<f32, shape![dyn, 4, 5]> = stack((&w, &w.clone().into_any_shape()), Axis::<0>);
    assert_eq!(both.shape(), [2, 4, 5]);
    Ok(())
}

#[test]
fn generic_code_needs_no_further_bounds() {
    fn centred<T: Float, S: Shape, D: Placement>(x: &Tensor<T, S, D>, k: T) -> Tensor<T, S, D> {
        let mut y = (x - x.mean()).maximum(-x) * 2.0 + k;
        y -= x.softmax(-1).clamp(1.0, 2.0);
        y
    }
    fn project<B: Dim, const N: usize>(x: &Tensor<i64, (B, Const<N>)>) -> Tensor<i64, (B, One)> {
        (x.matmul(&Tensor::ones(shape![N, N])) + x).max_keepdim(Axis::<1>)
    }
    assert_eq!(centred(&tensor![1.0f32, 3.0], 0.5).to_vec(), [-2.5, 1.5]);
    assert_eq!(project(&tensor![[1, 2]]).to_vec(), [5]);
}

#[test]
fn a_part_takes_assigning_operators_and_leaves_clones_alone() -> Result<()> {
    let mut x = tensor![1, 2, 3, 4].to(&device())?;
    let before = x.clone();
    let mut odd = x.slice_mut(Step(.., -2));
    odd *= [10, 100];
    assert_eq!((x.to_vec(), before.to_vec()), (vec![1, 200, 3, 40], vec![1, 2, 3, 4]));

    let mut stretched = before.slice(..1).broadcast_to([3]);
    let mut middle = stretched.slice_mut(1);
    middle += 5;
    assert_eq!(stretched.to_vec(), [1, 6, 1]);
    Ok(())
}

#[test]
fn a_part_of_a_leaf_is_updated_only_under_no_grad() -> Result<()> {
    let mut w = tensor![1.0f32, 2.0].to(&device())?.with_grad();
    let loss = (&w * &w).sum();
    let mut first = w.slice_mut(0);
    assert_eq!(try_tensor_fn!(first += 1.0).unwrap_err().kind(), ErrorKind::Gradient);
    no_grad(|| tensor_fn!(first += 10.0));
    loss.backward();
    assert_eq!((w.to_vec(), w.grad().unwrap().to_vec()), (vec![11.0, 2.0], vec![2.0, 4.0]));
    Ok(())
}

#[test]
fn spaced_values_end_where_they_should() -> Result<()> {
    assert_eq!(Tensor::arange_on(-128i8, 127, 100, &device())?.to_vec(), [-128, -28, 72]);
    assert_eq!(Tensor::arange(u64::MAX - 2, u64::MAX, 1).to_vec(), [u64::MAX - 2, u64::MAX - 1]);
    assert_eq!((Tensor::arange(3, 3, 1).len(), Tensor::arange(1.0, 0.0, 0.5).len()), (0, 0));
    assert_eq!(Tensor::arange_on(0.0f32, 0.3, 0.1, &device())?.to_vec(), [0.0, 0.1, 0.2]);
    assert_eq!(Tensor::arange(1.0f32, 0.0, -0.4).len(), 3);
    for [start, stop, step] in [[0.0, 1.0, 0.0], [0.0, f64::NAN, 1.0], [0.0, 1e300, 1.0]] {
        assert!(Tensor::arange_on(start, stop, step, &Cpu).is_err());
    }
    let points = Tensor::linspace_on(0.1f64, 1.0, 4, &device())?;
    assert_eq!(points.to_vec(), [0.1, 0.4, 0.7, 1.0]);
    assert_eq!(Tensor::linspace(2.0f32, 3.0, 1).to_vec(), [2.0]);
    assert!(Tensor::linspace(2.0f32, 3.0, 0).is_empty());
    Ok(())
}

#[test]
fn views_run_no_kernel_and_other_methods_one() {
    let x = Tensor::<f32>::ones_on([8, 300], &device()).unwrap();
    let kernels = |method: &dyn Fn() -> Tensor<f32>| explain(method).1.kernels().len();
    assert_eq!(kernels(&|| x.reshape([4, -1]).t().slice(1..).broadcast_to([2, 599, 4])), 0);
    assert_eq!(kernels(&|| x.t().contiguous()), 1);
    assert_eq!(kernels(&|| x.softmax(-1)), 1);
    assert_eq!(kernels(&|| x.mean_axis(1)), 1);
}

#[test]
fn methods_work_at_the_highest_rank() {
    let x = Tensor::<f32>::ones([&[2][..], &[1; 30], &[4]].concat());
    assert_eq!((x.softmax(-1).shape(), x.softmax(-1).to_vec()), (x.shape(), vec![0.25; 8]));
    assert_eq!(x.matmul(&Tensor::ones([4, 1])).sum_keepdim(0).item(), 8.0);
}

#[test]
fn errors_name_the_call_and_the_shapes() {
    let make = |shape: &[usize]| Tensor::<f32>::zeros_on(shape, &device()).unwrap();
    let (x, long, empty) = (make(&[2, 3]), make(&[4]), make(&[0, 3]));
    let index = tensor![[-4i64]].to(&device()).unwrap();
    assert_panics(|| &x + &long, &["`left` [2, 3]", "`right` [4]"]);
    assert_panics(|| x.pow(&long), &["[2, 3]", "`exponent` [4]"]);
    assert_panics(|| x.matmul(&x), &["`matmul`", "3 columns", "2 rows"]);
    assert_panics(|| x.matmul(&make(&[])), &["`matmul`", "[2, 3] by []"]);
    assert_panics(|| make(&[2, 1, 1]).matmul(&make(&[3, 1, 1])), &["batch sizes 2 and 3"]);
    assert_panics(|| x.sum_axis(2), &["`sum_axis`", "axis 2", "[2, 3]"]);
    assert_panics(|| empty.argmax(0), &["`argmax`", "[0, 3]", "empty"]);
    assert_panics(|| empty.max(), &["max"]);
    assert_panics(|| x.gather(1, &index), &["`gather`", "position -4", "[2, 3]"]);
    assert_panics(|| x.gather(1, &index.broadcast_to([3, 1])), &["`gather`", "[2, 3]", "[3, 1]"]);
    assert_panics(|| cat(&[&x, &empty], 1), &["`cat`", "[2, 3]", "[0, 3]", "axis 1"]);
    assert_panics(|| stack(&[&x, &empty], 0), &["`stack`", "[2, 3]", "[0, 3]"]);
    assert_panics(|| cat(&[&x][..0], 0), &["at least one"]);
    let rigid = Tensor::<f32>::ones_on((Const::<1>,), &device()).unwrap();
    assert_panics(|| rigid + &long, &["[1]", "[4]"]);
}
