//! The backward pass: runs each entry once, after all that read its outputs.
//!
//! Leaves and the tape change only at the end, so a pass that is refused can be tried again.

use super::Part;
use super::history::{Backward, Entry, History, Leaf, Record, Wanted};
use super::sum::{self, Sum};
use crate::storage::Array;
use crate::{Error, ErrorKind, Result};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::sync::Arc;

/// An entry that the pass will reach.
struct Waiting {
    entry: Arc<Entry>,
    record: Record,
    /// The places of the sources that the outputs in use reach, in order.
    wanted: Vec<usize>,
    /// The reads of its outputs whose gradients are still to come.
    readers: usize,
    seeds: Vec<Sum>,
}

/// A leaf that the pass will reach.
struct Reached {
    leaf: Arc<Leaf>,
    /// How many terms its gradient will have, the one that it holds included.
    terms: usize,
    sum: Sum,
}

#[derive(Default)]
struct BackwardPass {
    waiting: FxHashMap<*const Entry, Waiting>,
    ready: Vec<Waiting>,
    leaves: FxHashMap<*const Leaf, Reached>,
}

/// Adds the gradients that follow from `seed` at `root` into the leaves, and spends the tape.
pub(crate) fn backward(root: &History, seed: Array) -> Result<()> {
    let mut pass = BackwardPass::default();
    pass.discover(root)?;
    pass.deliver(root, seed, None)?;
    let mut spent = Vec::with_capacity(pass.waiting.len() + 1);
    while let Some(Waiting { entry, record, wanted, seeds, .. }) = pass.ready.pop() {
        let mut seeds = seeds.into_iter().map(Sum::total).collect::<Result<Vec<_>>>()?;
        match &record.backward {
            Backward::Part(part) => {
                let seed = seeds.pop().flatten().expect("a gradient has reached it");
                pass.deliver(&record.sources[0], seed, Some(part))?;
            }
            Backward::Function(function) => {
                let is_term = |source: usize| pass.takes_several_terms(&record.sources[source]);
                let wanted =
                    wanted.iter().map(|&source| Wanted { source, is_term: is_term(source) });
                let wanted: Vec<_> = wanted.collect();
                for (wanted, gradient) in wanted.iter().zip(function(seeds, &wanted)?) {
                    pass.deliver(&record.sources[wanted.source], gradient, None)?;
                }
            }
        }
        spent.push(entry);
    }
    pass.add_to_leaves()?;
    spent.iter().for_each(|entry| *entry.record() = None);
    Ok(())
}

impl BackwardPass {
    fn discover(&mut self, root: &History) -> Result<()> {
        let mut pending = vec![root.clone()];
        while let Some(history) = pending.pop() {
            let (entry, output) = match history {
                History::Output(entry, output) => (entry, output),
                History::Leaf(leaf) => {
                    let (key, terms) = (Arc::as_ptr(&leaf), leaf.gradient().iter().count());
                    let new = Reached { leaf, terms, sum: Sum::default() };
                    self.leaves.entry(key).or_insert(new).terms += 1;
                    continue;
                }
            };
            let waiting = match self.waiting.entry(Arc::as_ptr(&entry)) {
                Occupied(known) => known.into_mut(),
                Vacant(slot) => {
                    let record = entry.record().clone().ok_or_else(spent)?;
                    let seeds = vec![Sum::default(); record.reaches.len()];
                    slot.insert(Waiting { entry, record, wanted: Vec::new(), readers: 0, seeds })
                }
            };
            waiting.readers += 1;
            let is_new = |source: &&usize| waiting.wanted.binary_search(source).is_err();
            let new: Vec<usize> =
                waiting.record.reaches[output].iter().filter(is_new).copied().collect();
            pending.extend(new.iter().map(|&source| waiting.record.sources[source].clone()));
            waiting.wanted.extend(new);
            waiting.wanted.sort_unstable();
        }
        Ok(())
    }

    /// Whether a gradient that is sent to this tensor meets others, there or behind a view.
    fn takes_several_terms<'a>(&'a self, mut tensor: &'a History) -> bool {
        loop {
            let (waiting, output) = match tensor {
                History::Leaf(leaf) => return self.leaves[&Arc::as_ptr(leaf)].terms > 1,
                History::Output(entry, output) => (&self.waiting[&Arc::as_ptr(entry)], *output),
            };
            let has_others = waiting.readers > 1 || !waiting.seeds[output].is_empty();
            match waiting.record.backward {
                Backward::Part(_) if !has_others => tensor = &waiting.record.sources[0],
                _ => return has_others,
            }
        }
    }

    fn deliver(&mut self, to: &History, gradient: Array, part: Option<&Arc<Part>>) -> Result<()> {
        const UNKNOWN: &str = "each tensor that a gradient reaches was discovered";
        match to {
            History::Leaf(leaf) => {
                self.leaves.get_mut(&Arc::as_ptr(leaf)).expect(UNKNOWN).sum.add(gradient, part)
            }
            History::Output(entry, output) => {
                let waiting = self.waiting.get_mut(&Arc::as_ptr(entry)).expect(UNKNOWN);
                waiting.readers -= 1;
                waiting.seeds[*output].add(gradient, part)?;
                if waiting.readers == 0 {
                    self.ready.extend(self.waiting.remove(&Arc::as_ptr(entry)));
                }
                Ok(())
            }
        }
    }

    fn add_to_leaves(self) -> Result<()> {
        let mut arrivals = Vec::with_capacity(self.leaves.len());
        for Reached { leaf, sum, .. } in self.leaves.into_values() {
            arrivals.extend(sum.total()?.map(|total| (leaf, total)));
        }
        // Sums are made outside the locks, and made again if another thread's pass got in between.
        while !arrivals.is_empty() {
            let mut sums = Vec::with_capacity(arrivals.len());
            for (leaf, arrived) in arrivals.drain(..) {
                let before = leaf.gradient().clone();
                let sum = before.iter().cloned().try_fold(arrived.clone(), sum::add)?;
                sums.push((leaf, arrived, before, sum));
            }
            for (leaf, arrived, before, sum) in sums {
                let mut held = leaf.gradient();
                let memory = |of: &Option<Array>| of.as_ref().map(|of| Arc::as_ptr(&of.memory));
                if memory(&held) == memory(&before) {
                    *held = Some(sum);
                } else {
                    arrivals.push((leaf.clone(), arrived));
                }
            }
        }
        Ok(())
    }
}

fn spent() -> Error {
    Error::new(
        ErrorKind::Gradient,
        "an earlier `backward` has spent part of this tape: compute the result again, or `detach` \
         what the two passes share",
    )
}
