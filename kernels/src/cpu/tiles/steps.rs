//! Builds and runs the steps of a recurrence.
//!
//! What does not depend on the state is computed for a whole tile of steps, and laid out step by
//! step. The rest runs once for each step, over the tile's lanes, and adds a row to a *history* of
//! each component. A scan's value is that history. A component that only takes over another's value,
//! as in a filter of second order, needs no work in a step: its history is the other's, one row earlier.

use super::actions::{Action, Count, Fold, Register, Sweep};
use super::builder::{Builder, ScopeId};
use super::layout::{ACTION_COST, Block};
use super::machine::MachineState;
use crate::cpu::planes::fold::Folds;
use crate::kernel::{Axis, AxisSet, Carry, NodeId, NodeKind, Reduce, Steps};
use crate::{DType, Merge};

/// Runs actions for each point of a tile along an axis.
#[derive(Debug)]
pub(super) struct Stepping {
    axis: Axis,
    cursors: Vec<Cursor>,
    actions: Vec<Action>,
    /// Whether the actions are one call, whose rows are the steps.
    is_one_call: bool,
}

/// A register that moves through a block from step to step.
#[derive(Debug)]
struct Cursor {
    register: Register,
    block: Register,
    step: i64,
}

/// The blocks of one component.
struct History {
    /// The state between tiles.
    kept: Block,
    /// The state before and after each step of a tile. The two overlap.
    before: Block,
    after: Block,
    /// From one step to the next, also in a tile of one step.
    pitch: i64,
}

/// Where a history lies.
enum Place {
    /// In scratch of its own, after a row for each component that might follow it.
    Own { followers: usize },
    /// One row before the history at this register.
    Behind(Register),
}

