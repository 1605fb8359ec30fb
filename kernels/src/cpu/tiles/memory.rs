//! Builds loads and stores.

use super::actions::{Action, Clip, Constant, PlaneCall};
use super::builder::{Builder, ROOT, ScopeId};
use super::layout::Block;
use super::positions::Lookup;
use crate::Merge;
use crate::NumberBytes;
use crate::cpu::parallel::Cycles;
use crate::cpu::planes::{Compiled, LINE, convert, lookup, stream};
use crate::cpu::{Greatest, Least};
use crate::kernel::{Address, Affine, AxisSet, Buffer, Nest, Node, NodeId, NodeKind, Sink};

/// An output of this many bytes would push everything else out of the cache, so it bypasses it.
/// The unit tests' are small.
const STREAMED_BYTES: usize = if cfg!(test) { 8 << 10 } else { 16 << 20 };
/// A shorter run would leave too many lines partly streamed.
const STREAMED_RUN_BYTES: usize = 256;
/// A buffer of up to this many bytes stays in cache, so reading it again costs no traffic.
const NEAR_BYTES: usize = 256 << 10;
const CYCLES_PER_BYTE: Cycles = 1.0 / 16.0;
/// Before the processor sees where a run of memory goes.
const CYCLES_PER_RUN: Cycles = 60.0;
/// An element that has a line to itself waits for that, perhaps from another core.
const CYCLES_PER_LONE_ELEMENT: Cycles = 32.0;

/// A store that waits for the end of its loop.
pub(super) struct PendingStore {
    pub scope: ScopeId,
    pub action: Action,
    pub cost: Cycles,
}

impl Address {
    fn is_looked_up(&self) -> bool {
        self.guarded.iter().any(|guarded| !guarded.position.lookups.is_empty())
    }

    /// The offset, where every guarded position is affine and in range.
    pub(super) fn unguarded(&self, axes: AxisSet) -> Affine {
        let constant = self.guarded.iter().fold(self.offset.constant, |sum, guarded| {
            sum.wrapping_add(guarded.position.affine.constant.wrapping_mul(guarded.stride))
        });
        let steps = axes.iter().map(|axis| (axis, self.unguarded_step(axis)));
        Affine { constant, steps: steps.filter(|step| step.1 != 0).collect() }
    }

    fn guarded_axes(&self) -> AxisSet {
        self.guarded.iter().fold(AxisSet::EMPTY, |all, at| all | at.position.affine.axes())
    }
}

impl Nest {
    /// Whether it only copies elements that lie lines apart in a large buffer, as a column's do.
    pub(super) fn is_sparse_copy(&self, buffers: &[Buffer]) -> bool {
        let [Node { kind: NodeKind::Load(place), .. }] = &self.nodes[..] else { return false };
        let buffer = &buffers[place.buffer];
        let is_far =
            |step: &(usize, i64)| step.1.unsigned_abs() as usize * buffer.dtype.size() >= LINE;
        // A view of one column is small, but reaches as far as its matrix.
        let (least, greatest) = place.offset.range(&self.sizes);
        place.offset.steps.iter().all(is_far)
            && (greatest - least) as usize * buffer.dtype.size() > NEAR_BYTES
    }
}

