//! The derivative of a recurrence.
//!
//! Given the state before each step, the steps no longer depend on each other, and are differentiated
//! like any map. What links them is linear: the cotangent of the state goes back from step to step
//! through each one's Jacobian. That is a recurrence too, so this holds to any order.

use super::{Backward, Cotangent, Seed, Total, pull_back};
use crate::error::Result;
use crate::ir::*;
use std::collections::HashMap;

impl Backward<'_> {
    /// `first` is the tensor of the first component. `total` is that of the last one that has any.
    pub(super) fn through_recurrence(
        &mut self,
        first: TensorId,
        recurrence: &Recurrence,
        (last, total): (usize, Total),
    ) -> Result<()> {
        let Recurrence { sequence, state, moment, .. } = recurrence;
        let mut given: Vec<_> = (0..last).map(|at| self.total(first + at)).collect();
        given.push(Some(total));
        let floats: Vec<_> =
            (0..state.len()).filter(|&at| self.wants_float(state[at].next)).collect();
        // A dtype may have become known only after the recurrence was defined.
        if floats.is_empty() {
            return Ok(());
        }
        let given: Vec<NodeId> = (floats.iter())
            .map(|&at| match given.get(at).copied().flatten() {
                Some(total) => self.in_type_of(state[at].next, total.cotangent).node,
                None => self.graph.integer(0, self.graph.ty(state[at].next)),
            })
            .collect();

        let (before, steps) = apart(self.graph, recurrence);
        let copies = before[state.len() - 1] + 1..self.graph.tensors.len();
        let mut slopes = Vec::new();
        for &to in &floats {
            slopes.push(jacobian_row(self.graph, &sequence.scope, steps[to], &floats, &before)?);
        }
        let mut adjoint = going_back(self.graph, recurrence, &given, &slopes);
        let name = format!("{}_grad", self.graph.tensors[first].name);
        let later = self.graph.define_recurrence(&name, &adjoint);
        adjoint.moment = Moment::Last;
        let of_starts = self.graph.define_recurrence(&name, &adjoint);

        let (mut of_steps, mut starts) = (Vec::new(), Vec::new());
        for (place, &at) in floats.iter().enumerate() {
            let mut node = later[place];
            if *moment == Moment::After {
                node = plus(self.graph, node, given[place]);
            }
            // A step whose result nothing uses may have any slopes.
            of_steps.push((steps[at], Cotangent { node, masked: true }));
            starts.push((state[at].start, Cotangent { node: of_starts[place], masked: true }));
        }
        self.catch_up();
        self.through_values(&sequence.scope, &of_steps);
        self.through_tensors(copies)?;
        self.through_values(&sequence.lanes(), &starts);
        Ok(())
    }

    fn wants_float(&self, id: NodeId) -> bool {
        self.graph.types.may_be_float(self.graph.ty(id))
    }
}

/// Tensors that hold the state before each step, and each component's next value from those.
fn apart(graph: &mut Graph, recurrence: &Recurrence) -> (Vec<TensorId>, Vec<NodeId>) {
    let Recurrence { sequence: Sequence { scope, .. }, state, .. } = recurrence;
    let history = Recurrence { moment: Moment::Before, goes_on: None, ..recurrence.clone() };
    let history = graph.define_recurrence("state", &history).into_iter();
    let before: Vec<_> =
        history.map(|read| graph.define("state", Source::Map(scope.clone(), read))).collect();
    let tensors = state.iter().map(|carry| carry.carried).zip(before.iter().copied()).collect();
    let mut copier = Copier { graph, tensors, nodes: HashMap::new(), sizes: HashMap::new() };
    let steps = state.iter().map(|carry| copier.node(carry.next)).collect();
    (before, steps)
}

/// The slope of one component's step by each of the components `by`; none where it is 0.
fn jacobian_row(
    graph: &mut Graph,
    scope: &Scope,
    step: NodeId,
    by: &[usize],
    before: &[TensorId],
) -> Result<Vec<Option<NodeId>>> {
    let (next, one) =
        (graph.define("state", Source::Map(scope.clone(), step)), graph.integer(1, graph.ty(step)));
    // Lanes and steps do not mix, so the gradient of the sum is that of each element.
    let slope = |&at: &usize| {
        let gradient = pull_back(graph, next, Seed::Own(one), before[at])?;
        let value = graph.tensors[gradient].source.values()[0];
        Ok(Some(value).filter(|&value| !graph.is_number(value, 0.0)))
    };
    by.iter().map(slope).collect()
}

