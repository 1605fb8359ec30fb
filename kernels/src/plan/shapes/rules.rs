//! Checks the rules that a program sets for its operands.

use super::{OrRefusal, Shapes};
use crate::Number;
use crate::plan::Refusal;
use crate::program::{LeadingAxes, LeadingId, Rule, Scope, TensorId, TypeId};

impl Shapes<'_> {
    pub(super) fn check(&mut self, rule: &Rule) -> OrRefusal {
        match *rule {
            Rule::Rank(tensor, rank) => self.check_rank(tensor, rank, true),
            Rule::RankAtLeast(tensor, rank) => self.check_rank(tensor, rank, false),
            Rule::Size(size) => self.resolve_span(size).map(drop),
            Rule::Broadcast(leading) => self.resolve_leading(leading).map(drop),
            Rule::Fits(leading, target) => self.check_fit(leading, target),
            Rule::NotEmpty(reduction, ref scope) => self.check_not_empty(reduction, scope),
            Rule::OperandFits(operand, ty) => self.number(operand).map_or(Ok(()), |number| {
                let name = &self.program.tensors[operand].name;
                self.check_number(number, ty, || format!("`{name}` is {number}, which"))
            }),
            Rule::LiteralFits(value, ty) => {
                self.check_number(Number::Int(value), ty, || format!("the literal {value}"))
            }
        }
    }

    fn check_number(&self, number: Number, ty: TypeId, subject: impl Fn() -> String) -> OrRefusal {
        let dtype = self.dtypes[ty];
        if number.fits(dtype) {
            return Ok(());
        }
        Err(Refusal::Number(format!(
            "{} does not fit `{dtype}`, the dtype that it meets: widen the tensor with `as`",
            subject()
        )))
    }

    pub(super) fn check_rank(
        &mut self,
        tensor: TensorId,
        needed: usize,
        exactly: bool,
    ) -> OrRefusal {
        let rank = self.resolve_tensor(tensor)?.len();
        if rank == needed || (rank > needed && !exactly) {
            return Ok(());
        }
        let at_least = if exactly { "" } else { "at least " };
        Err(Refusal::Shape(format!(
            "{} has rank {rank}, but is used with rank {at_least}{needed}: give it one index for \
             each axis, or reshape it",
            self.describe(tensor)
        )))
    }

    fn check_fit(&mut self, leading: LeadingId, target: LeadingAxes) -> OrRefusal {
        let room = self.leading_axes(target)?;
        for &source in &self.program.leadings[leading] {
            let extents = self.leading_axes(source)?;
            let mut pairs = extents.iter().rev().zip(room.iter().rev());
            if extents.len() > room.len() || !pairs.all(|(a, b)| a.len == b.len || a.stretches()) {
                return Err(Refusal::Shape(format!(
                    "cannot update {} from {}: the right side must broadcast to the target's \
                     shape, so each of its axes must be the target's size or 1",
                    self.describe(target.0),
                    self.describe(source.0)
                )));
            }
        }
        self.resolve_leading(leading).map(drop)
    }

    fn check_not_empty(&mut self, reduction: &str, scope: &Scope) -> OrRefusal {
        self.resolve_scope(scope)?;
        if self.points(scope) > 0 {
            return Ok(());
        }
        let empty = scope.indices.iter().find(|&&(_, size)| self.span(size).extent.len == 0);
        let cause = match empty.map(|&(_, size)| &self.program.sizes[size]) {
            Some(size) => match size.axes.first() {
                Some(axis) => format!("`{}` has size 0 in {}", size.name, self.describe(axis.0)),
                None => format!("the range of `{}` is empty", size.name),
            },
            None => {
                let sources = scope.leading.map_or(&[][..], |id| &self.program.leadings[id]);
                let empty = sources.iter().find(|source| self.len(source.0) == 0);
                format!("{} is empty", empty.map_or("it".into(), |at| self.describe(at.0)))
            }
        };
        Err(Refusal::Shape(format!(
            "cannot take `{reduction}` over nothing: {cause}; it needs at least one element"
        )))
    }
}
