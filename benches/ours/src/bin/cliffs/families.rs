//! The cases. In a shape, 0 stands for whatever size makes the operand full-sized.

use tensor_fn::prelude::*;

use crate::sweep::Sweep;

const INNER_SIZES: [usize; 19] =
    [1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 31, 33, 64, 65, 100, 129, 255, 500, 1000];
const RANK_6: [usize; 6] = [0, 13, 11, 17, 9, 7];
const HIGHER_RANKS: [&[usize]; 5] =
    [&[0, 255, 257], &[0, 3, 3], &[0, 3, 224, 224], &[0, 100, 100, 3], &RANK_6];

/// Every family, each reported apart.
pub fn thorough<T: Element>(sweep: &mut Sweep<T>) {
    sweep.family = "Broadcast, inner axis 1 to 1,000".into();
    INNER_SIZES.iter().for_each(|&size| broadcasts(sweep, &[0, size]));
    sweep.family = "Broadcast, rank 3 to 6".into();
    HIGHER_RANKS.iter().for_each(|shape| broadcasts(sweep, shape));

    sweep.family = "Transposed".into();
    for size in INNER_SIZES.into_iter().chain([4096]) {
        transposes(sweep, &[0, size]);
        transposes(sweep, &[size, 0]);
    }
    HIGHER_RANKS.iter().for_each(|shape| transposes(sweep, shape));

    sweep.family = "Reversed".into();
    INNER_SIZES.iter().for_each(|&size| reversals(sweep, &[0, size]));
    HIGHER_RANKS.iter().for_each(|shape| reversals(sweep, shape));

    sweep.family = "Reductions, inner axis 1 to 1,000".into();
    INNER_SIZES.iter().for_each(|&size| sweep.reductions(&sweep.fill(&[0, size])));
    sweep.family = "Reductions, rank 3 to 6".into();
    HIGHER_RANKS.iter().for_each(|shape| sweep.reductions(&sweep.fill(shape)));
}

/// A few cases of each family, reported together under the dtype.
pub fn brief<T: Element>(sweep: &mut Sweep<T>) {
    sweep.family = format!("All kinds, `{}`", sweep.dtype());
    for size in [3, 8, 33, 1000] {
        broadcasts(sweep, &[0, size]);
        transposes(sweep, &[0, size]);
        transposes(sweep, &[size, 0]);
        reversals(sweep, &[0, size]);
        sweep.reductions(&sweep.fill(&[0, size]));
    }
}

/// Stretches the second operand along each set of axes.
fn broadcasts<T: Element>(sweep: &mut Sweep<T>, shape: &[usize]) {
    let shape = sweep.fill(shape);
    for stretched in 1..1usize << shape.len() {
        let size = |(axis, &size)| if stretched >> axis & 1usize == 1 { 1 } else { size };
        let small: Vec<usize> = shape.iter().enumerate().map(size).collect();
        sweep.map(&shape, &format!("{small:?}"), &sweep.operand(1, &small));
    }
}

/// Stores the second operand with its axes rotated, reversed, or two of them swapped.
fn transposes<T: Element>(sweep: &mut Sweep<T>, shape: &[usize]) {
    let (shape, rank) = (sweep.fill(shape), shape.len());
    let mut orders: Vec<Vec<usize>> = vec![(0..rank).rev().collect()];
    for axis in 1..rank {
        orders.push((axis..rank).chain(0..axis).collect());
        orders.push((0..axis - 1).chain([axis, axis - 1]).chain(axis + 1..rank).collect());
    }
    orders.sort();
    orders.dedup();
    for order in orders {
        let mut stored = shape.clone();
        order.iter().zip(&shape).for_each(|(&axis, &size)| stored[axis] = size);
        let b = sweep.operand(1, &stored).permute(&order[..]);
        sweep.map(&shape, &format!("{stored:?} permuted to {order:?}"), &b);
    }
}

fn reversals<T: Element>(sweep: &mut Sweep<T>, shape: &[usize]) {
    let shape = sweep.fill(shape);
    for axis in 0..shape.len() {
        let b = sweep.operand(1, &shape).transpose(0, axis).slice(Step(.., -1)).transpose(0, axis);
        sweep.map(&shape, &format!("the same, reversed along {axis}"), &b);
    }
}
