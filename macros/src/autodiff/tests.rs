//! The form of gradients. Their values are tested from outside, against finite differences.

use crate::testing::compiled;

/// Each operand that a gradient reaches, with that gradient's definition.
fn gradients(text: &str) -> Vec<String> {
    let (graph, _) = compiled(text);
    let shown = graph.gradients.iter().map(|&(operand, gradient)| {
        format!("{}: {}", graph.tensors[operand].name, graph.show_definition(gradient))
    });
    shown.collect()
}

#[test]
fn the_gradient_of_a_read_is_spread_over_its_tensor() {
    assert_eq!(gradients("y = exp(x)"), ["x: mul(y_seed, exp(x))"]);
    assert_eq!(
        gradients("y = a * b"),
        ["a: Spread of mul(y_seed, b)", "b: Spread of mul(y_seed, a)"]
    );
    assert_eq!(gradients("y[i] = table[ids[i]]"), ["table: Spread[ids[i0]] of y_seed[i0]"]);
}

#[test]
fn a_branch_not_taken_multiplies_by_chain() {
    let gradient = "x: masked_mul(select(gt(x, 0.0), y_seed, 0), div(0.5, sqrt(x)))";
    assert_eq!(gradients("y = if x > 0.0 { sqrt(x) } else { 0.0 }"), [gradient]);
}

#[test]
fn the_seed_of_an_unused_output_multiplies_by_chain() {
    assert_eq!(gradients("y = ln(x); z = -w")[0], "x: masked_mul(y_seed, div(1, x))");
}

#[test]
fn nothing_is_generated_where_no_gradient_can_pass() {
    for text in ["x > y", "detach(x) * 2.0", "x as i32 as f32", "n + 1", "argmax(x)"] {
        assert_eq!(gradients(text), [""; 0], "{text}");
    }
    assert_eq!(gradients("fn f(x: f32[..], k: f32) -> f32[..] { x * k }").len(), 1);
}

#[test]
fn a_step_function_has_a_gradient_of_zeros() {
    assert_eq!(gradients("floor(exp(x))"), ["x: 0"]);
}

#[test]
fn what_outputs_share_is_differentiated_once() {
    assert_eq!(
        gradients("let t = exp(x); y = -t; z = t + 1.0"),
        ["x: masked_mul(add(z_seed, neg(y_seed)), exp(x))"]
    );
}
