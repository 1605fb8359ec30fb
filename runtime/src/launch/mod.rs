//! Runs one call of the macro. Types end here: below, shapes are slices and dtypes are values.

mod across;
mod direct;
mod part;
mod repeated;

pub(crate) use part::copy_part;

use crate::autograd::{self, Argument, Data, RawTensor, Tape};
use crate::backend::Device;
use crate::exec::{Call, Computed, Executor, Route};
use crate::{Result, explain, scope};
use std::time::{Duration, Instant};
use tensor_fn_kernels::kernel::Instance;
use tensor_fn_kernels::plan::{Goal, OperandInfo};
use tensor_fn_kernels::program::Program;

/// Runs a program on its operands, and gives its `N` results.
///
/// # Safety
/// The macro wrote the program and its instance together, for arguments of these dtypes and kinds.
/// Each target among them is borrowed mutably.
#[inline]
pub unsafe fn launch<const N: usize>(
    program: &'static Program,
    instance: &'static Instance,
    arguments: &mut [Argument<'_>],
) -> Result<[RawTensor; N]> {
    let (formula, mut results) = (Formula { program, instance }, [const { None }; N]);
    if arguments.iter().any(|argument| argument.whole.is_some()) {
        part::with_parts(program, arguments, &mut |arguments| {
            formula.run(arguments, &mut results)
        })?;
    } else {
        formula.run(arguments, &mut results)?;
    }
    Ok(results.map(|result| result.expect("a program gives each of its results")))
}

/// Only [`launch`] makes one, so its methods can rely on what that was promised.
#[derive(Clone, Copy)]
struct Formula {
    program: &'static Program,
    instance: &'static Instance,
}

type Results<'a> = &'a mut [Option<RawTensor>];

/// The operands that are bound to a device.
fn placed(arguments: &[Argument<'_>]) -> impl Iterator<Item = (usize, Device)> + Clone {
    arguments.iter().enumerate().filter_map(|(at, one)| Some((at, one.device()?)))
}

fn has_file(arguments: &[Argument<'_>]) -> bool {
    arguments.iter().any(Argument::is_file)
}

impl Formula {
    #[inline]
    fn run(self, arguments: &mut [Argument<'_>], results: Results<'_>) -> Result<()> {
        let has_run = match scope::is_any_open() {
            false => {
                direct::run(self, arguments, results)? || repeated::run(self, arguments, results)?
            }
            true => self.run_directly_in_scope(arguments, results)?,
        };
        if has_run { Ok(()) } else { across::run(self, arguments, results) }
    }

    fn run_directly_in_scope(
        self,
        arguments: &mut [Argument<'_>],
        results: Results<'_>,
    ) -> Result<bool> {
        if Executor::installed().is_some() {
            return Ok(false);
        }
        let Some(start) = explain::is_watching().then(Instant::now) else {
            return Ok(
                direct::run(self, arguments, results)? || repeated::run(self, arguments, results)?
            );
        };
        let has_run = direct::run(self, arguments, results)?;
        if has_run {
            self.plan_and_run(arguments, results, Some(start.elapsed()))?;
        }
        Ok(has_run)
    }

    /// If the direct path has run the call already, in some time, this only tells `explain`.
    fn plan_and_run(
        self,
        arguments: &mut [Argument<'_>],
        results: Results<'_>,
        has_run: Option<Duration>,
    ) -> Result<()> {
        let Self { program, instance } = self;
        arguments.iter().try_for_each(Argument::check)?;
        let route = Route::choose(program, placed(arguments), has_file(arguments))?;
        let tracked = autograd::tracked_operands(program, arguments)?;
        let operands: Vec<OperandInfo> = arguments.iter().map(Argument::describe).collect();
        let call = Call {
            program,
            instance,
            operands: &operands,
            goal: Goal::Results { tracked: &tracked },
            given: &|operand| arguments[operand].view(),
            route: &route,
        };
        if let Some(time) = has_run {
            return call.report(time);
        }
        if repeated::run_new(&call, || call.sliding_replay(), arguments, results)? {
            return Ok(());
        }
        let planned = call.plan()?;
        if repeated::run_new(&call, || planned.replay(&call), arguments, results)? {
            return Ok(());
        }
        // Before the run, which may overwrite a target that the tape needs.
        let mut tape = Tape::begin(&call, &planned.plan, arguments)?;
        // SAFETY: the call describes the arguments, and only a sole owner is updated in place.
        let Computed { outputs, replacements, saved } = unsafe { call.run(&planned) }?;

        for (&(target, _), replacement) in program.updates.iter().zip(replacements) {
            match (&mut arguments[target].data, replacement) {
                (_, None) => {}
                (Data::TensorMut(tensor), Some(new)) => tensor.array.replace(new),
                // SAFETY: the view is borrowed exclusively. It went to a device and back.
                (Data::ViewMut(view), Some(new)) => unsafe { view.copy_from(&new.as_view())? },
                _ => unreachable!("only tensors and arrays are replaced"),
            }
        }
        results.iter_mut().zip(outputs).for_each(|(slot, output)| *slot = Some(output.into()));
        if let Some(tape) = &mut tape {
            tape.saved = saved;
        }
        autograd::record(tape, (program, &planned.plan), arguments, results);
        Ok(())
    }
}
