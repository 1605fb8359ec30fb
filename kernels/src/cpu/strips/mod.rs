//! Runs several kernels strip by strip, so that each finds in the cache what the one before left.
//!
//! All are cut along an axis that moves through the buffers they share. Where a kernel reads its
//! neighbours' results, it keeps a margin from both ends of a strip, which makes strips independent.
//! A second round then fills in the seams between them.

mod links;

use super::parallel::{self, Cycles};
use super::stages::Stages;
use super::strategy::Numbers;
use super::temporary::OutOfMemory;
use super::tiles::{Machine, Schedule, TileOrder, has_products};
use crate::Dims;
use crate::kernel::{Axis, AxisSet, Buffer, Kernel, Locate};
use links::{Cut, LARGE_BYTES};
use std::ops::Range;

/// What a strip may take of the second-level cache. The unit tests' are small.
const STRIP_BYTES: usize = if cfg!(test) { 2 << 10 } else { 768 << 10 };
/// A strip's runs in a large buffer are at least this long, or memory would deliver them slowly.
const SHORTEST_RUN_BYTES: usize = if cfg!(test) { 8 } else { 4 << 10 };
/// So few strips would leave threads idle, and their data is near anyway.
const FEWEST_STRIPS: usize = 6;
/// A strip is at least so many margins long, since the seams must come from memory again.
const MARGINS: usize = 8;
/// And it has so many terms for each partial result, which must be stored.
const FEWEST_TERMS: usize = 16;
/// A kernel with more points for each element of its largest buffer does not wait for memory.
const MOST_REUSE: usize = 32;

#[derive(Debug)]
pub(super) struct Strips {
    members: Vec<Member>,
    /// The length of a strip, and their number.
    len: usize,
    count: usize,
    /// The partial results, and what merges them.
    rest: Stages,
}

#[derive(Debug)]
struct Member {
    schedule: Schedule,
    /// Its part of the axis that is cut.
    range: Range<usize>,
    margin: usize,
    window: Window,
}

/// How a member's nest is narrowed to a part of its range.
#[derive(Clone, Copy, Debug)]
enum Window {
    /// The range is one point.
    Whole,
    /// So many points of this axis make one of the range.
    Along(Axis, usize),
    /// This axis has a point for each strip.
    Share(Axis),
}

impl Strips {
    /// Takes as many of the first kernels as gain by it, and tells how many; none if none does.
    pub fn new(kernels: &[&Kernel], buffers: &[Buffer]) -> Option<(Self, usize)> {
        let first = pieces(kernels[0], buffers).filter(|it| it.len() > 1 || kernels.len() > 1)?;
        links::axes_to_cut(kernels[0], buffers).into_iter().find_map(|axis| {
            let mut cuts = cuts_of(&first, 0, axis)?;
            for (origin, kernel) in kernels.iter().enumerate().skip(1) {
                if !extend(&mut cuts, kernel, origin, buffers) {
                    break;
                }
            }
            let len = strip_len(&cuts, buffers).filter(|_| cuts.len() > 1)?;
            Some((Self::of_cuts(&cuts, len, buffers)?, cuts.last()?.origin + 1))
        })
    }

    fn of_cuts(cuts: &[Cut], len: usize, buffers: &[Buffer]) -> Option<Self> {
        let (mut members, mut rest) = (Vec::new(), Stages::after(buffers));
        for cut in cuts {
            let (mut nest, followed) = cut.kernel.nest_along(buffers, Some(cut.axis));
            let mut window =
                followed.map_or(Window::Whole, |(axis, scale)| Window::Along(axis, scale));
            if cut.is_reduced() {
                let (axis, scale) = followed?;
                let mut split =
                    nest.split_by(rest.tables.buffers.len(), |_| Some((axis, len * scale)))?;
                split.partials.iter().for_each(|&(dtype, len)| _ = rest.tables.add(dtype, &[len]));
                rest.add(&split.second);
                nest = split.first.pop()?;
                window = Window::Share(nest.sizes.len() - 1);
            }
            let windowed = match window {
                Window::Whole => AxisSet::EMPTY,
                Window::Along(axis, _) | Window::Share(axis) => AxisSet::of(axis),
            };
            let is_read_soon = cuts.iter().filter(|later| later.origin > cut.origin).any(|later| {
                cut.kernel.sinks.iter().any(|sink| later.kernel.reads(sink.place.buffer))
            });
            let order = TileOrder { windowed, is_read_soon, ..TileOrder::default() };
            let schedule = Schedule::new(&nest, &rest.tables.buffers, order);
            let range = cut.start..cut.start + cut.kernel.sizes[cut.axis];
            members.push(Member { schedule, range, margin: cut.margin, window });
        }
        let count = members.iter().map(|member| member.range.end.div_ceil(len)).max()?;
        Some(Self { members, len, count, rest })
    }

    pub fn renumber(&mut self, numbers: Numbers<'_>) {
        self.members.iter_mut().for_each(|member| member.schedule.renumber(numbers));
        self.rest.renumber(numbers);
    }

