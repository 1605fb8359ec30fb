//! Plain matrix products of many shapes, and the scientific kernels that are products.

use super::Problem::{self, *};
use crate::Array;
use crate::draw::{SIGNED, Uniform};
use crate::reference::{each, product};

pub(super) fn inputs(problem: Problem, draw: &mut Uniform) -> Vec<Array> {
    let shapes: &[&[usize]] = match problem {
        Trmm | Syr2k | ProductF64 => &[&[1000, 1000], &[1000, 1000]],
        TwoProducts => &[&[1000usize, 1000] as &[_]; 4],
        Covariance => &[&[4000, 600]],
        ProductSmall => &[&[100, 100], &[100, 100]],
        ProductLarge | ProductNt | ProductTn => &[&[1536, 1536], &[1536, 1536]],
        ProductNarrow => &[&[4096, 4096], &[4096, 64]],
        ProductFew => &[&[8, 4096], &[4096, 4096]],
        ProductRow => &[&[1, 4096], &[4096, 4096]],
        ProductShallow => &[&[4096, 16], &[16, 4096]],
        ProductDeep => &[&[64, 4096], &[4096, 64]],
        ProductBatch => &[&[4096, 16, 16], &[4096, 16, 16]],
        _ => unreachable!("it is of another family"),
    };
    let is_wide = matches!(problem, Trmm | TwoProducts | Syr2k | Covariance | ProductF64);
    shapes
        .iter()
        .map(|shape| if is_wide { draw.doubles(shape, SIGNED) } else { draw.floats(shape, SIGNED) })
        .collect()
}

pub(super) fn output(problem: Problem, all: &[Vec<f64>], inputs: &[Array]) -> Vec<f64> {
    let (a, b, shape) = (&all[0], &all[all.len() - 1], &inputs[0].shape);
    let (rows, depth, columns) = (shape[0], shape[1], inputs[all.len() - 1].shape[1]);
    let (sizes, turned) = ([rows, depth, columns], |at: usize| at % depth * depth + at / depth);
    match problem {
        Trmm => product(sizes, |at| if at % depth >= at / depth { a[at] } else { 0.0 }, |at| b[at]),
        TwoProducts => {
            let [first, second] = [0, 2]
                .map(|left| product(sizes, |at| all[left][at], |at| all[left + 1][turned(at)]));
            each(first.len(), |at| first[at] + second[at])
        }
        Syr2k => {
            let half = product(sizes, |at| a[at], |at| b[turned(at)]);
            each(half.len(), |at| half[at] + half[turned(at)])
        }
        Covariance => {
            let mean = each(depth, |i| a[i..].iter().step_by(depth).sum::<f64>() / rows as f64);
            let centred = |at: usize| a[at] - mean[at % depth];
            product(
                [depth, rows, depth],
                |at| centred(at % rows * depth + at / rows) / (rows - 1) as f64,
                centred,
            )
        }
        ProductNt => product(sizes, |at| a[at], |at| b[turned(at)]),
        ProductTn => product(sizes, |at| a[turned(at)], |at| b[at]),
        ProductBatch => each(a.len(), |at| {
            let (row, column) = (at - at % depth, at - at % (depth * depth) + at % depth);
            (0..depth).map(|k| a[row + k] * b[column + k * depth]).sum()
        }),
        _ => product(sizes, |at| a[at], |at| b[at]),
    }
}
