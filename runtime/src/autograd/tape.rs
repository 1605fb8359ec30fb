//! The tape entry of a formula: what it keeps, and how it runs backward.

use super::history::Record;
use super::{History, enabled};
use crate::launch::{Call, Route};
use crate::operand::{Argument, Data};
use crate::streaming::{Executor, FileView};
use crate::tensor::RawTensor;
use crate::{Error, ErrorKind, Result};
use std::sync::Arc;
use tensor_fn_kernels::Dims;
use tensor_fn_kernels::kernel::Instance;
use tensor_fn_kernels::plan::{Goal, Operand, Plan};
use tensor_fn_kernels::program::{Program, TensorId};

pub(crate) struct Tape {
    program: &'static Program,
    instance: &'static Instance,
    operands: Vec<Operand>,
    route: Route,
    tracked: Vec<TensorId>,
    /// The entry's outputs, each with the operands that its gradient reaches.
    outputs: Vec<(TensorId, Vec<TensorId>)>,
    /// Whether the backward pass must run on the forward pass's device.
    stays: bool,
    kept_operands: Vec<(TensorId, RawTensor)>,
    kept_files: Vec<(TensorId, FileView)>,
    /// The shape of each padded operand's data.
    unpadded: Vec<(TensorId, Dims)>,
    saved: Vec<(TensorId, RawTensor)>,
}

