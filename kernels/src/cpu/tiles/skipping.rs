//! Skips the tiles of a reduction in which a mask on the indices leaves no term.
//!
//! Such a term is 0, or NaN if it meets a value that is not finite. So a tile is skipped only if all
//! that it would load is finite, and the first of a sweep never is, which shows the row's own values.

use super::actions::{Action, Count, Register};
use super::builder::{Builder, ScopeId};
use super::intervals::{self, Interval};
use super::machine::MachineState;
use super::products::Product;
use crate::DType;
use crate::cpu::planes::pointer;
use crate::cpu::simd::at_best_level;
use crate::kernel::{Affine, AxisSet, Function, Nest, NodeId, NodeKind};
use smallvec::SmallVec;

/// What lets all sweeps along some axes skip the same tiles.
pub(super) struct Skippable {
    over: AxisSet,
    /// The axes that all those reductions keep.
    kept: AxisSet,
    /// The mask's nodes, which end with itself, and its value where terms count.
    mask: (Vec<NodeId>, bool),
}

pub(super) fn find(nest: &Nest, products: &[Product]) -> Vec<Skippable> {
    let mut found: Vec<Skippable> = Vec::new();
    for (mask, value) in products.iter().filter_map(|product| product.wanted) {
        let (cone, is_of_indices) = (nest.cone([mask]), nest.is_of_indices(mask));
        for over in nest.reductions().map(|it| it.1.over).filter(|_| is_of_indices) {
            let (ids, alike): (Vec<_>, Vec<_>) =
                nest.reductions().filter(|it| !(it.1.over & over).is_empty()).unzip();
            let kept = ids.iter().fold(nest.axes, |all, &id| all & nest.nodes[id].axes);
            if found.iter().all(|it| it.over != over)
                && (kept | over).covers(nest.nodes[mask].axes)
                && alike.iter().all(|it| it.over == over)
                && nest.vanish_where(&alike, (mask, !value))
            {
                found.push(Skippable { over, kept, mask: (cone.clone(), value) });
            }
        }
    }
    found
}

/// One node of a mask.
#[derive(Debug)]
enum MaskNode {
    Position(Affine),
    /// An `i64` in a block, or a number of another type.
    Number(Option<Register>),
    Apply(Function, SmallVec<[usize; 4]>),
}

/// The test at the start of a tile.
#[derive(Debug)]
pub(super) struct Skip {
    mask: Vec<MaskNode>,
    counts_where: bool,
    /// It is 0 in the first tile.
    started: Register,
    /// The floats that must be -inf, with their types.
    infinities: Vec<(Register, DType)>,
    /// What must be finite.
    loads: Vec<Elements>,
}

/// The floats of a block, with the loops over them from the shortest step to the longest.
#[derive(Debug)]
struct Elements {
    register: Register,
    dtype: DType,
    loops: Vec<(Count, [i64; 1])>,
}

