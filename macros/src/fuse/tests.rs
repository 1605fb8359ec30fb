use super::{Fused, Value};
use crate::ir::{Graph, Node, NodeId, Reach};
use crate::testing::compiled;

/// Whether the node is the result of a body that the formula itself runs.
fn is_body(fused: &Fused, id: NodeId) -> bool {
    let value = fused.value_of.get(&id).map(|&value| &fused.values[value]);
    matches!(value, Some(Value::Apply(body, _)) if !fused.only_for.contains_key(body))
}

fn show(graph: &Graph, fused: &Fused, id: NodeId) -> String {
    graph.show_with(id, &|input| match graph.node(input) {
        Node::Op(..) if is_body(fused, input) => "_".to_owned(),
        _ => show(graph, fused, input),
    })
}

/// The bodies of a formula, with `_` for the result of another. Gradients' bodies are left out.
fn bodies(text: &str) -> Vec<String> {
    let (graph, fused) = compiled(text);
    let mut forward = Reach::new(&graph);
    forward.extend(&graph, graph.outputs(), Vec::new());
    let nodes = (0..graph.nodes().len()).filter(|&id| forward.nodes[id] && is_body(&fused, id));
    nodes.map(|id| show(&graph, &fused, id)).collect()
}

#[test]
fn arithmetic_is_one_body_whatever_its_gradient_shares() {
    assert_eq!(bodies("a * b / c + a"), ["add(div(mul(a, b), c), a)"]);
}

#[test]
fn adam_is_one_body_for_each_target() {
    let adam = "*m = b1 * m + (1.0 - b1) * g;
                *v = b2 * v + (1.0 - b2) * g * g;
                p -= rate * (m / c1) / (sqrt(v / c2) + eps);";
    assert_eq!(bodies(adam).len(), 3);
}

#[test]
fn a_library_function_is_a_body_of_its_own() {
    assert_eq!(bodies("sin(a * b) + a"), ["mul(a, b)", "sin(_)", "add(_, a)"]);
}

#[test]
fn outputs_share_costly_work_and_repeat_trivial_work() {
    assert_eq!(bodies("let t = a / b; y = -t; z = abs(t)"), ["div(a, b)", "neg(_)", "abs(_)"]);
    assert_eq!(bodies("let t = a + b; y = -t; z = abs(t)"), ["neg(add(a, b))", "abs(add(a, b))"]);
}

#[test]
fn work_that_may_be_hoisted_is_cut_off() {
    assert_eq!(bodies("x * exp(scale)"), ["exp(scale)", "mul(x, _)"]);
    assert_eq!(bodies("x * exp(-x)"), ["mul(x, exp(neg(x)))"]);
    assert_eq!(bodies("y[i, j] = x[i, j] / sqrt(v[i])"), ["sqrt(v[i0])", "div(x[i0, i1], _)"]);
}

#[test]
fn softmax_has_one_exponential() {
    let softmax = "let top[i] = max(|j| x[i, j]);
                   let total[i] = sum(|j| exp(x[i, j] - top[i]));
                   y[i, j] = exp(x[i, j] - top[i]) / total[i];";
    assert_eq!(bodies(softmax), ["exp(sub(x[i0, i1], top[i0]))", "div(_, total[i0])"]);
}

#[test]
fn a_gradients_body_knows_whose_it_is() {
    let (_, fused) = compiled("a / b");
    let mut owners: Vec<_> = fused.only_for.values().collect();
    owners.sort();
    assert_eq!(owners, [&[0], &[1]]);
}

#[test]
fn a_long_chain_is_cut_into_bodies_of_bounded_length() {
    let (_, fused) = compiled(&format!("x{}", " * x + 1.0".repeat(450)));
    assert!(fused.bodies.iter().all(|body| body.len() < 100));
}
