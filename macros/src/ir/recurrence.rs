//! Builds recurrences.

use super::*;

impl Graph {
    /// One component of a state, and the read of it in a step.
    pub fn carried(&mut self, sequence: &Sequence, ty: TypeId) -> (TensorId, NodeId) {
        let tensor = self.push("state", ty, Source::Carried(sequence.clone()), false);
        (tensor, self.read_whole(tensor, &sequence.scope))
    }

    /// Defines a tensor for each component, and reads those.
    pub fn define_recurrence(&mut self, name: &str, recurrence: &Recurrence) -> Vec<NodeId> {
        let sources =
            (0..recurrence.state.len()).map(|at| Source::Recurrence(recurrence.clone(), at));
        let tensors: Vec<_> = sources.map(|source| self.define(name, source)).collect();
        let scope = self.scope_of(tensors[0]);
        tensors.into_iter().map(|tensor| self.read_whole(tensor, &scope)).collect()
    }

    /// A recurrence whose `step` gives the next state from the one before.
    pub fn recurrence(
        &mut self,
        sequence: &Sequence,
        moment: Moment,
        starts: &[NodeId],
        step: impl FnOnce(&mut Self, &[NodeId]) -> Vec<NodeId>,
    ) -> Recurrence {
        let (tensors, before): (Vec<_>, Vec<_>) =
            starts.iter().map(|&start| self.carried(sequence, self.ty(start))).unzip();
        let after = step(self, &before);
        let state = (0..starts.len()).map(|at| Carry {
            carried: tensors[at],
            start: starts[at],
            next: self.if_within(sequence, after[at], before[at]),
        });
        Recurrence { state: state.collect(), sequence: sequence.clone(), moment, goes_on: None }
    }

    /// `inside` at the steps that a lane takes, and `outside` at the rest of the hull.
    pub fn if_within(&mut self, sequence: &Sequence, inside: NodeId, outside: NodeId) -> NodeId {
        let limits = sequence.scope.limits(&self.sizes).find(|at| at.0 == sequence.along);
        let mut along = sequence.scope.clone();
        along.indices.retain(|at| limits.is_some_and(|limits| limits.0 == at.0));
        self.within(&along)
            .map_or(inside, |holds| self.apply(Op::Select, &[holds, inside, outside]))
    }

    /// If every step is `if c { .. } else { state }`, or the other way round, and `c` changes only
    /// with the state: the condition under which a step does anything.
    pub fn goes_on(&mut self, state: &[Carry], along: Index) -> Option<NodeId> {
        let condition = |carry: &Carry, idle: usize| {
            let Node::Op(Op::Select, arguments) = self.node(carry.next) else { return None };
            matches!(self.node(arguments[idle]), Node::Read(read) if read.tensor == carry.carried)
                .then_some(arguments[0])
        };
        let (idle, holds) = [2, 1].into_iter().find_map(|idle| {
            let first = condition(&state[0], idle)?;
            state.iter().all(|carry| condition(carry, idle) == Some(first)).then_some((idle, first))
        })?;
        if self.uses_step(holds, along) {
            return None;
        }
        Some(if idle == 2 { holds } else { self.apply(Op::Not, &[holds]) })
    }

    /// The reads by which these values depend on a state that was declared before `first`.
    pub fn reads_of_states(&self, values: &[NodeId], first: TensorId) -> Vec<NodeId> {
        let (mut found, mut seen, mut roots) = (Vec::new(), Vec::new(), values.to_vec());
        while !roots.is_empty() {
            for id in self.walk(&std::mem::take(&mut roots), |id| self.in_steps(id) != 0) {
                let Node::Read(read) = self.node(id) else { continue };
                let Tensor { source, in_steps, .. } = &self.tensors[read.tensor];
                if *in_steps != 0 && read.tensor < first {
                    found.push(id);
                } else if *in_steps != 0 && !seen.contains(&read.tensor) {
                    seen.push(read.tensor);
                    roots.extend(source.all_values(&self.sizes));
                }
            }
        }
        found
    }

    /// Whether a node depends on a recurrence's index in another way than through its state.
    fn uses_step(&self, root: NodeId, along: Index) -> bool {
        let nodes = self.walk(&[root], |id| self.indices(id) & 1 << along != 0);
        nodes.into_iter().any(|id| match self.node(id) {
            Node::Index(_) | Node::Ordinal(_) => true,
            Node::Read(read) => match &self.tensors[read.tensor] {
                Tensor { source: Source::Carried(_), .. } => false,
                Tensor { source, in_steps, .. } if in_steps & 1 << along != 0 => {
                    source.all_values(&self.sizes).into_iter().any(|at| self.uses_step(at, along))
                }
                _ => read.place.iter().flatten().any(|term| term.index == Some(along)),
            },
            _ => false,
        })
    }
}
