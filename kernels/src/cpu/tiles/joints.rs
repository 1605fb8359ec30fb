//! Finds a formula's [joints](Joint) among a nest's nodes.
//!
//! The macro only guesses which bodies will meet. A joint is used where the very bodies that it was
//! made of feed each other as they do in it, so it computes what they would.

use crate::cpu::Loop;
use crate::ir::joint::{Constancy, Feed, Joint};
use crate::kernel::{AxisSet, Function, Input, Instance, Nest, NodeId, NodeKind};
use crate::program::Program;
use smallvec::SmallVec;

/// The most ways to pair a joint's results with nodes that are tried.
const MOST_TRIES: usize = 256;

/// Nodes that one loop can compute.
pub(super) struct Match {
    pub joint: &'static Joint,
    pub function: Loop,
    /// All of them. Only the results have other users, and only a fold's other members may vary along
    /// fewer axes.
    pub members: SmallVec<[NodeId; 4]>,
    pub results: SmallVec<[NodeId; 4]>,
    /// The results that lack a state which another reads. They may be needed outside its steps.
    pub stateless: SmallVec<[NodeId; 4]>,
    pub inputs: SmallVec<[Input; 4]>,
    /// The axes that the results are reduced over, if the joint folds. They then have no other use.
    pub over: AxisSet,
}

pub(super) fn find(nest: &Nest) -> Vec<Match> {
    let formula = nest.nodes.iter().find_map(|node| match &node.kind {
        NodeKind::Apply(function, _) => function.formula,
        _ => None,
    });
    let Some((program, instance)) = formula else { return Vec::new() };
    let mut found = Vec::new();
    for (joint, loops) in program.joints.iter().zip(instance.joints) {
        let Some(loops) = loops else { continue };
        let (function, tries) = (loops.best(), MOST_TRIES);
        let mut search = Search { nest, program, instance, joint, function, tries };
        let (members, inputs) = (joint.members.len(), joint.inputs.len());
        let start = Binding { members: vec![None; members], inputs: vec![None; inputs] };
        search.extend(&start, 0, &mut found);
    }
    found
}

/// Whether computing its inputs would take one of its members. A node brings with it the rest of
/// its pass or of its joint.
fn waits_for_itself(nest: &Nest, new: &Match, found: &[Match]) -> bool {
    let passes = nest.passes();
    let groups = passes.iter().map(Vec::as_slice).chain(found.iter().map(|it| &it.members[..]));
    let mut is_needed = vec![false; nest.nodes.len()];
    let mut waiting: Vec<NodeId> = new.inputs.iter().map(|input| input.node).collect();
    while let Some(id) = waiting.pop() {
        if !std::mem::replace(&mut is_needed[id], true) {
            waiting.extend(nest.nodes[id].kind.inputs());
            waiting.extend(groups.clone().filter(|group| group.contains(&id)).flatten());
        }
    }
    new.members.iter().any(|&id| is_needed[id])
}

fn stateless(nest: &Nest, results: &[NodeId]) -> SmallVec<[NodeId; 4]> {
    let mut found = SmallVec::new();
    for steps in nest.reductions().filter_map(|it| it.1.steps()) {
        let lacks_state = |&id: &NodeId| {
            let cone = nest.cone([id]);
            !steps.state.iter().any(|carry| cone.contains(&carry.carried))
        };
        if !results.iter().all(lacks_state) {
            found.extend(results.iter().copied().filter(lacks_state));
        }
    }
    found
}

/// The node of each member and input, so far.
#[derive(Clone)]
struct Binding {
    members: Vec<Option<NodeId>>,
    inputs: Vec<Option<Input>>,
}

struct Search<'a> {
    nest: &'a Nest,
    program: &'static Program,
    instance: &'static Instance,
    joint: &'static Joint,
    function: Loop,
    tries: usize,
}

