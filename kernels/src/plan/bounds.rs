//! Checks that positions are in range, before anything is written.
//!
//! An affine position outside any branch is checked here, from its two ends. Any other gets a
//! kernel that finds its least and greatest value over the points where its branch is taken.

use super::jobs::JobKind;
use super::limits::OpenLoop;
use super::lower::Lowering;
use super::pool::AxisUse;
use super::recipe::{Coordinates, OVERFLOWED, ScopeAxis};
use super::{Refusal, Slot};
use crate::kernel::{Access, Affine, AxisSet, BufferId, NodeId, NodeKind, Position, Reduce, Sink};
use crate::program::{Bound, Value};
use crate::{Dims, Merge, Number, Op};

/// Measuring one row of a ragged range takes as long as so many positions in a plain run.
const POSITIONS_PER_ROW: usize = 512;

/// How to judge the output of a kernel that measured a position.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    /// One integer each: the least and the greatest value. The first is larger if there was none.
    pub buffers: [BufferId; 2],
    /// If set, it is a *screen* for the later check with these buffers: it measures more positions
    /// in less time. If it passes, that one would too. If not, that one decides.
    pub screens: Option<[BufferId; 2]>,
    /// What the position adds to those values.
    offset: i64,
    axis: CheckedAxis,
}

#[derive(Clone, Debug, PartialEq)]
struct CheckedAxis {
    tensor: &'static str,
    shape: Dims,
    axis: usize,
}

impl Check {
    /// Whether it asks that its values, plus `offset`, be in `0..size`.
    pub(super) fn tests(&self, offset: i64, size: usize) -> bool {
        (self.offset, self.axis.shape[self.axis.axis]) == (offset, size)
    }

    /// Refuses the launch unless these values, from [`buffers`](Self::buffers), are in range.
    pub fn verify(&self, [least, greatest]: [i128; 2]) -> Result<(), Refusal> {
        let offset = i128::from(self.offset);
        if least > greatest { Ok(()) } else { self.axis.verify(least + offset, greatest + offset) }
    }
}

impl CheckedAxis {
    fn verify(&self, least: i128, greatest: i128) -> Result<(), Refusal> {
        let Self { tensor, shape, axis } = self;
        let size = shape[*axis];
        let value = match (least < 0, greatest >= size as i128) {
            (false, false) => return Ok(()),
            (true, _) => least,
            (false, true) => greatest,
        };
        let is_saturated = value == i128::from(OVERFLOWED) || value == i128::from(i64::MIN);
        let note = if is_saturated { ", or one that overflows `i64`," } else { "" };
        Err(Refusal::Position(format!(
            "position {value}{note} is out of range for axis {axis} of `{tensor}` {shape:?}, \
             which has size {size}: keep it in 0..{size}, or put it in a branch that is not taken"
        )))
    }
}

