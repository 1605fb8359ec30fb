//! Halves the work of a product that is its own transpose, or that of another in its nest.

use super::library;
use super::temporary::Tables;
use crate::kernel::{Address, Affine, Axis, AxisSet, Factors, Locate, Nest, NodeId, NodeKind};
use crate::{DType, Number, Op};

/// With fewer rows or terms, storing and transposing the product would cost about what it saves.
const SHORTEST: usize = 192;

/// A product's two sides, if it has just one axis for each, and is large.
fn sides(nest: &Nest, id: NodeId) -> Option<[Axis; 2]> {
    let NodeKind::Reduce(sum) = &nest.nodes[id].kind else { return None };
    let own = Factors::of(&nest.nodes, sum.input, sum.over)?.own_axes(&nest.nodes, sum.over);
    let is_large = [own[0], sum.over].iter().all(|it| it.points(&nest.sizes) >= SHORTEST);
    let suits = is_large && own.iter().all(|it| it.len() == 1) && nest.nodes[id].axes == nest.axes;
    Some([own[0].iter().next()?, own[1].iter().next()?]).filter(|_| suits)
}

/// A nest that stores such a product, and one that then loads it both ways.
///
/// If the product is its own transpose, the first nest need only do its [`lower_half`].
pub(super) fn plan(nest: &Nest, tables: &mut Tables) -> Option<[Nest; 2]> {
    let sums = nest.outermost_passes().concat();
    let (product, image, [row, column]) = sums.iter().find_map(|&id| {
        let sides = sides(nest, id).filter(|_| nest.rows == nest.axes)?;
        Some((id, *sums.iter().find(|&&other| nest.mirrors([id, other], sides))?, sides))
    })?;
    let batches = nest.axes - AxisSet::from_iter([row, column]);
    let [order, turned] =
        [[row, column], [column, row]].map(|it| Vec::from_iter(batches.iter().chain(it)));
    let (mut rest, table) = (nest.clone(), tables.buffers.len());
    let first = tables.store_ahead(&mut rest, &[product], &order);
    let [straight, turned] =
        [order, turned].map(|it| NodeKind::Load(Address::in_table(table, &it, &nest.sizes)));
    if image == product {
        // A node may use only earlier ones, so the new ones are made apart, and then go first.
        let mut either = Nest { nodes: Vec::new(), ..rest.clone() };
        let loads =
            [straight, turned].map(|it| either.push(nest.nodes[product].dtype, nest.axes, it));
        let choice = by_half(&mut either, [row, column], loads);
        let shift = rest.prepend(either.nodes);
        rest.rename_nodes(|id| if id == product + shift { choice } else { id });
    } else {
        rest.nodes[image].kind = turned;
    }
    rest.prune();
    Some([first, rest])
}

/// The same nest, but where it stores a product that is its own transpose, zeros above the diagonal.
pub(super) fn lower_half(nest: &Nest) -> Nest {
    let mut half = nest.clone();
    let (product, dtype) = (nest.sinks[0].value, nest.nodes[nest.sinks[0].value].dtype);
    let Some(sides) = sides(nest, product).filter(|&it| nest.mirrors([product; 2], it)) else {
        return half;
    };
    let zero = half.push(dtype, AxisSet::EMPTY, NodeKind::Number(Number::Int(0), None));
    half.sinks[0].value = by_half(&mut half, sides, [product, zero]);
    half
}

/// A new node that is the first of two where `column <= row`, and else the second.
fn by_half(nest: &mut Nest, [row, column]: [Axis; 2], [lower, upper]: [NodeId; 2]) -> NodeId {
    let positions = [column, row].map(|it| {
        nest.push(DType::I64, AxisSet::of(it), NodeKind::Position(Affine::axis(it).into()))
    });
    let is_lower = nest.push_call(library::at_most(), &positions);
    nest.push_call(
        library::function(Op::Select, nest.nodes[lower].dtype),
        &[is_lower, lower, upper],
    )
}
