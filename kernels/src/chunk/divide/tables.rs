//! Rewrites for parts that would write the same elements: each writes its row of a table instead,
//! and a second kernel merges the rows.

use super::Divider;
use super::part::{lens, reach, whole};
use crate::DType;
use crate::chunk::Region;
use crate::chunk::accumulate::whole_box;
use crate::chunk::window::moved;
use crate::cpu::library;
use crate::kernel::{
    Access, Affine, AxisSet, Buffer, BufferId, Input, Kernel, Node, NodeKind, Position, Reduce,
    Sink,
};

impl Divider {
    /// For a reduction: a table for each component of its state.
    pub(super) fn through_partials(&mut self, kernel: &Kernel, parts: usize) -> [Kernel; 2] {
        let (state, axes) = (self.cuttable(kernel).partials, kernel.axes);
        let shape = kernel.table_shape(&axes.iter().collect::<Vec<_>>());
        let (mut own, mut merge) = (kernel.clone(), kernel.clone());
        let row = merge.sizes.len();
        let over = AxisSet::of(row);
        merge.sizes.push(parts);

        let mut loads = Vec::new();
        own.sinks.clear();
        for (reduce, _) in &state.components {
            let dtype = kernel.nodes[reduce.input].dtype;
            let element = whole_box(self.add_table(dtype, parts, &shape), axes);
            let load = NodeKind::Load(in_row(Affine::axis(row), element.clone()));
            loads.push(Node { dtype, axes: axes | over, kind: load });
            let place = in_row(Affine::default(), element);
            own.sinks.push(Sink { axes, place, value: own.nodes.len(), scatter: None });
            own.nodes.push(Node { dtype, axes, kind: NodeKind::Reduce(reduce.clone()) });
        }
        own.prune();
        assert_eq!(own.sizes, kernel.sizes, "the axis to split must keep its number");

        let shift = merge.prepend(loads);
        for &(id, component) in &state.members {
            let (reduce, leads) = &state.components[component];
            let mut of_rows = Reduce { over, limit: None, ..reduce.clone() };
            let loads = leads.iter().chain([&component]);
            of_rows.inputs_mut().zip(loads).for_each(|(input, &load)| *input = load);
            merge.nodes[id + shift].kind = NodeKind::Reduce(of_rows);
        }
        merge.prune();
        [own, merge]
    }

    /// The places that a scatter can reach; none for any other kernel.
    pub(super) fn scattered_region(&self, kernel: &Kernel) -> Option<Region> {
        let sink = kernel.sinks.first().filter(|sink| sink.scatter.is_some())?;
        reach(&sink.place, &whole(&kernel.sizes), &self.buffers()[sink.place.buffer].shape)
    }

    /// For a scatter: a copy of those places for each part, in which halves stay unrounded.
    pub(super) fn through_copies(&mut self, kernel: &Kernel, parts: usize) -> [Kernel; 2] {
        let region = self.scattered_region(kernel).expect("it is a scatter that has places");
        let (mut own, shape) = (kernel.clone(), lens(&region));
        let sink = &mut own.sinks[0];
        let (dtype, merge) = (kernel.nodes[sink.value].dtype, sink.scatter.expect("it scatters"));
        let (axes, over) = ((0..shape.len()).collect(), AxisSet::of(shape.len()));
        let table = self.add_table(dtype, parts, &shape);

        let mut place = whole_box(sink.place.buffer, axes);
        for (axis, range) in region.iter().enumerate() {
            place.positions[axis].affine.constant = range.start as i64;
            let scattered = &mut sink.place.positions[axis].affine;
            scattered.constant = moved(scattered.constant, -(range.start as i128));
        }
        sink.place = in_row(Affine::default(), Access { buffer: table, ..sink.place.clone() });

        let rows = NodeKind::Load(in_row(Affine::axis(shape.len()), whole_box(table, axes)));
        let inputs = [2, 1].map(|node| Input { node, uniform: false }).into_iter().collect();
        let merged = NodeKind::Apply(library::function(merge.op(), dtype), inputs);
        let nodes = vec![
            Node { dtype, axes: axes | over, kind: rows },
            Node { dtype, axes, kind: NodeKind::Reduce(Reduce::new(merge, over, 0)) },
            Node { dtype, axes, kind: NodeKind::Load(place.clone()) },
            Node { dtype, axes, kind: merged },
        ];
        let sinks = vec![Sink { axes, place, value: 3, scatter: None }];
        [own, Kernel { sizes: [&shape[..], &[parts]].concat(), axes, rows: axes, nodes, sinks }]
    }

    fn add_table(&mut self, dtype: DType, parts: usize, row: &[usize]) -> BufferId {
        self.planner.add(Buffer::contiguous("partial", dtype, 0, &[&[parts], row].concat()), None)
    }
}

fn in_row(row: Affine, mut element: Access) -> Access {
    element.positions.insert(0, Position::from(row));
    element
}
