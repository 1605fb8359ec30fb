//! Refuses another MPI library's launcher, under which each process would do all the work alone.

use crate::{Error, ErrorKind, Result};

/// The variables in which launchers give the number of processes, and each one's rank. Slurm is
/// last, since `mpirun` may use it to start its own helpers.
const LAUNCHERS: [[&str; 2]; 3] = [
    ["OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"],
    ["PMI_SIZE", "PMI_RANK"],
    ["SLURM_STEP_NUM_TASKS", "SLURM_PROCID"],
];

/// `size` is the number of ranks that MPI sees.
pub(super) fn check(size: usize) -> Result<()> {
    let number = |name: &str| std::env::var(name).ok()?.parse::<usize>().ok();
    let launcher = LAUNCHERS.iter().find_map(|&[name, rank]| Some((name, number(name)?, rank)));
    let (Some((name, started @ 2.., rank)), 1) = (launcher, size) else { return Ok(()) };
    let library = mpi::environment::library_version().unwrap_or_default();
    let library: Vec<_> = library.lines().take(1).flat_map(str::split_whitespace).collect();
    let message = format!(
        "rank {}: the launcher started {started} processes ({name}), but MPI sees this one alone, \
         so the launcher belongs to another MPI than this program's ({}): use that library's \
         `mpirun`, or give `srun` the `--mpi` that it needs",
        number(rank).unwrap_or(0),
        library.join(" ").trim_end_matches('\0'),
    );
    Err(Error::new(ErrorKind::Cluster, message))
}
