//! Times an all-pairs sum, the potential at each of 60,000 charges, on the ranks that run it.
//!
//! ```text
//! cargo build --release -p tensor-fn-examples --features mpi --example all_pairs_on_ranks
//! RAYON_NUM_THREADS=1 mpirun -n 2 target/release/examples/all_pairs_on_ranks
//! ```

use std::time::Instant;
use tensor_fn::cluster::World;
use tensor_fn::prelude::*;

const CHARGES: usize = 60_000;
const RUNS: usize = 7;

fn main() -> tensor_fn::Result<()> {
    let world = World::init()?;
    let executor = Executor::new(&world.local_device()).across(&world);
    tensor_fn::seed(1);
    let [x, y, z, charge] = [(); 4].map(|()| Tensor::<f32>::rand([CHARGES]));
    let potential = || {
        try_tensor_fn! {
            let squared[i, j] = (x[i] - x[j]).powi(2) + (y[i] - y[j]).powi(2) + (z[i] - z[j]).powi(2);
            at[i] = sum(|j| charge[j] / sqrt(squared[i, j] + 0.01))
        }
    };

    // The first run also waits for the ranks that are slower to start.
    let mean = executor.install(potential)?.mean().item();
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        executor.install(potential)?;
        times.push(start.elapsed());
    }
    times.sort();
    if world.rank() == 0 {
        let (ranks, [best, median, worst]) =
            (world.size(), [0, RUNS / 2, RUNS - 1].map(|at| times[at]));
        println!("{ranks} ranks: {median:.1?} ({best:.1?} to {worst:.1?}), mean potential {mean}");
    }
    Ok(())
}
