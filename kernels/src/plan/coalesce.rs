//! Lets a buffer take over the memory of one that is no longer needed. That removes the copy before
//! a partial write, sends a stored result straight to its output, and runs updates in place.

use super::{OperandInfo, Plan, PlannedKernel, Request, Slot, Update};
use crate::kernel::{Access, AxisSet, BufferId, Kernel, Node, NodeKind, Sink};
use std::collections::BTreeSet;

pub(super) fn share_buffers(plan: &mut Plan, request: Request<'_>) {
    let targets: Vec<Target> = (request.program.updates.iter().take(plan.updates.len()))
        .map(|&(operand, _)| Target {
            buffer: (plan.slots.iter().position(|slot| slot.given == Some(operand)))
                .expect("operands have slots"),
            update: match request.operands[operand] {
                OperandInfo::Tensor { update: Update::Either, .. }
                    if plan.saved_operands.contains(&operand) && plan.crop(operand).is_none() =>
                {
                    Update::Replace
                }
                OperandInfo::Tensor { update, .. } => update,
                OperandInfo::Number(_) => unreachable!("a plain number is no target"),
            },
        })
        .collect();

    let mut sharing = Sharing::new(plan);
    for at in 0..sharing.plan.steps.len() {
        if let Some((from, to)) = sharing.as_copy(at)
            && sharing.can_skip_copy(at, from, to, &targets)
        {
            sharing.skip(at, from, to);
        }
    }
    let mut copies_back = Vec::new();
    for (update, target) in targets.iter().enumerate() {
        let last = sharing.plan.updates[update];
        if last == target.buffer || target.update == Update::Replace {
            continue;
        }
        let first_write = sharing.writes(last).next();
        let is_own = sharing.times_kept[last] == 1;
        if is_own && first_write.is_none_or(|at| sharing.can_overwrite(at, target.buffer, last)) {
            sharing.rename(last, target.buffer);
        } else if target.update == Update::InPlace {
            let Slot { dtype, shape, .. } = &sharing.plan.slots[last];
            let kernel = Kernel::copy(last, target.buffer, shape, dtype.compute());
            copies_back.push(PlannedKernel { kernel, names: Vec::new(), check: None });
            sharing.times_kept[last] -= 1;
            sharing.plan.updates[update] = target.buffer;
        }
    }
    plan.steps.retain(|step| !step.kernel.sinks.is_empty());
    plan.steps.extend(copies_back);
}

struct Target {
    buffer: BufferId,
    update: Update,
}

/// A plan whose buffers are being merged. A skipped step keeps its place, with no sink.
struct Sharing<'a> {
    plan: &'a mut Plan,
    /// For each buffer, the steps that read it and those that write it, in order.
    readers: Vec<BTreeSet<usize>>,
    writers: Vec<BTreeSet<usize>>,
    /// How often each buffer is among those that outlive the run.
    times_kept: Vec<usize>,
    last_check: Option<usize>,
}

impl<'a> Sharing<'a> {
    fn new(plan: &'a mut Plan) -> Self {
        let (mut readers, mut times_kept) =
            (vec![BTreeSet::new(); plan.slots.len()], vec![0; plan.slots.len()]);
        let mut writers = readers.clone();
        for (at, PlannedKernel { kernel, .. }) in plan.steps.iter().enumerate() {
            kernel.loads().for_each(|load| _ = readers[load.buffer].insert(at));
            kernel.sinks.iter().for_each(|sink| _ = writers[sink.place.buffer].insert(at));
        }
        plan.kept().for_each(|buffer| times_kept[buffer] += 1);
        let last_check = plan.steps.iter().rposition(|step| step.check.is_some());
        Self { plan, readers, writers, times_kept, last_check }
    }

    fn writes(&self, buffer: BufferId) -> impl Iterator<Item = usize> {
        self.writers[buffer].iter().copied()
    }

    /// The source and the destination, if a step copies one whole buffer to a like one.
    fn as_copy(&self, at: usize) -> Option<(BufferId, BufferId)> {
        let kernel = &self.plan.steps[at].kernel;
        let ([Node { kind: NodeKind::Load(from), .. }], [Sink { place: to, scatter: None, .. }]) =
            (&kernel.nodes[..], &kernel.sinks[..])
        else {
            return None;
        };
        let (source, destination) = (&self.plan.slots[from.buffer], &self.plan.slots[to.buffer]);
        let is_alike = source.dtype == destination.dtype && source.shape == destination.shape;
        // The first write of a buffer fills it.
        let is_whole = from.positions == to.positions && self.writes(to.buffer).next() == Some(at);
        (is_alike && is_whole && destination.given.is_none()).then_some((from.buffer, to.buffer))
    }