impl Lowering<'_> {
    pub(super) fn check_bound(&mut self, bound: &Bound) -> Result<(), Refusal> {
        if self.shapes.points(&bound.scope) == 0 {
            return Ok(());
        }
        let shape = self.shapes.tensor(bound.tensor);
        let (axis, tensor) = (
            shape.len() - 1 - bound.axis,
            self.request.program.tensors[bound.tensor].name.as_str(),
        );
        let size = shape[axis] as i128;
        let axis = CheckedAxis { tensor, shape, axis };
        let loops = self.shapes.loops(&bound.scope);
        let Some(Position { affine, .. }) =
            Coordinates::symbolic(&loops).affine(self.shapes, &bound.position)
        else {
            if !self.serve_in_range(bound, size) {
                self.measure(bound, &loops, axis);
            }
            return Ok(());
        };

        let lens: Dims = loops.iter().map(|axis| axis.len).collect();
        let (least, greatest) = affine.range(&lens);
        if bound.taken.is_none() {
            return axis.verify(least, greatest);
        }
        // Only the corner of the scope in which the position can leave the axis needs a look.
        if least < 0 {
            self.measure(bound, &corner(&loops, &affine, -1, -1 - least), axis.clone());
        }
        if greatest >= size {
            self.measure(bound, &corner(&loops, &affine, 1, greatest - size), axis);
        }
        Ok(())
    }

    /// If a position is one loose integer plus a constant, and in range, lets the plan serve only
    /// the values for which it stays so. That spares a check.
    fn serve_in_range(&mut self, bound: &Bound, size: i128) -> bool {
        let (mut offset, mut loose) = (0i128, None);
        for term in &bound.position {
            match (term.index, term.value.map(|value| &self.request.program.values[value])) {
                (None, None) => offset += i128::from(term.factor),
                (None, Some(Value::Read(read))) if term.factor == 1 && loose.is_none() => {
                    loose = Some(read.tensor)
                }
                _ => return false,
            }
        }
        let Some((operand, Some(Number::Int(value)))) =
            loose.map(|id| (id, self.shapes.number(id)))
        else {
            return false;
        };
        let served = &mut self.served[operand];
        let inside = (-offset).max(*served.start())..=(size - 1 - offset).min(*served.end());
        let is_spared = bound.taken.is_none() && inside.contains(&value);
        if is_spared {
            *served = inside;
        }
        is_spared
    }

    fn measure(&mut self, bound: &Bound, loops: &[ScopeAxis], axis: CheckedAxis) {
        let mut loops = loops.to_vec();
        loops.iter_mut().for_each(|axis| axis.limits = axis.limits.filter(|it| it.is_ragged));
        let top = self.open_job(AxisSet::EMPTY);
        let (offsets, opened) = self.open_loops(
            &loops,
            std::iter::repeat(None),
            (AxisSet::EMPTY, top),
            AxisUse::default(),
        );
        let mut coordinates = Coordinates::new(&loops, offsets);
        let nesting = top.inside(AxisSet::EMPTY, opened.iter().map(|it| it.axis).collect());
        let position = self.position(&mut coordinates, nesting, &bound.position);
        let taken = bound.taken.map(|taken| self.value(&mut coordinates, nesting, taken));
        // A plain gather is measured in its own dtype, which is often narrower.
        let (value, offset) = match (&position.lookups[..], &position.affine.steps[..]) {
            (&[(node, 1)], []) => (node, position.affine.constant),
            _ => (self.pool.position(position), 0),
        };
        let ends = [Merge::Min, Merge::Max].map(|end| self.extreme(end, value, taken, &opened));

        if !self.checked.insert((ends, offset, axis.shape[axis.axis])) {
            return;
        }
        let check = Check { buffers: self.slots_for_ends(value), screens: None, offset, axis };
        if let Some(all) = self.whole_table(value, &opened) {
            let over = self.pool.nodes[all].axes;
            let ends = [Merge::Min, Merge::Max]
                .map(|end| self.pool.reduce(Reduce::new(end, over, all), AxisSet::EMPTY));
            let buffers = self.slots_for_ends(value);
            self.add_check(Check { buffers, screens: Some(check.buffers), ..check.clone() }, ends);
        }
        self.add_check(check, ends);
    }

    fn slots_for_ends(&mut self, value: NodeId) -> [BufferId; 2] {
        let dtype = self.pool.nodes[value].dtype;
        let slot = |name| Slot { name, dtype, shape: Dims::new(), given: None };
        ["least", "greatest"].map(|name| self.add_slot(slot(name), 0))
    }

    fn add_check(&mut self, check: Check, ends: [NodeId; 2]) {
        let sink = |(buffer, value)| {
            let place = Access { buffer, positions: Vec::new() };
            Sink { axes: AxisSet::EMPTY, place, value, scatter: None }
        };
        let sinks = check.buffers.into_iter().zip(ends).map(sink).collect();
        self.add_job(sinks, JobKind::Check(check));
    }

    /// If many rows each load a ragged range of positions from one tensor: a load of all of it.
    fn whole_table(&mut self, value: NodeId, loops: &[OpenLoop]) -> Option<NodeId> {
        let NodeKind::Load(Access { buffer, .. }) = self.pool.nodes[value].kind else {
            return None;
        };
        let Slot { dtype, shape, .. } = self.slots[buffer].clone();
        let axes = loops.iter().map(|it| it.axis);
        let rows: AxisSet = axes
            .filter(|&axis| !self.pool.any_axis(AxisSet::of(axis), |it| it.is_ragged))
            .collect();
        let most = self.pool.points(rows).saturating_mul(POSITIONS_PER_ROW);
        (rows.len() < loops.len() && (1..=most).contains(&shape.iter().product())).then_some(())?;
        let mut taken = AxisSet::EMPTY;
        let positions = shape.iter().map(|&len| self.new_loop(len, &mut taken)).collect();
        Some(self.pool.load(Access { buffer, positions }, dtype))
    }

    fn extreme(
        &mut self,
        merge: Merge,
        value: NodeId,
        taken: Option<NodeId>,
        loops: &[OpenLoop],
    ) -> NodeId {
        let dtype = self.pool.nodes[value].dtype;
        let input = taken.map_or(value, |taken| {
            let nothing = self.pool.number(merge.start(dtype), None, dtype);
            self.pool.primitive(Op::Select, &[taken, value, nothing])
        });
        let over = self.pool.nodes[input].axes;
        let loops: Vec<_> = loops.iter().copied().filter(|it| over.contains(it.axis)).collect();
        self.within_limits(Reduce::new(merge, over, input), &loops, AxisSet::EMPTY)
    }
}

/// The part of `loops` in which `affine` is within `depth` of its least (`direction` -1) or
/// greatest (1) value.
fn corner(loops: &[ScopeAxis], affine: &Affine, direction: i64, depth: i128) -> Vec<ScopeAxis> {
    let mut corner = loops.to_vec();
    for &(at, step) in &affine.steps {
        let axis = &mut corner[at];
        let len = (depth / i128::from(step).abs()).saturating_add(1).min(axis.len as i128) as usize;
        if step.signum() == direction {
            axis.start += (axis.len - len) as i64;
        }
        axis.len = len;
    }
    corner
}
