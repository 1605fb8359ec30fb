//! Calls: of helpers, of the block's functions, and of the language's own.

use super::edges::Edge;
use super::names::{Deferred, Helper};
use super::per_element::is_element_wise;
use super::random::Distribution;
use super::*;
use crate::ir::REDUCTIONS;
use crate::syntax::Pattern;
use std::cell::Cell;
use std::rc::Rc;

/// The built-ins that are no row of a table, since their arguments are more than numbers.
const SPECIAL_FORMS: [&str; 10] =
    ["len", "wrap", "edge", "mirror", "rand", "randn", "rand_like", "randn_like", "grad", "jvp"];

impl<'a> Checker<'a> {
    pub fn call(
        &mut self,
        expr: &'a Expr,
        name: &'a Name,
        arguments: &'a [Expr],
        names: &Names<'a>,
    ) -> Result<DraftId> {
        if let Some(helper) = names.helper(name) {
            check_arity(name, helper.parameters.len(), arguments.len())?;
            let inner = self.bind_arguments(name, &helper, arguments, names)?;
            return self.expression(helper.body, &inner);
        }
        match self.as_call(expr, names) {
            Some(call) if is_element_wise(call.function) && self.has_indices(expr, names) => {
                return self.call_per_element(call, names);
            }
            Some(_) => return self.variable(expr, names),
            None => {}
        }
        match (Op::callable(&name.text), ReductionRow::named(&name.text), arguments) {
            (_, Some(row), _) if row.keeps_its_index => Err(needs_an_index(name)),
            (_, Some(row), [body]) => self.whole_reduction(row, name.span(), body, names),
            (Some(function), ..) => {
                check_arity(name, function.row().parameters.len(), arguments.len())?;
                self.apply(function, arguments, name.span(), names)
            }
            (_, Some(_), _) => Err(not_by_axis(name)),
            _ => self.special_form(name, arguments, names),
        }
    }

    /// One of the [`SPECIAL_FORMS`].
    fn special_form(
        &mut self,
        name: &'a Name,
        arguments: &'a [Expr],
        names: &Names<'a>,
    ) -> Result<DraftId> {
        use Distribution::{Normal, Uniform};
        match name.text.as_str() {
            "len" => self.len(name, arguments, names),
            "wrap" => self.edge(Edge::Wrap, name, arguments, names),
            "edge" => self.edge(Edge::Nearest, name, arguments, names),
            "mirror" => self.edge(Edge::Mirror, name, arguments, names),
            "rand" => self.draw_along(Uniform, name, arguments, names),
            "randn" => self.draw_along(Normal, name, arguments, names),
            "rand_like" => self.draw_like(Uniform, name, arguments, names),
            "randn_like" => self.draw_like(Normal, name, arguments, names),
            "grad" => self.grad(name, arguments, names),
            "jvp" => self.jvp(name, arguments, names),
            "scan" | "rscan" | "fold" | "rfold" => {
                bail!(name.span(), "`{name}` takes a closure, as in `{name}(0.0, |s, t| s + x[t])`")
            }
            "nth" | "nth_back" | "argnth" | "argnth_back" => {
                bail!(name.span(), "`{name}` takes a closure, as in `{name}(0, |j| x[j])`")
            }
            _ => Err(self.unknown_function(name, names)),
        }
    }

    pub fn helper(
        &self,
        parameters: &'a [Pattern],
        body: &'a Expr,
        names: &Names<'a>,
    ) -> Binding<'a> {
        let has_indices = self.has_indices(body, names);
        Binding::Helper(Rc::new(Helper { parameters, body, names: names.clone(), has_indices }))
    }

    fn bind_arguments(
        &mut self,
        name: &Name,
        helper: &Helper<'a>,
        arguments: &'a [Expr],
        names: &Names<'a>,
    ) -> Result<Names<'a>> {
        let mut inner = helper.names.called_from(names, self.copy_for(name, names));
        for (parameter, expr) in helper.parameters.iter().zip(arguments) {
            inner = self.bind_pattern(parameter, (expr, names), inner)?;
        }
        Ok(inner)
    }

    /// Binds a helper's parameter, or a `let` inside braces.
    pub fn deferred(&self, expr: &'a Expr, names: &Names<'a>) -> Binding<'a> {
        if let ExprKind::Name(name) = &*expr.kind
            && let Some(binding @ Binding::Deferred(_)) = names.value(name)
        {
            return binding.clone();
        }
        let has_indices = self.has_indices(expr, names);
        let argument =
            Deferred { expr, names: names.clone(), has_indices, cached: Cell::new(None) };
        Binding::Deferred(Rc::new(argument))
    }

    fn len(&mut self, name: &Name, arguments: &'a [Expr], names: &Names<'a>) -> Result<DraftId> {
        let [argument] = arguments else { bail!(name.span(), "`len` takes one index") };
        let node = match self.own_range(argument, names) {
            Some(place) => self.whole_len(place, argument.span),
            None => {
                let (index_name, index) = index_of(argument, names)?;
                let index = self.visible(index, index_name)?;
                let size = self.frame.scope().size_of(index).expect("it is visible");
                self.graph.len_of(index, size)
            }
        };
        Ok(self.value_draft(node, name.span()))
    }

    fn unknown_function(&self, name: &Name, names: &Names<'a>) -> Error {
        let public = Op::ALL.iter().filter(|function| function.is_public());
        let helpers = names.iter().filter(|(_, binding)| matches!(binding, Binding::Helper(_)));
        let known = (public.flat_map(|function| function.row().names).copied())
            .chain(REDUCTIONS.iter().map(|row| row.name))
            .chain(SPECIAL_FORMS)
            .chain(self.functions.iter().map(|function| function.name.text.as_str()))
            .chain(helpers.map(|(name, _)| name.text.as_str()));
        // Any name of three letters is near some other.
        let guess = nearest(&name.text, known).filter(|meant| meant.len().max(name.text.len()) > 3);
        let guess = guess.map_or(".".to_owned(), |meant| format!(": did you mean `{meant}`?"));
        let message = format!(
            "formulas have no function `{name}`{guess} Only the named functions of the same block \
             are inlined; call any other in braces, as in `{{{name}(&x)}}` or `{{x.{name}()}}`"
        );
        Error::new(name.span(), message)
    }
}

/// The index that the argument of `len` names.
fn index_of<'a>(expr: &'a Expr, names: &Names<'a>) -> Result<(&'a Name, Index)> {
    const RUST: &str = "A Rust call goes in braces";
    let ExprKind::Name(name) = &*expr.kind else {
        bail!(expr.span, "`len` takes an index. {RUST}: `{{x.len()}}`")
    };
    match (names.index(name), names.positional(true).value(name)) {
        (Some(index), _) => Ok((name, index)),
        (None, Some(_)) => bail!(expr.span, "`len` takes an index, and `{name}` is none"),
        (None, None) => bail!(
            expr.span,
            "the index `{name}` is out of scope here: `len({name})` works only inside the reduction \
             or statement that binds it. {RUST}: `{{{name}.len()}}`"
        ),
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

fn not_by_axis(name: &Name) -> Error {
    let message = format!(
        "`{name}` takes one argument; to reduce one axis, use indices: `y[i] = {name}(|j| x[i, j])`"
    );
    Error::new(name.span(), message)
}

fn needs_an_index(name: &Name) -> Error {
    let message = format!("`{name}` runs along an index: write `p[i, j] = {name}(|j| s[i, j])`");
    Error::new(name.span(), message)
}
