//! Bounds on the integers that a kernel computes, from bounds on those that it loads. They prove
//! positions to be in range without running anything.

use super::{Access, BufferId, Course, Function, Kernel, NodeKind, Position, Reduce};
use crate::body::{Conversion, Instruction};
use crate::{DType, Merge, Number, Op};

/// The integers from `least` to `greatest`, both included. A `bool` is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    /// No value is below it.
    pub least: i128,
    /// No value is above it.
    pub greatest: i128,
}

/// None for a float, or where nothing is known.
type Known = Option<Interval>;

impl Interval {
    /// One value.
    pub const fn only(value: i128) -> Self {
        Self { least: value, greatest: value }
    }

    /// Every value of a dtype; none for a float.
    pub fn of(dtype: DType) -> Option<Self> {
        dtype.integer_range().map(|(least, greatest)| Self { least, greatest })
    }

    /// The shortest that holds both.
    pub fn union(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) }
    }

    fn is_within(self, other: Self) -> bool {
        self.union(other) == other
    }

    /// The results of an operation that rises or falls with each argument, at any value of the other.
    fn corners(self, other: Self, op: fn(i128, i128) -> Option<i128>) -> Known {
        let row =
            |a| Some(Self::only(op(a, other.least)?).union(Self::only(op(a, other.greatest)?)));
        Some(row(self.least)?.union(row(self.greatest)?))
    }
}

/// Values that pass their dtype wrap or saturate, and may then be any of it.
fn in_dtype(known: Known, dtype: DType) -> Known {
    let all = Interval::of(dtype)?;
    Some(known.filter(|known| known.is_within(all)).unwrap_or(all))
}

fn number(number: Number) -> Known {
    if let Number::Int(value) = number { Some(Interval::only(value)) } else { None }
}

impl Kernel {
    /// Bounds on what each sink stores, given each buffer's shape and the bounds on its elements.
    pub fn stored_intervals<'a>(
        &self,
        buffer: impl Fn(BufferId) -> (&'a [usize], Option<Interval>),
    ) -> Vec<Option<Interval>> {
        let mut nodes: Vec<Known> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let known = match &node.kind {
                _ if node.dtype.is_float() => None,
                NodeKind::Number(value, _) => number(*value),
                NodeKind::Position(position) => self.position_interval(position, &nodes),
                NodeKind::Load(place) => {
                    let (shape, elements) = buffer(place.buffer);
                    let may_miss = !self.stays_inside(place, shape, &nodes);
                    elements.map(|it| if may_miss { it.union(Interval::only(0)) } else { it })
                }
                NodeKind::Apply(function, inputs) => {
                    function.interval(|input| nodes[inputs[input].node])
                }
                NodeKind::Reduce(reduce) => self.reduced_interval(reduce, node.dtype, &nodes),
                NodeKind::Carried => None,
            };
            nodes.push(in_dtype(known, node.dtype));
        }
        let stored = self.sinks.iter().map(|sink| match sink.scatter {
            Some(Merge::Sum | Merge::Prod) => Interval::of(self.nodes[sink.value].dtype),
            Some(Merge::Min | Merge::Max) | None => nodes[sink.value],
        });
        stored.collect()
    }

    fn stays_inside(&self, place: &Access, shape: &[usize], nodes: &[Known]) -> bool {
        place.positions.iter().zip(shape).all(|(position, &size)| {
            let axis = Interval { least: 0, greatest: size as i128 - 1 };
            self.position_interval(position, nodes).is_some_and(|it| it.is_within(axis))
        })
    }

    fn position_interval(&self, position: &Position, nodes: &[Known]) -> Known {
        let axes = position.affine.steps.iter().map(|&(axis, step)| {
            let whole = 0..self.sizes[axis];
            // Outside its limit, a loop has no effect.
            let limited = self.limit(axis).filter(|limit| limit.is_ragged).and_then(|limit| {
                let [start, end] = limit.ends.map(|end| *nodes.get(end)?);
                Some(limit.positions([start?.least as i64, end?.greatest as i64], whole.end))
            });
            let span = limited.filter(|span| !span.is_empty()).unwrap_or(whole);
            (Some(Interval { least: span.start as i128, greatest: span.end as i128 - 1 }), step)
        });
        let mut terms =
            axes.chain(position.lookups.iter().map(|&(node, factor)| (nodes[node], factor)));
        terms.try_fold(Interval::only(position.affine.constant.into()), |sum, (term, factor)| {
            let term = term?.corners(Interval::only(factor.into()), i128::checked_mul)?;
            sum.corners(term, i128::checked_add)
        })
    }

    fn reduced_interval(&self, reduce: &Reduce, dtype: DType, nodes: &[Known]) -> Known {
        let is_narrowed = reduce.limit.is_some() || reduce.share.is_some();
        // `argmax`'s rebase computes nothing: it drops the parts that lack the extreme.
        let mut rebase = reduce.rebase.iter().flat_map(|rebase| rebase.function.body);
        let gives_an_input = rebase.all(|instruction| match instruction {
            Instruction::Op(op, ..) => *op == Op::Select || op.row().gives_bool,
            _ => true,
        });
        match (&reduce.course, reduce.merge) {
            (Some(Course::Ranks { gives_position: true, .. }), _) if !is_narrowed => {
                Some(Interval { least: 0, greatest: self.sizes[reduce.axis()] as i128 - 1 })
            }
            (Some(Course::Ranks { .. }), _) if !is_narrowed => nodes[reduce.input],
            (None, Merge::Min | Merge::Max) if gives_an_input => {
                let of_nothing = number(reduce.merge.start(dtype)).filter(|_| is_narrowed);
                Some(of_nothing.into_iter().fold(nodes[reduce.input]?, Interval::union))
            }
            _ => None,
        }
    }
}

