//! Chooses a nest's rows and columns, and finds the products and row reductions for them.

use super::{Factor, Matrices, Product, Side, Source, Staging, Sweep, Zeros};
use crate::gpu::code::{Lanes, LaunchKind};
use crate::gpu::layout::{Distribution, SharedLoop};
use crate::gpu::traffic::{MemoryUse, Traffic};
use crate::kernel::{
    Address, Axis, AxisSet, Buffer, Factors, Nest, NodeId, NodeKind, Reduce, Share, fits_half,
};
use crate::{DType, Merge};

/// The most elements in a pack.
const WIDTH: usize = 8;
/// A shorter sum is left to each thread.
const SHORTEST_SUM: usize = 8;
/// With fewer rows or columns, most of a tile would be empty. Only a product that holds another,
/// which each point would otherwise repeat, does with fewer.
const LEAST_TILE: [usize; 2] = [16, 8];

/// One choice of rows, and what has been found for it.
struct Finder<'a> {
    nest: &'a Nest,
    buffers: &'a [Buffer],
    traffic: &'a Traffic<'a>,
    allows_tf32: bool,
    layout: Distribution,
    rows: AxisSet,
    /// The box's axes along which a block has one point.
    batch: AxisSet,
    row_passes: Vec<Sweep>,
    /// The multiplications of the products found.
    work: usize,
    /// Whether some product would be slower in another kind of kernel.
    gains: bool,
    /// Whether a reduction is left to run for each element of a staged factor.
    stages_a_loop: bool,
}

impl Distribution {
    /// The layout for a nest's matrix products; none if it has none that gain by it.
    pub fn for_matrices(nest: &Nest, buffers: &[Buffer], allows_tf32: bool) -> Option<Self> {
        let own = nest
            .reductions()
            .filter_map(|(id, sum)| Some(factors(nest, id)?.own_axes(&nest.nodes, sum.over)));
        let own: Vec<_> = own.collect();
        if own.is_empty() || nest.has_serial_rows() || !nest.ragged_axes().is_empty() {
            return None;
        }
        let traffic = Traffic::new(nest, buffers);
        let mut choices: Vec<[AxisSet; 2]> = Vec::new();
        for [mine, other] in own.iter().flat_map(|&[a, b]| [[a, b], [b, a]]) {
            let overlapping = own.iter().flatten().filter(|&&it| !(it & mine).is_empty());
            let rows = overlapping.fold(nest.rows, |rows, &it| rows & it) & mine;
            let columns =
                if nest.rows == nest.axes { other & nest.axes } else { nest.axes - nest.rows };
            if !rows.is_empty() && !choices.contains(&[rows, columns]) {
                choices.push([rows, columns]);
            }
        }
        let found = choices.into_iter().filter_map(|[rows, columns]| {
            let finder = Finder {
                nest,
                buffers,
                traffic: &traffic,
                allows_tf32,
                layout: Self::serial(nest, buffers),
                rows,
                batch: nest.axes - rows - columns,
                row_passes: Vec::new(),
                work: 0,
                gains: false,
                stages_a_loop: false,
            };
            finder.finish(columns)
        });
        found.max_by_key(|found| found.0).map(|found| found.1)
    }
}

/// Those of a sum that is long enough, and that may run as a matrix product.
fn factors(nest: &Nest, id: NodeId) -> Option<Factors> {
    let sum = nest.reduce_at(id);
    let suits = sum.merge == Merge::Sum
        && (sum.rebase.is_none() && sum.course.is_none())
        && (!sum.in_fixed_order || nest.is_chain(sum))
        && nest.nodes[id].dtype.is_float()
        && sum.over.points(&nest.sizes) >= SHORTEST_SUM;
    suits.then(|| Factors::of(&nest.nodes, sum.input, sum.over))?
}

