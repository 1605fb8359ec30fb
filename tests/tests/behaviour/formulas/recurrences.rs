//! Scans and folds. Their steps run in order, so they have the bits of a plain loop.

use super::*;

#[test]
fn a_scan_goes_either_way_along_either_axis() {
    whole_and_chunked(|| {
        for (lanes, len) in [(1, 1), (1, 20_001), (5, 33), (300, 70)] {
            let (a, b) = (noise::<f32>(&[lanes, len], 1), noise::<f32>(&[len, lanes], 2));
            let start = noise::<f32>(&[lanes], 3);
            tensor_fn! {
                forwards[d, t] = scan(start[d], |s, t| a[d, t] * s + b[t, d]);
                backwards[t, d] = rscan(1.0, |s, t| a[d, t] * s + b[t, d]);
            }
            tensor_fn!(last[d] = fold(start[d], |s, t| a[d, t] * s + b[t, d]));
            let [a, b, start] = [a.to_vec(), b.t().to_vec(), start.to_vec()];
            let (mut rising, mut falling) = (a.clone(), a.clone());
            for (lane, &start) in start.iter().enumerate() {
                let step = |all: &mut [f32], s: f32, at: usize| {
                    all[at] = a[at] * s + b[at];
                    all[at]
                };
                (lane * len..(lane + 1) * len).fold(start, |s, at| step(&mut rising, s, at));
                (lane * len..(lane + 1) * len).rfold(1.0, |s, at| step(&mut falling, s, at));
            }
            assert_eq!((forwards.to_vec(), backwards.t().to_vec()), (rising.clone(), falling));
            assert!(last.to_vec().into_iter().eq(rising.into_iter().skip(len - 1).step_by(len)));
        }
    });
}

tensor_fn! {
    fn tridiagonal<T: Float>(lower: T[.., N], diagonal: T[.., N], upper: T[.., N], rhs: T[.., N]) -> T[.., N] {
        let (c[.., i], d[.., i]) = scan((0.0, 0.0), |(c0, d0), i| {
            let m = diagonal[.., i] + 4.0 - lower[.., i] * c0;
            (upper[.., i] / m, (rhs[.., i] - lower[.., i] * d0) / m)
        });
        let x[.., i] = rscan(0.0, |next, i| d[.., i] - c[.., i] * next);
        x
    }
}

#[test]
fn two_scans_solve_tridiagonal_systems() {
    whole_and_chunked(|| {
        let (side, diagonal, rhs) =
            (noise::<f64>(&[90], 1), noise::<f64>(&[3, 1, 90], 2), noise::<f64>(&[20, 90], 3));
        let x = tridiagonal(&side, &diagonal, &side, &rhs);
        tensor_fn! {
            let beside = |i| if i >= 0 && i < len(j) { x[.., i] } else { 0.0 };
            error[.., j] = side[j] * (beside(j - 1) + beside(j + 1)) + (diagonal[.., j] + 4.0) * x[.., j] - rhs[.., j];
        }
        assert_eq!(x.shape(), [3, 20, 90]);
        assert_close(&error.to_vec(), vec![0.0; x.len()], 1e-13);
    });
    assert_gradient([&[9], &[2, 9], &[9], &[3, 1, 9]], |[a, b, c, d]| {
        tridiagonal(a, b, c, d).into_any_shape()
    });
}

#[test]
fn a_state_holds_several_dtypes_which_pass_between_its_values() {
    let (x, gate) = (
        on(tensor![bf16::from_f32(1.5), bf16::from_f32(-2.0), bf16::from_f32(300.0)]),
        [true, false, true],
    );
    tensor_fn! {
        let swap = |(a, b)| (b, a);
        (late[t], early[t]) = scan((0.0, 0.0), |pair, t| swap((pair.0 + x[t], pair.1)));
        (count[t], parity[t], hash[t]) = scan((0, false, 7u8 as u8), |(n, odd, h), t| {
            if gate[t] { (n + 1, !odd, h * 200) } else { (n, odd, h) }
        });
    }
    let (late, count): (Tensor<bf16, shape![3]>, Tensor<i32, shape![3]>) = (late, count);
    assert_eq!(
        (late.to_vec(), early.to_vec()),
        (
            [0.0, 1.5, -2.0].map(bf16::from_f32).into(),
            [1.5, -2.0, 302.0].map(bf16::from_f32).into()
        )
    );
    assert_eq!(
        (count.to_vec(), parity.to_vec(), hash.to_vec()),
        (vec![1, 1, 2], vec![true, true, false], vec![120, 120, 192])
    );
    let (low, high) =
        tensor_fn!(fold((9, 0), |(low, high), k in 3..6| (min(low, k), max(high, k))));
    assert_eq!((low.item(), high.item()), (3, 5));
    let none = 0;
    assert_eq!(tensor_fn!(fold(2.5, |s, _ in 0..none| s * s)).item(), 2.5);
}

