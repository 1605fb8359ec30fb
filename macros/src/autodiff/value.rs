//! The chain rule within one definition.

use super::{Backward, Cotangent};
use crate::ir::{Conversion, Node, NodeId, Op, Read, Scope, name_arguments};
use std::collections::HashMap;

impl Backward<'_> {
    /// Carries the cotangents of values that `scope` evaluates down to the tensors that they read.
    pub(super) fn through_values(&mut self, scope: &Scope, roots: &[(NodeId, Cotangent)]) {
        let mut cotangents = HashMap::new();
        for &(root, cotangent) in roots {
            let share = self.in_type_of(root, cotangent);
            self.accumulate(&mut cotangents, root, share);
        }
        let roots: Vec<_> = roots.iter().map(|&(root, _)| root).collect();
        let mut reads: Vec<(Read, Cotangent)> = Vec::new();
        for id in self.graph.walk(&roots, |id| self.wants_node(id)) {
            let Some(cotangent) = cotangents.remove(&id) else { continue };
            if let Some((narrower, sum)) = self.summed_as_product(scope, id, cotangent) {
                self.through_values(&narrower, &[(id, sum)]);
                continue;
            }
            let shares = match self.graph.node(id).clone() {
                Node::Op(op, arguments) | Node::Defined(op, arguments, _) => {
                    self.through_function(op, &arguments, id, cotangent)
                }
                Node::Convert(_, input, _) => {
                    vec![(input, self.through_conversion(input, cotangent))]
                }
                Node::Read(read) => {
                    // Reads of one element in several classes make one share.
                    let same =
                        |(own, _): &(Read, _)| own.tensor == read.tensor && own.place == read.place;
                    match reads.iter().position(same) {
                        Some(at) => reads[at].1 = self.add(reads[at].1, cotangent),
                        None => reads.push((read, cotangent)),
                    }
                    continue;
                }
                _ => continue,
            };
            for (input, share) in shares {
                self.accumulate(&mut cotangents, input, share);
            }
        }
        for (read, cotangent) in reads {
            self.through_read(scope, &read, cotangent);
        }
    }

    fn accumulate(&mut self, sums: &mut HashMap<NodeId, Cotangent>, id: NodeId, share: Cotangent) {
        let sum = sums.get(&id).copied().map_or(share, |sum| self.add(sum, share));
        sums.insert(id, sum);
    }

    pub(super) fn in_type_of(&mut self, id: NodeId, cotangent: Cotangent) -> Cotangent {
        Cotangent { node: self.graph.convert(cotangent.node, self.graph.ty(id)), ..cotangent }
    }

    fn through_conversion(&mut self, input: NodeId, cotangent: Cotangent) -> Cotangent {
        let ty = self.graph.ty(input);
        let node = match cotangent.node {
            node if self.graph.ty(node) == ty => node,
            node if self.graph.is_number(node, 0.0) => self.graph.integer(0, ty),
            node => self.graph.add(Node::Convert(Conversion::ConvertGradient, node, ty)),
        };
        Cotangent { node, ..cotangent }
    }

    /// The share of each argument that a gradient can pass through.
    fn through_function(
        &mut self,
        op: Op,
        arguments: &[NodeId],
        result: NodeId,
        cotangent: Cotangent,
    ) -> Vec<(NodeId, Cotangent)> {
        let mut shares = Vec::new();
        for (place, &argument) in arguments.iter().enumerate() {
            if !self.wants_node(argument) {
                continue;
            }
            let share = if op == Op::Select {
                let zero = self.graph.integer(0, self.graph.ty(result));
                let mut choice = [arguments[0], zero, zero];
                choice[place] = cotangent.node;
                Cotangent { node: self.graph.apply(op, &choice), masked: true }
            } else {
                let slope = self.slope(op, arguments, place, result);
                // The factor that a masked 0 meets went unused too.
                if op.picks() || (op, place) == (Op::MaskedMul, 1) {
                    let node = self.graph.apply(Op::MaskedMul, &[slope, cotangent.node]);
                    Cotangent { node, masked: true }
                } else {
                    self.scale(cotangent, slope)
                }
            };
            shares.push((argument, share));
        }
        shares
    }

    fn slope(&mut self, op: Op, arguments: &[NodeId], place: usize, result: NodeId) -> NodeId {
        let mut named = name_arguments(op, arguments);
        if let Some(slopes) = op.row().slopes {
            named.push(("y", result));
            return self.graph.formula(slopes[place], &named);
        }
        // Only `powi` has no list. Its exponent is an integer, so its slope mixes types.
        let exponent = [("n", arguments[1])];
        named.push(("lower", self.graph.formula("n - 1", &exponent)));
        named.push(("is_constant", self.graph.formula("n == 0", &exponent)));
        named.push(("factor", self.graph.convert(arguments[1], self.graph.ty(result))));
        self.graph.formula("if is_constant { 0 } else { factor * powi(x, lower) }", &named)
    }

    /// `cotangent * slope`, in as few operations as keep a masked 0 at 0.
    pub(super) fn scale(&mut self, cotangent: Cotangent, slope: NodeId) -> Cotangent {
        if let Some(node) = self.scaled_under_mask(cotangent, slope) {
            return Cotangent { node, ..cotangent };
        }
        let (graph, g) = (&mut *self.graph, cotangent.node);
        let node = match graph.node(slope).clone() {
            _ if graph.is_number(g, 0.0) || graph.is_number(slope, 0.0) => {
                return Cotangent { node: graph.integer(0, graph.ty(g)), masked: true };
            }
            _ if graph.is_number(slope, 1.0) => g,
            _ if graph.is_number(slope, -1.0) => graph.apply(Op::Neg, &[g]),
            Node::Literal(..) => graph.apply(Op::Mul, &[g, slope]),
            _ if cotangent.masked => graph.apply(Op::MaskedMul, &[g, slope]),
            Node::Op(Op::Div, parts) if graph.is_number(parts[0], 1.0) => {
                graph.apply(Op::Div, &[g, parts[1]])
            }
            _ => graph.apply(Op::Mul, &[g, slope]),
        };
        Cotangent { node, ..cotangent }
    }
}
