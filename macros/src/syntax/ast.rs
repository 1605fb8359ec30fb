//! The syntax tree.

use crate::error::Result;
use crate::ir::{DType, Number, Op};
use proc_macro2::{Ident, Span, TokenStream};
use std::cell::OnceCell;

/// Who wrote a token: the user, or one expansion of a `macro_rules!` macro. Only equality means
/// anything. `expand/hygiene.rs` finds them.
pub type Context = usize;

/// An identifier.
#[derive(Clone)]
pub struct Name {
    pub ident: Ident,
    pub text: String,
    pub context: Context,
    /// The context of the operator, call or brackets directly around it.
    pub(super) around: OnceCell<Context>,
}

impl Name {
    pub fn span(&self) -> Span {
        self.ident.span()
    }

    /// Whether Rust would take the two for one variable.
    pub fn is(&self, other: &Self) -> bool {
        self.text == other.text && self.context == other.context
    }

    /// Whether it was passed to a macro by itself, as `$i` is in `x[$i]` and in `2.0 * $i`.
    pub fn is_passed_alone(&self) -> bool {
        self.around.get().is_some_and(|&around| around != self.context)
    }

    /// Whether the two are one index, where nothing declares either. A macro's `a[k] * $factor` shares
    /// its `k` with a `$factor` such as `b[k]`, but its `a[k, $i]` does not with an `$i` that is `k`.
    pub fn is_same_index(&self, other: &Self) -> bool {
        self.is(other)
            || (self.text == other.text && !self.is_passed_alone() && !other.is_passed_alone())
    }

    /// Whether it was passed to the macro that wrote `other`.
    pub fn is_passed_to(&self, other: &Self) -> bool {
        self.is_passed_alone() && self.around.get() == Some(&other.context)
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

pub struct Expr {
    pub kind: Box<ExprKind>,
    /// What to blame: an operator, a function's name, an operand.
    pub span: Span,
    /// The longest path to a leaf.
    pub height: usize,
}

pub enum ExprKind {
    /// A number and its suffix. `true` and `false` have the suffix `bool`.
    Literal(Number, Option<DType>),
    Name(Name),
    Rust(RustExpr),
    /// `x[i, j]`
    Element(Expr, Subscripts),
    /// A unary or binary operator, or an `if`, which is `Select`.
    Operator(Op, Vec<Expr>),
    /// `f(x, y)` or `x.f(y)`
    Call(Name, Vec<Expr>),
    /// `sum(|i, j| ..)`
    Reduce(Name, Vec<Binder>, Expr),
    /// `{ let t = value; rest }`, in a branch or a closure.
    Let(Name, Expr, Expr),
    Cast(Expr, TypeName),
    Tuple(Vec<Expr>),
}

impl ExprKind {
    /// The expressions directly inside this one, in the order written.
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Literal(..) | Self::Name(_) | Self::Rust(_) => Vec::new(),
            Self::Element(tensor, subscripts) => {
                let mut children = vec![tensor];
                for subscript in &subscripts.positions {
                    children.push(&subscript.position);
                    children.extend(subscript.range.iter().flat_map(|r| [&r.start, &r.end]));
                }
                children
            }
            Self::Operator(_, items) | Self::Call(_, items) | Self::Tuple(items) => {
                items.iter().collect()
            }
            Self::Reduce(_, binders, body) => {
                let ranges = binders.iter().filter_map(|binder| binder.range.as_ref());
                ranges.flat_map(|range| [&range.start, &range.end]).chain([body]).collect()
            }
            Self::Let(_, value, rest) => vec![value, rest],
            Self::Cast(value, _) => vec![value],
        }
    }
}

impl Expr {
    /// This expression and those inside it, in the order written, without entering any that `enter`
    /// refuses.
    pub fn descendants<'a>(
        &'a self,
        enter: impl Fn(&'a Self) -> bool,
    ) -> impl Iterator<Item = &'a Self> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || {
            let expr = waiting.pop()?;
            if enter(expr) {
                waiting.extend(expr.kind.children().into_iter().rev());
            }
            Some(expr)
        })
    }
}

