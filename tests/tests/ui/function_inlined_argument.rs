use tensor_fn::prelude::*;

tensor_fn! {
    fn dot(a: f32[N], b: f32[N]) -> f32[] {
        sum(a * b)
    }

    fn cross(a: f32[N], b: f32[M]) -> f32[] {
        dot(a, b)
    }
}

fn main() {}