impl Function {
    fn interval(&self, input: impl Fn(usize) -> Known) -> Known {
        let mut values: Vec<Known> = Vec::with_capacity(self.body.len());
        for instruction in self.body {
            let known = match *instruction {
                Instruction::Input(place, ..) => input(place),
                Instruction::Literal(value, _) => number(value),
                Instruction::Convert(Conversion::ConvertGradient, ..) => None,
                Instruction::Convert(_, from, _) => values[from],
                Instruction::Op(Op::Select, choice, _) => {
                    let branch = |holds: bool| {
                        let at = choice[if holds { 1 } else { 2 }];
                        Some(self.narrowed((at, values[at]?), (choice[0], holds), &values))
                    };
                    match values[choice[0]] {
                        Some(test) if test.least == test.greatest => branch(test.least != 0),
                        _ => branch(true).zip(branch(false)).map(|(a, b)| a.union(b)),
                    }
                }
                Instruction::Op(op, arguments, _) => {
                    let [first, last] = [0, arguments.len() - 1].map(|at| values[arguments[at]]);
                    first.zip(last).and_then(|(first, last)| operation(op, first, last))
                }
            };
            values.push(in_dtype(known, self.dtypes[instruction.ty()]));
        }
        values.pop()?
    }

    /// The bounds on an instruction's value where a condition holds or fails, as in `clamp`.
    fn narrowed(
        &self,
        (at, own): (usize, Interval),
        (condition, holds): (usize, bool),
        values: &[Known],
    ) -> Interval {
        let Instruction::Op(op, arguments, _) = self.body[condition] else { return own };
        let (mut low, mut high, mut gap) = match (op, &arguments[..], holds) {
            (Op::And, _, true) | (Op::Or, _, false) => {
                // Only tests of its own, or shared ones could take exponential time.
                let is_test = |&&part: &&usize| {
                    !matches!(self.body[part], Instruction::Op(Op::And | Op::Or, ..))
                };
                let tests = arguments.iter().filter(is_test);
                return tests
                    .fold(own, |own, &test| self.narrowed((at, own), (test, holds), values));
            }
            (Op::Lt, &[a, b], _) | (Op::Gt, &[b, a], _) => (a, b, 1),
            (Op::Le, &[a, b], _) | (Op::Ge, &[b, a], _) => (a, b, 0),
            _ => return own,
        };
        if !holds {
            (low, high, gap) = (high, low, 1 - gap);
        }
        let narrowed = match (values[low], values[high]) {
            (_, Some(above)) if self.origin(low) == self.origin(at) => {
                Interval { greatest: own.greatest.min(above.greatest - gap), ..own }
            }
            (Some(below), _) if self.origin(high) == self.origin(at) => {
                Interval { least: own.least.max(below.least + gap), ..own }
            }
            _ => own,
        };
        if narrowed.least <= narrowed.greatest { narrowed } else { own }
    }
}

