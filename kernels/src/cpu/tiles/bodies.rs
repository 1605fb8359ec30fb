//! Builds the calls of bodies, and of the joints that compute several at once.

use super::actions::{Action, BodyCall, Count, Fold, Pace};
use super::builder::{Builder, ScopeId};
use super::joints::Match;
use super::layout::{ACTION_COST, AxisRun, Block};
use crate::body::Instruction;
use crate::cpu::loops::lanes;
use crate::cpu::parallel::Cycles;
use crate::cpu::planes::fold::RUN;
use crate::cpu::{Loop, Track};
use crate::ir::joint::Constancy;
use crate::kernel::{Axis, AxisSet, Function, NodeId, NodeKind};
use smallvec::SmallVec;

/// A row of this many vectors is not worth copying its inputs to make it longer.
const LONG_ROW: usize = 2;

/// How a loop reads an input.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    /// An element for each of a row's.
    Each,
    /// One element for each row, or in a fold for each term. A fold that is not in blocks of rows
    /// reads it spread over its lanes.
    OfRow,
    /// One element for all rows.
    Uniform,
}

pub(super) type Inputs = SmallVec<[(Block, Reading); 4]>;

/// A call that is being built.
pub(super) struct Draft {
    pub function: Loop,
    pub results: SmallVec<[Block; 2]>,
    pub inputs: Inputs,
    /// The axes of a row; none if the call is for one element.
    pub run: Option<AxisRun>,
    /// The axes that it is repeated along.
    pub rest: AxisSet,
    /// If the loop takes several rows at once: their axis, and their number.
    pub block: Option<(Axis, usize)>,
    /// What it takes for one vector.
    pub vector_cost: Cycles,
}

