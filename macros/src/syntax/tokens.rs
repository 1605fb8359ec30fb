//! Searches in the Rust that a formula holds.

use super::cursor::Cursor;
use proc_macro2::{Group, Span, TokenStream, TokenTree};

/// Whether the tokens hold this name, other than as a field or the end of a path.
pub fn mentions(tokens: TokenStream, name: &str) -> bool {
    let mut streams = vec![tokens];
    while let Some(stream) = streams.pop() {
        let mut cursor = Cursor::new(stream, Span::call_site());
        loop {
            let qualified = cursor.eat(".").or_else(|| cursor.eat("::")).is_some();
            cursor.eat("..");
            match cursor.next() {
                Some(TokenTree::Ident(ident)) if !qualified && ident == name => return true,
                Some(TokenTree::Group(group)) => streams.push(group.stream()),
                Some(_) => {}
                None => break,
            }
        }
    }
    false
}

/// Whether a `let` or a `fn` among the tokens gives this name.
pub fn defines(tokens: TokenStream, name: &str) -> bool {
    let mut streams = vec![tokens];
    while let Some(stream) = streams.pop() {
        let mut cursor = Cursor::new(stream, Span::call_site());
        while let Some(token) = cursor.next() {
            match token {
                TokenTree::Ident(word)
                    if (word == "let" || word == "fn") && cursor.at_word(name) =>
                {
                    return true;
                }
                TokenTree::Group(group) => streams.push(group.stream()),
                _ => {}
            }
        }
    }
    false
}

/// The tokens, with `new` in place of each `name`.
pub fn replace(tokens: TokenStream, name: &str, new: &TokenStream) -> TokenStream {
    let replaced = tokens.into_iter().map(|token| match token {
        TokenTree::Ident(ident) if ident == name => new.clone(),
        TokenTree::Group(old) => {
            let mut group = Group::new(old.delimiter(), replace(old.stream(), name, new));
            group.set_span(old.span());
            TokenTree::Group(group).into()
        }
        token => token.into(),
    });
    replaced.collect()
}
