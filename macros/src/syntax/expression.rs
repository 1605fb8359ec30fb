//! Expressions, with Rust's precedence.
//!
//! A formula may nest 1,000 deep, and macros are compiled without optimisation. So the functions
//! that lead from one bracket to the next are small, to keep their stack frames small.

use super::fragment::at_fragment;
use super::leaf::type_name;
use super::*;
use crate::ir::{DType, Op};
use proc_macro2::Spacing;
use syn::BinOp;
use syn::parse::discouraged::Speculative;

/// A binary operator, how tightly it binds, and where it stands.
type Infix = (Op, u8, Span);

const COMPARISON: u8 = 3;

/// Consumes a binary operator, if one of the language's is next.
fn infix(input: ParseStream, ends_at_bar: bool) -> Result<Option<Infix>> {
    let first = input.cursor().punct().filter(|(first, _)| !ends_at_bar || first.as_char() != '|');
    let Some((first, _)) = first else { return Ok(None) };
    let ahead = input.fork();
    let (op, level) = match ahead.parse() {
        Ok(BinOp::Or(_)) => (Op::Or, 1),
        Ok(BinOp::And(_)) => (Op::And, 2),
        Ok(BinOp::Eq(_)) => (Op::Eq, COMPARISON),
        Ok(BinOp::Ne(_)) => (Op::Ne, COMPARISON),
        Ok(BinOp::Lt(_)) => (Op::Lt, COMPARISON),
        Ok(BinOp::Le(_)) => (Op::Le, COMPARISON),
        Ok(BinOp::Gt(_)) => (Op::Gt, COMPARISON),
        Ok(BinOp::Ge(_)) => (Op::Ge, COMPARISON),
        Ok(BinOp::BitOr(_)) => (Op::BitOr, 4),
        Ok(BinOp::BitXor(_)) => (Op::BitXor, 5),
        Ok(BinOp::BitAnd(_)) => (Op::BitAnd, 6),
        Ok(BinOp::Shl(_)) => (Op::Shl, 7),
        Ok(BinOp::Shr(_)) => (Op::Shr, 7),
        Ok(BinOp::Add(_)) => (Op::Add, 8),
        Ok(BinOp::Sub(_)) => (Op::Sub, 8),
        Ok(BinOp::Mul(_)) => (Op::Mul, 9),
        Ok(BinOp::Div(_)) => (Op::Div, 9),
        Ok(BinOp::Rem(_)) => (Op::Rem, 9),
        _ => return Ok(None),
    };
    input.advance_to(&ahead);
    if op == Op::Mul && first.spacing() == Spacing::Joint && input.peek(Token![*]) {
        bail!(input.span(), "formulas have no operator `**`: write `pow(x, y)` or `x.powi(n)`");
    } else if input.is_empty() {
        bail!(first.span(), "expected an expression after this");
    }
    Ok(Some((op, level, first.span())))
}

fn prefixes(input: ParseStream) -> Vec<(Op, Span)> {
    let mut prefixes = Vec::new();
    while input.cursor().punct().is_some() && !at_fragment(input) {
        if let Some(minus) = eat::<Token![-]>(input) {
            prefixes.push((Op::Neg, minus.span));
        } else if let Some(not) = eat::<Token![!]>(input) {
            prefixes.push((Op::Not, not.span));
        } else if eat::<Token![&]>(input).is_some() {
            // Operands are borrowed, and references followed, whether or not the user says so.
            eat::<Token![mut]>(input);
        } else if eat::<Token![*]>(input).is_none() {
            break;
        }
    }
    prefixes
}

