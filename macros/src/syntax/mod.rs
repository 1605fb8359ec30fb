//! Tokens to a syntax tree. syn parses all that is Rust: literals, operators, paths, types, generics
//! and attributes. Expressions have a grammar of their own, since `x[i, j]` and `y[]` are not Rust.

mod ast;
mod closure;
mod expression;
mod fragment;
mod function;
mod leaf;
mod statement;
mod tokens;

pub use ast::*;
pub use tokens::{mentions, output_names, replace};

use crate::error::{Error, Result, bail};
use crate::limits;
use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use std::collections::HashSet;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseBuffer, ParseStream, Parser as _};
use syn::{Token, token};

/// The keywords that cannot name anything. Others can, such as `final` and `type`.
const KEYWORDS: [&str; 27] = [
    "_", "as", "async", "await", "break", "const", "continue", "dyn", "else", "enum", "false",
    "fn", "for", "if", "impl", "in", "let", "loop", "match", "move", "mut", "pub", "ref", "return",
    "true", "unsafe", "while",
];

/// What one call of the macro holds.
pub enum Content {
    Formula(Block),
    Functions(Vec<NamedFunction>),
}

#[derive(Default)]
struct Parser<'a> {
    /// All tokens of the call.
    tokens: TokenStream,
    /// How deep the recursion is.
    depth: usize,
    /// The names that the current function has called so far.
    calls: Vec<String>,
    /// The spans whose contexts are wanted, in the order met, and the contexts known for them.
    spans: Vec<Span>,
    contexts: &'a [Option<Context>],
    /// Contexts matter only if two names are spelt alike.
    spellings: HashSet<String>,
    has_namesakes: bool,
}

/// Also gives the spans whose contexts matter. `contexts` has an entry for each, or is empty.
pub fn parse(tokens: &TokenStream, contexts: &[Option<Context>]) -> Result<(Content, Vec<Span>)> {
    // syn copies the tokens by recursion, before any of our code could count levels.
    if let Some((token, _)) = tokens::flatten(tokens).find(|at| at.1 > 2 * limits::NESTING) {
        return Err(too_deep(token.span()));
    }
    // Input that ends early is blamed on its closing bracket, so one is made at the last token.
    let mut group = Group::new(Delimiter::Brace, tokens.clone());
    group.set_span(tokens.clone().into_iter().last().map_or(Span::call_site(), |at| at.span()));
    let mut parser = Parser { tokens: tokens.clone(), contexts, ..Parser::default() };
    let content = |outer: ParseStream| {
        let input = braces(outer)?;
        match function::starts(&input) {
            true => parser.functions(&input).map(Content::Functions),
            false => parser.block(&input).map(Content::Formula),
        }
    };
    let content = content.parse2(group.into_token_stream())?;
    Ok((content, if parser.has_namesakes { parser.spans } else { Vec::new() }))
}

/// One expression, such as a formula in the table of functions.
pub fn parse_expression(tokens: TokenStream) -> Result<Expr> {
    (|input: ParseStream| Parser::default().expression(input)).parse2(tokens)
}

impl Parser<'_> {
    fn context(&mut self, span: Span) -> Context {
        self.spans.push(span);
        self.contexts.get(self.spans.len() - 1).copied().flatten().unwrap_or_default()
    }

    fn name_of(&mut self, ident: Ident) -> Name {
        let text = ident.to_string().trim_start_matches("r#").to_owned();
        self.has_namesakes |= !self.spellings.insert(text.clone());
        Name { context: self.context(ident.span()), around: Default::default(), ident, text }
    }

    fn name(&mut self, input: ParseStream, what: &str) -> Result<Name> {
        match input.cursor().ident() {
            Some((ident, _)) if !KEYWORDS.contains(&ident.to_string().as_str()) => {
                Ok(self.name_of(Ident::parse_any(input)?))
            }
            _ => Err(expected(input, what)),
        }
    }

    /// Items with commas between them, up to the end of the tokens or to a `|`.
    fn list<T>(
        &mut self,
        input: ParseStream,
        item: impl Fn(&mut Self, ParseStream) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !input.is_empty() && !input.peek(Token![|]) {
            items.push(item(self, input)?);
            if eat::<Token![,]>(input).is_none() {
                break;
            }
        }
        Ok(items)
    }

    /// `[.., a, b]`: the span of any `..`, and the items.
    fn axes<T>(
        &mut self,
        input: ParseStream,
        item: impl Fn(&mut Self, ParseStream) -> Result<T>,
    ) -> Result<(Option<Span>, Vec<T>)> {
        let inside = brackets(input)?;
        let leading = leading_dots(&inside)?;
        let items = self.list(&inside, item)?;
        finish_axes(&inside, items.len())?;
        Ok((leading, items))
    }
}

fn leading_dots(inside: ParseStream) -> Result<Option<Span>> {
    let dots = eat::<Token![..]>(inside);
    if dots.is_some() && !inside.is_empty() {
        inside.parse::<Token![,]>()?;
    }
    Ok(dots.map(|dots| dots.spans[0]))
}

fn finish_axes(inside: ParseStream, count: usize) -> Result<()> {
    if count > limits::RANK {
        bail!(inside.span(), "a tensor has at most {} axes", limits::RANK);
    }
    finish(inside, "an operator, `,` or `]`")
}

/// Functions that consume a pair of brackets, and give the tokens inside.
macro_rules! openers {
    ($($name:ident: $open:ident),*) => {$(
        fn $name<'a>(input: &ParseBuffer<'a>) -> Result<ParseBuffer<'a>> {
            let inside;
            syn::$open!(inside in input);
            Ok(inside)
        }
    )*};
}

openers!(parentheses: parenthesized, brackets: bracketed, braces: braced);

/// Consumes the token if it is next.
fn eat<T: token::Token + Parse>(input: ParseStream) -> Option<T> {
    input.parse().ok().flatten()
}

/// Fails unless every token has been used.
fn finish(input: ParseStream, what: &str) -> Result<()> {
    let Some((token, _)) = input.cursor().token_tree() else { return Ok(()) };
    if token.to_string() != "@" {
        return Err(expected(input, what));
    }
    bail!(
        token.span(),
        "formulas have no operator `@`: write indices for a matrix product, as in \
         `c[i, j] = a[i, k] * b[k, j]`"
    )
}

fn expected(input: ParseStream, what: &str) -> Error {
    let found = match input.cursor().token_tree() {
        None => "nothing".to_owned(),
        Some((TokenTree::Group(group), _)) if group.delimiter() != Delimiter::None => {
            format!("`{:.1}`", group.to_string())
        }
        Some((token, _)) => format!("`{token}`"),
    };
    Error::new(input.span(), format!("expected {what}, found {found}"))
}

fn too_deep(span: Span) -> Error {
    let limit = limits::NESTING;
    Error::new(span, format!("this is nested more than {limit} deep: split it up with `let`"))
}

#[cfg(test)]
mod tests;
