//! Searches in tokens that are not parsed: the Rust in braces, or a formula with a mistake.

use proc_macro2::{Delimiter, Group, Ident, Spacing, TokenStream, TokenTree};

/// Every token in the order written, with the number of brackets around it.
pub fn flatten(tokens: &TokenStream) -> impl Iterator<Item = (TokenTree, usize)> + use<> {
    let mut open = vec![tokens.clone().into_iter()];
    std::iter::from_fn(move || {
        loop {
            let Some(token) = open.last_mut()?.next() else {
                open.pop();
                continue;
            };
            let depth = open.len() - 1;
            if let TokenTree::Group(group) = &token {
                open.push(group.stream().into_iter());
            }
            return Some((token, depth));
        }
    })
}

/// Each name, with the punctuation or the word before it, and the punctuation after it.
/// In `0..n.len()` those are `..`, `n`, `.` and `.`, `len`, nothing.
pub fn names(tokens: &TokenStream) -> Vec<(String, Ident, String)> {
    let (mut found, mut before) = (Vec::<(_, _, String)>::new(), String::new());
    let (mut after_name, mut joined) = (false, false);
    for (token, _) in flatten(tokens) {
        match token {
            TokenTree::Punct(punct) => {
                before.truncate(if joined { before.len() } else { 0 });
                before.push(punct.as_char());
                joined = punct.spacing() == Spacing::Joint;
                if let Some(last) = found.last_mut().filter(|_| after_name) {
                    last.2.push(punct.as_char());
                }
            }
            TokenTree::Group(group) if group.delimiter() == Delimiter::None => {}
            TokenTree::Ident(ident) => {
                let before = std::mem::replace(&mut before, ident.to_string());
                found.push((before, ident, String::new()));
                (after_name, joined) = (true, false);
            }
            _ => (before, after_name, joined) = (String::new(), false, false),
        }
    }
    found
}

/// Whether the tokens hold this name, other than as a field or the end of a path.
pub fn mentions(tokens: &TokenStream, name: &str) -> bool {
    names(tokens).iter().any(|(before, own, _)| own == name && before != "." && before != "::")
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

/// The new outputs of a formula that may not parse. One that ends in an expression binds nothing.
pub fn output_names(tokens: &TokenStream) -> Vec<Ident> {
    let tokens: Vec<_> = tokens.clone().into_iter().collect();
    let mut names = Vec::new();
    for statement in tokens.split(|at| matches!(at, TokenTree::Punct(p) if p.as_char() == ';')) {
        // One character for each token: `mut y[i] = a` is `mn[=n`.
        let outline = statement.iter().map(|token| match token {
            TokenTree::Punct(punct) => punct.as_char(),
            TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket => '[',
            TokenTree::Ident(ident) if ident == "mut" => 'm',
            TokenTree::Ident(_) => 'n',
            _ => '_',
        });
        let replace = |outline: String, comparison| outline.replace(comparison, "_");
        let outline = ["==", "!=", "<=", ">="].into_iter().fold(outline.collect(), replace);
        match outline.split_once('=') {
            Some((left @ ("n" | "n[" | "mn" | "mn["), _)) => {
                let name = &statement[usize::from(left.starts_with('m'))];
                names.extend(syn::parse2::<Ident>(name.clone().into()));
            }
            None if statement.as_ptr_range().end == tokens.as_ptr_range().end => {
                names.retain(|_| statement.is_empty())
            }
            _ => {}
        }
    }
    names
}
