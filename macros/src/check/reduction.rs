//! Reductions, written and implied.

use super::*;
use crate::ir::{LEADING, REDUCTIONS, Reducer};
use crate::syntax::Binder;

impl<'a> Checker<'a> {
    /// `sum(|j| ..)`
    pub fn bound_reduction(
        &mut self,
        name: &Name,
        binders: &'a [Binder],
        body: &'a Expr,
        names: &Names<'a>,
    ) -> Result<DraftId> {
        let Some(row) = ReductionRow::named(&name.text) else {
            let known = REDUCTIONS.iter().map(|row| row.name);
            if let Some(meant) = nearest(&name.text, known.clone()) {
                bail!(name.span(), "`{name}` is no reduction: did you mean `{meant}`?");
            }
            let known = known.collect::<Vec<_>>().join(", ");
            bail!(name.span(), "`{name}` is no reduction; the reductions are {known}")
        };
        if row.keeps_its_index {
            return self.along_indices(row, name.span(), binders, body, names);
        }
        let indices: Vec<_> = binders.iter().map(|at| (&at.name, at.range.as_ref())).collect();
        self.reduce_over(row, name.span(), &indices, Purpose::Reduction, body, names)
    }

    /// `softmax(|j| ..)`, whose `j` is in force already.
    fn along_indices(
        &mut self,
        row: &'static ReductionRow,
        span: Span,
        binders: &'a [Binder],
        body: &'a Expr,
        names: &Names<'a>,
    ) -> Result<DraftId> {
        let (function, mut along) = (row.name, 0);
        for Binder { name, range } in binders {
            let Some(index) = names.index(name).filter(|_| range.is_none()) else {
                bail!(
                    name.span(),
                    "`{function}` gives a value for each `{name}`, so that index, with any range, \
                     must be in force already, as in `p[i, {name}] = {function}(|{name}| s[i, {name}])`"
                );
            };
            along |= 1 << self.visible(index, name)?;
        }
        self.mentions |= along;
        let (over, outer) = (&self.frame.scope_of(along), &self.frame.scope_of(!along));
        let rows = self.begin_rows(along);
        let draft = self.expression(body, names)?;
        self.end_rows(rows);
        let value = self.close_one(draft, Demand::domain(row.domain, span))?;
        self.check_lanes(&[value], along, function, span)?;
        self.check_ranges_stay(&[value], along, function, span)?;
        let node =
            Reducer { graph: &mut self.graph, name: function, outer, over }.apply(row, value);
        Ok(self.value_draft(node, span))
    }

    fn reduce_over(
        &mut self,
        row: &'static ReductionRow,
        span: Span,
        indices: &[(&'a Name, Option<&'a Range>)],
        purpose: Purpose,
        body: &'a Expr,
        names: &Names<'a>,
    ) -> Result<DraftId> {
        let first = self.frame.open.len();
        let inner = self.open_indices(indices, purpose, names)?;
        let draft = self.expression(body, &inner)?;
        let widens = purpose == Purpose::EinsteinSum;
        let mut value =
            self.close_one(draft, Demand { widens, ..Demand::domain(row.domain, span) })?;
        let range = self.frame.open[first].range.clone();
        let moves = self.frame.open[first..].iter().any(|open| open.range.moves);
        if moves && indices.len() > 1 && row.gives_position() {
            bail!(
                span,
                "`{}` over a range that moves gives its index's value, so it takes just one",
                row.name
            );
        }
        let narrowed = (indices.len() == 1).then(|| self.narrowed(row, value, span)).flatten();
        let is_reversed = narrowed.as_ref().and_then(|narrowed| self.runs(narrowed));
        let (mut over, _) = self.close_indices(first)?;

        let mut node = match (narrowed, is_reversed) {
            (Some(narrowed), Some(is_reversed)) => {
                self.running(row, over.indices[0], (narrowed, is_reversed), span)?
            }
            (narrowed, _) => {
                if let Some(narrowed) = narrowed {
                    value = self.under_condition(&mut over.indices[0].1, narrowed);
                }
                self.reduce(row, !moves, &over, value)
            }
        };
        if moves && row.gives_position() {
            let value = range.start.map_or(node, |start| self.graph.apply(Op::Add, &[start, node]));
            let named = [("place", node), ("value", value)];
            node =
                self.graph.formula("if place == 9223372036854775807 { -1 } else { value }", &named);
        }
        Ok(self.value_draft(node, span))
    }

