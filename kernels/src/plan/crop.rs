//! Finds the operands of which a call touches only a small part, so that the tape and the backward
//! pass handle that part alone. A loop over rows would otherwise pay for all rows in each turn.
//!
//! `y[d] = x[7, d] - x[0, d]` touches rows 0 and 7. Its backward pass takes `x` for a matrix of
//! those two rows, and so gives a gradient of two rows.

use super::reads::Reads;
use super::recipe::{Coordinates, ScopeAxes};
use super::shapes::Shapes;
use super::{Backing, OperandInfo, Request};
use crate::Dims;
use crate::kernel::Position;
use crate::program::{Place, Source, TensorId, Term};
use std::ops::Range;

/// An operand is cropped if that makes it this many times smaller.
const LEAST_SAVING: usize = 4;
/// Each block takes a copy of its own.
const MOST_BLOCKS: usize = 64;

/// A tensor without the positions that a call leaves alone.
#[derive(Clone, Debug)]
pub struct Crop {
    /// For each axis, the runs of positions that stay, in rising order and with gaps between.
    runs: Vec<Vec<Range<usize>>>,
}

impl Crop {
    /// The sizes of what stays.
    pub fn shape(&self) -> Dims {
        self.runs.iter().map(|runs| runs.iter().map(Range::len).sum()).collect()
    }

    /// The boxes that stay: where each lies in the whole tensor, and where in the cropped one.
    pub fn blocks(&self) -> Vec<[Vec<Range<usize>>; 2]> {
        let mut blocks = vec![[Vec::new(), Vec::new()]];
        for (axis, runs) in self.runs.iter().enumerate() {
            let extend = |mut block: [Vec<_>; 2], run: &Range<usize>| {
                let start = run.start - self.dropped_below(axis, run.start);
                block[0].push(run.clone());
                block[1].push(start..start + run.len());
                block
            };
            let pairs = blocks.iter().flat_map(|block| runs.iter().map(move |run| (block, run)));
            blocks = pairs.map(|(block, run)| extend(block.clone(), run)).collect();
        }
        blocks
    }

    /// How many positions of an axis are dropped before the run that holds `position`.
    pub(super) fn dropped_below(&self, axis: usize, position: usize) -> usize {
        let runs = self.runs[axis].iter().take_while(|run| run.start <= position);
        runs.fold((0, 0), |(dropped, end), run| (dropped + run.start - end, run.end)).0
    }

    /// Makes an axis keep these positions too.
    fn keep(&mut self, axis: usize, mut new: Range<usize>) {
        let runs = &mut self.runs[axis];
        let first = runs.partition_point(|run| run.end < new.start);
        let end = runs.partition_point(|run| run.start <= new.end);
        for run in runs.drain(first..end) {
            new = run.start.min(new.start)..run.end.max(new.end);
        }
        runs.insert(first, new);
    }

    /// Keeps what a place can reach over these loops.
    fn keep_place(
        &mut self,
        shapes: &Shapes<'_>,
        tensor: TensorId,
        place: &Place,
        loops: &ScopeAxes,
    ) {
        let shape = shapes.tensor(tensor);
        for (axis, &size) in shape.iter().enumerate() {
            let named = (axis + place.len()).checked_sub(shape.len()).map(|at| &place[at]);
            self.keep(axis, named.map_or(0..size, |terms| reach(shapes, terms, loops, size)));
        }
    }

    fn is_worthwhile(&self, whole_len: usize) -> bool {
        let blocks = self.runs.iter().map(Vec::len).fold(1, usize::saturating_mul);
        let len: usize = self.shape().iter().product();
        (1..=MOST_BLOCKS).contains(&blocks) && len <= whole_len / LEAST_SAVING
    }
}

/// What a position can reach over these loops, of an axis of this size.
fn reach(shapes: &Shapes<'_>, terms: &[Term], loops: &ScopeAxes, size: usize) -> Range<usize> {
    let Some(Position { affine, .. }) = Coordinates::symbolic(loops).affine(shapes, terms) else {
        return 0..size;
    };
    let (least, greatest) = affine.range(&loops.iter().map(|axis| axis.len).collect::<Dims>());
    // A position that is out of range, in a branch not taken, keeps the nearest one.
    let clip = |position: i128| position.min(size as i128 - 1).max(0) as usize;
    clip(least)..clip(greatest) + 1
}

/// For each tensor of the forward pass, its crop, if it is such an operand or a version of one.
pub(super) fn find(request: Request<'_>, shapes: &Shapes<'_>) -> Vec<Option<Crop>> {
    let program = request.program;
    let definitions = &program.tensors[..program.forward_len];
    let mut operand_of: Vec<Option<TensorId>> = Vec::with_capacity(definitions.len());
    for (tensor, definition) in definitions.iter().enumerate() {
        operand_of.push(match (&definition.source, request.operands.get(tensor)) {
            (_, Some(OperandInfo::Tensor { backing: Backing::Memory, .. })) => Some(tensor),
            (source, _) => source.base().and_then(|base| operand_of[base]),
        });
    }
    // Only a position that needs a check can leave a part of its axis alone.
    let mut crops: Vec<Option<Crop>> = vec![None; request.operands.len()];
    for operand in program.bounds.iter().filter_map(|bound| operand_of[bound.tensor]) {
        crops[operand] = Some(Crop { runs: vec![Vec::new(); shapes.tensor(operand).len()] });
    }
    if crops.iter().all(Option::is_none) {
        return Vec::new();
    }

    for (tensor, definition) in definitions.iter().enumerate() {
        let (loops, written) = match &definition.source {
            Source::Operand(..) | Source::Seed(_) => continue,
            Source::Map(scope, _) => (shapes.loops(scope), None),
            Source::Reduce(scope, over, _) => {
                (shapes.loops(scope).into_iter().chain(shapes.loops(over)).collect(), None)
            }
            Source::Write(.., write) => (shapes.loops(&write.scope), Some((tensor, &write.place))),
            source => (shapes.loops(&source.points()), None),
        };
        let read = Reads::of_definition(program, tensor).map(|read| (read.tensor, &read.place));
        for (tensor, place) in read.chain(written) {
            if let Some(crop) = operand_of[tensor].and_then(|operand| crops[operand].as_mut()) {
                crop.keep_place(shapes, tensor, place, &loops);
            }
        }
    }
    // The gradient of a reduction that was written out still moves along the whole of its range.
    for bound in &program.bounds {
        if let Some(crop) = operand_of[bound.tensor].and_then(|operand| crops[operand].as_mut()) {
            let (shape, loops) = (shapes.tensor(bound.tensor), shapes.loops(&bound.scope));
            let axis = shape.len() - 1 - bound.axis;
            crop.keep(axis, reach(shapes, &bound.position, &loops, shape[axis]));
        }
    }
    // An axis that gives a scope its size stays whole, even if its read was optimised away.
    for (tensor, skipped) in shapes.leading_axes_in_use() {
        if let Some(crop) = operand_of[tensor].and_then(|operand| crops[operand].as_mut()) {
            let shape = shapes.tensor(tensor);
            (0..shape.len() - skipped).for_each(|axis| crop.keep(axis, 0..shape[axis]));
        }
    }
    let crop_of = |operand: TensorId| {
        let len = shapes.len(operand);
        crops[operand].clone().filter(|crop| len > 0 && crop.is_worthwhile(len))
    };
    operand_of.iter().map(|operand| operand.and_then(crop_of)).collect()
}
