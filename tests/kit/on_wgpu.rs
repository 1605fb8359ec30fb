//! Checks and times workloads on wgpu's first adapter, by the host's clock.

use bench_harness::{Bench, EachCall, Options, Result};
use tensor_fn::{Device, Wgpu};

pub fn describe() -> Result {
    println!("wgpu: {}", Wgpu::new(0)?.name());
    Ok(())
}

pub fn run(options: &Options) -> Result {
    let device = Device::wgpu(0)?;
    let clock = EachCall(|| device.synchronize().expect("the GPU finishes the work"));
    options.workloads.iter().try_for_each(|&workload| {
        let case = options.case(workload)?;
        bench_ours::run(workload, &case, &Bench::new(&case, options, &clock), &device)
    })
}
