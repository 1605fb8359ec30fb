//! The table of reductions. Four are primitive, and the rest are built from those.

use super::{DType, Domain, Function, Graph, Node, NodeId, Number, Scope};

/// A reduction that the kernels implement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Sum,
    Prod,
    Max,
    Min,
}

/// What a reduction covers.
pub struct Reducer<'a> {
    pub graph: &'a mut Graph,
    /// The name of the tensors that it defines.
    pub name: &'a str,
    /// The indices in force around it.
    pub outer: &'a Scope,
    pub over: &'a Scope,
}

/// A reduction that users can call.
pub struct ReductionRow {
    pub name: &'static str,
    pub domain: Domain,
    /// Whether it has no value over nothing.
    pub needs_a_point: bool,
    pub build: fn(&mut Reducer<'_>, NodeId) -> NodeId,
}

pub static REDUCTIONS: [ReductionRow; 10] = {
    const fn row(
        name: &'static str,
        domain: Domain,
        needs_a_point: bool,
        build: fn(&mut Reducer<'_>, NodeId) -> NodeId,
    ) -> ReductionRow {
        ReductionRow { name, domain, needs_a_point, build }
    }
    [
        row("sum", Domain::Any, false, |r, x| r.widened(Reduction::Sum, x)),
        row("prod", Domain::Any, false, |r, x| r.widened(Reduction::Prod, x)),
        row("mean", Domain::Any, false, |r, x| r.mean(x)),
        row("max", Domain::Any, true, |r, x| r.reduce(Reduction::Max, x)),
        row("min", Domain::Any, true, |r, x| r.reduce(Reduction::Min, x)),
        row("logsumexp", Domain::Float, false, |r, x| r.logsumexp(x)),
        row("argmax", Domain::Any, true, |r, x| r.first_extreme(Reduction::Max, x)),
        row("argmin", Domain::Any, true, |r, x| r.first_extreme(Reduction::Min, x)),
        row("any", Domain::Bool, false, |r, x| r.reduce(Reduction::Max, x)),
        row("all", Domain::Bool, false, |r, x| r.reduce(Reduction::Min, x)),
    ]
};

impl ReductionRow {
    pub fn named(name: &str) -> Option<&'static Self> {
        REDUCTIONS.iter().find(|row| row.name == name)
    }
}

impl Reducer<'_> {
    pub fn reduce(&mut self, reduction: Reduction, x: NodeId) -> NodeId {
        self.graph.reduce(self.name, reduction, self.outer, self.over, x)
    }

    fn widened(&mut self, reduction: Reduction, x: NodeId) -> NodeId {
        let ty = self.graph.types.summed(self.graph.ty(x));
        let x = self.graph.convert(x, ty);
        self.reduce(reduction, x)
    }

    fn mean(&mut self, x: NodeId) -> NodeId {
        let ty = self.graph.types.averaged(self.graph.ty(x));
        let x = self.graph.convert(x, ty);
        let sum = self.reduce(Reduction::Sum, x);
        let len = self.graph.add(Node::Len(self.over.clone()));
        let len = self.graph.convert(len, ty);
        self.graph.apply(Function::Div, &[sum, len])
    }

    /// Shifts by the maximum. The gradient of the shift cancels, so it is left out.
    fn logsumexp(&mut self, x: NodeId) -> NodeId {
        let detached = self.graph.apply(Function::Detach, &[x]);
        let max = self.reduce(Reduction::Max, detached);
        let shift = self.graph.formula("if is_finite(max) { max } else { 0 }", &[("max", max)]);
        let terms = self.graph.formula("exp(x - shift)", &[("x", x), ("shift", shift)]);
        let sum = self.reduce(Reduction::Sum, terms);
        // Over nothing, or all -inf, the maximum is the answer, and the `if` stops the gradient.
        let named = [("sum", sum), ("shift", shift), ("max", max)];
        self.graph.formula("if sum == 0 { max } else { ln(sum) + shift }", &named)
    }

    /// Whether `x` is the extreme. If the extreme is NaN, every NaN is.
    pub fn is_extreme(&mut self, x: NodeId, extreme: NodeId) -> NodeId {
        self.graph.formula("x == extreme || x != x", &[("x", x), ("extreme", extreme)])
    }

    fn first_extreme(&mut self, reduction: Reduction, x: NodeId) -> NodeId {
        let extreme = self.reduce(reduction, x);
        let found = self.is_extreme(x, extreme);
        let place = self.graph.add(match (self.over.leading, &self.over.indices[..]) {
            (None, &[(index, _)]) => Node::Index(index),
            _ => Node::Ordinal(self.over.clone()),
        });
        let ty = self.graph.types.fixed(DType::I64);
        let nowhere = self.graph.add(Node::Literal(Number::Int(i64::MAX.into()), ty));
        let candidate = self.graph.apply(Function::Select, &[found, place, nowhere]);
        self.reduce(Reduction::Min, candidate)
    }
}
