//! Reverse-mode differentiation, from graph to graph.
//!
//! It appends definitions: a seed for each output, and from those a cotangent for each tensor,
//! last to first. They simply read the forward tensors. The planner decides which of those to save
//! and which to recompute, and drops the gradients that nobody wants.

mod inner;
mod product;
mod recurrence;
mod reduction;
mod scatter;
mod value;

pub use inner::{Seed, pull_back};

use crate::error::{Result, bail};
use crate::ir::{
    self, Graph, Node, NodeId, Op, Reach, Read, Scope, Source, TensorId, Write, WriteKind,
};
use crate::limits;
use proc_macro2::Span;

/// The derivative of the loss by some value.
#[derive(Clone, Copy)]
struct Cotangent {
    node: NodeId,
    /// Whether a 0 in it means that the value went unused, as in a branch not taken. That 0 must
    /// stay 0 even where the value's own slopes are infinite or NaN.
    masked: bool,
}

/// What one use of a tensor adds to its cotangent.
enum Share {
    /// A value at each point of the tensor's own scope.
    Own(Cotangent),
    /// Values sent to places, and whether they are masked.
    Sent(Write, bool),
}

/// A tensor's whole cotangent, at each point of its own scope.
#[derive(Clone, Copy)]
struct Total {
    cotangent: Cotangent,
    /// The tensor that holds exactly this, if there is one.
    tensor: Option<TensorId>,
}

pub fn differentiate(graph: &mut Graph) -> Result<()> {
    let forward = graph.tensors.len();
    let mut pass = Backward::new(graph, None);
    for (scope, roots) in pass.seed() {
        pass.through_values(&scope, &roots);
        pass.check_size()?;
    }
    pass.through_tensors(0..forward)?;
    graph.gradients.reverse();
    Ok(())
}

struct Backward<'a> {
    graph: &'a mut Graph,
    shares: Vec<Vec<Share>>,
    /// For a derivative inside the formula: its one variable, and what depends on that.
    within: Option<(TensorId, Reach)>,
}

impl<'a> Backward<'a> {
    fn new(graph: &'a mut Graph, variable: Option<TensorId>) -> Self {
        let within = variable.map(|x| (x, inner::dependents(graph, x)));
        Self { shares: graph.tensors.iter().map(|_| Vec::new()).collect(), graph, within }
    }

    fn wants_node(&self, id: NodeId) -> bool {
        self.within.as_ref().map_or(self.graph.is_differentiable(id), |within| within.1.nodes[id])
    }

    fn wants_tensor(&self, id: TensorId) -> bool {
        self.within
            .as_ref()
            .map_or(self.graph.tensors[id].differentiable, |within| within.1.tensors[id])
    }

    /// Takes in what has been added to the graph, so that it can be differentiated too.
    fn catch_up(&mut self) {
        self.shares.resize_with(self.graph.tensors.len(), Vec::new);
        self.within = self.within.take().map(|(x, _)| (x, inner::dependents(self.graph, x)));
    }

    /// Passes on the cotangents of these tensors, from the last to the first.
    fn through_tensors(&mut self, tensors: std::ops::Range<TensorId>) -> Result<()> {
        for tensor in tensors.rev() {
            if let Some(total) = self.total(tensor) {
                self.through_definition(tensor, total)?;
                self.check_size()?;
            }
        }
        Ok(())
    }

    /// Defines the seeds. Those of maps are returned, grouped by scope, so that what several outputs
    /// share is differentiated once.
    fn seed(&mut self) -> Vec<(Scope, Vec<(NodeId, Cotangent)>)> {
        let mut outputs = self.graph.outputs();
        outputs.retain(|&output| self.graph.tensors[output].differentiable);
        let mut groups: Vec<(Scope, Vec<_>)> = Vec::new();
        for &output in &outputs {
            let name = format!("{}_seed", self.graph.tensors[output].name);
            let seed = self.graph.define(&name, Source::Seed(output));
            let scope = self.graph.scope_of(output);
            // Among several outputs, the seed of one that the loss does not use is 0.
            let seed =
                Cotangent { node: self.graph.read_whole(seed, &scope), masked: outputs.len() > 1 };
            let Source::Map(_, value) = self.graph.tensors[output].source else {
                self.shares[output].push(Share::Own(seed));
                continue;
            };
            match groups.iter_mut().find(|group| group.0 == scope) {
                Some((_, roots)) => roots.push((value, seed)),
                None => groups.push((scope, vec![(value, seed)])),
            }
        }
        groups
    }

