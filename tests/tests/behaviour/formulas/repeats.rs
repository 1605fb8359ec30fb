//! One call site, called again and again while what it is given changes.

use super::*;

#[test]
fn a_slice_follows_its_number_and_is_checked_each_time() {
    let mut h = on(Tensor::from_fn([5, 3], |at| at as i64));
    let mut want: Vec<i64> = (0..15).collect();
    for t in [0i64, 3, 4, 1, -1, 2, i64::MAX, 0, i64::MIN, 3] {
        let result = try_tensor_fn!(*h[{ t } + 1, d] = 2 * h[{ t }, d] + t);
        if let Some(t) = usize::try_from(t).ok().filter(|&t| t < 4) {
            result.unwrap();
            (3 * t..3 * t + 3).for_each(|at| want[at + 3] = 2 * want[at] + t as i64);
        } else {
            assert_refused(result, ErrorKind::Position, &["`h`"]);
        }
        assert_eq!(h.to_vec(), want, "at {t}");
    }
}

#[test]
fn slices_that_sometimes_meet_are_read_before_they_are_written() {
    for n in [4, 40] {
        let mut m = on(Tensor::from_fn([n, n], |at| at as i64));
        let mut want: Vec<i64> = m.to_vec();
        for (to, from) in [(0, 1), (1, 1), (3, 2), (2, 2), (0, 3)] {
            tensor_fn!(*m[{ to }, j] = m[{ from }, { n - 1 } - j] + m[j, { from }]);
            let row: Vec<_> =
                (0..n).map(|j| want[from * n + n - 1 - j] + want[j * n + from]).collect();
            want[to * n..][..n].copy_from_slice(&row);
            assert_eq!(m.to_vec(), want, "{to} from {from}");
        }
    }
}

#[test]
fn a_number_in_a_branch_is_checked_only_if_that_is_taken() {
    let x = on(Tensor::from_fn([3, 2], |at| at as f32));
    for (t, limit) in [(1, 3), (7, 3), (2, 3), (3, 4), (3, 3), (0, 3)] {
        let row = try_tensor_fn!(row[d] = if t < limit { x[{ t }, d] } else { -1.0 });
        match (t < limit, t < 3) {
            (false, _) => assert_eq!(row.unwrap().to_vec(), [-1.0; 2]),
            (true, true) => assert_eq!(row.unwrap().to_vec(), [2 * t, 2 * t + 1].map(|n| n as f32)),
            (true, false) => assert_refused(row, ErrorKind::Position, &["`x`"]),
        }
    }
}

#[test]
fn shortest_paths_through_each_node_in_turn() {
    for n in [5, 70] {
        let mut path = on(Tensor::from_fn([n, n], |at| (at * 7919 % 97) as i32));
        let mut want = path.to_vec();
        for k in 0..n {
            tensor_fn!(*path[i, j] = min(path[i, j], path[i, { k }] + path[{ k }, j]));
            let via = |at: usize| want[at].min(want[at / n * n + k] + want[k * n + at % n]);
            want = (0..n * n).map(via).collect();
        }
        assert_eq!(path.to_vec(), want);
    }
}

#[test]
fn layouts_and_numbers_may_change() {
    let whole = noise::<f64>(&[6, 6], 1);
    let views = [whole.clone(), whole.t(), whole.slice((1.., ..)), whole.slice((..5, ..))];
    for (call, m) in views.iter().cycle().take(12).enumerate() {
        let gain = call as f64;
        tensor_fn! { let total[i] = sum(|j| m[i, j]); y[i, j] = gain * m[i, j] - total[i]; }
        let values = m.to_vec();
        let rows = values.chunks(6);
        let want = rows.flat_map(|row| row.iter().map(|x| gain * x - row.iter().sum::<f64>()));
        assert_close(&y.to_vec(), want, 1e-12);
    }
}

#[test]
fn a_target_that_becomes_shared_or_tracked_is_treated_so() {
    let (mut x, mut v) = (on(Tensor::<f64>::zeros([3])), on(Tensor::<f64>::ones([3])));
    let mut kept = Vec::new();
    for step in 1..=6 {
        let push = on(Tensor::<f64>::ones([3]));
        let push = if step == 6 { push.with_grad() } else { push };
        tensor_fn! { v += push; x += 2.0 * v; }
        if step % 3 == 0 {
            kept.push(v.clone());
        }
        if step == 6 {
            x.sum().backward();
            assert_eq!(push.grad().unwrap().to_vec(), [2.0; 3]);
        }
    }
    assert_eq!((kept[0].to_vec(), kept[1].to_vec()), (vec![4.0; 3], vec![7.0; 3]));
    assert_eq!(x.to_vec(), [54.0; 3]);
}
