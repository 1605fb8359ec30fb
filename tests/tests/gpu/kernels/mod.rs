//! Each kind of CUDA kernel, in each of its size and layout classes, against plain loops.
//!
//! The inputs are small integers, so that sums are exact in any order and results can be compared
//! for equality.

mod limits;
mod maps;
mod matrices;
mod positions;
mod random_layers;
mod reductions;
mod tiles;

use std::ops::Index;
use tensor_fn::prelude::*;

fn gpu() -> Device {
    Device::cuda(0).unwrap()
}

/// How an operand's elements lie in memory.
#[derive(Clone, Copy, Debug)]
enum Layout {
    Plain,
    /// Each row starts one element past an aligned address.
    Shifted,
    /// The last axis runs backwards, over every other element.
    Reversed,
    /// The two axes are swapped.
    Transposed,
}

/// A matrix on the GPU, and its elements on the host.
struct Matrix<T: Element = f32> {
    gpu: Tensor<T>,
    columns: usize,
    values: Vec<f64>,
}

impl<T: Element> Matrix<T> {
    fn new(shape: [usize; 2], salt: usize) -> Self {
        Self::laid_out(shape, salt, Layout::Plain)
    }

    fn laid_out([rows, columns]: [usize; 2], salt: usize, layout: Layout) -> Self {
        let value = |i: usize, j: usize| small(i * columns + j, salt);
        let stored = |shape: [usize; 2], at: &(dyn Fn(usize, usize) -> f64 + Sync)| {
            let values = Tensor::from_fn(shape, |flat| at(flat / shape[1], flat % shape[1]));
            values.cast::<T>().to(&gpu()).unwrap()
        };
        let gpu = match layout {
            Layout::Plain => stored([rows, columns], &value),
            Layout::Shifted => stored([rows, columns + 16], &|i, j| value(i, j.saturating_sub(1)))
                .slice((.., 1..=columns)),
            Layout::Reversed => stored([rows, 2 * columns], &|i, j| value(i, columns - 1 - j / 2))
                .slice((.., Step(.., -2))),
            Layout::Transposed => stored([columns, rows], &|j, i| value(i, j)).t(),
        };
        Self { gpu, columns, values: (0..rows * columns).map(|flat| small(flat, salt)).collect() }
    }
}

impl<T: Element> Index<[usize; 2]> for Matrix<T> {
    type Output = f64;

    fn index(&self, [i, j]: [usize; 2]) -> &f64 {
        &self.values[i * self.columns + j]
    }
}

/// An integer below 11, with no short period.
fn small(at: usize, salt: usize) -> f64 {
    (((at + 1000 * salt) as u64).wrapping_pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as f64
        % 11.0
}

fn sum(len: usize, term: impl Fn(usize) -> f64) -> f64 {
    (0..len).map(term).sum()
}

fn max(len: usize, term: impl Fn(usize) -> f64) -> f64 {
    (0..len).map(term).fold(f64::NEG_INFINITY, f64::max)
}

/// Asserts that `got`, seen as a matrix of this shape, has exactly these elements.
#[track_caller]
fn assert_elements<T: Element, S: Shape>(
    got: &Tensor<T, S>,
    [rows, columns]: [usize; 2],
    want: impl Fn(usize, usize) -> f64,
) {
    let got = got.to(&Device::cpu()).unwrap().cast::<f64>().to_vec();
    assert_eq!(got.len(), rows * columns);
    for (flat, got) in got.into_iter().enumerate() {
        let (i, j) = (flat / columns, flat % columns);
        assert_eq!(got, want(i, j), "element [{i}, {j}] of [{rows}, {columns}]");
    }
}

/// Runs `work`, and asserts that the source of its kernels has each of `parts`. A test then
/// notices when its sizes no longer reach the class that it is for.
#[track_caller]
fn using<R>(parts: &[&str], work: impl FnOnce() -> R) -> R {
    let (result, report) = explain(work);
    let source: String = report.kernels().iter().map(|kernel| kernel.cuda_source()).collect();
    for part in parts {
        assert!(source.contains(part), "no `{part}` in the source of\n{report}");
    }
    result
}
