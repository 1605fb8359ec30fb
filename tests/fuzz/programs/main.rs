//! Random programs, compiled by the real macro and compared with a plain evaluator.
//!
//! Each program runs at several sizes, layouts and magnitudes, on the test device and in chunks,
//! forward and backward. `build.rs` tells how to pick other programs; `FUZZ_MOST=8` runs an even
//! sample of at most 8. With `--nocapture`, `FUZZ_TRACE=1` names each trial as it starts.

mod elements;
mod tensors;
mod trial;

use tensor_fn::prelude::*;
use tensor_fn_model::{Program, SIZES};
use tensors::{Tensors, put, take};
use trial::{Outcome, Trial};

type Compiled = fn(&mut Tensors, [i64; SIZES]) -> tensor_fn::Result<()>;

#[allow(unused, non_upper_case_globals, reason = "some formulas name it, in lower case")]
const scale: f64 = Program::SCALE;
#[allow(unused, non_upper_case_globals, reason = "some formulas name it, in lower case")]
const count: i64 = Program::COUNT;

#[allow(unused, clippy::all, reason = "every program is wrapped in the same code")]
const PROGRAMS: &[(u64, Compiled)] = include!(concat!(env!("OUT_DIR"), "/programs.rs"));

const TRIALS: u64 = 6;
/// Small enough that most trials of some size are cut.
const BUDGET: usize = 16 << 10;

/// A wild trial has the sizes and layouts of a tame one, so that a GPU compiles few more kernels.
fn trials<'a>(program: &'a Program, seed: u64, executor: Option<&'a Executor>) -> Vec<Trial<'a>> {
    let trial = |number| Trial::new(program, seed * TRIALS + number, executor);
    let wild = |(number, draw)| trial(number).with_wild_elements(draw);
    // The simulated GPU is slow.
    let draws = if tensor_fn_tests::device().is_cuda() { 4 } else { 10 };
    match program.is_numerical {
        true => (0..draws).map(|draw| (draw % 2, draw)).map(wild).collect(),
        false => {
            let short =
                (0..TRIALS).filter(|&number| trial(number).is_short() && !program.differentiates);
            (0..TRIALS).map(trial).chain(short.zip(0..2).map(wild)).collect()
        }
    }
}

fn try_every_program(executor: Option<&Executor>) {
    let most = std::env::var("FUZZ_MOST").map_or(usize::MAX, |most| most.parse().unwrap());
    let mut faults = Vec::new();
    // Of the tame trials and of the wild ones, how many there were, and how many compared values.
    let mut counts = [(0, 0); 2];
    for &(seed, compiled) in PROGRAMS.iter().step_by(PROGRAMS.len().div_ceil(most)) {
        let program = tensor_fn_model::generate(seed);
        for trial in trials(&program, seed, executor) {
            let (tried, compared) = &mut counts[usize::from(trial.is_wild())];
            *tried += 1;
            if std::env::var_os("FUZZ_TRACE").is_some() {
                eprintln!("program {seed}, {trial}");
            }
            let outcome = std::panic::catch_unwind(|| trial.run(compiled));
            match outcome.unwrap_or_else(|_| Err("it panicked".into())) {
                Ok(Outcome::Compared) => *compared += 1,
                Ok(Outcome::Refused | Outcome::Inconclusive) => {}
                Err(fault) => {
                    faults.push(format!("program {seed}, {trial}: {fault}\n{program}"));
                    break;
                }
            }
        }
    }
    assert!(faults.is_empty(), "{} programs failed:\n\n{}", faults.len(), faults.join("\n"));
    for ((tried, compared), share) in counts.into_iter().zip([2.0 / 3.0, 0.5]) {
        let is_enough = f64::from(compared) >= f64::from(tried) * share;
        assert!(is_enough, "only {compared} of {tried} trials compared values");
    }
}

#[test]
fn random_programs_match_the_evaluator() {
    try_every_program(None);
}

#[test]
fn random_programs_match_the_evaluator_in_chunks() {
    try_every_program(Some(&Executor::new(&tensor_fn_tests::device()).memory_budget(BUDGET)));
}

#[test]
#[ignore = "a long run"]
fn random_programs_match_the_evaluator_on_several_devices() {
    let devices = [(); 3].map(|()| tensor_fn_tests::device());
    try_every_program(Some(&Executor::over(&devices).memory_budget(BUDGET / 4)));
}

#[cfg(feature = "mpi")]
#[test]
#[ignore = "a long run, under mpirun"]
fn random_programs_match_the_evaluator_across_ranks() {
    let world = tensor_fn::cluster::World::init().unwrap();
    let executor = Executor::new(&world.local_device()).memory_budget(BUDGET);
    try_every_program(Some(&executor.across(&world)));
}
