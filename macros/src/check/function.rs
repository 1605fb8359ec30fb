//! Named functions: the one being compiled, and those that it inlines.

use super::*;
use crate::ir::{Plain, Type};
use crate::syntax::{Parameter, ParameterKind, TypeName};
use proc_macro2::Literal;
use quote::{ToTokens, quote};

/// A call of one of the block's functions.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub name: &'a Name,
    pub function: &'a NamedFunction,
    pub arguments: &'a [Expr],
}

impl<'a> Call<'a> {
    /// Each parameter with its argument. Numbers come last, since tensors settle generics.
    pub fn tensors_first(self) -> Vec<(&'a Parameter, &'a Expr)> {
        let mut pairs: Vec<_> = self.function.parameters.iter().zip(self.arguments).collect();
        pairs.sort_by_key(|(parameter, _)| parameter.kind == ParameterKind::Number);
        pairs
    }
}

impl<'a> Checker<'a> {
    pub fn as_call(&self, expr: &'a Expr, names: &Names<'a>) -> Option<Call<'a>> {
        let ExprKind::Call(name, arguments) = &*expr.kind else { return None };
        let function = self.functions.iter().find(|function| function.name.text == name.text)?;
        names.helper(name).is_none().then_some(Call { name, function, arguments })
    }

    /// Checks the function that is being compiled, whose parameters are the operands.
    pub fn root_function(&mut self, function: &'a NamedFunction) -> Result<()> {
        self.calls.push(function);
        let (mut names, mut arguments) = (Names::default(), Vec::new());
        for parameter @ Parameter { name, .. } in &function.parameters {
            let slot = self.declare(parameter)?;
            let rust = (quote!(_), name.ident.to_token_stream());
            names = names.with(name, Binding::Parameter(slot, Some(rust)));
            arguments.push((parameter, slot, name.span()));
        }
        self.body(function, &arguments, names)?
            .iter()
            .try_for_each(|at| self.add_result(&at.0, false))
    }

    fn declare(&mut self, parameter @ Parameter { name, ty, kind }: &Parameter) -> Result<SlotId> {
        let plain = match kind {
            ParameterKind::Number => Plain::Always,
            ParameterKind::Tensor if ty.axes.is_empty() => Plain::Perhaps,
            ParameterKind::Tensor | ParameterKind::Target => Plain::Never,
        };
        let dtype = self.parameter_type(parameter, &Names::default());
        let slot = self.named_operand(name, Some((plain, dtype, Shape::declared(ty))))?;
        self.slots[slot].writable = *kind == ParameterKind::Target;
        let (tensor, n) = (self.slots[slot].tensor, ty.axes.len());
        if *kind != ParameterKind::Number && (n > 0 || !ty.leading) {
            let rank = if ty.leading { Rule::RankAtLeast } else { Rule::Rank };
            self.graph.rules.intern(rank(tensor, n));
        }
        Ok(slot)
    }

    fn parameter_type(&mut self, parameter: &Parameter, inner: &Names<'a>) -> TypeId {
        let dtype = self.named_type(&parameter.ty.dtype, inner);
        match parameter.kind {
            ParameterKind::Number => self.graph.types.intern(Type::Plain(dtype)),
            ParameterKind::Tensor | ParameterKind::Target => dtype,
        }
    }

    /// Checks the arguments' shapes, the body, and the results.
    fn body(
        &mut self,
        function: &'a NamedFunction,
        arguments: &[(&'a Parameter, SlotId, Span)],
        mut names: Names<'a>,
    ) -> Result<Vec<(Variable, Span)>> {
        let (NamedFunction { name, results, .. }, mut axes) = (function, SignatureAxes::default());
        for &(Parameter { ty, kind, .. }, slot, span) in arguments {
            let variable = self.slots[slot].clone();
            if *kind != ParameterKind::Number {
                names = self.match_axes(&variable, ty, &mut axes, span, names)?;
            }
            if ty.leading && !variable.shape.is_scalar() {
                axes.leading.push((self.graph.shape_source(variable.tensor), ty.axes.len()));
            }
        }
        let block = function.body.as_ref().map_err(Error::clone)?;
        let dtypes: Vec<_> = results.iter().map(|ty| self.named_type(&ty.dtype, &names)).collect();
        let Values { mut items, .. } = self.block(block, names.clone(), &dtypes)?;
        if items.len() != results.len() {
            let (declared, given) = (count(results.len(), "result", "results"), items.len());
            let span = block.last.as_ref().map_or(name.span(), |last| last.span);
            bail!(span, "`{name}` declares {declared}, but its body gives {given}");
        }
        for (((value, span), ty), dtype) in items.iter_mut().zip(results).zip(dtypes) {
            let mut result = self.meeting(value.clone(), dtype, *span)?;
            names = self.match_axes(&result, ty, &mut axes, *span, names)?;
            if ty.leading {
                self.give_leading_axes(&mut result, ty.axes.len(), &axes, *span)?;
            }
            *value = Variable { name: format!("{name}(..)"), rounds: true, ..result };
        }
        Ok(items)
    }

    /// Inlines a call whose arguments are whole tensors.
    pub fn inline(&mut self, call: Call<'a>, names: &Names<'a>) -> Result<Values> {
        let (mut inner, mut passed) = (self.names_for(call, names)?, Vec::new());
        for (parameter, argument) in call.tensors_first() {
            let slot = self.pass(parameter, argument, names, &mut inner)?;
            if passed.iter().any(|&(_, earlier, _)| earlier == slot) {
                bail!(argument.span, "this tensor is passed as `&mut` twice");
            }
            passed.push((parameter, slot, argument.span));
        }
        // Its statements cannot see the caller's indices, but a branch around the call guards them.
        let outer = self.enter(false, false);
        self.calls.push(call.function);
        let results = self.body(call.function, &passed, inner)?;
        self.calls.pop();
        self.leave(outer, None);
        let items = results.into_iter().map(|(result, _)| (result, call.name.span())).collect();
        Ok(Values { items, tuple: call.function.tuple })
    }

    /// As [`Self::inline`], inside an expression.
    pub fn inline_as_value(&mut self, call: Call<'a>, names: &Names<'a>) -> Result<Variable> {
        let (Call { name, function, .. }, span) = (call, call.name.span());
        if function.parameters.iter().any(|parameter| parameter.kind == ParameterKind::Target) {
            bail!(span, "`{name}` updates a tensor, so call it in a statement of its own");
        } else if function.tuple {
            bail!(span, "`{name}` does not give one tensor: write `let (a, b) = ..`");
        }
        Ok(self.inline(call, names)?.items.remove(0).0)
    }

    /// Checks that a call can be inlined, and gives the names that its function starts with: none.
    pub fn names_for(
        &mut self,
        Call { name, function, arguments }: Call<'a>,
        caller: &Names<'a>,
    ) -> Result<Names<'a>> {
        if self.calls.iter().any(|&active| std::ptr::eq(active, function)) {
            bail!(name.span(), "`{name}` calls itself, which cannot be inlined");
        } else if self.calls.len() > limits::CALLS {
            bail!(name.span(), "functions call each other more than {} deep", limits::CALLS);
        }
        call::check_arity(name, function.parameters.len(), arguments.len())?;
        Ok(Names::for_call(function, self.usage.fresh(), self.copy_for(name, caller)))
    }

    /// Binds a parameter in `inner`, with any generic type that its argument settles.
    pub fn pass(
        &mut self,
        parameter @ Parameter { name, ty, kind }: &'a Parameter,
        argument: &'a Expr,
        names: &Names<'a>,
        inner: &mut Names<'a>,
    ) -> Result<SlotId> {
        let (names, span) = (&names.positional(false), argument.span);
        let dtype = self.wanted_type(parameter, inner);
        let slot = if *kind == ParameterKind::Target {
            let Some(slot) = self.slot(argument, names)? else {
                bail!(span, "`{name}` is updated, so its argument must be the name of a tensor");
            };
            self.make_target(slot, span)?;
            if let Some(dtype) = dtype {
                self.join_all(&[(dtype, span), (self.slots[slot].ty, span)]);
            }
            slot
        } else {
            let mut variable = self.tensor_of(argument, names, dtype)?;
            if *kind == ParameterKind::Number {
                variable.shape = self.axes_of(&variable, (0, false), span)?.0;
            }
            self.add_slot(Variable { writable: false, ..variable })
        };
        self.settle(parameter, self.slots[slot].ty, span, inner);
        let is_number = *kind == ParameterKind::Number;
        let rust = is_number.then(|| self.rust_argument(&ty.dtype, slot, inner)).flatten();
        if *kind != ParameterKind::Target {
            self.slots[slot] = self.numbered_alias(self.slots[slot].clone(), span)?;
        }
        *inner = inner.with(name, Binding::Parameter(slot, rust));
        Ok(slot)
    }

    /// The dtype that a parameter asks for; none if it is a generic that its argument settles.
    pub fn wanted_type(&mut self, parameter: &Parameter, inner: &Names<'a>) -> Option<TypeId> {
        (!inner.is_settled_by(parameter)).then(|| self.parameter_type(parameter, inner))
    }

    /// Binds a parameter's generic type to its argument's dtype, unless it is bound already.
    pub fn settle(&mut self, parameter: &Parameter, ty: TypeId, span: Span, inner: &mut Names<'a>) {
        let generic = &parameter.ty.dtype.text;
        if inner.is_settled_by(parameter) {
            let is_float = inner.function.is_some_and(|function| function.is_float(generic));
            if is_float && self.graph.types.family(ty) != Some(Family::Float) {
                self.require("need_float", ty, span);
            }
            *inner = inner.with_type(generic, ty);
        }
    }

    /// The Rust type and value of a plain argument, for the callee's braces.
    fn rust_argument(&self, ty: &TypeName, slot: SlotId, inner: &Names<'a>) -> Option<RustValue> {
        let tensor = self.slots[slot].tensor;
        let value = match self.graph.tensors[tensor].source {
            Source::Operand(operand, _) => self.operands[operand].tokens.clone(),
            Source::Map(_, value) => match self.graph.number(value)? {
                Number::Int(value) if ty.text == "bool" => (value != 0).to_token_stream(),
                Number::Int(value) => Literal::i128_unsuffixed(value).to_token_stream(),
                Number::Float(value) => Literal::f64_unsuffixed(value).to_token_stream(),
            },
            _ => return None,
        };
        Some((inner.ty(&ty.text).map_or_else(|| ty.tokens.clone(), |ty| self.spelled(ty)), value))
    }
}
