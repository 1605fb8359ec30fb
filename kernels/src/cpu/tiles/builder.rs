//! Turns a nest and a tiling into loops and actions.
//!
//! A node is computed in the innermost loop along one of its axes, and once there. That hoists
//! broadcast operands and row values, and lets a reduction share work with what follows it
//! whenever one tile covers the reduced axes.

use super::actions::{Action, Constant, Fold, Register, Sweep};
use super::joints::Match;
use super::layout::{ACTION_COST, Block};
use super::prefetch::Distant;
use super::products::Product;
use super::rows::KeptRow;
use super::skipping::Skippable;
use super::tiling::{SMALL_TILE_BYTES, Tiling};
use super::{Schedule, TileOrder};
use crate::Dims;
use crate::cpu::parallel::Cycles;
use crate::kernel::{Affine, Axis, AxisSet, Buffer, Nest, NodeId, NodeKind, Share};
use smallvec::SmallVec;
use std::ops::Range;

/// A place in [`Builder::scopes`].
pub(super) type ScopeId = usize;

/// Outside every loop.
pub(super) const ROOT: ScopeId = 0;

/// The scratch that fits the second-level cache beside the operands, and the most that a thread has.
const SCRATCH_BYTES: [Cycles; 2] = [768e3, 4e6];

/// A nest, and what has been found in it, which is the same for every tiling.
#[derive(Clone, Copy)]
pub(super) struct Findings<'a> {
    pub nest: &'a Nest,
    pub buffers: &'a [Buffer],
    pub joints: &'a [Match],
    pub products: &'a [Product],
    pub worth_keeping: &'a [NodeId],
    pub skippable: &'a [Skippable],
}

/// The inside of a loop that is being built.
struct OpenLoop {
    parent: ScopeId,
    /// None at the root, and where it is no loop.
    sweep: Option<Sweep>,
    /// It holds the nodes that vary along any of these.
    axes: AxisSet,
    actions: Vec<Action>,
    /// Of each action.
    costs: Vec<Cycles>,
    /// How many whole tiles' worth of times it runs.
    runs: f64,
}

pub(super) struct Builder<'a> {
    pub nest: &'a Nest,
    pub buffers: &'a [Buffer],
    /// Inside a recurrence's step, its axis has extent 1.
    pub tiling: Tiling,
    pub joints: &'a [Match],
    pub products: &'a [Product],
    pub worth_keeping: &'a [NodeId],
    pub skippable: &'a [Skippable],
    pub kept_rows: Vec<KeptRow>,
    /// Of the scratch, what those take.
    pub kept_bytes: usize,
    /// Whether stores may bypass the cache.
    pub may_stream: bool,
    scopes: Vec<OpenLoop>,
    /// The innermost loop over the box.
    pub innermost: ScopeId,
    /// The nodes that have been computed. One may be, in several loops.
    pub values: Vec<(NodeId, Block)>,
    /// The contiguous copies that have been made, by their source and run.
    pub copies: Vec<((Register, AxisSet), Block)>,
    /// The groups of reductions that can share a loop.
    pub passes: Vec<Vec<NodeId>>,
    /// The sinks whose values were computed straight into their buffers.
    pub written: SmallVec<[usize; 4]>,
    /// The nodes that are a state's next value, each with where that goes.
    pub destinations: Vec<(NodeId, Block)>,
    pub distant: Vec<Distant>,
    pub numbers: Vec<Constant>,
    pub registers: Vec<usize>,
    pub scratch_bytes: usize,
    pub cleared: Vec<Range<usize>>,
    /// The register of the last store that bypasses the cache.
    pub streamed: Option<Register>,
    /// Of a block of which only the start is used, as each slice of it is streamed at once.
    pub drained_bytes: usize,
    /// Of the actions.
    work: Cycles,
    /// Of the matrix products among them.
    multiplying: Cycles,
    /// Of the call that has most of that, of the calls that fold, and of finding the blocks.
    greatest_call: Cycles,
    folding: Cycles,
    locating: Cycles,
    /// Of the traffic to and from the buffers.
    pub traffic: Cycles,
}

