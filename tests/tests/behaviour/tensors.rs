//! Creating, reading and viewing tensors, and what shares storage.

use ndarray::{Array, ShapeBuilder, s};
use std::panic::{UnwindSafe, catch_unwind};
use tensor_fn::prelude::*;
use tensor_fn::{ErrorKind, Result};
use tensor_fn_tests::device;

fn count<const N: usize>(shape: [usize; N]) -> Tensor<i32> {
    Tensor::from_fn(shape, |i| i as i32).to(&device()).unwrap()
}

#[track_caller]
pub fn assert_panics<R>(call: impl FnOnce() -> R + UnwindSafe, parts: &[&str]) {
    let payload = catch_unwind(call).err().expect("the call must panic");
    let message = payload.downcast::<String>().unwrap();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn shapes_are_types_and_values() {
    fn sized<const N: usize>(rows: usize) -> Tensor<u8, shape![dyn, N, 1]> {
        Tensor::zeros(shape![dyn rows + 1, N, 1])
    }
    fn like<S: Shape>(shape: S) -> Tensor<u8, S> {
        Tensor::ones(shape)
    }
    const SIDE: usize = 2;
    assert_eq!(sized::<3>(4).shape(), [5, 3, 1]);
    assert_eq!(like(shape![SIDE * 2, SIDE,]).shape(), [4, 2]);
    let _: Tensor<i32, (One, Const<2>, One)> = tensor![[[1], [2]]];
    let _: Tensor<f32, shape![2, 1, SIDE]> = tensor![[[0.5; SIDE]; 1], [[-1.0, 2.0 + 3.0]],];
    let _: Tensor<f32, shape![0]> = tensor![0.0; 0];
    assert_eq!(Tensor::<u8>::zeros([]).ndim(), 0);
    assert_eq!(Tensor::<u8>::zeros(vec![1; 32]).ndim(), 32);
}

#[test]
fn constructors_fill_small_and_large_tensors_on_the_device() -> Result<()> {
    for len in [0, 3, 129, 300_000] {
        assert_eq!(Tensor::<f32>::zeros_on([len], &device())?.to_vec(), vec![0.0; len]);
        assert_eq!(Tensor::full_on([len], -2.5f32, &device())?.into_vec(), vec![-2.5; len]);
    }
    let x = Tensor::<bf16>::ones_on(shape![2], &device())?;
    assert_eq!((x.to_vec(), x.zeros_like().to_vec()), (vec![bf16::ONE; 2], vec![bf16::ZERO; 2]));
    assert_eq!(x.ones_like().device(), device());
    assert_eq!(Tensor::<bool>::ones([2]).to_vec(), [true; 2]);
    Ok(())
}

#[test]
fn a_reused_buffer_does_not_show_through_zeros() {
    drop(Tensor::full([100_000], 1u32));
    assert!(Tensor::<u32>::zeros([100_000]).to_vec().iter().all(|&value| value == 0));
}

#[test]
fn impossible_sizes_are_errors() {
    let kind = |shape: &[usize]| Tensor::<f32>::ones_on(shape, &Cpu).unwrap_err().kind();
    assert_eq!(kind(&[usize::MAX, 2]), ErrorKind::Allocation);
    assert_eq!(kind(&[1 << 32, 1 << 32]), ErrorKind::Allocation);
    assert_eq!(kind(&[0, 1 << 40, 1 << 40]), ErrorKind::Allocation);
    assert_eq!(kind(&[1 << 58]), ErrorKind::Allocation);
    assert_eq!(kind(&[1; 33]), ErrorKind::Shape);
    assert_eq!(Tensor::from_vec([2, 2], vec![1.0; 3]).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(View::new([1 << 32, 1 << 32], &[0u8; 0]).unwrap_err().kind(), ErrorKind::Allocation);
}

#[test]
fn a_vector_goes_in_and_out_with_no_copy() -> Result<()> {
    let mut values = Vec::with_capacity(100);
    values.extend([1i16, 2, 3, 4, 5, 6]);
    let address = values.as_ptr();
    let x = Tensor::from_vec([2, 3], values)?;
    assert_eq!(x.as_slice().unwrap().as_ptr(), address);
    assert_eq!(x.slice(1).as_slice(), Some(&[4, 5, 6][..]));
    assert_eq!(x.t().as_slice(), None);
    let copy = x.clone().into_vec();
    assert_ne!(copy.as_ptr(), address, "shared storage is copied");
    let values = x.into_vec();
    assert_eq!((values.as_ptr(), &values[..]), (address, &[1, 2, 3, 4, 5, 6][..]));

    let tail = Tensor::from_fn([1000], |i| i as u64).slice(100..);
    assert_eq!(tail.into_vec(), (100..1000).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn halves_are_rounded_once() {
    // Just above a tie, by less than an `f32` can hold.
    let value = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
    assert_eq!(<f16 as Float>::from_f64(value).to_f64(), 1.0 + 2f64.powi(-10));
}

#[test]
fn static_shapes_follow_views() {
    let x = Tensor::from_fn(shape![2, dyn 3, 4], |i| i as i32);
    let turned: Tensor<i32, shape![4, dyn, 2]> = x.t();
    assert_eq!(turned, x.transpose(0, -1));
    let swapped: Tensor<i32, shape![2, 4, dyn]> = x.transpose(Axis::<-1>, Axis::<1>);
    assert_eq!(swapped, x.permute([0, 2, 1]));
    let wider: Tensor<i32, shape![2, dyn, 4, 1]> = x.unsqueeze(Axis::<-1>);
    let back: Tensor<i32, shape![2, dyn, 4]> = wider.squeeze(Axis::<3>);
    let part: Tensor<i32, shape![dyn, 4]> = back.slice((1, Step(..=-1, 2usize)));
    assert_eq!(part.to_vec(), [12, 13, 14, 15, 20, 21, 22, 23]);
    let one: Tensor<i32, shape![]> = x.slice((-1, 0usize, 2));
    assert_eq!((one.item(), one.at([]), x.at([-1, -1, -1])), (14, 14, 23));
}

/// Every range and step of a short axis, against the positions that a plain loop takes.
#[test]
fn ranges_and_steps_take_what_a_loop_takes() {
    let x = Tensor::from_fn([5], |i| i as i32);
    for (start, end) in (-5..=5).flat_map(|start| (-5..=5).map(move |end| (start, end))) {
        let positions = (start + 5 * i32::from(start < 0))..(end + 5 * i32::from(end < 0));
        for step in [1, 2, 3, 7, i64::MAX] {
            let forward: Vec<_> = positions.clone().step_by(step as usize).collect();
            let backward: Vec<_> = positions.clone().rev().step_by(step as usize).collect();
            assert_eq!(x.slice(Step(start..end, step)).to_vec(), forward);
            assert_eq!(x.slice(Step(start..end, -step)).to_vec(), backward);
        }
    }
}

#[test]
fn reshape_keeps_row_major_order_from_every_layout() {
    let x = Tensor::from_fn([4, 6, 4], |i| i as i32);
    let sources = [
        x.slice((..2, ..3)),
        x.slice((Step(.., 2), Step(.., -2))),
        x.slice((.., .., 1)),
        x.slice(0).t(),
        x.slice((0, .., ..1)).broadcast_to([6, 4]),
        x.slice((Step(.., -1), Step(.., -1), 3..)),
    ];
    let shapes: [&[usize]; 7] =
        [&[24], &[2, 12], &[12, 2], &[4, 1, 6], &[2, 3, 2, 2], &[1, 6, 4, 1], &[3, 8]];
    for (source, shape) in sources.iter().flat_map(|source| shapes.map(|shape| (source, shape))) {
        let reshaped = source.reshape(shape);
        assert_eq!((reshaped.shape(), reshaped.to_vec()), (shape, source.to_vec()));
    }
    assert_eq!(sources[2].reshape([2, 12]).strides(), [48, 4], "evenly spaced elements are shared");
}

#[test]
fn bad_views_name_the_cause() {
    let x = count([2, 3]);
    assert_eq!(x.try_slice(2).unwrap_err().kind(), ErrorKind::Position);
    assert_eq!(x.try_slice(usize::MAX).unwrap_err().kind(), ErrorKind::Position);
    assert_eq!(x.try_slice(Step(.., 0)).unwrap_err().kind(), ErrorKind::Position);
    assert_eq!(x.try_slice((0, 0, 0)).unwrap_err().kind(), ErrorKind::Shape);
    for sizes in [&[4, 2][..], &[-1, 4], &[-1, -1], &[-2, 3], &[0, -1]] {
        assert_eq!(x.try_reshape(sizes).unwrap_err().kind(), ErrorKind::Shape);
    }
    assert_panics(|| x.slice((.., 1..=3)), &["1..=3", "axis 1", "[2, 3]"]);
    assert_panics(|| x.at([0, -4]), &["-4", "axis 1", "[2, 3]"]);
    assert_panics(|| x.at([0]), &["`at`", "[2, 3]"]);
    assert_panics(|| x.item(), &["`item`", "[2, 3]"]);
    assert_panics(|| x.transpose(0, 2), &["`transpose`", "axis 2", "-2 to 1"]);
    assert_panics(|| x.permute([1, -1]), &["`permute`", "[1, -1]"]);
    assert_panics(|| x.squeeze(0), &["squeeze", "[2, 3]"]);
    assert_panics(|| x.broadcast_to([4, 3]), &["[2, 3]", "[4, 3]"]);
    assert_panics(|| Tensor::<u8>::ones((Const::<1>,)).broadcast_to([3]), &["[1]", "[3]"]);
}

#[test]
fn ndarray_arrays_of_any_layout_convert_with_no_copy() {
    let mut array = Array::from_shape_vec((3, 4).f(), (0..12).collect()).unwrap();
    let (want, address) = (array.clone().into_dyn(), array.as_ptr());
    let x = Tensor::<i32>::from(array);
    assert_eq!((x.at([1, 2]), x.to_ndarray()), (7, want.clone()));
    assert!(x.to_ndarray().is_standard_layout());
    let back = x.into_ndarray();
    assert_eq!((back.as_ptr(), &back), (address, &want));

    array = back.into_dimensionality::<ndarray::Ix2>().unwrap().slice_move(s![..;-1, 1..;2]);
    let (want, address) = (array.clone().into_dyn(), array.as_ptr());
    let x = Tensor::from(array);
    assert_eq!(x.to_vec(), [5, 11, 4, 10, 3, 9]);
    assert_eq!(x.as_ndarray().map(|view| (view.as_ptr(), view)), Some((address, want.view())));
    assert_eq!(x.into_ndarray(), want);
}
