//! Builds reductions from their rows.

use super::*;

/// What a reduction covers.
pub struct Reducer<'a> {
    pub graph: &'a mut Graph,
    /// The name of the tensors that it defines.
    pub name: &'a str,
    /// The indices in force around it.
    pub outer: &'a Scope,
    pub over: &'a Scope,
}

/// A rebase's formula, built twice.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RebaseNodes {
    /// Over [`Node::Parameter`]s. It becomes the body that devices call.
    pub body: NodeId,
    /// Of one point, against the leads of the whole reduction. Autodiff goes through this.
    pub term: NodeId,
}

/// A component that others are measured against.
struct Lead {
    row: &'static ComponentRow,
    of_point: NodeId,
    of_whole: NodeId,
}

impl Graph {
    /// What one point adds to a component's final value.
    pub fn term(&self, component: &Component) -> NodeId {
        component.rebase.as_ref().map_or(component.value, |rebase| self.rebases[rebase.body].term)
    }
}

impl Graph {
    /// A reduction's argument, in the type that it computes in.
    pub fn widened(&mut self, row: &ReductionRow, x: NodeId) -> NodeId {
        let ty = match row.widening {
            Widening::Same => self.ty(x),
            Widening::ToSum => self.types.summed(self.ty(x)),
            Widening::ToMean => self.types.averaged(self.ty(x)),
        };
        self.convert(x, ty)
    }
}

impl Reducer<'_> {
    /// The number of points, as an `i64`.
    pub fn count(&mut self) -> NodeId {
        match self.over.indices[..] {
            _ if self.graph.within(self.over).is_none() => {
                self.graph.add(Node::Len(self.over.clone()))
            }
            [(index, size)] => self.graph.len_of(index, size),
            _ => {
                let i64 = self.graph.types.fixed(DType::I64);
                let one = self.graph.integer(1, i64);
                self.reduce(Merge::Sum, one)
            }
        }
    }

    /// The result of a row of the table.
    pub fn apply(&mut self, row: &'static ReductionRow, x: NodeId) -> NodeId {
        let (x, count) = (self.graph.widened(row, x), self.count());
        let graph = &mut *self.graph;
        let count = graph.convert(count, graph.ty(x));
        let position = graph.add(match (self.over.leading, &self.over.indices[..]) {
            (None, &[(index, _)]) => Node::Index(index),
            _ => Node::Ordinal(self.over.clone()),
        });
        let mut named = vec![("x", x), ("count", count), ("position", position)];

        let kept = self.kept(x);
        let mut leads = Vec::new();
        for (at, component) in row.state.iter().enumerate() {
            let merge = component.merge;
            let value = self.graph.formula(component.point, &named);
            let is_lead = row.state[at..].iter().any(|later| later.rebase.is_some());
            let whole = match component.rebase {
                Some(formula) => {
                    let rebase = Some(self.rebase(formula, (component.name, value), &leads));
                    self.define(&kept, Component { merge, value, rebase })
                }
                None if is_lead => {
                    let detached = self.graph.apply(Op::Detach, &[value]);
                    let whole =
                        self.define(&kept, Component { merge, value: detached, rebase: None });
                    leads.push(Lead { row: component, of_point: value, of_whole: whole });
                    whole
                }
                None => self.define(&kept, Component { merge, value, rebase: None }),
            };
            named.push((component.name, whole));
        }
        self.graph.formula(row.finish, &named)
    }

    /// A reduction whose state is `value` alone.
    pub fn reduce(&mut self, merge: Merge, value: NodeId) -> NodeId {
        let kept = self.kept(value);
        self.define(&kept, Component { merge, value, rebase: None })
    }

    /// Whether `x` is the extreme. If the extreme is NaN, every NaN is.
    pub fn is_extreme(&mut self, x: NodeId, extreme: NodeId) -> NodeId {
        self.graph.formula("x == extreme || x != x", &[("x", x), ("extreme", extreme)])
    }

    /// The outer indices along which `value` varies.
    pub fn kept(&mut self, value: NodeId) -> Scope {
        let over = Graph::scope_indices(self.over);
        let all =
            self.graph.scope_with(&self.outer.with(self.over), self.graph.indices(value), over);
        let indices =
            self.outer.indices.iter().copied().filter(|at| all.indices.contains(at)).collect();
        let leading = self.over.leading.is_none().then(|| self.graph.leading_of_node(value));
        Scope { leading: leading.flatten(), indices }
    }

    /// Defines a component as a tensor over `kept`, and reads that.
    fn define(&mut self, kept: &Scope, mut component: Component) -> NodeId {
        let graph = &mut *self.graph;
        if *self.over == Scope::default() {
            return graph.term(&component);
        }
        if let within @ Some(_) = graph.within(self.over) {
            let value = graph.masked(within, component.merge, graph.term(&component));
            component = Component { value, rebase: None, ..component };
        }
        let source = Source::Reduce(kept.clone(), self.over.clone(), component);
        let known = graph.tensors.iter().rposition(|tensor| tensor.source == source);
        let tensor = known.unwrap_or_else(|| graph.define(self.name, source));
        graph.read_whole(tensor, kept)
    }

    fn rebase(&mut self, formula: &'static str, own: (&str, NodeId), leads: &[Lead]) -> Rebase {
        let graph = &mut *self.graph;
        let wholes: Vec<_> = leads.iter().map(|lead| format!("whole_{}", lead.row.name)).collect();
        let mut named = vec![own];
        named.extend(leads.iter().map(|lead| (lead.row.name, lead.of_point)));
        named.extend(leads.iter().zip(&wholes).map(|(lead, name)| (name.as_str(), lead.of_whole)));
        let term = graph.formula(formula, &named);
        for (place, (_, node)) in named.iter_mut().enumerate() {
            *node = graph.add(Node::Parameter(place, graph.ty(*node)));
        }
        let body = graph.formula(formula, &named);
        Rebase {
            body: graph.rebases.intern(RebaseNodes { body, term }),
            leads: leads.iter().map(|lead| (lead.row.merge, lead.of_point)).collect(),
        }
    }
}
