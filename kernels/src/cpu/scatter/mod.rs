//! Merges values into places that points may share: in parallel, with the same bits at any thread
//! count, and with floats totalled in `f64` wherever many can meet.

mod bins;
mod sorted;

use super::planes::{by_size, pointer};
use super::strategy::Numbers;
use super::temporary::OutOfMemory;
use super::tiles::{Schedule, TileOrder, has_products};
use crate::kernel::{Address, Axis, AxisSet, Buffer, Kernel, Locate, Nest, Node, NodeKind, Reduce};
use crate::{DType, Merge, Number};
use bins::Bins;
use sorted::Sorted;
use std::borrow::Cow;

/// So few values can be added to an `f32` one by one, with the accuracy of a pairwise sum.
const FEW_VALUES: usize = 16;
/// The same with the accuracy of a matrix product.
const FEW_PRODUCTS: usize = 128;
/// Totals for this many elements stay in cache.
const SMALL_TARGET: usize = 1 << 17;
/// Rows of this many elements pay for being sorted.
const LONG_ROW: usize = 32;

/// What is known of a scatter's positions.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Positions {
    /// Any that are out of range are meant to be skipped.
    Checked,
    /// The target may change only once they are all seen to be in range.
    Unchecked,
}

/// The way to run one scatter.
#[derive(Debug)]
pub(super) enum Scatter {
    /// Its target is empty.
    Nothing,
    InPlace(Schedule),
    Sorted(Box<Sorted>),
    Bins(Box<Bins>),
}

impl Scatter {
    /// The kernel's one sink is a scatter.
    pub fn new(kernel: &Kernel, buffers: &[Buffer]) -> Self {
        let (kernel, merge) = (reduce_first(kernel), merge_of(kernel));
        let nest = kernel.nest(buffers);
        let target = &buffers[nest.sinks[0].place.buffer];
        let len: usize = target.shape.iter().product();
        if len == 0 {
            return Self::Nothing;
        }
        let apart = apart_axes(&nest);
        let row = apart - looked_up_axes(&nest);
        let points = nest.axes.points(&nest.sizes);
        let meetings = (nest.axes - apart).points(&nest.sizes).min(most_meetings(&kernel));
        let few = if has_products(&nest, buffers) { FEW_PRODUCTS } else { FEW_VALUES };

        let rounds = merge == Merge::Sum;
        let is_half = rounds && target.dtype != target.dtype.compute();
        let is_large = len > SMALL_TARGET;
        let has_long_rows = row.points(&nest.sizes) >= LONG_ROW;
        let is_sparse = points.saturating_mul(32) < len;
        // Sorting visits the points out of order, which would repeat the work of a row's reductions.
        let sorts = is_large
            && !nest.has_serial_rows()
            && (has_long_rows || is_sparse)
            && nest.rows.covers(nest.axes - row);
        let is_wide_enough = !rounds || total_type(merge, target.dtype) == target.dtype;
        let adds_in_place = (meetings <= few && !is_half)
            || (is_wide_enough && points < len.saturating_mul(8) && !(sorts && has_long_rows));
        if adds_in_place {
            // Tiles that differ along an axis of `apart` share no place.
            let order = TileOrder { shared: apart & nest.rows, ..TileOrder::default() };
            Self::InPlace(Schedule::new(&nest, buffers, order))
        } else if sorts {
            Self::Sorted(Box::new(Sorted::new(nest, buffers, row)))
        } else {
            Self::Bins(Box::new(Bins::new(&kernel, buffers)))
        }
    }

    pub fn renumber(&mut self, numbers: Numbers<'_>) {
        match self {
            Self::Nothing => {}
            Self::InPlace(schedule) => schedule.renumber(numbers),
            Self::Sorted(sorted) => sorted.renumber(numbers),
            Self::Bins(bins) => bins.renumber(numbers),
        }
    }

    /// Gives the bytes of its temporaries, or none if unchecked positions stopped it.
    ///
    /// # Safety
    ///
    /// As for [`run`](super::run). It was made for these layouts.
    pub unsafe fn run(
        &mut self,
        buffers: &[Buffer],
        positions: Positions,
    ) -> Result<Option<usize>, OutOfMemory> {
        // SAFETY: passed on.
        unsafe {
            match self {
                Self::Bins(bins) => return bins.run(buffers, positions),
                _ if positions == Positions::Unchecked => return Ok(None),
                Self::Sorted(sorted) => return sorted.run(buffers).map(Some),
                Self::InPlace(schedule) => schedule.run(buffers),
                Self::Nothing => {}
            }
        }
        Ok(Some(0))
    }
}

fn merge_of<A>(kernel: &Kernel<A>) -> Merge {
    kernel.sinks[0].scatter.expect("it is a scatter")
}

