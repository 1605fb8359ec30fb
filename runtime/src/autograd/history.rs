//! The graph that a backward pass walks.

use crate::Result;
use crate::tensor::RawTensor;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// How a tensor came to be.
#[derive(Clone)]
pub(crate) enum History {
    Leaf(Arc<Leaf>),
    /// One of an entry's outputs.
    Output(Arc<Entry>, usize),
}

/// Where a leaf's gradient collects.
#[derive(Default)]
pub(crate) struct Leaf(Mutex<Option<RawTensor>>);

/// One call on the tape.
pub(crate) struct Entry {
    /// None once a backward pass has spent it.
    record: Mutex<Option<Record>>,
}

#[derive(Clone)]
pub(super) struct Record {
    pub(super) sources: Vec<History>,
    /// For each output, the places of the sources that its gradient reaches.
    pub(super) reaches: Vec<Vec<usize>>,
    pub(super) backward: Arc<Backward>,
}

/// From the gradient of each output, if it has one, to those of the sources at some places.
type Backward = dyn Fn(&[Option<RawTensor>], &[usize]) -> Result<Vec<RawTensor>> + Send + Sync;

impl History {
    /// The first output of a new entry.
    pub(super) fn entry(record: Record) -> Self {
        Self::Output(Arc::new(Entry { record: Mutex::new(Some(record)) }), 0)
    }

    /// An entry with one output. `backward` is told which source's gradient is wanted.
    pub(crate) fn derived(
        sources: Vec<Self>,
        backward: impl Fn(usize, RawTensor) -> Result<RawTensor> + Send + Sync + 'static,
    ) -> Self {
        let backward = move |seeds: &[Option<RawTensor>], wanted: &[usize]| {
            let seed = seeds[0].as_ref().expect("an entry runs only once a gradient reaches it");
            wanted.iter().map(|&source| backward(source, seed.clone())).collect()
        };
        let reaches = vec![(0..sources.len()).collect()];
        Self::entry(Record { sources, reaches, backward: Arc::new(backward) })
    }

    /// Another output of the same entry.
    pub(super) fn sibling(&self, output: usize) -> Self {
        match self {
            Self::Output(entry, _) => Self::Output(entry.clone(), output),
            Self::Leaf(_) => unreachable!("a leaf has no entry"),
        }
    }

    #[inline]
    pub(crate) fn leaf(&self) -> Option<&Arc<Leaf>> {
        match self {
            Self::Leaf(leaf) => Some(leaf),
            Self::Output(..) => None,
        }
    }
}

impl Leaf {
    pub(crate) fn gradient(&self) -> MutexGuard<'_, Option<RawTensor>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Entry {
    pub(super) fn record(&self) -> MutexGuard<'_, Option<Record>> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_sources(&self) -> Vec<History> {
        self.record().take().map_or_else(Vec::new, |record| record.sources)
    }
}

impl Drop for Entry {
    /// Frees the chain behind it in a loop, since recursion would overflow on a long tape.
    fn drop(&mut self) {
        let mut pending = self.take_sources();
        while let Some(source) = pending.pop() {
            if let History::Output(entry, _) = source
                && let Some(entry) = Arc::into_inner(entry)
            {
                pending.append(&mut entry.take_sources());
            }
        }
    }
}
