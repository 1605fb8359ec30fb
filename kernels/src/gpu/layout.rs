//! Chooses a nest's kind, and how its loops are dealt to threads.
//!
//! The choice depends on sizes, strides, alignment and the language, and never on the card, so that
//! a float sum has the same order on every GPU of a back end.

use super::Language;
use super::code::{BLOCK, Lanes, LaunchKind};
use super::matrix::Matrices;
use super::traffic::{AxisOrder, Traffic};
use crate::DType;
use crate::kernel::{Address, Axis, AxisSet, Buffer, Nest, Node, NodeId, NodeKind, Share};

/// About how many threads keep a large GPU busy.
pub const FULL_MACHINE: usize = 1 << 17;
pub const WARP: usize = 32;
/// A row of at most this many packs gets a thread for each.
const SHORT_ROW: usize = 16;
/// The width of a pack in a tile.
const TILE_WIDTH: usize = 4;

/// How a nest runs.
pub struct Distribution {
    pub kind: LaunchKind,
    /// The width for which places are found to pack.
    pub width: usize,
    pub grid: SharedLoop,
    /// Whether the grid's packs run on from row to row.
    pub wraps: bool,
    /// The loops that a team shares.
    pub walks: Vec<SharedLoop>,
    pub team_size: usize,
    pub team_spacing: usize,
    pub matrices: Option<Matrices>,
    /// Each pass, with its axes in order.
    pub passes: Vec<(Vec<NodeId>, AxisOrder)>,
}

/// One loop that threads share.
pub struct SharedLoop {
    pub order: AxisOrder,
    pub share: Option<Share>,
    pub lanes: Lanes,
    /// The steps that one count makes along each of the last axes.
    pub units: AxisOrder,
    pub resident: bool,
}

impl SharedLoop {
    pub fn new(order: AxisOrder, share: Option<Share>, lanes: Lanes) -> Self {
        Self { order, share, lanes, units: smallvec::smallvec![lanes.width], resident: false }
    }

    pub fn axes(&self) -> AxisSet {
        self.order.iter().copied().collect()
    }

    /// Each axis with its unit and its number of counts.
    pub fn digits(&self, sizes: &[usize]) -> impl Iterator<Item = (Axis, usize, usize)> {
        self.order.iter().enumerate().map(move |(at, &axis)| {
            let unit = (at + self.units.len()).checked_sub(self.order.len());
            let unit = unit.map_or(1, |at| self.units[at]);
            let share = self.share.filter(|share| share.axis == axis);
            (axis, unit, share.map_or(sizes[axis], |share| share.len).div_ceil(unit))
        })
    }

    pub fn count(&self, sizes: &[usize]) -> usize {
        self.digits(sizes).fold(1, |count, digit| count.saturating_mul(digit.2))
    }
}

/// Whether a team shares this pass: it has one result for each row, or fewer, and any order will do.
pub fn is_for_team(nest: &Nest, pass: &[NodeId]) -> bool {
    nest.rows.covers(nest.nodes[pass[0]].axes) && !nest.reduce_at(pass[0]).in_fixed_order
}

/// The axes that number the shares of these passes.
fn parts(nest: &Nest, passes: &[(Vec<NodeId>, AxisOrder)]) -> AxisSet {
    passes
        .iter()
        .filter_map(|pass| nest.reduce_at(pass.0[0]).share)
        .map(|share| share.part)
        .collect()
}

/// The nodes that the reductions of `pass` depend on.
pub fn nodes_under<'a>(
    nest: &'a Nest,
    pass: &[NodeId],
) -> impl Iterator<Item = &'a Node<Address>> + use<'a> {
    let mut reached = vec![false; nest.nodes.len()];
    pass.iter()
        .flat_map(|&id| nest.nodes[id].kind.inputs())
        .for_each(|input| reached[input] = true);
    nest.nodes.iter().enumerate().rev().filter_map(move |(id, node)| {
        if !reached[id] {
            return None;
        }
        node.kind.inputs().into_iter().for_each(|input| reached[input] = true);
        Some(node)
    })
}

