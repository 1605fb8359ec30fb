//! Expressions. As in the parser, the functions that recurse are small.

use super::names::{Cached, Deferred};
use super::*;
use crate::ir::Domain;
use crate::syntax::TypeName;

impl<'a> Checker<'a> {
    pub fn expression(&mut self, expr: &'a Expr, names: &Names<'a>) -> Result<DraftId> {
        self.usage.descend(expr.span)?;
        let span = expr.span;
        let draft = match &*expr.kind {
            ExprKind::Literal(number, suffix) => self.literal(*number, *suffix, span),
            ExprKind::Name(name) => self.name(expr, name, names),
            ExprKind::Rust(_) => self.variable(expr, names),
            ExprKind::Element(tensor, subscripts) => self.element(tensor, subscripts, names),
            ExprKind::Operator(function, arguments) => {
                self.apply(*function, arguments, span, names)
            }
            ExprKind::Call(name, arguments) => self.call(expr, name, arguments, names),
            ExprKind::Reduce(name, binders, body) => {
                self.bound_reduction(name, binders, body, names)
            }
            ExprKind::If(condition, a, b) => self.conditional(condition, [a, b], span, names),
            ExprKind::Let(name, value, rest) => {
                self.expression(rest, &names.with(name, self.deferred(value, names)))
            }
            ExprKind::Cast(value, ty) => self.cast(value, ty, names),
            ExprKind::Tuple(_) => Err(Error::new(span, "only the last expression can be a tuple")),
        };
        self.usage.depth -= 1;
        draft
    }

    fn literal(&mut self, number: Number, suffix: Option<DType>, span: Span) -> Result<DraftId> {
        let Some(dtype) = suffix else { return Ok(self.draft(DraftKind::Literal(number), span)) };
        let integers = match number {
            Number::Int(value) if dtype.holds(value) => vec![PlainInteger::Literal(value)],
            Number::Int(value) => {
                bail!(span, "the literal {value} does not fit `{}`", dtype.name())
            }
            Number::Float(_) => Vec::new(),
        };
        let types = &mut self.graph.types;
        let ty = if dtype == DType::Bool { types.fixed(dtype) } else { types.plain(dtype) };
        let node = self.graph.add(Node::Literal(number, ty));
        Ok(self.draft(DraftKind::Value(node, integers), span))
    }

    fn name(&mut self, expr: &'a Expr, name: &'a Name, names: &Names<'a>) -> Result<DraftId> {
        let node = match names.value(name) {
            Some(Binding::Deferred(argument)) => return self.argument(argument),
            Some(&Binding::Element(draft)) => return Ok(draft),
            Some(&Binding::Index(index)) => Node::Index(self.visible(index, name)?),
            Some(&Binding::Axis(size)) => {
                let index = self.axis_index(0, name.span())?;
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

    fn argument(&mut self, argument: &Deferred<'a>) -> Result<DraftId> {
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
        function: Op,
        arguments: &'a [Expr],
        span: Span,
        names: &Names<'a>,
    ) -> Result<DraftId> {
        if let (Op::And | Op::Or, [left, right]) = (function, arguments) {
            return self.short_circuit(function, [left, right], span, names);
        }
        let mut drafts = Vec::new();
        for argument in arguments {
            drafts.push(self.expression(argument, names)?);
        }
        self.apply_to_drafts(function, &drafts, span)
    }

    pub fn apply_to_drafts(
        &mut self,
        function: Op,
        drafts: &[DraftId],
        span: Span,
    ) -> Result<DraftId> {
        let row = function.row();
        if row.gives_bool {
            let class = self.close(drafts, Demand::domain(row.domain, span))?;
            let arguments = match class.nodes[..] {
                [left, right] => self.round_compared([left, right], class.ty),
                _ => class.nodes,
            };
            let node = self.graph.apply(function, &arguments);
            return Ok(self.value_draft(node, span));
        }
        let literal = match self.drafts[drafts[drafts.len() - 1]].kind {
            DraftKind::Literal(Number::Int(value)) => Some(value),
            _ => None,
        };
        let kind = match (function, literal) {
            (Op::Powi, _) | (Op::Pow, Some(_)) => {
                let exponent =
                    self.close_one(drafts[1], Demand::position(self.drafts[drafts[1]].span))?;
                let i64 = self.graph.types.fixed(DType::I64);
                let inputs = vec![
                    DraftInput::Draft(drafts[0]),
                    DraftInput::Node(self.graph.convert(exponent, i64)),
                ];
                // These become multiplications, which integers have too.
                let domain =
                    if matches!(literal, Some(0..=4)) { Domain::Number } else { row.domain };
                DraftKind::Apply(Op::Powi, domain, inputs)
            }
            _ => DraftKind::Apply(
                function,
                row.domain,
                drafts.iter().map(|&t| DraftInput::Draft(t)).collect(),
            ),
        };
        Ok(self.draft(kind, span))
    }

    fn condition(&mut self, expr: &'a Expr, names: &Names<'a>) -> Result<NodeId> {
        let draft = self.expression(expr, names)?;
        self.close_one(draft, Demand::domain(Domain::Bool, expr.span))
    }

    /// The right side is a branch: its positions count only where the left does not decide.
    fn short_circuit(
        &mut self,
        function: Op,
        [left, right]: [&'a Expr; 2],
        span: Span,
        names: &Names<'a>,
    ) -> Result<DraftId> {
        let left = self.condition(left, names)?;
        let before = self.begin_branch(left, function == Op::And);
        let right = self.condition(right, names)?;
        self.end_branch(before);
        let node = self.graph.apply(function, &[left, right]);
        Ok(self.value_draft(node, span))
    }

    fn conditional(
        &mut self,
        condition: &'a Expr,
        branches: [&'a Expr; 2],
        span: Span,
        names: &Names<'a>,
    ) -> Result<DraftId> {
        let condition = self.condition(condition, names)?;
        let mut inputs = vec![DraftInput::Node(condition)];
        for (branch, holds) in [(branches[0], true), (branches[1], false)] {
            let before = self.begin_branch(condition, holds);
            inputs.push(DraftInput::Draft(self.expression(branch, names)?));
            self.end_branch(before);
        }
        Ok(self.draft(DraftKind::Apply(Op::Select, Domain::Any, inputs), span))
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
