//! Finds what a kernel's integers and conditions amount to around the middle of its box.
//!
//! Arithmetic on indices is affine piece by piece. Each `min`, `%` or comparison is decided as it is
//! at the middle, and leaves a limit that tells how far that decision holds.

use crate::body::{Conversion, Instruction};
use crate::kernel::{Affine, Function, Kernel, NodeKind, Position};
use crate::{DType, Number, Op};

/// An integer, or a `bool` as 0 or 1, over a part of the box.
#[derive(Clone)]
pub(super) struct Piece {
    pub value: Affine,
    /// The part is where none of these is negative.
    pub limits: Vec<Affine>,
}

impl Piece {
    /// Whether it covers a box of these sizes.
    pub fn is_everywhere(&self, sizes: &[usize]) -> bool {
        self.limits.iter().all(|limit| limit.range(sizes).0 >= 0)
    }

    /// Keeps only the part in which the value is a position in an axis of this size.
    pub fn keep_below(&mut self, size: usize) {
        self.limits.push(self.value.clone());
        self.limits.extend(Affine::constant(size as i64 - 1).plus(-1, &self.value));
    }
}

/// For each node that depends on indices and plain integers alone, its piece at the middle.
pub(super) fn at_middle(kernel: &Kernel) -> Vec<Option<Piece>> {
    let mut known: Vec<Option<Piece>> = Vec::with_capacity(kernel.nodes.len());
    for node in &kernel.nodes {
        known.push(match &node.kind {
            NodeKind::Number(_, Some(operand)) if operand.is_loose => None,
            NodeKind::Number(number, _) => constant(*number, node.dtype),
            NodeKind::Position(position) => of_position(position, &known),
            NodeKind::Apply(function, inputs) if !node.dtype.is_float() => {
                let input = |place: usize| known[inputs[place].node].clone();
                evaluate(function, input, &kernel.sizes).pop().flatten()
            }
            NodeKind::Load(_) | NodeKind::Apply(..) | NodeKind::Reduce(_) | NodeKind::Carried => {
                None
            }
        });
    }
    known
}

/// A position, if all that it looks up is known.
pub(super) fn of_position(position: &Position, known: &[Option<Piece>]) -> Option<Piece> {
    let mut sum = Piece { value: position.affine.clone(), limits: Vec::new() };
    for &(node, factor) in &position.lookups {
        let term = known[node].as_ref()?;
        sum.value = sum.value.plus(factor, &term.value)?;
        sum.limits.extend_from_slice(&term.limits);
    }
    // Far from overflow, no later arithmetic on it need check.
    let is_modest = |number: i64| i32::try_from(number >> 16).is_ok();
    let mut steps = sum.value.steps.iter();
    (is_modest(sum.value.constant) && steps.all(|step| i16::try_from(step.1).is_ok()))
        .then_some(sum)
}

fn constant(number: Number, dtype: DType) -> Option<Piece> {
    let Number::Int(value) = number else { return None };
    let value = i64::try_from(value).ok().filter(|_| !dtype.is_float() && number.fits(dtype))?;
    Some(Piece { value: Affine::constant(value), limits: Vec::new() })
}

/// The piece of each instruction of a body.
pub(super) fn evaluate(
    function: &Function,
    input: impl Fn(usize) -> Option<Piece>,
    sizes: &[usize],
) -> Vec<Option<Piece>> {
    let of_instruction = |instruction: &Instruction, pieces: &[Option<Piece>]| {
        let dtype = function.dtypes[instruction.ty()];
        let (least, greatest) = dtype.integer_range()?;
        let arguments = instruction.arguments().iter().map(|&at| pieces[at].as_ref());
        let arguments: Vec<&Piece> = arguments.collect::<Option<_>>()?;
        let piece = match *instruction {
            Instruction::Input(place, ..) => input(place)?,
            Instruction::Literal(number, _) => constant(number, dtype)?,
            Instruction::Convert(Conversion::ConvertGradient, ..) => return None,
            Instruction::Convert(..) => arguments[0].clone(),
            Instruction::Op(Op::Select, ..) => {
                let mut chosen =
                    arguments[if arguments[0].value.constant != 0 { 1 } else { 2 }].clone();
                chosen.limits.extend_from_slice(&arguments[0].limits);
                chosen
            }
            Instruction::Op(op, ..) => {
                let limits = arguments.iter().flat_map(|it| it.limits.clone()).collect();
                let mut decider = Decider { sizes, limits };
                let values: Vec<_> = arguments.iter().map(|it| &it.value).collect();
                let value = decider.apply(op, &values)?;
                Piece { value, limits: decider.limits }
            }
        };
        // A value that wraps somewhere is not affine, and a `bool` that varies is no decision.
        let (low, high) = piece.value.range(sizes);
        let is_decided = dtype != DType::Bool || piece.value.steps.is_empty();
        let is_sound =
            least <= low && high <= greatest && is_decided && piece.limits.len() <= MOST_LIMITS;
        is_sound.then_some(piece)
    };
    let mut pieces = Vec::with_capacity(function.body.len());
    for instruction in function.body {
        pieces.push(of_instruction(instruction, &pieces));
    }
    pieces
}

