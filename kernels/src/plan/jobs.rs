//! Turns each tensor that must exist in memory into jobs: loops that fill one buffer.
//!
//! Every tensor gets a buffer of its own here, so jobs depend on each other only through what
//! they load. Readers are lowered first, since they decide what else is stored.

use super::bounds::Check;
use super::limits::OpenLoop;
use super::lower::{Lowering, OpenJob, Status};
use super::pool::{AxisUse, NodePool};
use super::products::Storing;
use super::recipe::{Coordinates, Recipe, sum_of};
use super::saving::Saving;
use super::shapes::Shapes;
use super::{Goal, Refusal, Request, Slot, Thresholds};
use crate::kernel::{Access, AxisSet, BufferId, NodeId, NodeKind, Position, Sink};
use crate::program::{Component, Source, TensorId, Write};
use crate::{Merge, Number, Op};
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

pub(super) struct Job {
    /// The axes of its first sink.
    pub axes: AxisSet,
    pub rows: AxisSet,
    pub sinks: Vec<Sink>,
    pub kind: JobKind,
    /// The buffers that it loads.
    pub reads: Vec<BufferId>,
    /// The last tensor that it needs, directly or through what was set aside for it.
    pub newest: TensorId,
    /// The version of a tensor whose memory it would take over, and the one that it makes.
    pub overwrites: Option<(TensorId, TensorId)>,
}

/// The jobs that touch one buffer.
#[derive(Clone, Default)]
pub(super) struct BufferUses {
    pub readers: Vec<usize>,
    pub writers: Vec<usize>,
    /// The tensor that it holds, or else the last that its contents need.
    pub newest: TensorId,
}

#[derive(Clone, PartialEq)]
pub(super) enum JobKind {
    /// It may share a kernel with jobs that loop alike.
    Shareable,
    /// A product, a partial write, or a copy that may turn out needless.
    Alone,
    Check(Check),
}

/// The jobs of a request. The last fields are those of a plan.
pub(super) struct Jobs {
    pub pool: NodePool,
    pub jobs: Vec<Job>,
    /// Of each buffer.
    pub uses: Vec<BufferUses>,
    pub tensors: Vec<Status>,
    pub limits: Thresholds,
    pub slots: Vec<Slot>,
    pub outputs: Vec<BufferId>,
    pub updates: Vec<BufferId>,
    pub saved: Vec<(TensorId, BufferId)>,
    pub served: Vec<RangeInclusive<i128>>,
}

pub(super) fn lower<'a>(
    request: Request<'a>,
    shapes: &'a Shapes<'a>,
    saving: &Saving,
) -> Result<Jobs, Refusal> {
    let mut tensors = Status::of_each(request, shapes, saving);
    loop {
        let mut lowering = Lowering {
            request,
            shapes,
            pool: NodePool::default(),
            tensors,
            slots: Vec::new(),
            uses: Vec::new(),
            jobs: Vec::new(),
            defining: 0,
            checked: Default::default(),
            spilled: Default::default(),
            arranged: Default::default(),
            served: (0..request.operands.len()).map(|id| request.alternatives(id)).collect(),
            job: OpenJob::default(),
        };
        let (outputs, updates) = lowering.lower_goal()?;
        tensors = lowering.tensors;
        // What one reader computed and a later one had stored would run twice.
        if tensors.iter().any(|at| at.is_stored && at.inlined_by.is_some()) {
            for status in &mut tensors {
                (status.inlined_by, status.is_fused_product, status.buffer) = (None, false, None);
            }
            continue;
        }
        let Lowering { pool, jobs, slots, uses, served, .. } = lowering;
        let is_filled = |buffer: BufferId| !uses[buffer].writers.is_empty();
        let buffer_of = |&tensor: &TensorId| Some((tensor, tensors[tensor].buffer?));
        let stored = saving.if_stored.iter().filter_map(buffer_of).filter(|at| is_filled(at.1));
        let saved = saving.reductions.iter().filter_map(buffer_of).chain(stored).collect();
        return Ok(Jobs {
            pool,
            jobs,
            uses,
            tensors,
            limits: request.limits,
            slots,
            outputs,
            updates,
            saved,
            served,
        });
    }
}

