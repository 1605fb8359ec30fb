//! Statements that define tensors, and the results of a formula.

use super::Checker;
use super::class::{Demand, TermKind};
use super::names::{Binding, Names};
use super::variables::{SlotId, Variable};
use crate::error::{Result, bail};
use crate::ir::{self, Source, TypeId};
use crate::limits;
use crate::syntax::{Assignment, Block, Expr, ExprKind, Name, Range, Statement, Subscripts};
use proc_macro2::Span;

/// A new output, bound in the caller's scope.
pub struct Output {
    pub name: Name,
    pub mutable: Option<Span>,
    pub slot: SlotId,
}

impl<'a> Checker<'a> {
    /// Returns the names in force after the statements, and the new outputs.
    pub(super) fn statements(
        &mut self,
        statements: &'a [Statement],
        mut names: Names<'a>,
    ) -> Result<(Names<'a>, Vec<Output>)> {
        let mut outputs = Vec::new();
        for statement in statements {
            self.budget.statements += 1;
            if self.budget.statements > limits::STATEMENTS {
                let limit = limits::STATEMENTS;
                bail!(
                    statement.span(),
                    "a formula has at most {limit} statements: split this one up"
                );
            }
            match statement {
                Statement::Output(assignment, mutable) => {
                    let slot = self.output(assignment, &outputs, &names)?;
                    names = names.with(&assignment.name, Binding::Variable(slot));
                    outputs.push(Output { name: assignment.name.clone(), mutable: *mutable, slot });
                }
                Statement::Let(assignment) => {
                    let variable = self.assigned(assignment, &names)?;
                    names =
                        names.with(&assignment.name, Binding::Variable(self.add_slot(variable)));
                }
                Statement::Unpack(patterns, value) => {
                    let (values, _) = self.last_values(value, &names)?;
                    if values.len() != patterns.len() {
                        bail!(
                            value.span,
                            "this has {} values for {} names",
                            values.len(),
                            patterns.len()
                        );
                    }
                    for (name, value) in patterns.iter().zip(values) {
                        let variable =
                            Variable { name: name.text.clone(), writable: true, ..value };
                        names = names.with(name, Binding::Variable(self.add_slot(variable)));
                    }
                }
                Statement::Helper(name, parameters, body) => {
                    names = names.with(name, self.helper(parameters, body, &names));
                }
                Statement::Update(update) => self.update(update, &names)?,
                Statement::Call(call) => {
                    if self.function_results(call, &names)?.is_none() {
                        bail!(
                            call.span,
                            "this value is not used: name it with `y = ..`, or remove the `;`"
                        );
                    }
                }
            }
        }
        Ok((names, outputs))
    }

    fn output(
        &mut self,
        assignment: &'a Assignment,
        earlier: &[Output],
        names: &Names<'a>,
    ) -> Result<SlotId> {
        let name = &assignment.name;
        if earlier.iter().any(|output| output.name.is(name)) {
            bail!(
                name.span(),
                "`{name}` is an output already: to overwrite it, write `*{name} = ..`"
            );
        }
        let variable = self.assigned(assignment, names)?;
        if self.operands.iter().any(|operand| operand.is_named(name)) && self.calls.len() < 2 {
            bail!(
                name.span(),
                "`{name}` is an operand of this formula, so a new output cannot take its name: to \
                 overwrite it, write `*{name} = ..`"
            );
        }

        Ok(self.add_slot(Variable { rounds: true, untyped: None, ..variable }))
    }

    fn is_operand(&self, variable: &Variable) -> bool {
        matches!(self.graph.tensors[variable.tensor].source, Source::Operand(..))
    }

    fn assigned(&mut self, assignment: &'a Assignment, names: &Names<'a>) -> Result<Variable> {
        let Assignment { name, subscripts, value } = assignment;
        let defined = self.graph.tensors.len();
        let variable = match subscripts {
            Some(_) => self.define(subscripts.as_ref(), value, names, None)?,
            None => match self.function_results(value, names)? {
                Some((mut results, false)) => results.remove(0),
                Some(_) => bail!(value.span, "this gives a tuple: write `let (a, b) = ..`"),
                None => self.tensor_of(value, names, None)?,
            },
        };
        // The statement's reductions take its name: `top` in `let top = max(x)`, and else `top_max`.
        let is_named = |tensor: &ir::Tensor| ir::ReductionRow::named(&tensor.name).is_none();
        let value = self.graph.tensors[variable.tensor].source.values().pop();
        let read = value.and_then(|value| match self.graph.node(value) {
            ir::Node::Read(read) => Some(read.tensor),
            _ => None,
        });
        for (id, tensor) in self.graph.tensors.iter_mut().enumerate().skip(defined) {
            if matches!(tensor.source, Source::Reduce(..)) && !is_named(tensor) {
                let kind = if read == Some(id) { "" } else { &format!("_{}", tensor.name) };
                tensor.name = format!("{name}{kind}");
            }
        }
        if variable.tensor >= defined && !self.is_operand(&variable) {
            self.graph.tensors[variable.tensor].name.clone_from(&name.text);
        }
        Ok(Variable { name: name.text.clone(), writable: true, ..variable })
    }

    /// An expression as a whole tensor, which `meets` a type if one is given.
    pub(super) fn tensor_of(
        &mut self,
        expr: &'a Expr,
        names: &Names<'a>,
        meets: Option<TypeId>,
    ) -> Result<Variable> {
        let is_size = matches!(&*expr.kind, ExprKind::Name(name)
            if names.tensor(name).is_none() && matches!(names.value(name), Some(Binding::Axis(_))));
        let variable = match if is_size { None } else { self.slot(expr, names)? } {
            Some(slot) => self.slots[slot].clone(),
            None => match self.single_result(expr, names)? {
                Some(variable) => variable,
                None => return self.define(None, expr, names, meets),
            },
        };
        match meets {
            Some(ty) => self.meeting(variable, ty, expr.span),
            None => Ok(variable),
        }
    }

