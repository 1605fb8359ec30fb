//! Evaluates a kernel point by point in `f64`, with no tiles and no merged axes.

use super::case::{Array, rounded};
use crate::Op;
use crate::body::Instruction;
use crate::kernel::{Access, AxisSet, Kernel, NodeId, NodeKind, Position};

/// Every node's value at every point of its axes.
struct Tables<'a> {
    kernel: &'a Kernel,
    arrays: &'a [Array],
    tables: Vec<Vec<f64>>,
    /// Of each table, as axes and sizes.
    shapes: Vec<Vec<(usize, usize)>>,
}

/// The values of each array afterwards.
pub fn run(kernel: &Kernel, arrays: &[Array]) -> Vec<Vec<f64>> {
    let shapes = kernel.nodes.iter().map(|node| shape(kernel, node.axes)).collect();
    let mut tables = Tables { kernel, arrays, tables: Vec::new(), shapes };
    let mut point = vec![0; kernel.sizes.len()];
    for id in 0..kernel.nodes.len() {
        let mut table = Vec::new();
        for_each(&tables.shapes[id], &mut point, &mut |point| {
            table.push(tables.evaluate(id, point))
        });
        tables.tables.push(table);
    }
    let mut values: Vec<_> = arrays.iter().map(|array| array.values.clone()).collect();
    for sink in &kernel.sinks {
        let (values, dtype) = (&mut values[sink.place.buffer], arrays[sink.place.buffer].dtype);
        for_each(&shape(kernel, sink.axes), &mut point, &mut |point| {
            if let Some(at) = tables.element(&sink.place, point) {
                let value = tables.get(sink.value, point);
                values[at] = sink.scatter.map_or(value, |it| apply(it.op(), values[at], value));
            }
        });
        values.iter_mut().for_each(|value| *value = rounded(*value, dtype));
    }
    values
}

fn shape(kernel: &Kernel, axes: AxisSet) -> Vec<(usize, usize)> {
    axes.iter().map(|axis| (axis, kernel.sizes[axis])).collect()
}

fn for_each(shape: &[(usize, usize)], point: &mut [usize], visit: &mut dyn FnMut(&mut [usize])) {
    let Some((&(axis, size), inner)) = shape.split_first() else { return visit(point) };
    for position in 0..size {
        point[axis] = position;
        for_each(inner, point, visit);
    }
}

fn apply(op: Op, a: f64, b: f64) -> f64 {
    match op {
        Op::MaskedMul if a == 0.0 => 0.0,
        _ if a.is_nan() || b.is_nan() => f64::NAN,
        Op::Add => a + b,
        Op::Mul | Op::MaskedMul => a * b,
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        _ => panic!("no test uses {op:?}"),
    }
}

impl Tables<'_> {
    fn get(&self, id: NodeId, point: &[usize]) -> f64 {
        let mut at = 0;
        for &(axis, size) in &self.shapes[id] {
            at = at * size + point[axis];
        }
        self.tables[id][at]
    }

    fn position(&self, position: &Position, point: &[usize]) -> i128 {
        let mut sum = i128::from(position.affine.constant);
        for &(axis, step) in position.affine.steps.as_slice() {
            sum += i128::from(step) * point[axis] as i128;
        }
        for &(id, factor) in &position.lookups {
            sum += i128::from(factor) * self.get(id, point) as i128;
        }
        sum
    }

    fn element(&self, place: &Access, point: &[usize]) -> Option<usize> {
        let array = &self.arrays[place.buffer];
        let mut at = array.origin as isize;
        for (axis, position) in place.positions.iter().enumerate() {
            let position = self.position(position, point);
            if position < 0 || position >= array.shape[axis] as i128 {
                return None;
            }
            at += position as isize * array.strides[axis];
        }
        Some(at as usize)
    }

    fn evaluate(&self, id: NodeId, point: &mut [usize]) -> f64 {
        let node = &self.kernel.nodes[id];
        let value = match &node.kind {
            NodeKind::Number(value, _) => value.to_f64(),
            NodeKind::Position(position) => self.position(position, point) as f64,
            NodeKind::Load(place) => {
                self.element(place, point).map_or(0.0, |at| self.arrays[place.buffer].values[at])
            }
            NodeKind::Apply(function, inputs) => {
                let Some(&Instruction::Op(op, ..)) = function.body.last() else {
                    panic!("one primitive")
                };
                apply(op, self.get(inputs[0].node, point), self.get(inputs[1].node, point))
            }
            NodeKind::Reduce(reduce) => {
                let mut total = reduce.merge.start(node.dtype).to_f64();
                for_each(&shape(self.kernel, reduce.over), point, &mut |point| {
                    total = apply(reduce.merge.op(), total, self.get(reduce.input, point));
                });
                total
            }
            NodeKind::Carried => panic!("recurrences are compared with loops of their own"),
        };
        rounded(value, node.dtype)
    }
}