impl Finder<'_> {
    /// The layout, after a key by which the best is the greatest.
    fn finish(mut self, columns: AxisSet) -> Option<((usize, [bool; 3]), Distribution)> {
        let (nest, traffic) = (self.nest, self.traffic);
        let products = self.sweeps(nest.roots().collect(), columns);
        let mut matrices = Matrices {
            rows: self.side(self.rows, None),
            columns: (!columns.is_empty()).then(|| self.side(columns, None)),
            takes_all_columns: nest.rows != nest.axes,
            row_passes: self.row_passes,
            products,
        };
        let batches = self.batch.points(&nest.sizes);
        self.gains.then(|| matrices.choose_lengths(nest, batches))??;
        for sweep in matrices.row_passes.iter_mut().chain(&mut matrices.products) {
            let members = &self.layout.passes[sweep.pass].0;
            sweep.skip = sweep.find_skip(nest, members, self.batch | self.rows);
        }
        let fills_tiles = self.rows.points(&nest.sizes) >= matrices.rows.len;
        let stores_packs =
            traffic.innermost_stored(nest.axes).is_some_and(|it| columns.contains(it));
        let layout = Distribution {
            kind: LaunchKind::Matrices,
            width: WIDTH,
            grid: SharedLoop::new(traffic.order(self.batch), None, Lanes::ONE),
            matrices: Some(matrices),
            ..self.layout
        };
        Some(((self.work, [!self.stages_a_loop, fills_tiles, stores_packs]), layout))
    }

    /// A side whose length is still to be chosen.
    fn side(&mut self, axes: AxisSet, share: Option<Share>) -> Side {
        let walks = &mut self.layout.walks;
        let known = walks.iter().position(|walk| walk.axes() == axes && walk.share == share);
        let walk = known.unwrap_or_else(|| {
            walks.push(SharedLoop::new(self.traffic.order(axes), share, Lanes::ONE));
            walks.len() - 1
        });
        let innermost = self.innermost(axes);
        // An inner product's columns may be cut by the share of the sweep around it.
        let mut shares = self.nest.reductions().filter_map(|(_, reduce)| reduce.share);
        let has_packs = self.nest.sizes[innermost].is_multiple_of(WIDTH)
            && shares.all(|it| it.axis != innermost || it.len.is_multiple_of(WIDTH));
        Side { walk, axes, len: 0, has_packs }
    }

    fn innermost(&self, axes: AxisSet) -> Axis {
        self.traffic.order(axes).pop().expect("a side has an axis")
    }

    /// The products over the rows and these columns that some nodes use. Notes their row passes too.
    fn sweeps(&mut self, roots: Vec<NodeId>, columns: AxisSet) -> Vec<Sweep> {
        let (nest, of_rows) = (self.nest, self.batch | self.rows);
        let mut found: Vec<Sweep> = Vec::new();
        for id in outside_loops(nest, roots) {
            let (axes, NodeKind::Reduce(reduce)) = (nest.nodes[id].axes, &nest.nodes[id].kind)
            else {
                continue;
            };
            let pass = self.layout.passes.iter().position(|pass| pass.0.contains(&id));
            let pass = pass.expect("each is in a pass");
            if found.iter().chain(&self.row_passes).any(|it| it.pass == pass)
                || (axes & self.rows).is_empty()
                || !(reduce.over & of_rows).is_empty()
                || reduce.over.points(&nest.sizes) < SHORTEST_SUM
            {
                continue;
            }
            let members = self.layout.passes[pass].0.clone();
            let is_free = |&id: &NodeId| {
                !nest.reduce_at(id).in_fixed_order && nest.reduce_at(id).course.is_none()
            };
            if !of_rows.covers(axes) {
                found.extend(self.product_sweep(pass, &members, columns));
            } else if members.iter().all(is_free) {
                let inputs = members.iter().flat_map(|&id| nest.nodes[id].kind.inputs());
                let inner = self.sweeps(inputs.collect(), reduce.over);
                self.gains |= !inner.is_empty();
                let side = self.side(reduce.over, reduce.share);
                let products = Vec::new();
                self.row_passes.push(Sweep {
                    pass,
                    side,
                    products,
                    inner,
                    is_resident: false,
                    skip: None,
                });
            }
        }
        found
    }

    fn product_sweep(
        &mut self,
        pass: usize,
        members: &[NodeId],
        columns: AxisSet,
    ) -> Option<Sweep> {
        let (nest, Reduce { over, share, .. }) = (self.nest, self.nest.reduce_at(members[0]));
        let side = (*over & columns).is_empty().then(|| self.side(*over, *share))?;
        let products = members.iter().map(|&id| self.product(id, columns, side));
        let products: Vec<Product> = products.collect::<Option<_>>()?;
        let is_large = [self.rows, columns].map(|it| it.points(&nest.sizes));
        let is_large = is_large[0] >= LEAST_TILE[0] && is_large[1] >= LEAST_TILE[1];
        let lefts = products.iter().map(|it| &it.factors[0]).filter(|it| it.staging.is_none());
        let lefts = lefts.flat_map(|it| it.conditions.iter().copied().chain([it.node]));
        let inner = self.sweeps(lefts.collect(), *over);

        let is_plain = |factor: &Factor| {
            matches!(&nest.nodes[factor.node].kind, NodeKind::Load(it) if it.guarded.is_empty())
                && factor.conditions.is_empty()
        };
        let needs_this_kind = |it: &Product| it.on_tensor_cores || !it.factors.iter().all(is_plain);
        let is_deep = over.len() > 1 || products.iter().any(needs_this_kind);
        self.gains |= !inner.is_empty() || is_large && is_deep;
        self.stages_a_loop |= products.iter().any(|it| nest.needs_a_loop(it.factors[1].node));
        let points = (nest.nodes[members[0]].axes | *over).points(&nest.sizes);
        self.work = self.work.saturating_add(points.saturating_mul(members.len()));
        Some(Sweep { pass, side, products, inner, is_resident: false, skip: None })
    }

    /// A sum as a product of which one factor has rows and no columns, and the other the reverse.
    fn product(&mut self, node: NodeId, columns: AxisSet, depth: Side) -> Option<Product> {
        let (nest, sum) = (self.nest, self.nest.reduce_at(node));
        let Factors { multiplication, nodes, conditions, is_masked } = factors(nest, node)?;
        let has = |at: usize, side: AxisSet| !(nest.nodes[nodes[at]].axes & side).is_empty();
        let is_only = |at, mine, other| has(at, mine) && !has(at, other);
        let left = (0..2)
            .find(|&at| is_only(at, self.rows, columns) && is_only(1 - at, columns, self.rows))?;
        (self.batch | self.rows | columns).covers(nest.nodes[node].axes).then_some(())?;

        let stored = |buffer: usize| self.buffers[buffer].dtype;
        let dtype = nest.nodes[node].dtype;
        let both_fit = |&half: &DType| {
            dtype == DType::F32
                && nodes.iter().all(|&id| fits_half(&nest.nodes, (id, half), &stored))
        };
        let element = [DType::BF16, DType::F16].into_iter().find(both_fit).unwrap_or(dtype);
        // TF32 has the digits of an `f16`, and the range of an `f32`.
        let is_of_halves = matches!(&nest.nodes[multiplication].kind,
            NodeKind::Apply(function, _) if function.declared_dtype().is_half());
        let on_tensor_cores = !sum.in_fixed_order
            && (element.is_half() || dtype == DType::F32 && (self.allows_tf32 || is_of_halves));

        let factors = [(left, self.rows), (1 - left, columns)].map(|(at, own)| {
            let zeros = match () {
                () if is_masked && at == 0 => Zeros::All,
                () if conditions[at].is_empty() => Zeros::None,
                () => Zeros::Negative,
            };
            let conditions = conditions[at].clone();
            let mut factor = Factor { node: nodes[at], conditions, zeros, staging: None };
            if at != left || !nest.needs_a_loop(factor.node) {
                let own = self.side(own, None);
                factor.staging = Some(self.staging(&factor, element, [own, depth]));
            }
            factor
        });
        Some(Product { node, element, on_tensor_cores, factors })
    }

    fn staging(&self, factor: &Factor, element: DType, sides: [Side; 2]) -> Staging {
        let (nest, nodes) = (self.nest, &self.nest.nodes);
        let address = |id: NodeId| match &nodes[id].kind {
            NodeKind::Load(address) => Some(address),
            _ => None,
        };
        let mut loads = outside_loops(nest, [&factor.conditions[..], &[factor.node]].concat());
        loads.retain(|&id| address(id).is_some() && !(nodes[id].axes & sides[1].axes).is_empty());
        let largest = loads.iter().max_by_key(|&&id| nodes[id].axes.points(&nest.sizes));
        let step = |address: &Address, side: Side| {
            // A step of 0 is the worst.
            address.unguarded_step(self.innermost(side.axes)).unsigned_abs().wrapping_sub(1)
        };
        let is_turned = largest
            .and_then(|&id| address(id))
            .is_some_and(|address| step(address, sides[0]) < step(address, sides[1]));

        let (mut id, mut masks) = (factor.node, Vec::new());
        while let NodeKind::Apply(function, inputs) = &nodes[id].kind
            && let Some(mask) = function.as_mask()
        {
            masks.push(inputs[mask[0]].node);
            id = inputs[mask[1]].node;
        }
        let inner = sides[usize::from(!is_turned)];
        let along = self.innermost(inner.axes);
        let is_copy = address(id).is_some_and(|address| {
            self.buffers[address.buffer].dtype == element
                && MemoryUse::new(nest, address, self.buffers).packs_along(WIDTH) == Some(along)
                && inner.has_packs
                && factor.conditions.is_empty()
                && masks.iter().all(|&mask| !nodes[mask].axes.contains(along))
        });
        let source = if is_copy { Source::Copied(id, masks) } else { Source::Computed(loads) };
        Staging { is_turned, source }
    }
}

/// These nodes and those that they use, but for what lies inside a reduction, in rising order.
fn outside_loops(nest: &Nest, roots: Vec<NodeId>) -> Vec<NodeId> {
    let mut is_reached = vec![false; nest.nodes.len()];
    roots.into_iter().for_each(|root| is_reached[root] = true);
    for (id, node) in nest.nodes.iter().enumerate().rev() {
        if is_reached[id] && !matches!(node.kind, NodeKind::Reduce(_)) {
            node.kind.inputs().into_iter().for_each(|input| is_reached[input] = true);
        }
    }
    (0..nest.nodes.len()).filter(|&id| is_reached[id]).collect()
}
