//! Each problem's outputs, by plain `f64` loops that share nothing with any contender.

use super::{Family, Problem};
use crate::Array;
use crate::constants::{BUCKETS, NORM_EPS, SOFTENING, STEPS};
use crate::reference::{bin_sums, each};

pub(super) fn outputs(problem: Problem, inputs: &[Array]) -> Vec<Vec<f64>> {
    let widen = |input: &Array| input.data.iter().copied().map(f64::from).collect();
    let all: Vec<Vec<f64>> = inputs.iter().map(widen).collect();
    let (a, shape) = (&all[0], &inputs[0].shape[..]);
    let (len, rows, columns) = (a.len(), shape[0], shape[shape.len() - 1]);
    let point = |at: usize| (at / columns, at % columns);

    let only_output = match problem {
        Problem::Blur => each(len, |at| {
            let near = |at: usize, size: usize| [at.saturating_sub(1), at, (at + 1).min(size - 1)];
            let row = |i| near(at % columns, columns).map(|j| a[i * columns + j]);
            (near(at / columns, rows).into_iter().flat_map(row).sum::<f64>() / 9.0).floor()
        }),
        Problem::Periodic => each(len, |at| {
            let (u, (i, j)) = (|i, j| a[i % rows * columns + j % columns], point(at));
            let around = u(i + 1, j) + u(i + rows - 1, j) + u(i, j + 1) + u(i, j + columns - 1);
            a[at] + 0.2 * (around - 4.0 * a[at])
        }),
        Problem::Jacobi => take_turns(&all, shape, |centre, around| 0.2 * (centre + around)),
        Problem::Heat => {
            take_turns(&all, shape, |centre, around| centre + 0.125 * (around - 6.0 * centre))
        }
        Problem::Fdtd => {
            let [mut ex, mut ey, mut hz] = [0, 1, 2].map(|k| all[k].clone());
            for _ in 0..STEPS {
                (columns..len).for_each(|at| ey[at] -= 0.5 * (hz[at] - hz[at - columns]));
                for at in (0..len).filter(|at| at % columns > 0) {
                    ex[at] -= 0.5 * (hz[at] - hz[at - 1]);
                }
                for at in (0..len - columns).filter(|at| at % columns < columns - 1) {
                    hz[at] -= 0.7 * (ex[at + 1] - ex[at] + ey[at + columns] - ey[at]);
                }
            }
            return vec![ex, ey, hz];
        }
        Problem::Hdiff => {
            let (width, steps) = (shape[1] - 4, [shape[1] * columns, columns]);
            let laplacian = |at: usize| {
                4.0 * a[at] - steps.iter().map(|step| a[at + step] + a[at - step]).sum::<f64>()
            };
            let flux = |from: usize, to: usize| {
                let flux = laplacian(to) - laplacian(from);
                if flux * (a[to] - a[from]) > 0.0 { 0.0 } else { flux }
            };
            each(all[1].len(), |out| {
                let (i, j) = (out / columns / width, out / columns % width);
                let at = (i + 2) * steps[0] + (j + 2) * steps[1] + out % columns;
                let net = steps.iter().map(|step| flux(at, at + step) - flux(at - step, at));
                a[at] - all[1][out] * net.sum::<f64>()
            })
        }
        Problem::FloydWarshall => (0..rows).fold(a.clone(), |path, k| {
            each(len, |at| path[at].min(path[at - at % rows + k] + path[k * rows + at % rows]))
        }),
        Problem::Gemver => {
            let [u1, v1, u2, v2, y, z] = [1, 2, 3, 4, 5, 6].map(|k| &all[k]);
            let a = each(len, |at| {
                let (i, j) = point(at);
                a[at] + u1[i] * v1[j] + u2[i] * v2[j]
            });
            let sums = bin_sums(columns, len, |at| at % columns, |at| a[at] * y[at / columns]);
            let x = each(columns, |j| 1.2 * sums[j] + z[j]);
            let w = bin_sums(rows, len, |at| at / columns, |at| 1.5 * a[at] * x[at % columns]);
            return vec![a, x, w];
        }
        Problem::Atax => {
            let ax = bin_sums(rows, len, |at| at / columns, |at| a[at] * all[1][at % columns]);
            bin_sums(columns, len, |at| at % columns, |at| a[at] * ax[at / columns])
        }
        Problem::Spmv => {
            let term = |entry: usize| all[2][entry] * all[3][all[1][entry] as usize];
            bin_sums(all[3].len(), len, |entry| a[entry] as usize, term)
        }
        Problem::Histogram => bin_sums(BUCKETS, len, |i| (a[i] * BUCKETS as f64) as usize, |_| 1.0),
        Problem::Nbody => each(len, |at| {
            let pull = |j: usize| {
                let apart = [0, 1, 2].map(|d| a[3 * j + d] - a[at - at % 3 + d]);
                let square = apart.iter().map(|part| part * part).sum::<f64>() + SOFTENING;
                all[1][j] * apart[at % 3] / (square * square.sqrt())
            };
            (0..rows).map(pull).sum()
        }),
        Problem::Depthwise => each(len, |at| {
            let (plane, i, j) = (at / (shape[2] * columns), at / columns % shape[2], at % columns);
            let tap = |tap: usize| {
                let (i, j) = ((i + tap / 3).wrapping_sub(1), (j + tap % 3).wrapping_sub(1));
                let pixel = || a[(plane * shape[2] + i) * columns + j];
                let weight = all[1][plane % shape[1] * 9 + tap];
                if i < shape[2] && j < columns { pixel() * weight } else { 0.0 }
            };
            (0..9).map(tap).sum()
        }),
        Problem::BatchNormGrad => return batch_norm(&all, shape),
        _ if problem.family() == Family::Algorithms => {
            return super::algorithms::outputs(problem, &all, shape);
        }
        _ if problem.family() == Family::Layers => {
            return super::layers::outputs(problem, &all, inputs);
        }
        _ => super::products::output(problem, &all, inputs),
    };
    vec![only_output]
}

