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
    Let(Pattern, Expr, Expr),
    /// `nth(n, |j| ..)`, whose first argument is a rank.
    Rank(Name, Expr, Vec<Binder>, Expr),
    /// `scan(start, |state, t| ..)`
    Steps(Box<Steps>),
    /// `pair.0`
    Field(Expr, usize),
    Cast(Expr, TypeName),
    Tuple(Vec<Expr>),
}

pub struct Steps {
    pub function: Name,
    pub start: Expr,
    pub state: Pattern,
    pub index: Binder,
    pub step: Expr,
}

/// What a `let` or a parameter binds.
pub enum Pattern {
    Name(Name),
    Tuple(Vec<Pattern>, Span),
}

impl Pattern {
    pub fn names(&self) -> Vec<&Name> {
        match self {
            Self::Name(name) => vec![name],
            Self::Tuple(items, _) => items.iter().flat_map(Self::names).collect(),
        }
    }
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
                    children.extend(subscript.range.iter().flat_map(Range::ends));
                }
                children
            }
            Self::Operator(_, items) | Self::Call(_, items) | Self::Tuple(items) => {
                items.iter().collect()
            }
            Self::Reduce(_, binders, body) => Binder::ends(binders).chain([body]).collect(),
            Self::Rank(_, rank, binders, body) => {
                [rank].into_iter().chain(Binder::ends(binders)).chain([body]).collect()
            }
            Self::Steps(steps) => {
                let ends = Binder::ends(std::slice::from_ref(&steps.index));
                [&steps.start].into_iter().chain(ends).chain([&steps.step]).collect()
            }
            Self::Let(_, value, rest) => vec![value, rest],
            Self::Cast(value, _) | Self::Field(value, _) => vec![value],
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

impl Binder {
    fn ends(binders: &[Self]) -> impl Iterator<Item = &Expr> {
        binders.iter().flat_map(|binder| &binder.range).flat_map(Range::ends)
    }
}

pub struct Range {
    pub start: Expr,
    /// None if it is open.
    pub end: Option<Expr>,
    pub inclusive: bool,
}

impl Range {
    pub fn ends(&self) -> impl Iterator<Item = &Expr> {
        [&self.start].into_iter().chain(&self.end)
    }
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
        let outputs = self.statements.iter().flat_map(|statement| match statement {
            Statement::Output(output, mutable) => vec![(&output.name, *mutable)],
            Statement::Several(Several { left, are_outputs: true, .. }) => {
                left.iter().map(|(name, _)| (name, None)).collect()
            }
            _ => Vec::new(),
        });
        outputs.filter(|_| self.last.is_none()).collect()
    }
}

pub enum Statement {
    /// `y[i] = ..`, with the span of its `mut`
    Output(Assignment, Option<Span>),
    /// `let t[i] = ..`
    Let(Assignment),
    Several(Several),
    /// `let f = |x| ..`
    Helper(Name, Vec<Pattern>, Expr),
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
            Self::Several(Several { value, .. }) | Self::Call(value) => value.span,
        }
    }
}

pub struct Assignment {
    pub name: Name,
    pub subscripts: Option<Subscripts>,
    pub value: Expr,
}

/// `let (a, b) = f(x)` or `(a[i], b[i]) = ..`
pub struct Several {
    pub left: Vec<(Name, Option<Subscripts>)>,
    pub value: Expr,
    pub are_outputs: bool,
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
