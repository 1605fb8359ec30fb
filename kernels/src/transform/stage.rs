//! Runs a part of a kernel ahead of the rest, which loads its results from a table.
//!
//! That frees a row from its reductions, so that threads or chunks can share it.

use crate::Dims;
use crate::kernel::{Axis, AxisSet, BufferId, Kernel, Locate, NodeId, NodeKind, Sink};

impl<A: Locate> Kernel<A> {
    /// The shape of a table with these axes.
    pub fn table_shape(&self, order: &[Axis]) -> Dims {
        order.iter().map(|&axis| self.sizes[axis]).collect()
    }

    /// Turns nodes that vary along the axes in `order` into loads, and gives the kernel that must
    /// run first. It fills a row-major table for each, in the buffers from `first_table` on.
    ///
    /// The nodes keep their ids until the caller prunes.
    pub fn store_ahead(&mut self, nodes: &[NodeId], order: &[Axis], first_table: BufferId) -> Self {
        let axes = order.iter().copied().collect();
        let sink = |(&value, table)| Sink {
            axes,
            place: A::in_table(table, order, &self.sizes),
            value,
            scatter: None,
        };
        let sinks: Vec<_> = nodes.iter().zip(first_table..).map(sink).collect();
        let first = self.with_sinks(axes, sinks.clone());
        sinks.into_iter().for_each(|sink| self.nodes[sink.value].kind = NodeKind::Load(sink.place));
        first
    }

    /// If no reduction varies along the rows alone, kernels that do the same and have no rows. The
    /// sinks along the rows go last, since the others may read what they replace.
    pub fn without_rows(&self) -> Option<Vec<Self>> {
        let needs_rows = |pass: &Vec<NodeId>| self.nodes[pass[0]].axes != self.axes;
        if self.rows == self.axes
            || self.has_serial_rows()
            || self.outermost_passes().iter().any(needs_rows)
        {
            return None;
        }
        let part = |axes: AxisSet| {
            let sinks: Vec<_> =
                self.sinks.iter().filter(|sink| sink.axes == axes).cloned().collect();
            (!sinks.is_empty()).then(|| self.with_sinks(axes, sinks))
        };
        Some([self.axes, self.rows].into_iter().filter_map(part).collect())
    }

    /// The part that feeds these sinks, over a box of `axes`.
    pub fn with_sinks(&self, axes: AxisSet, sinks: Vec<Sink<A>>) -> Self {
        let (sizes, nodes) = (self.sizes.clone(), self.nodes.clone());
        let mut part = Self { sizes, axes, rows: axes, nodes, sinks };
        part.prune();
        part
    }
}