/// Two grids fill each other's interior in turn, from each point and the sum of its neighbours.
fn take_turns(grids: &[Vec<f64>], shape: &[usize], step: fn(f64, f64) -> f64) -> Vec<f64> {
    let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>();
    let (mut from, mut to) = (grids[0].clone(), grids[1].clone());
    for _ in 0..STEPS {
        let next = each(to.len(), |at| {
            let axes = 0..shape.len();
            let is_inside =
                |axis: usize| (1..shape[axis] - 1).contains(&(at / stride(axis) % shape[axis]));
            let around = axes.clone().map(|axis| from[at - stride(axis)] + from[at + stride(axis)]);
            if axes.into_iter().all(is_inside) { step(from[at], around.sum()) } else { to[at] }
        });
        (from, to) = (next, from);
    }
    from
}

/// The result, and the gradients of its sum weighted by the last input.
fn batch_norm(inputs: &[Vec<f64>], shape: &[usize]) -> Vec<Vec<f64>> {
    let [x, gain, bias, weight] = [0, 1, 2, 3].map(|k| &inputs[k]);
    let channel = |at: usize| at / (shape[2] * shape[3]) % shape[1];
    let count = (x.len() / shape[1]) as f64;
    let sums = |term: &dyn Fn(usize) -> f64| bin_sums(shape[1], x.len(), channel, term);
    let mean = sums(&|at| x[at] / count);
    let variance = sums(&|at| (x[at] - mean[channel(at)]).powi(2) / count);
    let spread = |at| (variance[channel(at)] + f64::from(NORM_EPS)).sqrt();
    let normal = |at: usize| (x[at] - mean[channel(at)]) / spread(at);
    let y = each(x.len(), |at| normal(at) * gain[channel(at)] + bias[channel(at)]);
    let (dgain, dbias) = (sums(&|at| weight[at] * normal(at)), sums(&|at| weight[at]));
    let dx = each(x.len(), |at| {
        let shared = (dbias[channel(at)] + normal(at) * dgain[channel(at)]) / count;
        gain[channel(at)] / spread(at) * (weight[at] - shared)
    });
    vec![y, dx, dgain, dbias]
}
