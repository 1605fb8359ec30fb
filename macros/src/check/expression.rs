//! Expressions. As in the parser, the functions that recurse are small.

use super::names::{Cached, Deferred};
use super::*;
use crate::ir::Domain;
use crate::syntax::TypeName;

impl<'a> Checker<'a> {
    pub fn expression(&mut self, expr: &'a Expr, names: &Names<'a>) -> Result<DraftId> {
        self.usage.descend(expr.span)?;
        let (span, before) = (expr.span, std::mem::take(&mut self.mentions));
        let draft = match &*expr.kind {
            ExprKind::Literal(number, suffix) => self.literal(*number, *suffix, span),
            ExprKind::Name(name) => self.name(expr, name, names),
            ExprKind::Rust(rust) => self.path(expr, rust, names),
            ExprKind::Element(tensor, subscripts) => self.element(tensor, subscripts, names),
            ExprKind::Operator(op @ (Op::Select | Op::And | Op::Or), parts) => {
                self.branches(*op, parts, span, names)
            }
            ExprKind::Operator(Op::Not, x) => self.apply(Op::BitNot, x, span, names),
            ExprKind::Operator(op, arguments) => self.apply(*op, arguments, span, names),
            ExprKind::Call(name, arguments) => self.call(expr, name, arguments, names),
            ExprKind::Reduce(name, binders, body) => {
                self.bound_reduction(name, binders, body, names)
            }
            ExprKind::Rank(name, rank, binders, body) => {
                self.rank(name, rank, binders, body, names)
            }
            ExprKind::Steps(steps) => self.recurrence(steps, names),
            ExprKind::Let(pattern, value, rest) => self.local_binding(pattern, value, rest, names),
            ExprKind::Field(tuple, place) => self.field(tuple, *place, span, names),
            ExprKind::Cast(value, ty) => self.cast(value, ty, names),
            ExprKind::Tuple(items) => self.tuple(items, span, names),
        };
        self.usage.depth -= 1;
        if let Ok(draft) = draft {
            self.drafts[draft].mentions |= self.mentions;
            self.mentions = before | self.drafts[draft].mentions;
        }
        draft
    }

    fn literal(&mut self, number: Number, suffix: Option<DType>, span: Span) -> Result<DraftId> {
        let Some(dtype) = suffix else { return Ok(self.draft(DraftKind::Literal(number), span)) };
        let mut integers = Vec::new();
        if let Number::Int(value) = number {
            class::check_literal(value, dtype, span)?;
            integers.push(PlainInteger::Literal(value));
        }
        let types = &mut self.graph.types;
        let ty = if dtype == DType::Bool { types.fixed(dtype) } else { types.plain(dtype) };
        let node = self.graph.add(Node::Literal(number, ty));
        Ok(self.draft(DraftKind::Value(node, integers), span))
    }

    fn name(&mut self, expr: &'a Expr, name: &'a Name, names: &Names<'a>) -> Result<DraftId> {
        let node = match names.value(name) {
            Some(Binding::Deferred(argument)) => return self.argument(argument),
            Some(&Binding::Element(draft)) => return Ok(draft),
            Some(&Binding::Index(index)) => {
                self.mentions |= 1 << index;
                let index = self.visible(index, name)?;
                let value = self.frame.open_index(index).expect("it is visible").value;
                return Ok(self.value_draft(value, expr.span));
            }
            Some(&Binding::Axis(size)) => {
                let index = self.index_named("", 0, name.span())?;
                Node::Len(Scope { leading: None, indices: vec![(index, size)] })
            }
            None if names.in_position => return Err(unbound(name)),
            _ => return self.variable(expr, names),
        };
        let node = self.graph.add(node);
        Ok(self.value_draft(node, expr.span))
    }

    /// Fails if the index belongs to a statement that this one cannot see into.
    pub fn visible(&mut self, index: Index, name: &Name) -> Result<Index> {
        if self.frame.open_index(index).is_none() {
            bail!(
                name.span(),
                "the index `{name}` cannot be used here, where a whole tensor is wanted: define \
                 that with `let` first"
            );
        }
        Ok(index)
    }

    pub fn variable(&mut self, expr: &'a Expr, names: &Names<'a>) -> Result<DraftId> {
        let variable = self.tensor_of(expr, names, None)?;
        match &*expr.kind {
            _ if !self.frame.in_position_or_range => {}
            ExprKind::Rust(rust) => self.frame.rust_integers.extend_from_slice(&rust.numbers),
            ExprKind::Name(name) if names.tensor(name).is_none() => {
                self.frame.rust_integers.push(name.clone())
            }
            _ => {}
        }
        self.whole(&variable, expr.span)
    }

