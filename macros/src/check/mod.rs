//! Syntax tree to graph. It resolves names, inlines helpers and functions, and checks all that the
//! macro can see. What only Rust can see, it leaves as [`Obligations`].

mod access;
mod call;
mod class;
mod comparison;
mod expression;
mod frame;
mod function;
mod names;
mod obligations;
mod per_element;
mod position;
mod reduction;
mod shapes;
mod signature;
mod statement;
mod suggest;
mod update;
mod variables;

pub use obligations::{Obligations, Witness, WitnessId};
pub use suggest::nearest;
pub use variables::Operand;

use crate::error::{Result, bail};
use crate::ir::{Graph, Interner, TypeId};
use crate::limits;
use crate::syntax::{Block, Name, NamedFunction};
use class::Term;
use frame::Frame;
use names::Names;
use proc_macro2::Span;
use std::collections::HashMap;
use variables::Variable;

/// A formula that has passed the macro's own checks.
#[derive(Default)]
pub struct Checked {
    pub graph: Graph,
    pub obligations: Obligations,
    /// The witness that carries each type.
    pub type_witnesses: HashMap<TypeId, WitnessId>,
    /// The launch's arguments.
    pub operands: Vec<Operand>,
    /// The kind, shape and device of each result. A named function has its signature instead.
    pub result_witnesses: Vec<[WitnessId; 3]>,
    /// The new outputs with their `mut`; none if the results come from a last expression.
    pub outputs: Vec<(Name, Option<Span>)>,
    /// Whether the last expression is a tuple.
    pub tuple: bool,
}

pub fn formula(block: &Block) -> Result<Checked> {
    let mut checker = Checker::default();
    let (names, outputs) = checker.statements(&block.statements, Names::default())?;
    let mut results: Vec<_> =
        outputs.iter().map(|output| checker.slots[output.slot].clone()).collect();
    let mut tuple = false;
    if let Some(last) = checker.last_expression(block, &outputs)? {
        (results, tuple) = checker.last_values(last, &names)?;
    }
    let device = checker.device_witness();
    let mut result_witnesses = Vec::new();
    for result in &results {
        checker.add_result(result)?;
        let shape = checker.obligations.shape_witness(&result.shape);
        result_witnesses.push([checker.type_witness(result.ty), shape, device]);
    }
    let outputs = outputs.into_iter().map(|output| (output.name, output.mutable)).collect();
    Ok(Checked { result_witnesses, outputs, tuple, ..checker.finish() })
}

/// Checks one of `functions`, which may call the others.
pub fn function<'a>(
    definition: &'a NamedFunction,
    functions: &'a [NamedFunction],
) -> Result<Checked> {
    let mut checker = Checker { functions, ..Checker::default() };
    checker.root_function(definition)?;
    Ok(checker.finish())
}

#[derive(Default)]
struct Checker<'a> {
    graph: Graph,
    obligations: Obligations,
    type_witnesses: HashMap<TypeId, WitnessId>,
    operands: Vec<Operand>,
    /// The current value of each operand, temporary and output.
    slots: Vec<Variable>,
    /// Expressions whose dtype is not settled yet.
    terms: Vec<Term>,
    /// Each index's name, and how many others of that name it shadows.
    index_names: Interner<(String, usize)>,
    /// The statement being checked.
    frame: Frame,
    /// The block's functions; none outside such a block.
    functions: &'a [NamedFunction],
    /// The functions being checked, outermost first.
    calls: Vec<&'a NamedFunction>,
    budget: Budget,
}

/// What has been spent against the limits.
#[derive(Default)]
struct Budget {
    operations: usize,
    statements: usize,
    depth: usize,
    /// The source of numbers that are used once.
    serial: usize,
}

impl Budget {
    fn spend(&mut self, span: Span) -> Result<()> {
        self.operations += 1;
        if self.operations > limits::OPERATIONS {
            let limit = limits::OPERATIONS;
            bail!(span, "this formula has more than {limit} operations once inlined: split it up");
        }
        Ok(())
    }

    /// Goes one level deeper. The caller takes one from `depth` when it is done.
    fn descend(&mut self, span: Span) -> Result<()> {
        self.depth += 1;
        if self.depth > limits::NESTING + 1 {
            let limit = limits::NESTING;
            bail!(
                span,
                "this is nested more than {limit} deep once inlined: split it up with `let`"
            );
        }
        self.spend(span)
    }

    fn fresh(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }
}

impl<'a> Checker<'a> {
    /// The device type in which all operands meet.
    fn device_witness(&mut self) -> WitnessId {
        let (obligations, mut device) = (&mut self.obligations, None);
        for (id, &Operand { span, .. }) in self.operands.iter().enumerate() {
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
