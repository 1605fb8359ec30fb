//! A report as a graph.

use super::{KernelReport, Report};
use tensor_fn_kernels::kernel::{Locate, NodeKind};

impl Report {
    /// The optimised graph in Graphviz's language, with a box around each kernel.
    #[doc = example!(doubling!(), r#"assert!(report.to_dot().starts_with("digraph"));"#)]
    pub fn to_dot(&self) -> String {
        let mut lines = vec!["digraph formula {".to_string(), "  node [shape=box];".to_string()];
        for (number, entry) in self.kernels.iter().enumerate() {
            lines.push(format!("  subgraph cluster_{number} {{"));
            lines.push(format!("    label=\"kernel {number}\";"));
            lines.extend(entry.dot_lines(number).into_iter().map(|line| format!("    {line};")));
            lines.push("  }".into());
        }
        lines.push("}\n".into());
        lines.join("\n")
    }
}

impl KernelReport {
    fn dot_lines(&self, number: usize) -> Vec<String> {
        let mut lines = Vec::new();
        let labels = self.listing.kernel.node_labels(&self.listing.buffers);
        for (id, (node, label)) in self.listing.kernel.nodes.iter().zip(labels).enumerate() {
            let style = if matches!(node.kind, NodeKind::Load(_)) { "rounded" } else { "solid" };
            lines.push(format!("k{number}n{id} [label={}, style={style}]", quoted(&label)));
            for (at, input) in node.kind.inputs().into_iter().enumerate() {
                lines.push(format!("k{number}n{input} -> k{number}n{id} [label=\"#{at}\"]"));
            }
        }
        for (id, sink) in self.listing.kernel.sinks.iter().enumerate() {
            let buffer = &self.listing.buffers[sink.place.buffer];
            let label = format!("{}: {} {:?}", buffer.name, buffer.dtype, buffer.shape);
            lines.push(format!("k{number}s{id} [label={}, style=bold]", quoted(&label)));
            let lookups = sink.place.positions().flat_map(|position| position.inputs());
            for input in lookups.chain([sink.value]) {
                lines.push(format!("k{number}n{input} -> k{number}s{id}"));
            }
        }
        lines
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
