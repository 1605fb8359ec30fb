//! The graph that a backward pass walks.

use super::Part;
use crate::Result;
use crate::storage::Array;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// How a tensor came to be.
#[derive(Clone)]
pub(crate) enum History {
    Leaf(Arc<Leaf>),
    /// One of an entry's outputs.
    Output(Arc<Entry>, usize),
}

/// Where a leaf's gradient collects. A sum of halves is kept in `f32`.
#[derive(Default)]
pub(crate) struct Leaf(Mutex<Option<Array>>);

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
    pub(super) backward: Backward,
}

/// How an entry passes gradients on. A half's gradient may come and go in `f32`.
#[derive(Clone)]
pub(super) enum Backward {
    /// The one output is this part of the one source.
    Part(Arc<Part>),
    Function(Arc<BackwardFn>),
}

/// From the gradient of each output, if it has one, to those of some sources.
type BackwardFn = dyn Fn(Vec<Option<Array>>, &[Wanted]) -> Result<Vec<Array>> + Send + Sync;

/// A source whose gradient is wanted.
pub(super) struct Wanted {
    /// Its place in the record.
    pub(super) source: usize,
    /// Whether the gradient will be added to others, and so should not be rounded yet.
    pub(super) is_term: bool,
}

impl History {
    /// The first output of a new entry.
    pub(super) fn entry(record: Record) -> Self {
        Self::Output(Arc::new(Entry { record: Mutex::new(Some(record)) }), 0)
    }

    /// An entry with one output; none if it has no source.
    pub(super) fn derived(
        sources: Vec<Self>,
        backward: impl Fn(Array, &[Wanted]) -> Result<Vec<Array>> + Send + Sync + 'static,
    ) -> Option<Self> {
        let function = move |mut seeds: Vec<Option<Array>>, wanted: &[Wanted]| {
            backward(seeds.pop().flatten().expect("a gradient has reached it"), wanted)
        };
        (!sources.is_empty()).then(|| {
            let reaches = vec![(0..sources.len()).collect()];
            Self::entry(Record {
                sources,
                reaches,
                backward: Backward::Function(Arc::new(function)),
            })
        })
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
    pub(crate) fn gradient(&self) -> MutexGuard<'_, Option<Array>> {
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
