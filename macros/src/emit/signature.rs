//! A named function's Rust signature.
//!
//! Each tensor parameter is a reference to any operand. Bounds check what its type says, and the
//! results' types are projections of the parameters'. The body needs none of that: the macro has
//! checked it against the signature, and the launch checks the arguments.

use super::Invocation;
use super::launch::tuple;
use crate::ir::DType;
use crate::syntax::{AxisName, NamedFunction, Parameter, ParameterKind, TensorType, TypeName};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;

const MAX_STATIC_RANK: usize = 6;

pub fn function(
    invocation: &Invocation,
    function: &NamedFunction,
    body: &TokenStream,
) -> TokenStream {
    let NamedFunction { attributes, visibility, generics, .. } = function;
    let krate = &invocation.krate;
    let (operands, bounds, axes) = Default::default();
    let mut signature =
        Signature { krate, function, operands, bounds, axes, leading: None, device: None };
    let parameters: Vec<_> =
        (0..function.parameters.len()).map(|at| signature.parameter(at)).collect();
    let results = function.results.iter().map(|result| signature.result(result)).collect();
    let result = tuple(results, function.tuple);
    let result = match (invocation.fallible, function.results.is_empty()) {
        (true, _) => quote!(-> #krate::Result<#result>),
        (false, false) => quote!(-> #result),
        (false, true) => TokenStream::new(),
    };
    let (name, own) = (&function.name.ident, generics.params.iter());
    let predicates = generics.where_clause.as_ref().map(|clause| &clause.predicates);
    let Signature { operands, bounds, .. } = signature;
    let track_caller = (!invocation.fallible).then(|| quote!(#[track_caller]));
    let operand = quote!(#krate::__private::Operand + ?::core::marker::Sized);
    quote! {
        #(#attributes)*
        #track_caller
        #[allow(clippy::type_complexity, clippy::too_many_arguments, clippy::multiple_bound_locations)]
        #visibility fn #name<#(#own,)* #(#operands: #operand,)*>(
            #(#parameters),*
        ) #result
        where #(#bounds,)* #predicates
        { #body }
    }
}

struct Signature<'a> {
    krate: &'a TokenStream,
    function: &'a NamedFunction,
    /// The type parameter of each tensor parameter.
    operands: Vec<Ident>,
    bounds: Vec<TokenStream>,
    /// The type of each named axis, as the parameters so far have it.
    axes: Vec<(&'a str, TokenStream)>,
    /// The broadcast of their leading axes, and the meeting of their devices.
    leading: Option<TokenStream>,
    device: Option<TokenStream>,
}

impl<'a> Signature<'a> {
    fn dtype(&self, name: &TypeName) -> TokenStream {
        let (krate, tokens) = (self.krate, &name.tokens);
        // Without the prelude, `f16` would name Rust's unstable type.
        let is_half = DType::of_rust_name(&name.text).is_some_and(DType::is_half);
        if is_half { quote!(#krate::#tokens) } else { tokens.clone() }
    }

    fn parameter(&mut self, at: usize) -> TokenStream {
        let (krate, Parameter { name, ty, kind }) = (self.krate, &self.function.parameters[at]);
        let (ident, dtype) = (&name.ident, self.dtype(&ty.dtype));
        if *kind == ParameterKind::Number {
            return quote!(#ident: #dtype);
        }
        let operand = self.operand_type(&name.text, at);
        self.bounds.push(quote!(#operand::Kind: #krate::__private::Holds<#dtype>));
        self.shape(ty, quote!(#operand::Shape));
        let device = self.device.take();
        self.device =
            Some(self.joined(device, quote!(#krate::__private::Join), quote!(#operand::Device)));
        self.operands.push(operand.clone());
        if *kind == ParameterKind::Target {
            self.bounds.push(quote!(#operand: #krate::__private::Target));
            return quote!(#ident: &mut #operand);
        }
        quote!(#ident: &#operand)
    }

    /// `learning_rate` has the type `LearningRateOperand`.
    fn operand_type(&self, name: &str, at: usize) -> Ident {
        let words = name.split('_').filter_map(|word| word.split_at_checked(1));
        let capitalised = words.map(|(first, rest)| first.to_ascii_uppercase() + rest);
        let mut text = capitalised.collect::<String>() + "Operand";
        if !text.starts_with(char::is_alphabetic)
            || self.operands.iter().any(|other| *other == text)
        {
            text = format!("Operand{at}");
        }
        Ident::new(&text, Span::call_site())
    }

    /// Asks for `left: relation<right>`, and gives its `Out`. Without a left, it gives `right`.
    fn joined(
        &mut self,
        left: Option<TokenStream>,
        relation: TokenStream,
        right: TokenStream,
    ) -> TokenStream {
        let Some(left) = left else { return right };
        self.bounds.push(quote!(#left: #relation<#right>));
        quote!(<#left as #relation<#right>>::Out)
    }

    fn shape(&mut self, ty: &'a TensorType, mut shape: TokenStream) {
        let (krate, rank) = (self.krate, Literal::usize_unsuffixed(ty.axes.len()));
        if !ty.leading {
            shape = self.joined(Some(shape), quote!(#krate::__private::Rank), quote!(#rank));
        } else if ty.axes.len() > 1 {
            self.bounds.push(quote!(#shape: #krate::__private::RankAtLeast<#rank>));
        }
        let same = quote!(#krate::__private::SameDim);
        for axis in ty.axes.iter().rev() {
            let own = quote!(#krate::__private::Last<#shape>);
            shape = quote!(#krate::__private::Init<#shape>);
            let known = self.axis(axis);
            let joined = self.joined(known, same.clone(), own);
            if let AxisName::Named(name) = axis {
                self.axes.push((&name.text, joined));
            }
        }
        if ty.leading && self.function.results.iter().any(|result| result.leading) {
            let leading = self.leading.take();
            self.leading = Some(self.joined(leading, quote!(#krate::Broadcast), shape));
        }
    }

    /// An axis's type, unless it is a name that no parameter has had yet.
    fn axis(&self, axis: &AxisName) -> Option<TokenStream> {
        let krate = self.krate;
        Some(match axis {
            AxisName::Named(name) => {
                self.axes.iter().rfind(|known| known.0 == name.text)?.1.clone()
            }
            AxisName::Fixed(1) => quote!(#krate::One),
            AxisName::Fixed(size) => {
                let size = Literal::u64_unsuffixed(*size);
                quote!(#krate::Const<#size>)
            }
            AxisName::Const(rust, _) => {
                let size = &rust.tokens;
                quote!(#krate::Const<{ #size }>)
            }
        })
    }

    fn result(&self, ty: &TensorType) -> TokenStream {
        let krate = self.krate;
        let axes =
            ty.axes.iter().map(|axis| self.axis(axis).unwrap_or_else(|| quote!(#krate::Dyn)));
        let shape = match self.leading.clone().filter(|_| ty.leading) {
            Some(leading) => {
                axes.fold(leading, |shape, axis| quote!(#krate::__private::Append<#shape, #axis>))
            }
            None if ty.axes.len() > MAX_STATIC_RANK => quote!(#krate::AnyShape),
            None => quote!((#(#axes,)*)),
        };
        let device = self.device.as_ref().map(|device| quote!(#krate::__private::Known<#device>));
        let dtype = self.dtype(&ty.dtype);
        quote!(#krate::Tensor<#dtype, #shape, #device>)
    }
}
