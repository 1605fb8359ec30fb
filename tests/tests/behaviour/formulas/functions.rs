//! Named functions.

use super::*;

const HIDDEN: usize = 2;

try_tensor_fn! {
    fn linear<T: Float>(x: T[.., K], w: T[K, { HIDDEN }]) -> T[.., { HIDDEN }] {
        let y[.., n] = sum(|k| x[.., k] * w[k, n]);
        y
    }

    fn block<T: Float>(x: T[.., K], w: T[K, { HIDDEN }], slope: f32) -> (T[.., { HIDDEN }], T[]) {
        let y = leaky_relu(linear(x, w), slope);
        (y, sum(y))
    }

    fn count(totals: &mut i64[K], labels: u8[N]) {
        totals[labels[i]] += 1;
    }
}

#[test]
fn a_function_calls_another_over_any_leading_axes() -> Result<()> {
    let w = on(tensor![[1.0f64, -1.0], [2.0, 0.0]]);
    let (y, total) = block(&on(tensor![[[1.0, 2.0]], [[4.0, 0.0]]]), &w, 0.5)?;
    let y: Tensor<f64, shape![2, 1, HIDDEN]> = y;
    assert_eq!((y.to_vec(), total.item()), (vec![5.0, -0.5, 4.0, -2.0], 6.5));
    assert_eq!(linear(&[1.0, 1.0], &w)?.to_vec(), [3.0, -1.0]);
    Ok(())
}

#[test]
fn a_signature_is_checked_at_run_time_where_types_cannot() {
    let x = noise::<f32>(&[4, 3], 1);
    assert_refused(linear(&x, &noise(&[2, 2], 2)), ErrorKind::Shape, &["`x` [4, 3]", "`w` [2, 2]"]);
    assert_refused(linear(&x, &noise(&[3, 5], 2)), ErrorKind::Shape, &["`w` [3, 5]", "size 2"]);
    assert_refused(linear(&x, &noise(&[3], 2)), ErrorKind::Shape, &["`w` [3]", "rank"]);
}

#[test]
fn a_function_updates_its_parameter() -> Result<()> {
    let mut totals = on(tensor![0i64, 0, 5]);
    count(&mut totals, &on(tensor![2u8, 0, 2]))?;
    assert_eq!(totals.to_vec(), [1, 0, 7]);
    Ok(())
}

#[test]
fn a_generic_number_may_come_before_the_tensors() {
    tensor_fn! {
        fn axpy<T: Float>(alpha: T, x: T[N], y: T[N]) -> T[N] { alpha * x + y }
        fn thrice(x: f32[N]) -> f32[N] { axpy(2.0, x, x) }
    }
    assert_eq!(thrice(&on(tensor![1.0f32])).to_vec(), [3.0]);
}

#[test]
fn a_range_may_end_at_a_quotient() {
    tensor_fn! {
        fn pool(x: f32[N]) -> f32[M] {
            let y[i in 0..N / 2] = max(x[2 * i], x[2 * i + 1]);
            y
        }
    }
    let x = on(tensor![1.0f32, 2.0, 4.0, 3.0, 9.0]);
    assert_eq!(pool(&x).to_vec(), [2.0, 4.0]);
    let (n, stride) = (x.len(), 2usize);
    tensor_fn!(y[i in 0..min((n - 1) / stride + 1, 7)] = x[{stride} * i]);
    assert_eq!(y.to_vec(), [1.0, 4.0, 9.0]);
}
