//! Tuples inside expressions. They exist only here: each of their values becomes a node of its own.

use super::*;
use crate::ir::Domain;
use crate::syntax::{Pattern, RustExpr};

impl<'a> Checker<'a> {
    pub fn tuple(&mut self, items: &'a [Expr], span: Span, names: &Names<'a>) -> Result<DraftId> {
        let items = items.iter().map(|item| self.expression(item, names)).collect::<Result<_>>()?;
        Ok(self.draft(DraftKind::Tuple(items), span))
    }

    pub fn items(&self, draft: DraftId) -> Option<Vec<DraftId>> {
        match &self.drafts[draft].kind {
            DraftKind::Tuple(items) => Some(items.clone()),
            _ => None,
        }
    }

    /// `pair.0`
    pub fn field(
        &mut self,
        tuple: &'a Expr,
        place: usize,
        span: Span,
        names: &Names<'a>,
    ) -> Result<DraftId> {
        let tuple = self.expression(tuple, names)?;
        self.item(tuple, place, span)
    }

    fn item(&self, tuple: DraftId, place: usize, span: Span) -> Result<DraftId> {
        match self.items(tuple) {
            Some(items) if place < items.len() => Ok(items[place]),
            Some(items) => bail!(
                span,
                "this tuple has {}, so it has no `.{place}`",
                count(items.len(), "value", "values")
            ),
            None => bail!(
                span,
                "this is no tuple, so it has no `.{place}`; a Rust expression goes in braces"
            ),
        }
    }

    /// `a.b.0` is Rust's, unless `a` is one of the formula's tuples.
    pub fn path(
        &mut self,
        expr: &'a Expr,
        rust: &'a RustExpr,
        names: &Names<'a>,
    ) -> Result<DraftId> {
        let Some((binding, places)) = self.fields_of_tuple(rust, names) else {
            return self.variable(expr, names);
        };
        let tuple = match binding {
            Binding::Deferred(argument) => self.argument(&argument)?,
            Binding::Element(draft) => draft,
            _ => unreachable!("nothing else is a tuple"),
        };
        places.into_iter().try_fold(tuple, |tuple, place| self.item(tuple, place, expr.span))
    }

    pub fn fields_of_tuple(
        &self,
        rust: &RustExpr,
        names: &Names<'a>,
    ) -> Option<(Binding<'a>, Vec<usize>)> {
        let binding = names
            .value(rust.root.as_ref()?)
            .filter(|it| matches!(it, Binding::Element(_)) || self.binds_tuple(it))?;
        let places = rust.text.split_once('.')?.1.split('.').map(|digits| digits.parse().ok());
        Some((binding.clone(), places.collect::<Option<_>>()?))
    }

    fn binds_tuple(&self, binding: &Binding<'a>) -> bool {
        match binding {
            Binding::Element(draft) => self.items(*draft).is_some(),
            Binding::Deferred(argument) => self.is_tuple(argument.expr, &argument.names),
            _ => false,
        }
    }

    /// Whether an expression is a tuple, as far as its spelling tells.
    pub fn is_tuple(&self, expr: &'a Expr, names: &Names<'a>) -> bool {
        match &*expr.kind {
            ExprKind::Tuple(_) => true,
            ExprKind::Steps(steps) => self.is_tuple(&steps.start, names),
            ExprKind::Operator(Op::Select, parts) => self.is_tuple(&parts[1], names),
            ExprKind::Let(Pattern::Name(name), value, rest) => {
                self.is_tuple(rest, &names.with(name, self.deferred(value, names)))
            }
            ExprKind::Let(.., rest) => self.is_tuple(rest, names),
            ExprKind::Name(name) => {
                names.value(name).is_some_and(|binding| self.binds_tuple(binding))
            }
            ExprKind::Call(name, _) => {
                names.helper(name).is_some_and(|it| self.is_tuple(it.body, &it.names))
            }
            _ => false,
        }
    }

    /// `{ let pattern = value; rest }`
    pub fn local_binding(
        &mut self,
        pattern: &'a Pattern,
        value: &'a Expr,
        rest: &'a Expr,
        names: &Names<'a>,
    ) -> Result<DraftId> {
        let inner = self.bind_pattern(pattern, (value, names), names.clone())?;
        self.expression(rest, &inner)
    }

    /// Adds to `inner` the names of a pattern, for an expression that has names of its own.
    pub fn bind_pattern(
        &mut self,
        pattern: &'a Pattern,
        (value, names): (&'a Expr, &Names<'a>),
        inner: Names<'a>,
    ) -> Result<Names<'a>> {
        if let Pattern::Name(name) = pattern {
            return Ok(inner.with(name, self.deferred(value, names)));
        }
        let draft = self.expression(value, names)?;
        self.take_apart(pattern, draft, inner)
    }

    pub fn take_apart(
        &self,
        pattern: &'a Pattern,
        draft: DraftId,
        names: Names<'a>,
    ) -> Result<Names<'a>> {
        let (patterns, span) = match pattern {
            Pattern::Name(name) => return Ok(names.with(name, Binding::Element(draft))),
            Pattern::Tuple(patterns, span) => (patterns, *span),
        };
        let items = self.exactly(draft, patterns.len(), span)?;
        patterns
            .iter()
            .zip(items)
            .try_fold(names, |names, (pattern, item)| self.take_apart(pattern, item, names))
    }

    /// The items of a tuple that so many names are to take.
    pub fn exactly(&self, draft: DraftId, wanted: usize, span: Span) -> Result<Vec<DraftId>> {
        let names = count(wanted, "name", "names");
        match self.items(draft) {
            Some(items) if items.len() == wanted => Ok(items),
            Some(items) => {
                bail!(span, "this has {} for {names}", count(items.len(), "value", "values"))
            }
            None => bail!(span, "this has one value, and no tuple, for {names}"),
        }
    }

    /// Two drafts' values, pair by pair; none unless they are tuples of one form, or no tuples.
    pub fn pairs(&self, both: [DraftId; 2]) -> Option<Vec<[DraftId; 2]>> {
        match both.map(|draft| self.items(draft)) {
            [None, None] => Some(vec![both]),
            [Some(a), Some(b)] if a.len() == b.len() => {
                let pairs = a.into_iter().zip(b).map(|pair| self.pairs(pair.into()));
                Some(pairs.collect::<Option<Vec<_>>>()?.concat())
            }
            _ => None,
        }
    }

    /// A draft of the form of `like`, with other values.
    pub fn in_form_of(
        &mut self,
        like: DraftId,
        values: &mut dyn Iterator<Item = DraftId>,
    ) -> DraftId {
        let Some(items) = self.items(like) else {
            return values.next().expect("there is one for each");
        };
        let items = items.into_iter().map(|item| self.in_form_of(item, values)).collect();
        self.draft(DraftKind::Tuple(items), self.drafts[like].span)
    }

    /// `if condition { .. } else { .. }`, value by value.
    pub fn choose(
        &mut self,
        condition: DraftId,
        branches: [DraftId; 2],
        span: Span,
    ) -> Result<DraftId> {
        let Some(pairs) = self.pairs(branches) else {
            bail!(
                span,
                "one branch of this `if` has more values than the other: give both the same tuple"
            )
        };
        let choice = |[a, b]: [DraftId; 2]| {
            self.draft(DraftKind::Apply(Op::Select, Domain::Any, vec![condition, a, b]), span)
        };
        let choices: Vec<_> = pairs.into_iter().map(choice).collect();
        Ok(self.in_form_of(branches[0], &mut choices.into_iter()))
    }
}
