//! Plans for tensors too large for a test to allocate.

use super::Launches;
use super::code::{Contents, EntryPoint, LaunchKind};
use super::describe::reciprocal;
use crate::kernel::{
    Access, Affine, AxisSet, Buffer, Kernel, Node, NodeKind, Position, Reduce, Sink,
};
use crate::{DType, Merge};

/// Sends each element of a row-major tensor, or each sum along its last axis, to another.
fn copy_or_sum(dtype: DType, shape: &[usize], sums: bool) -> (Kernel, [Buffer; 2]) {
    let kept = &shape[..shape.len() - usize::from(sums)];
    let (all, axes): (AxisSet, AxisSet) = ((0..shape.len()).collect(), (0..kept.len()).collect());
    let element = |buffer, axes: AxisSet| Access {
        buffer,
        positions: axes.iter().map(|axis| Affine::axis(axis).into()).collect(),
    };
    let mut nodes = vec![Node { dtype, axes: all, kind: NodeKind::Load(element(0, all)) }];
    if sums {
        let reduce = Reduce::new(Merge::Sum, all - axes, 0);
        nodes.push(Node { dtype, axes, kind: NodeKind::Reduce(reduce) });
    }
    let sinks = vec![Sink { axes, place: element(1, axes), value: nodes.len() - 1, scatter: None }];
    let buffers =
        [Buffer::contiguous("x", dtype, 0, shape), Buffer::contiguous("y", dtype, 0, kept)];
    (Kernel { sizes: shape.to_vec(), axes, rows: axes, nodes, sinks }, buffers)
}

fn routine(launch: &super::Launch) -> &EntryPoint {
    let Contents::EntryPoint(routine) = &launch.code.0 else { panic!("these plans need no table") };
    routine
}

#[test]
fn a_32_bit_counter_has_room_for_its_last_stride() {
    for len in [(1 << 30) + 1, (1 << 31) - 1, 1 << 31, (1 << 32) + 5] {
        for (dtype, address) in [(DType::U8, 0), (DType::U8, 1), (DType::F32, 0)] {
            let (kernel, mut buffers) = copy_or_sum(dtype, &[len], false);
            buffers.iter_mut().for_each(|buffer| buffer.address = address);
            let plan = Launches::new(&kernel, &buffers, usize::MAX);
            let (launch, map) = (&plan.launches[0], routine(&plan.launches[0]));
            assert_eq!((map.kind, map.wide), (LaunchKind::Map, len >= 1 << 31));
            let stride = launch.grid as usize * launch.block as usize * map.grid.lanes.count();
            assert!(stride < len && (map.wide || u32::try_from(len + stride).is_ok()));
        }
    }
}

#[test]
fn few_long_rows_and_many_short_ones_both_fill_the_machine() {
    for shape in [[1, 1 << 26], [8, 1 << 23], [1 << 13, 1 << 13], [1 << 24, 4]] {
        let (kernel, buffers) = copy_or_sum(DType::F32, &shape, true);
        let plan = Launches::new(&kernel, &buffers, usize::MAX);
        assert!(plan.launches[0].grid * plan.launches[0].block >= 1 << 16, "{shape:?}");
        assert!(plan.scratch_bytes <= 4096);
    }
}

#[test]
fn scratch_stays_within_its_limit() {
    let (sum, buffers) = copy_or_sum(DType::F32, &[8, 1 << 20], true);
    let (mut scatter, bins) = copy_or_sum(DType::F32, &[1000], false);
    scatter.nodes.push(Node {
        dtype: DType::I64,
        axes: scatter.axes,
        kind: NodeKind::Position(Affine::axis(0).into()),
    });
    scatter.sinks[0].place.positions[0] = Position { lookups: vec![(1, 1)], ..Position::default() };
    scatter.sinks[0].scatter = Some(crate::Merge::Sum);
    for limit in [16, 100, 1000, 5000] {
        assert!(Launches::new(&sum, &buffers, limit).scratch_bytes <= limit);
        assert!(Launches::new(&scatter, &bins, limit).scratch_bytes <= limit);
    }
}

#[test]
fn a_reciprocal_divides_exactly() {
    for bits in [32, 64] {
        let most = (1u64 << (bits - 1)) - 1;
        for divisor in (1..70).chain([641, 65_535, 65_537, most / 2, most / 2 + 2, most]) {
            let (multiplier, shift) = reciprocal(divisor, bits);
            let last = most - most % divisor;
            for n in [0, 1, divisor - 1, divisor, last - 1, last, most] {
                let high = ((u128::from(n) * u128::from(multiplier)) >> bits) as u64;
                assert!(high + n <= 2 * most + 1);
                assert_eq!((high + n) >> shift, n / divisor, "{n} / {divisor} in {bits} bits");
            }
        }
    }
}
