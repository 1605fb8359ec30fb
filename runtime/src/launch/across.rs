//! A call that the ranks of a cluster make together.

use super::{Formula, Results, has_file, placed};
use crate::autograd::{Argument, Data};
use crate::exec::{Executor, Peers, Route};
use crate::{Result, sequence};
use tensor_fn_kernels::Number;

/// Plans and runs a call: with the other ranks if its executor has any, and else alone.
pub(super) fn run(
    formula: Formula,
    arguments: &mut [Argument<'_>],
    results: Results<'_>,
) -> Result<()> {
    let is_shared = Executor::installed().is_some_and(|executor| executor.peers().is_some());
    let executor = is_shared.then(|| Route::installed_for(placed(arguments), has_file(arguments)));
    let Some(peers) = executor.as_ref().and_then(|executor| executor.as_ref()?.peers()) else {
        return formula.plan_and_run(arguments, results, None);
    };
    let outcome = peers.together(|| {
        make_alike(formula, arguments, peers)?;
        formula.plan_and_run(arguments, results, None)
    });
    for argument in arguments.iter().filter(|_| outcome.is_err()) {
        // A run that never ends keeps the file from being finished, wherever the error struck.
        if let Data::ViewMut(view) = &argument.data
            && let Some(file) = view.location.file()
        {
            file.begin_run();
        }
    }
    outcome
}

/// Removes the differences between ranks that their programs do not show.
fn make_alike(formula: Formula, arguments: &mut [Argument<'_>], peers: &Peers) -> Result<()> {
    for (argument, operand) in arguments.iter_mut().zip(&formula.program.tensors) {
        match &mut argument.data {
            // The plan would otherwise depend on whether this rank holds a clone of the target.
            Data::TensorMut(tensor) => tensor.array.make_writable()?,
            // The formula's random numbers are those of rank 0, seeded or not.
            Data::Number(Number::Float(key))
                if operand.name == "key" && *key == sequence::last_key() =>
            {
                peers.meet(&["a formula that draws random numbers".into()])?;
                *key = f64::from_bits(peers.gather_words([key.to_bits()])?[0][0]);
            }
            _ => {}
        }
    }
    Ok(())
}
