//! The tape entry of a formula: what it keeps, and how it runs backward.

use super::history::{Backward, Record, Wanted};
use super::part::copy_of;
use super::{Argument, Data, History, Part, RawTensor, is_recording};
use crate::exec::{Call, Executor, Route};
use crate::storage::{Array, Location, RawView};
use crate::{Error, ErrorKind, Result};
use std::sync::Arc;
use tensor_fn_kernels::kernel::Instance;
use tensor_fn_kernels::plan::{Crop, Goal, OperandInfo, Plan};
use tensor_fn_kernels::program::{Program, TensorId};

/// A part is copied, instead of shared, if its memory is this many times larger and gets updated.
const LEAST_SAVING: usize = 4;

pub(crate) struct Tape {
    program: &'static Program,
    instance: &'static Instance,
    operands: Vec<OperandInfo>,
    route: Route,
    tracked: Vec<TensorId>,
    /// The entry's outputs.
    outputs: Vec<TensorId>,
    /// Whether the backward pass may run on another device than the forward pass did.
    may_move: bool,
    /// The operands that the gradients read.
    arrays: Vec<(TensorId, Array)>,
    files: Vec<(TensorId, RawView<'static>)>,
    /// The definitions that they read.
    pub(crate) saved: Vec<(TensorId, Array)>,
}

/// The operands whose gradients this call must be able to give.
pub(crate) fn tracked_operands(
    program: &Program,
    arguments: &[Argument<'_>],
) -> Result<Vec<TensorId>> {
    if !is_recording() {
        return Ok(Vec::new());
    }
    let history = |operand: TensorId| arguments[operand].tensor()?.history.as_ref();
    let is_leaf = |&target: &TensorId| history(target).and_then(History::leaf).is_some();
    if let Some(target) = program.updates.iter().map(|update| update.0).find(is_leaf) {
        let name = &program.tensors[target].name;
        return Err(Error::new(
            ErrorKind::Gradient,
            format!("cannot update `{name}`, a leaf that requires a gradient: do it in `no_grad`"),
        ));
    }
    let operands = program.gradients.iter().map(|gradient| gradient.0);
    Ok(operands.filter(|&operand| history(operand).is_some()).collect())
}

impl Tape {
    /// Keeps the operands that the gradients read; none if no gradient can flow.
    pub(crate) fn begin(
        call: &Call<'_>,
        plan: &Plan,
        arguments: &[Argument<'_>],
    ) -> Result<Option<Self>> {
        let Call { program, instance, goal: Goal::Results { tracked }, .. } = *call else {
            return Ok(None);
        };
        let is_float = |&tensor: &TensorId| instance.dtypes[program.tensors[tensor].ty].is_float();
        let outputs: Vec<_> = plan.differentiable.iter().map(|at| at.0).filter(is_float).collect();
        if outputs.is_empty() {
            return Ok(None);
        }
        let (mut arrays, mut files, mut borrowed_bytes) = (Vec::new(), Vec::new(), 0);
        for &operand in &plan.saved_operands {
            let (argument, crop) = (&arguments[operand], plan.crop(operand));
            let Some(view) = argument.view() else { continue };
            if let Location::File(file) = &view.location {
                files.push((operand, file.pinned().view(view.dtype, view.layout.clone())));
            } else if let Some(shared) = shared(argument, crop) {
                arrays.push((operand, shared));
            } else {
                if argument.tensor().is_none() {
                    let len = crop.map_or(view.layout.len(), |crop| crop.shape().iter().product());
                    borrowed_bytes += len * view.dtype.size();
                    check_copies(call, operand, borrowed_bytes)?;
                }
                arrays.push((operand, copy_of(&view, crop)?));
            }
        }
        Ok(Some(Self {
            program,
            instance,
            operands: call.operands.to_vec(),
            route: call.route.clone(),
            tracked: tracked.to_vec(),
            outputs,
            may_move: !plan.recomputes_exactly,
            arrays,
            files,
            saved: Vec::new(),
        }))
    }

    fn backward(&self, seeds: Vec<Option<Array>>, wanted: &[Wanted]) -> Result<Vec<Array>> {
        let Self { program, instance, .. } = *self;
        let dtype = |tensor: TensorId| instance.dtypes[program.tensors[tensor].ty];
        let operand = |wanted: &Wanted| self.tracked[wanted.source];
        let tracked: Vec<_> = wanted.iter().map(operand).collect();
        let terms = wanted.iter().filter(|wanted| wanted.is_term).map(operand);
        let unrounded: Vec<_> = terms.filter(|&at| dtype(at) != dtype(at).compute()).collect();
        let mut rounded = Vec::with_capacity(seeds.len());
        for (&output, seed) in self.outputs.iter().zip(seeds) {
            if let Some((tensor, seed)) = program.seed_of(output).zip(seed) {
                rounded.push((tensor, seed.into_dtype(dtype(output))?));
            }
        }
        let at_hand: Vec<_> = rounded.iter().chain(&self.saved).map(|at| at.0).collect();
        let given = |tensor: TensorId| {
            let array =
                rounded.iter().chain(&self.saved).chain(&self.arrays).find(|at| at.0 == tensor);
            let file = || self.files.iter().find(|at| at.0 == tensor).map(|at| at.1.clone());
            array.map(|at| at.1.as_view()).or_else(file)
        };
        let call = Call {
            program,
            instance,
            operands: &self.operands,
            goal: Goal::Gradients { tracked: &tracked, at_hand: &at_hand, unrounded: &unrounded },
            given: &given,
            route: &self.route.backward(self.may_move),
        };
        // SAFETY: the tape holds what the forward plan said to keep, and nothing is updated.
        let run = || Ok(unsafe { call.run(&*call.plan()?) }?.outputs);
        call.route.peers().map_or_else(run, |peers| peers.together(run))
    }
}

/// A tensor's elements, or a crop of them, in its own memory; none if they are better copied.
///
/// Sharing costs nothing now, but makes the next update copy the whole tensor. In a loop over rows
/// that would happen in each turn, and each copy would stay on the tape.
fn shared(argument: &Argument<'_>, crop: Option<&Crop>) -> Option<Array> {
    let tensor = argument.tensor()?;
    let part = match crop.map(Crop::blocks).as_deref() {
        None => tensor.array.clone(),
        // The plan updates a cropped target in place.
        Some([[region, _]]) if matches!(argument.data, Data::Tensor(_)) => {
            tensor.with_layout(tensor.layout.region(region))
        }
        Some(_) => return None,
    };
    let is_small = part.bytes() <= part.memory.len() / LEAST_SAVING;
    (!(is_small && part.was_copied_on_write)).then_some(part)
}

/// Refuses to copy more borrowed memory onto the tape than the executor's budget.
fn check_copies(call: &Call<'_>, operand: TensorId, bytes: usize) -> Result<()> {
    let budget = call.route.executor.as_ref().and_then(Executor::budget);
    let Some(budget) = budget.filter(|&budget| bytes > budget) else { return Ok(()) };
    let message = format!(
        "the gradient needs `{}`, which is borrowed, and {bytes} bytes of copies would pass the \
         budget of {budget}: make it a `Tensor` or an `NpyFile`, which are kept without a copy",
        call.program.tensors[operand].name
    );
    Err(Error::new(ErrorKind::Budget, message))
}

/// Gives a finished call's results and targets their histories.
pub(crate) fn record(
    tape: Option<Tape>,
    (program, plan): (&Program, &Plan),
    arguments: &mut [Argument<'_>],
    results: &mut [Option<RawTensor>],
) {
    let entry = tape.map(|tape| {
        let source = |&operand: &TensorId| {
            let tensor = arguments[operand].tensor()?;
            let (history, crop) = (tensor.history.as_ref()?, plan.crop(operand).cloned());
            let cropped =
                |crop| history.select(tensor.shape(), |all| Some(all.clone()), Some(crop));
            Some(crop.map_or_else(|| history.clone(), cropped))
        };
        let sources = tape.tracked.iter().filter_map(source).collect();
        let place = |operand: &TensorId| tape.tracked.iter().position(|at| at == operand);
        let reached = plan.differentiable.iter().filter(|at| tape.outputs.contains(&at.0));
        let reaches = reached.map(|at| at.1.iter().filter_map(place).collect()).collect();
        let outputs = tape.outputs.clone();
        let function = Arc::new(move |seeds, wanted: &_| tape.backward(seeds, wanted));
        (
            History::entry(Record { sources, reaches, backward: Backward::Function(function) }),
            outputs,
        )
    });
    let history_of = |tensor: TensorId| {
        let (first, outputs) = entry.as_ref()?;
        Some(first.sibling(outputs.iter().position(|&output| output == tensor)?))
    };
    for (result, &tensor) in results.iter_mut().flatten().zip(&program.results) {
        result.history = history_of(tensor);
    }
    for &(target, last) in &program.updates {
        // An update is a new value under an old name, but a leaf stays a leaf.
        if let Data::TensorMut(tensor) = &mut arguments[target].data
            && tensor.leaf().is_none()
        {
            tensor.history = match (history_of(last), plan.crop(last)) {
                (new @ Some(_), Some(crop)) => {
                    let part = Part::new(tensor.shape(), Some(crop.clone()));
                    History::patched(tensor.history.take(), new, part)
                }
                (new, _) => new,
            };
        }
    }
}
