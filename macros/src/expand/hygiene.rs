//! Asks rustc which names were written by the same author.
//!
//! Inside `macro_rules!`, the macro's own `x` and an `x` that was passed to it are two names, and
//! stable Rust gives no way to compare their spans. But a macro's metavariables are as hygienic as
//! variables are. So the call first expands to a macro that calls it again:
//!
//! ```text
//! macro_rules! probe { ($n0:tt $formula:tt) => { formula!(.. [$n0, $n0, $n0,] $formula;) } }
//! probe!(0 { x * y + x })
//! ```
//!
//! The `$n0` in the pattern has the first name's span, and those in the list have each name's own.
//! Those of the same context come back as `0`. The others stay `$n0`, and are asked about again.

use crate::emit::Invocation;
use crate::syntax::Context;
use proc_macro2::{Ident, Literal, Span, TokenStream, TokenTree};
use quote::quote;

/// Statements that call the macro again with more of the spans' contexts, unless all are known.
pub fn ask(invocation: &Invocation, spans: &[Span], tokens: &TokenStream) -> Option<TokenStream> {
    let known = |at: usize| invocation.contexts.get(at).copied().flatten();
    // A context is numbered by its first span. Each round counts against the `recursion_limit`, so
    // the more contexts there have been, the more spans a round compares with.
    let found = (0..spans.len()).filter(|&at| known(at) == Some(at)).count();
    let unknown = (0..spans.len()).filter(|&at| known(at).is_none());
    let firsts: Vec<_> = unknown.take(1 + 8 * found).collect();
    if firsts.is_empty() {
        return None;
    }
    let variable = |first: usize, span| Ident::new(&format!("n{first}"), span);
    let patterns = firsts.iter().map(|&first| variable(first, spans[first]));
    let numbers = firsts.iter().map(|&first| Literal::usize_unsuffixed(first));
    let mut contexts = TokenStream::new();
    for (at, &span) in spans.iter().enumerate() {
        let questions = firsts.iter().map(|&first| variable(first, span));
        contexts.extend(match known(at).map(Literal::usize_unsuffixed) {
            Some(context) => quote!(#context,),
            None => quote!(#($#questions)*,),
        });
    }
    // The formula stays in braces: `$($formula:tt)*` would drop the invisible brackets of an `$x:expr`.
    let again = invocation.again(quote!([#contexts] $formula), TokenStream::new());
    Some(quote! {
        macro_rules! __tensor_fn_probe { (#($#patterns:tt)* $formula:tt) => { #again } }
        __tensor_fn_probe! { #(#numbers)* { #tokens } }
    })
}

/// The list that [`ask`] wrote, as rustc has filled it in.
pub fn answers(list: TokenStream) -> Vec<Option<Context>> {
    let (mut contexts, mut context) = (Vec::new(), None);
    for token in list {
        match token {
            TokenTree::Punct(punct) if punct.as_char() == ',' => contexts.push(context.take()),
            TokenTree::Literal(number) => context = context.or(number.to_string().parse().ok()),
            _ => {}
        }
    }
    contexts
}
