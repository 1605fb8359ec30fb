//! Updates. Each defines a new version of its target, and binds the target's name to that.

use super::*;
use crate::ir::{Conversion, Indices, LEADING, LeadingId, Merge, Place, Write, WriteKind};
use crate::syntax::Update;

/// Where an update writes.
struct LeftSide {
    place: Place,
    /// What is known of the target's axes before the place, if the update covers any.
    front: Option<Shape>,
    /// Whether its positions have leading axes that the target lacks, as in `counts[label[..]]`.
    scatters_leading: bool,
}

impl<'a> Checker<'a> {
    pub fn update(&mut self, update: &'a Update, names: &Names<'a>) -> Result<()> {
        let Update { target, subscripts, value, .. } = update;
        let Some(slot) = self.slot(target, names)? else {
            bail!(target.span, "expected a tensor to update");
        };
        self.make_target(slot, target.span)?;
        let mut variable = self.slots[slot].clone();

        let outer = self.enter(subscripts.is_some() || self.has_indices(value, names), false);
        let indices =
            subscripts.as_ref().map_or(Ok(Vec::new()), |left| self.left_indices(left, names))?;
        let inner = self.open_indices(&indices, Purpose::Update, names)?;
        let left = self.left_side(&variable, subscripts.as_ref(), target.span, &inner)?;
        let right = self.right_side(value, &inner)?;
        if !left.scatters_leading {
            self.check_dots(subscripts.as_ref())?;
        }
        let extreme = self.as_extreme(update, &variable, &left, right);
        let kind = self.write_kind(update, &left, extreme.map(|extreme| extreme.0))?;
        let draft = match (kind, extreme) {
            (Some(WriteKind::Keep(_)), Some((_, rival))) => rival,
            _ => self.written_value(update, kind, &variable, &left, right)?,
        };

        let within = self.graph.within(&self.frame.scope());
        let old = within.map(|_| self.old_value(update, &variable, &left));
        let drafts: Vec<_> = [draft].into_iter().chain(old).collect();
        let mut class = self.close(&drafts, Demand::meeting(Some(variable.ty)))?;
        class.nodes[0] = match (within, kind.and_then(WriteKind::merge)) {
            (_, Some(merge)) => self.graph.masked(within, merge, class.nodes[0]),
            (Some(within), None) => {
                self.graph.apply(Op::Select, &[within, class.nodes[0], class.nodes[1]])
            }
            (None, None) => class.nodes[0],
        };

        let (mut scope, _) = self.close_indices(0)?;
        scope.leading = self.update_leading(&variable, &left, target.span)?;
        self.leave(outer, scope.leading);
        let source = match kind {
            None => Source::Map(scope, class.nodes[0]),
            Some(kind) => {
                // A temporary that was made of plain numbers takes the type of what is written.
                if class.ty != variable.ty {
                    variable = self.copy(&variable, Some(class.ty), target.span)?;
                }
                Source::Write(
                    kind,
                    variable.tensor,
                    Write { scope, place: left.place, value: class.nodes[0] },
                )
            }
        };
        let tensor = self.graph.define(&variable.name, source);
        let is_target = self.operands.iter().any(|operand| operand.slot == slot);
        self.slots[slot] = Variable {
            binding: Some(self.variables.number(tensor)),
            tensor,
            ty: class.ty,
            rounds: variable.rounds || is_target,
            is_kept: is_target,
            integers: class.integers,
            untyped: None,
            ..variable
        };
        Ok(())
    }

    pub fn make_target(&mut self, slot: SlotId, span: Span) -> Result<()> {
        let variable = self.slots[slot].clone();
        if !variable.writable {
            let name = &variable.name;
            bail!(
                span,
                "`{name}` cannot be updated: declare it as `&mut`, as in `{name}: &mut f32[N]`"
            );
        }
        if let Some(operand) = self.operands.iter_mut().find(|operand| operand.slot == slot) {
            if !std::mem::replace(&mut operand.target, true) {
                operand.span = span;
            }
            self.learn_not_plain(&variable);
        }
        Ok(())
    }

    /// The indices that an update runs over: all that its left side names.
    fn left_indices(
        &self,
        left: &'a Subscripts,
        names: &Names<'a>,
    ) -> Result<Vec<(&'a Name, Option<&'a Range>)>> {
        let mut indices: Vec<(&Name, Option<&Range>)> = Vec::new();
        for subscript in &left.positions {
            let range = subscript.range.as_ref();
            let found = match (&*subscript.position.kind, range) {
                (ExprKind::Name(name), Some(_)) => vec![name],
                (_, Some(_)) => bail!(subscript.position.span, "only a plain index takes a range"),
                (_, None) => self.unbound(&subscript.position, names),
            };
            for name in found {
                match indices.iter_mut().find(|(known, _)| known.is_same_index(name)) {
                    Some((_, Some(_))) if range.is_some() => {
                        bail!(name.span(), "`{name}` has a range already")
                    }
                    Some((_, known)) => *known = known.or(range),
                    None => indices.push((name, range)),
                }
            }
        }
        Ok(indices)
    }

    fn left_side(
        &mut self,
        variable: &Variable,
        subscripts: Option<&'a Subscripts>,
        span: Span,
        names: &Names<'a>,
    ) -> Result<LeftSide> {
        let Some(subscripts) = subscripts else {
            let front = Some(variable.shape.clone());
            return Ok(LeftSide { place: Vec::new(), front, scatters_leading: false });
        };
        let (place, front) = self.place(variable, subscripts, span, names)?;
        let front = subscripts.leading.map(|_| front);
        let scatters_leading = front.is_none() && self.frame.dots.is_some();
        Ok(LeftSide { place, front, scatters_leading })
    }

