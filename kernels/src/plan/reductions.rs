//! Decides whether a definition is computed where it is read, or stored by a kernel of its own.
//!
//! A reduction is inlined only where the loops around it give it one evaluation for each of its
//! elements and leave enough parallel work, or where storing it would take a large temporary. A
//! definition without a reduction is mostly cheap enough to recompute.

use super::lower::{Lowering, Status};
use super::pool::AxisUse;
use super::products::{REPEATED_DEPTHS, Storing};
use super::recipe::{Coordinates, Recipe, reaches_each_element};
use super::{Fusing, Goal, Request, Thresholds};
use crate::Dims;
use crate::kernel::{
    Access, Axis, AxisSet, Factors, NodeId, NodeKind, Position, Rebase, Reduce, Sink,
};
use crate::program::{Component, TensorId};

/// A reduction across the rows of a large job is inlined up to this length. A longer one would
/// leave the cache before its strip of columns is read again, and lose parallelism for nothing.
const LONGEST_COLUMN: usize = 256;

/// Up to this depth, a product is computed again sooner than all pairs are stored and loaded. A deeper
/// one must outgrow the operands so many times.
const SHALLOW_PRODUCT: (usize, usize) = (128, 16);
/// One tile can cover so many points that all use the same element of a product.
const MOST_SHARERS: usize = 256;

/// Where in a job's loops a value is needed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Nesting {
    /// The axes of the innermost loops and of those around them that matter there.
    axes: AxisSet,
    /// The axes of the reduction that this is inside, if any.
    within: Option<AxisSet>,
    /// The job's axes that still mean what they mean at the top.
    job_axes: AxisSet,
    /// Whether it was reached by a shifted or gathered read, which neighbours repeat.
    is_shifted: bool,
    /// Whether it is inside a reduction that is computed several times for each of its elements.
    is_repeated: bool,
    /// Whether the value goes straight to the job's sink.
    is_root: bool,
}

impl Nesting {
    pub fn top(axes: AxisSet) -> Self {
        Self {
            axes,
            within: None,
            job_axes: axes,
            is_shifted: false,
            is_repeated: false,
            is_root: true,
        }
    }

    pub fn in_body(self) -> Self {
        Self { is_root: false, ..self }
    }

    /// Inside a reduction that varies along `axes` and binds `over`.
    pub fn inside(self, axes: AxisSet, over: AxisSet) -> Self {
        let job_axes = self.job_axes & axes;
        Self { axes: axes | over, within: Some(axes), job_axes, ..self.in_body() }
    }
}

fn is_shifted(position: &Position) -> bool {
    let affine = &position.affine;
    let is_plain = matches!((affine.constant, &affine.steps[..]), (_, []) | (0, [(_, 1)]));
    !is_plain || !position.lookups.is_empty()
}

