//! Formulas and sizes at the edge of what is allowed.

use super::*;

#[test]
fn forty_operands_and_their_gradients() {
    let all: [Tensor<f64>; 40] = std::array::from_fn(|at| noise(&[2, 3][at % 2..], at).with_grad());
    #[rustfmt::skip]
    let [
        x0, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14, x15, x16, x17, x18, x19,
        x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, x30, x31, x32, x33, x34, x35, x36, x37, x38, x39,
    ] = &all;
    let y = tensor_fn! {
        x0 * x1 + x2 * x3 + x4 * x5 + x6 * x7 + x8 * x9
            + x10 * x11 + x12 * x13 + x14 * x15 + x16 * x17 + x18 * x19
            + x20 * x21 + x22 * x23 + x24 * x25 + x26 * x27 + x28 * x29
            + x30 * x31 + x32 * x33 + x34 * x35 + x36 * x37 + x38 * x39
    };
    let values = all.each_ref().map(Tensor::to_vec);
    let element = |at: usize| values.chunks(2).map(|pair| pair[0][at] * pair[1][at % 3]).sum();
    assert_close(&y.to_vec(), (0..6).map(element), 1e-14);
    y.sum().backward();
    assert_eq!(x38.grad().unwrap().to_vec(), values[39].repeat(2));
}

#[test]
fn a_formula_of_500_operations_and_its_gradient() {
    let x = noise::<f64>(&[5], 1).with_grad();
    let y = tensor_fn! {
        let once = |v| (v * 0.5 + x) * x - 0.25;
        let five = |v| once(once(once(once(once(v)))));
        let many = |v| five(five(five(five(five(v)))));
        many(many(many(many(many(x)))))
    };
    y.sum().backward();
    let run = |x: f64| {
        (0..125).fold((x, 1.0), |(v, dv), _| {
            ((v * 0.5 + x) * x - 0.25, (dv * 0.5 + 1.0) * x + v * 0.5 + x)
        })
    };
    let (values, slopes): (Vec<f64>, Vec<f64>) = x.to_vec().into_iter().map(run).unzip();
    assert_eq!(y.to_vec(), values);
    assert_close(&x.grad().unwrap().to_vec(), slopes, 1e-12);
}

#[test]
fn rank_32_works_and_33_is_refused() {
    let mut shape = [1; 32];
    (shape[0], shape[17], shape[31]) = (2, 3, 2);
    let (x, w) = (noise::<f32>(&shape, 1), on(tensor![1.0f32, 2.0]));
    let want = x.to_vec().into_iter().enumerate().map(|(at, x)| x * (1 + at % 2) as f32);
    assert_eq!(tensor_fn!(x * w).to_vec(), want.collect::<Vec<_>>());
    assert_refused(try_tensor_fn!(y[.., k] = x[..] * w[k]), ErrorKind::Shape, &["rank 33"]);
}

#[test]
fn an_impossible_result_is_an_error_and_changes_nothing() {
    let mut total = on(tensor![1.0f32]);
    for len in [1 << 24, 1 << 40] {
        let (column, row) = (total.broadcast_to([len, 1]), total.broadcast_to([len]));
        let refused = try_tensor_fn! {
            total += 1.0;
            huge = column * row;
        };
        assert_eq!(refused.map(drop).unwrap_err().kind(), ErrorKind::Allocation);
        let alone = try_tensor_fn!(column * row);
        assert_eq!(alone.map(drop).unwrap_err().kind(), ErrorKind::Allocation);
    }
    assert_eq!(tensor_fn!(total + 1.0).to_vec(), [2.0]);
}
