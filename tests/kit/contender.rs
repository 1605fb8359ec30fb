//! tensor-fn's side: checks and times workloads on the first GPU. With `muldiv` come the
//! yardsticks, a copy within the device and one from pinned memory, and `muldiv` streamed.

use std::cell::RefCell;
use std::sync::Arc;

use bench_harness::{Bench, Case, Clock, Options, Result, WallClock, Workload};
use bench_ours::Inputs;
use cudarc::driver::{CudaContext, CudaStream, DriverError, sys};
use tensor_fn::prelude::*;

/// Times work by events on the stream that orders it.
struct Events(Arc<CudaStream>);

impl Clock for Events {
    fn seconds(&self, work: &mut dyn FnMut()) -> f64 {
        let record = || self.0.record_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT));
        let milliseconds = record().and_then(|start| {
            work();
            start.elapsed_ms(&record()?)
        });
        f64::from(milliseconds.expect("the GPU finishes the work")) / 1e3
    }
}

pub fn run(options: &Options) -> Result {
    // This comes first because it explains what is missing, where cudarc would panic.
    Cuda::new(0)?;
    let context = CudaContext::new(0)?;
    let events = Events(context.new_stream()?);
    let device = Device::from(Cuda::from_cudarc(&events.0)?);
    for &workload in &options.workloads {
        let mut case = options.case(workload)?;
        bench_ours::run(workload, &case, &Bench::new(&case, options, &events), &device)?;
        if workload == Workload::Muldiv {
            case.name = "streamed".into();
            streamed(&case, options, &device)?;
            copies(case, options, &events)?;
        }
    }
    Ok(device.synchronize()?)
}

/// From host memory to host memory, so the host's clock times it.
fn streamed(case: &Case, options: &Options, device: &Device) -> Result {
    let host = Inputs { arrays: &case.inputs, device: &Device::cpu() };
    let matrix = |k| host.floats::<shape![dyn, dyn]>(k);
    let (a, b, c) = (matrix(0)?, matrix(1)?, matrix(2)?);
    // One operand's bytes, so that the formula needs several chunks.
    let executor = Executor::new(device).memory_budget(a.len() * size_of::<f32>());
    let call = || executor.install(|| tensor_fn!(a * b / c));
    Bench::new(case, options, &WallClock).time("plain", call, |out| vec![out.to_vec()])
}

/// Copies the first input.
fn copies(mut case: Case, options: &Options, events: &Events) -> Result {
    let (stream, data) = (&events.0, case.inputs.swap_remove(0).data);
    let source = stream.clone_htod(&data)?;
    // SAFETY: the next line writes all of it.
    let mut pinned = unsafe { stream.context().alloc_pinned::<f32>(data.len()) }?;
    pinned.as_mut_slice()?.copy_from_slice(&data);
    case.expected = vec![data];

    for (name, from_host) in [("device_copy", false), ("pinned_copy", true)] {
        case.name = name.into();
        let target = RefCell::new(stream.alloc_zeros::<f32>(source.len())?);
        let copy = || match from_host {
            true => stream.memcpy_htod(&pinned, &mut *target.borrow_mut()),
            false => stream.memcpy_dtod(&source, &mut *target.borrow_mut()),
        };
        let read = |copied: std::result::Result<(), DriverError>| {
            let elements = copied.and_then(|()| stream.clone_dtoh(&*target.borrow()));
            stream.synchronize().and(elements).map(|all| vec![all]).expect("the GPU copies")
        };
        Bench::new(&case, options, events).time("plain", copy, read)?;
    }
    Ok(())
}
