//! The jobs of scans and of sorts. Each is a kernel of its own, whose rows go along one axis.

use super::jobs::JobKind;
use super::lower::Lowering;
use super::pool::AxisUse;
use super::recipe::Coordinates;
use super::reductions::Nesting;
use crate::cpu::library;
use crate::kernel::{Access, Axis, AxisSet, Carry, Course, NodeId, Position, Reduce, Sink, Steps};
use crate::program::{Moment, RankedPart, Sequence, Source, TensorId};
use crate::{DType, Merge};

/// The loops of the open job.
struct Rows {
    coordinates: Coordinates,
    along: Axis,
    /// Those of a row as a whole, and of one of its points.
    nestings: [Nesting; 2],
    /// The box.
    axes: AxisSet,
}

impl Lowering<'_> {
    /// Defines a tensor that runs along an index, together with those of its siblings that are needed.
    pub(super) fn define_sequence(
        &mut self,
        tensor: TensorId,
        is_needed: impl Fn(&Self, TensorId) -> bool,
    ) {
        let tensors = &self.request.program.tensors;
        let (scope, along, is_reversed) = match &tensors[tensor].source {
            Source::Running(Sequence { scope, along, is_reversed }, ..) => {
                (scope.clone(), *along, *is_reversed)
            }
            Source::Recurrence(it, _) => {
                (it.sequence.scope.clone(), it.sequence.along, it.sequence.is_reversed)
            }
            Source::Ranked(ranking, _) => (ranking.candidates(), ranking.over.0, false),
            _ => unreachable!("the others have recipes, or are written"),
        };
        let (loops, mut lanes, mut axis) = (self.shapes.loops(&scope), AxisSet::EMPTY, 0);
        let offsets = loops.iter().map(|own| {
            if own.index != Some(along) {
                return self.new_loop(own.len, &mut lanes);
            }
            let axis_use = AxisUse { has_course: true, ..AxisUse::default() };
            let (offset, own) = self.open_loop(own, is_reversed, None, AxisSet::EMPTY, axis_use);
            axis = own.axis;
            offset
        });
        let offsets: Vec<Position> = offsets.collect();
        let (top, axes) = (self.open_job(lanes).in_body(), lanes | AxisSet::of(axis));
        // No reduction can then take the loop order for itself, and no fold this axis.
        (self.job.rows, self.job.axes) = (Some(lanes), axes);
        let nestings = [top, top.inside(lanes, AxisSet::of(axis))];
        let mut rows = Rows {
            coordinates: Coordinates::new(&loops, offsets.iter().cloned()),
            along: axis,
            nestings,
            axes,
        };

        let mut wanted = self.siblings(tensor);
        wanted.retain(|&other| other == tensor || is_needed(self, other));
        let values = match tensors[tensor].source {
            Source::Running(_, merge, value) => {
                let term = self.value(&mut rows.coordinates, nestings[1], value);
                vec![self.running(tensor, merge, term, &rows)]
            }
            Source::Recurrence(..) => self.scans(&wanted, &mut rows),
            _ => wanted.iter().map(|&it| self.ranked(it, &mut rows)).collect(),
        };
        let sink = |(&tensor, value)| {
            let place = Access { buffer: self.buffer(tensor), positions: offsets.clone() };
            Sink { axes, place, value, scatter: None }
        };
        let sinks = wanted.iter().zip(values).map(sink).collect();
        self.add_job(sinks, JobKind::Alone).rows = lanes;
    }

    /// A running sum of `f32`s has no second pass to be pairwise in, so it is kept in `f64`.
    fn running(&mut self, tensor: TensorId, merge: Merge, mut term: NodeId, rows: &Rows) -> NodeId {
        let dtype = self.pool.nodes[term].dtype;
        let wide = if (merge, dtype) == (Merge::Sum, DType::F32) { DType::F64 } else { dtype };
        if wide != dtype {
            term = self.pool.call(library::convert(dtype, wide), &[term]);
        }
        let carried = self.pool.carried(tensor, Vec::new(), rows.axes, wide);
        let (start, next) = (
            self.pool.number(merge.start(wide), None, wide),
            self.pool.primitive(merge.op(), &[carried, term]),
        );
        let steps = Steps {
            state: vec![Carry { carried, start, next }],
            goes_on: None,
            merge: Some(merge),
        };
        let scan =
            self.pool.reduce(Reduce::along(rows.along, Course::Steps(steps), next), rows.axes);
        if wide == dtype { scan } else { self.pool.call(library::convert(wide, dtype), &[scan]) }
    }

    fn scans(&mut self, tensors: &[TensorId], rows: &mut Rows) -> Vec<NodeId> {
        let (recurrence, along) = (self.recurrence(tensors[0]).0, AxisSet::of(rows.along));
        let wanted: Vec<_> = tensors.iter().map(|&tensor| self.recurrence(tensor).1).collect();
        let (steps, places) =
            self.steps(recurrence, &wanted, &mut rows.coordinates, rows.nestings, along);
        let scan = |component: &usize| {
            let carry =
                steps.state[places.iter().position(|it| it == component).expect("it is wanted")];
            let input =
                if recurrence.moment == Moment::Before { carry.carried } else { carry.next };
            self.pool
                .reduce(Reduce::along(rows.along, Course::Steps(steps.clone()), input), rows.axes)
        };
        wanted.iter().map(scan).collect()
    }

    fn ranked(&mut self, tensor: TensorId, rows: &mut Rows) -> NodeId {
        let Source::Ranked(ranking, part) = &self.request.program.tensors[tensor].source else {
            unreachable!("its sibling is ranked")
        };
        let input = self.value(&mut rows.coordinates, rows.nestings[1], ranking.value);
        let course = Course::Ranks {
            is_falling: ranking.is_falling,
            gives_position: *part == RankedPart::Positions,
        };
        self.pool.reduce(Reduce::along(rows.along, course, input), rows.axes)
    }
}
