//! Reads of tensors, with indices and without.

use super::*;
use crate::ir::{Bound, Place};

/// One axis of a tensor, where a formula gives a position on it.
#[derive(Clone)]
pub struct TensorAxis {
    name: String,
    pub tensor: TensorId,
    pub from_last: usize,
    pub size: AxisSize,
    pub span: Span,
}

impl TensorAxis {
    /// The one axis of a tensor that is there only to check positions against.
    pub fn of_outline(tensor: TensorId, name: &str, size: AxisSize, span: Span) -> Self {
        Self { name: name.to_owned(), tensor, from_last: 0, size, span }
    }
}

impl<'a> Checker<'a> {
    /// `x`
    pub fn whole(&mut self, variable: &Variable, span: Span) -> Result<DraftId> {
        let leading = !self.frame.has_indices && !variable.shape.is_scalar();
        if leading {
            self.add_leading(variable, 0, &variable.shape, span)?;
        } else if !variable.shape.axes.is_empty() {
            let Variable { name, shape, .. } = variable;
            bail!(span, "`{name}` {shape} needs indices, since this statement has some");
        } else {
            self.axes_of(variable, (0, false), span)?;
        }
        Ok(self.read(variable, Vec::new(), leading, span))
    }

    /// `x[i, j]`
    pub fn element(
        &mut self,
        tensor: &'a Expr,
        subscripts: &'a Subscripts,
        names: &Names<'a>,
    ) -> Result<DraftId> {
        if let Some(ranged) = subscripts.positions.iter().find(|at| at.range.is_some()) {
            bail!(ranged.position.span, "a range goes where its index is introduced");
        }
        let variable = self.tensor_of(tensor, &names.positional(false), None)?;
        let (place, front) = self.place(&variable, subscripts, tensor.span, names)?;
        if let Some(dots) = subscripts.leading {
            self.frame.dots.get_or_insert(dots);
            self.add_leading(&variable, place.len(), &front, tensor.span)?;
        }
        let leading = subscripts.leading.is_some() && !front.is_scalar();
        Ok(self.read(&variable, place, leading, tensor.span))
    }

    pub fn add_leading(
        &mut self,
        variable: &Variable,
        skipped: usize,
        shape: &Shape,
        span: Span,
    ) -> Result<()> {
        if !shape.is_scalar() {
            self.frame.leading.extend(self.graph.leading_axes(variable.tensor, skipped));
        }
        self.frame.shape =
            self.obligations.broadcast(&self.frame.shape, shape, &variable.name, span)?;
        Ok(())
    }

    /// Checks that a tensor has `n` axes, or with `leading` at least that many, and splits them off.
    pub fn axes_of(
        &mut self,
        variable: &Variable,
        (n, leading): (usize, bool),
        span: Span,
    ) -> Result<(Shape, Vec<AxisSize>)> {
        // Where the rank is known, a rule or a definition has fixed it already.
        if variable.shape.front != FrontAxes::None && (!leading || n > variable.shape.axes.len()) {
            let tensor = self.graph.shape_source(variable.tensor);
            let rule = if leading { Rule::RankAtLeast(tensor, n) } else { Rule::Rank(tensor, n) };
            self.graph.rules.intern(rule);
        }
        self.obligations.split(&variable.shape, (n, leading), &variable.name, span)
    }

    /// The positions in square brackets, and the shape of the axes before them.
    pub fn place(
        &mut self,
        variable: &Variable,
        subscripts: &'a Subscripts,
        span: Span,
        names: &Names<'a>,
    ) -> Result<(Place, Shape)> {
        let n = subscripts.positions.len();
        if n > 0 {
            self.learn_not_plain(variable);
        }
        let (front, axes) = self.axes_of(variable, (n, subscripts.leading.is_some()), span)?;
        let mut place = Vec::new();
        for (subscript, size) in subscripts.positions.iter().zip(&axes) {
            let draft = self.position(&subscript.position, &names.positional(true))?;
            let axis = TensorAxis {
                name: variable.name.clone(),
                tensor: variable.tensor,
                from_last: n - 1 - place.len(),
                size: size.clone(),
                span: subscript.position.span,
            };
            place.push(match self.drafts[draft].kind {
                DraftKind::Edge(edge, inner) => self.brought_inside(edge, inner, &axis)?,
                _ => self.size_or_bound(draft, axis)?,
            });
        }
        Ok((place, front))
    }

