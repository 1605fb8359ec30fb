//! Recognises a kernel that is a matrix product, so that a device can hand it to a library.

use super::{Address, Axis, AxisSet, Buffer, BufferId, Nest, Node, NodeId, NodeKind, Reduce};
use crate::{DType, Merge, Op};

/// `out[row, column] = sum(|k| left[row, k] * right[k, column])`, for each point of `batches`.
#[derive(Clone, Debug)]
pub struct Product {
    /// The compute type. Any of the three buffers may hold a half if it is `f32`.
    pub dtype: DType,
    /// The number of rows of `left` and `out`; more than 1.
    pub rows: usize,
    /// The number of columns of `right` and `out`; more than 1.
    pub columns: usize,
    /// The length of the sum.
    pub depth: usize,
    /// The first factor.
    pub left: Matrix,
    /// The second factor.
    pub right: Matrix,
    /// The result, which is neither factor's buffer.
    pub out: Matrix,
    /// Further axes of the result.
    pub batches: Vec<Batch>,
    /// Further axes of the sum, whose products add into the same `out`.
    pub sums: Vec<Batch>,
    /// Whether a zero in `left` gives 0 even against an infinity or NaN in `right`.
    pub masked: bool,
}

/// A strided matrix in a buffer. Distances are in elements, and may be 0 or negative.
#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    /// The buffer.
    pub buffer: BufferId,
    /// The type of its elements.
    pub dtype: DType,
    /// From the buffer's address to the first element.
    pub offset: i64,
    /// From one row to the next.
    pub row_step: i64,
    /// From one column to the next.
    pub column_step: i64,
}

/// An axis along which a [`Product`] repeats, with each matrix's step.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    /// How often it repeats.
    pub size: usize,
    /// The step of `left`.
    pub left: i64,
    /// The step of `right`.
    pub right: i64,
    /// The step of `out`.
    pub out: i64,
}

/// The summed axes, the primitive and the two factors, if a node is a sum of products in any order.
fn as_product<A>(nodes: &[Node<A>], id: NodeId) -> Option<(AxisSet, Op, [NodeId; 2])> {
    let NodeKind::Reduce(sum) = &nodes[id].kind else { return None };
    let NodeKind::Apply(function, inputs) = &nodes[sum.input].kind else { return None };
    let (op, factors) = function.as_multiplication()?;
    let is_plain = *sum == Reduce::new(Merge::Sum, sum.over, sum.input);
    is_plain.then(|| (sum.over, op, factors.map(|input| inputs[input].node)))
}

impl Nest {
    /// This kernel as a matrix product, if it is nothing else.
    pub fn product(&self, buffers: &[Buffer]) -> Option<Product> {
        let [sink] = &self.sinks[..] else { return None };
        let sum = &self.nodes[sink.value];
        let (over, op, factors) = as_product(&self.nodes, sink.value)?;
        let [NodeKind::Load(left), NodeKind::Load(right)] =
            factors.map(|factor| &self.nodes[factor].kind)
        else {
            return None;
        };
        let out = &sink.place;
        let is_guarded = [left, right, out].iter().any(|place| !place.guarded.is_empty());
        let is_in_place = out.buffer == left.buffer || out.buffer == right.buffer;
        if sink.scatter.is_some() || sum.axes != self.axes || is_guarded || is_in_place {
            return None;
        }

        let longest = |axes: AxisSet| axes.iter().max_by_key(|&axis| self.sizes[axis]);
        let row = longest((self.axes & left.offset.axes()) - right.offset.axes())?;
        let column = longest((self.axes & right.offset.axes()) - left.offset.axes())?;
        let depth = longest(over)?;
        let matrix = |place: &Address, row: Axis, column: Axis| Matrix {
            buffer: place.buffer,
            dtype: buffers[place.buffer].dtype,
            offset: place.offset.constant,
            row_step: place.offset.step(row),
            column_step: place.offset.step(column),
        };
        let batches = |axes: AxisSet| {
            let batch = |axis| Batch {
                size: self.sizes[axis],
                left: left.offset.step(axis),
                right: right.offset.step(axis),
                out: out.offset.step(axis),
            };
            axes.iter().map(batch).collect()
        };
        Some(Product {
            dtype: sum.dtype,
            rows: self.sizes[row],
            columns: self.sizes[column],
            depth: self.sizes[depth],
            left: matrix(left, row, depth),
            right: matrix(right, depth, column),
            out: matrix(out, row, column),
            batches: batches(self.axes - AxisSet::of(row) - AxisSet::of(column)),
            sums: batches(over - AxisSet::of(depth)),
            masked: op == Op::MaskedMul,
        })
    }
}
