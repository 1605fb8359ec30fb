use tensor_fn::prelude::*;

tensor_fn! {
    fn third(points: f32[N, 2]) -> f32[N] {
        let z[n] = points[n, 2];
        z
    }
}

fn main() {}
