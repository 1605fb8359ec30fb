//! Loops over an integer that both picks a slice and ends a range, whose calls share their plans.
//!
//! The sizes span several blocks of its values. Only the CPU shares plans, so other devices take few.

use super::*;

fn side() -> usize {
    if device() == Device::cpu() { 290 } else { 6 }
}

#[test]
fn elimination_gives_the_bits_of_plain_loops_in_either_layout() {
    let n = side();
    let value =
        |at: usize| if at.is_multiple_of(n + 1) { n as f32 } else { (at * 7919 % 13) as f32 / 7.0 };
    let mut want: Vec<_> = (0..n * n).map(value).collect();
    for (k, i) in (0..n).flat_map(|k| (k + 1..n).map(move |i| (k, i))) {
        want[i * n + k] /= want[k * n + k];
        (k + 1..n).for_each(|j| want[i * n + j] -= want[i * n + k] * want[k * n + j]);
    }
    let by_rows = on(Tensor::from_fn([n, n], value));
    let by_columns = on(Tensor::from_fn([n, n], |at| value(at % n * n + at / n))).t();
    for mut a in [by_rows, by_columns] {
        for k in 0..n {
            tensor_fn! {
                a[i in k + 1..n, {k}] /= a[{k}, {k}];
                a[i in k + 1..n, j in k + 1..n] -= a[i, {k}] * a[{k}, j];
            }
        }
        assert_eq!(a.to_vec(), want);
    }
}

#[test]
fn a_range_a_slice_and_a_value_follow_the_pivot_in_any_order() {
    let n = side();
    let mut y = on(Tensor::from_fn([n], |at| at as i64));
    let mut want = y.to_vec();
    for (turn, k) in (0..2 * n as i64).map(|turn| (turn, turn as usize * 37 % (n + 2))) {
        let result = try_tensor_fn! {
            let total[] = sum(|i in k..| y[i]) + k + turn;
            *y[i in 0..k] = (y[i] + y[{k} - 1 - i] * total) % 1000;
            *y[{k}] = total % 1000;
        };
        if k >= n {
            assert_refused(result, ErrorKind::Position, &["`y`"]);
            continue;
        }
        let (old, total) = (want.clone(), want[k..].iter().sum::<i64>() + k as i64 + turn);
        (0..k).for_each(|i| want[i] = (old[i] + old[k - 1 - i] * total) % 1000);
        want[k] = total % 1000;
        assert_eq!(y.to_vec(), want, "at {k}");
    }
}

#[test]
fn ranges_that_change_unevenly_are_not_missed() {
    let n = side().max(24);
    let (x, mut y) = (on(Tensor::from_fn([n], |at| at as i64)), on(Tensor::<i64>::zeros([24, 24])));
    for k in 0..n {
        // This is empty at both ends of a block and in its middle.
        tensor_fn!(y[i in 18..k, j in k..24] += x[{k}]);
        tensor_fn!(periodic[] = sum(|i in 0..k % 16| x[i]) + sum(|i in 0..k| x[i]) + x[{k}]);
        tensor_fn!(average[] = mean(|i in 0..=k| x[i]) + x[{k}] as f64);
        assert_eq!(periodic.item() as usize, (0..k % 16).chain(0..=k).sum::<usize>());
        assert_eq!(average.item(), 1.5 * k as f64);
    }
    let want = (0..24 * 24).map(|at| if at / 24 < 18 { 0 } else { (at / 24 + 1..=at % 24).sum() });
    assert_eq!(y.to_vec(), want.collect::<Vec<i64>>());
}

#[test]
fn a_sum_has_the_same_bits_whichever_calls_came_before() {
    let n = side();
    let (a, x) = (noise::<f32>(&[n, n], 1), noise::<f32>(&[n], 2));
    let dot = |k: usize| {
        tensor_fn!(dot[] = sum(|j in 0..k| a[{k}, j] * x[j]));
        dot.item()
    };
    let rising: Vec<_> = (0..n).map(dot).collect();
    for k in [0, n / 2, n - 1] {
        assert_eq!(std::thread::scope(|it| it.spawn(|| dot(k)).join().unwrap()), rising[k]);
    }
    let (a, x) = (wide(&a), wide(&x));
    let got: Vec<_> = rising.into_iter().map(f64::from).collect();
    assert_close(&got, each([n], |[k]| total(k, |j| a[k * n + j] * x[j])), 1e-4);
}

#[test]
fn ranges_whose_product_looks_linear_at_three_pivots_keep_their_lengths() {
    let (ones, zeros) = (vector(&[1i64]).broadcast_to([70, 70, 70]), vector(&[0i64; 70]));
    for k in 16..20i64 {
        tensor_fn!(count[] = sum(|i in 0..k, j in 0..k, l in k..70| ones[i, j, l]) + zeros[{k}]);
        assert_eq!(count.item(), k * k * (70 - k));
    }
}
