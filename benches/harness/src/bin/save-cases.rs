//! Writes the workloads' inputs and expected outputs into the folder that `--data` names.

use std::process::ExitCode;

use bench_harness::Case;

fn main() -> ExitCode {
    bench_harness::main(|options| {
        let folder = options.data.as_ref().ok_or("name a folder with --data")?;
        let save = |&workload| Case::generate(workload, options.scale).save(folder);
        options.workloads.iter().try_for_each(save)?;
        options.problems.iter().try_for_each(|problem| problem.case().save(folder))
    })
}
