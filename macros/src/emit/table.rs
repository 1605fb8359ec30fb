//! Hands the table of operations to a `macro_rules!` macro, so that the tensor methods, the types
//! of bodies and the tests cover a new row at once.

use crate::ir::{Implementation, Op};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

fn ident(text: &str) -> Ident {
    Ident::new(text, Span::call_site())
}

/// Calls `callback!` with a row `#[doc = ".."] name[aliases](parameters): Domain -> Result;` for
/// each function that users can call, and that is or is not a method. `Result` is `Same` or `Bool`.
pub fn function_table(callback: &TokenStream, is_method: bool) -> TokenStream {
    let rows = Op::ALL.iter().filter(|op| op.is_public() && op.row().is_method == is_method);
    let rows = rows.map(|op| {
        let row = op.row();
        let (doc, name, domain) =
            (row.doc, ident(row.names[0]), ident(&format!("{:?}", row.domain)));
        let aliases = row.names[1..].iter().map(|alias| ident(alias));
        let parameters = row.parameters.iter().map(|parameter| ident(parameter));
        let result = ident(if row.gives_bool { "Bool" } else { "Same" });
        quote!(#[doc = #doc] #name[#(#aliases),*](#(#parameters),*): #domain -> #result;)
    });
    quote!(#callback! { #(#rows)* })
}

/// Calls `callback!` with a row `Variant name(PARAMETERS): Kind;` for each primitive that is inlined
/// and whose arguments have one type. `Kind` is `Inline`, `Polynomial`, or `Test` if it gives a `bool`.
pub fn primitive_table(callback: &TokenStream) -> TokenStream {
    let rows = Op::ALL.iter().filter_map(|&op| {
        let kind = ident(match op.row().implementation {
            Implementation::Inline if op.row().gives_bool => "Test",
            Implementation::Inline if op != Op::Select => "Inline",
            Implementation::Polynomial => "Polynomial",
            _ => return None,
        });
        let (variant, name) = (ident(&format!("{op:?}")), ident(op.name()));
        let parameters = ["A", "B", "C"][..op.row().parameters.len()].iter().map(|at| ident(at));
        Some(quote!(#variant #name(#(#parameters),*): #kind;))
    });
    quote!(#callback! { #(#rows)* })
}
