//! What every Rust contender shares: the workloads' inputs, their `f64` references, the timer and
//! the command line.

mod bench;
mod case;
pub mod constants;
mod draw;
mod options;
mod problem;
mod reference;
mod workload;

pub use bench::{Bench, Clock, EachCall, WallClock};
pub use case::{Array, Case, Dtype};
pub use options::Options;
pub use problem::{Family, Problem};
pub use strum::VariantArray;
pub use workload::{Scale, Workload};

/// Anything that stops a benchmark.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Runs a benchmark's `main`, and prints a failure as one line.
pub fn main(run: impl FnOnce(&Options) -> Result) -> std::process::ExitCode {
    // Freeing a large block raises glibc's mmap threshold, as in any long-lived process. Doing so
    // first keeps a time independent of which workloads ran before it.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(31 << 20)));
    match Options::from_command_line().and_then(|options| run(&options)) {
        Ok(()) => std::process::ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            std::process::ExitCode::FAILURE
        }
    }
}
