//! The pipeline: parse, check, differentiate, optimise, fuse, emit.

mod functions;
mod hygiene;

pub use hygiene::answers;

use crate::check::{self, Checked};
use crate::emit::{self, Invocation};
use crate::error::Result;
use crate::fuse::{self, Fused};
use crate::syntax::{self, Content};
use crate::{autodiff, optimize};
use proc_macro2::TokenStream;
use quote::quote;

pub fn expand(invocation: &Invocation, tokens: &TokenStream) -> TokenStream {
    try_expand(invocation, tokens).unwrap_or_else(|error| {
        // The names that the formula would have bound are bound, so their uses add no errors.
        let (error, names) = (error.to_compile_error(), syntax::output_names(tokens));
        match invocation.fallible || names.is_empty() {
            true => error,
            false => quote!(#[allow(unused)] let (#(mut #names,)*) = #error;),
        }
    })
}

fn try_expand(invocation: &Invocation, tokens: &TokenStream) -> Result<TokenStream> {
    let (content, spans) = syntax::parse(tokens, &invocation.contexts)?;
    let ask = || hygiene::ask(invocation, &spans, tokens);
    Ok(match (content, invocation.function) {
        (Content::Functions(all), None) => functions::signatures(invocation, &all),
        (Content::Functions(all), Some(own)) => functions::branch_on_cfg(invocation, &all, own)
            .or_else(|| ask().map(|statements| quote!({ #statements })))
            .unwrap_or_else(|| functions::body(invocation, &all, own)),
        (Content::Formula(block), _) => match ask() {
            // Where a value is wanted, rustc then blames a `let`, and not the probe's macro.
            Some(statements) if !block.outputs().is_empty() && !invocation.fallible => {
                quote!(let _ = 0; #statements)
            }
            Some(statements) => quote!({ #statements }),
            None => {
                let (checked, fused) = compile(check::formula(&block)?)?;
                emit::formula(invocation, &block, checked, &fused)
            }
        },
    })
}

pub fn compile(mut checked: Checked) -> Result<(Checked, Fused)> {
    autodiff::differentiate(&mut checked.graph)?;
    optimize::optimize(&mut checked.graph);
    let fused = fuse::fuse(&checked.graph);
    Ok((checked, fused))
}

#[cfg(test)]
mod tests;