pub(super) fn build(findings: Findings<'_>, tiling: &Tiling, order: TileOrder) -> Schedule {
    let Findings { nest, buffers, joints, products, worth_keeping, skippable } = findings;
    let mut builder = Builder {
        nest,
        buffers,
        tiling: tiling.clone(),
        joints,
        products,
        worth_keeping,
        skippable,
        kept_rows: Vec::new(),
        kept_bytes: 0,
        may_stream: !order.is_read_soon,
        scopes: vec![OpenLoop {
            parent: ROOT,
            sweep: None,
            axes: AxisSet::EMPTY,
            actions: Vec::new(),
            costs: Vec::new(),
            runs: 1.0,
        }],
        innermost: ROOT,
        values: Vec::with_capacity(nest.nodes.len()),
        copies: Vec::new(),
        passes: if nest.reduces() { nest.passes() } else { Vec::new() },
        written: SmallVec::new(),
        destinations: Vec::new(),
        distant: Vec::new(),
        numbers: Vec::new(),
        registers: Vec::with_capacity(2 * nest.nodes.len()),
        scratch_bytes: 0,
        cleared: Vec::new(),
        streamed: None,
        drained_bytes: 0,
        work: 0.0,
        multiplying: 0.0,
        greatest_call: 0.0,
        folding: 0.0,
        locating: 0.0,
        traffic: 0.0,
    };
    let tiles = builder.fill_box(order);
    let work = match products.is_empty() {
        true => builder.work * if tiling.is_large { 1.25 } else { 1.0 },
        false => builder.work_with_products(),
    };
    let is_lean = (builder.streamed.is_none() || builder.drained_bytes > 0)
        && builder.scratch_bytes - builder.drained_bytes <= SMALL_TILE_BYTES;
    Schedule {
        numbers: builder.numbers,
        actions: builder.scopes.swap_remove(ROOT).actions,
        buffers: nest.buffers(),
        extents: tiling.extents.clone(),
        registers: builder.registers,
        scratch_bytes: builder.scratch_bytes,
        cleared: builder.cleared,
        streams: builder.streamed.is_some(),
        share_of_loop: if is_lean {
            builder.greatest_call.max(builder.folding) / (builder.work - builder.locating)
        } else {
            0.0
        },
        script: None,
        tiles,
        cost: work + builder.traffic,
        multiplies: false,
    }
}

