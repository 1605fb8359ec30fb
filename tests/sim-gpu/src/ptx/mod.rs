//! The syntax of PTX, as far as NVRTC uses it.

pub mod cubin;
mod parse;
mod tokens;

pub use parse::parse;

/// A failure says what could not be understood.
pub type Result<T = ()> = std::result::Result<T, String>;

#[derive(Default)]
pub struct Module<'a> {
    /// The version of the language, as major and minor.
    pub version: (u32, u32),
    /// The compute capability as in `sm_80`.
    pub target: u32,
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
}

#[derive(Default)]
pub struct Function<'a> {
    pub name: &'a str,
    pub is_entry: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    /// From `__launch_bounds__`.
    pub max_threads: Option<u32>,
    pub body: Vec<Statement<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    Generic,
    Global,
    Const,
    Shared,
    Local,
    Param,
}

impl Space {
    pub fn named(name: &str) -> Option<Space> {
        Some(match name {
            "global" => Space::Global,
            "const" => Space::Const,
            "shared" | "shared::cta" => Space::Shared,
            "local" => Space::Local,
            "param" | "param::entry" | "param::func" => Space::Param,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    /// Also the untyped `b` forms.
    Unsigned(u32),
    Signed(u32),
    Predicate,
    F16,
    Bf16,
    F32,
    F64,
}

impl Type {
    pub fn named(name: &str) -> Option<Type> {
        Some(match name.split_at_checked(1)? {
            ("b" | "u", bits @ ("8" | "16" | "32" | "64")) => Type::Unsigned(bits.parse().ok()?),
            ("s", bits @ ("8" | "16" | "32" | "64")) => Type::Signed(bits.parse().ok()?),
            ("p", "red") => Type::Predicate,
            ("f", "16") => Type::F16,
            ("b", "f16") => Type::Bf16,
            ("f", "32") => Type::F32,
            ("f", "64") => Type::F64,
            _ => return None,
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Type::Unsigned(bits) | Type::Signed(bits) => bits,
            Type::Predicate => 1,
            Type::F16 | Type::Bf16 => 16,
            Type::F32 => 32,
            Type::F64 => 64,
        }
    }

    pub fn bytes(self) -> usize {
        self.bits() as usize / 8
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::F16 | Type::Bf16 | Type::F32 | Type::F64)
    }
}

pub struct Variable<'a> {
    pub name: &'a str,
    pub space: Space,
    pub element: Type,
    pub align: usize,
    /// Zero for an `extern` array, whose size is set at the launch.
    pub bytes: usize,
    pub initial: Vec<Operand<'a>>,
}

pub enum Statement<'a> {
    Block(Vec<Statement<'a>>),
    Label(&'a str),
    /// The table of an indexed branch: its name and its labels.
    Targets(&'a str, Vec<Operand<'a>>),
    Variable(Variable<'a>),
    Register(&'a str),
    /// `%r<4>`, which declares `%r0` to `%r3`.
    Registers(&'a str, u32),
    Instruction(Instruction<'a>),
}

pub struct Instruction<'a> {
    pub guard: Option<Operand<'a>>,
    /// With its modifiers, as in `ld.global.f32`.
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Debug)]
pub enum Operand<'a> {
    /// A register, variable or label, plus an offset. An address loses its brackets.
    Name(&'a str, u64),
    Not(&'a str),
    Integer(u64),
    F32(u32),
    F64(u64),
    /// `{a, b}`, or `(a, b)` in a call.
    List(Vec<Operand<'a>>),
    /// `value|predicate`.
    Pair(Box<[Operand<'a>; 2]>),
}
