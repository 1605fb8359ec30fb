//! Proposes [joints](Joint): loops in which values stay in registers from one body to the next.
//!
//! There are four kinds: the terms of reductions with their folds, a recurrence's step, the outputs
//! that are computed from the same elements, and an output with the inputs that a row of it has only
//! one of. Each is one more loop to compile, so a gradient gets only the first two, and folds only
//! along named indices.

use super::cuts::{MAX_DEPTH, MAX_INSTRUCTIONS};
use super::{Fused, Value};
use crate::ir::joint::{Constancy, Feed, Joint, MOST_RESULTS};
use crate::ir::*;
use std::collections::HashMap;

/// A root tries so many of the latest groups, or many outputs would take quadratic time.
const MOST_TRIES: usize = 4;
const BLOCKED_ROWS: usize = 4;
const MOST_BLOCKED_INPUTS: usize = 3;
/// A costlier term does not wait for its loads.
const MOST_BLOCKED_COST: u32 = 6;

/// A value that a definition stores or folds.
#[derive(Clone)]
struct Root {
    value: ValueId,
    /// Roots that have the same can share a loop.
    key: (Vec<Index>, Indices, Option<Merge>, Option<TensorId>),
}

struct Proposer<'a> {
    graph: &'a Graph,
    fused: &'a Fused,
    /// For each value, one of its nodes.
    nodes: Vec<NodeId>,
    /// For each value, those that use it and are not used by a gradient alone.
    users: Vec<Vec<ValueId>>,
}

/// `needed` are the definitions in use, each with whether only a gradient uses it.
pub fn propose(
    graph: &Graph,
    fused: &Fused,
    needed: &[(TensorId, bool)],
    forward: usize,
) -> Vec<Joint> {
    let mut nodes = vec![NodeId::MAX; fused.values.len()];
    fused.value_of.iter().for_each(|(&node, &value)| nodes[value] = nodes[value].min(node));
    let users = vec![Vec::new(); nodes.len()];
    let mut proposer = Proposer { graph, fused, nodes, users };
    for user in 0..forward {
        if let Value::Apply(_, inputs) = &fused.values[user] {
            for input in inputs.iter().map(|&input| proposer.resolve(input)).collect::<Vec<_>>() {
                proposer.users[input].push(user);
            }
        }
    }

    let mut groups: Vec<Vec<Root>> = Vec::new();
    let mut steps: Vec<Vec<Root>> =
        needed.iter().filter_map(|&(tensor, _)| proposer.step(tensor)).collect();
    for root in
        needed.iter().filter_map(|&(tensor, is_gradient)| proposer.root(tensor, is_gradient))
    {
        let alike = groups.iter_mut().rev().filter(|group| group[0].key == root.key);
        match alike.take(MOST_TRIES).find(|group| proposer.can_join(group, &root)) {
            Some(group) => group.push(root),
            None => groups.push(vec![root]),
        }
    }
    groups.append(&mut steps);
    let mut joints = Interner::default();
    for group in &groups {
        let Some((joint, inputs)) = proposer.joint(group) else { continue };
        if let Some(blocked) = proposer.in_blocks(&joint, &inputs, group) {
            joints.intern(blocked);
        }
        let bodies = || joint.members.iter().flat_map(|member| &fused.bodies[member.0]);
        let is_cheap = !bodies().any(|at| matches!(at, Instruction::Op(op, ..) if op.is_costly()));
        let has_constant = joint.inputs.iter().any(|&input| input != Constancy::None);
        if joint.merge.is_some()
            || joint.results.len() > 1
            || has_constant
            || (is_cheap && joint.members.len() > 1)
        {
            joints.intern(joint);
        }
    }
    joints.to_vec()
}

