//! The leaves of an expression, which are all Rust: literals, paths, braces and dtypes.

use super::*;
use crate::ir::{DType, Number};
use syn::Lit;

/// A number and its suffix. `true` and `false` have the suffix `bool`.
pub fn number(literal: &Lit) -> Result<(Number, Option<DType>)> {
    let (span, written) = (literal.span(), literal.to_token_stream());
    let (digits, suffix) = match literal {
        Lit::Bool(truth) => return Ok((Number::Int(truth.value.into()), Some(DType::Bool))),
        Lit::Int(int) => (int.base10_digits(), int.suffix()),
        Lit::Float(float) => (float.base10_digits(), float.suffix()),
        _ => bail!(span, "expected a number, found `{written}`"),
    };
    let dtype = DType::of_rust_name(suffix).filter(|&dtype| dtype != DType::Bool);
    let float = match (dtype, literal) {
        (None, _) if !suffix.is_empty() => None,
        (Some(DType::F32), _) => digits.parse::<f32>().ok().map(f64::from),
        (Some(DType::F64), _) | (None, Lit::Float(_)) => digits.parse().ok(),
        (_, Lit::Int(_)) if !dtype.is_some_and(DType::is_float) => match digits.parse::<i128>() {
            Ok(value) if value.unsigned_abs() >> 64 == 0 => return Ok((Number::Int(value), dtype)),
            _ => bail!(span, "`{written}` does not fit in 64 bits"),
        },
        _ => None,
    };
    match float {
        Some(value) if value.is_finite() => Ok((Number::Float(value), dtype)),
        Some(_) => bail!(span, "`{written}` is too large: write `f32::INFINITY`"),
        None => bail!(span, "expected a number, found `{written}`"),
    }
}

/// `f32`, `T` or `Self::Scalar`. Only a `$t:ty` can be more, so that `x as f32 < y` compares.
pub fn type_name(input: ParseStream) -> Result<TypeName> {
    let tokens = if input.peek(token::Group) {
        // As one token: syn would read on, and take the `<` of `x as $t < y` for generics.
        input.parse::<TokenTree>()?.into_token_stream()
    } else {
        let path = syn::Path::parse_mod_style(input);
        path.map_err(|_| expected(input, "a dtype, such as `f32`"))?.into_token_stream()
    };
    let span = tokens::flatten(&tokens).last().map_or(input.span(), |(token, _)| token.span());
    Ok(TypeName { text: compact(&tokens), tokens, span })
}

/// Braces as one token, also from inside the invisible brackets of an `$x:expr`.
pub fn brace_group(input: ParseStream) -> Result<Group> {
    input.step(|cursor| {
        let braces = cursor.group(Delimiter::Brace);
        let (inside, span, rest) = braces.ok_or_else(|| cursor.error("expected `{`"))?;
        let mut group = Group::new(Delimiter::Brace, inside.token_stream());
        group.set_span(span.join());
        Ok((group, rest))
    })
}

fn compact(tokens: &TokenStream) -> String {
    tokens.to_string().split_whitespace().collect()
}

impl Parser<'_> {
    pub fn leaf(&mut self, input: ParseStream) -> Result<Expr> {
        if input.peek(token::Brace) {
            return self.rust_operand(&brace_group(input)?);
        } else if input.cursor().literal().is_some() || input.peek(syn::LitBool) {
            let literal = input.parse()?;
            let (number, suffix) = number(&literal)?;
            return self.node(ExprKind::Literal(number, suffix), literal.span());
        } else if input.peek(token::Bracket) {
            let array: TokenTree = input.parse()?;
            bail!(array.span(), "a Rust expression goes in braces: `{{ {array} }}`");
        }
        let (root, tokens) = self.path(input)?;
        if input.peek(Token![!]) && !input.peek(Token![!=]) {
            bail!(root.span(), "a macro call goes in braces: `{{ {root}!(..) }}`");
        }
        let span = root.span();
        match tokens.clone().into_iter().skip(1).last() {
            None => self.node(ExprKind::Name(root), span),
            Some(last) => {
                let (text, numbers) = (compact(&tokens), Vec::new());
                let rust = RustExpr { tokens, text, root: Some(root), numbers };
                self.node(ExprKind::Rust(rust), last.span())
            }
        }
    }

    /// A path with any fields, as in `self.layers.0.gain`, and its first name.
    fn path(&mut self, input: ParseStream) -> Result<(Name, TokenStream)> {
        let mut tokens = eat::<Token![::]>(input).into_token_stream();
        let root = self.name(input, "an expression")?;
        root.ident.to_tokens(&mut tokens);
        while let Some(colons) = eat::<Token![::]>(input) {
            if !input.peek(Ident::peek_any) {
                return Err(expected(
                    input,
                    "a name; a path with generic arguments goes in braces",
                ));
            }
            tokens.extend([colons.into_token_stream(), input.parse::<TokenTree>()?.into()]);
        }
        while input.peek(Token![.])
            && (input.peek2(Ident::peek_any) || input.peek2(Lit))
            && !input.peek3(token::Paren)
        {
            tokens.extend([input.parse::<TokenTree>()?, input.parse()?]);
        }
        Ok((root, tokens))
    }

    /// The contents of braces, or an `$x:expr` that the language cannot say.
    pub fn rust_expression(&mut self, group: &Group) -> Result<RustExpr> {
        let inside = group.stream();
        if inside.is_empty() {
            bail!(group.span(), "expected a Rust expression in the braces");
        }
        let is_qualified = |text: &str| text == "." || text == "::";
        let names = tokens::names(&inside).into_iter();
        let names =
            names.filter(|(before, _, after)| !is_qualified(before) && !is_qualified(after));
        let numbers = names.map(|(_, ident, _)| self.name_of(ident)).collect();
        if let Ok((root, tokens)) = (|input: ParseStream| self.path(input)).parse2(inside.clone()) {
            return Ok(RustExpr { text: compact(&tokens), tokens, root: Some(root), numbers });
        }
        let text = inside.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        // A block moves its value, so the braces stay only around statements.
        let is_semicolon = |token| matches!(token, TokenTree::Punct(at) if at.as_char() == ';');
        let is_block =
            group.delimiter() == Delimiter::Brace && inside.clone().into_iter().any(is_semicolon);
        let tokens = if is_block { group.to_token_stream() } else { inside };
        Ok(RustExpr { tokens, text: format!("{{{text}}}"), root: None, numbers })
    }
}