    fn can_skip_copy(&self, at: usize, from: BufferId, to: BufferId, targets: &[Target]) -> bool {
        let is_kept = |buffer: BufferId| self.times_kept[buffer] > 0;
        let has_room = if self.plan.slots[from].given.is_some() {
            // A target may hold its own versions, but nothing that is handed out.
            let update =
                targets.iter().position(|t| t.buffer == from && t.update != Update::Replace);
            let is_patched = self.writes(to).nth(1).is_some();
            update.is_some_and(|update| {
                !is_kept(from) && (self.plan.updates[update] == to || (is_patched && !is_kept(to)))
            })
        } else {
            !is_kept(from)
        };
        let next_write = self.writes(to).find(|&write| write > at);
        let is_settled = self.writers[from].last() < Some(&at);
        has_room && is_settled && next_write.is_none_or(|write| self.can_overwrite(write, from, to))
    }

    /// Whether step `at` may write `new` into the memory of `old`.
    fn can_overwrite(&self, at: usize, old: BufferId, new: BufferId) -> bool {
        let may_be_refused = self.plan.slots[old].given.is_some() && self.last_check > Some(at);
        !may_be_refused
            && self.readers[old].last() <= Some(&at)
            && self.writers[old].last() < Some(&at)
            && self.plan.steps[at].kernel.reads_before_storing(old, new)
    }

    /// Drops a copy, and lets its source stand for its destination.
    fn skip(&mut self, at: usize, from: BufferId, to: BufferId) {
        self.plan.steps[at].kernel.sinks.clear();
        self.readers[from].remove(&at);
        self.writers[to].remove(&at);
        self.rename(to, from);
    }

    fn rename(&mut self, from: BufferId, to: BufferId) {
        let plan = &mut *self.plan;
        let rename = |buffer: &mut BufferId| {
            if *buffer == from {
                *buffer = to;
            }
        };
        if plan.slots[to].given.is_none() {
            plan.slots[to].name = plan.slots[from].name;
        }
        for uses in [&mut self.readers, &mut self.writers] {
            for at in std::mem::take(&mut uses[from]) {
                plan.steps[at].kernel.places_mut().for_each(|place| rename(&mut place.buffer));
                uses[to].insert(at);
            }
        }
        if self.times_kept[from] > 0 {
            self.times_kept[to] += std::mem::take(&mut self.times_kept[from]);
            let saved = plan.saved.iter_mut().map(|saved| &mut saved.1);
            plan.outputs.iter_mut().chain(&mut plan.updates).chain(saved).for_each(rename);
        }
    }
}

impl Kernel {
    /// Whether no point would read from `old` what another point has stored to `new`, if the two
    /// were one buffer. See [`Kernel`] for what devices guarantee.
    pub(super) fn reads_before_storing(&self, old: BufferId, new: BufferId) -> bool {
        if !self.reads(old) {
            return true;
        }
        let sink = self.sinks.iter().find(|sink| sink.place.buffer == new).expect("it is written");
        if sink.scatter.is_some() || sink.axes != self.axes {
            return false;
        }
        let is_same_row = |load: &Access| {
            let mut pairs = load.positions.iter().zip(&sink.place.positions);
            let row = |axes: AxisSet| !(axes & self.rows).is_empty();
            pairs.all(|(read, written)| !row(written.affine.axes()) || read == written)
        };

        let outermost = self.outermost();
        // For each node, whether it is inside a row's reduction, and whether inside any other.
        let mut inside = vec![(false, false); self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate().rev() {
            let (mut in_row, mut in_other) = inside[id];
            match &node.kind {
                NodeKind::Load(load) if load.buffer == old => {
                    let is_elsewhere = outermost[id] && load.positions != sink.place.positions;
                    if in_other || (in_row && !is_same_row(load)) || is_elsewhere {
                        return false;
                    }
                }
                NodeKind::Reduce(reduce) => {
                    let is_row = self.rows != self.axes && node.axes == self.rows;
                    in_row |= outermost[id] && is_row;
                    in_other |= (outermost[id] && !is_row) || !(reduce.over & self.rows).is_empty();
                }
                _ => {}
            }
            for input in node.kind.inputs() {
                inside[input].0 |= in_row;
                inside[input].1 |= in_other;
            }
        }
        true
    }
}