impl Proposer<'_> {
    /// Looks through a read of a map's own element, which the planner inlines.
    fn resolve(&self, mut value: ValueId) -> ValueId {
        while let Value::Leaf(node) = self.fused.values[value]
            && let Node::Read(read) = self.graph.node(node)
            && let Source::Map(scope, defined) = &self.graph.tensors[read.tensor].source
            && (read.place == self.graph.place_of(scope) || is_whole(read, scope))
            && let Some(&defined) = self.fused.value_of.get(defined)
        {
            value = defined;
        }
        value
    }

    fn indices(&self, value: ValueId) -> Indices {
        self.graph.indices(self.nodes[value])
    }

    /// Only the ranks tell which indices the leading axes stand for.
    fn may_vary_alike(&self, value: ValueId, indices: Indices) -> bool {
        let own = self.indices(value);
        own == indices || (own != 0 && (own == LEADING) != (indices == LEADING))
    }

    /// Whether it only converts elements, which a fold does again sooner than it could load the results.
    fn is_conversion(&self, value: ValueId) -> bool {
        let body = self.member(value).map(|(body, _)| &self.fused.bodies[body]);
        self.indices(value) != 0
            && body.is_some_and(|body| body.iter().all(Instruction::only_converts))
    }

    fn is_edge_test(&self, value: ValueId) -> bool {
        self.fused.edge_tests.contains(&self.nodes[value])
    }

    /// The body and the inputs of a value that a joint can compute.
    fn member(&self, value: ValueId) -> Option<(BodyId, &[ValueId])> {
        let Value::Apply(body, inputs) = &self.fused.values[value] else { return None };
        (!super::is_library(self.graph.node(self.nodes[value]))).then_some((*body, inputs))
    }

    fn root(&self, tensor: TensorId, is_gradient: bool) -> Option<Root> {
        let names = |scope: &Scope| scope.indices.iter().map(|index| index.0).collect::<Vec<_>>();
        let (node, key) = match &self.graph.tensors[tensor].source {
            Source::Reduce(kept, over, Component { merge, value, rebase: None })
                if *merge != Merge::Prod && !(is_gradient && over.indices.is_empty()) =>
            {
                (value, (names(kept), Graph::scope_indices(over), Some(*merge), None))
            }
            Source::Write(kind, _, write) => {
                let summed =
                    Graph::scope_indices(&write.scope) & !self.graph.place_indices(&write.place);
                if kind.merge().is_some() && summed & !LEADING != 0 {
                    (&write.value, (Vec::new(), summed, kind.merge(), Some(tensor)))
                } else if is_gradient {
                    return None;
                } else {
                    (&write.value, (names(&write.scope), 0, None, Some(tensor)))
                }
            }
            Source::Map(scope, value) if self.graph.outputs().contains(&tensor) => {
                (value, (names(scope), 0, None, None))
            }
            _ => return None,
        };
        let value = self.resolve(*self.fused.value_of.get(node)?);
        self.member(value).map(|_| Root { value, key })
    }

    /// All that a recurrence's step computes.
    fn step(&self, tensor: TensorId) -> Option<Vec<Root>> {
        let Source::Recurrence(recurrence, _) = &self.graph.tensors[tensor].source else {
            return None;
        };
        let mut roots: Vec<Root> = Vec::new();
        for node in recurrence.state.iter().map(|carry| carry.next).chain(recurrence.goes_on) {
            let value = *self.fused.value_of.get(&node)?;
            if self.member(value).is_some() && roots.iter().all(|root| root.value != value) {
                roots.push(Root { value, key: (Vec::new(), 0, None, Some(tensor)) });
            }
        }
        (1..=MOST_RESULTS).contains(&roots.len()).then_some(roots)
    }

    /// Whether a root shares some elements with a group, and needs none of its reductions.
    fn can_join(&self, group: &[Root], root: &Root) -> bool {
        let nodes: Vec<_> = group.iter().map(|root| self.nodes[root.value]).collect();
        let (mut theirs, mut ours) = (Reach::new(self.graph), Reach::new(self.graph));
        theirs.extend(self.graph, Vec::new(), nodes.clone());
        let read = ours.extend(self.graph, Vec::new(), vec![self.nodes[root.value]]);
        let indices = self.indices(root.value);
        let is_shared = |node: NodeId| {
            theirs.nodes[node] && ours.nodes[node] && self.graph.indices(node) == indices
        };
        let needs_theirs = read.into_iter().any(|tensor| {
            let source = &self.graph.tensors[tensor].source;
            !matches!(source, Source::Map(..))
                && source.values().iter().any(|&at| nodes.iter().any(|&node| node <= at))
        });
        group.len() < MOST_RESULTS
            && group
                .iter()
                .all(|other| other.value != root.value && self.indices(other.value) == indices)
            && (0..ours.nodes.len()).any(is_shared)
            && !needs_theirs
            && self.joint(&[group, std::slice::from_ref(root)].concat()).is_some()
    }

    /// With the values of its inputs. None if it would be too large, or fold a value that is needed elsewhere too.
    fn joint(&self, roots: &[Root]) -> Option<(Joint, Vec<ValueId>)> {
        let (names, _, merge, _) = &roots[0].key;
        let indices = self.indices(roots[0].value);
        // Users come after their inputs, so one pass down finds what only members use.
        let mut members: Vec<ValueId> = Vec::new();
        let mut waiting: std::collections::BTreeSet<_> =
            roots.iter().map(|root| root.value).collect();
        while let Some(value) = waiting.pop_last() {
            let is_private = self.users[value].iter().all(|user| members.contains(user));
            let is_root = roots.iter().any(|root| root.value == value);
            (is_private || !is_root || merge.is_none()).then_some(())?;
            if let Some((_, inputs)) = self.member(value)
                && (is_root
                    || (is_private
                        && (self.may_vary_alike(value, indices)
                            || merge.is_some() && self.is_conversion(value))
                        && !self.is_edge_test(value)))
            {
                members.push(value);
                waiting.extend(inputs.iter().map(|&input| self.resolve(input)));
            }
        }
        members.reverse();

        let mut joint = Joint {
            members: Vec::new(),
            results: Vec::new(),
            merge: *merge,
            rows: 1,
            inputs: Vec::new(),
        };
        let (mut feeds, mut taken) = (HashMap::new(), Vec::new());
        for &value in &members {
            let (body, inputs) = self.member(value)?;
            let fed = inputs.iter().enumerate().map(|(place, &input)| {
                let input = self.resolve(input);
                *feeds.entry(input).or_insert_with(|| {
                    joint.inputs.push(self.constancy(input, (body, place), names, merge.is_some()));
                    taken.push(input);
                    Feed::Input(joint.inputs.len() - 1)
                })
            });
            let fed = fed.collect();
            feeds.insert(value, Feed::Member(joint.members.len()));
            joint.members.push((body, fed));
        }
        for root in roots {
            joint.results.push(members.iter().position(|&member| member == root.value)?);
        }
        self.fits(&joint).then_some((joint, taken))
    }

    /// For a cheap fold over all pairs, the same joint for a block of rows. Each vector that it
    /// loads then serves them all, as in a matrix product.
    fn in_blocks(&self, joint: &Joint, inputs: &[ValueId], roots: &[Root]) -> Option<Joint> {
        let [Root { value, key: (names, ..) }] = roots else { return None };
        let [.., rows, lanes] = names[..] else { return None };
        let has = |input: ValueId, index: Index| self.indices(input) & 1 << index != 0;
        let cost: u32 = joint
            .members
            .iter()
            .flat_map(|it| &self.fused.bodies[it.0])
            .map(Instruction::cost)
            .sum();
        let suits = joint.merge.is_some()
            && cost <= MOST_BLOCKED_COST
            && inputs.len() <= MOST_BLOCKED_INPUTS
            && inputs.iter().all(|&input| !(has(input, rows) && has(input, lanes)))
            && !self.graph.products.contains(&self.nodes[*value]);
        let constancy = |&input: &ValueId| {
            let is_uniform = super::uniform(self.graph, self.nodes[input]) != Uniform::No;
            if has(input, lanes) || is_uniform { Constancy::None } else { Constancy::Row }
        };
        suits.then(|| Joint {
            rows: BLOCKED_ROWS,
            inputs: inputs.iter().map(constancy).collect(),
            ..joint.clone()
        })
    }

    /// A guess for the input at a place of a body. A map's rows mostly go along its last index, and
    /// follow each other along the one before. A test of an edge has one outcome in the interior.
    fn constancy(
        &self,
        input: ValueId,
        (body, place): (BodyId, usize),
        names: &[Index],
        folds: bool,
    ) -> Constancy {
        let (node, indices) = (self.nodes[input], self.indices(input));
        let lacked = names.iter().rev().take_while(|&&index| indices & 1 << index == 0).count();
        match lacked {
            _ if folds => Constancy::None,
            _ if self.is_edge_test(input) => outcome_inside(&self.fused.bodies[body], place)
                .map_or(Constancy::Plane, Constancy::Is),
            _ if lacked == 0 || indices & LEADING != 0 && names.len() == lacked => Constancy::None,
            _ if super::uniform(self.graph, node) != Uniform::No => Constancy::None,
            1 if indices != 0 => Constancy::Row,
            _ => Constancy::Plane,
        }
    }

    /// Whether its results, written out as types, keep the limits of one body.
    fn fits(&self, joint: &Joint) -> bool {
        let mut members: Vec<(u32, u32)> = Vec::new();
        for (body, feeds) in &joint.members {
            let mut sizes: Vec<(u32, u32)> = Vec::new();
            for instruction in &self.fused.bodies[*body] {
                let arguments = instruction.arguments().iter().map(|&at| sizes[at]);
                let own = arguments
                    .fold((1u32, 1), |all, it| (all.0.saturating_add(it.0), all.1.max(it.1 + 1)));
                sizes.push(match *instruction {
                    Instruction::Input(place, ..) => match feeds[place] {
                        Feed::Member(member) => members[member],
                        Feed::Input(_) => own,
                    },
                    _ => own,
                });
            }
            members.extend(sizes.last());
        }
        let results = joint.results.iter().map(|&result| members[result]);
        results.clone().fold(0, |all: u32, it| all.saturating_add(it.0)) <= MAX_INSTRUCTIONS
            && results.into_iter().all(|it| it.1 <= MAX_DEPTH)
    }
}

/// Whether a read is of each element of a map, and only one of the two has indices.
fn is_whole(read: &Read, scope: &Scope) -> bool {
    let by_indices = scope.indices.is_empty()
        && read.place.iter().all(|position| lone_index(position).is_some());
    by_indices || (read.leading && read.place.is_empty())
}

/// If an input chooses between a literal and something else, the outcome that gives the latter.
fn outcome_inside(body: &Body, place: usize) -> Option<bool> {
    let is_literal = |at: usize| matches!(body[at], Instruction::Literal(..));
    body.iter().find_map(|instruction| {
        let Instruction::Op(Op::Select, arguments, _) = instruction else { return None };
        let is_test = matches!(body[arguments[0]], Instruction::Input(at, ..) if at == place);
        (is_test && is_literal(arguments[1]) != is_literal(arguments[2]))
            .then(|| is_literal(arguments[2]))
    })
}
