//! Builds the calls of joints that fold their terms as they compute them.
//!
//! Such a loop keeps its totals in registers, and leaves a small block of partial results. The
//! library's folds then finish those, as they would the terms.

use super::actions::{Action, Count, Fold, PlaneCall};
use super::bodies::{Draft, Inputs, Reading};
use super::builder::{Builder, ScopeId};
use super::joints::Match;
use super::layout::{AxisRun, Block};
use crate::cpu::loops::{ABREAST, lanes};
use crate::cpu::parallel::Cycles;
use crate::cpu::planes::copy::Pattern;
use crate::cpu::planes::fold::{Folds, RUN};
use crate::kernel::{Axis, AxisSet, NodeId, Reduce, State};
use smallvec::SmallVec;

/// More terms in one call would be summed less accurately than by the library.
const MOST_TERMS: usize = 2 * RUN * RUN;
/// A row is folded abreast only if it is so many times as long as that takes, since it leaves more lanes.
const LONG_ROW: usize = 8;

/// The terms of a reduction over one tile, partly folded.
pub(super) struct Partial {
    /// The node that they are.
    pub of: NodeId,
    pub block: Block,
    /// Whether the block holds the reduction's results.
    pub is_complete: bool,
    /// The axes that have been folded.
    folded: AxisSet,
    /// If those were the lanes', what is left of them: so many elements.
    across: Option<AxisRun>,
}

