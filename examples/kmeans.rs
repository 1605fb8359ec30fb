//! Finds clusters by Lloyd's algorithm: an `argmin` assigns the points, and a scatter moves the
//! centres. The matrix of distances is never stored.
//!
//! `cargo run --release --example kmeans`

use std::f32::consts::TAU;

use tensor_fn::prelude::*;

const POINTS: usize = 6000;
const CLUSTERS: usize = 5;

type Points = Tensor<f32, shape![POINTS, 2]>;
type Centres = Tensor<f32, shape![CLUSTERS, 2]>;

tensor_fn! {
    /// Each point's nearest centre, and its squared distance from it.
    fn nearest(points: f32[N, D], centres: f32[K, D]) -> (i64[N], f32[N]) {
        let distance[n, k] = sum(|d| (points[n, d] - centres[k, d]).powi(2));
        let which[n] = argmin(|k| distance[n, k]);
        let least[n] = min(|k| distance[n, k]);
        (which, least)
    }
}

fn main() -> tensor_fn::Result<()> {
    tensor_fn::seed(1);
    let centres = cluster(&blobs_on_a_circle(&Device::best())?)?;
    println!("the centres, which should lie on the circle of radius 5:\n{centres}");
    Ok(())
}

fn cluster(points: &Points) -> tensor_fn::Result<Centres> {
    let mut centres = spread_out_centres(points)?;
    let mut previous = f32::INFINITY;
    for step in 1.. {
        let (cluster, distance) = nearest(points, &centres);
        let spread = tensor_fn!(mean(distance)).item();
        println!("step {step}: mean squared distance {spread:.4}");
        if spread >= previous {
            break;
        }
        previous = spread;

        let mut sums = centres.zeros_like();
        let mut counts = Tensor::<f32>::zeros_on(shape![CLUSTERS], &points.device())?;
        tensor_fn! {
            sums[cluster[n], d] += points[n, d];
            counts[cluster[n]] += 1.0;
            *centres[k, d] = if counts[k] > 0.0 { sums[k, d] / counts[k] } else { centres[k, d] };
        }
    }
    Ok(centres)
}

fn blobs_on_a_circle(device: &Device) -> tensor_fn::Result<Points> {
    let noise = Tensor::<f32>::randn(shape![POINTS, 2]).to(device)?;
    tensor_fn! {
        let angle[n in 0..{POINTS}] = TAU * (n % CLUSTERS) as f32 / CLUSTERS as f32;
        points[n, d] = 5.0 * if d == 0 { cos(angle[n]) } else { sin(angle[n]) } + 0.6 * noise[n, d];
    }
    Ok(points)
}

/// Starts each centre at the point that is farthest from those chosen before it.
fn spread_out_centres(points: &Points) -> tensor_fn::Result<Centres> {
    let mut centres = points.slice(0).broadcast_to(shape![CLUSTERS, 2]);
    for next in 1..CLUSTERS {
        let (_, distance) = nearest(points, &centres);
        try_tensor_fn! {
            let farthest[] = argmax(|n| distance[n]);
            *centres[{next}, d] = points[farthest, d];
        }?;
    }
    Ok(centres)
}

#[test]
fn it_finds_every_blob() -> tensor_fn::Result<()> {
    tensor_fn::seed(1);
    let centres = cluster(&blobs_on_a_circle(&Device::best())?)?.to_vec();
    for blob in 0..CLUSTERS {
        let (sin, cos) = (TAU * blob as f32 / CLUSTERS as f32).sin_cos();
        let is_near = |centre: &[f32]| (centre[0] - 5.0 * cos).hypot(centre[1] - 5.0 * sin) < 0.1;
        assert!(centres.chunks(2).any(is_near), "no centre for blob {blob} in {centres:?}");
    }
    Ok(())
}