impl Builder<'_> {
    /// Calls a body at each point of `axes`. Each input comes with whether it is uniform. If the
    /// result is a node's, it may go straight to that node's sink.
    pub fn apply(
        &mut self,
        function: &Function,
        inputs: SmallVec<[(Block, bool); 4]>,
        axes: AxisSet,
        node: Option<NodeId>,
        scope: ScopeId,
    ) -> Block {
        let reading = |uniform| if uniform { Reading::Uniform } else { Reading::Each };
        let mut inputs: Inputs = inputs.into_iter().map(|at| (at.0, reading(at.1))).collect();
        let size = function.dtype().size();
        let run = self.row_for(axes, &inputs, size);
        let run_axes = self.line_up(&mut inputs, run);
        let computed = node.filter(|_| !function.is_library_call());
        let out = self.result(node, computed.as_slice(), axes, run_axes, size, scope);
        let (function, vector_cost) = (function.loops.best(), vector_cost(function));
        let results = [out.clone()].into_iter().collect();
        let draft = Draft {
            function,
            results,
            inputs,
            run,
            rest: axes - run_axes,
            block: None,
            vector_cost,
        };
        self.call(draft, Fold::Not, [None; 2], scope);
        out
    }

    /// Computes a node together with the other results of its joint, if it has one that suits.
    pub fn apply_joint(&mut self, id: NodeId, scope: ScopeId) -> Option<Block> {
        let is_its = |found: &&Match| found.joint.merge.is_none() && found.results.contains(&id);
        let found = self.joints.iter().find(is_its)?;
        let is_known = |&member: &NodeId| self.known(member, scope).is_some();
        if found.stateless.contains(&id) || found.members.iter().any(is_known) {
            return None;
        }
        let nodes = &self.nest.nodes;
        let (axes, size) = (nodes[id].axes, nodes[found.results[0]].dtype.size());
        let mut inputs = self.inputs_of(found, scope);
        let run = self.row_for(axes, &inputs, size);
        let is_varying = |(block, reading): &(Block, Reading)| {
            *reading != Reading::Each
                && run.is_some_and(|run| !(block.axes() & run.axes).is_empty())
        };
        if inputs.iter().any(is_varying) {
            return None;
        }
        let run_axes = self.line_up(&mut inputs, run);
        let mut results = SmallVec::new();
        for &result in &found.results {
            let size = nodes[result].dtype.size();
            let block = self.result(Some(result), &found.members, axes, run_axes, size, scope);
            self.values.push((result, block.clone()));
            results.push(block);
        }
        let (function, vector_cost) = (found.function, self.vector_cost_of(found));
        let draft = Draft {
            function,
            results,
            inputs,
            run,
            rest: axes - run_axes,
            block: None,
            vector_cost,
        };
        self.call(draft, Fold::Not, [None; 2], scope);
        self.known(id, scope)
    }

    pub fn inputs_of(&mut self, found: &Match, scope: ScopeId) -> Inputs {
        let inputs = found.inputs.iter().zip(&found.joint.inputs).map(|(input, constancy)| {
            let reading = match constancy {
                _ if input.uniform => Reading::Uniform,
                Constancy::None => Reading::Each,
                Constancy::Row | Constancy::Is(_) => Reading::OfRow,
                Constancy::Plane => Reading::Uniform,
            };
            (self.value(input.node, scope), reading)
        });
        inputs.collect()
    }

    pub fn vector_cost_of(&self, found: &Match) -> Cycles {
        let cost = |&id: &NodeId| match &self.nest.nodes[id].kind {
            NodeKind::Apply(function, _) => vector_cost(function) - 1.0,
            _ => 0.0,
        };
        1.0 + found.members.iter().map(cost).sum::<Cycles>()
    }

    /// The axes of a loop's rows, for results of this size.
    fn row_for(&self, axes: AxisSet, inputs: &Inputs, size: usize) -> Option<AxisRun> {
        let blocks: SmallVec<[_; 6]> = inputs.iter().map(|input| &input.0).collect();
        let enough = LONG_ROW * lanes(size);
        let of_row = inputs.iter().filter(|input| input.1 != Reading::Each);
        let changing = of_row.fold(AxisSet::EMPTY, |all, input| all | input.0.axes());
        let within: AxisSet =
            self.wide(axes).take_while(|&axis| !changing.contains(axis)).collect();
        self.run_of_all(if self.points(within) >= enough { within } else { axes }, &blocks, enough)
    }

    /// Makes the inputs contiguous along a row, and gives its axes.
    pub fn line_up(&mut self, inputs: &mut Inputs, run: Option<AxisRun>) -> AxisSet {
        let run = run.map_or(AxisSet::EMPTY, |run| run.axes);
        for (block, _) in inputs.iter_mut().filter(|input| input.1 == Reading::Each) {
            *block = self.contiguous(block, run);
        }
        run
    }

    /// Where a result goes: see [`final_place`](Self::final_place).
    pub fn result(
        &mut self,
        node: Option<NodeId>,
        computed: &[NodeId],
        axes: AxisSet,
        run: AxisSet,
        size: usize,
        scope: ScopeId,
    ) -> Block {
        let is_its = |(id, block): &(NodeId, Block)| Some(*id) == node && block.scope == scope;
        if let Some(at) = self.destinations.iter().position(is_its)
            && self.is_contiguous(&self.destinations[at].1, run)
            && self.wide(axes).eq(self.wide(self.destinations[at].1.axes()))
        {
            return self.destinations.swap_remove(at).1;
        }
        let node = node.filter(|_| scope == self.scope_of(axes, self.innermost));
        let place = node.and_then(|id| self.final_place(id, computed, run, scope));
        place.unwrap_or_else(|| self.block(axes, size, scope))
    }

    /// Adds a call. If it folds down rows, its terms and its runs are steps `along` these axes.
    pub fn call(&mut self, draft: Draft, fold: Fold, along: [Option<Axis>; 2], scope: ScopeId) {
        let Draft { function, results, inputs, run, rest, block, vector_cost } = draft;
        let (lanes, copies) = (lanes(results[0].size), block.map_or(1, |block| block.1));
        let first_input = results.len() * copies;
        let results = results.into_iter().map(|block| (block, Reading::Each, copies));
        let inputs = inputs
            .into_iter()
            .map(|it| (it.0, it.1, if it.1 == Reading::OfRow { copies } else { 1 }));
        let (mut blocks, mut readings, mut in_block) =
            (Vec::new(), SmallVec::<[_; 8]>::new(), Vec::new());
        for (block, reading, copies) in results.chain(inputs) {
            blocks.extend(std::iter::repeat_n(block, copies));
            readings.extend(std::iter::repeat_n(reading, copies));
            in_block.extend(0..copies);
        }
        let mut spans = self.spans(rest, AxisSet::EMPTY, &blocks.iter().collect::<Vec<_>>());
        spans.sort_by_key(|span| block.is_some_and(|block| !span.axes.contains(block.0)));
        let uniform = (0..blocks.len()).filter(|&at| readings[at] == Reading::Uniform);
        let suits =
            |rows: &AxisRun| uniform.clone().all(|at| blocks[at].strides[rows.innermost] == 0);
        let rows = spans.first().is_some_and(suits).then(|| spans.remove(0));

        let track = |(at, block): (usize, &Block)| {
            let column = if readings[at] == Reading::Each { block.size as i64 } else { 0 };
            let [term, run] = along.map(|axis| axis.map(|axis| block.strides[axis]));
            let term = match fold {
                Fold::Across { lanes, .. } if at >= first_input => column * lanes as i64,
                _ => term.unwrap_or(0),
            };
            let (row, run) = (
                rows.map_or(0, |it| block.strides[it.innermost]),
                run.unwrap_or(term * RUN as i64),
            );
            Track { address: 0, row, term, run, column }
        };
        let strides = |axis: Axis| blocks.iter().map(|block| block.strides[axis]).collect();
        let run_axes = run.map_or(AxisSet::EMPTY, |run| run.axes);
        let call = BodyCall {
            function,
            registers: blocks.iter().map(|block| block.register).collect(),
            tracks: blocks.iter().enumerate().map(track).collect(),
            results: first_input,
            uniform: uniform.map(|at| (at, blocks[at].size)).collect(),
            len: run.map_or(Count::ONE, |run| run.count),
            rows: rows.map_or(Count::ONE, |rows| rows.count),
            fold,
            in_block: if copies > 1 { in_block } else { Vec::new() },
            pace: Pace::default(),
            drain: None,
            prefetched: match (rows, fold) {
                (None, _) => SmallVec::new(),
                (Some(rows), Fold::Across { .. }) => self.narrow(&blocks, run_axes | rows.axes),
                (Some(rows), _) => self.gapped(&blocks, run_axes, rows.innermost),
            },
            outer: spans.iter().map(|span| (span.count, strides(span.innermost))).collect(),
        };

        let widest = blocks.iter().map(|block| block.size).max().unwrap_or(1);
        let len = self.points(run_axes);
        let vectors =
            if len < lanes { len } else { len.div_ceil(lanes) * (widest / blocks[0].size) };
        let set_up = 2.0 + 0.5 * (blocks.len() / copies) as Cycles;
        let row = set_up
            + match fold {
                Fold::Not => vectors as Cycles * vector_cost,
                Fold::Down(..) => {
                    let terms = fold.terms(len, &self.tiling.extents).count as Cycles;
                    vectors as Cycles * (0.5 * set_up + terms * vector_cost)
                }
                Fold::Across { has_rest, .. } => {
                    vectors as Cycles * vector_cost + if has_rest { 20.0 } else { 4.0 }
                }
            };
        let calls = (self.points(rest) / self.len(call.rows)) as Cycles;
        let cost = calls * (ACTION_COST + self.len(call.rows) as Cycles * row);
        self.push(scope, Action::Body(Box::new(call)), cost);
    }
}

/// What a body takes for one vector.
fn vector_cost(function: &Function) -> Cycles {
    let cost = |instruction: &Instruction| match instruction {
        Instruction::Op(..) => 0.1 + 0.27 * Cycles::from(instruction.cost()),
        Instruction::Literal(..) => 0.0,
        Instruction::Input(..) | Instruction::Convert(..) => 0.5,
    };
    1.0 + function.body.iter().map(cost).sum::<Cycles>()
}
