//! Operands, temporaries and outputs.

use super::*;
use crate::ir::{Plain, Type};
use crate::syntax::{Context, RustExpr, TypeName, mentions, replace};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

pub type SlotId = usize;

/// An argument of the launch.
pub struct RustOperand {
    /// The Rust expression.
    pub tokens: TokenStream,
    pub span: Span,
    /// Whether the formula updates it.
    pub target: bool,
    pub tensor: TensorId,
    pub(super) slot: SlotId,
    identity: Identity,
}

/// What makes two mentions one operand.
#[derive(PartialEq)]
enum Identity {
    /// A name or a path, and the context of its first name.
    Path(String, Context),
    /// A place in the syntax tree, in one copy of an inlined function.
    Braces(*const RustExpr, usize),
    /// The key of the call's random numbers.
    Key,
}

/// A tensor that a formula has a name or a value for.
#[derive(Clone, Default)]
pub struct Variable {
    pub name: String,
    /// Its current version.
    pub tensor: TensorId,
    pub ty: TypeId,
    pub shape: Shape,
    /// Whether it is stored in its dtype, so that later statements must see it rounded.
    pub rounds: bool,
    pub writable: bool,
    /// Whether the caller gets this very tensor: it is a new output, or an operand that has been updated.
    pub is_kept: bool,
    /// The plain integers that it was made from.
    pub integers: Vec<PlainInteger>,
    /// Its value, if that is made of literals: each use then gives it a type of its own.
    pub untyped: Option<DraftId>,
    /// Its number among the bindings that the formula makes; none for an operand as it came.
    pub binding: Option<usize>,
}

impl Variable {
    pub fn new(name: &str, tensor: TensorId, ty: TypeId, shape: Shape) -> Self {
        Self { name: name.to_owned(), tensor, ty, shape, writable: true, ..Self::default() }
    }
}

impl RustOperand {
    pub fn is_named(&self, name: &Name) -> bool {
        self.identity == Identity::Path(name.text.clone(), name.context)
    }
}

impl<'a> Checker<'a> {
    pub fn add_slot(&mut self, variable: Variable) -> SlotId {
        self.slots.push(variable);
        self.slots.len() - 1
    }

    /// The variable that an expression is, if it is no more than that.
    pub fn slot(&mut self, expr: &'a Expr, names: &Names<'a>) -> Result<Option<SlotId>> {
        match &*expr.kind {
            ExprKind::Name(name) => match names.tensor(name) {
                Some(Binding::Variable(slot) | Binding::Parameter(slot, _)) => Ok(Some(*slot)),
                Some(Binding::Deferred(argument)) => self.slot(argument.expr, &argument.names),
                Some(Binding::Element(_)) => {
                    bail!(
                        expr.span,
                        "`{name}` is one element here, and no tensor: it takes no indices"
                    )
                }
                Some(_) => bail!(expr.span, "`{name}` is a helper: call it, as in `{name}(x)`"),
                None => self.named_operand(name, None).map(Some),
            },
            ExprKind::Rust(rust) => self.rust_operand(rust, expr.span, names).map(Some),
            _ => Ok(None),
        }
    }

    /// The operand of this name. A function's parameter comes with what its signature says.
    pub fn named_operand(
        &mut self,
        name: &Name,
        declared: Option<(Plain, TypeId, Shape)>,
    ) -> Result<SlotId> {
        let identity = Identity::Path(name.text.clone(), name.context);
        self.add_operand(identity, &name.text, name.ident.to_token_stream(), name.span(), declared)
    }

    /// The operand that each call takes anew from the thread's generator.
    pub fn key_operand(&mut self, span: Span) -> Result<TensorId> {
        let declared = (Plain::Always, self.graph.types.plain(DType::F64), Shape::default());
        let tokens = quote!(__tensor_fn::draw_key());
        let slot = self.add_operand(Identity::Key, "key", tokens, span, Some(declared))?;
        Ok(self.slots[slot].tensor)
    }

