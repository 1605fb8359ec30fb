//! Checks and times NPBench's kernels, as a user would write them: see `docs/npbench.md`.

mod flows;
mod networks;
mod physics;
mod products;
mod scalars;
mod solvers;
mod stencils;
mod sweeps;
mod trial;
mod vectors;

use std::process::ExitCode;

use trial::{Kernel, Trial};

const FAMILIES: [&[Kernel]; 9] = [
    flows::KERNELS,
    networks::KERNELS,
    physics::KERNELS,
    products::KERNELS,
    scalars::KERNELS,
    solvers::KERNELS,
    stencils::KERNELS,
    sweeps::KERNELS,
    vectors::KERNELS,
];

fn main() -> ExitCode {
    bench_harness::main(|options| {
        options.solve_saved(|case, bench| {
            let found = FAMILIES.into_iter().flatten().find(|kernel| kernel.0 == case.name);
            let (_, run) = found.ok_or_else(|| format!("no kernel is named `{}`", case.name))?;
            run(&Trial { case, bench })
        })
    })
}
