//! Cuts a long running reduction into parts that run side by side.
//!
//! Each part is first reduced. A short running reduction of those totals then gives each its start.

use crate::DType;
use crate::kernel::*;

/// Shorter parts would leave as much work to the totals as they take.
const SHORTEST_PART: usize = 48;
/// The tables between the stages: the totals, and what they run to before and after each part.
pub const PART_TABLES: usize = 3;

/// A running reduction in stages, each of which may be one again.
pub struct InParts {
    /// The dtype and the length of each table.
    pub table: (DType, usize),
    /// To run in this order.
    pub stages: Vec<Nest>,
}

impl Nest {
    /// Cuts its running reduction so that it has about so many lanes, if it has far fewer. The
    /// tables are numbered from `first_table`.
    pub fn in_parts(&self, first_table: BufferId, lanes: usize) -> Option<InParts> {
        let (_, scan) = self.sequence()?;
        let (merge, carry, axis) = (scan.steps()?.merge?, scan.steps()?.state[0], scan.axis());
        let (size, rows) = (self.sizes[axis], self.rows.points(&self.sizes));
        // Parts that start a power of two apart would meet in the same sets of a cache.
        let len = ((size / (lanes / rows).max(1)).max(SHORTEST_PART) / 16 * 16) | 16;
        let (count, part) = (size / len, self.sizes.len());
        if count < 4 || part == AxisSet::CAPACITY {
            return None;
        }
        let mut parts = self.in_runs(axis, len, count);
        let order: Vec<Axis> = [part].into_iter().chain(self.rows.iter()).collect();
        let [totals, before, after] =
            [0, 1, 2].map(|at| Address::in_table(first_table + at, &order, &parts.sizes));
        let (dtype, axes) = (self.nodes[carry.carried].dtype, parts.rows);
        let node = |axes, kind| Node { dtype, axes, kind };
        let sink =
            |place: &Address, value| Sink { axes, place: place.clone(), value, scatter: None };

        let NodeKind::Apply(function, inputs) = &self.nodes[carry.next].kind else { return None };
        let mut reducing = parts.clone();
        reducing.nodes.push(node(
            axes,
            NodeKind::Reduce(Reduce::new(merge, AxisSet::of(axis), inputs[1].node)),
        ));
        let reducing = reducing.with_sinks(axes, vec![sink(&totals, parts.nodes.len())]);

        let [carried, total, next, early, late] = std::array::from_fn(|at| parts.nodes.len() + at);
        let state = vec![Carry { carried, start: carry.start, next }];
        let steps = Course::Steps(Steps { state, goes_on: None, merge: Some(merge) });
        let merged =
            [carried, total].map(|node| Input { node, uniform: false }).into_iter().collect();
        let scans = [carried, next]
            .map(|input| NodeKind::Reduce(Reduce::along(part, steps.clone(), input)));
        let kinds = [NodeKind::Carried, NodeKind::Load(totals), NodeKind::Apply(*function, merged)];
        let sinks = vec![sink(&before, early), sink(&after, late)];
        let mut running = Self { axes, rows: self.rows, sinks, ..parts.clone() };
        running.nodes.extend(kinds.into_iter().chain(scans).map(|kind| node(axes, kind)));
        running.prune();

        parts.start_from(axis, vec![node(axes, NodeKind::Load(before))]);
        let mut stages = vec![reducing, running, parts];
        if count * len < size {
            let (mut rest, mut last) = (self.clone(), after);
            rest.sizes[axis] = size - count * len;
            rest.for_each_affine(|at| at.constant += at.step(axis) * (count * len) as i64);
            last.offset.constant = last.offset.step(part) * (count - 1) as i64;
            last.offset.steps.retain(|step| step.0 != part);
            rest.start_from(axis, vec![node(self.rows, NodeKind::Load(last))]);
            stages.push(rest);
        }
        Some(InParts { table: (dtype, rows * count), stages })
    }

    /// The same with its sequence's axis cut into `count` runs of `len`, along a new last axis of the rows.
    pub fn in_runs(&self, axis: Axis, len: usize, count: usize) -> Self {
        let (mut runs, part) = (self.clone(), self.sizes.len());
        runs.sizes[axis] = len;
        runs.sizes.push(count);
        runs.for_each_affine(|at| {
            at.steps.extend((at.step(axis) != 0).then(|| (part, at.step(axis) * len as i64)))
        });
        let sets = runs
            .nodes
            .iter_mut()
            .map(|node| &mut node.axes)
            .chain(runs.sinks.iter_mut().map(|sink| &mut sink.axes));
        sets.filter(|set| set.contains(axis)).for_each(|set| *set |= AxisSet::of(part));
        (runs.axes, runs.rows) = (runs.axes | AxisSet::of(part), runs.rows | AxisSet::of(part));
        runs
    }
}

impl<A: Locate> Kernel<A> {
    /// Gives the recurrence along an axis other starts, which use no node.
    pub fn start_from(&mut self, axis: Axis, starts: Vec<Node<A>>) {
        self.prepend(starts);
        for node in &mut self.nodes {
            if let NodeKind::Reduce(Reduce { course: Some(Course::Steps(steps)), over, .. }) =
                &mut node.kind
                && over.contains(axis)
            {
                steps.state.iter_mut().enumerate().for_each(|(at, carry)| carry.start = at);
            }
        }
        self.prune();
    }
}