#[test]
fn each_point_of_a_fractal_stops_by_itself() {
    let (re, im) = (noise::<f32>(&[150], 1), noise::<f32>(&[21], 2));
    tensor_fn! {
        steps[i, j] = fold((0.0, 0.0, 0), |(x, y, n), _ in 0..1_000_000_000| {
            if x * x + y * y > 4.0 || n == 70 { (x, y, n) } else { (x * x - y * y + re[j], 2.0 * x * y + im[i], n + 1) }
        }).2;
    }
    let escape = |im: f32, re: f32| {
        let orbit = std::iter::successors(Some((0.0, 0.0)), |&(x, y)| {
            Some((x * x - y * y + re, 2.0 * x * y + im))
        });
        orbit.take(70).take_while(|(x, y)| x * x + y * y <= 4.0).count() as i32
    };
    let re = re.to_vec();
    let want = im.to_vec().into_iter().flat_map(|im| re.iter().map(move |&re| escape(im, re)));
    assert_eq!(steps.to_vec(), want.collect::<Vec<_>>());
}

#[test]
fn positions_that_follow_the_state_are_checked() {
    let sorted = on(Tensor::from_fn([1000], |at| (at * at) as i32));
    let wanted = on(tensor![-5, 0, 1, 50, 998_001, 2_000_000]);
    let search = |end: i64| {
        try_tensor_fn!(at[q] = fold((0, end), |(low, high), _ in 0..2_000_000_000| {
            let middle = (low + high) / 2;
            if low < high { if sorted[middle] < wanted[q] { (middle + 1, high) } else { (low, middle) } } else { (low, high) }
        }).0)
    };
    assert_eq!(search(1000).unwrap().to_vec(), [0, 0, 1, 8, 999, 1000]);
    assert_refused(search(1001), ErrorKind::Position, &["position 1000", "`sorted`"]);

    let (table, mut seen) = (on(tensor![[0u8, 1], [2, 0], [1, 9]]), on(tensor![0u8; 4]));
    let mut run = |bits: [u8; 4]| try_tensor_fn!(*seen[t] = scan(0, |s, t| table[s, bits[t]]));
    run([1, 0, 0, 0]).unwrap();
    assert_refused(run([1, 0, 1, 0]), ErrorKind::Position, &["position 9"]);
    assert_eq!(seen.to_vec(), [1, 2, 1, 2]);
    // The condition that ends the loop reads too.
    let next = [1, 2, 5];
    assert_refused(
        try_tensor_fn!(fold(0, |s, _ in 0..99| if next[s] != 0 { next[s] } else { s })),
        ErrorKind::Position,
        &["position 5"],
    );
}

#[test]
fn a_step_holds_reductions_and_other_recurrences() {
    let (x, w) = (noise::<f64>(&[37, 20], 1), noise::<f64>(&[50], 2));
    let ends = on(Tensor::from_fn([37], |at| at as i64 % 21));
    tensor_fn! {
        h[b, t] = scan(0.5, |s, t| mean(|k| tanh(s * w[k] + x[b, t])) + fold(s, |u, k in 0..t| u * w[k]));
        ragged[b] = rfold(0.0, |s, t in 0..ends[b]| 0.5 * s + x[b, t]);
        inner[b] = fold(0.1, |s, t| x[b, t] * sum(|k in 0..4| rscan(s, |u, k| u * w[k] + 1.0)));
        middle[b] = fold(0.0, |s, t| nth(1, |k in 0..3| s * w[k] + x[b, t]));
    }
    let (w, mut want) = (w.to_vec(), [const { Vec::new() }; 4]);
    for (row, end) in x.to_vec().chunks(20).zip(ends.to_vec()) {
        row.iter().enumerate().fold(0.5, |s, (t, x)| {
            let next = w.iter().map(|w| (s * w + x).tanh()).sum::<f64>() / 50.0
                + w[..t].iter().fold(s, |u, w| u * w);
            want[0].push(next);
            next
        });
        want[1].push(row[..end as usize].iter().rfold(0.0, |s, x| 0.5 * s + x));
        let inner =
            |s: f64| (0..4).map(|k| w[k..4].iter().rfold(s, |u, w| u * w + 1.0)).sum::<f64>();
        want[2].push(row.iter().fold(0.1, |s, x| x * inner(s)));
        want[3].push(row.iter().fold(0.0, |s, x| {
            let mut three = [0, 1, 2].map(|k| s * w[k] + x);
            three.sort_by(f64::total_cmp);
            three[1]
        }));
    }
    for (got, want) in
        [h.to_vec(), ragged.to_vec(), inner.to_vec(), middle.to_vec()].iter().zip(want)
    {
        assert_close(got, want, 1e-11);
    }
}

