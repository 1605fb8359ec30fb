//! The expression that evaluates a formula's operands, checks their types, and launches it.

use super::{Invocation, hidden, instance, local, obligations, private};
use crate::check::{Checked, RustOperand, WitnessId};
use crate::fuse::Fused;
use crate::syntax::{Block, NamedFunction};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};

/// The expansion of a call that holds statements or an expression.
pub fn formula(
    invocation: &Invocation,
    block: &Block,
    mut checked: Checked,
    fused: &Fused,
) -> TokenStream {
    let span = Span::call_site();
    let private = private(span);
    let results = checked.result_witnesses.iter().enumerate().map(|(id, witnesses)| {
        let raw = local("result", id, span);
        let witnesses = witnesses.map(|id| obligations::variable(&checked.obligations, id, span));
        quote!(#private::result(#raw, #(#witnesses),*))
    });
    let value = tuple(results.collect(), checked.tuple);
    let wanted = checked.result_witnesses.concat();
    let expression = launch(invocation, &mut checked, fused, &wanted, value);
    let outputs = block.outputs();
    if invocation.fallible || outputs.is_empty() {
        return expression;
    }
    let patterns = outputs.iter().map(|(name, mutable)| {
        let (name, mutable) = (&name.ident, mutable.map(syn::Token![mut]));
        quote!(#mutable #name)
    });
    let pattern = tuple(patterns.collect(), false);
    // Rust cannot see that the formula itself updates an output.
    let allow = outputs.iter().any(|at| at.1.is_some()).then(|| quote!(#[allow(unused_mut)]));
    quote!(#allow let #pattern = #expression;)
}

/// The body of a named function, whose results have the types of its signature.
pub fn function_body(
    invocation: &Invocation,
    function: &NamedFunction,
    mut checked: Checked,
    fused: &Fused,
) -> TokenStream {
    let private = private(Span::call_site());
    let raws = (0..function.results.len()).map(|id| local("result", id, Span::call_site()));
    let value = tuple(raws.map(|raw| quote!(#private::declared(#raw))).collect(), function.tuple);
    launch(invocation, &mut checked, fused, &[], value)
}

/// One item stands alone, unless `always`.
pub fn tuple(items: Vec<TokenStream>, always: bool) -> TokenStream {
    if items.len() == 1 && !always { quote!(#(#items)*) } else { quote!((#(#items,)*)) }
}

/// A block whose value is `value`, which may use the results and the `wanted` witnesses.
fn launch(
    invocation: &Invocation,
    checked: &mut Checked,
    fused: &Fused,
    wanted: &[WitnessId],
    value: TokenStream,
) -> TokenStream {
    let (span, krate) = (Span::call_site(), &invocation.krate);
    let private = private(span);
    let (items, instance_witnesses) = instance::items(checked, fused);
    let checks =
        obligations::statements(&checked.obligations, &[wanted, &instance_witnesses].concat());
    let instance_witnesses =
        instance_witnesses.iter().map(|&id| obligations::variable(&checked.obligations, id, span));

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
        unsafe { launch(PROGRAM.program(), instance((#(#instance_witnesses,)*)), &mut [#(#arguments),*]) }
    });
    let (output, error) = (local("output", 0, span), local("error", 0, span));
    let finish = match invocation.fallible {
        true => quote!(match #launch {
            #private::Ok([#(#results),*]) => #private::Ok(#value),
            #private::Err(#error) => #private::Err(#error),
        }),
        // The `let` keeps an expected type from reaching the witnesses, whose names would be in its error.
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

/// The call that gives an operand's argument and witnesses.
fn borrow(checked: &Checked, operand: &RustOperand) -> TokenStream {
    let (tokens, span) = (&operand.tokens, hidden(operand.span));
    let text = |operand: &RustOperand| checked.graph.tensors[operand.tensor].name.replace(' ', "");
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
