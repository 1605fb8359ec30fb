//! Small updates that read their own targets, and long chains of steps, cost what they touch.

use tensor_fn::prelude::*;
use tensor_fn_tests::device;

const ROWS: usize = 500;
const COLUMNS: usize = 8;

fn numbered(start: usize) -> Tensor<f32> {
    Tensor::from_fn([ROWS, COLUMNS], |at| (start + at) as f32)
        .to(&device())
        .unwrap()
        .into_any_shape()
}

/// Checks that a call moves far fewer bytes than one tensor has.
#[track_caller]
fn assert_cheap(call: impl FnOnce()) {
    let ((), report) = explain(call);
    let bytes: usize = report.kernels().iter().map(|kernel| kernel.bytes()).sum();
    assert!(bytes < ROWS * COLUMNS / 4, "{bytes} bytes:\n{report}");
}

fn swap_rows(values: &mut [f32], p: usize, q: usize) {
    (0..COLUMNS).for_each(|d| values.swap(p * COLUMNS + d, q * COLUMNS + d));
}

#[test]
fn rows_swap_in_place() {
    for (p, q) in [(3, 77), (9, 9)] {
        let mut a = numbered(0);
        let mut want = a.to_vec();
        assert_cheap(|| {
            tensor_fn! {
                let row[d] = a[{p}, d];
                *a[{p}, d] = a[{q}, d];
                *a[{q}, d] = row[d];
            }
        });
        swap_rows(&mut want, p, q);
        assert_eq!(a.to_vec(), want);
    }
}

#[test]
fn rows_pass_between_two_targets_and_a_result_in_place() {
    let (mut a, mut b) = (numbered(0), numbered(10_000));
    let mut want = [a.to_vec(), b.to_vec()].concat();
    assert_cheap(|| {
        tensor_fn! {
            let row[d] = a[2, d];
            *a[2, d] = b[5, d];
            *b[5, d] = row[d];
            change[d] = a[2, d] - row[d];
        }
        assert_eq!(change.to_vec(), [10_024.0; COLUMNS]);
    });
    swap_rows(&mut want, 2, ROWS + 5);
    assert_eq!([a.to_vec(), b.to_vec()].concat(), want);
}

#[test]
fn a_scatter_reads_its_own_rows_in_place() {
    let mut table = numbered(0);
    let (old, ids) = (table.to_vec(), [4i32, 9, 4]);
    let on_device = Tensor::from_fn([3], |at| ids[at]).to(&device()).unwrap();
    assert_cheap(|| tensor_fn!(table[on_device[p], d] -= 0.25 * table[on_device[p], d]));
    let hits = |at: usize| ids.iter().filter(|&&id| id as usize == at / COLUMNS).count() as f32;
    let want: Vec<_> = old.iter().enumerate().map(|(at, x)| x - 0.25 * x * hits(at)).collect();
    assert_eq!(table.to_vec(), want);
}

#[test]
fn an_update_that_reads_its_own_row_and_column_needs_no_second_copy() {
    const N: usize = 30;
    let length = |at: usize| (at * 7919 % 101) as f32 + 1.0;
    let mut paths = Tensor::from_fn([N, N], length).to(&device()).unwrap();
    let mut want: Vec<_> = (0..N * N).map(length).collect();
    for k in 0..N {
        let ((), report) = explain(|| {
            tensor_fn!(*paths[i, j] = min(paths[i, j], paths[i, {k}] + paths[{k}, j]));
        });
        assert!(report.temporary_bytes() < N * N, "{report}");
        for at in 0..N * N {
            want[at] = want[at].min(want[at / N * N + k] + want[k * N + at % N]);
        }
    }
    assert_eq!(paths.to_vec(), want);
}

/// A formula of one smoothing step for each name, each of which reads the one before.
macro_rules! smoothing {
    ($first:ident $($rest:ident)*) => { smoothing!(@ [] $first $($rest)*) };
    (@ [$($steps:tt)*] $old:ident $new:ident $($rest:ident)*) => {
        smoothing!(@ [
            $($steps)*
            let $new[i] = $old[i] + 0.5 * if i > 0 { $old[i - 1] } else { 0.0 };
        ] $new $($rest)*)
    };
    (@ [$($steps:tt)*] $last:ident) => { tensor_fn! { $($steps)* sum($last) } };
}

#[test]
fn the_gradient_of_a_chain_of_steps_grows_with_its_length() {
    let kernels = |steps: usize, loss: &dyn Fn(&Tensor<f64>) -> Tensor<f64, ()>| {
        let x = Tensor::<f64>::ones([40]).to(&device()).unwrap().with_grad();
        let loss = loss(&x);
        let ((), report) = explain(|| loss.backward());
        let mut want = [1.0; 40];
        (0..steps).for_each(|_| (0..39).for_each(|at| want[at] += 0.5 * want[at + 1]));
        assert_eq!(x.grad().unwrap().to_vec(), want);
        report.kernels().len()
    };
    let few = kernels(8, &|x| smoothing!(x a0 a1 a2 a3 a4 a5 a6 a7));
    let many = kernels(
        24,
        &|x| smoothing!(x a0 a1 a2 a3 a4 a5 a6 a7 b0 b1 b2 b3 b4 b5 b6 b7 c0 c1 c2 c3 c4 c5 c6 c7),
    );
    assert!(many <= 4 * few, "{few} kernels became {many}");
}
