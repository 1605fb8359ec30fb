//! The short cut for small calls, which cost less to run than to plan.
//!
//! A formula that is one body, over contiguous host operands of one shape, needs no plan: its loop
//! is called as it is.

use super::{Formula, Results};
use crate::autograd::{self, Argument, Data};
use crate::backend::Device;
use crate::storage::{Array, Layout};
use crate::{DType, Result};
use std::mem::MaybeUninit;
use std::ptr;
use tensor_fn_kernels::body::{Body, Instruction};
use tensor_fn_kernels::cpu::Loop;
use tensor_fn_kernels::kernel::Instance;
use tensor_fn_kernels::program::{Read, Rule, Source, Value};
use tensor_fn_kernels::{Number, NumberBytes, Op, ir::Implementation};

const MOST_INPUTS: usize = 8;
/// Up to this many elements no body is worth a second thread.
const ALWAYS_SERIAL: usize = 1 << 11;
/// Nor are this many elements of plain arithmetic, times its steps.
const MOST_CHEAP_WORK: usize = 1 << 18;
/// An update is computed into a block of this many bytes, since a loop may not write its input.
const BLOCK_BYTES: usize = 2048;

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
    let dtype = instance.dtypes[program.tensors[defined].ty];
    let (Some(loops), Some(layout)) = (&instance.loops[body], common_layout(arguments)) else {
        return Ok(false);
    };
    let len = layout.len();
    if scope.leading.is_none()
        || !scope.indices.is_empty()
        || inputs.len() > MOST_INPUTS
        || dtype != dtype.compute()
        || !program.bounds.is_empty()
        || !is_serial(&program.bodies[body], len)
        || !program.rules.iter().all(|rule| holds(rule, instance, arguments))
    {
        return Ok(false);
    }

    let mut numbers = [NumberBytes::default(); MOST_INPUTS];
    let mut call = Inputs { pointers: [ptr::null(); MOST_INPUTS], sizes: [0; MOST_INPUTS] };
    for (at, (&input, number)) in inputs.iter().zip(&mut numbers).enumerate() {
        let Value::Read(Read { tensor: operand, ref place, ty, .. }) = program.values[input] else {
            return Ok(false);
        };
        let Some(argument) = arguments.get(operand).filter(|_| place.is_empty()) else {
            return Ok(false);
        };
        if let Data::Number(value) = argument.data {
            // The library's own loops take no uniform input.
            if let Some(Instruction::Op(op, ..)) = program.bodies[body].last()
                && op.row().implementation == Implementation::Library
            {
                return Ok(false);
            }
            *number = value.bytes(instance.dtypes[ty]);
            call.pointers[at] = number.0.as_ptr();
        } else {
            call.pointers[at] = first_element(argument);
            call.sizes[at] = instance.dtypes[ty].size();
        }
    }

    match target {
        // Without a tensor among its inputs, the result does not have the operands' shape.
        None if call.sizes == [0; MOST_INPUTS] => return Ok(false),
        // SAFETY: each input holds `len` elements or is uniform, and the loop fills the result.
        None => unsafe {
            let result = Array::uninit(dtype, &layout.shape, &Device::cpu())?;
            let out = ptr::with_exposed_provenance_mut(result.address() as usize);
            loops.best()(len, call.pointers.as_ptr(), out);
            results[0] = Some(result.into());
        },
        Some(target) if !is_writable(target) => return Ok(false),
        // SAFETY: as above, and the target's `len` elements are borrowed exclusively.
        Some(target) => unsafe { call.update(loops.best(), first_element(target), dtype, len) },
    }
    Ok(true)
}

struct Inputs {
    pointers: [*const u8; MOST_INPUTS],
    /// The bytes of one element; 0 for a uniform input.
    sizes: [usize; MOST_INPUTS],
}

impl Inputs {
    /// # Safety
    /// The inputs must suit `body` for `len` elements, and as many at `target` must be writable.
    unsafe fn update(mut self, body: Loop, target: *mut u8, dtype: DType, len: usize) {
        let mut block = MaybeUninit::<[u64; BLOCK_BYTES / 8]>::uninit();
        let (block, size) = (block.as_mut_ptr().cast::<u8>(), dtype.size());
        for start in (0..len).step_by(BLOCK_BYTES / size) {
            let count = (len - start).min(BLOCK_BYTES / size);
            // SAFETY: `count` elements remain in each input and in the target, and fit the block.
            unsafe {
                body(count, self.pointers.as_ptr(), block);
                ptr::copy_nonoverlapping(block, target.add(start * size), count * size);
            }
            for (pointer, size) in self.pointers.iter_mut().zip(self.sizes) {
                *pointer = pointer.wrapping_add(count * size);
            }
        }
    }
}

/// The layout of one tensor, if all are alike: plain contiguous data on the host.
#[inline]
fn common_layout<'a>(arguments: &'a [Argument<'_>]) -> Option<&'a Layout> {
    let mut seen: Option<&Layout> = None;
    for argument in arguments {
        let (layout, dtype, is_plain) = match &argument.data {
            Data::Number(_) => continue,
            _ if argument.padded.is_some() => return None,
            Data::Tensor(tensor) => {
                let is_idle = tensor.history.is_none() || !autograd::is_recording();
                (&tensor.layout, tensor.dtype, tensor.is_on_host() && is_idle)
            }
            Data::TensorMut(tensor) => {
                let is_idle = tensor.history.is_none()
                    || (!autograd::is_recording() && tensor.leaf().is_some());
                (&tensor.layout, tensor.dtype, tensor.is_on_host() && is_idle)
            }
            Data::View(view) | Data::ViewMut(view) => (&view.layout, view.dtype, view.is_on_host()),
        };
        // Comparing slices would call `memcmp`, which costs more than the usual one or two sizes.
        let is_alike = seen.replace(layout).is_none_or(|last| last.shape.iter().eq(&layout.shape));
        if !(is_plain && is_alike && dtype == dtype.compute() && layout.is_contiguous()) {
            return None;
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
fn is_writable(target: &Argument<'_>) -> bool {
    match &target.data {
        Data::TensorMut(tensor) => tensor.is_writable(),
        data => matches!(data, Data::ViewMut(_)),
    }
}

#[inline]
fn first_element(argument: &Argument<'_>) -> *mut u8 {
    let address = match &argument.data {
        Data::View(view) | Data::ViewMut(view) => view.address(),
        _ => argument.tensor().map_or(0, |tensor| tensor.address()),
    };
    ptr::with_exposed_provenance_mut(address as usize)
}
