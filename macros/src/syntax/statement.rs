//! Statements.

use super::cursor::Cursor;
use super::expression::{closure_body, expression, subscripts};
use super::{Assignment, Block, Expr, ExprKind, Name, Statement, Update};
use crate::error::{Result, bail};
use crate::ir::Function;
use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};

pub fn block(cursor: &mut Cursor) -> Result<Block> {
    let mut statements = Vec::new();
    if cursor.is_empty() {
        return Err(cursor.expected("a formula, such as `out = a * b`"));
    }
    while !cursor.is_empty() {
        statements.push(match statement(cursor)? {
            Statement::Call(last) if cursor.is_empty() => {
                return Ok(Block { statements, last: Some(last) });
            }
            statement => statement,
        });
        if cursor.eat(";").is_none() {
            cursor.end("an operator or `;`")?;
        }
    }
    Ok(Block { statements, last: None })
}

fn statement(cursor: &mut Cursor) -> Result<Statement> {
    if cursor.eat_word("let").is_some() {
        return binding(cursor);
    }
    if let Some(mutable) = cursor.eat_word("mut") {
        let name = cursor.name("the name of an output")?;
        return Ok(Statement::Output(assignment(name, cursor)?, Some(mutable)));
    }
    let starred = cursor.operator() == "*";
    let left = expression(cursor)?;
    let operator = match cursor.operator().as_str() {
        "=" => None,
        "+=" => Some(Function::Add),
        "-=" => Some(Function::Sub),
        "*=" => Some(Function::Mul),
        "/=" => Some(Function::Div),
        "%=" => Some(Function::Rem),
        _ => return Ok(Statement::Call(left)),
    };
    let operator_span = cursor.span();
    cursor.eat(&cursor.operator());
    let (target, subscripts) = match *left.kind {
        ExprKind::Element(target, subscripts) => (target, Some(subscripts)),
        kind => (Expr { kind: Box::new(kind), ..left }, None),
    };
    let value = expression(cursor)?;
    match (&*target.kind, starred || operator.is_some()) {
        (ExprKind::Name(_) | ExprKind::Rust(_), true) => {
            Ok(Statement::Update(Update { target, subscripts, operator, operator_span, value }))
        }
        (ExprKind::Name(name), false) => {
            Ok(Statement::Output(Assignment { name: name.clone(), subscripts, value }, None))
        }
        (ExprKind::Rust(rust), false) => bail!(
            target.span,
            "a new output needs a plain name; to overwrite `{0}`, write `*{0} = ..`",
            rust.text
        ),
        _ => bail!(target.span, "expected the name of a tensor on the left of the assignment"),
    }
}

/// What follows `let`.
fn binding(cursor: &mut Cursor) -> Result<Statement> {
    if let Some(group) = cursor.eat_group(Delimiter::Parenthesis) {
        let mut inside = cursor.enter(&group);
        let names = inside.list(pattern_name)?;
        inside.end("`,` or `)`")?;
        cursor.expect("=")?;
        return Ok(Statement::Unpack(names, expression(cursor)?));
    }
    let name = pattern_name(cursor)?;
    if !matches!(cursor.peek_at(1), Some(TokenTree::Punct(punct)) if punct.as_char() == '|') {
        return assignment(name, cursor).map(Statement::Let);
    }
    cursor.expect("=")?;
    let mut parameters = Vec::new();
    if cursor.eat("||").is_none() {
        cursor.expect("|")?;
        parameters = cursor.list(pattern_name)?;
        cursor.expect("|")?;
    }
    let body = closure_body(cursor, &parameters.iter().collect::<Vec<_>>())?;
    Ok(Statement::Helper(name, parameters, body))
}

fn pattern_name(cursor: &mut Cursor) -> Result<Name> {
    cursor.eat_word("mut");
    cursor.eat_word("_").map_or_else(|| cursor.name("a name"), |ident| Ok(Name::new(ident)))
}

/// What follows the name in `name[i, j] = value`.
fn assignment(name: Name, cursor: &mut Cursor) -> Result<Assignment> {
    let brackets = cursor.eat_group(Delimiter::Bracket);
    let subscripts = brackets.map(|group| subscripts(&mut cursor.enter(&group), group.span()));
    let subscripts = subscripts.transpose()?;
    if let Some(span) = cursor.eat(":") {
        bail!(span, "`{name}` takes its type from its value: convert that with `as`");
    }
    cursor.expect("=")?;
    Ok(Assignment { name, subscripts, value: expression(cursor)? })
}

/// The new outputs of a formula that may not parse. One that ends in an expression binds nothing.
pub fn output_names(tokens: TokenStream) -> Vec<Ident> {
    let mut cursor = Cursor::new(tokens, Span::call_site());
    let mut names = Vec::new();
    while !cursor.is_empty() {
        cursor.eat_word("mut");
        let name = cursor.name("").ok();
        cursor.eat_group(Delimiter::Bracket);
        let mut assigns = cursor.operator() == "=";
        names.extend(name.filter(|_| assigns).map(|name| name.ident));
        while cursor.eat(";").is_none() {
            let operator = cursor.operator();
            assigns |= matches!(operator.as_str(), "=" | "+=" | "-=" | "*=" | "/=" | "%=");
            if cursor.is_empty() {
                return if assigns { names } else { Vec::new() };
            } else if operator.is_empty() || cursor.eat(&operator).is_none() {
                cursor.next();
            }
        }
    }
    names
}
