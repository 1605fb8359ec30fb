//! Builds and runs the matrix products in a tile.
//!
//! A factor is a node like any other, so a cast, a padded window or another product is computed a
//! tile at a time, and in the outermost loop that can hold it. The result is a block like any other.

use super::actions::{Action, Count, Register};
use super::builder::{Builder, ScopeId};
use super::layout::{ACTION_COST, AxisRun, Block};
use super::machine::MachineState;
use super::pairs::{self, Pairs};
use crate::cpu::library;
use crate::cpu::parallel::Cycles;
use crate::cpu::planes::Strided;
use crate::cpu::product::{self, Matrices, Multiply, Zeros};
use crate::kernel::{AxisSet, Buffer, Factors, Nest, NodeId, NodeKind, Overlap};
use crate::{DType, Merge, Op};

/// From this depth on, a sum of products in a fixed order is a matrix product, whatever its other sizes.
const FIXED_DEPTH: usize = *crate::plan::REPEATED_DEPTHS.start();
/// For fewer results or terms in one matrix, lanes along the batch or the sum are quicker.
const LEAST_RESULTS: usize = 32;
const LEAST_TERMS: usize = 512;
/// With a shorter side, a fused loop may be quicker.
const SHORT_SIDE: usize = 8;
/// A factor is copied to join its axes until it has so many lanes, and so many terms.
const ENOUGH: [usize; 2] = [256, 48];
/// Terms that are more bytes apart would crowd a few sets of the cache.
const FARTHEST_TERMS: u64 = 512;
/// A processor fetches ahead along about so many runs of memory at once.
const FOLLOWED_RUNS: Cycles = 16.0;
/// A factor of up to so many bytes stays in the threads' caches.
const CACHED_BYTES: usize = 1 << 20;
/// So few rows do not pay for a copy of the vectors.
const FEW_ROWS: usize = 24;

/// A sum that is computed as a matrix product.
#[derive(Clone, Debug)]
pub(super) struct Product {
    pub node: NodeId,
    pub factors: Factors,
    pub over: AxisSet,
    /// As [`Factors::own_axes`].
    pub own: [AxisSet; 2],
    /// Whether a fused loop may do in its place.
    pub is_optional: bool,
    /// A `bool`, and the value that it has wherever the result is used.
    pub wanted: Option<(NodeId, bool)>,
    /// Of each factor, with its conditions.
    pub overlaps: [Vec<Overlap>; 2],
    pairs: Option<Pairs>,
}

/// Whether a nest has a matrix product.
pub(in crate::cpu) fn has_products(nest: &Nest, buffers: &[Buffer]) -> bool {
    candidates(nest, buffers).next().is_some()
}

/// The products, with nothing known yet of their masks and overlaps.
fn candidates(nest: &Nest, buffers: &[Buffer]) -> impl Iterator<Item = Product> {
    let points = |axes: AxisSet| axes.points(&nest.sizes);
    let sums = nest
        .reductions()
        .filter(|(_, it)| it.merge == Merge::Sum && it.rebase.is_none() && it.course.is_none());
    sums.filter_map(move |(node, sum)| {
        let factors = Factors::of(&nest.nodes, pairs::without_widening(nest, sum.input), sum.over)?;
        let pairs = Pairs::of(nest, buffers, sum, &factors);
        (pairs.is_some() || nest.nodes[node].dtype.is_float()).then_some(())?;
        let own = factors.own_axes(&nest.nodes, sum.over);
        let [rows, columns, depth] = [own[0], own[1], sum.over].map(points);
        let (shortest, results) = (rows.min(columns).min(depth), rows.saturating_mul(columns));
        let suits = match sum.in_fixed_order {
            true => depth >= FIXED_DEPTH && !factors.has_conditions() && sum.limit.is_none(),
            false => {
                shortest > 1
                    && results >= LEAST_RESULTS
                    && results.saturating_mul(depth) >= LEAST_TERMS
            }
        };
        // Widening the halves of a matrix takes longer than multiplying them by a vector.
        let has_halves = pairs.is_some() && nest.nodes[node].dtype.is_float();
        let suits = suits || has_halves && results >= SHORT_SIDE && depth >= ENOUGH[1];
        let is_optional = shortest < SHORT_SIDE && !sum.in_fixed_order;
        let is_ragged = !(nest.ragged_axes() & (sum.over | own[0] | own[1])).is_empty();
        (suits && (sum.in_fixed_order || !is_ragged)).then_some(Product {
            node,
            factors,
            over: sum.over,
            own,
            is_optional,
            wanted: None,
            overlaps: Default::default(),
            pairs,
        })
    })
}

