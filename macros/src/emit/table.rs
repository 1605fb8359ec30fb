//! Hands the tables of functions and reductions to a `macro_rules!` macro, so that the tensor
//! methods and the tests cover a new row at once.

use crate::ir::{Function, REDUCTIONS};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

fn ident(text: &str) -> Ident {
    Ident::new(text, Span::call_site())
}

/// Calls `callback!` with a row `#[doc = ".."] name[aliases](parameters): Domain -> Result;` for
/// each function that users can call. `Result` is `Same` or `Bool`.
pub fn function_table(callback: &TokenStream) -> TokenStream {
    let rows = Function::ALL.iter().filter(|function| function.is_public()).map(|function| {
        let row = function.row();
        let (doc, name, domain) =
            (row.doc, ident(row.names[0]), ident(&format!("{:?}", row.domain)));
        let aliases = row.names[1..].iter().map(|alias| ident(alias));
        let parameters = row.parameters.iter().map(|parameter| ident(parameter));
        let result = ident(if row.gives_bool { "Bool" } else { "Same" });
        quote!(#[doc = #doc] #name[#(#aliases),*](#(#parameters),*): #domain -> #result;)
    });
    quote!(#callback! { #(#rows)* })
}

/// Calls `callback!` with a row `name: Domain;` for each reduction.
pub fn reduction_table(callback: &TokenStream) -> TokenStream {
    let rows = REDUCTIONS.iter().map(|row| {
        let (name, domain) = (ident(row.name), ident(&format!("{:?}", row.domain)));
        quote!(#name: #domain;)
    });
    quote!(#callback! { #(#rows)* })
}
