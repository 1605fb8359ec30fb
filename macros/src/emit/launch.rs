//! The expression that evaluates a formula's operands, checks their types, and launches it.

use super::{Front, hidden, instance, local, obligations, private};
use crate::check::{Checked, Operand, TokenId};
use crate::fuse::Fused;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};

/// The expansion of a call that holds statements or an expression.
pub fn formula(front: &Front, mut checked: Checked, fused: &Fused) -> TokenStream {
    let span = Span::call_site();
    let private = private(span);
    let results = checked.result_tokens.iter().enumerate().map(|(id, tokens)| {
        let raw = local("result", id, span);
        let tokens = tokens.map(|token| obligations::variable(&checked.obligations, token, span));
        quote!(#private::result(#raw, #(#tokens),*))
    });
    let value = tuple(results.collect(), checked.tuple);
    let wanted = checked.result_tokens.concat();
    let expression = launch(front, &mut checked, fused, &wanted, value);
    if front.fallible || checked.outputs.is_empty() {
        return expression;
    }
    let patterns = checked.outputs.iter().map(|(name, mutable)| {
        let name = &name.ident;
        quote!(#mutable #name)
    });
    let pattern = tuple(patterns.collect(), false);
    // Rust cannot see that the formula itself updates an output.
    let any_mutable = checked.outputs.iter().any(|(_, mutable)| mutable.is_some());
    let allow = any_mutable.then(|| quote!(#[allow(unused_mut)]));
    quote!(#allow let #pattern = #expression;)
}

/// One item stands alone, unless `always`.
pub fn tuple(items: Vec<TokenStream>, always: bool) -> TokenStream {
    if items.len() == 1 && !always { quote!(#(#items)*) } else { quote!((#(#items,)*)) }
}

/// A block whose value is `value`, which may use the results and the `wanted` tokens.
pub fn launch(
    front: &Front,
    checked: &mut Checked,
    fused: &Fused,
    wanted: &[TokenId],
    value: TokenStream,
) -> TokenStream {
    let (span, krate) = (Span::call_site(), &front.krate);
    let private = private(span);
    let (items, instance_tokens) = instance::items(checked, fused);
    let checks =
        obligations::statements(&checked.obligations, &[wanted, &instance_tokens].concat());
    let instance_tokens = instance_tokens
        .iter()
        .map(|&token| obligations::variable(&checked.obligations, token, span));

    // Targets are borrowed last, so that other operands may be computed from them: `{y.len()}`.
    let mut order: Vec<_> = checked.operands.iter().enumerate().collect();
    order.sort_by_key(|(_, operand)| operand.target);
    let borrows = order.iter().map(|(_, operand)| borrow(checked, operand));
    let patterns = order.iter().map(|&(id, _)| {
        let parts = ["argument", "kind", "shape", "device"].map(|part| local(part, id, span));
        quote!((#(#parts),*))
    });
    let arguments = (0..checked.operands.len()).map(|id| local("argument", id, span));
    let results = (0..checked.graph.results.len()).map(|id| local("result", id, span));

    let launch = quote!({
        use #krate::__private::items::*;
        #items
        unsafe { launch(PROGRAM.program(), instance((#(#instance_tokens,)*)), &mut [#(#arguments),*]) }
    });
    let (output, error) = (local("output", 0, span), local("error", 0, span));
    let finish = match front.fallible {
        true => quote!(match #launch {
            #private::Ok([#(#results),*]) => #private::Ok(#value),
            #private::Err(#error) => #private::Err(#error),
        }),
        // The `let` keeps an expected type from reaching the tokens, whose names would be in its error.
        false => {
            quote!(let [#(#results),*] = #private::or_panic(#launch); let #output = #value; #output)
        }
    };
    // Unlike `let`, `match` keeps the operands' temporaries alive.
    quote!({
        use #krate::__private::{self as #private, methods::*};
        match (#(#borrows,)*) {
            (#(#patterns,)*) => { #checks #finish }
        }
    })
}

/// The call that gives an operand's argument and tokens.
fn borrow(checked: &Checked, operand: &Operand) -> TokenStream {
    let (tokens, span) = (&operand.tokens, hidden(operand.span));
    let text = |operand: &Operand| checked.graph.tensors[operand.tensor].name.replace(' ', "");
    let mut targets = checked.operands.iter().filter(|other| other.target);
    if operand.target {
        quote_spanned!(span=> (#tokens).__update())
    } else if targets.any(|target| text(operand).starts_with(&format!("{{{}[", text(target)))) {
        // An element of a target, as in `list /= {list[0]}`, is copied out of it.
        quote_spanned!(span=> ({ #tokens }).__read())
    } else {
        quote_spanned!(span=> (#tokens).__read())
    }
}
