//! A kernel as the machine runs it: flat steps over numbered registers, with calls inlined.

use std::ops::Range;

use super::matrix::Multiplication;
use crate::ptx::Space;

pub const WARP: usize = 32;

/// One register of every thread in a warp. Bits above a value's width are arbitrary.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Row(pub [u64; WARP]);

/// A set of a warp's threads, one bit each.
pub type Lanes = u32;
pub type Register = usize;
pub type Label = usize;

/// The register that always holds zero.
pub const ZERO: Register = 0;

/// Computes every lane, active or not, so it must accept any bits.
pub type Operation = Box<dyn Fn([&Row; 4], &mut Row) + Send + Sync>;

/// Gives an atomic operation's new value from the old one and two operands.
pub type Update = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

#[derive(Default)]
pub struct Kernel {
    pub name: String,
    pub steps: Vec<Step>,
    /// The step that each label stands before.
    pub labels: Vec<usize>,
    /// For each step. Of a warp's diverged paths, the one with the lowest rank runs first.
    pub ranks: Vec<u32>,
    pub registers: usize,
    pub constants: Vec<(Register, u64)>,
    pub specials: Vec<(Register, Special)>,
    /// Where each parameter lies in the parameter block.
    pub parameters: Vec<Range<usize>>,
    /// Where each static shared variable lies in its stretch of `SHARED_SPACING`.
    pub shared: Vec<Range<usize>>,
    pub local_bytes: usize,
    pub max_threads: Option<u32>,
}

impl Kernel {
    pub fn parameter_bytes(&self) -> usize {
        self.parameters.last().map_or(0, |last| last.end)
    }

    pub fn shared_bytes(&self) -> usize {
        self.shared.iter().map(Range::len).sum()
    }
}

#[derive(Clone, Copy)]
pub enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    DynamicSharedBytes,
}

pub struct Step {
    /// A predicate register that picks the lanes which take part.
    pub guard: Option<Register>,
    pub action: Action,
}

pub enum Action {
    Compute {
        result: Register,
        sources: [Register; 4],
        operation: Operation,
    },
    Move {
        result: Register,
        source: Register,
    },
    Access(Box<Access>),
    /// A store that waits, with its registers as they are now, for `FinishCopies`. No other step may
    /// use those registers after it.
    StartCopy(Box<Access>),
    FinishCopies,
    Branch(Label),
    /// Waits for the lanes named in the register `members`.
    Collective {
        members: Register,
        collective: Box<Collective>,
    },
    Barrier(Option<Box<Tally>>),
    Exit,
    Trap,
}

pub struct Access {
    pub opcode: String,
    pub space: Space,
    pub base: Register,
    pub offset: u64,
    pub element_bytes: usize,
    /// The sign bit of a signed element, else zero.
    pub sign: u64,
    /// What is loaded or stored, a register an element; an atomic operation's old value.
    pub values: Vec<Register>,
    pub kind: AccessKind,
}

impl Access {
    pub fn bytes(&self) -> usize {
        self.element_bytes * self.values.len()
    }
}

pub enum AccessKind {
    /// `coherent` is false for `ld.global.nc`, which may not see the kernel's own stores.
    Load {
        coherent: bool,
    },
    Store,
    Atomic {
        operands: [Register; 2],
        update: Update,
    },
}

pub enum Collective {
    Synchronize,
    Shuffle { mode: Shuffle, result: Register, in_range: Register, sources: [Register; 3] },
    Vote(Tally),
    ActiveLanes(Register),
    Multiply(Multiplication),
    DealMatrices { results: [Register; 4], rows: [Register; 4], is_transposed: bool },
}

#[derive(Clone, Copy)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

/// A vote on a predicate, in a warp or at a block's barrier.
pub struct Tally {
    pub rule: Rule,
    pub result: Register,
    pub predicate: Register,
}

#[derive(Clone, Copy)]
pub enum Rule {
    All,
    Any,
    Uniform,
    Count,
    Ballot,
}

/// Where a space starts among generic addresses.
pub fn window(space: Space) -> u64 {
    match space {
        Space::Generic | Space::Global | Space::Const => 0,
        Space::Shared => 1 << 32,
        Space::Local => 2 << 32,
        Space::Param => 3 << 32,
    }
}

/// Shared variables lie this far apart, so that an overrun does not land in a neighbour.
pub const SHARED_SPACING: u64 = 1 << 20;

/// The address of dynamic shared memory. The static variables follow it.
pub const DYNAMIC_SHARED: u64 = SHARED_SPACING;
