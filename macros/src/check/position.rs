//! Positions, as sums of terms. The planner can bound a sum of indices before the launch.

use super::*;
use crate::ir::{Plain, Term};

impl<'a> Checker<'a> {
    pub fn position(&mut self, expr: &'a Expr, names: &Names<'a>) -> Result<DraftId> {
        let outer = std::mem::replace(&mut self.frame.in_position_or_range, true);
        let draft = self.expression(expr, names)?;
        self.frame.in_position_or_range = outer;
        Ok(draft)
    }

    /// The names in a position that could only be new indices, once for each time that they appear.
    pub fn unbound(&self, position: &'a Expr, names: &Names<'a>) -> Vec<&'a Name> {
        let names = names.positional(true);
        // A tensor with axes is no position, so an index may share its name: `y[b] += b[0]`.
        let is_free = |name| match names.value(name) {
            Some(Binding::Variable(slot) | Binding::Parameter(slot, _)) => {
                !self.slots[*slot].shape.axes.is_empty()
            }
            binding => binding.is_none(),
        };
        let (mut waiting, mut found) = (vec![position], Vec::new());
        while let Some(expr) = waiting.pop() {
            match &*expr.kind {
                ExprKind::Name(name) if is_free(name) => found.push(name),
                ExprKind::Reduce(..)
                | ExprKind::Let(..)
                | ExprKind::Rank(..)
                | ExprKind::Steps(_) => {}
                _ if self.takes_whole_tensors(expr, &names) => {}
                // The first child is the tensor.
                kind @ ExprKind::Element(..) => waiting.extend(kind.children().drain(1..).rev()),
                kind => waiting.extend(kind.children().into_iter().rev()),
            }
        }
        found
    }

    /// Whether a value can be known before any element is read.
    pub fn is_size(&self, value: NodeId) -> bool {
        matches!(self.graph.node(value), Node::Len(_)) || self.plain_operand(value).is_some()
    }

    /// The operand that a value reads, if that is or may be a plain number.
    pub fn plain_operand(&self, value: NodeId) -> Option<(Plain, TypeId)> {
        let Node::Read(read) = self.graph.node(value) else { return None };
        let ir::Tensor { source, ty, .. } = &self.graph.tensors[read.tensor];
        let Source::Operand(_, plain) = *source else { return None };
        (!self.graph.types.is_strong(*ty)).then_some((plain, *ty))
    }

    pub fn require_plain(&mut self, value: NodeId, span: Span) {
        if let Some((Plain::Perhaps, ty)) = self.plain_operand(value) {
            self.require("need_plain", ty, span);
        }
    }

    pub fn sum_of_terms(&mut self, id: DraftId) -> Result<Position> {
        let span = self.drafts[id].span;
        self.usage.descend(span)?;
        let position = match self.arithmetic(id, span)? {
            Some(position) => position,
            None => self.single_term(id, span)?,
        };
        self.usage.depth -= 1;
        merged(position, span)
    }

    /// The sum, difference or product that a draft is, unless that is no sum of terms.
    fn arithmetic(&mut self, id: DraftId, span: Span) -> Result<Option<Position>> {
        let DraftKind::Apply(op, _, inputs) = &self.drafts[id].kind else { return Ok(None) };
        let minus = [Term::constant(-1)];
        match (*op, &inputs[..]) {
            (Op::Neg, &[a]) => {
                let a = self.sum_of_terms(a)?;
                self.product(&a, &minus, span)
            }
            (op @ (Op::Add | Op::Sub | Op::Mul), &[a, b]) => {
                let (a, b) = (self.sum_of_terms(a)?, self.sum_of_terms(b)?);
                Ok(match op {
                    Op::Add => Some([a, b].concat()),
                    Op::Sub => self.product(&b, &minus, span)?.map(|b| [a, b].concat()),
                    _ => self.product(&a, &b, span)?,
                })
            }
            _ => Ok(None),
        }
    }

    fn product(&mut self, left: &[Term], right: &[Term], span: Span) -> Result<Option<Position>> {
        let mut product = Vec::new();
        for (a, b) in left.iter().flat_map(|a| right.iter().map(move |b| (a, b))) {
            let (value, index) = (a.value.xor(b.value), a.index.xor(b.index));
            let squared = a.value.or(b.value) != value || a.index.or(b.index) != index;
            if squared || (index.is_some() && value.is_some_and(|value| !self.is_size(value))) {
                return Ok(None);
            }
            let factor = a.factor.checked_mul(b.factor).ok_or_else(|| overflow(span))?;
            product.push(Term { factor, value, index });
        }
        for value in product.iter().filter_map(|term| term.index.and(term.value)) {
            self.require_plain(value, span);
        }
        Ok(Some(product))
    }

    /// A draft that is no sum, such as `ids[i]` or `i / 2`, as a term of its own integer type.
    fn single_term(&mut self, id: DraftId, span: Span) -> Result<Position> {
        let mut node = self.close_one(id, Demand::position(span))?;
        if let (DraftKind::Value(value, _), Node::Convert(..)) =
            (&self.drafts[id].kind, self.graph.node(node))
        {
            node = *value;
        }
        if let Some(sum) = self.sums.get(&node) {
            return Ok(sum.clone());
        }
        Ok(vec![match *self.graph.node(node) {
            Node::Literal(Number::Int(value), _) => {
                Term::constant(value.try_into().map_err(|_| overflow(span))?)
            }
            Node::Index(index) => Term::index(index),
            _ => Term { factor: 1, value: Some(node), index: None },
        }])
    }
}

/// The same sum with like terms added up, in an order that does not depend on how it was written.
pub fn merged(mut terms: Position, span: Span) -> Result<Position> {
    terms.sort_by_key(|term| (term.index.is_none(), term.index, term.value.is_none(), term.value));
    let mut sum: Position = Vec::new();
    for term in terms {
        match sum.last_mut() {
            Some(last) if (last.value, last.index) == (term.value, term.index) => {
                last.factor = last.factor.checked_add(term.factor).ok_or_else(|| overflow(span))?;
            }
            _ => sum.push(term),
        }
    }
    // Every factor must have a negative.
    if sum.iter().any(|term| term.factor == i64::MIN) {
        return Err(overflow(span));
    }
    sum.retain(|term| term.factor != 0);
    Ok(sum)
}

/// `a - b`.
pub fn difference(a: &[Term], b: &[Term], span: Span) -> Result<Position> {
    let negated = b.iter().map(|term| Term { factor: -term.factor, ..*term });
    merged(a.iter().copied().chain(negated).collect(), span)
}

fn overflow(span: Span) -> Error {
    Error::new(span, "this position overflows `i64`")
}