impl Search<'_> {
    /// Tries each node for the results from this one on.
    fn extend(&mut self, binding: &Binding, result: usize, found: &mut Vec<Match>) {
        let Some(&member) = self.joint.results.get(result) else {
            let is_apart = |new: &Match| {
                let mut taken = found
                    .iter()
                    .filter(|known| known.joint.rows == new.joint.rows)
                    .flat_map(|known| &known.members);
                !taken.any(|id| new.members.contains(id))
            };
            let can_start = |new: &Match| !waits_for_itself(self.nest, new, found);
            return found.extend(self.finish(binding).filter(is_apart).filter(can_start));
        };
        for (id, node) in self.nest.nodes.iter().enumerate() {
            if self.tries > 0 && matches!(node.kind, NodeKind::Apply(..)) {
                let mut longer = binding.clone();
                if self.bind(&mut longer, member, id).is_some() {
                    self.tries -= usize::from(result > 0);
                    self.extend(&longer, result + 1, found);
                }
            }
        }
    }

    fn bind(&self, binding: &mut Binding, member: usize, id: NodeId) -> Option<()> {
        if let Some(known) = binding.members[member].replace(id) {
            return (known == id).then_some(());
        }
        let (body, feeds) = &self.joint.members[member];
        let wanted = Function::of(self.program, self.instance, *body)?;
        // The planner leaves out a body that changes nothing.
        if let Some(input) = wanted.as_copy() {
            return match feeds[input] {
                Feed::Member(from) => self.bind(binding, from, id),
                // The joint's loop may read that as a plain number.
                Feed::Input(_) if self.nest.nodes[id].axes.is_empty() => None,
                Feed::Input(place) => {
                    let input = Input { node: id, uniform: false };
                    (*binding.inputs[place].get_or_insert(input) == input).then_some(())
                }
            };
        }
        let NodeKind::Apply(function, inputs) = &self.nest.nodes[id].kind else { return None };
        (*function == wanted).then_some(())?;
        feeds.iter().zip(inputs).try_for_each(|(feed, &input)| match *feed {
            Feed::Member(from) => self.bind(binding, from, input.node),
            Feed::Input(place) => {
                (*binding.inputs[place].get_or_insert(input) == input).then_some(())
            }
        })
    }

    fn finish(&self, binding: &Binding) -> Option<Match> {
        let nodes = &self.nest.nodes;
        let mut members: SmallVec<[_; 4]> =
            binding.members.iter().copied().collect::<Option<_>>()?;
        let results: SmallVec<[_; 4]> = self.joint.results.iter().map(|&at| members[at]).collect();
        let inputs: SmallVec<[Input; 4]> = binding.inputs.iter().copied().collect::<Option<_>>()?;
        members.retain(|id| inputs.iter().all(|input| input.node != *id));
        members.sort_unstable();
        members.dedup();
        let axes = nodes[results[0]].axes;
        let is_misfit = |at: usize| {
            let id = results[at];
            results[..at].contains(&id) || !members.contains(&id) || nodes[id].axes != axes
        };
        let repeats_work =
            self.joint.merge.is_none() && members.iter().any(|&id| nodes[id].axes != axes);
        if repeats_work || (0..results.len()).any(is_misfit) {
            return None;
        }

        let is_hidden = |id: NodeId| {
            members.contains(&id) && (self.joint.merge.is_some() || !results.contains(&id))
        };
        let mut folds = SmallVec::<[_; 4]>::new();
        for (id, node) in nodes.iter().enumerate().skip(members[0]) {
            if members.contains(&id) || !node.kind.inputs().into_iter().any(is_hidden) {
                continue;
            }
            let NodeKind::Reduce(reduce) = &node.kind else { return None };
            let is_plain = reduce.rebase.is_none() && !reduce.in_fixed_order;
            let is_ours = Some(reduce.merge) == self.joint.merge && results.contains(&reduce.input);
            (is_plain && is_ours).then_some(())?;
            folds.push((reduce.over, reduce.share, node.axes));
        }
        let is_as_assumed =
            |(input, constancy): (&Input, &Constancy)| match (constancy, &nodes[input.node].kind) {
                (Constancy::Is(holds), NodeKind::Number(number, None)) => {
                    (number.to_f64() != 0.0) == *holds
                }
                (Constancy::Is(_), _) => false,
                _ => true,
            };
        let is_sound = inputs.iter().zip(&self.joint.inputs).all(is_as_assumed)
            && !self.nest.roots().any(is_hidden)
            && folds.iter().all(|fold| *fold == folds[0]);
        let over = folds.first().map_or(AxisSet::EMPTY, |fold| fold.0);
        let Self { joint, function, .. } = *self;
        let stateless = is_sound.then(|| stateless(self.nest, &results))?;
        Some(Match { joint, function, members, results, stateless, inputs, over })
    }
}
