//! Writes CUDA C++ for a [`Code`].

mod dialect;
mod matrix;
mod routine;

use super::code::{Code, Contents, TABLE_WORDS};
use super::source::{Identifiers, entry_name};
use crate::DType;

const OPS: &str = include_str!("ops.cuh");
const LANES: &str = include_str!("include/lanes.cuh");
/// The other helpers, each after the words that show that a routine needs it.
const HELPERS: [(&[&str], &str); 9] = [
    (&["tf::Team", "tf::Quad"], include_str!("include/team.cuh")),
    (&["tf::Tile"], include_str!("include/matrix.cuh")),
    (&["tf::Total"], include_str!("include/total.cuh")),
    (&["tf::Exact"], include_str!("include/exact.cuh")),
    (&["tf::scatter", "tf::fold"], include_str!("include/scatter.cuh")),
    (&["tf::Span"], include_str!("include/span.cuh")),
    (&["tf::insert", "tf::merge_runs"], include_str!("include/sort.cuh")),
    (&["tf::parameter"], include_str!("include/table.cuh")),
    (&["tf::Batch"], include_str!("include/batch.cuh")),
];

/// One text with the helpers that `codes` need, and then each of them.
pub fn source(codes: &[&Code]) -> String {
    let mut entries = Identifiers::new("");
    let routines = codes.iter().map(|code| {
        let entry = entries.fresh(&entry_name(code));
        match &code.0 {
            Contents::EntryPoint(routine) => routine::write(routine, &entry),
            Contents::FillTable => fill_table(&entry),
            &Contents::MergeRuns(dtype, is_falling) => merge_runs(&entry, dtype, is_falling),
        }
    });
    let routines = routines.collect::<Vec<_>>().join("\n");
    let needed =
        HELPERS.iter().filter(|helper| helper.0.iter().any(|word| routines.contains(word)));
    let parts = [OPS, LANES].into_iter().chain(needed.map(|helper| helper.1));
    parts.chain([routines.as_str()]).collect::<Vec<_>>().join("\n")
}

fn fill_table(entry: &str) -> String {
    let params: String = (0..TABLE_WORDS).map(|at| format!(",\n    tf::u64 word_{at}")).collect();
    let stores: String =
        (0..TABLE_WORDS).map(|at| format!("    table[{at}] = word_{at};\n")).collect();
    format!("extern \"C\" __global__ void {entry}(\n    tf::u64* table{params}\n) {{\n{stores}}}\n")
}

fn merge_runs(entry: &str, dtype: DType, is_falling: bool) -> String {
    let ty = dialect::type_name(dtype);
    format!(
        "extern \"C\" __global__ void {entry}(\n    const {ty}* from, {ty}* to, tf::u64 rows, tf::u64 len, \
         tf::u64 span, tf::u64 kept\n) {{\n    tf::merge_runs<{is_falling}>(from, to, rows, len, span, kept);\n}}\n"
    )
}
