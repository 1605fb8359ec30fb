//! Ranges. One whose ends depend on indices or on data becomes a hull with [`Limits`].

use super::access::TensorAxis;
use super::position::{difference, merged};
use super::*;
use crate::ir::{Bound, Conversion, LEADING, Limits, Size, SizeId, Term};

/// The ends of a ragged range are at most this far from 0, so that positions in its hull fit an `i64`.
const FARTHEST: i64 = 1 << 36;

/// What is known of an index's range while it is in force.
#[derive(Clone, Default)]
pub struct OpenRange {
    /// The axes where the index stands alone.
    pub axes: Vec<TensorAxis>,
    /// Their size, if the range asks for it, and where it does.
    whole: Option<(SizeId, Span)>,
    /// The indices that are whole ends of it.
    lone_ends: Vec<Index>,
    /// Whether an end depends on indices or on data.
    pub moves: bool,
    /// Its ends, if they are affine and its length varies.
    pub ends: Option<[Position; 2]>,
    /// What the index counts from, if the range moves but keeps its length.
    pub start: Option<NodeId>,
    /// Whether some point uses each value of the hull, so that positions need no mask.
    pub fills_hull: bool,
}

impl<'a> Checker<'a> {
    /// Gives the open index at `place` its range.
    pub fn give_range(
        &mut self,
        place: usize,
        range: &'a Range,
        purpose: Purpose,
        names: &Names<'a>,
    ) -> Result<()> {
        let span = range.end.as_ref().unwrap_or(&range.start).span;
        let [start, end] = self.ends(place, range, names)?;
        let is_fixed = [self.is_fixed(&start, false), self.is_fixed(&end, true)];
        let (mut hull, mut limits) = ((start.clone(), end.clone()), None);
        if is_fixed != [true; 2] {
            let blamed = if is_fixed[0] { span } else { range.start.span };
            if purpose == Purpose::NewTensor {
                bail!(
                    blamed,
                    "a new tensor's range is made of literals, plain integers and `len(i)`: only that \
                     of a reduction or an update can depend on an index or on data"
                );
            }
            let (len, ends) = (difference(&end, &start, span)?, [start, end]);
            self.frame.open[place].range.moves = true;
            if self.is_fixed(&len, true) {
                hull = (Vec::new(), len);
                self.count_from(place, &ends[0], span)?;
            } else {
                let own;
                (hull, own) = self.hull_of(place, ends, purpose, blamed)?;
                limits = Some(own);
            }
        }
        let values: Vec<_> = ir::values(&[hull.0.clone(), hull.1.clone()]).collect();
        for value in self.graph.walk(&values, |_| true) {
            self.require_plain(value, span);
        }
        let open = &mut self.frame.open[place];
        if let (Some(start), Some(end), None) =
            (ir::constant(&hull.0), ir::constant(&hull.1), &limits)
        {
            open.axis = AxisSize::Fixed(if end > start { end.abs_diff(start) } else { 0 });
        }
        let size = &mut self.graph.sizes[open.size];
        (size.range, size.limits) = (Some(hull), limits);
        Ok(())
    }

    /// The first value of a range, and the one past its last.
    pub fn ends(
        &mut self,
        place: usize,
        range: &'a Range,
        names: &Names<'a>,
    ) -> Result<[Position; 2]> {
        // An operand there has indices, or is a plain number, which has no axes to broadcast.
        let has_indices = std::mem::replace(&mut self.frame.has_indices, true);
        let outer = self.frame.ranging.replace(place);
        let mut ends = Vec::new();
        for end in range.ends() {
            let draft = self.position(end, &names.positional(false))?;
            let position = self.sum_of_terms(draft)?;
            if self.graph.place_indices(std::slice::from_ref(&position)) & LEADING != 0 {
                bail!(end.span, "a range cannot vary along `..`: give those axes indices");
            }
            self.frame.open[place].range.lone_ends.extend(ir::lone_index(&position));
            ends.push(position);
        }
        (self.frame.has_indices, self.frame.ranging) = (has_indices, outer);
        let end = match ends.get(1) {
            Some(end) => [end.clone(), vec![Term::constant(range.inclusive.into())]].concat(),
            None => vec![Term {
                factor: 1,
                value: Some(self.whole_len(place, range.start.span)),
                index: None,
            }],
        };
        Ok([ends.swap_remove(0), merged(end, range.start.span)?])
    }

