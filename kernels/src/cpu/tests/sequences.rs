//! Random sequences of kernels over the same grids, which the CPU may interleave.

use super::case::{Array, Case, Rng, along};
use super::reference;
use crate::cpu::{Memo, interleaved};
use crate::kernel::{Affine, Kernel, Position};
use crate::{DType, Merge, Op};

/// The first buffers are grids. Then come one value for each row, and one for each column.
const GRIDS: usize = 3;
/// A stencil reads this far.
const REACH: usize = 2;

fn shifted(offsets: [usize; 2]) -> Vec<Position> {
    let position = |axis| Affine { constant: offsets[axis] as i64, ..Affine::axis(axis) }.into();
    vec![position(0), position(1)]
}

/// Updates a grid's interior from the neighbours in the others, and perhaps from a vector.
fn stencil(rng: &mut Rng, case: &mut Case) {
    let (target, reach) = (rng.below(GRIDS), rng.below(REACH + 1));
    case.kernel = Case::new(&case.arrays[0].shape, &[0, 1]).kernel;
    case.kernel.sizes.iter_mut().for_each(|size| *size -= 2 * reach);
    let mut value = case.load(target, shifted([reach; 2]));
    for _ in 0..=rng.below(3) {
        let (source, axis) = ((target + 1 + rng.below(GRIDS - 1)) % GRIDS, rng.below(2));
        let term = match rng.one_in(5) {
            true => case.load(GRIDS + axis, along(&[axis])),
            false => case.load(source, shifted([0; 2].map(|_| rng.below(2 * reach + 1)))),
        };
        value = case.apply(Op::Add, value, term);
    }
    case.sink(target, shifted([reach; 2]), value, None);
}

/// Reduces a grid into the vector of its rows or of its columns.
fn reduction(rng: &mut Rng, case: &mut Case) {
    let kept = rng.below(2);
    case.kernel = Case::new(&case.arrays[0].shape, &[kept]).kernel;
    let terms = case.load(rng.below(GRIDS), along(&[0, 1]));
    let total = case.reduce(rng.pick(&[Merge::Sum, Merge::Max]), &[1 - kept], terms);
    case.sink(GRIDS + kept, along(&[kept]), total, None);
}

#[test]
fn interleaved_kernels_act_as_if_in_turn() {
    let pools = [1, 3].map(|n| rayon::ThreadPoolBuilder::new().num_threads(n).build().unwrap());
    let mut with_strips = 0;
    for seed in 0..150 {
        let (rng, mut case) = (&mut Rng(seed), Case::new(&[], &[]));
        let (long, short, is_turned) = (100 + rng.below(200), 5 + rng.below(3), rng.one_in(3));
        let shape = if is_turned { [short, long] } else { [long, short] };
        for buffer in 0..GRIDS + 2 {
            let own = if buffer < GRIDS { &shape[..] } else { &shape[buffer - GRIDS..][..1] };
            let mut array = Array::contiguous(DType::F64, own, |_| rng.below(7) as f64 - 3.0);
            if is_turned && buffer < GRIDS {
                array.strides = [1, short as isize][..].into();
            }
            case.add_array(array);
        }
        let (mut kernels, mut expected) = (Vec::new(), case.arrays.clone());
        for _ in 0..2 + rng.below(4) {
            if rng.one_in(4) {
                reduction(rng, &mut case)
            } else {
                stencil(rng, &mut case)
            }
            let values = reference::run(&case.kernel, &expected);
            expected.iter_mut().zip(values).for_each(|(array, values)| array.values = values);
            kernels.push(case.kernel.clone());
        }
        let kernels: Vec<&Kernel> = kernels.iter().collect();
        let mut memo = Memo::default();
        for pool in &pools {
            let outcome = case.with_buffers(|buffers| {
                with_strips += usize::from(interleaved(&kernels, buffers) > 1);
                // SAFETY: each buffer lies within its array, and no point reads another's store.
                pool.install(|| unsafe { memo.run(&kernels, buffers) }).unwrap()
            });
            assert!(outcome.values.iter().eq(expected.iter().map(|it| &it.values)), "seed {seed}");
        }
    }
    assert!(with_strips > 100, "only {with_strips} runs were interleaved");
}
