//! Expressions, with Rust's precedence.
//!
//! The functions on the path from one bracket to the next are small, since a formula may nest
//! deeply and macros are compiled without optimisation.

use super::cursor::{Cursor, too_deep};
use super::tokens::{defines, mentions};
use super::{Binder, Expr, ExprKind, Name, Range, Rust, Subscript, Subscripts, TypeName, literal};
use crate::error::{Error, Result, bail};
use crate::ir::{DType, Function, Number, ReductionRow};
use crate::limits;
use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::ToTokens;

const COMPARISON: u8 = 3;

fn binary_operator(cursor: &Cursor) -> Option<(Function, u8)> {
    Some(match cursor.operator().as_str() {
        "||" => (Function::Or, 1),
        "&&" => (Function::And, 2),
        "==" => (Function::Eq, COMPARISON),
        "!=" => (Function::Ne, COMPARISON),
        "<" => (Function::Lt, COMPARISON),
        "<=" => (Function::Le, COMPARISON),
        ">" => (Function::Gt, COMPARISON),
        ">=" => (Function::Ge, COMPARISON),
        "+" => (Function::Add, 4),
        "-" => (Function::Sub, 4),
        "*" => (Function::Mul, 5),
        "/" => (Function::Div, 5),
        "%" => (Function::Rem, 5),
        _ => return None,
    })
}

fn node(kind: ExprKind, span: Span) -> Result<Expr> {
    let height = kind.children().iter().map(|child| child.height + 1).max().unwrap_or(0);
    if height > limits::NESTING {
        return Err(too_deep(span));
    }
    Ok(Expr { kind: Box::new(kind), span, height })
}

/// An expression that uses all of the cursor's tokens.
pub fn whole(cursor: &mut Cursor) -> Result<Expr> {
    let value = expression(cursor)?;
    cursor.end("an operator")?;
    Ok(value)
}

pub fn expression(cursor: &mut Cursor) -> Result<Expr> {
    cursor.descend()?;
    // Each left operand waits here for a right one that binds more tightly.
    let mut waiting = Vec::new();
    let mut value = unary(cursor)?;
    loop {
        let next = binary_operator(cursor);
        value = combine(&mut waiting, value, next.map_or(0, |(_, level)| level), cursor)?;
        let Some((function, level)) = next else { break };
        waiting.push((value, function, level, cursor.span()));
        cursor.eat(&cursor.operator());
        value = unary(cursor)?;
    }
    cursor.rise();
    Ok(value)
}

fn combine(
    waiting: &mut Vec<(Expr, Function, u8, Span)>,
    mut right: Expr,
    next_level: u8,
    cursor: &Cursor,
) -> Result<Expr> {
    while let Some((left, function, level, span)) = waiting.pop_if(|top| top.2 >= next_level) {
        if level == COMPARISON && next_level == COMPARISON {
            bail!(cursor.span(), "comparisons do not chain: join them with `&&`");
        }
        right = node(ExprKind::Operator(function, vec![left, right]), span)?;
    }
    Ok(right)
}

/// An operand with its prefixes and suffixes.
fn unary(cursor: &mut Cursor) -> Result<Expr> {
    let prefixes = prefixes(cursor);
    let mut value = primary(cursor)?;
    loop {
        value = match cursor.eat_group(Delimiter::Bracket) {
            Some(group) => element(value, &mut cursor.enter(&group), group.span())?,
            None if cursor.eat(".").is_some() => method(value, cursor)?,
            None => return finish_unary(prefixes, value, cursor),
        };
    }
}

fn prefixes(cursor: &mut Cursor) -> Vec<(Function, Span)> {
    let mut prefixes = Vec::new();
    loop {
        if let Some(span) = cursor.eat("-") {
            prefixes.push((Function::Neg, span));
        } else if let Some(span) = cursor.eat("!") {
            prefixes.push((Function::Not, span));
        } else if cursor.eat("&").is_some() {
            // Operands are borrowed, and references followed, whether or not the user says so.
            cursor.eat_word("mut");
        } else if cursor.follows_joint('*') || cursor.eat("*").is_none() {
            // The second half of Python's `**` is no dereference.
            return prefixes;
        }
    }
}

