use super::{Content, output_names, parse};
use crate::testing::{assert_refused, checked, output};

#[track_caller]
fn assert_parses(text: &str, tree: &str) {
    assert_eq!(output(&checked(text)), tree, "{text}");
}

#[test]
fn operators_bind_as_in_rust() {
    assert_parses("a - b - c * d / e", "sub(sub(a, b), div(mul(c, d), e))");
    assert_parses("-a.abs() as f32 * b", "mul(cast(neg(abs(a))), b)");
    assert_parses("!m || a < 1 && c >= 2", "either(negate(m), both(lt(a, 1), ge(c, 2)))");
    assert_parses("a*-b<-1", "lt(mul(a, neg(b)), -1)");
    assert_parses(
        "a - if m { b } else if n { c } else { d } * e",
        "sub(a, mul(select(m, b, select(n, c, d)), e))",
    );
}

#[test]
fn operands_are_paths_fields_and_braces() {
    assert_parses(
        "self.layers.0.gain * f32::consts::PI",
        "mul(self.layers.0.gain, f32::consts::PI)",
    );
    assert_parses("self.gain.abs() + { n - 1 }", "add(abs(self.gain), {n - 1})");
    assert_parses("*a * &b", "mul(a, b)");
}

#[test]
fn literals_are_read_as_rust_reads_them() {
    assert_parses("a + 1_000 + 0xff + 0b11 + 0x1f32", "add(add(add(add(a, 1000), 255), 3), 7986)");
    assert_parses("a + 1e-3 + 2. + -0.0", "add(add(add(a, 0.001), 2.0), -0.0)");
    assert_parses("0.1f32", "0.10000000149011612");
    assert_parses("-128i8", "-128");
    assert_refused("128i8", "does not fit `i8`");
    assert_refused("a + 1e999", "too large");
    assert_refused("a + 18446744073709551616", "64 bits");
    assert_refused("a + 'x'", "expected a number");
}

#[test]
fn braces_that_use_a_parameter_are_a_block() {
    assert_parses("let square = |v| { v * v }; square(a)", "mul(a, a)");
    assert_parses("let scale = |v| { config.v }; scale(a)", "config.v");
}

#[test]
fn a_float_bound_belongs_to_its_own_parameter() {
    let text =
        "fn f<A: tensor_fn::Float, B: Into<Float>, C, D>() where C: Float, Vec<D>: Float { a }";
    let Ok((Content::Functions(all), _)) = parse(&text.parse().unwrap(), &[]) else { panic!() };
    assert_eq!(["A", "B", "C", "D"].map(|name| all[0].is_float(name)), [true, false, true, false]);
}

#[test]
fn habits_from_elsewhere_get_a_hint() {
    assert_refused("a @ b", "matrix product");
    assert_refused("a[1..3]", "give an index a range");
    assert_refused("a[i, ..]", "only come first");
    assert_refused("f32::sqrt(a)", "in braces");
    assert_refused("self.y = a", "`*self.y = ..`");
    assert_refused("sum(a, 0)", "use indices");
    assert_refused("maximum(a, b)", "did you mean `max`?");
}

#[test]
fn outputs_are_found_in_a_formula_that_does_not_parse() {
    let tokens = "mut y[i] = a +; let t = ?; *u = 1; v += 2; z = b == c".parse().unwrap();
    assert_eq!(output_names(&tokens), ["y", "z"]);
    assert!(output_names(&"y = a; y == b".parse().unwrap()).is_empty());
}
