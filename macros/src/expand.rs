//! The pipeline: parse, check, differentiate, optimise, fuse, emit.

use crate::check::{self, Checked};
use crate::emit::{self, Front};
use crate::error::{Error, Result};
use crate::fuse::{self, Fused};
use crate::syntax::{self, Definition, Input};
use crate::{autodiff, optimize};
use proc_macro2::TokenStream;
use quote::quote;

pub fn expand(front: &Front, tokens: TokenStream) -> TokenStream {
    let expansion = syntax::parse(tokens.clone()).and_then(|input| match input {
        Input::Formula(block) => {
            let (checked, fused) = compile(check::formula(&block)?)?;
            Ok(emit::formula(front, checked, &fused))
        }
        Input::Functions(definitions) => Ok(functions(front, &definitions)),
    });
    expansion.unwrap_or_else(|error| stub(front, tokens, &error))
}

pub fn compile(mut checked: Checked) -> Result<(Checked, Fused)> {
    autodiff::differentiate(&mut checked.graph)?;
    optimize::optimize(&mut checked.graph);
    let fused = fuse::fuse(&checked.graph);
    Ok((checked, fused))
}

/// Only the first mistake is reported: the functions that inline its own would repeat it.
fn functions(front: &Front, definitions: &[Definition]) -> TokenStream {
    let mut failed = false;
    let functions = definitions.iter().map(|definition| {
        match check::function(definition, definitions).and_then(compile) {
            Ok(compiled) => emit::function(front, definition, Ok(compiled)),
            Err(error) => {
                let first = !std::mem::replace(&mut failed, true);
                emit::function(front, definition, Err(first.then_some(&*error)))
            }
        }
    });
    functions.collect()
}

/// The error, and the names that the formula would have bound, so that their uses add no more.
fn stub(front: &Front, tokens: TokenStream, error: &Error) -> TokenStream {
    let error = error.to_compile_error();
    if front.fallible || syntax::holds_functions(tokens.clone()) {
        return error;
    }
    match &syntax::output_names(tokens)[..] {
        [] => error,
        names => quote!(#[allow(unused)] let (#(mut #names,)*) = #error;),
    }
}

#[cfg(test)]
mod tests;
