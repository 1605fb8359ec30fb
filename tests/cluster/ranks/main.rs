//! Clusters, on the ranks of one machine. Each test starts itself again under `mpirun`:
//! `tests/with-mpi cargo test --workspace --features mpi --test ranks`.

mod collectives;
#[path = "../../tests/behaviour/streaming/divided.rs"]
mod divided;
mod failures;
mod formulas;
mod job;
