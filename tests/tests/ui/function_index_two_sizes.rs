use tensor_fn::prelude::*;

tensor_fn! {
    fn scaled(x: f32[B, D], gain: f32[D]) -> f32[B, D] {
        let y[b, d] = x[b, d] * gain[b];
        y
    }
}

fn main() {}
