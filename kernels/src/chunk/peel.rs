//! Rewrites that turn one kernel into several, joined by temporaries.

use super::task::{has_lookup, is_bare_gather};
use super::{Budget, Planner};
use crate::DType;
use crate::cpu::library;
use crate::kernel::{Buffer, BufferId, Input, Kernel, Locate, Node, NodeId, NodeKind};

/// A scatter's target is kept in `f64` if that takes no more than this, or than the budget. A larger
/// one of halves is kept in `f32`.
const SMALL_TARGET: usize = 64 << 20;

impl Planner {
    /// Stores some reductions first, which frees their axes to be cut: the earliest outermost
    /// ones, or, if they are all that the kernel does, the last ones inside them.
    pub(super) fn peel_reductions(&mut self, kernel: &Kernel) -> Option<Vec<Kernel>> {
        let outermost = kernel.outermost_passes();
        let first = outermost.first().filter(|_| !kernel.has_serial_rows())?;
        let axes = kernel.nodes[first[0]].axes;
        if outermost.len() > 1 || axes != kernel.axes || kernel.rows != kernel.axes {
            return Some(self.peel(kernel, first, None));
        }
        let mut inner = kernel.passes().into_iter().rev().filter(|pass| !pass.contains(&first[0]));
        let pass = inner.find(|pass| self.is_modest(kernel, pass[0]))?;
        Some(self.peel(kernel, &pass, None))
    }

    /// Stores what the largest gather reads first, since a bare gather can take its table in pieces.
    pub(super) fn peel_gather(&mut self, kernel: &Kernel, limits: Budget) -> Option<Vec<Kernel>> {
        let tables = kernel.nodes.iter().enumerate().filter_map(|(id, node)| match &node.kind {
            NodeKind::Load(access) if has_lookup(access) => Some((id, access.buffer)),
            _ => None,
        });
        // A bare gather's own table is in pieces already; its positions may be gathered too.
        let is_done = |id| is_bare_gather(kernel) && id == kernel.nodes.len() - 1;
        let (id, table) = tables
            .filter(|&(id, table)| limits.stages(self.homes[table]) && !is_done(id))
            .filter(|&(id, _)| self.is_modest(kernel, id))
            .max_by_key(|&(_, table)| self.buffers[table].bytes())?;
        let kernels = self.peel(kernel, &[id], Some(self.buffers[table].dtype));
        if is_bare_gather(&kernels[0]) {
            return Some(kernels);
        }
        // Its position is a reduction, such as `argmax`. That goes first.
        let position = kernels[0].outermost_passes().into_iter().next()?;
        let mut all = self.peel(&kernels[0], &position, None);
        all.extend(kernels.into_iter().skip(1));
        Some(all)
    }

    /// Adds a scatter up in a wider type, so that the many chunks do not each round it.
    pub(super) fn widen_scatter(&mut self, kernel: &Kernel, limits: Budget) -> Option<Vec<Kernel>> {
        let target = kernel.sinks[0].place.buffer;
        let Buffer { name, shape, dtype: stored, .. } = self.buffers[target].clone();
        let len: usize = shape.iter().product();
        let is_small = len <= limits.bytes.max(SMALL_TARGET) / DType::F64.size();
        let dtype = if is_small { DType::F64 } else { DType::F32 };
        if len == 0 || dtype == stored {
            return None;
        }
        let wide = self.add(Buffer::contiguous(name, dtype, 0, &shape), None);
        let converting = |from: (BufferId, DType), to: (BufferId, DType)| {
            storing_as(Kernel::copy(from.0, to.0, &shape, from.1), to.1)
        };
        let mut scatter = storing_as(kernel.clone(), dtype);
        scatter.sinks[0].place.buffer = wide;
        let (narrow, wide) = ((target, DType::F32), (wide, dtype));
        Some(vec![converting(narrow, wide), scatter, converting(wide, narrow)])
    }

    /// A kernel that stores `nodes`, which vary along the same axes, then what is left to do.
    /// `copied` is the stored dtype of a lone load, whose bits are then moved as they are.
    fn peel(&mut self, kernel: &Kernel, nodes: &[NodeId], copied: Option<DType>) -> Vec<Kernel> {
        let order: Vec<_> = kernel.nodes[nodes[0]].axes.iter().collect();
        let (first_table, shape) = (self.buffers.len(), kernel.table_shape(&order));
        for &id in nodes {
            let dtype = copied.unwrap_or(kernel.nodes[id].dtype);
            self.add(Buffer::contiguous("stored", dtype, 0, &shape), None);
        }
        let mut rest = kernel.clone();
        let mut first = rest.store_ahead(nodes, &order, first_table);
        if let Some(stored) = copied {
            first.nodes[first.sinks[0].value].dtype = stored.of_raw_bits();
        }
        rest.prune();
        [first].into_iter().chain(rest.without_rows().unwrap_or(vec![rest])).collect()
    }

    /// Whether storing a node takes no more than the data that the kernel touches anyway.
    fn is_modest(&self, kernel: &Kernel, id: NodeId) -> bool {
        let places = kernel.loads().chain(kernel.sinks.iter().map(|sink| &sink.place));
        let data =
            places.map(|place| self.buffers[place.buffer()].bytes()).fold(0, usize::saturating_add);
        let node = &kernel.nodes[id];
        // What is in a step may need its state.
        node.axes.points(&kernel.sizes) <= data / node.dtype.size()
            && (node.axes & kernel.ordered_axes()).is_empty()
    }
}

/// Converts the float that the kernel's one sink stores.
fn storing_as(mut kernel: Kernel, dtype: DType) -> Kernel {
    let value = kernel.sinks[0].value;
    let Node { dtype: from, axes, .. } = kernel.nodes[value];
    if from == dtype {
        return kernel;
    }
    kernel.sinks[0].value = kernel.nodes.len();
    let inputs = smallvec::smallvec![Input { node: value, uniform: false }];
    kernel.nodes.push(Node {
        dtype,
        axes,
        kind: NodeKind::Apply(library::convert(from, dtype), inputs),
    });
    kernel
}
