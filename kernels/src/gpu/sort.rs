//! Sorts. Each thread sorts a run of its row by insertion, and the runs then merge in pairs, each
//! entry finding its own place by a binary search. A run keeps only as many as ranks are wanted.

use super::code::{BLOCK, Code, Contents, Effect};
use super::layout::{Distribution, FULL_MACHINE};
use super::stages::Stages;
use super::{Argument, Launch, Pointer};
use crate::DType;
use crate::kernel::*;

/// An entry is a value, and its position from the eighth byte on.
pub const ENTRY_BYTES: usize = 16;
/// If no more ranks are wanted, a run can be of any length, since few values get into it.
const FEW_RANKS: usize = 64;
const SHORTEST_RUN: usize = 16;

/// The scratch that a sort needs to keep so many ranks of rows of `len`.
pub fn least_scratch_to_sort(rows: usize, len: usize, kept: usize) -> usize {
    let entries = if kept <= FEW_RANKS { kept } else { len.saturating_mul(2) };
    rows.saturating_mul(entries).saturating_mul(2 * ENTRY_BYTES)
}

impl Stages<'_> {
    /// Adds the launches of a nest that is a sort.
    pub fn sort(&mut self, nest: &Nest, kept: usize) {
        let reduce = nest.reduce_at(nest.sinks[0].value);
        let Some(Course::Ranks { is_falling, .. }) = reduce.course else {
            unreachable!("it is a sort")
        };
        let (axis, dtype) = (reduce.axis(), nest.nodes[reduce.input].dtype);
        let (rows, len) = (nest.rows.points(&nest.sizes), nest.sizes[axis]);
        let mut span = SHORTEST_RUN;
        if kept <= FEW_RANKS {
            // The point of keeping few is to take far less room than the values would.
            let room = self.scratch_left().min((rows * len / 2).max(1 << 16))
                / least_scratch_to_sort(rows, len, kept);
            span = len.div_ceil(room.min(FULL_MACHINE / rows).max(1)).max(span).max(2 * kept);
        }
        // Of the runs that each cover so many values: their number, and the room of each.
        let runs = |span: usize| (len.div_ceil(span), kept.min(span));
        let levels: Vec<_> =
            std::iter::successors(Some(span), |&span| (span < len).then_some(2 * span)).collect();
        let entries =
            levels.iter().map(|&span| rows * runs(span).0 * runs(span).1).max().unwrap_or(0);
        let mut tables =
            [(); 2].map(|()| self.allocate("runs", dtype, &[entries * ENTRY_BYTES / dtype.size()]));

        let mut first = nest.in_runs(axis, span, runs(span).0);
        let part = first.sizes.len() - 1;
        let position =
            Affine { constant: 0, steps: [(axis, 1), (part, span as i64)].into_iter().collect() };
        let guard = |position: Affine, size| Guarded { position: position.into(), size, stride: 0 };
        // The last run may be short.
        for place in first.places_mut().filter(|place| place.offset.step(axis) != 0) {
            place.guarded.push(guard(position.clone(), len));
        }
        let order: Vec<_> = nest.rows.iter().chain([part]).collect();
        let mut place =
            entries_in(tables[0], &order, &first.sizes, runs(span).1 * ENTRY_BYTES / dtype.size());
        place.guarded = vec![guard(position, len), guard(Affine::axis(axis), runs(span).1)];
        let (rows_and_runs, sink) =
            (first.rows, Sink { axes: first.axes, place, value: reduce.input, scatter: None });
        first = Nest { rows: rows_and_runs, sinks: vec![sink], ..first };
        first.prune();
        self.launch(
            &first,
            &Distribution::serial(&first, &self.buffers),
            Effect::Insert { is_falling },
        );

        for &span in &levels[..levels.len() - 1] {
            let addresses = tables.map(|table| Argument::Scratch(self.buffers[table].address));
            let counts = [rows, len, span, kept].map(|count| Argument::Word(count as u64));
            let grid = (rows * runs(span).0 * runs(span).1).div_ceil(BLOCK).min(1 << 16) as u32;
            let (code, arguments) =
                (Code(Contents::MergeRuns(dtype, is_falling)), [&addresses[..], &counts].concat());
            let pointers = [0, 1].map(|argument| {
                let first = i128::from(self.buffers[tables[argument]].address);
                let reach = first..first + (entries * ENTRY_BYTES) as i128;
                Pointer {
                    argument,
                    buffer: None,
                    size: ENTRY_BYTES,
                    reach,
                    is_written: argument == 1,
                }
            });
            let (block, pointers) = (BLOCK as u32, pointers.into());
            self.plan.launches.push(Launch { code, grid, block, arguments, pointers });
            tables.reverse();
        }
        self.store_ranks(nest, tables[0], kept);
    }

    /// Copies the one run that each row has left to the sinks.
    fn store_ranks(&mut self, nest: &Nest, table: BufferId, kept: usize) {
        let (axis, mut last) =
            (nest.reduce_at(nest.sinks[0].value).axis(), Nest { rows: nest.axes, ..nest.clone() });
        last.sizes[axis] = kept;
        let order: Vec<_> = nest.rows.iter().chain([axis]).collect();
        let positions = Buffer {
            dtype: DType::I64,
            address: self.buffers[table].address + 8,
            ..self.buffers[table].clone()
        };
        self.buffers.to_mut().push(positions);
        for sink in &mut last.sinks {
            let is_position = matches!(
                nest.reduce_at(sink.value).course,
                Some(Course::Ranks { gives_position: true, .. })
            );
            let (buffer, node) = (
                if is_position { self.buffers.len() - 1 } else { table },
                &mut last.nodes[sink.value],
            );
            node.kind = NodeKind::Load(entries_in(
                buffer,
                &order,
                &last.sizes,
                ENTRY_BYTES / node.dtype.size(),
            ));
        }
        last.prune();
        self.run(last, Effect::Assign);
    }
}

/// Each point's own place in a table that has so many elements for each.
fn entries_in(table: BufferId, order: &[Axis], sizes: &[usize], pitch: usize) -> Address {
    let mut place = Address::in_table(table, order, sizes);
    place.offset.steps.iter_mut().for_each(|step| step.1 *= pitch as i64);
    place
}
