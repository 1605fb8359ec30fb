//! Named functions.

use super::leaf::{brace_group, number, type_name};
use super::*;
use crate::ir::Number;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Attribute, Generics, Meta, Type, TypeParamBound, WherePredicate};

/// Whether a function starts here.
pub fn starts(input: ParseStream) -> bool {
    input.peek(Token![#]) || input.peek(Token![pub]) || input.peek(Token![fn])
}

impl Parser<'_> {
    pub fn functions(&mut self, input: ParseStream) -> Result<Vec<NamedFunction>> {
        std::iter::from_fn(|| (!input.is_empty()).then(|| self.function(input))).collect()
    }

    fn function(&mut self, input: ParseStream) -> Result<NamedFunction> {
        let attributes = Attribute::parse_outer(input)?;
        let visibility = input.parse()?;
        let rest = input.fork();
        input.parse::<Token![fn]>()?;
        let name = self.name(input, "the function's name")?;
        let mut generics: Generics = input.parse()?;
        let parameters = self.parenthesised_list(input, Self::parameter)?;
        let result =
            |parser: &mut Self, input: ParseStream| parser.tensor_type(type_name(input)?, input);
        let (results, tuple) = match eat::<Token![->]>(input) {
            None => (Vec::new(), true),
            Some(_) if input.peek(token::Paren) => (self.parenthesised_list(input, result)?, true),
            Some(_) => (vec![result(self, input)?], false),
        };
        generics.where_clause = input.parse()?;
        // A parse of its own, so that its mistake does not end the block's.
        let body = |body: ParseStream| self.block(&braces(body)?);
        let body = body.parse2(TokenTree::from(brace_group(input)?).into());
        self.depth = 0;

        let mut tokens = TokenStream::new();
        while rest.cursor() < input.cursor() {
            tokens.extend([rest.parse::<TokenTree>()?]);
        }
        let cfg = attributes.iter().filter_map(|attribute| cfg(&attribute.meta)).collect();
        Ok(NamedFunction {
            attributes,
            cfg,
            visibility,
            tokens,
            calls: std::mem::take(&mut self.calls),
            name,
            generics,
            parameters,
            results,
            tuple,
            body,
        })
    }

    pub fn parenthesised_list<T>(
        &mut self,
        input: ParseStream,
        item: impl Fn(&mut Self, ParseStream) -> Result<T>,
    ) -> Result<Vec<T>> {
        let inside = parentheses(input)?;
        let items = self.list(&inside, item)?;
        finish(&inside, "`,` or `)`").map(|()| items)
    }

    fn parameter(&mut self, input: ParseStream) -> Result<Parameter> {
        let name = self.name(input, "a parameter, such as `x: f32[N]`")?;
        if name.text == "self" {
            bail!(name.span(), "a named function takes no `self`: call `tensor_fn!` in a method");
        }
        input.parse::<Token![:]>()?;
        let borrowed = eat::<Token![&]>(input).is_some();
        let target = borrowed && eat::<Token![mut]>(input).is_some();
        let dtype = type_name(input)?;
        if !borrowed && !input.peek(token::Bracket) {
            let ty = TensorType { dtype, leading: false, axes: Vec::new() };
            return Ok(Parameter { name, ty, kind: ParameterKind::Number });
        }
        let kind = if target { ParameterKind::Target } else { ParameterKind::Tensor };
        Ok(Parameter { name, ty: self.tensor_type(dtype, input)?, kind })
    }

    fn tensor_type(&mut self, dtype: TypeName, input: ParseStream) -> Result<TensorType> {
        if !input.peek(token::Bracket) {
            bail!(
                dtype.span,
                "expected a dtype with axes, such as `f32[N, 3]`, or `f32[]` for rank 0"
            );
        }
        let (leading, axes) = self.axes(input, Self::axis)?;
        Ok(TensorType { dtype, leading: leading.is_some(), axes })
    }

    fn axis(&mut self, input: ParseStream) -> Result<AxisName> {
        const WHAT: &str = "an axis: a name, a size, or a constant in braces";
        let span = input.cursor().span();
        if input.peek(token::Brace) {
            return Ok(AxisName::Const(self.rust_expression(&brace_group(input)?)?, span));
        } else if !input.peek(syn::LitInt) {
            return self.name(input, WHAT).map(AxisName::Named);
        }
        match number(&input.parse()?)?.0 {
            Number::Int(size @ 0..=0x7fff_ffff_ffff_ffff) => Ok(AxisName::Fixed(size as u64)),
            _ => bail!(span, "expected {WHAT}"),
        }
    }
}

/// The predicate under which an attribute lets its item exist, if it is or holds a `cfg`.
fn cfg(attribute: &Meta) -> Option<TokenStream> {
    let Meta::List(list) = attribute else { return None };
    let arguments = &list.tokens;
    if list.path.is_ident("cfg") {
        return Some(quote!(all(#arguments)));
    } else if !list.path.is_ident("cfg_attr") {
        return None;
    }
    // The predicate may be `true` or `false`, which are no `Meta`s.
    let mut tokens = arguments.clone().into_iter();
    let is_comma = |token: &TokenTree| matches!(token, TokenTree::Punct(p) if p.as_char() == ',');
    let predicate: TokenStream = tokens.by_ref().take_while(|token| !is_comma(token)).collect();
    let inner = Punctuated::<Meta, Token![,]>::parse_terminated.parse2(tokens.collect()).ok()?;
    let inner: Vec<_> = inner.iter().filter_map(cfg).collect();
    (!inner.is_empty()).then(|| quote!(any(not(#predicate), all(#(#inner),*))))
}

impl NamedFunction {
    pub fn type_parameter(&self, name: &str) -> Option<&syn::TypeParam> {
        self.generics.type_params().find(|parameter| parameter.ident == name)
    }

    /// Whether this type parameter has the bound `Float`, in the angle brackets or after `where`.
    pub fn is_float(&self, name: &str) -> bool {
        let Some(parameter) = self.type_parameter(name) else { return false };
        let predicates = self.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        let more = predicates.filter_map(|predicate| match predicate {
            WherePredicate::Type(syn::PredicateType {
                bounded_ty: Type::Path(ty), bounds, ..
            }) => ty.path.is_ident(name).then_some(bounds),
            _ => None,
        });
        parameter.bounds.iter().chain(more.flatten()).any(|bound| match bound {
            TypeParamBound::Trait(bound) => {
                bound.path.segments.last().is_some_and(|last| last.ident == "Float")
            }
            _ => false,
        })
    }
}
