//! The calls that make rustc work out and check types.

use super::{hidden, local, private};
use crate::check::{Obligations, Witness, WitnessId};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{quote, quote_spanned};

/// The variable that holds a witness.
pub fn variable(obligations: &Obligations, id: WitnessId, span: Span) -> Ident {
    match obligations.witnesses[id] {
        Witness::OfOperand(part, operand) => local(part, operand, span),
        _ => local("type", id, span),
    }
}

/// The statements that make every check, and define the `wanted` witnesses.
pub fn statements(obligations: &Obligations, wanted: &[WitnessId]) -> TokenStream {
    let mut needed = vec![false; obligations.witnesses.len()];
    wanted.iter().chain(&obligations.checks).for_each(|&id| needed[id] = true);
    for (id, witness) in obligations.witnesses.iter().enumerate().rev() {
        if let (true, Witness::Call(.., arguments)) = (needed[id], witness) {
            arguments.iter().for_each(|&argument| needed[argument] = true);
        }
    }
    let needed = (0..needed.len()).filter(|&id| needed[id]);
    needed.filter_map(|id| statement(obligations, id)).collect()
}

/// All tokens of a call have one span, or else rustc reports its failure once for each.
fn statement(obligations: &Obligations, id: WitnessId) -> Option<TokenStream> {
    let span = hidden(obligations.spans[id]);
    let private = private(span);
    let value = match &obligations.witnesses[id] {
        Witness::OfOperand(..) => return None,
        Witness::Fixed(dtype) => {
            let dtype = Ident::new(dtype.name(), span);
            quote_spanned!(span=> #private::strong::<#private::items::#dtype>())
        }
        Witness::Named(name) => {
            let ty = &obligations.named[name];
            quote_spanned!(span=> #private::strong::<#ty>())
        }
        Witness::Call(name, constant, arguments) => {
            let generics = constant.map(|constant| {
                let mut constant = Literal::u64_unsuffixed(constant);
                constant.set_span(span);
                let inferred = arguments.iter().map(|_| quote_spanned!(span=> _));
                quote_spanned!(span=> ::<#constant #(, #inferred)*>)
            });
            let function = Ident::new(name, span);
            let arguments = arguments.iter().map(|&at| variable(obligations, at, span));
            // Methods have such names, to keep clear of the user's.
            match name.starts_with("__") {
                true => quote_spanned!(span=> #(#arguments)*.#function()),
                false => quote_spanned!(span=> #private::#function #generics(#(#arguments),*)),
            }
        }
    };
    let name = variable(obligations, id, span);
    Some(quote!(let #name = #value;))
}
