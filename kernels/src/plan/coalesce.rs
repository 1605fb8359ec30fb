//! Lets a buffer take over the memory of one that is no longer needed. That removes the copy before
//! a partial write, sends a stored result straight to its output, and runs updates in place.

use super::{Operand, Plan, Request, Step, Update};
use crate::kernel::{Access, Affine, AxisSet, BufferId, Kernel, Node, NodeKind, Sink};

pub(super) fn share_buffers(plan: &mut Plan, request: Request<'_>) {
    let targets: Vec<Target> = (request.program.updates.iter().take(plan.updates.len()))
        .map(|&(operand, _)| Target {
            buffer: plan.slot_of(operand),
            update: match request.operands[operand] {
                Operand::Tensor { update: Update::Either, .. }
                    if plan.saved_operands.contains(&operand) && plan.crop(operand).is_none() =>
                {
                    Update::Replace
                }
                Operand::Tensor { update, .. } => update,
                Operand::Number(_) => unreachable!("a plain number is no target"),
            },
        })
        .collect();

    let mut at = 0;
    while at < plan.steps.len() {
        match plan.as_copy(at).filter(|&(from, to)| plan.can_skip_copy(at, from, to, &targets)) {
            Some((from, to)) => {
                plan.steps.remove(at);
                plan.rename(to, from);
            }
            None => at += 1,
        }
    }

    for (update, target) in targets.iter().enumerate() {
        let last = plan.updates[update];
        if last == target.buffer || target.update == Update::Replace {
            continue;
        }
        let first_write = plan.writes(last).next();
        let is_own = plan.kept().filter(|&kept| kept == last).count() == 1;
        if is_own && first_write.is_none_or(|at| plan.can_overwrite(at, target.buffer, last)) {
            plan.rename(last, target.buffer);
        } else if target.update == Update::InPlace {
            plan.steps.push(Step { kernel: plan.copy(last, target.buffer), check: None });
            plan.updates[update] = target.buffer;
        }
    }
}

struct Target {
    buffer: BufferId,
    update: Update,
}

impl Plan {
    fn slot_of(&self, operand: usize) -> BufferId {
        self.slots.iter().position(|slot| slot.given == Some(operand)).expect("operands have slots")
    }

    /// The steps that write a buffer.
    fn writes(&self, buffer: BufferId) -> impl Iterator<Item = usize> {
        (0..self.steps.len()).filter(move |&at| self.steps[at].kernel.writes(buffer))
    }

    /// The source and the destination, if a step copies one whole buffer to a like one.
    fn as_copy(&self, at: usize) -> Option<(BufferId, BufferId)> {
        let kernel = &self.steps[at].kernel;
        let ([Node { kind: NodeKind::Load(from), .. }], [Sink { place: to, adds: false, .. }]) =
            (&kernel.nodes[..], &kernel.sinks[..])
        else {
            return None;
        };
        let (source, destination) = (&self.slots[from.buffer], &self.slots[to.buffer]);
        let is_alike = source.dtype == destination.dtype && source.shape == destination.shape;
        // The first write of a buffer fills it.
        let is_whole = from.positions == to.positions && self.writes(to.buffer).next() == Some(at);
        (is_alike && is_whole && destination.given.is_none()).then_some((from.buffer, to.buffer))
    }

    fn can_skip_copy(&self, at: usize, from: BufferId, to: BufferId, targets: &[Target]) -> bool {
        let is_kept = |buffer| self.kept().any(|kept| kept == buffer);
        let has_room = if self.slots[from].given.is_some() {
            // A target may hold its own versions, but nothing that is handed out.
            let update =
                targets.iter().position(|t| t.buffer == from && t.update != Update::Replace);
            let is_patched = self.writes(to).nth(1).is_some();
            update.is_some_and(|update| {
                !is_kept(from) && (self.updates[update] == to || (is_patched && !is_kept(to)))
            })
        } else {
            !is_kept(from)
        };
        let next_write = self.writes(to).find(|&write| write > at);
        let is_settled = self.writes(from).all(|write| write < at);
        has_room && is_settled && next_write.is_none_or(|write| self.can_overwrite(write, from, to))
    }

    /// Whether step `at` may write `new` into the memory of `old`.
    fn can_overwrite(&self, at: usize, old: BufferId, new: BufferId) -> bool {
        let (step, later) = (&self.steps[at], &self.steps[at + 1..]);
        let is_used = |step: &Step| step.kernel.reads(old) || step.kernel.writes(old);
        let may_be_refused =
            self.slots[old].given.is_some() && later.iter().any(|step| step.check.is_some());
        !may_be_refused
            && !later.iter().any(is_used)
            && !step.kernel.writes(old)
            && step.kernel.reads_before_storing(old, new)
    }

    fn rename(&mut self, from: BufferId, to: BufferId) {
        let rename = |buffer: &mut BufferId| {
            if *buffer == from {
                *buffer = to;
            }
        };
        if self.slots[to].given.is_none() {
            self.slots[to].name = self.slots[from].name;
        }
        for kernel in self.steps.iter_mut().map(|step| &mut step.kernel) {
            kernel.sinks.iter_mut().for_each(|sink| rename(&mut sink.place.buffer));
            for node in &mut kernel.nodes {
                if let NodeKind::Load(access) = &mut node.kind {
                    rename(&mut access.buffer);
                }
            }
        }
        let saved = self.saved.iter_mut().map(|saved| &mut saved.1);
        self.outputs.iter_mut().chain(&mut self.updates).chain(saved).for_each(rename);
    }

    fn copy(&self, from: BufferId, to: BufferId) -> Kernel {
        let slot = &self.slots[to];
        let axes: AxisSet = (0..slot.shape.len()).collect();
        let place = |buffer| Access {
            buffer,
            positions: axes.iter().map(|axis| Affine::axis(axis).into()).collect(),
        };
        Kernel {
            sizes: slot.shape.to_vec(),
            axes,
            rows: axes,
            nodes: vec![Node {
                dtype: slot.dtype.compute(),
                axes,
                kind: NodeKind::Load(place(from)),
            }],
            sinks: vec![Sink { axes, place: place(to), value: 0, adds: false }],
        }
    }
}

impl Kernel {
    /// Whether no point would read from `old` what another point has stored to `new`, if the two
    /// were one buffer. See [`Kernel`] for what devices guarantee.
    fn reads_before_storing(&self, old: BufferId, new: BufferId) -> bool {
        if !self.reads(old) {
            return true;
        }
        let sink = self.sinks.iter().find(|sink| sink.place.buffer == new).expect("it is written");
        if sink.adds || sink.axes != self.axes {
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
