//! Gathers, scatters, stencils, and positions out of range.

use super::*;

#[test]
fn a_guarded_stencil_pads_with_its_other_branch() {
    for (rows, len) in [(1, 1), (2, 3), (67, 301)] {
        let u = noise::<f32>(&[rows, len], 1);
        tensor_fn! {
            y[i, j] = (if i > 0 { u[i - 1, j] } else { 9.0 })
                + (if j + 1 < len(j) { u[i, j + 1] } else { 0.0 })
                - u[i, j];
        }
        let u = u.to_vec();
        let element = |at: usize| {
            let above = if at >= len { u[at - len] } else { 9.0 };
            above + (if at % len + 1 < len { u[at + 1] } else { 0.0 }) - u[at]
        };
        assert_eq!(y.to_vec(), (0..u.len()).map(element).collect::<Vec<_>>());
    }
}

#[test]
fn a_convolution_over_channels() {
    let (x, w) = (noise::<f32>(&[5, 40], 1), noise::<f32>(&[6, 5, 3], 2));
    tensor_fn!(y[o, i in 0..38] = sum(|c, k| x[c, i + k] * w[o, c, k]));
    let (x, w) = (wide(&x), wide(&w));
    let term = |o: usize, i: usize, at: usize| x[at / 3 * 40 + i + at % 3] * w[o * 15 + at];
    let element = |at: usize| (0..15).map(|term_at| term(at / 38, at % 38, term_at)).sum();
    assert_close(&wide(&y), (0..6 * 38).map(element), 1e-5);
}

#[test]
fn a_bad_position_is_named_with_its_tensor_axis_and_size() {
    let table = noise::<f32>(&[7, 2], 1);
    for bad in [-1, 7, i64::MIN, i64::MAX] {
        let ids = on(tensor![0, bad, 6]);
        let parts = ["`table`", "axis 0", &format!("position {bad}"), "size 7"];
        assert_refused(try_tensor_fn!(y[b, d] = table[ids[b], d]), ErrorKind::Position, &parts);
        assert_refused(try_tensor_fn!(y[d] = table[{ bad }, d]), ErrorKind::Position, &parts);
    }
    let ids = on(tensor![u64::MAX]);
    let parts = ["position 18446744073709551615"];
    assert_refused(try_tensor_fn!(y[b] = table[ids[b], 0]), ErrorKind::Position, &parts);
}

#[test]
fn a_position_does_not_wrap_into_range() {
    let (x, step) = (noise::<f32>(&[5], 1), 1i64 << 62);
    let ids = on(tensor![step]);
    let parts = ["`x`", "overflows"];
    assert_refused(try_tensor_fn!(y[b] = x[4 * ids[b]]), ErrorKind::Position, &parts);
    assert_refused(try_tensor_fn!(y[i in 0..2] = x[4 * { step } * i]), ErrorKind::Position, &parts);
}

#[test]
fn an_ignored_label_is_neither_read_nor_checked() {
    let logits = on(tensor![[1.0f32, 2.0], [3.0, 4.0], [5.0, 6.0]]);
    let pick = |label: Tensor<i32, shape![3]>| try_tensor_fn!(y[b] = if label[b] != -100 { logits[b, label[b]] } else { 0.0 });
    assert_eq!(pick(on(tensor![1, -100, 0])).unwrap().to_vec(), [2.0, 0.0, 5.0]);
    assert_eq!(pick(on(tensor![-100, -100, -100])).unwrap().to_vec(), [0.0; 3]);
    assert_refused(pick(on(tensor![1, -100, -1])), ErrorKind::Position, &["position -1", "axis 1"]);
}

#[test]
fn a_guard_that_is_too_loose_is_caught() {
    let u = noise::<f32>(&[6], 1);
    let refused = try_tensor_fn!(y[i] = u[i] + if i > 0 { u[i - 2] } else { 0.0 });
    assert_refused(refused, ErrorKind::Position, &["position -1"]);
}

#[test]
fn empty_ranges_and_empty_tables() {
    let (mut u, n) = (on(tensor![5.0f32]), 1usize);
    tensor_fn!(*u[i in 1..{ n - 1 }] = u[i - 1] + u[i + 1]);
    assert_eq!(u.to_vec(), [5.0]);

    let table = noise::<f32>(&[0, 3], 1);
    let lookup = |ids: Tensor<i64>| try_tensor_fn!(y[b, d] = table[ids[b], d]);
    assert_eq!(lookup(on(Tensor::zeros([0]))).unwrap().shape(), [0, 3]);
    assert_refused(lookup(on(Tensor::zeros([2]))), ErrorKind::Position, &["size 0"]);
}

#[test]
fn a_scatter_adds_every_point_and_repeats() {
    let len = 50_000;
    let ids = on(Tensor::from_fn([len], |at| (at * at % 11) as u8));
    let weights = noise::<f32>(&[len], 1);
    let mut want = vec![1.0; 11];
    for (at, weight) in wide(&weights).into_iter().enumerate() {
        want[at * at % 11] += weight;
    }
    let mut bins = on(Tensor::full([11], 1.0f32));
    tensor_fn!(bins[ids[i]] += weights[i]);
    assert_close(&wide(&bins), want, 1e-4);
}

