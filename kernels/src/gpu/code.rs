//! A launch without its sizes, strides, addresses and numbers, which are all parameters.

use super::matrix::Matrices;
use crate::kernel::{Axis, AxisSet, Function, NodeId, Steps as Recurrence};
use crate::{DType, Merge};
use smallvec::SmallVec;

/// The most threads in a block. Tiled kinds have exactly this many.
pub const BLOCK: usize = 256;
/// The most bins that a block keeps in shared memory during a scatter.
pub const SHARED_BINS: usize = 2048;
/// The number of words that one launch of [`Contents::FillTable`] writes.
pub const TABLE_WORDS: usize = 256;

/// A place in [`EntryPoint::params`]. The size of an axis is at the axis's own number.
pub type ParamId = usize;
/// A place in [`EntryPoint::walks`].
pub type WalkId = usize;
/// A place in [`EntryPoint::passes`].
pub type PassId = usize;

/// All that the source of a launch depends on: the key of a cache of compiled code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Code(pub(super) Contents);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Contents {
    EntryPoint(Box<EntryPoint>),
    /// Copies its arguments to a table, for a routine that has too many.
    FillTable,
    /// Merges sorted runs of values of this dtype in pairs; falling ones, if set.
    MergeRuns(DType, bool),
}

/// One `__global__` function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EntryPoint {
    pub kind: LaunchKind,
    /// Whether coordinates and offsets take 64 bits.
    pub wide: bool,
    pub axis_count: usize,
    pub params: Vec<Param>,
    /// Whether it takes the address of a table of its parameters, in their place.
    pub params_in_table: bool,
    /// Whether it takes the table of a [`Batch`](super::Batch), in their place.
    pub is_batched: bool,
    /// The loop that is spread over the grid.
    pub grid: Walk,
    /// The loops that are spread over a team.
    pub walks: Vec<Walk>,
    pub team: Option<Team>,
    /// For [`LaunchKind::Matrices`], whose sides are the `walks`, and whose `grid` is the batch.
    pub matrices: Option<Matrices>,
    /// The axes of the box that each thread goes through by itself, from the outermost.
    pub serial: Vec<Axis>,
    pub limits: Vec<Limit>,
    pub passes: Vec<Pass>,
    pub nodes: Vec<Node>,
    pub sinks: Vec<Sink>,
    pub effect: Effect,
    /// For [`Effect::AddInBins`], the number of bins and the constant part of the sink's offset.
    pub bins: Option<(ParamId, ParamId)>,
}

/// As [`kernel::Limit`](crate::kernel::Limit).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limit {
    pub axis: Axis,
    pub ends: [NodeId; 2],
    pub first: ParamId,
    pub is_falling: bool,
}

/// How points are dealt to threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaunchKind {
    /// Each thread takes a few packs of points.
    Map,
    /// A block takes a square of points, and turns transposed operands in shared memory.
    Transpose,
    /// A team of neighbouring threads takes a row, whose elements are neighbours too.
    Rows,
    /// Neighbouring threads take neighbouring rows, and a team's members lie apart.
    Columns,
    /// A block takes a run of points, and keeps what they all reduce in shared memory.
    Pairs,
    /// A block takes a square of points, and keeps strips of both sides in shared memory.
    Product,
    /// A warp takes some rows, and multiplies matrices in its registers. Only CUDA has it.
    Matrices,
}

impl LaunchKind {
    /// The side of a block's tile along each of the grid's last axes; none if it has no tiles.
    pub const fn tile(self) -> &'static [usize] {
        match self {
            Self::Map | Self::Rows | Self::Columns | Self::Matrices => &[],
            Self::Transpose => &[32, 32],
            Self::Pairs => &[4 * BLOCK],
            Self::Product => &[64, 64],
        }
    }
}

/// What a sink does at its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Assign,
    /// Empties a scatter's total that is a record.
    Clear,
    /// Goes ahead of `Add` where atomics have only 32 bits, and notes each total's greatest term.
    Survey,
    /// Adds atomically.
    Add,
    /// Adds atomically to the block's own copy of a small buffer, which is added in at the end.
    AddInBins,
    /// Adds a wider value, rounding once. No two points share a place.
    Fold,
    /// As `Fold`, where points may share a place. The value is a load, which the first point to
    /// come exchanges for 0.
    Drain,
    /// Sorts the value into the run at the place, which keeps as many as the last guard's size. The
    /// first guard holds its position, and the last how many have come before it.
    Insert {
        is_falling: bool,
    },
}

