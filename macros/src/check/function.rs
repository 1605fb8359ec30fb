//! Named functions: the one being compiled, and those that it inlines.

use super::Checker;
use super::call::check_arity;
use super::names::{Binding, Names};
use super::shapes::Shape;
use super::signature::{Sizes, declared_shape};
use super::statement::tuple_items;
use super::variables::{SlotId, Variable};
use crate::error::{Error, Result, bail, count};
use crate::ir::{Family, Number, Plain, Rule, Source, TensorId, Type, TypeId};
use crate::limits;
use crate::syntax::{
    Block, Expr, ExprKind, Name, NamedFunction, Parameter, ParameterKind, TypeName,
};
use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote};

/// A call's results, and whether they are a tuple.
type Results = (Vec<Variable>, bool);

impl<'a> Checker<'a> {
    pub(super) fn definition(&self, name: &Name) -> Option<&'a NamedFunction> {
        self.functions.iter().find(|function| function.name.text == name.text)
    }

    pub(super) fn root_function(&mut self, definition: &'a NamedFunction) -> Result<()> {
        self.calls.push(definition);
        let mut names = Names::default();
        for generic in definition.generics.type_params().filter(|at| definition.is_float(at)) {
            let name = &generic.ident;
            let written = TypeName {
                tokens: name.to_token_stream(),
                text: name.to_string(),
                span: name.span(),
            };
            let ty = self.named_type(&written, &names);
            self.graph.types.learn_family(ty, Family::Float);
        }
        let mut arguments = Vec::new();
        for parameter in &definition.parameters {
            let slot = self.declare(parameter, &names)?;
            let rust = (quote!(_), parameter.name.ident.to_token_stream());
            names = names.with(&parameter.name, Binding::Parameter(slot, Some(rust)));
            arguments.push((slot, parameter.name.span()));
        }
        for result in self.body(definition, &arguments, names)? {
            self.add_result(&result)?;
        }
        Ok(())
    }

    /// Makes a parameter an operand.
    fn declare(&mut self, parameter: &'a Parameter, names: &Names<'a>) -> Result<SlotId> {
        let target = matches!(parameter.kind, ParameterKind::Target(_));
        let declared = match &parameter.kind {
            ParameterKind::Number(ty) => {
                (Plain::Always, self.plain_type(ty, names), Shape::default())
            }
            ParameterKind::Tensor(ty) | ParameterKind::Target(ty) => {
                let plain =
                    if target || !ty.axes.is_empty() { Plain::Never } else { Plain::Perhaps };
                (plain, self.named_type(&ty.dtype, names), declared_shape(ty))
            }
        };
        let slot = self.named_operand(&parameter.name, Some(declared))?;
        self.slots[slot].writable = target;
        let tensor = self.slots[slot].tensor;
        self.graph.rules.intern(match parameter.tensor().map(|ty| (ty.leading, ty.axes.len())) {
            None | Some((true, 0)) => return Ok(slot),
            Some((true, n)) => Rule::RankAtLeast(tensor, n),
            Some((false, n)) => Rule::Rank(tensor, n),
        });
        Ok(slot)
    }

    pub(super) fn plain_type(&mut self, name: &TypeName, names: &Names<'a>) -> TypeId {
        let of = self.named_type(name, names);
        self.graph.types.intern(Type::Plain(of))
    }

    /// Checks the arguments' shapes, the body, and the results.
    fn body(
        &mut self,
        definition: &'a NamedFunction,
        arguments: &[(SlotId, Span)],
        mut names: Names<'a>,
    ) -> Result<Vec<Variable>> {
        let mut sizes = Sizes::default();
        for (parameter, &(slot, span)) in definition.parameters.iter().zip(arguments) {
            if let Some(ty) = parameter.tensor() {
                let variable = self.slots[slot].clone();
                names = self.match_axes(&variable, ty, &mut sizes, span, &names)?;
                self.note_leading(&variable, ty, &mut sizes);
            }
        }
        let block = block_of(definition)?;
        let (inner, outputs) = self.statements(&block.statements, names.clone())?;
        let mut values: Vec<_> =
            outputs.iter().map(|at| (self.slots[at.slot].clone(), at.name.span())).collect();
        let mut span = definition.name.span();
        if let Some(last) = self.last_expression(block, &outputs)? {
            span = last.span;
            if let Some((results, _)) = self.function_results(last, &inner)? {
                values = results.into_iter().map(|result| (result, span)).collect();
            } else {
                for (at, item) in tuple_items(last).0.iter().enumerate() {
                    let ty =
                        definition.results.get(at).map(|ty| self.named_type(&ty.dtype, &names));
                    values.push((self.tensor_of(item, &inner, ty)?, item.span));
                }
            }
        }
        if values.len() != definition.results.len() {
            let declared = count(definition.results.len(), "result", "results");
            bail!(
                span,
                "`{}` declares {declared}, but its body gives {}",
                definition.name,
                values.len()
            );
        }
        let mut results = Vec::new();
        for ((value, span), ty) in values.into_iter().zip(&definition.results) {
            let dtype = self.named_type(&ty.dtype, &names);
            let mut result = self.meeting(value, dtype, span)?;
            names = self.match_axes(&result, ty, &mut sizes, span, &names)?;
            if ty.leading {
                result = self.with_leading(result, ty.axes.len(), &sizes, span)?;
            }
            results.push(Variable {
                name: format!("{}(..)", definition.name),
                rounds: true,
                ..result
            });
        }
        Ok(results)
    }

    /// Inlines the expression if it is a call of one of the block's functions.
    pub(super) fn function_results(
        &mut self,
        expr: &'a Expr,
        names: &Names<'a>,
    ) -> Result<Option<Results>> {
        let Some((name, definition, arguments)) = self.as_call(expr, names) else {
            return Ok(None);
        };
        self.check_call(name, definition, arguments)?;
        let mut inner = Names::for_call(self.budget.fresh());
        let mut slots = vec![None; arguments.len()];
        for (at, parameter, argument) in tensors_first(definition, arguments) {
            let slot = self.pass(definition, parameter, argument, names, &mut inner)?;
            if slots.iter().flatten().any(|&(earlier, _)| earlier == slot) {
                bail!(argument.span, "this tensor is passed as `&mut` twice");
            }
            slots[at] = Some((slot, argument.span));
        }
        let slots: Vec<_> = slots.into_iter().flatten().collect();
        for (parameter, &(slot, _)) in definition.parameters.iter().zip(&slots) {
            let rust = self.rust_argument(parameter, slot, &inner);
            inner = inner.with(&parameter.name, Binding::Parameter(slot, rust));
        }
        // Its statements cannot see the caller's indices, but a branch around the call guards them.
        let outer = self.enter(false, false);
        self.calls.push(definition);
        let results = self.body(definition, &slots, inner)?;
        self.calls.pop();
        self.leave(outer, None);
        Ok(Some((results, definition.tuple)))
    }

    fn as_call(
        &self,
        expr: &'a Expr,
        names: &Names<'a>,
    ) -> Option<(&'a Name, &'a NamedFunction, &'a [Expr])> {
        match &*expr.kind {
            ExprKind::Call(name, arguments) if names.helper(name).is_none() => {
                Some((name, self.definition(name)?, arguments))
            }
            _ => None,
        }
    }

    pub(super) fn check_call(
        &self,
        name: &Name,
        definition: &NamedFunction,
        arguments: &[Expr],
    ) -> Result<()> {
        if self.calls.iter().any(|&active| std::ptr::eq(active, definition)) {
            bail!(name.span(), "`{name}` calls itself, which cannot be inlined");
        }
        if self.calls.len() > limits::CALLS {
            bail!(name.span(), "functions call each other more than {} deep", limits::CALLS);
        }
        check_arity(name, definition.parameters.len(), arguments.len())
    }

    /// The slot that a parameter names. It also binds the generic type that the argument settles.
    pub(super) fn pass(
        &mut self,
        definition: &'a NamedFunction,
        parameter: &'a Parameter,
        argument: &'a Expr,
        names: &Names<'a>,
        inner: &mut Names<'a>,
    ) -> Result<SlotId> {
        let (names, span) = (&names.positional(false), argument.span);
        let (ty, target) = match &parameter.kind {
            ParameterKind::Number(ty) => {
                let ty = self.plain_type(ty, inner);
                let variable = self.tensor_of(argument, names, Some(ty))?;
                self.axes_of(&variable, (0, false), span)?;
                return Ok(self.add_slot(Variable {
                    shape: Shape::default(),
                    writable: false,
                    ..variable
                }));
            }
            ParameterKind::Tensor(ty) => (&ty.dtype, false),
            ParameterKind::Target(ty) => (&ty.dtype, true),
        };
        let dtype = self.wanted_type(definition, ty, inner);
        let slot = if target {
            let Some(slot) = self.slot(argument, names)? else {
                bail!(
                    span,
                    "`{}` is updated, so its argument must be the name of a tensor",
                    parameter.name
                );
            };
            self.make_target(slot, span)?;
            if let Some(dtype) = dtype {
                self.join_all(&[(dtype, span), (self.slots[slot].ty, span)]);
            }
            slot
        } else {
            let variable = self.tensor_of(argument, names, dtype)?;
            self.add_slot(Variable { writable: false, ..variable })
        };
        self.settle(definition, ty, self.slots[slot].ty, span, inner);
        Ok(slot)
    }

    /// The dtype that a signature asks for; none if it is a generic that no argument has settled yet.
    pub(super) fn wanted_type(
        &mut self,
        definition: &NamedFunction,
        ty: &TypeName,
        inner: &Names<'a>,
    ) -> Option<TypeId> {
        unsettled(definition, ty, inner).is_none().then(|| self.named_type(ty, inner))
    }

    /// Binds the generic that `ty` names to an argument's dtype, unless it is bound already.
    pub(super) fn settle(
        &mut self,
        definition: &'a NamedFunction,
        ty: &TypeName,
        dtype: TypeId,
        span: Span,
        inner: &mut Names<'a>,
    ) {
        if let Some(generic) = unsettled(definition, ty, inner) {
            if definition.is_float(generic) && self.graph.types.family(dtype) != Some(Family::Float)
            {
                self.require("need_float", dtype, span);
            }
            *inner = inner.with_type(&ty.text, dtype);
        }
    }

    /// The Rust type and value of a plain argument, for the callee's braces.
    pub(super) fn rust_argument(
        &self,
        parameter: &Parameter,
        slot: SlotId,
        inner: &Names<'a>,
    ) -> Option<(TokenStream, TokenStream)> {
        let ParameterKind::Number(name) = &parameter.kind else { return None };
        let ty = inner.ty(&name.text).map_or_else(|| name.tokens.clone(), |ty| self.spelled(ty));
        let tensor = self.slots[slot].tensor;
        let value = match self.operands.iter().find(|operand| operand.tensor == tensor) {
            Some(operand) => operand.tokens.clone(),
            None => match self.literal_in(tensor)? {
                Number::Int(value) if name.text == "bool" => (value != 0).to_token_stream(),
                Number::Int(value) => Literal::i128_unsuffixed(value).to_token_stream(),
                Number::Float(value) => Literal::f64_unsuffixed(value).to_token_stream(),
            },
        };
        Some((ty, value))
    }

    fn literal_in(&self, tensor: TensorId) -> Option<Number> {
        match self.graph.tensors[tensor].source {
            Source::Map(_, value) => self.graph.number(value),
            _ => None,
        }
    }

    /// As [`Self::function_results`], inside an expression.
    pub(super) fn single_result(
        &mut self,
        expr: &'a Expr,
        names: &Names<'a>,
    ) -> Result<Option<Variable>> {
        let Some((name, definition, _)) = self.as_call(expr, names) else { return Ok(None) };
        if definition.parameters.iter().any(|at| matches!(at.kind, ParameterKind::Target(_))) {
            bail!(name.span(), "`{name}` updates a tensor, so call it in a statement of its own");
        }
        if definition.tuple {
            bail!(
                name.span(),
                "`{name}` does not give one tensor: take its results with `let (a, b) = ..`"
            );
        }
        Ok(self.function_results(expr, names)?.and_then(|(mut results, _)| results.pop()))
    }
}

/// Each parameter with its place and argument. Numbers come last, since tensors settle generics.
pub fn tensors_first<'a>(
    definition: &'a NamedFunction,
    arguments: &'a [Expr],
) -> Vec<(usize, &'a Parameter, &'a Expr)> {
    let pairs = definition.parameters.iter().zip(arguments).enumerate();
    let mut all: Vec<_> =
        pairs.map(|(at, (parameter, argument))| (at, parameter, argument)).collect();
    all.sort_by_key(|(_, parameter, _)| parameter.tensor().is_none());
    all
}

fn unsettled<'a>(
    definition: &'a NamedFunction,
    ty: &TypeName,
    inner: &Names<'_>,
) -> Option<&'a syn::TypeParam> {
    let generic = definition.generics.type_params().find(|generic| generic.ident == ty.text);
    generic.filter(|_| inner.ty(&ty.text).is_none())
}

/// The body, or the mistake in it.
pub fn block_of(definition: &NamedFunction) -> Result<&Block> {
    definition.body.as_ref().map_err(Error::clone)
}
