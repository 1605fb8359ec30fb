//! The layout in which a block's warps multiply matrices, on tensor cores where the dtypes allow.
//!
//! A warp owns some *rows* throughout, and holds each value over rows and another *side* in the
//! registers of an `mma` result. Those are also the registers of a left factor. So a product, a
//! reduction along its rows and a second product follow each other with no trip through memory.

mod find;
mod sizes;
mod skipping;

use super::code::{PassId, WalkId};
use crate::DType;
use crate::kernel::{AxisSet, NodeId};

/// The threads of a block.
pub const THREADS: usize = 128;
/// Every side of a tile is a multiple of this, the height of an `mma`.
pub const UNIT: usize = 16;
/// The bytes of one copy into shared memory, and of the gap that keeps a tile's rows in separate banks.
pub const COPY_BYTES: usize = 16;

/// What a block does with its rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Matrices {
    pub rows: Side,
    /// The box's other side; none if its results are one for each row.
    pub columns: Option<Side>,
    /// Whether a block goes through all columns, as its rows' reductions must run only once.
    pub takes_all_columns: bool,
    /// The reductions with one result for each row, each after those that it uses.
    pub row_passes: Vec<Sweep>,
    /// The products over rows and columns.
    pub products: Vec<Sweep>,
}

/// Some axes, which are counted as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Side {
    pub walk: WalkId,
    pub axes: AxisSet,
    /// The length of a tile.
    pub len: usize,
    /// Whether each pack of neighbours lies along the innermost axis, and is whole or absent.
    pub has_packs: bool,
}

/// A pass, which goes along its side tile by tile.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sweep {
    pub pass: PassId,
    pub side: Side,
    /// Its members; none if it has one result for each row.
    pub products: Vec<Product>,
    /// The products that its terms need, whose columns are its side.
    pub inner: Vec<Sweep>,
    /// Whether one tile holds its side. Its left factors then stay in registers, and the sweep
    /// around it fetches the right ones.
    pub is_resident: bool,
    pub skip: Option<Skip>,
}

/// When a tile's terms change nothing. They would be NaN if they met a value that is not finite, so the
/// staged factors must be finite too. The first tile is never skipped, and shows the rows' own values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Skip {
    /// A `bool` of the indices, and the value that it must have throughout.
    pub mask: (NodeId, bool),
    /// The numbers that must be -inf.
    pub infinities: Vec<NodeId>,
    /// The other loads that must be finite.
    pub loads: Vec<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    pub node: NodeId,
    /// The dtype of its factors in shared memory and in registers.
    pub element: DType,
    /// If so, `f32` elements are rounded to TF32.
    pub on_tensor_cores: bool,
    /// The left, which varies along the rows, and the right.
    pub factors: [Factor; 2],
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Factor {
    pub node: NodeId,
    /// The `bool`s that must hold for a term to count. Where they fail, it is given as -0.
    pub conditions: Vec<NodeId>,
    pub zeros: Zeros,
    /// None if each thread computes what its registers hold.
    pub staging: Option<Staging>,
}

/// Which zeros of a factor give 0 even against an infinity or a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Zeros {
    None,
    Negative,
    All,
}

/// How a factor gets into shared memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Staging {
    /// Whether neighbours in memory lie along its own side, and not along the sum.
    pub is_turned: bool,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// It is this load where these `bool`s hold, and else 0, so it can bypass the registers.
    Copied(NodeId, Vec<NodeId>),
    /// It is computed. These loads are issued a tile ahead.
    Computed(Vec<NodeId>),
}

impl Matrices {
    /// How many rows one thread has a part of.
    pub fn rows_of_thread(&self) -> usize {
        self.rows.len / (THREADS / 4)
    }
}

impl Sweep {
    /// The factors that it stages, each with its product, its own side and the side of its sum.
    pub fn staged(&self, own: [Option<Side>; 2]) -> Vec<(&Product, &Factor, [Side; 2])> {
        let mut all = Vec::new();
        for product in &self.products {
            let sides = product.factors.iter().zip(own).filter(|it| it.0.staging.is_some());
            all.extend(sides.filter_map(|(it, own)| Some((product, it, [own?, self.side]))));
        }
        for inner in self.inner.iter().filter(|inner| inner.is_resident) {
            all.extend(inner.staged([None, Some(self.side)]));
        }
        all
    }
}

impl Product {
    /// The bytes of one tile of a factor.
    pub fn tile_bytes(&self, factor: &Factor, [own, depth]: [Side; 2]) -> usize {
        let is_turned = factor.staging.as_ref().is_some_and(|it| it.is_turned);
        let [outer, inner] = if is_turned { [depth, own] } else { [own, depth] };
        outer.len * (inner.len * self.element.size() + COPY_BYTES)
    }

    pub fn has_zeros(&self) -> bool {
        self.factors.iter().any(|factor| factor.zeros != Zeros::None)
    }
}