/// An operand that Rust evaluates: a path, a field, or an expression in braces.
pub struct RustExpr {
    pub tokens: TokenStream,
    /// As messages show it.
    pub text: String,
    /// The first name of a path or field. Equal ones are one operand; other expressions never are.
    pub root: Option<Name>,
    /// The names in it that may be numbers: `k` in `{k + x.len()}`.
    pub numbers: Vec<Name>,
}

/// What stands in square brackets.
pub struct Subscripts {
    /// The `..` in front.
    pub leading: Option<Span>,
    pub positions: Vec<Subscript>,
}

/// A position, or `i in 0..n`.
pub struct Subscript {
    pub position: Expr,
    pub range: Option<Range>,
}

/// An index that a reduction introduces.
pub struct Binder {
    pub name: Name,
    pub range: Option<Range>,
}

pub struct Range {
    pub start: Expr,
    pub end: Expr,
    pub inclusive: bool,
}

/// A dtype as written: `f32`, `T`, `Self::Scalar`.
#[derive(Clone)]
pub struct TypeName {
    pub tokens: TokenStream,
    pub text: String,
    pub span: Span,
}

/// Statements, and perhaps a last expression.
pub struct Block {
    pub statements: Vec<Statement>,
    pub last: Option<Expr>,
}

impl Block {
    /// The names that it binds in the caller's scope, each with the span of any `mut`.
    pub fn outputs(&self) -> Vec<(&Name, Option<Span>)> {
        let outputs = self.statements.iter().filter_map(|statement| match statement {
            Statement::Output(output, mutable) => Some((&output.name, *mutable)),
            _ => None,
        });
        outputs.filter(|_| self.last.is_none()).collect()
    }
}

pub enum Statement {
    /// `y[i] = ..`, with the span of its `mut`
    Output(Assignment, Option<Span>),
    /// `let t[i] = ..`
    Let(Assignment),
    /// `let (a, b) = f(x)`
    Unpack(Vec<Name>, Expr),
    /// `let f = |x| ..`
    Helper(Name, Vec<Name>, Expr),
    Update(Update),
    /// `f(y, x);`
    Call(Expr),
}

impl Statement {
    pub fn span(&self) -> Span {
        match self {
            Self::Output(assignment, _) | Self::Let(assignment) => assignment.name.span(),
            Self::Helper(name, ..) => name.span(),
            Self::Update(update) => update.target.span,
            Self::Unpack(_, value) | Self::Call(value) => value.span,
        }
    }
}

pub struct Assignment {
    pub name: Name,
    pub subscripts: Option<Subscripts>,
    pub value: Expr,
}

/// `*y[i] = ..` or `y[i] += ..`
pub struct Update {
    pub target: Expr,
    pub subscripts: Option<Subscripts>,
    /// The `+` of `+=`.
    pub operator: Option<Op>,
    pub operator_span: Span,
    pub value: Expr,
}

pub struct NamedFunction {
    pub attributes: Vec<syn::Attribute>,
    /// The `cfg` predicates under which it exists.
    pub cfg: Vec<TokenStream>,
    pub visibility: syn::Visibility,
    /// All from `fn` on, and the names that it calls.
    pub tokens: TokenStream,
    pub calls: Vec<String>,
    pub name: Name,
    pub generics: syn::Generics,
    pub parameters: Vec<Parameter>,
    pub results: Vec<TensorType>,
    /// Whether the results are written as a tuple, even of one.
    pub tuple: bool,
    /// A mistake in the body leaves the signature usable.
    pub body: Result<Block>,
}

pub struct Parameter {
    pub name: Name,
    /// That of a number has no axes.
    pub ty: TensorType,
    pub kind: ParameterKind,
}

#[derive(PartialEq)]
pub enum ParameterKind {
    /// `f32`
    Number,
    /// `f32[N]`
    Tensor,
    /// `&mut f32[N]`
    Target,
}

/// `f32[.., N, 3]`
pub struct TensorType {
    pub dtype: TypeName,
    pub leading: bool,
    pub axes: Vec<AxisName>,
}

pub enum AxisName {
    Named(Name),
    Fixed(u64),
    Const(RustExpr, Span),
}
