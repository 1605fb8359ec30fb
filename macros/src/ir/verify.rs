//! Checks the rules that every pass must leave a graph in.

use super::{Graph, Needs, Node, Reach, ensure};

impl Graph {
    /// The first rule that it breaks, if any. It looks only at what the formula may evaluate.
    pub fn verify(&self) -> Result<(), String> {
        let mut needs = Vec::with_capacity(self.nodes().len());
        for (id, node) in self.nodes().iter().enumerate() {
            let inputs = node.inputs();
            ensure!(inputs.iter().all(|&input| input < id), "{node:?} uses a later node");
            let own = match node {
                Node::Read(read) => Needs::of_place(read.tensor, &read.place),
                Node::Op(op, arguments) => {
                    ensure!(arguments.len() == op.row().parameters.len(), "{node:?} is amiss");
                    Needs::default()
                }
                _ => Needs::default(),
            };
            let own = Needs { indices: self.indices(id) & !super::LEADING, ..own };
            needs.push(inputs.iter().fold(own, |all, &input| all.and(needs[input])));
        }
        let live = Reach::all(self).tensors;
        let mut tensors = self.tensors.iter().enumerate().filter(|&(id, _)| live[id]);
        tensors.try_for_each(|(id, tensor)| tensor.verify(id, |node| needs[node]))
    }
}
