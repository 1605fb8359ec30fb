//! The planner: from a [`Program`] and its operands' shapes to [`Kernel`]s.
//!
//! It runs at launch because what it decides depends on what the macro cannot see: ranks, sizes,
//! which gradients are wanted, and who else holds a target. It touches no data. [`Plan::new`] lists
//! its passes in order.

mod borders;
mod bounds;
mod coalesce;
mod crop;
mod factors;
mod group;
mod jobs;
mod limits;
mod lower;
mod picks;
mod pivots;
mod pool;
mod products;
mod provable;
mod reads;
mod recipe;
mod recomputed;
mod reductions;
mod saving;
mod sequences;
mod shapes;
mod staging;
mod steps;
mod verify;

pub use bounds::Check;
pub use crop::Crop;
pub use pivots::Pivot;
pub(crate) use products::REPEATED_DEPTHS;
pub use recipe::reaches_each_element;

use crate::kernel::{BufferId, Instance, Kernel};
use crate::program::{Influence, Program, Rule, TensorId};
use crate::{DType, Dims, Number};
use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;

/// What to plan.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The formula.
    pub program: &'static Program,
    /// Its types.
    pub instance: &'static Instance,
    /// One for each operand.
    pub operands: &'a [OperandInfo],
    /// What to compute.
    pub goal: Goal<'a>,
    /// What the device is good at.
    pub limits: Thresholds,
}

/// An operand, without its data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OperandInfo {
    /// A plain number.
    Number(Number),
    /// Anything else.
    Tensor {
        /// Its sizes.
        shape: Dims,
        /// A bit for each axis that never stretches; the lowest is for the last axis.
        const_axes: u8,
        /// How an update can reach it.
        update: Update,
        /// What holds its elements.
        backing: Backing,
    },
}

impl Request<'_> {
    /// Whether an operand is a plain number of which the plan serves other values too.
    pub fn is_loose(&self, operand: TensorId) -> bool {
        // What the tape keeps of a tensor depends on the slices that are used.
        let most = if self.goal.tracked().is_empty() { Influence::Slice } else { Influence::Value };
        match self.operands.get(operand) {
            Some(OperandInfo::Number(Number::Float(_))) => true,
            Some(OperandInfo::Number(integer)) => {
                self.limits.has_loose_integers
                    && self.program.influences[operand] <= most
                    && integer.fits(DType::I64)
            }
            _ => false,
        }
    }

    /// The integers that can take an operand's place and keep every rule.
    fn alternatives(&self, operand: TensorId) -> RangeInclusive<i128> {
        let own = match self.operands[operand] {
            OperandInfo::Number(Number::Int(value)) if !self.is_loose(operand) => (value, value),
            _ => (i64::MIN.into(), i64::MAX.into()),
        };
        let ranges = self.program.rules.iter().filter_map(|rule| match *rule {
            Rule::OperandFits(id, ty) if id == operand => self.instance.dtypes[ty].integer_range(),
            _ => None,
        });
        let (least, greatest) = ranges.fold(own, |all, it| (all.0.max(it.0), all.1.min(it.1)));
        least..=greatest
    }
}

/// Loose numbers hash alike, so that a cache finds a plan to [renumber](Plan::renumber).
impl Hash for Request<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (std::ptr::from_ref(self.program), std::ptr::from_ref(self.instance), self.goal)
            .hash(state);
        for (id, operand) in self.operands.iter().enumerate() {
            match operand {
                OperandInfo::Number(_) if self.is_loose(id) => {}
                OperandInfo::Number(integer) => integer.hash(state),
                OperandInfo::Tensor { shape, update, .. } => (shape, update).hash(state),
            }
        }
    }
}

/// What holds an operand's elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Backing {
    /// Memory, of which the tape can keep a [`Crop`].
    Memory,
    /// A file.
    File,
    /// Data of this smaller shape, past which the operand is 0. Its gradient has this shape too.
    Padded(Dims),
}

/// How an update can reach its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Update {
    /// By a new buffer that replaces the old one, which others still see.
    Replace,
    /// In place, or by a new buffer where that saves a copy.
    Either,
    /// Only in place: the memory is someone else's.
    InPlace,
}