#[test]
fn a_step_holds_a_scan_along_its_own_index() {
    let (x, table) = (on(tensor![1, 2, 3]), on(tensor![10, 20, 30]));
    tensor_fn! {
        twice[t] = scan(0, |s, t| s + scan(0, |u, t| u + x[t]));
        last[] = fold(0, |s, t| table[s] / 10 % 3 + rscan(0, |u, t| u + x[t]) / 6);
    }
    assert_eq!((twice.to_vec(), last.item()), (vec![1, 4, 10], 1));
}

#[test]
fn gradients_go_back_through_the_steps() {
    whole_and_chunked(|| {
        assert_gradient([&[200, 40], &[200, 40], &[40]], |[a, b, start]| {
            tensor_fn!(h[t, d] = scan(start[d], |s, t| tanh(a[t, d] * s + b[t, d])));
            h.into_any_shape()
        });
    });
    let ends = [0, 6, 3, 1, 5];
    assert_gradient([&[5, 6], &[7]], |[x, w]| {
        tensor_fn! {
            let root[b] = fold(1.0, |s, _ in 0..40| if abs(s * s - 2.0 - x[b, 0]) > 1e-13 { (s + (2.0 + x[b, 0]) / s) / 2.0 } else { s });
            let ragged[b] = fold(w[0], |s, t in 0..ends[b]| sin(s) * x[b, t] + max(|k in 0..=t| s * w[k]));
            y[b] = root[b] + ragged[b] + rfold(x[b, 1], |s, t in b..| s * x[b, t] + w[t + 1]);
        }
        y.into_any_shape()
    });
}

#[test]
fn an_empty_range_starts_no_range_inside_it() {
    let (ends, x) = (on(tensor![0, 2, 0]), on(tensor![1, 2, 4]));
    tensor_fn!(y[b] = sum(|k in 0..ends[b]| max(|m in k..3| x[m] * (k + 1) as i32)));
    assert_eq!(y.to_vec(), [0, 12, 0]);
}

#[test]
fn a_step_whose_result_is_not_used_passes_no_nan_back() {
    let x = on(tensor![4.0f32, 0.0, 1.0]).with_grad();
    tensor_fn! {
        let h[t] = scan(1.0, |s, t| sqrt(s * x[t]));
        y[] = h[0];
    }
    y.backward();
    assert_eq!(x.grad().unwrap().to_vec(), [0.25, 0.0, 0.0]);
}

#[test]
fn an_update_by_a_scan_sees_the_old_values() {
    let mut h = on(tensor![[1, 2], [3, 4], [5, 6]]);
    tensor_fn!(*h[t in 1.., d] = scan(h[0, d], |s, t| s + h[t, d] * h[t - 1, d]));
    assert_eq!(h.to_vec(), [1, 2, 4, 10, 19, 34]);
}

#[test]
fn programs_keep_their_own_uses_of_the_new_names() {
    trait Cumulative {
        fn cumsum(&self) -> &'static str {
            "ours"
        }
    }
    impl<S: Shape> Cumulative for Tensor<i32, S> {}
    tensor_fn! {
        fn nth(x: i32[..], by: i32) -> i32[..] { x + by }
        fn user(x: i32[..]) -> i32[..] { nth(x, 1) }
    }
    let (scan, pair) = (on(tensor![1, 2]), (3, 4));
    let y = tensor_fn! {
        let fold = |a, pair| a * pair;
        fold(scan, pair.1)
    };
    assert_eq!((y.to_vec(), user(&y).to_vec(), y.cumsum()), (vec![4, 8], vec![5, 9], "ours"));
}

