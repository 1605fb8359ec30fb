//! Positions and ranges, as sums of terms. The planner can bound a sum of indices before the launch.

use super::*;
use crate::ir::{Conversion, Plain, Term};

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
                ExprKind::Reduce(..) | ExprKind::Let(..) => {}
                _ if self.takes_whole_tensors(expr, &names) => {}
                // The first child is the tensor.
                kind @ ExprKind::Element(..) => waiting.extend(kind.children().drain(1..).rev()),
                kind => waiting.extend(kind.children().into_iter().rev()),
            }
        }
        found
    }

    pub fn range(&mut self, range: &'a Range, names: &Names<'a>) -> Result<(Position, Position)> {
        let (start, end) =
            (self.range_end(&range.start, names, false)?, self.range_end(&range.end, names, true)?);
        let past = vec![Term::constant(range.inclusive.into())];
        Ok((start, merged([end, past].concat(), range.end.span)?))
    }

    /// A start becomes part of positions, so only the `last` end may be more than a sum.
    fn range_end(&mut self, expr: &'a Expr, names: &Names<'a>, last: bool) -> Result<Position> {
        // Its operands are plain numbers, which have no axes to broadcast or to check.
        let has_indices = std::mem::replace(&mut self.frame.has_indices, true);
        let draft = self.position(expr, &names.positional(false))?;
        let position = self.sum_of_terms(draft)?;
        self.frame.has_indices = has_indices;
        let indices = self.graph.place_indices(std::slice::from_ref(&position));
        if let Some(open) = self.frame.open.iter().find(|open| indices & 1 << open.index != 0) {
            let hint = format!(". For a Rust variable, write `{{{}}}` throughout", open.name);
            bail!(
                expr.span,
                "a range cannot depend on an index: cover the whole axis, and use `if`{}",
                if open.implied { &hint } else { "" }
            );
        }
        let values: Vec<_> = position.iter().filter_map(|term| term.value).collect();
        for value in self.graph.walk(&values, |_| true) {
            if !(self.is_size(value) || (last && self.is_arithmetic(value))) {
                bail!(
                    expr.span,
                    "a range starts at a sum of literals, plain integers and `len(i)`, and its end \
                     may also use `* / %`, `min` and `max`: compute anything else in braces"
                );
            }
            self.require_plain(value, expr.span);
        }
        Ok(position)
    }

    fn is_arithmetic(&self, value: NodeId) -> bool {
        use Op::{Add, Div, Max, Min, Mul, Neg, Rem, Sub};
        matches!(
            self.graph.node(value),
            Node::Op(Add | Sub | Mul | Div | Rem | Neg | Min | Max, _)
                | Node::Convert(Conversion::Convert, ..)
                | Node::Literal(Number::Int(_), _)
        )
    }

    /// Whether a value can be known before any element is read.
    pub fn is_size(&self, value: NodeId) -> bool {
        matches!(self.graph.node(value), Node::Len(_)) || self.plain_operand(value).is_some()
    }

    /// The operand that a value reads, if that is or may be a plain number.
    fn plain_operand(&self, value: NodeId) -> Option<(Plain, TypeId)> {
        let Node::Read(read) = self.graph.node(value) else { return None };
        let ir::Tensor { source, ty, .. } = &self.graph.tensors[read.tensor];
        let Source::Operand(_, plain) = *source else { return None };
        (!self.graph.types.is_strong(*ty)).then_some((plain, *ty))
    }

    fn require_plain(&mut self, value: NodeId, span: Span) {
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
fn merged(mut terms: Position, span: Span) -> Result<Position> {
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

fn overflow(span: Span) -> Error {
    Error::new(span, "this position overflows `i64`")
}
