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

use proc_macro::{TokenStream, TokenTree};
use quote::quote;

/// `formula!($crate; tokens)` is `tensor_fn!(tokens)`.
#[proc_macro]
pub fn formula(input: TokenStream) -> TokenStream {
    expand(input, false)
}

/// `try_formula!($crate; tokens)` is `try_tensor_fn!(tokens)`.
#[proc_macro]
pub fn try_formula(input: TokenStream) -> TokenStream {
    expand(input, true)
}

/// `function_table!(callback)` calls the macro `callback` with a row for each element-wise function.
#[proc_macro]
pub fn function_table(callback: TokenStream) -> TokenStream {
    emit::function_table(&callback.into()).into()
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
    let (krate, size) = split_off_crate(input);
    let is_one = matches!(size.to_string().replace('_', "").as_str(), "1" | "1usize");
    if is_one { quote!(#krate::One) } else { quote!(#krate::Const::<{ #size }>) }.into()
}

fn expand(input: TokenStream, fallible: bool) -> TokenStream {
    let (krate, tokens) = split_off_crate(input);
    expand::expand(&emit::Front { krate, fallible }, tokens).into()
}

fn split_off_crate(input: TokenStream) -> (proc_macro2::TokenStream, proc_macro2::TokenStream) {
    let mut tokens = input.into_iter();
    let in_path = |token: &TokenTree| !matches!(token, TokenTree::Punct(punct) if *punct == ';');
    let krate = tokens.by_ref().take_while(in_path).collect::<TokenStream>();
    (krate.into(), tokens.collect::<TokenStream>().into())
}