    /// Each definition is differentiated through the temporaries inlined into it, which can be quadratic.
    fn check_size(&self) -> Result<()> {
        if self.graph.nodes().len() > limits::WITH_GRADIENT {
            let limit = limits::WITH_GRADIENT;
            bail!(
                Span::call_site(),
                "with its gradient, this formula has more than {limit} operations: split it up"
            );
        }
        Ok(())
    }

    fn define(&mut self, of: TensorId, source: Source) -> TensorId {
        let name = format!("{}_grad", self.graph.tensors[of].name);
        self.graph.define(&name, source)
    }

    /// Adds up a tensor's shares: in one map those that cover it, then the scattered ones in turn.
    fn total(&mut self, tensor: TensorId) -> Option<Total> {
        let shares = std::mem::take(&mut self.shares[tensor]);
        let scope = (!shares.is_empty()).then(|| self.graph.scope_of(tensor))?;
        let (mut total, mut scattered) = (None::<Total>, Vec::new());
        for share in shares {
            let next = match share {
                Share::Own(cotangent) => Total { cotangent, tensor: None },
                Share::Sent(write, masked) if self.covers(&write, &scope) => {
                    let spread =
                        self.define(tensor, Source::Write(WriteKind::Spread, tensor, write));
                    self.stored(spread, &scope, masked)
                }
                Share::Sent(write, _) => {
                    scattered.push(write);
                    continue;
                }
            };
            total = Some(total.map_or(next, |sum| Total {
                cotangent: self.add(sum.cotangent, next.cotangent),
                tensor: None,
            }));
        }
        for write in scattered {
            let source = match total {
                Some(total) => {
                    Source::Write(WriteKind::Add, self.materialise(tensor, total), write)
                }
                None => Source::Write(WriteKind::Spread, tensor, write),
            };
            // The elements that nothing is sent to went unused.
            let masked = total.is_none_or(|total| total.cotangent.masked);
            let sum = self.define(tensor, source);
            total = Some(self.stored(sum, &scope, masked));
        }
        let total = total?;
        if !self.graph.is_chain_link(total.cotangent.node) {
            return Some(total);
        }
        let link = self.materialise(tensor, total);
        Some(self.stored(link, &scope, total.cotangent.masked))
    }

    fn stored(&mut self, tensor: TensorId, scope: &Scope, masked: bool) -> Total {
        let node = self.graph.read_whole(tensor, scope);
        Total { cotangent: Cotangent { node, masked }, tensor: Some(tensor) }
    }

    fn materialise(&mut self, of: TensorId, total: Total) -> TensorId {
        total.tensor.unwrap_or_else(|| {
            let scope = self.graph.scope_of(of);
            self.define(of, Source::Map(scope, total.cotangent.node))
        })
    }

    /// Whether a write reaches every element of a tensor over `own`: each position is an index of its
    /// own, with no range or with the tensor's.
    fn covers(&self, write: &Write, own: &Scope) -> bool {
        if own.indices.iter().all(|index| write.scope.indices.contains(index))
            && write.place == self.graph.place_of(own)
        {
            return true;
        }
        let whole = write.place.iter().all(|position| {
            let size = ir::lone_index(position).and_then(|index| write.scope.size_of(index));
            size.is_some_and(|size| self.graph.sizes[size].range.is_none())
        });
        whole && self.graph.place_indices(&write.place).count_ones() as usize == write.place.len()
    }

