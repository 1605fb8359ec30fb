//! Finds the sweeps in which a mask on the indices leaves whole tiles without a term.

use super::{Skip, Sweep};
use crate::kernel::{AxisSet, Nest, NodeId, NodeKind};

impl Sweep {
    /// What lets it skip tiles, given its pass's members and the axes of the rows and the batch.
    pub(super) fn find_skip(&self, nest: &Nest, members: &[NodeId], kept: AxisSet) -> Option<Skip> {
        let (nodes, at_hand) = (&nest.nodes, kept | self.side.axes);
        let reductions: Vec<_> = members.iter().map(|&id| nest.reduce_at(id)).collect();
        let (branches, inner) = (nest.branches(), self.inner.iter().flat_map(|it| &it.products));
        let mut masks = inner.clone().filter_map(|it| branches[it.node]).map(|it| (it.0, !it.1));
        let mask = masks.find(|&mask| {
            at_hand.covers(nodes[mask.0].axes)
                && nest.is_of_indices(mask.0)
                && nest.vanish_where(&reductions, mask)
        })?;
        // Only then are all right factors in shared memory before the work on a tile begins.
        self.inner.iter().all(|it| it.is_resident).then_some(())?;

        // The other passes over these axes have their own tests.
        let mut used = nest.cone(members.iter().flat_map(|&id| nodes[id].kind.inputs()));
        used.retain(|&id| nodes[id].dtype.is_float());
        let is_infinite = |&id: &NodeId| matches!(nodes[id].kind, NodeKind::Number(it, _) if it.to_f64() == f64::NEG_INFINITY);
        let infinities = used.iter().copied().filter(is_infinite).collect();
        let staged = nest.cone(inner.chain(&self.products).map(|it| it.factors[1].node));
        let mut loads = used;
        loads.retain(|&id| {
            matches!(nodes[id].kind, NodeKind::Load(_))
                && !(nodes[id].axes & self.side.axes).is_empty()
                && (at_hand.covers(nodes[id].axes) || !staged.contains(&id))
        });
        let can_test = |&id: &NodeId| at_hand.covers(nodes[id].axes) && !nest.needs_a_loop(id);
        loads.iter().all(can_test).then_some(Skip { mask, infinities, loads })
    }
}