    /// The variable, converted if it is a plain number and `ty` is not.
    pub(super) fn meeting(
        &mut self,
        variable: Variable,
        ty: TypeId,
        span: Span,
    ) -> Result<Variable> {
        let types = &self.graph.types;
        if types.is_strong(ty) && !types.is_strong(variable.ty) {
            return self.copy(&variable, Some(ty), span);
        }
        self.join_all(&[(ty, span), (variable.ty, span)]);
        Ok(variable)
    }

    /// A new map with the variable's elements.
    pub(super) fn copy(
        &mut self,
        variable: &Variable,
        meets: Option<TypeId>,
        span: Span,
    ) -> Result<Variable> {
        let (scope, term) = match self.graph.tensors[variable.tensor].source.clone() {
            Source::Map(scope, value) => {
                let fits = variable.fits.clone();
                let own = self.term(TermKind::Value(value, fits), span);
                (scope, variable.untyped.unwrap_or(own))
            }
            _ => {
                let outer = self.enter(false, false);
                let term = self.whole(variable, span)?;
                let leading = self.broadcast_leading();
                self.leave(outer, leading);
                (ir::Scope { leading, indices: Vec::new() }, term)
            }
        };
        let class = self.close(&[term], Demand::meeting(meets))?;
        let tensor = self.graph.define(&variable.name, Source::Map(scope, class.nodes[0]));
        Ok(Variable { tensor, ty: class.ty, fits: class.fits, untyped: None, ..variable.clone() })
    }

    /// Defines a map, over the indices on the left of its statement if it has any.
    fn define(
        &mut self,
        subscripts: Option<&'a Subscripts>,
        value: &'a Expr,
        names: &Names<'a>,
        meets: Option<TypeId>,
    ) -> Result<Variable> {
        let outer = self.enter(subscripts.is_some() || self.has_indices(value, names), false);
        let indices = subscripts.map_or(Ok(Vec::new()), new_indices)?;
        let inner = self.open_indices(&indices, false, &names.positional(false))?;
        for (open, (_, range)) in self.frame.open.iter().zip(&indices) {
            if let (Some(range), Some((start, _))) = (range, &self.graph.sizes[open.size].range)
                && !start.is_empty()
            {
                bail!(
                    range.start.span,
                    "a new tensor's range starts at 0; only an update's picks a part"
                );
            }
        }
        let term = self.right_side(value, &inner)?;
        let class = self.close(&[term], Demand::meeting(meets))?;
        self.check_dots(subscripts)?;
        let (mut scope, mut axes) = self.close_indices(0)?;
        scope.leading = self.broadcast_leading();
        let mut shape = self.leave(outer, scope.leading).shape;
        shape.axes.append(&mut axes);
        let tensor = self.graph.define("result", Source::Map(scope, class.nodes[0]));
        let untyped = class.literal.then_some(term);
        Ok(Variable {
            fits: class.fits,
            untyped,
            ..Variable::new("result", tensor, class.ty, shape)
        })
    }

    /// Fails if the right side has leading axes and the left has no room for them.
    pub(super) fn check_dots(&self, left: Option<&Subscripts>) -> Result<()> {
        match (left, self.frame.dots) {
            (Some(left), Some(dots)) if left.leading.is_none() => {
                bail!(dots, "the left side needs `..` too, to hold these leading axes")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn last_expression(
        &self,
        block: &'a Block,
        outputs: &[Output],
    ) -> Result<Option<&'a Expr>> {
        match (&block.last, outputs) {
            (Some(last), [Output { name, .. }, ..]) => bail!(
                last.span,
                "new outputs and a last expression do not mix: write `let {name} = ..`, or name \
                 this value too"
            ),
            (last, _) => Ok(last.as_ref()),
        }
    }

    /// The values of an expression that may be a tuple, and whether it is one.
    pub(super) fn last_values(
        &mut self,
        expr: &'a Expr,
        names: &Names<'a>,
    ) -> Result<(Vec<Variable>, bool)> {
        if let Some(results) = self.function_results(expr, names)? {
            return Ok(results);
        }
        let (items, tuple) = tuple_items(expr);
        let values = items.iter().map(|item| self.tensor_of(item, names, None));
        Ok((values.collect::<Result<_>>()?, tuple))
    }

    pub(super) fn add_result(&mut self, variable: &Variable) -> Result<()> {
        // The store rounds, so the value need not.
        let unrounded = Variable { rounds: false, untyped: None, ..variable.clone() };
        let result = self.copy(&unrounded, None, Span::call_site())?;
        self.graph.results.push(result.tensor);
        Ok(())
    }
}

pub fn tuple_items(expr: &Expr) -> (&[Expr], bool) {
    match &*expr.kind {
        ExprKind::Tuple(items) => (items, true),
        _ => (std::slice::from_ref(expr), false),
    }
}

/// The indices in the brackets of a new tensor.
fn new_indices(subscripts: &Subscripts) -> Result<Vec<(&Name, Option<&Range>)>> {
    let indices = subscripts.positions.iter().map(|subscript| match &*subscript.position.kind {
        ExprKind::Name(name) => Ok((name, subscript.range.as_ref())),
        _ => bail!(
            subscript.position.span,
            "a new tensor takes only plain indices; to write to positions of an existing one, use \
             `*y[..] =` or `y[..] +=`"
        ),
    });
    indices.collect()
}
