//! Finds what each plain integer decides. A plan can serve every value of one that decides little.

use crate::program::*;

impl Program {
    /// What [`influences`](Self::influences) holds.
    pub fn find_influences(&self) -> Vec<Influence> {
        // For each value, whether an index is under it, and whether a tensor's element is.
        let mut under: Vec<(bool, bool)> = Vec::with_capacity(self.values.len());
        for value in &self.values {
            let own = match value {
                Value::Index(_) | Value::Ordinal(_) => (true, false),
                Value::Read(read) => (false, !read.place.is_empty()),
                _ => (false, false),
            };
            let inputs = value.inputs().into_iter().map(|input| under[input]);
            under.push(inputs.fold(own, |all, input| (all.0 | input.0, all.1 | input.1)));
        }
        // Arithmetic on indices alone makes edges, which the CPU finds from its numbers.
        let start = |&under: &(bool, bool)| {
            if under == (true, false) { Influence::Shape } else { Influence::Value }
        };
        let mut of_values: Vec<Influence> = under.iter().map(start).collect();

        let mut raise = |terms: &[Term], influence: Influence| {
            let has_index = terms.iter().any(|term| {
                term.index.is_some() || term.value.is_some_and(|at| under[at] != (false, false))
            });
            for value in terms.iter().filter_map(|term| term.value).filter(|&at| !under[at].1) {
                of_values[value] =
                    of_values[value].max(if has_index { Influence::Shape } else { influence });
            }
        };
        // A definition that is inlined would pass the position on, to meet indices elsewhere.
        let in_tensor = |tensor: TensorId| match self.tensors[tensor].source {
            Source::Operand(..) | Source::Write(..) => Influence::Slice,
            _ if tensor >= self.forward_len => Influence::Slice,
            _ => Influence::Shape,
        };
        for (start, end) in self.sizes.iter().flat_map(|size| &size.range) {
            raise(start, Influence::Shape);
            raise(end, Influence::Shape);
        }
        self.bounds.iter().for_each(|bound| raise(&bound.position, Influence::Slice));
        for value in &self.values {
            if let Value::Read(read) = value {
                read.place.iter().for_each(|terms| raise(terms, in_tensor(read.tensor)));
            }
        }
        for tensor in &self.tensors {
            if let Source::Write(_, _, write) = &tensor.source {
                write.place.iter().for_each(|terms| raise(terms, Influence::Slice));
            }
        }

        let operands = self.tensors.iter().filter(|it| matches!(it.source, Source::Operand(..)));
        let mut influences = vec![Influence::Value; operands.count()];
        for (id, value) in self.values.iter().enumerate().rev() {
            match value {
                Value::Apply(_, inputs) => {
                    inputs.iter().for_each(|&at| of_values[at] = of_values[at].max(of_values[id]));
                }
                Value::Read(read) if read.tensor < influences.len() => {
                    influences[read.tensor] = influences[read.tensor].max(of_values[id]);
                }
                _ => {}
            }
        }
        influences
    }
}
