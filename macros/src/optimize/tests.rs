use crate::ir::Source;
use crate::testing::{compiled, output};

fn optimised(text: &str) -> String {
    output(&compiled(text).0)
}

/// The multiplications that the planner will take for matrix products, the formula's own first.
fn products(text: &str) -> Vec<String> {
    let (graph, _) = compiled(text);
    graph.products.iter().map(|&product| graph.show(product)).collect()
}

#[test]
fn folding_keeps_to_what_is_exact_in_every_dtype() {
    assert_eq!(optimised("x * (3.0 - 2.0)"), "x");
    assert_eq!(optimised("if 1 < 2 { -(-x) } else { y }"), "x");
    assert_eq!(optimised("x * (0.1 + 0.2)"), "mul(x, add(0.1, 0.2))");
    assert_eq!(optimised("x * (16777216.0 + 1.0)"), "mul(x, add(16777216.0, 1.0))");
    assert_eq!(optimised("n / (100 + 100)"), "div(n, add(100, 100))");
}

#[test]
fn folding_respects_signed_zeros_and_nan() {
    assert_eq!(optimised("x + 0.0"), "add(x, 0.0)");
    assert_eq!(optimised("x - -0.0"), "sub(x, -0.0)");
    assert_eq!(optimised("x * 0.0"), "mul(x, 0.0)");
    assert_eq!(optimised("x - x"), "sub(x, x)");
}

#[test]
fn small_powers_are_multiplied_out() {
    assert_eq!(optimised("x.powi(3)"), "mul(mul(x, x), x)");
    assert_eq!(optimised("pow(x, 2.0)"), "mul(x, x)");
    assert_eq!(optimised("x.powi(5)"), "powi(x, 5)");
    assert_eq!(optimised("pow(x, 0.5)"), "pow(x, 0.5)");
}

#[test]
fn an_unused_temporary_keeps_only_its_shape() {
    let (graph, fused) = compiled("let unused[i] = sum(|j| exp(m[i, j])); -n as i32");
    assert!(!graph.tensors.iter().any(|tensor| matches!(tensor.source, Source::Reduce(..))));
    assert_eq!(fused.bodies.len(), 1);
}

#[test]
fn a_product_is_found_under_what_scales_all_its_terms() {
    assert_eq!(
        products("c[i, j] = a[i, k] * d[k] * b[k, j] * e[j]")[0],
        "mul(mul(a[i0, i2], d[i2]), b[i2, i1])"
    );
    assert_eq!(
        products("c[.., j] = sum(|k| a[.., k] * b[k, j] / 8.0)")[0],
        "mul(a[i1], b[i1, i0])"
    );
}

#[test]
fn both_gradients_of_a_matrix_product_are_products() {
    assert_eq!(products("c[i, j] = relu(sum(|k| a[i, k] * b[k, j]))").len(), 3);
}

#[test]
fn other_sums_are_left_as_written() {
    for text in ["y[i] = a[i, k] * v[k]", "y[i, j] = sum(|k| a[i, k] + b[k, j])", "sum(a * b)"] {
        assert_eq!(products(text), [""; 0], "{text}");
    }
    assert_eq!(products("c[i, j] = sum(|k| detach(a[i, k] * b[k, j] * d[k]))"), [""; 0]);
}
