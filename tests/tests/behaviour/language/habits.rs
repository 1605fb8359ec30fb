//! What a Rust programmer types without looking it up.

use tensor_fn::prelude::*;

#[test]
fn braces_may_name_values_first() {
    let x = tensor![[1.0f32, 2.0], [4.0, 6.0]];
    tensor_fn!(squares[i, j] = sum(|k| { let d = x[i, k] - x[j, k]; d * d }));
    assert_eq!(squares.to_vec(), [0.0, 25.0, 25.0, 0.0]);
    tensor_fn!(steps[i] = if i > 0 { let before = i - 1; x[i, 0] - x[before, 0] } else { 0.0 });
    assert_eq!(steps.to_vec(), [0.0, 3.0]);
    let shadowed = tensor_fn!(let f = |v| { let v = v * 2.0; let x = v + x; x }; f(x) + x);
    assert_eq!(shadowed.to_vec(), [4.0, 8.0, 16.0, 24.0]);
}

#[test]
fn an_output_that_only_its_formula_updates_raises_no_warning() {
    let x = tensor![1, 2];
    tensor_fn!(mut y = x; y += 1);
    assert_eq!(y.to_vec(), [2, 3]);
}

#[test]
fn a_macro_may_pass_on_rust_calls_and_its_own_helpers() {
    macro_rules! doubled {
        ($square:ident, $x:expr) => {
            tensor_fn!(let $square = |v| v * v; $x * 2.0).to_vec()
        };
    }
    let x = tensor![[1.0f32, 2.0], [3.0, 4.0]];
    assert_eq!(doubled!(square, x.slice(1)), [6.0, 8.0]);
    assert_eq!(doubled!(square, x.len() as f32), [8.0]);
    assert_eq!(doubled!(square, sum(square(x)) - { x.len() as f32 }), [52.0]);
}

#[test]
fn a_literal_one_stretches_after_passing_through_a_macro() {
    macro_rules! ones {
        ($rows:expr, $columns:literal) => {
            Tensor::<f32>::ones(shape![$rows, $columns])
        };
    }
    const N: usize = 2;
    let table: Tensor<f32, shape![{ N + 1 }, N]> = ones!(1, 2) + ones!(1 + N, 1);
    assert_eq!(table.to_vec(), [2.0; 6]);
}

#[test]
fn the_rows_of_a_tensor_literal_may_be_expressions() {
    let (first, second) = ([1u8, 2], [3, 4]);
    let table: Tensor<u8, shape![2, 1, 2]> = tensor![[first], [second]];
    assert_eq!(table.to_vec(), [1, 2, 3, 4]);
    let nothing: Tensor<f32, shape![0]> = tensor![];
    assert!(nothing.is_empty());
}

#[test]
fn generic_code_needs_only_the_plain_bounds() -> Result<(), Error> {
    fn scaled<T: Float>(x: &Tensor<T>, k: T, wide: f64, narrow: f32) -> Tensor<T> {
        tensor_fn!(let a = k * wide + 1.0; let b = narrow * k + 1.0; x * a * b)
    }
    fn mixed<B: Dim>(x: &Tensor<f32, (B,)>, any: &Tensor<f32, shape![dyn]>) -> Vec<f32> {
        tensor_fn!(any * x + { x.exp() } * 0.0).to_vec()
    }
    fn placed<S: Shape, D: Placement>(shape: S, device: &D) -> Result<Tensor<f32, S, D>, Error> {
        let x = Tensor::arange(0.0, 2.0, 1.0).reshape(shape).to_async(device)?;
        device.synchronize()?;
        assert_eq!(x.device().is_cuda(), device.is_cuda());
        Ok(x)
    }
    assert_eq!(scaled(&Tensor::<f32>::ones([1]), 2.0, 3.0, 4.0).to_vec(), [63.0]);
    assert_eq!(mixed(&tensor![2.0], &Tensor::linspace(1.0, 2.0, 2)), [2.0, 4.0]);
    assert_eq!(placed(shape![2, 1], &tensor_fn_tests::device())?.shape(), [2, 1]);
    Ok(())
}

#[test]
fn views_and_files_answer_as_tensors_do() -> Result<(), Error> {
    let view = View::new([2, 3], &[0u8; 6])?;
    assert_eq!((view.ndim(), view.len(), view.is_empty()), (2, 6, false));
    assert_eq!((view.dtype(), view.device()), (DType::U8, Device::cpu()));
    assert_eq!(view.padded_to([1, 1]).unwrap_err().kind(), ErrorKind::Shape);

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("rows.npy");
    let row = Tensor::from(ndarray::array![[1, 2], [3, 4]].column(1));
    stack(vec![row.clone(), row.clone(), row], 0).save_npy(&path)?;
    let file = NpyFile::<i32, shape![dyn, 2]>::open(&path)?;
    assert_eq!((file.ndim(), file.len(), file.is_empty()), (2, 6, false));
    assert_eq!(tensor_fn!(sum(file)).item(), 18);
    assert_eq!(NpyFile::<i32, shape![2, 2]>::open(&path).unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}

#[test]
fn a_tuple_of_single_numbers_stacks() {
    let x = tensor![1i32, 5];
    let ends: Tensor<i32, shape![dyn]> = stack((&x.min(), &x.max_axis(0), &x.max()), Axis::<0>);
    assert_eq!(ends.to_vec(), [1, 5, 5]);
}
