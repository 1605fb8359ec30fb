//! Finds the values that a half holds exactly, though they are computed in `f32`.

use super::{BufferId, Function, Locate, Node, NodeId, NodeKind};
use crate::body::{Conversion, Instruction};
use crate::{DType, Op};

/// Whether storing a node as this half would change none of its values, given the buffers' dtypes.
pub fn fits_half<A: Locate>(
    nodes: &[Node<A>],
    (id, half): (NodeId, DType),
    stored: &dyn Fn(BufferId) -> DType,
) -> bool {
    match &nodes[id].kind {
        NodeKind::Load(place) => stored(place.buffer()) == half,
        NodeKind::Apply(function, inputs) => {
            let input_fits = |at: usize| fits_half(nodes, (inputs[at].node, half), stored);
            function.fits_half((function.body.len() - 1, half), &input_fits)
        }
        _ => false,
    }
}

impl Function {
    /// The dtype that the formula gives to its result, which may be a half.
    pub fn declared_dtype(&self) -> DType {
        self.dtypes[self.body[self.origin(self.body.len() - 1)].ty()]
    }

    fn fits_half(&self, (at, half): (usize, DType), input_fits: &dyn Fn(usize) -> bool) -> bool {
        let fits = |&at: &usize| self.fits_half((at, half), input_fits);
        match self.body[self.origin(at)] {
            Instruction::Input(place, ..) => input_fits(place),
            Instruction::Literal(number, _) => number.to_f64() == 0.0,
            Instruction::Convert(Conversion::Cast, _, ty) => self.dtypes[ty] == half,
            Instruction::Op(Op::Select, choice, _) => choice[1..].iter().all(fits),
            Instruction::Op(Op::Neg | Op::Abs | Op::Min | Op::Max, arguments, _) => {
                arguments.iter().all(fits)
            }
            _ => false,
        }
    }
}
