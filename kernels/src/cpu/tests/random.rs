//! Random kernels over random layouts. Values are small integers, so every order of evaluation
//! gives exactly the same result.

use super::case::{Array, Case, Rng, along, looked_up};
use crate::kernel::{Affine, Axis, AxisSet, BufferId, NodeId, NodeKind, Position};
use crate::{DType, Dims, Merge, Number, Op};

const DTYPES: [DType; 14] = {
    use DType::*;
    [F32, F32, F64, F16, BF16, I8, I16, I32, I64, U8, U16, U32, U64, Bool]
};
const SIZES: [usize; 20] =
    [1, 2, 2, 3, 3, 4, 5, 7, 8, 13, 16, 17, 33, 64, 70, 128, 257, 600, 2100, 40_000];
/// Up to here, an `f32` holds every integer.
const EXACT: f64 = (1 << 24) as f64;

/// A node, and a bound on its magnitude.
type Value = (NodeId, f64);

struct Generator {
    rng: Rng,
    case: Case,
    dtype: DType,
    /// Earlier values, for reuse.
    values: Vec<Value>,
}

impl Generator {
    fn new(seed: u64, most_points: usize) -> Self {
        let mut rng = Rng(seed);
        let mut sizes = Vec::new();
        let rank = 1 + rng.below(5);
        while sizes.len() < rank {
            let size = rng.pick(&SIZES);
            if sizes.iter().product::<usize>() * size <= most_points {
                sizes.push(size);
            }
        }
        rng.shuffle(&mut sizes);
        let axes: Vec<Axis> = (0..rank).filter(|_| !rng.one_in(4)).collect();
        let dtype = rng.pick(&DTYPES);
        Self { rng, case: Case::new(&sizes, &axes), dtype, values: Vec::new() }
    }

    fn some_of(&mut self, axes: AxisSet, left_out: usize) -> Vec<Axis> {
        let mut axes: Vec<Axis> = axes.iter().filter(|_| !self.rng.one_in(left_out)).collect();
        if self.rng.one_in(3) {
            self.rng.shuffle(&mut axes);
        }
        axes
    }

    /// Its axes may be reversed, padded or strided, and stretched if it is only read.
    fn array(&mut self, dtype: DType, shape: &[usize], is_read: bool, end: usize) -> BufferId {
        let rng = &mut self.rng;
        let mut strides = Dims::from_elem(0, shape.len());
        let (mut origin, mut len) = (rng.below(3), 1);
        for (stride, &size) in strides.iter_mut().zip(shape).rev() {
            if is_read && rng.one_in(16) {
                continue;
            }
            len += usize::from(rng.one_in(8));
            *stride = len as isize;
            if rng.one_in(8) {
                origin += size.saturating_sub(1) * len;
                *stride = -*stride;
            }
            len *= size.max(1);
        }
        let least =
            if dtype.integer_range().is_some_and(|range| range.0 == 0) { 0.0 } else { -1.0 };
        let end =
            dtype.integer_range().map_or(end, |range| range.1.min(end as i128 - 1) as usize + 1);
        let mut values: Vec<f64> = (0..len + 2).map(|_| least + rng.below(end) as f64).collect();
        if dtype.is_float() && rng.one_in(12) {
            values[rng.below(len)] = f64::NAN;
        }
        self.case.add_array(Array { dtype, shape: shape.into(), strides, origin, values })
    }

    fn shape(&self, axes: &[Axis]) -> Vec<usize> {
        axes.iter().map(|&axis| self.case.kernel.sizes[axis]).collect()
    }

    /// Integers around the range below `size`.
    fn integers(&mut self, scope: AxisSet, size: usize) -> NodeId {
        let dtype = self.rng.pick(&[DType::I64, DType::I64, DType::I32, DType::U8, DType::U64]);
        let axes = self.some_of(scope, 2);
        let buffer = self.array(dtype, &self.shape(&axes), true, size + 2);
        self.case.load(buffer, along(&axes))
    }