impl Builder<'_> {
    /// Lets the innermost loop over these axes, which is still empty, skip tiles if it can.
    pub fn skip_masked_tiles(
        &mut self,
        over: AxisSet,
        scope: ScopeId,
        inner: ScopeId,
    ) -> Option<()> {
        let (nest, skippable) =
            (self.nest, self.skippable.iter().find(|it| it.over == over && inner != scope)?);
        let floats = || nest.nodes.iter().enumerate().filter(|it| it.1.dtype.is_float());
        let loads = floats()
            .filter(|(_, it)| matches!(it.kind, NodeKind::Load(_)) && !(it.axes & over).is_empty());
        let at_hand = skippable.kept | over | self.tiling.whole;
        loads
            .clone()
            .all(|it| at_hand.covers(it.1.axes) && !nest.needs_a_loop(it.0))
            .then_some(())?;

        let cone = &skippable.mask.0;
        let mask = cone.iter().map(|&id| match &nest.nodes[id].kind {
            NodeKind::Position(position) => MaskNode::Position(position.affine.clone()),
            NodeKind::Apply(function, inputs) => MaskNode::Apply(
                *function,
                inputs.iter().map(|input| cone.partition_point(|&it| it < input.node)).collect(),
            ),
            _ => MaskNode::Number(
                (nest.nodes[id].dtype == DType::I64).then(|| self.value(id, inner).register),
            ),
        });
        let mask = mask.collect();
        let infinities = floats().filter(|it| matches!(it.1.kind, NodeKind::Number(number, _) if number.to_f64() == f64::NEG_INFINITY));
        let infinities =
            infinities.map(|(id, node)| (self.value(id, inner).register, node.dtype)).collect();
        let elements = loads.map(|(id, node)| {
            let block = self.value(id, inner);
            let mut spans = self.spans(block.axes(), AxisSet::EMPTY, &[&block]);
            spans.sort_by_key(|span| block.strides[span.innermost].unsigned_abs());
            let loops = spans.iter().map(|span| (span.count, [block.strides[span.innermost]]));
            Elements { register: block.register, dtype: node.dtype, loops: loops.collect() }
        });
        let loads = elements.collect();
        let started = self.counter(scope);
        let skip = Skip { mask, counts_where: skippable.mask.1, started, infinities, loads };
        self.push(inner, Action::Skip(Box::new(skip)), 100.0);
        // As for a triangle, whose diagonal crosses more of it the larger its tiles are.
        let share = |axis| self.tiling.extents[axis] as f64 / nest.sizes[axis] as f64;
        let crossed: f64 = nest.nodes[cone[cone.len() - 1]].axes.iter().map(share).sum();
        self.thin_out(inner, (0.5 + 0.5 * crossed).min(1.0));
        Some(())
    }
}

// Each method has the contract of `Machine::run`.
impl MachineState {
    #[inline(never)]
    pub(super) unsafe fn skips(&mut self, skip: &Skip) -> bool {
        if std::mem::replace(&mut self.registers[skip.started], 1) == 0 {
            return false;
        }
        let mut all = SmallVec::<[Interval; 8]>::new();
        for node in &skip.mask {
            all.push(match node {
                MaskNode::Position(position) => {
                    intervals::of_position(position, &self.starts, &self.extents)
                }
                // SAFETY: the block holds an `i64`.
                MaskNode::Number(register) => register
                    .map(|it| unsafe { *pointer::<i64>(self.registers[it]) })
                    .map(|it| (it.into(), it.into())),
                MaskNode::Apply(function, inputs) => {
                    intervals::of_result(function, |at| all[inputs[at]])
                }
            });
        }
        let never = i128::from(!skip.counts_where);
        // SAFETY: each block holds floats of its type.
        unsafe {
            let is_infinite = |&(register, dtype): &(Register, DType)| match dtype {
                DType::F64 => *pointer::<f64>(self.registers[register]) == f64::NEG_INFINITY,
                _ => *pointer::<f32>(self.registers[register]) == f32::NEG_INFINITY,
            };
            all.last() == Some(&Some((never, never)))
                && skip.infinities.iter().all(is_infinite)
                && skip.loads.iter().all(|it| match it.dtype {
                    DType::F64 => self.holds_for_all(it, f64::is_finite),
                    _ => self.holds_for_all(it, f32::is_finite),
                })
        }
    }

    unsafe fn holds_for_all<T: Copy>(&self, elements: &Elements, test: impl Fn(T) -> bool) -> bool {
        let (mut len, mut loops) = (1, &elements.loops[..]);
        while let [(count, [step]), outer @ ..] = loops
            && *step == (len * size_of::<T>()) as i64
        {
            (len, loops) = (len * count.get(&self.extents), outer);
        }
        let mut holds = true;
        self.for_each_point(loops, [self.registers[elements.register]], &mut |[start]| {
            // SAFETY: so many elements lie end to end there.
            let run = unsafe { std::slice::from_raw_parts(pointer::<T>(start), len) };
            holds &= at_best_level(
                #[inline(always)]
                || run.iter().fold(true, |all, &it| all & test(it)),
            );
        });
        holds
    }
}
