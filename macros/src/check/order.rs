//! `nth`, `nth_back`, `argnth` and `argnth_back`.

use super::access::TensorAxis;
use super::*;
use crate::ir::{Bound, Merge, RankedPart, Ranking, Reducer, Size, SizeId, Term};
use crate::syntax::Binder;

/// Among so few values, as in a median filter, counting beats sorting.
const MOST_COUNTED: u64 = 9;

/// The values that are ranked.
struct Row {
    /// The indices along which they vary, apart from those of `over`.
    kept: Scope,
    over: Scope,
    /// A map over both.
    tensor: TensorId,
    is_falling: bool,
}

impl<'a> Checker<'a> {
    pub fn rank(
        &mut self,
        name: &Name,
        rank: &'a Expr,
        binders: &'a [Binder],
        body: &'a Expr,
        names: &Names<'a>,
    ) -> Result<DraftId> {
        let (span, first, gives_index) =
            (name.span(), self.frame.open.len(), name.text.starts_with("arg"));
        let draft = self.position(rank, &names.positional(false))?;
        let position = self.sum_of_terms(draft)?;
        let indices: Vec<_> = binders.iter().map(|at| (&at.name, at.range.as_ref())).collect();
        let inner = self.open_indices(&indices, Purpose::Reduction, names)?;
        let draft = self.expression(body, &inner)?;
        let value = self.close_one(draft, Demand::default())?;
        let range = self.frame.open[first].range.clone();
        if gives_index
            && binders.len() > 1
            && self.frame.open[first..].iter().any(|open| open.range.moves)
        {
            bail!(
                span,
                "`{name}` over a range that moves gives its index's value, so it takes just one"
            );
        }
        let (over, axes) = self.close_indices(first)?;

        let outer = &self.frame.scope();
        let kept = Reducer { graph: &mut self.graph, name: "", outer, over: &over }.kept(value);
        let tensor = self.graph.define(&name.text, Source::Map(kept.with(&over), value));
        let row = Row { kept, over, tensor, is_falling: name.text.ends_with("back") };
        let fixed =
            |axis: &AxisSize| if let AxisSize::Fixed(len) = *axis { Some(len) } else { None };
        let len = axes.iter().try_fold(1u64, |len, axis| len.checked_mul(fixed(axis)?));
        let axis = if let [axis] = &axes[..] {
            axis.clone()
        } else {
            len.map_or(AxisSize::Dyn, AxisSize::Fixed)
        };
        let ranks = self.check_rank(
            &row,
            &position,
            TensorAxis::of_outline(0, &name.text, axis, rank.span),
        )?;

        let is_irregular =
            self.graph.within(&row.over).is_some() || self.graph.is_fleeting(&row.kept, value);
        let mut node = match is_irregular || len.is_some_and(|len| len <= MOST_COUNTED) {
            true => self.by_counting(&row, &position, gives_index, span)?,
            false => self.by_sorting(&row, ranks, &position, gives_index, span)?,
        };
        if let Some(start) = range.start.filter(|_| gives_index) {
            node = self.graph.apply(Op::Add, &[start, node]);
        }
        Ok(self.value_draft(node, span))
    }

    /// A new index from 0 up to `len`.
    fn hidden_index(&mut self, name: &str, len: NodeId, span: Span) -> Result<(Index, SizeId)> {
        let range = Some((Vec::new(), vec![Term { factor: 1, value: Some(len), index: None }]));
        self.graph.sizes.push(Size { name: name.to_owned(), range, ..Size::default() });
        Ok((self.index_named(name, 0, span)?, self.graph.sizes.len() - 1))
    }

    /// Has a rank checked, and gives an index over all ranks.
    fn check_rank(
        &mut self,
        row: &Row,
        rank: &Position,
        mut axis: TensorAxis,
    ) -> Result<(Index, SizeId)> {
        let len = self.graph.add(Node::Len(row.over.clone()));
        let ranks = self.hidden_index("the rank", len, axis.span)?;
        let is_ragged = row
            .over
            .indices
            .iter()
            .any(|at| self.graph.sizes[at.1].limits.as_ref().is_some_and(|it| it.is_ragged));
        if let Some(open) = ir::lone_index(rank)
            .and_then(|index| self.frame.open_index(index))
            .filter(|_| !is_ragged)
        {
            open.like.get_or_insert((ranks.0, ranks.1, axis.size.clone()));
        }
        let mut outline = |this: &mut Self, name, index| {
            axis.tensor = this.graph.outline(name, Scope { leading: None, indices: vec![index] });
            axis.clone()
        };
        if self.graph.within(&row.over).is_none() {
            let axis = outline(self, "the ranks", ranks);
            return self.bound(rank, &axis).map(|()| ranks);
        }
        let (outer, span) = (
            &self.frame.scope(),
            self.frame.open.last().map_or(Span::call_site(), |it| it.name.span()),
        );
        let count =
            Reducer { graph: &mut self.graph, name: "count", outer, over: &row.over }.count();
        let named = [("rank", self.graph.sum_of(rank)), ("count", count)];
        let mut is_beyond = self.graph.formula("rank < 0 || rank >= count", &named);
        if let Some(taken) = self.frame.taken {
            is_beyond = self.graph.apply(Op::And, &[taken, is_beyond]);
        }
        let zero = self.graph.sum_of(&[]);
        let none = self.hidden_index("the rank", zero, span)?;
        let tensor = outline(self, "the ranks past the end of a range", none).tensor;
        self.frame.positions += 1;
        self.frame.bounds.push(Bound {
            tensor,
            axis: 0,
            position: rank.clone(),
            scope: outer.clone(),
            taken: Some(is_beyond),
        });
        Ok(ranks)
    }

