//! Finds the checks of positions that a later scatter makes anyway, by skipping what is out of range.
//! A histogram would otherwise read its positions twice, which is a third of its traffic.

use super::{Plan, PlannedKernel};
use crate::kernel::{Access, Affine, Axis, BufferId, Kernel, NodeId, NodeKind, Position};

/// Positions that take more nodes, each counted at each use, are not compared.
const MOST_NODES: usize = 64;

impl Plan {
    /// Some steps' checks, and a later scatter that proves them. The scatter follows every check,
    /// and no operand is written before it.
    pub(super) fn find_provable_checks(&self) -> Option<(Vec<usize>, usize)> {
        let checks = self.steps.iter().rposition(|step| step.check.is_some())? + 1;
        for (at, PlannedKernel { kernel, .. }) in self.steps.iter().enumerate().skip(checks) {
            let is_proved =
                |&check: &usize| kernel.sinks[0].scatter.is_some() && self.proves(kernel, check);
            let proved: Vec<usize> = (0..checks).filter(is_proved).collect();
            if !proved.is_empty() {
                return Some((proved, at));
            }
            if kernel.sinks.iter().any(|sink| self.slots[sink.place.buffer].given.is_some()) {
                break;
            }
        }
        None
    }

    /// Whether a scatter reads or writes at each position that a step measures.
    fn proves(&self, scatter: &Kernel, step: usize) -> bool {
        let PlannedKernel { kernel: measure, check: Some(check), .. } = &self.steps[step] else {
            return false;
        };
        let NodeKind::Reduce(least) = &measure.nodes[measure.sinks[0].value].kind else {
            return false;
        };
        let is_measured = |(position, &size): (&Position, &usize)| {
            let [(node, 1)] = position.lookups[..] else { return false };
            let axes: Vec<Axis> = scatter.nodes[node].axes.iter().collect();
            let has_same_points =
                axes.iter().map(|&axis| scatter.sizes[axis]).eq(measure.sizes.iter().copied());
            let mut pair = Pair { plan: self, step, measure, scatter, axes, budget: MOST_NODES };
            position.affine.steps.is_empty()
                && check.screens.is_none()
                && check.tests(position.affine.constant, size)
                && has_same_points
                && pair.are_equal(least.input, node)
        };
        let follows = |place: &Access| {
            place.positions.iter().zip(&self.slots[place.buffer].shape).any(is_measured)
        };
        scatter.places().any(follows)
    }
}

/// Compares the nodes of two kernels.
struct Pair<'a> {
    plan: &'a Plan,
    /// The place of the measure among the steps.
    step: usize,
    measure: &'a Kernel,
    scatter: &'a Kernel,
    /// The scatter's axis for each of the measure's.
    axes: Vec<Axis>,
    budget: usize,
}

impl Pair<'_> {
    /// Whether a buffer still holds at the scatter what it held at the measure.
    fn is_unchanged(&self, buffer: BufferId) -> bool {
        self.plan.slots[buffer].given.is_some()
            || !self.plan.steps[self.step..].iter().any(|step| step.kernel.writes(buffer))
    }

    /// Whether both compute the same.
    fn are_equal(&mut self, measured: NodeId, followed: NodeId) -> bool {
        let (ours, theirs) = (&self.measure.nodes[measured], &self.scatter.nodes[followed]);
        let are_alike = |a: &Position, b: &Position| {
            let steps =
                a.affine.steps.iter().map(|&(axis, step)| (self.axes[axis], step)).collect();
            let factors =
                |position: &Position| position.lookups.iter().map(|it| it.1).collect::<Vec<_>>();
            Affine { steps, ..a.affine } == b.affine && factors(a) == factors(b)
        };
        let is_same_step = match (&ours.kind, &theirs.kind) {
            (NodeKind::Number(a, of_a), NodeKind::Number(b, of_b)) => (a, of_a) == (b, of_b),
            (NodeKind::Position(a), NodeKind::Position(b)) => are_alike(a, b),
            (NodeKind::Load(a), NodeKind::Load(b)) => {
                a.buffer == b.buffer
                    && self.is_unchanged(a.buffer)
                    && a.positions.iter().zip(&b.positions).all(|(a, b)| are_alike(a, b))
            }
            (NodeKind::Apply(a, _), NodeKind::Apply(b, _)) => a == b,
            _ => false,
        };
        self.budget = self.budget.saturating_sub(1);
        let mut inputs = ours.kind.inputs().into_iter().zip(theirs.kind.inputs());
        is_same_step
            && ours.dtype == theirs.dtype
            && self.budget > 0
            && inputs.all(|(a, b)| self.are_equal(a, b))
    }
}
