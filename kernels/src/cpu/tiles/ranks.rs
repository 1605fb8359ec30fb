//! Builds and runs the sort of a tile's rows. Their values come run by run, so none need be stored
//! that cannot have one of the wanted ranks.

use super::actions::{Action, Count, Register};
use super::builder::{Builder, ScopeId};
use super::machine::MachineState;
use crate::cpu::parallel::Cycles;
use crate::cpu::sort::{Output, Sorter};
use crate::kernel::{Axis, AxisSet, Course};

/// What a value takes for each level of a sort, and to be found too far back.
const LEVEL_COST: Cycles = 2.0;
const FILTER_COST: Cycles = 0.4;

/// A call of a sorter for each row of a tile.
#[derive(Clone, Debug)]
pub(super) struct RankCall {
    sorter: Sorter,
    axis: Axis,
    /// Of the values that come, and of the two outputs.
    registers: [Register; 3],
    rows: Vec<(Count, [i64; 3])>,
    /// For the values and the positions, if they are stored: the bytes from rank to rank.
    steps: [Option<i64>; 2],
}

impl Builder<'_> {
    /// Builds all that a nest does inside the loops over its rows, if it is a sort.
    pub fn sort(&mut self, scope: ScopeId) -> bool {
        let nest = self.nest;
        let Some(kept) = nest.kept_ranks(|place| place.guarded.first().map(|guard| guard.size))
        else {
            return false;
        };
        let reduce = nest.reduce_at(nest.sinks[0].value);
        let (axis, inner) = (reduce.axis(), self.open(scope, reduce.over, None));
        let values = self.value(reduce.input, inner);
        let values = self.contiguous(&values, self.wide(reduce.over).collect());

        let (mut blocks, mut steps, mut falls) =
            ([values.clone(), values.clone(), values], [None; 2], false);
        for sink in &nest.sinks {
            let Some(Course::Ranks { is_falling, gives_position }) =
                nest.reduce_at(sink.value).course
            else {
                unreachable!("a sort stores nothing else")
            };
            let (at, offset) = (usize::from(gives_position), sink.place.unguarded(sink.axes));
            let step = offset.step(axis);
            blocks[1 + at] = self.locate(Some(sink.place.buffer), offset, scope);
            (steps[at], falls) = (Some(step * blocks[1 + at].size as i64), is_falling);
        }
        let spans = self.spans(nest.rows, AxisSet::EMPTY, &blocks.each_ref());
        let call = RankCall {
            sorter: Sorter::new(nest.nodes[reduce.input].dtype, nest.sizes[axis], kept, falls),
            axis,
            registers: blocks.each_ref().map(|block| block.register),
            rows: spans
                .iter()
                .map(|span| (span.count, blocks.each_ref().map(|it| it.strides[span.innermost])))
                .collect(),
            steps,
        };
        let (rows, sorted) =
            (self.points(nest.rows) as Cycles, nest.sizes[axis].min(8 * kept) as Cycles);
        let filtering = rows * (20.0 + FILTER_COST * self.points(reduce.over) as Cycles);
        self.push(inner, Action::Offer(Box::new(call.clone())), filtering);
        self.close(inner, scope);
        self.push(scope, Action::Rank(Box::new(call)), rows * sorted * sorted.log2() * LEVEL_COST);
        true
    }
}

impl MachineState {
    /// # Safety
    ///
    /// As for `Machine::run`.
    #[inline(never)]
    pub(super) unsafe fn rank(&mut self, call: &RankCall, is_end: bool) {
        let (mut all, mut row) = (std::mem::take(&mut self.candidates), 0);
        let (first, len) = (self.starts[call.axis], self.extents[call.axis]);
        self.for_each_point(
            &call.rows,
            call.registers.map(|it| self.registers[it]),
            &mut |[values, outputs @ ..]| {
                all.resize_with(all.len().max(row + 1), Default::default);
                let outputs = [0, 1]
                    .map(|at| call.steps[at].map(|step| Output { address: outputs[at], step }));
                // SAFETY: the run is contiguous, and each output has an element for each rank that is kept.
                unsafe {
                    match is_end {
                        false => call.sorter.offer(&mut all[row], values, first..first + len),
                        true => call.sorter.finish(&mut all[row], outputs),
                    }
                }
                row += 1;
            },
        );
        self.candidates = all;
    }
}