impl Distribution {
    pub fn choose(nest: &Nest, buffers: &[Buffer], language: Language) -> Self {
        let (mut layout, traffic) = (Self::serial(nest, buffers), Traffic::new(nest, buffers));
        // There the threads of a block could not keep in step, and lanes would wait for each other.
        if nest.has_serial_rows() || !nest.ragged_axes().is_empty() {
            return layout;
        }
        let parts = parts(nest, &layout.passes);
        // WGSL may build each `f64` operation from hundreds of instructions, and each further pack
        // is another copy of those to compile.
        let unrolls =
            language == Language::Cuda || nest.nodes.iter().all(|node| node.dtype != DType::F64);
        if layout.passes.is_empty() && nest.rows == nest.axes {
            if layout.transpose(nest, &traffic).is_none() {
                layout.map(nest, &traffic, unrolls);
            }
        } else if layout.all_pairs(nest, &traffic, nest.rows - parts).is_none() {
            layout.teams(nest, &traffic, parts, unrolls);
        }
        layout
    }

    /// Each row gets one thread, which takes its points one by one.
    pub fn serial(nest: &Nest, buffers: &[Buffer]) -> Self {
        let traffic = Traffic::new(nest, buffers);
        let ordered = |pass: Vec<NodeId>| {
            let order = traffic.order(nest.reduce_at(pass[0]).over);
            (pass, order)
        };
        let passes: Vec<_> = nest.passes().into_iter().map(ordered).collect();
        let parts = parts(nest, &passes);
        // A thread's lanes share the bounds of their loops, so parts go outermost.
        let rows = parts.iter().chain(traffic.order(nest.rows - parts)).collect();
        Self {
            kind: LaunchKind::Map,
            width: 1,
            grid: SharedLoop::new(rows, None, Lanes::ONE),
            wraps: false,
            walks: Vec::new(),
            team_size: 1,
            team_spacing: 1,
            matrices: None,
            passes,
        }
    }

    /// The number of threads that have work.
    pub fn threads(&self, sizes: &[usize]) -> usize {
        if let Some(matrices) = &self.matrices {
            return matrices.blocks(sizes, self.grid.count(sizes)).saturating_mul(BLOCK);
        }
        let each = if self.kind.tile().is_empty() { self.team_size } else { BLOCK };
        self.grid.count(sizes).saturating_mul(each)
    }

    fn map(&mut self, nest: &Nest, traffic: &Traffic, unrolls: bool) {
        let order = std::mem::take(&mut self.grid.order);
        let Some(&along) = order.last() else { return };
        let width = traffic.width(along);
        let fills_packs = order.len() == 1 || nest.sizes[along] >= width;
        if fills_packs && traffic.favours(along, |at| at.packs_along(width) == Some(along)) {
            self.width = width;
        } else if traffic.favours(along, |at| at.packs_across(&order, &nest.sizes, width)) {
            (self.width, self.wraps) = (width, true);
        }
        let packs = match self.width {
            _ if !unrolls => 1,
            1 if traffic.loads().len() < 8 => 4,
            ..=8 if traffic.loads().len() < 4 => 2,
            _ => 1,
        };
        self.grid = SharedLoop::new(order, None, Lanes { packs, width: self.width });
    }

    fn transpose(&mut self, nest: &Nest, traffic: &Traffic) -> Option<()> {
        let long = |axis: &Axis| nest.sizes[*axis] >= 16;
        let along = traffic.innermost_stored(nest.axes).filter(long)?;
        let turns = |across| traffic.loads().iter().any(|load| load.is_transposed(across, along));
        let across = nest.axes.iter().filter(long).find(|&across| turns(across))?;
        self.tile(LaunchKind::Transpose, &[across, along]);
        Some(())
    }

    /// Tiles a reduction whose points need the same elements.
    fn all_pairs(&mut self, nest: &Nest, traffic: &Traffic, axes: AxisSet) -> Option<()> {
        let whole_box =
            |pass: &&mut (Vec<NodeId>, AxisOrder)| nest.nodes[pass.0[0]].axes == nest.axes;
        let (pass, order) = (self.passes.iter_mut().filter(whole_box))
            .max_by_key(|pass| nest.reduce_at(pass.0[0]).over.points(&nest.sizes))
            .filter(|_| nest.rows == nest.axes)?;
        let depth = order.iter().copied().max_by_key(|&axis| nest.sizes[axis])?;
        let loads: Vec<_> = nodes_under(nest, pass)
            .filter(|node| matches!(node.kind, NodeKind::Load(_)) && node.axes.contains(depth))
            .map(|node| node.axes)
            .collect();
        let moves = |axis| loads.iter().any(|load| load.contains(axis));
        let longest = |least, fits: &dyn Fn(Axis) -> bool| {
            let fitting = axes.iter().filter(|&axis| nest.sizes[axis] >= least && fits(axis));
            fitting.max_by_key(|&axis| nest.sizes[axis])
        };

        let along = traffic.innermost_stored(axes)?;
        let apart = |axis| !loads.iter().any(|load| load.contains(axis) && load.contains(along));
        let across = longest(16, &|axis| moves(axis) && apart(axis))
            .filter(|_| moves(along) && nest.sizes[along] >= 16 && nest.sizes[depth] >= 8);
        let (kind, tiled) = match across {
            Some(across) => (LaunchKind::Product, AxisOrder::from_slice(&[across, along])),
            None if loads.is_empty() || nest.sizes[depth] < 64 => return None,
            None => (
                LaunchKind::Pairs,
                AxisOrder::from_slice(&[longest(2 * BLOCK, &|axis| !moves(axis))?]),
            ),
        };
        crate::sort_axes(order, &|axis| (axis == depth).into());
        self.tile(kind, &tiled);
        Some(())
    }

