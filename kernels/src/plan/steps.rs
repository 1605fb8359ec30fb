//! Lowers the steps of a recurrence, and with them a fold.

use super::limits::last_limits;
use super::lower::Lowering;
use super::pool::AxisUse;
use super::recipe::{Coordinates, Recipe, ScopeAxis};
use super::reductions::Nesting;
use crate::kernel::{AxisSet, Carry, Course, NodeId, Position, Reduce, Steps};
use crate::program::{self, Moment, Recurrence, Source, TensorId};
use crate::{DType, Number, Op};

/// A recurrence whose step is being lowered.
pub(super) struct OpenSteps {
    recurrence: &'static Recurrence,
    /// Its own axis, and any others that its state has beside those of its lanes.
    axes: AxisSet,
}

impl Lowering<'_> {
    pub(super) fn recurrence(&self, tensor: TensorId) -> (&'static Recurrence, usize) {
        match &self.request.program.tensors[tensor].source {
            Source::Recurrence(recurrence, component) => (recurrence, *component),
            _ => unreachable!("only a recurrence has steps"),
        }
    }

    /// The tensors that one computation gives together with this one, itself included.
    pub(super) fn siblings(&self, tensor: TensorId) -> Vec<TensorId> {
        let all = &self.request.program.tensors;
        let is_sibling = |&other: &TensorId| {
            other == tensor || all[other].source.is_sibling_of(&all[tensor].source)
        };
        let first = (0..=tensor).rev().take_while(is_sibling).last().unwrap_or(tensor);
        (first..all.len()).take_while(is_sibling).collect()
    }

    /// A component of the state of open steps.
    pub(super) fn carried(&mut self, tensor: TensorId, positions: Vec<Position>) -> NodeId {
        let open = self
            .job
            .steps
            .iter()
            .rfind(|open| open.recurrence.state.iter().any(|it| it.carried == tensor));
        let axes = self.pool.axes_of(&positions) | open.expect("only a step reads its state").axes;
        self.pool.carried(tensor, positions, axes, self.dtype(tensor))
    }

    /// The axes that an element has from the states that it reads, beside those of its positions.
    pub(super) fn axes_of_states(&self, recipe: &Recipe) -> AxisSet {
        let mut unread = recipe.in_steps;
        self.job.steps.iter().rev().fold(AxisSet::EMPTY, |all, open| {
            let bit = unread & 1 << open.recurrence.sequence.along;
            unread -= bit;
            if bit == 0 { all } else { all | open.axes }
        })
    }

    /// An element of a fold; or of a scan that cannot be stored, as the fold of its first steps.
    pub(super) fn fold(
        &mut self,
        tensor: TensorId,
        recipe: &Recipe,
        positions: &[Position],
        nesting: Nesting,
    ) -> NodeId {
        let (recurrence, component) = self.recurrence(tensor);
        let along = recipe.axes.iter().position(Option::is_none).expect("it has steps");
        let (own, axes) =
            (recipe.loops[along], self.pool.axes_of(positions) | self.axes_of_states(recipe));
        let mut offsets: Vec<_> = recipe
            .axes
            .iter()
            .map(|axis| axis.map_or(Position::at(0), |axis| positions[axis].clone()))
            .collect();
        let inside = nesting.inside(axes, AxisSet::EMPTY);
        if own.len == 0 {
            return self.value(
                &mut Coordinates::new(&recipe.loops, offsets),
                inside,
                recurrence.state[component].start,
            );
        }
        let limits = last_limits(&recipe.loops[..=along]);
        let mut ends =
            limits.map(|limits| self.ends(limits, &recipe.loops[..along], &offsets, inside));
        let is_prefix = recurrence.moment != Moment::Last;
        if is_prefix {
            ends = Some(self.prefix(recurrence, &own, &positions[along], ends));
        }
        let axis_use = AxisUse {
            has_course: true,
            is_ragged: limits.is_some_and(|it| it.is_ragged),
            ..AxisUse::default()
        };
        let taken = self.job.steps.iter().fold(axes | self.job.axes, |all, open| all | open.axes);
        let (offset, own) =
            self.open_loop(&own, recurrence.sequence.is_reversed, ends, taken, axis_use);
        offsets[along] = offset;

        let mask = own.limit.filter(|_| is_prefix);
        let extra = AxisSet::of(own.axis)
            | self.axes_of_states(recipe)
            | mask.map_or(AxisSet::EMPTY, |mask| self.pool.nodes[mask].axes);
        let components: Vec<_> =
            self.siblings(tensor).into_iter().map(|it| self.recurrence(it).1).collect();
        let mut coordinates = Coordinates::new(&recipe.loops, offsets);
        let nestings = [inside, nesting.inside(axes, AxisSet::of(own.axis))];
        let (mut steps, places) =
            self.steps(recurrence, &components, &mut coordinates, nestings, extra);
        for carry in &mut steps.state {
            carry.next = mask.map_or(carry.next, |mask| {
                self.pool.primitive(Op::Select, &[mask, carry.next, carry.carried])
            });
        }
        let input = steps.state
            [places.iter().position(|&it| it == component).expect("it is wanted")]
        .carried;
        self.pool.reduce(
            Reduce { limit: own.limit, ..Reduce::along(own.axis, Course::Steps(steps), input) },
            axes,
        )
    }

    /// The ends of the steps that a scan has taken at an offset, within any that it has already.
    fn prefix(
        &mut self,
        scan: &Recurrence,
        own: &ScopeAxis,
        offset: &Position,
        ends: Option<[NodeId; 2]>,
    ) -> [NodeId; 2] {
        let is_reversed = scan.sequence.is_reversed;
        let mut last = offset.clone();
        last.affine.constant +=
            own.start + i64::from((scan.moment == Moment::After) != is_reversed);
        let last = self.pool.position(last);
        let hull = [own.start, own.start + own.len as i64];
        let [start, end] = ends.unwrap_or_else(|| {
            hull.map(|end| self.pool.number(Number::Int(end.into()), None, DType::I64))
        });
        match is_reversed {
            true => [self.pool.primitive(Op::Max, &[start, last]), end],
            false => [start, self.pool.primitive(Op::Min, &[end, last])],
        }
    }

    /// The steps of the `wanted` components and of all that those read, with the place of each in the
    /// recurrence's state. `nestings` are those of the start and of a step.
    pub(super) fn steps(
        &mut self,
        recurrence: &'static Recurrence,
        wanted: &[usize],
        coordinates: &mut Coordinates,
        nestings: [Nesting; 2],
        axes: AxisSet,
    ) -> (Steps, Vec<usize>) {
        self.job.steps.push(OpenSteps { recurrence, axes });
        let mut carried = |carry: &program::Carry| {
            let scope = self.request.program.tensors[carry.carried].source.points();
            let positions = coordinates.offsets_in(self.shapes, &scope);
            self.carried(carry.carried, positions)
        };
        let all: Vec<_> = recurrence.state.iter().map(&mut carried).collect();
        let goes_on = recurrence.goes_on.map(|holds| self.value(coordinates, nestings[1], holds));
        let (mut places, mut state) = (Vec::new(), Vec::<Carry>::new());
        loop {
            let read = self.pool.cone(state.iter().map(|it| it.next).chain(goes_on));
            let is_missing = |at: &usize| {
                !places.contains(at) && (wanted.contains(at) || read.contains(&all[*at]))
            };
            let Some(at) = (0..all.len()).find(is_missing) else { break };
            let program::Carry { start, next, .. } = recurrence.state[at];
            let [start, next] = [(start, 0), (next, 1)]
                .map(|(value, at)| self.value(coordinates, nestings[at], value));
            state.push(Carry { carried: all[at], start, next });
            places.push(at);
        }
        self.job.steps.pop();
        (Steps { state, goes_on, merge: None }, places)
    }
}
