//! The syntax tree.

use crate::error::Result;
use crate::ir::{DType, Function, Number};
use proc_macro2::{Ident, Span, TokenStream};

/// An identifier.
#[derive(Clone)]
pub struct Name {
    pub ident: Ident,
    pub text: String,
    /// Tells a `macro_rules!` macro's own `x` from an `x` that was passed to it.
    hygiene: String,
}

impl Name {
    pub fn new(ident: Ident) -> Self {
        // Stable Rust shows a span's syntax context only here, as `#7 bytes(..)`.
        let mut hygiene = format!("{:?}", ident.span());
        hygiene.truncate(if hygiene.starts_with('#') { hygiene.find(' ').unwrap_or(0) } else { 0 });
        let text = ident.to_string().trim_start_matches("r#").to_owned();
        Self { ident, text, hygiene }
    }

    pub fn span(&self) -> Span {
        self.ident.span()
    }

    /// Whether Rust would take the two for one variable.
    pub fn is(&self, other: &Self) -> bool {
        self.text == other.text && self.hygiene == other.hygiene
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

pub struct Expr {
    pub kind: Box<ExprKind>,
    /// The token to blame: an operator, a function's name, an operand.
    pub span: Span,
    /// The longest path to a leaf.
    pub height: usize,
}

pub enum ExprKind {
    /// A number and its suffix. `true` and `false` have the suffix `bool`.
    Literal(Number, Option<DType>),
    Name(Name),
    Rust(Rust),
    /// `x[i, j]`
    Element(Expr, Subscripts),
    /// A unary or binary operator.
    Operator(Function, Vec<Expr>),
    /// `f(x, y)` or `x.f(y)`
    Call(Name, Vec<Expr>),
    /// `sum(|i, j| ..)`
    Reduce(Name, Vec<Binder>, Expr),
    If(Expr, Expr, Expr),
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
            Self::If(condition, then, otherwise) => vec![condition, then, otherwise],
            Self::Let(_, value, rest) => vec![value, rest],
            Self::Cast(value, _) => vec![value],
        }
    }
}

/// An operand that Rust evaluates: a path, a field, or an expression in braces.
pub struct Rust {
    pub tokens: TokenStream,
    /// As messages show it.
    pub text: String,
    /// The first name of a path or field. Equal ones are one operand; other expressions never are.
    pub root: Option<Name>,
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

pub enum Statement {
    /// `y[i] = ..`, with its `mut`
    Output(Assignment, Option<Ident>),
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
    pub operator: Option<Function>,
    pub operator_span: Span,
    pub value: Expr,
}

/// A named function.
pub struct Definition {
    pub attributes: TokenStream,
    pub visibility: TokenStream,
    pub name: Name,
    pub generics: Vec<Generic>,
    pub parameters: Vec<Parameter>,
    pub results: Vec<TensorType>,
    /// Whether the results are written as a tuple, even of one.
    pub tuple: bool,
    /// The predicates after `where`.
    pub predicates: TokenStream,
    /// A mistake in the body leaves the signature usable.
    pub body: Result<Block>,
}

pub struct Generic {
    pub name: Name,
    pub tokens: TokenStream,
    /// Whether `Float` is among its bounds.
    pub float: bool,
}

pub struct Parameter {
    pub name: Name,
    pub kind: ParameterKind,
}

pub enum ParameterKind {
    Number(TypeName),
    Tensor(TensorType),
    /// `&mut f32[N]`
    Target(TensorType),
}

impl Parameter {
    pub fn tensor(&self) -> Option<&TensorType> {
        match &self.kind {
            ParameterKind::Number(_) => None,
            ParameterKind::Tensor(ty) | ParameterKind::Target(ty) => Some(ty),
        }
    }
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
    Const(Rust, Span),
}
