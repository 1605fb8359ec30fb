//! Finds sums that are the mirror images of others, or of themselves, as a covariance is.

use super::{Address, Affine, Axis, AxisSet, Nest, NodeId, NodeKind, Position, Reduce};

impl Nest {
    /// Whether one node has the values of another, once these two axes have changed places.
    pub fn mirrors(&self, nodes: [NodeId; 2], axes: [Axis; 2]) -> bool {
        self.sizes[axes[0]] == self.sizes[axes[1]]
            && Mirror { nest: self, axes, tries: MOST_TRIES }.nodes(nodes)
    }
}

/// A node with several users is compared for each, which could take very long.
const MOST_TRIES: usize = 1000;

struct Mirror<'a> {
    nest: &'a Nest,
    axes: [Axis; 2],
    tries: usize,
}

impl Mirror<'_> {
    fn nodes(&mut self, ids: [NodeId; 2]) -> bool {
        let [a, b] = ids.map(|id| &self.nest.nodes[id]);
        let both = AxisSet::from_iter(self.axes);
        if ids[0] == ids[1] && (a.axes & both).is_empty() {
            return true;
        } else if self.tries == 0
            || a.dtype != b.dtype
            || b.axes != a.axes.iter().map(|it| self.axis(it)).collect()
        {
            return false;
        }
        self.tries -= 1;
        match (&a.kind, &b.kind) {
            (NodeKind::Position(a), NodeKind::Position(b)) => self.positions(a, b),
            (NodeKind::Load(a), NodeKind::Load(b)) => self.places(a, b),
            (NodeKind::Apply(f, a), NodeKind::Apply(g, b)) => {
                if let (Some((op, left)), Some((other, right))) =
                    (f.as_multiplication(), g.as_multiplication())
                {
                    let ([p, q], [r, s]) = (left.map(|at| a[at].node), right.map(|at| b[at].node));
                    let commutes = op == crate::Op::Mul;
                    return op == other
                        && (self.nodes([p, r]) && self.nodes([q, s])
                            || commutes && self.nodes([p, s]) && self.nodes([q, r]));
                }
                f == g && a.iter().zip(b).all(|(a, b)| self.nodes([a.node, b.node]))
            }
            (NodeKind::Reduce(a), NodeKind::Reduce(b)) => {
                let is_plain = |it: &Reduce| {
                    *it == Reduce { share: a.share, ..Reduce::new(a.merge, a.over, it.input) }
                };
                is_plain(a)
                    && is_plain(b)
                    && (a.over & both).is_empty()
                    && self.nodes([a.input, b.input])
            }
            _ => false,
        }
    }

    fn axis(&self, axis: Axis) -> Axis {
        self.axes.iter().position(|&it| it == axis).map_or(axis, |at| self.axes[1 - at])
    }

    fn affines(&self, a: &Affine, b: &Affine) -> bool {
        (a.constant, a.steps.len()) == (b.constant, b.steps.len())
            && a.steps.iter().all(|&(axis, step)| b.step(self.axis(axis)) == step)
    }

    fn positions(&mut self, a: &Position, b: &Position) -> bool {
        self.affines(&a.affine, &b.affine)
            && a.lookups.len() == b.lookups.len()
            && a.lookups.iter().zip(&b.lookups).all(|(a, b)| a.1 == b.1 && self.nodes([a.0, b.0]))
    }

    fn places(&mut self, a: &Address, b: &Address) -> bool {
        (a.buffer, a.guarded.len()) == (b.buffer, b.guarded.len())
            && self.affines(&a.offset, &b.offset)
            && a.guarded.iter().zip(&b.guarded).all(|(a, b)| {
                (a.size, a.stride) == (b.size, b.stride) && self.positions(&a.position, &b.position)
            })
    }
}
