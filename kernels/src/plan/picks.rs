//! Computes a scatter element by element, if each row of its tensor gets at most one value.
//!
//! The gradient of `x[b, label[b]]` adds `g[b]` at `[b, label[b]]`. That is a map too: it adds
//! `if c == label[b] { g[b] } else { 0 }` at `[b, c]`, and so joins the kernels around it.

use super::lower::Lowering;
use super::recipe::{Coordinates, ScopeAxes};
use super::reductions::Nesting;
use crate::cpu::library;
use crate::kernel::{NodeId, Position};
use crate::program::{Source, TensorId, Write, WriteKind};
use crate::{DType, Dims, Number, Op};

/// A longer chain of writes, each onto the last, stays a chain of scatters.
const MOST_WRITES: usize = 8;

/// A write whose point is known from the element that it reaches.
pub(super) struct Pick {
    tensor: TensorId,
    write: &'static Write,
    base: Base,
    loops: ScopeAxes,
    /// For each loop, the axis of the tensor that it runs along and its start there; none if it has
    /// one point.
    axes: Dims<Option<(usize, i64)>>,
    /// Whether its place depends on data.
    is_scatter: bool,
}

/// What a pick adds to.
enum Base {
    Zeros,
    Map(TensorId),
    Write(Box<Pick>),
}

impl Lowering<'_> {
    /// The tensor as a pick, if it is a scatter that would follow a pass over all of it anyway.
    pub(super) fn pick(&self, tensor: TensorId) -> Option<Pick> {
        self.request.limits.has_costly_scatters.then_some(())?;
        self.as_pick(tensor, MOST_WRITES).filter(Pick::has_scatter)
    }

    fn as_pick(&self, tensor: TensorId, most_writes: usize) -> Option<Pick> {
        let (source, status) = (&self.request.program.tensors[tensor].source, self.tensors[tensor]);
        let Source::Write(WriteKind::Spread | WriteKind::Add, _, write) = source else {
            return None;
        };
        let is_fixed = status.is_visible || status.feeds_extreme || self.shapes.is_fleeting(tensor);
        (!is_fixed && most_writes > 0 && self.shapes.points(&write.scope) > 0).then_some(())?;

        let (shape, loops) = (self.shapes.tensor(tensor), self.shapes.loops(&write.scope));
        let coordinates = Coordinates::symbolic(&loops);
        let named = write.place.iter().map(|terms| coordinates.affine(self.shapes, terms));
        let is_scatter = named.clone().any(|position| position.is_none());
        let named = named.map(Option::unwrap_or_default).collect();
        let positions = coordinates.place(self.shapes, tensor, &write.place, named);
        let axis_of = |at: usize| {
            positions.iter().zip(&shape).enumerate().find_map(|(axis, (position, &size))| {
                let (start, len) = (position.affine.constant, loops[at].len);
                // The value is computed along the whole axis, so it must be needed along most of it.
                let is_most = (size.div_ceil(2)..=size).contains(&len)
                    && usize::try_from(start).is_ok_and(|start| start <= size - len);
                (position.affine.steps[..] == [(at, 1)] && is_most).then_some((axis, start))
            })
        };
        let axes: Dims<_> = (0..loops.len()).map(axis_of).collect();
        let mut pairs = loops.iter().zip(&axes);
        pairs
            .all(|(own, axis)| (own.len == 1 || axis.is_some()) && own.limits.is_none())
            .then_some(())?;

        let base = match source.base().map(|base| (base, self.recipe(base))) {
            None => Base::Zeros,
            Some((base, _)) if self.tensors[base].is_stored => return None,
            Some((base, Some(recipe))) => (recipe.reduced_len() <= 1).then_some(Base::Map(base))?,
            Some((base, None)) => Base::Write(Box::new(self.as_pick(base, most_writes - 1)?)),
        };
        Some(Pick { tensor, write, base, loops, axes, is_scatter })
    }

    /// The element of a pick at positions that reach each of its elements.
    pub(super) fn picked(
        &mut self,
        pick: &Pick,
        positions: &[Position],
        nesting: Nesting,
    ) -> NodeId {
        let (nesting, shape) = (nesting.in_body(), self.shapes.tensor(pick.tensor));
        let offset = |axis: &Option<(usize, i64)>| {
            let mut offset = axis.map_or(Position::at(0), |axis| positions[axis.0].clone());
            offset.affine.constant -= axis.map_or(0, |axis| axis.1);
            offset
        };
        let mut coordinates = Coordinates::new(&pick.loops, pick.axes.iter().map(offset));
        let place = self.place(&mut coordinates, nesting, pick.tensor, &pick.write.place);
        let value = self.value(&mut coordinates, nesting, pick.write.value);
        let old = match &pick.base {
            Base::Zeros => self.pool.number(Number::Int(0), None, self.dtype(pick.tensor)),
            Base::Map(base) => self.read(*base, positions.to_vec(), nesting),
            Base::Write(base) => self.picked(base, positions, nesting),
        };

        let mut new = self.pool.primitive(Op::Add, &[old, value]);
        for (axis, (wanted, own)) in place.into_iter().zip(positions).enumerate() {
            let [mut wanted, own] = [wanted, own.clone()].map(|at| self.pool.position(at));
            let mut along = pick.loops.iter().zip(&pick.axes).filter_map(|(own, along)| {
                along.filter(|along| along.0 == axis).map(|along| (along.1, own.len))
            });
            if let Some((start, len)) = along.next().filter(|along| along.1 < shape[axis]) {
                // Past the loop's ends, the nearest position that it has is not this one.
                for (op, end) in [(Op::Max, start), (Op::Min, start + len as i64 - 1)] {
                    let end = self.pool.number(Number::Int(end.into()), None, DType::I64);
                    wanted = self.pool.primitive(op, &[wanted, end]);
                }
            }
            if wanted != own {
                let is_hit = self.pool.call(library::equal(), &[wanted, own]);
                new = self.pool.primitive(Op::Select, &[is_hit, new, old]);
            }
        }
        new
    }
}

impl Pick {
    fn has_scatter(&self) -> bool {
        self.is_scatter || matches!(&self.base, Base::Write(base) if base.has_scatter())
    }
}
