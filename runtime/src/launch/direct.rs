//! The short cut for small calls, which cost less to run than to plan.
//!
//! A formula that is one body, over contiguous host operands of one shape, needs no plan: its loop
//! is called as it is.

use super::{Formula, Results};
use crate::Result;
use crate::autograd::{Argument, Data};
use crate::backend::Device;
use crate::storage::{Array, Layout};
use std::mem::MaybeUninit;
use tensor_fn_kernels::body::{Body, Instruction};
use tensor_fn_kernels::cpu::{Terms, Track};
use tensor_fn_kernels::kernel::{Function, Instance};
use tensor_fn_kernels::program::{Read, Rule, Source, Value};
use tensor_fn_kernels::{Number, Op};

const MOST_INPUTS: usize = 8;
/// Up to this many elements no body is worth a second thread.
const ALWAYS_SERIAL: usize = 1 << 11;
/// Nor are this many elements of plain arithmetic, times its steps.
const MOST_CHEAP_WORK: usize = 1 << 16;

/// Runs the call if it is of the simple kind, and tells whether it was.
pub(super) fn run(
    Formula { program, instance }: Formula,
    arguments: &[Argument<'_>],
    results: Results<'_>,
) -> Result<bool> {
    let (defined, target) = match (&program.results[..], &program.updates[..]) {
        (&[result], []) => (result, None),
        ([], &[(target, last)]) => (last, Some(&arguments[target])),
        _ => return Ok(false),
    };
    let Source::Map(ref scope, value) = program.tensors[defined].source else { return Ok(false) };
    let Value::Apply(body, ref inputs) = program.values[value] else { return Ok(false) };
    if scope.leading.is_none() || !scope.indices.is_empty() || inputs.len() > MOST_INPUTS {
        return Ok(false);
    }
    let dtype = instance.dtypes[program.tensors[defined].ty];
    let Some(function) = Function::of(program, instance, body) else { return Ok(false) };
    let Some(layout) = common_layout(Formula { program, instance }, arguments) else {
        return Ok(false);
    };
    let len = layout.len();
    // The library's own loops take no uniform input, and replace none.
    if dtype != dtype.compute()
        || !program.bounds.is_empty()
        || !is_serial(function.body, len)
        || !program.rules.iter().all(|rule| holds(rule, instance, arguments))
        || (function.is_library_call() && target.is_some())
    {
        return Ok(false);
    }

    let mut tracks = [MaybeUninit::<Track>::uninit(); 1 + MOST_INPUTS];
    let mut has_tensor = target.is_some();
    for (&input, track) in inputs.iter().zip(&mut tracks[1..]) {
        let Value::Read(Read { tensor: operand, ref place, ty, .. }) = program.values[input] else {
            return Ok(false);
        };
        let Some(argument) = arguments.get(operand).filter(|_| place.is_empty()) else {
            return Ok(false);
        };
        track.write(match argument.data {
            Data::Number(_) if function.is_library_call() => return Ok(false),
            Data::Number(value) => Track::number(value.bytes(instance.dtypes[ty])),
            _ => {
                has_tensor = true;
                Track::at(first_element(argument))
            }
        });
    }
    // Without a tensor among its inputs, a result does not have the operands' shape.
    if !has_tensor {
        return Ok(false);
    }
    // SAFETY: each input holds `len` elements or is uniform, and has its track. The loop fills the
    // result, or the target, whose elements are borrowed exclusively.
    unsafe {
        tracks[0].write(Track::at(match target {
            Some(target) => first_element(target),
            None => results[0]
                .insert(Array::uninit(dtype, &layout.shape, &Device::cpu())?.into())
                .address(),
        }));
        function.loops.best()(
            std::slice::from_raw_parts(tracks.as_ptr().cast(), 1 + inputs.len()),
            len,
            1,
            Terms::ONE,
        );
    }
    Ok(true)
}

/// The layout of one tensor, if all are alike: plain contiguous data in a compute type.
#[inline]
fn common_layout<'a>(formula: Formula, arguments: &'a [Argument<'_>]) -> Option<&'a Layout> {
    let mut seen: Option<&Layout> = None;
    for (argument, tensor) in arguments.iter().zip(&formula.program.tensors) {
        if !matches!(argument.data, Data::Number(_)) {
            let (layout, dtype) =
                (argument.plain_elements()?.0, formula.instance.dtypes[tensor.ty]);
            // Comparing slices would call `memcmp`, which costs more than the usual one or two sizes.
            let is_alike =
                seen.replace(layout).is_none_or(|last| last.shape.iter().eq(&layout.shape));
            (is_alike && dtype == dtype.compute() && layout.is_contiguous()).then_some(())?;
        }
    }
    seen
}

/// Whether a rule is known to hold for tensors of one shape.
#[inline]
fn holds(rule: &Rule, instance: &Instance, arguments: &[Argument<'_>]) -> bool {
    match *rule {
        Rule::Broadcast(_) | Rule::Fits(..) | Rule::RankAtLeast(_, 0) => true,
        Rule::OperandFits(operand, ty) => match arguments[operand].data {
            Data::Number(number) => number.fits(instance.dtypes[ty]),
            _ => true,
        },
        Rule::LiteralFits(value, ty) => Number::Int(value).fits(instance.dtypes[ty]),
        Rule::Rank(..) | Rule::RankAtLeast(..) | Rule::Size(_) | Rule::NotEmpty(..) => false,
    }
}

#[inline]
fn is_serial(body: &Body, len: usize) -> bool {
    let is_cheap = |instruction: &Instruction| instruction.cost() <= Op::Div.row().cost;
    len <= ALWAYS_SERIAL
        || (len.saturating_mul(body.len()) <= MOST_CHEAP_WORK && body.iter().all(is_cheap))
}

#[inline]
fn first_element(argument: &Argument<'_>) -> u64 {
    match &argument.data {
        Data::View(view) | Data::ViewMut(view) => view.address(),
        _ => argument.tensor().map_or(0, |tensor| tensor.address()),
    }
}
