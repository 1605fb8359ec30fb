//! Carries a recurrence's state from one chunk of its steps to the next.

use super::accumulate::whole_box;
use crate::kernel::{Affine, BufferId, Kernel, Node, NodeId, NodeKind, Position, Reduce, Sink};

/// The kernel of one `turn` of `count`, whose recurrence has a node at `id`. From `first` on, each
/// component has two blocks. They have the shape of the rows, and then an axis of one element.
pub(super) fn resumed(
    mut kernel: Kernel,
    id: NodeId,
    [turn, count]: [usize; 2],
    first: BufferId,
) -> Kernel {
    let (reduce, axes, rows) = (kernel.reduce_at(id).clone(), kernel.axes, kernel.rows);
    let (axis, state) = (reduce.axis(), &reduce.steps().expect("it is a recurrence").state);
    let dtypes: Vec<_> = state.iter().map(|it| kernel.nodes[it.carried].dtype).collect();
    let place = |component: usize, turn: usize, last: Position| {
        let mut place = whole_box(first + 2 * component + turn % 2, rows);
        place.positions.push(last);
        place
    };
    if turn + 1 < count {
        // Of a scan's stores, all but the last are out of range.
        let last = Affine { constant: 1 - kernel.sizes[axis] as i64, ..Affine::axis(axis) };
        let is_scan = axes.contains(axis);
        if !is_scan {
            kernel.sinks.clear();
        }
        for (at, carry) in state.iter().enumerate() {
            let (input, last) = if is_scan {
                (carry.next, last.clone())
            } else {
                (carry.carried, Affine::default())
            };
            kernel.sinks.push(Sink {
                axes,
                place: place(at, turn, last.into()),
                value: kernel.nodes.len(),
                scatter: None,
            });
            kernel.nodes.push(Node {
                dtype: dtypes[at],
                axes,
                kind: NodeKind::Reduce(Reduce { input, ..reduce.clone() }),
            });
        }
    }
    if turn == 0 {
        kernel.prune();
    } else {
        let load = |(at, &dtype)| Node {
            dtype,
            axes: rows,
            kind: NodeKind::Load(place(at, turn - 1, Position::default())),
        };
        kernel.start_from(axis, dtypes.iter().enumerate().map(load).collect());
    }
    kernel
}
