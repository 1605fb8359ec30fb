//! Runs compiled random programs, and compares them with a plain evaluator.
//!
//! Each program runs at several sizes, layouts and magnitudes, forward and backward. `FUZZ_MOST=8`
//! runs an even sample of at most 8, and `FUZZ_TRIALS=2` two trials of each. With `--nocapture`,
//! `FUZZ_TRACE=1` names each trial as it starts.

mod elements;
mod tensors;
mod trial;

pub use tensors::{AnyTensor, Tensors, put, take};

use std::panic::catch_unwind;
use tensor_fn::Executor;
use tensor_fn_model::{Program, SIZES};
use trial::{Outcome, Trial};

/// A program as the macro compiled it, which takes its tensors and its sizes.
pub type Compiled = fn(&mut Tensors, [i64; SIZES]) -> tensor_fn::Result<()>;

const TRIALS: u64 = 6;

/// A wild trial has the sizes and layouts of a tame one, so that a GPU compiles few more kernels.
fn trials(program: &Program, seed: u64) -> Vec<Trial<'_>> {
    let trial = |number| Trial::new(program, seed * TRIALS + number);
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

/// Panics unless the program of each seed is right under each executor. Without one, it runs whole on
/// the test device.
pub fn try_programs(programs: &[(u64, Compiled)], executors: &[Option<&Executor>]) {
    let [most, most_trials] = ["FUZZ_MOST", "FUZZ_TRIALS"]
        .map(|name| std::env::var(name).map_or(usize::MAX, |most| most.parse().unwrap()));
    let mut failed = Vec::new();
    // Of the tame trials and of the wild ones, how many there were, and how many compared values.
    let mut counts = vec![[(0, 0); 2]; executors.len()];
    for &(seed, compiled) in programs.iter().step_by(programs.len().div_ceil(most)) {
        let mut program = tensor_fn_model::generate(seed);
        program.rounds_factors = program.is_numerical && tensor_fn_tests::device().is_cuda();
        'trials: for trial in trials(&program, seed).into_iter().take(most_trials) {
            if std::env::var_os("FUZZ_TRACE").is_some() {
                eprintln!("program {seed}, {trial}");
            }
            let case = trial.case();
            for (&executor, counts) in executors.iter().zip(&mut counts) {
                let (tried, compared) = &mut counts[usize::from(trial.is_wild())];
                *tried += 1;
                let outcome = catch_unwind(|| trial.run(&case, compiled, executor));
                match outcome.unwrap_or_else(|_| Err("it panicked".into())) {
                    Ok(Outcome::Compared) => *compared += 1,
                    Ok(Outcome::Refused | Outcome::Inconclusive) => {}
                    Err(fault) => {
                        let way = if executor.is_some() { "in chunks" } else { "whole" };
                        eprintln!("program {seed} failed {way}, in {trial}: {fault}\n{program}");
                        failed.push(seed);
                        break 'trials;
                    }
                }
            }
        }
    }
    assert!(failed.is_empty(), "these programs failed: {failed:?}");
    for ((tried, compared), share) in
        counts.into_iter().flat_map(|it| it.into_iter().zip([2.0 / 3.0, 0.5]))
    {
        let is_enough = f64::from(compared) >= f64::from(tried) * share;
        assert!(is_enough, "only {compared} of {tried} trials compared values");
    }
}
