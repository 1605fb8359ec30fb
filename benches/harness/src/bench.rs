//! Checks a contender's answer, then times it. `python_peers/timing.py` follows the same rules.

use std::hint::black_box;
use std::time::Instant;

use serde::Serialize;

use crate::{Case, Options, Result};

/// Seconds of calls before the first sample, the checked call included.
const WARM_UP: f64 = 0.05;
/// Fast calls are batched until a sample takes this many seconds.
const SHORTEST_SAMPLE: f64 = 1e-3;
const FEWEST_SAMPLES: usize = 3;
/// After this many seconds, fewer samples will do.
const PATIENCE: f64 = 0.6;

/// A way to measure time.
pub trait Clock {
    /// How many seconds `work` takes to finish.
    fn seconds(&self, work: &mut dyn FnMut()) -> f64;

    /// Runs after each call, while its result is alive.
    fn after_call(&self) {}
}

/// The host's clock, for a device that this function waits for after each call.
pub struct EachCall<F>(pub F);

impl<F: Fn()> Clock for EachCall<F> {
    fn seconds(&self, work: &mut dyn FnMut()) -> f64 {
        WallClock.seconds(work)
    }

    fn after_call(&self) {
        self.0();
    }
}

/// The host's clock.
pub struct WallClock;

impl Clock for WallClock {
    fn seconds(&self, work: &mut dyn FnMut()) -> f64 {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    }
}

/// Measures the ways in which one contender writes one case.
pub struct Bench<'a> {
    case: &'a Case,
    options: &'a Options,
    clock: &'a dyn Clock,
}

#[derive(Serialize)]
struct Row<'a> {
    workload: &'a str,
    variant: &'a str,
    error: f32,
    #[serde(flatten)]
    times: Option<Times>,
}

#[derive(Serialize)]
struct Times {
    seconds: f64,
    first_seconds: f64,
}

impl<'a> Bench<'a> {
    pub fn new(case: &'a Case, options: &'a Options, clock: &'a dyn Clock) -> Self {
        Self { case, options, clock }
    }

    /// Checks the first call's result, whose elements `read` gives, then times `call` together with
    /// the drop of its result, and prints a line. A wrong result is an error and gets no time.
    pub fn time<R>(
        &self,
        variant: &str,
        mut call: impl FnMut() -> R,
        read: impl FnOnce(R) -> Vec<Vec<f32>>,
    ) -> Result {
        let mut call = || {
            let result = call();
            self.clock.after_call();
            result
        };
        let mut result = None;
        let first_seconds = self.clock.seconds(&mut || result = Some(call()));
        let error = self.case.error(&result.map(read).unwrap_or_default());
        let Case { name, tolerance, .. } = self.case;
        if error.is_nan() || error > *tolerance {
            return Err(
                format!("{name} ({variant}) is off by {error:e}, over {tolerance:e}").into()
            );
        }
        let times = self
            .options
            .scale
            .is_timed()
            .then(|| Times { seconds: self.median(first_seconds, call), first_seconds });
        self.print(&Row { workload: name, variant, error, times })
    }

    fn median<R>(&self, first_seconds: f64, mut call: impl FnMut() -> R) -> f64 {
        let mut sample = |calls: usize| {
            let mut batch = || (0..calls).for_each(|_| drop(black_box(black_box(&mut call)())));
            self.clock.seconds(&mut batch) / calls as f64
        };
        let (start, mut fastest) = (Instant::now(), first_seconds);
        while first_seconds + start.elapsed().as_secs_f64() < WARM_UP {
            fastest = fastest.min(sample(1));
        }
        let (start, mut samples) = (Instant::now(), Vec::new());
        loop {
            let seconds = sample(((SHORTEST_SAMPLE / fastest) as usize).clamp(1, 100_000));
            fastest = fastest.min(seconds);
            samples.push(seconds);
            let spent = start.elapsed().as_secs_f64();
            if spent >= self.options.seconds
                && (samples.len() >= FEWEST_SAMPLES || spent >= PATIENCE)
            {
                break;
            }
        }
        samples.sort_by(f64::total_cmp);
        samples[(samples.len() - 1) / 2].midpoint(samples[samples.len() / 2])
    }

    fn print(&self, row: &Row) -> Result {
        if self.options.json {
            println!("{}", serde_json::to_string(row)?);
            return Ok(());
        }
        print!("{:16}{:14}error {:<9.1e}", row.workload, row.variant, row.error);
        if let Some(Times { seconds, first_seconds }) = row.times {
            print!("{:12.5} ms, first call {:.3} ms", seconds * 1e3, first_seconds * 1e3);
        }
        println!();
        Ok(())
    }
}