impl Lowering<'_> {
    /// Gives the buffers of the outputs, and of the updates.
    fn lower_goal(&mut self) -> Result<(Vec<BufferId>, Vec<BufferId>), Refusal> {
        let Request { program, operands, goal, .. } = self.request;
        let at_hand = match goal {
            Goal::Results { .. } => &[],
            Goal::Gradients { at_hand, .. } => at_hand,
        };
        for tensor in (0..operands.len()).chain(at_hand.iter().copied()) {
            if self.shapes.number(tensor).is_none() {
                let buffer = self.buffer(tensor);
                self.slots[buffer].given = Some(tensor);
                self.tensors[tensor].is_stored = true;
            }
        }

        let (outputs, updates): (Vec<_>, Vec<_>) = match goal {
            Goal::Results { .. } => {
                program.bounds.iter().try_for_each(|bound| self.check_bound(bound))?;
                (
                    program.results.iter().map(|&result| self.buffer(result)).collect(),
                    program.updates.iter().map(|update| self.buffer(update.1)).collect(),
                )
            }
            Goal::Gradients { tracked, unrounded, .. } => {
                let gradient = |operand| self.gradient(operand, unrounded.contains(&operand));
                (tracked.iter().copied().map(gradient).collect(), Vec::new())
            }
        };
        self.define_tensors(&[&outputs[..], &updates[..]].concat());
        Ok((outputs, updates))
    }

    /// A gradient is summed unrounded, and gets its operand's dtype at the end, if at all.
    fn gradient(&mut self, operand: TensorId, is_unrounded: bool) -> BufferId {
        let gradient = self.request.program.gradient_of(operand).expect("it is tracked");
        let name = &self.request.program.tensors[gradient].name;
        let dtype = if is_unrounded { self.dtype(operand).compute() } else { self.dtype(operand) };
        let shape = self.shapes.unpadded(operand).unwrap_or_else(|| self.shapes.tensor(operand));
        let buffer = self.add_slot(Slot { name, dtype, shape, given: None }, gradient);
        self.defining = gradient;
        self.fill(buffer, Some(gradient));
        buffer
    }

    fn define_tensors(&mut self, kept: &[BufferId]) {
        let mut by_products = FxHashMap::<TensorId, (usize, Sink)>::default();
        for tensor in (0..self.tensors.len()).rev() {
            let (is_saved, is_needed) =
                (self.tensors[tensor].is_saved, self.is_needed(tensor, kept));
            if let Some((job, sink)) = by_products.remove(&tensor).filter(|_| !is_needed) {
                self.uses[sink.place.buffer].writers.push(job);
                self.jobs[job].sinks.push(sink);
            } else if is_needed || is_saved {
                self.tensors[tensor].is_stored |= self.tensors[tensor].is_fused_product;
                self.job = OpenJob::default();
                self.define(tensor, kept);
                if self.jobs.last().is_some_and(|job| job.kind == JobKind::Shareable) {
                    let job = self.jobs.len() - 1;
                    // Staging may have taken a reduction, and its rows, to a job of their own.
                    let levels = [self.jobs[job].axes, self.jobs[job].rows];
                    for (tensor, sink) in self.job.by_products.drain(..) {
                        if levels.contains(&sink.axes) {
                            by_products.entry(tensor).or_insert((job, sink));
                        }
                    }
                }
            }
        }
    }

    fn is_needed(&self, tensor: TensorId, kept: &[BufferId]) -> bool {
        self.tensors[tensor].buffer.is_some_and(|buffer| {
            self.slots[buffer].given.is_none()
                && (kept.contains(&buffer) || !self.uses[buffer].readers.is_empty())
        })
    }

    fn define(&mut self, tensor: TensorId, kept: &[BufferId]) {
        let buffer = self.buffer(tensor);
        self.defining = tensor;
        if self.shapes.len(tensor) == 0 {
            return;
        }
        if let Some(recipe) = self.recipe(tensor) {
            let (positions, axes) = self.new_place(buffer, Some(&recipe));
            let nesting = self.open_job(axes);
            let updates = &self.request.program.updates;
            let target = updates.iter().find(|update| update.1 == tensor).map(|update| update.0);
            self.job.harmless = target.map(|target| (target, Some(positions.clone())));
            let value = self.element(tensor, &recipe, &positions, nesting);
            self.store(Access { buffer, positions }, value);
            return self.note_overwrite(target, tensor);
        } else if let Some(pick) = self.pick(tensor) {
            let (positions, axes) = self.new_place(buffer, None);
            let nesting = self.open_job(axes);
            let value = self.picked(&pick, &positions, nesting);
            return self.store(Access { buffer, positions }, value);
        }
        let source = &self.request.program.tensors[tensor].source;
        let Source::Write(kind, _, write) = source else {
            if self.uses[buffer].writers.is_empty() {
                self.define_sequence(tensor, |this, it| {
                    this.tensors[it].is_saved || this.is_needed(it, kept)
                });
            }
            return;
        };
        let base = source.base();
        self.fill(buffer, base);
        self.job = OpenJob::default();
        if self.shapes.points(&write.scope) > 0 {
            self.write(tensor, base, write, kind.merge());
        }
    }

    /// A new axis for each axis of a buffer. Those of a recipe are taken in the order of its loops,
    /// so that a gradient that sums over some loops shares nodes with one that keeps them all.
    fn new_place(&mut self, buffer: BufferId, recipe: Option<&Recipe>) -> (Vec<Position>, AxisSet) {
        let shape = self.slots[buffer].shape.clone();
        let mut positions = vec![Position::at(0); shape.len()];
        let loops: Vec<(usize, Option<usize>)> = match recipe
            .filter(|recipe| recipe.reduced_len() > 1 && recipe.steps.is_none())
        {
            Some(recipe) => recipe.loops.iter().map(|at| at.len).zip(recipe.axes.clone()).collect(),
            None => shape.iter().copied().zip((0..).map(Some)).collect(),
        };
        let mut taken = AxisSet::EMPTY;
        for (len, axis) in loops {
            let position = self.new_loop(axis.map_or(len, |axis| shape[axis]), &mut taken);
            if let Some(axis) = axis {
                positions[axis] = position;
            }
        }
        let axes = self.pool.axes_of(&positions);
        (positions, axes)
    }

    /// Fills a buffer with a tensor's elements, or with zeros.
    fn fill(&mut self, buffer: BufferId, source: Option<TensorId>) {
        if self.slots[buffer].shape.contains(&0) {
            return;
        }
        let recipe = source.and_then(|source| self.recipe(source));
        let (positions, axes) = self.new_place(buffer, recipe.as_ref());
        let nesting = self.open_job(axes);
        let value = match source {
            Some(source) => self.read(source, positions.clone(), nesting),
            None => self.pool.number(Number::Int(0), None, self.slots[buffer].dtype),
        };
        self.store(Access { buffer, positions }, value);
    }

    /// Ends the open job, which fills a whole buffer.
    fn store(&mut self, place: Access, mut value: NodeId) {
        let is_target = |tensor| self.request.program.updates.iter().any(|u| u.0 == tensor);
        let mut kind = JobKind::Shareable;
        if self.is_product(value, false) {
            kind = if self.fuses_factors(value) { kind } else { JobKind::Alone };
            value = self.arrange_products(value, Storing::Factors);
        } else if let NodeKind::Load(source) = &self.pool.nodes[value].kind
            && source.positions == place.positions
            && self.slots[source.buffer].given.is_none_or(is_target)
        {
            kind = JobKind::Alone;
        }
        self.add_job(vec![Sink { axes: self.job.axes, place, value, scatter: None }], kind);
    }

    /// Changes some elements of a tensor's buffer, which already holds `base`.
    fn write(
        &mut self,
        tensor: TensorId,
        base: Option<TensorId>,
        write: &Write,
        merge: Option<Merge>,
    ) {
        let buffer = self.buffer(tensor);
        let loops = self.shapes.loops(&write.scope);
        // Only a ragged loop must be narrowed where the place moves along it.
        let mut wide = loops.clone();
        wide.iter_mut().for_each(|axis| axis.limits = axis.limits.filter(|it| it.is_ragged));
        let nowhere = (AxisSet::EMPTY, self.open_job(AxisSet::EMPTY));
        let (offsets, opened) =
            self.open_loops(&wide, std::iter::repeat(None), nowhere, AxisUse::default());
        let all: AxisSet = opened.iter().map(|it| it.axis).collect();
        let place_within = |this: &mut Self, axes| {
            let nesting = this.open_job(axes);
            let mut coordinates = Coordinates::new(&loops, offsets.iter().cloned());
            (this.place(&mut coordinates, nesting, tensor, &write.place), nesting)
        };
        // Points that differ only along loops which the place ignores are merged first.
        let (positions, _) = place_within(self, all);
        let mut axes = if merge.is_some() { self.pool.axes_of(&positions) } else { all };
        let (mut limits, mut ragged) = (Vec::new(), AxisSet::EMPTY);
        for OpenLoop { axis, limit } in opened.into_iter().rev() {
            let Some(limit) = limit.filter(|_| axes.contains(axis)) else { continue };
            (axes, ragged) = (axes | self.pool.nodes[limit].axes, ragged | AxisSet::of(axis));
            limits.push(limit);
        }
        let (positions, nesting) = place_within(self, axes);
        if !ragged.is_empty() {
            self.job.rows = Some(axes - ragged);
        }
        let is_kept = |at: &usize| axes.covers(offsets[*at].affine.axes());
        let kept: Vec<_> = (0..loops.len()).filter(is_kept).collect();
        let recipe = Recipe {
            axes: (0..loops.len()).map(|at| kept.iter().position(|&k| k == at)).collect(),
            loops,
            component: Component { merge: merge.unwrap_or(Merge::Sum), ..sum_of(write.value) },
            steps: None,
            in_steps: 0,
        };
        let kept: Vec<_> = kept.into_iter().map(|at| offsets[at].clone()).collect();
        let is_distinct = |at: &Position| at.is_simple(&self.pool.nodes);
        let scatter = merge.filter(|_| !positions.iter().all(is_distinct) || !ragged.is_empty());
        let is_scatter = scatter.is_some();
        // Of a small write, the values are set aside, and not each load that they need.
        let is_small = self.is_small_part(axes, tensor);
        let own_place = (!is_small).then(|| positions.clone());
        self.job.harmless = base.filter(|_| is_small || !is_scatter).map(|base| (base, own_place));
        let mut value = self.instantiate(&recipe, &kept, nesting.in_body());
        if self.is_product(value, false) && (self.fuses_factors(value) || self.can_spill(value)) {
            value = self.arrange_products(value, Storing::FactorsAndResult);
        }

        let place = Access { buffer, positions };
        let is_small = self.is_small_part(self.pool.nodes[value].axes, tensor);
        if is_small
            && base.is_some_and(|base| self.reads_elsewhere(value, base, &place, is_scatter))
        {
            // Setting a few values aside is cheaper than copying the whole target.
            value = self.spill(value, "staged", JobKind::Alone);
        }
        if let Some(merge) = merge.filter(|_| !is_scatter && base.is_some()) {
            let old = self.pool.load(place.clone(), self.dtype(tensor));
            value = self.pool.primitive(merge.op(), &[old, value]);
        }
        for limit in limits {
            let dtype = self.pool.nodes[value].dtype;
            let nothing = self.pool.number(recipe.component.merge.start(dtype), None, dtype);
            value = self.pool.primitive(Op::Select, &[limit, value, nothing]);
        }
        let job = self.add_job(vec![Sink { axes, place, value, scatter }], JobKind::Alone);
        if !ragged.is_empty() {
            job.rows = axes - ragged;
        }
        self.note_overwrite(base, tensor);
    }

    /// Adds a job whose nodes were lowered in the open one.
    pub(super) fn add_job(&mut self, sinks: Vec<Sink>, kind: JobKind) -> &mut Job {
        let axes = sinks[0].axes;
        let nodes = self.pool.feeding(&sinks);
        let is_reduced_along = |rows: &AxisSet| {
            let mut nodes = nodes.iter().map(|&id| &self.pool.nodes[id]);
            axes.covers(*rows)
                && nodes.any(|node| node.axes == *rows && matches!(node.kind, NodeKind::Reduce(_)))
        };
        // A factor that is stored for a product may itself hold a reduction, whose rows then count.
        let outermost = self.pool.row_sets([sinks[0].value], axes).pop();
        let rows = outermost.or(self.job.rows.filter(is_reduced_along)).unwrap_or(axes);
        let mut reads: Vec<_> = self.pool.loads(nodes).map(|load| load.buffer).collect();
        reads.sort_unstable();
        reads.dedup();
        let newest = reads.iter().map(|&buffer| self.uses[buffer].newest).max().unwrap_or(0);
        reads.iter().for_each(|&buffer| self.uses[buffer].readers.push(self.jobs.len()));
        sinks.iter().for_each(|sink| self.uses[sink.place.buffer].writers.push(self.jobs.len()));
        self.jobs.push(Job { axes, rows, sinks, kind, reads, newest, overwrites: None });
        self.jobs.last_mut().expect("it was just added")
    }
}
