//! Syntax tree to graph. It resolves names, inlines helpers and functions, and checks all that the
//! macro can see. What only rustc can see, it leaves as [`Obligations`].
//!
//! Each file adds the methods for one part of the language to `Checker`, and shares the imports here.

mod access;
mod call;
mod class;
mod comparison;
mod derivatives;
mod edges;
mod expression;
mod frame;
mod function;
mod names;
mod obligations;
mod order;
mod per_element;
mod position;
mod random;
mod ranges;
mod recurrence;
mod reduction;
mod rows;
mod running;
mod shapes;
mod signature;
mod statement;
mod suggest;
mod tuples;
mod update;
mod variables;

pub use obligations::{Obligations, Witness, WitnessId};
pub use suggest::nearest;
pub use variables::RustOperand;

use crate::error::{Error, Result, bail, count};
use crate::ir::{self, DType, Family, Graph, Index, Interner, Node, NodeId, Number, Op};
use crate::ir::{Position, Read, ReductionRow, Rule, Scope, Source, TensorId, TypeId};
use crate::limits;
use crate::syntax::{Block, Expr, ExprKind, Name, NamedFunction, Range, Subscripts};
use class::{Demand, Draft, DraftId, DraftKind, PlainInteger};
use frame::Purpose;
use function::Call;
use names::{Binding, Names, RustValue};
use proc_macro2::Span;
use shapes::{AxisSize, FrontAxes, Shape};
use signature::SignatureAxes;
use statement::Values;
use std::collections::HashMap;
use variables::{SlotId, Variable};

/// A formula that has passed the macro's own checks.
#[derive(Default)]
pub struct Checked {
    pub graph: Graph,
    pub obligations: Obligations,
    /// The witness that carries each type.
    pub type_witnesses: HashMap<TypeId, WitnessId>,
    /// The launch's arguments.
    pub operands: Vec<RustOperand>,
    /// The kind, shape and device of each result. A named function has its signature instead.
    pub result_witnesses: Vec<[WitnessId; 3]>,
    /// Whether the last expression is a tuple.
    pub tuple: bool,
}

pub fn formula(block: &Block) -> Result<Checked> {
    let (mut checker, Values { items, tuple }) =
        Checker::run(&[], |checker| checker.block(block, Names::default(), &[]))?;
    let device = checker.device_witness();
    let mut result_witnesses = Vec::new();
    for (result, _) in &items {
        checker.add_result(result, block.last.is_none())?;
        let shape = checker.obligations.shape_witness(&result.shape);
        result_witnesses.push([checker.type_witness(result.ty), shape, device]);
    }
    Ok(Checked { result_witnesses, tuple, ..checker.finish() })
}

/// Checks one of `functions`, which may call the others.
pub fn function(own: usize, functions: &[NamedFunction]) -> Result<Checked> {
    let (checker, ()) = Checker::run(functions, |checker| checker.root_function(&functions[own]))?;
    Ok(checker.finish())
}

#[derive(Default)]
struct Checker<'a> {
    graph: Graph,
    obligations: Obligations,
    type_witnesses: HashMap<TypeId, WitnessId>,
    operands: Vec<RustOperand>,
    /// The current value of each operand, temporary and output.
    slots: Vec<Variable>,
    /// Expressions whose dtype is not settled yet.
    drafts: Vec<Draft>,
    /// Each index's name, and how many others of that name it shadows.
    index_names: Interner<(String, usize)>,
    /// The statement being checked.
    frame: frame::Frame,
    /// The block's functions; none outside such a block.
    functions: &'a [NamedFunction],
    /// The functions being checked, outermost first.
    calls: Vec<&'a NamedFunction>,
    /// The indices that the current expression has named so far.
    mentions: ir::Indices,
    /// Each call of a helper, a function or `rand`: the copy that it stands in, and its name there.
    copies: Interner<(usize, *const Name)>,
    variables: derivatives::Variables,
    /// The values of indices that count from a moving start, as the sums that they are.
    sums: HashMap<NodeId, Position>,
    /// The recurrences whose steps are being checked.
    steps: Vec<ir::Sequence>,
    usage: Usage,
}

/// How much of each limit has been used.
#[derive(Default)]
struct Usage {
    operations: usize,
    statements: usize,
    depth: usize,
    serial: usize,
}

impl Usage {
    /// Counts an operation, and goes one level deeper. The caller takes one from `depth` afterwards.
    fn descend(&mut self, span: Span) -> Result<()> {
        use limits::{NESTING, OPERATIONS};
        (self.depth, self.operations) = (self.depth + 1, self.operations + 1);
        if self.depth > NESTING + 1 {
            bail!(span, "once inlined, this is nested more than {NESTING} deep: use `let`");
        } else if self.operations > OPERATIONS {
            bail!(span, "this has more than {OPERATIONS} operations once inlined: split it up");
        }
        Ok(())
    }

    /// A number that has not been given before.
    fn fresh(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }
}

impl<'a> Checker<'a> {
    /// Checks a second time if the first has found temporaries that derivatives are taken by.
    fn run<T>(
        functions: &'a [NamedFunction],
        check: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<(Self, T)> {
        let mut checker = Self { functions, ..Self::default() };
        let mut checked = check(&mut checker)?;
        if let Some(variables) = checker.variables.for_second_check() {
            checker = Self { functions, variables, ..Self::default() };
            checked = check(&mut checker)?;
        }
        Ok((checker, checked))
    }

    /// A number for a call within the copy that `names` belong to, which is the same whenever that
    /// call is checked.
    fn copy_for(&mut self, call: &Name, names: &Names<'a>) -> usize {
        1 + self.copies.intern((names.copy, call))
    }

    /// The device type in which all operands meet.
    fn device_witness(&mut self) -> WitnessId {
        let (obligations, mut device) = (&mut self.obligations, None);
        for (id, &RustOperand { span, .. }) in self.operands.iter().enumerate() {
            let next = obligations.add(Witness::OfOperand("device", id), span);
            device = Some(device.map_or(next, |met| obligations.check("meet", &[met, next], span)));
        }
        device.unwrap_or_else(|| obligations.derive("anywhere", &[]))
    }

    fn finish(mut self) -> Checked {
        for operand in &self.operands {
            let last = self.slots[operand.slot].tensor;
            if last != operand.tensor {
                self.graph.updates.push((operand.tensor, last));
            }
        }
        for ty in 0..self.graph.types.len() {
            self.type_witness(ty);
        }
        let Self { graph, obligations, type_witnesses, operands, .. } = self;
        Checked { graph, obligations, type_witnesses, operands, ..Checked::default() }
    }
}

#[cfg(test)]
mod tests;
