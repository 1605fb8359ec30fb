use crate::ir::{Graph, Implementation, Op, Rule, Source};
use crate::testing::{assert_refused, checked, output, try_check};

fn bounds(graph: &Graph) -> Vec<String> {
    let shown = graph.bounds.iter().map(|bound| {
        let taken = bound.taken.map_or(String::new(), |taken| format!(" if {}", graph.show(taken)));
        graph.show_position(&bound.position) + &taken
    });
    shown.collect()
}

#[test]
fn every_formula_in_the_table_builds() {
    for &function in Op::ALL {
        let row = function.row();
        let mut graph = checked("a + 1.0");
        let mut named = crate::ir::name_arguments(function, &[0; 3][..row.parameters.len()]);
        named.push(("y", 0));
        let slopes = row.slopes.unwrap_or_default();
        assert!(slopes.is_empty() || slopes.len() == row.parameters.len(), "{function:?}");
        for slope in slopes {
            graph.formula(slope, &named);
        }
        match row.implementation {
            Implementation::Formula(text) => {
                assert!(graph.formula(text, &named) < graph.nodes().len())
            }
            _ => assert_eq!(row.slopes.is_none(), matches!(function, Op::Select | Op::Powi)),
        }
    }
}

#[test]
fn a_map_is_inlined_only_at_its_own_indices() {
    let read = |at: &str| output(&checked(&format!("let t[i, j] = -x[i, j]; y[i, j] = t[{at}]")));
    assert_eq!(read("i, j"), "neg(x[i0, i1])");
    assert_eq!(read("j, i"), "t[i1, i0]");
}

#[test]
fn later_statements_see_outputs_rounded_and_temporaries_not() {
    assert_eq!(output(&checked("let t = -x; abs(t)")), "abs(neg(x))");
    assert_eq!(output(&checked("*y = -x; abs(y)")), "abs(cast(neg(x)))");
}

#[test]
fn positions_become_sums_of_terms() {
    let position =
        |at: &str| bounds(&checked(&format!("y[i in 0..2, k in 0..3] = x[{at}]"))).join("; ");
    assert_eq!(position("2 * (i + 1) - k - 5"), "2*i0 + -1*i1 + -3");
    assert_eq!(position("({s} - 1) * i + i"), "s*i0");
    assert_eq!(position("3 * ids[i] + k"), "i0; i1 + 3*ids[i0]");
    assert_eq!(position("i * k + i / 2"), "mul(i0, i1) + div(i0, 2)");
    assert_refused("y[i in 0..2] = x[4611686018427387904 * 2 * i]", "overflows");
}

#[test]
fn a_bound_holds_only_where_its_branch_is_taken() {
    let graph = checked("y[i] = if i > 0 && x[i - 1] > 0.0 { x[i] } else { x[i + 1] }");
    let guard = "both(gt(i0, 0), gt(x[i0 + -1], 0.0))";
    assert_eq!(
        bounds(&graph),
        ["i0 + -1 if gt(i0, 0)".to_owned(), format!("i0 + 1 if negate({guard})")]
    );
}

#[test]
fn a_helpers_argument_is_bounded_in_each_branch_that_uses_it() {
    let graph = checked("let f = |c, v| if c { v } else { -v }; y[i] = f(m[i], x[i + 1])");
    assert_eq!(bounds(&graph), ["i0 + 1 if m[i0]", "i0 + 1 if negate(m[i0])"]);
}

#[test]
fn a_helpers_index_does_not_capture_its_argument() {
    let graph = checked("let total = |row| sum(|k| x[row, k]); y[k] = total(k)");
    let reduction = graph.tensors.iter().position(|at| matches!(at.source, Source::Reduce(..)));
    assert_eq!(graph.show_definition(reduction.unwrap()), "Sum of x[i0, i1]");
}

#[test]
fn the_left_side_decides_how_an_update_writes() {
    let written = |text| output(&checked(text));
    assert_eq!(written("y[i] += x[i]"), "add(y[i0], x[i0])");
    assert_eq!(written("y[i in 1..3] *= x[i]"), "Replace[i0] of mul(y[i0], x[i0])");
    assert_eq!(written("*y[i, i] = 0.0"), "Replace[i0, i0] of 0.0");
    assert_eq!(written("*y[b, ids[b]] = 1.0"), "Replace[i0, ids[i0]] of 1.0");
    assert_eq!(written("y[ids[i]] -= x[i]"), "Add[ids[i0]] of neg(x[i0])");
    assert_eq!(written("y[i + k] += x[i, k]"), "Add[i0 + i1] of x[i0, i1]");
    assert_eq!(written("*y[2 * i + k, k in 0..2] = x[i]"), "Replace[2*i0 + i1, i1] of x[i0]");
    assert_refused("*y[i + k] = x[i, k]", "the element itself scatter");
    assert_refused("*y[{s} * i] = x[i]", "the element itself scatter");
    assert_refused("y[ids[i]] *= x[i]", "the element itself scatter");
}

#[test]
fn plain_integers_must_fit_every_class_that_they_flow_into() {
    let graph = checked("let t = n + 300; y[i] = x[i] * t");
    let x = graph.tensors.iter().find(|tensor| tensor.name == "x").unwrap().ty;
    assert!(graph.rules.contains(&Rule::OperandFits(0, x)));
    assert!(graph.rules.contains(&Rule::LiteralFits(300, x)));
}

#[test]
fn an_operand_is_evaluated_once_for_each_place_where_it_is_written() {
    let operands = |text| try_check(text).unwrap().operands.len();
    assert_eq!(operands("a * {a} + self.b / {self.b}"), 2);
    assert_eq!(operands("{next()} + {next()}"), 2);
    assert_eq!(operands("let f = |v| v * {next()}; f(f(a))"), 2);
}

#[test]
fn functions_are_checked_against_their_signatures() {
    assert_refused("fn f(x: f32[N]) -> f32[N] { let t = x; }", "declares 1 result");
    assert_refused("fn f(x: f32[N, 2]) -> f32[N, 3] { x }", "`2` stands where `3` is wanted");
    assert_refused(
        "fn f(y: &mut f32[N], x: f32[B, N]) { y += x; }",
        "cannot take a value of shape [B, N]",
    );
    assert_refused(
        "fn f(x: f32[N], g: f32[N]) -> f32[N] { let y[i] = x[i] * g; y }",
        "needs indices",
    );
    let halve = "fn halve(y: &mut f32[..]) -> f32[] { y *= 0.5; sum(y) }";
    assert_refused(
        &format!("{halve} fn f(y: &mut f32[..]) -> f32[] {{ -halve(y) }}"),
        "of its own",
    );
}

#[test]
fn an_index_may_share_its_name_with_a_tensor() {
    let update = "fn f(y: &mut f32[N], b: f32[N], k: f32[N, N]) { y[b] += k[b, k] * b[k]; }";
    assert_eq!(output(&checked(update)), "add(y[i0], sum[i0])");
    assert_eq!(output(&checked("y[argmax(scores)] += 1")), "Replace[argmax] of add(y[argmax], 1)");
}
