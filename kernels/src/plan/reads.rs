//! Which tensors and values some definitions depend on.

use crate::program::{Program, Read, TensorId, Value, ValueId};
use rustc_hash::FxHashSet;

/// Marks what is read.
pub(super) struct Reads {
    program: &'static Program,
    pub tensors: Vec<bool>,
    values: Vec<bool>,
}

impl Reads {
    /// Marks these tensors, and nothing that they read yet.
    pub fn of(program: &'static Program, roots: impl IntoIterator<Item = TensorId>) -> Self {
        let mut tensors = vec![false; program.tensors.len()];
        roots.into_iter().for_each(|root| tensors[root] = true);
        Self { program, tensors, values: vec![false; program.values.len()] }
    }

    /// Marks all that the marked tensors read, directly or not.
    pub fn closed(mut self) -> Self {
        for tensor in (0..self.tensors.len()).rev() {
            if self.tensors[tensor] {
                self.follow(tensor);
            }
        }
        self
    }

    /// Marks what this definition reads directly.
    pub fn follow(&mut self, tensor: TensorId) {
        let Self { program, tensors, values } = self;
        program.tensors[tensor].source.base().inspect(|&base| tensors[base] = true);
        let is_new = |id: ValueId| !std::mem::replace(&mut values[id], true);
        reads(program, tensor, is_new).for_each(|read| tensors[read.tensor] = true);
    }

    /// The reads that a definition evaluates, each once.
    pub fn of_definition(
        program: &'static Program,
        tensor: TensorId,
    ) -> impl Iterator<Item = &'static Read> {
        let mut seen = FxHashSet::default();
        reads(program, tensor, move |id| seen.insert(id))
    }

    /// Whether a definition computes with an index, as `sin(i as f32)` does.
    pub fn uses_index(program: &'static Program, tensor: TensorId) -> bool {
        let mut seen = FxHashSet::default();
        reads(program, tensor, |id| seen.insert(id)).for_each(drop);
        seen.iter().any(|&id| matches!(program.values[id], Value::Index(_) | Value::Ordinal(_)))
    }
}

/// The reads under a definition, as far as its values are new.
fn reads(
    program: &'static Program,
    tensor: TensorId,
    mut is_new: impl FnMut(ValueId) -> bool,
) -> impl Iterator<Item = &'static Read> {
    let mut pending = program.tensors[tensor].source.all_values(&program.sizes);
    std::iter::from_fn(move || {
        loop {
            let id = pending.pop()?;
            if is_new(id) {
                pending.extend(program.values[id].inputs());
                if let Value::Read(read) = &program.values[id] {
                    return Some(read);
                }
            }
        }
    })
}