    /// Gives the bytes of its temporaries.
    ///
    /// # Safety
    ///
    /// As for [`run`](super::run). It was made for these layouts.
    pub unsafe fn run(&mut self, buffers: &[Buffer]) -> Result<usize, OutOfMemory> {
        let temporaries = self.rest.tables.allocate(buffers)?;
        let Self { ref members, len, count, ref mut rest } = *self;
        let buffers = &rest.tables.buffers[..];
        let round = |pieces, cost, part: &(dyn Fn(usize, usize) -> Range<usize> + Sync)| {
            parallel::share(pieces, cost, |claims| {
                for piece in claims.flatten() {
                    for member in members {
                        // SAFETY: passed on. The margins keep each part from all that runs beside
                        // it, and put it after all that it depends on.
                        unsafe { member.run(part(piece, member.margin), len, buffers) };
                    }
                }
            });
        };
        round(count, members.iter().map(|member| member.schedule.cost).sum(), &|strip, margin| {
            let start = if strip == 0 { 0 } else { strip * len + margin };
            start..if strip + 1 == count { usize::MAX } else { (strip + 1) * len - margin }
        });
        let share =
            |member: &Member| member.schedule.cost * (2 * member.margin) as Cycles / len as Cycles;
        if members.iter().any(|member| member.margin > 0) {
            round(count - 1, members.iter().map(share).sum(), &|seam, margin| {
                (seam + 1) * len - margin..(seam + 1) * len + margin
            });
        }
        // SAFETY: all partial results have been written.
        rest.schedules.iter_mut().for_each(|schedule| unsafe { schedule.run(buffers) });
        Ok(temporaries.bytes)
    }
}

impl Member {
    /// Runs what it has of a part of the axis, in strips of `len`.
    unsafe fn run(&self, part: Range<usize>, len: usize, buffers: &[Buffer]) {
        let (start, end) = (part.start.max(self.range.start), part.end.min(self.range.end));
        if start >= end {
            return;
        }
        let mut machine = Machine::new(&self.schedule, buffers);
        let [start, end] = [start, end].map(|at| at - self.range.start);
        match self.window {
            Window::Whole => {}
            Window::Along(axis, scale) => machine.narrow(axis, start * scale..end * scale),
            Window::Share(axis) => machine.narrow(axis, start / len..start / len + 1),
        }
        // SAFETY: passed on.
        unsafe { machine.run(0..1) };
    }
}

/// A kernel's pieces, or the kernel alone, if it is large and runs in tiles that wait for memory.
fn pieces(kernel: &Kernel, buffers: &[Buffer]) -> Option<Vec<(Kernel, Dims)>> {
    let largest =
        kernel.places().map(|place| &buffers[place.buffer]).max_by_key(|it| it.bytes())?;
    let points = kernel.nodes.iter().map(|node| node.axes.points(&kernel.sizes)).max()?;
    let is_pinned =
        kernel.places().flat_map(Locate::positions).any(|at| at.is_pinned(&kernel.nodes));
    let suits = largest.bytes() >= LARGE_BYTES
        && points / MOST_REUSE <= largest.bytes() / largest.dtype.size()
        && !is_pinned
        && !kernel.has_own_loops()
        && kernel.sinks[0].scatter.is_none()
        && !has_products(&kernel.nest(buffers), buffers);
    let whole = || vec![(kernel.clone(), Dims::from_elem(0, kernel.sizes.len()))];
    suits.then(|| kernel.pieces(buffers).unwrap_or_else(whole))
}

fn cuts_of(pieces: &[(Kernel, Dims)], origin: usize, axis: Axis) -> Option<Vec<Cut>> {
    let cut = |(kernel, start): &(Kernel, Dims)| {
        let cut = Cut { kernel: kernel.clone(), origin, axis, start: start[axis], margin: 0 };
        (pieces.len() == 1 || !cut.is_reduced()).then_some(cut)
    };
    pieces.iter().map(cut).collect()
}

/// Adds a kernel's cuts along the first axis that suits; false if none does.
fn extend(cuts: &mut Vec<Cut>, kernel: &Kernel, origin: usize, buffers: &[Buffer]) -> bool {
    let (Some(pieces), known) = (pieces(kernel, buffers), cuts.len()) else { return false };
    links::axes_to_cut(kernel, buffers).into_iter().any(|axis| {
        let Some(mut new) = cuts_of(&pieces, origin, axis) else { return false };
        let shares =
            new.iter_mut().try_fold(false, |shares, cut| Some(cut.follow(cuts, buffers)? | shares));
        cuts.extend(new);
        let suits = shares == Some(true) && strip_len(cuts, buffers).is_some();
        if !suits {
            cuts.truncate(known);
        }
        suits
    })
}

/// None if no length suits both the cache and the cuts.
fn strip_len(cuts: &[Cut], buffers: &[Buffer]) -> Option<usize> {
    let mut tracks: Vec<_> = cuts.iter().flat_map(Cut::tracks).collect();
    tracks.sort_unstable();
    tracks.dedup();
    let (mut bytes, mut least) = (0usize, 1);
    for (buffer, axis) in tracks.into_iter().map(|(buffer, axis)| (&buffers[buffer], axis)) {
        bytes = bytes.saturating_add(buffer.bytes() / buffer.shape[axis].max(1));
        let step = buffer.strides[axis].unsigned_abs() * buffer.dtype.size();
        if buffer.bytes() >= LARGE_BYTES && step > 0 {
            least = least.max(SHORTEST_RUN_BYTES.div_ceil(step));
        }
    }
    for cut in cuts {
        least = least.max(if cut.is_reduced() {
            FEWEST_TERMS
        } else {
            cut.margin.saturating_mul(MARGINS)
        });
    }
    let len = STRIP_BYTES.checked_div(bytes)?.max(least);
    // Where strips are runs of a flat buffer, this keeps them aligned.
    let len = if len >= 1024 { len.checked_next_multiple_of(64)? } else { len };
    let end = cuts.iter().map(|cut| cut.start + cut.kernel.sizes[cut.axis]).max()?;
    (len.saturating_mul(bytes) <= 2 * STRIP_BYTES && end / len >= FEWEST_STRIPS).then_some(len)
}
