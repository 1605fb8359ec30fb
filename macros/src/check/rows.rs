//! What goes along indices that are in force, as a scan and a softmax do. Each of its values needs a
//! whole row, whatever the branches and ranges around it leave of that.

use super::*;
use crate::ir::{Indices, Merge, Reducer};

/// How things stood outside.
pub struct Rows {
    taken: Option<NodeId>,
    region: usize,
    /// The indices whose limits move along the rows.
    followers: Indices,
    earlier: [usize; 2],
}

impl Checker<'_> {
    /// Widens the branch to whole rows along these indices, since one that is taken anywhere needs
    /// all of its row.
    pub fn begin_rows(&mut self, along: Indices) -> Rows {
        let (mut moving, mut followers) = (along, Vec::new());
        for open in self.frame.open.iter().filter(|open| along & 1 << open.index == 0) {
            let Some(limits) = &self.graph.sizes[open.size].limits else { continue };
            let (start, end) = limits.ends;
            if (self.graph.indices(start) | self.graph.indices(end)) & moving != 0 {
                moving |= 1 << open.index;
                followers.push([start, end]);
            }
        }
        let (taken, region) = (self.frame.taken, self.frame.region);
        let mut is_used = taken;
        for ends in followers {
            let has_values = self.graph.apply(Op::Lt, &ends);
            is_used = Some(self.both(is_used, has_values));
        }
        if let Some(is_used) = is_used.filter(|&it| self.graph.indices(it) & moving != 0) {
            let is_known = self.graph.in_steps(is_used) == 0;
            let used = self.graph.scope_with(&self.frame.scope(), self.graph.indices(is_used), 0);
            let over = &self.frame.scope_of(along | moving & Graph::scope_indices(&used));
            let outer = &self.frame.scope_of(!moving);
            let mut anywhere = Reducer { graph: &mut self.graph, name: "taken", outer, over };
            self.frame.taken = is_known.then(|| anywhere.reduce(Merge::Max, is_used));
            self.frame.region = self.usage.fresh();
        }
        Rows { taken, region, followers: moving & !along, earlier: self.bound_counts() }
    }

    /// How many bounds the frame and the graph have.
    pub fn bound_counts(&self) -> [usize; 2] {
        [self.frame.bounds.len(), self.graph.bounds.len()]
    }

    /// Restores the branch. A position in the rows counts also where a range around them is empty.
    pub fn end_rows(&mut self, Rows { taken, region, followers, earlier }: Rows) {
        (self.frame.taken, self.frame.region) = (taken, region);
        let mut inner = std::mem::take(&mut self.graph.bounds);
        for bound in self.frame.bounds[earlier[0]..].iter_mut().chain(&mut inner[earlier[1]..]) {
            let mut rest = bound.scope.clone();
            rest.indices.retain(|index| followers & 1 << index.0 == 0);
            let values = bound.values().chain(rest.ends(&self.graph.sizes));
            let own = self.graph.place_indices(std::slice::from_ref(&bound.position));
            if values.fold(own, |set, value| set | self.graph.indices(value)) & followers == 0 {
                bound.scope = rest;
            }
        }
        self.graph.bounds = inner;
    }

    /// Fails if something that goes along these indices would mix the states of several lanes or steps.
    pub fn check_lanes(
        &self,
        values: &[NodeId],
        along: Indices,
        function: &str,
        span: Span,
    ) -> Result<()> {
        let read = values.iter().fold(0, |set, &value| set | self.graph.in_steps(value));
        let mut open = self.steps.iter().filter(|sequence| read & 1 << sequence.along != 0);
        if open.any(|sequence| Graph::scope_indices(&sequence.scope) & along != 0) {
            bail!(
                span,
                "this `{function}` would read the states of other elements, but each element takes its \
                 steps alone: write the steps as a loop in Rust"
            );
        }
        Ok(())
    }

    /// Fails if values that `function` takes at every point of `along` use an index that has its own
    /// range at each of those.
    pub fn check_ranges_stay(
        &self,
        values: &[NodeId],
        along: Indices,
        function: &str,
        span: Span,
    ) -> Result<()> {
        let used = values.iter().fold(0, |set, &value| set | self.graph.indices(value));
        let used = self.graph.scope_with(&self.frame.scope(), used & !along, 0);
        for open in self.frame.open.iter().filter(|open| along & 1 << open.index == 0) {
            let ends =
                self.graph.sizes[open.size].limits.iter().flat_map(|it| [it.ends.0, it.ends.1]);
            let moves =
                ends.chain(open.range.start).fold(0, |set, end| set | self.graph.indices(end));
            let followed = self.frame.open.iter().find(|it| moves & along & 1 << it.index != 0);
            if let (Some(followed), Some(_)) = (followed, used.size_of(open.index)) {
                let (name, followed) = (&open.name, &followed.name);
                bail!(
                    span,
                    "this `{function}` goes along `{followed}`, so it cannot use `{name}`, whose range \
                     moves with `{followed}`: define it for every `{name}` with `let` first"
                );
            }
        }
        Ok(())
    }
}