/// The operands whose gradients this call must be able to give.
pub(crate) fn tracked_operands(
    program: &Program,
    arguments: &[Argument<'_>],
) -> Result<Vec<TensorId>> {
    if !enabled() {
        return Ok(Vec::new());
    }
    let is_leaf = |target: &TensorId| arguments[*target].tensor().is_some_and(RawTensor::is_leaf);
    if let Some(target) = program.updates.iter().map(|update| update.0).find(is_leaf) {
        let name = &program.tensors[target].name;
        return Err(Error::new(
            ErrorKind::Gradient,
            format!("cannot update `{name}`, a leaf that requires a gradient: do it in `no_grad`"),
        ));
    }
    let operands = program.gradients.iter().map(|gradient| gradient.0);
    Ok(operands
        .filter(|&at| arguments[at].tensor().is_some_and(RawTensor::requires_grad))
        .collect())
}

impl Tape {
    /// Keeps the operands that the gradients read; none if no gradient can flow.
    pub(crate) fn begin(call: &Call<'_>, plan: &Plan) -> Result<Option<Self>> {
        let Call { program, instance, goal: Goal::Results { tracked }, .. } = *call else {
            return Ok(None);
        };
        let is_float = |tensor: TensorId| instance.dtypes[program.tensors[tensor].ty].is_float();
        let outputs: Vec<_> =
            plan.differentiable.iter().filter(|at| is_float(at.0)).cloned().collect();
        if outputs.is_empty() {
            return Ok(None);
        }
        check_copies(call, plan)?;
        let (mut kept_operands, mut kept_files) = (Vec::new(), Vec::new());
        for &operand in &plan.saved_operands {
            let argument = call.argument(operand).expect("a forward pass has every operand");
            if let Some(tensor) = argument.tensor() {
                kept_operands.push((operand, tensor.detached()));
            } else if let Some(view) = argument.view() {
                kept_operands.push((operand, view.copy_to(&view.device())?));
            } else if let Some(file) = argument.file() {
                kept_files.push((operand, file.for_tape()));
            }
        }
        let padded = call.given.iter().filter(|given| given.1.padded.is_some());
        Ok(Some(Self {
            program,
            instance,
            operands: call.operands.to_vec(),
            route: call.route.clone(),
            tracked: tracked.to_vec(),
            outputs,
            stays: plan.recomputes_exactly,
            kept_operands,
            kept_files,
            unpadded: padded.map(|&(at, argument)| (at, argument.stored_shape().into())).collect(),
            saved: Vec::new(),
        }))
    }

    pub(crate) fn with_saved(self, saved: Vec<(TensorId, RawTensor)>) -> Self {
        Self { saved, ..self }
    }

    fn backward(&self, seeds: &[Option<RawTensor>], wanted: &[usize]) -> Result<Vec<RawTensor>> {
        let tracked: Vec<_> = wanted.iter().map(|&source| self.tracked[source]).collect();
        let seeds =
            self.outputs.iter().zip(seeds).filter_map(|(output, seed)| {
                Some((self.program.seed_of(output.0)?, seed.as_ref()?))
            });
        let saved = self.saved.iter().map(|(tensor, data)| (*tensor, data));
        let at_hand: Vec<_> = seeds.chain(saved).collect();
        let operands = self.kept_operands.iter().map(|(operand, data)| (*operand, data));
        let arguments: Vec<_> = (operands.chain(at_hand.iter().copied()))
            .map(|(tensor, data)| (tensor, Argument::new(Data::Tensor(data))))
            .chain(self.kept_files.iter().map(|(at, file)| (*at, Argument::new(Data::File(file)))))
            .collect();
        let at_hand: Vec<_> = at_hand.iter().map(|given| given.0).collect();
        let call = Call {
            program: self.program,
            instance: self.instance,
            operands: &self.operands,
            goal: Goal::Gradients { tracked: &tracked, at_hand: &at_hand, unrounded: &[] },
            given: arguments.iter().map(|(tensor, argument)| (*tensor, argument)).collect(),
            route: &self.route.backward(self.stays),
        };
        let mut gradients = call.run(&*call.plan()?)?.outputs;
        for (gradient, operand) in gradients.iter_mut().zip(&tracked) {
            if let Some((_, shape)) = self.unpadded.iter().find(|padded| padded.0 == *operand) {
                gradient.layout.shape = shape.clone();
                *gradient = gradient.to_contiguous()?;
            }
        }
        Ok(gradients)
    }
}

/// Refuses to copy more borrowed memory onto the tape than the executor's budget.
fn check_copies(call: &Call<'_>, plan: &Plan) -> Result<()> {
    let Some(budget) = call.route.executor.as_ref().and_then(Executor::budget) else {
        return Ok(());
    };
    let mut bytes = 0;
    for &operand in &plan.saved_operands {
        let view = call.argument(operand).and_then(Argument::view);
        bytes += view.map_or(0, |view| view.layout.len() * view.dtype.size());
        if bytes > budget {
            let message = format!(
                "the gradient needs `{}`, which is borrowed, and {bytes} bytes of copies would \
                 pass the budget of {budget}: make it a `Tensor` or an `NpyFile`, which are kept \
                 without a copy",
                call.program.tensors[operand].name
            );
            return Err(Error::new(ErrorKind::Budget, message));
        }
    }
    Ok(())
}

/// Gives a finished call's results and targets their histories.
pub(crate) fn record(
    tape: Option<Tape>,
    program: &Program,
    arguments: &mut [Argument<'_>],
    results: &mut [RawTensor],
) {
    let entry = tape.map(|tape| {
        let history = |&operand: &TensorId| arguments[operand].tensor()?.history.clone();
        let sources = tape.tracked.iter().filter_map(history).collect();
        let place = |operand: &TensorId| tape.tracked.iter().position(|at| at == operand);
        let reaches =
            tape.outputs.iter().map(|at| at.1.iter().filter_map(place).collect()).collect();
        let outputs: Vec<_> = tape.outputs.iter().map(|output| output.0).collect();
        let backward = Arc::new(move |seeds: &_, wanted: &_| tape.backward(seeds, wanted));
        (History::entry(Record { sources, reaches, backward }), outputs)
    });
    let history_of = |tensor: TensorId| {
        let (first, outputs) = entry.as_ref()?;
        Some(first.sibling(outputs.iter().position(|&output| output == tensor)?))
    };
    for (result, &tensor) in results.iter_mut().zip(&program.results) {
        result.history = history_of(tensor);
    }
    for &(target, last) in &program.updates {
        // An update is a new value under an old name, but a leaf stays a leaf.
        if let Data::TensorMut(tensor) = &mut arguments[target].data
            && !tensor.is_leaf()
        {
            tensor.history = history_of(last);
        }
    }
}