    /// A position near that of `axis`, which may be out of range, and the size that it is in.
    fn stray(&mut self, axis: Axis, scope: AxisSet) -> (Position, usize) {
        let size = self.case.kernel.sizes[axis];
        let plus = |affine: Affine, factor, axis| affine.plus(factor, &Affine::axis(axis)).unwrap();
        let shifted = plus(Affine::constant(self.rng.below(5) as i64 - 2), 1, axis);
        let other = self.rng.pick(&scope.iter().collect::<Vec<_>>());
        match self.rng.below(7) {
            0 => (shifted.into(), size),
            1 => (plus(Affine::constant(size as i64), -2, axis).into(), size),
            2 => (plus(shifted, self.rng.pick(&[-1, 1]), other).into(), size),
            3 => {
                let lookups = vec![(self.integers(scope, 2), -1), (self.integers(scope, 3), 2)];
                (Position { affine: shifted, lookups }, size)
            }
            _ => {
                let size = self.rng.below(size + 2);
                (looked_up(self.integers(scope, size)), size)
            }
        }
    }

    /// A new array, and a place in it. One position in `odds` strays.
    fn place(
        &mut self,
        axes: &[Axis],
        scope: AxisSet,
        odds: usize,
        is_read: bool,
    ) -> (BufferId, Vec<Position>) {
        let (mut shape, mut positions) = (self.shape(axes), along(axes));
        for (at, &axis) in axes.iter().enumerate() {
            if self.rng.one_in(odds) {
                (positions[at], shape[at]) = self.stray(axis, scope);
            }
        }
        (self.array(self.dtype, &shape, is_read, 4), positions)
    }

    fn leaf(&mut self, scope: AxisSet) -> Value {
        let nodes = &self.case.kernel.nodes;
        let fits = |value: &Value| scope.covers(nodes[value.0].axes);
        let known: Vec<Value> = self.values.iter().copied().filter(fits).collect();
        if !known.is_empty() && self.rng.one_in(4) {
            return self.rng.pick(&known);
        }
        if self.rng.one_in(10) {
            let kind = NodeKind::Number(Number::Int(1), None);
            return (self.case.node(self.dtype.compute(), AxisSet::EMPTY, kind), 1.0);
        }
        let axes = self.some_of(scope, 4);
        if let (DType::I64, Some(&axis), true) = (self.dtype, axes.first(), self.rng.one_in(2)) {
            let (position, _) = self.stray(axis, scope);
            let axes = self.case.axes_of(&position);
            return (self.case.node(DType::I64, axes, NodeKind::Position(position)), 100_000.0);
        }
        let (buffer, positions) = self.place(&axes, scope, 8, true);
        (self.case.load(buffer, positions), 3.0)
    }

    fn combine(&mut self, left: Value, right: Value) -> Value {
        let (op, bound) = match self.rng.below(5) {
            0 | 1 if left.1 + right.1 < EXACT => (Op::Add, left.1 + right.1),
            2 | 3 if left.1 * right.1 < EXACT => (Op::Mul, left.1 * right.1),
            _ => (self.rng.pick(&[Op::Min, Op::Max]), left.1.max(right.1)),
        };
        (self.case.apply(op, left.0, right.0), bound)
    }

    /// A reduction that varies along all of `axes`.
    fn reduction(&mut self, axes: AxisSet, over: AxisSet, depth: usize) -> Value {
        let (input, bound) = self.expression(axes | over, depth);
        let total = bound * over.points(&self.case.kernel.sizes) as f64;
        let (reduction, bound) = match self.rng.below(4) {
            0 | 1 if total < EXACT => (Merge::Sum, total),
            2 if bound == 1.0 => (Merge::Prod, bound),
            _ => (self.rng.pick(&[Merge::Min, Merge::Max]), bound),
        };
        let id = self.case.reduce(reduction, &over.iter().collect::<Vec<_>>(), input);
        self.case.kernel.nodes[id].axes = axes;
        (id, bound)
    }

