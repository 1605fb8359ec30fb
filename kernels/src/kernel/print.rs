//! Writes a kernel back as a formula, in the language's own notation.

use super::{
    Access, Axis, AxisSet, Buffer, Course, Function, Kernel, NodeId, NodeKind, Position, Rebase,
    Reduce,
};
use crate::body::{Conversion, Instruction};
use crate::{DType, Merge, Number, Op};
use rustc_hash::FxHashMap;

/// An expression, and how tightly its outermost operator binds.
#[derive(Clone)]
struct Printed(String, u8);

const ATOM: u8 = 13;
const PREFIX: u8 = 12;
const CAST: u8 = 11;

impl Printed {
    fn binding_at_least(&self, strength: u8) -> String {
        if self.1 >= strength { self.0.clone() } else { format!("({})", self.0) }
    }
}

fn infix(op: Op) -> Option<(&'static str, u8)> {
    Some(match op {
        Op::Mul => ("*", 10),
        Op::Div => ("/", 10),
        Op::Rem => ("%", 10),
        Op::Add => ("+", 9),
        Op::Sub => ("-", 9),
        Op::Shl => ("<<", 8),
        Op::Shr => (">>", 8),
        Op::BitAnd => ("&", 7),
        Op::BitXor => ("^", 6),
        Op::BitOr => ("|", 5),
        Op::Eq => ("==", 4),
        Op::Ne => ("!=", 4),
        Op::Lt => ("<", 4),
        Op::Le => ("<=", 4),
        Op::Gt => (">", 4),
        Op::Ge => (">=", 4),
        Op::And => ("&&", 3),
        Op::Or => ("||", 2),
        _ => return None,
    })
}

fn operation(op: Op, arguments: &[&Printed]) -> Printed {
    match (op, infix(op), arguments) {
        (_, Some((symbol, strength)), [left, right]) => {
            let sides = (left.binding_at_least(strength), right.binding_at_least(strength + 1));
            Printed(format!("{} {symbol} {}", sides.0, sides.1), strength)
        }
        (Op::Neg, _, [x]) => Printed(format!("-{}", x.binding_at_least(ATOM)), PREFIX),
        (Op::Not | Op::BitNot, _, [x]) => Printed(format!("!{}", x.binding_at_least(ATOM)), PREFIX),
        (Op::Select, _, [condition, yes, no]) => {
            Printed(format!("if {} {{ {} }} else {{ {} }}", condition.0, yes.0, no.0), 0)
        }
        _ => {
            Printed(format!("{}({})", op.name(), list(arguments.iter().map(|x| x.0.clone()))), ATOM)
        }
    }
}