    /// Sorts each row, as far as the greatest rank that can be asked for.
    fn by_sorting(
        &mut self,
        row: &Row,
        (rank_index, all_ranks): (Index, SizeId),
        rank: &Position,
        gives_index: bool,
        span: Span,
    ) -> Result<NodeId> {
        let mut count = self.graph.hull_len(rank_index, all_ranks);
        let along = self.hidden_index("the place", count, span)?;
        if let Some(greatest) = self.extreme(rank, true, span) {
            let values: Vec<_> = greatest.iter().filter_map(|term| term.value).collect();
            // Any other may turn out to be a tensor.
            if self
                .graph
                .walk(&values, |_| true)
                .iter()
                .all(|&it| matches!(self.graph.node(it), Node::Len(_)))
            {
                let named = [("greatest", self.graph.sum_of(&greatest)), ("count", count)];
                count = self.graph.formula("min(greatest + 1, count)", &named);
            }
        }
        let ranks = self.hidden_index("the rank", count, span)?;
        let with = |index| Scope {
            leading: row.kept.leading,
            indices: [&row.kept.indices[..], &[index]].concat(),
        };
        let flat = self.flattened(row, with(along));
        let value = self.graph.read_whole(flat, &with(along));
        let ranking =
            Ranking { scope: with(ranks), over: along, value, is_falling: row.is_falling };
        let name = self.graph.tensors[row.tensor].name.clone();
        let parts = [RankedPart::Values, RankedPart::Positions]
            .map(|part| self.graph.define(&name, Source::Ranked(ranking.clone(), part)));

        let tensor = parts[usize::from(gives_index)];
        let place = [self.graph.place_of(&row.kept), vec![rank.clone()]].concat();
        let (leading, ty) = (row.kept.leading.is_some(), self.graph.tensors[tensor].ty);
        let read = self.graph.add(Node::Read(Read { tensor, place, leading, ty }));
        Ok(match row.over.indices[..] {
            [(index, size)]
                if gives_index
                    && self.graph.sizes[size].range.as_ref().is_some_and(|it| !it.0.is_empty()) =>
            {
                let start = self.graph.hull(index, size);
                let start = self.graph.sum_of(&start[0]);
                self.graph.apply(Op::Add, &[start, read])
            }
            _ => read,
        })
    }

    /// The same values along one index, the last of `flat`.
    fn flattened(&mut self, row: &Row, flat: Scope) -> TensorId {
        let [_, inner @ ..] = &row.over.indices[..] else {
            unreachable!("a closure binds an index")
        };
        if inner.is_empty() {
            return row.tensor;
        }
        let (mut rest, mut digits) =
            (self.graph.add(Node::Index(flat.indices[flat.indices.len() - 1].0)), Vec::new());
        for &(index, size) in inner.iter().rev() {
            let parts = [rest, self.graph.hull_len(index, size)];
            digits.push(self.graph.apply(Op::Rem, &parts));
            rest = self.graph.apply(Op::Div, &parts);
        }
        let digits = digits
            .into_iter()
            .chain([rest])
            .rev()
            .map(|value| vec![Term { factor: 1, value: Some(value), index: None }]);
        let place = self.graph.place_of(&row.kept).into_iter().chain(digits).collect();
        let (leading, ty) = (flat.leading.is_some(), self.graph.tensors[row.tensor].ty);
        let value = self.graph.add(Node::Read(Read { tensor: row.tensor, place, leading, ty }));
        self.graph.define("flat", Source::Map(flat, value))
    }

    /// A value's rank is the number of those before it. This takes quadratic time, but no memory.
    fn by_counting(
        &mut self,
        row: &Row,
        rank: &Position,
        gives_index: bool,
        span: Span,
    ) -> Result<NodeId> {
        let mut others = row.over.clone();
        for (at, (index, size)) in others.indices.iter_mut().enumerate() {
            *index = self.index_named("the other", self.frame.open.len() + at, span)?;
            let Some(limits) = &self.graph.sizes[*size].limits else { continue };
            if limits.indices.iter().any(|&index| row.over.size_of(index).is_some()) {
                bail!(
                    span,
                    "the indices that are ranked cannot be in each other's ranges: use `if`"
                );
            }
        }
        let graph = &mut self.graph;
        let [(own, own_place), (other, other_place)] = [&row.over, &others].map(|over| {
            let place = match over.indices[..] {
                [(index, _)] => Node::Index(index),
                _ => Node::Ordinal(over.clone()),
            };
            (graph.read_whole(row.tensor, &row.kept.with(over)), graph.add(place))
        });
        let (a, b) = if row.is_falling { (own, other) } else { (other, own) };
        let named = [("own", own_place), ("other", other_place), ("a", a), ("b", b)];
        let is_before = graph.formula(
            "if precedes(a, b) || (other < own && !precedes(b, a)) { 1 } else { 0 }",
            &named,
        );
        let outer = &self.frame.scope();
        let own_rank =
            Reducer { graph, name: "rank", outer: &outer.with(&row.over), over: &others }
                .reduce(Merge::Sum, is_before);
        let wanted = graph.sum_of(rank);
        let is_wanted = graph.apply(Op::Eq, &[own_rank, wanted]);
        let chosen =
            graph.masked(Some(is_wanted), Merge::Sum, if gives_index { own_place } else { own });
        Ok(Reducer { graph, name: "nth", outer, over: &row.over }.reduce(Merge::Sum, chosen))
    }
}
