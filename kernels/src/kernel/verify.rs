//! Checks the rules that a [`Kernel`] states. The `unsafe` loops of every device trust them.

use super::{
    AxisSet, BufferId, Carry, Course, Function, Kernel, Locate, Node, NodeId, NodeKind, Position,
    Sink,
};
use crate::DType;
use crate::body::Instruction;
use crate::ir::{Family, ensure};

impl<A: Locate> Kernel<A> {
    /// The first rule that it breaks, if any, given each buffer's dtype.
    pub fn verify(&self, dtype_of: impl Fn(BufferId) -> DType) -> Result<(), String> {
        ensure!(!self.sizes.contains(&0), "an axis is empty");
        ensure!(self.axes.covers(self.rows), "the rows leave the box");
        for (id, node) in self.nodes.iter().enumerate() {
            let verdict = self.verify_node(id, node, &dtype_of);
            verdict.map_err(|fault| format!("node {id} {fault}"))?;
        }
        for (at, sink) in self.sinks.iter().enumerate() {
            let verdict = self.verify_sink(sink, dtype_of(sink.place.buffer()));
            verdict.map_err(|fault| format!("sink {at} {fault}"))?;
        }
        Ok(())
    }

    fn verify_node(
        &self,
        id: NodeId,
        node: &Node<A>,
        dtype_of: impl Fn(BufferId) -> DType,
    ) -> Result<(), String> {
        let inputs = node.kind.inputs();
        ensure!(inputs.iter().all(|&input| input < id), "uses a later one");
        ensure!(node.dtype == node.dtype.compute(), "computes in a half");
        ensure!(node.axes.iter().all(|axis| axis < self.sizes.len()), "has an axis with no size");
        let mut axes = node.axes;
        match &node.kind {
            NodeKind::Number(..) | NodeKind::Carried => {}
            NodeKind::Position(position) => self.verify_position(position, axes)?,
            NodeKind::Load(place) => {
                ensure!(dtype_of(place.buffer()).compute() == node.dtype, "loads another dtype");
                place.positions().try_for_each(|position| self.verify_position(position, axes))?;
            }
            NodeKind::Apply(function, arguments) => {
                self.verify_call(function, &inputs, node.dtype)?;
                let mut uniform = arguments.iter().filter(|input| input.uniform);
                ensure!(
                    uniform.all(|input| self.nodes[input.node].axes.is_empty()),
                    "takes a varying input for uniform"
                );
            }
            NodeKind::Reduce(reduce) => {
                ensure!(!reduce.over.is_empty(), "binds no axis");
                let is_position =
                    matches!(reduce.course, Some(Course::Ranks { gives_position: true, .. }));
                let dtype = if is_position { DType::I64 } else { self.nodes[reduce.input].dtype };
                ensure!(dtype == node.dtype, "merges another dtype");
                if reduce.course.is_some() && axes.covers(reduce.over) {
                    ensure!(
                        self.axes - self.rows == reduce.over,
                        "is a sequence that the rows do not suit"
                    );
                }
                reduce
                    .steps()
                    .iter()
                    .flat_map(|steps| &steps.state)
                    .try_for_each(|it| self.verify_carry(it, reduce.over))?;
                let can_keep_order = reduce.over.len() == 1 && reduce.share.is_none();
                ensure!(can_keep_order || !reduce.in_fixed_order, "cannot keep its order");
                if let (Some(rebase), Some((own, leads))) = (&reduce.rebase, inputs.split_last()) {
                    self.verify_call(
                        &rebase.function,
                        &[&[*own], leads, leads].concat(),
                        node.dtype,
                    )?;
                }
                axes |= reduce.over;
            }
        }
        ensure!(
            inputs.iter().all(|&input| axes.covers(self.nodes[input].axes)),
            "lacks an input's axis"
        );
        Ok(())
    }

    fn verify_carry(&self, carry: &Carry, along: AxisSet) -> Result<(), String> {
        let [carried, start, next] =
            [carry.carried, carry.start, carry.next].map(|id| &self.nodes[id]);
        ensure!(matches!(carried.kind, NodeKind::Carried), "carries what is no state");
        ensure!([start.dtype, next.dtype] == [carried.dtype; 2], "changes the dtype of its state");
        let fits =
            carried.axes.covers(next.axes | along) && (carried.axes - along).covers(start.axes);
        ensure!(fits, "has a state that lacks an axis");
        Ok(())
    }

    fn verify_sink(&self, sink: &Sink<A>, stored: DType) -> Result<(), String> {
        let value = &self.nodes[sink.value];
        ensure!(sink.axes == self.axes || sink.axes == self.rows, "has axes of its own");
        ensure!(sink.axes.covers(value.axes), "lacks an axis of its value");
        // A scatter may collect its totals in a wider type.
        ensure!(sink.scatter.is_some() || stored.compute() == value.dtype, "stores another dtype");
        let is_alone = self.sinks.len() == 1 && !self.reads(sink.place.buffer());
        ensure!(is_alone || sink.scatter.is_none(), "scatters beside another use of memory");
        sink.place.positions().try_for_each(|position| self.verify_position(position, sink.axes))
    }

    fn verify_position(&self, position: &Position, axes: AxisSet) -> Result<(), String> {
        ensure!(axes.covers(position.affine.axes()), "lacks an axis of a position");
        let is_integer = |input: NodeId| self.nodes[input].dtype.family() == Family::Integer;
        ensure!(position.inputs().all(is_integer), "looks up what is no integer");
        Ok(())
    }

    fn verify_call(
        &self,
        function: &Function,
        inputs: &[NodeId],
        result: DType,
    ) -> Result<(), String> {
        ensure!(function.dtype() == result, "has another dtype than its body");
        for instruction in function.body {
            if let Instruction::Input(place, _, ty) = *instruction {
                let given = inputs.get(place).map(|&input| self.nodes[input].dtype);
                ensure!(given == Some(function.dtypes[ty].compute()), "has a wrong input {place}");
            }
        }
        Ok(())
    }
}
