//! Turns a fused graph into a program, less the tensors and types that nothing refers to.

use super::Numbering;
use crate::fuse::{self, Fused};
use crate::ir::*;

/// The program, and the types in the order that it numbers them.
pub fn program(graph: &Graph, fused: &Fused) -> (Program, Numbering) {
    let order = tensor_order(graph);
    let mut new_ids = vec![usize::MAX; graph.tensors.len()];
    order.iter().enumerate().for_each(|(new, &old)| new_ids[old] = new);
    let pairs = |pairs: &[(TensorId, TensorId)]| {
        pairs.iter().map(|&(operand, other)| (new_ids[operand], new_ids[other])).collect()
    };
    let axes = |axes: &[LeadingAxes]| axes.iter().map(|&(of, axis)| (new_ids[of], axis)).collect();

    let mut types = Numbering::default();
    // A definition that is kept only for its shape holds a literal that fusion never met.
    let mut placeholders = Numbering::default();
    let mut to_value = |node: &mut NodeId| {
        let known = fused.value_of.get(node).copied();
        *node = known.unwrap_or_else(|| fused.values.len() + placeholders.of(*node));
    };

    let mut tensors: Vec<_> = order.iter().map(|&id| graph.tensors[id].clone()).collect();
    for Tensor { ty, source, .. } in &mut tensors {
        *ty = types.of(*ty);
        source.values_mut().into_iter().for_each(&mut to_value);
        match source {
            Source::Seed(like) | Source::Write(_, like, _) => *like = new_ids[*like],
            Source::Reduce(.., Component { rebase: Some(rebase), .. }) => {
                rebase.body = fused.rebases[&rebase.body];
            }
            Source::Recurrence(recurrence, _) => {
                recurrence.state.iter_mut().for_each(|it| it.carried = new_ids[it.carried]);
            }
            _ => {}
        }
    }
    let mut sizes = graph.sizes.clone();
    for size in &mut sizes {
        size.axes = axes(&size.axes);
        size.limits = size.limits.take().and_then(|limits| {
            let [start, end] = <[_; 2]>::from(limits.ends).map(|end| fused.value_of.get(&end));
            Some(Limits { ends: (*start?, *end?), ..limits })
        });
        let ends = size.range.iter_mut().flat_map(|(start, end)| start.iter_mut().chain(end));
        ends.filter_map(|term| term.value.as_mut()).for_each(&mut to_value);
    }
    let mut bounds = graph.bounds.clone();
    for bound in &mut bounds {
        bound.tensor = new_ids[bound.tensor];
        bound.values_mut().for_each(&mut to_value);
    }
    let mut rules = graph.rules.to_vec();
    for rule in &mut rules {
        rule.tensor_mut().into_iter().for_each(|tensor| *tensor = new_ids[*tensor]);
        if let Rule::OperandFits(_, ty) | Rule::LiteralFits(_, ty) = rule {
            *ty = types.of(*ty);
        }
    }
    let mut bodies = fused.bodies.to_vec();
    for instruction in bodies.iter_mut().flatten() {
        let (Instruction::Input(.., ty)
        | Instruction::Literal(_, ty)
        | Instruction::Op(.., ty)
        | Instruction::Convert(.., ty)) = instruction;
        *ty = types.of(*ty);
    }
    let placeholders = placeholders.ids().iter().map(|&node| fuse::Value::Leaf(node));
    let values = fused.values.iter().cloned().chain(placeholders).map(|value| match value {
        fuse::Value::Apply(body, inputs) => Value::Apply(body, inputs),
        fuse::Value::Leaf(node) => match graph.node(node).clone() {
            Node::Literal(number, ty) => Value::Literal(number, types.of(ty)),
            Node::Read(mut read) => {
                values_mut(&mut read.place).for_each(|node| *node = fused.value_of[node]);
                Value::Read(Read { tensor: new_ids[read.tensor], ty: types.of(read.ty), ..read })
            }
            Node::Index(index) => Value::Index(index),
            Node::Len(scope) => Value::Len(scope),
            Node::Ordinal(scope) => Value::Ordinal(scope),
            node => unreachable!("{node:?} is no leaf"),
        },
    });
    let is_seed = |tensor: &Tensor| matches!(tensor.source, Source::Seed(_));
    let mut program = Program {
        forward_len: tensors.iter().position(is_seed).unwrap_or(tensors.len()),
        values: values.collect(),
        leadings: graph.leadings.iter().map(|leading| axes(leading)).collect(),
        results: graph.results.iter().map(|&result| new_ids[result]).collect(),
        updates: pairs(&graph.updates),
        gradients: pairs(&graph.gradients),
        tensors,
        bodies,
        joints: fused.joints.clone(),
        influences: Vec::new(),
        sizes,
        rules,
        bounds,
    };
    program.influences = program.find_influences();
    (program, types)
}

/// The tensors whose elements or shapes are needed, operands first.
fn tensor_order(graph: &Graph) -> Vec<TensorId> {
    let mut needed = Reach::all(graph).tensors;
    // Every size and rule is kept, used or not, and with it each tensor whose shape it mentions.
    let mentioned = (graph.sizes.iter().flat_map(|size| &size.axes))
        .chain(graph.leadings.iter().flatten())
        .map(|&(tensor, _)| tensor)
        .chain(graph.bounds.iter().map(|bound| bound.tensor))
        .chain(graph.rules.iter().filter_map(|rule| rule.clone().tensor_mut().copied()));
    mentioned.for_each(|tensor| needed[tensor] = true);
    for id in (0..needed.len()).rev() {
        match &graph.tensors[id].source {
            _ if !needed[id] => {}
            Source::Seed(like) | Source::Write(_, like, _) => needed[*like] = true,
            Source::Recurrence(it, _) => it.state.iter().for_each(|it| needed[it.carried] = true),
            _ => {}
        }
    }
    let (operands, defined): (Vec<_>, Vec<_>) =
        (0..needed.len()).partition(|&id| matches!(graph.tensors[id].source, Source::Operand(..)));
    operands.into_iter().chain(defined.into_iter().filter(|&id| needed[id])).collect()
}