pub(super) fn find(nest: &Nest, buffers: &[Buffer]) -> Vec<Product> {
    let mut products: Vec<_> = candidates(nest, buffers).collect();
    if !products.is_empty() {
        let branches = nest.branches();
        for product in &mut products {
            let (axes, Factors { nodes, conditions, .. }) =
                (nest.nodes[product.node].axes, &product.factors);
            product.overlaps =
                [0, 1].map(|side| nest.overlaps(&[&conditions[side][..], &[nodes[side]]].concat()));
            product.wanted = branches[product.node]
                .filter(|&(id, _)| !nest.needs_a_loop(id) && axes.covers(nest.nodes[id].axes));
        }
    }
    products
}

/// A product's call for each matrix of a tile.
#[derive(Debug)]
pub(super) struct ProductCall {
    routine: Multiply,
    /// Of the result, the spread factor, the vectors and the `bool`s that tell what is wanted.
    registers: [Register; 4],
    /// Its sizes and addresses are still to be filled in.
    matrices: Matrices,
    /// Its rows, lanes and terms.
    counts: [Count; 3],
    terms_in_a_step: usize,
    /// The loops over further results, and over further terms.
    batches: Vec<(Count, [i64; 4])>,
    sums: Vec<(Count, [i64; 4])>,
    /// If there are several tiles of terms: it is 0 until the result holds the first.
    started: Option<Register>,
}

fn axes_of(run: Option<AxisRun>) -> AxisSet {
    run.map_or(AxisSet::EMPTY, |run| run.axes)
}

/// In bytes, along a run.
fn step(block: &Block, run: Option<AxisRun>) -> i64 {
    run.map_or(0, |run| block.strides[run.innermost])
}

/// The factors as a routine reads them, with the runs of lanes and of terms that one call takes.
struct Operands {
    spread: Block,
    vectors: Block,
    zeros: [Zeros; 2],
    lanes: Option<AxisRun>,
    terms: Option<AxisRun>,
    /// What it adds to the cost of a call, that the vectors are read where they lie far apart.
    scattering: Cycles,
}