impl Builder<'_> {
    pub fn load(&mut self, place: &Address, axes: AxisSet, scope: ScopeId) -> Block {
        let (dtype, stored) =
            (self.buffers[place.buffer].dtype, self.load_as_stored(place, axes, scope));
        if dtype.compute() == dtype {
            return stored;
        }
        self.convert(convert::widen(dtype), &stored, size_of::<f32>())
    }

    /// The same, but a half stays one.
    pub fn load_as_stored(&mut self, place: &Address, axes: AxisSet, scope: ScopeId) -> Block {
        let dtype = self.buffers[place.buffer].dtype;
        let is_overwritten = self.nest.sinks.iter().any(|sink| sink.place.buffer == place.buffer);
        let stored = if place.is_looked_up() {
            self.gather(place, axes, scope)
        } else {
            let memory = self.locate(Some(place.buffer), place.unguarded(axes), scope);
            let memory = Block { is_overwritten, ..memory };
            let block = match place.guarded.is_empty() {
                true => memory.clone(),
                false => self.load_clipped(place, &memory),
            };
            self.note_operand(place, &memory, block.register);
            block
        };
        let shape = &self.buffers[place.buffer].shape;
        if shape.iter().fold(dtype.size(), |bytes, &size| bytes.saturating_mul(size)) > NEAR_BYTES {
            self.count_traffic(&stored, scope);
        }
        if self.nest.is_sparse_copy(self.buffers) {
            self.traffic +=
                self.runs(scope) * self.points(axes) as Cycles * CYCLES_PER_LONE_ELEMENT;
        }
        stored
    }

    fn count_traffic(&mut self, block: &Block, scope: ScopeId) {
        let bytes = self.points(block.axes()) * block.size;
        self.traffic += self.runs(scope) * bytes as Cycles * CYCLES_PER_BYTE;
        // Other tiles are sized for long runs from the start.
        if !self.products.is_empty() {
            let mut axes: crate::Dims = block.axes().iter().collect();
            crate::sort_axes(&mut axes, &|axis| block.strides[axis].unsigned_abs().into());
            let longer =
                |run: usize, &axis: &usize| match block.strides[axis].unsigned_abs() as usize {
                    step if step <= run => run + step * (self.tiling.extents[axis] - 1),
                    _ => run,
                };
            self.traffic += self.runs(scope)
                * (bytes / axes.iter().fold(block.size, longer)) as Cycles
                * CYCLES_PER_RUN;
        }
    }

    fn convert(&mut self, routine: Compiled, from: &Block, size: usize) -> Block {
        let axes = from.axes();
        let run = self.run_of(axes, from).map_or(AxisSet::EMPTY, |run| run.axes);
        let from = self.contiguous(from, run);
        let to = self.block(axes, size, from.scope);
        let spans = self.spans(axes, AxisSet::EMPTY, &[&to, &from]);
        let pass = self.pass(routine, &[&to, &from], &spans);
        let cost = self.cost(&pass, 8.0, 0.15);
        self.push(to.scope, Action::Plane(pass), cost);
        to
    }

    fn load_clipped(&mut self, place: &Address, memory: &Block) -> Block {
        let axes = memory.axes() | place.guarded_axes();
        let block = self.block(axes, memory.size, memory.scope);
        let (mut clip, cost) = self.clip(place, &block, memory, axes);
        let zero = self.block(AxisSet::EMPTY, block.size, ROOT);
        self.numbers.push(Constant {
            operand: None,
            register: zero.register,
            bytes: NumberBytes::default(),
        });
        let spans = self.spans(axes, place.guarded_axes(), &[&block]);
        clip.blank = Some(self.copy(&block, &zero, &spans).0);
        clip.shortcut = (block.strides == memory.strides).then(|| self.register(0));
        let register = clip.shortcut.unwrap_or(block.register);
        self.push(block.scope, Action::Clip(Box::new(clip)), cost);
        Block { register, is_overwritten: memory.is_overwritten, ..block }
    }

    fn clip(&self, place: &Address, to: &Block, from: &Block, axes: AxisSet) -> (Clip, Cycles) {
        let spans = self.spans(axes, place.guarded_axes(), &[to, from]);
        let (copy, cost) = self.copy(to, from, &spans);
        let clip = Clip {
            copy,
            guards: place.guarded.iter().map(|at| (at.position.affine.clone(), at.size)).collect(),
            strides: to.strides.iter().zip(&from.strides).map(|(to, from)| [*to, *from]).collect(),
            blank: None,
            shortcut: None,
        };
        (clip, 2.0 * cost)
    }

    fn gather(&mut self, place: &Address, axes: AxisSet, scope: ScopeId) -> Block {
        let index = self.index(&place.guarded, scope);
        let memory = self.locate_indexed(place, &index, scope);
        let block = self.block(axes, memory.size, scope);
        let routine = lookup::gather(memory.size);
        let (pass, cost) = self.follow(routine, &block, &memory, &index, memory.size, axes);
        self.push(scope, Action::Plane(pass), cost);
        block
    }

    fn locate_indexed(&mut self, place: &Address, index: &Lookup, scope: ScopeId) -> Block {
        let constant = place.offset.constant + index.shift;
        self.locate(Some(place.buffer), Affine { constant, ..place.offset.clone() }, scope)
    }

    /// A gather or a scatter, in a buffer with elements of `size`.
    fn follow(
        &self,
        routine: Compiled,
        to: &Block,
        from: &Block,
        index: &Lookup,
        size: usize,
        axes: AxisSet,
    ) -> (PlaneCall, Cycles) {
        let blocks = [to, from, &index.positions];
        let pass = self.pass(routine, &blocks, &self.spans(axes, AxisSet::EMPTY, &blocks));
        let moves_rows = pass.columns.strides == [to.size as i64, from.size as i64, 0];
        let cost = self.cost(&pass, 10.0, if moves_rows { size as Cycles / 32.0 } else { 2.0 });
        (PlaneCall { limit: index.limit, factor: index.stride * size as i64, ..pass }, cost)
    }

    fn is_loaded(&self, sink: &Sink<Address>) -> bool {
        self.nest.loads().any(|place| place.buffer == sink.place.buffer)
    }

    /// The run over which a sink bypasses the cache, if it does.
    fn streamed_run(&self, sink: &Sink<Address>, memory: &Block) -> Option<AxisSet> {
        let bytes = sink.axes.points(&self.nest.sizes).saturating_mul(memory.size);
        if !stream::CAN_STREAM || !self.may_stream || bytes < STREAMED_BYTES || self.is_loaded(sink)
        {
            return None;
        }
        let run = self.spans(sink.axes, AxisSet::EMPTY, &[memory]).first()?.axes;
        let is_long = self.points(run) * memory.size >= STREAMED_RUN_BYTES;
        (is_long && self.is_contiguous(memory, run)).then_some(run)
    }

    /// Whether nothing needs what a sink replaces, once these nodes have been computed.
    fn is_done_with(&self, sink: &Sink<Address>, computed: &[NodeId]) -> bool {
        let Nest { nodes, sinks, .. } = self.nest;
        let is_old = |id: NodeId| matches!(&nodes[id].kind, NodeKind::Load(place) if place.buffer == sink.place.buffer);
        let mut others = (0..nodes.len()).filter(|id| !computed.contains(id));
        // All nodes feed a lone sink, and so come before it.
        !computed.is_empty()
            && (sinks.len() == 1
                || !(self.nest.roots().any(is_old)
                    || others.any(|id| nodes[id].kind.inputs().into_iter().any(is_old))))
    }

    /// The block of a sink that node `id` can be computed straight into, in calls over `run`. If
    /// that call may replace its inputs, `computed` are its nodes.
    pub fn final_place(
        &mut self,
        id: NodeId,
        computed: &[NodeId],
        run: AxisSet,
        scope: ScopeId,
    ) -> Option<Block> {
        let node = &self.nest.nodes[id];
        let at = self.nest.sinks.iter().position(|sink| sink.value == id)?;
        let sink = &self.nest.sinks[at];
        let is_plain =
            sink.scatter.is_none() && sink.place.guarded.is_empty() && sink.axes == node.axes;
        let is_in_use = self.is_loaded(sink) && !self.is_done_with(sink, computed);
        if !is_plain || self.buffers[sink.place.buffer].dtype != node.dtype || is_in_use {
            return None;
        }
        let size = node.dtype.size();
        let strides = self.strides(&sink.place.offset, size);
        let layout = Block { register: 0, strides, size, scope, is_overwritten: false };
        if !self.is_contiguous(&layout, run) || self.streamed_run(sink, &layout).is_some() {
            return None;
        }
        self.written.push(at);
        self.count_traffic(&layout, scope);
        Some(self.locate(Some(sink.place.buffer), sink.place.offset.clone(), scope))
    }

    /// Evaluates a sink, and gives the action that stores it, unless it is in its buffer already.
    pub fn prepare_store(&mut self, at: usize, user: ScopeId) -> Option<PendingStore> {
        let sink = &self.nest.sinks[at];
        let (place, axes) = (&sink.place, sink.axes);
        let scope = self.scope_of(axes, user);
        let mut value = self.value(sink.value, scope);
        if self.written.contains(&at) {
            return None;
        }
        let (from, to) = (self.nest.nodes[sink.value].dtype, self.buffers[place.buffer].dtype);
        value = if from != to && sink.scatter.is_none() {
            self.convert(convert::narrow(to), &value, to.size())
        } else {
            self.preserved(value)
        };

        let adds = lookup::add_in_place(from, to)
            .filter(|_| sink.scatter == Some(Merge::Sum) && !place.is_looked_up());
        let (action, cost) = if let Some(routine) = adds {
            let memory = self.locate(Some(place.buffer), place.unguarded(axes), scope);
            let blocks = [&memory, &value];
            let pass =
                self.pass(routine, &blocks, &self.spans(axes, place.guarded_axes(), &blocks));
            let is_contiguous = pass.columns.strides[..2] == blocks.map(|block| block.size as i64);
            let cost = self.cost(&pass, 5.0, if is_contiguous { 0.12 } else { 1.0 });
            let clip = Clip { copy: pass, ..self.clip(place, &memory, &value, axes).0 };
            (Action::Clip(Box::new(clip)), cost)
        } else if sink.scatter.is_some() || place.is_looked_up() {
            let index = self.index(&place.guarded, scope);
            let index = Lookup { positions: self.preserved(index.positions), ..index };
            let memory = self.locate_indexed(place, &index, scope);
            let routine = match sink.scatter {
                None => lookup::scatter(to.size()),
                Some(Merge::Max) => lookup::scatter_extreme::<Greatest>(to),
                Some(Merge::Min) => lookup::scatter_extreme::<Least>(to),
                Some(Merge::Sum | Merge::Prod) => lookup::scatter_add(from, to),
            };
            let (pass, cost) = self.follow(routine, &memory, &value, &index, to.size(), axes);
            (Action::Plane(pass), cost)
        } else {
            let memory = self.locate(Some(place.buffer), place.unguarded(axes), scope);
            self.count_traffic(&memory, scope);
            if place.guarded.is_empty() {
                self.store(sink, &memory, &value)
            } else {
                let (clip, cost) = self.clip(place, &memory, &value, axes);
                (Action::Clip(Box::new(clip)), cost)
            }
        };
        Some(PendingStore { scope, action, cost })
    }

    /// The same value, where no store changes it.
    fn preserved(&mut self, block: Block) -> Block {
        if block.is_overwritten { self.duplicate(&block, AxisSet::EMPTY) } else { block }
    }

    fn store(&mut self, sink: &Sink<Address>, memory: &Block, value: &Block) -> (Action, Cycles) {
        let (pass, cost) = match self.streamed_run(sink, memory) {
            Some(run) => {
                self.streamed = Some(memory.register);
                let value = self.contiguous(value, run);
                let spans = self.spans(sink.axes, AxisSet::EMPTY, &[memory, &value]);
                let pass = self.pass(stream::store(), &[memory, &value], &spans);
                // It spares the read that an ordinary store makes, which pays for it.
                (pass, 0.0)
            }
            None => {
                self.copy(memory, value, &self.spans(sink.axes, AxisSet::EMPTY, &[memory, value]))
            }
        };
        (Action::Plane(pass), cost)
    }
}
