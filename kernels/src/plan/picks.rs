//! Computes a scatter element by element, if each row of its tensor gets one value.
//!
//! The gradient of `x[b, label[b]]` adds `g[b]` at `[b, label[b]]`. That is a map too: it adds
//! `if c == label[b] { g[b] } else { 0 }` at `[b, c]`, and so joins the kernels around it.

use super::lower::Lowering;
use super::recipe::{Coordinates, Recipe, ScopeAxes};
use super::reductions::Nesting;
use crate::cpu::library;
use crate::kernel::{Affine, NodeId, Position};
use crate::program::{Source, TensorId, Write, WriteKind};
use crate::{Dims, Number, Op};

/// A scatter whose point is known from the element that it reaches.
pub(super) struct Pick {
    write: &'static Write,
    /// What it adds to, unless that is zeros.
    base: Option<TensorId>,
    loops: ScopeAxes,
    /// For each loop, the axis of the tensor that it runs along; none if it has one point.
    axes: Dims<Option<usize>>,
}

impl Lowering<'_> {
    /// The tensor as a pick, if it is one, and if the scatter would follow a pass over all of it.
    pub(super) fn pick(&self, tensor: TensorId) -> Option<Pick> {
        let source = &self.request.program.tensors[tensor].source;
        let Source::Write(WriteKind::Spread | WriteKind::Add, _, write) = source else {
            return None;
        };
        let is_computed = |base: TensorId| {
            let is_map = |recipe: Recipe| recipe.reduced_len() <= 1;
            !self.tensors[base].is_stored
                && self.recipe(base).map_or_else(|| self.pick(base).is_some(), is_map)
        };
        let (status, base) = (self.tensors[tensor], source.base());
        let suits = self.request.limits.has_costly_scatters
            && !(status.is_visible || status.feeds_extreme || self.shapes.is_fleeting(tensor))
            && self.shapes.points(&write.scope) > 0
            && base.is_none_or(is_computed);
        let loops = suits.then(|| self.shapes.loops(&write.scope))?;

        let (shape, coordinates) = (self.shapes.tensor(tensor), Coordinates::symbolic(&loops));
        let named: Vec<_> =
            write.place.iter().map(|terms| coordinates.affine(self.shapes, terms)).collect();
        named.contains(&None).then_some(())?;
        let named = named.into_iter().map(Option::unwrap_or_default).collect();
        let positions = coordinates.place(self.shapes, tensor, &write.place, named);
        let axis_of = |at: usize| {
            let is_it = |(position, &len): (&Position, &usize)| {
                *position == Affine::axis(at).into() && len == loops[at].len
            };
            positions.iter().zip(&shape).position(is_it)
        };
        let axes: Dims<_> = (0..loops.len()).map(axis_of).collect();
        let is_found =
            |at: usize| (loops[at].len == 1 || axes[at].is_some()) && loops[at].limits.is_none();
        (0..loops.len()).all(is_found).then_some(Pick { write, base, loops, axes })
    }

    /// The element of a pick at positions that are in range.
    pub(super) fn picked(
        &mut self,
        tensor: TensorId,
        Pick { write, base, loops, axes }: Pick,
        positions: &[Position],
        nesting: Nesting,
    ) -> NodeId {
        let nesting = nesting.in_body();
        let offsets =
            axes.iter().map(|axis| axis.map_or(Position::at(0), |axis| positions[axis].clone()));
        let mut coordinates = Coordinates::new(&loops, offsets);
        let place = self.place(&mut coordinates, nesting, tensor, &write.place);
        let value = self.value(&mut coordinates, nesting, write.value);
        let old = match base {
            Some(base) => self.read(base, positions.to_vec(), nesting),
            None => self.pool.number(Number::Int(0), None, self.dtype(tensor)),
        };
        let mut new = self.pool.primitive(Op::Add, &[old, value]);
        for (wanted, own) in place.into_iter().zip(positions).filter(|pair| pair.0 != *pair.1) {
            let pair = [wanted, own.clone()].map(|position| self.pool.position(position));
            let is_hit = self.pool.call(library::equal(), &pair);
            new = self.pool.primitive(Op::Select, &[is_hit, new, old]);
        }
        new
    }
}
