//! Named functions.

use super::cursor::Cursor;
use super::expression::{rust, type_name};
use super::tokens::mentions;
use super::{AxisName, Definition, Generic, Parameter, ParameterKind, TensorType, TypeName};
use super::{literal, statement};
use crate::error::{Result, bail};
use crate::ir::Number;
use crate::limits;
use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// Whether a function starts here.
pub fn starts(cursor: &mut Cursor) -> bool {
    cursor.operator() == "#" || !visibility(cursor).is_empty() || cursor.at_word("fn")
}

pub fn definitions(cursor: &mut Cursor) -> Result<Vec<Definition>> {
    let mut definitions = Vec::new();
    while !cursor.is_empty() {
        definitions.push(definition(cursor)?);
    }
    Ok(definitions)
}

fn definition(cursor: &mut Cursor) -> Result<Definition> {
    let mark = cursor.mark();
    while cursor.eat("#").is_some() {
        cursor.eat_group(Delimiter::Bracket).ok_or_else(|| cursor.expected("`[`"))?;
    }
    let attributes = cursor.since(mark);
    let visibility = visibility(cursor);
    cursor.eat_word("fn").ok_or_else(|| cursor.expected("`fn`"))?;
    let name = cursor.name("the function's name")?;
    let mut generics = generics(cursor)?;

    let group = cursor.eat_group(Delimiter::Parenthesis).ok_or_else(|| cursor.expected("`(`"))?;
    let mut inside = cursor.enter(&group);
    let parameters = inside.list(parameter)?;
    inside.end("`,` or `)`")?;
    for (place, Parameter { name, .. }) in parameters.iter().enumerate() {
        if parameters[..place].iter().any(|earlier| earlier.name.is(name)) {
            bail!(name.span(), "two parameters are named `{name}`");
        }
    }
    let (results, tuple) = results(cursor)?;

    let predicates = predicates(cursor);
    if let [generic] = &mut generics[..] {
        generic.float |= mentions(predicates.clone(), "Float");
    }
    let group = cursor.eat_group(Delimiter::Brace).ok_or_else(|| cursor.expected("`{`"))?;
    let body = statement::block(&mut cursor.enter(&group));
    Ok(Definition {
        attributes,
        visibility,
        name,
        generics,
        parameters,
        results,
        tuple,
        predicates,
        body,
    })
}

fn visibility(cursor: &mut Cursor) -> TokenStream {
    let mark = cursor.mark();
    if cursor.eat_word("pub").is_some() {
        cursor.eat_group(Delimiter::Parenthesis);
    } else if let Some(TokenTree::Group(group)) = cursor.peek()
        && group.delimiter() == Delimiter::None
        && cursor.enter(group).at_word("pub")
    {
        cursor.next();
    }
    cursor.since(mark)
}

fn generics(cursor: &mut Cursor) -> Result<Vec<Generic>> {
    if cursor.eat("<").is_none() {
        return Ok(Vec::new());
    }
    let mut generics = Vec::new();
    while cursor.eat(">").is_none() {
        let mark = cursor.mark();
        cursor.eat_word("const");
        let name = cursor.name("a generic parameter, such as `T: Float`")?;
        let (mut depth, mut float) = (0, false);
        loop {
            match cursor.operator().as_str() {
                "," | ">" if depth == 0 => break,
                "<" => depth += 1,
                ">" => depth -= 1,
                _ => float |= cursor.at_word("Float"),
            }
            cursor.next().ok_or_else(|| cursor.expected("`>`"))?;
        }
        generics.push(Generic { name, tokens: cursor.since(mark), float });
        cursor.eat(",");
    }
    Ok(generics)
}

fn predicates(cursor: &mut Cursor) -> TokenStream {
    if cursor.eat_word("where").is_none() {
        return TokenStream::new();
    }
    let mark = cursor.mark();
    while let Some(token) = cursor.peek()
        && !matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
    {
        cursor.next();
    }
    cursor.since(mark)
}

fn parameter(cursor: &mut Cursor) -> Result<Parameter> {
    let name = cursor.name("a parameter, such as `x: f32[N]`")?;
    if name.text == "self" {
        bail!(name.span(), "a named function takes no `self`: call `tensor_fn!` in a method");
    }
    cursor.expect(":")?;
    let borrowed = cursor.eat("&").is_some();
    let target = borrowed && cursor.eat_word("mut").is_some();
    let dtype = type_name(cursor)?;
    let kind = if target {
        ParameterKind::Target(tensor_type(dtype, cursor)?)
    } else if borrowed || matches!(cursor.peek(), Some(TokenTree::Group(_))) {
        ParameterKind::Tensor(tensor_type(dtype, cursor)?)
    } else {
        ParameterKind::Number(dtype)
    };
    Ok(Parameter { name, kind })
}

fn results(cursor: &mut Cursor) -> Result<(Vec<TensorType>, bool)> {
    let result = |cursor: &mut Cursor| tensor_type(type_name(cursor)?, cursor);
    if cursor.eat("->").is_none() {
        return Ok((Vec::new(), true));
    }
    let Some(group) = cursor.eat_group(Delimiter::Parenthesis) else {
        return Ok((vec![result(cursor)?], false));
    };
    let mut inside = cursor.enter(&group);
    let results = inside.list(result)?;
    inside.end("`,` or `)`")?;
    Ok((results, true))
}

fn tensor_type(dtype: TypeName, cursor: &mut Cursor) -> Result<TensorType> {
    let Some(group) = cursor.eat_group(Delimiter::Bracket) else {
        bail!(dtype.span, "expected a dtype with axes, such as `f32[N, 3]`, or `f32[]` for rank 0");
    };
    let mut inside = cursor.enter(&group);
    let leading = inside.eat("..").is_some();
    if leading && !inside.is_empty() {
        inside.expect(",")?;
    }
    let axes = inside.list(axis)?;
    inside.end("`,` or `]`")?;
    if axes.len() > limits::RANK {
        bail!(group.span(), "a tensor has at most {} axes", limits::RANK);
    }
    Ok(TensorType { dtype, leading, axes })
}

fn axis(cursor: &mut Cursor) -> Result<AxisName> {
    const WHAT: &str = "an axis: a name, a size, or a constant in braces";
    if let Some(group) = cursor.eat_group(Delimiter::Brace) {
        return Ok(AxisName::Const(rust(&group)?, group.span()));
    }
    let Some(TokenTree::Literal(token)) = cursor.peek() else {
        return cursor.name(WHAT).map(AxisName::Named);
    };
    match literal::number(token)?.0 {
        Number::Int(size) if (0..=i128::from(i64::MAX)).contains(&size) => {
            cursor.next();
            Ok(AxisName::Fixed(size as u64))
        }
        _ => Err(cursor.expected(WHAT)),
    }
}
