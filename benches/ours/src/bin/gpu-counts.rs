//! Checks the workloads on the simulated GPU, and prints its counts of their global memory accesses.

use std::process::ExitCode;

use bench_harness::{Bench, Clock};
use tensor_fn::prelude::*;
use tensor_fn_tests::sim::{self, Counters, Traffic};

/// Stands where a clock would, so that it counts the call and not the setting up.
struct Counting(Device);

impl Clock for Counting {
    fn seconds(&self, work: &mut dyn FnMut()) -> f64 {
        let (finished, counters) = sim::measure(|| {
            work();
            self.0.synchronize()
        });
        finished.expect("the simulated GPU finishes the work");
        let Counters { launches, loads, stores, atomics, .. } = counters;
        let total = |count: fn(&Traffic) -> u64| count(&loads) + count(&stores) + count(&atomics);
        let counts = serde_json::json!({
            "launches": launches,
            "bytes": total(|traffic| traffic.bytes),
            "wide_bytes": total(|traffic| traffic.bytes_by_width[4]),
            "sectors": total(|traffic| traffic.sectors),
            "footprint": total(|traffic| traffic.footprint),
        });
        println!("{counts}");
        f64::NAN
    }
}

fn main() -> ExitCode {
    bench_harness::main(|options| {
        if !sim::is_simulated() || options.scale.is_timed() {
            return Err("run this under tests/with-sim-gpu, with --scale simulated".into());
        }
        let counting = Counting(Device::cuda(0)?);
        options.workloads.iter().try_for_each(|&workload| {
            let case = options.case(workload)?;
            bench_ours::run(workload, &case, &Bench::new(&case, options, &counting), &counting.0)
        })
    })
}