fn finish_unary(
    prefixes: Vec<(Function, Span)>,
    mut value: Expr,
    cursor: &mut Cursor,
) -> Result<Expr> {
    for (function, span) in prefixes.into_iter().rev() {
        value = match (function, &*value.kind) {
            (Function::Neg, &ExprKind::Literal(number, suffix)) if suffix != Some(DType::Bool) => {
                node(ExprKind::Literal(number.negated(), suffix), value.span)?
            }
            _ => node(ExprKind::Operator(function, vec![value]), span)?,
        };
    }
    while cursor.eat_word("as").is_some() {
        let ty = type_name(cursor)?;
        let span = ty.span;
        value = node(ExprKind::Cast(value, ty), span)?;
    }
    Ok(value)
}

fn primary(cursor: &mut Cursor) -> Result<Expr> {
    if let Some(group) = cursor.eat_group(Delimiter::Parenthesis) {
        parenthesised(&mut cursor.enter(&group), group.span())
    } else if let Some(group) = cursor.eat_group(Delimiter::None) {
        fragment(&group, cursor)
    } else if cursor.at_word("if") {
        conditional(cursor)
    } else if matches!(cursor.peek(), Some(TokenTree::Ident(_))) || cursor.operator() == "::" {
        let value = word(cursor)?;
        match cursor.eat_group(Delimiter::Parenthesis) {
            Some(group) => call(function_name(value)?, None, &mut cursor.enter(&group)),
            None => Ok(value),
        }
    } else {
        constant(cursor)
    }
}

/// An `$x:expr` is part of the formula if it can be, and otherwise a Rust expression.
fn fragment(group: &Group, cursor: &Cursor) -> Result<Expr> {
    let is_ours = |name: &Name| {
        Function::callable(&name.text).is_some()
            || ReductionRow::named(&name.text).is_some()
            || (name.text == "len" && mentions(group.stream(), "len"))
            || defines(cursor.input(), &name.text)
    };
    let Ok(value) = whole(&mut cursor.enter(group)) else { return rust_expression(group) };
    let mut waiting = vec![&value];
    while let Some(expr) = waiting.pop() {
        if matches!(&*expr.kind, ExprKind::Call(name, _) if !is_ours(name)) {
            return rust_expression(group);
        }
        waiting.extend(expr.kind.children());
    }
    Ok(value)
}

fn constant(cursor: &mut Cursor) -> Result<Expr> {
    if let Some(group) = cursor.eat_group(Delimiter::Brace) {
        return rust_expression(&group);
    }
    match cursor.peek() {
        Some(TokenTree::Literal(token)) => {
            let ((number, suffix), span) = (literal::number(token)?, token.span());
            cursor.next();
            node(ExprKind::Literal(number, suffix), span)
        }
        Some(TokenTree::Group(group)) => {
            bail!(group.span(), "a Rust expression goes in braces: `{{ {group} }}`")
        }
        _ if cursor.operator() == "*" => {
            bail!(cursor.span(), "formulas have no operator `**`: write `pow(x, y)` or `x.powi(n)`")
        }
        _ => Err(cursor.expected("an expression")),
    }
}

fn parenthesised(inside: &mut Cursor, span: Span) -> Result<Expr> {
    let first = expression(inside)?;
    if inside.is_empty() { Ok(first) } else { tuple(first, inside, span) }
}

fn tuple(first: Expr, inside: &mut Cursor, span: Span) -> Result<Expr> {
    let mut items = vec![first];
    if inside.eat(",").is_some() {
        items.extend(inside.list(expression)?);
    }
    inside.end("an operator or `)`")?;
    node(ExprKind::Tuple(items), span)
}

fn conditional(cursor: &mut Cursor) -> Result<Expr> {
    let span = cursor.span();
    cursor.next();
    let condition = expression(cursor)?;
    let then = branch(cursor)?;
    if cursor.eat_word("else").is_none() {
        return Err(Error::new(span, "this `if` needs an `else`: every element must get a value"));
    }
    let otherwise = if cursor.at_word("if") { else_if(cursor)? } else { branch(cursor)? };
    node(ExprKind::If(condition, then, otherwise), span)
}

