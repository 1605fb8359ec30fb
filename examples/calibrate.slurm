#!/usr/bin/env bash
# Calibrates FOLDER, which all nodes share, on a Slurm cluster. From the repository's root, with the
# site's MPI loaded:
#   cargo build --release -p tensor-fn-examples --features mpi --example calibrate
#   sbatch examples/calibrate.slurm FOLDER
#SBATCH --job-name=calibrate
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=1G
#SBATCH --time=00:30:00
set -euo pipefail

# Where srun's default does not suit that MPI, set SLURM_MPI_TYPE to one of `srun --mpi=list`.
export RAYON_NUM_THREADS=$SLURM_CPUS_PER_TASK
srun --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    target/release/examples/calibrate run "${1:?usage: sbatch calibrate.slurm FOLDER}"
