//! Constant folding.
//!
//! The dtype is mostly unknown, so it folds only what is exact in every dtype that the node could
//! have. That removes the cases in slopes that a literal rules out; LLVM and NVRTC fold the rest.

use crate::ir::{Conversion, DType, Family, Graph, Node, NodeId, Number, Op, TypeId};

pub fn fold(graph: &mut Graph, id: NodeId) -> Option<NodeId> {
    let ty = graph.ty(id);
    let number = match graph.node(id) {
        &Node::Convert(Conversion::Convert, input, _) => {
            let number = graph.number(input)?;
            is_exact(graph, number, graph.ty(input)).then_some(number)?
        }
        Node::Op(op, arguments) => match identity(graph, *op, arguments) {
            Some(same) => return Some(same),
            None => evaluate(graph, *op, arguments).filter(|&n| is_exact(graph, n, ty))?,
        },
        _ => return None,
    };
    Some(graph.add(Node::Literal(number, ty)))
}

/// Whether the type certainly holds the number as it is.
fn is_exact(graph: &Graph, number: Number, ty: TypeId) -> bool {
    let single = |value: f64| value.is_finite() && f64::from(value as f32) == value;
    match (number, graph.types.dtype(ty), graph.types.family(ty)) {
        (Number::Float(value), Some(DType::F64), _) => value.is_finite(),
        (Number::Float(value), ..) => single(value),
        (Number::Int(value), _, Some(Family::Float)) => value.abs() <= 1 << 24,
        (Number::Int(value), Some(dtype), _) => dtype.holds(value),
        (Number::Int(value), ..) => (0..=127).contains(&value),
    }
}

/// The argument that the result always equals, to the bit.
fn identity(graph: &Graph, op: Op, arguments: &[NodeId]) -> Option<NodeId> {
    use Op::{And, Div, MaskedMul, Mul, Neg, Or, Select, Sub};
    let is = |id, value| graph.is_number(id, value);
    Some(match (op, arguments) {
        (Select, &[condition, a, b]) if a == b || is(condition, 1.0) => a,
        (Select, &[condition, _, b]) if is(condition, 0.0) => b,
        (Mul | Div | And, &[x, one]) | (Mul | MaskedMul | And, &[one, x]) if is(one, 1.0) => x,
        (Sub | Or, &[x, zero]) | (Or, &[zero, x]) if is(zero, 0.0) => x,
        (MaskedMul | And, &[zero, _]) | (And, &[_, zero]) if is(zero, 0.0) => zero,
        (Neg, &[negated]) => match graph.node(negated) {
            Node::Op(Neg, inner) => inner[0],
            _ => return None,
        },
        _ => return None,
    })
}

fn evaluate(graph: &Graph, op: Op, arguments: &[NodeId]) -> Option<Number> {
    let &[left, right] = arguments else { return None };
    let ty = graph.ty(left);
    // So few digits that their sums and products are exact in an `f64`.
    let short = |number: &Number| {
        let scaled = number.to_f64() * 1024.0;
        is_exact(graph, *number, ty) && scaled.abs() <= f64::from(1 << 26) && scaled.fract() == 0.0
    };
    let (left, right) = (graph.number(left).filter(short)?, graph.number(right).filter(short)?);
    let (a, b) = (left.to_f64(), right.to_f64());
    let value = match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::Eq => return Some(Number::Int((a == b).into())),
        Op::Ne => return Some(Number::Int((a != b).into())),
        Op::Lt => return Some(Number::Int((a < b).into())),
        Op::Le => return Some(Number::Int((a <= b).into())),
        Op::Gt => return Some(Number::Int((a > b).into())),
        Op::Ge => return Some(Number::Int((a >= b).into())),
        _ => return None,
    };
    match graph.types.family(ty)? {
        Family::Float => Some(Number::Float(value)),
        Family::Integer => Some(Number::Int(value as i128)),
        Family::Bool => None,
    }
}
