//! The backward pass: runs each entry once, after all that read its outputs.
//!
//! Leaves and the tape change only at the end, so a pass that is refused can be tried again.

use super::history::{Entry, History, Leaf, Record};
use crate::tensor::RawTensor;
use crate::{DType, Error, ErrorKind, Float, Result, Tensor, bf16, f16, try_tensor_fn};
use std::collections::HashMap;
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
    seeds: Vec<Option<RawTensor>>,
}

#[derive(Default)]
struct Pass {
    waiting: HashMap<*const Entry, Waiting>,
    ready: Vec<Waiting>,
    leaves: HashMap<*const Leaf, (Arc<Leaf>, Option<RawTensor>)>,
}

/// Adds the gradients that follow from `seed` at `root` into the leaves, and spends the tape.
pub(super) fn run(root: &History, seed: RawTensor) -> Result<()> {
    let mut pass = Pass::default();
    pass.discover(root)?;
    pass.deliver(root, seed)?;
    let mut spent = Vec::with_capacity(pass.waiting.len() + 1);
    while let Some(Waiting { entry, record, wanted, seeds, .. }) = pass.ready.pop() {
        let gradients = (record.backward)(&seeds, &wanted)?;
        drop(seeds);
        for (source, gradient) in wanted.into_iter().zip(gradients) {
            pass.deliver(&record.sources[source], gradient)?;
        }
        spent.push(entry);
    }
    pass.add_to_leaves()?;
    spent.iter().for_each(|entry| *entry.record() = None);
    Ok(())
}

impl Pass {
    fn discover(&mut self, root: &History) -> Result<()> {
        let mut pending = vec![root.clone()];
        while let Some(history) = pending.pop() {
            let History::Output(entry, output) = history else { continue };
            let waiting = match self.waiting.entry(Arc::as_ptr(&entry)) {
                Occupied(known) => known.into_mut(),
                Vacant(slot) => {
                    let record = entry.record().clone().ok_or_else(spent)?;
                    let seeds = vec![None; record.reaches.len()];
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

    fn deliver(&mut self, to: &History, gradient: RawTensor) -> Result<()> {
        match to {
            History::Leaf(leaf) => {
                let total = self.leaves.entry(Arc::as_ptr(leaf)).or_insert((leaf.clone(), None));
                accumulate(&mut total.1, gradient)
            }
            History::Output(entry, output) => {
                let Occupied(mut waiting) = self.waiting.entry(Arc::as_ptr(entry)) else {
                    unreachable!("an entry waits for each of its readers")
                };
                accumulate(&mut waiting.get_mut().seeds[*output], gradient)?;
                waiting.get_mut().readers -= 1;
                if waiting.get().readers == 0 {
                    self.ready.push(waiting.remove());
                }
                Ok(())
            }
        }
    }

    fn add_to_leaves(self) -> Result<()> {
        let mut arrivals: Vec<_> = self.leaves.into_values().collect();
        // Sums are made outside the locks, and made again if another thread's pass got in between.
        loop {
            let mut sums = Vec::with_capacity(arrivals.len());
            for (leaf, arrived) in arrivals {
                let before = leaf.gradient().clone();
                let mut sum = arrived.clone();
                before.iter().try_for_each(|before| accumulate(&mut sum, before.clone()))?;
                sums.push((leaf, arrived, before, sum));
            }
            let overtaken = sums.into_iter().filter_map(|(leaf, arrived, before, sum)| {
                let mut held = leaf.gradient();
                let storage =
                    |of: &Option<RawTensor>| of.as_ref().map(|of| Arc::as_ptr(&of.storage));
                if storage(&held) != storage(&before) {
                    return Some((leaf.clone(), arrived));
                }
                *held = sum;
                None
            });
            arrivals = overtaken.collect();
            if arrivals.is_empty() {
                return Ok(());
            }
        }
    }
}

fn spent() -> Error {
    Error::new(
        ErrorKind::Gradient,
        "an earlier `backward` has spent part of this tape: compute the result again, or `detach` \
         what the two passes share",
    )
}

/// Adds `part` into `total`, on the device of `total`.
fn accumulate(total: &mut Option<RawTensor>, part: RawTensor) -> Result<()> {
    fn add<T: Float>(total: RawTensor, part: RawTensor) -> Result<RawTensor> {
        let (mut total, part) = (Tensor::<T>::from_raw(total), Tensor::<T>::from_raw(part));
        try_tensor_fn!(*total = detach(total + part))?;
        Ok(total.raw)
    }
    let Some(held) = total.take() else {
        *total = Some(part);
        return Ok(());
    };
    let part = part.to_device(&held.device())?;
    *total = Some(match held.dtype {
        DType::F16 => add::<f16>(held, part),
        DType::BF16 => add::<bf16>(held, part),
        DType::F32 => add::<f32>(held, part),
        _ => add::<f64>(held, part),
    }?);
    Ok(())
}