/// A value that is used twice brings its limits twice, so a long body could have very many.
const MOST_LIMITS: usize = 64;

struct Decider<'a> {
    sizes: &'a [usize],
    limits: Vec<Affine>,
}

impl Decider<'_> {
    fn apply(&mut self, op: Op, arguments: &[&Affine]) -> Option<Affine> {
        let zero = Affine::default();
        let truth = |holds: bool| Some(Affine::constant(holds.into()));
        match (op, arguments) {
            (Op::Add, &[a, b]) => a.clone().plus(1, b),
            (Op::Sub, &[a, b]) => a.clone().plus(-1, b),
            (Op::Neg, &[a]) => zero.plus(-1, a),
            (Op::Mul, &[a, b]) if b.steps.is_empty() => zero.plus(b.constant, a),
            (Op::Mul, &[a, b]) if a.steps.is_empty() => zero.plus(a.constant, b),
            (Op::Abs, &[a]) => {
                zero.clone().plus(if self.is_at_least(a, &zero)? { 1 } else { -1 }, a)
            }
            (Op::Min, &[a, b]) => Some(if self.is_at_least(a, b)? { b } else { a }.clone()),
            (Op::Max, &[a, b]) => Some(if self.is_at_least(a, b)? { a } else { b }.clone()),
            (Op::Ge, &[a, b]) | (Op::Le, &[b, a]) => truth(self.is_at_least(a, b)?),
            (Op::Lt, &[a, b]) | (Op::Gt, &[b, a]) => truth(!self.is_at_least(a, b)?),
            (Op::Eq | Op::Ne, &[a, b]) => {
                // Where one side is the greater, only that limit matters.
                let (high, low) = if self.middle(a) >= self.middle(b) { (a, b) } else { (b, a) };
                let is_equal = self.is_at_least(low, high)? && self.is_at_least(high, low)?;
                truth(is_equal == (op == Op::Eq))
            }
            (Op::And, &[a, b]) => truth(a.constant != 0 && b.constant != 0),
            (Op::Or, &[a, b]) => truth(a.constant != 0 || b.constant != 0),
            (Op::Not, &[a]) => truth(a.constant == 0),
            (Op::Div | Op::Rem, &[a, b]) if b.steps.is_empty() && b.constant > 0 => {
                let quotient = i64::try_from(self.middle(a) / i128::from(b.constant)).ok()?;
                let rest = a.clone().plus(-quotient, b)?;
                // The quotient is truncated, so the rest has the sign of the dividend.
                let least = if quotient > 0 { 0 } else { 1 - b.constant };
                let greatest = if quotient < 0 { 0 } else { b.constant - 1 };
                self.is_at_least(&rest, &Affine::constant(least))?;
                self.is_at_least(&Affine::constant(greatest), &rest)?;
                Some(if op == Op::Rem { rest } else { Affine::constant(quotient) })
            }
            _ => None,
        }
    }

    fn middle(&self, value: &Affine) -> i128 {
        let terms = value
            .steps
            .iter()
            .map(|&(axis, step)| i128::from(step) * (self.sizes[axis] / 2) as i128);
        i128::from(value.constant) + terms.sum::<i128>()
    }

    /// Whether `a >= b` at the middle. It notes the limit of that answer.
    fn is_at_least(&mut self, a: &Affine, b: &Affine) -> Option<bool> {
        let excess = a.clone().plus(-1, b)?;
        let holds = self.middle(&excess) >= 0;
        self.limits.push(if holds { excess } else { Affine::constant(-1).plus(-1, &excess)? });
        Some(holds)
    }
}