    /// If this is the name of the index whose range is being checked, and of no other: its place.
    pub fn own_range(&self, expr: &'a Expr, names: &Names<'a>) -> Option<usize> {
        let (ExprKind::Name(name), place) = (&*expr.kind, self.frame.ranging?) else { return None };
        (names.index(name).is_none() && self.frame.open[place].name.is_same_index(name))
            .then_some(place)
    }

    /// The size of the axes where an open index will be found to stand alone.
    pub fn whole_len(&mut self, place: usize, span: Span) -> NodeId {
        let (open, sizes) = (&mut self.frame.open[place], &mut self.graph.sizes);
        let (size, _) = *open.range.whole.get_or_insert_with(|| {
            sizes.push(Size { name: open.name.text.clone(), ..Size::default() });
            (sizes.len() - 1, span)
        });
        self.graph.hull_len(open.index, size)
    }

    /// Whether a position is known before the launch. A start becomes part of positions, so only an
    /// end may be more than a sum.
    fn is_fixed(&self, position: &[Term], is_end: bool) -> bool {
        let values: Vec<_> = position.iter().filter_map(|term| term.value).collect();
        let mut values = self.graph.walk(&values, |_| true).into_iter();
        position.iter().all(|term| term.index.is_none())
            && values.all(|value| self.is_size(value) || (is_end && self.is_arithmetic(value)))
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

    /// Makes a window that slides an index from 0, plus its start.
    fn count_from(&mut self, place: usize, start: &[Term], span: Span) -> Result<()> {
        let open = &mut self.frame.open[place];
        let sum = merged([start, &[Term::index(open.index)]].concat(), span)?;
        (open.value, open.range.start) = (self.graph.sum_of(&sum), Some(self.graph.sum_of(start)));
        self.sums.insert(open.value, sum);
        Ok(())
    }

    /// The least or the greatest value of a position, if that is known before the launch.
    pub fn extreme(
        &mut self,
        position: &[Term],
        is_greatest: bool,
        span: Span,
    ) -> Option<Position> {
        let mut terms = Vec::new();
        for term in position {
            let Some(index) = term.index else {
                terms.push(*term);
                continue;
            };
            let size = self.frame.scope().size_of(index).filter(|_| term.value.is_none())?;
            self.graph.sizes[size]
                .limits
                .as_ref()
                .is_none_or(|limits| !limits.is_ragged)
                .then_some(())?;
            for end in &self.graph.hull(index, size)[usize::from((term.factor > 0) == is_greatest)]
            {
                terms.push(Term { factor: end.factor.checked_mul(term.factor)?, ..*end });
            }
        }
        merged(terms, span).ok().filter(|sum| self.is_fixed(sum, is_greatest))
    }

    fn hull_of(
        &mut self,
        place: usize,
        ends: [Position; 2],
        purpose: Purpose,
        span: Span,
    ) -> Result<((Position, Position), Limits)> {
        let mut limits = self.limits(&ends);
        let affine = self.extreme(&ends[0], false, span).zip(self.extreme(&ends[1], true, span));
        let hull = if let Some(hull) = affine {
            self.frame.open[place].range.ends = Some(ends);
            hull
        } else if purpose == Purpose::Update {
            let len = self.whole_len(place, span);
            (Vec::new(), vec![Term { factor: 1, value: Some(len), index: None }])
        } else {
            limits.is_ragged = true;
            (vec![Term::constant(-FARTHEST)], vec![Term::constant(FARTHEST)])
        };
        Ok((hull, limits))
    }

    pub fn limits(&mut self, ends: &[Position; 2]) -> Limits {
        let indices =
            self.graph.scope_with(&self.frame.scope(), self.graph.place_indices(ends), 0).indices;
        let ends = (self.graph.sum_of(&ends[0]), self.graph.sum_of(&ends[1]));
        Limits {
            ends,
            indices: indices.into_iter().map(|index| index.0).collect(),
            is_ragged: false,
        }
    }

    /// Settles what the range of an open index has waited for, now that all its uses are known.
    pub fn close_range(&mut self, place: usize) -> Result<()> {
        let frame::OpenIndex { name, range, .. } = self.frame.open[place].clone();
        if let Some((size, span)) = range.whole {
            if range.axes.is_empty() {
                bail!(
                    span,
                    "this range ends with the axes where `{name}` stands alone, but it does so in no \
                     tensor's brackets: give it an end, as in `{name} in 0..{{n}}`"
                );
            }
            self.graph.sizes[size].axes =
                range.axes.iter().map(|axis| (axis.tensor, axis.from_last)).collect();
            self.graph.rules.intern(Rule::Size(size));
        }
        for &index in &range.lone_ends {
            range.axes.iter().for_each(|axis| self.offer_size(index, axis));
        }
        if !range.fills_hull {
            self.limit_bounds(place)?;
        }
        Ok(())
    }

    /// Makes the positions that were met in an index's range count only within its limits.
    fn limit_bounds(&mut self, place: usize) -> Result<()> {
        let frame::OpenIndex { index, size, name, range, .. } = self.frame.open[place].clone();
        let own = Scope { leading: None, indices: vec![(index, size)] };
        let (Some(within), Some(limits)) =
            (self.graph.within(&own), self.graph.sizes[size].limits.clone())
        else {
            return Ok(());
        };
        let is_inside = |bound: &mut Bound| bound.scope.indices.contains(&(index, size));
        let mut lists =
            [std::mem::take(&mut self.frame.bounds), std::mem::take(&mut self.graph.bounds)];
        let mut has_ends_checked = false;
        for list in &mut lists {
            let (mut at_ends, mut masked) = (Vec::new(), Vec::new());
            for bound in list.extract_if(.., is_inside) {
                if range.ends.is_none() && self.is_monotonic(&bound, index) {
                    has_ends_checked |= bound.taken.is_none();
                    at_ends.extend(self.at_ends(&bound, index, &limits));
                } else {
                    masked.push(Bound { taken: Some(self.both(bound.taken, within)), ..bound });
                }
            }
            if limits.is_ragged && !has_ends_checked {
                let tensor =
                    self.graph.outline(&format!("the values that {name} can take"), own.clone());
                let (position, scope) = (self.graph.place_of(&own).remove(0), self.frame.scope());
                let bound = Bound { tensor, axis: 0, position, scope, taken: self.frame.taken };
                let scope = Scope { leading: None, indices: bound.scope.indices[..=place].into() };
                at_ends.extend(self.at_ends(&Bound { scope, ..bound }, index, &limits));
                has_ends_checked = true;
            }
            // The ends go first, as the others would go through all of a range that is far too long.
            list.extend(at_ends.into_iter().chain(masked));
        }
        [self.frame.bounds, self.graph.bounds] = lists;
        self.frame.positions += 1;
        Ok(())
    }

    pub fn both(&mut self, taken: Option<NodeId>, condition: NodeId) -> NodeId {
        taken.map_or(condition, |taken| self.graph.apply(Op::And, &[taken, condition]))
    }

    /// Whether a position is a multiple of an index, and nothing else about it depends on that.
    fn is_monotonic(&self, bound: &Bound, index: Index) -> bool {
        let mut values = bound.values().chain(bound.scope.ends(&self.graph.sizes));
        let mut terms = bound.position.iter().filter(|term| term.index == Some(index));
        values.all(|value| self.graph.indices(value) & 1 << index == 0)
            && terms.next().is_some_and(|term| term.value.is_none())
            && terms.next().is_none()
    }

    /// The same bound at an index's first and last value alone.
    fn at_ends(&mut self, bound: &Bound, index: Index, limits: &Limits) -> [Bound; 2] {
        let (start, end) = limits.ends;
        let is_used = self.graph.apply(Op::Lt, &[start, end]);
        let taken = Some(self.both(bound.taken, is_used));
        [start, self.graph.formula("end - 1", &[("end", end)])].map(|value| {
            let mut bound = Bound { taken, ..bound.clone() };
            bound.scope.indices.retain(|own| own.0 != index);
            for term in bound.position.iter_mut().filter(|term| term.index == Some(index)) {
                (term.index, term.value) = (None, Some(value));
            }
            bound
        })
    }
}
