//! Takes a nest apart into the facts that its source depends on, and its arguments.

use super::code::{
    Arithmetic, BLOCK, Code, Component, Contents, Digit, Edge, Effect, EntryPoint, Factor, Guard,
    LaunchKind, Limit, Method, Node, NodeKind, Param, ParamId, ParamType, Pass, Place, Position,
    Share, Sink, Steps, Team, Walk,
};
use super::layout::{Distribution, SharedLoop, WARP, is_for_team, nodes_under};
use super::sort::ENTRY_BYTES;
use super::traffic::MemoryUse;
use super::{Argument, Language, Launch, Pointer, matrix};
use crate::DType;
use crate::kernel::{self, Address, Affine, Axis, AxisSet, Buffer, BufferId, Nest, NodeId};

/// The most blocks in a grid; each then takes several rounds. With at most 2^13 points a round for
/// a block, a 32-bit counter that is below 2^31 cannot wrap when it moves on.
const MOST_BLOCKS: usize = 1 << 16;
/// The most blocks that keep their own bins, which each must clear and add in.
const MOST_BLOCKS_WITH_BINS: usize = 1 << 10;
/// Below this, sizes, counts and the magnitudes of offsets go with 32-bit arithmetic.
const NARROW: i128 = 1 << 31;
const PARAMETER_BYTES: usize = 4096;
/// The most points of a reduction that is written out.
const MOST_UNROLLED: usize = 4;

pub fn describe(
    language: Language,
    nest: &Nest,
    layout: &Distribution,
    effect: Effect,
    buffers: &[Buffer],
    first_scratch: BufferId,
) -> Launch {
    // Without wide indices, a loop along a ragged axis counts from where it starts.
    let far = if language == Language::Wgsl { nest.ragged_axes() } else { AxisSet::EMPTY };
    let mut describer = Describer {
        language,
        effect,
        far,
        pointers: Vec::new(),
        nest,
        layout,
        buffers,
        first_scratch,
        wide: !is_narrow(nest, layout, far),
        params: Vec::with_capacity(32),
        arguments: Vec::with_capacity(32),
        known_steps: Vec::new(),
    };
    let routine = describer.routine(effect);
    let (grid, block) = dimensions(nest, layout, effect);
    let code = Code(Contents::EntryPoint(Box::new(routine)));
    let Describer { arguments, pointers, .. } = describer;
    Launch { code, grid: grid as u32, block: block as u32, arguments, pointers }
}

/// The number of blocks, and of threads in each.
fn dimensions(nest: &Nest, layout: &Distribution, effect: Effect) -> (usize, usize) {
    if layout.matrices.is_some() {
        return ((layout.threads(&nest.sizes) / BLOCK).min(MOST_BLOCKS), matrix::THREADS);
    }
    let threads = layout.threads(&nest.sizes).div_ceil(layout.grid.lanes.packs);
    let least = WARP.max(layout.team_size * layout.team_spacing);
    let block = threads.clamp(least, BLOCK).next_power_of_two();
    let blocks = threads.div_ceil(block);
    match effect {
        Effect::AddInBins => (blocks.div_ceil(8).min(MOST_BLOCKS_WITH_BINS), block),
        _ => (blocks.min(MOST_BLOCKS), block),
    }
}

fn is_narrow(nest: &Nest, layout: &Distribution, far: AxisSet) -> bool {
    let fits = |count: usize| (count as i128) < NARROW;
    let address_fits = |address: &Address| {
        let (least, greatest) = address.offset.range(&nest.sizes);
        let reach = address.guarded.iter().fold(greatest - least, |reach, guarded| {
            reach.saturating_add(i128::from(guarded.stride).abs() * guarded.size as i128)
        });
        reach < NARROW && address.guarded.iter().all(|guarded| fits(guarded.size))
    };
    let walk_fits = |walk: &SharedLoop| {
        fits(walk.axes().points(&nest.sizes))
            || fits(walk.count(&nest.sizes).saturating_mul(walk.lanes.width))
    };
    nest.sizes.iter().enumerate().all(|(axis, &size)| fits(size) || far.contains(axis))
        && layout.walks.iter().chain([&layout.grid]).all(walk_fits)
        && nest.loads().chain(nest.sinks.iter().map(|sink| &sink.place)).all(address_fits)
}