impl Builder<'_> {
    /// A product hides the time that its blocks take to reach it from a far cache. Other actions do not.
    fn work_with_products(&self) -> Cycles {
        let (bytes, [near, most]) =
            ((self.scratch_bytes - self.kept_bytes) as Cycles, SCRATCH_BYTES);
        let spilled = (1.0 - near / bytes).max(0.0);
        let others =
            if bytes > 2.0 * SMALL_TILE_BYTES as Cycles { 1.25 + 2.0 * spilled } else { 1.0 };
        let work =
            self.multiplying * (1.0 + 0.1 * spilled) + (self.work - self.multiplying) * others;
        work * (bytes / most).max(1.0)
    }

    /// Builds everything, and gives the number of tiles along the shared axes.
    fn fill_box(&mut self, TileOrder { shared, pinned, .. }: TileOrder) -> usize {
        let Nest { axes, rows, .. } = *self.nest;
        let mut scope = ROOT;
        for group in [shared & rows, shared - rows, rows - shared] {
            scope = self.open(scope, group - pinned, None);
        }
        let sinks = if self.sort(scope) { 0 } else { self.nest.sinks.len() };
        if sinks > 0 {
            scope = self.open(scope, axes - rows - shared - pinned, None);
        }
        self.innermost = scope;

        // A sink may overwrite what another reads, so all are evaluated before any is stored.
        let mut stores: Vec<_> =
            (0..sinks).filter_map(|sink| self.prepare_store(sink, scope)).collect();
        let mut tiles = 1usize;
        loop {
            for store in stores.extract_if(.., |store| store.scope == scope) {
                self.push(scope, store.action, store.cost);
            }
            let Some(sweep) = &mut self.scopes[scope].sweep else { return tiles };
            if shared.contains(sweep.axis) {
                sweep.numbered = Some(tiles);
                tiles = tiles.saturating_mul(sweep.size.div_ceil(sweep.extent));
            }
            scope = self.close_one(scope);
        }
    }

    /// Opens a loop for each of these axes that one tile does not cover, and gives the innermost.
    pub fn open(&mut self, mut scope: ScopeId, axes: AxisSet, share: Option<Share>) -> ScopeId {
        let axes = axes - self.tiling.whole;
        let mut order: Dims<Axis> =
            self.tiling.loops.iter().rev().copied().filter(|&axis| axes.contains(axis)).collect();
        // A limit's ends vary only along other axes, and along those with limits that were made before.
        order.sort_by_key(|&axis| self.nest.limit(axis).map(|_| axis));
        for axis in order {
            let (size, extent) = (self.nest.sizes[axis], self.tiling.extents[axis]);
            let share = share.filter(|share| share.axis == axis);
            let mut tiles = share.map_or(size, |share| share.len) as f64 / extent as f64;
            let narrowing = self.nest.limit(axis).map(|limit| {
                tiles = if limit.is_ragged { 1.0 } else { tiles / 2.0 };
                Box::new(self.narrowing(limit, scope))
            });
            let sweep =
                Sweep { axis, size, extent, share, narrowing, numbered: None, actions: Vec::new() };
            scope = self.enter(scope, sweep, tiles);
        }
        scope
    }

    /// Opens one loop, which runs so many times.
    pub fn enter(&mut self, parent: ScopeId, sweep: Sweep, turns: f64) -> ScopeId {
        let scope = self.enter_for(parent, AxisSet::of(sweep.axis));
        self.scopes[scope].runs *= turns.max(1.0);
        self.scopes[scope].sweep = Some(sweep);
        scope
    }

    /// Opens a scope that runs once, and gives these axes another meaning.
    pub fn enter_for(&mut self, parent: ScopeId, axes: AxisSet) -> ScopeId {
        let runs = self.scopes[parent].runs;
        self.scopes.push(OpenLoop {
            parent,
            sweep: None,
            axes,
            actions: Vec::new(),
            costs: Vec::new(),
            runs,
        });
        self.scopes.len() - 1
    }

    /// Ends a loop that is no sweep over tiles, and gives its actions.
    pub fn take_actions(&mut self, scope: ScopeId) -> Vec<Action> {
        std::mem::take(&mut self.scopes[scope].actions)
    }

    /// Closes the loops from `inner` out to, but not including, `outer`.
    pub fn close(&mut self, mut inner: ScopeId, outer: ScopeId) {
        while inner != outer {
            inner = self.close_one(inner);
        }
    }

    /// A loop joins its parent only now, and therefore after all that was hoisted out of it.
    fn close_one(&mut self, scope: ScopeId) -> ScopeId {
        let OpenLoop { parent, sweep, actions, .. } = &mut self.scopes[scope];
        let (parent, sweep) = (*parent, sweep.take().expect("the root is never closed"));
        let mut sweep = Sweep { actions: std::mem::take(actions), ..sweep };
        let mut costs = std::mem::take(&mut self.scopes[scope].costs);
        self.drain_early(&mut sweep.actions, &mut costs);
        self.pace(scope, &mut sweep.actions, &costs);
        self.push(parent, Action::Sweep(sweep), ACTION_COST);
        parent
    }

    /// The innermost loop along one of these axes, from `scope` outwards.
    pub fn scope_of(&self, axes: AxisSet, mut scope: ScopeId) -> ScopeId {
        while scope != ROOT && (self.scopes[scope].axes & axes).is_empty() {
            scope = self.scopes[scope].parent;
        }
        scope
    }

    /// A new register, which `scope` sets to 0 each time that it gets here.
    pub fn counter(&mut self, scope: ScopeId) -> Register {
        let register = self.register(0);
        self.push(scope, Action::Locate(register, None, Affine::default()), 0.0);
        register
    }

    pub fn axis_of(&self, scope: ScopeId) -> Option<Axis> {
        self.scopes[scope].sweep.as_ref().map(|sweep| sweep.axis)
    }

    /// The axis of an open loop that goes through all the terms of a reduction.
    pub fn reduced_axis_of(&self, scope: ScopeId) -> Option<Axis> {
        let sweep =
            self.scopes[scope].sweep.as_ref().filter(|it| it.size > 0 && it.share.is_none())?;
        (scope > self.innermost && !self.nest.has_serial_rows()).then_some(sweep.axis)
    }

    pub fn parent_of(&self, scope: ScopeId) -> ScopeId {
        self.scopes[scope].parent
    }

    /// Whether a loop is another, or around it.
    pub fn encloses(&self, outer: ScopeId, mut inner: ScopeId) -> bool {
        while inner > outer {
            inner = self.parent_of(inner);
        }
        inner == outer
    }

    /// Expects only a share of a loop's turns to do its further actions.
    pub fn thin_out(&mut self, scope: ScopeId, share: f64) {
        self.scopes[scope].runs *= share;
    }

    pub fn runs(&self, scope: ScopeId) -> f64 {
        self.scopes[scope].runs
    }

    pub fn push(&mut self, scope: ScopeId, action: Action, cost: Cycles) {
        let work = self.scopes[scope].runs * cost;
        self.work += work;
        match &action {
            Action::Body(call) if !matches!(call.fold, Fold::Not) => self.folding += work,
            Action::Body(_) => self.greatest_call = self.greatest_call.max(work),
            Action::Multiply(_) => self.multiplying += work,
            Action::Locate(..) | Action::Sweep(_) => self.locating += work,
            _ => {}
        }
        self.scopes[scope].actions.push(action);
        self.scopes[scope].costs.push(cost);
    }

    /// A node's value, for use in `user`.
    pub fn value(&mut self, id: NodeId, user: ScopeId) -> Block {
        let node = &self.nest.nodes[id];
        let scope = self.scope_of(node.axes, user);
        if let Some(block) = self.known(id, scope) {
            return block;
        }
        let block = self.recall(id, scope).unwrap_or_else(|| match self.start_row(id, scope) {
            Some(place) => self.compute_into(id, place),
            None => self.compute(id, scope),
        });
        self.values.push((id, block.clone()));
        block
    }

    fn compute_into(&mut self, id: NodeId, place: Block) -> Block {
        self.destinations.push((id, place.clone()));
        let block = self.compute(id, place.scope);
        if block.register != place.register {
            self.destinations.retain(|it| it.1.register != place.register);
            self.copy_lanes(&place, &block, place.scope);
        }
        block
    }

    fn compute(&mut self, id: NodeId, scope: ScopeId) -> Block {
        let node = &self.nest.nodes[id];
        let mut block = match &node.kind {
            NodeKind::Number(number, operand) => {
                let block = self.block(AxisSet::EMPTY, node.dtype.size(), scope);
                self.numbers.push(Constant {
                    operand: operand.map(|operand| (operand.id, node.dtype)),
                    register: block.register,
                    bytes: number.bytes(node.dtype),
                });
                block
            }
            NodeKind::Position(position) => self.position(position, scope),
            NodeKind::Load(place) => self.load(place, node.axes, scope),
            NodeKind::Apply(function, inputs) => {
                if let Some(block) = self.apply_joint(id, scope) {
                    return block;
                }
                let inputs =
                    inputs.iter().map(|input| (self.value(input.node, scope), input.uniform));
                let inputs = inputs.collect();
                self.apply(function, inputs, node.axes, Some(id), scope)
            }
            NodeKind::Carried => unreachable!("a step knows its state"),
            NodeKind::Reduce(reduce) => {
                match reduce.steps() {
                    Some(steps) => self.recur(id, steps, scope),
                    None if reduce.limit.is_some() && self.nest.is_segmented(reduce.axis()) => {
                        self.reduce_segments(id, scope)
                    }
                    None => self.reduce(id, scope),
                }
                return self.known(id, scope).expect("a pass computes all its reductions");
            }
        };
        block.scope = scope;
        block
    }

    pub fn known(&self, id: NodeId, scope: ScopeId) -> Option<Block> {
        let known = self.values.iter().rev().find(|value| value.0 == id && value.1.scope == scope);
        known.map(|value| value.1.clone())
    }
}
