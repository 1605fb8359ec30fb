//! Times `matmul` for each line of its input, as `python_peers/products.py` does.
//!
//! A line is a dtype, the four sizes `batch rows depth columns`, and `n` or `t` for each factor.

use std::hint::black_box;
use std::time::Instant;

use tensor_fn::prelude::*;

const SECONDS: f64 = 0.01;

fn seconds<T: Float>([batch, rows, depth, columns]: [usize; 4], layouts: &str) -> f64 {
    let factor = |[down, across]: [usize; 2], is_turned: bool| match is_turned {
        true => Tensor::<T>::ones([batch, across, down]).permute([0, 2, 1]).into_any_shape(),
        false => Tensor::<T>::ones([batch, down, across]),
    };
    let (a, b) = (
        factor([rows, depth], layouts.starts_with('t')),
        factor([depth, columns], layouts.ends_with('t')),
    );
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 2 || start.elapsed().as_secs_f64() < SECONDS {
        let call = Instant::now();
        drop(black_box(a.matmul(&b)));
        times.push(call.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    times[(times.len() - 1) / 2]
}

fn main() -> bench_harness::Result {
    for line in std::io::stdin().lines() {
        let line = line?;
        let [dtype, batch, rows, depth, columns, layouts] = line.split(' ').collect::<Vec<_>>()[..]
        else {
            return Err(format!("`{line}` is no product").into());
        };
        let sizes = [batch.parse()?, rows.parse()?, depth.parse()?, columns.parse()?];
        println!(
            "{}",
            if dtype == "float64" {
                seconds::<f64>(sizes, layouts)
            } else {
                seconds::<f32>(sizes, layouts)
            }
        );
    }
    Ok(())
}
