//! Finds the checks of positions that a later scatter makes anyway, by skipping what is out of range.
//! A histogram would otherwise read its positions twice, which is a third of its traffic.

use super::Plan;
use super::form::reaches_each_element;
use crate::kernel::{Access, BufferId, Kernel, NodeKind, Position};

impl Plan {
    /// The step whose check must pass if step `at`, a scatter, skips no point.
    pub(super) fn implied_check(&self, at: usize) -> Option<usize> {
        let (earlier, scatter) = (&self.steps[..at], &self.steps[at].kernel);
        let sink = scatter.sinks.first().filter(|sink| sink.adds)?;
        let mut written = earlier.iter().flat_map(|step| &step.kernel.sinks);
        let follows_checks = self.steps[at..].iter().all(|step| step.check.is_none());
        if !follows_checks || written.any(|sink| self.slots[sink.place.buffer].given.is_some()) {
            return None;
        }
        earlier.iter().position(|step| {
            let (Some(check), [load, least, greatest]) = (&step.check, &step.kernel.nodes[..])
            else {
                return false;
            };
            let (NodeKind::Load(measured), NodeKind::Reduce(_), NodeKind::Reduce(_)) =
                (&load.kind, &least.kind, &greatest.kind)
            else {
                return false;
            };
            let is_same = |(position, &size): (&Position, &usize)| {
                let [(node, 1)] = position.lookups[..] else { return false };
                let NodeKind::Load(followed) = &scatter.nodes[node].kind else { return false };
                position.affine.steps.is_empty()
                    && check.tests(position.affine.constant, size)
                    && self.whole_operand(scatter, followed) == Some(measured.buffer)
            };
            let shape = &self.slots[sink.place.buffer].shape;
            self.whole_operand(&step.kernel, measured).is_some()
                && sink.place.positions.iter().zip(shape).any(is_same)
        })
    }

    /// The buffer, if it is an operand of which the load reads every element and no more.
    fn whole_operand(&self, kernel: &Kernel, load: &Access) -> Option<BufferId> {
        let slot = &self.slots[load.buffer];
        let is_whole = reaches_each_element(&load.positions, &slot.shape, &kernel.sizes);
        (slot.given.is_some() && is_whole).then_some(load.buffer)
    }
}
