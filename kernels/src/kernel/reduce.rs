//! Reductions, and the state that a loop over several of them carries.

use super::{Axis, AxisSet, Course, Function, Kernel, Locate, NodeId, NodeKind};
use crate::Merge;
use std::collections::BTreeSet;

/// One component of a reduction's state. Its input need not vary along the axes that it binds, nor
/// along all of the result's.
///
/// An axis of `over` may also be an axis of the box or of a reduction further out. It is then
/// shadowed: inside, it runs over its whole size. That lets softmax's sum and its output share one
/// `exp` node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reduce {
    /// How values merge.
    pub merge: Merge,
    /// The axes that it binds; never none.
    pub over: AxisSet,
    /// The node that it reduces, of the same dtype.
    pub input: NodeId,
    /// If set, a part's value goes through this before it merges.
    pub rebase: Option<Rebase>,
    /// If set, each point reduces only a share of one axis.
    pub share: Option<Share>,
    /// Whether a device must merge in an order that depends on the length alone, so that every
    /// kernel gets the same bits. It then binds one axis, which only its like use, and is never cut.
    pub in_fixed_order: bool,
    /// If set, it is no reduction at all, but it binds its axis as one does.
    pub course: Option<Course>,
    /// The node that shows the [`Limit`](super::Limit) of its one axis, if that has any.
    pub limit: Option<NodeId>,
}

/// Measures a part's value against the leads of the whole: see
/// [`ReductionRow`](crate::ir::ReductionRow).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rebase {
    /// It takes the part's value, then each lead of the part, then each lead of the whole.
    pub function: Function,
    /// How each lead merges, and its input.
    pub leads: Vec<(Merge, NodeId)>,
}

/// Splits a long reduction: at position `p` of `part`, `axis` runs from `p * len` for at most `len`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Share {
    /// One of the reduction's axes.
    pub axis: Axis,
    /// An axis of the box, along which the reduction varies.
    pub part: Axis,
    /// The length of a share.
    pub len: usize,
}

impl Reduce {
    /// A whole reduction of one value, in any order.
    pub fn new(merge: Merge, over: AxisSet, input: NodeId) -> Self {
        Self {
            merge,
            over,
            input,
            rebase: None,
            share: None,
            in_fixed_order: false,
            course: None,
            limit: None,
        }
    }

    /// Its leads, as reductions of their own.
    pub fn leads(&self) -> impl Iterator<Item = Self> {
        let leads = self.rebase.iter().flat_map(|rebase| &rebase.leads);
        leads.map(|&(merge, input)| Self { merge, input, rebase: None, course: None, ..*self })
    }

    /// The inputs of its leads, then its own, and then the other nodes that it uses, to be replaced.
    pub fn inputs_mut(&mut self) -> impl Iterator<Item = &mut NodeId> {
        let leads = self.rebase.iter_mut().flat_map(|rebase| &mut rebase.leads);
        let steps = self.course.iter_mut().filter_map(|course| match course {
            Course::Steps(steps) => Some(steps.nodes_mut()),
            Course::Ranks { .. } => None,
        });
        leads
            .map(|lead| &mut lead.1)
            .chain([&mut self.input])
            .chain(&mut self.limit)
            .chain(steps.flatten())
    }
}

/// The running values of one pass: its reductions, each after its leads, and none twice.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// Each, with the places of its leads in this list.
    pub components: Vec<(Reduce, Vec<usize>)>,
    /// Each node of the pass, with its place among the components.
    pub members: Vec<(NodeId, usize)>,
}

impl State {
    /// Whether some component has leads. All must then merge together, part by part.
    pub fn is_rebased(&self) -> bool {
        self.components.iter().any(|(reduce, _)| reduce.rebase.is_some())
    }

    /// Makes a node a member, whose value is that of `reduce`.
    pub fn add(&mut self, id: NodeId, reduce: &Reduce) {
        let leads = reduce.leads().map(|lead| self.place((lead, Vec::new()))).collect();
        let place = self.place((reduce.clone(), leads));
        self.members.push((id, place));
    }

    fn place(&mut self, component: (Reduce, Vec<usize>)) -> usize {
        self.components.iter().position(|known| *known == component).unwrap_or_else(|| {
            self.components.push(component);
            self.components.len() - 1
        })
    }
}

impl<A: Locate> Kernel<A> {
    /// The reduction at `id`, which is a member of a pass.
    pub fn reduce_at(&self, id: NodeId) -> &Reduce {
        match &self.nodes[id].kind {
            NodeKind::Reduce(reduce) => reduce,
            _ => unreachable!("a pass holds only reductions"),
        }
    }

    /// The reductions, grouped so that each group, a *pass*, can share one loop: its members vary
    /// along the same axes, bind the same axes, lie in the same steps, and do not use each other.
    pub fn passes(&self) -> Vec<Vec<NodeId>> {
        let states = self.states_read();
        let mut depths = Vec::with_capacity(self.nodes.len());
        let mut keys = Vec::new();
        let mut passes: Vec<Vec<NodeId>> = Vec::new();
        for (id, node) in self.nodes.iter().enumerate() {
            let mut depth = node.kind.inputs().iter().map(|&at| depths[at]).max().unwrap_or(0u32);
            if let NodeKind::Reduce(reduce) = &node.kind {
                depth += 1;
                let key =
                    (depth, node.axes, reduce.over, reduce.share, reduce.steps(), states.get(id));
                match keys.iter().position(|other| *other == key) {
                    Some(pass) => passes[pass].push(id),
                    None => {
                        keys.push(key);
                        passes.push(vec![id]);
                    }
                }
            }
            depths.push(depth);
        }
        passes
    }

    /// For each node, the states that it reads of the recurrences around it; empty if there are none.
    fn states_read(&self) -> Vec<BTreeSet<NodeId>> {
        let mut all = Vec::<BTreeSet<_>>::new();
        if !self.nodes.iter().any(|node| matches!(node.kind, NodeKind::Carried)) {
            return all;
        }
        for (id, node) in self.nodes.iter().enumerate() {
            let mut read: BTreeSet<_> =
                node.kind.inputs().iter().flat_map(|&at| &all[at]).copied().collect();
            match &node.kind {
                NodeKind::Carried => _ = read.insert(id),
                NodeKind::Reduce(reduce) => {
                    let own = reduce.steps().into_iter().flat_map(|steps| &steps.state);
                    own.for_each(|carry| _ = read.remove(&carry.carried));
                }
                _ => {}
            }
            all.push(read);
        }
        all
    }

    /// The passes, less the members that no sink uses directly.
    pub fn outermost_passes(&self) -> Vec<Vec<NodeId>> {
        let outermost = self.outermost();
        let mut passes = self.passes();
        passes.iter_mut().for_each(|pass| pass.retain(|&id| outermost[id]));
        passes.retain(|pass| !pass.is_empty());
        passes
    }

    /// What a loop over this pass carries.
    pub fn state(&self, pass: &[NodeId]) -> State {
        let mut state = State::default();
        pass.iter().for_each(|&id| state.add(id, self.reduce_at(id)));
        state
    }

    /// Whether it has a reduction.
    pub fn reduces(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.kind, NodeKind::Reduce(_)))
    }
}
