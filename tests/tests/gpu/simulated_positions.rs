//! What the checks of positions cost.

use tensor_fn::ErrorKind;
use tensor_fn::prelude::*;
use tensor_fn_tests::cases::wave;
use tensor_fn_tests::sim::{alone, measure};

fn on<T: Element, S: Shape>(tensor: Tensor<T, S>) -> Tensor<T, S> {
    tensor.to(&Device::cuda(0).unwrap()).unwrap()
}

/// Positions of which the host knows nothing.
fn computed<const N: usize>(values: [f32; N]) -> Tensor<i32> {
    tensor_fn!({ on(Tensor::from_fn([N], |at| values[at])) } as i32).into_any_shape()
}

#[track_caller]
fn with_downloads<R>(downloads: u64, call: impl FnOnce() -> R) -> R {
    let (result, counted) = measure(call);
    assert_eq!(counted.host_waits, downloads, "{counted:?}");
    assert!(
        counted.copies <= downloads && counted.bytes_downloaded <= 128 * downloads,
        "{counted:?}"
    );
    result
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn all_checks_of_a_call_share_one_small_download_and_are_not_made_again() {
    alone(&[], || {
        let (x, mut y) = (on(wave(&[5, 4], 1)), on(Tensor::<f32>::zeros([3])));
        let mut scatter = |rows: &Tensor<i32>, columns: &Tensor<i32>, to: &Tensor<i32>| try_tensor_fn!(y[to[i]] += x[rows[i], columns[i]]);
        let [rows, columns, to] = [[4.0, 0.0], [1.0, 3.0], [2.0, 2.0]].map(computed);
        with_downloads(1, || scatter(&rows, &columns, &to)).unwrap();
        with_downloads(0, || scatter(&rows, &columns, &to)).unwrap();
        let bad = computed([1.0, 4.0]);
        let error = with_downloads(1, || scatter(&rows, &bad, &to)).unwrap_err();
        assert!(error.kind() == ErrorKind::Position && error.to_string().contains("position 4"));
        let sum = x.at([4, 1]) + x.at([0, 3]);
        assert_eq!(y.to_vec(), [0.0, 0.0, 2.0 * sum]);
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn proved_positions_cost_no_download() {
    alone(&[], || {
        let x = on(wave(&[5, 4], 1));
        let rows = |ids: &Tensor<i64>| try_tensor_fn!(let y[b, d] = x[ids[b], d]; y);
        let check = |ids: Tensor<i64>| {
            let picked = with_downloads(0, || rows(&ids)).unwrap().to_vec();
            let (ids, x) = (ids.to_vec(), x.to_vec());
            assert!(ids.iter().flat_map(|&id| &x[4 * id as usize..][..4]).eq(&picked));
        };
        let uploaded = on(Tensor::from_fn([300_000], |at| at as i64 % 5)).into_any_shape();
        let unknown = computed([77.0, -3.0]);
        check(uploaded.slice(3..9));
        check(tensor_fn::cat([uploaded.slice(..2), uploaded.slice(7..9)], 0));
        check(tensor_fn!(let best[j] = argmax(|i| x[i, j]); best).into_any_shape());
        check(x.slice((.., 0)).argsort(0).into_any_shape());
        check(tensor_fn!(clamp(unknown, 0, 4) as i64).into_any_shape());

        // No bounds prove these, but the host has their values.
        let (labels, bad) = (on(tensor![3, -100, 0, 1, 2]), on(tensor![0i64, 5]).into_any_shape());
        let ignoring =
            || tensor_fn!(let y[b] = if labels[b] != -100 { x[b, labels[b]] } else { 0.0 }; y);
        assert_eq!(with_downloads(0, ignoring).to_vec()[..2], [x.at([0, 3]), 0.0]);
        assert_eq!(with_downloads(0, || rows(&bad)).unwrap_err().kind(), ErrorKind::Position);

        let (starts, columns) = (on(tensor![0, 1, 3]), on(tensor![4, 0, 2]));
        let sparse = || tensor_fn!(let y[r in 0..2] = sum(|p in starts[r]..starts[r + 1]| x[columns[p], 0]); y);
        assert_eq!(with_downloads(0, sparse).to_vec(), [x.at([4, 0]), x.at([0, 0]) + x.at([2, 0])]);
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn nothing_is_assumed_of_memory_that_the_application_can_reach() {
    alone(&[], || {
        let (x, ids, gpu) = (on(wave(&[5], 1)), on(tensor![1u8, 2]), Cuda::new(0).unwrap());
        let pick = || try_tensor_fn!(let y[b] = x[ids[b]]; y);
        // SAFETY: the tensor outlives the view, and no other operand overlaps it.
        let mut alias = unsafe { ViewMut::<u8>::from_device_ptr([2], ids.device_ptr(), &gpu) };
        pick().unwrap();
        tensor_fn!(alias += 3);
        assert_eq!(pick().unwrap_err().kind(), ErrorKind::Position);
    });
}
