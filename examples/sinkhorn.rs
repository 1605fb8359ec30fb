//! Entropic optimal transport between two clouds of points, and its gradient for the points of one.
//! Every step sums over all pairs, and none stores them: at 20,000 points, that matrix is 1.6 GB.
//!
//! `cargo run --release --example sinkhorn -- [--full]`

use std::process::ExitCode;

use tensor_fn::prelude::*;

/// The blur at the end. It starts larger, which takes far fewer steps to converge.
const EPSILON: f32 = 0.05;
const STEPS: i32 = 20;

type Cloud = Tensor<f32, shape![dyn, 3]>;
type Potential = Tensor<f32, shape![dyn]>;

tensor_fn! {
    /// The potential on `x` that best answers the potential `g` on `y`, for the cost `|x - y|^2 / 2`.
    fn soft_min(x: f32[N, 3], y: f32[M, 3], g: f32[M], epsilon: f32) -> f32[N] {
        let cost[i, j] = 0.5 * sum(|k| (x[i, k] - y[j, k]).powi(2));
        let f[i] = -epsilon * logsumexp(|j| (g[j] - cost[i, j]) / epsilon - ln(len(j) as f32));
        f
    }
}

fn main() -> tensor_fn::Result<ExitCode> {
    let points = match std::env::args().nth(1).as_deref() {
        None => 500,
        Some("--full") => 20_000,
        Some(other) => {
            eprintln!("error: unknown argument `{other}`; the only one is --full");
            return Ok(ExitCode::FAILURE);
        }
    };
    tensor_fn::seed(1);
    let device = Device::best();
    let cube = Tensor::<f32>::rand(shape![dyn points, 3]).to(&device)?.with_grad();
    let noise = Tensor::<f32>::randn(shape![dyn points, 3]).to(&device)?;
    let ball = tensor_fn!(0.25 * noise + { [1.0f32, 0.5, 0.0] });

    let (cost, report) = explain(|| {
        let cost = transport_cost(&cube, &ball);
        cost.backward();
        cost.item()
    });
    println!("transport cost between {points} and {points} points: {cost:.5}");
    println!("intermediate storage at its peak: {} bytes", report.temporary_bytes());

    let gradient = cube.grad().expect("the cost depends on the cube");
    tensor_fn! {
        total[k] = sum(|i| gradient[i, k]);
        offset[k] = mean(|i| detach(cube[i, k])) - mean(|j| ball[j, k]);
    }
    println!("the gradient, summed over the points:     {:.4?}", total.to_vec());
    println!("in theory, the offset between the clouds: {:.4?}", offset.to_vec());
    Ok(ExitCode::SUCCESS)
}

/// The cost of moving `x` onto `y`, which is differentiable in both.
fn transport_cost(x: &Cloud, y: &Cloud) -> Tensor<f32, shape![]> {
    let g = no_grad(|| solve(x, y));
    // At the optimum the cost does not vary with the potentials, so the last step alone has the
    // whole gradient.
    let f = soft_min(x, y, &g, EPSILON);
    tensor_fn!(mean(f) + mean(g))
}

/// Sinkhorn's iteration. Returns the potential on `y`.
fn solve(x: &Cloud, y: &Cloud) -> Potential {
    let mut g = y.slice((.., 0)).zeros_like();
    for step in 0..STEPS {
        let epsilon = EPSILON.max(0.6f32.powi(step));
        let f = soft_min(x, y, &g, epsilon);
        g = soft_min(y, x, &f, epsilon);
    }
    g
}

#[test]
fn the_gradient_matches_a_finite_difference() -> tensor_fn::Result<()> {
    tensor_fn::seed(1);
    let cloud = |points| Tensor::<f32>::rand(shape![dyn points, 3]).to(&Device::best());
    let (x, y, direction) = (cloud(30)?.with_grad(), cloud(40)?, cloud(30)?);
    transport_cost(&x, &y).backward();
    let slope = (x.grad().unwrap() * &direction).sum().item();
    let cost = |step: f32| transport_cost(&(&x + &direction * step), &y).item();
    let difference = (cost(0.01) - cost(-0.01)) / 0.02;
    assert!((slope - difference).abs() < 0.01 * difference.abs(), "{slope} is not {difference}");
    Ok(())
}
