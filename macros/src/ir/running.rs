//! Running reductions: those of all prefixes of a sequence, in linear time.

use super::*;

/// A reduction over the first points of a sequence.
pub struct Prefix<'a> {
    pub graph: &'a mut Graph,
    pub sequence: Sequence,
    /// The last of those points, which may lie just anywhere before the first if there is none.
    pub last: Position,
    /// Whether there can be none.
    pub may_be_empty: bool,
}

impl Prefix<'_> {
    /// The result of a row of the table, for an argument of the row's own type.
    pub fn apply(&mut self, row: &'static ReductionRow, x: NodeId) -> NodeId {
        let (row, position) = (row.running(), self.graph.add(Node::Index(self.sequence.along)));
        let count = self.count_up_to(position);
        let count = self.graph.convert(count, self.graph.ty(x));
        let mut named = vec![("x", x), ("count", count), ("position", position)];
        if row.state.iter().any(|component| component.rebase.is_some()) {
            let state = self.rebased(row, &named);
            named.extend(row.state.iter().map(|component| component.name).zip(state));
        } else {
            for component in row.state {
                let value = self.graph.formula(component.point, &named);
                named.push((component.name, self.running(row.name, component.merge, value)));
            }
        }

        let last = self.graph.sum_of(&self.last);
        let count = self.count_up_to(last);
        let has_points = self.may_be_empty.then(|| self.graph.formula("n > 0", &[("n", count)]));
        let count = self.graph.formula("max(n, 0)", &[("n", count)]);
        let mut ends = vec![("count", self.graph.convert(count, self.graph.ty(x)))];
        for (component, &(name, running)) in row.state.iter().zip(&named[3..]) {
            let value = self.at_last(running);
            // Out of range, a read gives 0.
            let has_points = has_points.filter(|_| component.merge != Merge::Sum);
            ends.push((name, self.graph.masked(has_points, component.merge, value)));
        }
        self.graph.formula(row.finish, &ends)
    }

    /// The number of points up to one, which is an `i64`.
    fn count_up_to(&mut self, point: NodeId) -> NodeId {
        let Sequence { ref scope, along, is_reversed } = self.sequence;
        let hull = self.graph.hull(along, scope.size_of(along).expect("it is in its scope"));
        let named =
            [("point", point), ("first", self.graph.sum_of(&hull[usize::from(is_reversed)]))];
        self.graph
            .formula(if is_reversed { "first - point + 1" } else { "point - first + 1" }, &named)
    }

    /// A running value, which is made of reads of whole tensors, at the last point.
    fn at_last(&mut self, running: NodeId) -> NodeId {
        let mut read = match self.graph.node(running).clone() {
            Node::Read(read) => read,
            Node::Defined(op, arguments, _) => {
                let arguments: Vec<_> = arguments.into_iter().map(|it| self.at_last(it)).collect();
                return self.graph.apply(op, &arguments);
            }
            node => unreachable!("{node:?} is no running value"),
        };
        let along = Term::index(self.sequence.along);
        for position in read.place.iter_mut().filter(|position| position[0] == along) {
            position.splice(..1, self.last.iter().copied());
        }
        self.graph.add(Node::Read(read))
    }

    fn running(&mut self, name: &str, merge: Merge, value: NodeId) -> NodeId {
        let (graph, scope) = (&mut *self.graph, &self.sequence.scope);
        // Only a running sum has a rule of its own for derivatives.
        let needs_twin = merge != Merge::Sum && graph.types.may_be_float(graph.ty(value));
        let own = if needs_twin { graph.apply(Op::Detach, &[value]) } else { value };
        let tensor = graph.define(name, Source::Running(self.sequence.clone(), merge, own));
        let running = graph.read_whole(tensor, scope);
        if !needs_twin {
            return running;
        }
        let twin = match merge {
            Merge::Prod => {
                let one = graph.neutral(merge, graph.ty(value));
                self.scan(name, &[one], |graph, state| {
                    vec![graph.apply(Op::Mul, &[state[0], value])]
                })[0]
            }
            _ => self.mean_of_ties(name, merge, value),
        };
        self.graph.apply(Op::WithSlopeOf, &[running, twin])
    }

    /// The mean of the values so far that equal their extreme, so that ties share its gradient evenly.
    fn mean_of_ties(&mut self, name: &str, merge: Merge, x: NodeId) -> NodeId {
        let ty = self.graph.ty(x);
        let starts = [merge, Merge::Sum, Merge::Sum].map(|merge| self.graph.neutral(merge, ty));
        let state = self.scan(name, &starts, |graph, state| {
            let extreme = graph.apply(merge.op(), &[state[0], x]);
            let extreme = graph.apply(Op::Detach, &[extreme]);
            let mut named = vec![("x", x), ("new", extreme), ("old", state[0])];
            named.push(("stands", graph.formula("new == old || old != old", &named)));
            named.push(("ties", graph.formula("x == new || x != x", &named)));
            named.extend([("count", state[1]), ("total", state[2])]);
            let sums = [
                "(if stands { count } else { 0 }) + (if ties { 1 } else { 0 })",
                "(if stands { total } else { 0 }) + (if ties { x } else { 0 })",
            ];
            [extreme].into_iter().chain(sums.map(|sum| graph.formula(sum, &named))).collect()
        });
        let mean = self
            .graph
            .formula("total / detach(count)", &[("total", state[2]), ("count", state[1])]);
        let mean = self.graph.define(name, Source::Map(self.sequence.scope.clone(), mean));
        self.graph.read_whole(mean, &self.sequence.scope)
    }

    /// The state of a row with leads, which merges with that of one point at each step.
    fn rebased(&mut self, row: &'static ReductionRow, named: &[(&str, NodeId)]) -> Vec<NodeId> {
        let graph = &mut *self.graph;
        let points: Vec<_> = row.state.iter().map(|it| graph.formula(it.point, named)).collect();
        let starts =
            row.state.iter().zip(&points).map(|(it, &at)| graph.neutral(it.merge, graph.ty(at)));
        let starts: Vec<_> = starts.collect();
        let wholes: Vec<_> = row.state.iter().map(|it| format!("whole_{}", it.name)).collect();
        self.scan(row.name, &starts, |graph, state| {
            let mut next: Vec<NodeId> = Vec::new();
            for (at, component) in row.state.iter().enumerate() {
                let parts = [state, &points].map(|part| {
                    let Some(formula) = component.rebase else {
                        return graph.apply(Op::Detach, &[part[at]]);
                    };
                    let mut named = vec![(component.name, part[at])];
                    named.extend((0..at).map(|lead| (row.state[lead].name, part[lead])));
                    named.extend((0..at).map(|lead| (wholes[lead].as_str(), next[lead])));
                    graph.formula(formula, &named)
                });
                next.push(graph.apply(component.merge.op(), &parts));
            }
            next
        })
    }

    fn scan(
        &mut self,
        name: &str,
        starts: &[NodeId],
        step: impl FnOnce(&mut Graph, &[NodeId]) -> Vec<NodeId>,
    ) -> Vec<NodeId> {
        let recurrence = self.graph.recurrence(&self.sequence, Moment::After, starts, step);
        self.graph.define_recurrence(name, &recurrence)
    }
}