impl Parser<'_> {
    pub fn node(&mut self, kind: ExprKind, span: Span) -> Result<Expr> {
        let mut height = 0;
        for child in kind.children() {
            height = height.max(child.height + 1);
            self.stands_in(child, span);
        }
        if height > limits::NESTING {
            return Err(too_deep(span));
        }
        Ok(Expr { kind: Box::new(kind), span, height })
    }

    /// Notes the context of the operator, call or brackets around a name.
    pub fn stands_in(&mut self, expr: &Expr, around: Span) {
        if let ExprKind::Name(name) = &*expr.kind {
            name.around.get_or_init(|| self.context(around));
        }
    }

    /// Goes one level deeper. The caller takes one from `depth` when it is done.
    pub fn descend(&mut self, input: ParseStream) -> Result<()> {
        self.depth += 1;
        if self.depth > limits::NESTING { Err(too_deep(input.span())) } else { Ok(()) }
    }

    pub fn expression(&mut self, input: ParseStream) -> Result<Expr> {
        self.operators(input, false)
    }

    /// Among a closure's parameters, a `|` is no operator.
    pub fn operators(&mut self, input: ParseStream, ends_at_bar: bool) -> Result<Expr> {
        self.descend(input)?;
        // Each left operand waits here for a right one that binds more tightly.
        let mut waiting = Vec::new();
        loop {
            let value = self.unary(input)?;
            if let Some(value) = self.after_operand(&mut waiting, value, (input, ends_at_bar))? {
                self.depth -= 1;
                return Ok(value);
            }
        }
    }

    /// Gives the whole expression, unless an operator follows.
    fn after_operand(
        &mut self,
        waiting: &mut Vec<(Expr, Infix)>,
        mut right: Expr,
        (input, ends_at_bar): (ParseStream, bool),
    ) -> Result<Option<Expr>> {
        let next = infix(input, ends_at_bar)?;
        let is_complete = |top: &mut (Expr, Infix)| next.is_none_or(|next| top.1.1 >= next.1);
        while let Some((left, (op, level, span))) = waiting.pop_if(is_complete) {
            if let (COMPARISON, Some((_, COMPARISON, second))) = (level, next) {
                bail!(second, "comparisons do not chain: join them with `&&`");
            }
            right = self.node(ExprKind::Operator(op, vec![left, right]), span)?;
        }
        let Some(next) = next else { return Ok(Some(right)) };
        waiting.push((right, next));
        Ok(None)
    }

    /// An operand with its prefixes and suffixes.
    fn unary(&mut self, input: ParseStream) -> Result<Expr> {
        let prefixes = prefixes(input);
        let mut value = self.primary(input)?;
        loop {
            value = if input.peek(token::Bracket) {
                self.element(value, input)
            } else if input.peek(Token![.]) && !input.peek(Token![..]) {
                self.method(value, input)
            } else {
                return self.prefixed_and_cast(prefixes, value, input);
            }?;
        }
    }

    fn prefixed_and_cast(
        &mut self,
        prefixes: Vec<(Op, Span)>,
        mut value: Expr,
        input: ParseStream,
    ) -> Result<Expr> {
        for (op, span) in prefixes.into_iter().rev() {
            match (op, &mut *value.kind) {
                (Op::Neg, ExprKind::Literal(number, ty)) if *ty != Some(DType::Bool) => {
                    *number = number.negated()
                }
                _ => value = self.node(ExprKind::Operator(op, vec![value]), span)?,
            }
        }
        while eat::<Token![as]>(input).is_some() {
            let ty = type_name(input)?;
            let span = ty.span;
            value = self.node(ExprKind::Cast(value, ty), span)?;
        }
        Ok(value)
    }

    fn primary(&mut self, input: ParseStream) -> Result<Expr> {
        if at_fragment(input) {
            return self.fragment(input);
        } else if input.peek(token::Paren) {
            return self.parenthesised(input);
        } else if input.peek(Token![if]) {
            return self.conditional(input);
        }
        let leaf = self.leaf(input)?;
        match (input.peek(token::Paren), &*leaf.kind) {
            (true, ExprKind::Name(name)) => self.call(name, None, input),
            (true, ExprKind::Rust(_)) => {
                Err(Error::new(leaf.span, "a call to a Rust function goes in braces: `{f(..)}`"))
            }
            _ => Ok(leaf),
        }
    }

    pub fn rust_operand(&mut self, group: &Group) -> Result<Expr> {
        let rust = self.rust_expression(group)?;
        self.node(ExprKind::Rust(rust), group.span())
    }

    fn parenthesised(&mut self, input: ParseStream) -> Result<Expr> {
        let (span, inside) = (input.cursor().span(), parentheses(input)?);
        let first = self.expression(&inside)?;
        if inside.is_empty() { Ok(first) } else { self.tuple(first, &inside, span) }
    }

    fn tuple(&mut self, first: Expr, inside: ParseStream, span: Span) -> Result<Expr> {
        let mut items = vec![first];
        if eat::<Token![,]>(inside).is_some() {
            items.extend(self.list(inside, Self::expression)?);
        }
        finish(inside, "an operator or `)`")?;
        self.node(ExprKind::Tuple(items), span)
    }

    fn conditional(&mut self, input: ParseStream) -> Result<Expr> {
        let span = input.parse::<Token![if]>()?.span;
        let condition = self.expression(input)?;
        let then = self.value_block(&braces(input)?)?;
        if eat::<Token![else]>(input).is_none() {
            bail!(span, "this `if` needs an `else`: every element must get a value");
        }
        let otherwise = self.otherwise(input)?;
        self.node(ExprKind::Operator(Op::Select, vec![condition, then, otherwise]), span)
    }

    fn otherwise(&mut self, input: ParseStream) -> Result<Expr> {
        if !input.peek(Token![if]) {
            return self.value_block(&braces(input)?);
        }
        self.descend(input)?;
        self.conditional(input).inspect(|_| self.depth -= 1)
    }

    /// The inside of a branch's or a closure's braces: any `let`s, then a value.
    pub fn value_block(&mut self, inside: ParseStream) -> Result<Expr> {
        if eat::<Token![let]>(inside).is_some() {
            return self.local_binding(inside);
        }
        let value = self.expression(inside)?;
        finish(inside, "an operator").map(|()| value)
    }

    fn local_binding(&mut self, inside: ParseStream) -> Result<Expr> {
        self.descend(inside)?;
        let pattern = self.pattern(inside)?;
        if eat::<Token![=]>(inside).is_none() || inside.peek(Token![|]) {
            let Some(name) = pattern.names().pop() else { return Err(expected(inside, "`=`")) };
            bail!(
                name.span(),
                "inside braces, `let` only names a value: define `{name}` in a statement of its own"
            );
        }
        let value = self.expression(inside)?;
        inside.parse::<Token![;]>()?;
        let rest = self.value_block(inside)?;
        self.depth -= 1;
        let span = rest.span;
        self.node(ExprKind::Let(pattern, value, rest), span)
    }

    fn method(&mut self, receiver: Expr, input: ParseStream) -> Result<Expr> {
        input.parse::<Token![.]>()?;
        if input.peek(syn::Lit) {
            return self.fields(receiver, input);
        }
        let name = self.name(input, "a function's name")?;
        self.call(&name, Some(receiver), input)
    }

    /// The `0` of `pair.0`. Rust takes the `0.1` of `pairs.0.1` for one number.
    fn fields(&mut self, mut tuple: Expr, input: ParseStream) -> Result<Expr> {
        let literal: TokenTree = input.parse()?;
        for digits in literal.to_string().split('.') {
            let Ok(place) = digits.parse() else {
                bail!(literal.span(), "expected the number of a tuple's field, as in `.0`")
            };
            tuple = self.node(ExprKind::Field(tuple, place), literal.span())?;
        }
        Ok(tuple)
    }

    fn call(&mut self, name: &Name, receiver: Option<Expr>, input: ParseStream) -> Result<Expr> {
        let inside = &parentheses(input)?;
        self.calls.push(name.text.clone());
        if receiver.is_none() && inside.peek(Token![|]) {
            return self.reduction(name, inside);
        }
        let rest = self.list(inside, Self::expression)?;
        if receiver.is_none() && inside.peek(Token![|]) {
            return self.closure_call(name, rest, inside);
        }
        finish(inside, "an operator, `,` or `)`")?;
        let arguments = receiver.into_iter().chain(rest).collect();
        self.node(ExprKind::Call(name.clone(), arguments), name.span())
    }

    fn element(&mut self, tensor: Expr, input: ParseStream) -> Result<Expr> {
        let (span, subscripts) = (tensor.span, self.subscripts(input)?);
        self.node(ExprKind::Element(tensor, subscripts), span)
    }

    pub fn subscripts(&mut self, input: ParseStream) -> Result<Subscripts> {
        let brackets = input.span();
        let (leading, positions) = self.axes(input, Self::subscript)?;
        positions.iter().for_each(|at| self.stands_in(&at.position, brackets));
        Ok(Subscripts { leading, positions })
    }

    fn subscript(&mut self, input: ParseStream) -> Result<Subscript> {
        if input.peek(Token![..]) {
            return Err(input.error("`..` stands for the leading axes, so it can only come first"));
        }
        self.expression(input).and_then(|position| self.with_range(position, input))
    }

    fn with_range(&mut self, position: Expr, input: ParseStream) -> Result<Subscript> {
        if input.peek(Token![..]) || input.peek(Token![:]) {
            bail!(
                input.span(),
                "formulas do not slice: give an index a range, as in `y[i in 0..3]`"
            );
        }
        Ok(Subscript { position, range: self.range(input, false)? })
    }
}