/// How far a sort's run goes on from its place.
fn inserted_bytes(address: &Address, effect: Effect, ty: ParamType) -> i128 {
    match (effect, ty) {
        (Effect::Insert { .. }, ParamType::Output(_)) => {
            (address.guarded[1].size * ENTRY_BYTES) as i128
        }
        _ => 0,
    }
}

/// The multiplier and shift with which `(mulhi(n, multiplier) + n) >> shift` is `n / divisor`, for
/// `n` below `2^(bits - 1)`. The method is Granlund and Montgomery's.
pub fn reciprocal(divisor: u64, bits: u32) -> (u64, u32) {
    let divisor = u128::from(divisor);
    let shift = divisor.next_power_of_two().ilog2();
    (((((1 << shift) - divisor) << bits) / divisor + 1) as u64, shift)
}

struct Describer<'a> {
    language: Language,
    effect: Effect,
    /// The axes whose sizes are `i64`s, whatever the width of an index.
    far: AxisSet,
    pointers: Vec<Pointer>,
    nest: &'a Nest,
    layout: &'a Distribution,
    buffers: &'a [Buffer],
    first_scratch: BufferId,
    wide: bool,
    params: Vec<Param>,
    arguments: Vec<Argument>,
    /// Operands of one layout share their strides, and so their offsets.
    known_steps: Vec<(&'a Affine, Steps)>,
}

impl<'a> Describer<'a> {
    fn routine(&mut self, effect: Effect) -> EntryPoint {
        let (nest, layout) = (self.nest, self.layout);
        for (axis, &size) in nest.sizes.iter().enumerate() {
            self.index("", "size", Some(axis), size as u64);
            if self.far.contains(axis) {
                self.params[axis].ty = ParamType::Number(DType::I64);
            }
        }
        let nodes = (0..nest.nodes.len()).map(|id| self.node(id)).collect();
        let sinks = nest.sinks.iter().map(|sink| self.sink(sink, effect)).collect();
        let grid = self.walk(&layout.grid, layout.wraps);
        let walks = layout.walks.iter().map(|walk| self.walk(walk, false)).collect();
        let passes = layout.passes.iter().map(|pass| self.pass(&pass.0, &pass.1)).collect();
        let team =
            matches!(layout.kind, LaunchKind::Rows | LaunchKind::Columns).then(|| self.team());
        let bins = (effect == Effect::AddInBins).then(|| {
            let place = &nest.sinks[0].place;
            let len: usize = self.buffers[place.buffer].shape.iter().product();
            let len = self.index("", "bin_count", None, len as u64);
            (len, self.index("", "first_bin", None, place.offset.constant as u64))
        });
        let mut serial: Vec<_> =
            (nest.axes - nest.rows).iter().filter(|_| team.is_none()).collect();
        serial.sort_by_key(|&axis| nest.limit(axis).is_some());
        let limits = nest.limits().map(|(axis, kernel::Limit { ends, first, is_falling, .. })| {
            let first = self.word(ParamType::Number(DType::I64), ("index", "first"), first as u64);
            Limit { axis, ends, first, is_falling }
        });
        let limits = limits.collect();
        let bytes = self.params.iter().fold(0usize, |bytes, param| {
            let size = match param.ty {
                ParamType::Index if !self.wide => 4,
                ParamType::Number(dtype) => dtype.size(),
                _ => 8,
            };
            bytes.next_multiple_of(size) + size
        });
        EntryPoint {
            kind: layout.kind,
            wide: self.wide,
            axis_count: nest.sizes.len(),
            params: std::mem::take(&mut self.params),
            params_in_table: self.language == Language::Cuda && bytes > PARAMETER_BYTES,
            is_batched: false,
            grid,
            walks,
            team,
            matrices: layout.matrices.clone(),
            serial,
            limits,
            passes,
            nodes,
            sinks,
            effect,
            bins,
        }
    }

