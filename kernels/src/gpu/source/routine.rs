//! The body of an entry point: the grid's loop and the sinks.

use super::place::ReadyStore;
use super::scope::{Binding, SourceWriter};
use crate::gpu::code::{EntryPoint, LaunchKind, Sink};
use crate::kernel::{Axis, AxisSet};
use std::rc::Rc;

/// A comment for an entry point.
pub const fn summary(kind: LaunchKind) -> &'static str {
    match kind {
        LaunchKind::Map => "Each thread takes a few packs of points.",
        LaunchKind::Transpose => {
            "A block takes a tile, and turns transposed operands in shared memory."
        }
        LaunchKind::Rows => "A team of neighbouring threads takes a row.",
        LaunchKind::Columns => {
            "Neighbouring threads take neighbouring columns, and a team shares each."
        }
        LaunchKind::Pairs => {
            "A block takes a run of points, and keeps what all read in shared memory."
        }
        LaunchKind::Product => {
            "A block takes a tile, and keeps strips of both sides in shared memory."
        }
        LaunchKind::Matrices => "A warp takes some rows, and multiplies matrices in its registers.",
    }
}

impl<'a> SourceWriter<'a> {
    /// The lines of the function's body, given its parameters: the team, and the grid's loop.
    pub fn statements(&mut self) -> Vec<String> {
        let head = self.grid_loop();
        let round = std::mem::take(&mut self.scopes[0]);
        if let Some(team) = self.routine.team {
            let [size, spacing] = [team.size_bits, team.spacing_bits].map(|at| &self.params[at]);
            let ty = self.dialect.helper("Team", &[]);
            let team = self.dialect.construct(&ty, &format!("{size}, {spacing}"));
            self.line(format!("{} = {team};", self.dialect.constant(&ty, &self.team)));
        }
        self.scopes[0].extend(self.dialect.unroll(1));
        self.block(&head, round);
        std::mem::take(&mut self.scopes[0])
    }

    /// Writes one round of the grid's loop into scope 0, and gives the loop's head. In all kinds
    /// but a map, the threads of a block make the same rounds, so a round may hold barriers.
    fn grid_loop(&mut self) -> String {
        let EntryPoint { kind, grid, .. } = self.routine;
        let first = self.names.fresh("first");
        let (mut thread, mut mine) = ("", first.clone());
        let per_block = match kind {
            LaunchKind::Map => {
                thread = " + threadIdx.x";
                format!(" * blockDim.x * {}", grid.lanes.packs)
            }
            LaunchKind::Rows | LaunchKind::Columns => {
                mine = format!("{first} + {}.slot", self.team);
                format!(" * {}.slots", self.team)
            }
            _ => String::new(),
        };
        let (spans, tiled) = (self.spans(grid), !kind.tile().is_empty());
        let checked = self.routine.team.is_none();
        let binding = self.walk_binding(grid, &spans, (&mine, "blockDim.x"), checked);
        let mut binding = self.bind(Binding { of_grid: true, uniform: tiled, ..binding });
        if tiled {
            self.corner = binding;
            let tile = self.enter_tile();
            binding = self.bind(tile);
        }
        if *kind == LaunchKind::Transpose {
            self.turn_transposed();
        }
        self.sinks(&binding);
        let (start, count) = (format!("blockIdx.x{per_block}{thread}"), &self.params[grid.count]);
        let step = format!("gridDim.x{per_block}");
        self.scopes[0].extend(self.dialect.early_exit(&format!("{first} + {step}"), count));
        self.loop_head(&first, [&start, count, &step])
    }

    /// The whole team computes all it needs before any member stores, as a sink may be an operand.
    fn sinks(&mut self, grid: &Rc<Binding>) {
        let EntryPoint { sinks, team, grid: walk, serial, .. } = self.routine;
        let rows: AxisSet = walk.digits.iter().map(|digit| digit.axis).collect();
        let (of_rows, of_points): (Vec<_>, Vec<_>) =
            sinks.iter().partition(|sink| sink.axes == rows);
        let leader = team.map(|_| format!("{}.member == 0", self.team));
        let row_stores = self.prepare_all(&of_rows, grid, leader);
        let sync = team.map(|_| self.dialect.team_barrier(&self.team));
        match team.and_then(|team| team.row) {
            Some(row) => self.team_loop(row, None, |writer, _| {
                let stores = writer.prepare_all(&of_points, grid, None);
                writer.scopes[0].extend(sync);
                stores.into_iter().for_each(|store| writer.store(store));
            }),
            None if of_points.is_empty() => self.scopes[0].extend(sync),
            None => self.serial_stores(serial, &of_points, grid),
        }
        row_stores.into_iter().for_each(|store| self.store(store));
    }

    fn serial_stores(&mut self, axes: &[Axis], sinks: &[&'a Sink], grid: &Rc<Binding>) {
        match axes.split_first() {
            Some((&axis, inner)) => {
                self.serial_loop(axis, |writer| writer.serial_stores(inner, sinks, grid))
            }
            None => {
                self.prepare_all(sinks, grid, None).into_iter().for_each(|store| self.store(store))
            }
        }
    }

    fn prepare_all(
        &mut self,
        sinks: &[&'a Sink],
        grid: &Rc<Binding>,
        only: Option<String>,
    ) -> Vec<ReadyStore<'a>> {
        let prepare = |sink: &&'a Sink| {
            let mut anchor = self.anchor(sink.axes);
            anchor.include(grid, false);
            anchor.live.extend(only.clone());
            self.prepare(sink, anchor)
        };
        sinks.iter().map(prepare).collect()
    }
}