    fn add(&mut self, a: Cotangent, b: Cotangent) -> Cotangent {
        if self.graph.is_number(b.node, 0.0) {
            return a;
        }
        if self.graph.is_number(a.node, 0.0) {
            return b;
        }
        let right = self.graph.convert(b.node, self.graph.ty(a.node));
        let node = self.graph.apply(Op::Add, &[a.node, right]);
        Cotangent { node, masked: a.masked && b.masked }
    }

    fn through_definition(&mut self, tensor: TensorId, total: Total) -> Result<()> {
        match self.graph.tensors[tensor].source.clone() {
            Source::Seed(_) | Source::Carried(_) => {}
            Source::Recurrence(recurrence, component) => {
                return self.through_recurrence(
                    tensor - component,
                    &recurrence,
                    (component, total),
                );
            }
            Source::Running(sequence, _, value) => {
                self.through_running_sum(tensor, sequence, value, total)
            }
            Source::Ranked(ranking, _) => self.through_ranking(tensor, &ranking, total),
            Source::Operand(..) => {
                let gradient = self.materialise(tensor, total);
                self.graph.gradients.push((tensor, gradient));
            }
            Source::Map(scope, value) => self.through_values(&scope, &[(value, total.cotangent)]),
            Source::Reduce(kept, over, component) => {
                let (value, result) =
                    (self.graph.term(&component), self.graph.read_whole(tensor, &kept));
                let scopes = [&kept, &over];
                let inner = self.through_reduction(
                    component.merge,
                    scopes,
                    [value, result],
                    total.cotangent,
                );
                self.through_values(&kept.with(&over), &[(value, inner)]);
            }
            Source::Write(WriteKind::Keep(merge), base, write) => {
                self.through_extreme_scatter(tensor, (merge, base, write), total)
            }
            Source::Write(kind, base, write) => {
                self.through_write(tensor, (kind, base, write), total)
            }
        }
        Ok(())
    }

    fn through_write(
        &mut self,
        tensor: TensorId,
        (kind, base, write): (WriteKind, TensorId, Write),
        total: Total,
    ) {
        let whole = self.materialise(tensor, total);
        let ty = self.graph.tensors[whole].ty;
        let written = Cotangent { node: self.read_back(whole, &write), ..total.cotangent };
        self.through_values(&write.scope, &[(write.value, written)]);

        if kind != WriteKind::Spread && self.wants_tensor(base) {
            let (mut rest, mut masked) = (whole, total.cotangent.masked);
            if kind == WriteKind::Replace {
                let zeros = Write { value: self.graph.integer(0, ty), ..write };
                (rest, masked) = (self.define(base, Source::Write(kind, whole, zeros)), true);
            }
            let scope = self.graph.scope_of(base);
            let share = Share::Own(self.stored(rest, &scope, masked).cotangent);
            self.shares[base].push(share);
        }
    }

    /// The element of a tensor at each place of a write.
    fn read_back(&mut self, tensor: TensorId, write: &Write) -> NodeId {
        let (place, ty) = (write.place.clone(), self.graph.tensors[tensor].ty);
        self.graph.add(Node::Read(Read {
            tensor,
            place,
            leading: write.scope.leading.is_some(),
            ty,
        }))
    }

    /// Records the cotangent of a read that `scope` evaluates.
    fn through_read(&mut self, scope: &Scope, read: &Read, cotangent: Cotangent) {
        let own = self.graph.scope_of(read.tensor);
        let same_size = |&(index, size): &(ir::Index, ir::SizeId)| {
            scope
                .size_of(index)
                .is_some_and(|at| at == size || self.graph.sizes[at].range.is_none())
        };
        let is_identity = scope.leading == own.leading
            && scope.indices.len() == own.indices.len()
            && own.indices.iter().all(same_size)
            && read.place == self.graph.place_of(&own);
        self.shares[read.tensor].push(if is_identity {
            Share::Own(cotangent)
        } else {
            let write =
                Write { scope: scope.clone(), place: read.place.clone(), value: cotangent.node };
            Share::Sent(write, cotangent.masked)
        });
    }
}

#[cfg(test)]
mod tests;
