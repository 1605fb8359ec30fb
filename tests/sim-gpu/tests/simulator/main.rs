//! Tests of the simulated driver, through cudarc and real NVRTC:
//! `tests/with-sim-gpu cargo test -p tensor-fn-sim-gpu -- --ignored`.

mod counts;
mod gpu;
mod instructions;
mod kernel_faults;
mod limits;
mod matrices;
mod script;
#[expect(dead_code, reason = "the library's tests use more of it")]
#[path = "../../../src/sim.rs"]
mod sim;
mod stream_faults;
mod threads;
