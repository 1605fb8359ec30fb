//! Keeps a node for a whole row, where several sweeps along that row would each compute a matrix
//! product for it. Attention's scores are so computed once, and never for more than a tile's rows.

use super::actions::Action;
use super::builder::{Builder, ScopeId};
use super::layout::Block;
use super::products::Product;
use crate::kernel::{Axis, AxisSet, Nest, NodeId, NodeKind};

/// The most that one thread keeps for one node. A longer row is computed again.
const MOST_BYTES: usize = 4 << 20;

/// A node's values along all of one axis.
pub(super) struct KeptRow {
    node: NodeId,
    axis: Axis,
    /// The loop in which they are alike, and the sweep that computes them.
    holder: ScopeId,
    sweep: ScopeId,
    block: Block,
    /// In bytes, along the axis.
    step: i64,
}

/// The nodes that are worth keeping: those that need a product, and that more passes use than use
/// any one of their users.
pub(super) fn worth_keeping(nest: &Nest, products: &[Product]) -> Vec<NodeId> {
    if products.is_empty() {
        return Vec::new();
    }
    let (len, passes) = (nest.nodes.len(), nest.passes());
    let mut is_costly = Vec::with_capacity(len);
    for (id, node) in nest.nodes.iter().enumerate() {
        let passes_on = matches!(node.kind, NodeKind::Apply(..))
            && node.kind.inputs().iter().any(|&it| is_costly[it]);
        is_costly.push(passes_on || products.iter().any(|it| it.node == id));
    }
    // For each node, a bit for each pass that uses it; and those of its users.
    let (mut users, mut of_users) = (vec![0u128; len], vec![Vec::new(); len]);
    for (id, node) in nest.nodes.iter().enumerate().rev() {
        let own = passes
            .iter()
            .position(|pass| pass.contains(&id))
            .map_or(users[id], |at| 1 << (at % 128));
        for input in node.kind.inputs() {
            users[input] |= own;
            of_users[input].push(own);
        }
    }
    let is_last_shared =
        |id: NodeId| users[id].count_ones() > 1 && of_users[id].iter().any(|&it| it != users[id]);
    (0..len).filter(|&id| is_costly[id] && is_last_shared(id)).collect()
}

impl Builder<'_> {
    /// A node's part in the current tile of a sweep, if an earlier sweep has kept its row.
    pub fn recall(&mut self, id: NodeId, sweep: ScopeId) -> Option<Block> {
        let (axis, holder) = self.place_of_row(id, sweep)?;
        let is_done = |row: &KeptRow| {
            self.axis_of(row.sweep).is_none() && self.encloses(self.parent_of(row.sweep), sweep)
        };
        let at = self.kept_rows.iter().position(|row| {
            (row.node, row.axis, row.holder) == (id, axis, holder) && is_done(row)
        })?;
        Some(self.part_of_row(at, sweep))
    }

    /// Where a sweep is to put a node, if its row is to be kept.
    pub fn start_row(&mut self, id: NodeId, sweep: ScopeId) -> Option<Block> {
        let (axis, holder) = self.place_of_row(id, sweep)?;
        let (node, extent) = (&self.nest.nodes[id], self.tiling.extents[axis]);
        // A narrowed sweep may start anywhere, and a copy may fill a whole tile.
        self.tiling.extents[axis] = self.nest.sizes[axis].saturating_add(extent);
        let fits =
            self.points(node.axes).saturating_mul(node.dtype.size()) <= MOST_BYTES + MOST_BYTES / 8;
        let before = self.scratch_bytes;
        let block = fits.then(|| self.block(node.axes, node.dtype.size(), holder));
        self.tiling.extents[axis] = extent;
        self.kept_bytes += self.scratch_bytes - before;
        let mut block = block?;
        let step = block.strides[axis];
        block.strides[axis] = if extent > 1 { step } else { 0 };
        self.traffic += self.runs(sweep)
            * (self.points(node.axes) * block.size) as f64
            * self.cost_of_kept_byte();
        self.kept_rows.push(KeptRow { node: id, axis, holder, sweep, block, step });
        Some(self.part_of_row(self.kept_rows.len() - 1, sweep))
    }

    fn cost_of_kept_byte(&self) -> f64 {
        if self.kept_bytes > 600 << 10 { 0.08 } else { 0.02 }
    }

    /// The axis of a sweep over the terms of a reduction, and the loop in which the node's row is alike.
    fn place_of_row(&self, id: NodeId, sweep: ScopeId) -> Option<(Axis, ScopeId)> {
        let axis = self.reduced_axis_of(sweep).filter(|_| self.worth_keeping.contains(&id))?;
        Some((
            axis,
            self.scope_of(self.nest.nodes[id].axes - AxisSet::of(axis), self.parent_of(sweep)),
        ))
    }

    fn part_of_row(&mut self, at: usize, scope: ScopeId) -> Block {
        let register = self.register(0);
        let KeptRow { axis, ref block, step, .. } = self.kept_rows[at];
        let (action, part) = (
            Action::Advance([register, block.register], axis, step),
            Block { register, scope, ..block.clone() },
        );
        self.push(scope, action, 5.0);
        part
    }

    /// Computes the reductions that a pass needs for its whole row, so that their sweeps are built first.
    pub fn reduce_ahead(&mut self, pass: &[NodeId], scope: ScopeId) {
        if self.worth_keeping.is_empty() {
            return;
        }
        let (nest, kept) = (self.nest, self.nest.nodes[pass[0]].axes);
        let mut waiting: Vec<_> =
            pass.iter().flat_map(|&id| nest.nodes[id].kind.inputs()).collect();
        let mut is_seen = vec![false; nest.nodes.len()];
        while let Some(id) = waiting.pop() {
            match &nest.nodes[id].kind {
                _ if std::mem::replace(&mut is_seen[id], true) => {}
                NodeKind::Reduce(it) if it.course.is_none() && kept.covers(nest.nodes[id].axes) => {
                    drop(self.value(id, scope))
                }
                NodeKind::Reduce(_) => {}
                kind => waiting.extend(kind.inputs()),
            }
        }
    }
}