#[test]
fn a_scatter_does_not_stall_at_2_to_the_24() {
    let mut bins = on(tensor![16_777_216.0f32, 0.0]);
    let ids = on(Tensor::<i64>::zeros([1000]));
    tensor_fn!(bins[ids[i]] += 1.0);
    assert_eq!(bins.to_vec(), [16_778_216.0, 0.0]);
}

#[test]
fn a_scatter_may_read_its_target() {
    let (mut x, next) = (on(tensor![1i32, 10, 100]), on(tensor![1i64, 2, 1]));
    tensor_fn!(x[next[i]] += x[i]);
    assert_eq!(x.to_vec(), [1, 111, 110]);
}

#[test]
fn one_bad_position_among_many_leaves_a_histogram_unchanged() {
    let len = if device().is_cuda() { 3000 } else { 400_000 };
    let weights = on(Tensor::<f32>::ones([len]));
    for (place, position) in [(0, 3), (0, 10), (len / 2, -1), (len - 1, i32::MAX)] {
        let bins = on(Tensor::from_fn([len], |at| if at == place { position } else { 3 }));
        let mut counts = on(Tensor::<f32>::ones([10]));
        let result = try_tensor_fn!(counts[bins[i]] += weights[i]);
        let mut want = [1.0; 10];
        if position == 3 {
            result.unwrap();
            want[3] += len as f32;
        } else {
            assert_refused(result, ErrorKind::Position, &[&format!("position {position} ")]);
        }
        assert_eq!(counts.to_vec(), want);
    }
}

#[test]
fn positions_that_have_passed_are_checked_again_after_any_change() {
    let x = noise::<f32>(&[5], 1);
    let pick = |ids: &Tensor<i64>| try_tensor_fn!(let y[b] = x[ids[b]]; y);
    let changes: [fn(&mut Tensor<i64>); 6] = [
        |ids| tensor_fn!(*ids += 3),
        |ids| tensor_fn!(*ids[i in 2..3] = 5),
        |ids| tensor_fn!({ ids.slice_mut(1..2) } += 3),
        |ids| tensor_fn!(ids[{ vector(&[0i64; 5]) }[i]] += 1),
        |ids| Executor::new(&device()).install(|| tensor_fn!(*ids += { vec![3i64; 3] })),
        |ids| *ids = tensor_fn::cat([ids.clone(), vector(&[5])], 0),
    ];
    for change in changes {
        let mut ids = vector(&[0i64, 2, 1]);
        pick(&ids).unwrap();
        change(&mut ids);
        assert_refused(pick(&ids), ErrorKind::Position, &["position 5"]);
    }

    // What holds for a part, or for a longer axis, proves nothing more.
    let ids = tensor_fn!({ vector(&[0.0f32, 1.0, 5.0]) } as i64);
    pick(&ids.slice(..2)).unwrap();
    pick(&ids.slice(..1).broadcast_to([3]).into_any_shape()).unwrap();
    assert_refused(pick(&ids), ErrorKind::Position, &["position 5"]);
    let best = tensor_fn!(argmax(|j| { vector(&[0, 0, 0, 0, 0, 1]) }[j]));
    assert_refused(pick(&best.reshape([1]).into_any_shape()), ErrorKind::Position, &["position 5"]);
    let small = vector(&[100i8, 101]);
    let wrapped = tensor_fn!(min(small + 100, 4) as i64);
    assert_refused(pick(&wrapped), ErrorKind::Position, &["position -56"]);
}

#[test]
fn the_gradient_of_one_pick_from_each_row() {
    let labels = on(tensor![[2, 0, -100], [1, 1, 3]]);
    assert_gradient([&[2, 3, 4]], |[x]| {
        tensor_fn! {
            let p[b, t, c] = log_softmax(|c| x[b, t, c]);
            y[b, t] = if labels[b, t] < 0 { 0.0 } else { p[b, t, labels[b, t]] * x[b, t, labels[b, t]] };
        }
        y.into_any_shape()
    });
    // Each of two tokens predicts the next.
    let text = on(tensor![[2, 0, 3], [1, 1, 2]]);
    assert_gradient([&[2, 3, 4]], |[x]| {
        tensor_fn! {
            y[b, t in 0..2] = logsumexp(|c| x[b, t, c]) - x[b, t, text[b, t + 1]] * x[b, t + 1, text[b, t]];
        }
        y.into_any_shape()
    });
    let (rows, columns) = (on(tensor![1, 0, 1]), on(tensor![3, 3, 0]));
    assert_gradient([&[2, 3, 4]], |[x]| {
        tensor_fn!(y[t] = x[rows[t], t, columns[t]] * x[1, t, rows[t] + 1]);
        y.into_any_shape()
    });
}
