//! Random programs, compiled by the real macro and compared with a plain evaluator.
//!
//! Each program runs at several sizes and layouts, on the test device and in chunks, forward and
//! backward. `build.rs` tells how to pick other programs; `FUZZ_MOST=8` runs only the first 8.

mod tensors;
mod trial;

use tensor_fn::prelude::*;
use tensor_fn_model::{Program, SIZES};
use tensors::{Tensors, put, take};
use trial::{Outcome, Trial};

type Compiled = fn(&mut Tensors, [i64; SIZES]) -> tensor_fn::Result<()>;

#[expect(non_upper_case_globals, reason = "formulas read better with lower-case operands")]
const scale: f64 = Program::SCALE;
#[expect(non_upper_case_globals, reason = "formulas read better with lower-case operands")]
const count: i64 = Program::COUNT;

#[allow(unused, clippy::all, reason = "every program is wrapped in the same code")]
const PROGRAMS: &[(u64, Compiled)] = include!(concat!(env!("OUT_DIR"), "/programs.rs"));

const TRIALS: u64 = 6;

fn try_every_program(is_chunked: bool) {
    let (mut faults, mut compared) = (Vec::new(), 0);
    let most = std::env::var("FUZZ_MOST").map_or(usize::MAX, |most| most.parse().unwrap());
    let programs = &PROGRAMS[..PROGRAMS.len().min(most)];
    for &(seed, compiled) in programs {
        let program = tensor_fn_model::generate(seed);
        for number in 0..TRIALS {
            let trial = Trial::new(&program, seed * TRIALS + number, is_chunked);
            let outcome = std::panic::catch_unwind(|| trial.run(compiled));
            match outcome.unwrap_or_else(|_| Err("it panicked".into())) {
                Ok(Outcome::Compared) => compared += 1,
                Ok(Outcome::Refused | Outcome::NotFinite) => {}
                Err(fault) => {
                    faults.push(format!("program {seed}, {trial}: {fault}\n{program}"));
                    break;
                }
            }
        }
    }
    assert!(faults.is_empty(), "{} programs failed:\n\n{}", faults.len(), faults.join("\n"));
    let trials = programs.len() * TRIALS as usize;
    assert!(compared > trials * 2 / 3, "only {compared} of {trials} trials compared values");
}

#[test]
fn random_programs_match_the_evaluator() {
    try_every_program(false);
}

#[test]
fn random_programs_match_the_evaluator_in_chunks() {
    try_every_program(true);
}
