//! A whole `__global__` function, with its parameters and its block's bins.

use super::dialect::{CudaDialect, type_name};
use crate::Merge;
use crate::gpu::code::{BLOCK, EntryPoint, ParamType, SHARED_BINS};
use crate::gpu::matrix::THREADS;
use crate::gpu::source::{SourceWriter, summary};

pub fn write(routine: &EntryPoint, entry: &str) -> String {
    let mut writer = SourceWriter::new(routine, entry, &CudaDialect);
    let (statements, block) = match &routine.matrices {
        Some(matrices) => (writer.matrix_statements(matrices), THREADS),
        None => (writer.statements(), BLOCK),
    };

    let index = if routine.wide { "tf::u64" } else { "tf::u32" };
    writer.line(format!("using Index = {index};"));
    let params = writer.parameters(index).join(",\n    ");
    writer.with_bins(|writer| writer.scopes[0].extend(statements));

    let bodies = &writer.bodies;
    let lines: String = writer.scopes[0].iter().map(|line| format!("    {line}\n")).collect();
    // Without the 1, the compiler may spill a few registers to fit one more block.
    let head = format!("extern \"C\" __global__ void __launch_bounds__({block}, 1) {entry}");
    format!("{bodies}// {}\n{head}(\n    {params}\n) {{\n{lines}}}\n", summary(routine.kind))
}

impl SourceWriter<'_> {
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
}
