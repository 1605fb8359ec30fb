use super::{assert_elements, gpu, small, sum, using};
use tensor_fn::prelude::*;

#[test]
#[ignore = "needs a CUDA driver"]
fn offsets_past_two_to_the_32_take_64_bits() {
    let (rows, columns, spacing) = (5, 12, 1 << 30);
    let mut large = Tensor::<u8>::zeros_on([rows, spacing], &gpu()).unwrap();
    let mut corner = large.slice_mut((.., ..columns));
    using(&["Index = tf::u64"], || tensor_fn!(*corner[i, j] = (i * 20 + j) as u8));
    let corner = large.slice((Step(.., -1), ..columns));
    let value = |i, j| ((rows - 1 - i) * 20 + j) as f64;
    assert_elements(
        &using(&["Index = tf::u64"], || tensor_fn!(corner + 1)),
        [rows, columns],
        |i, j| value(i, j) + 1.0,
    );
    tensor_fn!(down[j] = sum(|i| corner[i, j]); across[i] = sum(|j| corner[i, j]));
    assert_elements(&down, [1, columns], |_, j| sum(rows, |i| value(i, j)));
    assert_elements(&across, [rows, 1], |i, _| sum(columns, |j| value(i, j)));
}

#[test]
#[ignore = "needs a CUDA driver"]
fn arguments_beyond_four_kilobytes_go_through_a_table() {
    let ids = Tensor::from_fn([6], |at| at as i64).to(&gpu()).unwrap();
    let x = Tensor::from_fn([200], |at| small(at, 1) as f32).to(&gpu()).unwrap();
    let out = using(&["tf::parameter<"], || {
        tensor_fn! {
            let four = |at| x[at] + x[at + 1] + x[at + 2] + x[at + 3];
            let sixteen = |at| four(at) + four(at + 4) + four(at + 8) + four(at + 12);
            let eighty = |at| sixteen(at) + sixteen(at + 16) + sixteen(at + 32)
                + sixteen(at + 48) + sixteen(at + 64);
            out[i] = eighty(2 * ids[i]) + eighty(2 * ids[i] + 80);
        }
        out
    });
    assert_elements(&out, [1, 6], |_, i| sum(160, |at| small(2 * i + at, 1)));
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_scatter_with_little_scratch_goes_window_by_window() {
    let (rows, columns, points) = (30, 70, 900);
    let [row, column] =
        [rows, columns].map(|size| Tensor::from_fn([points], |at| (at * at % size) as i32));
    let mut counts = Tensor::<f32>::zeros_on([rows, columns], &gpu()).unwrap();
    // The totals alone would take more than the whole budget.
    let executor = Executor::new(&gpu()).memory_budget(16 << 10);
    executor.install(|| tensor_fn!(counts[row[i], column[i]] += 1.0));
    assert_elements(&counts, [rows, columns], |i, j| {
        sum(points, |at| f64::from((at * at % rows, at * at % columns) == (i, j)))
    });
}