/// A primitive on integers. With one argument, `b` is `a`.
fn operation(op: Op, a: Interval, b: Interval) -> Known {
    let are_natural = a.least >= 0 && b.least >= 0;
    match op {
        Op::Add => a.corners(b, i128::checked_add),
        Op::Sub => a.corners(b, i128::checked_sub),
        Op::Mul | Op::MaskedMul => a.corners(b, i128::checked_mul),
        Op::Neg => Interval::only(0).corners(a, i128::checked_sub),
        Op::Div if b.least > 0 => a.corners(b, i128::checked_div),
        Op::Rem if b.least > 0 => Some(Interval {
            least: a.least.clamp(1 - b.greatest, 0),
            greatest: a.greatest.clamp(0, b.greatest - 1),
        }),
        Op::Shr if are_natural && b.greatest < 128 => a.corners(b, |a, b| Some(a >> b)),
        Op::BitAnd if b.least >= 0 => Some(Interval { least: 0, ..b }),
        Op::Min | Op::And => a.corners(b, |a, b| Some(a.min(b))),
        Op::Max | Op::Or => a.corners(b, |a, b| Some(a.max(b))),
        Op::Not => Interval::only(1).corners(a, i128::checked_sub),
        Op::Lt => a.corners(b, |a, b| Some((a < b).into())),
        Op::Le => a.corners(b, |a, b| Some((a <= b).into())),
        Op::Gt => a.corners(b, |a, b| Some((a > b).into())),
        Op::Ge => a.corners(b, |a, b| Some((a >= b).into())),
        Op::Eq | Op::Ne if a.greatest < b.least || b.greatest < a.least => {
            Some(Interval::only((op == Op::Ne).into()))
        }
        Op::Abs if are_natural => Some(a),
        Op::Floor | Op::Ceil | Op::Round | Op::Trunc => Some(a),
        _ => None,
    }
}

#[test]
fn each_operation_holds_all_its_results() {
    type Exact = fn(i128, i128) -> Option<i128>;
    let exact: [(Op, Exact); 16] = [
        (Op::Add, i128::checked_add),
        (Op::Sub, i128::checked_sub),
        (Op::Mul, i128::checked_mul),
        (Op::Neg, |a, _| Some(-a)),
        (Op::Div, |a, b| a.checked_div(b).or(Some(0))),
        (Op::Rem, |a, b| a.checked_rem(b).or(Some(0))),
        (Op::Shr, |a, b| a.checked_shr(b.try_into().ok()?)),
        (Op::BitAnd, |a, b| Some(a & b)),
        (Op::Min, |a, b| Some(a.min(b))),
        (Op::Max, |a, b| Some(a.max(b))),
        (Op::Lt, |a, b| Some((a < b).into())),
        (Op::Le, |a, b| Some((a <= b).into())),
        (Op::Gt, |a, b| Some((a > b).into())),
        (Op::Ge, |a, b| Some((a >= b).into())),
        (Op::Ne, |a, b| Some((a != b).into())),
        (Op::Abs, |a, _| Some(a.abs())),
    ];
    let intervals =
        || (-4..5).flat_map(|least| (least..5).map(move |greatest| Interval { least, greatest }));
    for (op, exact) in exact {
        let pairs = intervals().flat_map(|a| intervals().map(move |b| (a, b)));
        let bounded: Vec<_> =
            pairs.filter_map(|(a, b)| Some((a, b, operation(op, a, b)?))).collect();
        assert!(!bounded.is_empty(), "{op:?}");
        for (a, b, bounds) in bounded {
            let results = (a.least..=a.greatest)
                .flat_map(|x| (b.least..=b.greatest).map(move |y| exact(x, y)));
            assert!(
                results.flatten().all(|it| Interval::only(it).is_within(bounds)),
                "{op:?} {a:?} {b:?}"
            );
        }
    }
}