fn literal(number: Number, dtype: DType) -> Printed {
    let text = match (number, dtype) {
        (Number::Int(value), DType::Bool) => (value != 0).to_string(),
        (Number::Int(value), _) if dtype.is_float() => format!("{value}.0"),
        (Number::Float(value), _) if dtype.compute() == DType::F32 => format!("{:?}", value as f32),
        _ => number.to_string(),
    };
    let strength = if text.starts_with('-') { PREFIX } else { ATOM };
    Printed(text, strength)
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn index(axis: Axis) -> String {
    ["i", "j", "k", "l", "m", "n"].get(axis).map_or_else(|| format!("i{axis}"), |&name| name.into())
}

fn indexed(name: &str, positions: String) -> String {
    if positions.is_empty() { name.into() } else { format!("{name}[{positions}]") }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    /// One for each buffer.
    names: Vec<String>,
    /// Each name in use, and how many have asked for it.
    taken: FxHashMap<String, usize>,
    nodes: Vec<Printed>,
    statements: Vec<String>,
}

impl Kernel {
    /// What it computes, one statement a line. `names` are for its first nodes. A name that is
    /// taken gets a number, and so a buffer has the same name in each kernel that uses it.
    pub fn formula(&self, buffers: &[Buffer], names: &[Option<&str>]) -> String {
        let mut uses = vec![0; self.nodes.len()];
        let inputs = self.nodes.iter().flat_map(|node| node.kind.inputs());
        inputs.chain(self.roots()).for_each(|input| uses[input] += 1);

        let mut printer = Printer::new(self, buffers, Vec::new());
        for (id, node) in self.nodes.iter().enumerate() {
            let mut text = printer.node(id);
            if uses[id] > 1 && matches!(node.kind, NodeKind::Apply(..) | NodeKind::Reduce(_)) {
                text = printer.temporary(names.get(id).copied().flatten(), text, node.axes);
            }
            printer.nodes.push(text);
        }
        for sink in &self.sinks {
            let (place, value) = (printer.access(&sink.place), &printer.nodes[sink.value].0);
            printer.statements.push(match sink.scatter {
                None => format!("{place} = {value}"),
                Some(Merge::Sum) => format!("{place} += {value}"),
                Some(merge) => format!("{place} = {}({place}, {value})", merge.name()),
            });
        }
        printer.statements.join(";\n")
    }

    /// For each node, what it does to its inputs, which are written `#0`, `#1` and so on.
    pub fn node_labels(&self, buffers: &[Buffer]) -> Vec<String> {
        let blank = vec![Printed(String::new(), ATOM); self.nodes.len()];
        let mut printer = Printer::new(self, buffers, blank);
        let label = |id: NodeId| {
            for (at, input) in self.nodes[id].kind.inputs().into_iter().enumerate() {
                printer.nodes[input].0 = format!("#{at}");
            }
            let text = printer.node(id).0;
            printer.statements.drain(..).chain([text]).collect::<Vec<_>>().join(";\n")
        };
        (0..self.nodes.len()).map(label).collect()
    }
}

impl<'a> Printer<'a> {
    fn new(kernel: &'a Kernel, buffers: &[Buffer], nodes: Vec<Printed>) -> Self {
        let (names, taken, statements) = Default::default();
        let mut printer = Self { kernel, names, taken, nodes, statements };
        printer.names = buffers.iter().map(|buffer| printer.take_name(buffer.name)).collect();
        for node in &kernel.nodes {
            if let NodeKind::Number(_, Some(operand)) = &node.kind {
                printer.take_name(operand.name);
            }
        }
        printer
    }

    fn take_name(&mut self, wanted: &str) -> String {
        match *self.taken.entry(wanted.into()).and_modify(|count| *count += 1).or_insert(1) {
            1 => wanted.into(),
            count => self.take_name(&format!("{wanted}_{count}")),
        }
    }

    fn node(&mut self, id: NodeId) -> Printed {
        let node = &self.kernel.nodes[id];
        match &node.kind {
            NodeKind::Number(number, None) => literal(*number, node.dtype),
            NodeKind::Number(_, Some(operand)) => Printed(operand.name.into(), ATOM),
            NodeKind::Position(position) => self.position(position),
            NodeKind::Load(access) => Printed(self.access(access), ATOM),
            NodeKind::Apply(function, inputs) => {
                let inputs = inputs.iter().map(|input| self.nodes[input.node].clone());
                self.body(function, &inputs.collect::<Vec<_>>(), node.axes)
            }
            NodeKind::Carried => Printed(self.take_name("s"), ATOM),
            NodeKind::Reduce(reduce @ Reduce { course: Some(course), .. }) => {
                Printed(self.course(course, reduce, node.axes), ATOM)
            }
            NodeKind::Reduce(reduce) => {
                let over = list(reduce.over.iter().map(index));
                let reduced = |merge: Merge, term: &Printed| {
                    Printed(format!("{}(|{over}| {})", merge.name(), term.0), ATOM)
                };
                let mut term = self.nodes[reduce.input].clone();
                // A rebased component reads as the second pass that it spares.
                if let Some(Rebase { function, leads }) = &reduce.rebase {
                    let points = leads.iter().map(|lead| self.nodes[lead.1].clone());
                    let wholes = leads.iter().map(|lead| reduced(lead.0, &self.nodes[lead.1]));
                    let inputs: Vec<_> = [term].into_iter().chain(points).chain(wholes).collect();
                    term = self.body(function, &inputs, node.axes | reduce.over);
                }
                reduced(reduce.merge, &term)
            }
        }
    }

    fn course(&self, course: &Course, reduce: &Reduce, axes: AxisSet) -> String {
        let (along, text) = (index(reduce.axis()), |id: NodeId| self.nodes[id].0.clone());
        let state = match *course {
            Course::Steps(ref steps) => &steps.state,
            Course::Ranks { is_falling, gives_position } => {
                let (prefix, suffix) = (
                    if gives_position { "arg" } else { "" },
                    if is_falling { "_back" } else { "" },
                );
                return format!("{prefix}nth{suffix}({along}, |{along}| {})", text(reduce.input));
            }
        };
        let [carried, start, next] = [0, 1, 2].map(|part| {
            let items = list(state.iter().map(|it| text([it.carried, it.start, it.next][part])));
            if state.len() > 1 { format!("({items})") } else { items }
        });
        let place = state.iter().position(|it| [it.carried, it.next].contains(&reduce.input));
        let field =
            place.filter(|_| state.len() > 1).map_or(String::new(), |place| format!(".{place}"));
        let name = match state.iter().any(|it| it.carried == reduce.input) {
            _ if !axes.covers(reduce.over) => "fold",
            true => "scan_before",
            false => "scan",
        };
        format!("{name}({start}, |{carried}, {along}| {next}){field}")
    }

    fn temporary(&mut self, name: Option<&str>, text: Printed, axes: AxisSet) -> Printed {
        let name = self.take_name(name.unwrap_or(&format!("t{}", self.statements.len())));
        let name = indexed(&name, list(axes.iter().map(index)));
        self.statements.push(format!("let {name} = {}", text.0));
        Printed(name, ATOM)
    }

    fn body(&mut self, function: &Function, inputs: &[Printed], axes: AxisSet) -> Printed {
        let mut uses = vec![0; function.body.len()];
        for instruction in function.body {
            if let Instruction::Op(_, arguments, _) = instruction {
                arguments.iter().for_each(|&argument| uses[function.origin(argument)] += 1);
            }
        }
        let mut printed: Vec<Printed> = Vec::with_capacity(function.body.len());
        for (at, instruction) in function.body.iter().enumerate() {
            let dtype = function.dtypes[instruction.ty()];
            let cast = |from: &Printed, to| {
                Printed(format!("{} as {to}", from.binding_at_least(CAST)), CAST)
            };
            let mut text = match *instruction {
                _ if function.origin(at) != at => printed[function.origin(at)].clone(),
                Instruction::Input(input, ..) => inputs[input].clone(),
                Instruction::Literal(number, _) => literal(number, dtype),
                Instruction::Op(op, arguments, _) => {
                    operation(op, &arguments.iter().map(|&at| &printed[at]).collect::<Vec<_>>())
                }
                Instruction::Convert(Conversion::Cast, from, _) => cast(&printed[from], dtype),
                Instruction::Convert(_, from, _) => cast(&printed[from], dtype.compute()),
            };
            if uses[at] > 1 && text.0.contains(['(', '*', '/', '+', '-', '%', '{', '<', '>', '=']) {
                text = self.temporary(None, text, axes);
            }
            printed.push(text);
        }
        printed.pop().expect("a body has a result")
    }

    fn access(&self, access: &Access) -> String {
        let positions = list(access.positions.iter().map(|position| self.position(position).0));
        indexed(&self.names[access.buffer], positions)
    }

    fn position(&self, position: &Position) -> Printed {
        let steps =
            position.affine.steps.iter().map(|&(axis, step)| (Printed(index(axis), ATOM), step));
        let lookups =
            position.lookups.iter().map(|&(node, factor)| (self.nodes[node].clone(), factor));
        let integer = |value: i128| literal(Number::Int(value), DType::I64);
        let terms = lookups.chain(steps).map(|(term, factor)| match factor {
            1 => term,
            _ => operation(Op::Mul, &[&integer(factor.into()), &term]),
        });
        let constant = i128::from(position.affine.constant);
        match terms.reduce(|sum, term| operation(Op::Add, &[&sum, &term])) {
            None => integer(constant),
            Some(sum) if constant == 0 => sum,
            Some(sum) if constant < 0 => operation(Op::Sub, &[&sum, &integer(-constant)]),
            Some(sum) => operation(Op::Add, &[&sum, &integer(constant)]),
        }
    }
}