    /// A position either gives an index its size, or gets a bound.
    fn size_or_bound(&mut self, draft: DraftId, axis: TensorAxis) -> Result<Position> {
        let mut position = self.sum_of_terms(draft)?;
        if let DraftKind::Value(value, _) = self.drafts[draft].kind
            && let Some(open) = self.frame.open.iter_mut().find(|open| open.value == value)
        {
            open.range.axes.push(axis.clone());
        }
        let is_sum = matches!(self.drafts[draft].kind, DraftKind::Apply(..));
        match self.sizing_index(&position) {
            Some(index) if !is_sum => return self.give_size(index, &axis).map(|()| position),
            Some(index) => {
                // `i + 1 - 1` stays a sum, or later passes would take it to cover its axis.
                position.push(ir::Term::constant(0));
                self.offer_size(index, &axis);
            }
            None => {}
        }
        self.bound(&position, &axis).map(|()| position)
    }

    /// Gives an index this size if it finds no other.
    pub fn offer_size(&mut self, index: Index, axis: &TensorAxis) {
        self.frame.open_index(index).into_iter().for_each(|open| open.fallbacks.push(axis.clone()));
    }

    pub fn learn_not_plain(&mut self, variable: &Variable) {
        if matches!(self.graph.tensors[variable.tensor].source, Source::Operand(..)) {
            self.graph.types.learn_strong(variable.ty);
        }
    }

    /// The index that a position is, if it stands alone and has no range.
    pub fn sizing_index(&self, position: &Position) -> Option<Index> {
        let index = ir::lone_index(position)?;
        let open = self.frame.open.iter().find(|open| open.index == index)?;
        self.graph.sizes[open.size].range.is_none().then_some(index)
    }

    pub fn give_size(&mut self, index: Index, axis: &TensorAxis) -> Result<()> {
        let Some(open) = self.frame.open_index(index) else { return Ok(()) };
        let TensorAxis { name, size, span, .. } = axis;
        if open.axis.contradicts(size) {
            let (index, own, first) = (&open.name, &open.axis, &open.origin);
            bail!(
                *span,
                "the index `{index}` has size `{own}` in `{first}`, but size `{size}` in `{name}`"
            );
        }
        let sources = &mut self.graph.sizes[open.size].axes;
        if !sources.contains(&(axis.tensor, axis.from_last)) {
            sources.push((axis.tensor, axis.from_last));
            if open.axis == AxisSize::Dyn {
                open.origin.clone_from(name);
            }
            open.axis = self.obligations.same_axis(&open.axis, size, *span);
        }
        Ok(())
    }

    /// Has the launch check a position, unless the macro can.
    pub fn bound(&mut self, position: &Position, axis: &TensorAxis) -> Result<()> {
        if let (Some(at @ 0..), AxisSize::Fixed(size)) = (ir::constant(position), &axis.size) {
            let TensorAxis { name, span, .. } = axis;
            if at.unsigned_abs() < *size {
                return Ok(());
            } else if self.frame.taken.is_none() {
                bail!(*span, "this axis of `{name}` has size {size}, so it has no position {at}");
            }
        }
        let (tensor, position) = (self.graph.shape_source(axis.tensor), position.clone());
        let (scope, taken) = (self.frame.scope(), self.frame.taken);
        let bound = Bound { tensor, axis: axis.from_last, position, scope, taken };
        self.frame.positions += 1;
        if !self.frame.bounds.contains(&bound) {
            self.frame.bounds.push(bound);
        }
        Ok(())
    }

    /// A map that is read at its own indices is replaced by its value. The planner inlines others,
    /// and decides for an output or a target that is read by indices, which is often quicker to load.
    pub fn read(
        &mut self,
        variable: &Variable,
        place: Place,
        leading: bool,
        span: Span,
    ) -> DraftId {
        let tensor = &self.graph.tensors[variable.tensor];
        let read = Read { tensor: variable.tensor, place, leading, ty: tensor.ty };
        let node = match &tensor.source {
            Source::Operand(..) => return self.draft(DraftKind::Operand(read), span),
            Source::Map(scope, value)
                if (leading || scope.leading.is_none())
                    && !self.graph.is_chain_link(*value)
                    && !self.variables.holds(variable.tensor)
                    && (scope.indices.is_empty() || !variable.is_kept)
                    && (read.place.iter().map(|position| self.sizing_index(position)))
                        .eq(scope.indices.iter().map(|&(index, _)| Some(index))) =>
            {
                if let Some(draft) = variable.untyped {
                    return draft;
                }
                *value
            }
            _ => self.graph.add(Node::Read(read)),
        };
        let node = self.graph.convert(node, variable.ty);
        let node = if variable.rounds { self.graph.cast(node, variable.ty) } else { node };
        self.draft(DraftKind::Value(node, variable.integers.clone()), span)
    }
}
