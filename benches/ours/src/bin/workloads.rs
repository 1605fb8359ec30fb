//! Checks and times the workloads on the CPU: all of them, or those named as arguments.

use std::process::ExitCode;

use tensor_fn::prelude::*;

fn main() -> ExitCode {
    bench_harness::main(|options| {
        options.run_each(|workload, case, bench| {
            bench_ours::run(workload, case, bench, &Device::cpu())
        })
    })
}
