//! Reads and controls the simulated CUDA driver, under `tests/with-sim-gpu`.
//!
//! Counters and caps belong to the process, so a test that uses them runs [`alone`].

#[path = "../sim-gpu/src/counters.rs"]
mod counters;

use std::panic::Location;
use std::process::{Command, Output};

pub use counters::{Counters, Timeline, Traffic};
use cudarc::driver::sys;

/// Whether the CUDA driver is the simulated one.
pub fn is_simulated() -> bool {
    // SAFETY: loading a CUDA driver is harmless, and the symbol is not used.
    unsafe { sys::is_culib_present() && sys::culib().get::<*const ()>(b"sim_gpu_counters").is_ok() }
}

/// # Safety
/// `F` must be the type of the simulator's function `name`.
unsafe fn function<F: Copy>(name: &str) -> F {
    assert!(
        is_simulated(),
        "this test needs the simulated driver: run it under tests/with-sim-gpu"
    );
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    unsafe { *sys::culib().get(name.as_bytes()).expect("the simulator exports it") }
}

/// What the driver has counted since the last reset.
pub fn counters() -> Counters {
    // SAFETY: this is the function's type.
    unsafe { function::<extern "C" fn() -> Counters>("sim_gpu_counters")() }
}

/// Starts the counts and the timeline afresh. The peaks start from what is allocated now.
pub fn reset_counters() {
    // SAFETY: this is the function's type.
    unsafe { function::<extern "C" fn()>("sim_gpu_reset_counters")() }
}

/// Runs `work`, and gives what the driver counted meanwhile.
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Counters) {
    reset_counters();
    (work(), counters())
}

/// Sets the memory of each device.
pub fn set_memory(bytes: usize) {
    // SAFETY: this is the function's type.
    unsafe { function::<extern "C" fn(usize)>("sim_gpu_set_memory")(bytes) }
}

/// Makes allocations fail beyond `bytes` in all, while the driver goes on reporting more as free.
pub fn set_hidden_cap(bytes: usize) {
    // SAFETY: this is the function's type.
    unsafe { function::<extern "C" fn(usize)>("sim_gpu_set_hidden_cap")(bytes) }
}

/// Runs `body` in a process of its own, with these environment variables.
///
/// That process runs the calling test again, and skips the bodies of its other calls to this.
#[track_caller]
pub fn alone(environment: &[(&str, &str)], body: impl FnOnce()) {
    if let Some(output) = in_child(environment, body) {
        print!("{}", String::from_utf8_lossy(&output.stdout));
    }
}

/// Like [`alone`], and gives what that process wrote to stderr; `None` in the process itself.
#[track_caller]
pub fn stderr_of(environment: &[(&str, &str)], body: impl FnOnce()) -> Option<String> {
    Some(String::from_utf8_lossy(&in_child(environment, body)?.stderr).into())
}

/// Like [`alone`], for a `body` with a planted bug: the driver must report `expected`, and that
/// finding does not fail the run.
#[track_caller]
pub fn finds(expected: &str, body: impl FnOnce()) {
    finds_on(&[], expected, body);
}

/// [`finds`], with these environment variables.
#[track_caller]
pub fn finds_on(environment: &[(&str, &str)], expected: &str, body: impl FnOnce()) {
    // The expected text tells apart the calls that a loop makes from one line.
    let own = [("SIM_GPU_FINDINGS", "/dev/null"), ("SIM_GPU_EXPECTED", expected)];
    let environment = [environment, &own].concat();
    let Some(output) = in_child(&environment, body) else { return };
    let messages = String::from_utf8_lossy(&output.stderr);
    let found =
        messages.lines().any(|line| line.starts_with("sim-gpu:") && line.contains(expected));
    assert!(found, "the driver did not report `{expected}`:\n{messages}");
}

/// The child's output, or `None` in the child itself.
#[track_caller]
fn in_child(environment: &[(&str, &str)], body: impl FnOnce()) -> Option<Output> {
    const CHOSEN_CALL: &str = "SIM_GPU_CHOSEN_CALL";
    const DONE: &str = "the chosen call has run";
    let call = format!("{} {environment:?}", Location::caller());
    if let Ok(chosen) = std::env::var(CHOSEN_CALL) {
        if chosen == call {
            body();
            println!("{DONE}");
        }
        return None;
    }
    let thread = std::thread::current();
    let test = thread.name().expect("a test's thread bears its name");
    let output = Command::new(std::env::current_exe().expect("the test binary has a path"))
        .args([test, "--exact", "--include-ignored", "--nocapture"])
        .envs(environment.iter().copied())
        .env(CHOSEN_CALL, call)
        .output()
        .expect("the test binary starts");
    let [printed, messages] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(
        output.status.success() && printed.contains(DONE),
        "{}\n{printed}{messages}",
        output.status
    );
    Some(output)
}