#[test]
fn a_state_may_keep_earlier_values_and_inputs() {
    for (lanes, len) in [(1, 1), (1, 300), (70, 45)] {
        let (a, b) = (noise::<f64>(&[len, lanes], 1), noise::<f64>(&[len, lanes], 2));
        tensor_fn! {
            // The state takes over `x`, which is computed, but not from the state.
            let step = |(y1, y2, y3, x1, x2), x| (x + x1 * x2 + 0.5 * y1 - 0.25 * y2 + 0.125 * y3, y1, y2, x, x1);
            let start = |first| (first, 2.0, 3.0, 4.0, 5.0);
            newest[t, d] = scan(start(1.0), |s, t| step(s, a[t, d] + b[t, d])).0;
            oldest[d, t] = scan(start(1.0), |s, t| step(s, a[t, d] + b[t, d])).2;
            last[d] = fold(start(1.0), |s, t| step(s, a[t, d] + b[t, d])).4;
        }
        let x = (&a + &b).to_vec();
        let state = |t: usize, d: usize| {
            let inputs = x[d..].iter().step_by(lanes).take(t + 1);
            inputs.fold([1.0, 2.0, 3.0, 4.0, 5.0], |[y1, y2, y3, x1, x2], &x| {
                [x + x1 * x2 + 0.5 * y1 - 0.25 * y2 + 0.125 * y3, y1, y2, x, x1]
            })
        };
        assert_close(&newest.to_vec(), each([len, lanes], |[t, d]| state(t, d)[0]), 1e-12);
        assert_close(&oldest.to_vec(), each([lanes, len], |[d, t]| state(t, d)[2]), 1e-12);
        assert_close(&last.to_vec(), each([lanes], |[d]| state(len - 1, d)[4]), 1e-12);
    }
}

#[test]
fn a_gradient_passes_by_a_state_that_is_a_bool() {
    let (x, flips) = (vector(&[2.0f32, 3.0, 5.0]).with_grad(), vector(&[true, false, true]));
    tensor_fn!(y[i] = fold((x[i], flips[i]), |(product, is_odd), k in 0..=i| {
        (product * x[k], is_odd != fold(flips[k], |flag, j in 0..=i| flag != flips[j]))
    }).0);
    y.sum().backward();
    assert_eq!(y.to_vec(), [4.0, 18.0, 150.0]);
    assert_eq!(x.grad().unwrap().to_vec(), [88.0, 62.0, 60.0]);
}

#[test]
fn like_reductions_in_the_steps_of_two_folds_stay_apart() {
    let (x, a) = (vector(&[1.0f64, 2.0]), on(tensor![[1.0f64, 2.0], [3.0, 4.0]]));
    tensor_fn! {
        both = fold(1.0, |s, k| sum(|j| s * x[j]) + x[k]) + fold(2.0, |s, k| sum(|j| s * x[j]) + x[k]);
        mixed = fold(1.0, |s, k| sum(|j| s * a[k, j]) + sum(|j| a[j, k]));
    }
    assert_eq!((both.item(), mixed.item()), (14.0 + 23.0, 55.0));
}

#[test]
fn a_scan_may_turn_out_to_be_of_integers() {
    let counts = vector(&[1i32, 2, 0]);
    tensor_fn! {
        totals[t] = scan(counts[0], |total, t| total + counts[t]);
        twice[t] = counts[counts[t]];
    }
    assert_eq!((totals.to_vec(), twice.to_vec()), (vec![2, 4, 4], vec![2, 0, 1]));
}

#[test]
fn a_scan_checks_a_step_at_which_the_range_around_it_is_empty() {
    let (x, weights) = (vector(&[1.0f32, 2.0]), vector(&[1.0f32]));
    let totals = |ends: [i32; 2]| {
        let ends = vector(&ends);
        try_tensor_fn!(y[t] = sum(|k in 0..ends[t]| weights[k] * scan(0.0, |s, t| s + x[t - 1])))
    };
    assert_refused(totals([0, 1]), ErrorKind::Position, &["-1", "`x`"]);
    assert_eq!(totals([0, 0]).unwrap().to_vec(), [0.0; 2]);
}
