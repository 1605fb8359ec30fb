//! A whole `__global__` function: its parameters, the grid's loop and the sinks.

use super::names::type_name;
use super::place::ReadyStore;
use super::scope::{Binding, SourceWriter};
use crate::Merge;
use crate::gpu::code::{BLOCK, EntryPoint, LaunchKind, ParamType, SHARED_BINS, Sink};
use crate::kernel::{Axis, AxisSet};
use std::rc::Rc;

pub fn write(routine: &EntryPoint, entry: &str) -> String {
    let mut writer = SourceWriter::new(routine, entry);
    let head = writer.grid_loop();
    let round = std::mem::take(&mut writer.scopes[0]);

    let index = if routine.wide { "tf::u64" } else { "tf::u32" };
    writer.line(format!("using Index = {index};"));
    let params = writer.parameters(index).join(",\n    ");
    if let Some(team) = routine.team {
        let [size, spacing] = [team.size_bits, team.spacing_bits].map(|at| &writer.params[at]);
        writer.line(format!("const tf::Team {}({size}, {spacing});", writer.team));
    }
    writer.with_bins(|writer| {
        writer.line("#pragma unroll 1");
        writer.block(&head, round);
    });

    let bodies = &writer.bodies;
    let lines: String = writer.scopes[0].iter().map(|line| format!("    {line}\n")).collect();
    // Without the 1, the compiler may spill a few registers to fit one more block.
    let head = format!("extern \"C\" __global__ void __launch_bounds__({BLOCK}, 1) {entry}");
    format!("{bodies}// {}\n{head}(\n    {params}\n) {{\n{lines}}}\n", summary(routine.kind))
}

const fn summary(kind: LaunchKind) -> &'static str {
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
    }
}

impl<'a> SourceWriter<'a> {
    /// The declarations in the function's head.
    fn parameters(&mut self, index: &str) -> Vec<String> {
        let types = self.routine.params.iter().map(|param| match param.ty {
            ParamType::Index => index.into(),
            ParamType::Number(dtype) => type_name(dtype),
            ParamType::Input(dtype) => format!("const {}*", type_name(dtype)),
            ParamType::Output(dtype) => format!("{}*", type_name(dtype)),
        });
        let params = types.zip(self.params.clone());
        if self.routine.is_batched {
            let [batch, member] = ["batch", "member"].map(|name| self.names.fresh(name));
            self.line(format!("const tf::u32 {member} = {batch}.member();"));
            self.line(format!("const auto [blockIdx, gridDim] = {batch}.grid({member});"));
            for (at, (ty, name)) in params.enumerate() {
                self.line(format!("const auto {name} = {batch}.get<{ty}>({member}, {at});"));
            }
            return vec![format!("const tf::Batch {batch}")];
        } else if !self.routine.params_in_table {
            return params.map(|(ty, name)| format!("{ty} {name}")).collect();
        }
        let table = self.names.fresh("table");
        for (at, (ty, name)) in params.enumerate() {
            self.line(format!("const auto {name} = tf::parameter<{ty}>({table}, {at});"));
        }
        vec![format!("const tf::u64* __restrict__ {table}")]
    }

    /// If the block has its own bins, clears them before `body` and adds them in after it.
    fn with_bins(&mut self, body: impl FnOnce(&mut Self)) {
        let Some((count, _)) = self.routine.bins else { return body(self) };
        let pointer = self.routine.sinks[0].place.pointer;
        let ParamType::Output(dtype) = self.routine.params[pointer].ty else {
            unreachable!("a sink's pointer is an output")
        };
        let (bins, totals) = (self.bins.clone(), self.params[pointer].clone());
        let (bin, count) = (self.names.fresh("bin"), &self.params[count]);
        let each = format!("for (Index {bin} = threadIdx.x; {bin} < {count}; {bin} += blockDim.x)");
        self.line(format!("__shared__ {} {bins}[{SHARED_BINS}];", type_name(dtype)));
        self.line(format!("{each} {bins}[{bin}] = 0;"));
        self.line("__syncthreads();");
        body(self);
        self.line("__syncthreads();");
        let is_sum = self.routine.sinks[0].scatter == Some(Merge::Sum);
        let merge = if is_sum { "tf::scatter" } else { "atomicMax" };
        let add = format!("if ({bins}[{bin}] != 0) {merge}({totals} + {bin}, {bins}[{bin}]);");
        self.block(&each, vec![add]);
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
            LaunchKind::Transpose | LaunchKind::Pairs | LaunchKind::Product => String::new(),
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
        format!("for (Index {first} = {start}; {first} < {count}; {first} += gridDim.x{per_block})")
    }

    /// The whole team computes all it needs before any member stores, as a sink may be an operand.
    fn sinks(&mut self, grid: &Rc<Binding>) {
        let EntryPoint { sinks, team, grid: walk, serial, .. } = self.routine;
        let rows: AxisSet = walk.digits.iter().map(|digit| digit.axis).collect();
        let (of_rows, of_points): (Vec<_>, Vec<_>) =
            sinks.iter().partition(|sink| sink.axes == rows);
        let leader = team.map(|_| format!("{}.member == 0", self.team));
        let row_stores = self.prepare_all(&of_rows, grid, leader);
        let sync = team.map(|_| format!("{}.sync();", self.team));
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
