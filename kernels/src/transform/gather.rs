//! Turns a scatter of products at places such as `i + p` into one longer product for each place.
//!
//! That makes the gradient of a convolution's input a convolution: with `u = i + p`, the values that
//! meet at `u` are those at `i = u - p`, for each `p` that leaves `i` in its range.

use super::piecewise;
use crate::body::Instruction;
use crate::cpu::library;
use crate::kernel::{Affine, AxisSet, Buffer, Factors, Kernel, NodeId, NodeKind, Position, Reduce};
use crate::{DType, Merge, Op};

/// How many times as many terms it may take, since places near an edge lack some.
const MOST_GROWTH: f64 = 1.5;

impl Kernel {
    /// A kernel that does the same as this one and is no scatter, if there is such a product.
    pub fn as_gather(&self, buffers: &[Buffer]) -> Option<Self> {
        let [sink] = &self.sinks[..] else { return None };
        let (target, dtype) = (&buffers[sink.place.buffer], self.nodes[sink.value].dtype);
        let suits = sink.scatter == Some(Merge::Sum) && target.dtype.compute() == dtype;
        (suits && dtype.is_float() && self.rows == self.axes && !self.has_own_loops())
            .then_some(())?;

        let (mut gather, mut ranges) = (self.clone(), Vec::new());
        let (mut seen, mut taps) = (AxisSet::EMPTY, AxisSet::EMPTY);
        for (Position { affine, lookups }, &len) in sink.place.positions.iter().zip(&target.shape) {
            (lookups.is_empty() && (seen & affine.axes()).is_empty()).then_some(())?;
            seen |= affine.axes();
            if affine.steps.len() < 2 {
                continue;
            }
            let &(axis, 1) = affine.steps.iter().max_by_key(|it| self.sizes[it.0])? else {
                return None;
            };
            let (least, greatest) = affine.range(&self.sizes);
            let (first, end) = (least.max(0), (greatest + 1).min(len as i128));
            // The axis now counts places from the first, and this is what it was, less what it is.
            let shift = Affine { constant: first as i64, ..Affine::axis(axis) }.plus(-1, affine)?;
            gather.sizes[axis] = usize::try_from(end - first).ok().filter(|&len| len > 0)?;
            gather.substitute(axis, &shift)?;
            taps |= shift.axes();
            ranges.push((shift.plus(1, &Affine::axis(axis))?, self.sizes[axis]));
        }
        let growth =
            gather.axes.points(&gather.sizes) as f64 / self.axes.points(&self.sizes) as f64;
        (seen == self.axes && !taps.is_empty() && growth <= MOST_GROWTH).then_some(())?;

        // Padding is tested at the place, which is now in range everywhere.
        let sum = gather.without_true_masks(gather.sinks[0].value);
        let NodeKind::Reduce(Reduce { over, input: mut term, .. }) = gather.nodes[sum].kind else {
            return None;
        };
        let is_plain = *gather.reduce_at(sum) == Reduce::new(Merge::Sum, over, term)
            && !gather.needs_a_loop(term);
        (is_plain && (over & self.axes).is_empty()).then_some(())?;
        let factors = Factors::of(&gather.nodes, term, over)?;
        for (old, size) in ranges {
            let ends = [Affine::constant(0), old, Affine::constant(size as i64 - 1)];
            let ends =
                ends.map(|it| gather.push(DType::I64, it.axes(), NodeKind::Position(it.into())));
            for pair in ends.windows(2) {
                let holds = gather.push_call(library::at_most(), pair);
                term = gather.push_call(library::mask(dtype), &[holds, term]);
            }
        }
        Factors::of(&gather.nodes, term, over | taps).filter(|it| it.nodes == factors.nodes)?;

        let axes = self.axes - taps;
        let total =
            gather.push(dtype, axes, NodeKind::Reduce(Reduce::new(Merge::Sum, over | taps, term)));
        let old = gather.push(dtype, axes, NodeKind::Load(gather.sinks[0].place.clone()));
        let value = gather.push_call(library::function(Op::Add, dtype), &[old, total]);
        let sink = &mut gather.sinks[0];
        (gather.axes, gather.rows, sink.axes, sink.value, sink.scatter) =
            (axes, axes, axes, value, None);
        gather.prune();
        Some(gather)
    }

    /// Adds `shift` to an axis wherever it is used.
    fn substitute(&mut self, axis: usize, shift: &Affine) -> Option<()> {
        let mut fits = true;
        self.for_each_affine(|affine| match affine.clone().plus(affine.step(axis), shift) {
            Some(shifted) => *affine = shifted,
            None => fits = false,
        });
        let users = self.nodes.iter_mut().filter(|node| node.axes.contains(axis));
        users.for_each(|node| node.axes |= shift.axes());
        fits.then_some(())
    }

    /// The node under any masks that hold over the whole box.
    fn without_true_masks(&self, mut id: NodeId) -> NodeId {
        let known = piecewise::at_middle(self);
        while let NodeKind::Apply(function, inputs) = &self.nodes[id].kind
            && let Instruction::Op(Op::Select, choice, _) =
                function.body[function.origin(function.body.len() - 1)]
            && let Instruction::Input(value, ..) = function.body[function.origin(choice[1])]
            && let Some(holds) =
                &piecewise::evaluate(function, |at| known[inputs[at].node].clone(), &self.sizes)
                    [choice[0]]
            && holds.value.constant != 0
            && holds.is_everywhere(&self.sizes)
        {
            id = inputs[value].node;
        }
        id
    }
}
