//! Finds the checks of positions that a later scatter makes anyway, by skipping what is out of range.
//! A histogram would otherwise read its positions twice, which is a third of its traffic.

use super::recipe::reaches_each_element;
use super::{Plan, PlannedKernel};
use crate::kernel::{Access, BufferId, Kernel, NodeKind, Position};

impl Plan {
    /// A step's check, and a later scatter that proves it by skipping no point. The scatter follows
    /// every check, and no operand is written before it.
    pub(super) fn find_provable_check(&self) -> Option<(usize, usize)> {
        let checks = self.steps.iter().rposition(|step| step.check.is_some())? + 1;
        for (at, PlannedKernel { kernel, .. }) in self.steps.iter().enumerate().skip(checks) {
            if let Some(check) = self.check_proved_by(kernel, &self.steps[..checks]) {
                return Some((check, at));
            }
            if kernel.sinks.iter().any(|sink| self.slots[sink.place.buffer].given.is_some()) {
                break;
            }
        }
        None
    }

    fn check_proved_by(&self, scatter: &Kernel, earlier: &[PlannedKernel]) -> Option<usize> {
        let sink = scatter.sinks.first().filter(|sink| sink.adds)?;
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
