//! Formulas without indices: broadcasting, operands, numbers and errors.

use super::*;

#[test]
fn arithmetic_has_the_bits_of_a_plain_loop_under_any_broadcast() {
    let shapes: [[&[usize]; 3]; 7] = [
        [&[4099], &[4099], &[4099]],
        [&[37, 129], &[129], &[37, 1]],
        [&[211, 5, 3], &[3], &[3]],
        [&[8, 1], &[1], &[]],
        [&[2, 1, 3, 1, 2, 5], &[4, 1, 3, 1, 1], &[2, 5]],
        [&[300, 1], &[1, 257], &[257]],
        [&[], &[], &[]],
    ];
    for [a, b, c] in shapes {
        let [a, b, c] = [(a, 1), (b, 2), (c, 3)].map(|(shape, salt)| noise::<f32>(shape, salt));
        let out = tensor_fn!(a * b / c + a);
        let [a, b, c] = [a, b, c].map(|x| stretched(&x, out.shape()));
        let want: Vec<f32> = (0..out.len()).map(|at| a[at] * b[at] / c[at] + a[at]).collect();
        assert_eq!(out.to_vec(), want, "{:?}", out.shape());
    }
}

fn stretched(x: &Tensor<f32>, to: &[usize]) -> Vec<f32> {
    let values = x.to_vec();
    let element = |mut flat: usize| {
        let (mut offset, mut stride) = (0, 1);
        for (&own, &full) in x.shape().iter().rev().zip(to.iter().rev()) {
            offset += flat % full % own * stride;
            (flat, stride) = (flat / full, stride * own);
        }
        values[offset]
    };
    (0..to.iter().product()).map(element).collect()
}

#[test]
fn transposed_and_reversed_operands_are_read_in_place() {
    let (a, b) = (noise::<f32>(&[70, 131], 1), noise::<f32>(&[131, 70], 2));
    let (reversed, turned) = (a.slice((Step(.., -1), Step(.., -1))), b.t());
    let (out, report) = explain(|| tensor_fn!(reversed - turned));
    let (a, b) = (a.to_vec(), b.to_vec());
    let want = (0..a.len()).map(|at| a[a.len() - 1 - at] - b[at % 131 * 70 + at / 131]);
    assert_eq!(out.to_vec(), want.collect::<Vec<_>>());
    assert_eq!((report.kernels().len(), report.temporary_bytes()), (1, 0));
}

#[test]
fn a_size_1_axis_gives_each_row_as_if_alone() {
    let (x, b) = (noise::<f32>(&[8, 1], 1), noise::<f32>(&[1], 2));
    let want = wide(&x).into_iter().map(|x| (x + wide(&b)[0]).tanh());
    assert_close(&wide(&tensor_fn!(tanh(x + b))), want, 1e-6);
}

#[test]
fn empty_operands_give_empty_results() {
    let (a, b) = (noise::<f32>(&[2, 1, 1, 0], 1), noise::<f32>(&[3, 1], 2));
    assert_eq!(tensor_fn!(a < a).shape(), [2, 1, 1, 0]);
    assert_eq!(tensor_fn!(a < b).shape(), [2, 1, 3, 0]);
}

#[test]
fn outputs_of_one_call_may_differ_in_shape_and_dtype() {
    let (x, row) = (on(tensor![[1.0f32, -2.0], [3.0, 4.0]]), on(tensor![10.0f32, 20.0]));
    tensor_fn! {
        let half = row / 2.0;
        small = half as u8;
        large = x * half;
        signs = large > 0.0;
    }
    assert_eq!(small.to_vec(), [5, 10]);
    assert_eq!(large.to_vec(), [5.0, -20.0, 15.0, 40.0]);
    assert_eq!(signs.to_vec(), [true, false, true, true]);
}

#[test]
fn arrays_and_plain_numbers_go_with_any_device() {
    let x = on(tensor![[1u8, 2, 3], [4, 5, 6]]);
    let (mean, scale, rows) = ([0.5f32, 1.0, 1.5], 2.0, 2usize);
    let y = tensor_fn!((x as f32 - mean) * scale / rows as f32);
    assert_eq!((y.to_vec(), y.device()), (vec![0.5, 1.0, 1.5, 3.5, 4.0, 4.5], device()));
    let mut totals = [0.0f32; 3];
    tensor_fn!(*totals[j] = sum(|i| y[i, j]));
    assert_eq!(totals, [4.0, 5.0, 6.0]);
}