    /// `sum(x)`, which covers every axis that has no index.
    pub fn whole_reduction(
        &mut self,
        row: &'static ReductionRow,
        span: Span,
        body: &'a Expr,
        names: &Names<'a>,
    ) -> Result<DraftId> {
        let outer = self.enter(self.has_indices(body, names), true);
        let draft = self.expression(body, &names.positional(false))?;
        let value = self.close_one(draft, Demand::domain(row.domain, span))?;
        let leading = self.broadcast_leading();
        let frame = self.leave(outer, leading);
        let outer_axes = self.graph.indices(value) & if leading.is_some() { !LEADING } else { !0 };
        if frame.has_indices && frame.dots.is_none() && outer_axes != 0 {
            let name = row.name;
            bail!(
                span,
                "this `{name}` has no axis to cover: name one, as in `{name}(|j| x[i, j])`"
            );
        }
        self.check_lanes(&[value], if leading.is_some() { LEADING } else { 0 }, row.name, span)?;
        let node = self.reduce(row, true, &Scope { leading, indices: Vec::new() }, value);
        Ok(self.value_draft(node, span))
    }

    /// A range that `is_fixed` is refused if it is empty and the reduction then has no value.
    fn reduce(
        &mut self,
        row: &'static ReductionRow,
        is_fixed: bool,
        over: &Scope,
        value: NodeId,
    ) -> NodeId {
        if row.needs_a_point && is_fixed {
            self.graph.rules.intern(Rule::NotEmpty(row.name, over.clone()));
        }
        let outer = &self.frame.scope();
        Reducer { graph: &mut self.graph, name: row.name, outer, over }.apply(row, value)
    }

    /// The right side of a statement, summed by Einstein's rule if that applies.
    pub fn right_side(&mut self, expr: &'a Expr, names: &Names<'a>) -> Result<DraftId> {
        let indices: Vec<_> =
            self.repeated_indices(expr, names).into_iter().map(|at| (at, None)).collect();
        match ReductionRow::named("sum") {
            Some(sum) if !indices.is_empty() => {
                self.reduce_over(sum, expr.span, &indices, Purpose::EinsteinSum, expr, names)
            }
            _ => self.expression(expr, names),
        }
    }

    /// The unbound indices that appear more than once among the plain factors of a product. Any other
    /// unbound index is reported when it is met.
    fn repeated_indices(&self, expr: &'a Expr, names: &Names<'a>) -> Vec<&'a Name> {
        let (mut waiting, mut unbound) = (vec![expr], Vec::new());
        while let Some(factor) = waiting.pop() {
            match &*factor.kind {
                kind @ ExprKind::Operator(Op::Mul | Op::Neg, _) => {
                    waiting.extend(kind.children().into_iter().rev());
                }
                // A cast of a product could mean that of each term, or of the sum.
                kind @ ExprKind::Cast(..) => {
                    let is_lone = |cast: &&Expr| !matches!(*cast.kind, ExprKind::Operator(..));
                    waiting.extend(kind.children().into_iter().filter(is_lone));
                }
                ExprKind::Element(_, subscripts) => {
                    let positions = subscripts.positions.iter();
                    unbound.extend(positions.flat_map(|at| self.unbound(&at.position, names)));
                }
                _ => {}
            }
        }
        let mut repeated: Vec<&Name> = Vec::new();
        for (place, name) in unbound.iter().enumerate() {
            let same = |other: &&Name| other.is_same_index(name);
            if unbound[place + 1..].iter().any(same) && !repeated.iter().any(same) {
                repeated.push(name);
            }
        }
        repeated
    }
}