/// A parameter, whose name joins the parts that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    pub ty: ParamType,
    pub owner: &'static str,
    pub role: &'static str,
    pub axis: Option<Axis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ParamType {
    /// Unsigned, of 32 or 64 bits. Arithmetic wraps, so a stride may be negative.
    Index,
    Number(DType),
    Input(DType),
    Output(DType),
}

/// The threads that share a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Team {
    /// The logarithm of their number.
    pub size_bits: ParamId,
    /// The logarithm of the distance between them.
    pub spacing_bits: ParamId,
    /// The loop over a row's points, if some sink has more than one.
    pub row: Option<WalkId>,
}

/// How many points a thread holds in each round of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lanes {
    /// The number of packs, whose accesses are in flight together.
    pub packs: usize,
    /// The number of consecutive points in a pack.
    pub width: usize,
}

impl Lanes {
    pub const ONE: Self = Self { packs: 1, width: 1 };

    pub const fn count(self) -> usize {
        self.packs * self.width
    }
}

/// A loop over several axes by one counter, so that any number of threads can share it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Walk {
    /// From the outermost.
    pub digits: SmallVec<[Digit; 2]>,
    /// Where the counter ends.
    pub count: ParamId,
    pub lanes: Lanes,
    pub edge: Edge,
    pub share: Option<Share>,
    /// Whether a team covers it in one round, so that its values stay in registers.
    pub resident: bool,
}

/// One axis of a walk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digit {
    pub axis: Axis,
    /// How far one count moves along the axis.
    pub unit: usize,
    /// The number of counts, and the multiplier and shift that divide by it; none if outermost.
    pub base: Option<[ParamId; 3]>,
}

/// What becomes of a pack at the end of the innermost axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    /// It always ends there too.
    Even,
    /// It may be cut short.
    Ragged,
    /// It runs on into the next row, up to this many points in all.
    Wraps(ParamId),
}

/// As [`kernel::Share`](crate::kernel::Share).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Share {
    pub axis: Axis,
    pub part: Axis,
    pub len: ParamId,
}

/// Reductions that share one loop.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pass {
    pub components: Vec<Component>,
    /// Each node of the pass, with its place among the components.
    pub members: Vec<(NodeId, usize)>,
    pub in_fixed_order: bool,
    /// If set, it is a recurrence, and a component's input tells which of the state it is.
    pub steps: Option<Recurrence>,
    /// From the outermost.
    pub over: SmallVec<[Axis; 4]>,
    pub share: Option<Share>,
    pub method: Method,
}

/// One running value of a pass.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Component {
    pub merge: Merge,
    pub input: NodeId,
    /// As [`Nest::is_chain`](crate::kernel::Nest::is_chain).
    pub is_chain: bool,
    /// The rebase, and the places of the leads among the components.
    pub rebase: Option<(Function, Vec<usize>)>,
}

/// How a pass loops. Where a pass is needed inside another's loop, each thread loops alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    Alone,
    /// Written out for these sizes, so that what does not vary with outer loops moves out of them.
    Unrolled(SmallVec<[usize; 4]>),
    Team(WalkId),
    /// The innermost axis goes strip by strip through shared memory.
    Strips,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub dtype: DType,
    pub axes: AxisSet,
    pub kind: NodeKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NodeKind {
    Number(ParamId),
    Position(Position),
    Load(Place),
    Apply(Function, SmallVec<[NodeId; 4]>),
    Reduce(Merge, PassId),
    Carried,
}

/// A multiplier: a parameter, or none for 1.
pub type Factor = Option<ParamId>;
/// A multiple of each of some axes.
pub type Steps = SmallVec<[(Axis, Factor); 2]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub constant: Option<ParamId>,
    pub steps: Steps,
    pub lookups: Vec<(NodeId, Factor)>,
    pub arithmetic: Arithmetic,
}

/// The narrowest arithmetic in which a position cannot overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Index,
    Bits64,
    Saturating,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// It includes the offset's constant.
    pub pointer: ParamId,
    pub steps: Steps,
    pub guards: Vec<Guard>,
    /// The axis along which a pack is one aligned access. In a walk that wraps, the innermost.
    pub packs_along: Option<Axis>,
    /// Whether [`LaunchKind::Transpose`] takes it through shared memory.
    pub transposed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    pub position: Position,
    pub size: ParamId,
    pub stride: Factor,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sink {
    pub axes: AxisSet,
    pub place: Place,
    pub value: NodeId,
    /// How a scatter merges. The totals of a maximum or a minimum are ranks, in which 0 is the worst.
    pub scatter: Option<Merge>,
}
