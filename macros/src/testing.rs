//! Runs the pipeline, or its first stages, on text.

use crate::check::{self, Checked};
use crate::error::Result;
use crate::expand::compile;
use crate::fuse::Fused;
use crate::ir::Graph;
use crate::syntax::{self, Content};

/// Of a block of functions, it checks the last.
pub fn try_check(text: &str) -> Result<Checked> {
    match syntax::parse(&text.parse().unwrap(), &[])?.0 {
        Content::Formula(block) => check::formula(&block),
        Content::Functions(all) => check::function(all.len() - 1, &all),
    }
}

pub fn checked(text: &str) -> Graph {
    try_check(text).unwrap().graph
}

pub fn compiled(text: &str) -> (Graph, Fused) {
    let (checked, fused) = try_check(text).and_then(compile).unwrap();
    (checked.graph, fused)
}

/// The definition of the first result or, without one, of the first update.
pub fn output(graph: &Graph) -> String {
    graph.show_definition(graph.outputs()[0])
}

#[track_caller]
pub fn assert_refused(text: &str, part: &str) {
    let message = try_check(text).and_then(compile).err().expect(text).to_string();
    assert!(message.contains(part), "{text}: {message}");
}
