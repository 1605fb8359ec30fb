//! Keeps the values under a maximum or minimum the same in each kernel that computes them.
//!
//! `argmax`, and the gradient of `max`, find the extreme's place by testing for equality. The last
//! bits of a float sum depend on the kernel's tiling, so a sum under an extreme could miss itself.

use super::reads::Reads;
use super::shapes::Shapes;
use super::{Goal, Request};
use crate::program::{Program, Source, Step, TensorId, Value};
use crate::{Op, Reduction};

/// A sum of at most this many terms can be written out.
const SHORT_SUM: usize = 16;
/// A device may split an extreme of this many values into stages, if it has few rows.
const LONG_EXTREME: usize = 256;

/// How a sum gets the same bits wherever it is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Steadying {
    /// Its terms are added one by one, as element-wise operations.
    InOrder,
    Stored,
}

/// The extremes that are tested for equality.
pub(super) struct Compared {
    forward: Vec<TensorId>,
    /// With a gradient, these are all of them.
    pub backward: Vec<TensorId>,
}

impl Compared {
    pub fn find(request: Request<'_>) -> Self {
        let program = request.program;
        let gradients = request.goal.tracked().iter().filter_map(|&at| program.gradient_of(at));
        Self {
            forward: match request.goal {
                Goal::Results { .. } => compared(program, program.outputs()),
                Goal::Gradients { .. } => Vec::new(),
            },
            backward: compared(program, gradients),
        }
    }

    /// The sums that several kernels could compute, given which extremes are stored.
    pub fn sums(
        &self,
        request: Request<'_>,
        shapes: &Shapes<'_>,
        is_stored: impl Fn(TensorId) -> bool,
    ) -> Vec<(TensorId, Steadying)> {
        let Request { program, instance, limits, .. } = request;
        let reduced = |tensor: TensorId| match &program.tensors[tensor].source {
            Source::Reduce(reduction, _, over, _) => Some((*reduction, shapes.points(over))),
            _ => None,
        };
        let is_apart = |&extreme: &TensorId| {
            let is_long = reduced(extreme).is_some_and(|(_, len)| len >= LONG_EXTREME);
            is_stored(extreme) || (is_long && shapes.len(extreme) < limits.many_rows)
        };
        let extremes = self.forward.iter().copied().filter(is_apart).chain(self.backward.clone());
        let mut reads = Reads::of(program, extremes);
        let mut sums = Vec::new();
        for tensor in (0..program.tensors.len()).rev() {
            if !reads.tensors[tensor] {
                continue;
            }
            match reduced(tensor) {
                Some((Reduction::Sum | Reduction::Prod, len @ 2..))
                    if instance.dtypes[program.tensors[tensor].ty].is_float() =>
                {
                    let inside = Reads::of(program, [tensor]).closed().tensors;
                    let nests = (0..tensor).any(|inner| inside[inner] && reduced(inner).is_some());
                    let is_short = len <= SHORT_SUM && !nests;
                    sums.push((
                        tensor,
                        if is_short { Steadying::InOrder } else { Steadying::Stored },
                    ));
                }
                _ => reads.follow(tensor),
            }
        }
        sums
    }
}

/// The extremes that an `==` takes, on the way to these tensors.
fn compared(program: &'static Program, roots: impl IntoIterator<Item = TensorId>) -> Vec<TensorId> {
    let is_extreme = |tensor: TensorId| {
        let source = &program.tensors[tensor].source;
        matches!(source, Source::Reduce(Reduction::Max | Reduction::Min, ..))
    };
    if !(0..program.tensors.len()).any(is_extreme) {
        return Vec::new();
    }
    let used = Reads::of(program, roots).closed().values;
    let mut extremes = Vec::new();
    for (value, _) in program.values.iter().zip(used).filter(|pair| pair.1) {
        let Value::Apply(body, inputs) = *value else { continue };
        let body = program.bodies[body];
        for step in body {
            let Step::Op(Op::Eq, sides, _) = *step else { continue };
            for mut side in sides.iter().copied() {
                while let Step::Convert(from, _) | Step::Cast(from, _) = body[side] {
                    side = from;
                }
                if let Step::Input(input, _) = body[side]
                    && let Value::Read(tensor, ..) = program.values[inputs[input]]
                    && is_extreme(tensor)
                {
                    extremes.push(tensor);
                }
            }
        }
    }
    extremes
}
