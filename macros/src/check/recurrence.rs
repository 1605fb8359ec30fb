//! `scan`, `rscan`, `fold` and `rfold`.

use super::*;
use crate::ir::{Bound, Carry, LEADING, Merge, Moment, Recurrence, Reducer, Sequence, Term};
use crate::syntax::Steps;

impl<'a> Checker<'a> {
    pub fn recurrence(&mut self, steps: &'a Steps, names: &Names<'a>) -> Result<DraftId> {
        let Steps { function, start, index, .. } = steps;
        let (span, first, is_scan) =
            (function.span(), self.frame.open.len(), function.text.ends_with("scan"));
        let in_force =
            is_scan.then(|| self.index_in_force(&function.text, index, names)).transpose()?;
        let rows = self.begin_rows(in_force.map_or(0, |index| 1 << index));
        let start = self.expression(start, names)?;
        let inner = match in_force {
            Some(_) => names.clone(),
            None => self.open_indices(
                &[(&index.name, index.range.as_ref())],
                Purpose::Reduction,
                names,
            )?,
        };
        let along = in_force.unwrap_or_else(|| self.frame.open[first].index);
        self.mentions |= u128::from(is_scan) << along;

        let earlier = self.bound_counts();
        let (sequence, mut state) = self.settled_steps(steps, along, start, &inner)?;
        self.end_rows(rows);
        let all = self.frame.scope();
        self.close_indices(first)?;
        let goes_on = if is_scan { None } else { self.graph.goes_on(&state, along) };
        for carry in &mut state {
            let before = self.graph.read_whole(carry.carried, &sequence.scope);
            carry.next = self.graph.if_within(&sequence, carry.next, before);
        }
        let moment = if is_scan { Moment::After } else { Moment::Last };
        let recurrence = Recurrence { sequence, state, moment, goes_on };
        self.follow_positions(&recurrence, &all, earlier);
        let results = self.graph.define_recurrence(&function.text, &recurrence);
        let results: Vec<_> =
            results.into_iter().map(|node| self.value_draft(node, span)).collect();
        Ok(self.in_form_of(start, &mut results.into_iter()))
    }

    fn index_in_force(
        &mut self,
        function: &str,
        binder: &crate::syntax::Binder,
        names: &Names<'a>,
    ) -> Result<Index> {
        let name = &binder.name;
        let Some(index) = names.index(name).filter(|_| binder.range.is_none()) else {
            bail!(
                name.span(),
                "`{function}` gives a value for each `{name}`, so that index, with any range, must be in \
                 force already, as in `h[{name}] = {function}(0.0, |s, {name}| s + x[{name}])`; for the last \
                 state alone, write `{}`",
                function.replace("scan", "fold")
            );
        };
        self.visible(index, name)
    }

    /// The state has the dtypes and the lanes of both its start and its steps, and those depend on
    /// the state's. So the step is checked until they stay the same.
    fn settled_steps(
        &mut self,
        Steps { function, state: pattern, index, step, .. }: &'a Steps,
        along: Index,
        start: DraftId,
        names: &Names<'a>,
    ) -> Result<(Sequence, Vec<Carry>)> {
        let starts = self.pairs([start; 2]).expect("it has its own form");
        if starts.len() > limits::STATE {
            bail!(self.drafts[start].span, "a state has at most {} values", limits::STATE);
        }
        let starts = starts.iter().map(|pair| self.close_one(pair[0], Demand::default()));
        let mut values = starts.collect::<Result<Vec<_>>>()?;
        if values.iter().any(|&start| self.graph.indices(start) & 1 << along != 0) {
            bail!(
                self.drafts[start].span,
                "the start comes before every step, so it cannot use `{}`",
                index.name
            );
        }
        let mut types: Vec<_> = values.iter().map(|&start| self.graph.ty(start)).collect();
        let earlier = self.bound_counts();
        let first_own = self.graph.tensors.len();
        let is_reversed = function.text.starts_with('r');
        for round in 0.. {
            let scope = self.scope_of_steps(&self.frame.scope(), &values, along);
            let sequence = Sequence { scope, along, is_reversed };
            let (tensors, reads): (Vec<_>, Vec<_>) =
                types.iter().map(|&ty| self.graph.carried(&sequence, ty)).unzip();
            let reads: Vec<_> =
                reads.into_iter().map(|read| self.value_draft(read, function.span())).collect();
            let state = self.in_form_of(start, &mut reads.into_iter());
            let inner = self.take_apart(pattern, state, names.clone())?;
            self.steps.push(sequence);
            self.frame.region = self.usage.fresh();
            let next = self.expression(step, &inner)?;
            let sequence = self.steps.pop().expect("it was pushed");
            let Some(pairs) = self.pairs([start, next]) else {
                bail!(
                    step.span,
                    "a step gives the next state, so it must have as many values as the start"
                )
            };

            // Each round passes a dtype on to at least one more value.
            let (is_last, mut is_settled, mut state) = (round > types.len(), true, Vec::new());
            for ((pair, ty), carried) in pairs.iter().zip(&mut types).zip(tensors) {
                let class = self.close(pair, Demand::meeting(Some(*ty)))?;
                let [start, next] = [0, 1].map(|at| class.nodes[at]);
                if !is_last {
                    is_settled &= std::mem::replace(ty, class.ty) == class.ty;
                }
                values.extend([start, next]);
                let [start, next] = [start, next].map(|node| self.graph.convert(node, *ty));
                state.push(Carry { carried, start, next });
            }
            if is_settled
                && self.scope_of_steps(&self.frame.scope(), &values, along) == sequence.scope
            {
                // What reads only this state may be a scan in the steps of another along the same index.
                let outer = self.graph.reads_of_states(&values, first_own);
                self.check_lanes(&outer, 1 << along, &function.text, function.span())?;
                self.check_ranges_stay(&values, 1 << along, &function.text, function.span())?;
                return Ok((sequence, state));
            }
            self.frame.bounds.truncate(earlier[0]);
            self.graph.bounds.truncate(earlier[1]);
        }
        unreachable!("lanes only grow")
    }

