//! A block of named functions.
//!
//! The block expands to signatures only. Each body is another call of the macro, with the function
//! and those that it calls. So rustc drops a function under a false `cfg` before it is checked, and
//! the body has room for the items that `hygiene.rs` needs, even inside an `impl`.

use crate::check::{self, nearest};
use crate::emit::{self, Invocation};
use crate::syntax::NamedFunction;
use proc_macro2::{Literal, TokenStream};
use quote::quote;
use std::collections::BTreeSet;

pub fn signatures(invocation: &Invocation, all: &[NamedFunction]) -> TokenStream {
    let functions = all.iter().enumerate().map(|(own, function)| {
        let body = call_for_body(invocation, all, own, &with_callees(all, own), own);
        emit::function(invocation, function, &body)
    });
    functions.collect()
}

/// The function and those that it may call. A misspelt call counts, so that its error has a guess.
fn with_callees(all: &[NamedFunction], own: usize) -> BTreeSet<usize> {
    let names = || all.iter().map(|function| function.name.text.as_str());
    let (mut found, mut waiting) = (BTreeSet::from([own]), vec![own]);
    while let Some(caller) = waiting.pop() {
        for call in &all[caller].calls {
            let meant = names().find(|name| name == call).or_else(|| nearest(call, names()));
            let callees = (0..all.len()).filter(|&at| Some(all[at].name.text.as_str()) == meant);
            waiting.extend(callees.filter(|&at| found.insert(at)));
        }
    }
    found
}

/// A call for the body of `own`, with the `chosen` functions. The `cfg` of `live` is known to hold.
fn call_for_body(
    invocation: &Invocation,
    all: &[NamedFunction],
    own: usize,
    chosen: &BTreeSet<usize>,
    live: usize,
) -> TokenStream {
    let place = Literal::usize_unsuffixed(chosen.range(..own).count());
    let functions = chosen.iter().map(|&at| {
        let (cfg, tokens) = (all[at].cfg.iter().filter(|_| at != live), &all[at].tokens);
        quote!(#(#[cfg(#cfg)])* #tokens)
    });
    Invocation { function: None, ..invocation.clone() }.again(quote!(#place), functions.collect())
}

/// If a callee is under a `cfg`: a body with it and one without, of which rustc expands one.
pub fn branch_on_cfg(
    invocation: &Invocation,
    all: &[NamedFunction],
    own: usize,
) -> Option<TokenStream> {
    let callee = all.iter().position(|function| !function.cfg.is_empty())?;
    let (cfg, mut chosen) = (&all[callee].cfg, (0..all.len()).collect());
    let with = call_for_body(invocation, all, own, &chosen, callee);
    chosen.remove(&callee);
    let without = call_for_body(invocation, all, own, &chosen, own);
    Some(quote!({ #[cfg(all(#(#cfg),*))] { #with } #[cfg(not(all(#(#cfg),*)))] { #without } }))
}

pub fn body(invocation: &Invocation, all: &[NamedFunction], own: usize) -> TokenStream {
    let compiled = check::function(own, all).and_then(super::compile);
    let error = match compiled {
        Ok((checked, fused)) => return emit::function_body(invocation, &all[own], checked, &fused),
        // A mistake that is inlined into several functions is reported by the first of them.
        Err(_) if (0..own).any(|earlier| check::function(earlier, all).is_err()) => None,
        Err(error) => Some(error.to_compile_error()),
    };
    let names = all[own].parameters.iter().map(|parameter| &parameter.name.ident);
    quote!({ #error #(let _ = #names;)* ::core::unreachable!() })
}