#[test]
fn halves_round_into_outputs_but_not_into_temporaries() {
    let x = on(tensor![f16::from_f32(2048.0)]);
    tensor_fn! {
        let unrounded = x + 1.0;
        rounded = x + 1.0;
        from_temporary = unrounded - x;
        from_output = rounded - x;
    }
    let got = [rounded, from_temporary, from_output].map(|y| y.to_vec()[0].to_f32());
    assert_eq!(got, [2048.0, 1.0, 0.0]);
    let patched = tensor_fn! {
        let mut t = x + 1.0;
        t[0] += 2.0;
        t - x
    };
    assert_eq!(patched.to_vec(), [f16::from_f32(3.0)]);
}

#[test]
fn integer_division_never_traps() {
    let (a, b) = (on(tensor![0i64, i64::MIN, -7, 7]), on(tensor![0i64, -1, 2, 0]));
    let (quotient, remainder) = tensor_fn!((a / b, a % b));
    assert_eq!(quotient.to_vec(), [0, i64::MIN, -3, 0]);
    assert_eq!(remainder.to_vec(), [0, 0, -1, 0]);
}

#[test]
fn a_repeated_call_sees_each_new_number_and_layout() {
    let divide = |x: &Tensor<f32>, k: f32| tensor_fn!(x / k + { [0.0f32; 2] }).to_vec();
    let x = on(tensor![[1.0f32, 2.0], [3.0, 4.0]]).into_any_shape();
    assert_eq!(divide(&x, 0.0), [f32::INFINITY; 4]);
    assert_eq!(divide(&x, -0.0), [f32::NEG_INFINITY; 4]);
    assert_eq!(divide(&x, 0.5), [2.0, 4.0, 6.0, 8.0]);
    assert_eq!(divide(&x.t(), 0.5), [2.0, 6.0, 4.0, 8.0]);
}

#[test]
fn a_number_that_does_not_fit_is_refused() {
    let (x, mut k) = (on(tensor![1u8, 2]), 255);
    assert_eq!(tensor_fn!(x + k).to_vec(), [0, 1]);
    k += 1;
    assert_refused(try_tensor_fn!(x + k), ErrorKind::DType, &["`k`", "256", "u8"]);
}

#[test]
fn a_mismatch_names_both_operands_as_written() {
    struct Layer {
        bias: Tensor<f32>,
    }
    let (x, layer) = (noise::<f32>(&[3, 4], 1), Layer { bias: noise(&[5], 2) });
    let parts = ["cannot broadcast `x` [3, 4] with `layer.bias` [5]"];
    assert_refused(try_tensor_fn!(x * 2.0 + layer.bias), ErrorKind::Shape, &parts);
    crate::tensors::assert_panics(|| tensor_fn!(x * 2.0 + layer.bias), &parts);
}

#[test]
fn a_const_axis_of_size_1_does_not_stretch() {
    fn add<const N: usize>(x: &Tensor<f32, shape![N]>, y: &Tensor<f32>) -> Result<Tensor<f32>> {
        try_tensor_fn!(x + y)
    }
    let x = noise::<f32>(&[1], 1).into_shaped::<(Const<1>,)>().unwrap();
    assert_eq!(add(&x, &noise(&[1], 2)).unwrap().shape(), [1]);
    assert_refused(add(&x, &noise(&[5], 2)), ErrorKind::Shape, &["does not stretch"]);
}

#[test]
fn plain_floats_may_change_from_call_to_call() {
    let (x, w) = (on(tensor![[1.0f32], [2.0]]), on(tensor![1.0f32, 10.0]).with_grad());
    for (gain, len) in [(2.0f32, 2.0f32), (3.0, 2.0), (0.0, 3.0), (-0.0, 3.0), (5.0, 5.0)] {
        let scaled = tensor_fn!(gain * x * w);
        let want = [1.0, 10.0, 2.0, 20.0].map(|value: f32| (gain * value).to_bits());
        assert!(scaled.to_vec().into_iter().map(f32::to_bits).eq(want));
        let w = w.with_grad();
        tensor_fn!(mean(gain * x * w + len)).backward();
        assert_eq!(w.grad().unwrap().to_vec(), [0.75 * gain; 2]);
        assert_eq!(tensor_fn!(mean(x + len)).item(), 1.5 + len);
    }
}

#[test]
fn a_plain_number_that_is_also_stored_keeps_its_value() {
    let (x, s) = (on(Tensor::<f32>::ones([1000])), 2.0f32);
    tensor_fn! {
        t = s as f32;
        y = x * t;
        z = sum(x * t);
    }
    assert_eq!((t.item(), y.to_vec(), z.item()), (2.0, vec![2.0; 1000], 2000.0));
}
