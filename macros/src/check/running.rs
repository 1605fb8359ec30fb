//! Finds the reductions that can run along an index, and the conditions that narrow a range.

use super::position::{difference, merged};
use super::*;
use crate::ir::{Conversion, Merge, Plain, Prefix, Sequence, Size, Term};

/// A reduction over one index, of whose range only a part counts.
pub struct Narrowed {
    /// The first value that counts, and the one past the last.
    ends: [Position; 2],
    /// What is reduced there.
    pub value: NodeId,
    /// Whether a condition gave the ends, which may then leave the range.
    by_condition: bool,
}

impl Checker<'_> {
    /// How a reduction of `value` over the last open index is narrowed, if its ends are affine.
    pub fn narrowed(&mut self, row: &ReductionRow, value: NodeId, span: Span) -> Option<Narrowed> {
        let open = self.frame.open.last()?.clone();
        if open.range.moves {
            return Some(Narrowed { ends: open.range.ends?, value, by_condition: false });
        }
        let neutral = match (row.state, row.finish) {
            ([only], "total") if only.merge == Merge::Sum => 0.0,
            ([only], "total") if only.merge == Merge::Prod => 1.0,
            _ => return None,
        };
        let Node::Op(Op::Select, arguments) = self.graph.node(value).clone() else { return None };
        let holds = [true, false]
            .into_iter()
            .find(|&holds| self.graph.is_number(arguments[1 + usize::from(holds)], neutral))?;

        let (mut ends, mut tests) = ([None, None], vec![arguments[0]]);
        while let Some(test) = tests.pop() {
            match self.graph.node(test) {
                Node::Op(Op::And, both) if holds => tests.extend(both),
                _ => {
                    let (side, end) = self.end_of(test, holds, open.index, span)?;
                    ends[side].replace(end).is_none().then_some(())?;
                }
            }
        }
        let [first, last] = self.graph.hull(open.index, open.size);
        let end = self.graph.sizes[open.size].range.clone().map(|range| range.1);
        let end = end.or_else(|| merged([last, vec![Term::constant(1)]].concat(), span).ok())?;
        let ends = [ends[0].take().unwrap_or(first), ends[1].take().unwrap_or(end)];
        let value = arguments[2 - usize::from(holds)];
        (self.graph.place_indices(&ends) != 0).then_some(Narrowed {
            ends,
            value,
            by_condition: true,
        })
    }

    /// The start (0) or the end (1) that a comparison gives an index, where it `holds` or fails.
    fn end_of(
        &self,
        test: NodeId,
        holds: bool,
        index: Index,
        span: Span,
    ) -> Option<(usize, Position)> {
        let Node::Op(op, sides) = self.graph.node(test) else { return None };
        let (is_less, is_strict) = match op {
            Op::Lt => (holds, holds),
            Op::Le => (holds, !holds),
            Op::Gt => (!holds, holds),
            Op::Ge => (!holds, !holds),
            _ => return None,
        };
        let [low, high] =
            [usize::from(!is_less), usize::from(is_less)].map(|at| self.as_terms(sides[at], 0));
        // The test is that this is at least 0.
        let slack =
            difference(&high?, &[low?, vec![Term::constant(is_strict.into())]].concat(), span)
                .ok()?;
        let (own, rest): (Position, Position) =
            slack.into_iter().partition(|term| term.index == Some(index));
        match own[..] {
            [Term { factor: 1, .. }] => Some((0, difference(&[], &rest, span).ok()?)),
            [Term { factor: -1, .. }] => {
                Some((1, merged([rest, vec![Term::constant(1)]].concat(), span).ok()?))
            }
            _ => None,
        }
    }

    /// A sum of indices, sizes and small literals, which cannot have wrapped.
    fn as_terms(&self, id: NodeId, depth: usize) -> Option<Position> {
        let side = |id: NodeId| self.as_terms(id, depth + 1).filter(|_| depth < 8);
        (self.graph.types.dtype(self.graph.ty(id)) == Some(DType::I64)).then_some(())?;
        let value = Term { factor: 1, value: Some(id), index: None };
        Some(match self.graph.node(id) {
            Node::Index(index) => vec![Term::index(*index)],
            Node::Literal(Number::Int(number), _) => {
                vec![Term::constant(i32::try_from(*number).ok()?.into())]
            }
            Node::Len(_) => vec![value],
            Node::Read(_) if matches!(self.plain_operand(id), Some((Plain::Always, _))) => {
                vec![value]
            }
            Node::Convert(Conversion::Convert, input, _) => side(*input)?,
            Node::Op(Op::Add, parts) => [side(parts[0])?, side(parts[1])?].concat(),
            Node::Op(Op::Sub, parts) => {
                difference(&side(parts[0])?, &side(parts[1])?, Span::call_site()).ok()?
            }
            _ => return None,
        })
    }

    /// Whether only one end moves, along indices that the value does not use. If so, whether that is the start.
    pub fn runs(&mut self, Narrowed { ends, value, .. }: &Narrowed) -> Option<bool> {
        let [start, end] = [0, 1].map(|side| self.graph.place_indices(&ends[side..=side]));
        let lanes = self.graph.scope_with(&self.frame.scope(), self.graph.indices(*value), 0);
        let suits = (start == 0 || end == 0)
            && Graph::scope_indices(&lanes) & (start | end) == 0
            && !self.graph.is_fleeting(&lanes, *value);
        let taken = self.frame.taken.map_or(0, |taken| self.graph.indices(taken));
        let open = self.frame.open.last_mut()?;
        open.range.fills_hull = suits && taken & (start | end) == 0;
        suits.then_some(start != 0)
    }

    /// A running reduction over an index that has been closed.
    pub fn running(
        &mut self,
        row: &'static ReductionRow,
        (index, size): (Index, ir::SizeId),
        (Narrowed { ends, value, by_condition }, is_reversed): (Narrowed, bool),
        span: Span,
    ) -> Result<NodeId> {
        // The index takes the place of one that it follows, so that the result need not be turned.
        let (moving, mut scope) = (self.graph.place_indices(&ends), self.frame.scope());
        let followed =
            scope.indices.iter().position(|at| moving & 1 << at.0 != 0).expect("an end moves");
        scope.indices[followed] = (index, size);
        let indices = self.graph.indices(value) | 1 << index;
        scope.indices.retain(|at| indices & 1 << at.0 != 0);
        scope.leading = self.graph.leading_of_node(value);

        let len = difference(&ends[1], &ends[0], span)?;
        let shortest = self.extreme(&len, false, span).and_then(|least| ir::constant(&least));
        let mut last = match is_reversed {
            true => ends[0].clone(),
            false => difference(&ends[1], &[Term::constant(1)], span)?,
        };
        if by_condition {
            let far = &self.graph.hull(index, size)[usize::from(!is_reversed)];
            let both = [&last, far].map(|position| self.graph.sum_of(position));
            let value = Some(self.graph.apply(if is_reversed { Op::Max } else { Op::Min }, &both));
            last = vec![Term { factor: 1, value, index: None }];
        }
        let (x, sequence) =
            (self.graph.widened(row, value), Sequence { scope, along: index, is_reversed });
        let may_be_empty = by_condition || shortest.is_none_or(|len| len < 1);
        Ok(Prefix { graph: &mut self.graph, sequence, last, may_be_empty }.apply(row, x))
    }

    /// Gives a closed index the limits of a condition, for this reduction alone; and what it reduces there.
    pub fn under_condition(&mut self, size: &mut ir::SizeId, narrowed: Narrowed) -> NodeId {
        if narrowed.by_condition {
            let limits = Some(self.limits(&narrowed.ends));
            self.graph.sizes.push(Size { limits, ..self.graph.sizes[*size].clone() });
            *size = self.graph.sizes.len() - 1;
        }
        narrowed.value
    }
}
