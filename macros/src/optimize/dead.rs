//! Empties the definitions whose elements nothing reads, such as inlined temporaries.
//!
//! Sizes and rules may still refer to their shapes. The emitter leaves out those that nothing
//! refers to at all.

use crate::ir::{Graph, Reach, Scope, Source};

pub fn drop_unread_values(graph: &mut Graph) {
    let read = Reach::all(graph).tensors;
    for id in (0..read.len()).filter(|&id| !read[id]) {
        let scope = match &graph.tensors[id].source {
            Source::Operand(..) | Source::Seed(_) => continue,
            Source::Write(_, base, _) => {
                Scope { leading: graph.leading(vec![(*base, 0)]), indices: Vec::new() }
            }
            source => source.own_scope().expect("the others have one"),
        };
        let zero = graph.integer(0, graph.tensors[id].ty);
        graph.tensors[id].source = Source::Map(scope, zero);
    }
}
