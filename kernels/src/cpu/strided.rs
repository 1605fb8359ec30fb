//! Small nests that the executor makes for itself, to move data between its stages.

use crate::kernel::{Address, Affine, AxisSet, BufferId, Nest, Node, NodeKind, Reduce, Sink};
use crate::{DType, Dims, Merge};

/// Some elements of a buffer.
#[derive(Clone, Debug)]
pub(super) struct StridedPart {
    pub buffer: BufferId,
    pub offset: i64,
    /// Each axis, as a size and a step. One whose step is 0 counts as absent.
    pub axes: Dims<(usize, i64)>,
}

impl StridedPart {
    /// The same elements with no gaps, in the same order, at the start of another buffer.
    pub fn packed(&self, buffer: BufferId) -> Self {
        let mut axes = self.axes.clone();
        let mut order: Dims = self.present().iter().collect();
        crate::sort_axes(&mut order, &|axis| axes[axis].1.unsigned_abs() as i128);
        let mut step = 1;
        for axis in order {
            axes[axis].1 = step;
            step *= axes[axis].0 as i64;
        }
        Self { buffer, offset: 0, axes }
    }

    pub fn len(&self) -> usize {
        self.present().points(&self.sizes())
    }

    fn present(&self) -> AxisSet {
        (0..self.axes.len()).filter(|&axis| self.axes[axis].1 != 0).collect()
    }

    fn sizes(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.0).collect()
    }

    pub fn address(&self) -> Address {
        let steps = self.present().iter().map(|axis| (axis, self.axes[axis].1)).collect();
        let offset = Affine { constant: self.offset, steps };
        Address { buffer: self.buffer, offset, guarded: Vec::new() }
    }
}

/// Merges `from`, reduced along any last axes that `to` lacks, into `to`. No two points share a place.
pub(super) fn merge(merge: Merge, from: &StridedPart, to: &StridedPart, dtype: DType) -> Nest {
    let (axes, over) = (to.present(), from.present() - to.present());
    let mut nodes =
        vec![Node { dtype, axes: from.present(), kind: NodeKind::Load(from.address()) }];
    if !over.is_empty() {
        let kind = NodeKind::Reduce(Reduce::new(merge, over, 0));
        nodes.push(Node { dtype, axes, kind });
    }
    let sinks =
        vec![Sink { axes, place: to.address(), value: nodes.len() - 1, scatter: Some(merge) }];
    Nest { sizes: from.sizes(), axes, rows: axes, nodes, sinks }
}
