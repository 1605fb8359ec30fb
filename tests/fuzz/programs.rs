//! Random programs, compiled by the real macro. `build.rs` tells how to pick others.

use tensor_fn::prelude::*;
use tensor_fn_fuzz::{Compiled, put, take, try_programs};
use tensor_fn_model::Program;

#[allow(unused, non_upper_case_globals, reason = "some formulas name it, in lower case")]
const scale: f64 = Program::SCALE;
#[allow(unused, non_upper_case_globals, reason = "some formulas name it, in lower case")]
const count: i64 = Program::COUNT;

#[allow(unused, clippy::all, reason = "every program is wrapped in the same code")]
const PROGRAMS: &[(u64, Compiled)] = include!(concat!(env!("OUT_DIR"), "/programs.rs"));

/// Small enough that most trials of some size are cut.
const BUDGET: usize = 16 << 10;

#[test]
fn random_programs_match_the_evaluator_whole_and_in_chunks() {
    let in_chunks = Executor::new(&tensor_fn_tests::device()).memory_budget(BUDGET);
    try_programs(PROGRAMS, &[None, Some(&in_chunks)]);
}

#[test]
#[ignore = "a long run"]
fn random_programs_match_the_evaluator_on_several_devices() {
    let devices = [(); 3].map(|()| tensor_fn_tests::device());
    try_programs(PROGRAMS, &[Some(&Executor::over(&devices).memory_budget(BUDGET / 4))]);
}

#[cfg(feature = "mpi")]
#[test]
#[ignore = "a long run, under mpirun"]
fn random_programs_match_the_evaluator_across_ranks() {
    let world = tensor_fn::cluster::World::init().unwrap();
    let executor = Executor::new(&world.local_device()).memory_budget(BUDGET);
    try_programs(PROGRAMS, &[Some(&executor.across(&world))]);
}
