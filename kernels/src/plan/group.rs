//! Orders the jobs, and puts those that loop alike into one kernel.

use super::jobs::{Job, JobKind, Jobs};
use super::{PlannedKernel, Refusal};
use crate::kernel::{Access, AxisSet, BufferId, Kernel, Node, NodeKind, Sink};

/// A matrix of fewer elements stays in the cache, whichever way it is read.
const LARGE_MATRIX: usize = 1 << 17;

/// Jobs that will be one kernel.
struct Group {
    axes: AxisSet,
    rows: AxisSet,
    sinks: Vec<Sink>,
    kind: JobKind,
    /// Whether it has few long reductions, which a device splits only if they span the whole box.
    is_starved: bool,
    /// The large loads that it reduces.
    reduced: Vec<Access>,
}

pub(super) fn kernels(work: &Jobs) -> Result<Vec<PlannedKernel>, Refusal> {
    if work.pool.is_out_of_axes {
        return Err(Refusal::Shape(format!(
            "the formula loops over more than {} different axes: split it into several calls",
            AxisSet::CAPACITY
        )));
    }
    let mut groups: Vec<Group> = Vec::new();
    // For each buffer, how many groups must have run for it to be complete.
    let mut ready = vec![0; work.slots.len()];
    for job in order(work).into_iter().map(|job| &work.jobs[job]) {
        let mut first = job.reads.iter().map(|&buffer| ready[buffer]).max().unwrap_or(0);
        if work.updates.contains(&job.sinks[0].place.buffer) {
            // An update can run in place only after the old value's last reader.
            first = first.max(groups.len().saturating_sub(1));
        }
        let group = Group::of(job, work);
        let candidates = if group.kind == JobKind::Shareable { first..groups.len() } else { 0..0 };
        let home = match candidates.rev().find(|&at| groups[at].can_take(&group)) {
            Some(at) => {
                groups[at].take(group);
                at
            }
            None => {
                groups.push(group);
                groups.len() - 1
            }
        };
        job.sinks.iter().for_each(|sink| ready[sink.place.buffer] = home + 1);
    }
    let mut stored: Vec<Sink> = Vec::new();
    let mut steps = Vec::with_capacity(groups.len());
    for (at, group) in groups.iter().enumerate() {
        steps.push(group.step(work, &stored));
        if at + 1 < groups.len() {
            stored.extend(group.sinks.iter().filter(|sink| is_worth_loading(sink, work)).cloned());
        }
    }
    Ok(steps)
}

/// Whether a later kernel that needs this sink's value does better to read it from the output
/// than to compute it again.
fn is_worth_loading(sink: &Sink, work: &Jobs) -> bool {
    let (buffer, nodes) = (sink.place.buffer, &work.pool.nodes);
    let holds_value = work.outputs.contains(&buffer)
        && work.uses[buffer].writers.len() == 1
        && (work.slots[buffer].dtype, sink.axes)
            == (nodes[sink.value].dtype, nodes[sink.value].axes);
    // In passes over memory.
    let cost = |id: usize| match &nodes[id].kind {
        NodeKind::Load(_) => usize::from(nodes[id].axes == sink.axes),
        NodeKind::Apply(function, _) => usize::from(function.is_costly()),
        NodeKind::Reduce(_) => 2,
        NodeKind::Number(..) | NodeKind::Position(_) | NodeKind::Carried => 0,
    };
    holds_value && work.pool.cone([sink.value]).into_iter().map(cost).sum::<usize>() > 1
}

/// Checks come first and updates last, each after the jobs that it needs.
fn order(work: &Jobs) -> Vec<usize> {
    let checks =
        (0..work.jobs.len()).filter(|&job| matches!(work.jobs[job].kind, JobKind::Check(_)));
    let saved = work.saved.iter().map(|saved| &saved.1);
    let kept = work.outputs.iter().chain(saved).chain(&work.updates);
    let mut pending: Vec<_> =
        checks.chain(kept.flat_map(|&at| work.uses[at].writers.clone())).collect();
    pending.reverse();

    let mut is_placed = vec![false; work.jobs.len()];
    let mut order = Vec::with_capacity(work.jobs.len());
    while let Some(&next) = pending.last() {
        let job = &work.jobs[next];
        let own = job.sinks[0].place.buffer;
        let writers = |buffer: BufferId| work.uses[buffer].writers.iter().copied();
        let inputs = job.reads.iter().filter(|&&buffer| buffer != own).flat_map(|&at| writers(at));
        let earlier = writers(own).take_while(|&earlier| earlier < next);
        let mut needs = inputs.chain(earlier).chain(work.readers_to_wait_for(job));
        match needs.find(|&need| !is_placed[need]) {
            Some(need) => pending.push(need),
            None => {
                if !std::mem::replace(&mut is_placed[next], true) {
                    order.push(next);
                }
                pending.pop();
            }
        }
    }
    order
}