/// The recurrence whose state, before each of its steps, is what the later steps make of the
/// cotangent of the original's state.
fn going_back(
    graph: &mut Graph,
    Recurrence { sequence, moment, .. }: &Recurrence,
    given: &[NodeId],
    slopes: &[Vec<Option<NodeId>>],
) -> Recurrence {
    let zeros: Vec<_> = given.iter().map(|&it| graph.integer(0, graph.ty(it))).collect();
    let given_at = |own: Moment| if *moment == own { given } else { &zeros };
    let sequence = Sequence { is_reversed: !sequence.is_reversed, ..sequence.clone() };
    graph.recurrence(&sequence, Moment::Before, given_at(Moment::Last), |graph, later| {
        let mut earlier = given_at(Moment::Before).to_vec();
        for ((&later, &own), slopes) in later.iter().zip(given_at(Moment::After)).zip(slopes) {
            let cotangent = plus(graph, later, own);
            for (sum, slope) in earlier.iter_mut().zip(slopes) {
                let Some(slope) = *slope else { continue };
                let cotangent = graph.convert(cotangent, graph.ty(slope));
                let share = graph.apply(Op::MaskedMul, &[cotangent, slope]);
                *sum = plus(graph, share, *sum);
            }
        }
        earlier
    })
}

fn plus(graph: &mut Graph, a: NodeId, b: NodeId) -> NodeId {
    if graph.is_number(b, 0.0) { a } else { graph.apply(Op::Add, &[a, b]) }
}

/// Copies the step of an outermost recurrence, with other tensors in the state's place.
struct Copier<'a> {
    graph: &'a mut Graph,
    tensors: HashMap<TensorId, TensorId>,
    nodes: HashMap<NodeId, NodeId>,
    sizes: HashMap<SizeId, SizeId>,
}

impl Copier<'_> {
    fn node(&mut self, root: NodeId) -> NodeId {
        let nodes = self
            .graph
            .walk(&[root], |id| !self.nodes.contains_key(&id) && self.graph.in_steps(id) != 0);
        for id in nodes.into_iter().rev() {
            let mut node = self.graph.node(id).clone();
            node.inputs_mut().into_iter().for_each(|at| *at = *self.nodes.get(at).unwrap_or(at));
            if let Node::Read(read) = &mut node {
                read.tensor = self.tensor(read.tensor);
            }
            let copy = self.graph.add(node);
            self.nodes.insert(id, copy);
        }
        *self.nodes.get(&root).unwrap_or(&root)
    }

    fn tensor(&mut self, id: TensorId) -> TensorId {
        if let Some(&copy) = self.tensors.get(&id) {
            return copy;
        }
        let Tensor { name, ty, mut source, in_steps, .. } = self.graph.tensors[id].clone();
        if let Source::Carried(sequence) = &mut source {
            self.scope(&mut sequence.scope);
            let (copy, _) = self.graph.carried(sequence, ty);
            return *self.tensors.entry(id).or_insert(copy);
        } else if in_steps == 0 {
            return id;
        }
        source.values_mut().into_iter().for_each(|value| *value = self.node(*value));
        match &mut source {
            Source::Map(scope, _) => self.scope(scope),
            Source::Reduce(kept, over, Component { rebase, .. }) => {
                [kept, over].into_iter().for_each(|scope| self.scope(scope));
                if let Some(rebase) = rebase {
                    let RebaseNodes { body, term } = self.graph.rebases[rebase.body];
                    let term = self.node(term);
                    rebase.body = self.graph.rebases.intern(RebaseNodes { body, term });
                }
            }
            Source::Recurrence(recurrence, component) => {
                self.scope(&mut recurrence.sequence.scope);
                recurrence.state.iter_mut().for_each(|it| it.carried = self.tensor(it.carried));
                let (first, copy) = (id - *component, self.graph.tensors.len());
                self.graph.define_recurrence(&name, recurrence);
                self.tensors.extend((0..recurrence.state.len()).map(|at| (first + at, copy + at)));
                return self.tensors[&id];
            }
            source => unreachable!("a step holds no {source:?}"),
        }
        let copy = self.graph.define(&name, source);
        *self.tensors.entry(id).or_insert(copy)
    }

    fn scope(&mut self, scope: &mut Scope) {
        for (_, size) in &mut scope.indices {
            let Some(Limits { ends: (start, end), .. }) = self.graph.sizes[*size].limits else {
                continue;
            };
            if !self.sizes.contains_key(size) {
                let ends = (self.node(start), self.node(end));
                let mut copy = self.graph.sizes[*size].clone();
                copy.limits.iter_mut().for_each(|limits| limits.ends = ends);
                if ends != (start, end) {
                    self.graph.sizes.push(copy);
                    self.sizes.insert(*size, self.graph.sizes.len() - 1);
                }
            }
            *size = *self.sizes.get(size).unwrap_or(size);
        }
    }
}