/// Turns the axes that the place does not vary along into an ordinary reduction.
fn reduce_first(kernel: &Kernel) -> Cow<'_, Kernel> {
    let sink = &kernel.sinks[0];
    let moving = looked_up_axes(kernel);
    let (axes, over) = (kernel.axes & moving, kernel.axes - moving);
    if over.points(&kernel.sizes) == 1 || kernel.rows != kernel.axes {
        return Cow::Borrowed(kernel);
    }
    let mut summed = Kernel { axes, rows: axes, ..kernel.clone() };
    let Node { dtype, axes: varying, .. } = kernel.nodes[sink.value];
    let reduce = Reduce::new(merge_of(kernel), over, sink.value);
    let value = summed.push(dtype, varying - over, NodeKind::Reduce(reduce));
    (summed.sinks[0].axes, summed.sinks[0].value) = (axes, value);
    Cow::Owned(summed)
}

/// The axes along which any position of the sink varies.
fn looked_up_axes<A: Locate>(kernel: &Kernel<A>) -> AxisSet {
    kernel.sinks[0].place.positions().fold(AxisSet::EMPTY, |all, at| all | at.axes(&kernel.nodes))
}

/// The axes such that two points which differ along one never share a place.
///
/// The offset is a sum of terms, each a step times a count. A term can be read back from the sum
/// if the smaller ones cannot reach its step, and all of them together no step of the larger ones.
fn apart_axes(nest: &Nest) -> AxisSet {
    let Address { offset, guarded, .. } = &nest.sinks[0].place;
    let steps = offset.steps.iter().map(|&(axis, step)| (step, nest.sizes[axis], Some(axis)));
    let guards = guarded.iter().map(|guard| {
        let alone = match (&guard.position.affine.steps[..], &guard.position.lookups[..]) {
            ([(axis, _)], []) => Some(*axis),
            _ => None,
        };
        (guard.stride, guard.size, alone)
    });
    let mut terms: Vec<(u64, usize, Option<Axis>)> =
        steps.chain(guards).map(|(step, count, axis)| (step.unsigned_abs(), count, axis)).collect();
    terms.retain(|term| term.1 > 1);
    terms.sort_unstable();

    let mut apart = AxisSet::EMPTY;
    let mut reach = 0u64;
    for (at, &(step, count, axis)) in terms.iter().enumerate() {
        let is_above_smaller = step > reach;
        reach = reach.saturating_add(step.saturating_mul(count as u64 - 1));
        let larger = terms[at + 1..].iter().map(|term| term.0).reduce(gcd);
        if is_above_smaller && larger.is_none_or(|larger| larger > reach) {
            apart |= axis.into_iter().collect();
        }
    }
    apart
}

/// How many points can share a place at most. In `i + p`, the place and `p` give `i`.
fn most_meetings(kernel: &Kernel) -> usize {
    let (positions, mut sizes) = (&kernel.sinks[0].place.positions, kernel.sizes.clone());
    for position in positions.iter().filter(|it| it.lookups.is_empty()) {
        let is_own =
            |axis| positions.iter().filter(|it| it.axes(&kernel.nodes).contains(axis)).count() == 1;
        let steps = &position.affine.steps;
        let Some(&(solved, long)) =
            steps.iter().filter(|it| is_own(it.0)).max_by_key(|it| sizes[it.0])
        else {
            continue;
        };
        sizes[solved] = 1;
        // In `2 * i + p`, only every second `p` can reach a place.
        if let [(a, first), (b, second)] = steps[..]
            && is_own(a)
            && is_own(b)
        {
            let period = long.unsigned_abs() / gcd(first.unsigned_abs(), second.unsigned_abs());
            sizes[a + b - solved] = sizes[a + b - solved].div_ceil(period as usize);
        }
    }
    kernel.axes.points(&sizes)
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// What values for a target of this type are totalled in.
fn total_type(merge: Merge, target: DType) -> DType {
    if merge == Merge::Sum && target.is_float() { DType::F64 } else { target.compute() }
}

/// Starts some totals. A float sum starts at -0, which leaves every value as it is, +0 and -0 too.
///
/// # Safety
///
/// `len` elements of `dtype`, a [`total_type`], are writable at `address`.
unsafe fn clear(merge: Merge, address: u64, dtype: DType, len: usize) {
    let is_float_sum = merge == Merge::Sum && dtype.is_float();
    let start = if is_float_sum { Number::Float(-0.0) } else { merge.start(dtype) }.bytes(dtype);
    // SAFETY: passed on. The number's bytes begin with an element.
    by_size!(dtype.size(), T => unsafe {
        let start = start.0.as_ptr().cast::<T>().read_unaligned();
        (0..len).for_each(|at| pointer::<T>(address as i64).add(at).write(start));
    })
}