impl Builder<'_> {
    /// Whether it has a routine for a product, with these tiles.
    pub fn can_multiply(&self, product: &Product) -> bool {
        self.nest.nodes[product.node].dtype.is_float() || self.has_pairs(product.over)
    }

    /// The blocks of the spread factor and of the vectors, which are on these sides.
    fn operands(
        &mut self,
        product: &Product,
        (pairs, is_column): (Option<Pairs>, bool),
        sides: [usize; 2],
        user: ScopeId,
    ) -> Operands {
        let overlaps = sides.map(|side| self.within_tile(&product.overlaps[side]));
        let [mut spread, mut vectors] = [0, 1].map(|at| match pairs {
            Some(pairs) => self.narrow_factor(pairs.loads[sides[at]], user),
            None => self.factor(&product.factors, sides[at], &overlaps[at], user),
        });
        // Windows are many times their data, so the other factor is copied to suit them.
        let has_windows = overlaps.each_ref().map(|it| !it.is_empty());
        let enough_lanes = if has_windows[1] { ENOUGH[1] } else { ENOUGH[0] };
        let lanes = self.run_of_all(product.own[sides[1]], &[&vectors], enough_lanes);
        let leading: &[&Block] = match has_windows {
            [true, false] => &[&spread],
            [false, true] => &[&vectors],
            _ => &[&spread, &vectors],
        };
        let terms = self.run_of_all(product.over, leading, ENOUGH[1]);
        let runs = [[axes_of(terms), AxisSet::EMPTY], [axes_of(lanes), axes_of(terms)]];
        let mut scattering = 0.0;
        if let (Some(Pairs { loads, .. }), Some(terms)) = (pairs, terms) {
            spread = self.in_sixteen_bits(loads[sides[0]], spread, runs[0]);
            vectors = self.in_sixteen_bits(loads[sides[1]], vectors, runs[usize::from(!is_column)]);
            if !is_column {
                vectors = self.paired(&vectors, lanes, terms);
            }
        } else {
            let has_rows = self.points(product.own[sides[0]]) > FEW_ROWS;
            let is_near =
                |block: &Block| !has_rows || step(block, terms).unsigned_abs() <= FARTHEST_TERMS;
            let is_one_run = |block: &Block| self.is_one_run(block, axes_of(terms));
            let node = &self.nest.nodes[product.factors.nodes[sides[1]]];
            let is_loaded = matches!(node.kind, NodeKind::Load(_));
            let is_far =
                is_loaded && node.axes.points(&self.nest.sizes) > CACHED_BYTES / vectors.size;
            let spread_suits = is_one_run(&spread) && is_near(&spread);
            let vectors_suit = self.is_contiguous(&vectors, axes_of(lanes))
                && is_one_run(&vectors)
                && (!is_loaded || is_near(&vectors));
            if !spread_suits {
                spread = self.rearranged(&spread, runs[0]);
            }
            if !vectors_suit {
                vectors = self.rearranged(&vectors, runs[1]);
            } else if is_far && step(&vectors, terms).unsigned_abs() > FARTHEST_TERMS {
                let [lanes, terms] = runs[1].map(|axes| self.points(axes) as Cycles);
                scattering = 0.02
                    * vectors.size as Cycles
                    * lanes
                    * terms
                    * (terms / FOLLOWED_RUNS).log2().max(0.0);
            }
        }
        let zeros = sides.map(|side| match &product.factors {
            Factors { is_masked: true, .. } if side == 0 => Zeros::All,
            Factors { conditions, .. } if conditions[side].is_empty() => Zeros::Plain,
            _ => Zeros::Negative,
        });
        Operands { spread, vectors, zeros, lanes, terms, scattering }
    }

    /// Computes a product in `scope`, given the innermost loop over its terms.
    pub fn multiply(&mut self, product: &Product, scope: ScopeId, inner: ScopeId) -> Block {
        let Product { node, over, own, .. } = *product;
        let (kept, dtype) = (self.nest.nodes[node].axes, self.nest.nodes[node].dtype);
        let first_lanes = self.wide(own[0] | own[1]).next();
        let pairs = product.pairs.filter(|_| self.has_pairs(over));
        let column = pairs
            .and_then(|pairs| self.column_of(&pairs, product))
            .zip(product::routine_for_a_column());
        let sides = match column {
            Some((side, _)) => [1 - side, side],
            None if first_lanes.is_some_and(|axis| own[0].contains(axis)) => [1, 0],
            None => [0, 1],
        };
        let Operands { spread, vectors, zeros, lanes, terms, scattering } =
            self.operands(product, (pairs, column.is_some()), sides, inner);
        let (lane_axes, term_axes, terms_in_a_step) =
            (axes_of(lanes), axes_of(terms), 1 + usize::from(pairs.is_some()));
        let is_in_order =
            self.wide(kept).take(lane_axes.len()).all(|axis| lane_axes.contains(axis));
        let out = match is_in_order {
            true => self.result(Some(node), &[], kept, lane_axes, dtype.size(), scope),
            false => self.block_in_order(kept, [lane_axes, AxisSet::EMPTY], dtype.size(), scope),
        };
        let wanted = product.wanted.map(|(id, _)| self.value(id, scope));
        let wanted = wanted.filter(|block| self.is_contiguous(block, lane_axes));

        let blocks = [&out, &spread, &vectors, wanted.as_ref().unwrap_or(&out)];
        let rows = self
            .spans(own[sides[0]], AxisSet::EMPTY, &blocks)
            .into_iter()
            .max_by_key(|run| self.points(run.axes));
        let loops = |axes: AxisSet| -> Vec<_> {
            let spans = self.spans(axes, AxisSet::EMPTY, &blocks).into_iter();
            spans
                .map(|span| (span.count, blocks.map(|block| block.strides[span.innermost])))
                .collect()
        };
        let (batches, sums) = (loops(kept - lane_axes - axes_of(rows)), loops(over - term_axes));
        let by_rows = |block: &Block, run| Strided {
            address: 0,
            row: step(block, run),
            column: block.size as i64,
        };
        let matrices = Matrices {
            rows: 0,
            lanes: 0,
            depth: 0,
            spread: Strided {
                column: step(&spread, terms) * terms_in_a_step as i64,
                ..by_rows(&spread, rows)
            },
            vectors: by_rows(&vectors, terms),
            out: by_rows(&out, rows),
            adds: false,
            zeros,
            wanted: wanted
                .as_ref()
                .zip(product.wanted)
                .map(|(block, it)| (by_rows(block, rows), it.1)),
        };
        let counts = [rows, lanes, terms].map(|run| run.map_or(Count::ONE, |run| run.count));
        let calls: usize = batches.iter().chain(&sums).map(|it| self.len(it.0)).product();
        let [height, width, depth] = counts.map(|it| self.len(it));
        let (routine, cost) = match (column, pairs) {
            (Some((_, routine)), _) => (routine, (height * (depth / 32 + 10)) as Cycles),
            (_, Some(pairs)) => {
                (pairs.routine, product::cost([height, width, depth / 2], vectors.size))
            }
            _ => (product::routine(dtype), product::cost([height, width, depth], vectors.size)),
        };
        let cost = ACTION_COST + calls as Cycles * (cost + scattering);
        let registers = blocks.map(|block| block.register);
        let started = (inner != scope).then(|| self.counter(scope));
        let call = ProductCall {
            routine,
            registers,
            matrices,
            counts,
            terms_in_a_step,
            batches,
            sums,
            started,
        };
        self.push(inner, Action::Multiply(Box::new(call)), cost);
        out
    }

    /// One factor, as [`masked`](Self::masked) gives it.
    fn factor(
        &mut self,
        factors: &Factors,
        side: usize,
        overlaps: &[Overlap],
        user: ScopeId,
    ) -> Block {
        let (id, conditions) = (factors.nodes[side], &factors.conditions[side]);
        if overlaps.is_empty() {
            return self.masked(id, conditions, user);
        }
        let axes = conditions
            .iter()
            .fold(self.nest.nodes[id].axes, |all, &it| all | self.nest.nodes[it].axes);
        self.widened(overlaps, (axes, user), |this, scope| this.masked(id, conditions, scope))
    }

    /// A node, with zeros where these conditions fail.
    fn masked(&mut self, id: NodeId, conditions: &[NodeId], user: ScopeId) -> Block {
        let nodes = &self.nest.nodes;
        let Some((&first, others)) = conditions.split_first() else { return self.value(id, user) };
        let (mut block, mut axes) = (self.value(first, user), nodes[first].axes);
        let both = others.iter().map(|&other| (library::function(Op::Min, DType::Bool), other));
        for (function, next) in both.chain([(library::keep(nodes[id].dtype), id)]) {
            let inputs = [block, self.value(next, user)].map(|block| (block, false));
            axes |= nodes[next].axes;
            block = self.apply(
                &function,
                inputs.into_iter().collect(),
                axes,
                None,
                self.scope_of(axes, user),
            );
        }
        block
    }
}

impl MachineState {
    /// # Safety
    ///
    /// As for `Machine::run`.
    #[inline(never)]
    pub(super) unsafe fn multiply(&mut self, call: &ProductCall) {
        let is_started =
            call.started.is_some_and(|it| std::mem::replace(&mut self.registers[it], 1) != 0);
        let mut matrices = call.matrices;
        [matrices.rows, matrices.lanes, matrices.depth] =
            call.counts.map(|it| it.get(&self.extents));
        matrices.depth /= call.terms_in_a_step;
        self.for_each_point(
            &call.batches,
            call.registers.map(|it| self.registers[it]),
            &mut |start| {
                matrices.adds = is_started;
                self.for_each_point(&call.sums, start, &mut |[out, spread, vectors, wanted]| {
                    (matrices.out.address, matrices.spread.address, matrices.vectors.address) =
                        (out, spread, vectors);
                    matrices.wanted.iter_mut().for_each(|it| it.0.address = wanted);
                    // SAFETY: the builder laid the blocks out as the routine wants them.
                    unsafe { (call.routine)(&matrices) };
                    matrices.adds = true;
                });
            },
        );
    }
}
