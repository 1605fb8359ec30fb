//! Runs a plan through an executor.

use super::execute::read_integer;
use super::{Call, Computed, refusal, run_on_cpu};
use crate::backend::Device;
use crate::operand::Argument;
use crate::streaming::{Executor, Home};
use crate::tensor::RawTensor;
use crate::{Result, scope};
use std::time::Instant;
use tensor_fn_kernels::kernel::{Buffer, BufferId};
use tensor_fn_kernels::plan::{Goal, Plan, Step};

pub(super) fn run(call: &Call<'_>, plan: &Plan, executor: &Executor) -> Result<Computed> {
    let given: Vec<Option<&Argument>> =
        plan.slots.iter().map(|slot| call.argument(slot.given?)).collect();
    let owned = allocate(call, plan)?;
    let buffers: Vec<Buffer> = (plan.slots.iter().zip(&given).zip(&owned))
        .map(|((slot, given), owned)| {
            let owned = owned.as_ref().map(|tensor| tensor.buffer(slot.name));
            let buffer = owned.or_else(|| given.and_then(|given| given.buffer(slot.name)));
            buffer.unwrap_or_else(|| Buffer::contiguous(slot.name, slot.dtype, 0, &slot.shape))
        })
        .collect();
    let homes: Vec<Home> =
        given.iter().zip(&owned).map(|(&given, owned)| home(given, owned)).collect();

    // A position check that reads no tensor has nothing to stream.
    let streams = |step: &Step| step.check.is_none() || step.kernel.loads().next().is_some();
    let kernels: Vec<_> = plan.steps.iter().filter(|s| streams(s)).map(|s| &s.kernel).collect();
    let mut run = executor.prepare(&kernels, &buffers, &homes)?;
    let recorder = scope::current().recorder;
    let mut next = 0;
    for step in &plan.steps {
        let start = Instant::now();
        // SAFETY: the kernels were planned for these buffers, which are alive, and run in order.
        // They write only new buffers and targets that are borrowed exclusively.
        unsafe {
            if streams(step) {
                run.kernel(next)?;
                next += 1;
            } else {
                run_on_cpu(&step.kernel, &buffers)?;
            }
        }
        if let Some(check) = &step.check {
            let extreme =
                |buffer: BufferId| read_integer(owned[buffer].as_ref().expect("it is new"));
            let [least, greatest] = check.buffers.map(extreme);
            if let Err(refused) = check.verify([least?, greatest?]) {
                run.release_files();
                return Err(refusal(refused));
            }
        } else if let Some(recorder) = &recorder {
            // Slots are aligned, wherever the data was.
            let aligned = buffers.iter().map(|buffer| Buffer { address: 0, ..buffer.clone() });
            recorder.kernel(&step.kernel, aligned.collect(), executor.device(), start.elapsed());
        }
    }
    let intermediate = (0..owned.len()).filter(|buffer| !plan.outputs.contains(buffer));
    let intermediate = intermediate.filter_map(|buffer| owned[buffer].as_ref());
    run.finish(intermediate.map(|tensor| tensor.len() * tensor.dtype.size()).sum());

    let kept = |buffer: BufferId| owned[buffer].clone().expect("kept buffers are allocated");
    Ok(Computed {
        outputs: plan.outputs.iter().map(|&buffer| kept(buffer)).collect(),
        replacements: plan.updates.iter().map(|&buffer| owned[buffer].clone()).collect(),
        saved: plan.saved.iter().map(|&(tensor, buffer)| (tensor, kept(buffer))).collect(),
    })
}

/// The plan's new buffers. An update or a gradient lives where its tensor does, the rest on the host.
fn allocate(call: &Call<'_>, plan: &Plan) -> Result<Vec<Option<RawTensor>>> {
    let operand_of = |buffer: BufferId| match call.goal {
        Goal::Results { .. } => {
            plan.updates.iter().position(|&at| at == buffer).map(|at| call.program.updates[at].0)
        }
        Goal::Gradients { tracked, .. } => {
            plan.outputs.iter().position(|&at| at == buffer).map(|at| tracked[at])
        }
    };
    let new = |buffer: BufferId| {
        let slot = &plan.slots[buffer];
        let is_used = plan.kept().any(|kept| kept == buffer)
            || plan.steps.iter().any(|step| step.kernel.writes(buffer));
        if slot.given.is_some() || !is_used {
            return Ok(None);
        }
        let device = operand_of(buffer).map_or(Device::cpu(), |at| call.route.device_of(at));
        // SAFETY: a plan fills a buffer before reading it, and a failed run hands nothing out.
        unsafe { RawTensor::uninit(slot.dtype, &slot.shape, &device) }.map(Some)
    };
    (0..plan.slots.len()).map(new).collect()
}

fn home<'a>(given: Option<&'a Argument<'a>>, owned: &'a Option<RawTensor>) -> Home<'a> {
    let memory = match owned {
        Some(tensor) => tensor.storage.device_memory(),
        None => given.and_then(Argument::device_memory),
    };
    let file = given.and_then(Argument::file).map(Home::File);
    file.or(memory.map(Home::Device)).unwrap_or(Home::Host)
}
