//! Builds positions as blocks of `i64`, and the one index that a gather or a scatter follows.

use super::actions::{Action, PlaneCall};
use super::builder::{Builder, ROOT, ScopeId};
use super::layout::Block;
use crate::DType;
use crate::cpu::parallel::Cycles;
use crate::cpu::planes::{Compiled, lookup};
use crate::kernel::{Affine, AxisSet, BufferId, Guarded, NodeId, Position};

/// What a place adds to its affine offset, in elements: `shift`, plus `stride` times a position
/// that is in range below `limit`.
pub(super) struct Lookup {
    pub positions: Block,
    pub limit: u64,
    pub stride: i64,
    pub shift: i64,
}

impl Position {
    /// The node whose value it is, unchanged.
    fn only_lookup(&self) -> Option<NodeId> {
        match self.lookups[..] {
            [(id, 1)] if self.affine == Affine::default() => Some(id),
            _ => None,
        }
    }
}

impl Builder<'_> {
    /// The strides of a block that starts at a buffer's address plus `affine` elements.
    pub fn strides(&self, affine: &Affine, size: usize) -> crate::Dims<i64> {
        let step = |(axis, &extent): (usize, &usize)| {
            if extent > 1 { affine.step(axis).wrapping_mul(size as i64) } else { 0 }
        };
        self.tiling.extents.iter().enumerate().map(step).collect()
    }

    /// That block. With no buffer, its addresses are the values of `affine`.
    pub fn locate(
        &mut self,
        buffer: Option<BufferId>,
        mut affine: Affine,
        scope: ScopeId,
    ) -> Block {
        let size = buffer.map_or(1, |buffer| self.buffers[buffer].dtype.size());
        let strides = self.strides(&affine, size);
        affine.constant = affine.constant.wrapping_mul(size as i64);
        affine.steps.retain(|step| !self.tiling.whole.contains(step.0));
        affine.steps.iter_mut().for_each(|step| step.1 = step.1.wrapping_mul(size as i64));
        let register = self.register(0);
        self.push(scope, Action::Locate(register, buffer, affine), 5.0);
        Block { register, strides, size, scope, is_overwritten: false }
    }

    pub fn position(&mut self, position: &Position, user: ScopeId) -> Block {
        let nodes = &self.nest.nodes;
        let axes = position.axes(nodes);
        let scope = self.scope_of(axes, user);
        if let Some(id) = position.only_lookup() {
            let integers = self.value(id, scope);
            if nodes[id].dtype == DType::I64 {
                return integers;
            }
            let positions = self.block(axes, 8, scope);
            self.update(lookup::widen(nodes[id].dtype), &positions, &integers, 0, 0, 0.2);
            return positions;
        }
        let affine = self.locate(None, position.affine.clone(), scope);
        let positions = self.block(axes, 8, scope);
        if position.lookups.is_empty() {
            self.update(lookup::count(), &positions, &affine, 0, 0, 0.2);
            return positions;
        }
        let sums = self.block(axes, size_of::<i128>(), scope);
        self.update(lookup::start_sum(), &sums, &affine, 0, 0, 1.0);
        for &(id, factor) in &position.lookups {
            let integers = self.value(id, scope);
            self.update(lookup::add_to_sum(nodes[id].dtype), &sums, &integers, 0, factor, 2.0);
        }
        self.update(lookup::finish_sum(), &positions, &sums, 0, 0, 1.5);
        positions
    }

    /// Runs a routine over all of `to`, which is contiguous scratch.
    fn update(
        &mut self,
        routine: Compiled,
        to: &Block,
        from: &Block,
        limit: u64,
        factor: i64,
        element_cost: Cycles,
    ) {
        let spans = self.spans(to.axes(), AxisSet::EMPTY, &[to, from]);
        let pass = PlaneCall { limit, factor, ..self.pass(routine, &[to, from], &spans) };
        let cost = self.cost(&pass, 4.0, element_cost);
        self.push(to.scope, Action::Plane(pass), cost);
    }

    pub fn index(&mut self, guards: &[Guarded], user: ScopeId) -> Lookup {
        if let [guard] = guards {
            if let Some(id) = guard.position.only_lookup()
                && let Some((_, greatest)) = self.nest.nodes[id].dtype.integer_range()
                && self.nest.nodes[id].dtype.size() == 4
            {
                // Read as unsigned, a negative position lies above the type's greatest.
                let limit = (guard.size as u64).min(greatest as u64 + 1);
                let positions = self.value(id, user);
                return Lookup { positions, limit, stride: guard.stride, shift: 0 };
            }
            let positions = self.position(&guard.position, user);
            return Lookup { positions, limit: guard.size as u64, stride: guard.stride, shift: 0 };
        }
        // Several become one offset, counted from the lowest, so that -1 can mean out of range.
        let reach = |guard: &Guarded| guard.stride * guard.size.saturating_sub(1) as i64;
        let shift: i64 = guards.iter().map(|guard| reach(guard).min(0)).sum();
        let blocks: Vec<_> = guards.iter().map(|at| self.position(&at.position, user)).collect();
        let axes = blocks.iter().fold(AxisSet::EMPTY, |all, block| all | block.axes());
        // All of them enclose `user`, and a scope is numbered after those that enclose it.
        let scope = blocks.iter().map(|block| block.scope).max().unwrap_or(ROOT);
        let offsets = self.block(axes, 8, scope);
        let start = self.locate(None, Affine::constant(-shift), scope);
        self.update(lookup::count(), &offsets, &start, 0, 0, 0.2);
        for (guard, block) in guards.iter().zip(&blocks) {
            let (limit, factor) = (guard.size as u64, guard.stride);
            self.update(lookup::add_to_offset(), &offsets, block, limit, factor, 0.5);
        }
        Lookup { positions: offsets, limit: i64::MAX as u64, stride: 1, shift }
    }
}
