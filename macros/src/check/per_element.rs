//! Calls with indices in their arguments, as in `y[i, j] = swish(x[i, j]) * gain[j]`.
//!
//! A function that names no axis treats each element alike, so it can be applied to one.

use super::*;
use crate::syntax::{Assignment, Parameter, ParameterKind, Statement};

pub fn is_element_wise(function: &NamedFunction) -> bool {
    let takes_one = |at: &Parameter| at.kind != ParameterKind::Target && at.ty.axes.is_empty();
    let gives_one = !function.tuple && function.results[0].axes.is_empty();
    gives_one && function.parameters.iter().all(takes_one)
}

impl<'a> Checker<'a> {
    pub fn call_per_element(&mut self, call: Call<'a>, names: &Names<'a>) -> Result<DraftId> {
        let (Call { name, function, .. }, mut inner) = (call, self.names_for(call, names)?);
        for (parameter, argument) in call.tensors_first() {
            if self.has_indices(argument, names) {
                let wanted = self.wanted_type(parameter, &inner);
                let (draft, dtype) = self.one_element(argument, names, wanted)?;
                self.settle(parameter, dtype, argument.span, &mut inner);
                inner = inner.with(&parameter.name, Binding::Element(draft));
            } else {
                self.pass(parameter, argument, names, &mut inner)?;
            }
        }
        self.calls.push(function);
        let block = function.body.as_ref().map_err(Error::clone)?;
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
        let ty = self.named_type(&function.results[0].dtype, &inner);
        let draft = self.expression(last, &inner)?;
        let result = self.close_one(draft, Demand::meeting(Some(ty)))?;
        self.calls.pop();
        let rounded = self.graph.cast(result, ty);
        Ok(self.value_draft(rounded, name.span()))
    }

    fn one_element(
        &mut self,
        expr: &'a Expr,
        names: &Names<'a>,
        meets: Option<TypeId>,
    ) -> Result<(DraftId, TypeId)> {
        let draft = self.expression(expr, names)?;
        let class = self.close(&[draft], Demand::meeting(meets))?;
        let typed = self.draft(DraftKind::Value(class.nodes[0], class.integers), expr.span);
        self.drafts[typed].mentions = self.drafts[draft].mentions;
        Ok((if class.literal { draft } else { typed }, class.ty))
    }
}