    /// The part of `all` along which these values, or the steps that a lane takes, vary.
    fn scope_of_steps(&mut self, all: &Scope, values: &[NodeId], along: Index) -> Scope {
        let indices = values.iter().fold(1 << along, |set, &value| set | self.graph.indices(value));
        Scope {
            leading: self.graph.leading_of_nodes(values),
            ..self.graph.scope_with(all, indices, 1 << along)
        }
    }

    /// Positions that depend on the state are checked by their least and greatest value, which a
    /// twin of the recurrence carries along. `all` are the indices in force in its step, and
    /// the `earlier` bounds of the frame and of the graph are from outside it.
    fn follow_positions(&mut self, recurrence: &Recurrence, all: &Scope, earlier: [usize; 2]) {
        let (graph, along) = (&self.graph, recurrence.sequence.along);
        let reads_state =
            |bound: &mut Bound| bound.values().any(|value| graph.in_steps(value) & 1 << along != 0);
        let mut inner = graph.bounds.clone();
        let bounds: Vec<_> = self
            .frame
            .bounds
            .extract_if(earlier[0].., reads_state)
            .chain(inner.extract_if(earlier[1].., reads_state))
            .collect();
        self.graph.bounds = inner;
        if bounds.is_empty() {
            return;
        }

        let mut ends = Vec::new();
        for bound in &bounds {
            let mut over = bound.scope.clone();
            over.indices.retain(|index| !all.indices.contains(index));
            let position = self.graph.sum_of(&bound.position);
            let varies = bound.values().any(|value| self.graph.indices(value) & LEADING != 0);
            over.leading = over.leading.filter(|_| varies);
            for merge in [Merge::Min, Merge::Max] {
                let value = self.graph.masked(bound.taken, merge, position);
                let mut reducer =
                    Reducer { graph: &mut self.graph, name: "position", outer: all, over: &over };
                ends.push((merge, reducer.reduce(merge, value)));
            }
        }
        let own = Source::Recurrence(recurrence.clone(), 0).values();
        let values: Vec<_> = ends.iter().map(|end| end.1).chain(own).collect();
        let sequence =
            Sequence { scope: self.scope_of_steps(all, &values, along), ..recurrence.sequence };
        let mut twin = Recurrence { sequence, moment: Moment::Last, ..recurrence.clone() };
        // The step that finds a fold to have stopped still looks at its condition.
        for (merge, value) in ends.into_iter().chain(twin.goes_on.map(|holds| (Merge::Min, holds)))
        {
            let ty = self.graph.ty(value);
            let (carried, before) = self.graph.carried(&twin.sequence, ty);
            let (start, next) =
                (self.graph.neutral(merge, ty), self.graph.apply(merge.op(), &[before, value]));
            let next = self.graph.if_within(&twin.sequence, next, before);
            twin.state.push(Carry { carried, start, next });
            twin.goes_on = twin.goes_on.map(|_| before);
        }
        let ends =
            self.graph.define_recurrence("positions", &twin).split_off(recurrence.state.len());
        for (bound, ends) in bounds.iter().zip(ends.chunks(2)) {
            let taken = Some(self.graph.apply(Op::Le, ends));
            for &end in ends {
                let position = vec![Term { factor: 1, value: Some(end), index: None }];
                self.frame.bounds.push(Bound {
                    position,
                    scope: self.frame.scope(),
                    taken,
                    ..*bound
                });
            }
        }
    }
}
