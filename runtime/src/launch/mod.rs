//! Runs one call of the macro. Types end here: below, shapes are slices and dtypes are values.

mod direct;
mod execute;
mod plans;
mod route;
mod streamed;

pub(crate) use execute::{Call, Computed, run_on_cpu};
pub(crate) use route::Route;

use crate::autograd::{self, Tape};
use crate::operand::{Argument, Data, with_parts};
use crate::tensor::RawTensor;
use crate::{Error, ErrorKind, Result};
use tensor_fn_kernels::kernel::Instance;
use tensor_fn_kernels::plan::{Backing, Goal, Operand, Refusal, Update};
use tensor_fn_kernels::program::Program;

/// Runs a program on its operands, and gives its `N` results.
#[inline]
pub fn launch<const N: usize>(
    program: &'static Program,
    instance: &'static Instance,
    arguments: &mut [Argument<'_>],
) -> Result<[RawTensor; N]> {
    let mut results = [const { None }; N];
    if arguments.iter().any(|argument| argument.whole.is_some()) {
        with_parts(program, arguments, &mut |arguments| {
            run(program, instance, arguments, &mut results)
        })?;
    } else {
        run(program, instance, arguments, &mut results)?;
    }
    Ok(results.map(|result| result.expect("a program gives each of its results")))
}

#[inline]
fn run(
    program: &'static Program,
    instance: &'static Instance,
    arguments: &mut [Argument<'_>],
    results: &mut [Option<RawTensor>],
) -> Result<()> {
    if !direct::run(program, instance, arguments, results)? {
        plan_and_run(program, instance, arguments, results)?;
    }
    Ok(())
}

fn plan_and_run(
    program: &'static Program,
    instance: &'static Instance,
    arguments: &mut [Argument<'_>],
    results: &mut [Option<RawTensor>],
) -> Result<()> {
    let route = Route::choose(program, arguments)?;
    let tracked = autograd::tracked_operands(program, arguments)?;
    let operands: Vec<Operand> = arguments.iter().map(Argument::describe).collect();
    let call = Call {
        program,
        instance,
        operands: &operands,
        goal: Goal::Results { tracked: &tracked },
        given: arguments.iter().enumerate().collect(),
        route: &route,
    };
    let planned = call.plan()?;
    // Before the run, which may overwrite a borrowed target that the tape needs.
    let tape = Tape::begin(&call, &planned.plan)?;
    let Computed { mut outputs, replacements, saved } = call.run(&planned)?;

    for (&(target, _), replacement) in program.updates.iter().zip(replacements) {
        match (&mut arguments[target].data, replacement) {
            (_, None) => {}
            (Data::TensorMut(tensor), Some(new)) => tensor.replace_data(new),
            // SAFETY: the view is borrowed exclusively. It is an array that went to a GPU and back.
            (Data::ViewMut(view), Some(new)) => unsafe { view.copy_from(&new.as_view())? },
            _ => unreachable!("only tensors and arrays are replaced"),
        }
    }
    autograd::record(tape.map(|tape| tape.with_saved(saved)), program, arguments, &mut outputs);
    results.iter_mut().zip(outputs).for_each(|(slot, output)| *slot = Some(output));
    Ok(())
}

impl Argument<'_> {
    fn describe(&self) -> Operand {
        let update = match &self.data {
            Data::Number(number) => return Operand::Number(*number),
            Data::TensorMut(tensor) if tensor.is_writable() => Update::Either,
            Data::Tensor(_) | Data::TensorMut(_) | Data::View(_) => Update::Replace,
            Data::ViewMut(_) | Data::File(_) => Update::InPlace,
        };
        Operand::Tensor {
            shape: self.shape().into(),
            rigid: self.rigid,
            update,
            backing: Backing::File,
        }
    }
}

#[cold]
pub(crate) fn refusal(refusal: Refusal) -> Error {
    match refusal {
        Refusal::Shape(message) => Error::new(ErrorKind::Shape, message),
        Refusal::Number(message) => Error::new(ErrorKind::DType, message),
        Refusal::Position(message) => Error::new(ErrorKind::Position, message),
    }
}