fn else_if(cursor: &mut Cursor) -> Result<Expr> {
    cursor.descend()?;
    let value = conditional(cursor)?;
    cursor.rise();
    Ok(value)
}

fn branch(cursor: &mut Cursor) -> Result<Expr> {
    let group = cursor.eat_group(Delimiter::Brace).ok_or_else(|| cursor.expected("`{`"))?;
    bindings_then_value(&mut cursor.enter(&group))
}

fn bindings_then_value(cursor: &mut Cursor) -> Result<Expr> {
    if cursor.at_word("let") { local_binding(cursor) } else { whole(cursor) }
}

fn local_binding(cursor: &mut Cursor) -> Result<Expr> {
    cursor.descend()?;
    cursor.next();
    let name = cursor.name("a name")?;
    if cursor.eat("=").is_none() || cursor.operator() == "|" {
        bail!(
            name.span(),
            "inside braces, `let` only names a value: define `{name}` in a statement of its own"
        );
    }
    let value = expression(cursor)?;
    cursor.expect(";")?;
    let rest = bindings_then_value(cursor)?;
    cursor.rise();
    let span = rest.span;
    node(ExprKind::Let(name, value, rest), span)
}

/// `true`, `false`, a name, or a path with any fields.
fn word(cursor: &mut Cursor) -> Result<Expr> {
    for (word, value) in [("false", 0), ("true", 1)] {
        if let Some(ident) = cursor.eat_word(word) {
            return node(ExprKind::Literal(Number::Int(value), Some(DType::Bool)), ident.span());
        }
    }
    let (mark, root) = (cursor.mark(), path(cursor)?);
    let span = cursor.last_span();
    if cursor.operator() == "!" {
        bail!(span, "a macro call goes in braces: `{{ {root}!(..) }}`");
    }
    if cursor.mark() == mark + 1 {
        return node(ExprKind::Name(root), span);
    }
    let tokens = cursor.since(mark);
    node(ExprKind::Rust(Rust { text: compact(&tokens), tokens, root: Some(root) }), span)
}

/// Skips a path and its fields, and returns its first name.
fn path(cursor: &mut Cursor) -> Result<Name> {
    cursor.eat("::");
    let root = cursor.name("an expression")?;
    while cursor.eat("::").is_some() {
        cursor.name("a name; a path with generic arguments goes in braces")?;
    }
    while cursor.operator() == "." {
        match (cursor.peek_at(1), cursor.peek_at(2)) {
            (_, Some(TokenTree::Group(group))) if group.delimiter() == Delimiter::Parenthesis => {
                break;
            }
            (Some(TokenTree::Ident(_) | TokenTree::Literal(_)), _) => {
                cursor.next();
                cursor.next();
            }
            _ => break,
        }
    }
    Ok(root)
}

fn compact(tokens: &TokenStream) -> String {
    tokens.to_string().split_whitespace().collect()
}

/// The contents of braces.
pub fn rust(group: &Group) -> Result<Rust> {
    let mut inside = Cursor::new(group.stream(), group.span());
    if inside.is_empty() {
        bail!(group.span(), "expected a Rust expression in the braces");
    }
    if let Some(root) = path(&mut inside).ok().filter(|_| inside.is_empty()) {
        let tokens = group.stream();
        return Ok(Rust { text: compact(&tokens), tokens, root: Some(root) });
    }
    // A block moves its value, so the braces stay only around statements.
    let is_semicolon = |token| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ';');
    let statements = group.stream().into_iter().any(is_semicolon);
    let tokens = if statements { group.to_token_stream() } else { group.stream() };
    let text = group.stream().to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    Ok(Rust { tokens, text: format!("{{{text}}}"), root: None })
}

fn rust_expression(group: &Group) -> Result<Expr> {
    node(ExprKind::Rust(rust(group)?), group.span())
}

