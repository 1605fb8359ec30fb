//! The formula compiler of tensor-fn. Use it through that crate's `tensor_fn!`: nothing here is a
//! stable interface.
//!
//! `expand.rs` lists the stages in order.

mod autodiff;
mod check;
mod emit;
mod error;
mod expand;
mod fuse;
mod ir;
mod limits;
mod optimize;
mod syntax;
#[cfg(test)]
mod testing;

use proc_macro::TokenStream;
use proc_macro2::{Delimiter, TokenTree};
use quote::quote;

/// `formula!($crate; tokens)` is `tensor_fn!(tokens)`. A call that an expansion makes has more
/// before the `;`: see `Invocation::again`.
#[proc_macro]
pub fn formula(input: TokenStream) -> TokenStream {
    expand(input, false)
}

/// `try_formula!($crate; tokens)` is `try_tensor_fn!(tokens)`.
#[proc_macro]
pub fn try_formula(input: TokenStream) -> TokenStream {
    expand(input, true)
}

/// `function_table!(callback)` calls the macro `callback` with a row for each element-wise function
/// that is also a method.
#[proc_macro]
pub fn function_table(callback: TokenStream) -> TokenStream {
    emit::function_table(&callback.into(), true).into()
}

/// As [`function_table!`], for the functions that only formulas have.
#[proc_macro]
pub fn formula_function_table(callback: TokenStream) -> TokenStream {
    emit::function_table(&callback.into(), false).into()
}

/// `primitive_table!(callback)` calls the macro `callback` with a row for each inlined primitive.
#[proc_macro]
pub fn primitive_table(callback: TokenStream) -> TokenStream {
    emit::primitive_table(&callback.into()).into()
}

/// `literal_axis!($crate; 3)` is the axis of `shape![3]`. A `macro_rules!` pattern cannot tell a 1
/// that another macro has passed on as an expression.
#[proc_macro]
pub fn literal_axis(input: TokenStream) -> TokenStream {
    let (krate, size) = split_at_semicolon(input);
    let is_one = matches!(size.to_string().replace('_', "").as_str(), "1" | "1usize");
    if is_one { quote!(#krate::One) } else { quote!(#krate::Const::<{ #size }>) }.into()
}

fn expand(input: TokenStream, fallible: bool) -> TokenStream {
    let (header, mut tokens) = split_at_semicolon(input);
    let mut invocation = emit::Invocation { fallible, ..Default::default() };
    for token in header {
        match token {
            TokenTree::Literal(place) => invocation.function = place.to_string().parse().ok(),
            TokenTree::Group(formula) if formula.delimiter() == Delimiter::Brace => {
                tokens = formula.stream()
            }
            TokenTree::Group(list) => invocation.contexts = expand::answers(list.stream()),
            path => invocation.krate.extend([path]),
        }
    }
    expand::expand(&invocation, &tokens).into()
}

fn split_at_semicolon(input: TokenStream) -> (proc_macro2::TokenStream, proc_macro2::TokenStream) {
    let mut tokens = input.into_iter();
    let is_before = |at: &_| !matches!(at, proc_macro::TokenTree::Punct(punct) if *punct == ';');
    let before = tokens.by_ref().take_while(is_before).collect::<TokenStream>();
    (before.into(), tokens.collect::<TokenStream>().into())
}