    pub fn argument(&mut self, argument: &Deferred<'a>) -> Result<DraftId> {
        let (frame, region, positions) = (self.frame.id, self.frame.region, self.frame.positions);
        if let Some(cached) = argument.cached.get()
            && cached.frame == frame
            && cached.region.is_none_or(|own| own == region)
        {
            self.frame.positions += usize::from(cached.region.is_some());
            return Ok(cached.draft);
        }
        let draft = self.expression(argument.expr, &argument.names)?;
        let region = (self.frame.positions > positions).then_some(region);
        argument.cached.set(Some(Cached { draft, frame, region }));
        Ok(draft)
    }

    pub fn apply(
        &mut self,
        op: Op,
        arguments: &'a [Expr],
        span: Span,
        names: &Names<'a>,
    ) -> Result<DraftId> {
        let mut drafts = Vec::new();
        for argument in arguments {
            drafts.push(self.expression(argument, names)?);
        }
        self.apply_to_drafts(op, &drafts, span)
    }

    pub fn apply_to_drafts(&mut self, op: Op, drafts: &[DraftId], span: Span) -> Result<DraftId> {
        let row = op.row();
        if row.gives_bool {
            let class = self.close(drafts, Demand::domain(row.domain, span))?;
            let arguments = match class.nodes[..] {
                [left, right] => self.round_compared([left, right], class.ty),
                _ => class.nodes,
            };
            let node = self.graph.apply(op, &arguments);
            return Ok(self.value_draft(node, span));
        }
        if let (Op::Shl | Op::Shr, &[x, n]) = (op, drafts) {
            // As in Rust, the count has a type of its own. From 64 on, all counts do the same.
            let n = self.close_one(n, Demand::position(self.drafts[n].span))?;
            let n = self.graph.formula("if n < 0 || n > 64 { 64 } else { n }", &[("n", n)]);
            let inputs = vec![x, self.draft(DraftKind::Foreign(n), span)];
            return Ok(self.draft(DraftKind::Apply(op, row.domain, inputs), span));
        }
        let literal = match self.drafts[drafts[drafts.len() - 1]].kind {
            DraftKind::Literal(Number::Int(value)) => Some(value),
            _ => None,
        };
        if op != Op::Powi && (!matches!(op, Op::Pow | Op::Powf) || literal.is_none()) {
            return Ok(self.draft(DraftKind::Apply(op, row.domain, drafts.to_vec()), span));
        }
        // An integer exponent is a class of its own. A small one multiplies, which integers can too.
        let exponent = self.close_one(drafts[1], Demand::position(self.drafts[drafts[1]].span))?;
        let i64 = self.graph.types.fixed(DType::I64);
        let exponent = DraftKind::Foreign(self.graph.convert(exponent, i64));
        let inputs = vec![drafts[0], self.draft(exponent, span)];
        let domain = if matches!(literal, Some(0..=4)) { Domain::Number } else { row.domain };
        Ok(self.draft(DraftKind::Apply(Op::Powi, domain, inputs), span))
    }

    /// `if`, `&&` or `||`: a condition, then branches whose positions count only where they are taken.
    fn branches(
        &mut self,
        op: Op,
        parts: &'a [Expr],
        span: Span,
        names: &Names<'a>,
    ) -> Result<DraftId> {
        let is_bool = |part: &Expr| Demand::domain(Domain::Bool, part.span);
        let first = self.expression(&parts[0], names)?;
        let condition = self.close_one(first, is_bool(&parts[0]))?;
        let mut inputs = vec![self.draft(DraftKind::Foreign(condition), span)];
        for (branch, holds) in parts[1..].iter().zip([op != Op::Or, false]) {
            let before = self.begin_branch(condition, holds);
            inputs.push(self.expression(branch, names)?);
            (self.frame.taken, self.frame.region) = before;
        }
        if op == Op::Select {
            return self.choose(inputs[0], [inputs[1], inputs[2]], span);
        }
        let right = self.close_one(inputs[1], is_bool(&parts[1]))?;
        let node = self.graph.apply(op, &[condition, right]);
        Ok(self.value_draft(node, span))
    }

    fn cast(&mut self, value: &'a Expr, name: &TypeName, names: &Names<'a>) -> Result<DraftId> {
        let draft = self.expression(value, names)?;
        let node = self.close_one(draft, Demand::default())?;
        let ty = self.named_type(name, names);
        if self.graph.types.dtype(ty) == Some(DType::Bool) {
            bail!(name.span, "nothing casts to `bool`: compare instead, as in `x != 0`");
        }
        let node = self.graph.cast(node, ty);
        Ok(self.value_draft(node, name.span))
    }
}

fn unbound(name: &Name) -> Error {
    let message = format!(
        "nothing binds the index `{name}`: reduce over it with `sum(|{name}| ..)`, put it on the \
         left side, or write `{{{name}}}` for a Rust variable"
    );
    Error::new(name.span(), message)
}