    fn param(&mut self, param: Param, argument: Argument) -> ParamId {
        self.params.push(param);
        self.arguments.push(argument);
        self.params.len() - 1
    }

    fn word(&mut self, ty: ParamType, name: (&'static str, &'static str), word: u64) -> ParamId {
        self.param(Param { ty, owner: name.0, role: name.1, axis: None }, Argument::Word(word))
    }

    fn index(
        &mut self,
        owner: &'static str,
        role: &'static str,
        axis: Option<Axis>,
        word: u64,
    ) -> ParamId {
        self.param(Param { ty: ParamType::Index, owner, role, axis }, Argument::Word(word))
    }

    fn factor(&mut self, param: Param, factor: i64) -> Factor {
        (factor != 1).then(|| self.param(param, Argument::Word(factor as u64)))
    }

    fn steps(&mut self, param: Param, affine: &Affine) -> Steps {
        let step = |&(axis, step)| (axis, self.factor(Param { axis: Some(axis), ..param }, step));
        affine.steps.iter().map(step).collect()
    }

    fn node(&mut self, id: NodeId) -> Node {
        let node = &self.nest.nodes[id];
        let kind = match &node.kind {
            kernel::NodeKind::Number(_, Some(operand)) if operand.is_loose => {
                let (ty, owner) = (ParamType::Number(node.dtype), operand.name);
                let param = Param { ty, owner, role: "", axis: None };
                NodeKind::Number(self.param(param, Argument::Plain(operand.id, node.dtype)))
            }
            kernel::NodeKind::Number(number, operand) => {
                let word = u64::from_ne_bytes(number.bytes(node.dtype).0);
                let name = operand.map_or(("", "number"), |operand| (operand.name, ""));
                NodeKind::Number(self.word(ParamType::Number(node.dtype), name, word))
            }
            kernel::NodeKind::Position(position) => {
                NodeKind::Position(self.position("index", position, false))
            }
            kernel::NodeKind::Load(address) => {
                NodeKind::Load(self.place(address, ParamType::Input, address.offset.constant))
            }
            kernel::NodeKind::Apply(function, inputs) => {
                NodeKind::Apply(*function, inputs.iter().map(|input| input.node).collect())
            }
            kernel::NodeKind::Carried => NodeKind::Carried,
            kernel::NodeKind::Reduce(reduce) => {
                let pass = self.layout.passes.iter().position(|pass| pass.0.contains(&id));
                NodeKind::Reduce(reduce.merge, pass.expect("each is in a pass"))
            }
        };
        Node { dtype: node.dtype, axes: node.axes, kind }
    }

    fn sink(&mut self, sink: &'a kernel::Sink<Address>, effect: Effect) -> Sink {
        let constant = if effect == Effect::AddInBins { 0 } else { sink.place.offset.constant };
        let place = self.place(&sink.place, ParamType::Output, constant);
        Sink { axes: sink.axes, place, value: sink.value, scatter: sink.scatter }
    }

