//! Decides whether a definition is computed where it is read, or stored by a kernel of its own.
//!
//! A reduction is inlined only where the loops around it give it one evaluation for each of its
//! elements and leave enough parallel work, or where storing it would take a large temporary. A
//! definition without a reduction is cheap enough to recompute.

use super::Limits;
use super::form::{Form, Frame, reaches_each_element};
use super::lower::Lowering;
use crate::kernel::{Access, AxisSet, NodeId, Position, Reduce, Sink};
use crate::program::TensorId;
use crate::{Op, Reduction};

/// A reduction across the rows of a large job is inlined up to this length. A longer one would
/// leave the cache before its strip of columns is read again, and lose parallelism for nothing.
const LONGEST_COLUMN: usize = 256;

/// Where in a job's loops a value is needed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Site {
    /// The axes of the innermost loops and of those around them that matter there.
    axes: AxisSet,
    /// The axes of the reduction that this is inside, if any.
    within: Option<AxisSet>,
    /// The job's axes that still mean what they mean at the top.
    job_axes: AxisSet,
    /// Whether it was reached by a shifted or gathered read, which neighbours repeat.
    is_shifted: bool,
    /// Whether it is inside a reduction that is computed several times for each of its elements.
    is_repeated: bool,
    /// Whether the value goes straight to the job's sink.
    is_root: bool,
}

impl Site {
    pub fn top(axes: AxisSet) -> Self {
        Self {
            axes,
            within: None,
            job_axes: axes,
            is_shifted: false,
            is_repeated: false,
            is_root: true,
        }
    }

    pub fn in_body(self) -> Self {
        Self { is_root: false, ..self }
    }

    /// Inside a reduction that varies along `axes` and binds `over`.
    pub fn inside(self, axes: AxisSet, over: AxisSet) -> Self {
        let job_axes = self.job_axes & axes;
        Self { axes: axes | over, within: Some(axes), job_axes, ..self.in_body() }
    }
}

fn is_shifted(position: &Position) -> bool {
    let affine = &position.affine;
    let is_plain = matches!((affine.constant, &affine.steps[..]), (_, []) | (0, [(_, 1)]));
    !is_plain || !position.lookups.is_empty()
}

impl Lowering<'_> {
    /// An element of a tensor, computed on the spot; none if the tensor is better stored.
    pub(super) fn inline(
        &mut self,
        tensor: TensorId,
        form: &Form,
        positions: &[Position],
        site: Site,
    ) -> Option<NodeId> {
        let shifts = positions.iter().any(is_shifted);
        let len = form.reduced_len();
        if len <= 1 || form.is_in_order {
            // Stencils of stencils would multiply their work.
            let site_within = Site { is_shifted: site.is_shifted || shifts, ..site };
            return (!(site.is_shifted && shifts))
                .then(|| self.instantiate(form, positions, site_within));
        }

        let axes = self.graph.axes_of(positions);
        let is_job_level = site.job_axes.covers(axes)
            && (axes == self.job.axes || self.job.rows.is_none_or(|rows| rows == axes));
        let is_loop_level = axes == site.axes || Some(axes) == site.within;
        // Computing all pairs again for each of a few coordinates beats storing them.
        let is_all_pairs = site.within.is_some() && self.shapes.len(tensor) > self.shapes.largest();
        let is_repeated = !is_job_level && !is_loop_level;
        // Repeats inside repeats multiply, as in a network of narrow layers.
        let compounds = site.is_repeated && self.shapes.len(tensor) <= self.room();
        let has_place = !is_repeated || (is_all_pairs && !compounds);
        if shifts || !has_place || !self.suits_row(axes, len, site) {
            return None;
        }
        let is_saved = self.tensors[tensor].is_saved;
        if is_saved && !is_job_level {
            return Some(self.load(tensor, positions.to_vec()));
        }

        let before = (self.job.rows, self.job.by_products.len());
        if is_job_level && axes != self.job.axes {
            self.job.rows = Some(axes);
        }
        let inner = Site { is_repeated: site.is_repeated || is_repeated, ..site };
        let node = self.instantiate(form, positions, inner);
        let is_whole_job = site.is_root && axes == self.job.axes && !is_saved;
        if !is_whole_job && self.is_product(node, site.within.is_some()) && self.can_spill(node) {
            self.job.rows = before.0;
            self.job.by_products.truncate(before.1);
            return None;
        }
        self.tensors[tensor].is_inlined = true;
        if is_saved
            && reaches_each_element(positions, &self.shapes.tensor(tensor), &self.graph.sizes)
        {
            let place = Access { buffer: self.buffer(tensor), positions: positions.to_vec() };
            self.job.by_products.push((tensor, Sink { axes, place, value: node, adds: false }));
        }
        Some(node)
    }

    /// Whether reducing `len` points for each point of `axes` suits the device at this site.
    fn suits_row(&self, axes: AxisSet, len: usize, site: Site) -> bool {
        let Limits { many_rows, long_row, .. } = self.request.limits;
        if site.within.is_none() && axes == self.job.axes {
            // A device splits such a reduction by itself.
            return true;
        }
        let across = self.job.axes - axes;
        let row = match site.job_axes.covers(axes) {
            true => len.max(self.graph.points(across)),
            false => len,
        };
        let is_column = site.job_axes.covers(axes)
            && across.iter().next().is_some_and(|first| axes.iter().any(|axis| axis > first))
            && len > LONGEST_COLUMN
            && self.graph.points(self.job.axes) > long_row;
        let is_starved = row > long_row && self.graph.points(axes) < many_rows;
        !is_starved && !is_column
    }

    /// An element of a form.
    pub(super) fn instantiate(
        &mut self,
        form: &Form,
        positions: &[Position],
        site: Site,
    ) -> NodeId {
        if form.reduced_len() == 0 {
            let dtype = self.value_dtype(form.value);
            return self.graph.number(form.reduction.start(dtype), "", dtype);
        }
        if form.is_in_order {
            return self.write_out(form, positions, site.in_body());
        }
        let axes = self.graph.axes_of(positions);
        let mut taken = axes;
        let offsets = form.loops.iter().zip(&form.axes).map(|(reduced, axis)| match *axis {
            Some(axis) => positions[axis].clone(),
            None => self.new_loop(reduced.len, &mut taken),
        });
        let mut frame = Frame::new(&form.loops, offsets);
        let over = taken - axes;
        let site = if over.is_empty() { site } else { site.inside(axes, over) };
        let input = self.value(&mut frame, site, form.value);
        self.graph.reduce(Reduce { reduction: form.reduction, over, input, share: None }, axes)
    }

    /// An element of a sum or a product, as a chain of element-wise operations.
    fn write_out(&mut self, form: &Form, positions: &[Position], site: Site) -> NodeId {
        let merge = if form.reduction == Reduction::Sum { Op::Add } else { Op::Mul };
        let mut total = None;
        for mut point in 0..form.reduced_len() {
            let offsets = form.loops.iter().zip(&form.axes).map(|(reduced, axis)| match *axis {
                Some(axis) => positions[axis].clone(),
                None => {
                    let offset = point % reduced.len;
                    point /= reduced.len;
                    Position::at(offset as i64)
                }
            });
            let term = self.value(&mut Frame::new(&form.loops, offsets), site, form.value);
            total = Some(total.map_or(term, |total| self.graph.primitive(merge, &[total, term])));
        }
        total.expect("an empty reduction is a number")
    }
}
