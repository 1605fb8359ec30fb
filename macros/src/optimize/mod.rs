//! The passes over a formula and its gradient. None changes a result that the language fixes.
//!
//! Equal subexpressions need no pass, since the graph holds each node once. Hoisting is in `fuse`.

mod dead;
mod definitions;
mod fold;
mod powers;
mod products;
mod stencils;
mod unroll;

use crate::ir::{Bound, Graph, NodeId, Reach};

type Pass = fn(&mut Graph);

/// The passes, in order. Each one's module says why it exists.
pub fn optimize(graph: &mut Graph) {
    let passes: [(&str, Pass); 5] = [
        ("unroll", |graph| while_it_grows(graph, &[unroll::write_out])),
        ("simplify", |graph| {
            rewrite(
                graph,
                &[definitions::expand, fold::fold, powers::multiply, products::turn_mask],
            )
        }),
        ("stencils", stencils::write_out),
        ("dead", dead::drop_unread_values),
        ("products", products::mark),
    ];
    debug_assert_eq!(graph.verify(), Ok(()), "after checking and autodiff");
    for (name, pass) in passes {
        pass(graph);
        debug_assert_eq!(graph.verify(), Ok(()), "after the pass `{name}`");
    }
}

/// Gives something better than a node, whose inputs are as good as they get.
type Rewrite = fn(&mut Graph, NodeId) -> Option<NodeId>;

/// For rewrites that open the way to more of their kind, as an inner window does to an outer one.
fn while_it_grows(graph: &mut Graph, rewrites: &[Rewrite]) {
    let mut len = 0;
    while std::mem::replace(&mut len, graph.nodes().len()) < len {
        rewrite(graph, rewrites);
    }
}

/// Tries the rewrites, in order, on each node in use, from the leaves up.
fn rewrite(graph: &mut Graph, rewrites: &[Rewrite]) {
    let used = Reach::all(graph).nodes;
    let mut new: Vec<NodeId> = (0..used.len()).collect();
    for id in (0..used.len()).filter(|&id| used[id]) {
        if graph.node(id).inputs().iter().any(|&input| new[input] != input) {
            let mut node = graph.node(id).clone();
            node.inputs_mut().into_iter().for_each(|input| *input = new[*input]);
            new[id] = graph.add(node);
        }
        for rewrite in rewrites {
            new[id] = rewrite(graph, new[id]).unwrap_or(new[id]);
        }
    }
    let sources = graph.tensors.iter_mut().flat_map(|tensor| tensor.source.values_mut());
    let bounds = graph.bounds.iter_mut().flat_map(Bound::values_mut);
    let limits = graph.sizes.iter_mut().flat_map(|size| &mut size.limits);
    let ends = limits.flat_map(|limits| [&mut limits.ends.0, &mut limits.ends.1]);
    sources.chain(bounds).chain(ends).for_each(|root| *root = new[*root]);
}

#[cfg(test)]
mod tests;
