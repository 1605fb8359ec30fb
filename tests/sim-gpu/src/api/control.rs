//! What tests can ask of the simulator itself.

use super::lock;
use crate::counters::Counters;

#[unsafe(no_mangle)]
extern "C" fn sim_gpu_counters() -> Counters {
    lock().counters
}

#[unsafe(no_mangle)]
extern "C" fn sim_gpu_reset_counters() {
    lock().reset_counters();
}

#[unsafe(no_mangle)]
extern "C" fn sim_gpu_set_memory(bytes: usize) {
    lock().settings.memory = bytes;
}

#[unsafe(no_mangle)]
extern "C" fn sim_gpu_set_hidden_cap(bytes: usize) {
    lock().hidden_cap = bytes;
}
