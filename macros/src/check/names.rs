//! What names stand for.

use super::*;
use crate::ir::SizeId;
use crate::syntax::{Parameter, ParameterKind, Pattern};
use proc_macro2::TokenStream;
use std::cell::Cell;
use std::rc::Rc;

/// The names in force at one place.
#[derive(Clone, Default)]
pub struct Names<'a> {
    bindings: Option<Rc<Link<'a>>>,
    /// Where the helper that this is in was called. Its positions may use the indices there.
    caller: Option<Rc<Names<'a>>>,
    /// Whether this is inside square brackets, where an unknown name is an index and no operand.
    pub in_position: bool,
    /// Tells apart the copies of an inlined function.
    pub call: usize,
    /// The same for helpers too, and alike each time that one call is checked.
    pub copy: usize,
    pub function: Option<&'a NamedFunction>,
    /// The type that each generic parameter of an inlined function stands for.
    pub types: Rc<[(String, TypeId)]>,
}

struct Link<'a> {
    name: &'a Name,
    binding: Binding<'a>,
    outer: Option<Rc<Link<'a>>>,
}

#[derive(Clone)]
pub enum Binding<'a> {
    Variable(SlotId),
    /// A function's parameter. Braces can use it only if it has a Rust expression.
    Parameter(SlotId, Option<RustValue>),
    Index(Index),
    /// One element: a state, a part of a tuple, or the argument of a function that is applied to each.
    Element(DraftId),
    /// An axis of a signature, which as a value is its size.
    Axis(SizeId),
    Helper(Rc<Helper<'a>>),
    /// A helper's parameter.
    Deferred(Rc<Deferred<'a>>),
}

/// A type and an expression, as Rust writes them.
pub type RustValue = (TokenStream, TokenStream);

pub struct Helper<'a> {
    pub parameters: &'a [Pattern],
    pub body: &'a Expr,
    pub names: Names<'a>,
    pub has_indices: bool,
}

/// An expression that is checked wherever a helper uses it, so it may be an index or a whole tensor.
pub struct Deferred<'a> {
    pub expr: &'a Expr,
    pub names: Names<'a>,
    pub has_indices: bool,
    /// Its last use. Without this, helpers applied to each other would take exponential time.
    pub cached: Cell<Option<Cached>>,
}

#[derive(Clone, Copy)]
pub struct Cached {
    pub draft: DraftId,
    pub frame: usize,
    /// The only region in which it holds, if it has positions to check.
    pub region: Option<usize>,
}

impl<'a> Names<'a> {
    /// No names: those of an inlined function.
    pub fn for_call(function: &'a NamedFunction, call: usize, copy: usize) -> Self {
        Self { call, copy, function: Some(function), ..Self::default() }
    }

    pub fn with(&self, name: &'a Name, binding: Binding<'a>) -> Self {
        let link = Link { name, binding, outer: self.bindings.clone() };
        Self { bindings: Some(Rc::new(link)), ..self.clone() }
    }

    pub fn with_type(&self, name: &str, ty: TypeId) -> Self {
        let types = self.types.iter().cloned().chain([(name.to_owned(), ty)]).collect();
        Self { types, ..self.clone() }
    }

    pub fn positional(&self, in_position: bool) -> Self {
        Self { in_position, ..self.clone() }
    }

    pub fn called_from(&self, caller: &Self, copy: usize) -> Self {
        Self { caller: Some(Rc::new(caller.clone())), copy, ..self.clone() }
    }

    /// Every binding, innermost first.
    pub fn iter(&self) -> impl Iterator<Item = (&'a Name, &Binding<'a>)> {
        let links = std::iter::successors(self.bindings.as_deref(), |link| link.outer.as_deref());
        links.map(|link| (link.name, &link.binding))
    }

    fn find(&self, name: &Name, wanted: impl Fn(&Binding<'a>) -> bool) -> Option<&Binding<'a>> {
        let found = |matches: &dyn Fn(&Name, &Binding<'a>) -> bool| {
            let mut namesakes = self.iter().filter(|at| at.0.text == name.text && wanted(at.1));
            namesakes.find(|(own, binding)| matches(own, binding)).map(|(_, binding)| binding)
        };
        // An axis is not hygienic, like a generic parameter.
        found(&|own, binding| own.is(name) || matches!(binding, Binding::Axis(_))).or_else(|| {
            found(&|own, at| matches!(at, Binding::Index(_)) && self.reaches(own, name))
        })
    }

    /// Whether an index serves a namesake from another author, which has no binding of its own.
    ///
    /// A macro's `y[i] = $value` is meant for a `$value` such as `x[i]`. But `y[$i]` does not bind the
    /// macro's own `i`, and in `x[i] * $factor` a `$factor` that is just `i` is a Rust variable.
    fn reaches(&self, index: &Name, name: &Name) -> bool {
        !index.is_passed_to(name) && (self.in_position || !name.is_passed_alone())
    }

    /// What a name that stands alone means.
    pub fn value(&self, name: &Name) -> Option<&Binding<'a>> {
        self.find(name, |_| true).or_else(|| {
            let callers = std::iter::successors(self.caller.as_deref(), |at| at.caller.as_deref());
            let is_index = |binding: &Binding<'a>| matches!(binding, Binding::Index(_));
            callers.filter(|_| self.in_position).find_map(|caller| caller.find(name, is_index))
        })
    }

    /// The index that a name is, or that a helper was passed for it.
    pub fn index(&self, name: &Name) -> Option<Index> {
        match self.positional(true).value(name)? {
            Binding::Index(index) => Some(*index),
            Binding::Deferred(argument) => match &*argument.expr.kind {
                ExprKind::Name(name) => argument.names.index(name),
                _ => None,
            },
            _ => None,
        }
    }

    /// What a name in front of square brackets means, so that `k[i, k]` is allowed.
    pub fn tensor(&self, name: &Name) -> Option<&Binding<'a>> {
        self.find(name, |b| !matches!(b, Binding::Index(_) | Binding::Axis(_)))
    }

    pub fn helper(&self, name: &Name) -> Option<Rc<Helper<'a>>> {
        match self.find(name, |b| matches!(b, Binding::Helper(_) | Binding::Deferred(_)))? {
            Binding::Helper(helper) => Some(Rc::clone(helper)),
            Binding::Deferred(argument) => match &*argument.expr.kind {
                ExprKind::Name(name) => argument.names.helper(name),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether the parameter is a tensor of a generic type that no argument has given yet.
    pub fn is_settled_by(&self, parameter: &Parameter) -> bool {
        let ty = &parameter.ty.dtype.text;
        let is_generic =
            self.function.is_some_and(|function| function.type_parameter(ty).is_some());
        is_generic && parameter.kind != ParameterKind::Number && self.ty(ty).is_none()
    }

    pub fn ty(&self, text: &str) -> Option<TypeId> {
        self.types.iter().find(|(name, _)| name == text).map(|&(_, ty)| ty)
    }
}
