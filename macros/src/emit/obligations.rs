//! The calls that make Rust work out and check types.

use super::{hidden, local, private};
use crate::check::{Obligations, Step, Token, TokenId};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{quote, quote_spanned};

/// The variable that holds a token.
pub fn variable(obligations: &Obligations, id: TokenId, span: Span) -> Ident {
    match obligations.tokens[id] {
        Token::Kind(operand) => local("kind", operand, span),
        Token::Shape(operand) => local("shape", operand, span),
        Token::Device(operand) => local("device", operand, span),
        _ => local("type", id, span),
    }
}

/// The statements that make every check, and define the `wanted` tokens.
pub fn statements(obligations: &Obligations, wanted: &[TokenId]) -> TokenStream {
    let mut needed = vec![false; obligations.tokens.len()];
    wanted.iter().for_each(|&id| needed[id] = true);
    for (id, token) in obligations.tokens.iter().enumerate().rev() {
        if let Token::Step(step, arguments) = token
            && (needed[id] || step.can_fail())
        {
            needed[id] = true;
            arguments.iter().for_each(|&argument| needed[argument] = true);
        }
    }
    let needed = (0..needed.len()).filter(|&id| needed[id]);
    needed.filter_map(|id| statement(obligations, id)).collect()
}

/// All of a call has one span: otherwise Rust reports its failure once for each.
fn statement(obligations: &Obligations, id: TokenId) -> Option<TokenStream> {
    let span = hidden(obligations.spans[id]);
    let private = private(span);
    let value = match &obligations.tokens[id] {
        Token::Kind(_) | Token::Shape(_) | Token::Device(_) => return None,
        Token::Fixed(dtype) => {
            let dtype = Ident::new(dtype.name(), span);
            quote_spanned!(span=> #private::strong::<#private::items::#dtype>())
        }
        Token::Named(name) => {
            let ty = &obligations.named[name];
            quote_spanned!(span=> #private::strong::<#ty>())
        }
        Token::Step(step, arguments) => {
            let arguments: Vec<_> =
                arguments.iter().map(|&at| variable(obligations, at, span)).collect();
            call(*step, &arguments, span)
        }
    };
    let name = variable(obligations, id, span);
    Some(quote!(let #name = #value;))
}

fn call(step: Step, arguments: &[Ident], span: Span) -> TokenStream {
    let private = private(span);
    let (name, constant) = match step {
        Step::Visible => return quote_spanned!(span=> #(#arguments)*.__visible()),
        Step::Join => ("join", None),
        Step::Plain => ("plain", None),
        Step::Sum => ("sum", None),
        Step::Mean => ("mean", None),
        Step::Position => ("position", None),
        Step::NeedFloat => ("need_float", None),
        Step::NeedInteger => ("need_integer", None),
        Step::NeedBool => ("need_bool", None),
        Step::NeedPlain => ("need_plain", None),
        Step::NeedFloatLiteral => ("need_float_literal", None),
        Step::NeedIntegerLiteral => ("need_integer_literal", None),
        Step::Broadcast => ("broadcast", None),
        Step::Accepts => ("accepts", None),
        Step::Rank(rank) => ("rank", Some(rank as u64)),
        Step::RankAtLeast(rank) => ("rank_at_least", Some(rank as u64)),
        Step::Init => ("init", None),
        Step::Last => ("last", None),
        Step::SameAxis => ("same_axis", None),
        Step::Scalar => ("scalar", None),
        Step::Append => ("append", None),
        Step::Dyn => ("dynamic", None),
        Step::One => ("one", None),
        Step::Const(size) => ("constant", Some(size)),
        Step::Meet => ("meet", None),
        Step::Anywhere => ("anywhere", None),
    };
    let name = Ident::new(name, span);
    let generics = constant.map(|constant| {
        let mut constant = Literal::u64_unsuffixed(constant);
        constant.set_span(span);
        let inferred = arguments.iter().map(|_| quote_spanned!(span=> _));
        quote_spanned!(span=> ::<#constant #(, #inferred)*>)
    });
    quote_spanned!(span=> #private::#name #generics(#(#arguments),*))
}