    fn expression(&mut self, scope: AxisSet, depth: usize) -> Value {
        let unused = (0..self.case.kernel.sizes.len()).collect::<AxisSet>() - scope;
        let over: AxisSet = self.some_of(unused, 3).into_iter().collect();
        let value = match depth {
            0 => self.leaf(scope),
            _ if !over.is_empty() && !self.rng.one_in(3) => self.reduction(scope, over, depth - 1),
            _ => {
                let shallower = self.rng.below(depth);
                let (left, right) =
                    (self.expression(scope, depth - 1), self.expression(scope, shallower));
                self.combine(left, right)
            }
        };
        self.values.push(value);
        value
    }

    fn value(&mut self) -> Value {
        let (axes, rows, depth) = (self.case.kernel.axes, self.case.kernel.rows, self.rng.below(4));
        if rows == axes {
            return self.expression(axes, depth);
        }
        let row = self.reduction(rows, axes - rows, depth.min(2));
        if self.rng.one_in(3) {
            self.store(rows, row.0);
        }
        let element = self.expression(axes, depth.min(1));
        self.combine(row, element)
    }

    fn store(&mut self, axes: AxisSet, value: NodeId) {
        let order = self.some_of(axes, usize::MAX);
        let (mut shape, mut positions) = (self.shape(&order), along(&order));
        match positions.first_mut().map(|position| (position, self.rng.below(10))) {
            Some((position, 0)) => position.affine.constant = self.rng.pick(&[-1, 2]),
            Some((position, 1)) => {
                let size = shape[0];
                *position =
                    looked_up(self.case.input(DType::I32, &order[..1], |at| (size - at) as f64));
                shape[0] += self.rng.below(2);
            }
            _ => {}
        }
        let buffer = self.array(self.dtype, &shape, false, 4);
        self.case.sink(buffer, positions, value, None);
        self.case.kernel.sinks.last_mut().unwrap().axes = axes;
    }

    fn map(mut self) -> Case {
        let axes = self.case.kernel.axes;
        if self.rng.one_in(2) {
            self.case.kernel.rows = self.some_of(axes, 2).into_iter().collect();
        }
        // Each of these is read, and overwritten with a value that may be another's old one.
        let mut updated = Vec::new();
        while updated.len() < 2 && self.rng.one_in(3) {
            let order = self.some_of(axes, usize::MAX);
            let buffer = self.array(self.dtype, &self.shape(&order), false, 4);
            updated.push((buffer, along(&order), self.case.load(buffer, along(&order))));
        }
        for (buffer, positions, _) in updated.clone() {
            let old = (updated[self.rng.below(updated.len())].2, 3.0);
            let other = self.value();
            let value = if self.rng.one_in(3) { old } else { self.combine(old, other) };
            self.case.sink(buffer, positions, value.0, None);
        }
        while self.case.kernel.sinks.is_empty() || self.rng.one_in(4) {
            let (value, _) = self.value();
            self.store(axes, value);
        }
        self.case
    }

    fn scatter(mut self) -> Case {
        let axes = self.case.kernel.axes;
        let mut value = self.expression(axes, 1);
        if value.1 * axes.points(&self.case.kernel.sizes) as f64 >= EXACT {
            self.values.clear();
            value = self.leaf(axes);
        }
        let order = self.some_of(axes, 5);
        let (buffer, positions) = self.place(&order, axes, 2, false);
        let merge = self.rng.pick(&[Merge::Sum, Merge::Sum, Merge::Max, Merge::Min]);
        self.case.sink(buffer, positions, value.0, Some(merge));
        self.case
    }
}

fn check(seeds: std::ops::Range<u64>, most_points: usize) {
    for seed in seeds {
        let generator = Generator::new(seed, most_points);
        let mut case = if seed % 4 == 0 { generator.scatter() } else { generator.map() };
        case.kernel.prune();
        case.check(&format!("seed {seed}"));
    }
}

#[test]
fn small_kernels_match_the_reference() {
    check(0..1000, 600);
}

#[test]
fn kernels_of_many_tiles_match_the_reference() {
    check(1000..1120, 20_000);
}

#[test]
#[ignore = "takes minutes; run it with --release"]
fn many_more_kernels_match_the_reference() {
    check(10_000..30_000, 20_000);
    check(30_000..32_000, 400_000);
}
