//! Writes the Rust that replaces a call of the macro.
//!
//! It names the library only through the `__private` module, by the `$crate` that the
//! `macro_rules!` front passes in. The parts that cannot hold a user's mistake are written as text,
//! since Rust's own lexer is much faster than building tokens in an unoptimised macro.

mod bodies;
mod instance;
mod launch;
mod obligations;
mod program;
mod signature;
mod table;

pub use launch::{formula, function_body};
pub use signature::function;
pub use table::{function_table, primitive_table};

use crate::syntax::Context;
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;
use std::fmt::Display;

/// How the macro was called.
#[derive(Clone, Default)]
pub struct Invocation {
    /// The path of the `tensor-fn` crate.
    pub krate: TokenStream,
    /// Whether it is `try_tensor_fn!`.
    pub fallible: bool,
    /// Which of the call's named functions it is the body of.
    pub function: Option<usize>,
    /// What rustc has told of the hygiene of the call's names.
    pub contexts: Vec<Option<Context>>,
}

impl Invocation {
    /// Another call of the same macro. `more` is the place of a function, or `[contexts] {tokens}`.
    pub fn again(&self, more: TokenStream, tokens: TokenStream) -> TokenStream {
        let (krate, function) = (&self.krate, self.function.map(Literal::usize_unsuffixed));
        let name = if self.fallible { quote!(try_formula) } else { quote!(formula) };
        quote!(#krate::__private::#name! { #krate #function #more; #tokens })
    }
}

/// A span that points at `span`, but whose names the user's cannot clash with.
fn hidden(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// The name under which generated code imports the `__private` module.
fn private(span: Span) -> Ident {
    Ident::new("__tensor_fn", hidden(span))
}

fn local(prefix: &str, id: usize, span: Span) -> Ident {
    Ident::new(&format!("__{prefix}{id}"), hidden(span))
}

/// Generated text as tokens. proc-macro2 would lex it twice, once in unoptimised code, which costs a
/// tenth of a `cargo check`. Unit tests run outside rustc, and so have only that lexer.
fn lex(text: &str) -> TokenStream {
    #[cfg(not(test))]
    let tokens = text.parse::<proc_macro::TokenStream>().map(TokenStream::from);
    #[cfg(test)]
    let tokens = text.parse();
    tokens.expect("generated text has balanced brackets")
}

/// The items with commas between them.
fn commas<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

/// A slice of the items.
fn slice<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    format!("&[{}]", commas(items))
}

/// Gives new numbers, from 0, to the ids that are in use.
#[derive(Default)]
struct Numbering(crate::ir::Interner<usize>);

impl Numbering {
    fn of(&mut self, id: usize) -> usize {
        self.0.intern(id)
    }

    fn ids(&self) -> &[usize] {
        &self.0
    }
}