impl Builder<'_> {
    /// Calls each joint that folds some of a state's terms, and suits the tile.
    pub fn fold_joints(&mut self, state: &State, kept: AxisSet, scope: ScopeId) -> Vec<Partial> {
        let is_term = |&id: &NodeId| state.components.iter().any(|of| of.0.input == id);
        let mut partials = Vec::new();
        for found in self.joints.iter().filter(|_| !state.is_rebased()) {
            let lacking = (kept | found.over) - self.nest.nodes[found.results[0]].axes;
            let is_whole = self.wide(lacking).next().is_none();
            let is_new = !partials.iter().any(|partial: &Partial| partial.of == found.results[0]);
            if found.joint.merge.is_some()
                && is_whole
                && is_new
                && found.results.iter().all(is_term)
            {
                self.fold_joint(found, state, scope, &mut partials);
            }
        }
        partials
    }

    fn fold_joint(
        &mut self,
        found: &Match,
        state: &State,
        scope: ScopeId,
        partials: &mut Vec<Partial>,
    ) -> Option<()> {
        let (nodes, over) = (&self.nest.nodes, found.over);
        let (axes, lanes) =
            (nodes[state.members[0].0].axes | over, lanes(nodes[found.results[0]].dtype.size()));
        let mut inputs = self.inputs_of(found, scope);
        let spans = self.spans_where(axes, |span, outer| {
            over.contains(outer) == over.contains(span.innermost)
                && inputs.iter().all(|input| self.continues(&input.0, span, outer))
        });
        let (&run, others) = spans.split_first()?;
        let len = self.points(run.axes);
        let is_across = over.contains(run.innermost);
        let mut reduced = others.iter().filter(|span| over.contains(span.innermost) && !is_across);
        let along = if is_across { run } else { *reduced.next()? };
        let runs = reduced.next().filter(|_| self.points(along.axes) <= RUN);
        let folded = runs.map_or(along.axes, |runs| runs.axes | along.axes);
        // A short last tile, a share and a window may each end anywhere.
        let is_whole = self.tiling.whole.covers(run.axes);
        let is_even = |width: usize| is_whole && len.is_multiple_of(width);
        let abreast = ABREAST * lanes;
        let goes_abreast = len >= abreast * if is_across { LONG_ROW } else { 1 };
        let width = if goes_abreast { abreast } else { lanes };
        let terms = if is_across { len / width } else { self.points(folded) };
        (len >= lanes && terms <= MOST_TERMS).then_some(())?;

        let block = match found.joint.rows {
            1 => None,
            rows => Some((
                self.axis_of_blocks(&inputs, run, axes - over, rows).filter(|_| !is_across)?,
                rows,
            )),
        };

        for (block, reading) in
            inputs.iter_mut().filter(|input| input.1 == Reading::Each && block.is_none())
        {
            if (block.axes() & run.axes).is_empty() {
                (*block, *reading) = (self.vector_of(block, run, width), Reading::OfRow);
            }
        }
        self.line_up(&mut inputs, Some(run));
        // A copy may be padded, and then takes no even steps over axes that its source did.
        let has_even_steps =
            |span: &AxisRun| inputs.iter().all(|input| self.is_one_run(&input.0, span.axes));
        [Some(&along), runs].into_iter().flatten().all(has_even_steps).then_some(())?;
        let (has_rest, rest) = (!is_even(width), axes - folded);
        let left = if has_rest { 2 * width } else { width };
        let across =
            is_across.then_some(AxisRun { count: Count { axis: None, times: left }, ..run });
        let is_complete = !is_across
            && self.tiling.whole.covers(over)
            && self.wide(over - folded).next().is_none();
        let mut results = SmallVec::new();
        for &of in &found.results {
            let size = nodes[of].dtype.size();
            let mut members =
                state.members.iter().filter(|member| state.components[member.1].0.input == of);
            let node = members.next().map(|member| member.0).filter(|_| is_complete);
            let block = match is_across {
                true => Block { size, ..self.block(rest, size * left, scope) },
                false => self.result(
                    node,
                    &[],
                    if is_complete { axes - over } else { rest },
                    run.axes,
                    size,
                    scope,
                ),
            };
            results.push(block.clone());
            partials.push(Partial { of, block, is_complete, folded, across });
        }

        let (fold, along) = match is_across {
            true => (Fold::Across { lanes: width, has_rest }, [None; 2]),
            false => (
                Fold::Down(along.count, runs.map(|it| it.count)),
                [Some(&along), runs].map(|it| Some(it?.innermost)),
            ),
        };
        let (function, vector_cost) =
            (found.function, self.vector_cost_of(found) - if block.is_some() { 1.5 } else { 0.5 });
        let draft = Draft {
            function,
            results,
            inputs,
            run: Some(run),
            rest: rest - run.axes,
            block,
            vector_cost,
        };
        self.call(draft, fold, along, scope);
        Some(())
    }

    /// An axis along which so many rows can share all vectors, if each has its own numbers.
    fn axis_of_blocks(
        &self,
        inputs: &Inputs,
        run: AxisRun,
        kept: AxisSet,
        rows: usize,
    ) -> Option<Axis> {
        let varying = |reading| {
            let blocks = inputs.iter().filter(move |input| input.1 == reading);
            blocks.fold(AxisSet::EMPTY, |all, input| all | input.0.axes())
        };
        (varying(Reading::OfRow) & run.axes).is_empty().then_some(())?;
        self.wide(kept - run.axes - varying(Reading::Each))
            .find(|&axis| self.tiling.extents[axis] >= rows)
    }

    /// A block with a vector of so many `lanes` in place of each element. It lacks the axes of `run`.
    fn vector_of(&mut self, block: &Block, run: AxisRun, lanes: usize) -> Block {
        let wide = self.block(block.axes(), block.size * lanes, block.scope);
        let wide = Block { size: block.size, ..wide };
        let row = AxisRun { count: Count { axis: None, times: lanes }, ..run };
        let mut to = wide.clone();
        to.strides[run.innermost] = block.size as i64;
        let mut spans = self.spans(block.axes(), AxisSet::EMPTY, &[&to, block]);
        spans.insert(0, row);
        let pass = self.pass(Pattern::Splat.routine(block.size), &[&to, block], &spans);
        let cost = self.cost(&pass, 2.0, 0.0);
        self.push(block.scope, Action::Plane(pass), cost);
        wide
    }

    /// As [`fold_tile`](Self::fold_tile), for what a joint has left.
    pub fn fold_partial(
        &mut self,
        folds: Folds,
        reduce: &Reduce,
        partial: &Partial,
        to: &Block,
        kept: AxisSet,
    ) -> (PlaneCall, Cycles) {
        let reduce = Reduce { over: reduce.over - partial.folded, ..reduce.clone() };
        let Some(row) = partial.across else {
            return self.fold_tile(folds, &reduce, &partial.block, to, kept);
        };
        let is_last = self.wide(reduce.over).next().is_none();
        let totals =
            if is_last { to.clone() } else { self.block(kept | reduce.over, to.size, to.scope) };
        let mut from = partial.block.clone();
        from.strides[row.innermost] = from.size as i64;
        let mut spans = self.spans(kept | reduce.over, AxisSet::EMPTY, &[&totals, &from]);
        spans.insert(0, row);
        let pass = self.pass(folds.across, &[&totals, &from], &spans);
        let cost = self.cost(&pass, 9.0, 1.0 / lanes(to.size) as Cycles);
        if is_last {
            return (pass, cost);
        }
        self.push(to.scope, Action::Plane(pass), cost);
        self.fold_tile(folds, &reduce, &totals, to, kept)
    }
}