    /// The `max` or `min` and the `x` of `*y[p] = max(y[p], x)`.
    fn as_extreme(
        &mut self,
        update: &Update,
        variable: &Variable,
        left: &LeftSide,
        right: DraftId,
    ) -> Option<(Merge, DraftId)> {
        let DraftKind::Apply(op, _, inputs) = &self.drafts[right].kind else { return None };
        let merge = [Merge::Max, Merge::Min].into_iter().find(|merge| merge.op() == *op)?;
        let (inputs, old) = ([inputs[0], inputs[1]], self.old_value(update, variable, left));
        let is_old = |&input: &DraftId| match [input, old].map(|at| &self.drafts[at].kind) {
            // The first read rounded, if the target was not yet known to hold integers.
            [DraftKind::Value(read, _), DraftKind::Value(old, _)] => {
                let rounded = Node::Convert(Conversion::Cast, *old, self.graph.ty(*old));
                read == old || *self.graph.node(*read) == rounded
            }
            [read, old] => read == old,
        };
        let place = inputs.iter().position(is_old).filter(|_| update.operator.is_none())?;
        Some((merge, inputs[1 - place]))
    }

    fn old_value(&mut self, update: &Update, variable: &Variable, left: &LeftSide) -> DraftId {
        let leading = left.front.as_ref().is_some_and(|front| !front.is_scalar());
        self.read(variable, left.place.clone(), leading, update.target.span)
    }

    /// None if the update covers its whole target.
    fn write_kind(
        &self,
        update: &Update,
        left: &LeftSide,
        extreme: Option<Merge>,
    ) -> Result<Option<WriteKind>> {
        let scope = self.frame.scope();
        let own_indices = scope.indices.iter().map(|&(index, _)| Some(index));
        if left.place.iter().map(|position| self.sizing_index(position)).eq(own_indices) {
            return Ok(None);
        }
        let gathers = ir::values(&left.place).any(|value| self.graph.indices(value) != 0);
        let distinct = !left.scatters_leading && places_differ(&self.graph, &left.place, &scope);
        match (update.operator, extreme) {
            (Some(Op::Add | Op::Sub), _) if gathers || !distinct => Ok(Some(WriteKind::Add)),
            _ if distinct => Ok(Some(WriteKind::Replace)),
            (_, Some(merge)) => Ok(Some(WriteKind::Keep(merge))),
            _ => bail!(
                update.operator_span,
                "several values may land on one element here, so the result would depend on their \
                 order: only `+=`, `-=`, and `max` or `min` with the element itself scatter"
            ),
        }
    }

    fn written_value(
        &mut self,
        update: &Update,
        kind: Option<WriteKind>,
        variable: &Variable,
        left: &LeftSide,
        right: DraftId,
    ) -> Result<DraftId> {
        let span = update.operator_span;
        match (update.operator, kind) {
            (None, _) | (Some(Op::Add), Some(WriteKind::Add)) => Ok(right),
            (Some(_), Some(WriteKind::Add)) => self.apply_to_drafts(Op::Neg, &[right], span),
            (Some(operator), _) => {
                let old = self.old_value(update, variable, left);
                self.apply_to_drafts(operator, &[old, right], span)
            }
        }
    }

    /// The leading axes that the update runs over: the target's, which the right side must fit.
    fn update_leading(
        &mut self,
        variable: &Variable,
        left: &LeftSide,
        span: Span,
    ) -> Result<Option<LeadingId>> {
        let Some(front) = &left.front else { return Ok(self.broadcast_leading()) };
        self.obligations.accepts(front, &self.frame.shape, &variable.name, span)?;
        let target = (self.graph.shape_source(variable.tensor), left.place.len());
        let own = if front.is_scalar() {
            Vec::new()
        } else {
            self.graph.leading_axes(target.0, target.1)
        };
        let mut others = self.frame.leading.clone();
        others.retain(|axes| !own.contains(axes));
        if let Some(others) = self.graph.leading(others) {
            self.graph.rules.intern(Rule::Fits(others, target));
        }
        Ok(self.graph.leading(own))
    }
}

/// Whether each point of the scope provably has a place of its own: the place determines every index.
fn places_differ(graph: &Graph, place: &[Position], scope: &Scope) -> bool {
    let mut unknown = Graph::scope_indices(scope) & !LEADING;
    loop {
        let found =
            place.iter().fold(0, |found, at| found | determined_by(graph, at, scope, unknown));
        if found == 0 {
            return unknown == 0;
        }
        unknown &= !found;
    }
}

/// Those of the unknown indices that a position's value determines. Several are digits of a number,
/// as in `2 * i + k` with `k in 0..2`: each step is longer than all lower digits can reach.
fn determined_by(graph: &Graph, position: &Position, scope: &Scope, unknown: Indices) -> Indices {
    let mut digits = Vec::new();
    for term in position {
        match (term.index, term.value) {
            _ if graph.place_indices(&[vec![*term]]) & unknown == 0 => {}
            (Some(index), None) => digits.push((i128::from(term.factor).abs(), index)),
            _ => return 0,
        }
    }
    digits.sort_unstable();
    let mut reach = Some(0);
    for &(step, index) in &digits {
        let Some(lower) = reach.filter(|&reach| reach < step) else { return 0 };
        let range = scope.size_of(index).and_then(|size| graph.sizes[size].range.as_ref());
        reach = range.and_then(|(start, end)| {
            let len = i128::from(ir::constant(end)?) - i128::from(ir::constant(start)?);
            step.checked_mul((len - 1).max(0))?.checked_add(lower)
        });
    }
    digits.iter().fold(0, |set, (_, index)| set | 1 << index)
}
