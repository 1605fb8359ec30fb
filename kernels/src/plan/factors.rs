//! Decides which factors of a product are stored for a routine, and which are rounded for tensor cores.

use super::jobs::JobKind;
use super::lower::Lowering;
use super::{Fusing, Slot};
use crate::DType;
use crate::cpu::library;
use crate::kernel::{Access, Affine, NodeId, NodeKind, Position, Sink, fits_half};

impl Lowering<'_> {
    /// Whether a routine can read this factor where it lies.
    pub(super) fn is_matrix(&self, node: NodeId) -> bool {
        let NodeKind::Load(access) = &self.pool.nodes[node].kind else { return false };
        access.positions.iter().zip(&self.slots[access.buffer].shape).all(|(position, &len)| {
            let (least, greatest) = position.affine.range(&self.pool.sizes);
            let is_inside = least >= 0 && greatest < len as i128;
            (is_inside || position.is_pinned(&self.pool.nodes))
                && position.is_simple(&self.pool.nodes)
        })
    }

    /// Whether a factor stays in its product's kernel. If only large ones do, it must outgrow the
    /// operands and all that it loads, as windows and attention's weights do.
    pub(super) fn fuses_factor(&self, factor: NodeId) -> bool {
        let points = self.pool.points(self.pool.nodes[factor].axes);
        let is_larger = |it: &Access| points > self.slots[it.buffer].shape.iter().product();
        match self.request.limits.fusing {
            Fusing::Never => false,
            Fusing::WhereLarge => {
                points > self.shapes.largest()
                    && self.pool.loads(self.pool.cone([factor])).all(is_larger)
            }
            Fusing::Always => true,
        }
    }

    /// The half in which a multiplication's factors go to tensor cores. A `bf16` has the range of an
    /// `f32`, so any value may be rounded to it. Rounding to `f16` could overflow.
    pub(super) fn half_of(&self, multiplication: NodeId) -> Option<DType> {
        let NodeKind::Apply(function, inputs) = &self.pool.nodes[multiplication].kind else {
            return None;
        };
        let all_fit = |&half: &DType| inputs.iter().all(|input| self.fits(input.node, half));
        let rounded = Some(DType::BF16).filter(|&it| it == function.declared_dtype());
        let half = rounded.or_else(|| [DType::BF16, DType::F16].into_iter().find(all_fit));
        half.filter(|_| self.request.limits.has_tensor_cores)
    }

    fn fits(&self, node: NodeId, half: DType) -> bool {
        fits_half(&self.pool.nodes, (node, half), &|buffer| self.slots[buffer].dtype)
    }

    /// A factor with the values of any `half`; and as a plain matrix, if it `is_stored`.
    pub(super) fn factor(&mut self, node: NodeId, half: Option<DType>, is_stored: bool) -> NodeId {
        let fits = half.is_none_or(|half| self.fits(node, half));
        if is_stored && !(fits && self.is_matrix(node)) {
            let dtype = half.unwrap_or(self.pool.nodes[node].dtype);
            self.spill_as(node, ("factor", dtype), JobKind::Shareable)
        } else if fits {
            node
        } else {
            assert_eq!(half, Some(DType::BF16), "factors that go as `f16`s fit them");
            self.pool.call(library::round_to_bf16(), &[node])
        }
    }

    /// Stores a node of the open job by a job of its own, and gives its load.
    pub(super) fn spill(&mut self, value: NodeId, name: &'static str, kind: JobKind) -> NodeId {
        self.spill_as(value, (name, self.pool.nodes[value].dtype), kind)
    }

    fn spill_as(
        &mut self,
        value: NodeId,
        (name, dtype): (&'static str, DType),
        kind: JobKind,
    ) -> NodeId {
        if let Some(&load) = self.spilled.get(&(value, dtype)) {
            return load;
        }
        let axes = self.pool.nodes[value].axes;
        let shape = axes.iter().map(|axis| self.pool.sizes[axis]).collect();
        let positions = axes.iter().map(|axis| Position::from(Affine::axis(axis))).collect();
        let place = Access {
            buffer: self.add_slot(Slot { name, dtype, shape, given: None }, 0),
            positions,
        };
        self.add_job(vec![Sink { axes, place: place.clone(), value, scatter: None }], kind);
        self.uses[place.buffer].newest = self.jobs[self.jobs.len() - 1].newest;
        let load = self.pool.load(place, dtype.compute());
        self.spilled.insert((value, dtype), load);
        load
    }
}