    pub fn rust_operand(
        &mut self,
        rust: &'a RustExpr,
        span: Span,
        names: &Names<'a>,
    ) -> Result<SlotId> {
        let is_name = |root: &&Name| root.text == rust.text.trim_start_matches("r#");
        if let Some(name) = rust.root.as_ref().filter(is_name) {
            let parameter = names.iter().find_map(|(own, binding)| match binding {
                Binding::Parameter(slot, _) if own.is(name) => Some(*slot),
                _ => None,
            });
            return parameter.map_or_else(|| self.named_operand(name, None), Ok);
        }
        let inlined = self.calls.len() > 1;
        let identity = match &rust.root {
            Some(root) if !inlined => Identity::Path(rust.text.clone(), root.context),
            _ => Identity::Braces(rust, names.call),
        };
        let tokens = if inlined { self.in_caller(rust, span, names)? } else { rust.tokens.clone() };
        self.add_operand(identity, &rust.text, tokens, span, None)
    }

    /// An inlined function's Rust expression, with the parameters that it uses bound around it.
    fn in_caller(&self, rust: &RustExpr, span: Span, names: &Names<'a>) -> Result<TokenStream> {
        let (mut patterns, mut types, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let spell = |tokens, (name, ty): &(String, _)| replace(tokens, name, &self.spelled(*ty));
        let tokens = names.types.iter().fold(rust.tokens.clone(), spell);
        for (name, binding) in names.iter() {
            match binding {
                _ if !mentions(&rust.tokens, &name.text) => {}
                Binding::Parameter(_, Some((ty, value))) => {
                    patterns.push(&name.ident);
                    types.push(ty);
                    values.push(value);
                }
                Binding::Parameter(_, None) | Binding::Element(_) => bail!(
                    span,
                    "these braces use `{name}`, so a function that calls this one must pass a \
                     literal, a plain number, or an expression in braces for it"
                ),
                _ => {}
            }
        }
        if patterns.is_empty() {
            return Ok(tokens);
        }
        Ok(quote!({ let (#(#patterns,)*): (#(#types,)*) = (#(#values,)*); #tokens }))
    }

    /// A type as Rust writes it; `_` if the macro does not know it.
    pub fn spelled(&self, ty: TypeId) -> TokenStream {
        match self.graph.types.get(ty) {
            Type::Fixed(dtype) => dtype.name().parse().unwrap_or_default(),
            Type::Named(name) => self.obligations.named[name].clone(),
            _ => quote!(_),
        }
    }

    fn add_operand(
        &mut self,
        identity: Identity,
        text: &str,
        tokens: TokenStream,
        span: Span,
        declared: Option<(Plain, TypeId, Shape)>,
    ) -> Result<SlotId> {
        if let Some(operand) = self.operands.iter().find(|operand| operand.identity == identity) {
            return Ok(operand.slot);
        }
        let id = self.operands.len();
        if id == limits::OPERANDS {
            bail!(span, "a formula has at most {id} operands: split this one up");
        }
        let (plain, ty, shape) = declared.unwrap_or_else(|| {
            // A function's parameters have generic shapes, with which Rust could check nothing.
            let shape = match self.calls[..] {
                [] => Shape::typed(self.obligations.add(Witness::OfOperand("shape", id), span)),
                _ => Shape { front: FrontAxes::Unknown, axes: Vec::new() },
            };
            (Plain::Perhaps, self.graph.types.intern(Type::Operand(id)), shape)
        });
        let tensor = self.graph.operand(text, id, plain, ty);
        let slot = self.add_slot(Variable::new(text, tensor, ty, shape));
        self.operands.push(RustOperand { tokens, span, target: false, tensor, slot, identity });
        Ok(slot)
    }

    pub fn named_type(&mut self, name: &TypeName, names: &Names<'a>) -> TypeId {
        let last = name.text.rsplit("::").next().unwrap_or_default();
        if let Some(ty) = names.ty(&name.text) {
            ty
        } else if let Some(dtype) = DType::of_rust_name(last) {
            self.graph.types.fixed(dtype)
        } else {
            self.obligations.named.entry(name.text.clone()).or_insert_with(|| name.tokens.clone());
            let ty = self.graph.types.intern(Type::Named(name.text.clone()));
            let witness = self.obligations.add(Witness::Named(name.text.clone()), name.span);
            self.type_witnesses.insert(ty, witness);
            if self.calls.first().is_some_and(|root| root.is_float(&name.text)) {
                self.graph.types.learn_family(ty, Family::Float);
            }
            ty
        }
    }
}