    fn tile(&mut self, kind: LaunchKind, tiled: &[Axis]) {
        self.grid.order.retain(|axis| !tiled.contains(axis));
        self.grid.order.extend_from_slice(tiled);
        self.grid.units = kind.tile().into();
        (self.kind, self.width) = (kind, TILE_WIDTH);
    }

    fn teams(&mut self, nest: &Nest, traffic: &Traffic, parts: AxisSet, unrolls: bool) {
        let row_passes = self.passes.iter().filter(|pass| is_for_team(nest, &pass.0));
        let mut loops: Vec<_> =
            row_passes.map(|pass| (pass.1.clone(), nest.reduce_at(pass.0[0]).share)).collect();
        if nest.rows != nest.axes {
            loops.push((traffic.order(nest.axes - nest.rows), None));
        }
        let rereads = loops.len() > 1;
        for (order, share) in loops {
            if !self.walks.iter().any(|walk| walk.order == order && walk.share == share) {
                self.walks.push(SharedLoop::new(order, share, Lanes::ONE));
            }
        }

        let longest = self.walks.iter().max_by_key(|walk| walk.count(&nest.sizes));
        let within = longest.and_then(|walk| walk.order.last().copied());
        let between = self.grid.order.last().copied().filter(|&axis| !parts.contains(axis));
        let fastest = traffic.order(within.into_iter().chain(between).collect()).pop();
        self.width = fastest.map_or(1, |axis| traffic.width(axis));
        match between {
            Some(axis) if fastest == between => self.columns(nest, traffic, axis),
            _ => self.rows(nest, traffic, rereads, unrolls),
        }
    }

    fn width_along(&self, traffic: &Traffic, axis: Axis) -> usize {
        let packs = traffic.favours(axis, |stream| stream.packs_along(self.width) == Some(axis));
        if packs { self.width } else { 1 }
    }

    fn longest_walk(&self, sizes: &[usize]) -> usize {
        self.walks.iter().map(|walk| walk.count(sizes)).max().unwrap_or(1)
    }

    fn rows(&mut self, nest: &Nest, traffic: &Traffic, rereads: bool, unrolls: bool) {
        self.kind = LaunchKind::Rows;
        for at in 0..self.walks.len() {
            let SharedLoop { order, share, .. } = &self.walks[at];
            let width = self.width_along(traffic, order[order.len() - 1]);
            let packs = if width == 1 { 8 } else { (16 / width).min(4) };
            let mut walk = SharedLoop::new(order.clone(), *share, Lanes { packs, width });
            let count = walk.count(&nest.sizes);
            if count <= SHORT_ROW || !unrolls {
                walk.lanes.packs = 1;
            } else if rereads && count.div_ceil(BLOCK * packs) == 2 {
                walk.lanes.packs *= 2;
            }
            let threads = count.div_ceil(walk.lanes.packs);
            walk.resident = rereads && threads <= BLOCK;
            self.team_size = self.team_size.max(threads.min(BLOCK).next_power_of_two());
            self.walks[at] = walk;
        }
    }

    fn columns(&mut self, nest: &Nest, traffic: &Traffic, along: Axis) {
        self.kind = LaunchKind::Columns;
        let width = self.width_along(traffic, along);
        self.grid = SharedLoop::new(self.grid.order.clone(), None, Lanes { packs: 1, width });
        self.team_spacing = nest.sizes[along].div_ceil(width).min(WARP).next_power_of_two();
        let to_fill = FULL_MACHINE / self.grid.count(&nest.sizes);
        let wanted = to_fill.min(self.longest_walk(&nest.sizes) / 8);
        self.team_size = 1 << wanted.clamp(1, BLOCK / self.team_spacing).ilog2();
    }
}
