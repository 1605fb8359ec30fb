use tensor_fn::Result;
use tensor_fn::prelude::*;
use tensor_fn_tests::device;

const WIDTH: usize = 2;

tensor_fn! {
    fn swish<T: Float>(x: T[..], beta: T) -> T[..] {
        let gate = sigmoid(beta * x);
        x * gate
    }

    fn gated_rows<U: Float>(x: U[B, D], gain: U[D]) -> U[B, D] {
        let y[b, d] = swish(x[b, d], 0.0) * swish(gain, 0.0)[d];
        y
    }

    fn window(x: f32[N], width: usize) -> f32[M] {
        let y[i in 0..N + 1 - width] = sum(|k in 0..width| x[i + k]) / { width as f32 };
        y
    }

    fn smoothed(x: f32[N], width: usize) -> f32[M] {
        window(window(x, 2), width)
    }

    fn extremes(x: f32[.., D]) -> (f32[..], i64[..]) {
        let top[..] = max(|d| x[.., d]);
        let at[..] = argmax(|d| x[.., d]);
        (top, at)
    }

    fn spread(x: f32[B, {WIDTH}]) -> f32[B] {
        let (top, at) = extremes(x);
        top + at as f32
    }

    fn halve(y: &mut f32[..]) {
        y *= 0.5;
    }

    fn quarter(y: &mut f32[N]) -> f32[] {
        let before = sum(y);
        halve(y);
        halve(&mut y);
        before - sum(y)
    }

    fn first_only(a: f32[.., D], _like: f32[.., 1]) -> f32[.., D] {
        a + 1.0
    }

    fn identity<const N: usize>() -> f32[{N}, {N}] {
        let eye[i in 0..N, j in 0..N] = (i == j) as f32;
        eye
    }

    fn rounded(x: f16[..]) -> f16[..] {
        x + 1.0
    }

    fn rounded_twice(x: f16[..]) -> f16[..] {
        rounded(rounded(x))
    }
}

try_tensor_fn! {
    fn misdeclared(x: f32[..], wide: f32[N]) -> f32[..] {
        x + wide
    }
}

#[test]
fn an_element_wise_function_applies_to_single_elements() -> Result<()> {
    let x = tensor![[2.0f64, 4.0]].to(&device())?;
    let y: Tensor<f64, shape![1, 2]> = gated_rows(&x, &[2.0, 6.0]);
    assert_eq!(y.to_vec(), [1.0, 6.0]);
    assert_eq!(swish(&4.0f32, 0.0).item(), 2.0);
    Ok(())
}

#[test]
fn an_inlined_functions_ranges_and_braces_see_its_arguments() -> Result<()> {
    let x = tensor![0.0f32, 2.0, 4.0, 12.0].to(&device())?;
    let y: Tensor<f32, shape![dyn]> = smoothed(&x, 3);
    assert_eq!((window(&x, 2).to_vec(), y.to_vec()), (vec![1.0, 3.0, 8.0], vec![4.0]));
    Ok(())
}

#[test]
fn several_results_unpack() -> Result<()> {
    let x = tensor![[1.0f32, 5.0], [7.0, 2.0]].to(&device())?;
    let (top, _): (Tensor<f32, shape![2]>, Tensor<i64, shape![2]>) = extremes(&x);
    assert_eq!((top.to_vec(), spread(&x).to_vec()), (vec![5.0, 7.0], vec![6.0, 7.0]));
    Ok(())
}

#[test]
fn an_inlined_function_updates_its_callers_target() {
    let mut y = [4.0f32, 8.0];
    assert_eq!((quarter(&mut y[..]).item(), y), (9.0, [1.0, 2.0]));
}

#[test]
fn a_results_leading_axes_are_exactly_the_broadcast_of_the_parameters() {
    let y: Tensor<f32, shape![3, 2]> = first_only(&[1.0f32, 2.0], &Tensor::zeros(shape![3, 1]));
    assert_eq!(y.to_vec(), [2.0, 3.0].repeat(3));
    assert!(misdeclared(&[1.0f32, 2.0], &[1.0f32, 2.0]).is_ok());
    assert!(misdeclared(&tensor![1.0f32], &[1.0f32, 2.0]).is_err());
}

#[test]
fn a_function_needs_no_tensor() {
    let eye: Tensor<f32, shape![2, 2]> = identity();
    assert_eq!(eye.to_vec(), [1.0, 0.0, 0.0, 1.0]);
}

#[test]
fn inlining_rounds_as_a_call_would() {
    let x = [f16::from_f32(2048.0)];
    assert_eq!(rounded_twice(&x).to_vec(), rounded(&rounded(&x)).to_vec());
}
