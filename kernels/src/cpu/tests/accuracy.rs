//! Rounding: sums are as accurate as pairwise ones, and no result depends on the thread count.

use super::case::{Array, Case, along, looked_up};
use crate::{DType, Merge};

const TENTH: f64 = 0.1f32 as f64;

fn wave(at: usize) -> f64 {
    f64::from((at as f32 * 0.37).sin() + 0.3)
}

fn sum(sizes: [usize; 2], over: Option<usize>, value: fn(usize) -> f64) -> Case {
    let (kept, over): (Vec<_>, Vec<_>) =
        (0..2).partition(|&axis| over.is_some_and(|at| at != axis));
    let mut case = Case::new(&sizes, &kept);
    let input = case.input(DType::F32, &[0, 1], value);
    let total = case.reduce(Merge::Sum, &over, input);
    case.output(DType::F32, &kept, total);
    case
}

#[test]
fn sums_are_accurate_along_any_axis() {
    // Added one by one, 100,000 tenths are wrong in the fourth digit.
    for (sizes, over) in [([100_000, 3], 0), ([3, 100_000], 1), ([30_000, 20], 0)] {
        let exact = TENTH * sizes[over] as f64;
        for total in &sum(sizes, Some(over), |_| TENTH).run().values[1] {
            assert!((total / exact - 1.0).abs() < 5e-7, "{sizes:?}: {total}, not {exact}");
        }
    }
}

#[test]
fn sums_do_not_depend_on_the_thread_count() {
    for over in [None, Some(0), Some(1)] {
        let case = sum([4001, 250], over, wave);
        assert_eq!(case.run_on(1).values[1], case.run_on(3).values[1]);
    }
}

/// Adds rows of `width` to the first few of `places`.
fn scatter(dtype: DType, [rows, width, places]: [usize; 3], value: fn(usize) -> f64) -> Case {
    let mut case = Case::new(&[rows, width], &[0, 1]);
    let target = case.add_array(Array::contiguous(dtype, &[places, width], |_| 0.0));
    let index = case.input(DType::I32, &[0], |row| (row % 4) as f64);
    let values = case.input(dtype, &[0, 1], value);
    case.sink(target, [vec![looked_up(index)], along(&[1])].concat(), values, Some(Merge::Sum));
    case
}

#[test]
fn a_scatter_rounds_once() {
    for shape in [[12_000, 1, 4], [12_000, 1, 400_000], [12_000, 32, 5000]] {
        let first = |dtype, value| scatter(dtype, shape, value).run().values[0][0];
        // Added one by one, these would stall at 2048, and at 256.
        assert_eq!(first(DType::F16, |_| 1.0), 3000.0);
        assert_eq!(first(DType::BF16, |_| 1.0), 3008.0);
        assert_eq!(first(DType::F32, |_| TENTH), f64::from((TENTH * 3000.0) as f32));
    }
}

#[test]
fn a_scatter_does_not_depend_on_the_thread_count() {
    for shape in [[400_000, 1, 10], [6000, 40, 5000]] {
        let case = scatter(DType::F64, shape, |at| wave(at) / 3.0);
        assert_eq!(case.run_on(1).values[0], case.run_on(3).values[0]);
    }
}
