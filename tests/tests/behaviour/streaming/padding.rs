//! Operands of unequal shapes.

use super::{Folder, executor};
use tensor_fn::prelude::*;
use tensor_fn::{ErrorKind, padded};
use tensor_fn_tests::cases::{Cases, wave};
use tensor_fn_tests::device;

/// The element of `x` that meets position `flat` of `shape`.
fn element(x: &Tensor<f32>, values: &[f32], shape: &[usize], mut flat: usize) -> f32 {
    let (mut at, mut stride) = (0, 1);
    for (&size, &whole) in x.shape().iter().rev().zip(shape.iter().rev()) {
        let position = if size == 1 { 0 } else { flat % whole };
        if position >= size {
            return 0.0;
        }
        (at, stride, flat) = (at + position * stride, stride * size, flat / whole);
    }
    values[at]
}

#[test]
fn random_shapes_stretch_or_pad() -> tensor_fn::Result<()> {
    let mut cases = Cases(2);
    for _ in 0..if device().is_cuda() { 2 } else { 40 } {
        let mut shape = || (0..cases.below(5)).map(|_| 1 + cases.below(7)).collect::<Vec<_>>();
        let (a, b) = (wave(&shape(), 1), wave(&shape(), 2));
        let executor = executor(cases.budget());
        let product = executor.install(|| padded::multiply(&a, &b))?;
        let quotient = executor.install(|| padded::divide(&a, &b))?;
        let (shape, left, right) = (product.shape(), a.to_vec(), b.to_vec());
        let pair = |at| (element(&a, &left, shape, at), element(&b, &right, shape, at));
        let pairs = || (0..product.len()).map(pair);
        let case = format!("{:?} and {:?}", a.shape(), b.shape());
        assert_eq!(product.to_vec(), pairs().map(|(a, b)| a * b).collect::<Vec<_>>(), "{case}");
        let want: Vec<f32> = pairs().map(|(a, b)| if b == 0.0 { 0.0 } else { a / b }).collect();
        assert_eq!(quotient.to_vec(), want, "{case}");
    }
    Ok(())
}

#[test]
fn an_empty_axis_is_padded_but_a_single_one_stretches_to_nothing() -> tensor_fn::Result<()> {
    let (empty, ones) = (Tensor::<f32>::zeros([0]), Tensor::<f32>::ones([2, 3]));
    assert_eq!(padded::multiply(&empty, &ones)?.to_vec(), [0.0; 6]);
    assert_eq!(padded::multiply(&empty, &Tensor::ones([2, 1]))?.shape(), [2, 0]);
    Ok(())
}

#[test]
fn padding_is_neither_stored_nor_read() -> tensor_fn::Result<()> {
    let folder = Folder::new();
    let file = folder.file("x", &Tensor::full([3], 2.0f32));
    let x = file.padded_to([50, 400])?;
    let (total, report) = explain(|| executor(4000).install(|| tensor_fn!(sum(x + 1.0))));
    assert_eq!(total.item(), 20_006.0);
    assert_eq!((report.bytes_read(), report.temporary_bytes()), (12, 0));
    Ok(())
}

#[test]
fn a_gradient_has_the_shape_of_the_data() -> tensor_fn::Result<()> {
    let x = tensor![1.0f32, 2.0].to(&device())?.with_grad();
    let weights = Tensor::from_fn([2, 3], |i| i as f32 + 1.0).to(&device())?;
    let padded = x.padded_to([2, 3])?;
    tensor_fn!(sum(padded * padded * weights)).backward();
    assert_eq!(x.grad().unwrap().to_vec(), [2.0, 8.0]);
    Ok(())
}

#[test]
fn padding_cannot_shrink() {
    let x = Tensor::<f32>::zeros([2, 3]);
    for shape in [&[2, 2][..], &[3], &[0, 2, 3]] {
        let error = x.padded_to(shape).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Shape);
        assert!(error.to_string().contains("cannot pad [2, 3]"), "{error}");
    }
}

#[test]
fn a_gradient_reaches_the_whole_of_a_padded_part() -> tensor_fn::Result<()> {
    let x = tensor![1f32, 2.0, 3.0].with_grad();
    let mut y = &x * 1.0;
    let product = tensor_fn::padded::multiply(&y.slice_mut(..2), &tensor![10f32, 10.0, 10.0])?;
    (product.sum() + y.sum()).backward();
    assert_eq!(x.grad().unwrap().to_vec(), [11.0, 11.0, 1.0]);
    Ok(())
}
