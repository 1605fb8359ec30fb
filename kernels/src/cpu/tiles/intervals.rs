//! The least and the greatest value that a test of indices has over a tile, found without its points.

use crate::body::Instruction;
use crate::kernel::{Affine, Function};
use crate::{DType, Number, Op};
use smallvec::SmallVec;

/// Of an integer or a `bool`; none for a float.
pub(super) type Interval = Option<(i128, i128)>;

/// The same if it lies within the type. A value outside has wrapped, and so may be any.
fn within(dtype: DType, interval: Interval) -> Interval {
    let all = if dtype == DType::Bool { (0, 1) } else { dtype.integer_range()? };
    interval.filter(|it| all.0 <= it.0 && it.1 <= all.1).or(Some(all))
}

pub(super) fn of_position(position: &Affine, starts: &[usize], extents: &[usize]) -> Interval {
    let (least, greatest) = position.range(extents);
    let shift: i128 =
        position.steps.iter().map(|&(axis, step)| i128::from(step) * starts[axis] as i128).sum();
    Some((least + shift, greatest + shift))
}

pub(super) fn of_result(function: &Function, input: impl Fn(usize) -> Interval) -> Interval {
    let mut all = SmallVec::<[Interval; 16]>::new();
    for instruction in function.body {
        let dtype = function.dtypes[instruction.ty()];
        let interval = match *instruction {
            Instruction::Input(place, ..) => input(place),
            Instruction::Literal(Number::Int(value), _) => Some((value, value)),
            Instruction::Literal(..) => None,
            Instruction::Convert(_, from, _) => all[from],
            Instruction::Op(Op::Not, arguments, _) if dtype == DType::Bool => {
                all[arguments[0]].map(|it| (1 - it.1, 1 - it.0))
            }
            Instruction::Op(op, arguments, _) => {
                let arguments: Option<SmallVec<[_; 3]>> =
                    arguments.iter().map(|&at| all[at]).collect();
                arguments.and_then(|arguments| after(op, &arguments))
            }
        };
        all.push(within(dtype, interval));
    }
    all[all.len() - 1]
}

fn after(op: Op, arguments: &[(i128, i128)]) -> Interval {
    let test = |always: bool, ever: bool| (i128::from(always), i128::from(ever));
    let is_bool = |it: &(i128, i128)| it.0 >= 0 && it.1 <= 1;
    Some(match (op, arguments) {
        (Op::Add, [a, b]) => (a.0 + b.0, a.1 + b.1),
        (Op::Sub, [a, b]) => (a.0 - b.1, a.1 - b.0),
        (Op::Neg, [a]) => (-a.1, -a.0),
        (Op::Abs, [a]) => (a.0.max(-a.1).max(0), a.1.max(-a.0)),
        (Op::Mul, [a, b] | [b, a]) if b.0 == b.1 && b.0 >= 0 => {
            (a.0.checked_mul(b.0)?, a.1.checked_mul(b.0)?)
        }
        (Op::Div, [a, b]) if b.0 == b.1 && b.0 > 0 => (a.0 / b.0, a.1 / b.0),
        (Op::Min, [a, b]) => (a.0.min(b.0), a.1.min(b.1)),
        (Op::Max, [a, b]) => (a.0.max(b.0), a.1.max(b.1)),
        (Op::And, [a, b]) if is_bool(a) && is_bool(b) => (a.0 & b.0, a.1 & b.1),
        (Op::Or, [a, b]) if is_bool(a) && is_bool(b) => (a.0 | b.0, a.1 | b.1),
        (Op::Lt, [a, b]) | (Op::Gt, [b, a]) => test(a.1 < b.0, a.0 < b.1),
        (Op::Le, [a, b]) | (Op::Ge, [b, a]) => test(a.1 <= b.0, a.0 <= b.1),
        (Op::Eq, [a, b]) => test(a == b && a.0 == a.1, a.0 <= b.1 && b.0 <= a.1),
        (Op::Ne, [a, b]) => test(a.1 < b.0 || b.1 < a.0, a != b || a.0 != a.1),
        _ => return None,
    })
}
