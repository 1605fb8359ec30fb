//! The outputs of the whole algorithms, by plain `f64` loops.

use super::Problem;
use crate::constants::{DROPPED, MOST_STEPS, NEIGHBOURS, TOP};
use crate::reference::each;

/// `shape` is that of the first input.
pub(super) fn outputs(problem: Problem, all: &[Vec<f64>], shape: &[usize]) -> Vec<Vec<f64>> {
    let (a, columns) = (&all[0], shape[shape.len() - 1]);
    let running = |follows: &dyn Fn(usize) -> bool, step: usize| {
        let mut sums = a.clone();
        (0..a.len()).filter(|&at| follows(at)).for_each(|at| sums[at] += sums[at - step]);
        sums
    };
    let sorted = |mut row: Vec<f64>| {
        row.sort_by(f64::total_cmp);
        row.into_iter()
    };
    let only_output = match problem {
        Problem::CumsumRows => running(&|at| at % columns > 0, 1),
        Problem::CumsumColumns => running(&|at| at >= columns, columns),
        Problem::Tridiagonal => {
            let (mut diagonal, upper, mut x) = (all[1].clone(), &all[2], all[3].clone());
            for at in (0..a.len()).filter(|at| at % columns > 0) {
                let factor = a[at] / diagonal[at - 1];
                diagonal[at] -= factor * upper[at - 1];
                x[at] -= factor * x[at - 1];
            }
            for at in (0..a.len()).rev() {
                let next = if (at + 1) % columns > 0 { upper[at] * x[at + 1] } else { 0.0 };
                x[at] = (x[at] - next) / diagonal[at];
            }
            x
        }
        Problem::Mandelbrot => each(columns * all[1].len(), |at| {
            let (re, im) = (a[at % columns], all[1][at / columns]);
            let orbit = std::iter::successors(Some((0.0, 0.0)), |&(x, y)| {
                Some((x * x - y * y + re, 2.0 * x * y + im))
            });
            orbit.take(MOST_STEPS as usize).take_while(|(x, y)| x * x + y * y <= 4.0).count() as f64
        }),
        Problem::Csr => each(a.len() - 1, |row| {
            (a[row] as usize..a[row + 1] as usize)
                .map(|p| all[2][p] * all[3][all[1][p] as usize])
                .sum()
        }),
        Problem::RecurrenceGrad => {
            let (mut h, mut db) = (all[1].clone(), all[2].clone());
            (columns..a.len()).for_each(|at| h[at] += a[at] * h[at - columns]);
            (columns..a.len()).rev().for_each(|at| db[at - columns] += a[at] * db[at]);
            let da = each(a.len(), |at| {
                at.checked_sub(columns).map_or(0.0, |before| db[at] * h[before])
            });
            return vec![h, da, db];
        }
        Problem::Nearest => (a.chunks(3))
            .flat_map(|x| {
                let square = |y: &[f64]| (0..3).map(|d| (x[d] - y[d]).powi(2)).sum();
                sorted(all[1].chunks(3).map(square).collect()).take(NEIGHBOURS)
            })
            .collect(),
        Problem::SortRows => a.chunks(columns).flat_map(|row| sorted(row.into())).collect(),
        Problem::TopK => {
            a.chunks(columns).flat_map(|row| sorted(row.into()).rev().take(TOP)).collect()
        }
        // Each contender draws other numbers, so only the mean and the share of zeros are compared.
        Problem::Dropout => vec![a.iter().sum::<f64>() / a.len() as f64, DROPPED.into()],
        Problem::FourBit => each(shape[0], |i| {
            let term = |(k, byte): (usize, &f64)| {
                (byte % 16.0 - 8.0) * all[2][k]
                    + ((byte / 16.0).floor() - 8.0) * all[2][columns + k]
            };
            all[1][i] * a[i * columns..][..columns].iter().enumerate().map(term).sum::<f64>()
        }),
        _ => unreachable!("the others have references of their own"),
    };
    vec![only_output]
}
