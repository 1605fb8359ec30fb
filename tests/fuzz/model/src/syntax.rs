//! A formula as a tree.

/// The number of sizes that a program is free of until it runs.
pub const SIZES: usize = 3;
/// The size that a long sum runs along.
pub const LONG: usize = 2;

/// The dtypes that programs use: one or two of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the Rust type of its name")]
pub enum DType {
    F16,
    BF16,
    F32,
    F64,
    I32,
    I64,
    U8,
    Bool,
}

impl DType {
    /// Whether it is a float.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// The dtype that its arithmetic is done in.
    pub fn compute(self) -> Self {
        if matches!(self, Self::F16 | Self::BF16) { Self::F32 } else { self }
    }
}

/// The size of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dim {
    /// 1, to be stretched.
    One,
    /// One of the program's sizes.
    Size(usize),
}

/// Statements over some tensors.
#[derive(Debug, Default)]
pub struct Program {
    /// The dtypes that it casts from, which no tensor need have.
    pub casts: Vec<DType>,
    /// Operands, temporaries and outputs. Tensor `k` is named `xk`.
    pub tensors: Vec<Tensor>,
    /// Whether it is written to strain rounding and range, rather than to cover the language.
    pub is_numerical: bool,
    /// Whether it takes derivatives, for which the evaluator has no bounds on the errors.
    pub differentiates: bool,
    /// Whether the device may round a matrix product's computed factor to its half dtype, as CUDA does.
    pub rounds_factors: bool,
    pub(crate) statements: Vec<Statement>,
}

/// A named tensor.
#[derive(Clone, Debug)]
pub struct Tensor {
    /// Its element type.
    pub dtype: DType,
    /// Its axes.
    pub dims: Vec<Dim>,
    /// What it is for.
    pub role: Role,
    /// Whether every device must give the evaluator's bits, so that it is safe to branch on.
    pub is_exact: bool,
}

/// What a tensor is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An operand that is only read.
    Input,
    /// An operand that holds positions within this one of the program's sizes.
    Positions(usize),
    /// An operand that is updated.
    Target,
    /// A `let`.
    Temporary,
    /// A new output.
    Output,
}

impl Role {
    /// Whether the caller supplies it.
    pub fn is_operand(self) -> bool {
        matches!(self, Self::Input | Self::Positions(_) | Self::Target)
    }
}

#[derive(Debug)]
pub(crate) struct Statement {
    pub left: Access,
    /// `=`; the `+`, `-` or `*` of a compound update; `>` or `<` to keep the greatest or the least.
    pub operator: char,
    pub indices: Vec<Index>,
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Index {
    pub name: usize,
    pub size: usize,
    /// Whether it has a range that leaves out both ends.
    pub is_interior: bool,
    /// The start and the end of a range that depends on other indices.
    pub range: Option<[End; 2]>,
    /// A bit for the name of each index that its range depends on, also through others.
    pub moves_with: u128,
}

impl Index {
    pub fn follows(&self, other: Self) -> bool {
        self.moves_with & 1 << other.name != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum End {
    /// That of the axis.
    First,
    Last,
    /// The index of this name plus a constant, brought into the axis.
    Shifted(usize, i64),
    /// A tensor's element at the index of this name.
    Lookup(usize, usize),
}

/// One value of a recurrence's state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct State {
    pub name: usize,
    pub dtype: DType,
    pub is_exact: bool,
}

/// A scan or a fold, whose value is the first of its state.
#[derive(Clone, Debug)]
pub(crate) struct Steps {
    pub name: &'static str,
    pub index: Index,
    pub states: Vec<State>,
    pub start: Vec<Expr>,
    pub step: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub tensor: usize,
    /// None for a bare name.
    pub positions: Option<Vec<Position>>,
    pub has_leading: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Position {
    Zero,
    /// An index plus a constant.
    Shifted(Index, i64),
    Reversed(Index),
    /// `factor * first + second`
    Strided(i64, Index, Index),
    Lookup(Access),
    /// `wrap`, `edge` or `mirror`, into one of the program's sizes.
    Edge(&'static str, Box<Position>, usize),
}

#[derive(Clone, Debug)]
pub(crate) enum Expr {
    Read(Access),
    /// In quarters for a float.
    Literal(i64, DType),
    /// The plain operand of this dtype's family.
    Plain(DType),
    Index(Index),
    /// A function or an operator, with the dtype of its arguments.
    Call(&'static str, Vec<Expr>, DType),
    If(Box<[Expr; 3]>),
    /// Whether a position is within one of the program's sizes.
    InRange(Position, usize),
    Cast(Box<Expr>, DType),
    /// Over these indices, or with none over every axis, of a value of this dtype. The index of a
    /// `softmax` is in force already.
    Reduce(&'static str, Vec<Index>, Box<Expr>, DType),
    /// A derivative as the macro takes it, and as the rules of calculus write it out.
    Derivative(String, Box<Expr>),
    State(State),
    Steps(Box<Steps>),
    /// `nth` or one of its kin.
    Rank(&'static str, Position, Index, Box<Expr>),
}

impl Expr {
    /// Visits the reads that are not inside a reduction over every axis.
    pub fn for_each_read(&self, visit: &mut impl FnMut(&Access)) {
        match self {
            Self::Read(access) => visit(access),
            Self::Call(_, arguments, _) => arguments.iter().for_each(|at| at.for_each_read(visit)),
            Self::If(parts) => parts.iter().for_each(|part| part.for_each_read(visit)),
            Self::Cast(value, _) | Self::Derivative(_, value) => value.for_each_read(visit),
            Self::Reduce(_, indices, value, _) if !indices.is_empty() => value.for_each_read(visit),
            Self::Rank(.., value) => value.for_each_read(visit),
            Self::Steps(steps) => {
                steps.start.iter().chain(&steps.step).for_each(|part| part.for_each_read(visit))
            }
            _ => {}
        }
    }

    /// Visits each reduction, rank and recurrence, with the indices of those around it.
    pub fn for_each_reduction(&self, around: &[Index], visit: &mut impl FnMut(&Self, &[Index])) {
        match self {
            Self::Call(_, parts, _) => {
                parts.iter().for_each(|at| at.for_each_reduction(around, visit))
            }
            Self::If(parts) => parts.iter().for_each(|at| at.for_each_reduction(around, visit)),
            Self::Cast(value, _) | Self::Derivative(_, value) => {
                value.for_each_reduction(around, visit)
            }
            Self::Reduce(_, indices, value, _) => {
                visit(self, around);
                value.for_each_reduction(&[around, indices].concat(), visit);
            }
            Self::Rank(_, _, index, value) => {
                visit(self, around);
                value.for_each_reduction(&[around, &[*index]].concat(), visit);
            }
            Self::Steps(steps) => {
                visit(self, around);
                let inside = [around, &[steps.index]].concat();
                steps.start.iter().for_each(|at| at.for_each_reduction(around, visit));
                steps.step.iter().for_each(|at| at.for_each_reduction(&inside, visit));
            }
            _ => {}
        }
    }
}
