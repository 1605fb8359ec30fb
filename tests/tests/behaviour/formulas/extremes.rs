//! Scatters that keep a maximum or a minimum.

use super::*;

fn check<T: Element + PartialOrd + Debug>(value: impl Fn(usize) -> T) {
    // Few places and many, few points and many, single values and rows.
    for (points, places, width) in [(9, 4, 1), (6000, 5, 1), (40, 900, 1), (50, 7, 33)] {
        let place = |point: usize| point * 7919 % 1009 % places;
        let label = on(Tensor::from_fn([points], |point| place(point) as u16));
        let x = on(Tensor::from_fn([points, width], &value));
        let old = |at: usize| value(at * 31 + 5);
        let [mut top, mut low] = [(); 2].map(|()| on(Tensor::from_fn([places, width], old)));
        tensor_fn! {
            *top[label[i], d] = max(top[label[i], d], x[i, d]);
            *low[label[i], d] = x[i, d].min(low[label[i], d]);
        }
        for (got, order) in [(top, std::cmp::Ordering::Greater), (low, std::cmp::Ordering::Less)] {
            let mut want: Vec<T> = (0..places * width).map(old).collect();
            for at in 0..points * width {
                let best = &mut want[place(at / width) * width + at % width];
                if value(at).partial_cmp(best) == Some(order) {
                    *best = value(at);
                }
            }
            assert_eq!(got.to_vec(), want, "{points} into {places} of {}", T::DTYPE);
        }
    }
}

#[test]
fn each_dtype_keeps_its_extremes() {
    let signed = |at: usize| (at * 104_729 % 251) as i64 - 125;
    check(|at| signed(at) as f32 / 3.0);
    check(|at| bf16::from_f32(signed(at) as f32));
    check(|at| signed(at) as i8);
    check(|at| (signed(at) << 56) as u64);
    check(|at| signed(at) > 120);
}

#[test]
fn nan_wins_and_a_bad_position_changes_nothing() {
    let x = on(tensor![f64::NAN, 5.0, f64::NEG_INFINITY, 1.0]);
    let (label, stray) = (on(tensor![0u8, 0, 1, 2]), on(tensor![0u8, 0, 1, 3]));
    let mut low = on(tensor![1.0, 2.0, f64::NAN]);
    let refused = try_tensor_fn!(*low[stray[i]] = min(low[stray[i]], x[i]));
    assert_refused(refused, ErrorKind::Position, &["position 3"]);
    assert_eq!(format!("{:?}", low.to_vec()), "[1.0, 2.0, NaN]");
    tensor_fn!(*low[label[i]] = min(low[label[i]], x[i]));
    assert_eq!(format!("{:?}", low.to_vec()), "[NaN, -inf, NaN]");
}

#[test]
fn ties_share_the_gradient_with_the_old_element() {
    fn check<T: Float>() {
        let leaf = |values: &[f64]| {
            on(Tensor::from_fn([values.len()], |at| T::from_f64(values[at]))).with_grad()
        };
        let (x, old) = (leaf(&[1.0, 3.0, 3.0, 2.0, -1.0]), leaf(&[0.0, 0.0, 9.0, 7.0]));
        let (label, mut top) = (on(tensor![0u8, 0, 0, 1, 2]), tensor_fn!(old + 0.0));
        // The first winners round as they are stored, and the third is 0.
        tensor_fn!(*top[label[i]] = max(top[label[i]], (x[i] - 2.0) / 3.0));
        tensor_fn!(sum(top * 6.0)).backward();
        let gradient = |leaf: &Tensor<T, _>| -> Vec<_> {
            leaf.grad().unwrap().to_vec().into_iter().map(T::to_f64).collect()
        };
        assert_close(&gradient(&x), [0.0, 1.0, 1.0, 1.0, 0.0], 1e-6);
        assert_close(&gradient(&old), [0.0, 3.0, 6.0, 6.0], 1e-6);
    }
    check::<f32>();
    check::<f16>();
}