/// What a plan computes.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Goal<'a> {
    /// The results and updates, and what the tape needs for the gradients of these operands.
    Results {
        /// The operands that require a gradient.
        tracked: &'a [TensorId],
    },
    /// Gradients.
    Gradients {
        /// The operands whose gradients are wanted; each is in [`Program::gradients`].
        tracked: &'a [TensorId],
        /// The seeds and the saved tensors that are at hand.
        at_hand: &'a [TensorId],
        /// The operands whose gradients are terms of a longer sum, and so stay in `f32` if they
        /// are halves.
        unrounded: &'a [TensorId],
    },
}

impl<'a> Goal<'a> {
    fn tracked(self) -> &'a [TensorId] {
        let (Self::Results { tracked } | Self::Gradients { tracked, .. }) = self;
        tracked
    }
}

/// What the planner tunes kernels by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thresholds {
    /// This many rows keep the device busy.
    pub many_rows: usize,
    /// With fewer rows, one longer than this is worth splitting.
    pub long_row: usize,
    /// No more elements than this are stored just for the speed of a matrix-product routine.
    pub largest_spill: usize,
    /// Whether a kernel loses nothing by learning its plain integers only as it runs.
    pub has_loose_integers: bool,
    /// Whether a function such as `exp` takes longer than storing its result and loading that.
    pub stores_costly_maps: bool,
    /// Whether a scatter costs more than comparing each element's position with the one it adds to.
    pub has_costly_scatters: bool,
    /// When a matrix product runs inside a kernel that computes its factors and uses its result.
    pub fusing: Fusing,
    /// Whether a product of halves is far quicker if its computed factors are halves too.
    pub has_tensor_cores: bool,
}

/// See [`Thresholds::fusing`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fusing {
    /// Its factors and its result are stored.
    Never,
    /// A routine is quicker, so only what would outgrow the operands is not stored.
    WhereLarge,
    /// It is as fast there.
    Always,
}

impl Thresholds {
    /// For the CPU. They do not follow the thread count, so that results do not.
    pub const CPU: Self = Self {
        many_rows: 16,
        long_row: 1 << 15,
        largest_spill: usize::MAX,
        has_loose_integers: true,
        stores_costly_maps: true,
        has_costly_scatters: false,
        fusing: Fusing::Always,
        has_tensor_cores: false,
    };
    /// For a GPU, where a row gets one block.
    pub const GPU: Self = Self {
        many_rows: 128,
        long_row: 1 << 14,
        largest_spill: usize::MAX,
        has_loose_integers: false,
        stores_costly_maps: false,
        has_costly_scatters: true,
        fusing: Fusing::Never,
        has_tensor_cores: false,
    };
    /// For a GPU that runs CUDA.
    pub const CUDA: Self = Self { fusing: Fusing::WhereLarge, has_tensor_cores: true, ..Self::GPU };
}

/// Kernels, and the buffers that they use.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Indexed by [`BufferId`]. Some may be unused.
    pub slots: Vec<Slot>,
    /// To run in this order.
    pub steps: Vec<PlannedKernel>,
    /// Some steps' checks, and a later scatter that proves them by meeting no position out of range.
    /// No given buffer is written before that scatter.
    pub provable_checks: Option<(Vec<usize>, usize)>,
    /// The results, or the gradients of the tracked operands, in order.
    pub outputs: Vec<BufferId>,
    /// Where each of [`Program::updates`] ends up: in the operand's own slot, or in a new one that
    /// is to replace it.
    pub updates: Vec<BufferId>,
    /// The definitions that the tape keeps.
    pub saved: Vec<(TensorId, BufferId)>,
    /// The operands whose elements the gradients read.
    pub saved_operands: Vec<TensorId>,
    /// By [`TensorId`], the operands and their versions that the backward pass takes cropped: the
    /// tape keeps, and seeds and gradients hold, only that part. Missing entries are whole.
    pub crops: Vec<Option<Crop>>,
    /// The results and last versions from which a gradient reaches tracked operands, with those.
    pub differentiable: Vec<(TensorId, Vec<TensorId>)>,
    /// For each operand that is a plain integer, the values that the plan serves.
    pub served: Vec<RangeInclusive<i128>>,
    /// Whether the gradients need the very bits of the forward pass, and so its device.
    pub recomputes_exactly: bool,
    /// Whether the results need a value to have the same bits wherever it is computed.
    pub compares_recomputed: bool,
}