impl Builder<'_> {
    /// Computes a fold or a scan in `scope`, with the other components of its state.
    pub fn recur(&mut self, id: NodeId, steps: &Steps, scope: ScopeId) {
        let (nest, reduce) = (self.nest, self.nest.reduce_at(id));
        let (axis, lanes) = (reduce.axis(), nest.nodes[id].axes - reduce.over);
        let (outer, is_scan) = (self.scope_of(lanes, scope), nest.nodes[id].axes.contains(axis));
        let starts: Vec<_> = steps.state.iter().map(|it| self.value(it.start, outer)).collect();
        let tile = if is_scan { scope } else { self.open(scope, reduce.over, None) };
        let (mut histories, leaders) = (Vec::<History>::new(), self.leaders(steps));
        for (at, (carry, start)) in steps.state.iter().zip(&starts).enumerate() {
            let own = nest.nodes[carry.carried].axes - reduce.over;
            let place = match leaders[at] {
                Some(leader) => Place::Behind(histories[leader].before.register),
                None => Place::Own { followers: leaders[at..].iter().flatten().count() },
            };
            let history = self.history(own, axis, start.size, [outer, tile], place);
            self.copy_lanes(&history.kept, start, outer);
            self.copy_lanes(
                &Block { register: history.before.register, ..history.kept.clone() },
                &history.kept,
                tile,
            );
            histories.push(history);
        }
        let ahead =
            self.free_of_state(steps, lanes | reduce.over, axis).into_iter().map(|(id, shared)| {
                let block = self.value(id, tile);
                (id, self.contiguous(&block, self.wide(lanes & shared).collect()))
            });
        let ahead: Vec<_> = ahead.collect();
        let mut is_filled: Vec<_> = leaders.iter().map(Option::is_some).collect();
        for (at, carry) in steps.state.iter().enumerate() {
            if let Some((_, block)) = ahead.iter().find(|it| it.0 == carry.next) {
                self.copy_lanes(&histories[at].after, block, tile);
                is_filled[at] = true;
            }
        }

        let extent = std::mem::replace(&mut self.tiling.extents[axis], 1);
        let sweep = Sweep {
            axis,
            size: 0,
            extent: 1,
            share: None,
            narrowing: None,
            numbered: None,
            actions: Vec::new(),
        };
        let step = self.enter(tile, sweep, extent as f64);
        let mut stepping =
            Stepping { axis, cursors: Vec::new(), actions: Vec::new(), is_one_call: false };
        for (id, block) in ahead {
            let block = self.cursor(&mut stepping, &block, block.strides[axis], step);
            self.values.push((id, block));
        }
        let mut ends = Vec::new();
        for (carry, history) in steps.state.iter().zip(&histories) {
            let [before, after] = [&history.before, &history.after]
                .map(|it| self.cursor(&mut stepping, it, history.pitch, step));
            self.values.push((carry.carried, before.clone()));
            self.destinations.push((carry.next, after.clone()));
            ends.push((before, after));
        }
        for ((carry, (_, after)), is_filled) in steps.state.iter().zip(&ends).zip(is_filled) {
            let next = self.value(carry.next, step);
            if next.register != after.register && !is_filled {
                self.copy_lanes(after, &next, step);
            }
        }
        let goes_on = steps
            .goes_on
            .map(|holds| (self.value(holds, step), nest.nodes[holds].axes - reduce.over));
        self.tiling.extents[axis] = extent;
        stepping.actions = self.take_actions(step);
        stepping.join_steps();
        self.push(tile, Action::Steps(Box::new(stepping)), ACTION_COST);
        for (history, (last, _)) in histories.iter().zip(&ends) {
            self.copy_lanes(&history.kept, last, tile);
        }
        if let Some((holds, axes)) = goes_on {
            self.stop_unless_any(&Block { scope: tile, ..holds }, axes);
        }
        self.close(tile, scope);

        let pass = self.passes.iter().find(|pass| pass.contains(&id)).expect("each is in a pass");
        for &member in pass {
            let (input, mut state) =
                (nest.reduce_at(member).input, steps.state.iter().zip(&histories));
            let block = match state.clone().find(|it| it.0.carried == input) {
                Some((_, history)) if is_scan => &history.before,
                Some((_, history)) => &history.kept,
                None => &state.find(|it| it.0.next == input).expect("it is a component").1.after,
            };
            self.values.push((member, block.clone()));
        }
    }

    /// For each component, the earlier one whose value it takes over, if it is the first to.
    fn leaders(&self, steps: &Steps) -> Vec<Option<usize>> {
        let axes = |id: NodeId| self.nest.nodes[id].axes;
        let leader = |(at, carry): (usize, &Carry)| {
            let earlier = &steps.state[..at];
            let is_first = earlier.iter().all(|it| it.next != carry.next);
            let leader = earlier.iter().position(|it| it.carried == carry.next);
            leader.filter(|_| is_first && axes(carry.carried) == axes(carry.next))
        };
        steps.state.iter().enumerate().map(leader).collect()
    }

    /// For a component over these lanes, in the scopes around and inside the sweep over its steps.
    fn history(
        &mut self,
        lanes: AxisSet,
        axis: Axis,
        size: usize,
        [outer, tile]: [ScopeId; 2],
        place: Place,
    ) -> History {
        let (kept, pitch, steps) =
            (self.block(lanes, size, outer), self.points(lanes) * size, self.tiling.extents[axis]);
        let start = match place {
            Place::Behind(leader) => self.registers[leader] - pitch,
            Place::Own { followers } => {
                let room = self.register((followers + steps + 1) * pitch);
                self.registers[room] + followers * pitch
            }
        };
        self.registers.push(start);
        let mut before = Block { register: self.registers.len() - 1, scope: tile, ..kept.clone() };
        before.strides[axis] = if steps > 1 { pitch as i64 } else { 0 };
        self.registers.push(self.registers[before.register] + pitch);
        let after = Block { register: self.registers.len() - 1, ..before.clone() };
        History { kept, before, after, pitch: pitch as i64 }
    }

    /// The part of a block that belongs to the current step.
    fn cursor(
        &mut self,
        stepping: &mut Stepping,
        block: &Block,
        step: i64,
        scope: ScopeId,
    ) -> Block {
        let mut part = Block { register: self.register(0), scope, ..block.clone() };
        part.strides[stepping.axis] = 0;
        stepping.cursors.push(Cursor { register: part.register, block: block.register, step });
        part
    }

    pub fn copy_lanes(&mut self, to: &Block, from: &Block, scope: ScopeId) {
        let (pass, cost) = self.copy(to, from, &self.spans(to.axes(), AxisSet::EMPTY, &[to, from]));
        self.push(scope, Action::Plane(pass), cost);
    }

    /// The nodes within `axes` that a step uses directly, and that change with it but not with the state.
    /// Each comes with the axes that all its users have.
    fn free_of_state(&self, steps: &Steps, axes: AxisSet, axis: Axis) -> Vec<(NodeId, AxisSet)> {
        let (nodes, mut reads_state) = (&self.nest.nodes, Vec::new());
        for (id, node) in nodes.iter().enumerate() {
            // What shares a loop with the step is left to that.
            let is_state = steps.state.iter().any(|it| it.carried == id)
                || self.joints.iter().any(|joint| joint.stateless.contains(&id));
            reads_state
                .push(is_state || node.kind.inputs().iter().any(|&input| reads_state[input]));
        }
        let (mut shared, mut found) = (vec![None; nodes.len()], Vec::new());
        let note = |shared: &mut [Option<AxisSet>], id: NodeId, user: AxisSet| {
            shared[id] = Some(shared[id].unwrap_or(user) & user)
        };
        steps.state.iter().for_each(|it| note(&mut shared, it.next, nodes[it.carried].axes));
        steps.goes_on.inspect(|&holds| note(&mut shared, holds, nodes[holds].axes));
        for (id, node) in nodes.iter().enumerate().rev() {
            let Some(users) = shared[id].filter(|_| node.axes.contains(axis)) else { continue };
            if !reads_state[id] && axes.covers(node.axes) && !matches!(node.kind, NodeKind::Carried)
            {
                found.push((id, users | node.axes));
            } else {
                let is_call = matches!(node.kind, NodeKind::Apply(..));
                let user = if is_call { node.axes } else { AxisSet::EMPTY };
                node.kind.inputs().into_iter().for_each(|input| note(&mut shared, input, user));
            }
        }
        found
    }

    fn stop_unless_any(&mut self, holds: &Block, axes: AxisSet) {
        let any = self.block(AxisSet::EMPTY, 1, holds.scope);
        let (folds, reduce) =
            (Folds::new(Merge::Max, DType::Bool), Reduce::new(Merge::Max, axes, 0));
        let (pass, cost) = self.fold_tile(folds, &reduce, holds, &any, AxisSet::EMPTY);
        self.push(holds.scope, Action::Plane(pass), cost);
        self.push(holds.scope, Action::GoOnIf(any.register), 1.0);
    }
}

