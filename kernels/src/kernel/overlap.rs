//! Finds the pairs of axes that some nodes see only through a sum, as a convolution's input sees `i + p`.

use super::{Affine, Axis, AxisSet, Function, Nest, NodeId, NodeKind, Position};
use crate::body::Instruction;
use crate::{Number, Op};

/// A step along `coarse` has the effect of `ratio` steps along `fine`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overlap {
    /// It is longer than `ratio`, so the sums have no gaps, and repeat.
    pub fine: Axis,
    /// The other axis.
    pub coarse: Axis,
    /// Not 0.
    pub ratio: i64,
}

/// What becomes of a value if one step along `coarse` is traded for `ratio` along `fine`.
#[derive(Clone, Copy, PartialEq)]
enum Drift {
    /// It is this integer everywhere.
    Constant(i64),
    /// It rises by so much.
    By(i64),
}

impl Drift {
    fn amount(self) -> i64 {
        match self {
            Self::Constant(_) => 0,
            Self::By(amount) => amount,
        }
    }
}

impl Overlap {
    /// Both axes.
    pub fn axes(&self) -> AxisSet {
        AxisSet::of(self.fine) | AxisSet::of(self.coarse)
    }

    fn of_affine(&self, affine: &Affine) -> Option<i64> {
        affine.step(self.fine).checked_mul(self.ratio)?.checked_sub(affine.step(self.coarse))
    }

    fn of_position(&self, position: &Position, known: &[Option<Drift>]) -> Option<i64> {
        let is_still = position.inputs().all(|id| known[id].is_some_and(|it| it.amount() == 0));
        self.of_affine(&position.affine).filter(|_| is_still)
    }
}

impl Nest {
    /// The overlaps that leave all these nodes unchanged. No two share an axis.
    pub fn overlaps(&self, roots: &[NodeId]) -> Vec<Overlap> {
        let cone = self.cone(roots.iter().copied());
        let mut found = Vec::<Overlap>::new();
        for &id in &cone {
            let NodeKind::Load(place) = &self.nodes[id].kind else { continue };
            let steps = self.nodes[id].axes.iter().map(|axis| (axis, place.unguarded_step(axis)));
            let mut steps: Vec<_> = steps.filter(|it| it.1 != 0).collect();
            // Of two axes with equal steps, the longer is the fine one.
            steps.sort_by_key(|&(axis, step)| (step.unsigned_abs(), !self.sizes[axis]));
            for (at, &(fine, short)) in steps.iter().enumerate() {
                for &(coarse, long) in &steps[at + 1..] {
                    let overlap = Overlap { fine, coarse, ratio: long.wrapping_div(short) };
                    if overlap.ratio.unsigned_abs() < self.sizes[fine] as u64
                        && found.iter().all(|it| (it.axes() & overlap.axes()).is_empty())
                        && self.is_still(&cone, roots, overlap)
                    {
                        found.push(overlap);
                    }
                }
            }
        }
        found
    }

    fn is_still(&self, cone: &[NodeId], roots: &[NodeId], overlap: Overlap) -> bool {
        let mut known = vec![None; self.nodes.len()];
        for &id in cone {
            known[id] = match &self.nodes[id].kind {
                NodeKind::Number(_, Some(operand)) if operand.is_loose => Some(Drift::By(0)),
                NodeKind::Number(number, _) => Some(constant(*number)),
                NodeKind::Position(position) => {
                    overlap.of_position(position, &known).map(Drift::By)
                }
                NodeKind::Load(place) => {
                    let guards =
                        place.guarded.iter().map(|it| overlap.of_position(&it.position, &known));
                    let mut all = guards.chain([overlap.of_affine(&place.offset)]);
                    all.all(|it| it == Some(0)).then_some(Drift::By(0))
                }
                NodeKind::Apply(function, inputs) => of_body(function, |at| known[inputs[at].node]),
                NodeKind::Reduce(_) | NodeKind::Carried => None,
            };
        }
        roots.iter().all(|&id| known[id].is_some_and(|it| it.amount() == 0))
    }
}

fn constant(number: Number) -> Drift {
    match number {
        Number::Int(value) => i64::try_from(value).map_or(Drift::By(0), Drift::Constant),
        Number::Float(_) => Drift::By(0),
    }
}

/// Sums and multiples of an integer drift evenly even where they wrap. Nothing else may see a drift.
fn of_body(function: &Function, input: impl Fn(usize) -> Option<Drift>) -> Option<Drift> {
    let mut all = Vec::<Drift>::with_capacity(function.body.len());
    for (at, instruction) in function.body.iter().enumerate() {
        let arguments: Vec<_> = instruction.arguments().iter().map(|&at| all[at]).collect();
        all.push(match (*instruction, &arguments[..]) {
            (Instruction::Input(place, ..), _) => input(place)?,
            (Instruction::Literal(number, _), _) => constant(number),
            (Instruction::Convert(..), &[from]) if function.origin(at) != at => from,
            (Instruction::Op(Op::Add, ..), &[a, b]) => {
                Drift::By(a.amount().checked_add(b.amount())?)
            }
            (Instruction::Op(Op::Sub, ..), &[a, b]) => {
                Drift::By(a.amount().checked_sub(b.amount())?)
            }
            (Instruction::Op(Op::Neg, ..), &[a]) => Drift::By(a.amount().checked_neg()?),
            (Instruction::Op(Op::Mul, ..), &[a, Drift::Constant(b)] | &[Drift::Constant(b), a]) => {
                Drift::By(a.amount().checked_mul(b)?)
            }
            _ => arguments.iter().all(|it| it.amount() == 0).then_some(Drift::By(0))?,
        });
    }
    all.pop()
}
