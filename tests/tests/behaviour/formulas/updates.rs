//! Updates act as if the whole right side were computed first.

use super::*;

#[test]
fn an_update_may_read_its_target() {
    let (mut a, b) = (on(Tensor::full([5000], 1.0f32)), on(Tensor::full([5000], 2.0f32)));
    let ((), report) = explain(|| tensor_fn!(*a = a + 2.0 * b));
    assert_eq!(a.to_vec(), [5.0; 5000]);
    assert_eq!(report.temporary_bytes(), 0, "it runs in place");
    tensor_fn!(*a = a + 2.0 * b);
    assert_eq!(a.to_vec(), [9.0; 5000]);
}

#[test]
fn a_strided_target_leaves_its_neighbours_alone() {
    let mut x = on(Tensor::from_fn([9], |at| at as i32));
    let mut odd = x.slice_mut(Step(1.., 2));
    tensor_fn!(odd *= -1);
    assert_eq!(x.to_vec(), [0, -1, 2, -3, 4, -5, 6, -7, 8]);
}

#[test]
fn two_targets_can_swap() {
    let (mut a, mut b) = (noise::<f32>(&[3000], 1), noise::<f32>(&[3000], 2));
    let before = (a.to_vec(), b.to_vec());
    tensor_fn! {
        let old = a;
        *a = b;
        *b = old;
    }
    assert_eq!((b.to_vec(), a.to_vec()), before);
}

#[test]
fn a_later_statement_may_still_need_the_old_value() {
    let (mut row, mut grid) = (on(tensor![1.0f32, 2.0]), on(tensor![[1.0f32, 1.0], [2.0, 2.0]]));
    tensor_fn! {
        let old = row + 0.5;
        row *= 10.0;
        *grid = grid * old + row;
    }
    assert_eq!((row.to_vec(), grid.to_vec()), (vec![10.0, 20.0], vec![11.5, 22.5, 13.0, 25.0]));
}

#[test]
fn rows_are_normalised_in_place_but_columns_are_read_first() {
    for (rows, len) in [(40, 7), (20, 5000), (2, 40_000)] {
        let mut x = noise::<f32>(&[rows, len], 1);
        let old = wide(&x);
        tensor_fn!(x[b, d] -= mean(|k| x[b, k]));
        let means: Vec<f64> =
            old.chunks(len).map(|row| row.iter().sum::<f64>() / len as f64).collect();
        assert_close(&wide(&x), (0..old.len()).map(|at| old[at] - means[at / len]), 1e-6);

        let old = wide(&x);
        tensor_fn!(x[b, d] -= max(|k| x[k, d]));
        let top = |d| (0..rows).map(|b| old[b * len + d]).fold(f64::MIN, f64::max);
        assert_close(&wide(&x), (0..old.len()).map(|at| old[at] - top(at % len)), 1e-6);
    }
}

#[test]
fn borrowed_memory_is_permuted_through_a_copy() {
    let mut x = on(Tensor::from_fn([70, 70], |at| at as i32));
    let mut all = x.slice_mut((.., ..));
    tensor_fn!(*all[i, j] = all[j, i]);
    assert_eq!(x.to_vec(), (0..4900).map(|at| at % 70 * 70 + at / 70).collect::<Vec<_>>());
}

#[test]
fn a_small_patch_does_not_copy_its_target() {
    let mut u = on(Tensor::from_fn([10_000], |at| at as f32));
    let last = u.len() - 1;
    let ((), report) = explain(|| {
        tensor_fn! {
            *u[i in 0..3] = u[i + 1];
            *u[{ last }] = u[0];
        }
    });
    let u = u.to_vec();
    assert_eq!((&u[..5], u[last]), (&[1.0, 2.0, 3.0, 3.0, 4.0][..], 1.0));
    assert!(report.temporary_bytes() < 1000, "{report}");
}

#[test]
fn a_refused_call_changes_no_target() {
    let (mut a, mut b) = (on(Tensor::full([4], 1.0f32)), on(Tensor::full([3], 1.0f32)));
    let ids = on(tensor![0i64, 4, 1]);
    let refused = try_tensor_fn! {
        a += 1.0;
        *b[i] = a[ids[i]];
    };
    assert_refused(refused, ErrorKind::Position, &["`a`", "position 4"]);
    assert_refused(try_tensor_fn!(a += 1.0; b += a), ErrorKind::Shape, &["`b` [3]", "`a` [4]"]);
    assert_eq!((a.to_vec(), b.to_vec()), (vec![1.0; 4], vec![1.0; 3]));
}

#[test]
fn a_copy_outlives_a_later_patch_of_its_source() {
    let a = on(tensor![1.0f32, 2.0, 3.0, 4.0]);
    tensor_fn! {
        let t[i] = a[i];
        *t[0] = 10.0;
        let u[i] = t[i];
        let s[i in 0..3] = u[i + 1];
        let v = t;
        *v[i in 1..3] = s[i];
        y[j in 0..2] = v[j] + s[j + 1];
    }
    assert_eq!(y.to_vec(), [13.0, 7.0]);
}

#[test]
fn a_target_may_turn_out_to_hold_integers_inside_a_scatter_of_minima() {
    let (mut least, slot) = (vector(&[3i64, 2, 1]), vector(&[0i64, 0, 1]));
    let ones = vector(&[1i64; 3]);
    tensor_fn! {
        least -= ones;
        *least[slot[i]] = min(least[slot[i]], slot[least[i]] - 1);
    }
    assert_eq!(least.to_vec(), [-1, -1, 0]);
}
