//! `grad` and `jvp`. Both append definitions to the formula, which can then be differentiated again.

use super::*;
use crate::autodiff::{self, Seed};
use crate::ir::Domain;

/// The temporaries that derivatives are taken by. Each must stay a tensor of its own, where others are
/// written into their readers. Only a first check of the whole formula tells which they are.
#[derive(Default)]
pub struct Variables {
    /// How many bindings have been made.
    count: usize,
    wanted: Vec<usize>,
    /// What the first check wanted, and the tensors of those bindings so far.
    known: Vec<usize>,
    tensors: Vec<TensorId>,
}

impl Variables {
    pub fn for_second_check(&self) -> Option<Self> {
        (!self.wanted.is_empty()).then(|| Self { known: self.wanted.clone(), ..Self::default() })
    }

    pub fn holds(&self, tensor: TensorId) -> bool {
        self.tensors.contains(&tensor)
    }

    /// Numbers the binding of a tensor that no other name has.
    pub fn number(&mut self, tensor: TensorId) -> usize {
        if self.known.contains(&self.count) {
            self.tensors.push(tensor);
        }
        self.count += 1;
        self.count - 1
    }
}

impl<'a> Checker<'a> {
    /// Numbers a binding whose tensor other names may have too. A derivative by it must not see those.
    pub fn numbered_alias(&mut self, mut variable: Variable, span: Span) -> Result<Variable> {
        if self.variables.known.contains(&self.variables.count) {
            variable = self.copy(&variable, None, span)?;
        }
        Ok(Variable { binding: Some(self.variables.number(variable.tensor)), ..variable })
    }

    /// `grad(y, x)`
    pub fn grad(
        &mut self,
        name: &Name,
        arguments: &'a [Expr],
        names: &Names<'a>,
    ) -> Result<DraftId> {
        call::check_arity(name, 2, arguments.len())?;
        let (y, x) = self.result_and_variable(name, arguments, names)?;
        let one = self.graph.integer(1, y.ty);
        let gradient = autodiff::pull_back(&mut self.graph, y.tensor, Seed::Own(one), x.tensor)?;
        self.whole(&Variable::new(&name.text, gradient, x.ty, x.shape), name.span())
    }

    /// `jvp(y, x, v)`. A gradient is linear in its seed, so its own gradient by that seed goes forwards.
    pub fn jvp(
        &mut self,
        name: &Name,
        arguments: &'a [Expr],
        names: &Names<'a>,
    ) -> Result<DraftId> {
        call::check_arity(name, 3, arguments.len())?;
        let (y, x) = self.result_and_variable(name, arguments, names)?;
        let (v, span) = (
            self.tensor_of(&arguments[2], &names.positional(false), Some(x.ty))?,
            arguments[2].span,
        );
        self.obligations.accepts(&x.shape, &v.shape, &x.name, span)?;
        let outer = self.enter(false, false);
        let direction = self.whole(&v, span)?;
        let direction = self.close_one(direction, Demand::default())?;
        let leading = self.broadcast_leading();
        self.leave(outer, leading);

        let graph = &mut self.graph;
        let (scope, one) = (graph.scope_of(y.tensor), graph.integer(1, y.ty));
        let seed = graph.define("seed", Source::Map(scope.clone(), one));
        let of_y = Seed::Own(graph.read_whole(seed, &scope));
        let gradient = autodiff::pull_back(graph, y.tensor, of_y, x.tensor)?;
        graph.tensors[gradient].name = format!("the direction of {}", x.name);
        if let Some(leading) = leading {
            graph.rules.intern(Rule::Fits(leading, (gradient, 0)));
        }
        let derivative = autodiff::pull_back(graph, gradient, Seed::Broadcast(direction), seed)?;
        self.whole(&Variable::new(&name.text, derivative, y.ty, y.shape), name.span())
    }

    /// The first two arguments: what is differentiated, and by what.
    fn result_and_variable(
        &mut self,
        name: &Name,
        arguments: &'a [Expr],
        names: &Names<'a>,
    ) -> Result<(Variable, Variable)> {
        let names = &names.positional(false);
        let Some(slot) = self.slot(&arguments[1], names)? else {
            bail!(
                arguments[1].span,
                "`{name}` differentiates by a whole operand, parameter or temporary: name this with \
                 `let`, and index the result, as in `{name}(y, x{})[i]`",
                if arguments.len() > 2 { ", v" } else { "" }
            );
        };
        let (x, y) = (self.slots[slot].clone(), self.tensor_of(&arguments[0], names, None)?);
        self.variables.wanted.extend(x.binding);
        for (variable, argument) in [&y, &x].into_iter().zip(arguments) {
            let zero = self.graph.integer(0, variable.ty);
            let draft = self.value_draft(zero, argument.span);
            self.close_one(draft, Demand::domain(Domain::Float, argument.span))?;
        }
        Ok((y, x))
    }
}