    fn position(
        &mut self,
        owner: &'static str,
        position: &kernel::Position,
        guards: bool,
    ) -> Position {
        let (least, greatest) = position.affine.range(&self.nest.sizes);
        let mut reach = least.saturating_abs().max(greatest.saturating_abs());
        for &(node, factor) in &position.lookups {
            let (_, greatest) = self.nest.nodes[node].dtype.integer_range().expect("an integer");
            reach = reach.saturating_add(
                greatest.saturating_add(1).saturating_mul(i128::from(factor).abs()),
            );
        }
        // A lone `u64` that would saturate is negative as an `i64`, and out of range either way.
        let lone = position.affine == Affine::default() && matches!(position.lookups[..], [(_, 1)]);
        let arithmetic = if guards && position.lookups.is_empty() && reach < NARROW {
            Arithmetic::Index
        } else if reach <= i128::from(i64::MAX) || (guards && lone) {
            Arithmetic::Bits64
        } else {
            Arithmetic::Saturating
        };
        let ty = match arithmetic {
            Arithmetic::Index => ParamType::Index,
            Arithmetic::Bits64 => ParamType::Number(DType::U64),
            Arithmetic::Saturating => ParamType::Number(DType::I64),
        };
        let param = |role| Param { ty, owner, role, axis: None };
        let start = position.affine.constant as u64;
        Position {
            constant: (!lone).then(|| self.word(ty, (owner, "start"), start)),
            steps: self.steps(param("step"), &position.affine),
            lookups: (position.lookups.iter())
                .map(|&(node, factor)| (node, self.factor(param("factor"), factor)))
                .collect(),
            arithmetic,
        }
    }

    fn place(&mut self, address: &'a Address, ty: fn(DType) -> ParamType, constant: i64) -> Place {
        let Buffer { name: owner, dtype, address: base, .. } = self.buffers[address.buffer];
        let offset = constant.wrapping_mul(dtype.size() as i64) as u64;
        let in_scratch = address.buffer >= self.first_scratch;
        let first = match in_scratch {
            true => Argument::Scratch(base.wrapping_add(offset)),
            false => Argument::Buffer(address.buffer, offset),
        };
        let pointer = self.param(Param { ty: ty(dtype), owner, role: "", axis: None }, first);
        if self.language == Language::Wgsl {
            let is_drained = in_scratch && self.effect == Effect::Drain;
            let (reach, size) = (address.reach(&self.nest.sizes), dtype.size());
            let at = |offset: i128| {
                i128::from(base as i64).saturating_add(offset.saturating_mul(size as i128))
            };
            self.pointers.push(Pointer {
                argument: pointer,
                buffer: (!in_scratch).then_some(address.buffer),
                size,
                reach: at(reach.start)
                    ..at(reach.end).saturating_add(inserted_bytes(address, self.effect, ty(dtype))),
                is_written: ty(dtype) == ParamType::Output(dtype) || is_drained,
            });
        }

        let stride = Param { ty: ParamType::Index, owner, role: "stride", axis: None };
        let steps =
            match self.known_steps.iter().find(|known| known.0.steps == address.offset.steps) {
                Some(known) => known.1.clone(),
                None => {
                    let steps = self.steps(stride, &address.offset);
                    self.known_steps.push((&address.offset, steps.clone()));
                    steps
                }
            };
        let guards = address.guarded.iter().map(|guarded| Guard {
            position: self.position(owner, &guarded.position, true),
            size: self.index(owner, "size", None, guarded.size as u64),
            stride: self.factor(stride, guarded.stride),
        });
        let guards = guards.collect();

        let stream = MemoryUse::new(self.nest, address, self.buffers);
        let transposed = self.layout.kind == LaunchKind::Transpose
            && matches!(self.layout.grid.order[..], [.., across, along]
                if stream.is_transposed(across, along));
        Place { pointer, steps, guards, packs_along: self.packs_along(&stream), transposed }
    }

    fn packs_along(&self, stream: &MemoryUse) -> Option<Axis> {
        let Distribution { width, grid, wraps, passes, .. } = self.layout;
        if *wraps {
            let packs = stream.packs_across(&grid.order, &self.nest.sizes, *width);
            return grid.order.last().copied().filter(|_| packs);
        }
        let mut shares = passes.iter().filter_map(|pass| self.nest.reduce_at(pass.0[0]).share);
        let axis = stream.packs_along(*width)?;
        shares.all(|share| share.axis != axis || share.len % width == 0).then_some(axis)
    }

    fn share(&mut self, share: Option<kernel::Share>) -> Option<Share> {
        let kernel::Share { axis, part, len } = share?;
        Some(Share { axis, part, len: self.index("", "share", Some(axis), len as u64) })
    }

