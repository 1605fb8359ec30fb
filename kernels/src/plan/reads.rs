//! Which tensors and values some definitions depend on.

use crate::program::{Place, Program, Source, TensorId, Value, ValueId};

/// Marks what is read.
pub(super) struct Reads {
    program: &'static Program,
    pub tensors: Vec<bool>,
    pub values: Vec<bool>,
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
        let source = &self.program.tensors[tensor].source;
        if let Source::Replace(base, _) | Source::Add(base, _) = *source {
            self.tensors[base] = true;
        }
        let mut pending: Vec<ValueId> = match source {
            Source::Operand | Source::Seed(_) => return,
            Source::Map(_, value) | Source::Reduce(.., value) => vec![*value],
            Source::Replace(_, write) | Source::Add(_, write) | Source::Spread(_, write) => {
                values_in(write.place).chain([write.value]).collect()
            }
        };
        while let Some(value) = pending.pop() {
            if std::mem::replace(&mut self.values[value], true) {
                continue;
            }
            match self.program.values[value] {
                Value::Read(tensor, place, _) => {
                    self.tensors[tensor] = true;
                    pending.extend(values_in(place));
                }
                Value::Apply(_, inputs) => pending.extend(inputs),
                Value::Literal(..) | Value::Index(_) | Value::Len(_) | Value::Ordinal(_) => {}
            }
        }
    }
}

fn values_in(place: Place) -> impl Iterator<Item = ValueId> {
    place.iter().flat_map(|position| position.iter()).filter_map(|term| term.1)
}
