//! An `$x:expr` that a `macro_rules!` macro puts into a formula.

use super::*;
use crate::ir::Op;
use syn::parse::discouraged::AnyDelimiter;

/// The calls that a fragment may hold and still be part of the formula. The list must never grow:
/// programs pass `norm(&v)` or `1 << k` there, and mean Rust's.
const FUNCTIONS: &str = "
    abs sign sqrt rsqrt recip exp exp2 expm1 ln log log2 log10 ln_1p log1p pow powi
    sin cos tan asin acos atan atan2 sinh cosh tanh erf floor ceil round trunc
    min max clamp fma safe_div is_nan is_finite detach
    relu leaky_relu elu selu gelu gelu_tanh sigmoid silu softplus
    sum prod mean logsumexp argmax argmin any all";

/// Whether an `$x:expr` of several tokens is next. syn looks through its invisible brackets, which
/// would make `2 * $x` of `a + b` into `2 * a + b`.
pub fn at_fragment(input: ParseStream) -> bool {
    let mut cursor = input.cursor();
    while let Some((inside, ..)) = cursor.group(Delimiter::None) {
        if inside.token_tree().is_some_and(|(_, rest)| !rest.eof()) {
            return true;
        }
        cursor = inside;
    }
    false
}

impl Parser<'_> {
    /// An `$x:expr` is part of the formula if it can be, and otherwise a Rust expression.
    pub fn fragment(&mut self, input: ParseStream) -> Result<Expr> {
        let (depth, ahead) = (self.depth, input.fork());
        let (.., inside) = ahead.parse_any_delimiter()?;
        let value = self.expression(&inside).ok().filter(|_| inside.is_empty());
        self.depth = depth;
        let TokenTree::Group(group) = input.parse()? else { unreachable!("it has brackets") };
        let is_defined = |name: &Name| {
            let names = tokens::names(&self.tokens);
            names.iter().any(|(word, own, _)| (word == "let" || word == "fn") && *own == name.text)
        };
        // Elsewhere, as in `pairs[0].1`, a field is Rust's.
        let mut parts = value.iter().flat_map(|value| value.descendants(|_| true));
        let value_has_steps = parts.any(|part| matches!(*part.kind, ExprKind::Steps(_)));
        drop(parts);
        let is_ours = |expr: &Expr| match &*expr.kind {
            ExprKind::Call(name, _) => {
                FUNCTIONS.split_whitespace().any(|known| known == name.text)
                    || (name.text == "len" && tokens::mentions(&group.stream(), "len"))
                    || is_defined(name)
            }
            ExprKind::Field(..) => value_has_steps,
            ExprKind::Operator(Op::BitAnd | Op::BitOr | Op::BitXor | Op::Shl | Op::Shr, _) => false,
            _ => true,
        };
        match value.filter(|value| value.descendants(|_| true).all(is_ours)) {
            Some(value) => Ok(value),
            None => self.rust_operand(&group),
        }
    }
}