    fn walk(&mut self, walk: &SharedLoop, wraps: bool) -> Walk {
        let (sizes, width) = (&self.nest.sizes, walk.lanes.width);
        let mut digits = smallvec::SmallVec::new();
        for (axis, unit, counts) in walk.digits(sizes) {
            let (unit, counts) = if wraps { (1, sizes[axis]) } else { (unit, counts) };
            let base = (!digits.is_empty()).then(|| {
                let (multiplier, shift) =
                    reciprocal(counts as u64, if self.wide { 64 } else { 32 });
                [("counts", counts as u64), ("multiplier", multiplier), ("shift", shift.into())]
                    .map(|(role, word)| self.index("", role, Some(axis), word))
            });
            digits.push(Digit { axis, unit, base });
        }
        let points = walk.axes().points(sizes);
        // One flat axis counts as ragged at any size, so that all sizes share one source.
        let even = sizes.len() > 1
            && walk.order.last().is_some_and(|&axis| {
                sizes[axis] % width == 0 && walk.share.is_none_or(|share| share.axis != axis)
            });
        let (count, edge) = if wraps {
            (points.div_ceil(width), Edge::Wraps(self.index("", "points", None, points as u64)))
        } else {
            (walk.count(sizes), if even || width == 1 { Edge::Even } else { Edge::Ragged })
        };
        Walk {
            digits,
            count: self.index("", "count", None, count as u64),
            lanes: walk.lanes,
            edge,
            share: self.share(walk.share),
            resident: walk.resident,
        }
    }

    fn walk_over(&self, axes: AxisSet, share: Option<kernel::Share>) -> Option<usize> {
        self.layout.walks.iter().position(|walk| walk.axes() == axes && walk.share == share)
    }

    fn team(&mut self) -> Team {
        let layout = self.layout;
        let mut bits = |role, count: usize| {
            self.word(ParamType::Number(DType::U32), ("team", role), count.ilog2().into())
        };
        Team {
            size_bits: bits("size_bits", layout.team_size),
            spacing_bits: bits("spacing_bits", layout.team_spacing),
            row: self.walk_over(self.nest.axes - self.nest.rows, None),
        }
    }

    fn pass(&mut self, members: &[NodeId], order: &[Axis]) -> Pass {
        let nest = self.nest;
        let (axes, reduce) = (nest.nodes[members[0]].axes, nest.reduce_at(members[0]));
        let short = reduce.over.points(&nest.sizes) <= MOST_UNROLLED && reduce.share.is_none();
        // Only the innermost reductions are written out, so the text cannot grow exponentially.
        let is_leaf = || {
            !nodes_under(nest, members).any(|node| matches!(node.kind, kernel::NodeKind::Reduce(_)))
        };
        let method = match self.walk_over(reduce.over, reduce.share) {
            _ if reduce.course.is_some() => Method::Alone,
            Some(walk) if self.layout.matrices.is_none() && is_for_team(nest, members) => {
                Method::Team(walk)
            }
            _ if short && is_leaf() => {
                Method::Unrolled(order.iter().map(|&axis| nest.sizes[axis]).collect())
            }
            _ if axes == nest.axes && !self.layout.kind.tile().is_empty() => Method::Strips,
            _ => Method::Alone,
        };
        let state = nest.state(members);
        let component = |(reduce, leads): (kernel::Reduce, _)| Component {
            merge: reduce.merge,
            input: reduce.input,
            is_chain: self.language == Language::Cuda && nest.is_chain(&reduce),
            rebase: reduce.rebase.map(|rebase| (rebase.function, leads)),
        };
        Pass {
            components: state.components.into_iter().map(component).collect(),
            members: state.members,
            in_fixed_order: reduce.in_fixed_order,
            steps: reduce.steps().cloned(),
            over: order.into(),
            share: self.share(reduce.share),
            method,
        }
    }
}
