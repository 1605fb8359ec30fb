//! `wrap`, `edge` and `mirror`.

use super::*;

#[test]
fn edges_are_numpys_pad_modes() {
    let x = on(tensor![1i32, 2, 3]);
    tensor_fn! {
        around[i in 0..13] = x[wrap(i - 5)];
        stuck[i in 0..13] = x[edge(i - 5)];
        back[i in 0..13] = x[mirror(i - 5)];
    }
    // `np.pad([1, 2, 3], 5, mode)`
    assert_eq!(around.to_vec(), [2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2]);
    assert_eq!(stuck.to_vec(), [1, 1, 1, 1, 1, 1, 2, 3, 3, 3, 3, 3, 3]);
    assert_eq!(back.to_vec(), [2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3, 2]);
}

#[test]
fn an_index_takes_the_size_of_its_axis_unless_it_has_another() {
    let (x, w) = (on(tensor![1.0f32, 2.0, 4.0]), on(tensor![1.0f32, 10.0]));
    tensor_fn! {
        let at = |p| x[p];
        turned[i] = at(wrap(i + 1));
        filtered[i] = sum(|k| x[wrap(i + k)] * w[k]);
        short[k] = w[k] * x[mirror(k - 1)];
    }
    let turned: Tensor<f32, shape![3]> = turned;
    assert_eq!(turned.to_vec(), [2.0, 4.0, 1.0]);
    assert_eq!((filtered.to_vec(), short.to_vec()), (vec![21.0, 42.0, 14.0], vec![2.0, 10.0]));
}

#[test]
fn a_window_and_its_gradient_agree_with_loops() {
    tensor_fn! {
        fn blur<T: Float>(x: T[H, W]) -> T[H, W] {
            let y[i, j] = sum(|p in -1..=1, q in -2..=2| x[edge(i + p), mirror(j + q)]);
            y
        }
    }
    for (h, w) in [(1, 1), (2, 3), (70, 61)] {
        let (x, seed) = (noise::<f64>(&[h, w], 1).with_grad(), noise::<f64>(&[h, w], 2));
        let y = blur(&x);
        y.into_any_shape().backward_with(&seed);
        let (values, seeds) = (x.to_vec(), seed.to_vec());
        let (mut want, mut gradient) = (vec![0.0; h * w], vec![0.0; h * w]);
        for (at, tap) in (0..h * w).flat_map(|at| (0..15).map(move |tap| (at, tap))) {
            let row = (at / w + tap / 5).saturating_sub(1).min(h - 1);
            let column = (at % w + tap % 5).abs_diff(2);
            let column = if w == 1 { 0 } else { w - 1 - column.abs_diff(w - 1) };
            want[at] += values[row * w + column];
            gradient[row * w + column] += seeds[at];
        }
        assert_close(&blur(&x).to_vec(), want, 1e-13);
        assert_close(&x.grad().unwrap().to_vec(), gradient, 1e-13);
    }
}

#[test]
fn positions_from_data_may_be_any_integers() {
    let (x, hashes) = (on(tensor![10i32, 20, 30]), on(tensor![u64::MAX, 1 << 63, 4]));
    let (steps, mut counts) = (on(tensor![-1i8, -128, 127]), on(tensor![0i32, 0, 0]));
    tensor_fn! {
        bucket[i] = x[wrap(hashes[i])];
        last[i] = x[edge(hashes[i])];
        counts[wrap(steps[i])] += 1;
    }
    assert_eq!((bucket.to_vec(), last.to_vec()), (vec![10, 30, 20], vec![30; 3]));
    assert_eq!(counts.to_vec(), [0, 2, 1]);
}

#[test]
fn an_empty_axis_has_no_position_to_offer() {
    let x = noise::<f32>(&[0], 1);
    assert!(try_tensor_fn!(y[i] = x[wrap(i + 1)]).unwrap().is_empty());
    assert_refused(try_tensor_fn!(y[i in 0..2] = x[edge(i)]), ErrorKind::Position, &["size 0"]);
}