impl Stepping {
    /// A loop stores each row before it starts the next, so one that is a whole step can take them all.
    fn join_steps(&mut self) {
        let [Action::Body(call)] = &mut self.actions[..] else { return };
        let step = |register: Register| {
            self.cursors.iter().find(|it| it.register == register).map(|it| it.step)
        };
        self.is_one_call = call.rows == Count::ONE
            && call.outer.is_empty()
            && matches!(call.fold, Fold::Not)
            && call.uniform.iter().all(|&(at, _)| step(call.registers[at]).is_none());
        if self.is_one_call {
            call.rows = Count { axis: Some(self.axis), times: 1 };
            call.tracks
                .iter_mut()
                .zip(&call.registers)
                .for_each(|(track, &it)| track.row = step(it).unwrap_or(0));
        }
    }
}

impl MachineState {
    /// It leaves each cursor past the last step.
    ///
    /// # Safety
    ///
    /// As for `Machine::run`.
    #[inline(never)]
    pub(super) unsafe fn step(
        &mut self,
        Stepping { axis, cursors, actions, is_one_call }: &Stepping,
    ) {
        let (first, count) = (self.starts[*axis], self.extents[*axis]);
        cursors.iter().for_each(|it| self.registers[it.register] = self.registers[it.block]);
        let together = if *is_one_call { count } else { 1 };
        self.extents[*axis] = together;
        for at in (first..first + count).step_by(together) {
            self.starts[*axis] = at;
            // SAFETY: passed on.
            unsafe { self.run(actions, &(0..1)) };
            cursors.iter().for_each(|it| self.registers[it.register] += it.step * together as i64);
        }
        (self.starts[*axis], self.extents[*axis]) = (first, count);
    }
}
