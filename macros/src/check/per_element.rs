//! Calls with indices in their arguments, as in `y[i, j] = swish(x[i, j]) * gain[j]`.
//!
//! A function that names no axis treats each element alike, so it can be applied to one.

use super::Checker;
use super::class::{Demand, TermId, TermKind};
use super::function::{block_of, tensors_first};
use super::names::{Binding, Names};
use crate::error::{Result, bail};
use crate::ir::TypeId;
use crate::syntax::{Assignment, Expr, Name, NamedFunction, ParameterKind, Statement};

pub fn is_element_wise(definition: &NamedFunction) -> bool {
    let parameters = definition.parameters.iter().all(|parameter| match &parameter.kind {
        ParameterKind::Number(_) => true,
        ParameterKind::Tensor(ty) => ty.axes.is_empty(),
        ParameterKind::Target(_) => false,
    });
    parameters
        && !definition.tuple
        && definition.results.iter().all(|result| result.axes.is_empty())
}

impl<'a> Checker<'a> {
    pub(super) fn call_per_element(
        &mut self,
        name: &Name,
        definition: &'a NamedFunction,
        arguments: &'a [Expr],
        names: &Names<'a>,
    ) -> Result<TermId> {
        self.check_call(name, definition, arguments)?;
        let mut inner = self.pass_elements(definition, arguments, names)?;
        self.calls.push(definition);
        let block = block_of(definition)?;
        let refusal =
            || bail!(name.span(), "`{name}` works on whole tensors, so pass it no indices");
        for statement in &block.statements {
            inner = match statement {
                Statement::Let(Assignment { name, subscripts: None, value }) => {
                    inner.with(name, Binding::Element(self.one_element(value, &inner, None)?.0))
                }
                Statement::Helper(name, parameters, body) => {
                    inner.with(name, self.helper(parameters, body, &inner))
                }
                _ => return refusal(),
            };
        }
        let Some(last) = &block.last else { return refusal() };
        let ty = self.named_type(&definition.results[0].dtype, &inner);
        let term = self.expression(last, &inner)?;
        let result = self.close_one(term, Demand::meeting(Some(ty)))?;
        self.calls.pop();
        let rounded = self.graph.cast(result, ty);
        Ok(self.value_term(rounded, name.span()))
    }

    fn pass_elements(
        &mut self,
        definition: &'a NamedFunction,
        arguments: &'a [Expr],
        names: &Names<'a>,
    ) -> Result<Names<'a>> {
        let mut inner = Names::for_call(self.budget.fresh());
        for (_, parameter, argument) in tensors_first(definition, arguments) {
            let binding = match &parameter.kind {
                _ if !self.has_indices(argument, names) => {
                    let slot = self.pass(definition, parameter, argument, names, &mut inner)?;
                    Binding::Parameter(slot, self.rust_argument(parameter, slot, &inner))
                }
                ParameterKind::Number(ty) => {
                    let ty = self.plain_type(ty, &inner);
                    Binding::Element(self.one_element(argument, names, Some(ty))?.0)
                }
                ParameterKind::Tensor(ty) | ParameterKind::Target(ty) => {
                    let wanted = self.wanted_type(definition, &ty.dtype, &inner);
                    let (term, dtype) = self.one_element(argument, names, wanted)?;
                    self.settle(definition, &ty.dtype, dtype, argument.span, &mut inner);
                    Binding::Element(term)
                }
            };
            inner = inner.with(&parameter.name, binding);
        }
        Ok(inner)
    }

    fn one_element(
        &mut self,
        expr: &'a Expr,
        names: &Names<'a>,
        meets: Option<TypeId>,
    ) -> Result<(TermId, TypeId)> {
        let term = self.expression(expr, names)?;
        let class = self.close(&[term], Demand::meeting(meets))?;
        let typed = self.term(TermKind::Value(class.nodes[0], class.fits), expr.span);
        Ok((if class.literal { term } else { typed }, class.ty))
    }
}