/// A buffer of a plan.
#[derive(Clone, Debug)]
pub struct Slot {
    /// The tensor's name.
    pub name: &'static str,
    /// The type of its elements.
    pub dtype: DType,
    /// Its sizes.
    pub shape: Dims,
    /// The operand, seed or saved tensor that it is. Without one, it is to be allocated, row-major,
    /// and the plan writes every element before any is read.
    pub given: Option<TensorId>,
}

/// One kernel of a plan.
#[derive(Clone, Debug)]
pub struct PlannedKernel {
    /// The kernel.
    pub kernel: Kernel,
    /// For its first nodes, the name of the tensor that each is an element of, if any.
    pub names: Vec<Option<&'static str>>,
    /// If set, the kernel only measures positions, and this must pass before the next step runs.
    /// No given buffer is written before the last check.
    pub check: Option<Check>,
}

/// Why a formula cannot run on these operands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Sizes or ranks do not fit.
    Shape(String),
    /// A number does not fit its tensor's dtype.
    Number(String),
    /// A position is out of range.
    Position(String),
}

impl Plan {
    /// Whether it compares what it computes again, so that all who share it must round alike.
    pub fn needs_same_bits(&self) -> bool {
        self.recomputes_exactly || self.compares_recomputed
    }

    /// Plans a request.
    pub fn new(request: Request<'_>) -> Result<Self, Refusal> {
        // Resolve and check every size.
        let shapes = shapes::Shapes::resolve(request)?;
        // Pick what the tape keeps.
        let saving = saving::Saving::choose(request, &shapes);
        // Lower each stored tensor to jobs, inlining all that is not worth storing.
        let work = jobs::lower(request, &shapes, &saving)?;
        let mut plan = Self {
            // Order the jobs, and put those that loop alike into one kernel.
            steps: group::kernels(&work)?,
            provable_checks: None,
            slots: work.slots,
            outputs: work.outputs,
            updates: work.updates,
            saved: work.saved,
            saved_operands: saving.operands,
            crops: shapes.crops,
            differentiable: match request.goal {
                Goal::Results { tracked } => saving::differentiable(request.program, tracked),
                Goal::Gradients { .. } => Vec::new(),
            },
            served: work.served,
            recomputes_exactly: recomputed::gradients_need_same_bits(request),
            compares_recomputed: recomputed::results_need_same_bits(request),
        };
        debug_assert_eq!(plan.verify(), Ok(()), "after lowering and grouping");
        // Let buffers share memory, which is how updates come to run in place.
        coalesce::share_buffers(&mut plan, request);
        debug_assert_eq!(plan.verify(), Ok(()), "after sharing buffers");
        // Copy only what a partial write then leaves as it was.
        borders::trim_copies(&mut plan);
        debug_assert_eq!(plan.verify(), Ok(()), "after trimming copies");
        // Find the checks that a scatter can make on its way.
        plan.provable_checks = plan.find_provable_checks();
        Ok(plan)
    }

    /// Turns a plan for the `old` operands into one for the `new`, if they differ only in numbers
    /// that it serves. It tells whether it did.
    pub fn renumber(&mut self, old: &[OperandInfo], new: &[OperandInfo]) -> bool {
        let is_served = |id: TensorId| match new[id] {
            OperandInfo::Number(Number::Float(_)) => true,
            OperandInfo::Number(Number::Int(value)) => self.served[id].contains(&value),
            OperandInfo::Tensor { .. } => old[id] == new[id],
        };
        if !(0..new.len()).all(is_served) {
            return false;
        }
        let value_of = |id: TensorId| match new[id] {
            OperandInfo::Number(number) => Some(number),
            OperandInfo::Tensor { .. } => None,
        };
        self.steps.iter_mut().for_each(|step| step.kernel.renumber(value_of));
        true
    }

    /// The part of an operand, or of a version of it, that the backward pass takes.
    pub fn crop(&self, tensor: TensorId) -> Option<&Crop> {
        self.crops.get(tensor)?.as_ref()
    }

    /// The buffers that outlive the run.
    pub fn kept(&self) -> impl Iterator<Item = BufferId> {
        let saved = self.saved.iter().map(|saved| saved.1);
        self.outputs.iter().chain(&self.updates).copied().chain(saved)
    }
}
