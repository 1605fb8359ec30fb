//! Tokens to a syntax tree. The language is not Rust (`x[i, j]`, `y[]`), so it has its own parser.

mod ast;
mod cursor;
mod expression;
mod function;
mod literal;
mod statement;
mod tokens;

pub use ast::*;
pub use statement::output_names;
pub use tokens::{mentions, replace};

use crate::error::Result;
use cursor::Cursor;
use proc_macro2::{Span, TokenStream};

/// What one call of the macro holds.
pub enum Input {
    Formula(Block),
    Functions(Vec<Definition>),
}

/// Whether the tokens start as a named function does.
pub fn holds_functions(tokens: TokenStream) -> bool {
    function::starts(&mut Cursor::new(tokens, Span::call_site()))
}

pub fn parse(tokens: TokenStream) -> Result<Input> {
    let mut cursor = Cursor::new(tokens.clone(), Span::call_site());
    if holds_functions(tokens) {
        function::definitions(&mut cursor).map(Input::Functions)
    } else {
        statement::block(&mut cursor).map(Input::Formula)
    }
}

pub fn parse_expression(tokens: TokenStream) -> Result<Expr> {
    expression::whole(&mut Cursor::new(tokens, Span::call_site()))
}

#[cfg(test)]
mod tests;