fn function_name(callee: Expr) -> Result<Name> {
    match *callee.kind {
        ExprKind::Name(name) => Ok(name),
        _ => bail!(callee.span, "a call to a Rust function goes in braces: `{{ path::f(..) }}`"),
    }
}

fn method(receiver: Expr, cursor: &mut Cursor) -> Result<Expr> {
    let name = cursor.name("a function's name")?;
    let group = cursor.eat_group(Delimiter::Parenthesis).ok_or_else(|| cursor.expected("`(`"))?;
    call(name, Some(receiver), &mut cursor.enter(&group))
}

fn call(name: Name, receiver: Option<Expr>, inside: &mut Cursor) -> Result<Expr> {
    if receiver.is_none() && inside.eat("|").is_some() {
        return reduction(name, inside);
    }
    let mut arguments = Vec::from_iter(receiver);
    arguments.extend(inside.list(expression)?);
    inside.end("an operator, `,` or `)`")?;
    let span = name.span();
    node(ExprKind::Call(name, arguments), span)
}

fn reduction(name: Name, inside: &mut Cursor) -> Result<Expr> {
    let binders = inside.list(|cursor| {
        Ok(Binder { name: cursor.name("the name of an index")?, range: range(cursor)? })
    })?;
    if binders.is_empty() {
        return Err(inside.expected("the name of an index"));
    }
    inside.expect("|")?;
    let body = closure_body(inside, &binders.iter().map(|b| &b.name).collect::<Vec<_>>())?;
    inside.eat(",");
    inside.end("an operator or `)`")?;
    let span = name.span();
    node(ExprKind::Reduce(name, binders, body), span)
}

/// What follows `|a, b|`. Braces that use a parameter cannot be Rust's, so they are a block.
pub fn closure_body(cursor: &mut Cursor, parameters: &[&Name]) -> Result<Expr> {
    match cursor.peek() {
        Some(TokenTree::Group(group))
            if group.delimiter() == Delimiter::Brace
                && parameters.iter().any(|name| mentions(group.stream(), &name.text)) =>
        {
            branch(cursor)
        }
        _ => expression(cursor),
    }
}

fn range(cursor: &mut Cursor) -> Result<Option<Range>> {
    if cursor.eat_word("in").is_none() {
        return Ok(None);
    }
    let start = expression(cursor)?;
    let inclusive = cursor.eat("..=").is_some();
    if !inclusive {
        cursor.expect("..")?;
    }
    Ok(Some(Range { start, end: expression(cursor)?, inclusive }))
}

fn element(tensor: Expr, inside: &mut Cursor, span: Span) -> Result<Expr> {
    let blame = tensor.span;
    node(ExprKind::Element(tensor, subscripts(inside, span)?), blame)
}

pub fn subscripts(inside: &mut Cursor, span: Span) -> Result<Subscripts> {
    let leading = inside.eat("..");
    if leading.is_some() && !inside.is_empty() {
        inside.expect(",")?;
    }
    let positions = inside.list(|cursor| {
        if let Some(span) = cursor.eat("..") {
            bail!(span, "`..` stands for the leading axes, so it can only come first");
        }
        let position = expression(cursor)?;
        if let Some(span) = cursor.eat("..").or_else(|| cursor.eat(":")) {
            bail!(span, "formulas do not slice: give an index a range, as in `y[i in 0..3]`");
        }
        Ok(Subscript { position, range: range(cursor)? })
    })?;
    inside.end("an operator, `,` or `]`")?;
    if positions.len() > limits::RANK {
        bail!(span, "a tensor has at most {} axes", limits::RANK);
    }
    Ok(Subscripts { leading, positions })
}

pub fn type_name(cursor: &mut Cursor) -> Result<TypeName> {
    let mark = cursor.mark();
    if cursor.eat_group(Delimiter::None).is_none() {
        cursor.eat("::");
        cursor.name("a dtype, such as `f32`")?;
        while cursor.eat("::").is_some() {
            cursor.name("a dtype, such as `f32`")?;
        }
    }
    let tokens = cursor.since(mark);
    Ok(TypeName { text: compact(&tokens), tokens, span: cursor.last_span() })
}