impl Group {
    fn of(job: &Job, work: &Jobs) -> Self {
        let pool = &work.pool;
        let is_long = |&id: &usize| match &pool.nodes[id].kind {
            NodeKind::Reduce(reduce) => {
                pool.points(reduce.over) > work.limits.long_row
                    && pool.points(job.axes) < work.limits.many_rows
            }
            _ => false,
        };
        let reduced = |&id: &usize| match &pool.nodes[id] {
            Node { kind: NodeKind::Load(place), axes, .. }
                if !job.axes.covers(*axes) && pool.points(*axes) >= LARGE_MATRIX =>
            {
                Some(place.clone())
            }
            _ => None,
        };
        let nodes = if work.jobs.len() > 1 { pool.feeding(&job.sinks) } else { Vec::new() };
        Self {
            axes: job.axes,
            rows: job.rows,
            sinks: job.sinks.clone(),
            kind: job.kind.clone(),
            is_starved: nodes.iter().any(is_long),
            reduced: nodes.iter().filter_map(reduced).collect(),
        }
    }

    fn has_rows(&self) -> bool {
        self.rows != self.axes
    }

    /// Whether this group makes one value for each row of the other.
    fn follows_rows_of(&self, other: &Self) -> bool {
        other.has_rows() && self.axes == other.rows && !self.has_rows() && !self.is_starved
    }

    /// Whether one reduces the rows of a square matrix, and the other its columns. No order of
    /// shared loops suits both, whereas two kernels can go through it together.
    fn crosses(&self, other: &Self) -> bool {
        let mut own = self.reduced.iter().filter(|place| !other.reduced.contains(place));
        own.any(|own| {
            other.reduced.iter().filter(|place| !self.reduced.contains(place)).any(|theirs| {
                own.buffer == theirs.buffer
                    && own.positions.iter().all(|position| theirs.positions.contains(position))
            })
        })
    }

    fn can_take(&self, other: &Self) -> bool {
        let loops_alike = self.axes == other.axes
            && (self.rows == other.rows || !self.has_rows() || !other.has_rows());
        (self.kind == JobKind::Shareable && other.kind == JobKind::Shareable)
            && (loops_alike || self.follows_rows_of(other) || other.follows_rows_of(self))
            && !self.crosses(other)
    }

    fn take(&mut self, other: Self) {
        self.axes |= other.axes;
        self.rows = self.rows & other.rows;
        self.is_starved |= other.is_starved;
        self.sinks.extend(other.sinks);
        self.reduced.extend(other.reduced);
    }

    /// `stored` are sinks of earlier kernels, whose values are read back.
    fn step(&self, work: &Jobs, stored: &[Sink]) -> PlannedKernel {
        let ids = work.pool.feeding(&self.sinks);
        let node = |&id: &usize| match stored.iter().find(|sink| sink.value == id) {
            Some(sink) => Node { kind: NodeKind::Load(sink.place.clone()), ..work.pool.nodes[id] },
            None => work.pool.nodes[id].clone(),
        };
        let mut kernel = Kernel {
            sizes: work.pool.sizes.clone(),
            axes: self.axes,
            rows: self.rows,
            nodes: ids.iter().map(node).collect(),
            sinks: self.sinks.clone(),
        };
        kernel.rename_nodes(|id| ids.binary_search(&id).expect("inputs are in the cone"));
        let used = ids.iter().zip(kernel.reached(|_| true)).filter(|node| node.1);
        let names = used.map(|(id, _)| work.pool.names.get(id).copied()).collect();
        kernel.prune();
        let check = match &self.kind {
            JobKind::Check(check) => Some(check.clone()),
            JobKind::Shareable | JobKind::Alone => None,
        };
        PlannedKernel { kernel, names, check }
    }
}