impl Lowering<'_> {
    /// An element of a tensor, computed on the spot; none if the tensor is better stored.
    pub(super) fn inline(
        &mut self,
        tensor: TensorId,
        recipe: &Recipe,
        positions: &[Position],
        nesting: Nesting,
    ) -> Option<NodeId> {
        let shifts = positions.iter().any(is_shifted);
        let len = recipe.reduced_len();
        if len <= 1 && recipe.steps.is_none() {
            // Stencils of stencils would multiply their work.
            let nesting_within = Nesting { is_shifted: nesting.is_shifted || shifts, ..nesting };
            if (nesting.is_shifted && shifts) || self.is_quicker_to_load(tensor, positions) {
                return None;
            }
            self.tensors[tensor].inlined_by = Some(self.defining);
            return Some(self.instantiate(recipe, positions, nesting_within));
        }

        let axes = self.pool.axes_of(positions);
        let is_job_level = nesting.job_axes.covers(axes)
            && (axes == self.job.axes || self.job.rows.is_none_or(|rows| rows == axes));
        let is_loop_level = axes == nesting.axes || Some(axes) == nesting.within;
        // Computing all pairs again for each of a few coordinates beats storing them.
        let is_all_pairs =
            nesting.within.is_some() && self.shapes.len(tensor) > self.shapes.largest();
        let is_repeated = !is_job_level && !is_loop_level;
        // Repeats inside repeats multiply, as in a network of narrow layers.
        let compounds = nesting.is_repeated && self.shapes.len(tensor) <= self.room();
        let has_place = !is_repeated || (is_all_pairs && !compounds);
        if shifts || !has_place || !self.suits_row(axes, len, nesting) {
            return None;
        }
        let Status { is_saved, is_recomputed, feeds_extreme, inlined_by, .. } =
            self.tensors[tensor];
        // A job computes a row's value once. Another job may round it in another way, which shows
        // only where the two meet in a comparison with an extreme.
        let is_once = is_job_level
            && !(feeds_extreme && inlined_by.is_some_and(|reader| reader != self.defining));
        if is_recomputed && !is_once && !self.needs_fixed_order(tensor) {
            return None;
        }
        if is_saved && !is_job_level {
            return Some(self.load(tensor, positions.to_vec()));
        }

        let before = (self.job.rows, self.job.by_products.len());
        if is_job_level && axes != self.job.axes {
            self.job.rows = Some(axes);
        }
        let inner = Nesting { is_repeated: nesting.is_repeated || is_repeated, ..nesting };
        let node = self.element(tensor, recipe, positions, inner);
        let is_whole_job = nesting.is_root && axes == self.job.axes && !is_saved && !is_recomputed;
        if !is_whole_job && self.is_product(node, nesting.within.is_some()) && self.can_spill(node)
        {
            if !self.fuses_product((tensor, node), positions, len, nesting) {
                self.job.rows = before.0;
                self.job.by_products.truncate(before.1);
                return None;
            }
            self.tensors[tensor].is_fused_product = true;
        }
        self.tensors[tensor].inlined_by = Some(self.defining);
        if is_saved
            && reaches_each_element(positions, &self.shapes.tensor(tensor), &self.pool.sizes)
        {
            let place = Access { buffer: self.buffer(tensor), positions: positions.to_vec() };
            self.job.by_products.push((tensor, Sink { axes, place, value: node, scatter: None }));
        }
        Some(node)
    }

    /// Whether a matrix product of this depth is computed where it is read: once, by a reader that
    /// goes through it, or if it is all-pairs, by each reduction over it.
    fn fuses_product(
        &self,
        (tensor, node): (TensorId, NodeId),
        positions: &[Position],
        depth: usize,
        nesting: Nesting,
    ) -> bool {
        let (axes, status) = (self.pool.axes_of(positions), self.tensors[tensor]);
        let is_serial =
            self.pool.any_axis(nesting.axes | self.job.axes, |it| it.has_course || it.is_ragged);
        if !self.may_fuse() || is_serial {
            return false;
        }
        let Some(within) = nesting.within else {
            return axes == self.job.axes
                && !nesting.is_root
                && !self.needs_fixed_order(tensor)
                && status.inlined_by.is_none_or(|reader| reader == self.defining)
                && self.job.inlined_elsewhere(tensor, positions).is_none()
                && self.fuses_factors(node);
        };
        let growth = self.shapes.len(tensor) / self.shapes.largest().max(1);
        let is_shallow = REPEATED_DEPTHS.contains(&depth)
            && (depth <= SHALLOW_PRODUCT.0 || growth >= SHALLOW_PRODUCT.1);
        let keeps_its_bits =
            !self.needs_fixed_order(tensor) || self.arranged.get(&node) == Some(&true);
        // A GPU's warp keeps its rows, and reduces along the columns.
        let over = nesting.axes - within;
        let is_by_rows = || nesting.job_axes.covers(axes - over) && self.has_side(node, over);
        growth >= 2
            && self.pool.points(nesting.axes - axes) <= MOST_SHARERS
            && (!status.is_recomputed || is_shallow && keeps_its_bits)
            && (self.request.limits.fusing == Fusing::Always || is_by_rows())
    }

    /// Whether some product under a node has just these axes for its rows or its columns.
    fn has_side(&self, root: NodeId, side: AxisSet) -> bool {
        let nodes = &self.pool.nodes;
        self.pool.cone([root]).into_iter().any(|id| match &nodes[id].kind {
            NodeKind::Reduce(sum) => Factors::of(nodes, sum.input, sum.over)
                .is_some_and(|factors| factors.own_axes(nodes, sum.over).contains(&side)),
            _ => false,
        })
    }

    /// Whether a large map would be computed more than once, where it is stored anyway or is costly.
    fn is_quicker_to_load(&self, tensor: TensorId, positions: &[Position]) -> bool {
        let (len, Request { program, goal, limits, .. }) = (self.shapes.len(tensor), self.request);
        if len <= limits.long_row {
            return false;
        }
        if matches!(goal, Goal::Results { .. }) && program.outputs().any(|it| it == tensor) {
            // Only a job that goes through it in its own order can share its kernel.
            let axes = positions.iter().filter_map(|at| at.affine.steps.first()).map(|at| at.0);
            let is_in_order = axes.is_sorted() && !positions.iter().any(is_shifted);
            return len > self.pool.points(self.job.axes) || !is_in_order;
        }
        limits.stores_costly_maps
            && len <= self.shapes.largest().min(self.pool.points(self.job.axes).saturating_mul(2))
            && self
                .job
                .inlined_elsewhere(tensor, positions)
                .is_some_and(|node| self.is_costly(node))
    }

    /// Whether a node has a costly body under it that varies along all of its axes.
    fn is_costly(&self, root: NodeId) -> bool {
        let nodes = &self.pool.nodes;
        self.pool.cone([root]).into_iter().any(|id| match &nodes[id].kind {
            NodeKind::Apply(function, _) => {
                function.is_costly() && nodes[id].axes == nodes[root].axes
            }
            _ => false,
        })
    }

    /// Whether reducing `len` points for each point of `axes` suits the device at this nesting.
    fn suits_row(&self, axes: AxisSet, len: usize, nesting: Nesting) -> bool {
        let Thresholds { many_rows, long_row, .. } = self.request.limits;
        if nesting.within.is_none() && axes == self.job.axes {
            // A device splits such a reduction by itself.
            return true;
        }
        let across = self.job.axes - axes;
        let row = match nesting.job_axes.covers(axes) {
            true => len.max(self.pool.points(across)),
            false => len,
        };
        let is_column = nesting.job_axes.covers(axes)
            && across.iter().next().is_some_and(|first| axes.iter().any(|axis| axis > first))
            && len > LONGEST_COLUMN
            && self.pool.points(self.job.axes) > long_row;
        let is_starved = row > long_row && self.pool.points(axes) < many_rows;
        !is_starved && !is_column
    }

    /// Whether a recomputed sum is too large to store just for the sake of its bits.
    fn needs_fixed_order(&self, tensor: TensorId) -> bool {
        let Status { is_recomputed, is_saved, .. } = self.tensors[tensor];
        let is_large = self.shapes.len(tensor) > self.shapes.largest_operand();
        is_recomputed && !is_saved && (is_large || self.shapes.is_fleeting(tensor))
    }

    /// An element of a definition.
    pub(super) fn element(
        &mut self,
        tensor: TensorId,
        recipe: &Recipe,
        positions: &[Position],
        nesting: Nesting,
    ) -> NodeId {
        let is_fixed = self.needs_fixed_order(tensor);
        let (node, order) = self.instantiate_along(recipe, positions, nesting, is_fixed);
        // Any other matrix product is stored, and the tape keeps it. If it kept none, there was none.
        let was_no_product = matches!(self.request.goal, Goal::Gradients { .. })
            && tensor < self.request.program.forward_len;
        let is_kept = is_fixed
            && !(was_no_product || self.shapes.is_fleeting(tensor))
            && (self.is_product(node, nesting.within.is_some()) && self.can_spill(node));
        let is_for_routine =
            is_kept && nesting.is_root && self.request.limits.fusing != Fusing::Always;
        if let Some(product) =
            (is_fixed && !is_for_routine).then(|| self.as_fixed_product(node)).flatten()
        {
            return product;
        }
        if is_fixed && !order.is_empty() && !is_kept {
            return self.pool.in_fixed_order(node, &order);
        }
        // A job's own product is arranged with the job, which can store factors for it.
        let is_fused = self.may_fuse()
            && self.is_product(node, nesting.within.is_some())
            && (self.request.limits.fusing == Fusing::Always
                || !nesting.is_root && (nesting.within.is_some() || self.fuses_factors(node)));
        if is_fused { self.arrange_products(node, Storing::Nothing) } else { node }
    }

    /// An element of a recipe.
    pub(super) fn instantiate(
        &mut self,
        recipe: &Recipe,
        positions: &[Position],
        nesting: Nesting,
    ) -> NodeId {
        self.instantiate_along(recipe, positions, nesting, false).0
    }

    /// The same, with the axes that it reduces, which are those for a fixed order if it `is_fixed`.
    fn instantiate_along(
        &mut self,
        recipe: &Recipe,
        positions: &[Position],
        nesting: Nesting,
        is_fixed: bool,
    ) -> (NodeId, Dims<Axis>) {
        let Component { merge, value, ref rebase } = recipe.component;
        let mut order = Dims::new();
        if let Some(tensor) = recipe.steps {
            return (self.fold(tensor, recipe, positions, nesting), order);
        } else if recipe.reduced_len() == 0 {
            let dtype = self.value_dtype(value);
            return (self.pool.number(merge.start(dtype), None, dtype), order);
        }
        let axes = self.pool.axes_of(positions) | self.axes_of_states(recipe);
        let given = recipe.axes.iter().map(|axis| axis.map(|axis| positions[axis].clone()));
        let order_use = AxisUse { in_fixed_order: is_fixed, ..AxisUse::default() };
        let (offsets, loops) = self.open_loops(&recipe.loops, given, (axes, nesting), order_use);
        let over: AxisSet = loops.iter().map(|it| it.axis).collect();
        let mut coordinates = Coordinates::new(&recipe.loops, offsets);
        let nesting = if over.is_empty() { nesting } else { nesting.inside(axes, over) };
        let mut reduce = Reduce::new(merge, over, self.value(&mut coordinates, nesting, value));
        if loops.iter().any(|it| it.limit.is_some()) {
            return (
                self.within_limits(Reduce { in_fixed_order: is_fixed, ..reduce }, &loops, axes),
                order,
            );
        }
        order.extend(loops.iter().map(|it| it.axis));
        reduce.rebase = rebase.as_ref().map(|rebase| Rebase {
            function: self
                .function(rebase.body)
                .expect("every type needs the formula's own bodies"),
            leads: rebase
                .leads
                .iter()
                .map(|lead| (lead.0, self.value(&mut coordinates, nesting, lead.1)))
                .collect(),
        });
        (self.pool.reduce(reduce, axes), order)
    }
}
