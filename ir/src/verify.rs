//! Checks the rules that a [`Program`] states. The planner and the loops trust them.

use crate::Implementation;
use crate::body::{Body, Instruction};
use crate::joint::Feed;
use crate::program::*;

/// Returns an error with this message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

impl Program {
    /// The first rule that it breaks, if any.
    pub fn verify(&self) -> Result<(), String> {
        let arities = self.bodies.iter().map(|body| arity(body)).collect::<Result<Vec<_>, _>>()?;
        let mut needs = Vec::with_capacity(self.values.len());
        for (id, value) in self.values.iter().enumerate() {
            let inputs = value.inputs();
            ensure!(inputs.iter().all(|&input| input < id), "value {id} uses a later one");
            let mut own = Needs::default();
            match value {
                Value::Literal(..) | Value::Len(_) => {}
                Value::Read(read) => own = Needs::of_place(read.tensor, &read.place),
                Value::Index(index) => own.indices = 1 << index,
                Value::Ordinal(scope) => own.indices = index_bits(scope),
                Value::Apply(body, inputs) => {
                    ensure!(arities[*body] <= inputs.len(), "value {id} lacks an input");
                }
            }
            needs.push(inputs.iter().fold(own, |all, &input| all.and(needs[input])));
        }
        for (id, tensor) in self.tensors.iter().enumerate() {
            if let Source::Reduce(.., Component { rebase: Some(rebase), .. }) = &tensor.source {
                ensure!(arities[rebase.body] <= 1 + 2 * rebase.leads.len(), "{id} lacks a lead");
            }
            tensor.verify(id, |value| needs[value])?;
        }
        for joint in &self.joints {
            for (at, (body, feeds)) in joint.members.iter().enumerate() {
                let exists = |feed: &Feed| match *feed {
                    Feed::Input(place) => place < joint.inputs.len(),
                    Feed::Member(member) => member < at,
                };
                ensure!(
                    arities[*body] == feeds.len() && feeds.iter().all(exists),
                    "{joint:?} lacks a feed"
                );
            }
        }
        let is_operand = |(id, tensor): (TensorId, &Tensor)| match tensor.source {
            Source::Operand(place, _) => place == id,
            _ => true,
        };
        ensure!(self.tensors.iter().enumerate().all(is_operand), "the operands are not first");
        let is_map = |&result: &TensorId| matches!(self.tensors[result].source, Source::Map(..));
        ensure!(self.results.iter().all(is_map), "a result is no map");
        Ok(())
    }
}

/// What must exist where a value is evaluated.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// It reads only tensors below this.
    pub tensors: usize,
    /// A bit for each index that it names.
    pub indices: u128,
}

impl Needs {
    /// Those of reading or writing a place, apart from the values in its positions.
    pub fn of_place(tensor: TensorId, place: &[Position]) -> Self {
        let indices = place.iter().flatten().filter_map(|term| term.index);
        Self { tensors: tensor + 1, indices: indices.fold(0, |bits, index| bits | 1 << index) }
    }

    /// Those of both.
    pub fn and(self, other: Self) -> Self {
        Self { tensors: self.tensors.max(other.tensors), indices: self.indices | other.indices }
    }
}

impl Tensor {
    /// Checks that the tensor at `id` reads only earlier ones, and binds each index that it names.
    pub fn verify(&self, id: TensorId, needs: impl Fn(ValueId) -> Needs) -> Result<(), String> {
        let own = match &self.source {
            Source::Operand(..) => return Ok(()),
            Source::Seed(of) => Needs::of_place(*of, &[]),
            Source::Write(_, base, write) => Needs::of_place(*base, &write.place),
            _ => Needs::default(),
        };
        let bound = index_bits(&self.source.points());
        let all = self.source.values().into_iter().map(needs).fold(own, Needs::and);
        ensure!(all.tensors <= id, "`{}` reads a later tensor", self.name);
        ensure!(all.indices & !bound == 0, "`{}` names an index out of its scope", self.name);
        Ok(())
    }
}

fn index_bits(scope: &Scope) -> u128 {
    scope.indices.iter().fold(0, |bits, (index, _)| bits | 1 << index)
}

/// The number of inputs that a sound body reads.
fn arity(body: &Body) -> Result<usize, String> {
    ensure!(!body.is_empty(), "a body has no result");
    let mut arity = 0;
    for (at, instruction) in body.iter().enumerate() {
        let arguments = instruction.arguments();
        ensure!(arguments.iter().all(|&place| place < at), "{instruction:?} uses a later result");
        match instruction {
            Instruction::Input(place, ..) => arity = arity.max(place + 1),
            Instruction::Op(op, ..) => {
                let is_alone = at + 1 == body.len() && at == arguments.len();
                let is_primitive = match op.row().implementation {
                    Implementation::Inline | Implementation::Polynomial => true,
                    Implementation::Library => is_alone,
                    Implementation::Formula(_) => false,
                };
                ensure!(is_primitive, "{op:?} is not inlined, so it cannot be part of {body:?}");
                ensure!(arguments.len() == op.row().parameters.len(), "{instruction:?} is amiss");
            }
            Instruction::Literal(..) | Instruction::Convert(..) => {}
        }
    }
    Ok(arity)
}
