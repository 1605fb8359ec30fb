//! Calls: of helpers, of the block's functions, and of the language's own.

use super::Checker;
use super::class::TermId;
use super::names::{Argument, Binding, Helper, Names};
use super::per_element::is_element_wise;
use super::suggest::nearest;
use crate::error::{Error, Result, bail, count};
use crate::ir::{Function, Node, REDUCTIONS, ReductionRow, Scope};
use crate::syntax::{Expr, ExprKind, Name};
use std::cell::Cell;
use std::rc::Rc;

impl<'a> Checker<'a> {
    pub(super) fn call(
        &mut self,
        expr: &'a Expr,
        name: &'a Name,
        arguments: &'a [Expr],
        names: &Names<'a>,
    ) -> Result<TermId> {
        if let Some(helper) = names.helper(name) {
            check_arity(name, helper.parameters.len(), arguments.len())?;
            let inner = self.bind_arguments(&helper, arguments, names);
            return self.expression(helper.body, &inner);
        }
        if let Some(definition) = self.definition(name) {
            let per_element = is_element_wise(definition)
                && arguments.iter().any(|argument| self.has_indices(argument, names));
            return if per_element {
                self.call_per_element(name, definition, arguments, names)
            } else {
                self.variable(expr, names)
            };
        }
        match (Function::callable(&name.text), ReductionRow::named(&name.text), arguments) {
            (_, Some(row), [body]) => self.whole_reduction(row, name.span(), body, names),
            (Some(function), ..) => {
                check_arity(name, function.row().parameters.len(), arguments.len())?;
                self.apply(function, arguments, name.span(), names)
            }
            (_, Some(_), _) => Err(not_by_axis(name)),
            _ if name.text == "len" => self.len(name, arguments, names),
            _ => Err(self.unknown_function(name, names)),
        }
    }

    pub(super) fn helper(
        &self,
        parameters: &'a [Name],
        body: &'a Expr,
        names: &Names<'a>,
    ) -> Binding<'a> {
        let has_indices = self.has_indices(body, names);
        Binding::Helper(Rc::new(Helper { parameters, body, names: names.clone(), has_indices }))
    }

    fn bind_arguments(
        &self,
        helper: &Helper<'a>,
        arguments: &'a [Expr],
        names: &Names<'a>,
    ) -> Names<'a> {
        let mut inner = helper.names.called_from(names);
        for (parameter, expr) in helper.parameters.iter().zip(arguments) {
            inner = inner.with(parameter, self.deferred(expr, names));
        }
        inner
    }

    /// A `let` inside braces binds its name as a helper binds a parameter.
    pub(super) fn local_binding(
        &mut self,
        name: &'a Name,
        value: &'a Expr,
        rest: &'a Expr,
        names: &Names<'a>,
    ) -> Result<TermId> {
        self.expression(rest, &names.with(name, self.deferred(value, names)))
    }

    /// Binds a name to an expression that is checked where the name is used.
    fn deferred(&self, expr: &'a Expr, names: &Names<'a>) -> Binding<'a> {
        if let ExprKind::Name(name) = &*expr.kind
            && let Some(binding @ Binding::Argument(_)) = names.value(name)
        {
            return binding.clone();
        }
        let has_indices = self.has_indices(expr, names);
        let argument =
            Argument { expr, names: names.clone(), has_indices, cached: Cell::new(None) };
        Binding::Argument(Rc::new(argument))
    }

    fn len(&mut self, name: &Name, arguments: &'a [Expr], names: &Names<'a>) -> Result<TermId> {
        let index = match arguments {
            [argument] => index_of(argument, names),
            _ => None,
        };
        let Some((index_name, index)) = index else {
            bail!(name.span(), "`len` takes an index; a Rust call goes in braces: `{{x.len()}}`");
        };
        let index = self.visible(index, index_name)?;
        let indices = Vec::from_iter(self.frame.open_index(index).map(|open| (index, open.size)));
        let node = self.graph.add(Node::Len(Scope { leading: None, indices }));
        Ok(self.value_term(node, name.span()))
    }

    fn unknown_function(&self, name: &Name, names: &Names<'a>) -> Box<Error> {
        let public = Function::ALL.iter().filter(|function| function.is_public());
        let helpers = names.iter().filter(|(_, binding)| matches!(binding, Binding::Helper(_)));
        let known = (public.flat_map(|function| function.row().names).copied())
            .chain(REDUCTIONS.iter().map(|row| row.name))
            .chain(self.functions.iter().map(|function| function.name.text.as_str()))
            .chain(helpers.map(|(name, _)| name.text.as_str()));
        let hint = match nearest(&name.text, known) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "a call to Rust code goes in braces, as in `{f(x)}` or `{x.t()}`".to_owned(),
        };
        Error::new(name.span(), format!("formulas have no function `{name}`: {hint}"))
    }
}

fn index_of<'a>(expr: &'a Expr, names: &Names<'a>) -> Option<(&'a Name, usize)> {
    let ExprKind::Name(name) = &*expr.kind else { return None };
    match names.positional(true).value(name)? {
        Binding::Index(index) => Some((name, *index)),
        Binding::Argument(argument) => index_of(argument.expr, &argument.names),
        _ => None,
    }
}

pub fn check_arity(name: &Name, wanted: usize, given: usize) -> Result<()> {
    if wanted != given {
        bail!(
            name.span(),
            "`{name}` takes {}, not {given}",
            count(wanted, "argument", "arguments")
        );
    }
    Ok(())
}

fn not_by_axis(name: &Name) -> Box<Error> {
    let message = format!(
        "`{name}` takes one argument; to reduce one axis, use indices: `y[i] = {name}(|j| x[i, j])`"
    );
    Error::new(name.span(), message)
}
