//! Ranks steps so that diverged lanes meet again where their paths join.
//!
//! The text's own order will not do: the compiler moves a rare branch to the end, and the other
//! lanes would run on alone past the point to which it jumps back.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::machine::kernel::{Action, Kernel};

/// A topological order, loops' back edges aside, that otherwise follows the text.
pub fn ranks(kernel: &Kernel) -> Vec<u32> {
    let successors = forward_edges(kernel);
    let mut unranked_before = vec![0; successors.len()];
    for &next in successors.iter().flatten().flatten() {
        unranked_before[next] += 1;
    }
    let mut ranks = vec![0; successors.len()];
    let mut ready = BinaryHeap::from([Reverse(0)]);
    let mut rank = 0;
    while let Some(Reverse(step)) = ready.pop() {
        ranks[step] = rank;
        rank += 1;
        for &next in successors[step].iter().flatten() {
            unranked_before[next] -= 1;
            if unranked_before[next] == 0 {
                ready.push(Reverse(next));
            }
        }
    }
    ranks
}

/// The edges that a depth-first search from the entry finds, but for those that close a loop.
fn forward_edges(kernel: &Kernel) -> Vec<[Option<usize>; 2]> {
    let count = kernel.steps.len();
    let mut edges = vec![[None; 2]; count];
    let (mut seen, mut on_stack) = (vec![false; count], vec![false; count]);
    let mut stack = vec![(0, 0)];
    while let Some((step, edge)) = stack.pop() {
        seen[step] = true;
        on_stack[step] = edge < 2;
        if edge == 2 {
            continue;
        }
        stack.push((step, edge + 1));
        if let Some(next) = successors(kernel, step)[edge].filter(|&next| !on_stack[next]) {
            edges[step][edge] = Some(next);
            if !seen[next] {
                stack.push((next, 0));
            }
        }
    }
    edges
}

fn successors(kernel: &Kernel, index: usize) -> [Option<usize>; 2] {
    let step = &kernel.steps[index];
    let skipped = step.guard.map(|_| index + 1);
    match step.action {
        Action::Branch(label) => [skipped, Some(kernel.labels[label])],
        Action::Exit | Action::Trap => [skipped, None],
        _ => [Some(index + 1), None],
    }
}
